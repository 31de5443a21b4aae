//! Loads, stores, atomics, asynchronous copies and address conversion.

use warpcamp_model::Class;

use super::operands::{Value, items};
use super::symbols::Symbol;
use super::{Decoder, Lowered, Modifiers};
use crate::ir::{Access, Fixed, Mbarrier, Op, Scope, Semantics};
use crate::opcode::{Arithmetic, AtomicOperation, Operation, Update};
use crate::syntax::{Number, Operand};
use crate::types::{Space, Ty};

pub(super) const ATOMICS: [(&str, AtomicOperation); 10] = [
    ("add", AtomicOperation::Add),
    ("inc", AtomicOperation::Increment),
    ("dec", AtomicOperation::Decrement),
    ("min", AtomicOperation::Min),
    ("max", AtomicOperation::Max),
    ("and", AtomicOperation::And),
    ("or", AtomicOperation::Or),
    ("xor", AtomicOperation::Xor),
    ("exch", AtomicOperation::Exchange),
    ("cas", AtomicOperation::CompareAndSwap),
];

impl<'a> Decoder<'a> {
    /// A plain access at `[base+offset]`, and the two registers of its base.
    pub(super) fn address(
        &mut self,
        operand: &'a Operand,
        mut space: Space,
        bytes: u32,
    ) -> Option<(Access, Value)> {
        let &Operand::Address(ref base, mut offset) = operand else { return None };
        let symbol = base.as_deref().and_then(|name| self.symbol(name));
        let base = match (base, symbol) {
            (None, _) => Vec::new(),
            (_, Some(Symbol::Frame(span))) => {
                space = Space::Local;
                offset = offset.wrapping_add(span.offset.into());
                vec![self.fixed(Fixed::FramePointer)]
            }
            (Some(name), Some(Symbol::Shared(_) | Symbol::DynamicShared)) => {
                space = Space::Shared;
                self.named(name)?
            }
            (Some(name), _) => self.named(name)?,
        };
        if space == Space::Param && self.function != 0 {
            space = Space::Local;
        }
        Some((Access::plain(space, offset, bytes), self.resized(base, 2)))
    }

    /// The address with its offset added, for an instruction that has several.
    pub(super) fn whole_address(
        &mut self,
        operand: &'a Operand,
        space: Space,
    ) -> Option<(Space, Value)> {
        let (access, base) = self.address(operand, space, 1)?;
        Some((access.space, self.displaced(base, access.offset)?))
    }

    /// The access of an `ld`, `st` or `atom` of `count` elements.
    fn access(
        &mut self,
        modifiers: &mut Modifiers,
        operand: &'a Operand,
        ty: Ty,
        count: usize,
    ) -> Option<(Access, Value)> {
        let bytes = Some(ty.bytes() * count as u32).filter(|&bytes| ty.bits >= 8 && bytes <= 32)?;
        let (access, base) = self.address(operand, modifiers.space(), bytes)?;
        let is_volatile = modifiers.one_of(&["volatile", "mmio"]).is_some();
        let scope = modifiers.scope().or(is_volatile.then_some(Scope::Device));
        let skips_l1 = modifiers.one_of(&["cg", "cv"]).is_some() || scope == Some(Scope::Device);
        let semantics = match scope {
            _ if is_volatile => Semantics::Volatile,
            Some(_) => Semantics::Atomic,
            None => Semantics::Plain,
        };
        let ordering = modifiers.one_of(&["acquire", "release", "acq_rel"]);
        let acquires = matches!(ordering, Some("acquire" | "acq_rel"));
        let releases = matches!(ordering, Some("release" | "acq_rel"));
        let read_only = modifiers.take("nc");
        modifiers.ignore(&["weak", "relaxed", "ca", "cs", "lu", "wb", "wt"]);
        modifiers.ignore_cache_hints();
        Some((Access { scope, skips_l1, semantics, acquires, releases, read_only, ..access }, base))
    }

