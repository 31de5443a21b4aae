//! Operands to registers, and arithmetic on them to instructions.

use super::symbols::{self, Symbol};
use super::{Decoder, Lowered, Modifiers};
use crate::ir::{Fixed, Op, Reg};
use crate::opcode::{Arithmetic, Operation};
use crate::syntax::Operand;
use crate::types::{Kind, Ty};

/// A value's registers, low word first. Above a type's own bits they hold anything.
pub type Value = Vec<Reg>;

impl<'a> Decoder<'a> {
    pub(super) fn temporary(&mut self) -> Reg {
        self.program.registers += 1;
        self.program.registers - 1
    }

    pub(super) fn temporaries(&mut self, words: usize) -> Value {
        (0..words).map(|_| self.temporary()).collect()
    }

    pub(super) fn fixed(&mut self, fixed: Fixed) -> Reg {
        if let Some(&known) = self.fixed.get(&fixed) {
            return known;
        }
        let register = self.temporary();
        self.fixed.insert(fixed, register);
        self.program.fixed.push((register, fixed));
        register
    }

    pub(super) fn constant(&mut self, value: u32) -> Reg {
        self.fixed(Fixed::Constant(value))
    }

    pub(super) fn wide_constant(&mut self, value: u64) -> Value {
        vec![self.constant(value as u32), self.constant((value >> 32) as u32)]
    }

    /// Cuts `value` to `words`, or fills it with zeros.
    pub(super) fn resized(&mut self, mut value: Value, words: usize) -> Value {
        if value.len() < words {
            value.resize(words, self.constant(0));
        }
        value.truncate(words);
        value
    }

    pub(super) fn source(&mut self, operand: &'a Operand, ty: Ty) -> Option<Value> {
        let value = match operand {
            Operand::Number(number) => self.wide_constant(number.bits(ty)),
            Operand::Name(name) => self.named(name)?,
            Operand::Not(name) => {
                let predicate = self.register(name)?;
                self.compute(Arithmetic::new(Operation::Not, Ty::PRED), &predicate)?
            }
            Operand::Offset(name, offset) => {
                let base = self.named(name)?;
                self.displaced(base, *offset)?
            }
            _ => return None,
        };
        Some(self.resized(value, ty.words()))
    }

    pub(super) fn word(&mut self, operand: &'a Operand) -> Option<Reg> {
        Some(self.source(operand, Ty::B32)?[0])
    }

    /// A register's value, or a variable's address in its own state space.
    pub(super) fn named(&mut self, name: &'a str) -> Option<Value> {
        if let Some(special) = symbols::special(name) {
            return Some(vec![self.fixed(special)]);
        }
        if name == "%reserved_smem_offset_1" {
            let address = self.shared.reserved();
            return Some(vec![self.constant(address)]);
        }
        if ["%clock", "%clock64", "%globaltimer"].contains(&name) {
            let clock = self.temporaries(2);
            self.push(Op::Clock, clock.clone(), Vec::new());
            return Some(clock);
        }
        Some(match self.symbol(name)? {
            Symbol::Register { .. } => self.register(name)?,
            Symbol::Frame(span) => {
                let frame = self.fixed(Fixed::FramePointer);
                self.displaced(vec![frame], span.offset.into())?
            }
            Symbol::KernelParam(address) | Symbol::Shared(address) => vec![self.constant(address)],
            Symbol::DynamicShared => vec![self.fixed(Fixed::DynamicShared)],
            Symbol::Module(index) => {
                [false, true].map(|high| self.fixed(Fixed::Variable { index, high })).into()
            }
            Symbol::Function(index) => self.wide_constant(symbols::function_address(index)),
            Symbol::Label(_) | Symbol::Targets(_) => return None,
        })
    }

    /// A 64-bit `base + offset`.
    pub(super) fn displaced(&mut self, base: Value, offset: i64) -> Option<Value> {
        let mut uses = self.resized(base, 2);
        uses.extend(self.wide_constant(offset as u64));
        self.compute(Arithmetic::new(Operation::Add, Ty::U64), &uses)
    }

    /// The registers of a destination. `_` discards `words` words.
    pub(super) fn destination(&mut self, name: &'a str, words: usize) -> Option<Value> {
        match name {
            "_" => Some(self.temporaries(words)),
            _ => self.register(name).filter(|register| register.len() >= words),
        }
    }

    /// A destination of exactly `words` words.
    pub(super) fn target(&mut self, operand: &'a Operand, words: usize) -> Option<Value> {
        let Operand::Name(name) = operand else { return None };
        self.destination(name, words).filter(|register| register.len() == words)
    }

    /// `d` or `d|p`: a word, and a predicate if one is wanted.
    pub(super) fn target_pair(&mut self, operand: &'a Operand) -> Option<Value> {
        match operand {
            Operand::Pair(first, second) => {
                Some(vec![self.destination(first, 1)?[0], self.destination(second, 1)?[0]])
            }
            _ => self.target(operand, 1),
        }
    }

