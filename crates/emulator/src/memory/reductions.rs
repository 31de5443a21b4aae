//! Atomics whose results are not used, held back until they are applied in block order.

use std::ops::Range;

use warpcamp_ptx::opcode::Update;

/// What a warp's atomic does, to up to eight bytes for each lane.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub update: Update,
    pub bytes: u8,
}

/// One lane's part of it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub address: u64,
    pub value: u64,
}

/// Those of one block after another.
#[derive(Default)]
pub struct Reductions {
    /// Each with its operands, which are all in one buffer.
    list: Vec<(Reduction, Range<usize>)>,
    operands: Vec<Operand>,
    /// Where the running block's start in the list.
    first: usize,
}

impl Reduction {
    /// `memory` starts at the lane's address. Gives whether that has changed.
    #[inline(always)]
    pub fn apply(&self, value: u64, memory: &mut [u8]) -> bool {
        match self.bytes {
            2 => self.apply_to::<2>(value, memory),
            4 => self.apply_to::<4>(value, memory),
            _ => self.apply_to::<8>(value, memory),
        }
    }

    #[inline(always)]
    fn apply_to<const BYTES: usize>(&self, value: u64, memory: &mut [u8]) -> bool {
        let mut old = [0; 8];
        old[..BYTES].copy_from_slice(&memory[..BYTES]);
        let new = self.update.apply(u64::from_le_bytes(old).into(), value.into(), 0) as u64;
        let new = &new.to_le_bytes()[..BYTES];
        memory[..BYTES].copy_from_slice(new);
        *new != old[..BYTES]
    }
}

impl Reductions {
    /// At least one operand must follow.
    pub fn start(&mut self, reduction: Reduction) {
        self.list.push((reduction, self.operands.len()..self.operands.len()));
    }

    #[inline(always)]
    pub fn push(&mut self, operand: Operand) {
        self.operands.push(operand);
        self.list.last_mut().expect("one was started").1.end += 1;
    }

    /// How many operands the running block has.
    pub fn own_operands(&self) -> usize {
        self.list.get(self.first).map_or(0, |(_, first)| self.operands.len() - first.start)
    }

    /// Sets the running block's aside, and says where they are.
    pub fn seal(&mut self) -> Range<usize> {
        std::mem::replace(&mut self.first, self.list.len())..self.list.len()
    }

    pub fn sealed(&self, range: Range<usize>) -> impl Iterator<Item = (Reduction, &[Operand])> {
        self.list[range].iter().map(|(reduction, own)| (*reduction, &self.operands[own.clone()]))
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.operands.clear();
        self.first = 0;
    }
}
