//! What the words for every remedy share.

use warpcamp_diagnostics::{Cause, Finding, Kind};
use warpcamp_launch::Profile;
use warpcamp_model::{LineCost, Remedy};

use super::{accesses, bulk, grid, instructions};

const MAX_LINES: usize = 3;
/// A line with less than this share of a cost is not pointed at.
const WORTH_POINTING_AT: f64 = 0.1;

/// A piece of advice, before it has a price.
pub(super) struct Advice {
    pub finding: Finding,
    pub cause: Cause,
    /// What its price assumes.
    pub change: String,
}

pub(super) fn of(remedy: &Remedy, profile: &Profile) -> Advice {
    match *remedy {
        Remedy::Coalesce => accesses::uncoalesced(profile),
        Remedy::RemoveConflicts(ref conflict) => accesses::conflicts(profile, conflict.as_ref()),
        Remedy::ReadConstantsTogether => accesses::constant_reads(profile),
        Remedy::KeepInRegisters => accesses::local_memory(profile),
        Remedy::LoadAhead { pattern, factor } => accesses::in_flight(profile, pattern, factor),
        Remedy::CombineGlobalAtomics { factor } => accesses::global_atomics(profile, factor),
        Remedy::SpreadSharedAtomics => accesses::shared_atomics(profile),
        Remedy::MoveBytesOnce { ratio, by_fusing } => accesses::traffic(profile, ratio, by_fusing),
        Remedy::Reuse(reuse) => accesses::reuse(profile, reuse),
        Remedy::EnlargeTile { threads } => accesses::small_tile(profile, threads),
        Remedy::WidenSharedReads => accesses::narrow_reads(profile),
        Remedy::FetchAhead { starved } => bulk::starved(starved),
        Remedy::ShareTiles => bulk::tile_traffic(),
        Remedy::FillLanes => instructions::divergence(profile),
        Remedy::UseSinglePrecision => instructions::double_precision(profile),
        Remedy::UseTensorCores => instructions::tensor_cores(profile),
        Remedy::CheapenFunctions => instructions::functions(profile),
        Remedy::HalveIntegerInstructions { share } => instructions::integers(profile, share),
        Remedy::HalveArithmetic { ratio } => instructions::arithmetic(profile, ratio),
        Remedy::RemoveCalls(call) => instructions::calls(profile, call),
        Remedy::UseFewerRegisters { registers, blocks_per_sm } => {
            grid::registers(profile, registers, blocks_per_sm)
        }
        Remedy::UseLessSharedMemory { bytes, blocks_per_sm, is_unused } => {
            grid::shared_memory(profile, bytes, blocks_per_sm, is_unused)
        }
        Remedy::LoadMoreBeforeCombining { factor } => grid::work_per_thread(profile, factor),
        Remedy::ResizeBlocks { threads } => grid::block_size(profile, threads),
        Remedy::FillWarps => grid::partial_warps(profile),
        Remedy::SplitWork { factor, coalesces } => grid::small_grid(profile, factor, coalesces),
        Remedy::FillLastWave { blocks } => grid::last_wave(profile, blocks),
        Remedy::BalanceBlocks => grid::uneven_blocks(),
        Remedy::DropEmptyBlocks { share } => grid::empty_blocks(profile, share),
    }
}

impl Advice {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let mut finding = Finding::advice(kind_of(cause), message);
        if let Some(page) = book_page(cause) {
            finding.book = Some(format!("{page}.html"));
        }
        Self { finding, cause, change: String::new() }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { finding: self.finding.help(help), ..self }
    }

    pub fn assuming(self, change: impl Into<String>) -> Self {
        Self { change: change.into(), ..self }
    }

    /// Points at the lines that have the most `cost`. `label` also gets a line's share of it.
    pub fn at_worst(
        mut self,
        profile: &Profile,
        cost: impl Fn(&LineCost) -> f64,
        label: impl Fn(&LineCost, f64) -> String,
    ) -> Self {
        let total: f64 = profile.prediction.lines.iter().map(&cost).sum();
        let mut lines: Vec<_> = profile.prediction.lines.iter().collect();
        lines.retain(|line| line.location.is_some() && cost(line) > WORTH_POINTING_AT * total);
        lines.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        for line in lines.into_iter().take(MAX_LINES) {
            self.finding = self.finding.at(line.location.clone(), label(line, cost(line) / total));
        }
        self
    }

    /// The same, labelled with each line's share of `what`.
    pub fn at_most_of(
        self,
        profile: &Profile,
        what: &str,
        cost: impl Fn(&LineCost) -> f64,
    ) -> Self {
        self.at_worst(profile, cost, |_, share| format!("{} of {what}", percent(share)))
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn kind_of(cause: Cause) -> Kind {
    match cause {
        Cause::Uncoalesced => Kind::Uncoalesced,
        Cause::BankConflicts => Kind::BankConflict,
        Cause::LocalMemory => Kind::LocalMemory,
        Cause::IdleLanes => Kind::Divergence,
        Cause::EmptyBlocks => Kind::Idle,
        _ => Kind::Limiter,
    }
}

/// Where there is a better one than its kind's.
fn book_page(cause: Cause) -> Option<&'static str> {
    match cause {
        Cause::Occupancy | Cause::BlockSize => Some("architecture/occupancy"),
        Cause::LoadsInFlight => Some("architecture/latency"),
        Cause::StarvedConsumers => Some("hopper/specialisation"),
        Cause::SmallGrid | Cause::Tail => Some("architecture/sm"),
        Cause::Reuse | Cause::NarrowReads => Some("architecture/reuse"),
        Cause::RepeatedTraffic => Some("architecture/caches"),
        Cause::DoublePrecision => Some("architecture/number-formats"),
        Cause::TensorCores => Some("architecture/tensor-cores"),
        Cause::Atomics => Some("fundamentals/atomics"),
        Cause::EmptyBlocks => Some("fundamentals/indexing"),
        _ => None,
    }
}
