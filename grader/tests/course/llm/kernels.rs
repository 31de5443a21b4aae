//! The inputs expose the usual mistakes, and other sound ways pass.

use crate::program::{check_text, edited, expect};

/// The solution, with `from` changed to `to`, gives a mismatch that mentions `cause`.
#[track_caller]
fn is_wrong(exercise: &str, from: &str, to: &str, cause: &str) {
    expect(&check_text(exercise, edited(exercise, from, to)), "wrong", "mismatch", cause);
}

#[test]
#[ignore = "slow"]
fn even_a_few_additions_in_16_bits_are_wrong() {
    let total = "value += __shfl_xor_sync(0xffffffff, value, distance);";
    let narrow = "value = bf16(value + __shfl_xor_sync(0xffffffff, value, distance));";
    for exercise in ["rmsnorm", "gemv", "gemv-int4"] {
        is_wrong(exercise, total, narrow, "a few steps of BF16");
    }
    let partial = "= merged.mix;";
    is_wrong("attention-decode", partial, "= bf16(merged.mix);", "a few steps of BF16");
    is_wrong("cross-entropy", "return {top, total};", "return {top, bf16(total)};", "losses[");
}

#[test]
#[ignore = "slow"]
fn mistaking_a_layout_is_wrong() {
    is_wrong("rope", "positions[token]", "token", "q[0][0][0]");
    is_wrong("rope", "slot < 0 ?", "slot < 1 ?", "k_cache[0][0][0]");
    is_wrong("gemv-int4", "index < 4 ? word : word >> 16", "index < 4 ? word >> 16 : word", "y[0]");
    is_wrong("adamw", "while (i < left &&", "while (i == 0 &&", "master[1]");
}

#[test]
#[ignore = "slow"]
fn a_stale_slot_must_not_reach_the_sums() {
    let clamped = "min(first + team * TOKENS + i, end - 1) % PAGE";
    is_wrong("attention-paged", clamped, "(team * TOKENS + i) % PAGE", "is NaN");
}

#[test]
#[ignore = "slow"]
fn a_loss_must_survive_masks_and_underflow() {
    is_wrong("cross-entropy", "{-FLT_MAX, 0.0f}", "{-INFINITY, 0.0f}", "is NaN");
    let stable = "logf(softmax.total) + (softmax.top - float(logits[target]))";
    let naive = "-logf(expf(float(logits[target]) - softmax.top) / softmax.total)";
    is_wrong("cross-entropy", stable, naive, "is inf");
}

#[test]
#[ignore = "slow"]
fn the_roundings_that_libraries_make_pass() {
    let ways = [
        (
            "rmsnorm",
            "float(kept[load].at[i]) * scale",
            "float(bf16(float(kept[load].at[i]) * scale))",
        ),
        ("attention-decode", "+= weight * float", "+= float(bf16(weight)) * float"),
    ];
    for (exercise, from, to) in ways {
        let report = check_text(exercise, edited(exercise, from, to));
        assert_eq!(report["verdict"], "passed", "{report}");
    }
}

#[test]
#[ignore = "slow"]
fn more_warps_for_a_row_are_as_good_as_more_loads_for_a_warp() {
    let report = check_text("gemv", include_str!("gemv.block-for-each-row.cu"));
    assert_eq!(report["verdict"], "passed", "{report}");
}
