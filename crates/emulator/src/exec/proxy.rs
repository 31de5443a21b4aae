//! Checks accesses to shared memory against those of the async proxy: see [`crate::sanitize::proxy`].

use warpcamp_model::Class;
use warpcamp_ptx::ir::SiteId;
use warpcamp_ptx::tensor_map::CHUNK_BYTES;

use super::Executor;
use super::access::{CheckedPtr, Request};
use crate::count::Direction;
use crate::hazard::{AsyncMisuse, Lack, Reader};
use crate::lanes::WARP;
use crate::sanitize::Position;
use crate::sanitize::proxy::{Agent, AsyncAccess, Chunk};
use crate::sanitize::race::AccessRecord;

impl Executor<'_> {
    /// An access that `thread` starts now.
    pub(super) fn async_access(
        &mut self,
        agent: Agent,
        sequence: u32,
        by: Position,
    ) -> AsyncAccess {
        let proxy = &mut self.block.sanitizer.proxy;
        let agent = if proxy.is_on() { proxy.number_of(agent) } else { 0 };
        AsyncAccess { agent, sequence, thread: by.thread as u16, site: by.site as u32 }
    }

    /// A warp's load, store or atomic. `is_copy` if it is the start of a `cp.async`.
    #[inline(never)]
    pub(super) fn check_ordinary_access(
        &mut self,
        site: SiteId,
        direction: Direction,
        request: &Request,
        is_copy: bool,
    ) {
        for lane in request.lanes.iter() {
            let ptr = self.lane_ptr(request, lane);
            let by = Position { site, thread: self.warp.number * WARP + lane };
            let chunk = self.block.sanitizer.proxy.chunks[ptr.index / CHUNK_BYTES];
            self.require_filled(&chunk.fill, ptr, by);
            if direction != Direction::Load {
                self.require_read(&chunk, ptr, by);
                self.note_ordinary_store(ptr, by, !is_copy);
            }
            self.block.sanitizer.proxy.chunks[ptr.index / CHUNK_BYTES].is_in_shadow = true;
        }
    }

    pub(super) fn note_ordinary_store(&mut self, ptr: CheckedPtr, by: Position, needs_fence: bool) {
        let store = self.record_of(by, Direction::Store);
        let chunk = &mut self.block.sanitizer.proxy.chunks[ptr.index / CHUNK_BYTES];
        chunk.store = store;
        chunk.needs_fence = needs_fence;
    }

    /// A product or a bulk copy starts to read the chunk at each of `ptrs`.
    pub(super) fn check_async_read(
        &mut self,
        read: AsyncAccess,
        ptrs: impl Iterator<Item = CheckedPtr>,
    ) {
        let by = Position::from(read);
        let is_product = matches!(self.plan.kernel.sites[by.site].class, Class::Wgmma(_));
        let now = self.record_of(by, Direction::Load);
        // Neighbours were nearly always filled by one copy.
        let mut checked = AsyncAccess::default();
        for ptr in ptrs {
            let chunk = &mut self.block.sanitizer.proxy.chunks[ptr.index / CHUNK_BYTES];
            chunk.add_read(read);
            let Chunk { fill, store, needs_fence, .. } = *chunk;
            if fill != checked {
                self.require_filled(&fill, ptr, by);
                checked = fill;
            }
            if !store.exists() {
                continue;
            }
            let clocks = &self.block.sanitizer.clocks;
            if !clocks.happens_before(&store, &now) {
                let is_own_copy =
                    !needs_fence && self.warpgroup().contains(&(usize::from(store.thread) / WARP));
                let misuse = match is_product && is_own_copy {
                    true => AsyncMisuse::OwnCopyUnordered,
                    false => AsyncMisuse::ReadBeforeStore,
                };
                self.report_misuse(misuse, Some(ptr), by, Some(store.into()));
            } else if needs_fence && !clocks.is_proxy_fenced(&store) {
                self.report_misuse(AsyncMisuse::NoProxyFence, Some(ptr), by, Some(store.into()));
            }
        }
    }

    /// A bulk copy starts to write `bytes` at `first`.
    pub(super) fn check_fill(&mut self, fill: AsyncAccess, first: CheckedPtr, bytes: usize) {
        let by = Position::from(fill);
        let mut checked = Chunk::default();
        for ptr in (0..bytes).step_by(CHUNK_BYTES).map(|offset| first.offset(offset as isize)) {
            let chunk = &mut self.block.sanitizer.proxy.chunks[ptr.index / CHUNK_BYTES];
            let old = std::mem::replace(chunk, Chunk { fill, ..Chunk::default() });
            if old.reads != checked.reads {
                self.require_read(&old, ptr, by);
            }
            if old.fill != checked.fill && self.is_in_flight(&old.fill, by) {
                self.report_misuse(AsyncMisuse::TwoCopies, Some(ptr), by, Some(old.fill.into()));
            }
            checked = old;
            if !old.is_in_shadow {
                continue;
            }
            // Shadow memory has every ordinary access that could race with it.
            self.record_store(by.site, by.thread, ptr, CHUNK_BYTES as u32);
            let conflict = self.host.sanitizer.conflicts.drain(..).next();
            if let Some(conflict) = conflict {
                let misuse = match conflict.old.direction {
                    Direction::Load => AsyncMisuse::WriteWhileRead(Reader::Thread),
                    _ => AsyncMisuse::CopyBeforeStore,
                };
                let other = Some(conflict.old.into());
                self.report_misuse(misuse, Some(ptr), by, other);
            }
        }
    }

    fn is_in_flight(&self, access: &AsyncAccess, by: Position) -> bool {
        access.exists() && !self.block.sanitizer.clocks.has_seen_end(by.thread, access)
    }

    fn require_filled(&mut self, fill: &AsyncAccess, ptr: CheckedPtr, by: Position) {
        if !self.is_in_flight(fill, by) {
            return;
        }
        let before = AsyncAccess { sequence: fill.sequence - 1, ..*fill };
        let lack = match self.block.sanitizer.proxy.agents[usize::from(fill.agent)] {
            _ if !before.exists() || self.is_in_flight(&before, by) => Lack::Wait,
            Agent::Mbarrier(index) if self.has_unexpected_bytes(index) => Lack::ExpectedBytes,
            _ => Lack::Phase,
        };
        self.report_misuse(
            AsyncMisuse::UseBeforeArrival(lack),
            Some(ptr),
            by,
            Some((*fill).into()),
        );
    }

    fn require_read(&mut self, chunk: &Chunk, ptr: CheckedPtr, by: Position) {
        for read in chunk.reads {
            if self.is_in_flight(&read, by) {
                let reader = match self.block.sanitizer.proxy.agents[usize::from(read.agent)] {
                    Agent::Warpgroup(_) => Reader::Product,
                    Agent::Mbarrier(_) | Agent::Stores(_) => Reader::Copy,
                };
                let misuse = AsyncMisuse::WriteWhileRead(reader);
                self.report_misuse(misuse, Some(ptr), by, Some(read.into()));
            }
        }
    }

    /// A plain access that is made now.
    pub(super) fn record_of(&self, by: Position, direction: Direction) -> AccessRecord {
        let clocks = &self.block.sanitizer.clocks;
        AccessRecord {
            time: clocks.now,
            block: clocks.block,
            site: by.site as u32,
            thread: by.thread as u16,
            direction,
            ..AccessRecord::default()
        }
    }
}
