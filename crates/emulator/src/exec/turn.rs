//! One turn of a warp: its groups follow their branches until a barrier, or until its share
//! of loads or of fuel is spent.

use warpcamp_ptx::fuel::{self, Fuel};
use warpcamp_ptx::ir::{BlockId, Exit, Inst};

use super::Executor;
use super::compiled::Limits;
use super::definedness::Sink;
use super::stall::Arrival;
use super::warp::{Group, State, Warp};
use crate::code::{CodeBlock, Flow};
use crate::fault::{FaultCause, Trap, trap};
use crate::lanes::LaneMask;

/// A loop that polls yields after this many iterations, even if it also writes.
const POLLS_PER_TURN: u32 = 256;

/// Why a warp's turn ended.
pub enum WarpStatus {
    Done,
    /// It can go on in its next turn.
    Paused,
    /// All that it can do is poll.
    Waiting,
    /// All its lanes are at one `__syncthreads()`.
    Synced(LaneMask),
    Barrier(Arrival),
}

impl Executor<'_> {
    /// Runs the warp for one turn.
    #[inline(always)]
    pub(super) fn run(&mut self, limit: Fuel) -> Result<WarpStatus, Trap> {
        let limit = self.start_turn(limit);
        self.continue_turn(limit, None)
    }

    /// Gives the fuel at which the turn ends.
    #[inline(always)]
    pub(super) fn start_turn(&mut self, limit: Fuel) -> Fuel {
        self.warp.loads = 0;
        limit.min(self.block.fuel + Warp::FUEL_PER_TURN)
    }

    /// `at_exit` is a group that is not among the warp's, and has already run its block's steps.
    #[inline(always)]
    pub(super) fn continue_turn(
        &mut self,
        limit: Fuel,
        mut at_exit: Option<Group>,
    ) -> Result<WarpStatus, Trap> {
        let blocks = &self.plan.code.blocks[..];
        let mut polls = 0;
        let mut iteration_start = self.block.fuel;
        loop {
            let Some(mut group) = at_exit.or_else(|| self.warp.take_next()) else {
                match self.stall()? {
                    Some(status) => return Ok(status),
                    None => continue,
                }
            };
            let mut reconvergence_point = self.warp.reconvergence_point(group.depth);
            // While it is the furthest behind there is nothing to schedule.
            loop {
                let block = match at_exit.take() {
                    Some(_) => &blocks[group.block],
                    None => {
                        let lockstep = std::ptr::null_mut();
                        self.advance(
                            &mut group,
                            Limits { fuel: limit, reconvergence_point, lockstep },
                        )?
                    }
                };
                let current = group.block;
                if !self.warp.taint.is_clean() {
                    self.require_defined_exit(&block.exit, group.lanes);
                }
                match block.flow {
                    Flow::Jump(next) => group.block = next,
                    Flow::Branch { predicate, next } => {
                        let taken = self.row(predicate).truth() & group.lanes;
                        if taken == group.lanes {
                            group.block = next[0];
                        } else if taken.is_empty() {
                            group.block = next[1];
                        } else {
                            self.diverge(block, taken, &mut group, &mut reconvergence_point);
                        }
                    }
                    Flow::Sync if self.warp.groups.is_empty() => {
                        if self.is_sanitizing() {
                            self.check_arrival(block.exit.site, group.lanes);
                        }
                        self.warp.groups.push(Group { state: State::Blocked, ..group });
                        return Ok(WarpStatus::Synced(group.lanes));
                    }
                    _ => {
                        let falls_through = self.plan.options.isa.run(
                            #[inline(always)]
                            || self.run_exit(block, group),
                        )?;
                        if !falls_through {
                            break;
                        }
                        group.block = block.next[0];
                    }
                }
                let is_back_edge = group.block <= current;
                if is_back_edge {
                    let has_polled = std::mem::take(&mut self.warp.has_polled);
                    let has_written = std::mem::take(&mut self.warp.has_written);
                    polls += u32::from(has_polled);
                    if has_polled && (!has_written || polls % POLLS_PER_TURN == 0) {
                        self.yield_group(block, group, has_written, iteration_start);
                        iteration_start = self.block.fuel;
                        break;
                    }
                    iteration_start = self.block.fuel;
                    if self.block.fuel >= limit
                        || self.warp.loads >= Warp::LOADS_PER_TURN
                        || self.warp.has_communicated
                    {
                        self.warp.add(group);
                        return Ok(WarpStatus::Paused);
                    }
                } else if block.polls
                    && self.is_sanitizing()
                    && blocks[group.block].has_volatile_store
                {
                    // Others get to test a word before this warp sets it, as they might on a GPU.
                    // So a lock that is made without atomics lets two threads in.
                    self.warp.add(group);
                    return Ok(WarpStatus::Paused);
                }
                if group.block >= reconvergence_point {
                    self.warp.add(group);
                    break;
                }
            }
            // Recursion can go on for ever without a loop.
            if self.block.fuel >= limit + Warp::FUEL_PER_TURN {
                return Ok(WarpStatus::Paused);
            }
        }
    }

    /// Lets the warp's other groups run, at the end of an iteration of a loop that polls.
    fn yield_group(
        &mut self,
        latch: &CodeBlock,
        group: Group,
        has_written: bool,
        iteration_start: Fuel,
    ) {
        self.warp.add(Group { state: State::Yielded, ..group });
        if has_written {
            return;
        }
        self.block.fuel += fuel::IDLE_ITERATION;
        let only_waited =
            self.plan.code.spin_loops.iter().any(|range| *range.start() == group.block);
        self.block.idle +=
            if only_waited { self.block.fuel - iteration_start } else { fuel::IDLE_ITERATION };
        if let Some(profiler) = &mut self.host.profiler {
            profiler.visits[latch.label].idle_iterations += 1;
        }
    }

    #[inline(never)]
    fn require_defined_exit(&mut self, exit: &Inst<Exit>, lanes: LaneMask) {
        match exit.op {
            // It passes undefined bits on to its results.
            Exit::Collective(_) => {}
            Exit::Jump
            | Exit::Branch
            | Exit::Table
            | Exit::Call { .. }
            | Exit::Return
            | Exit::Finish
            | Exit::Barrier(_)
            | Exit::Trap
            | Exit::Unsupported(_) => {
                let operands = exit.uses.iter().map(|&slot| slot as usize);
                self.require_defined(operands, lanes, exit.site, Sink::Branch);
                exit.defs.iter().for_each(|&slot| self.warp.taint.clear(slot as usize, lanes));
            }
        }
    }

    #[inline(always)]
    pub(super) fn count_divergence(&mut self, block: &CodeBlock) {
        if let Some(profiler) = &mut self.host.profiler {
            profiler.sites[block.exit.site].divergent_branches += 1.0;
        }
    }

    /// Splits `group` at a branch. It keeps the lanes that are behind.
    #[inline(always)]
    fn diverge(
        &mut self,
        block: &CodeBlock,
        taken: LaneMask,
        group: &mut Group,
        reconvergence_point: &mut BlockId,
    ) {
        self.count_divergence(block);
        let first = Group { block: block.next[0], lanes: taken, ..*group };
        let second = Group { block: block.next[1], lanes: group.lanes - taken, ..*group };
        let (behind, ahead) =
            if first.block < second.block { (first, second) } else { (second, first) };
        self.warp.add(ahead);
        *group = behind;
        *reconvergence_point = ahead.block.min(*reconvergence_point);
    }

    /// Whether the group goes straight on. If not, its lanes have been added to the warp's groups,
    /// or have exited.
    #[inline(always)]
    fn run_exit(&mut self, block: &CodeBlock, group: Group) -> Result<bool, Trap> {
        let exit = &block.exit;
        let lanes = group.lanes;
        match &exit.op {
            Exit::Jump | Exit::Branch => unreachable!("the loop takes these itself"),
            Exit::Table => {
                for lane in lanes.iter() {
                    let index = self.row(exit.uses[0])[lane] as usize;
                    if index >= block.next.len() {
                        return Err(trap(FaultCause::InvalidJump, exit.site, lane));
                    }
                    self.warp.add(Group {
                        block: block.next[index],
                        lanes: LaneMask::only(lane),
                        ..group
                    });
                }
            }
            Exit::Call { .. } => self.call(group)?,
            Exit::Return => self.return_from(group),
            Exit::Finish => {
                self.wait_for_copies(exit.site, None, lanes);
                self.warp.live -= lanes;
                if self.is_sanitizing() {
                    self.check_exit(lanes);
                }
                if self.plan.watches_exits {
                    self.leave_cluster(exit.site, lanes);
                }
            }
            Exit::Collective(_) if self.try_product(block, lanes) => return Ok(true),
            Exit::Collective(collective) if self.try_collective(exit, *collective, lanes)? => {
                return Ok(true);
            }
            Exit::Collective(_) => {
                self.warp.add(Group { state: State::Blocked, ..group });
                self.resume_collectives()?;
            }
            Exit::Barrier(_) => self.warp.add(Group { state: State::Blocked, ..group }),
            Exit::Trap => {
                return Err(trap(self.plan.cause_of_trap(), exit.site, lanes.first()));
            }
            Exit::Unsupported(what) => {
                let cause = FaultCause::Unsupported(what.clone());
                return Err(trap(cause, exit.site, lanes.first()));
            }
        }
        Ok(false)
    }
}
