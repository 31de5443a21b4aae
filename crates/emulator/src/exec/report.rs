//! Turns what the sanitizer finds, in sites, lanes and addresses, into [`Hazard`]s.

use warpcamp_model::Class;
use warpcamp_ptx::Space;
use warpcamp_ptx::ir::SiteId;
use warpcamp_ptx::passes::Role;

use super::Executor;
use super::access::CheckedPtr;
use super::definedness::Sink;
use crate::count::Direction;
use crate::hazard::{
    AccessKind, AsyncHazard, AsyncMisuse, BarrierMisuse, Hazard, HazardKind, Race, RaceKind,
    RacingAccess, ThreadAt, UninitialisedSink, UninitialisedSource, UninitialisedUse,
};
use crate::lanes::WARP;
use crate::sanitize::Position;
use crate::sanitize::race::{AccessRecord, Conflict, Verdict};
use crate::sanitize::taint::{Origin, Source};

impl Executor<'_> {
    /// Judges the conflicts that shadow memory has just found, in the buffer or array of `near`. The
    /// new access `uses_l1` if it is a load that its SM's cache may answer.
    #[cold]
    pub(super) fn report_conflicts(&mut self, near: CheckedPtr, uses_l1: bool) {
        let mut conflicts = std::mem::take(&mut self.host.sanitizer.conflicts);
        for conflict in conflicts.drain(..) {
            let ptr = near.offset(conflict.index as isize - near.index as isize);
            let sanitizer = &self.block.sanitizer;
            let verdict =
                sanitizer.idioms.judge(&conflict, ptr.address, uses_l1, &sanitizer.clocks);
            if let Some(verdict) = verdict {
                self.report_race(&conflict, ptr, verdict);
            }
        }
        self.host.sanitizer.conflicts = conflicts;
    }

    fn report_race(&mut self, conflict: &Conflict, ptr: CheckedPtr, verdict: Verdict) {
        let Conflict { old, new, .. } = *conflict;
        let sites = [new.site as SiteId, old.site as SiteId];
        let roles = &self.plan.kernel.synchronisation.roles;
        let moves_matrix = sites.iter().any(|&site| roles[site] == Role::MatrixMove);
        let Verdict { kind, is_error } = match verdict.kind {
            // The warp makes that access as one, and the compiler moves no other across it.
            RaceKind::WithinWarp | RaceKind::AcrossShuffle
                if moves_matrix && !self.is_copy(old) =>
            {
                Verdict { kind: RaceKind::MatrixMove, is_error: false }
            }
            _ => verdict,
        };
        if !self.host.sanitizer.is_new(self.plan.kernel, HazardKind::Race, is_error, sites) {
            return;
        }
        let earlier = self.racing_access(old);
        let later = self.racing_access(new);
        let kind = match kind {
            RaceKind::WithinWarp | RaceKind::BetweenWarps
                if earlier.kind == AccessKind::CopyCompletion =>
            {
                RaceKind::AfterCopy
            }
            kind => kind,
        };
        let byte = self.byte_at(ptr.space, ptr.address);
        let race = Race { byte, kind, is_error, earlier, later };
        self.host.sanitizer.hazards.push(Hazard::Race(race));
    }

    #[cold]
    pub(super) fn report_barrier(&mut self, misuse: BarrierMisuse, threads: [Position; 2]) {
        let kernel = self.plan.kernel;
        // A thread that exits skips every later barrier, and the first says it all.
        let is_skip =
            |hazard: &Hazard| matches!(hazard, Hazard::Barrier(BarrierMisuse::Skipped, _));
        if misuse == BarrierMisuse::Skipped && self.host.sanitizer.hazards.iter().any(is_skip) {
            return;
        }
        let sites = threads.map(|position| position.site);
        if self.host.sanitizer.is_new(kernel, HazardKind::Barrier, misuse.is_error(), sites) {
            let threads = threads.map(|position| self.thread_at(position));
            self.host.sanitizer.hazards.push(Hazard::Barrier(misuse, threads));
        }
    }

    /// `other` is the earlier access that it is not ordered with.
    #[cold]
    pub(super) fn report_misuse(
        &mut self,
        misuse: AsyncMisuse,
        ptr: Option<CheckedPtr>,
        by: Position,
        other: Option<Position>,
    ) {
        let sites = [by.site, other.unwrap_or(by).site];
        if self.host.sanitizer.is_new(self.plan.kernel, HazardKind::Race, misuse.is_error(), sites)
        {
            let hazard = AsyncHazard {
                misuse,
                byte: ptr.map(|ptr| self.byte_at(ptr.space, ptr.address)),
                by: self.thread_at(by),
                other: other.map(|other| self.thread_at(other)),
            };
            self.host.sanitizer.hazards.push(Hazard::Async(hazard));
        }
    }

    #[cold]
    pub(super) fn report_undefined(
        &mut self,
        origin: Origin,
        lane: usize,
        site: SiteId,
        sink: Sink,
    ) {
        let kernel = self.plan.kernel;
        let origin = origin.used_at(site);
        let source_site = origin.site.unwrap_or(site);
        let sites = [site, source_site];
        if !self.host.sanitizer.is_new(kernel, HazardKind::Uninitialised, true, sites) {
            return;
        }
        let sink = match sink {
            Sink::Branch => UninitialisedSink::Branch,
            Sink::Address => UninitialisedSink::Address,
            Sink::Output(ptr) => UninitialisedSink::Output(self.byte_at(ptr.space, ptr.address)),
        };
        let source = match origin.source {
            Source::Variable => UninitialisedSource::Variable,
            Source::Local => UninitialisedSource::LocalArray,
            Source::Shared(address) => {
                UninitialisedSource::Shared(self.byte_at(Space::Shared, address))
            }
            Source::Global(address) => {
                UninitialisedSource::Global(self.byte_at(Space::Global, address))
            }
            Source::EarlierLaunch(address) => {
                UninitialisedSource::EarlierLaunch(self.byte_at(Space::Global, address))
            }
            Source::AbsentLane => UninitialisedSource::AbsentLane,
            Source::Copy => UninitialisedSource::PendingCopy,
            Source::Product(_) | Source::UsedProduct => UninitialisedSource::PendingProduct,
        };
        let usage = UninitialisedUse {
            by: self.thread_at(Position { site, thread: self.warp.number * WARP + lane }),
            sink,
            source,
            source_location: kernel.location(source_site),
            is_error: true,
        };
        self.host.sanitizer.hazards.push(Hazard::Uninitialised(usage));
    }

    pub(super) fn thread_at(&self, Position { site, thread }: Position) -> ThreadAt {
        ThreadAt {
            thread: self.plan.thread(self.block.index, thread),
            location: self.plan.kernel.location(site),
        }
    }

    /// Whether it is the end of an asynchronous copy.
    fn is_copy(&self, record: AccessRecord) -> bool {
        self.plan.kernel.sites[record.site as SiteId].class == Class::CopyWait
    }

    fn racing_access(&self, record: AccessRecord) -> RacingAccess {
        let kernel = self.plan.kernel;
        let site = record.site as SiteId;
        let kind = match record.direction {
            Direction::Load => AccessKind::Read,
            Direction::Store if self.is_copy(record) => AccessKind::CopyCompletion,
            Direction::Store => AccessKind::Write,
            Direction::Atomic => AccessKind::Atomic,
        };
        let thread = self.plan.thread(record.block.into(), record.thread.into());
        RacingAccess { by: ThreadAt { thread, location: kernel.location(site) }, kind }
    }
}
