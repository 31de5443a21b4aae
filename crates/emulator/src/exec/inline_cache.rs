//! Each load's and store's memory of how its addresses lay the last time.
//!
//! If they lie so again, and the first is in a range, then all are in bounds and aligned, and the
//! access only has to be added to a [`Tally`].

use warpcamp_ptx::Space;
use warpcamp_ptx::ir::Scope;

use super::access::{CheckedPtr, Request};
use super::{Executor, HostThread};
use crate::code::Transfer;
use crate::count::{Direction, Pattern, Replacement, Tally};
use crate::lanes::LaneMask;

/// For each [`Transfer`], one for the whole warp and one for a part of it.
pub struct InlineCaches(Vec<Entry>);

#[derive(Default)]
struct Entry {
    cache: Option<Box<InlineCache>>,
    replacement: Replacement,
}

struct InlineCache {
    tally: Tally,
    /// Where the tally's pattern was in the table.
    pattern: u8,
    /// The addresses' high word, unless they have none.
    high: Option<u32>,
    /// The first lane's low word may be from `least` to `span` more. `origin` is what the least means.
    least: u32,
    span: u32,
    origin: CheckedPtr,
}

impl InlineCaches {
    pub fn new(transfers: usize) -> Self {
        Self(std::iter::repeat_with(Entry::default).take(2 * transfers).collect())
    }

    #[inline(always)]
    fn index(transfer: &Transfer, is_masked: bool) -> usize {
        2 * transfer.number + usize::from(is_masked)
    }

    #[inline(always)]
    fn entry(&mut self, transfer: &Transfer, lanes: LaneMask) -> &mut Entry {
        &mut self.0[Self::index(transfer, lanes != LaneMask::ALL)]
    }

    pub fn pattern(&self, transfer: &Transfer, is_masked: bool) -> Option<&Pattern> {
        Some(&self.0[Self::index(transfer, is_masked)].cache.as_ref()?.tally.pattern)
    }
}

impl Executor<'_> {
    /// Checks and counts the access of all `lanes`, if it is like the one that the cache holds.
    #[inline(always)]
    pub(super) fn cached_request(
        &mut self,
        transfer: &Transfer,
        direction: Direction,
        lanes: LaneMask,
    ) -> Option<Request> {
        let HostThread { caches, patterns, profiler, touches, .. } = &mut *self.host;
        let cache = caches.entry(transfer, lanes).cache.as_deref_mut()?;
        let pattern = &cache.tally.pattern;
        let [low, high] = transfer.address.map(usize::from);
        let distance = self.warp.registers[low][lanes.first()].wrapping_sub(cache.least);
        let ptr = cache.origin.offset(distance as isize);
        let high_row = cache.high.map(|word| (&self.warp.registers[high], word));
        let taint = &self.warp.taint;
        if distance > cache.span
            || ptr.address & u64::from(pattern.bytes - 1) != 0
            || !pattern.describes(&self.warp.registers[low], high_row, lanes)
            || (!taint.is_clean() && taint.find([low, high], lanes).is_some())
        {
            return None;
        }

        patterns.restore(cache.pattern, pattern);
        self.warp.has_written |= direction == Direction::Store;
        if ptr.space == Space::Shared {
            cache.tally.add_shared(ptr.address);
        } else {
            self.warp.loads += u32::from(direction == Direction::Load);
            self.warp.has_communicated |= transfer.access.scope == Some(Scope::Device);
            self.block.fuel += pattern.fuel;
            cache.tally.add_global(ptr.address, profiler, touches, &mut self.block.l1);
        }
        Some(Request { ptr, pattern: cache.pattern, lanes })
    }

    /// `request`, which is of all the lanes that ran, has missed the cache and may now replace it.
    #[inline(always)]
    pub(super) fn note_miss(
        &mut self,
        transfer: &Transfer,
        direction: Direction,
        request: &Request,
    ) {
        let replacement = &mut self.host.caches.entry(transfer, request.lanes).replacement;
        replacement.misses_left -= 1;
        if replacement.misses_left <= 0 {
            self.review_cache(transfer, direction, request);
        }
    }

    #[inline(never)]
    fn review_cache(&mut self, transfer: &Transfer, direction: Direction, request: &Request) {
        let Entry { cache, replacement } = self.host.caches.entry(transfer, request.lanes);
        if !replacement.review(cache.as_ref().map_or(0, |cache| cache.tally.hits())) {
            return;
        }
        let Some(new) = self.new_cache(transfer, direction, request) else { return };
        let entry = self.host.caches.entry(transfer, request.lanes);
        entry.replacement = entry.replacement.restarted();
        if let Some(old) = entry.cache.replace(Box::new(new))
            && let Some(profiler) = &mut self.host.profiler
        {
            old.tally.price(profiler);
        }
    }

    fn new_cache(
        &mut self,
        transfer: &Transfer,
        direction: Direction,
        request: &Request,
    ) -> Option<InlineCache> {
        let Request { ptr, lanes, .. } = *request;
        let Transfer { access, site, address: [low, high], .. } = *transfer;
        // In a cluster, an address in shared memory depends on the block that uses it.
        if !(ptr.space == Space::Global || (ptr.space == Space::Shared && self.plan.ranks == 1)) {
            return None;
        }
        let pattern = self.host.patterns.get(request.pattern);
        let (bounds, _) = self.extent(ptr.space, ptr.address)?;
        let first = self.row(low)[lanes.first()];
        // How far the first lane can move before one leaves the bounds, or its low word wraps.
        let down = (ptr.address - bounds.start).min(first.into());
        let down = u32::try_from(down).ok()?.checked_add_signed(pattern.lowest)?;
        let up = (bounds.end - u64::from(access.bytes) - ptr.address).min((!first).into());
        let up = u32::try_from(up).ok()?.checked_add_signed(-pattern.highest)?;
        let mut tally = Tally::in_shared(pattern, access, site, direction);
        if ptr.space == Space::Global {
            tally = tally.in_global(self.memory, ptr.address, self.host.touches.as_mut());
        }
        Some(InlineCache {
            tally,
            pattern: request.pattern,
            high: (access.space != Space::Shared).then(|| self.row(high)[lanes.first()]),
            least: first - down,
            span: down + up,
            origin: ptr.offset(-(down as isize)),
        })
    }
}

impl HostThread {
    /// Gives the profiler the hits of every cache, at the end of a launch.
    pub(super) fn price_cached_accesses(&mut self) {
        if let Some(profiler) = &mut self.profiler {
            let caches = self.caches.0.iter_mut().filter_map(|entry| entry.cache.take());
            caches.for_each(|cache| cache.tally.price(profiler));
        }
    }
}
