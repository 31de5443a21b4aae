//! The rates that this very card reaches.

use warpcamp_model::Shape;

use super::cublas::Cublas;
use super::driver::{self, Allocation, Event, Module, Result};
use super::protocol::{Reply, Yardstick};
use super::worker::Bench;
use crate::{Arg, Argument, Bound};

const COPY_WORDS: usize = 1 << 25;
const MATMUL_SIZE: usize = 4096;
const PIPE_ROUNDS: i32 = 512;
/// What a thread of `pipes.cu` issues in a round.
const PIPE_INSTRUCTIONS: f64 = 8.0 * 64.0;

pub fn measure(bench: &Bench, bound: Bound, pipes: &[u8], evictor: &[u8]) -> Result<Reply> {
    let time = |yardstick, work: f64, launch: &dyn Fn() -> Result<()>| {
        let start = Event::new()?;
        let end = Event::new()?;
        let measured = bench.repeat(evictor, |evict| {
            evict()?;
            start.record()?;
            launch()?;
            end.record()?;
            driver::synchronize()?;
            Ok(vec![end.time_since(&start)?])
        })?;
        Ok(Reply::Ceiling { yardstick, work, measured })
    };
    if bound == Bound::Bandwidth {
        let from = random(COPY_WORDS)?;
        let to = Allocation::new(COPY_WORDS)?;
        return time(Yardstick::Copy, 8.0 * COPY_WORDS as f64, &|| to.copy_from(&from));
    }
    if bound == Bound::Fp32
        && let Some(cublas) = Cublas::load()
    {
        let words = MATMUL_SIZE * MATMUL_SIZE;
        let matrices = [random(words)?, random(words)?, Allocation::new(words)?];
        let multiply = || cublas.multiply(MATMUL_SIZE, &matrices);
        // One that is older than the card may have no kernel for it.
        if multiply().is_ok() {
            return time(Yardstick::Cublas, 2.0 * (words * MATMUL_SIZE) as f64, &multiply);
        }
    }
    if bound == Bound::Bf16
        && let Some(cublas) = Cublas::load()
    {
        let words = MATMUL_SIZE * MATMUL_SIZE / 2;
        let matrices = [random_bf16(words)?, random_bf16(words)?, Allocation::new(words)?];
        let multiply = || cublas.multiply_bf16(MATMUL_SIZE, &matrices);
        if multiply().is_ok() {
            return time(Yardstick::CublasBf16, 2.0 * MATMUL_SIZE.pow(3) as f64, &multiply);
        }
    }
    // With each, a thread's share of the multiply-adds in one instruction.
    let (yardstick, kernel, products) = match bound {
        Bound::Tensor | Bound::Bf16 | Bound::Fp8 => {
            (Yardstick::TensorPipe, "tensor_pipe", 16.0 * 16.0 * 16.0 / 32.0)
        }
        Bound::Dp4a => (Yardstick::Dp4aPipe, "dp4a_pipe", 4.0),
        Bound::Fp32 | Bound::Bandwidth => (Yardstick::Fp32Pipe, "fp32_pipe", 1.0),
    };
    let shape = Shape::linear(bench.attributes.sms * 12, 256);
    let threads = shape.blocks() * shape.threads_per_block();
    let module = Module::load(pipes)?;
    let out = Allocation::new(threads as usize)?;
    let function = module.function(kernel, shape)?;
    let rounds = match yardstick {
        Yardstick::TensorPipe => PIPE_ROUNDS / 8,
        _ => PIPE_ROUNDS,
    };
    let args = [Arg::Int(rounds), Arg::Float(0.999), Arg::Buffer(0)]
        .map(|arg| Argument::from(arg).resolved(|_| out.address));

    let work = threads as f64 * f64::from(rounds) * PIPE_INSTRUCTIONS * 2.0 * products;
    time(yardstick, work, &|| function.launch(&mut args.clone(), false))
}

/// Real data draws more power than zeros do, and so runs at the clocks that the learner's will.
fn random(words: usize) -> Result<Allocation> {
    filled(words, random_bits)
}

fn random_bf16(words: usize) -> Result<Allocation> {
    filled(words, |random| random_bits(random) & 0xffff_0000 | random_bits(random) >> 16)
}

fn random_bits(random: &mut fastrand::Rng) -> u32 {
    (2.0 * random.f32() - 1.0).to_bits()
}

fn filled(words: usize, word: impl Fn(&mut fastrand::Rng) -> u32) -> Result<Allocation> {
    let allocation = Allocation::new(words)?;
    let mut random = fastrand::Rng::with_seed(0);
    allocation.upload(&(0..words).map(|_| word(&mut random)).collect::<Vec<_>>())?;
    Ok(allocation)
}
