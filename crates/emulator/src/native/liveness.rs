//! Which registers are still needed after each step, and how exactly.
//!
//! A GPU has one NaN result, and the host has many. Making it the GPU's doubles the cost of a float
//! operation, and can be left out where only other float operations read the result.

use fixedbitset::FixedBitSet;

use super::floats::ignores_nan_bits;
use crate::alu::Slot;
use crate::code::{Code, CodeBlock, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    None,
    /// Any NaN will do for another.
    Number,
    Bits,
}

/// Two bits for each slot: whether it is read at all, and whether its bits are.
#[derive(Clone, PartialEq, Eq)]
pub struct Needs(FixedBitSet);

/// What is needed at the start of each basic block.
pub struct Liveness(Vec<Needs>);

impl Needs {
    pub fn of(&self, slot: Slot) -> Need {
        let first = 2 * usize::from(slot);
        match (self.0[first], self.0[first + 1]) {
            (false, _) => Need::None,
            (true, false) => Need::Number,
            (true, true) => Need::Bits,
        }
    }

    /// Turns the needs after an instruction into those before it.
    fn back_over<S: Copy + Into<u32>>(&mut self, defs: &[S], uses: &[S], need: Need) {
        let first_bit = |&slot: &S| 2 * slot.into() as usize;
        for first in defs.iter().map(first_bit) {
            self.0.remove(first);
            self.0.remove(first + 1);
        }
        for first in uses.iter().map(first_bit) {
            self.0.insert(first);
            if need == Need::Bits {
                self.0.insert(first + 1);
            }
        }
    }

    fn back_over_step(&mut self, step: &Step) {
        match step {
            Step::Alu(run) => {
                for (index, (defs, uses)) in run.instructions().enumerate().rev() {
                    let reads_numbers = run.opcodes.get(index).is_some_and(ignores_nan_bits);
                    self.back_over(
                        defs,
                        uses,
                        if reads_numbers { Need::Number } else { Need::Bits },
                    );
                }
            }
            Step::Load(load) => self.back_over(load.words(), &load.address, Need::Bits),
            Step::Store(store) => {
                self.back_over(&[], &store.address, Need::Bits);
                self.back_over(&[], store.words(), Need::Bits);
            }
            Step::Other(inst) => self.back_over(&inst.defs, &inst.uses, Need::Bits),
            Step::Watched(_) => unreachable!("watched code is not compiled"),
        }
    }
}

impl Liveness {
    pub fn new(code: &Code) -> Self {
        let nothing = Needs(FixedBitSet::with_capacity(2 * code.slots));
        let mut liveness = Self(vec![nothing; code.blocks.len()]);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (index, block) in code.blocks.iter().enumerate().rev() {
                let mut needs = liveness.before_exit(block);
                block.steps.iter().rev().for_each(|step| needs.back_over_step(step));
                has_grown |= needs != liveness.0[index];
                liveness.0[index] = needs;
            }
        }
        liveness
    }

    /// One for each of the block's steps.
    pub fn after_steps(&self, block: &CodeBlock) -> Vec<Needs> {
        let mut needs = self.before_exit(block);
        let mut list = Vec::new();
        for step in block.steps.iter().rev() {
            list.push(needs.clone());
            needs.back_over_step(step);
        }
        list.reverse();
        list
    }

    fn before_exit(&self, block: &CodeBlock) -> Needs {
        let mut needs = Needs(FixedBitSet::with_capacity(self.0[0].0.len()));
        block.next.iter().for_each(|&next| needs.0.union_with(&self.0[next].0));
        needs.back_over(&block.exit.defs, &block.exit.uses, Need::Bits);
        needs
    }
}
