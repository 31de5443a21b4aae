//! A function's parameters and results may be registers, and so may a call's arguments. They all go
//! through `.param` variables, as in the compiler's own calls.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expansion, replace_instructions};
use crate::syntax::{Function, Instruction, Operand, Statement, Unit, Variable};
use crate::types::Ty;

/// A function's results, and then its parameters.
type Signature = [Vec<Variable>; 2];

pub fn pass_registers_in_memory(unit: &mut Unit) {
    let callable = unit.functions.iter().filter(|function| !function.is_kernel);
    let signatures: FxHashMap<String, Signature> =
        callable.map(|it| (it.name.clone(), [it.results.clone(), it.params.clone()])).collect();
    for function in &mut unit.functions {
        move_signature(function);
        let Some(body) = &mut function.body else { continue };
        let own = function.params.iter().chain(&function.results);
        let mut variables = own.map(|variable| variable.name.clone()).collect();
        collect_variables(body, &mut variables);
        replace_instructions(body, &|call| expand_call(call, &signatures, &variables));
    }
}

fn collect_variables(statements: &[Statement], names: &mut FxHashSet<String>) {
    for statement in statements {
        match statement {
            Statement::Scope(inner) => collect_variables(inner, names),
            Statement::Variable(variable) => names.extend([variable.name.clone()]),
            _ => {}
        }
    }
}

fn opcode(mnemonic: &str, variable: &Variable) -> String {
    format!("{mnemonic}.param.b{}", 8 * variable.ty.bytes())
}

fn address(name: &str) -> Operand {
    Operand::Address(Some(name.into()), 0)
}

/// Makes each register of the signature one of the body's, with a variable that carries its value.
fn move_signature(function: &mut Function) {
    let Some(body) = &mut function.body else { return };
    let mut prologue = Vec::new();
    let mut epilogue = Vec::new();
    let plain =
        |opcode, operands| Instruction { guard: None, opcode, operands, origin: None, line: 0 };
    let params = function.params.iter_mut().map(|variable| (variable, false));
    let results = function.results.iter_mut().map(|variable| (variable, true));
    for (variable, is_result) in params.chain(results) {
        if !function.registers.contains(&variable.name) || variable.ty == Ty::PRED {
            continue;
        }
        let name = variable.name.clone();
        variable.name = format!("{name} in memory");
        let register = Operand::Name(name.clone());
        prologue.push(Statement::Registers { ty: variable.ty, name, numbered: false });
        if is_result {
            epilogue.push((opcode("st", variable), vec![address(&variable.name), register]));
        } else {
            let load = plain(opcode("ld", variable), vec![register, address(&variable.name)]);
            prologue.push(Statement::Instruction(load));
        }
    }
    body.splice(..0, prologue);
    if epilogue.is_empty() {
        return;
    }
    body.push(Statement::Instruction(plain("ret".into(), Vec::new())));
    replace_instructions(body, &|instruction| {
        if !["ret", "ret.uni"].contains(&instruction.opcode.as_str()) {
            return None;
        }
        let mut code = Expansion::of(instruction);
        for (opcode, operands) in &epilogue {
            code.push(opcode, operands.clone());
        }
        code.push(&instruction.opcode, Vec::new());
        Some(code.finish())
    });
}

fn expand_call(
    call: &Instruction,
    signatures: &FxHashMap<String, Signature>,
    variables: &FxHashSet<String>,
) -> Option<Statement> {
    if !call.opcode.starts_with("call") {
        return None;
    }
    let callee_at = call.operands.iter().position(|it| matches!(it, Operand::Name(_)))?;
    let Operand::Name(callee) = &call.operands[callee_at] else { return None };
    let [results, params] = signatures.get(callee)?;

    let mut code = Expansion::of(call);
    let mut operands = call.operands.clone();
    let mut loads = Vec::new();
    for (at, operand) in operands.iter_mut().enumerate() {
        let Operand::List(items) = operand else { continue };
        let is_result = at < callee_at;
        for (item, formal) in items.iter_mut().zip(if is_result { results } else { params }) {
            if matches!(item, Operand::Name(name) if variables.contains(name)) {
                continue;
            }
            if formal.ty == Ty::PRED {
                return None;
            }
            let name = code.new_name();
            code.statements
                .push(Statement::Variable(Variable { name: name.clone(), ..formal.clone() }));
            let value = std::mem::replace(item, Operand::Name(name.clone()));
            if is_result {
                loads.push((opcode("ld", formal), vec![value, address(&name)]));
            } else {
                code.push(&opcode("st", formal), vec![address(&name), value]);
            }
        }
    }
    if code.statements.is_empty() {
        return None;
    }
    code.push(&call.opcode, operands);
    for (opcode, operands) in loads {
        code.push(&opcode, operands);
    }
    Some(code.finish())
}
