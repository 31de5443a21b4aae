//! Cuts a kernel down to the part that answers one question about it (Weiser's program slicing).
//!
//! Which outputs a matmul writes does not depend on its inner loop. Without that loop, every block
//! of a launch that is far too large to emulate can be run in a moment.

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::ir::{BlockId, Exit, Fixed, Inst, Mbarrier, Op, Program, Reg};
use crate::opcode::{Arithmetic, Control, Effects, Operation, Traffic};
use crate::types::{Space, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slice {
    /// Every branch. It takes the whole kernel's path, unless that depends on the kernel's outputs.
    Path,
    /// The address of every load from global memory, with the same proviso.
    Loads,
    /// The address of every store to global memory, exactly. The values are meaningless.
    Stores,
}

/// An instruction: its block, and its index there. The exit follows the body.
type Position = (BlockId, usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    Address,
    Everything,
}

struct Slicer<'a> {
    program: &'a Program,
    slice: Slice,
    needs: Vec<Vec<Need>>,
    /// For each register, the instructions that write it and are not needed yet.
    writers: Vec<Vec<Position>>,
    /// For each block, the branches that decide whether it runs.
    controllers: Vec<Vec<BlockId>>,
    needed_spaces: Vec<Space>,
    queue: Vec<(Position, Need)>,
}

pub fn slice(program: &Program, slice: Slice) -> Program {
    if program.edits_tensor_maps && slice != Slice::Path {
        return program.clone();
    }
    // Waits matter only if what is asked for comes through shared memory. A path is one warp's, which
    // has nobody to wait for.
    let (sliced, needs_shared) = cut(&without_waits(program), slice);
    let has_waits = program.body().any(|inst| is_wait(&inst.op));
    if needs_shared && has_waits && slice != Slice::Path { cut(program, slice).0 } else { sliced }
}

fn is_wait(op: &Op) -> bool {
    matches!(op, Op::Mbarrier(Mbarrier::Test) | Op::Poll(_))
}

/// Every wait for an mbarrier or a [`crate::asynchronous::Condition`] is over at once.
fn without_waits(program: &Program) -> Program {
    let mut program = program.clone();
    let truth: Reg = program.registers;
    program.registers += 1;
    program.fixed.push((truth, Fixed::Constant(!0)));
    let body = program.blocks.iter_mut().flat_map(|block| &mut block.body);
    for inst in body.filter(|inst| is_wait(&inst.op)) {
        inst.op = Op::Arithmetic(Arithmetic::new(Operation::Move, Ty::B32));
        inst.uses = vec![truth];
    }
    program
}

/// Also gives whether the slice reads shared memory.
fn cut(program: &Program, slice: Slice) -> (Program, bool) {
    let joins = post_dominators(program);
    let mut slicer = Slicer {
        program,
        slice,
        needs: program
            .blocks
            .iter()
            .map(|block| vec![Need::Nothing; block.body.len() + 1])
            .collect(),
        writers: vec![Vec::new(); program.registers as usize],
        controllers: vec![Vec::new(); program.blocks.len()],
        needed_spaces: Vec::new(),
        queue: Vec::new(),
    };
    slicer.index(&joins);
    slicer.add_roots();
    while let Some((position, need)) = slicer.queue.pop() {
        slicer.require(position, need);
    }
    (rewrite(program, &slicer.needs, &joins), slicer.needed_spaces.contains(&Space::Shared))
}

/// For each block, the first that every path from it must reach. `None` is the function's end.
fn post_dominators(program: &Program) -> Vec<Option<BlockId>> {
    let end = program.blocks.len();
    let reversed = program.blocks.iter().enumerate().flat_map(|(index, block)| {
        let next = block.next.iter().copied().chain(block.next.is_empty().then_some(end));
        next.map(move |next| (next as u32, index as u32))
    });
    let graph = DiGraph::<(), ()>::from_edges(reversed.chain([(end as u32, end as u32)]));
    let tree = dominators::simple_fast(&graph, NodeIndex::new(end));
    let join = |block| tree.immediate_dominator(NodeIndex::new(block)).map(NodeIndex::index);
    (0..end).map(|block| join(block).filter(|&join| join != end)).collect()
}

