//! What-ifs on how a kernel accesses memory.

use super::grid::MOST_REGISTERS;
use super::{Baseline, Executed, Remedy, Variant};
use crate::activity::{Counts, Example, Traffic};
use crate::demand::{LineCost, SECTOR_BYTES};
use crate::pipe::Pipe;

/// A request that only starts off a sector's boundary takes 1.25 times the sectors that it needs.
const UNCOALESCED: f64 = 1.5;
const SECTORS_PER_LINE: f64 = 4.0;
/// One atomic stands for those of a whole warp.
const ATOMICS_COMBINED: u32 = 32;
/// Atomics can be combined if each address gets at least so many.
const ATOMICS_PER_ADDRESS: f64 = 4.0;
/// Up to this many times the needed traffic may be halos and the edges of tiles.
const TOLERABLE_TRAFFIC: f64 = 1.25;

/// One warp's access to shared memory, in which lanes queue for a bank.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub example: Example,
    /// For each lane, in the machine instruction, which may have merged several accesses.
    pub bytes: u32,
    pub is_load: bool,
    /// Of the kernel's widest access to shared memory, whose alignment a padding has to keep.
    pub widest_bytes: u32,
}

/// How the loads that warps wait for longest are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadPattern {
    /// Each lane loads less than a word.
    Narrow,
    /// In a loop with a barrier. With more than so many registers, an SM would hold fewer blocks.
    Tiles {
        most_registers: Option<u32>,
    },
    AsynchronousCopies,
    Loop,
    Once,
}

impl Traffic {
    pub fn is_uncoalesced(&self) -> bool {
        self.sectors > UNCOALESCED * self.ideal_sectors
    }
}

impl Counts {
    pub fn is_uncoalesced(&self) -> bool {
        self.loads.is_uncoalesced() || self.stores.is_uncoalesced()
    }
}

pub(super) fn coalesce(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let mut remedy = None;
    for instruction in variant.instructions().filter(|one| one.counts.is_uncoalesced()) {
        let counts = &mut instruction.counts;
        let is_load = counts.loads.is_uncoalesced();
        let traffic = if is_load { &mut counts.loads } else { &mut counts.stores };
        traffic.sectors = traffic.ideal_sectors;
        traffic.l2_sectors = traffic.l2_sectors.min(traffic.sectors);
        let lines = traffic.requests.max(traffic.sectors / SECTORS_PER_LINE);
        counts.l1_wavefronts = counts.l1_wavefronts.min(lines);
        counts.stored_lines = counts.stored_lines.min(lines);
        if is_load {
            // A request no longer fetches anything for those that follow it.
            counts.delayed_requests = traffic.requests * traffic.l2_sectors / traffic.sectors;
            counts.following_requests = 0.0;
        }
        remedy = Some(Remedy::Coalesce);
    }
    let asked_for = variant.activity.total().l2_bytes();
    let total = &baseline.subject.prediction.total;
    // DRAM no longer moves the parts of sectors that nobody wanted.
    variant.dram_traffic = (asked_for / (total.dram_read_bytes + total.dram_write_bytes)).min(1.0);
    remedy
}

pub(super) fn remove_conflicts(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let waste = |line: &LineCost| line.shared_wavefronts - line.shared_wavefronts_ideal;
    let lines = &baseline.subject.prediction.lines;
    let worst = lines.iter().max_by(|a, b| waste(a).total_cmp(&waste(b)))?;
    if waste(worst) <= 0.0 {
        return None;
    }
    for instruction in variant.instructions() {
        instruction.counts.shared_wavefronts = instruction.counts.shared_wavefronts_ideal;
    }
    Some(Remedy::RemoveConflicts(conflict_on(baseline, worst)))
}

fn conflict_on(baseline: &Baseline, line: &LineCost) -> Option<Conflict> {
    let accesses = || baseline.executed.iter().filter(|one| one.sass.pipe() == Pipe::Shared);
    let waste = |access: &Executed| {
        let width = access.sass.words().ilog2() as usize;
        access.counts().shared_wavefronts[width] - access.counts().shared_wavefronts_ideal[width]
    };
    let on_line = accesses().filter(|access| access.location() == line.location.as_ref());
    let worst = on_line.max_by(|a, b| waste(a).total_cmp(&waste(b)))?;
    Some(Conflict {
        example: worst.origin?.example.clone()?,
        bytes: worst.bytes(),
        is_load: worst.loads_shared(),
        widest_bytes: accesses().map(Executed::bytes).max()?,
    })
}

pub(super) fn read_constants_together(
    baseline: &Baseline,
    variant: &mut Variant,
) -> Option<Remedy> {
    if baseline.counts.constant_replays == 0.0 {
        return None;
    }
    for instruction in variant.instructions() {
        let counts = &mut instruction.counts;
        // From global memory or shared, such a read takes one wavefront.
        if std::mem::take(&mut counts.constant_replays) > 0.0 {
            counts.l1_wavefronts += counts.executions;
        }
    }
    Some(Remedy::ReadConstantsTogether)
}

