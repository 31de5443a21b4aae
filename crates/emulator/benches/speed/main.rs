//! The emulator's speed: `instructions` a second, against its `peers`, in other `formats` than f32,
//! on `tensor` cores, its `scaling` with threads, and its `growth` with data. Name some of these to
//! run only those.

mod blas;
mod opencl;
mod workload;

use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use peak_alloc::PeakAlloc;

use crate::opencl::{OCLGRIND, POCL};
use crate::workload::{KERNELS, Mode, Workload};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const PEER_ROUNDS: usize = 5;
const SCALING_ROUNDS: usize = 9;

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap();
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [flag, kernel, n] = &arguments[..]
        && flag == opencl::ARGUMENT
    {
        return opencl::serve(kernel, n.parse().unwrap());
    }
    let parts: [(_, fn()); 6] = [
        ("instructions", instructions),
        ("peers", peers),
        ("formats", formats),
        ("tensor", tensor),
        ("scaling", scaling),
        ("growth", growth),
    ];
    for (name, part) in parts {
        if arguments.is_empty() || arguments.iter().any(|word| word == name) {
            part();
        }
    }
}

/// The seconds of the fastest of several runs, which other programs have disturbed least.
fn fastest(mut run: impl FnMut()) -> f64 {
    let began = Instant::now();
    let mut times = Vec::new();
    while times.len() < 2 || began.elapsed() < Duration::from_millis(80) {
        let start = Instant::now();
        run();
        times.push(start.elapsed().as_secs_f64());
    }
    times.into_iter().fold(f64::INFINITY, f64::min)
}

fn checksum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

fn time(workload: &mut Workload, mode: Mode, threads: usize) -> f64 {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| fastest(|| drop(workload.run(mode))))
}

/// The first side's time ÷ the second's. The machine's speed drifts, so they take turns, and the
/// median round counts.
fn ratio(rounds: usize, mut both: impl FnMut() -> [f64; 2]) -> f64 {
    let mut ratios: Vec<_> = (0..rounds).map(|_| both()).map(|[a, b]| a / b).collect();
    ratios.sort_by(f64::total_cmp);
    ratios[rounds / 2]
}

/// An element is one PTX instruction of one warp.
fn instructions() {
    let mut criterion =
        Criterion::default().warm_up_time(Duration::from_millis(200)).sample_size(10);
    criterion = criterion.measurement_time(Duration::from_secs(1));
    for name in KERNELS.into_iter().chain(["register_matmul"]) {
        let mut workload = Workload::new(name, 256);
        let mut group = criterion.benchmark_group(name);
        let executed = workload.run(Mode::Profiling).activity.unwrap().total().executions;
        group.throughput(Throughput::Elements(executed as u64));
        for mode in [Mode::Profiling, Mode::Sanitizing] {
            group
                .bench_function(format!("{mode:?}"), |bencher| bencher.iter(|| workload.run(mode)));
        }
    }
}

/// Our speed as a multiple of theirs, on one thread and the same data.
fn peers() {
    println!("{:14}{:>12}{:>28}", "kernel", "÷ PoCL", "sanitizing ÷ Oclgrind");
    let mut product = 1.0;
    for name in KERNELS {
        let (large, small) = if name == "tiled_matmul" { (256, 64) } else { (512, 64) };
        let [profiling, sanitizing] =
            [(POCL, large, Mode::Profiling), (OCLGRIND, small, Mode::Sanitizing)].map(
                |(peer, n, mode)| {
                    let mut workload = Workload::new(name, n);
                    ratio(PEER_ROUNDS, || {
                        let (theirs, sum) = peer.time(name, n);
                        let ours = time(&mut workload, mode, 1);
                        let error = checksum(workload.output()) / sum - 1.0;
                        assert!(error.abs() < 1e-3, "{name} differs");
                        [theirs, ours]
                    })
                },
            );
        println!("{name:14}{profiling:12.2}{sanitizing:28.0}");
        product *= profiling;
    }
    println!("{:14}{:12.2}", "geometric mean", product.powf(1.0 / KERNELS.len() as f64));
}

/// The time of a chain of one instruction, as a multiple of that of `fma.rn.f32`.
fn formats() {
    let chains = "fma_f16 mul_add_f16 fma_bf16 fma_ftz div_ftz rsqrt_ftz ex2_ftz lg2_ftz sin_ftz";
    println!("{:14}{:>14}", "chain", "time ÷ f32's");
    let mut single = Workload::new("fma_f32", 128);
    for name in chains.split(' ') {
        let mut other = Workload::new(name, 128);
        let slowdown = ratio(PEER_ROUNDS, || {
            [&mut other, &mut single].map(|workload| time(workload, Mode::Profiling, 1))
        });
        println!("{name:14}{slowdown:14.1}");
    }
}

fn tensor() {
    const SIDE: u32 = 512;
    println!("{:14}{:>14}", "kernel", "÷ OpenBLAS");
    for name in ["wmma_gemm", "mma_gemm"] {
        let mut workload = Workload::new(name, SIDE);
        let speed =
            ratio(PEER_ROUNDS, || [blas::time(SIDE), time(&mut workload, Mode::Profiling, 1)]);
        println!("{name:14}{speed:14.3}");
    }
}

fn scaling() {
    println!("{:26}{:>14}{:>22}", "kernel", "two threads", "share of two copies");
    let profiled = KERNELS.into_iter().chain(["histogram"]).map(|name| (name, Mode::Profiling));
    for (name, mode) in profiled.chain(KERNELS.map(|name| (name, Mode::Sanitizing))) {
        let n = match (name, mode) {
            ("tiled_matmul", Mode::Profiling) => 384,
            ("tiled_matmul", Mode::Sanitizing) => 192,
            (_, Mode::Profiling) => 1024,
            (_, Mode::Sanitizing) => 512,
        };
        let mut workload = Workload::new(name, n);
        let gain =
            ratio(SCALING_ROUNDS, || [1, 2].map(|threads| time(&mut workload, mode, threads)));
        // What two threads that share nothing get done shows how much the machine itself allows.
        let mut copy = Workload::new(name, n);
        let share = ratio(SCALING_ROUNDS, || {
            let apart = std::thread::scope(|scope| {
                let other = scope.spawn(|| time(&mut copy, mode, 1));
                time(&mut workload, mode, 1).recip() + other.join().unwrap().recip()
            });
            [apart.recip(), time(&mut workload, mode, 2)]
        });
        let label = format!("{name}, {mode:?}");
        println!("{label:26}{gain:14.2}{share:22.2}");
    }
}

fn growth() {
    println!("{:26}{:>16}{:>8}", "ten times the data", "time", "memory");
    // A matmul's work grows faster than its data does.
    for name in &KERNELS[1..] {
        for mode in [Mode::Profiling, Mode::Sanitizing] {
            let mut bytes = [0; 2];
            let time = ratio(PEER_ROUNDS, || {
                [(0, 960), (1, 304)].map(|(side, n)| {
                    let before = HEAP.current_usage();
                    HEAP.reset_peak_usage();
                    let seconds = time(&mut Workload::new(name, n), mode, 1);
                    bytes[side] = HEAP.peak_usage() - before;
                    seconds
                })
            });
            let label = format!("{name}, {mode:?}");
            println!("{label:26}{time:16.1}{:8.1}", bytes[0] as f64 / bytes[1] as f64);
        }
    }
}
