//! The form in which a program runs: registers allocated, and like instructions fused into runs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use warpcamp_ptx::fuel::Fuel;
use warpcamp_ptx::ir::{
    Access, Barrier, Block, BlockId, Collective, Exit, Fixed, Function, Inst, Op, Program, Reg,
    Semantics, SiteId,
};
use warpcamp_ptx::opcode::{Arithmetic, Update};
use warpcamp_ptx::passes::{self, Loop, Slots};

use crate::alu::{Alu, Slot};
use crate::native::Variants;

/// Compiling one instruction takes about as long as interpreting this much fuel.
const FUEL_TO_COMPILE: Fuel = 200;

/// How a program is made ready to run. Its results and its fuel are the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Translation {
    /// It is interpreted until it has run long enough to be worth [compiling](crate::native).
    Fast,
    /// It is compiled at once.
    Compiled,
    /// Each opcode runs where it stands, by its meaning in the table, and checks its own addresses.
    Literal,
    /// With the steps that a [`crate::Watch`] needs.
    Watched,
}

pub struct Code {
    pub blocks: Vec<CodeBlock>,
    pub functions: Vec<(Function, Slots)>,
    pub fixed: Vec<(Reg, Fixed)>,
    /// What a warp runs once, before its first block.
    pub setup: Vec<(Alu, Vec<Slot>)>,
    pub slots: usize,
    /// One more than the highest label.
    pub labels: usize,
    /// How many loads and stores it has.
    pub transfers: usize,
    pub translation: Translation,
    pub native: Variants,
    /// By the launches that have ended.
    pub spent: AtomicU64,
    /// Whether any block polls, and whether any ends at a `__syncthreads()`.
    pub polls: bool,
    pub syncs: bool,
    /// Loops that do nothing but wait for another thread.
    pub spin_loops: Vec<Loop>,
}

pub struct CodeBlock {
    pub steps: Vec<Step>,
    pub flow: Flow,
    pub exit: Inst<Exit>,
    /// The exit with its slots, if it is an `mma` that has vector code.
    pub product: Option<(Alu, Vec<Slot>)>,
    pub next: Vec<BlockId>,
    pub function: usize,
    pub label: usize,
    pub fuel: Fuel,
    /// The fuel of the block as it was before slicing.
    pub weight: Fuel,
    pub polls: bool,
    pub has_volatile_store: bool,
}

/// The commonest exits, with all that they need in line.
#[derive(Clone, Copy)]
pub enum Flow {
    Jump(BlockId),
    Branch {
        predicate: Slot,
        next: [BlockId; 2],
    },
    /// `__syncthreads()`
    Sync,
    Other,
}

#[repr(u8)]
pub enum Step {
    Alu(AluRun),
    Load(Transfer),
    Store(Transfer),
    Other(Box<Inst<Op>>),
    Watched(Box<Watched>),
}

/// Instructions that one call computes.
pub struct AluRun {
    pub alu: Alu,
    pub slots: Vec<Slot>,
    pub sites: Vec<SiteId>,
    /// Empty for a move between lanes.
    pub opcodes: Vec<Arithmetic>,
}

pub enum Watched {
    /// One whose result is a float.
    Arithmetic(Inst<Arithmetic>, Alu, Vec<Slot>),
    /// It only notes the store or the atomic that is the next step.
    Write(Inst<Op>, Access),
    FloatAtomic(Inst<Op>, Access, Update),
}

/// A load or a store, with its operands in line.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub access: Access,
    pub site: SiteId,
    pub address: [Slot; 2],
    pub data: [Slot; 8],
    /// Among those of its code, in their order.
    pub number: usize,
}

