//! What-ifs on a kernel whose tiles are brought by bulk copies.

use super::{Baseline, Remedy, Variant};
use crate::class::Class;

/// What is left of the loads when one side of a square tile doubles.
const WITH_A_WIDER_TILE: f64 = 0.75;

pub(super) fn fetch_ahead(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let starved = baseline.subject.prediction.overlap?.starved;
    variant.has_stages_enough = true;
    multiplies(baseline).then_some(Remedy::FetchAhead { starved })
}

pub(super) fn share_tiles(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    for copy in variant.instructions().filter(|one| one.class == Class::BulkCopy) {
        copy.counts.loads.l2_sectors *= WITH_A_WIDER_TILE;
    }
    multiplies(baseline).then_some(Remedy::ShareTiles)
}

fn multiplies(baseline: &Baseline) -> bool {
    baseline.subject.activity.instructions.iter().any(|one| {
        matches!(one.class, Class::Wgmma(_) | Class::Mma(_)) && one.counts.executions > 0.0
    })
}
