//! Emits a kernel's basic blocks: their regions, and calls for their other steps.

use std::mem::offset_of;
use std::ops::Range;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use warpcamp_ptx::ir::{BlockId, Fixed, Op};

use super::arms::Arms;
use super::assembler::{
    Address, Assembler, BLOCK, POINTERS, QUARTER_BYTES, REGISTERS, VISITS, WINDOWS, context, x86,
};
use super::guards::Placed;
use super::liveness::{Liveness, Needs};
use super::region::{Constants, Loads, Region};
use super::schedule::Schedule;
use super::{AccessGroup, Layout, Layouts, Native, Stop, Variant, vectors};
use crate::alu::Slot;
use crate::code::{Code, Step, Transfer};
use crate::count::{Direction, Visits};
use crate::exec::{BlockState, Warp, callbacks};
use crate::lanes::WARP;

/// Code for the unusual case, which follows all the blocks so that it is out of their way.
pub enum Detour {
    Stop(Stop),
    Arms(Arms),
    /// The addresses of these steps did not fit one of these windows. Each has its own way in.
    Miss {
        windows: Vec<(usize, DynamicLabel)>,
        block: BlockId,
        steps: Range<usize>,
        needs: Vec<Needs>,
        after: DynamicLabel,
        is_masked: bool,
    },
}

pub struct Compiler<'a> {
    pub asm: Assembler,
    pub code: &'a Code,
    pub variant: Variant,
    /// Whether the code now being emitted runs only some lanes. In an arm it always does.
    pub is_masked: bool,
    liveness: Liveness,
    pub constants: Constants,
    layouts: Layouts<'a>,
    /// Of each block, and of the return to the caller.
    pub labels: Vec<DynamicLabel>,
    leave: DynamicLabel,
    /// One for each window.
    groups: Vec<AccessGroup>,
    global_loads: usize,
    detours: Vec<(DynamicLabel, Detour)>,
}

/// `None` if the operating system gives no memory for code.
pub fn compile(code: &Code, variant: Variant, layouts: Layouts) -> Option<Native> {
    let mut asm = Assembler::new()?;
    let constant = |&(slot, fixed)| match fixed {
        Fixed::Constant(value) => Some((slot as Slot, value)),
        _ => None,
    };
    let mut compiler = Compiler {
        labels: code.blocks.iter().map(|_| asm.label()).collect(),
        leave: asm.label(),
        asm,
        code,
        variant,
        is_masked: variant.is_masked,
        liveness: Liveness::new(code),
        layouts,
        constants: code.fixed.iter().filter_map(constant).collect(),
        groups: Vec::new(),
        global_loads: 0,
        detours: Vec::new(),
    };
    compiler.enter_and_leave();
    let mut entries = Vec::new();
    for id in 0..code.blocks.len() {
        entries.push(compiler.asm.code.offset());
        x86!(compiler.asm; =>compiler.labels[id]);
        compiler.block_body(id);
        compiler.exit(id);
    }
    while let Some((label, detour)) = compiler.detours.pop() {
        compiler.detour(label, detour);
    }
    let Compiler { asm, groups, .. } = compiler;
    let spills = asm.spills;
    let buffer = asm.finish()?;
    let function = buffer.as_ptr().expose_provenance();
    let entries = entries.into_iter().map(|offset| function + offset.0).collect();
    Some(Native { _buffer: buffer, function, entries, groups, spills })
}

