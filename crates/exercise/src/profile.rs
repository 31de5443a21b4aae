//! A launch's profile, as the report gives it.

use warpcamp_launch::Profile;
use warpcamp_model::{Gpu, LineCost, Seconds, Unit};

use crate::figures::Predicted;
use crate::report::{KernelReport, LineReport};

pub fn kernel_report(gpu: &Gpu, profile: &Profile, seconds: Seconds) -> KernelReport {
    let prediction = &profile.prediction;
    let line = |cost: &LineCost| {
        let busiest = Unit::ALL.into_iter().map(|unit| cost.cycles[unit]).fold(0.0, f64::max);
        Some(LineReport {
            location: cost.location.clone().filter(|_| busiest > 0.0)?,
            share: busiest / prediction.sm_cycles,
            metrics: cost.metrics(gpu),
        })
    };
    // The line that wastes most on its accesses or, if none does, that spends most on them.
    let spent = |cost: &LineCost| {
        cost.shared_wavefronts + cost.counts.loads.sectors + cost.counts.stores.sectors
    };
    let needed = |cost: &LineCost| {
        cost.shared_wavefronts_ideal
            + cost.counts.loads.ideal_sectors
            + cost.counts.stores.ideal_sectors
    };
    let rank = |cost: &&LineCost| 100.0 * (spent(cost) - needed(cost)) + spent(cost);
    let accessing =
        prediction.lines.iter().filter(|cost| cost.location.is_some() && cost.example.is_some());
    let worst = accessing.max_by(|a, b| rank(a).total_cmp(&rank(b)));
    KernelReport {
        name: profile.kernel.clone(),
        seconds,
        registers: profile.registers,
        occupancy: profile.occupancy.fraction,
        occupancy_limit: profile.occupancy.limited_by,
        counters: prediction.counters,
        grid: profile.shape.grid,
        block: profile.shape.block,
        metrics: prediction.metrics(gpu),
        lines: prediction.lines.iter().filter_map(line).collect(),
        predicted: Some(Predicted::of(gpu, profile)),
        worst_access: worst.and_then(|cost| cost.location.clone().zip(cost.example.clone())),
    }
}
