//! The model's figures for one launch, as rows of text.

use warpcamp_exercise::{Predicted, Rates, Share};
use warpcamp_model::{Breakdown, Overlap, Stall, Unit};

use super::performance::prefixed;

/// A list names so many things at most.
const MOST_UNITS: usize = 3;
const MOST_STALLS: usize = 4;
/// Nor does it name any that has less than this share.
const LEAST_NAMED: f64 = 0.05;

/// Where the time goes, how busy the units are, and what the warps wait for. Each has its name.
pub fn rows(predicted: &Predicted) -> [(&'static str, String); 3] {
    // A mean warp's stalls say little where warps have different jobs.
    let waits = match predicted.overlap.filter(|overlap| overlap.tma_bytes > 0) {
        Some(overlap) => ("TMA", copies(overlap, predicted)),
        None => ("stalls", stalls(&predicted.stalls)),
    };
    [("spent on", spent(predicted)), ("units", units(&predicted.units)), waits]
}

fn copies(overlap: Overlap, predicted: &Predicted) -> String {
    let multiplies = predicted.units.iter().any(|unit| unit.name == Unit::Tensor);
    format!(
        "{}B/s; {} for {:.0}% of their time",
        prefixed(overlap.tma_bytes as f64 / predicted.seconds.0),
        if multiplies { "consumers starve" } else { "warps wait for it" },
        100.0 * overlap.starved
    )
}

fn spent(predicted: &Predicted) -> String {
    let Breakdown { busiest_unit, other_units, latency, idle_sms, atomics, calls, launch } =
        predicted.time;
    let parts = [
        (predicted.units.first().map_or(Unit::Issue, |unit| unit.name).name(), busiest_unit),
        ("other units", other_units),
        ("latency", latency),
        ("idle SMs", idle_sms),
        ("atomics", atomics),
        ("calls", calls),
        ("launch", launch),
    ];
    sum(&parts)
}

fn units(units: &[Share<Unit>]) -> String {
    // Whoever uses the tensor cores wants to know how busy they are.
    let is_named = |&(rank, unit): &(usize, &Share<Unit>)| {
        rank == 0 || (rank < MOST_UNITS && unit.share >= LEAST_NAMED) || unit.name == Unit::Tensor
    };
    let named = units.iter().enumerate().filter(is_named);
    let texts = named.map(|(_, unit)| format!("{} {:.0}%", unit.name.name(), 100.0 * unit.share));
    texts.collect::<Vec<_>>().join(", ") + " busy"
}

fn stalls(stalls: &[Share<Stall>]) -> String {
    let named = stalls.iter().take(MOST_STALLS).filter(|stall| stall.share >= LEAST_NAMED);
    let mut parts: Vec<_> = named.map(|stall| (stall.name.name(), stall.share)).collect();
    parts.push(("others", stalls[parts.len()..].iter().map(|stall| stall.share).sum()));
    sum(&parts)
}

/// `64% DRAM + 36% latency`, for shares that add up to 1. So do the rounded ones.
fn sum(parts: &[(&str, f64)]) -> String {
    let mut percents: Vec<_> =
        parts.iter().map(|(_, share)| (100.0 * share).round() as i32).collect();
    // The first is also shown elsewhere, so the largest of the others takes up the rounding.
    let largest = (1..parts.len()).max_by_key(|&index| percents[index]).unwrap_or(0);
    percents[largest] += 100 - percents.iter().sum::<i32>();
    let shown = parts.iter().zip(percents).filter(|(_, percent)| *percent > 0);
    shown.map(|((name, _), percent)| format!("{percent}% {name}")).collect::<Vec<_>>().join(" + ")
}

/// Bytes and operations a second, and the place on the roofline.
pub fn rate_rows(rates: &Rates) -> Vec<(&'static str, String)> {
    let bytes =
        |rate: f64| if rate > 0.0 { format!("{}B/s", prefixed(rate)) } else { "nothing".into() };
    let mut rows = vec![(
        "moves",
        format!(
            "{} at DRAM ({:.0}% of a copy's rate), {} at the L2",
            bytes(rates.dram_bytes_per_second),
            100.0 * rates.dram_bytes_per_second / rates.peak_dram_bytes_per_second,
            bytes(rates.l2_bytes_per_second)
        ),
    )];
    if rates.cached_bytes > 0.0 {
        let cached = prefixed(rates.cached_bytes);
        rows.push(("in the L2", format!("{cached}B of its input, left by an earlier launch")));
    }
    if rates.flops_per_second == 0.0 {
        rows.push(("roofline", "0 FLOP/s: it does no floating-point arithmetic".into()));
        return rows;
    }
    let roof = rates.roof();
    let setter = if roof < rates.peak_flops_per_second { Unit::Dram } else { rates.pipe };
    let intensity = rates.intensity().map(|intensity| format!(" at {intensity:.2} FLOP a byte"));
    let place = format!(
        "{}FLOP/s{}: {:.0}% of the roof, {}FLOP/s ({})",
        prefixed(rates.flops_per_second),
        intensity.unwrap_or_default(),
        100.0 * rates.flops_per_second / roof,
        prefixed(roof),
        setter.name()
    );
    rows.push(("roofline", place));
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounded_parts_add_up_to_a_hundred() {
        let third = 1.0 / 3.0;
        assert_eq!(sum(&[("a", third), ("b", third), ("c", third)]), "33% a + 33% b + 34% c");
        assert_eq!(sum(&[("a", 0.996), ("b", 0.004), ("c", 0.0)]), "100% a");
    }
}
