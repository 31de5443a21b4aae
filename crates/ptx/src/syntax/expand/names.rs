//! Vector registers become one register for each element, and the `.global` and `.const` variables
//! that a function declares become the module's.

use rustc_hash::FxHashMap;

use crate::syntax::{Initial, Operand, Statement, Unit, Variable};
use crate::types::Space;

/// Each element's two names.
const ELEMENTS: [[&str; 2]; 4] = [["x", "r"], ["y", "g"], ["z", "b"], ["w", "a"]];

/// What a name in an operand is replaced with. `None` if it hides such a name, and stays.
type Replacements = FxHashMap<String, Option<Operand>>;

pub fn resolve(unit: &mut Unit) {
    for body in unit.functions.iter_mut().filter_map(|function| function.body.as_mut()) {
        resolve_scope(body, Replacements::default(), &mut unit.variables);
    }
}

fn resolve_scope(
    statements: &mut [Statement],
    mut names: Replacements,
    module: &mut Vec<Variable>,
) {
    for statement in statements {
        match statement {
            Statement::Scope(inner) => resolve_scope(inner, names.clone(), module),
            Statement::Registers { name, .. } => hide(&mut names, name),
            Statement::VectorRegister { name, elements } => {
                let elements = &ELEMENTS[..*elements];
                let element = |axis| Operand::Name(format!("{name}.{axis}"));
                let whole = elements.iter().map(|[axis, _]| element(axis)).collect();
                names.insert(name.clone(), Some(Operand::Vector(whole)));
                for [axis, colour] in elements {
                    names.insert(format!("{name}.{colour}"), Some(element(axis)));
                }
            }
            Statement::Variable(variable)
                if matches!(variable.space, Space::Global | Space::Const) =>
            {
                // Another function may have one of the same name.
                let name = format!("{} ({})", variable.name, module.len());
                names.insert(variable.name.clone(), Some(Operand::Name(name.clone())));
                let mut moved = Variable { name, ..variable.clone() };
                for initial in &mut moved.initial {
                    if let Initial::Address { symbol, .. } = initial {
                        rename(symbol, &names);
                    }
                }
                module.push(moved);
            }
            Statement::Variable(variable) => hide(&mut names, &variable.name),
            Statement::Instruction(instruction) if !names.is_empty() => {
                instruction.operands.iter_mut().for_each(|operand| replace(operand, &names));
            }
            _ => {}
        }
    }
}

fn hide(names: &mut Replacements, name: &str) {
    if let Some(replacement) = names.get_mut(name) {
        *replacement = None;
    }
}

fn rename(name: &mut String, names: &Replacements) {
    if let Some(Some(Operand::Name(new))) = names.get(name) {
        new.clone_into(name);
    }
}

fn replace(operand: &mut Operand, names: &Replacements) {
    match operand {
        Operand::Name(name) => {
            if let Some(Some(replacement)) = names.get(name) {
                *operand = replacement.clone();
            }
        }
        Operand::Offset(name, _) | Operand::Address(Some(name), _) => rename(name, names),
        Operand::Vector(items) | Operand::List(items) => {
            items.iter_mut().for_each(|item| replace(item, names));
        }
        Operand::Texel(_, coordinates) => replace(coordinates, names),
        _ => {}
    }
}
