//! Emits a short `if` or `if`-`else` whose lanes diverge, so that it needs no scheduler.
//!
//! Its blocks get masked copies, which run in the scheduler's order, and then all the lanes go on.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use warpcamp_ptx::fuel::Fuel;
use warpcamp_ptx::ir::{BlockId, Op};

use super::Stop;
use super::assembler::{context, x86};
use super::blocks::Compiler;
use crate::code::{Code, Flow, Step};
use crate::exec::callbacks::{self, Lanes};

/// In both arms together.
const MAX_BLOCKS: usize = 4;
const MAX_STEPS: usize = 48;
/// Of one block. Together they stay far below a turn's fuel.
const MAX_FUEL: Fuel = 10_000;

pub struct Arms {
    /// The block that ends in the branch.
    fork: BlockId,
    /// In their order, each with the lanes that run it.
    blocks: Vec<(BlockId, Lanes)>,
    join: BlockId,
}

impl Arms {
    /// If the ways from `fork` to these `next` blocks soon meet, and only jump forwards until then.
    pub fn find(code: &Code, fork: BlockId, next: [BlockId; 2]) -> Option<Self> {
        let mut ways = [(next[0], Lanes::Taken), (next[1], Lanes::NotTaken)];
        let mut blocks = Vec::new();
        let mut steps = 0;
        while ways[0].0 != ways[1].0 {
            let behind = ways.iter_mut().min_by_key(|(block, _)| *block)?;
            let block = &code.blocks[behind.0];
            let Flow::Jump(to) = block.flow else { return None };
            steps += block.steps.len();
            let is_forwards = fork < behind.0 && behind.0 < to;
            let is_short =
                blocks.len() < MAX_BLOCKS && steps <= MAX_STEPS && block.fuel <= MAX_FUEL;
            if !is_forwards || !is_short || block.polls || !block.steps.iter().all(has_known_cost) {
                return None;
            }
            blocks.push(*behind);
            behind.0 = to;
        }
        (!blocks.is_empty()).then_some(Self { fork, blocks, join: ways[0].0 })
    }
}

/// A bulk copy or a `printf` may take any amount of fuel.
fn has_known_cost(step: &Step) -> bool {
    !matches!(step, Step::Other(inst) if matches!(inst.op, Op::CopyBulk(_) | Op::Builtin(_)))
}

impl Compiler<'_> {
    pub(super) fn arms(&mut self, Arms { fork, blocks, join }: Arms) {
        let fork_block = &self.code.blocks[fork];
        let stop = self.stop_label(Stop { block: fork, step: fork_block.steps.len() });
        self.require_no_scheduling(fork, join, stop);
        // Where lanes meet, the scheduler ends a turn that has gone far past its limit.
        self.require_fuel(stop);
        self.call_or(callbacks::for_fork(fork_block), stop);
        let was_masked = std::mem::replace(&mut self.is_masked, true);
        for (id, lanes) in blocks {
            self.choose_lanes(lanes);
            self.block_body(id);
        }
        self.is_masked = was_masked;
        self.choose_lanes(Lanes::Both);
        x86!(self.asm; jmp =>self.labels[join]);
    }

    fn choose_lanes(&mut self, lanes: Lanes) {
        x86!(self.asm
            ; mov [rbx + context!(weight)], rbp
            ; xor ebp, ebp
        );
        self.call(callbacks::for_lanes(lanes));
    }
}
