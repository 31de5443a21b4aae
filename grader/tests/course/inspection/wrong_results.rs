//! What is said of a wrong result, beyond its first wrong element.

use serde_json::Value;

use super::{Bench, adding, line_of, transposing};
use crate::class::mentions;
use crate::program::check_text;

fn help(report: &Value) -> &str {
    assert_eq!(report["verdict"], "wrong", "{report}");
    report["findings"][0]["help"].as_str().unwrap_or_default()
}

/// The line of the label that has these words, and that label.
#[track_caller]
fn labelled<'a>(report: &'a Value, words: &str) -> (u64, &'a str) {
    let places = report["findings"][0]["locations"].as_array().unwrap();
    let found = places.iter().find(|place| place["label"].as_str().unwrap().contains(words));
    let place = found.unwrap_or_else(|| panic!("{report}"));
    (place["line"].as_u64().unwrap(), place["label"].as_str().unwrap())
}

#[test]
fn a_copy_in_place_of_a_transpose_is_called_that() {
    let report =
        check_text("transpose", transposing("out[row * cols + col] = in[row * cols + col];"));
    mentions(help(&report), &["transposed"]);
    assert_eq!(report["case"]["size"], "rows=2,cols=3");
    assert_eq!(
        labelled(&report, "writes"),
        (4, "thread (1,0,0) of block (0,0,0) writes out[0][1] here")
    );
    assert_eq!(
        report["drawings"][0]["lines"].as_array().unwrap()[..3],
        ["0 ░░██", "1 ████", "2 ██░░"]
    );
}

#[test]
fn the_place_the_rule_and_the_thread_are_those_of_the_mistake() {
    let statement = "out[col * rows + row] = in[row * cols + col] * (col == 69 ? 0.5f : 1);";
    let report = Bench::new(&transposing(statement)).check("transpose --size rows=40,cols=70");
    mentions(help(&report), &["fill the last row", "times 0.5"]);
    mentions(labelled(&report, "out[69][0]").1, &["thread (5,0,0) of block (8,0,0)"]);

    let statement = "if (row % 2 == 0) out[col * rows + row] = in[row * cols + col];";
    let report = Bench::new(&transposing(statement)).check("transpose --size 40x70");
    mentions(help(&report), &["unwritten elements of `out` fill every other column (from 1)"]);
}

#[test]
fn a_mistake_that_only_the_timed_case_shows_has_its_line_too() {
    let report =
        check_text("vector-add", adding("c[i] = n > 200000 ? a[i] + b[i] + 1 : a[i] + b[i];"));
    mentions(help(&report), &["plus 1"]);
    assert_eq!(labelled(&report, "writes c[0]").0, 4);
}

/// Line `masked` makes a NaN first, which reaches no output.
const TWO_LAUNCHES: &str = "#include <warpcamp.cuh>
__global__ void first(int n, const float* a, float* kept) {
  __shared__ float staged[64];
  int i = blockIdx.x * 64 + threadIdx.x;
  float x = i < n ? a[i] / 256 : 0;
  float unused = fmaxf(sqrtf(-2 - x), 0);  // masked
  float huge = __expf(200 + x + unused);  // overflows
  staged[threadIdx.x] = huge / (huge + 1);  // made
  __syncthreads();
  float passed = __shfl_xor_sync(~0u, staged[threadIdx.x ^ 32], 1);
  if (i < n) kept[i] = 2 * passed;
}
__global__ void second(int n, const float* kept, float* sum) {
  int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n) atomicAdd(sum, kept[i] + 1);  // written
}
extern \"C\" void solve(int n, const float* x, float* sum) {
  float* kept;
  cudaMalloc(&kept, n * sizeof(float));
  first<<<ceil_div(n, 64), 64>>>(n, x, kept);
  second<<<ceil_div(n, 64), 64>>>(n, kept, sum);
  cudaFree(kept);
}
";

#[test]
fn a_nan_is_followed_through_memory_shuffles_launches_and_atomics() {
    let source = TWO_LAUNCHES;
    let report = Bench::new(source).check("reduce --size n=100");
    let (line, label) = labelled(&report, "the NaN in *sum is made here");
    assert_eq!(line, line_of(source, "// made"));
    mentions(label, &["of inf and inf"]);
    assert_eq!(labelled(&report, "an infinity").0, line_of(source, "// overflows"));
    assert_eq!(labelled(&report, "the last of 100 writes").0, line_of(source, "// written"));
}

#[test]
fn so_it_is_through_bf16_and_through_tensor_cores() {
    let source = "#include <cuda_bf16.h>
#include <mma.h>
#include <warpcamp.cuh>
using namespace nvcuda::wmma;
extern \"C\" __global__ void matmul_tensor(int m, int n, int k, const half* a, const half* b, float* c) {
  __shared__ __align__(32) __nv_bfloat16 tile[256];
  __shared__ __align__(32) float product[256];
  float root = sqrtf(__half2float(a[0]) - 2);  // made
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = __float2bfloat16(root + i);
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> left;
  fragment<matrix_b, 16, 16, 16, __nv_bfloat16, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0);
  load_matrix_sync(left, tile, 16);
  load_matrix_sync(right, tile, 16);
  mma_sync(sums, left, right, sums);
  store_matrix_sync(product, sums, 16, mem_row_major);
  __syncwarp();
  if (threadIdx.x == 0) c[0] = product[0];
}
__device__ Launch matmul_tensor_launch(int m, int n, int k) { return {dim3(1), dim3(32)}; }
";
    let report = check_text("matmul-tensor", source);
    assert_eq!(labelled(&report, "is made here").0, line_of(source, "// made"));
}

#[test]
fn an_exercise_with_a_judge_of_its_own_gets_the_same() {
    let source = "#include <warpcamp.cuh>
extern \"C\" __global__ void stereo_census(int width, int height, const float* image, unsigned* census) {
  census[blockIdx.x] = ~0u;
}
__device__ Launch stereo_census_launch(int width, int height) { return {dim3(width * height), dim3(1)}; }
";
    let report = Bench::new(source).check("stereo-census --size width=9,height=5");
    assert_eq!(labelled(&report, "writes census[0][0]").0, 3);
}