impl Code {
    /// `program` is in order, with these `loops`. `whole` is the code that it was sliced from, if it
    /// was. `None` if it needs more slots than there are.
    pub fn new(
        program: &Program,
        loops: &[Loop],
        translation: Translation,
        whole: Option<&Self>,
    ) -> Option<Self> {
        let mut allocated = program.clone();
        if translation.optimises() {
            passes::hoist(&mut allocated);
            passes::gather_loads(&mut allocated);
        }
        let slots = passes::allocate(&mut allocated);
        Slot::try_from(allocated.registers).ok()?;

        let labels = program.blocks.iter().map(|block| block.label + 1).max()?;
        let labels = labels.max(whole.map_or(0, |whole| whole.labels));
        let mut weights = vec![None; labels];
        for block in whole.iter().flat_map(|code| &code.blocks) {
            weights[block.label] = Some(block.fuel);
        }
        let mut transfers = 0;
        let translate = |(block, decoded): (Block, &Block)| {
            // The price is that of the block as it was decoded, whatever the passes have saved.
            let fuel = decoded.fuel();
            CodeBlock {
                flow: Flow::new(&block, &allocated.fixed),
                polls: block.body.iter().any(|inst| inst.op.effects().polls()),
                has_volatile_store: block.body.iter().any(is_volatile_store),
                product: product(&block.exit).filter(|_| translation.optimises()),
                steps: steps(block.body, translation, &mut transfers),
                exit: block.exit,
                next: block.next,
                function: block.function,
                label: block.label,
                fuel,
                weight: weights[block.label].unwrap_or(fuel),
            }
        };
        let set_up = |inst: &Inst<Arithmetic>| (Alu::new(&inst.op), slots_of(inst).collect());
        let blocks: Vec<_> =
            allocated.blocks.into_iter().zip(&program.blocks).map(translate).collect();
        Some(Self {
            spin_loops: passes::spin_loops(program, loops),
            polls: blocks.iter().any(|block| block.polls),
            syncs: blocks.iter().any(|block| matches!(block.flow, Flow::Sync)),
            blocks,
            setup: allocated.setup.iter().map(set_up).collect(),
            functions: allocated.functions.into_iter().zip(slots).collect(),
            fixed: allocated.fixed,
            slots: allocated.registers as usize + 1,
            labels,
            transfers,
            translation,
            native: Variants::default(),
            spent: AtomicU64::new(0),
        })
    }

    /// The last, in which machine code finds the lanes that it runs.
    #[inline(always)]
    pub fn mask_slot(&self) -> Slot {
        (self.slots - 1) as Slot
    }

    /// The fuel that a host thread spends before it compiles this, if it ever does.
    pub fn compiles_at(&self) -> Option<Fuel> {
        let steps = self.blocks.iter().flat_map(|block| &block.steps);
        let instructions = steps.map(|step| match step {
            Step::Alu(run) => run.sites.len() as Fuel,
            _ => 1,
        });
        match self.translation {
            Translation::Fast => {
                let cost = FUEL_TO_COMPILE * instructions.sum::<Fuel>();
                // Earlier launches count too, but this one must first fill its inline caches.
                Some(cost.saturating_sub(self.spent.load(Relaxed)).max(cost / 8))
            }
            Translation::Compiled => Some(0),
            Translation::Literal | Translation::Watched => None,
        }
    }

    /// Lets each jump pass over the empty blocks that it leads to, and take on their weight. Each
    /// `mma` ends a block, so a slice that drops them is left with hundreds of those in a row.
    pub fn skip_empty_blocks(&mut self) {
        for index in (0..self.blocks.len()).rev() {
            if let Flow::Jump(next) = self.blocks[index].flow
                && let CodeBlock { flow: Flow::Jump(after), weight, ref steps, .. } =
                    self.blocks[next]
                && steps.is_empty()
                && index < next
                && next < after
            {
                let block = &mut self.blocks[index];
                block.flow = Flow::Jump(after);
                block.next = vec![after];
                block.weight += weight;
            }
        }
    }
}

impl Translation {
    pub fn optimises(self) -> bool {
        matches!(self, Self::Fast | Self::Compiled)
    }
}

impl AluRun {
    fn new(alu: Alu, inst: &Inst<Op>, opcodes: Vec<Arithmetic>) -> Self {
        Self { alu, slots: slots_of(inst).collect(), sites: vec![inst.site], opcodes }
    }

    /// The outputs and the inputs of each.
    pub fn instructions(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&[Slot], &[Slot])> + ExactSizeIterator {
        let each = self.slots.chunks(self.alu.outputs + self.alu.inputs);
        each.map(|slots| slots.split_at(self.alu.outputs))
    }
}

