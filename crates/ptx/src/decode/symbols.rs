//! What names mean: registers, labels, variables and special registers.

use rustc_hash::FxHashMap;

use super::{Decoder, Lowered, Modifiers};
use crate::ir::{BlockId, Fixed, FrameSpan, Reg, Special};
use crate::syntax::{Function, Number, Operand, Statement, Variable};
use crate::types::{Space, Ty};

/// Far more than a GPU allows, and small enough that sums of sizes cannot overflow.
const MAX_FRAME: u64 = 1 << 28;

#[derive(Default)]
pub struct Names<'a> {
    symbols: FxHashMap<&'a str, Symbol<'a>>,
    /// `%r` for `%r<40>`. Its members become symbols as they are used.
    families: FxHashMap<&'a str, Ty>,
}

#[derive(Clone, Copy)]
pub enum Symbol<'a> {
    Register {
        first: Reg,
        ty: Ty,
    },
    Label(BlockId),
    Targets(&'a [String]),
    /// A local variable, or a parameter of a device function or of a call.
    Frame(FrameSpan),
    KernelParam(u32),
    Shared(u32),
    DynamicShared,
    /// An index into the unit's variables.
    Module(usize),
    Function(usize),
}

/// Parameters lie below the locals, so that running off a local array leaves the frame.
#[derive(Default)]
pub struct Frame {
    params_end: u32,
    locals_end: u32,
}

impl Frame {
    pub fn bytes(&self) -> u32 {
        self.locals_end
    }
}

/// Places `variable` at or after `end`, and moves `end` past it.
pub fn lay_out(end: &mut u32, variable: &Variable) -> FrameSpan {
    let offset = u64::from(*end).next_multiple_of(variable.align.into()).min(MAX_FRAME);
    let bytes = variable.bytes.min(MAX_FRAME - offset);
    *end = (offset + bytes) as u32;
    FrameSpan { offset: offset as u32, bytes: bytes as u32 }
}

/// What a pointer to the unit's function of this index holds.
pub fn function_address(index: usize) -> u64 {
    (index as u64 + 1) << 4
}

fn lay_out_call_params(end: &mut u32, statements: &[Statement]) {
    for statement in statements {
        match statement {
            Statement::Scope(inner) => lay_out_call_params(end, inner),
            Statement::Variable(variable) if variable.space == Space::Param => {
                lay_out(end, variable);
            }
            _ => {}
        }
    }
}

impl<'a> Decoder<'a> {
    fn declare(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.scopes.last_mut().expect("the module's scope stays").symbols.insert(name, symbol);
    }