    pub(super) fn load(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let [destination, address, ..] = operands else { return None };
        let ty = modifiers.ty()?;
        let destinations = items(destination);
        if modifiers.vector_length() != destinations.len() {
            return None;
        }
        let (access, base) = self.access(modifiers, address, ty, destinations.len())?;
        let targets = self.targets_of(destinations, ty)?;

        let fills_registers = (ty.bytes() >= 4 || (targets.len() == 1 && !ty.is_signed()))
            && targets.iter().all(|target| target.len() == ty.words());
        if let Some(words) = self.kernel_param(address, &access) {
            self.unpack_all(&targets, &words, ty)?;
        } else if fills_registers {
            self.push(Op::Load(access), targets.concat(), base);
        } else {
            let words = self.temporaries(access.words());
            self.push(Op::Load(access), words.clone(), base);
            self.unpack_all(&targets, &words, ty)?;
        }
        Some(class_of(&access))
    }

    pub(super) fn targets_of(&mut self, operands: &'a [Operand], ty: Ty) -> Option<Vec<Value>> {
        let target = |operand: &'a Operand| match operand {
            Operand::Name(name) => self.destination(name, ty.words()),
            _ => None,
        };
        operands.iter().map(target).collect()
    }

    /// Whole words of a named kernel parameter need no load.
    fn kernel_param(&mut self, operand: &'a Operand, access: &Access) -> Option<Value> {
        let Operand::Address(Some(name), offset) = operand else { return None };
        let Symbol::KernelParam(start) = self.symbol(name)? else { return None };
        let at = u32::from(u16::try_from(*offset).ok()?) + start;
        (at % 4 == 0).then(|| {
            (0..access.words() as u32).map(|word| self.fixed(Fixed::Param(at / 4 + word))).collect()
        })
    }

    pub(super) fn packed_source(&mut self, operand: &'a Operand, ty: Ty) -> Option<Value> {
        let elements = self.sources(items(operand), &vec![ty; items(operand).len()])?;
        self.pack(&elements, ty.bytes() * 8)
    }

    pub(super) fn store(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let [address, value, ..] = operands else { return None };
        let ty = modifiers.ty()?;
        let count = modifiers.vector_length();
        if count != items(value).len() {
            return None;
        }
        let (access, base) = self.access(modifiers, address, ty, count)?;
        let words = self.packed_source(value, ty)?;
        self.push(Op::Store(access), Vec::new(), [base, words].concat());
        Some(class_of(&access))
    }

    pub(super) fn atomic(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let (destination, operands) = operands.split_at_checked(usize::from(name == "atom"))?;
        let operation = modifiers.choose(&ATOMICS)?;
        let compares = operation == AtomicOperation::CompareAndSwap;
        let ty = modifiers.ty()?;
        let count = modifiers.vector_length();
        let (access, base) = self.access(modifiers, operands.first()?, ty, count)?;
        let access = Access {
            scope: access.scope.or(Some(Scope::Device)),
            skips_l1: true,
            semantics: Semantics::Atomic,
            swaps: compares || operation == AtomicOperation::Exchange,
            ..access
        };
        modifiers.ignore(&["noftz"]);

        let first = self.packed_source(operands.get(1)?, ty)?;
        let second =
            if compares { self.packed_source(operands.get(2)?, ty)? } else { first.clone() };
        if access.bytes > 16 || first.len() != access.words() || second.len() != access.words() {
            return None;
        }
        let old = self.temporaries(destination.len() * access.words());
        let update = Update::new(operation, ty, count as u32, access.space)?;
        self.push(Op::Atomic(access, update), old.clone(), [base, first, second].concat());
        let targets = self.targets_of(destination.first().map_or(&[], items), ty)?;
        self.unpack_all(&targets, &old, ty)?;
        Some(Class::Atomic { is_float: ty.is_float() })
    }

    /// The instructions that start with `cp.async`.
    pub(super) fn cp(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        modifiers.require("async")?;
        if modifiers.take("bulk") {
            return self.bulk(modifiers, operands);
        } else if modifiers.take("commit_group") {
            self.push(Op::CommitCopies, Vec::new(), Vec::new());
        } else if let Some(wait) = modifiers.one_of(&["wait_group", "wait_all"]) {
            let pending =
                if wait == "wait_all" { None } else { Some(immediate(operands.first()?)?) };
            self.push(Op::WaitCopies(pending), Vec::new(), Vec::new());
            return Some(Class::CopyWait);
        } else if modifiers.take("mbarrier") {
            self.arrive_after_copies(modifiers, operands)?;
        } else {
            self.copy_async(modifiers, operands)?;
        }
        Some(Class::Memory)
    }

    fn copy_async(&mut self, modifiers: &mut Modifiers, operands: &'a [Operand]) -> Lowered {
        let [to, from, bytes, rest @ ..] = operands else { return None };
        let bytes = immediate(bytes).filter(|bytes| [4, 8, 16].contains(bytes))?;
        let (_, to) = self.whole_address(to, modifiers.space())?;
        let (access, from) = self.address(from, modifiers.space(), bytes)?;
        let skips_l1 = modifiers.one_of(&["ca", "cg"])? == "cg";
        let rest = &rest[..rest.len().saturating_sub(modifiers.has("L2::cache_hint").into())];
        modifiers.ignore_cache_hints();
        // The last operand is a size, or a predicate that says to read nothing.
        let size = match rest {
            [ignores @ Operand::Name(name)] if self.is_predicate(name) => {
                let uses = [self.constant(0), self.constant(bytes), self.word(ignores)?];
                self.compute(Arithmetic::new(Operation::Select, Ty::B32), &uses)?[0]
            }
            [size] => self.word(size)?,
            _ => self.constant(bytes),
        };
        let access = Access { skips_l1, ..access };
        self.push(Op::CopyAsync(access), Vec::new(), vec![from[0], from[1], to[0], size]);
        Some(())
    }

    /// The copies land now, so the arrival that they owe is made now too.
    fn arrive_after_copies(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.ignore(&["arrive", "b64"]);
        let (_, barrier) = self.whole_address(operands.first()?, modifiers.space())?;
        self.push(Op::HandOverCopies, Vec::new(), vec![barrier[0]]);
        let arrivals = self.constant(modifiers.take("noinc").into());
        let uses = vec![barrier[0], arrivals, self.constant(0)];
        self.push(Op::Mbarrier(Mbarrier::Arrive { drops: false }), Vec::new(), uses);
        Some(())
    }

    /// Instructions that only tune caches or feed a profiler.
    pub(super) fn hint(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.ignore_all();
        if name != "createpolicy" {
            return Some(());
        }
        let policy = self.target(operands.first()?, 2)?;
        let none = self.wide_constant(0);
        self.copy(&policy, &none)
    }

    pub(super) fn convert_address(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        let [to, from] = operands else { return None };
        let to_space = modifiers.take("to");
        let space = modifiers.space();
        let ty = modifiers.integer_ty()?;
        let to = self.target(to, ty.words())?;
        let mut from = self.source(from, Ty::U64)?;
        if let Some(window) = space.window() {
            from[1] = self.constant(if to_space { 0 } else { window });
        }
        self.copy(&to, &from)
    }

    pub(super) fn test_space(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        let space = Some(modifiers.space()).filter(|&space| space != Space::Const)?;
        let [to, address] = operands else { return None };
        let address = self.source(address, Ty::U64)?;
        let to = self.target(to, 1)?;
        let test = Arithmetic::new(Operation::IsInSpace, Ty::U64).with_constants(&[space as u32]);
        self.emit(test, &to, &address)
    }
}

fn class_of(access: &Access) -> Class {
    let is_plain_shared = access.space == Space::Shared && access.semantics == Semantics::Plain;
    if is_plain_shared { Class::PlainShared } else { Class::Memory }
}

pub(super) fn immediate(operand: &Operand) -> Option<u32> {
    let &Operand::Number(Number::Int(value)) = operand else { return None };
    u32::try_from(value).ok()
}
