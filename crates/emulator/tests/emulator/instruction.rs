//! Runs one PTX instruction on many operands, and compares each result with an oracle's.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpcamp_emulator::{Ending, Isa, Kernel, Module, Options};
use warpcamp_model::Shape;

use crate::harness::launch;

pub type Operands = [u64; 4];

/// An instruction, with the bits of its destination and then of each source. A predicate has 1.
pub struct Instruction<'a> {
    /// `d` is the destination, and `a`, `b`, `c` and `e` the sources.
    pub text: &'a str,
    pub bits: &'a [u32],
}

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

impl Instruction<'_> {
    fn module(&self) -> Module {
        let mut body = String::new();
        for (index, (name, &bits)) in
            ["d", "a", "b", "c", "e"].into_iter().zip(self.bits).enumerate()
        {
            let ty = if bits == 1 { "pred".into() } else { format!("b{bits}") };
            writeln!(body, ".reg .{ty} {name};").unwrap();
            match (index, bits) {
                (0, _) => {}
                (_, 1) => writeln!(
                    body,
                    "ld.global.b64 t, [at+{}]; and.b64 t, t, 1; setp.ne.b64 {name}, t, 0;",
                    8 * index - 8
                )
                .unwrap(),
                _ => writeln!(body, "ld.global.{ty} {name}, [at+{}];", 8 * index - 8).unwrap(),
            }
        }
        let store = match self.bits[0] {
            1 => "selp.b32 i, 1, 0, d; st.global.b32 [to], i;".into(),
            bits => format!("st.global.b{bits} [to], d;"),
        };
        let ptx = format!(
            ".entry k(.param .u64 operands, .param .u64 results) {{
                .reg .b64 at, to, t; .reg .b32 i;
                mad.lo.u32 i, %ctaid.x, 32, %tid.x;
                ld.param.u64 at, [operands]; mad.wide.u32 at, i, 32, at;
                ld.param.u64 to, [results]; mad.wide.u32 to, i, 8, to;
                {body} {}; {store} ret;
            }}",
            self.text
        );
        Module::parse(&ptx, |_| None).unwrap()
    }

    fn run(&self, module: &Module, kernel: &Kernel, isa: Isa, cases: &[Operands]) -> Vec<u64> {
        let lanes = cases.len().next_multiple_of(32);
        let mut words: Vec<u32> = bytemuck::cast_slice(cases).into();
        words.resize(8 * lanes, 0);
        let shape = Shape::linear(lanes as u32 / 32, 32);
        let options = Options { isa, ..Options::default() };
        let (run, buffers) = launch(module, kernel, shape, &[words, vec![0; 2 * lanes]], &options);
        assert_eq!(run.ending, Ending::Finished, "{}", self.text);
        let results = buffers[1].chunks(2).take(cases.len());
        results.map(|result| u64::from(result[0]) | u64::from(result[1]) << 32).collect()
    }

    /// Its results by its meaning in the table, which every instruction set must give too.
    pub fn results(&self, cases: &[Operands]) -> Vec<u64> {
        let module = self.module();
        let meant = self.run(&module, &module.literal_kernel("k").unwrap(), Isa::best(), cases);
        for isa in Isa::available() {
            let fast = self.run(&module, &module.compiled_kernel("k").unwrap(), isa, cases);
            for ((case, meant), fast) in cases.iter().zip(&meant).zip(fast) {
                assert!(
                    fast == *meant,
                    "{} of {case:x?} is {fast:x}, not {meant:x}, with {isa:?}",
                    self.text
                );
            }
        }
        meant
    }

    /// Tries every combination of `edges`, and seeded values of `random`, with every instruction
    /// set that this host has, and by the instruction's meaning in the table.
    /// An oracle's `None` means that the result is unspecified.
    pub fn check(
        &self,
        edges: &[u64],
        random: impl Strategy<Value = u64> + Clone,
        oracle: impl Fn(Operands) -> Option<u64>,
    ) {
        let module = self.module();
        let fast = module.kernel("k").unwrap();
        let compiled = module.compiled_kernel("k").unwrap();
        let literal = module.literal_kernel("k").unwrap();
        let mut ways: Vec<_> =
            Isa::available().into_iter().map(|isa| (&fast, isa, format!("{isa:?}"))).collect();
        ways.push((&compiled, Isa::best(), "machine code".into()));
        ways.push((&literal, Isa::best(), "the table".into()));
        let compare = |cases: &[Operands]| {
            let trim = |case: &Operands| {
                std::array::from_fn(|at| {
                    self.bits.get(at + 1).map_or(0, |&bits| case[at] & mask(bits))
                })
            };
            let expected: Vec<_> = cases.iter().map(|case| oracle(trim(case))).collect();
            for &(kernel, isa, ref way) in &ways {
                let results = self.run(&module, kernel, isa, cases);
                for ((case, expected), actual) in cases.iter().zip(&expected).zip(results) {
                    let expected = expected.map_or(actual, |bits| bits & mask(self.bits[0]));
                    prop_assert!(
                        actual == expected,
                        "{} of {:x?} is {actual:x}, not {expected:x}, with {way}",
                        self.text,
                        trim(case)
                    );
                }
            }
            prop_assert!(
                cases.len() < 32 || expected.iter().any(Option::is_some),
                "{}: nothing was compared",
                self.text
            );
            Ok(())
        };

        let combinations = edges.len().pow(self.bits.len() as u32 - 1);
        // A stride that is prime to their number visits an even spread of them.
        let visits = (0..combinations.min(4096)).map(|index| index * 7919 % combinations);
        let grid: Vec<Operands> = visits
            .map(|index| {
                std::array::from_fn(|at| edges[index / edges.len().pow(at as u32) % edges.len()])
            })
            .collect();
        compare(&grid).unwrap();

        let config = Config {
            cases: 8,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let batches = prop::collection::vec(prop::array::uniform4(random), 1..256);
        TestRunner::new(config).run(&batches, |cases| compare(&cases)).unwrap();
    }
}
