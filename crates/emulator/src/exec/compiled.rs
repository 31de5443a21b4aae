//! Runs a group of lanes in [machine code](crate::native).

use warpcamp_ptx::fuel::Fuel;
use warpcamp_ptx::ir::BlockId;

use super::warp::{Group, Warp};
use super::windows::Windows;
use super::{Executor, HostThread};
use crate::code::Code;
use crate::count::Visits;
use crate::fault::Trap;
use crate::lanes::{LaneMask, Row};
use crate::memory::Memory;
use crate::native::{Context, Failure, Layout, Lockstep, LoggedLoad, Native, Stop, Variant};

/// A host thread's own data for machine code.
#[derive(Default)]
pub struct Workspace {
    /// For the whole warp's variant, and for the masked one.
    pub windows: [Windows; 2],
    pub log: Vec<LoggedLoad>,
    spills: Vec<Row>,
    /// What it counts in while there is no profiler.
    visits: Vec<Visits>,
    /// What [`Memory::moves`] was when the windows last followed their buffers.
    moves: u64,
}

/// Where machine code has to stop, at the latest.
#[derive(Clone, Copy)]
pub struct Limits {
    /// At a loop's back edge once the fuel has reached this, and before a block this late.
    pub fuel: Fuel,
    pub reconvergence_point: BlockId,
    /// Unless this is null, it may pass barriers, and end in another warp's turn.
    pub lockstep: *mut Lockstep,
}

impl Workspace {
    pub fn new(code: &Code, labels: usize) -> Self {
        // A turn ends at the first back edge that follows its share of loads.
        let loads = Warp::LOADS_PER_TURN as usize + code.transfers;
        Self {
            visits: vec![Visits::default(); labels],
            log: vec![LoggedLoad::default(); loads],
            ..Self::default()
        }
    }

    /// Call it whenever `memory` may have been written.
    #[inline(always)]
    pub fn follow_buffers(&mut self, memory: &Memory) {
        if std::mem::replace(&mut self.moves, memory.moves) != memory.moves {
            self.windows.iter_mut().for_each(|windows| windows.follow_buffers(memory));
        }
    }

    #[cold]
    fn make_room(&mut self, native: &Native, is_masked: bool) {
        let windows = &mut self.windows[usize::from(is_masked)].list;
        windows.resize(windows.len().max(native.groups.len()), Default::default());
        self.spills.resize(self.spills.len().max(native.spills), Row::ZERO);
    }
}

impl<'a> Executor<'a> {
    #[inline(always)]
    fn variant(&self, lanes: LaneMask) -> Variant {
        Variant { is_masked: lanes != LaneMask::ALL, is_sanitized: self.is_sanitizing() }
    }

    /// For masked machine code.
    #[inline(always)]
    pub(super) fn set_mask(&mut self, lanes: LaneMask) {
        self.warp.registers[usize::from(self.plan.code.mask_slot())] = Row::of_mask(lanes);
    }

    /// The machine code for these lanes, unless they have to be interpreted.
    #[inline(always)]
    pub(super) fn native(&self, lanes: LaneMask) -> Option<&'a Native> {
        let compiles_at = self.plan.compiles_at?;
        if !self.warp.taint.is_clean() || self.warp.events.is_some() {
            return None;
        }
        let code = self.plan.code;
        let variant = self.variant(lanes);
        match code.native.get(variant) {
            None if self.host.fuel + self.block.fuel >= compiles_at => {
                // With nothing to go by, a permutation suits the most.
                let layout = |transfer: &_, is_masked| {
                    let pattern = self.host.caches.pattern(transfer, is_masked);
                    pattern.map_or(Some(Layout::Permuted), Layout::of)
                };
                code.native.compile(code, variant, &layout)
            }
            compiled => compiled,
        }
    }

    #[inline(always)]
    pub(super) fn run_native(
        &mut self,
        native: &Native,
        Group { block, lanes, .. }: Group,
        limits: Limits,
    ) -> Result<Stop, Trap> {
        let variant = self.variant(lanes);
        let is_masked = variant.is_masked;
        if is_masked {
            self.set_mask(lanes);
        }
        let HostThread { workspace, profiler, overlay, .. } = &mut *self.host;
        let own = usize::from(is_masked);
        if workspace.windows[own].list.len() < native.groups.len()
            || workspace.spills.len() < native.spills
        {
            workspace.make_room(native, is_masked);
        }
        let visits = profiler.as_mut().map_or(&mut workspace.visits, |it| &mut it.visits);
        let mut context = Context {
            visits: visits.as_mut_ptr(),
            windows: workspace.windows[own].list.as_mut_ptr(),
            spills: workspace.spills.as_mut_ptr(),
            log: workspace.log.as_mut_ptr(),
            logged: 0,
            overlay,
            shared: self.block.shared.as_mut_ptr(),
            block: &raw mut *self.block,
            executor: std::ptr::from_mut(self).cast(),
            variant,
            lanes,
            outcomes: [LaneMask::NONE; 2],
            limit: limits.fuel,
            reconvergence_point: limits.reconvergence_point,
            lockstep: limits.lockstep,
            warp_bit: 0,
            weight: 0,
            failure: None,
        };
        // SAFETY: the plan compiles only with AVX2. All of these were sized for its code, no callback
        // resizes them, shared memory has its spare words, and the windows have followed their buffers.
        let stop = unsafe { native.run(&mut context, block) };
        self.block.path += context.weight * u64::from(context.lanes.count());
        if context.logged > 0 {
            self.plan.options.isa.run(
                #[inline(always)]
                || self.count_logged_loads(context.logged, variant),
            );
        }
        match context.failure {
            None => Ok(stop),
            Some(Failure::Trap(trap)) => Err(trap),
            Some(Failure::Panic(panic)) => std::panic::resume_unwind(panic),
        }
    }
}
