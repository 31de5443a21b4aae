//! Looking inside a kernel: one case, a wrong result, the machine code, and sweeps.

mod machine_code;
mod one_size;
mod sweeps;
mod wrong_results;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::program::{Outcome, report, run, warpcamp};

/// A folder with one file, `mine.cu`.
struct Bench(TempDir);

impl Bench {
    fn new(source: &str) -> Self {
        let bench = Self(tempfile::tempdir().unwrap());
        fs::write(bench.path("mine.cu"), source).unwrap();
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = warpcamp(&format!("{arguments} --device emu:a100-40gb"));
        command.current_dir(&self.0);
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        run(&mut self.command(arguments))
    }

    /// `arguments` start with the exercise.
    fn check(&self, arguments: &str) -> Value {
        report(&mut self.command(&format!("check {arguments} --file mine.cu")))
    }
}

/// An answer to `vector-add` whose threads each do this for their `i`, on line 4.
fn adding(statement: &str) -> String {
    format!(
        "#include <warpcamp.cuh>
extern \"C\" __global__ void vector_add(int n, const float* a, const float* b, float* c) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {{ {statement} }}
}}
__device__ Launch vector_add_launch(int n) {{ return {{dim3(ceil_div(n, 128)), dim3(128)}}; }}
"
    )
}

/// The same for `transpose`, with an input's `row` and `col`.
fn transposing(statement: &str) -> String {
    format!(
        "#include <warpcamp.cuh>
extern \"C\" __global__ void transpose(int rows, int cols, const float* in, float* out) {{
  int row = blockIdx.y * 8 + threadIdx.y, col = blockIdx.x * 8 + threadIdx.x;
  if (row < rows && col < cols) {{ {statement} }}
}}
__device__ Launch transpose_launch(int rows, int cols) {{
  return {{dim3(ceil_div(cols, 8), ceil_div(rows, 8)), dim3(8, 8)}};
}}
"
    )
}

/// The number of the one line that has this comment.
fn line_of(source: &str, comment: &str) -> u64 {
    1 + source.lines().position(|line| line.ends_with(comment)).unwrap() as u64
}
