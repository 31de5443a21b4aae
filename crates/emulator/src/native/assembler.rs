//! The buffer of machine code, and what each of the host's registers is for.
//!
//! dynasm 5.1 misencodes `vcmpps`, `vpblendd` and `vpsrlq` of 256 bits, so those are not used. Any
//! instruction that is added needs a test that runs it.
//!
//! | Register | Holds |
//! |---|---|
//! | `rbx` | the [`Context`](super::Context) |
//! | `rbp` | the weight of the blocks that have run |
//! | `r12` to `r15` | [`REGISTERS`], [`BLOCK`], [`VISITS`] and [`WINDOWS`] |
//! | `rcx` | in a region, the offset of the current pass in a row |
//! | `rax`, `rdx` and the rest | in a region, [`SPILLS`], [`CONSTANTS`], [`POINTERS`] and [`WINDOW_START`] |

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, ExecutableBuffer};

use super::Window;
use crate::alu::Slot;
use crate::lanes::Row;

/// One of the host's general registers, by its number in the encoding.
pub type Gpr = u8;

pub const SPILLS: Gpr = 0;
pub const CONSTANTS: Gpr = 2;
/// For a region's first groups of loads. The others have theirs in their windows.
pub const POINTERS: [Gpr; 5] = [6, 7, 8, 9, 10];
pub const WINDOW_START: Gpr = 11;
pub const REGISTERS: Gpr = 12;
pub const BLOCK: Gpr = 13;
pub const VISITS: Gpr = 14;
pub const WINDOWS: Gpr = 15;

pub const ROW_BYTES: i32 = size_of::<Row>() as i32;
pub const QUARTER_BYTES: i32 = ROW_BYTES / 4;

/// Emits instructions into an [`Assembler`].
macro_rules! x86 {
    ($asm:expr; $($instructions:tt)*) => {
        dynasmrt::dynasm!($asm.code; .arch x64; $($instructions)*)
    };
}
pub(super) use x86;

/// The offset of a field of the context.
macro_rules! context {
    ($field:ident) => {
        std::mem::offset_of!(crate::native::Context, $field) as i32
    };
}
pub(super) use context;

/// Vector registers from `first` on, each with the offset of a quarter in a row.
pub fn quarters(first: u8) -> impl Iterator<Item = (u8, i32)> {
    (first..).zip((0..4).map(|quarter| quarter * QUARTER_BYTES))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub base: Gpr,
    pub offset: i32,
}

pub struct Assembler {
    pub code: dynasmrt::x64::Assembler,
    /// They follow the code, each as a whole row.
    constants: Vec<u32>,
    pub constants_label: DynamicLabel,
    /// The most rows that a region spills.
    pub spills: usize,
}

impl Address {
    pub fn of_register(slot: Slot) -> Self {
        Self { base: REGISTERS, offset: i32::from(slot) * ROW_BYTES }
    }

    pub fn in_quarter(self, quarter: usize) -> Self {
        Self { offset: self.offset + quarter as i32 * QUARTER_BYTES, ..self }
    }

    pub fn in_window(window: usize, field: usize) -> Self {
        Self { base: WINDOWS, offset: (window * size_of::<Window>() + field) as i32 }
    }
}

impl Assembler {
    pub fn new() -> Option<Self> {
        let mut code = dynasmrt::x64::Assembler::new().ok()?;
        let constants_label = code.new_dynamic_label();
        Some(Self { code, constants: Vec::new(), constants_label, spills: 0 })
    }

    pub fn label(&mut self) -> DynamicLabel {
        self.code.new_dynamic_label()
    }

    pub fn constant(&mut self, value: u32) -> Address {
        let index = self.constants.iter().position(|&known| known == value).unwrap_or_else(|| {
            self.constants.push(value);
            self.constants.len() - 1
        });
        Address { base: CONSTANTS, offset: index as i32 * ROW_BYTES }
    }

    pub fn finish(mut self) -> Option<ExecutableBuffer> {
        self.code.align(align_of::<Row>(), 0);
        self.code.dynamic_label(self.constants_label);
        for value in self.constants {
            self.code.extend(bytemuck::bytes_of(&Row::splat(value)));
        }
        self.code.finalize().ok()
    }
}
