//! What-ifs on how many warps an SM holds, and on how the work is cut into blocks.

use std::ops::RangeInclusive;

use super::{Baseline, Executed, Remedy, Variant, accesses, instructions};
use crate::demand::{SECTOR_BYTES, WAVEFRONT_BYTES};
use crate::occupancy::{Occupancy, Resource};

pub(super) const MOST_REGISTERS: u32 = 255;
/// With less than this share of its registers, a kernel would spill.
const LEAST_REGISTER_SHARE: f64 = 0.8;
/// With less than this share of its shared memory, it would be another kernel.
const LEAST_SHARED_SHARE: f64 = 0.6;
/// With more waves than this, a tile of another size would change more than the last wave.
const MOST_WAVES_OF_TILES: f64 = 3.0;
const USUAL_THREADS: u32 = 256;
/// Blocks outside this range are tried at the usual size.
const USUAL_RANGE: RangeInclusive<u32> = 128..=512;

impl Baseline<'_> {
    /// The most that a thread can have while an SM holds so many blocks; 0 if it never does.
    pub(super) fn most_registers(&self, blocks_per_sm: u32) -> u32 {
        let fits = |&registers: &u32| {
            self.occupancy_with(self.threads_per_block(), registers, self.shared_bytes())
                .is_some_and(|occupancy| occupancy.blocks_per_sm >= blocks_per_sm)
        };
        (1..=MOST_REGISTERS).rev().find(fits).unwrap_or(0)
    }

    /// The occupancy if blocks were merged or split to have so many threads. `None` if the whole
    /// grid has fewer.
    fn resized(&self, threads: u32) -> Option<Occupancy> {
        if self.grid.blocks * f64::from(self.threads_per_block()) < f64::from(threads) {
            return None;
        }
        let shared = u64::from(self.shared_bytes()) * u64::from(threads)
            / u64::from(self.threads_per_block());
        self.occupancy_with(threads, self.subject.footprint.registers, shared.try_into().ok()?)
    }
}

pub(super) fn use_fewer_registers(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let registers = baseline.most_registers(baseline.subject.occupancy.blocks_per_sm + 1);
    if f64::from(registers) < LEAST_REGISTER_SHARE * f64::from(baseline.subject.footprint.registers)
    {
        return None;
    }
    let occupancy = baseline.occupancy_with(
        baseline.threads_per_block(),
        registers,
        baseline.shared_bytes(),
    )?;
    variant.set_occupancy(occupancy);
    Some(Remedy::UseFewerRegisters { registers, blocks_per_sm: occupancy.blocks_per_sm })
}

pub(super) fn use_less_shared_memory(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let now = baseline.subject.occupancy;
    if now.limited_by != Resource::SharedMemory {
        return None;
    }
    let with = |bytes| {
        baseline.occupancy_with(
            baseline.threads_per_block(),
            baseline.subject.footprint.registers,
            bytes,
        )
    };
    // Whatever is in shared memory was stored there, or copied from global memory.
    let accessed = baseline.counts.shared_wavefronts_ideal[0] * WAVEFRONT_BYTES;
    let touched = accessed.max(baseline.counts.loads.sectors * SECTOR_BYTES) / baseline.grid.blocks;
    let least = LEAST_SHARED_SHARE * f64::from(baseline.shared_bytes());
    let is_unused = touched < least;
    let bytes = if is_unused {
        touched.ceil() as u32
    } else {
        let unit = baseline.subject.gpu.shared_allocation_unit;
        let sizes =
            (least as u32 / unit..=baseline.shared_bytes() / unit).map(|units| units * unit);
        sizes
            .rev()
            .find(|&bytes| with(bytes).is_some_and(|it| it.blocks_per_sm > now.blocks_per_sm))?
    };
    let occupancy = with(bytes)?;
    variant.set_occupancy(occupancy);
    Some(Remedy::UseLessSharedMemory { bytes, blocks_per_sm: occupancy.blocks_per_sm, is_unused })
}

pub(super) fn resize_blocks(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let threads = baseline.threads_per_block();
    // A smaller block would have a smaller tile, and load more.
    let has_tile = threads > USUAL_THREADS && baseline.reads_values_often();
    if USUAL_RANGE.contains(&threads) || !threads.is_multiple_of(32) || has_tile {
        return None;
    }
    variant.regroup(baseline, USUAL_THREADS, 1.0, baseline.resized(USUAL_THREADS)?);
    Some(Remedy::ResizeBlocks { threads: USUAL_THREADS })
}

pub(super) fn fill_warps(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let threads = baseline.threads_per_block();
    if threads.is_multiple_of(32) {
        return None;
    }
    variant.regroup(baseline, USUAL_THREADS, 1.0, baseline.resized(USUAL_THREADS)?);
    let filled = f64::from(threads) / (32.0 * baseline.grid.warps);
    instructions::pack_lanes(baseline, variant, |_| filled);
    Some(Remedy::FillWarps)
}

/// Only the iterations of a loop can be given to other threads.
pub(super) fn split_work(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let executions = baseline.subject.activity.instructions.iter().map(|one| one.counts.executions);
    let iterations = executions.fold(0.0, f64::max) / baseline.warps();
    let to_fill = 1.0 / baseline.subject.prediction.waves;
    if to_fill.min(iterations) < 2.0 {
        return None;
    }
    // Lanes that share what one thread had can read it side by side.
    let coalesces = baseline.counts.is_uncoalesced() && iterations >= 32.0;
    let mut factor = to_fill.min(iterations).floor();
    if coalesces {
        accesses::coalesce(baseline, variant);
        factor = factor.max(32.0);
    }
    let threads = baseline.threads_per_block();
    if threads < 32 {
        // The new threads fill the warps first.
        let per_warp = factor.min(f64::from(32 / threads));
        instructions::pack_lanes(baseline, variant, |_| 1.0 / per_warp);
        variant.grid.blocks *= (factor / per_warp).floor();
    } else {
        variant.grid.blocks *= factor;
    }
    Some(Remedy::SplitWork { factor: factor as u32, coalesces })
}

pub(super) fn fill_last_wave(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let sms = f64::from(baseline.subject.gpu.sms);
    let blocks = baseline.grid.blocks;
    let has_tiles = baseline.reads_values_often();
    if baseline.subject.prediction.waves < 0.5
        || (has_tiles && baseline.subject.prediction.waves > MOST_WAVES_OF_TILES)
    {
        return None;
    }
    let wave = sms * baseline.grid.resident;
    variant.grid.blocks =
        if blocks > wave { (blocks / wave).floor() * wave } else { (blocks / sms).ceil() * sms };
    Some(Remedy::FillLastWave { blocks: variant.grid.blocks as u64 })
}

pub(super) fn balance_blocks(_: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    variant.activity.longest_block = 1.0;
    Some(Remedy::BalanceBlocks)
}

/// A block that does any work stores to global memory at least once.
pub(super) fn drop_empty_blocks(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let counts = baseline.counts;
    let blocks = baseline.grid.blocks;
    let share = 1.0 - (counts.stores.requests + counts.atomics.requests) / blocks;
    // A search may find little to store, but then every block loads.
    if share < 0.5 || counts.loads.requests > 0.5 * blocks {
        return None;
    }
    let is_run_by_empty_blocks = |one: &Executed| one.count > (1.0 - share) * baseline.warps();
    variant.thin_out(baseline, 1.0 - share, is_run_by_empty_blocks);
    variant.grid.blocks = (blocks * (1.0 - share)).ceil().max(1.0);
    variant.activity.longest_block = 1.0;
    Some(Remedy::DropEmptyBlocks { share })
}
