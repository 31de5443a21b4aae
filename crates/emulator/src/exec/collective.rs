//! Shuffles, votes and the other instructions that lanes of a warp execute together.
//!
//! A lane waits until every lane in its mask has exited or has reached an instruction of the same
//! kind with the same mask. That need not be the same instruction.

use warpcamp_ptx::ir::{Collective, Exit, Inst, Reduction, Shuffle, Vote};
use warpcamp_ptx::passes::Role;

use super::warp::{Group, State};
use super::{Executor, mma};
use crate::code::CodeBlock;
use crate::fault::{FaultCause, Trap, trap};
use crate::lanes::{LaneMask, Row, WARP};
use crate::sanitize::taint::{Origin, Source, undefined_results};

/// Lanes that take part in a collective, and the instruction through which they do.
#[derive(Clone, Copy)]
struct Participant<'a> {
    inst: &'a Inst<Exit>,
    lanes: LaneMask,
}

impl Executor<'_> {
    /// Executes the block's exit, and gives true, if that is a whole warp's `mma` of defined values.
    #[inline(always)]
    pub(super) fn try_product(&mut self, block: &CodeBlock, lanes: LaneMask) -> bool {
        let Some((alu, slots)) = block.product.as_ref().filter(|_| lanes == LaneMask::ALL) else {
            return false;
        };
        if self.is_sanitizing() {
            let (outputs, inputs) = slots.split_at(alu.outputs);
            if self.warp.taint.find(inputs.iter().map(|&slot| slot.into()), lanes).is_some() {
                return false;
            }
            outputs.iter().for_each(|&slot| self.warp.taint.clear(slot.into(), lanes));
            self.block.sanitizer.clocks.sync_warp(self.warp.number, lanes, true);
        }
        alu.run(self.plan.options.isa, &mut self.warp.registers, slots, None);
        true
    }

    /// Executes it, and gives true, if the masks of `lanes` name no other live lane.
    #[inline(always)]
    pub(super) fn try_collective(
        &mut self,
        exit: &Inst<Exit>,
        collective: Collective,
        lanes: LaneMask,
    ) -> Result<bool, Trap> {
        let is_whole =
            lanes == LaneMask::ALL && self.row(exit.uses[0]).map(|mask| !mask).or_all() == 0;
        if let Collective::Shuffle(mode) = collective
            && is_whole
            && !self.is_sanitizing()
        {
            let operand = |index: usize| self.row(exit.uses[index]);
            let results = shuffle(mode, [operand(0), operand(1), operand(2), operand(3)], lanes);
            for (&slot, result) in exit.defs.iter().zip(results) {
                self.warp.registers[slot as usize] = result;
            }
            return Ok(true);
        }
        let mut members = Row::ZERO;
        members.assign(self.row(exit.uses[0]), lanes);
        let outsiders = LaneMask::of(|lane| members[lane] >> lane & 1 == 0) & lanes;
        if !outsiders.is_empty() {
            return Err(trap(FaultCause::NotInOwnMask, exit.site, outsiders.first()));
        }
        let is_complete = (LaneMask(members.or_all()) & (self.warp.live - lanes)).is_empty();
        if is_complete {
            self.run_collective(collective, &[Participant { inst: exit, lanes }])?;
        }
        Ok(is_complete)
    }

    /// Executes a collective for which all the lanes have now arrived. False if there is none.
    pub(super) fn resume_collectives(&mut self) -> Result<bool, Trap> {
        let blocks = &self.plan.code.blocks;
        let kind_of = |group: &Group| match blocks[group.block].exit.op {
            Exit::Collective(collective) if group.state == State::Blocked => {
                Some((collective, blocks[group.block].exit.uses.len()))
            }
            _ => None,
        };
        for index in 0..self.warp.groups.len() {
            let Some(kind @ (collective, _)) = kind_of(&self.warp.groups[index]) else { continue };
            let blocked: Vec<_> = self
                .warp
                .groups
                .iter()
                .copied()
                .filter(|group| kind_of(group) == Some(kind))
                .collect();
            let mut members = Row::ZERO;
            let mut arrived = LaneMask::NONE;
            for group in &blocked {
                members.assign(self.row(blocks[group.block].exit.uses[0]), group.lanes);
                arrived |= group.lanes;
            }
            let ready = arrived.filter(|lane| {
                let with_same_mask = members.lanes_equal_to(members[lane]);
                (LaneMask(members[lane]) & (self.warp.live - with_same_mask)).is_empty()
            });
            if ready.is_empty() {
                continue;
            }
            let participants: Vec<_> = blocked
                .iter()
                .map(|group| Participant {
                    inst: &blocks[group.block].exit,
                    lanes: group.lanes & ready,
                })
                .collect();
            self.run_collective(collective, &participants)?;
            self.warp.groups.retain_mut(|group| {
                group.lanes -= ready;
                !group.lanes.is_empty()
            });
            for group in blocked {
                self.warp.add(Group {
                    block: blocks[group.block].next[0],
                    lanes: group.lanes & ready,
                    state: State::Ready,
                    ..group
                });
            }
            return Ok(true);
        }
        Ok(false)
    }

    #[inline(always)]
    fn run_collective(
        &mut self,
        collective: Collective,
        participants: &[Participant],
    ) -> Result<(), Trap> {
        if self.is_sanitizing() {
            self.sync_participants(collective, participants);
        }
        if collective == Collective::Sync {
            return Ok(());
        }
        let operands = &mut self.host.operands;
        let results = &mut self.host.results;
        operands.resize(participants[0].inst.uses.len(), Row::ZERO);
        let mut present = LaneMask::NONE;
        for &Participant { inst, lanes } in participants {
            for (operand, &slot) in operands.iter_mut().zip(&inst.uses) {
                operand.assign(&self.warp.registers[slot as usize], lanes);
            }
            present |= lanes;
        }
        if matches!(collective, Collective::Mma(_)) && present != LaneMask::ALL {
            return Err(trap(
                FaultCause::PartialWarpMma,
                participants[0].inst.site,
                present.first(),
            ));
        }
        results.clear();
        compute(collective, operands, present, results);
        for &Participant { inst, lanes } in participants {
            for (&slot, result) in inst.defs.iter().zip(results.iter()) {
                self.warp.registers[slot as usize].assign(result, lanes);
            }
        }
        if let Collective::Mma(mma) = collective
            && self.plan.watch.is_some()
        {
            self.watch_product(mma, &participants[0].inst.defs, participants[0].inst.site);
        }
        if self.is_sanitizing() {
            self.propagate_collective(collective, participants, present);
        }
        Ok(())
    }

    /// Tells the race detector that the lanes which give the same mask have met.
    fn sync_participants(&mut self, collective: Collective, participants: &[Participant]) {
        let mut members = Row::ZERO;
        let mut present = LaneMask::NONE;
        for &Participant { inst, lanes } in participants {
            members.assign(self.row(inst.uses[0]), lanes);
            present |= lanes;
        }
        let role = self.plan.kernel.synchronisation.roles[participants[0].inst.site];
        let orders_memory =
            matches!(collective, Collective::Sync | Collective::Mma(_)) && role != Role::MatrixMove;
        let clocks = &mut self.block.sanitizer.clocks;
        for (_, peers) in members.lanes_by_value(present) {
            if orders_memory {
                clocks.sync_warp(self.warp.number, peers, peers == self.warp.live);
            } else {
                clocks.shuffle(self.warp.number, peers);
            }
        }
    }

    fn propagate_collective(
        &mut self,
        collective: Collective,
        participants: &[Participant],
        present: LaneMask,
    ) {
        let taint = &mut self.warp.taint;
        let operands = &self.host.operands;
        let mut undefined = vec![Row::ZERO; operands.len()];
        let mut origin = None;
        for &Participant { inst, lanes } in participants {
            let slots = inst.uses.iter().map(|&slot| slot as usize).skip(1);
            for (bits, slot) in undefined[1..].iter_mut().zip(slots.clone()) {
                bits.assign(taint.bits(slot), lanes);
            }
            origin =
                origin.or(taint.find(slots, lanes).map(|(_, origin)| origin.used_at(inst.site)));
        }
        let results = match collective {
            // The undefined bits travel as the values do, and an absent lane gives all ones.
            Collective::Shuffle(mode) => vec![
                shuffle(mode, [&operands[0], &undefined[1], &operands[2], &operands[3]], present)
                    [0],
            ],
            Collective::Sync
            | Collective::Vote(_)
            | Collective::MatchAny
            | Collective::MatchAll
            | Collective::Reduce(..)
            | Collective::Elect
            | Collective::Mma(_) => match origin {
                None => Vec::new(),
                Some(_) => undefined_results(operands, &undefined, |operands| {
                    let mut results = Vec::new();
                    compute(collective, operands, present, &mut results);
                    results
                }),
            },
        };
        for &Participant { inst, lanes } in participants {
            let origin = origin.unwrap_or(Origin::at(Source::AbsentLane, inst.site));
            for (index, &slot) in inst.defs.iter().enumerate() {
                taint.set(slot as usize, results.get(index).unwrap_or(&Row::ZERO), lanes, origin);
            }
        }
    }
}