impl Slicer<'_> {
    fn index(&mut self, joins: &[Option<BlockId>]) {
        for (index, block) in self.program.blocks.iter().enumerate() {
            for (at, (defs, _)) in block.operands().enumerate() {
                defs.iter().for_each(|&register| self.writers[register as usize].push((index, at)));
            }
            for &next in block.next.iter().filter(|_| block.next.len() > 1) {
                let chain = std::iter::successors(Some(next), |&block| joins[block]);
                chain
                    .take_while(|&block| Some(block) != joins[index])
                    .for_each(|block| self.controllers[block].push(index));
            }
            // Where the paths never meet again there is nowhere to skip to.
            if block.next.len() > 1 && joins[index].is_none() {
                self.queue.push(((index, block.body.len()), Need::Everything));
            }
        }
    }

    fn add_roots(&mut self) {
        let traffic = match self.slice {
            Slice::Path => None,
            Slice::Loads => Some(Traffic::Loads),
            Slice::Stores => Some(Traffic::Stores),
        };
        match traffic {
            Some(_) => self.queue_ops(Need::Address, |effects| effects.traffic == traffic),
            None => self.queue_exits(Control::Branches),
        }
        self.queue_exits(Control::Calls);
    }

    fn queue_ops(&mut self, need: Need, wanted: impl Fn(Effects) -> bool) {
        for (index, block) in self.program.blocks.iter().enumerate() {
            let matching =
                block.body.iter().enumerate().filter(|(_, inst)| wanted(inst.op.effects()));
            self.queue.extend(matching.map(|(at, _)| ((index, at), need)));
        }
    }

    fn queue_exits(&mut self, control: Control) {
        let matching = self
            .program
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.exit.op.effects().control == control);
        self.queue
            .extend(matching.map(|(index, block)| ((index, block.body.len()), Need::Everything)));
    }

    fn require(&mut self, (index, at): Position, need: Need) {
        if self.needs[index][at] >= need {
            return;
        }
        self.needs[index][at] = need;
        let blocks = &self.program.blocks;
        let branches = std::mem::take(&mut self.controllers[index]);
        self.queue.extend(
            branches
                .into_iter()
                .map(|branch| ((branch, blocks[branch].body.len()), Need::Everything)),
        );

        let inst = blocks[index].body.get(at);
        let uses = match inst {
            Some(inst) if drops_data(inst, need) => &inst.uses[..2],
            Some(inst) => &inst.uses,
            None => &blocks[index].exit.uses,
        };
        for &register in uses {
            let writers = std::mem::take(&mut self.writers[register as usize]);
            self.queue.extend(writers.into_iter().map(|position| (position, Need::Everything)));
        }
        if let Some(inst) = inst
            && need == Need::Everything
        {
            inst.op.effects().reads.iter().for_each(|space| self.require_space(space));
        }
    }

    /// Something needed is read from `space`, so all that writes it is needed too.
    fn require_space(&mut self, space: Space) {
        if self.needed_spaces.contains(&space)
            || (space == Space::Global && self.slice != Slice::Stores)
        {
            return;
        }
        self.needed_spaces.push(space);
        self.queue_ops(Need::Everything, |effects| effects.writes.contains(space));
        if space != Space::Local {
            self.queue_exits(Control::Synchronises);
        }
    }
}

/// Whether it is a store of which only the address is needed.
fn drops_data(inst: &Inst<Op>, need: Need) -> bool {
    let effects = inst.op.effects();
    need == Need::Address && effects.traffic == Some(Traffic::Stores) && effects.access.is_some()
}

fn rewrite(program: &Program, needs: &[Vec<Need>], joins: &[Option<BlockId>]) -> Program {
    let mut sliced = program.clone();
    let zero: Reg = sliced.registers;
    sliced.registers += 1;
    sliced.fixed.push((zero, Fixed::Constant(0)));
    for ((block, needs), join) in sliced.blocks.iter_mut().zip(needs).zip(joins) {
        if let (Need::Nothing, Some(join)) = (needs[block.body.len()], join) {
            block.exit = Inst::plain(Exit::Jump, block.exit.site);
            block.next = vec![*join];
        }
        let mut needs = needs.iter();
        block.body.retain_mut(|inst| {
            let need = *needs.next().expect("there is one for each instruction");
            if drops_data(inst, need) {
                inst.uses[2..].fill(zero);
            }
            if let Op::CopyBulk(copy) = &mut inst.op {
                copy.is_address_only = need == Need::Address;
            }
            need != Need::Nothing
        });
    }
    sliced
}
