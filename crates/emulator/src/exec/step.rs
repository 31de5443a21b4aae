//! The instructions of one basic block.

use warpcamp_model::trace::Event;
use warpcamp_ptx::ir::{Inst, Op};

use super::Executor;
use super::compiled::Limits;
use super::warp::Group;
use crate::code::{CodeBlock, Step};
use crate::fault::{FaultCause, Trap, trap};
use crate::lanes::{LaneMask, Row};

impl<'a> Executor<'a> {
    /// Runs the group up to the exit of a block, and gives that block. Machine code passes the exits
    /// at which the group would only go on, within the `limits`.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        group: &mut Group,
        limits: Limits,
    ) -> Result<&'a CodeBlock, Trap> {
        let blocks = &self.plan.code.blocks;
        self.warp.function = blocks[group.block].function;
        let mut steps_run = 0;
        if let Some(native) = self.native(group.lanes) {
            let stop = self.run_native(native, *group, limits)?;
            group.block = stop.block;
            steps_run = stop.step;
        } else {
            self.count_visit(&blocks[group.block], group.lanes);
        }
        let block = &blocks[group.block];
        self.warp.has_polled |= block.polls;
        if steps_run < block.steps.len() {
            self.run_steps(&block.steps[steps_run..], group.lanes)?;
        }
        Ok(block)
    }

    #[inline(always)]
    fn count_visit(&mut self, block: &CodeBlock, lanes: LaneMask) {
        self.block.fuel += block.fuel;
        self.block.path += block.weight * u64::from(lanes.count());
        if let Some(profiler) = &mut self.host.profiler {
            profiler.visit(block.label, lanes);
            self.trace(Event::Run(block.label as u32));
        }
    }

    #[inline(always)]
    fn run_steps(&mut self, steps: &[Step], lanes: LaneMask) -> Result<(), Trap> {
        let isa = self.plan.options.isa;
        let row = Row::of_mask(lanes);
        let chosen = (lanes != LaneMask::ALL).then_some(&row);
        for step in steps {
            match step {
                Step::Alu(run) if !self.warp.taint.is_clean() => {
                    self.run_alu_with_taint(&run.alu, &run.slots, &run.sites, lanes)
                }
                Step::Alu(run) => run.alu.run(isa, &mut self.warp.registers, &run.slots, chosen),
                Step::Load(transfer) => isa.run(
                    #[inline(always)]
                    || self.load(transfer, lanes),
                )?,
                Step::Store(transfer) => isa.run(
                    #[inline(always)]
                    || self.store(transfer, lanes),
                )?,
                Step::Other(_) | Step::Watched(_) => self.run_rare_step(step, lanes)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn run_rare_step(&mut self, step: &Step, lanes: LaneMask) -> Result<(), Trap> {
        match step {
            Step::Other(inst) => self.run_other(inst, lanes),
            Step::Watched(step) => self.run_watched(step, lanes),
            Step::Alu(_) | Step::Load(_) | Step::Store(_) => unreachable!("these are common"),
        }
    }

    fn run_other(&mut self, inst: &Inst<Op>, lanes: LaneMask) -> Result<(), Trap> {
        if !self.warp.taint.is_clean() && has_defined_results(&inst.op) {
            inst.defs.iter().for_each(|&slot| self.warp.taint.clear(slot as usize, lanes));
        }
        match &inst.op {
            Op::Atomic(access, update) => self.atomic(inst, access, update, lanes)?,
            Op::Mbarrier(operation) => self.mbarrier(inst, *operation, lanes)?,
            Op::CopyAsync(access) => self.copy_async(inst, access, lanes)?,
            Op::CopyBulk(copy) => self.copy_bulk(inst, *copy, lanes)?,
            Op::CommitBulk => self.commit_bulk(lanes),
            Op::WaitBulk(pending) => self.wait_bulk(*pending, lanes),
            Op::FenceProxy if self.block.sanitizer.proxy.is_on() => {
                self.block.sanitizer.clocks.fence_proxy(self.warp.number, lanes)
            }
            Op::Product(product) => self.warpgroup_product(inst, *product, lanes)?,
            Op::FenceProducts => self.fence_products(),
            Op::CommitProducts => self.commit_products(),
            Op::ArriveInCluster { releases } => self.arrive_in_cluster(*releases, lanes),
            Op::Poll(condition) => self.poll(inst, *condition, lanes),
            Op::CommitCopies => self.warp.copies.commit(lanes),
            Op::WaitCopies(pending) => self.wait_for_copies(inst.site, *pending, lanes),
            Op::HandOverCopies => self.hand_over_copies(inst, lanes)?,
            Op::Builtin(builtin) => self.builtin(inst, *builtin, lanes)?,
            Op::ActiveMask => {
                lanes.iter().for_each(|lane| self.set_value(&inst.defs, lane, lanes.0.into()))
            }
            Op::Clock => {
                let time = self.warp.clock.read(inst.site, self.block.fuel);
                self.count_pause(inst.site);
                lanes.iter().for_each(|lane| self.set_value(&inst.defs, lane, time.into()))
            }
            Op::RequireAligned { bytes, operand } => {
                let values = self.row(inst.uses[0]);
                let misaligned = LaneMask::of(|lane| values[lane] & (bytes - 1) != 0) & lanes;
                if let Some(lane) = misaligned.iter().next() {
                    let cause = FaultCause::MisalignedOperand { operand: *operand, bytes: *bytes };
                    return Err(trap(cause, inst.site, lane));
                }
            }
            Op::Fence(scope) if self.is_sanitizing() => {
                self.block.sanitizer.clocks.fence(self.warp.number, lanes, *scope)
            }
            Op::Fence(_) | Op::FenceProxy => {}
            Op::Sleep => self.sleep(inst, lanes),
            Op::Arithmetic(_) | Op::MoveTile(_) | Op::Load(_) | Op::Store(_) => {
                unreachable!("these are steps of their own")
            }
        }
        Ok(())
    }
}

/// Whether what it writes to registers is defined, whatever it reads. The others follow their own
/// undefined bits.
fn has_defined_results(op: &Op) -> bool {
    match op {
        Op::Arithmetic(_)
        | Op::MoveTile(_)
        | Op::Load(_)
        | Op::Store(_)
        | Op::Atomic(..)
        | Op::Product(_) => false,
        Op::CopyAsync(_)
        | Op::CommitCopies
        | Op::WaitCopies(_)
        | Op::HandOverCopies
        | Op::CopyBulk(_)
        | Op::CommitBulk
        | Op::WaitBulk(_)
        | Op::FenceProxy
        | Op::FenceProducts
        | Op::CommitProducts
        | Op::ArriveInCluster { .. }
        | Op::Poll(_)
        | Op::Mbarrier(_)
        | Op::Fence(_)
        | Op::Sleep
        | Op::ActiveMask
        | Op::Clock
        | Op::RequireAligned { .. }
        | Op::Builtin(_) => true,
    }
}