impl Flow {
    fn new(Block { exit, next, .. }: &Block, fixed: &[(Reg, Fixed)]) -> Self {
        let is_zero = |&slot: &Reg| fixed.contains(&(slot, Fixed::Constant(0)));
        match exit.op {
            Exit::Jump => Self::Jump(next[0]),
            Exit::Branch => {
                Self::Branch { predicate: exit.uses[0] as Slot, next: [next[0], next[1]] }
            }
            Exit::Barrier(Barrier::Sync) if exit.uses[..2].iter().all(is_zero) => Self::Sync,
            _ => Self::Other,
        }
    }
}

fn product(exit: &Inst<Exit>) -> Option<(Alu, Vec<Slot>)> {
    let Exit::Collective(Collective::Mma(mma)) = exit.op else { return None };
    let alu = Alu::product(mma)?;
    // The first that it reads is its mask.
    let registers = exit.defs.get(..alu.outputs)?.iter().chain(&exit.uses[1..]);
    Some((alu, registers.map(|&register| register as Slot).collect()))
}

/// `transfers` counts the loads and stores.
fn steps(body: Vec<Inst<Op>>, translation: Translation, transfers: &mut usize) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut transfer = |access, inst: &Inst<Op>, data: &[Reg]| {
        *transfers += 1;
        Transfer::new(access, inst, data, *transfers - 1)
    };
    for inst in body {
        if translation == Translation::Watched
            && let Some(watched) = Watched::of(&inst)
        {
            let is_whole_step = !matches!(watched, Watched::Write(..));
            steps.push(Step::Watched(Box::new(watched)));
            if is_whole_step {
                continue;
            }
        }
        let step = match inst.op {
            Op::Arithmetic(opcode) => {
                let alu = match translation {
                    Translation::Literal => Alu::literal(&opcode),
                    _ => Alu::new(&opcode),
                };
                if let Some(Step::Alu(run)) = steps.last_mut()
                    && alu.same_as(&run.alu)
                {
                    run.slots.extend(slots_of(&inst));
                    run.sites.push(inst.site);
                    run.opcodes.push(opcode);
                    continue;
                }
                Step::Alu(AluRun::new(alu, &inst, vec![opcode]))
            }
            Op::MoveTile(tile_move) => {
                Step::Alu(AluRun::new(Alu::tile_move(tile_move), &inst, Vec::new()))
            }
            Op::Load(access) => Step::Load(transfer(access, &inst, &inst.defs)),
            Op::Store(access) => Step::Store(transfer(access, &inst, &inst.uses[2..])),
            _ => Step::Other(Box::new(inst)),
        };
        steps.push(step);
    }
    steps
}

impl Watched {
    fn of(inst: &Inst<Op>) -> Option<Self> {
        match inst.op {
            Op::Arithmetic(op) if op.result_type().is_float() && !op.is_copy() => {
                let Inst { defs, uses, site, .. } = inst.clone();
                let slots = slots_of(inst).collect();
                Some(Self::Arithmetic(Inst { op, defs, uses, site }, Alu::new(&op), slots))
            }
            Op::Atomic(access, update) if update.ty.is_float() && !access.swaps => {
                Some(Self::FloatAtomic(inst.clone(), access, update))
            }
            Op::Store(access) | Op::Atomic(access, _) => Some(Self::Write(inst.clone(), access)),
            _ => None,
        }
    }
}

impl Transfer {
    fn new(access: Access, inst: &Inst<Op>, data: &[Reg], number: usize) -> Self {
        Self {
            access,
            site: inst.site,
            number,
            address: [inst.uses[0] as Slot, inst.uses[1] as Slot],
            data: std::array::from_fn(|index| {
                data.get(index).map_or(0, |&register| register as Slot)
            }),
        }
    }

    /// The registers that it loads or stores.
    pub fn words(&self) -> &[Slot] {
        &self.data[..self.access.words()]
    }
}

fn is_volatile_store(inst: &Inst<Op>) -> bool {
    matches!(inst.op, Op::Store(access) if access.semantics == Semantics::Volatile)
}

fn slots_of<T>(inst: &Inst<T>) -> impl Iterator<Item = Slot> {
    inst.defs.iter().chain(&inst.uses).map(|&register| register as Slot)
}
