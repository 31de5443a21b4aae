//! What must hold of every exercise. Each has a test of its own, named `LAB::EXERCISE`.

mod pairs;
#[allow(dead_code, reason = "the rest is for the tests in `course`")]
#[path = "../course/program.rs"]
mod program;
mod shortcuts;

use std::collections::HashMap;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};
use serde_json::{Value, json};
use warpcamp::course;
use warpcamp_exercise::{Exercise, Grading};

use crate::program::{check, check_text, report, warpcamp};

/// How far a target must be from the solutions on either side.
const CLEARANCE: f64 = 1.05;

/// The kernels and programs of the quick tier: a cheap one or two from each lab's crate.
const QUICK: [&str; 10] = [
    "vector-add",
    "reduce",
    "matmul-naive",
    "fix-race",
    "fix-banks",
    "softmax",
    "first-program",
    "ring-allreduce",
    "sift-blur",
    "match-mutual",
];
const NEED_PROMTOOL: [&str; 2] = ["dcgm-alerts", "dcgm-capacity"];
const SLOW: Option<&str> = Some("slow");

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let runs_all = arguments.include_ignored || arguments.ignored;
    let mut trials = Vec::new();
    // `reason` is as in `#[ignore = "…"]`. Only a trial that has begun can print it.
    let mut add = |name: String, reason: Option<&'static str>, test: Box<dyn FnOnce() + Send>| {
        let trial = Trial::ignorable_test(name, move || match reason {
            Some(reason) if !runs_all => Ok(Completion::ignored_with(reason)),
            _ => {
                test();
                Ok(Completion::Completed)
            }
        });
        trials.push(trial.with_ignored_flag(reason.is_some() && runs_all));
    };

    add("each_exercise_has_its_place_on_the_route".into(), None, Box::new(check_the_route));
    for exercise in course::exercises() {
        let name = format!("{}::{}", exercise.lab, exercise.name);
        add(name, why_not_quick(exercise), Box::new(|| climb(exercise)));
    }
    for (exercise, shortcuts) in shortcuts::by_exercise() {
        let name = format!("{}::{}::shortcuts", exercise.lab, exercise.name);
        add(name, SLOW, Box::new(move || shortcuts::fall_short(exercise, &shortcuts)));
    }
    let priced = pairs::advice_names_the_cause_and_its_gain;
    add("advice_names_the_cause_and_its_gain".into(), SLOW, Box::new(priced));
    for gpu in ["t4", "l4", "h100", "a100-40gb/1g.5gb"] {
        add(format!("matmul::matmul::on-{gpu}"), SLOW, Box::new(|| matmul_passes_on(gpu)));
    }
    // The L4 has little bandwidth for its SMs, which hides these starters' faults.
    for name in ["fix-banks", "fix-occupancy", "reduce"] {
        add(format!("{name}::on-l4"), SLOW, Box::new(|| only_the_solution_passes(name, "l4")));
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn why_not_quick(exercise: &Exercise) -> Option<&'static str> {
    if NEED_PROMTOOL.contains(&exercise.name) {
        Some("needs Prometheus")
    } else if QUICK.contains(&exercise.name) || matches!(exercise.grading, Grading::Config(_)) {
        None
    } else {
        SLOW
    }
}

fn figure(report: &Value, name: &str) -> f64 {
    report["performance"][name].as_f64().unwrap_or_else(|| panic!("{report}"))
}

fn falls_well_short(report: &Value) -> bool {
    report["verdict"] == "too-slow"
        && CLEARANCE * figure(report, "utilisation") < figure(report, "target")
}

fn code(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.starts_with("//")).collect()
}

/// The starter fails, the solution passes, and the rung below misses the target.
fn climb(exercise: &Exercise) {
    let name = exercise.name;
    let starter = report(&mut check(&format!("{name} --starter")));
    assert!(
        ["too-slow", "wrong", "faulty"].iter().any(|verdict| starter["verdict"] == *verdict),
        "{starter}"
    );
    if let Some(told) = exercise.diagnosis {
        let tells = |finding: &Value| {
            finding["kind"] == told || finding["message"].as_str().unwrap().contains(told)
        };
        assert!(starter["findings"].as_array().unwrap().iter().any(tells), "{starter}");
    }

    let solution = report(&mut check(&format!("{name} --solution")));
    assert_eq!(
        (&solution["verdict"], &solution["findings"]),
        (&"passed".into(), &json!([])),
        "{name}"
    );

    let Some(task) = exercise.kernel_task() else { return };
    assert!(figure(&solution, "utilisation") > CLEARANCE * task.target, "{solution}");
    assert!(starter["performance"].is_null() || falls_well_short(&starter), "{starter}");
    // Where the starter is the rung below, that has just been timed.
    let below = task.follows.map(|below| course::find(below).unwrap().solution(0));
    if let Some(below) = below.filter(|below| code(below) != code(task.starter)) {
        let below = check_text(name, below);
        assert!(falls_well_short(&below), "{below}");
    }
}

/// Each exercise has its own name, a task and hints, and comes after those that it needs.
fn check_the_route() {
    let mut earlier = HashMap::new();
    for exercise in course::exercises() {
        let name = exercise.name;
        assert!(exercise.hints.iter().all(|hint| hint.ends_with(['.', '?'])), "{name}");
        assert!(!exercise.task.is_empty() && exercise.minutes > 0, "{name}");
        for need in exercise.needs {
            let is_core = earlier.get(need).unwrap_or_else(|| panic!("{name} is before {need}"));
            assert!(*is_core || !exercise.is_core, "the core's {name} needs the elective {need}");
        }
        assert!(earlier.insert(name, exercise.is_core).is_none(), "{name} is there twice");
    }
    for name in QUICK.iter().chain(&NEED_PROMTOOL) {
        assert!(earlier.contains_key(name), "there is no exercise called {name}");
    }
}

fn only_the_solution_passes(name: &str, gpu: &str) {
    for (file, verdict) in [("starter", "too-slow"), ("solution", "passed")] {
        let report = report(&mut warpcamp(&format!("check {name} --{file} --device emu:{gpu}")));
        assert_eq!(report["verdict"], verdict, "{report}");
    }
}

fn matmul_passes_on(gpu: &str) {
    let report = report(&mut warpcamp(&format!("check matmul --solution --device emu:{gpu}")));
    assert_eq!(report["verdict"], "passed", "{report}");
}
