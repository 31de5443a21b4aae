//! The usual mistakes in `cublas-mixed` and `cusparse-solve`, and other right answers.

use serde_json::Value;

use crate::program::expect;
use crate::programs::changed;

fn mixed(changes: &[(&str, &str)]) -> Value {
    changed("cublas-mixed", true, changes)
}

fn solver(changes: &[(&str, &str)]) -> Value {
    changed("cusparse-solve", true, changes)
}

#[track_caller]
fn expect_too_slow(report: &Value) {
    assert_eq!(report["verdict"], "too-slow", "{report}");
}

const BATCH: &str = "  CHECK(cublasGemmStridedBatchedEx(";

#[test]
#[ignore = "slow"]
fn a_mixed_product_needs_zeros_for_padding_and_all_its_bits() {
    expect(&mixed(&[("column < padded", "column < k")]), "faulty", "uninitialised", "half_w");
    let brain = mixed(&[("__half", "__nv_bfloat16"), ("CUDA_R_16F", "CUDA_R_16BF")]);
    expect(&brain, "wrong", "mismatch", "y[");
    let narrow_factors =
        ("const float one = 1.0f, zero = 0.0f", "const __half one[2] = {1.0f}, zero[2] = {}");
    expect(&mixed(&[narrow_factors]), "wrong", "mismatch", "y[");
    expect(&mixed(&[("padded, n * padded,", "padded, n * k,")]), "wrong", "mismatch", "y[");
}

#[test]
#[ignore = "slow"]
fn a_mixed_product_needs_fp16_alignment_and_a_batch() {
    let unpadded = mixed(&[("(k + 7) / 8 * 8", "k")]);
    expect(&unpadded, "too-slow", "limiter", "aligned to only 2 bytes");
    expect_too_slow(&mixed(&[
        (BATCH, &format!("for (int e = 0; e < experts; e++) {BATCH}")),
        ("half_w, CUDA", "half_w + e * n * padded, CUDA"),
        ("half_x, CUDA", "half_x + e * m * padded, CUDA"),
        ("y, CUDA", "y + e * m * n, CUDA"),
        ("experts, CUBLAS", "1, CUBLAS"),
    ]));
    let tf32 = mixed(&[
        ("__half", "float"),
        ("CUDA_R_16F", "CUDA_R_32F"),
        ("COMPUTE_32F", "COMPUTE_32F_FAST_TF32"),
    ]);
    assert!(tf32["verdict"] != "passed" && tf32.to_string().contains("FP16 matrices"), "{tf32}");
}

#[test]
#[ignore = "slow"]
fn a_plain_conversion_with_wider_padding_passes() {
    let report = mixed(&[
        ("(k + 7) / 8 * 8", "(k + 63) / 64 * 64"),
        ("int column = threadIdx.x", "int column = blockIdx.y * 256 + threadIdx.x"),
        ("column += blockDim.x", "column += padded"),
        ("<<<experts * n, 256>>>", "<<<dim3(experts * n, (padded + 255) / 256), 256>>>"),
        ("<<<experts * m, 256>>>", "<<<dim3(experts * m, (padded + 255) / 256), 256>>>"),
    ]);
    assert_eq!(report["verdict"], "passed", "{report}");
}

#[test]
#[ignore = "slow"]
fn a_solver_must_take_every_step_and_survive_the_last() {
    expect(&solver(&[("below > 0.0f ?", "true ?")]), "wrong", "mismatch", "NaN");
    expect(&solver(&[("std::swap(rr, next_rr);", "")]), "wrong", "mismatch", "x[");
    expect(&solver(&[("ratio(*next_rr, *rr)", "0.0f")]), "wrong", "mismatch", "x[");
    expect(&solver(&[("< iterations;", "< min(iterations, 30);")]), "wrong", "mismatch", "x[");
    let unset = solver(&[("CHECK(cudaMemset(x, 0, n * sizeof(float)));", "")]);
    expect(&unset, "faulty", "uninitialised", "`x`");
}

#[test]
#[ignore = "slow"]
fn a_solver_may_neither_wait_nor_read_its_numbers_back() {
    expect_too_slow(&solver(&[("std::swap", "cudaDeviceSynchronize(); std::swap")]));
    let peek = "cudaMemcpyAsync(seen, rr, 4, cudaMemcpyDeviceToHost); std::swap";
    let pinned = "float* seen; cudaMallocHost(&seen, 4); size_t bytes;";
    let report = solver(&[("std::swap", peek), ("size_t bytes;", pinned)]);
    expect(&report, report["verdict"].as_str().unwrap(), "requirement", "160 bytes come back");
    assert_ne!(report["verdict"], "passed");
}

/// Here the host works the layer out, and `cublasSscal` only puts each result in its place.
#[test]
#[ignore = "slow"]
fn results_cannot_reach_a_gpu_as_factors() {
    let cheat = "for (int i = 0; i < m * n; i++) {
        float sum = 0;
        for (int j = 0; j < k; j++) sum += x[i / n * stride + j] * w[i % n * k + j];
        cublasSetVector(1, 4, &one, 1, gpu_y + i, 1);
        cublasSscal(cublas, 1, &sum, gpu_y + i, 1);
    }
    CHECK(cudaMemcpy(y.data()";
    let report = changed("cublas-gemm", true, &[("CHECK(cudaMemcpy(y.data()", cheat)]);
    expect(&report, "wrong", "requirement", "values of its own");
}
