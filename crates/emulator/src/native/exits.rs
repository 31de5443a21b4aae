//! Emits the exits of basic blocks. Each does what [`crate::exec`]'s scheduler would, or stops.

use std::mem::offset_of;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use warpcamp_ptx::ir::{BlockId, Collective, Exit};

use super::arms::Arms;
use super::assembler::{Address, BLOCK, REGISTERS, context, quarters, x86};
use super::blocks::{Compiler, Detour};
use super::{Lockstep, Stop, Variant};
use crate::alu::Slot;
use crate::code::Flow;
use crate::exec::{BlockState, Warp, callbacks};
use crate::lanes::LaneMask;

const FUEL: i32 = offset_of!(BlockState, fuel) as i32;

macro_rules! lockstep {
    ($field:ident) => {
        offset_of!(Lockstep, $field) as i32
    };
}

impl Compiler<'_> {
    /// Goes on to the next block where that needs no scheduling, and otherwise stops before the exit.
    pub(super) fn exit(&mut self, id: BlockId) {
        let block = &self.code.blocks[id];
        let before_exit = Stop { block: id, step: block.steps.len() };
        match (block.flow, &block.exit.op) {
            _ if block.polls => self.stop(before_exit),
            (Flow::Jump(next), _) => self.jump(before_exit, next, true),
            (Flow::Branch { predicate, next }, _) => self.branch(before_exit, predicate, next),
            (Flow::Sync, _) if self.variant == Variant::default() => {
                self.pass_barrier(before_exit, block.next[0])
            }
            (_, &Exit::Collective(collective)) if block.next[0] > id => {
                let stop = self.stop_label(before_exit);
                self.require_no_scheduling(id, block.next[0], stop);
                let members = self.constants.get(&(block.exit.uses[0] as Slot));
                let is_whole =
                    self.variant == Variant::default() && members == Some(&LaneMask::ALL.0);
                if !(is_whole && collective == Collective::Sync) {
                    self.call_or(callbacks::for_collective(block), stop);
                }
                if block.next[0] != id + 1 {
                    x86!(self.asm; jmp =>self.labels[block.next[0]]);
                }
            }
            _ => self.stop(before_exit),
        }
    }

    fn branch(&mut self, before_exit: Stop, predicate: Slot, next: [BlockId; 2]) {
        // The sanitizer can stop machine code at any load, and an arm has no state to stop in.
        let diverges = match Arms::find(self.code, before_exit.block, next) {
            Some(arms) if !self.variant.is_sanitized => self.detour_label(Detour::Arms(arms)),
            _ => self.stop_label(before_exit),
        };
        let target = |outcome: bool| next[usize::from(!outcome)];
        // The outcome that may fall through comes last.
        let last = target(true) == before_exit.block + 1;
        let not_first = self.asm.label();
        self.jump_if_any(predicate, last, not_first);
        self.jump(before_exit, target(!last), false);
        x86!(self.asm; =>not_first);
        self.jump_if_any(predicate, !last, diverges);
        self.jump(before_exit, target(last), true);
    }

    /// Jumps if the predicate has this `value` in any lane of the group.
    fn jump_if_any(&mut self, predicate: Slot, value: bool, to: DynamicLabel) {
        let predicate = Address::of_register(predicate).offset;
        if !value {
            x86!(self.asm; vpxor ymm0, ymm0, ymm0);
        }
        for (lanes, quarter) in quarters(1) {
            if value {
                x86!(self.asm; vmovaps Ry(lanes), [Rq(REGISTERS) + predicate + quarter]);
            } else {
                x86!(self.asm; vpcmpeqd Ry(lanes), ymm0, [Rq(REGISTERS) + predicate + quarter]);
            }
            self.keep_active_lanes(lanes, quarter);
        }
        self.jump_unless_zero(to);
    }

    /// Tests the row in the registers of `quarters(1)`.
    pub(super) fn jump_unless_zero(&mut self, to: DynamicLabel) {
        x86!(self.asm
            ; vpor ymm1, ymm1, ymm2
            ; vpor ymm3, ymm3, ymm4
            ; vpor ymm1, ymm1, ymm3
            ; vptest ymm1, ymm1
            ; jnz =>to
        );
    }

    /// If it `is_last` in its block, it may fall through.
    fn jump(&mut self, before_exit: Stop, to: BlockId, is_last: bool) {
        let from = before_exit.block;
        if to <= from && self.code.polls {
            return self.stop(before_exit);
        }
        if to <= from || self.is_masked {
            let stop = self.stop_label(before_exit);
            self.require_no_scheduling(from, to, stop);
        }
        if !(is_last && to == from + 1) {
            x86!(self.asm; jmp =>self.labels[to]);
        }
    }

    /// Goes to `stop` if the group has caught up with another, or the warp's turn is over.
    pub(super) fn require_no_scheduling(&mut self, from: BlockId, to: BlockId, stop: DynamicLabel) {
        if self.is_masked {
            x86!(self.asm
                ; cmp QWORD [rbx + context!(reconvergence_point)], to as i32
                ; jbe =>stop
            );
        }
        if to <= from {
            self.require_fuel(stop);
            self.load_warp();
            x86!(self.asm
                ; cmp DWORD [rax + offset_of!(Warp, loads) as i32], Warp::LOADS_PER_TURN as i32
                ; jae =>stop
                ; cmp BYTE [rax + offset_of!(Warp, has_communicated) as i32], 0
                ; jne =>stop
            );
        }
    }

    pub(super) fn require_fuel(&mut self, stop: DynamicLabel) {
        x86!(self.asm
            ; mov rax, [Rq(BLOCK) + FUEL]
            ; cmp rax, [rbx + context!(limit)]
            ; jae =>stop
        );
    }

    /// In [`Lockstep`], starts the next warp's turn.
    fn pass_barrier(&mut self, before_exit: Stop, next: BlockId) {
        let stop = self.stop_label(before_exit);
        let [is_meeting, has_no_log, is_last, has_warp] = [(); 4].map(|()| self.asm.label());
        let id = before_exit.block as i32;
        x86!(self.asm
            ; mov r8, [rbx + context!(lockstep)]
            ; test r8, r8
            ; jz =>stop
            ; mov rax, [Rq(BLOCK) + FUEL]
            ; cmp rax, [r8 + lockstep!(limit)]
            ; jae =>stop
            ; cmp QWORD [r8 + lockstep!(meeting)], id
            ; je =>is_meeting
            ; cmp QWORD [r8 + lockstep!(meeting)], Lockstep::NO_MEETING as i32
            ; jne =>stop
            ; mov QWORD [r8 + lockstep!(meeting)], id
            ; =>is_meeting
            ; cmp QWORD [rbx + context!(logged)], 0
            ; je =>has_no_log
        );
        self.call_or(callbacks::for_log(), stop);
        x86!(self.asm
            ; mov r8, [rbx + context!(lockstep)]
            ; =>has_no_log
        );
        self.load_warp();
        x86!(self.asm
            ; mov BYTE [rax + offset_of!(Warp, has_communicated) as i32], 0
            ; mov rdx, [r8 + lockstep!(entry)]
            ; cmp rax, [r8 + lockstep!(last)]
            ; je =>is_last
            ; add rax, size_of::<Warp>() as i32
            ; jmp =>has_warp
            ; =>is_last
            ; mov rax, [r8 + lockstep!(first)]
            ; inc DWORD [Rq(BLOCK) + offset_of!(BlockState, l1.turn.round) as i32]
            ; lea rdx, [=>self.labels[next]]
            ; mov [r8 + lockstep!(entry)], rdx
            ; mov QWORD [r8 + lockstep!(start)], next as i32
            ; mov QWORD [r8 + lockstep!(meeting)], Lockstep::NO_MEETING as i32
            ; =>has_warp
            ; mov rcx, [rbx + context!(executor)]
            ; mov [rcx + callbacks::WARP_IN_EXECUTOR as i32], rax
            ; mov DWORD [rax + offset_of!(Warp, loads) as i32], 0
        );
        self.enter_warp();
        x86!(self.asm
            ; mov [Rq(BLOCK) + offset_of!(BlockState, l1.turn.warp) as i32], ecx
            ; mov rcx, [Rq(BLOCK) + FUEL]
            ; add rcx, Warp::FUEL_PER_TURN as i32
            ; cmp rcx, [r8 + lockstep!(limit)]
            ; cmova rcx, [r8 + lockstep!(limit)]
            ; mov [r8 + lockstep!(turn_limit)], rcx
            ; mov [rbx + context!(limit)], rcx
            ; jmp rdx
        );
    }
}
