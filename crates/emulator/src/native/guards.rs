//! Emits the tests of addresses against [windows](super::window), and the stores that go through one.

use std::mem::offset_of;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use warpcamp_ptx::ir::{Fixed, Reg};

use super::assembler::{
    Address, BLOCK, CONSTANTS, Gpr, POINTERS, REGISTERS, WINDOWS, context, quarters, x86,
};
use super::blocks::Compiler;
use super::{AccessGroup, LoggedLoad, Window};
use crate::code::Transfer;
use crate::exec::{BlockState, Warp};
use crate::memory::Overlay;

/// The offset of a field of the window with this index.
macro_rules! window {
    ($index:expr, $($field:tt)+) => {
        Address::in_window($index, offset_of!(Window, $($field)+)).offset
    };
}

/// Stands in for a pointer that has no register.
const SPARE: Gpr = CONSTANTS;

/// A group, with the index of its window, and the register for its pointer if it has one.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub group: &'a AccessGroup,
    pub index: usize,
    pub register: Option<Gpr>,
}

impl Compiler<'_> {
    /// A register that has the group's pointer.
    fn fetch_pointer(&mut self, placed: Placed) -> Gpr {
        placed.register.unwrap_or_else(|| {
            x86!(self.asm; mov Rq(SPARE), [Rq(WINDOWS) + window!(placed.index, pointer)]);
            SPARE
        })
    }

    fn keep_pointer(&mut self, placed: Placed) {
        if placed.register.is_none() {
            x86!(self.asm; mov [Rq(WINDOWS) + window!(placed.index, pointer)], Rq(SPARE));
        }
    }

    /// Jumps to `miss` unless the group's addresses fit the window. It leaves the first lane's low word
    /// in the group's pointer.
    pub(super) fn test_window(&mut self, placed: Placed, miss: DynamicLabel) {
        let Placed { index, group, .. } = placed;
        let pointer = placed.register.unwrap_or(SPARE);
        let low = Address::of_register(group.low).offset;
        if self.is_masked {
            x86!(self.asm
                ; mov eax, [rbx + context!(lanes)]
                ; cmp eax, [Rq(WINDOWS) + window!(index, lanes)]
                ; jne =>miss
                ; tzcnt eax, eax
                ; mov Rd(pointer), [Rq(REGISTERS) + rax * 4 + low]
            );
        } else {
            x86!(self.asm; mov Rd(pointer), [Rq(REGISTERS) + low]);
        }
        let is_constant =
            |&(slot, fixed): &(Reg, Fixed)| slot == group.low.into() && !fixed.varies();
        if group.high.is_none() && self.code.fixed.iter().any(is_constant) {
            let fits = self.asm.label();
            x86!(self.asm
                ; mov rcx, [rbx + context!(warp_bit)]
                ; test [Rq(WINDOWS) + window!(index, fitting_warps)], rcx
                ; jnz =>fits
            );
            self.compare_addresses(placed, pointer, miss);
            x86!(self.asm
                ; or [Rq(WINDOWS) + window!(index, fitting_warps)], rcx
                ; =>fits
            );
        } else {
            self.compare_addresses(placed, pointer, miss);
        }
        self.keep_pointer(placed);
    }

    /// `pointer` has the first lane's low word. In a masked variant, `rax` has that lane.
    fn compare_addresses(&mut self, placed: Placed, pointer: Gpr, miss: DynamicLabel) {
        let Placed { index, group, .. } = placed;
        let low = Address::of_register(group.low).offset;
        if self.is_masked {
            x86!(self.asm; vpbroadcastd ymm0, DWORD [Rq(REGISTERS) + rax * 4 + low]);
        } else {
            x86!(self.asm; vpbroadcastd ymm0, DWORD [Rq(REGISTERS) + low]);
        }
        // As `Window::admits`.
        x86!(self.asm
            ; mov eax, Rd(pointer)
            ; sub eax, [Rq(WINDOWS) + window!(index, least)]
            ; ror eax, 2
            ; cmp eax, [Rq(WINDOWS) + window!(index, words)]
            ; jae =>miss
        );
        if group.high.is_some() {
            // The block must read its own stores, which are not yet in the buffer.
            x86!(self.asm
                ; mov rax, [rbx + context!(overlay)]
                ; mov rax, [rax + offset_of!(Overlay, buffers) as i32]
                ; test [Rq(WINDOWS) + window!(index, global.overlay_bit)], rax
                ; jnz =>miss
                ; vpbroadcastd ymm5, DWORD [Rq(WINDOWS) + window!(index, global.high)]
            );
        }
        for (errors, quarter) in quarters(1) {
            x86!(self.asm
                ; vpaddd Ry(errors), ymm0, [Rq(WINDOWS) + window!(index, offsets) + quarter]
                ; vpxor Ry(errors), Ry(errors), [Rq(REGISTERS) + low + quarter]
            );
            if let Some(high) = group.high.map(Address::of_register) {
                x86!(self.asm
                    ; vpxor ymm6, ymm5, [Rq(REGISTERS) + high.offset + quarter]
                    ; vpor Ry(errors), Ry(errors), ymm6
                );
            }
            self.keep_active_lanes(errors, quarter);
        }
        self.jump_unless_zero(miss);
    }

    /// Logs the groups' loads from global memory, in their order.
    pub(super) fn log_loads(&mut self, groups: &[Placed]) {
        let mut loads = Vec::new();
        for &placed in groups.iter().filter(|placed| placed.group.high.is_some()) {
            let members = (placed.group.first_load..).zip(&placed.group.members);
            loads.extend(members.map(|(number, member)| (member.number, number, placed)));
        }
        if loads.is_empty() {
            return;
        }
        loads.sort_by_key(|&(order, ..)| order);
        let count = loads.len() as i32;
        self.load_warp();
        x86!(self.asm
            ; add DWORD [rax + offset_of!(Warp, loads) as i32], count
            ; mov rax, [rbx + context!(log)]
            ; mov rcx, [rbx + context!(logged)]
            ; add QWORD [rbx + context!(logged)], count
        );
        const _: () = assert!(size_of::<LoggedLoad>() == 8);
        for (entry, (_, number, placed)) in (0..).step_by(8).zip(loads) {
            let pointer = self.fetch_pointer(placed);
            x86!(self.asm
                ; mov [rax + rcx * 8 + entry + offset_of!(LoggedLoad, low) as i32], Rd(pointer)
                ; mov DWORD [rax + rcx * 8 + entry + offset_of!(LoggedLoad, number) as i32], number as i32
            );
        }
    }

    /// Counts a hit, and adds the host's address of the memory to the group's pointer.
    pub(super) fn enter_window(&mut self, placed: Placed) {
        let Placed { index, group, .. } = placed;
        let pointer = self.fetch_pointer(placed);
        // Bits 2 and 3 of the address, doubled, are the offset of a `u64` in `hits`.
        x86!(self.asm
            ; mov eax, Rd(pointer)
            ; and eax, 12
            ; inc QWORD [Rq(WINDOWS) + rax * 2 + window!(index, hits)]
        );
        if group.high.is_none() {
            x86!(self.asm; add Rq(pointer), [rbx + context!(shared)]);
        } else {
            x86!(self.asm
                ; add Rq(pointer), [Rq(WINDOWS) + window!(index, global.host_address)]
                ; mov rax, [Rq(WINDOWS) + window!(index, global.fuel)]
                ; add [Rq(BLOCK) + offset_of!(BlockState, fuel) as i32], rax
            );
        }
        self.keep_pointer(placed);
    }

    /// Counts a miss, and goes on at `next`, perhaps after a review of the window.
    pub(super) fn count_miss(&mut self, index: usize, next: DynamicLabel) {
        x86!(self.asm
            ; dec DWORD [Rq(WINDOWS) + window!(index, replacement.misses_left)]
            ; jg =>next
        );
        self.call(crate::exec::callbacks::for_window(index));
        x86!(self.asm; jmp =>next);
    }

    pub(super) fn store(&mut self, store: &Transfer, index: usize) {
        let pointer = POINTERS[0];
        let offset = store.access.offset as i32;
        let data = Address::of_register(store.data[0]).offset;
        for (value, quarter) in quarters(0) {
            x86!(self.asm
                ; mov rax, [Rq(WINDOWS) + window!(index, starts) + quarter]
                ; vmovaps Ry(value), [Rq(REGISTERS) + data + quarter]
            );
            if self.is_masked {
                x86!(self.asm; vpxor Ry(value), Ry(value), [Rq(pointer) + rax + offset]);
                self.keep_active_lanes(value, quarter);
                x86!(self.asm; vpxor Ry(value), Ry(value), [Rq(pointer) + rax + offset]);
            }
            x86!(self.asm; vmovups [Rq(pointer) + rax + offset], Ry(value));
        }
        if self.code.polls {
            self.load_warp();
            x86!(self.asm; mov BYTE [rax + offset_of!(Warp, has_written) as i32], 1);
        }
    }
}
