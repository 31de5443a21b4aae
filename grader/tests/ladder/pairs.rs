//! The first advice names what the next improvement removes, and says about what that gains.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use warpcamp::course;

use crate::program::{check, check_text, report};
use crate::shortcuts::Shortcut;

/// The shares of the pairs in which the advice must have the cause, and also the gain.
const LEAST_NAMED: f64 = 0.9;
const LEAST_RIGHT: f64 = 0.75;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pairs {
    pair: Vec<Pair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pair {
    exercise: String,
    cause: String,
    slow: Shortcut,
}

fn seconds(report: &Value) -> f64 {
    report["performance"]["seconds"].as_f64().unwrap_or_else(|| panic!("{report}"))
}

/// The gain of the first advice, or of the next step of a kernel that passes.
fn first_gain(report: &Value) -> &Value {
    let findings = report["findings"].as_array().unwrap().iter();
    let mut advice = findings.chain([&report["performance"]["next_step"]]);
    advice.find_map(|finding| finding.get("gain")).unwrap_or(&Value::Null)
}

pub fn advice_names_the_cause_and_its_gain() {
    let Pairs { pair: pairs } = toml::from_str(include_str!("pairs.toml")).unwrap();
    let mut solutions = HashMap::new();
    let mut named = 0;
    let mut right = 0;
    for Pair { exercise, cause, slow } in &pairs {
        let before = check_text(exercise, slow.kernel(course::find(exercise).unwrap()));
        let after = *solutions
            .entry(exercise)
            .or_insert_with(|| seconds(&report(&mut check(&format!("{exercise} --solution")))));
        let real = 1.0 - after / seconds(&before);
        let gain = first_gain(&before);
        let predicted = gain["predicted_share"].as_f64().unwrap_or(0.0);
        let is_named = gain["cause"] == **cause;
        let is_near = (predicted - real).abs() <= real / 3.0;
        named += usize::from(is_named);
        right += usize::from(is_named && is_near);
        println!(
            "{exercise}, {}: {cause} saves {real:.2}; the advice has {} and {predicted:.2}",
            slow.is, gain["cause"]
        );
    }
    println!("of {} pairs, {named} have the cause, and {right} also the gain", pairs.len());
    let share = |count: usize| count as f64 / pairs.len() as f64;
    assert!(pairs.len() >= 20 && share(named) >= LEAST_NAMED && share(right) >= LEAST_RIGHT);
}
