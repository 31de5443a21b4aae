//! What `run --profile` says of a program's kernels and its timeline.

use serde_json::Value;

use super::{advice_on, is_within_a_third};
use crate::program::Outcome;
use crate::run::Faulty;
use crate::run::reported;

static SLOW: Faulty = Faulty::new("course/advice/slow.cu");

fn profiled(case: &str) -> (Outcome, Value) {
    reported(&mut SLOW.command("--profile"), &[case])
}

fn seconds(report: &Value) -> f64 {
    report["timeline"]["seconds"].as_f64().unwrap()
}

#[test]
fn serialised_constant_reads_and_half_empty_warps_are_named() {
    let (outcome, report) = profiled("constant");
    SLOW.expect_finding(&report, "limiter", "constant-reads", "constant");
    assert!(outcome.stderr.contains("= gain: with each such read served at once, it is predicted"));

    let (_, report) = profiled("lanes");
    let first = &report["findings"][0];
    assert_eq!(first["gain"]["cause"], "idle-lanes", "{first}");
    assert!(first["message"].as_str().unwrap().contains("24 of its 32 lanes"), "{first}");
}

#[test]
fn a_kernel_just_over_a_step_of_occupancy_is_told_how_far() {
    let (outcome, report) = profiled("registers");
    let advice = advice_on(&report, "occupancy").unwrap_or_else(|| panic!("{}", outcome.stderr));
    let excess = report["kernels"][0]["registers"].as_u64().unwrap() - 128;
    assert!(
        advice["message"].as_str().unwrap().contains(&format!("{excess} register")),
        "{advice}"
    );
    assert!(advice["help"].as_str().unwrap().contains("`__launch_bounds__(256, 2)`"), "{advice}");
}

#[test]
fn what_the_timeline_would_gain_is_what_the_mended_program_gains() {
    for (slow, mended, kind) in
        [("managed", "prefetched", "page-migration"), ("default", "streams", "default-stream")]
    {
        let (outcome, before) = profiled(slow);
        let (_, after) = profiled(mended);
        let advice = advice_on(&before, kind).unwrap_or_else(|| panic!("{}", outcome.stderr));
        assert_eq!(advice["locations"][0]["line"], SLOW.line_of(slow), "{advice}");
        let predicted = advice["gain"]["predicted_share"].as_f64().unwrap();
        let real = 1.0 - seconds(&after) / seconds(&before);
        assert!(is_within_a_third(predicted, real), "{slow}: {predicted} for {real}");
        assert_eq!(advice_on(&after, kind), None);
        // A grid of one block has no others to merge it with.
        assert_eq!(advice_on(&after, "block-size"), None);
        assert_eq!(outcome.stderr.contains("set by page migration"), slow == "managed");
    }
}

#[test]
fn what_one_launch_leaves_in_the_l2_is_a_hit_for_the_next() {
    let read_from_dram = |case| {
        let (_, report) = profiled(case);
        [0, 1].map(|launch| {
            report["kernels"][launch]["counters"]["dram_read_bytes"].as_u64().unwrap()
        })
    };
    assert_eq!(read_from_dram("warm"), [4 << 20, 0]);
    assert_eq!(read_from_dram("flushed"), [4 << 20, 4 << 20]);
}

#[test]
fn a_kernel_gets_its_rates_and_its_place_on_the_roofline() {
    let (outcome, report) = profiled("flushed");
    let predicted = &report["kernels"][0]["predicted"];
    let amount = |rate: &str| {
        (predicted["rates"][rate].as_f64().unwrap() * predicted["seconds"].as_f64().unwrap())
            .round()
    };
    // Each of 2²⁰ floats is read, goes through one multiply-add, and is written.
    assert_eq!(amount("flops_per_second"), f64::from(2 << 20));
    assert_eq!(amount("dram_bytes_per_second"), f64::from(8 << 20));
    for part in
        ["B/s at DRAM", "GFLOP/s at 0.25 FLOP a byte", "345.5 GFLOP/s (DRAM)", "long scoreboard"]
    {
        assert!(outcome.stderr.contains(part), "{}", outcome.stderr);
    }
}
