//! Turns one kernel, and every function that it can call, from syntax into [`crate::ir`].
//!
//! An instruction that we lack, or that has a modifier which we would have to ignore, becomes an
//! [`Exit::Unsupported`]. It is reported only if a thread reaches it.
//!
//! A PTX instruction costs the fuel of the opcodes that it becomes here. So the decoder optimises
//! nothing: that is for the passes, which run once the blocks have been priced.

mod arithmetic;
mod bulk;
mod cluster;
mod compare;
mod control;
mod matrix;
mod memory;
mod modifiers;
mod operands;
mod symbols;
mod sync;
mod texture;
mod warpgroup;

use rustc_hash::FxHashMap;
use warpcamp_model::{Class, SlowCall};

use self::modifiers::Modifiers;
use self::symbols::{Frame, Names};
use crate::asynchronous::Condition;
use crate::ir::{Block, BlockId, Builtin, Exit, Fixed, Function, Inst, Op, Program, Reg, SiteId};
use crate::local::TaggedArrays;
use crate::shared::SharedLayout;
use crate::syntax::{self, Instruction, Operand, Statement, Unit};

pub use self::symbols::{function_address, lay_out};

pub struct Decoded {
    pub program: Program,
    pub sites: Vec<Site>,
    pub shared: SharedLayout,
    pub local_arrays: TaggedArrays,
}

/// One instruction of the PTX.
#[derive(Clone, Debug)]
pub struct Site {
    pub ptx_line: u32,
    /// As it is spelled, for messages.
    pub opcode: String,
    pub class: Class,
    pub origin: Option<usize>,
    /// The label of the block in which it starts.
    pub block: usize,
}

/// `None` means that the instruction is unsupported.
type Lowered = Option<()>;

struct Decoder<'a> {
    unit: &'a Unit,
    program: Program,
    sites: Vec<Site>,
    shared: SharedLayout,
    local_arrays: TaggedArrays,
    /// For each of the program's functions, its index in the unit.
    linked: Vec<usize>,
    fixed: FxHashMap<Fixed, Reg>,
    /// The module's names first, the innermost scope's last.
    scopes: Vec<Names<'a>>,
    frame: Frame,
    function: usize,
    current: BlockId,
    site: SiteId,
    /// The flag that `add.cc` sets.
    carry: Reg,
}

/// `kernel` is an index into the unit's functions.
pub fn decode(unit: &Unit, kernel: usize) -> Decoded {
    let mut decoder = Decoder {
        unit,
        program: Program {
            blocks: Vec::new(),
            functions: Vec::new(),
            fixed: Vec::new(),
            setup: Vec::new(),
            registers: 0,
            edits_tensor_maps: false,
        },
        sites: Vec::new(),
        shared: SharedLayout::default(),
        local_arrays: TaggedArrays::default(),
        linked: vec![kernel],
        fixed: FxHashMap::default(),
        scopes: vec![Names::default()],
        frame: Frame::default(),
        function: 0,
        current: 0,
        site: 0,
        carry: 0,
    };
    while let Some(&index) = decoder.linked.get(decoder.function) {
        decoder.decode_function(index);
        decoder.function += 1;
    }
    let Decoder { program, sites, shared, local_arrays, .. } = decoder;
    Decoded { program, sites, shared, local_arrays }
}

impl<'a> Decoder<'a> {
    fn decode_function(&mut self, index: usize) {
        let function: &'a syntax::Function = &self.unit.functions[index];
        let body = function.body.as_deref().unwrap_or_default();
        let entry = self.new_block();
        self.current = entry;
        self.carry = self.temporary();
        // Gives the blocks of an empty function a site to refer to.
        self.add_site(0, &function.name, None);

        self.scopes.push(Names::default());
        let (params, results) = self.declare_signature(function);
        self.decode_scope(body);
        self.scopes.pop();

        let frame_bytes = self.frame.bytes();
        self.program.functions.push(Function {
            entry,
            address: function_address(index),
            frame_bytes,
            params,
            results,
        });
    }

