//! The tables that show how the model fares.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::table;
use super::trial::{Set, Trial};

/// Two kernels whose measured times differ by more than this should keep their order.
const CLEAR_DIFFERENCE: f64 = 1.2;
/// In percent: an error beyond this is a miss.
const MISS: f64 = 50.0;

#[derive(Deserialize)]
struct Counter {
    card: String,
    kernel: String,
    metric: String,
    value: f64,
}

/// Puts a table in place of each mark such as `{summary: held out}`.
pub fn fill(template: &str, trials: &[&Trial]) -> Result<String> {
    let mut page = template.replace("{counters}", &counters(trials)?);
    for set in Set::ALL {
        let members = those(trials, |trial| trial.timing.set == set);
        let misses = those(&members, |trial| trial.error().abs() > MISS);
        let (summary, misses, rows) = (summary(&members), rows(&misses), rows(&members));
        for (mark, text) in [("summary", summary), ("misses", misses), ("rows", rows)] {
            page = page.replace(&format!("{{{mark}: {}}}", set.name()), &text);
        }
    }
    Ok(page)
}

fn those<'a>(trials: &[&'a Trial], keep: impl Fn(&Trial) -> bool) -> Vec<&'a Trial> {
    trials.iter().copied().filter(|trial| keep(trial)).collect()
}

pub fn summary(trials: &[&Trial]) -> String {
    let mut families = Vec::new();
    for trial in trials {
        if !families.contains(&&trial.timing.family) {
            families.push(&trial.timing.family);
        }
    }
    let errors = |trials: &[&Trial]| trials.iter().map(|trial| trial.error()).collect();
    let of_family =
        |family: &String| errors(&those(trials, |trial| trial.timing.family == *family));
    let all = Some(("**all**", errors(trials))).filter(|_| families.len() > 1);
    let mut text = error_table(families.iter().map(|it| (it.as_str(), of_family(it))).chain(all));
    let (pairs, swapped) = order(trials);
    let end = if swapped.is_empty() { "." } else { ":\n" };
    text +=
        &format!("\nPairs that differ by over 20%: {pairs}. Out of order: {}{end}", swapped.len());
    for (slow, fast) in swapped {
        let (card, n, slow, fast) = (card(slow), slow.timing.n, kernel(slow), kernel(fast));
        text += &format!("\n- {card}, n = {n}: {slow} should be slower than {fast}.");
    }
    text
}

pub fn is_miss(error: f64) -> bool {
    error.abs() > MISS
}

/// A row for each family, which comes with its errors.
pub fn error_table<'a>(families: impl Iterator<Item = (&'a str, Vec<f64>)>) -> String {
    let mut text = format!(
        "| Family | Rows | Median error | Worst error | Rows over {MISS}% |\n|---|---|---|---|---|\n"
    );
    for (label, errors) in families {
        let mut errors: Vec<_> = errors.into_iter().map(f64::abs).collect();
        errors.sort_by(f64::total_cmp);
        let count = errors.len();
        let misses = errors.iter().filter(|&&error| is_miss(error)).count();
        let median = errors[count / 2];
        let worst = errors[count - 1];
        text += &format!("| {label} | {count} | {median:.0}% | {worst:.0}% | {misses} |\n");
    }
    text
}

/// How many pairs clearly differ, and those of them, slower first, that the model swaps.
fn order<'a>(trials: &[&'a Trial]) -> (usize, Vec<(&'a Trial, &'a Trial)>) {
    let ladder = |trial: &'a Trial| {
        let timing = &trial.timing;
        (&timing.family, &timing.card, timing.n, timing.source.split('@').next())
    };
    let pairs = trials.iter().flat_map(|&slow| trials.iter().map(move |&fast| (slow, fast)));
    let mut pairs: Vec<_> = pairs
        .filter(|&(slow, fast)| ladder(slow) == ladder(fast))
        .filter(|(slow, fast)| slow.measured().0 > CLEAR_DIFFERENCE * fast.measured().0)
        .collect();
    let count = pairs.len();
    pairs.retain(|(slow, fast)| slow.predicted() <= fast.predicted());
    (count, pairs)
}

pub fn rows(trials: &[&Trial]) -> String {
    if trials.is_empty() {
        return "None.".into();
    }
    let mut text =
        "| Card | Kernel | n | Measured | Predicted | Error |\n|---|---|---|---|---|---|"
            .to_owned();
    for trial in trials {
        let (measured, predicted, error) = (trial.measured(), trial.predicted(), trial.error());
        let (card, kernel, n) = (card(trial), kernel(trial), trial.timing.n);
        text += &format!("\n| {card} | {kernel} | {n} | {measured} | {predicted} | {error:+.0}% |");
    }
    text
}

fn kernel(Trial { timing, .. }: &Trial) -> String {
    let m = timing.m.map_or_else(String::new, |m| format!(", m = {m},"));
    format!("`{}`{m} in blocks of {}", timing.kernel, timing.threads)
}

fn card(Trial { timing, .. }: &Trial) -> String {
    match timing.clock_mhz {
        Some(clock) => format!("{} at {clock} MHz", timing.card),
        None => timing.card.clone(),
    }
}

fn counters(trials: &[&Trial]) -> Result<String> {
    let counters = table::<Counter>("counters.csv")?;
    let mut misses = Vec::new();
    for Counter { card, kernel, metric, value } in &counters {
        let trial = trials.iter().find(|Trial { timing, .. }| {
            (&timing.card, &timing.kernel) == (card, kernel) && timing.source.ends_with(".ncu-rep")
        });
        let Trial { gpu, profile, .. } =
            trial.with_context(|| format!("{kernel} has no report from the {card}"))?;
        let metrics = profile.prediction.total.metrics(gpu);
        let ours = match metrics.iter().find(|ours| ours.nsight.as_deref() == Some(metric)) {
            _ if metric.starts_with("sm__maximum_warps") => 100.0 * profile.occupancy.fraction,
            found => found.map_or(0.0, |ours| ours.value),
        };
        misses.extend(((ours - value).abs() > 0.01 * value).then(|| {
            format!("\n\n- {card}, `{kernel}`: `{metric}` is {value}, and we give {ours}.")
        }));
    }
    let (all, right) = (counters.len(), counters.len() - misses.len());
    Ok(format!(
        "{right} of {all} requests, sectors, wavefronts and occupancies are within 1% of Nsight \
         Compute's.{}",
        misses.concat()
    ))
}
