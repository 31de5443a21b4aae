//! The part that each read of memory plays in synchronising threads, judged by where its value goes.
//!
//! PTX spells a poll of a volatile flag and the read in a volatile `*total += x` alike. The race
//! detector has to accept the first and report the second, and so needs to know which is which.

use rustc_hash::FxHashSet;
use warpcamp_diagnostics::Location;

use super::Loop;
use super::waits::varying_registers;
use crate::ir::{Block, BlockId, Collective, Exit, Fixed, Inst, Op, Program, Reg, Semantics};
use crate::opcode::{AtomicOperation, Control, Operation};
use crate::types::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// None of the others.
    Data,
    /// An atomic whose old value is dropped, so that its thread learns nothing from it.
    Reduction,
    /// A read that a loop repeats until another thread has changed the word.
    Poll,
    /// A poll that is an exchange or a compare-and-swap.
    Lock,
    /// A read that is only compared, such as that of a flag which says to stop early.
    Test,
    /// An increment whose old value tells a block whether it is the last to finish.
    Ticket,
    /// The load that begins a compare-and-swap loop, which does no harm if it is stale.
    Guess,
    /// `ldmatrix`, `wmma.store` or their kin: one access by the whole warp, at which its lanes meet.
    MatrixMove,
}

/// How a kernel's threads synchronise, besides by `__syncthreads()` and whole warps.
pub struct Synchronisation {
    /// For each site.
    pub roles: Vec<Role>,
    /// Whether any thread may learn something from a volatile or an atomic read.
    pub reads_flags: bool,
    /// Whether it can order some threads of a warp, a block or the grid without the rest.
    pub orders_subsets: bool,
}

/// Where a value goes.
#[derive(Default)]
struct Uses {
    /// The registers that depend on it.
    registers: FxHashSet<Reg>,
    /// The blocks whose branch depends on it.
    branches: Vec<BlockId>,
    /// It reaches anything but arithmetic.
    has_effect: bool,
    is_compared: bool,
    /// It, and not only the outcome of a comparison, goes to an address or to global memory.
    is_data: bool,
    /// The same, for a store to shared memory.
    is_shared: bool,
}

struct Analysis<'a> {
    program: &'a Program,
    loops: &'a [Loop],
    /// For each register, the instructions that read it: a block, and an index in it. The exit
    /// follows the body.
    readers: Vec<Vec<(BlockId, usize)>>,
}

/// `loops` are those of the ordered `program`, and `locations` those of its sites.
pub fn synchronisation(
    program: &Program,
    loops: &[Loop],
    locations: &[Option<Location>],
) -> Synchronisation {
    let mut roles = vec![Role::Data; locations.len()];
    let reads: Vec<_> = (program.blocks.iter().enumerate())
        .flat_map(|(index, block)| block.body.iter().map(move |inst| (index, inst)))
        .filter(|(_, inst)| is_strong_read(inst))
        .collect();
    if !reads.is_empty() {
        Analysis::new(program, loops).assign_roles(&reads, locations, &mut roles);
    }
    mark_guesses(program, &mut roles);
    mark_matrix_moves(program, &mut roles);
    let reads_flag = |&(_, inst): &(BlockId, &Inst<Op>)| match roles[inst.site] {
        Role::Reduction => false,
        Role::Data => !is_volatile(inst),
        _ => true,
    };
    let reads_flags = reads.iter().any(reads_flag);
    Synchronisation { roles, reads_flags, orders_subsets: orders_subsets(program) }
}

impl<'a> Analysis<'a> {
    fn new(program: &'a Program, loops: &'a [Loop]) -> Self {
        let mut readers = vec![Vec::new(); program.registers as usize];
        for (index, block) in program.blocks.iter().enumerate() {
            for (at, (_, uses)) in block.operands().enumerate() {
                uses.iter().for_each(|&register| readers[register as usize].push((index, at)));
            }
        }
        Self { program, loops, readers }
    }

    fn assign_roles(
        &self,
        reads: &[(BlockId, &Inst<Op>)],
        locations: &[Option<Location>],
        roles: &mut [Role],
    ) {
        let mut polls = Vec::new();
        let mut other_tests = Vec::new();
        for &(block, inst) in reads {
            let uses = self.follow(inst);
            roles[inst.site] = self.role(block, inst, &uses);
            if matches!(roles[inst.site], Role::Poll | Role::Lock) {
                polls.push(inst);
            } else if !uses.branches.is_empty() {
                other_tests.push(inst);
            }
        }
        // A loop's first test often stands before it, copied there by its author or the compiler.
        for inst in other_tests {
            let is_repeated_by = |poll: &&&Inst<Op>| {
                let is_at_same_place = locations[poll.site] == locations[inst.site]
                    || address_of(poll) == address_of(inst);
                is_at_same_place && operation_of(poll) == operation_of(inst)
            };
            if let Some(poll) = polls.iter().find(is_repeated_by) {
                roles[inst.site] = roles[poll.site];
            }
        }
    }

