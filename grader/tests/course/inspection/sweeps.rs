//! `-D`, `--sweep`, and `--report` as JSON.

use std::fs;

use serde_json::Value;

use super::{Bench, adding};
use crate::class::mentions;
use crate::program::expect;

fn row<'a>(table: &'a str, value: &str) -> &'a str {
    table.lines().find(|line| line.split_whitespace().next() == Some(value)).unwrap()
}

#[test]
fn a_macro_leaves_the_lines_where_they_are() {
    let bench = Bench::new(&adding("c[i + OFFSET] = a[i] + b[i];"));
    expect(&bench.check("vector-add -DOFFSET"), "faulty", "out-of-bounds", "\"line\":4");
    assert_eq!(bench.check("vector-add -D OFFSET=0 --size n=5")["verdict"], "passed");
}

#[test]
fn a_sweep_marks_the_best_of_those_that_are_right() {
    let bench = Bench::new(&adding("c[i] = a[i] + b[i];").replace("128", "THREADS"));
    let outcome =
        bench.run("check vector-add --file mine.cu --size n=300000 --sweep THREADS=16,256,2048 --report all.json");
    assert_eq!(outcome.status, 0);
    mentions(row(&outcome.stdout, "256"), &["predicted", "← best"]);
    mentions(row(&outcome.stdout, "2048"), &["faulty"]);
    assert_eq!(outcome.stdout.matches("best").count(), 1);
    let reports: Value =
        serde_json::from_slice(&fs::read(bench.path("all.json")).unwrap()).unwrap();
    assert_eq!(reports[2]["defines"][0], "THREADS=2048");

    let outcome =
        bench.run("check vector-add --file mine.cu --size n=9 -DTHREADS=32 --sweep TILE=1,2");
    mentions(&outcome.stderr, &["made no difference"]);
}

#[test]
#[ignore = "slow"]
fn a_programs_sweep_does_not_reward_a_launch_that_was_refused() {
    let bench = Bench::new(
        "__global__ void clear(int* x) { x[blockIdx.x * THREADS + threadIdx.x] = 0; }
int main() {
  int* x;
  cudaMalloc(&x, 4 << 20);
  clear<<<(1 << 20) / THREADS, THREADS>>>(x);
  cudaFree(x);
}
",
    );
    let table = bench.run("run mine.cu --sweep THREADS=16,256,2048").stderr;
    mentions(row(&table, "256"), &["ok", "predicted", "← best"]);
    mentions(row(&table, "2048"), &["launch"]);
}
