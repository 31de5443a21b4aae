//! How long a check of each CUDA solution takes on a changed file, against nvcc building a small
//! program. Name some exercises to check only those, several times each.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use warpcamp_toolchain::{Bundle, Store};

const ROUNDS: usize = 5;
const SMALL_PROGRAM: &str = "#include <cstdio>
__global__ void fill(float* out) { out[threadIdx.x] = 1; }
int main() { float* out; cudaMalloc(&out, 128); fill<<<1, 32>>>(out); puts(\"done\"); }";

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    start.elapsed().as_secs_f64()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn build(folder: &Path) -> f64 {
    let store = Store::locate().unwrap();
    let [libraries, tools] =
        [Bundle::Nvrtc, Bundle::Nvcc].map(|bundle| store.fetch(bundle).unwrap());
    std::fs::write(folder.join("small.cu"), SMALL_PROGRAM).unwrap();
    let mut nvcc = Command::new(tools.join("bin/nvcc"));
    nvcc.arg("small.cu").arg("-I").arg(libraries.join("include"));
    seconds(nvcc.arg("-L").arg(libraries.join("lib")).current_dir(folder))
}

fn check(folder: &Path, name: &str) -> f64 {
    // New code, and not just a new comment, so that neither compiling nor disassembling is cached.
    let change = format!("__device__ int changed_{};", fastrand::u64(..));
    let solution = warpcamp::course::find(name).unwrap().solution(0);
    std::fs::write(folder.join("answer.cu"), format!("{solution}{change}")).unwrap();
    let mut check = Command::new(env!("CARGO_BIN_EXE_warpcamp"));
    check.args(["check", name, "--file", "answer.cu", "--device", "emu:a100-40gb"]);
    seconds(check.current_dir(folder))
}

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let rounds = if named.is_empty() { 1 } else { ROUNDS };
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let nvcc = median((0..ROUNDS).map(|_| build(folder)));
    let matmul = median((0..ROUNDS).map(|_| check(folder, "matmul")));

    println!("{:24}{:>10}{:>12}", "exercise", "÷ nvcc", "÷ matmul");
    let mut ratios = Vec::new();
    for exercise in warpcamp::course::exercises() {
        let name = exercise.name;
        let is_cuda = exercise.kernel_task().is_some_and(|task| task.extension == "cu");
        if is_cuda && (named.is_empty() || named.iter().any(|word| word == name)) {
            let time = median((0..rounds).map(|_| check(folder, name)));
            println!("{name:24}{:10.2}{:12.2}", time / nvcc, time / matmul);
            ratios.push(time / nvcc);
        }
    }
    println!("{:24}{:10.2}", "median", median(ratios.into_iter()));
}