#[inline(always)]
fn compute(collective: Collective, operands: &[Row], present: LaneMask, results: &mut Vec<Row>) {
    match collective {
        Collective::Mma(shape) => mma::multiply(shape, &operands[1..], results),
        Collective::Shuffle(mode) => {
            results.extend(shuffle(mode, [0, 1, 2, 3].map(|at| &operands[at]), present))
        }
        _ => results.extend(combine(collective, operands, present)),
    }
}

/// The value that each lane reads, and whether its source lane was in range. The operands `b` and
/// `c` are as in the PTX manual: a lane or a distance, and a segment mask above a clamp.
#[inline(always)]
fn shuffle(mode: Shuffle, [members, value, b, c]: [&Row; 4], present: LaneMask) -> [Row; 2] {
    let mut in_range = Row::ZERO;
    let sources = Row::from_fn(|index| {
        let lane = index as i32;
        let b = b[index] as i32 & 31;
        let segment = (c[index] >> 8) as i32 & 31;
        let bound = lane & segment | c[index] as i32 & 31 & !segment;
        let source = match mode {
            Shuffle::Up => lane - b,
            Shuffle::Down => lane + b,
            Shuffle::Butterfly => lane ^ b,
            Shuffle::Index => lane & segment | b & !segment,
        };
        let is_valid = if mode == Shuffle::Up { source >= bound } else { source <= bound };
        in_range[index] = u32::from(is_valid).wrapping_neg();
        (if is_valid { source } else { lane }) as u32
    });
    // What a lane that takes no part gives is undefined.
    let values = sources.map(|source| value[source as usize % WARP]);
    let read = |lane: usize| {
        let source_is_present = (members[lane] & present.0) >> (sources[lane] % 32) & 1;
        values[lane] | (source_is_present.wrapping_sub(1) & Row::POISON[0])
    };
    [Row::from_fn(read), in_range]
}