    fn role(&self, block: BlockId, inst: &Inst<Op>, uses: &Uses) -> Role {
        use AtomicOperation::{Add, CompareAndSwap, Decrement, Exchange, Increment, Max, Or};
        let mut loops = self.loops.iter().filter(|range| range.contains(&block));
        let Some(operation) = operation_of(inst) else {
            if loops.clone().any(|range| self.waits_in(range, inst, uses)) {
                return Role::Poll;
            }
            // One thread of a block may poll, and tell the others through shared memory.
            let is_data = uses.is_data
                || (uses.is_shared && !loops.any(|range| self.is_repeated_in(range, inst)));
            return if is_data { Role::Data } else { Role::Test };
        };
        if !uses.has_effect {
            return Role::Reduction;
        }
        let operands = || inst.uses[2..].iter().map(|&register| self.constant(register));
        let only_reads =
            matches!(operation, Add | Or | Max) && operands().all(|value| value == Some(0));
        let is_retried = loops.any(|range| {
            uses.branches.iter().any(|branch| range.contains(branch))
                && self.is_repeated_in(range, inst)
        });
        match operation {
            _ if only_reads && is_retried => Role::Poll,
            _ if only_reads => Role::Test,
            Add | Increment | Decrement if uses.is_compared => Role::Ticket,
            // One thread may draw it, and show it to the others in shared memory.
            Add if uses.is_shared && operands().all(|value| value == Some(1)) => Role::Ticket,
            Increment | Decrement if uses.is_shared => Role::Ticket,
            Add | Increment | Decrement => Role::Data,
            CompareAndSwap | Exchange if is_retried => Role::Lock,
            _ if is_retried => Role::Poll,
            _ if !uses.is_data && operands().all(|value| value.is_some()) => Role::Test,
            _ => Role::Data,
        }
    }

    /// Whether the loop goes round until this load gives a value that it is waiting for.
    fn waits_in(&self, range: &Loop, load: &Inst<Op>, uses: &Uses) -> bool {
        let blocks = &self.program.blocks[range.clone()];
        let mut branches = uses.branches.iter().filter(|branch| range.contains(branch)).peekable();
        // Where a whole block goes round in step, it is its barriers that must order the load.
        if branches.peek().is_none() || blocks.iter().any(ends_in_barrier) {
            return false;
        }
        let leaves = |&branch: &BlockId| {
            self.program.blocks[branch].next.iter().any(|next| !range.contains(next))
        };
        let decides_exit = branches.any(leaves);
        if decides_exit && address_of(load).is_some_and(|(space, ..)| space != Space::Shared) {
            return true;
        }
        // A loop's bound is compared with its counter, and a flag with something that stays put.
        let varying = varying_registers(blocks);
        let depends = |register: &Reg| uses.registers.contains(register);
        let is_compared_with_invariants = (blocks.iter().flat_map(|block| &block.body))
            .filter(|inst| is_comparison(inst) && inst.uses.iter().any(depends))
            .flat_map(|inst| &inst.uses)
            .all(|register| depends(register) || !varying.contains(register));
        is_compared_with_invariants
            && self.is_repeated_in(range, load)
            && (decides_exit || !(uses.is_data || uses.is_shared))
    }

    /// Whether it has the same address and operands in each iteration.
    fn is_repeated_in(&self, range: &Loop, inst: &Inst<Op>) -> bool {
        let varying = varying_registers(&self.program.blocks[range.clone()]);
        !inst.uses.iter().any(|register| varying.contains(register))
    }

    /// Its value, if it is a constant or a copy of one.
    fn constant(&self, register: Reg) -> Option<u32> {
        let mut writers = self.program.body().filter(|inst| inst.defs.contains(&register));
        let source = match [writers.next(), writers.next()] {
            [Some(Inst { op: Op::Arithmetic(opcode), uses, .. }), None] if opcode.is_copy() => {
                *uses.first()?
            }
            _ => register,
        };
        self.program.fixed.iter().find_map(|&(fixed, value)| match value {
            Fixed::Constant(value) if fixed == source => Some(value),
            _ => None,
        })
    }

