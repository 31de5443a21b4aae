//! Moves the arithmetic of addresses up past earlier loads, so that loads come several at a time.
//!
//! Their addresses can then be checked together, and their values used straight from memory.

use rustc_hash::FxHashSet;

use crate::ir::{Inst, Op, Program, Reg};

/// The most instructions that move past the same loads. Their results stay live for longer.
const MAX_MOVED: usize = 32;

/// Instructions whose order is still open: those that go first, and the loads with all the others.
#[derive(Default)]
struct Stretch {
    moved: Vec<Inst<Op>>,
    rest: Vec<Inst<Op>>,
    written_by_rest: FxHashSet<Reg>,
    read_by_rest: FxHashSet<Reg>,
}

impl Stretch {
    fn can_move(&self, inst: &Inst<Op>) -> bool {
        let mut operands = inst.uses.iter().chain(&inst.defs);
        self.moved.len() < MAX_MOVED
            && !operands.any(|register| self.written_by_rest.contains(register))
            && !inst.defs.iter().any(|register| self.read_by_rest.contains(register))
    }

    fn keep(&mut self, inst: Inst<Op>) {
        self.written_by_rest.extend(&inst.defs);
        self.read_by_rest.extend(&inst.uses);
        self.rest.push(inst);
    }

    fn end(&mut self, body: &mut Vec<Inst<Op>>) {
        body.append(&mut self.moved);
        body.append(&mut self.rest);
        self.written_by_rest.clear();
        self.read_by_rest.clear();
    }
}

/// The program must be on virtual registers. No access changes its place among the others.
pub fn gather_loads(program: &mut Program) {
    let mut stretch = Stretch::default();
    for block in &mut program.blocks {
        let feeds_address = feeds_address(&block.body);
        for (inst, feeds_address) in std::mem::take(&mut block.body).into_iter().zip(feeds_address)
        {
            match inst.op {
                Op::Arithmetic(_) if stretch.rest.is_empty() => block.body.push(inst),
                Op::Arithmetic(_) if feeds_address && stretch.can_move(&inst) => {
                    stretch.moved.push(inst)
                }
                Op::Arithmetic(_) if !feeds_address => stretch.keep(inst),
                Op::Load(access) if access.bytes == 4 => stretch.keep(inst),
                _ => {
                    stretch.end(&mut block.body);
                    block.body.push(inst);
                }
            }
        }
        stretch.end(&mut block.body);
    }
}

/// For each instruction, whether the address of a later load of words depends on it.
fn feeds_address(body: &[Inst<Op>]) -> Vec<bool> {
    let mut needed = FxHashSet::default();
    let mut feeds = vec![false; body.len()];
    for (inst, feeds) in body.iter().zip(&mut feeds).rev() {
        for register in &inst.defs {
            *feeds |= needed.remove(register);
        }
        if *feeds || matches!(inst.op, Op::Load(access) if access.bytes == 4) {
            needed.extend(inst.uses.iter().copied());
        }
    }
    feeds
}
