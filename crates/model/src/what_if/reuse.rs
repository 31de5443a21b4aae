//! What-ifs that give each thread more of the work, so that it needs fewer instructions for each
//! result.

use super::{Baseline, Executed, Remedy, Variant};
use crate::demand::SECTOR_BYTES;
use crate::pipe::Pipe;

/// A kernel that makes a few passes over its data reads each value less often than this.
const MANY_READS: f64 = 6.0;
/// The sums that leave a thread enough registers for the rest: for FP32, and for the tensor cores.
const MOST_SUMS: f64 = 64.0;
const MOST_TENSOR_SUMS: f64 = 128.0;
/// What is left of the loads when two square tiles that share one operand become one.
const WITH_DOUBLED_TILE: f64 = 0.75;
/// For the addresses and the guards that go with a load.
const INTEGER_INSTRUCTIONS_PER_LOAD: f64 = 3.0;
/// A thread that makes no more loads than this could make `MORE_LOADS` times as many.
const FEW_LOADS: f64 = 4.0;
const MORE_LOADS: u32 = 8;
/// The compiler unrolls a simple loop this far.
const UNROLLED: f64 = 4.0;

/// More outputs for each thread, so that a value that it reads serves several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reuse {
    /// How often each value of the input is read now.
    pub reads: f64,
    /// Most of those reads are of shared memory.
    pub is_from_shared: bool,
    /// A thread's, now and afterwards.
    pub outputs: u32,
    pub new_outputs: u32,
}

impl Baseline<'_> {
    /// The bytes that lanes read with these instructions, for each byte of the kernel's input.
    fn reads_per_value(&self, is_wanted: impl Fn(&Executed) -> bool) -> f64 {
        let loads = self.executed.iter().filter(|one| is_wanted(one));
        let bytes: f64 =
            loads.map(|load| load.count * load.lanes() * f64::from(load.bytes())).sum();
        let input = self.subject.prediction.total.dram_read_bytes + self.subject.cached_bytes;
        if input > 0.0 { bytes / input } else { 0.0 }
    }

    /// Scattered loads are left out: their addresses may depend on the data.
    fn regular_reads_per_value(&self) -> f64 {
        self.reads_per_value(|one| {
            one.loads_shared() || (one.loads_global() && !one.counts().is_uncoalesced())
        })
    }

    pub(super) fn reads_values_often(&self) -> bool {
        self.regular_reads_per_value() >= MANY_READS
    }

    /// The results that a thread works on at once: the words that it stores, if it has the
    /// registers for them.
    fn outputs_per_thread(&self) -> f64 {
        let words = self.counts.stores.ideal_sectors * SECTOR_BYTES / 4.0;
        let stored = (words / (32.0 * self.warps())).round();
        let registers = f64::from(self.subject.footprint.registers);
        stored.min(0.8 * registers).floor().max(1.0)
    }

    /// By how many times those could grow in one step.
    fn growth_of_outputs(&self) -> Option<f64> {
        let uses_tensor_cores = self.subject.prediction.flops.tensor > 0.0;
        let most = if uses_tensor_cores { MOST_TENSOR_SUMS } else { MOST_SUMS };
        [4.0, 2.0].into_iter().find(|factor| factor * self.outputs_per_thread() <= most)
    }
}

