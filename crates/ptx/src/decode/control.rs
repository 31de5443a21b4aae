//! Branches and calls.

use super::symbols::Symbol;
use super::{Decoder, Lowered, Modifiers};
use crate::ir::{Access, Builtin, Exit, Fixed, FrameSpan, Op};
use crate::syntax::Operand;
use crate::types::Space;

impl<'a> Decoder<'a> {
    pub(super) fn jump(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.ignore(&["uni", "idx"]);
        let (exit, uses, next) = match (name, operands) {
            ("bra", [Operand::Name(label)]) => (Exit::Jump, Vec::new(), vec![self.label(label)?]),
            ("brx", [index, Operand::Name(table)]) => {
                let Symbol::Targets(labels @ [_, ..]) = self.symbol(table)? else { return None };
                let next = labels.iter().map(|label| self.label(label)).collect::<Option<_>>()?;
                (Exit::Table, vec![self.word(index)?], next)
            }
            ("ret", []) => (self.return_exit(), Vec::new(), Vec::new()),
            ("exit", []) => (Exit::Finish, Vec::new(), Vec::new()),
            ("trap" | "brkpt", []) => (Exit::Trap, Vec::new(), Vec::new()),
            _ => return None,
        };
        self.leave(exit, uses, next);
        Some(())
    }

    pub(super) fn call(&mut self, modifiers: &mut Modifiers, operands: &'a [Operand]) -> Lowered {
        modifiers.ignore(&["uni"]);
        let (results, operands) = match operands {
            [Operand::List(results), rest @ ..] => (self.spans(results)?, rest),
            _ => (Vec::new(), operands),
        };
        let (name, args) = match operands {
            [Operand::Name(name), Operand::List(args), ..] => (name, self.spans(args)?),
            [Operand::Name(name), ..] => (name, Vec::new()),
            _ => return None,
        };
        let (callee, uses) = match self.symbol(name) {
            None => return self.call_builtin(name, &args, &results),
            Some(Symbol::Function(index)) => (Some(self.link(index)?), Vec::new()),
            Some(_) => {
                // A pointer may lead to any device function.
                for index in 0..self.unit.functions.len() {
                    self.link(index);
                }
                (None, vec![self.register(name)?[0]])
            }
        };
        self.fixed(Fixed::FramePointer);
        self.pause(Exit::Call { callee, args, results }, Vec::new(), uses);
        Some(())
    }

    fn spans(&mut self, params: &'a [Operand]) -> Option<Vec<FrameSpan>> {
        let span = |param: &'a Operand| match param {
            Operand::Name(name) if let Some(Symbol::Frame(span)) = self.symbol(name) => Some(span),
            _ => None,
        };
        params.iter().map(span).collect()
    }

    /// Queues a device function of the unit for decoding, and gives its index in the program.
    fn link(&mut self, index: usize) -> Option<usize> {
        let function = &self.unit.functions[index];
        if function.is_kernel || function.body.is_none() {
            return None;
        }
        Some(self.linked.iter().position(|&known| known == index).unwrap_or_else(|| {
            self.linked.push(index);
            self.linked.len() - 1
        }))
    }

    fn call_builtin(&mut self, name: &str, args: &[FrameSpan], results: &[FrameSpan]) -> Lowered {
        let (op, arg_bytes, result_bytes): (_, &[u32], _) = match name {
            "vprintf" => (Op::Builtin(Builtin::Printf), &[8, 8], 4),
            "__assertfail" => (Op::Builtin(Builtin::AssertFail), &[8, 8, 4, 8, 8], 0),
            "malloc" => (Op::Builtin(Builtin::Malloc), &[8], 8),
            "free" => (Op::Builtin(Builtin::Free), &[8], 0),
            // The runtime makes a condition's handle the address of its value.
            "cudaGraphSetConditional" => {
                (Op::Store(Access::plain(Space::Global, 0, 4)), &[8, 4], 0)
            }
            _ => return None,
        };
        if args.iter().map(|span| &span.bytes).ne(arg_bytes) {
            return None;
        }
        let frame = vec![self.fixed(Fixed::FramePointer), self.constant(0)];
        let access = |span: &FrameSpan| Access::plain(Space::Local, span.offset.into(), span.bytes);
        let mut uses = Vec::new();
        for arg in args.iter().map(access) {
            let words = self.temporaries(arg.words());
            uses.extend(&words);
            self.push(Op::Load(arg), words, frame.clone());
        }
        let value = self.temporaries(result_bytes as usize / 4);
        self.push(op, value.clone(), uses);
        if let [result] = results {
            if result.bytes != result_bytes || result_bytes == 0 {
                return None;
            }
            self.push(Op::Store(access(result)), Vec::new(), [frame, value].concat());
        }
        Some(())
    }
}
