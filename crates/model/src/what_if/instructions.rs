//! What-ifs that make a kernel's instructions fewer or cheaper.

use std::collections::BTreeMap;

use super::{Baseline, Executed, Remedy, Variant};
use crate::class::Class;
use crate::demand::SECTOR_BYTES;
use crate::pipe::Pipe;

/// Fewer lanes than this are more than the edge of the data leaves idle.
const FULL_LANES: f64 = 30.0;
/// A line is taken to be a call of a maths function if this share of its instructions, or more, are
/// for the special-function pipe.
const SPECIAL_SHARE: f64 = 1.0 / 40.0;
/// Integer instructions below this share of all are as few as a tuned kernel has.
const TOLERABLE_INTEGER_SHARE: f64 = 0.1;
/// With less than this share of the instructions, arithmetic is not what a kernel is made of.
const ARITHMETIC_SHARE: f64 = 0.25;
/// What is left of the instructions of a product once it is made of fragments.
const WITH_FRAGMENTS: f64 = 1.0 / 16.0;

impl Executed<'_> {
    /// Arithmetic for addresses, counters and guards. Products of bytes are no such thing.
    pub(super) fn is_integer(&self) -> bool {
        let name = self.sass.name();
        let is_on_floats = name.starts_with(['F', 'H']) || name == "IDP";
        matches!(self.sass.pipe(), Pipe::Integer | Pipe::Multiply) && !is_on_floats
    }
}

impl Baseline<'_> {
    /// For each source line, the share of its instructions that take this pipe.
    fn shares_by_line(&self, pipe: Pipe) -> impl Fn(&Executed) -> f64 {
        let mut sums = BTreeMap::<_, [f64; 2]>::new();
        for executed in &self.executed {
            let [own, all] = sums.entry(executed.location()).or_default();
            *all += executed.count;
            if executed.sass.pipe() == pipe {
                *own += executed.count;
            }
        }
        move |executed| sums.get(&executed.location()).map_or(0.0, |[own, all]| own / all)
    }
}

pub(super) fn fill_lanes(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    // Lanes that the block's size leaves empty are another cause.
    let occupied = f64::from(baseline.threads_per_block()) / baseline.grid.warps;
    if baseline.subject.prediction.total.lanes() >= occupied * FULL_LANES / 32.0 {
        return None;
    }
    pack_lanes(baseline, variant, |lanes| (lanes / occupied).min(1.0));
    Some(Remedy::FillLanes)
}

/// Does the same work in fewer, fuller instructions. `share` gives what is left of one that has so
/// many active lanes.
pub(super) fn pack_lanes(baseline: &Baseline, variant: &mut Variant, share: impl Fn(f64) -> f64) {
    for executed in &baseline.executed {
        variant.keep(executed, share(executed.lanes()));
    }
    for instruction in variant.instructions() {
        let share = share(instruction.lanes());
        let Some(example) = &instruction.example else { continue };
        let counts = &mut instruction.counts;
        // Lanes that are scattered, or that take turns, cost the same in any company.
        if example.cost > example.ideal.max(1) + 1 || counts.atomics.requests > 0.0 {
            continue;
        }
        counts.scale_requests(share);
        let sectors = counts.loads.sectors + counts.stores.sectors;
        let filled = counts.active_lanes * f64::from(example.bytes) / SECTOR_BYTES;
        counts.scale_sectors((filled / sectors.max(1.0)).clamp(share, 1.0));
    }
}

pub(super) fn use_single_precision(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    if baseline.subject.prediction.flops.fp64 == 0.0 {
        return None;
    }
    variant.is_single_precision = true;
    let share_of_fp64 = baseline.shares_by_line(Pipe::Fp64);
    let share_of_special = baseline.shares_by_line(Pipe::Special);
    for executed in baseline.executed.iter().filter(|one| !one.sass.pipe().is_memory()) {
        if executed.sass.pipe() == Pipe::Fp64 && executed.sass.name() == "F2F" {
            variant.keep(executed, 0.0);
        } else if share_of_fp64(executed) > 0.0 && share_of_special(executed) > 0.0 {
            // A maths function needs half as many terms for half as many digits.
            variant.keep(executed, 0.5);
        }
    }
    Some(Remedy::UseSinglePrecision)
}

pub(super) fn use_tensor_cores(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let flops = baseline.subject.prediction.flops;
    if !baseline.subject.needs.suits_tensor_cores || flops.tensor > flops.fp32 + flops.fp16 {
        return None;
    }
    let is_in_product = |one: &Executed| one.loads_shared() || one.sass.pipe().is_floating_point();
    variant.thin_out(baseline, WITH_FRAGMENTS, is_in_product);
    variant.tensor_multiply_adds = (flops.fp32 + flops.fp16) / 2.0;
    Some(Remedy::UseTensorCores)
}

pub(super) fn cheapen_functions(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let share_of_special = baseline.shares_by_line(Pipe::Special);
    let share_of_fp64 = baseline.shares_by_line(Pipe::Fp64);
    let is_in_function = |one: &Executed| {
        share_of_special(one) >= SPECIAL_SHARE
            && share_of_fp64(one) == 0.0
            && !one.sass.pipe().is_memory()
    };
    if baseline.issued(is_in_function) == 0.0 {
        return None;
    }
    variant.thin_out(baseline, 0.5, is_in_function);
    Some(Remedy::CheapenFunctions)
}

pub(super) fn halve_integer_instructions(
    baseline: &Baseline,
    variant: &mut Variant,
) -> Option<Remedy> {
    // What a thread does once can be shared only by giving it more work, which is another remedy.
    let is_in_loop = |one: &Executed| one.count > 1.5 * baseline.warps();
    let is_overhead = |one: &Executed| one.is_integer() && is_in_loop(one);
    let share = baseline.issued(is_overhead) / baseline.issued(|_| true);
    if share < TOLERABLE_INTEGER_SHARE {
        return None;
    }
    variant.thin_out(baseline, 0.5, is_overhead);
    Some(Remedy::HalveIntegerInstructions { share })
}

pub(super) fn halve_arithmetic(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let ratio = baseline.subject.needs.arithmetic_ratio.filter(|&ratio| ratio >= 2.0)?;
    let fp32 = baseline.issued(|one| one.sass.pipe() == Pipe::Fp32);
    // A problem counts a maths function as one operation, and the machine code has many for it.
    let has_functions =
        baseline.issued(|one| one.sass.pipe() == Pipe::Special) > SPECIAL_SHARE * fp32;
    if has_functions || fp32 < ARITHMETIC_SHARE * baseline.issued(|_| true) {
        return None;
    }
    variant.thin_out(baseline, 0.5, |one| one.counts().stores.requests == 0.0);
    Some(Remedy::HalveArithmetic { ratio })
}

pub(super) fn remove_calls(baseline: &Baseline, variant: &mut Variant) -> Option<Remedy> {
    let calls = &baseline.subject.prediction.slow_calls;
    let costliest = calls.iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles))?.call;
    for instruction in variant.instructions() {
        if let Class::SlowCall(_) = instruction.class {
            instruction.class = Class::Other;
        }
        instruction.counts.paused_cycles = 0.0;
    }
    variant.activity.longest_pause = 0.0;
    Some(Remedy::RemoveCalls(costliest))
}
