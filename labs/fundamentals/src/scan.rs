//! Inclusive prefix sums, in up to three launches.

use std::sync::OnceLock;

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Param, Problem, Random, Signature, Work,
};

pub static PROBLEM: &dyn Problem = &Scan;

const SUM_TILES: usize = 0;
const SCAN_SUMS: usize = 1;
/// The sums of a much longer sequence overflow.
const LONGEST: usize = 10_000_000;

struct Scan;

struct Sequence {
    n: usize,
    x: Random<i32>,
    sums: OnceLock<Vec<i32>>,
}

fn case(n: usize, seed: u64) -> Box<dyn Case> {
    // Both signs, with a drift that takes the longest case's sums to 31 bits: floats would round.
    let x = Random::shaped("x", n, seed, |_, value| (1000.0 * value) as i32 + 100);
    Box::new(Sequence { n, x, sums: OnceLock::new() })
}

impl Problem for Scan {
    fn kernels(&self) -> &'static [Signature] {
        const N: Param = Param::new("int", "n");
        const X: Param = Param::new("const int*", "x");
        const SCRATCH: Param = Param::new("int*", "scratch");
        const Y: Param = Param::new("int*", "y");
        &[
            Signature { name: "sum_tiles", params: &[N, X, SCRATCH] },
            Signature { name: "scan_sums", params: &[N, SCRATCH] },
            Signature { name: "scan", params: &[N, X, SCRATCH, Y] },
        ]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = fastrand::Rng::with_seed(seed).usize(2..20_000);
        [1, 6, 33, 1024, 1025, 4099, 8192, 70_001, unforeseen].map(|n| case(n, seed)).into()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [500_000, 2_500_000, LONGEST].map(|n| case(n, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("n").within(1..=LONGEST)]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(values[0], seed))
    }

    fn is_optional(&self, kernel: usize) -> bool {
        matches!(kernel, SUM_TILES | SCAN_SUMS)
    }
}

impl Case for Sequence {
    fn size(&self) -> String {
        format!("n = {}", self.n)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.n]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let scratch = HostBuffer::scratch("scratch", self.n / 16 + 1024);
        vec![self.x.input(), scratch, HostBuffer::output("y", self.n)]
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        let buffers = match kernel {
            SUM_TILES => 0..2,
            SCAN_SUMS => 1..2,
            _ => 0..3,
        };
        [Arg::Int(self.n as i32)].into_iter().chain(buffers.map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        Work::fp32(8.0 * self.n as f64, 0.0)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let add = |sum: &mut i32, value| {
            *sum += value;
            Some(*sum)
        };
        let sums = self.sums.get_or_init(|| self.x.values().iter().scan(0, add).collect());
        indices.iter().map(|&at| Expected { value: sums[at].into(), tolerance: 0.0 }).collect()
    }

    fn is_integer(&self, _: usize) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::values;

    /// The figures are from `np.cumsum(x)`, in NumPy 2.4.
    #[test]
    fn the_reference_is_numpys_cumsum() {
        let x = Random::shaped("", 7, 0, |index, _| index as i32 * 37 % 17 - 8);
        let case = Sequence { n: 7, x, sums: OnceLock::new() };
        assert_eq!(values(&case, 0..7), [-8.0, -13.0, -15.0, -14.0, -10.0, -3.0, -10.0]);
    }
}