    /// Follows what `read` gives through registers, in whatever order the instructions run.
    fn follow(&self, read: &Inst<Op>) -> Uses {
        let mut uses = Uses::default();
        // Each register, with whether it holds more of the value than a comparison's outcome.
        let mut queue: Vec<_> = read.defs.iter().map(|&register| (register, true)).collect();
        let mut seen = FxHashSet::default();
        while let Some((register, is_value)) = queue.pop() {
            if !seen.insert((register, is_value)) {
                continue;
            }
            uses.registers.insert(register);
            for &(index, at) in &self.readers[register as usize] {
                let block = &self.program.blocks[index];
                let inst = block.body.get(at);
                uses.has_effect |= !inst.is_some_and(|inst| matches!(inst.op, Op::Arithmetic(_)));
                let Some(inst) = inst else {
                    if block.exit.op.effects().control == Control::Branches {
                        uses.branches.push(index);
                    }
                    queue.extend(block.exit.defs.iter().map(|&result| (result, is_value)));
                    continue;
                };
                match inst.op {
                    Op::Arithmetic(_) => {
                        uses.is_compared |= is_comparison(inst);
                        let is_value = is_value && !is_comparison(inst);
                        queue.extend(inst.defs.iter().map(|&result| (result, is_value)));
                    }
                    // This is how a function returns it, perhaps to a loop.
                    Op::Store(access) if access.space == Space::Local => {}
                    Op::Store(access) if access.space == Space::Shared => {
                        uses.is_shared |= is_value
                    }
                    _ => uses.is_data |= is_value,
                }
            }
        }
        uses
    }
}

fn mark_guesses(program: &Program, roles: &mut [Role]) {
    let swaps =
        program.body().filter(|inst| operation_of(inst) == Some(AtomicOperation::CompareAndSwap));
    let mut guesses: Vec<_> = swaps.map(|inst| inst.uses[2]).collect();
    let mut seen = FxHashSet::default();
    while let Some(register) = guesses.pop() {
        if !seen.insert(register) {
            continue;
        }
        for inst in program.body().filter(|inst| inst.defs.contains(&register)) {
            match inst.op {
                Op::Arithmetic(_) => guesses.extend(&inst.uses),
                Op::Load(_) if roles[inst.site] != Role::Poll => roles[inst.site] = Role::Guess,
                _ => {}
            }
        }
    }
}

fn mark_matrix_moves(program: &Program, roles: &mut [Role]) {
    let exits = program.blocks.iter().map(|block| &block.exit);
    let collectives = exits.filter(|exit| matches!(exit.op, Exit::Collective(_)));
    let collectives: FxHashSet<_> = collectives.map(|exit| exit.site).collect();
    for inst in program.body().filter(|inst| collectives.contains(&inst.site)) {
        if matches!(inst.op, Op::Load(_) | Op::Store(_)) {
            roles[inst.site] = Role::MatrixMove;
        }
    }
}

fn orders_subsets(program: &Program) -> bool {
    let is = |register, value| program.fixed.contains(&(register, Fixed::Constant(value)));
    let releases = |inst: &Inst<Op>| {
        matches!(inst.op, Op::Fence(_) | Op::Mbarrier(_) | Op::Poll(_))
            || inst.op.effects().access.is_some_and(|access| access.releases)
    };
    let is_partial = |Block { exit, .. }: &Block| match exit.op {
        Exit::Barrier(_) => !is(exit.uses[1], 0),
        Exit::Collective(Collective::Sync) => !is(exit.uses[0], !0),
        _ => false,
    };
    program.body().any(releases) || program.blocks.iter().any(is_partial)
}

fn is_strong_read(inst: &Inst<Op>) -> bool {
    matches!(inst.op, Op::Load(access) | Op::Atomic(access, _) if access.scope.is_some())
}

fn is_volatile(inst: &Inst<Op>) -> bool {
    matches!(inst.op, Op::Load(access) if access.semantics == Semantics::Volatile)
}

fn is_comparison(inst: &Inst<Op>) -> bool {
    matches!(inst.op, Op::Arithmetic(opcode) if opcode.operation == Operation::Compare)
}

fn ends_in_barrier(block: &Block) -> bool {
    matches!(block.exit.op, Exit::Barrier(_))
}

/// `None` unless it is an atomic.
fn operation_of(inst: &Inst<Op>) -> Option<AtomicOperation> {
    let Op::Atomic(_, update) = inst.op else { return None };
    Some(update.operation)
}

fn address_of(inst: &Inst<Op>) -> Option<(Space, &[Reg], i64)> {
    let access = inst.op.effects().access?;
    Some((access.space, &inst.uses[..2], access.offset))
}
