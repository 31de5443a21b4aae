//! A warp's state, and how it diverges and reconverges.
//!
//! Lanes that are at the same basic block form a *group*. The group that is furthest behind runs,
//! and groups that reach the same block merge (see [`warpcamp_ptx::passes::order`]). A group that
//! polls memory and writes nothing yields, so a lock's holder runs even when it is in the same warp.

use std::cmp::Reverse;

use warpcamp_ptx::RANK_SHIFT;
use warpcamp_ptx::fuel::Fuel;
use warpcamp_ptx::ir::{Barrier, BlockId, Exit, SiteId};

use super::Plan;
use super::call::Frame;
use super::clock::Clock;
use super::copy::Copies;
use super::waits::{Events, FailedWait};
use crate::lanes::{LaneMask, Row};
use crate::memory::LocalMemory;
use crate::sanitize::taint::{Origin, Taint};

pub struct Warp {
    /// Its index in its cluster, and that of its block there.
    pub number: usize,
    pub rank: usize,
    /// What makes an address in shared memory name its own block. It is zero without clusters.
    pub rank_bits: u64,
    pub registers: Vec<Row>,
    /// For machine code. They never move.
    pub registers_address: usize,
    pub taint: Taint,
    pub local: LocalMemory,
    /// Each lane's calls. Empty until there is one.
    pub stacks: Vec<Vec<Frame>>,
    pub copies: Copies,
    pub groups: Vec<Group>,
    /// The lanes that have not exited.
    pub live: LaneMask,
    /// The barrier that the whole warp waits at.
    pub barrier: Option<usize>,
    /// The function that is running.
    pub function: usize,
    /// Whether it has changed memory since the last back edge of a loop.
    pub has_written: bool,
    /// Whether it has, since then, read something that another thread may change.
    pub has_polled: bool,
    /// Its loads from global memory in this turn.
    pub loads: u32,
    /// Whether it has, in this turn, done anything that other blocks might wait for.
    pub has_communicated: bool,
    pub clock: Clock,
    /// The last wait that it found not to be over, in this turn.
    pub failed_wait: Option<FailedWait>,
    /// The phase of the cluster's barrier that it last waited for.
    pub cluster_phase: u32,
    /// For each thread, once `setmaxnreg` has changed that.
    pub max_registers: Option<u32>,
    /// Only while its cluster is traced.
    pub events: Option<Events>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub block: BlockId,
    /// How many calls deep it is.
    pub depth: u32,
    pub lanes: LaneMask,
    pub state: State,
}

// It fills a whole word, so that a group has no padding and is copied in whole words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum State {
    Ready,
    /// Ready, once the others have had their turn.
    Yielded,
    /// At its block's exit, waiting for other lanes.
    Blocked,
}

impl Warp {
    /// Warps switch this often, so that they share the L1 as they would running side by side.
    pub const LOADS_PER_TURN: u32 = 32;
    pub const FUEL_PER_TURN: Fuel = 100_000;

    pub(super) fn new(plan: &Plan, number: usize, mut registers: Vec<Row>) -> Self {
        let rank = number / plan.warps_per_block;
        Self {
            number,
            rank,
            rank_bits: if plan.ranks > 1 { (rank as u64 + 1) << RANK_SHIFT } else { 0 },
            taint: Taint::default(),
            registers_address: registers.as_mut_ptr().expose_provenance(),
            registers,
            local: LocalMemory::new(Row::POISON),
            stacks: Vec::new(),
            copies: Copies::default(),
            groups: Vec::new(),
            live: LaneMask::NONE,
            barrier: None,
            function: 0,
            has_written: false,
            has_polled: false,
            loads: 0,
            has_communicated: false,
            clock: Clock::default(),
            failed_wait: None,
            cluster_phase: 0,
            max_registers: None,
            events: None,
        }
    }

    pub(super) fn start(&mut self, plan: &Plan, lanes: LaneMask) {
        let (kernel, slots) = &plan.code.functions[0];
        self.live = lanes;
        self.barrier = None;
        self.has_written = false;
        self.has_polled = false;
        self.has_communicated = false;
        self.clock = Clock::default();
        self.failed_wait = None;
        self.cluster_phase = 0;
        self.max_registers = None;
        self.groups.clear();
        if lanes.is_empty() {
            return;
        }
        self.groups.push(Group { block: kernel.entry, depth: 0, lanes, state: State::Ready });
        for &slot in &slots.unwritten {
            self.registers[slot as usize] = Row::POISON;
        }
        self.local.clear();
        self.stacks.clear();
        self.copies.clear();
        if plan.options.sanitize {
            self.taint.start(self.registers.len());
            for &slot in &slots.unwritten {
                self.taint.set(slot as usize, &Row::splat(!0), lanes, Origin::VARIABLE);
            }
        }
    }

    pub fn is_done(&self) -> bool {
        self.live.is_empty()
    }

    /// Where it is, for a report.
    pub(super) fn site(&self, plan: &Plan) -> SiteId {
        let group = self.groups.iter().min_by_key(|group| group.state == State::Blocked);
        group.map_or(0, |group| plan.code.blocks[group.block].exit.site)
    }

    /// Adds a group, or merges it with one that is at the same block in the same state.
    #[inline(always)]
    pub fn add(&mut self, group: Group) {
        if group.lanes.is_empty() {
            return;
        }
        let is_alike = |other: &&mut Group| {
            other.block == group.block && other.depth == group.depth && other.state == group.state
        };
        match self.groups.iter_mut().find(is_alike) {
            Some(other) => other.lanes |= group.lanes,
            None => self.groups.push(group),
        }
    }

    /// Removes the ready group that is furthest behind: the deepest, and of those the earliest.
    #[inline(always)]
    pub fn take_next(&mut self) -> Option<Group> {
        if let [Group { state: State::Ready, .. }] = self.groups[..] {
            return self.groups.pop();
        }
        let ready = self.groups.iter().enumerate().filter(|(_, group)| group.state == State::Ready);
        let (index, _) = ready.min_by_key(|(_, group)| (Reverse(group.depth), group.block))?;
        Some(self.groups.swap_remove(index))
    }

    /// The first block at which a group of this depth is ready. The running group need not stop
    /// to reconverge until it gets that far.
    #[inline(always)]
    pub fn reconvergence_point(&self, depth: u32) -> BlockId {
        let peers =
            self.groups.iter().filter(|group| group.state == State::Ready && group.depth == depth);
        peers.map(|group| group.block).min().unwrap_or(BlockId::MAX)
    }

    /// `votes` of the `threads` at the barrier had a true predicate.
    #[inline(always)]
    pub(super) fn leave_barrier(&mut self, plan: &Plan, votes: u32, threads: u32) {
        self.barrier = None;
        for group in &mut self.groups {
            let block = &plan.code.blocks[group.block];
            group.block = block.next[0];
            group.state = State::Ready;
            let result = match block.exit.op {
                Exit::Barrier(Barrier::Count) => votes,
                Exit::Barrier(Barrier::All) => u32::from(votes == threads).wrapping_neg(),
                Exit::Barrier(Barrier::Any) => u32::from(votes > 0).wrapping_neg(),
                _ => continue,
            };
            self.registers[block.exit.defs[0] as usize].assign(&Row::splat(result), group.lanes);
        }
        self.merge();
    }

    #[inline(always)]
    pub fn merge(&mut self) {
        if self.groups.len() > 1 {
            for group in std::mem::take(&mut self.groups) {
                self.add(group);
            }
        }
    }
}