/// A collective whose result is a function of all its members' values.
fn combine(collective: Collective, operands: &[Row], present: LaneMask) -> [Row; 2] {
    let members = &operands[0];
    let values = &operands[1..];
    let truth = |holds: bool| u32::from(holds).wrapping_neg();
    let mut results = [Row::ZERO; 2];
    let mut rest = present;
    while !rest.is_empty() {
        let peers = LaneMask(members[rest.first()]) & present;
        let lanes_matching = |lane: usize| {
            values.iter().fold(peers, |lanes, value| lanes & value.lanes_equal_to(value[lane]))
        };
        let [first, second] = match collective {
            Collective::Vote(vote) => {
                let true_lanes = values[0].truth() & peers;
                let result = match vote {
                    Vote::All => truth(true_lanes == peers),
                    Vote::Any => truth(!true_lanes.is_empty()),
                    Vote::Uniform => truth(true_lanes == peers || true_lanes.is_empty()),
                    Vote::Ballot => true_lanes.0,
                };
                [Row::splat(result), Row::ZERO]
            }
            Collective::MatchAny => [Row::from_fn(|lane| lanes_matching(lane).0), Row::ZERO],
            Collective::MatchAll => {
                let agree = truth(lanes_matching(peers.first()) == peers);
                [Row::splat(peers.0 & agree), Row::splat(agree)]
            }
            Collective::Reduce(how, ty) => {
                let key = |value: &u32| ty.integer((*value).into());
                let result = peers.iter().map(|lane| values[0][lane]).reduce(|a, b| match how {
                    Reduction::Add => a.wrapping_add(b),
                    Reduction::Min => std::cmp::min_by_key(a, b, key),
                    Reduction::Max => std::cmp::max_by_key(a, b, key),
                    Reduction::And => a & b,
                    Reduction::Or => a | b,
                    Reduction::Xor => a ^ b,
                });
                [Row::splat(result.unwrap_or(0)), Row::ZERO]
            }
            Collective::Elect | Collective::Sync => {
                [Row::splat(peers.first() as u32), Row::of_mask(LaneMask::only(peers.first()))]
            }
            Collective::Shuffle(_) | Collective::Mma(_) => unreachable!("`compute` takes these"),
        };
        let alike = members.lanes_equal_to(members[rest.first()]) & rest;
        results[0].assign(&first, alike);
        results[1].assign(&second, alike);
        rest -= alike;
    }
    results
}
