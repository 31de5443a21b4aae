//! Rewrites the forms of PTX that people write, and compilers seldom do, as the plain ones that the
//! decoder knows. NVIDIA's assembler turns most of them into several instructions too.
//!
//! A form that is malformed is left as it is, and so is reported if a thread reaches it.

mod calls;
mod cube;
mod names;
mod video;

use super::{Instruction, Number, Operand, Statement, Unit};
use crate::types::Ty;

pub fn expand(unit: &mut Unit) {
    names::resolve(unit);
    calls::pass_registers_in_memory(unit);
    for body in unit.functions.iter_mut().filter_map(|function| function.body.as_mut()) {
        replace_instructions(body, &|instruction| {
            video::expand(instruction).or_else(|| cube::expand(instruction))
        });
    }
}

/// Puts each instruction's expansion, if it has one, in its place.
fn replace_instructions(
    statements: &mut [Statement],
    expand: &impl Fn(&Instruction) -> Option<Statement>,
) {
    for statement in statements {
        match statement {
            Statement::Scope(inner) => replace_instructions(inner, expand),
            Statement::Instruction(instruction) => {
                if let Some(expanded) = expand(instruction) {
                    *statement = expanded;
                }
            }
            _ => {}
        }
    }
}

fn int(value: i64) -> Operand {
    Operand::Number(Number::Int(value))
}

/// The statements that stand for one instruction, whose guard and line they all have.
struct Expansion<'a> {
    original: &'a Instruction,
    statements: Vec<Statement>,
}

impl<'a> Expansion<'a> {
    fn of(original: &'a Instruction) -> Self {
        Self { original, statements: Vec::new() }
    }

    /// No declaration in the text can have it, since it starts with a digit.
    fn new_name(&self) -> String {
        format!("{}_", self.statements.len())
    }

    fn push(&mut self, opcode: &str, operands: Vec<Operand>) {
        let Instruction { guard, origin, line, .. } = self.original;
        self.statements.push(Statement::Instruction(Instruction {
            guard: guard.clone(),
            opcode: opcode.into(),
            operands,
            origin: *origin,
            line: *line,
        }));
    }

    /// Gives the new register of type `ty` that has the result.
    fn compute(&mut self, ty: Ty, opcode: &str, sources: &[&Operand]) -> Operand {
        let name = self.new_name();
        self.statements.push(Statement::Registers { ty, name: name.clone(), numbered: false });
        let result = Operand::Name(name);
        self.push(opcode, [&result].iter().chain(sources).map(|&it| it.clone()).collect());
        result
    }

    fn finish(self) -> Statement {
        Statement::Scope(self.statements)
    }
}