pub(super) fn keep_in_registers(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    // `printf` is handed its arguments in local memory.
    let calls = &baseline.subject.prediction.slow_calls;
    let is_local = |one: &Executed| {
        one.sass.pipe() == Pipe::Local
            && !calls.iter().any(|call| call.location.as_ref() == one.location())
    };
    if baseline.issued(is_local) == 0.0 {
        return None;
    }
    for access in baseline.executed.iter().filter(|one| is_local(one)) {
        variant.keep(access, 0.0);
    }
    for instruction in variant.instructions().filter(|one| one.counts.local_requests > 0.0) {
        instruction.counts.scale_requests(0.0);
    }
    Some(Remedy::KeepInRegisters)
}

pub(super) fn load_ahead(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let lines = &baseline.subject.prediction.lines;
    let worst = lines.iter().max_by(|a, b| a.waiting.total_cmp(&b.waiting))?;
    let loads = baseline.executed.iter().filter(|one| one.loads_global());
    let on_line = loads.filter(|load| load.location() == worst.location.as_ref());
    let load = on_line.max_by(|a, b| a.count.total_cmp(&b.count))?;
    let pattern = pattern_of(baseline, load);
    let factor = match pattern {
        // A load that starts a whole tile early has little of its wait left.
        LoadPattern::Narrow | LoadPattern::Tiles { .. } => 4,
        LoadPattern::AsynchronousCopies | LoadPattern::Loop | LoadPattern::Once => 2,
    };
    variant.waiting /= f64::from(factor);
    Some(Remedy::LoadAhead { pattern, factor })
}

fn pattern_of(baseline: &Baseline, load: &Executed) -> LoadPattern {
    let listing = baseline.subject.listing;
    let code_of_loops = listing.loops().map(|blocks| {
        listing.blocks[*blocks.start()].code.start..listing.blocks[*blocks.end()].code.end
    });
    let around: Vec<_> = code_of_loops.filter(|code| code.contains(&load.pc)).collect();
    let is_in_loop = |one: &Executed| around.iter().any(|code| code.contains(&one.pc));
    if load.sass.name() == "LDGSTS" {
        LoadPattern::AsynchronousCopies
    } else if load.bytes() < 4 {
        LoadPattern::Narrow
    } else if baseline.executed.iter().any(|one| one.sass.name() == "BAR" && is_in_loop(one)) {
        let most = baseline.most_registers(baseline.subject.occupancy.blocks_per_sm);
        LoadPattern::Tiles { most_registers: Some(most).filter(|&most| most < MOST_REGISTERS) }
    } else if around.is_empty() {
        LoadPattern::Once
    } else {
        LoadPattern::Loop
    }
}

pub(super) fn combine_global_atomics(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let Counts { atomics, stores, atomic_replays, atomic_queue, .. } = baseline.counts;
    let written = baseline.subject.activity.dram_write_bytes / SECTOR_BYTES;
    let distinct_sectors = (written - stores.l2_sectors).max(1.0);
    if atomic_queue == 0.0
        || atomics.sectors + atomic_replays < ATOMICS_PER_ADDRESS * distinct_sectors
    {
        return None;
    }
    let share = 1.0 / f64::from(ATOMICS_COMBINED);
    for instruction in variant.instructions().filter(|one| one.counts.atomics.requests > 0.0) {
        // The instruction remains, as the shuffle or the shared atomic that takes its place.
        instruction.counts.scale_requests(share);
        instruction.counts.scale_sectors(share);
    }
    Some(Remedy::CombineGlobalAtomics { factor: ATOMICS_COMBINED })
}

pub(super) fn spread_shared_atomics(_: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let mut remedy = None;
    for instruction in variant.instructions().filter(|one| one.counts.shared_requests > 0.0) {
        if std::mem::take(&mut instruction.counts.atomic_replays) > 0.0 {
            remedy = Some(Remedy::SpreadSharedAtomics);
        }
    }
    remedy
}

pub(super) fn move_bytes_once(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let needs = baseline.subject.needs;
    let ratio = needs.traffic_ratio.filter(|&ratio| ratio > TOLERABLE_TRAFFIC)?;
    // Then it is sectors that are partly used, and coalescing is the remedy.
    if baseline.counts.is_uncoalesced() {
        return None;
    }
    variant.dram_traffic /= ratio;
    if needs.is_one_of_several {
        // Kernels that are fused also share their threads, their indices and their accesses.
        variant.thin_out(baseline, 1.0 / ratio, |one| !one.sass.pipe().is_floating_point());
        variant.grid.blocks = (variant.grid.blocks / ratio).ceil();
    }
    Some(Remedy::MoveBytesOnce { ratio, by_fusing: needs.is_one_of_several })
}
