//! The kernels of one token's way through a model, and how each is launched.

use std::sync::Arc;

use half::bf16;
use warpcamp_exercise::{
    Arg, Case, Engine, EngineError, HostBuffer, Output, Param, Problem, Role, Signature, StageFile,
    Submission, Work,
};
use warpcamp_lab_llm::data::{self, INPUT, OUTPUT};
use warpcamp_lab_llm::heads::{DIM, Heads};
use warpcamp_lab_llm::{attention_decode, gemv, gemv_int4, rmsnorm, rope};

use crate::matrix::{Elements, Format, Matrix, Words};

const RMSNORM: &str = "rmsnorm";
const GEMV: &str = "gemv";
const GEMV_INT4: &str = "gemv-int4";
const ROPE: &str = "rope";
const ATTENTION: &str = "attention-decode";
const SWIGLU: &str = "swiglu";

/// The name and the kernels of each stage that an exercise asks for.
pub fn of_exercises(format: Format) -> Vec<(&'static str, &'static [Signature])> {
    let mut stages = vec![(RMSNORM, rmsnorm::PROBLEM), (GEMV, gemv::PROBLEM)];
    if format == Format::Int4 {
        stages.push((GEMV_INT4, gemv_int4::PROBLEM));
    }
    stages.extend([(ROPE, rope::PROBLEM), (ATTENTION, attention_decode::PROBLEM)]);
    stages.into_iter().map(|(name, problem)| (name, problem.kernels())).collect()
}

/// The one other stage.
pub fn activation() -> StageFile {
    let file = Submission::of_text("swiglu.cu", include_str!("swiglu.cu"));
    StageFile { name: SWIGLU, problem: &SwiGlu, file }
}

/// One layer's keys and values, each `[position][kv_head][DIM]`.
#[derive(Clone)]
pub(crate) struct Cache {
    pub keys: Words,
    pub values: Words,
}

/// Gives the new residual stream, and the same normalised.
pub(crate) fn rmsnorm(
    engine: &mut Engine,
    [x, residual]: [&Words; 2],
    weight: &Words,
    eps: f32,
) -> Result<[Words; 2], EngineError> {
    let cols = 2 * weight.len();
    let buffers = vec![
        input("x", x),
        input("residual", residual),
        input("weight", weight),
        data::output("sum", cols),
        data::output("y", cols),
    ];
    Launch { sizes: vec![("rows", 1), ("cols", cols)], floats: vec![eps], buffers }
        .run(engine, RMSNORM)
}

pub(crate) fn project(
    engine: &mut Engine,
    matrix: &Matrix,
    x: &Words,
) -> Result<Words, EngineError> {
    let (stage, mut buffers) = match &matrix.elements {
        Elements::Bf16(weights) => (GEMV, vec![input("weights", weights)]),
        Elements::Int4 { packed, scales } => {
            (GEMV_INT4, vec![HostBuffer::input("packed", packed.clone()), input("scales", scales)])
        }
    };
    buffers.extend([input("x", x), data::output("y", matrix.rows)]);
    let sizes = vec![("rows", matrix.rows), ("cols", matrix.cols)];
    let [y] = Launch::of(sizes, buffers).run(engine, stage)?;
    Ok(y)
}

/// Appends the token to the cache, and gives its queries.
pub(crate) fn rope(
    engine: &mut Engine,
    heads: Heads,
    position: usize,
    cos_sin: &Words,
    qkv: &Words,
    cache: &mut Cache,
) -> Result<Words, EngineError> {
    let in_place = |name, words| HostBuffer { role: Role::InPlace, ..input(name, words) };
    let buffers = vec![
        data::ints("positions", &[position as i32]),
        data::ints("slots", &[position as i32]),
        HostBuffer::input("cos_sin", cos_sin.clone()),
        input("qkv", qkv),
        data::output("q", heads.query * DIM),
        in_place("k_cache", &cache.keys),
        in_place("v_cache", &cache.values),
    ];
    let sizes = vec![("tokens", 1), ("heads", heads.query), ("kv_heads", heads.kv)];
    let [q, keys, values] = Launch::of(sizes, buffers).run(engine, ROPE)?;
    *cache = Cache { keys, values };
    Ok(q)
}

pub(crate) fn attend(
    engine: &mut Engine,
    heads: Heads,
    length: usize,
    q: &Words,
    cache: &Cache,
) -> Result<Words, EngineError> {
    let buffers = vec![
        input("q", q),
        input("k_cache", &cache.keys),
        input("v_cache", &cache.values),
        HostBuffer::scratch("scratch", heads.query * attention_decode::SCRATCH_PER_HEAD),
        data::output("out", heads.query * DIM),
    ];
    let sizes = vec![("heads", heads.query), ("kv_heads", heads.kv), ("length", length)];
    let [out] = Launch::of(sizes, buffers).run(engine, ATTENTION)?;
    Ok(out)
}

pub(crate) fn swiglu(engine: &mut Engine, n: usize, gate_up: &Words) -> Result<Words, EngineError> {
    let buffers = vec![input("gate_up", gate_up), data::output("y", n)];
    let [y] = Launch::of(vec![("n", n)], buffers).run(engine, SWIGLU)?;
    Ok(y)
}

fn input(name: &str, words: &Words) -> HostBuffer {
    HostBuffer::of_elements(name, Role::Input, 2 * words.len(), 2, Arc::clone(words))
}

/// The arguments of a stage's kernels, in their order.
struct Launch {
    sizes: Vec<(&'static str, usize)>,
    floats: Vec<f32>,
    buffers: Vec<HostBuffer>,
}

impl Launch {
    fn of(sizes: Vec<(&'static str, usize)>, buffers: Vec<HostBuffer>) -> Self {
        Self { sizes, floats: Vec::new(), buffers }
    }

    /// Gives its outputs, which are BF16. The stage that first makes a NaN is the one to blame.
    fn run<const N: usize>(
        &self,
        engine: &mut Engine,
        stage: &'static str,
    ) -> Result<[Words; N], EngineError> {
        let is_finite = |output: &Output| {
            let bits: &[u16] = &bytemuck::cast_slice(&output.words)[..output.length];
            bits.iter().all(|&bits| bf16::from_bits(bits).is_finite())
        };
        engine.run(stage, self, |outputs| {
            let all = std::array::from_fn(|index| outputs[index].words.clone());
            outputs.iter().all(is_finite).then_some(all)
        })
    }
}

impl Case for Launch {
    fn size(&self) -> String {
        let sizes: Vec<_> =
            self.sizes.iter().map(|(name, size)| format!("{name} = {size}")).collect();
        sizes.join(", ")
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        self.buffers.clone()
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let sizes: Vec<_> = self.sizes.iter().map(|&(_, size)| size).collect();
        data::args(&sizes, &self.floats, self.buffers.len())
    }

    fn work(&self) -> Work {
        Work::default()
    }
}

/// It is compiled against its signature, and has no cases.
struct SwiGlu;

impl Problem for SwiGlu {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] =
            &[Param::new("int", "n"), Param::new(INPUT, "gate_up"), Param::new(OUTPUT, "y")];
        &[Signature { name: SWIGLU, params: PARAMS }]
    }

    fn small_cases(&self, _seed: u64) -> Vec<Box<dyn Case>> {
        Vec::new()
    }

    fn timed_cases(&self, _seed: u64) -> Vec<Box<dyn Case>> {
        Vec::new()
    }
}