    /// Starts the function's frame, and gives where its parameters and results are in it.
    pub(super) fn declare_signature(
        &mut self,
        function: &'a Function,
    ) -> (Vec<FrameSpan>, Vec<FrameSpan>) {
        let mut end = 0;
        let [params, results] = [&function.params, &function.results].map(|variables| {
            let declare = |variable: &'a Variable| {
                let span = lay_out(&mut end, variable);
                let symbol = if function.is_kernel {
                    Symbol::KernelParam(span.offset)
                } else {
                    Symbol::Frame(span)
                };
                self.declare(&variable.name, symbol);
                span
            };
            variables.iter().map(declare).collect()
        });
        let params_end = if function.is_kernel { 0 } else { end };
        self.frame = Frame { params_end, locals_end: params_end };
        lay_out_call_params(
            &mut self.frame.locals_end,
            function.body.as_deref().unwrap_or_default(),
        );
        (params, results)
    }

    pub(super) fn declare_labels(&mut self, statements: &'a [Statement]) {
        for statement in statements {
            match statement {
                Statement::Label(name) => {
                    let block = self.new_block();
                    self.declare(name, Symbol::Label(block));
                }
                Statement::BranchTargets { name, labels } => {
                    self.declare(name, Symbol::Targets(labels))
                }
                _ => {}
            }
        }
    }

    pub(super) fn declare_registers(&mut self, name: &'a str, ty: Ty, numbered: bool) {
        if numbered {
            self.scopes.last_mut().expect("the module's scope stays").families.insert(name, ty);
        } else if self.label(name).is_none() {
            let symbol = self.new_register(ty);
            self.declare(name, symbol);
        }
    }

    pub(super) fn declare_variable(&mut self, variable: &'a Variable) {
        let symbol = match variable.space {
            Space::Param => Symbol::Frame(lay_out(&mut self.frame.params_end, variable)),
            Space::Local => Symbol::Frame(lay_out(&mut self.frame.locals_end, variable)),
            Space::Shared => self.place_shared(variable),
            _ => return,
        };
        if self.label(&variable.name).is_none() {
            self.declare(&variable.name, symbol);
        }
    }

    /// If these are the operands of an `add` that takes the address of a local array. The compiler
    /// writes that as the stack pointer plus the array's start, and adds any index afterwards.
    pub(super) fn array_tag(&mut self, operands: &[Operand]) -> Option<u32> {
        let [_, Operand::Name(base), Operand::Number(Number::Int(start))] = operands else {
            return None;
        };
        if base != "%SP" && base != "%SPL" {
            return None;
        }
        let unit = self.unit;
        let starting = unit.local_arrays.iter().filter(|array| i64::from(array.offset) == *start);
        let in_frame = starting.filter_map(|array| match self.declared(&array.depot)? {
            Symbol::Frame(depot) => Some((array, depot)),
            _ => None,
        });
        let (array, depot) = in_frame.max_by_key(|(array, _)| array.bytes)?;
        let span =
            FrameSpan { offset: depot.offset.checked_add(array.offset)?, bytes: array.bytes };
        let fits = array.offset.checked_add(array.bytes)? <= depot.bytes;
        if !fits {
            return None;
        }
        self.local_arrays.tag(&array.name, self.function, span)
    }

    pub(super) fn tagged_address(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
        tag: u32,
    ) -> Lowered {
        let [to, base, Operand::Number(Number::Int(start))] = operands else { return None };
        let ty = modifiers.integer_ty()?;
        let to = self.target(to, ty.words())?;
        let base = self.source(base, ty)?;
        let address = self.displaced(base, start + i64::from(tag))?;
        self.copy(&to, &address)
    }

    fn place_shared(&mut self, variable: &Variable) -> Symbol<'a> {
        self.shared.add(variable).map_or(Symbol::DynamicShared, Symbol::Shared)
    }

    fn new_register(&mut self, ty: Ty) -> Symbol<'a> {
        let first = self.program.registers;
        self.program.registers += ty.words() as u32;
        Symbol::Register { first, ty }
    }

    fn declared(&self, name: &str) -> Option<Symbol<'a>> {
        self.scopes.iter().rev().find_map(|names| names.symbols.get(name).copied())
    }

    pub(super) fn symbol(&mut self, name: &'a str) -> Option<Symbol<'a>> {
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit());
        for depth in (0..self.scopes.len()).rev() {
            if let Some(&symbol) = self.scopes[depth].symbols.get(name) {
                return Some(symbol);
            }
            if let Some(&ty) = self.scopes[depth].families.get(family).filter(|_| family != name) {
                let symbol = self.new_register(ty);
                self.scopes[depth].symbols.insert(name, symbol);
                return Some(symbol);
            }
        }
        // The module's own names are resolved on first use, so unused shared arrays take no room.
        let unit = self.unit;
        let symbol = match unit.variables.iter().position(|variable| variable.name == name) {
            Some(index) if unit.variables[index].space == Space::Shared => {
                self.place_shared(&unit.variables[index])
            }
            Some(index) => Symbol::Module(index),
            None => Symbol::Function(unit.definition_of(name)?),
        };
        self.scopes[0].symbols.insert(name, symbol);
        Some(symbol)
    }

    pub(super) fn label(&self, name: &str) -> Option<BlockId> {
        match self.declared(name)? {
            Symbol::Label(block) => Some(block),
            _ => None,
        }
    }

    pub(super) fn register(&mut self, name: &'a str) -> Option<Vec<Reg>> {
        match self.symbol(name)? {
            Symbol::Register { first, ty } => Some((first..).take(ty.words()).collect()),
            _ => None,
        }
    }

    pub(super) fn is_predicate(&mut self, name: &'a str) -> bool {
        matches!(self.symbol(name), Some(Symbol::Register { ty: Ty::PRED, .. }))
    }

    /// A special register or a function that we lack, to name in the report.
    pub(super) fn unknown_name(&mut self, operand: &'a Operand) -> Option<&'a str> {
        let Operand::Name(name) = operand else { return None };
        let is_declared_only = self.unit.functions.iter().any(|function| function.name == *name);
        let could_matter = is_declared_only || name.starts_with('%');
        (could_matter && self.symbol(name).is_none() && special(name).is_none()).then_some(name)
    }
}

/// A special register that is constant for a thread.
pub fn special(name: &str) -> Option<Fixed> {
    let lanes = |below, own, above| Special::Lanes { below, own, above };
    if let Some((name, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        return Some(Fixed::Special(match name {
            "%tid" => Special::Thread(axis),
            "%ntid" => Special::BlockSize(axis),
            "%ctaid" => Special::Block(axis),
            "%nctaid" => Special::GridSize(axis),
            "%clusterid" => Special::Cluster(axis),
            "%nclusterid" => Special::Clusters(axis),
            "%cluster_ctaid" => Special::BlockInCluster(axis),
            "%cluster_nctaid" => Special::ClusterSize(axis),
            _ => return None,
        }));
    }
    Some(Fixed::Special(match name {
        "WARP_SZ" => return Some(Fixed::Constant(32)),
        "%cluster_ctarank" => Special::Rank,
        "%cluster_nctarank" => Special::Ranks,
        "%is_explicit_cluster" => Special::IsInClusters,
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%smid" => Special::Sm,
        "%nsmid" => Special::Sms,
        "%lanemask_eq" => lanes(false, true, false),
        "%lanemask_lt" => lanes(true, false, false),
        "%lanemask_le" => lanes(true, true, false),
        "%lanemask_gt" => lanes(false, false, true),
        "%lanemask_ge" => lanes(false, true, true),
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        "%total_smem_size" => Special::TotalSharedBytes,
        "%envreg1" => Special::GridWorkspace { high: true },
        "%envreg2" => Special::GridWorkspace { high: false },
        _ => return None,
    }))
}