/// With a rectangle of outputs that has `factor` times the area, the loads for each output fall by
/// the square root of that.
pub(super) fn reuse(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    if !baseline.reads_values_often() {
        return None;
    }
    let outputs = baseline.outputs_per_thread();
    let factor = baseline.growth_of_outputs()?;
    let registers = baseline.subject.footprint.registers + ((factor - 1.0) * outputs) as u32;
    let threads = baseline.threads_per_block().min(256);
    let occupancy = baseline.occupancy_with(threads, registers, baseline.shared_bytes())?;
    variant.regroup(baseline, threads, 1.0 / factor, occupancy);

    let share = factor.sqrt().recip();
    let is_for_operands = |one: &Executed| {
        one.loads_global() || one.sass.pipe() == Pipe::Shared || one.sass.pipe() == Pipe::Control
    };
    variant.thin_out(baseline, share, is_for_operands);
    let loads = baseline.issued(|one| one.loads_global() || one.loads_shared());
    let for_loads = INTEGER_INSTRUCTIONS_PER_LOAD * loads / baseline.issued(|one| one.is_integer());
    variant.thin_out(baseline, 1.0 - (1.0 - share) * for_loads.min(1.0), |one| one.is_integer());
    // A thread makes more loads at once, and waits for them together.
    variant.waiting *= share;

    let reads = baseline.regular_reads_per_value();
    Some(Remedy::Reuse(Reuse {
        reads,
        outputs: outputs as u32,
        new_outputs: (factor * outputs) as u32,
        is_from_shared: baseline.reads_per_value(|one| one.loads_shared()) > reads / 2.0,
    }))
}

/// For a thread that has no room for more outputs.
pub(super) fn enlarge_tile(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let is_tiled = baseline.reads_per_value(|one| one.loads_shared()) >= MANY_READS;
    let reads_globally = baseline.reads_per_value(|one| one.loads_global());
    if !is_tiled || reads_globally < MANY_READS || baseline.growth_of_outputs().is_some() {
        return None;
    }
    let threads = 2 * baseline.threads_per_block();
    let shared_bytes = (2.0 * WITH_DOUBLED_TILE * f64::from(baseline.shared_bytes())) as u32;
    let occupancy =
        baseline.occupancy_with(threads, baseline.subject.footprint.registers, shared_bytes)?;
    variant.regroup(baseline, threads, 1.0, occupancy);
    variant.thin_out(baseline, WITH_DOUBLED_TILE, |one| {
        one.loads_global() || one.sass.name() == "STS"
    });
    // A warp still waits once for each tile.
    variant.waiting /= WITH_DOUBLED_TILE;
    Some(Remedy::EnlargeTile { threads })
}

pub(super) fn widen_shared_reads(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let is_narrow = |one: &Executed| one.sass.name() == "LDS" && one.sass.words() == 1;
    if baseline.reads_per_value(is_narrow) < MANY_READS || baseline.outputs_per_thread() < 16.0 {
        return None;
    }
    // The banks still serve the same bytes.
    for read in baseline.executed.iter().filter(|one| is_narrow(one)) {
        variant.keep(read, 0.25);
    }
    Some(Remedy::WidenSharedReads)
}

/// For a reduction: all but the code from the first load to the first exchange between threads is
/// run once for a thread, however much that loads.
pub(super) fn load_more_before_combining(
    baseline: &Baseline,
    variant: &mut Variant,
) -> Option<Remedy> {
    let counts = baseline.counts;
    let results = counts.stores.ideal_sectors + counts.atomics.ideal_sectors;
    if counts.loads.requests > FEW_LOADS * baseline.warps()
        || 4.0 * results > counts.loads.ideal_sectors
        || baseline.reads_values_often()
    {
        return None;
    }
    let first_load = baseline.executed.iter().find(|one| one.loads_global())?.pc;
    let last_load = baseline.executed.iter().rfind(|one| one.loads_global())?.pc;
    let exchanges = |one: &&Executed| one.sass.name() == "BAR" || one.sass.pipe() == Pipe::Shuffle;
    let exchange = baseline.executed.iter().filter(exchanges).find(|one| one.pc > last_load)?.pc;
    let share = 1.0 / f64::from(MORE_LOADS);
    variant.thin_out(baseline, share, |one| !(first_load..exchange).contains(&one.pc));
    variant.grid.blocks = (variant.grid.blocks * share).ceil();
    variant.waiting /= UNROLLED;
    Some(Remedy::LoadMoreBeforeCombining { factor: MORE_LOADS })
}