impl Compiler<'_> {
    /// The function's start, which jumps to its second argument, and its end.
    fn enter_and_leave(&mut self) {
        x86!(self.asm
            ; push rbx
            ; push rbp
            ; push r12
            ; push r13
            ; push r14
            ; push r15
            // It aligns the stack for calls.
            ; push rax
            ; mov rbx, rdi
            ; xor ebp, ebp
        );
        self.load_warp();
        self.enter_warp();
        x86!(self.asm
            ; mov Rq(BLOCK), [rbx + context!(block)]
            ; mov Rq(VISITS), [rbx + context!(visits)]
            ; mov Rq(WINDOWS), [rbx + context!(windows)]
            ; jmp rsi
            ; =>self.leave
            ; mov [rbx + context!(weight)], rbp
            ; vzeroupper
            ; pop rcx
            ; pop r15
            ; pop r14
            ; pop r13
            ; pop r12
            ; pop rbp
            ; pop rbx
            ; ret
        );
    }

    /// Leaves the address of the running warp in `rax`.
    pub(super) fn load_warp(&mut self) {
        x86!(self.asm
            ; mov rax, [rbx + context!(executor)]
            ; mov rax, [rax + callbacks::WARP_IN_EXECUTOR as i32]
        );
    }

    /// Makes the warp in `rax` the one whose registers are used. It leaves that warp's number in `rcx`.
    pub(super) fn enter_warp(&mut self) {
        x86!(self.asm
            ; mov Rq(REGISTERS), [rax + offset_of!(Warp, registers_address) as i32]
            ; mov rcx, [rax + offset_of!(Warp, number) as i32]
            ; xor edi, edi
            ; bts rdi, rcx
            ; mov [rbx + context!(warp_bit)], rdi
        );
    }

    fn mask(&self) -> Option<Slot> {
        self.is_masked.then(|| self.code.mask_slot())
    }

    /// All of a block but its exit.
    pub(super) fn block_body(&mut self, id: BlockId) {
        let block = &self.code.blocks[id];
        self.count_visit(id);
        let needs = self.liveness.after_steps(block);
        self.steps(id, 0..block.steps.len(), &needs, !self.variant.is_sanitized);
    }

    fn count_visit(&mut self, id: BlockId) {
        let block = &self.code.blocks[id];
        let visits = block.label * size_of::<Visits>();
        let warps = (visits + offset_of!(Visits, warps)) as i32;
        let lanes = (visits + offset_of!(Visits, lanes)) as i32;
        x86!(self.asm
            ; add QWORD [Rq(BLOCK) + offset_of!(BlockState, fuel) as i32], block.fuel as i32
            ; add rbp, block.weight as i32
            ; inc QWORD [Rq(VISITS) + warps]
        );
        if self.is_masked {
            x86!(self.asm
                ; popcnt eax, [rbx + context!(lanes)]
                ; add [Rq(VISITS) + lanes], rax
            );
        } else {
            x86!(self.asm; add QWORD [Rq(VISITS) + lanes], WARP as i32);
        }
    }

    /// `needs` has what is needed after each of these `steps`.
    fn steps(&mut self, block: BlockId, steps: Range<usize>, needs: &[Needs], has_windows: bool) {
        let all = &self.code.blocks[block].steps[..steps.end];
        let Self { layouts: likely, is_masked, .. } = *self;
        let layouts = |transfer: &Transfer| likely(transfer, is_masked);
        let mut at = steps.start;
        while at < steps.end {
            let needs = &needs[at - steps.start..];
            let first_window = self.groups.len();
            let mut region = Region::new(
                &all[at..],
                needs,
                &self.constants,
                has_windows.then_some(Loads { first_window, layouts: &layouts }),
            );
            let length = region.steps.max(1);
            let own = at..at + length;
            at = own.end;
            let store = match &all[own.start] {
                Step::Store(store) if has_windows => layouts(store)
                    .and(AccessGroup::of(store, Direction::Store, Layout::Straight))
                    .map(|group| (store, group)),
                _ => None,
            };
            if let Some((store, group)) = store {
                let after = self.guard(vec![group], block, own, &needs[..length]);
                self.store(store, first_window);
                x86!(self.asm; =>after);
            } else if region.steps == 0 {
                self.call_step(block, own.start);
            } else {
                let after =
                    self.guard(std::mem::take(&mut region.groups), block, own, &needs[..length]);
                let schedule = Schedule::new(&region, self.mask());
                vectors::emit(&mut self.asm, &schedule, first_window);
                x86!(self.asm; =>after);
            }
        }
    }

    /// Tests each group's addresses against its window, counts the hits, and sets the pointers. On a
    /// miss, the `steps` run without windows, and go on at the label that this gives.
    fn guard(
        &mut self,
        mut groups: Vec<AccessGroup>,
        block: BlockId,
        steps: Range<usize>,
        needs: &[Needs],
    ) -> DynamicLabel {
        let after = self.asm.label();
        let mut windows = Vec::new();
        for group in groups.iter_mut().filter(|group| group.high.is_some()) {
            group.first_load = self.global_loads;
            self.global_loads += group.members.len();
        }
        let place = |(number, group)| Placed {
            group,
            index: self.groups.len() + number,
            register: POINTERS.get(number).copied(),
        };
        let placed: Vec<_> = groups.iter().enumerate().map(place).collect();
        for &group in &placed {
            let miss = self.asm.label();
            self.test_window(group, miss);
            windows.push((group.index, miss));
        }
        self.log_loads(&placed);
        placed.into_iter().for_each(|group| self.enter_window(group));
        self.groups.extend(groups);
        if !windows.is_empty() {
            let is_masked = self.is_masked;
            self.detour_label(Detour::Miss {
                windows,
                block,
                steps,
                needs: needs.into(),
                after,
                is_masked,
            });
        }
        after
    }

    pub(super) fn keep_active_lanes(&mut self, register: u8, quarter: i32) {
        if let Some(mask) = self.mask().map(Address::of_register) {
            x86!(self.asm; vpand Ry(register), Ry(register), [Rq(REGISTERS) + mask.offset + quarter]);
        }
    }

    fn call_step(&mut self, block: BlockId, index: usize) {
        let step = &self.code.blocks[block].steps[index];
        let after = self.asm.label();
        if let Step::Other(inst) = step
            && let Op::RequireAligned { bytes, .. } = inst.op
        {
            let value = Address::of_register(inst.uses[0] as Slot).offset;
            let low_bits = self.asm.constant(bytes - 1).offset;
            x86!(self.asm
                ; lea rax, [=>self.asm.constants_label]
                ; vmovaps ymm0, [Rq(REGISTERS) + value]
                ; vpor ymm0, ymm0, [Rq(REGISTERS) + value + QUARTER_BYTES]
                ; vpor ymm0, ymm0, [Rq(REGISTERS) + value + 2 * QUARTER_BYTES]
                ; vpor ymm0, ymm0, [Rq(REGISTERS) + value + 3 * QUARTER_BYTES]
                ; vptest ymm0, [rax + low_bits]
                ; jz =>after
            );
        }
        let stop = self.stop_label(Stop { block, step: index + 1 });
        self.call_or(callbacks::for_step(step), stop);
        x86!(self.asm; =>after);
    }

    /// Goes to `stop` if the callback says so.
    pub(super) fn call_or(&mut self, call: callbacks::Call, stop: DynamicLabel) {
        self.call(call);
        x86!(self.asm
            ; test al, al
            ; jz =>stop
        );
    }

    pub(super) fn call(&mut self, call: callbacks::Call) {
        x86!(self.asm
            ; vzeroupper
            ; mov rdi, rbx
            ; mov rsi, QWORD call.argument as i64
            ; mov rax, QWORD call.function as i64
            ; call rax
        );
    }

    pub(super) fn stop_label(&mut self, stop: Stop) -> DynamicLabel {
        self.detour_label(Detour::Stop(stop))
    }

    pub(super) fn detour_label(&mut self, detour: Detour) -> DynamicLabel {
        let label = self.asm.label();
        self.detours.push((label, detour));
        label
    }

    pub(super) fn stop(&mut self, stop: Stop) {
        x86!(self.asm
            ; mov eax, stop.block as i32
            ; mov edx, stop.step as i32
            ; jmp =>self.leave
        );
    }

    fn detour(&mut self, label: DynamicLabel, detour: Detour) {
        x86!(self.asm; =>label);
        match detour {
            Detour::Stop(stop) => self.stop(stop),
            Detour::Arms(arms) => self.arms(arms),
            Detour::Miss { windows, block, steps, needs, after, is_masked } => {
                self.is_masked = is_masked;
                self.steps(block, steps, &needs, false);
                self.is_masked = self.variant.is_masked;
                x86!(self.asm; jmp =>after);
                for (window, miss) in windows {
                    x86!(self.asm; =>miss);
                    self.count_miss(window, label);
                }
            }
        }
    }
}