    fn decode_scope(&mut self, statements: &'a [Statement]) {
        self.scopes.push(Names::default());
        self.declare_labels(statements);
        for statement in statements {
            match statement {
                Statement::Scope(inner) => self.decode_scope(inner),
                Statement::Registers { ty, name, numbered } => {
                    self.declare_registers(name, *ty, *numbered)
                }
                Statement::Variable(variable) => self.declare_variable(variable),
                Statement::BranchTargets { .. } | Statement::VectorRegister { .. } => {}
                Statement::Label(name) => {
                    self.enter(self.label(name).expect("it was declared above"))
                }
                Statement::Instruction(instruction) => self.decode_instruction(instruction),
            }
        }
        self.scopes.pop();
    }

    fn decode_instruction(&mut self, instruction: &'a Instruction) {
        self.add_site(instruction.line, &instruction.opcode, instruction.origin);
        let block = self.current;
        let length = self.program.blocks[block].body.len();
        if let Some(class) = self.lower_guarded(instruction) {
            self.sites[self.site].class = self.slow_call().map_or(class, Class::SlowCall);
            return;
        }
        self.current = block;
        self.program.blocks[block].body.truncate(length);
        let unknown = instruction.operands.iter().find_map(|operand| self.unknown_name(operand));
        let what = match unknown {
            Some(name) => format!("{} {name}", instruction.opcode),
            None => instruction.opcode.clone(),
        };
        self.leave(Exit::Unsupported(what), Vec::new(), Vec::new());
    }

    /// If the instruction that has just been lowered is one.
    fn slow_call(&self) -> Option<SlowCall> {
        let body = &self.program.blocks[self.sites[self.site].block].body;
        let mut lowered = body.iter().rev().take_while(|inst| inst.site == self.site);
        lowered.find_map(|inst| match inst.op {
            Op::Builtin(Builtin::Printf) => Some(SlowCall::Printf),
            Op::Builtin(Builtin::Malloc) => Some(SlowCall::Malloc),
            Op::Builtin(Builtin::Free) => Some(SlowCall::Free),
            Op::Sleep => Some(SlowCall::Sleep),
            Op::Clock => Some(SlowCall::Clock),
            _ => None,
        })
    }

    fn lower_guarded(&mut self, instruction: &'a Instruction) -> Option<Class> {
        let (name, mut modifiers) = Modifiers::of(&instruction.opcode);
        let operands = &instruction.operands[..];
        let class = match &instruction.guard {
            None => self.lower(name, &mut modifiers, operands)?,
            Some(guard) if name == "bra" => {
                modifiers.take("uni");
                let [Operand::Name(label)] = operands else { return None };
                let target = self.label(label)?;
                let rest = self.new_block();
                self.branch(guard, target, rest)?;
                self.current = rest;
                Class::Other
            }
            Some(guard) => {
                let guarded = self.new_block();
                let rest = self.new_block();
                self.branch(guard, guarded, rest)?;
                self.current = guarded;
                self.sites[self.site].block = guarded;
                let class = self.lower(name, &mut modifiers, operands)?;
                self.enter(rest);
                class
            }
        };
        modifiers.are_used().then_some(class)
    }

