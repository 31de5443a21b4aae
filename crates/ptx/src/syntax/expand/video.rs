//! The video instructions that the table of opcodes lacks: the scalar ones, which are worked out in
//! 64 bits, and those of the SIMD ones that select parts of their operands.

use super::{Expansion, int};
use crate::syntax::{Instruction, Operand, Statement};
use crate::types::Ty;

const SCALAR: [&str; 9] =
    ["vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vmad", "vset"];
const SIMD: [&str; 7] = ["vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vset"];
const RELATIONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

/// An operand such as `-r1.h0`.
struct Selected {
    value: Operand,
    is_negated: bool,
    /// The bits in each element, and the elements' numbers, the highest first.
    selector: Option<(i64, Vec<i64>)>,
}

impl Selected {
    fn of(operand: &Operand) -> Self {
        let whole = |value| Self { value, is_negated: false, selector: None };
        let (Operand::Name(name) | Operand::Negated(name)) = operand else {
            return whole(operand.clone());
        };
        let parts = name.rsplit_once('.').and_then(|(register, selector)| {
            let (bits, digits) = match selector.split_at_checked(1)? {
                ("b", digits) if !digits.is_empty() => (8, digits),
                ("h", digits) if !digits.is_empty() => (16, digits),
                _ => return None,
            };
            let numbers = digits.chars().map(|digit| digit.to_digit(8).map(i64::from));
            Some((register, (bits, numbers.collect::<Option<_>>()?)))
        });
        let (register, selector) = parts.unzip();
        Self {
            value: Operand::Name(register.unwrap_or(name).into()),
            is_negated: matches!(operand, Operand::Negated(_)),
            selector,
        }
    }

    /// For a scalar instruction: the first bit of the part, and its length.
    fn field(&self) -> Option<(i64, i64)> {
        match &self.selector {
            None => Some((0, 32)),
            Some((bits, numbers)) if numbers.len() == 1 => Some((numbers[0] * bits, *bits)),
            Some(_) => None,
        }
    }
}

pub fn expand(instruction: &Instruction) -> Option<Statement> {
    if !instruction.opcode.starts_with('v') {
        return None;
    }
    let mut words = instruction.opcode.split('.');
    let mnemonic = words.next()?;
    let (types, flags): (Vec<_>, Vec<_>) = words.partition(|word| ["u32", "s32"].contains(word));
    let operands: Vec<_> = instruction.operands.iter().map(Selected::of).collect();
    let has_selector = operands.iter().any(|operand| operand.selector.is_some());
    if mnemonic != "vmad" && operands.iter().any(|operand| operand.is_negated) {
        return None;
    }

    let mut code = Expansion::of(instruction);
    if SIMD.contains(&mnemonic.trim_end_matches(['2', '4'])) && mnemonic.ends_with(['2', '4']) {
        if !has_selector {
            return None;
        }
        simd(&mut code, mnemonic, &operands, flags.contains(&"add"))?;
    } else if SCALAR.contains(&mnemonic) && (has_selector || mnemonic != "vabsdiff") {
        scalar(&mut code, mnemonic, &types, flags, &operands)?;
    } else {
        return None;
    }
    Some(code.finish())
}

/// Removes the first of `flags` that is among `choices`.
fn take<'a>(flags: &mut Vec<&'a str>, choices: &[&str]) -> Option<&'a str> {
    Some(flags.remove(flags.iter().position(|flag| choices.contains(flag))?))
}

/// The selected part of a source, extended to 64 bits as `ty` says.
fn widen(code: &mut Expansion, source: &Selected, ty: &str) -> Option<Operand> {
    let (start, bits) = source.field()?;
    let part =
        code.compute(Ty::B32, &format!("bfe.{ty}"), &[&source.value, &int(start), &int(bits)]);
    Some(code.compute(Ty::U64, &format!("cvt.s64.{ty}"), &[&part]))
}

fn wide(code: &mut Expansion, opcode: &str, sources: &[&Operand]) -> Operand {
    code.compute(Ty::U64, opcode, sources)
}

fn saturate(code: &mut Expansion, value: &Operand, ty: &str, bits: i64) -> Operand {
    let lowest = if ty == "s32" { -1 << (bits - 1) } else { 0 };
    let raised = wide(code, "max.s64", &[value, &int(lowest)]);
    wide(code, "min.s64", &[&raised, &int(lowest + (1 << bits) - 1)])
}

