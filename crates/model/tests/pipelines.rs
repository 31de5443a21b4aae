//! How long a warp waits for its `cp.async` copies.

use std::fmt::Write;

use warpcamp_model::{
    Activity, Class, Counts, Footprint, Gpu, Instruction, Listing, Occupancy, Shape, Traffic,
    predict,
};

const STEPS: f64 = 1000.0;
/// Of DRAM, on the A100.
const LATENCY: f64 = 552.0;
/// A warp's copy of 16 bytes a lane, at 64 bytes a cycle.
const TRANSFER: f64 = 8.0;

/// A machine instruction, its PTX instruction's class and depth of loops, and how often a warp
/// runs that in a step. With no class, it is a label.
type Line<'a> = (&'a str, Option<Class>, u32, f64);

const COPY: Line = ("LDGSTS.E.BYPASS.128", Some(Class::Memory), 1, 1.0);
const COMMIT: Line = ("LDGDEPBAR", Some(Class::Other), 1, 1.0);

fn wait(machine: &str) -> Line<'_> {
    (machine, Some(Class::CopyWait), 1, 1.0)
}

/// The cycles that each warp of a block waits in a step of this loop.
fn waiting(warps: u32, body: &[Line]) -> f64 {
    let before = [("MOV", Some(Class::Other), 0, 1.0 / STEPS), (".L_step:", None, 0, 0.0)];
    let after = [
        ("@P0 BRA `(.L_step)", Some(Class::Other), 1, 1.0),
        ("EXIT", Some(Class::Other), 0, 1.0 / STEPS),
    ];
    let steps = STEPS * f64::from(warps);
    let mut text = "\n//--------------------- .text.k\nk:\n".to_owned();
    let mut instructions = Vec::new();
    for (ptx_line, line) in (1..).zip([&before, body, &after].concat()) {
        let (machine, Some(class), loop_depth, in_a_step) = line else {
            writeln!(text, "{}", line.0).unwrap();
            continue;
        };
        writeln!(text, "//## File \"k.ptx\", line {ptx_line}\n/*0000*/ {machine} ;").unwrap();
        let executions = in_a_step * steps;
        let mut counts = Counts { executions, ..Counts::default() };
        if line == COPY {
            counts.delayed_requests = executions;
            counts.loads = Traffic { l2_sectors: 16.0 * executions, ..Traffic::default() };
        }
        let instruction = Instruction {
            block: 0,
            ptx_line,
            class,
            loop_depth,
            location: None,
            counts,
            example: None,
        };
        instructions.push(instruction);
    }
    let activity = Activity {
        trace: None,
        instructions,
        blocks: 1.0,
        longest_block: 1.0,
        longest_pause: 0.0,
        local_bytes: 0.0,
        l2_miss_ratio: 1.0,
        dram_write_bytes: 0.0,
    };
    let gpu = Gpu::named("a100-40gb").unwrap();
    let shape = Shape::linear(1, 32 * warps);
    let occupancy = Occupancy::of(&gpu, Footprint::default(), &shape).unwrap();
    predict(&gpu, &shape, &occupancy, &Listing::parse(&text, "k"), &activity).total.waiting / steps
}

#[track_caller]
fn assert_near(cycles: f64, expected: f64) {
    // The loop's own instructions take about 16 cycles.
    assert!((cycles - expected).abs() < 20.0, "{cycles} is not {expected}");
}

#[test]
fn the_stages_that_are_on_their_way_share_one_latency() {
    for pending in 0..4 {
        let machine = format!("DEPBAR.LE SB0, 0x{pending}");
        let cycles = waiting(1, &[COPY, COMMIT, wait(&machine)]);
        assert_near(cycles, (LATENCY + TRANSFER) / f64::from(pending + 1));
    }
}

#[test]
fn a_tile_arrives_after_all_its_bytes_have_crossed() {
    let body = [COPY, COPY, COPY, COPY, COMMIT, wait("DEPBAR.LE SB0, 0x0")];
    assert_near(waiting(8, &body), LATENCY + 4.0 * 8.0 * TRANSFER);
}

#[test]
fn all_of_an_inner_loop_hides_a_copy() {
    let body = [
        COPY,
        COMMIT,
        wait("DEPBAR.LE SB0, 0x1"),
        (".L_inner:", None, 0, 0.0),
        ("FFMA", Some(Class::AddOrMultiply), 2, 50.0),
        ("@P1 BRA `(.L_inner)", Some(Class::Other), 2, 50.0),
    ];
    assert!(waiting(1, &body) < 1.0);
}

#[test]
fn a_wait_that_only_the_last_step_makes_does_not_drain_the_others() {
    let last = ("@P1 DEPBAR.LE SB0, 0x0", Some(Class::CopyWait), 1, 1.0 / STEPS);
    let cycles = waiting(1, &[COPY, COMMIT, wait("@!P1 DEPBAR.LE SB0, 0x3"), last]);
    assert_near(cycles, (LATENCY + TRANSFER) / 4.0);
}