    /// Lowers an instruction, and gives its class. Any that is not listed here may be arithmetic.
    fn lower(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let other = |lowered: Lowered| lowered.map(|()| Class::Other);
        match name {
            "setp" | "set" => other(self.compare(name, modifiers, operands)),
            "mov" => other(self.mov(modifiers, operands)),
            "add" if let Some(tag) = self.array_tag(operands) => {
                other(self.tagged_address(modifiers, operands, tag))
            }
            "cvta" => other(self.convert_address(modifiers, operands)),
            "isspacep" => other(self.test_space(modifiers, operands)),
            "st" | "red" if modifiers.take("async") => self.store_async(name, modifiers, operands),
            "ld" | "ldu" => self.load(modifiers, operands),
            "st" => self.store(modifiers, operands),
            "atom" | "red" => self.atomic(name, modifiers, operands),
            "tex" => self.fetch_texel(modifiers, operands).map(|()| Class::TextureFetch),
            "suld" | "sust" => other(self.surface(name, modifiers, operands)),
            "cp" => self.cp(modifiers, operands),
            "prefetch" | "prefetchu" | "applypriority" | "createpolicy" | "pmevent"
            | "griddepcontrol" => other(self.hint(name, modifiers, operands)),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" => {
                other(self.jump(name, modifiers, operands))
            }
            "call" => other(self.call(modifiers, operands)),
            "barrier" if modifiers.take("cluster") => other(self.cluster_barrier(modifiers)),
            "mapa" => other(self.map_address(modifiers, operands)),
            "getctarank" => other(self.rank_of_address(modifiers, operands)),
            "tensormap" => other(self.tensormap(modifiers, operands)),
            "wgmma" => self.wgmma(modifiers, operands),
            "setmaxnreg" => other(self.set_max_registers(modifiers, operands)),
            "bar" | "barrier" => self.barrier(name, modifiers, operands),
            "mbarrier" => self.mbarrier(modifiers, operands).map(|()| Class::Mbarrier),
            "membar" | "fence" => other(self.fence(modifiers)),
            "shfl" => self.collective(name, modifiers, operands).map(|()| Class::Shuffle),
            "vote" | "match" | "redux" | "elect" => {
                other(self.collective(name, modifiers, operands))
            }
            "activemask" | "nanosleep" => other(self.warp_state(name, modifiers, operands)),
            "mma" => self.mma(modifiers, operands),
            "wmma" => self.wmma(modifiers, operands),
            "ldmatrix" => self.move_matrix(name, modifiers, operands).map(|()| Class::Memory),
            "stmatrix" | "movmatrix" => other(self.move_matrix(name, modifiers, operands)),
            _ => self.arithmetic(name, modifiers, operands),
        }
    }

    fn add_site(&mut self, ptx_line: u32, opcode: &str, origin: Option<usize>) {
        self.site = self.sites.len();
        self.sites.push(Site {
            ptx_line,
            opcode: opcode.into(),
            class: Class::Other,
            origin,
            block: self.current,
        });
    }

    /// A block that returns, until it is given another exit.
    fn new_block(&mut self) -> BlockId {
        let label = self.program.blocks.len();
        let exit = Inst::plain(self.return_exit(), self.site);
        self.program.blocks.push(Block {
            body: Vec::new(),
            exit,
            next: Vec::new(),
            function: self.function,
            label,
        });
        label
    }

    fn return_exit(&self) -> Exit {
        if self.function == 0 { Exit::Finish } else { Exit::Return }
    }

    fn push(&mut self, op: Op, defs: Vec<Reg>, uses: Vec<Reg>) {
        self.program.blocks[self.current].body.push(Inst { op, defs, uses, site: self.site });
    }

    fn end_block(&mut self, op: Exit, defs: Vec<Reg>, uses: Vec<Reg>, next: Vec<BlockId>) {
        let block = &mut self.program.blocks[self.current];
        block.exit = Inst { op, defs, uses, site: self.site };
        block.next = next;
    }

    /// Falls through into `block`.
    fn enter(&mut self, block: BlockId) {
        self.end_block(Exit::Jump, Vec::new(), Vec::new(), vec![block]);
        self.current = block;
    }

    /// Ends the block with an exit that comes back to the next instruction.
    fn pause(&mut self, op: Exit, defs: Vec<Reg>, uses: Vec<Reg>) {
        let rest = self.new_block();
        self.end_block(op, defs, uses, vec![rest]);
        self.current = rest;
    }

    /// A loop that polls, so that the warp yields to those which it waits for.
    fn wait_until(&mut self, condition: Condition) {
        let poll = self.new_block();
        self.enter(poll);
        let holds = self.temporary();
        self.push(Op::Poll(condition), vec![holds], Vec::new());
        let rest = self.new_block();
        self.end_block(Exit::Branch, Vec::new(), vec![holds], vec![rest, poll]);
        self.current = rest;
    }

    /// Ends the block with an exit that does not come back.
    fn leave(&mut self, op: Exit, uses: Vec<Reg>, next: Vec<BlockId>) {
        self.end_block(op, Vec::new(), uses, next);
        self.current = self.new_block();
    }

    fn branch(&mut self, guard: &'a Operand, taken: BlockId, otherwise: BlockId) -> Lowered {
        let (name, next) = match guard {
            Operand::Name(name) => (name, vec![taken, otherwise]),
            Operand::Not(name) => (name, vec![otherwise, taken]),
            _ => return None,
        };
        let predicate = self.register(name)?[0];
        self.end_block(Exit::Branch, Vec::new(), vec![predicate], next);
        Some(())
    }
}