fn scalar(
    code: &mut Expansion,
    mnemonic: &str,
    types: &[&str],
    mut flags: Vec<&str>,
    operands: &[Selected],
) -> Option<()> {
    let [result_type, a_type, b_type] = match (mnemonic, types) {
        ("vset", &[a, b]) => ["u32", a, b],
        _ => types.try_into().ok()?,
    };
    let [destination, first, second, rest @ ..] = operands else { return None };
    let a = widen(code, first, a_type)?;
    let b = widen(code, second, b_type)?;
    let (start, bits) = destination.field()?;
    let saturates = take(&mut flags, &["sat"]).is_some();
    let secondary = take(&mut flags, &["add", "min", "max"]);

    let mut value = match mnemonic {
        "vadd" | "vsub" | "vmin" | "vmax" => {
            wide(code, &format!("{}.s64", &mnemonic[1..]), &[&a, &b])
        }
        "vabsdiff" => {
            let difference = wide(code, "sub.s64", &[&a, &b]);
            wide(code, "abs.s64", &[&difference])
        }
        "vset" => {
            let opcode = format!("setp.{}.s64", take(&mut flags, &RELATIONS)?);
            let holds = code.compute(Ty::PRED, &opcode, &[&a, &b]);
            wide(code, "selp.b64", &[&int(1), &int(0), &holds])
        }
        // The manual does not say what becomes of the bits that leave the intermediate result.
        "vshl" if saturates || matches!(secondary, Some("min" | "max")) => return None,
        "vshl" | "vshr" => {
            let count = match take(&mut flags, &["clamp", "wrap"])? {
                "clamp" => wide(code, "min.s64", &[&b, &int(32)]),
                _ => wide(code, "and.b64", &[&b, &int(31)]),
            };
            let count = code.compute(Ty::B32, "cvt.u32.u64", &[&count]);
            wide(code, if mnemonic == "vshl" { "shl.b64" } else { "shr.s64" }, &[&a, &count])
        }
        _ => {
            let [addend] = rest else { return None };
            let product = Product {
                value: wide(code, "mul.lo.s64", &[&a, &b]),
                is_signed: a_type == "s32" || b_type == "s32",
                is_negated: first.is_negated != second.is_negated,
            };
            let sum = multiply_add(code, product, addend, &mut flags, saturates)?;
            if !flags.is_empty() || secondary.is_some() || bits != 32 {
                return None;
            }
            code.push("cvt.u32.u64", vec![destination.value.clone(), sum]);
            return Some(());
        }
    };
    if saturates {
        value = saturate(code, &value, result_type, bits);
    }
    match (secondary, rest) {
        _ if !flags.is_empty() => return None,
        (Some(operation), [c]) if bits == 32 => {
            let c = widen(code, c, result_type)?;
            value = wide(code, &format!("{operation}.s64"), &[&value, &c]);
            code.push("cvt.u32.u64", vec![destination.value.clone(), value]);
        }
        (None, [c]) => {
            let part = code.compute(Ty::B32, "cvt.u32.u64", &[&value]);
            let merged = [&destination.value, &part, &c.value, &int(start), &int(bits)];
            code.push("bfi.b32", merged.map(Operand::clone).into());
        }
        (None, []) if bits == 32 => {
            code.push("cvt.u32.u64", vec![destination.value.clone(), value])
        }
        _ => return None,
    }
    Some(())
}

struct Product {
    value: Operand,
    is_signed: bool,
    is_negated: bool,
}

/// The rest of `vmad`, whose result is signed if anything in it is signed or negated.
fn multiply_add(
    code: &mut Expansion,
    product: Product,
    addend: &Selected,
    flags: &mut Vec<&str>,
    saturates: bool,
) -> Option<Operand> {
    let is_signed = product.is_signed || product.is_negated || addend.is_negated;
    let ty = if is_signed { "s32" } else { "u32" };
    let mut value = product.value;
    if saturates && !product.is_signed {
        // It saturates either way, and now stays clear of the sign bit.
        value = wide(code, "min.u64", &[&value, &int(1 << 62)]);
    }
    if product.is_negated {
        value = wide(code, "neg.s64", &[&value]);
    }
    let c = widen(code, addend, ty)?;
    value = wide(code, if addend.is_negated { "sub.s64" } else { "add.s64" }, &[&value, &c]);
    if take(flags, &["po"]).is_some() {
        value = wide(code, "add.s64", &[&value, &int(1)]);
    }
    if let Some(scale) = take(flags, &["shr7", "shr15"]) {
        value = wide(code, "shr.s64", &[&value, &int(if scale == "shr7" { 7 } else { 15 })]);
    }
    Some(if saturates { saturate(code, &value, ty, 32) } else { value })
}

/// Gathers the selected elements, and hands them to the instruction's plain form.
fn simd(code: &mut Expansion, mnemonic: &str, operands: &[Selected], adds: bool) -> Option<()> {
    let [destination, a, b, c] = operands else { return None };
    let mask = match &destination.selector {
        None => u32::MAX.into(),
        Some((bits, numbers)) if numbers.iter().all(|number| number * bits < 32) => {
            numbers.iter().fold(0, |mask, number| mask | ((1 << bits) - 1) << (number * bits))
        }
        Some(_) => return None,
    };
    let mut gather = |source: &Selected| {
        let Some((bits, numbers)) = &source.selector else { return Some(source.value.clone()) };
        if numbers.len() as i64 * bits != 32 {
            return None;
        }
        let add_bytes = |bytes: i64, number: &i64| match bits {
            8 => bytes << 4 | number,
            _ => bytes << 8 | (2 * number + 1) << 4 | (2 * number),
        };
        let bytes = int(numbers.iter().fold(0, add_bytes));
        Some(code.compute(Ty::B32, "prmt.b32", &[&a.value, &b.value, &bytes]))
    };
    let left = gather(a)?;
    let right = gather(b)?;

    let opcode = &code.original.opcode;
    let keep =
        |code: &mut Expansion, value, mask| code.compute(Ty::B32, "and.b32", &[value, &int(mask)]);
    let result = if adds && mnemonic.starts_with("vset") {
        let ones = code.compute(Ty::B32, &opcode.replace(".add", ""), &[&left, &right, &c.value]);
        let ones = keep(code, &ones, mask);
        let count = code.compute(Ty::B32, "popc.b32", &[&ones]);
        code.compute(Ty::B32, "add.u32", &[&count, &c.value])
    } else if adds {
        // Every other operation makes zero of two zeros.
        let left = keep(code, &left, mask);
        let right = keep(code, &right, mask);
        code.compute(Ty::B32, opcode, &[&left, &right, &c.value])
    } else {
        let all = code.compute(Ty::B32, opcode, &[&left, &right, &c.value]);
        let new = keep(code, &all, mask);
        let old = keep(code, &c.value, !mask);
        code.compute(Ty::B32, "or.b32", &[&new, &old])
    };
    code.push("mov.b32", vec![destination.value.clone(), result]);
    Some(())
}
