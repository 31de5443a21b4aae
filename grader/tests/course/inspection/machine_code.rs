//! `warpcamp asm`, and the same on a report's page.

use std::fs;

use serde_json::Value;

use super::{Bench, adding};
use crate::class::mentions;

const PROGRAM: &str = "#include <cstdio>
__global__ void halve(float* x, int rounds) {
  float value = x[threadIdx.x];
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
    value = value * 0.5f + 1;
  x[threadIdx.x] = value;
}
__global__ void idle(float* x) { x[0] = 1; }
int main() {
  float* x;
  cudaMalloc(&x, 256);
  cudaMemset(x, 0, 256);
  halve<<<1, 64>>>(x, 7);
  puts(\"the program's own words\");
  return cudaFree(x);
}
";

fn kernels(bench: &Bench, arguments: &str) -> Vec<Value> {
    let outcome = bench.run(&format!("asm {arguments} --json"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Those of a source line whose text has `opcode`.
fn instructions<'a>(kernel: &'a Value, line: u64, language: &str, opcode: &str) -> Vec<&'a Value> {
    let lines = kernel["lines"].as_array().unwrap();
    let own = lines.iter().find(|one| one["location"]["line"] == line).unwrap();
    let all = own[language].as_array().unwrap().iter();
    all.filter(|one| one["text"].as_str().unwrap().contains(opcode)).collect()
}

#[test]
fn each_instruction_stands_under_its_line_with_its_count_and_its_cost() {
    let bench = Bench::new(&adding("c[i] = a[i] + b[i];"));
    let kernel = &kernels(&bench, "vector-add --file mine.cu")[0];
    for (language, opcodes) in [("sass", ["LDG", "STG"]), ("ptx", ["ld.global", "st.global"])] {
        let accesses = opcodes.map(|opcode| instructions(kernel, 4, language, opcode)).concat();
        assert_eq!(accesses.len(), 3);
        for access in accesses {
            // 2²⁴ threads, and each access is a third of the traffic.
            assert!(access["executions"] == 1 << 19 && access["unit"] == "dram", "{access}");
            assert!((0.25..0.34).contains(&access["share"].as_f64().unwrap()), "{access}");
        }
    }
    let text = bench.run("asm vector-add --file mine.cu --size n=96 --ptx").stdout;
    mentions(&text, &["sm_80", "4 │ if (i < n) { c[i] = a[i] + b[i]; }", "add.f32", "predicted"]);
}

#[test]
fn a_wrong_kernel_has_its_code_and_no_counts() {
    let bench = Bench::new(&adding("c[i] = a[i] * b[i];"));
    let outcome = bench.run("asm vector-add --file mine.cu");
    mentions(&outcome.stdout, &["FMUL", "no launch of it was profiled"]);
    mentions(&outcome.stderr, &["c[0] is "]);
    assert!(!outcome.stdout.contains("warpcamp_shape"));

    let outcome = Bench::new(&adding("c[i] = d;")).run("asm vector-add --file mine.cu");
    assert_eq!(outcome.status, 1);
    mentions(&outcome.stdout, &["error[compile]"]);
}

#[test]
fn a_program_is_run_for_its_counts_and_kernels_alone_are_only_listed() {
    let bench = Bench::new(PROGRAM);
    let listed = kernels(&bench, "mine.cu");
    assert!(listed[1]["kernel"] == "idle" && listed[1]["is_profiled"] == false);
    // Two warps go round seven times.
    assert_eq!(instructions(&listed[0], 6, "sass", "FFMA")[0]["executions"], 14);

    assert_eq!(bench.run("run mine.cu --report page.html").status, 0);
    let page = fs::read_to_string(bench.path("page.html")).unwrap();
    mentions(
        &page,
        &["The SASS of <code>halve</code>", "FFMA", "round &lt; rounds", "Timeline, predicted"],
    );

    let alone = Bench::new(PROGRAM.split_once("int main").unwrap().0);
    mentions(&alone.run("asm mine.cu --kernel hal").stdout, &["FFMA", "no launch"]);
}
