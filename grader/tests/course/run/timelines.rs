//! The virtual clock, and how it is shown.

use serde_json::Value;

use super::{emulate, expect_finding, fixture, mistakes, reported};
use crate::program::run;

#[test]
fn the_report_is_the_same_on_any_number_of_threads() {
    let report =
        |threads| reported(mistakes("--profile").env("WARPCAMP_THREADS", threads), &["stride"]).1;
    let whole = report("1");
    assert_eq!(whole, report("3"));
    expect_finding(&whole, "uncoalesced", "32.0 sectors a request", "stride");
    let (kernels, timeline) = (whole["kernels"].as_array().unwrap(), &whole["timeline"]);
    assert_eq!(
        (kernels.len(), &kernels[1]["counters"]["global_store_sectors"]),
        (2, &(1 << 20).into())
    );
    let running: f64 = kernels.iter().map(|kernel| kernel["seconds"].as_f64().unwrap()).sum();
    let share = running / timeline["seconds"].as_f64().unwrap();
    assert!(
        (timeline["busy"].as_f64().unwrap() - share).abs() < 1e-9
            && timeline["basis"] == "predicted"
    );
}

#[test]
fn a_large_launch_is_sampled_and_takes_about_its_whole_time() {
    let seconds = |report: &Value| report["kernels"][0]["seconds"].as_f64().unwrap();
    let whole = reported(&mut mistakes("--profile"), &["long"]).1;
    let (outcome, sampled) = reported(&mut mistakes("--sample --profile"), &["long"]);
    let ratio = seconds(&sampled) / seconds(&whole);
    assert!((0.95..1.05).contains(&ratio), "{ratio}");
    assert!(sampled["sampled"] == true && outcome.stderr.contains("results are incomplete"));

    let (outcome, small) = reported(&mut mistakes("--sample"), &["stride"]);
    assert!(small["sampled"] != true && !outcome.stderr.contains("results are incomplete"));
}

#[test]
fn occupancy_and_what_sets_the_time_are_told_apart() {
    let (outcome, _) = reported(&mut mistakes("--profile"), &["collide"]);
    let says = "100% occupancy in theory\n    its time is set by the launch itself";
    assert!(outcome.stderr.contains(says), "{}", outcome.stderr);
}

#[test]
fn the_trace_shows_streams_overlapping() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let mut command =
        emulate("--inputs streams", &fixture("../../kernels/programs/streams/solution.cu"));
    let outcome = run(command.arg("--trace").arg(&path));
    assert!(
        ["Timeline, predicted", "copy in", "kernels", "% busy"]
            .iter()
            .all(|text| outcome.stderr.contains(text))
    );

    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let times = |part: &'static str| {
        let named =
            events.iter().filter(move |event| event["name"].as_str().unwrap().contains(part));
        named.map(|event| [&event["ts"], &event["dur"]].map(|time| time.as_f64().unwrap()))
    };
    let overlap = |a, b| {
        times(a).any(|[start, _]| {
            times(b).any(|[other, length]| other < start && start < other + length)
        })
    };
    assert_eq!(times("series").count(), 8);
    assert!(overlap("series", "to the GPU") && overlap("to the host", "to the GPU"));
    // There is one engine for each direction.
    assert!(
        !times("to the GPU")
            .zip(times("to the GPU").skip(1))
            .any(|(a, b)| b[0] < a[0] + a[1] - 1e-6)
    );
    assert!(events.iter().any(|event| event["args"]["name"] == "stream 8"));
}

#[test]
fn nvtx_ranges_are_rows_of_the_timeline() {
    let outcome = run(&mut emulate("--profile", &fixture("programs/monte-carlo.cu")));
    assert!(
        outcome.stderr.lines().any(|line| line.starts_with("  estimate") && line.contains('█')),
        "{}",
        outcome.stderr
    );
}

/// Our own code for real GPUs, with the emulator in the place of NVIDIA's driver and runtime. This
/// tests our side; it proves nothing about hardware.
#[test]
#[ignore = "slow"]
fn the_real_gpu_paths_work_on_the_emulated_driver() {
    let nested = |arguments: &[&str]| {
        let outcome =
            run(emulate("", env!("CARGO_BIN_EXE_warpcamp").as_ref()).arg("--").args(arguments));
        assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
        outcome
    };
    let program = fixture("programs/monte-carlo.cu");
    let outcome = nested(&["run", "--device", "cuda:0", "--profile", program.to_str().unwrap()]);
    let says = ["cuda:0 (A100 SXM4 40GB (emulated))", "throw_darts", "Timeline, measured"];
    assert!(
        outcome.stdout == "PASSED\n" && says.iter().all(|text| outcome.stderr.contains(text)),
        "{}",
        outcome.stderr
    );

    let check = |exercise| {
        let outcome = nested(&["check", exercise, "--solution", "--device", "cuda:0", "--json"]);
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()
    };
    let kernel = check("fix-bounds");
    // It has no target. A program's time includes the host's, which varies with this machine's load.
    let program = check("first-program");
    assert_eq!([&kernel["performance"]["basis"], &program["timeline"]["basis"]], ["measured"; 2]);
}