    /// `None` unless the registers are as many as the opcode writes and reads.
    pub(super) fn emit(&mut self, opcode: Arithmetic, defs: &[Reg], uses: &[Reg]) -> Lowered {
        if defs.len() != opcode.outputs() || uses.len() != opcode.inputs() {
            return None;
        }
        self.push(Op::Arithmetic(opcode), defs.to_vec(), uses.to_vec());
        Some(())
    }

    /// Emits the opcode with new registers for its result.
    pub(super) fn compute(&mut self, opcode: Arithmetic, uses: &[Reg]) -> Option<Value> {
        let result = self.temporaries(opcode.outputs());
        self.emit(opcode, &result, uses)?;
        Some(result)
    }

    pub(super) fn copy(&mut self, to: &[Reg], from: &[Reg]) -> Lowered {
        for (&to, &from) in to.iter().zip(from) {
            self.emit(Arithmetic::new(Operation::Move, Ty::B32), &[to], &[from])?;
        }
        Some(())
    }

    pub(super) fn sources(&mut self, operands: &'a [Operand], types: &[Ty]) -> Option<Vec<Value>> {
        if operands.len() != types.len() {
            return None;
        }
        operands.iter().zip(types).map(|(operand, &ty)| self.source(operand, ty)).collect()
    }

    /// Fills the high word of a register that is wider than the `ty` just written to it.
    pub(super) fn extend(&mut self, register: &[Reg], ty: Ty) -> Lowered {
        match register[ty.words()..] {
            [] => Some(()),
            [high] if ty.is_signed() => {
                self.emit(Arithmetic::new(Operation::SignWord, Ty::S32), &[high], &register[..1])
            }
            [high] => {
                let zero = self.constant(0);
                self.copy(&[high], &[zero])
            }
            _ => None,
        }
    }

    /// Joins elements of `bits` bits into consecutive words, the first element lowest.
    pub(super) fn pack(&mut self, elements: &[Value], bits: u32) -> Option<Value> {
        if bits >= 32 || elements.len() == 1 {
            return Some(elements.concat());
        }
        let mut words = Vec::new();
        for group in elements.chunks((32 / bits) as usize) {
            let mut word = group[0].clone();
            for (index, element) in (1..).zip(&group[1..]) {
                let insert =
                    Arithmetic::new(Operation::Insert, Ty::B32).with_constants(&[index * bits]);
                word = self.compute(insert, &[&word[..], element].concat())?;
            }
            words.extend(word);
        }
        Some(words)
    }

    /// Writes element `index` of `words` to `to`, extended as its type says.
    pub(super) fn unpack(&mut self, to: &[Reg], words: &[Reg], index: usize, ty: Ty) -> Lowered {
        let bits = ty.bits * ty.elements;
        let first = index * bits as usize / 32;
        let from = words.get(first..first + ty.words())?;
        if bits >= 32 {
            self.copy(to, from)?;
        } else {
            let kind = if ty.is_signed() { Kind::Signed } else { Kind::Unsigned };
            let extract = Arithmetic::new(Operation::Extract, Ty::new(kind, bits));
            self.emit(extract.with_constants(&[index as u32 * bits % 32]), &to[..1], from)?;
        }
        self.extend(to, ty)
    }

    /// Writes each element of `words` to its own target.
    pub(super) fn unpack_all(&mut self, targets: &[Value], words: &[Reg], ty: Ty) -> Lowered {
        for (index, target) in targets.iter().enumerate() {
            self.unpack(target, words, index, ty)?;
        }
        Some(())
    }

    pub(super) fn mov(&mut self, modifiers: &mut Modifiers, operands: &'a [Operand]) -> Lowered {
        let ty = modifiers.ty()?;
        if let count @ 2.. = modifiers.vector_length() {
            let [to, from] = operands else { return None };
            let from = self.sources(items(from), &vec![ty; count])?.concat();
            let to = self.targets_of(items(to), ty).filter(|to| to.len() == count)?.concat();
            // The two may share registers, as in a swap.
            let staged = self.temporaries(from.len());
            self.copy(&staged, &from)?;
            return self.copy(&to, &staged);
        }
        let part = |count: usize| {
            let bits = ty.bytes() * 8 / count.max(1) as u32;
            ([2, 4].contains(&count) && bits >= 8).then_some(Ty { bits, ..Ty::B32 })
        };
        match operands {
            [Operand::Vector(parts), whole] => {
                let part = part(parts.len())?;
                let whole = self.source(whole, ty)?;
                let targets = parts.iter().map(|to| self.target(to, part.words()));
                let targets = targets.collect::<Option<Vec<_>>>()?;
                self.unpack_all(&targets, &whole, part)
            }
            [whole, Operand::Vector(parts)] => {
                let part = part(parts.len())?;
                let parts = self.sources(parts, &vec![part; parts.len()])?;
                let to = self.target(whole, ty.words())?;
                let from = self.pack(&parts, part.bits)?;
                self.copy(&to, &from)
            }
            [to, from] => {
                let to = self.target(to, ty.words())?;
                let from = self.source(from, ty)?;
                self.copy(&to, &from)
            }
            _ => None,
        }
    }
}

/// The items of `{a, b}`, or a lone operand as one item.
pub fn items(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(items) => items,
        _ => std::slice::from_ref(operand),
    }
}
