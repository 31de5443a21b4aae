//! Advice on speed, and the figures beside it. The ladder has the test of how right its gains are.

mod programs;

use serde_json::Value;

use crate::program::{check, check_text, edited, expect, report, run};

/// The finding with this cause.
fn advice_on<'a>(report: &'a Value, cause: &str) -> Option<&'a Value> {
    report["findings"].as_array().unwrap().iter().find(|finding| finding["gain"]["cause"] == cause)
}

fn is_within_a_third(predicted: f64, real: f64) -> bool {
    (predicted - real).abs() <= real / 3.0
}

fn utilisation(report: &Value) -> f64 {
    report["performance"]["utilisation"].as_f64().unwrap()
}

fn shares<'a>(all: impl Iterator<Item = &'a Value>) -> Vec<f64> {
    all.map(|share| share.as_f64().unwrap()).collect()
}

#[test]
fn a_kernel_that_moves_each_byte_once_is_told_to_keep_more_in_flight() {
    let by_words = "_Pragma(\"unroll 1\") for (int i = thread; i < n; i += threads) own += x[i];";
    let kernel = edited("reduce", "if (thread < n % 4) own += x[n - 1 - thread];", by_words);
    let report = check_text("reduce", kernel.replace("i < n / 4", "i < 0"));
    expect(&report, "too-slow", "limiter", "too few bytes are in flight");
    assert_eq!(advice_on(&report, "repeated-traffic"), None);
    let findings = report["findings"].as_array().unwrap().iter();
    let gains = shares(findings.map(|finding| &finding["gain"]["predicted_share"]));
    assert!(
        gains.is_sorted_by(|a, b| a >= b) && gains.iter().all(|&gain| gain >= 0.03),
        "{gains:?}"
    );

    let predicted = &report["kernels"][0]["predicted"];
    assert_eq!(
        [&predicted["limiter"], &predicted["stalls"][0]["name"]],
        ["latency", "long-scoreboard"]
    );
    assert!(
        (predicted["time"]["busiest_unit"].as_f64().unwrap() - utilisation(&report)).abs() < 0.02
    );
    let time = shares(predicted["time"].as_object().unwrap().values());
    let stalls = shares(predicted["stalls"].as_array().unwrap().iter().map(|it| &it["share"]));
    for parts in [time, stalls] {
        assert!((parts.iter().sum::<f64>() - 1.0).abs() < 1e-9, "{predicted}");
    }
}

#[test]
fn the_padding_that_is_advised_gains_what_is_predicted() {
    let before = report(&mut check("fix-banks --starter"));
    expect(&before, "too-slow", "bank-conflict", "lie 32 words apart, and at 33");
    let predicted = before["findings"][0]["gain"]["predicted_utilisation"].as_f64().unwrap();
    let after = utilisation(&report(&mut check("fix-banks --solution")));
    assert!((predicted - after).abs() < 0.02, "{predicted} for {after}");
}

#[test]
#[ignore = "slow"]
fn a_conflict_within_a_row_gets_no_padding() {
    let spread_out = edited("matmul-tiled", "b_tile[TILE][TILE]", "b_tile[TILE][8 * TILE]")
        .replace("b_tile[y][x]", "b_tile[y][8 * x]")
        .replace("b_tile[i][x]", "b_tile[i][8 * x]");
    let report = check_text("matmul-tiled", spread_out);
    expect(&report, "too-slow", "bank-conflict", "its lanes lie 8 words apart");
    assert!(!report["findings"][0]["help"].as_str().unwrap().contains("pad"), "{report}");
}

#[test]
#[ignore = "slow"]
fn a_kernel_that_passes_is_shown_its_tensor_pipe_and_its_next_step() {
    for (exercise, name, part) in [
        ("matmul-tensor", "units", "tensor pipe"),
        ("fix-occupancy", "next step", "with twice the bytes in flight, it is predicted to take"),
    ] {
        let text = run(&mut check(&format!("{exercise} --solution"))).stdout;
        let row = text.lines().find(|line| line.trim_start().starts_with(name));
        assert!(row.is_some_and(|row| row.contains(part)), "{text}");
    }
}

#[test]
fn the_grader_says_when_its_way_of_launching_is_the_obstacle() {
    let in_two_steps = r#"
        #include <warpcamp.cuh>
        extern "C" __global__ void vector_add(int n, const float* a, const float* b, float* c) {
          for (int i = threadIdx.x; i < n; i += 64) c[i] = a[i];
        }
        __global__ void add_the_rest(int n, const float* b, float* c) {
          for (int i = threadIdx.x; i < n; i += 64) c[i] += b[i];
        }
        __device__ Launch vector_add_launch(int n) { return {dim3(1), dim3(64)}; }"#;
    let report = check_text("vector-add", in_two_steps);
    let advice = report["findings"].as_array().unwrap().last().unwrap();
    assert_eq!([&report["verdict"], &advice["kind"]], ["wrong", "launch"], "{report}");
    assert!(advice["message"].as_str().unwrap().starts_with("`add_the_rest` is never launched"));
    assert!(advice["help"].as_str().unwrap().contains("void solve(int n, const float* a"));

    let synchronising = "#include <cooperative_groups.h>\n".to_owned()
        + &edited("vector-add", "if (i < n)", "cooperative_groups::this_grid().sync(); if (i < n)");
    expect(
        &check_text("vector-add", synchronising),
        "faulty",
        "launch",
        "cudaLaunchCooperativeKernel",
    );
}
