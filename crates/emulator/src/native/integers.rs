//! Integer and bitwise opcodes as nodes of a graph.
//!
//! Each must give what the opcode's meaning in the table gives, within the bits of its type. An
//! opcode that is not here is only slower.

use warpcamp_ptx::Ty;
use warpcamp_ptx::opcode::{Arithmetic, Flag, Operation, Relation, words};

use super::graph::{Binary, Node, Unary, Value};

const SIGN: u32 = 1 << 31;

/// The low word and the high word.
type Wide<'g> = [Value<'g>; 2];

/// The words of the result, given those of the sources.
pub fn lower<'g>(op: &Arithmetic, inputs: &[Value<'g>]) -> Option<Vec<Value<'g>>> {
    if op.ty().elements != 1 || op.has(Flag::Sat) || op.has(Flag::Relu) {
        return None;
    }
    if let Some(words) = part(op, inputs).or_else(|| bitwise(op, inputs)) {
        return Some(words);
    }
    match op.ty().bits {
        _ if !op.ty().is_integer() => None,
        16 | 32 => narrow(op, inputs),
        64 => wide(op, inputs),
        _ => None,
    }
}

/// Conversions, and the parts into which the decoder splits other instructions.
fn part<'g>(op: &Arithmetic, inputs: &[Value<'g>]) -> Option<Vec<Value<'g>>> {
    let [first, second, run, is_contiguous] = op.constants;
    let bits = op.ty().bits;
    Some(match (op.operation, inputs) {
        (Operation::Move, &[a]) => vec![a],
        (Operation::SignWord, &[a]) => vec![a.shift_right_signed(31)],
        (Operation::Extract, &[a]) => vec![extended(a >> first, op.ty())],
        (Operation::Insert, &[low, high]) => vec![low & ((1 << first) - 1) | high << first],
        (Operation::SetResult, &[a, b]) => vec![a & first | b & second],
        (Operation::StrideBytes, &[stride]) => vec![(stride * bits) >> 3],
        (Operation::WordInRow, &[row, lane]) => vec![row + ((lane & 3) << 2)],
        (Operation::ElementAddress, &[low, high, stride, lane]) => {
            let across = lane >> 2;
            let along = (lane & 3) * run;
            let [major, minor] = if is_contiguous != 0 { [across, along] } else { [along, across] };
            let line = add([low, high], product(major + first, stride, false));
            add(line, [((minor + second) * bits) >> 3, lane.beside(0)]).into()
        }
        (Operation::IntegerToInteger, &[low, ..]) => {
            let [to, from, _] = op.types;
            let low = extended(extended(low, from), to);
            match (to.words(), from.words()) {
                (1, _) => vec![low],
                (2, 1) if from.is_signed() => vec![low, low.shift_right_signed(31)],
                (2, 1) => vec![low, low.beside(0)],
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// What works on each word by itself, whatever the type.
fn bitwise<'g>(op: &Arithmetic, inputs: &[Value<'g>]) -> Option<Vec<Value<'g>>> {
    let width = op.ty().words();
    let word = |at: usize| {
        let source = |index: usize| inputs[index * width + at];
        Some(match op.operation {
            Operation::And => source(0) & source(1),
            Operation::Or => source(0) | source(1),
            Operation::Xor => source(0) ^ source(1),
            Operation::Not => !source(0),
            Operation::Select => choose(inputs[2 * width], source(0), source(1)),
            _ => return None,
        })
    };
    (0..width).map(word).collect()
}

/// As in the interpreter, any bit makes a predicate true. A comparison sets them all.
fn choose<'g>(predicate: Value<'g>, yes: Value<'g>, no: Value<'g>) -> Value<'g> {
    match predicate.node() {
        Node::Binary(Binary::Equal | Binary::GreaterSigned | Binary::FloatLess, ..) => {
            predicate.select(yes, no)
        }
        _ => predicate.binary(Binary::Equal, 0).select(no, yes),
    }
}

fn narrow<'g>(op: &Arithmetic, inputs: &[Value<'g>]) -> Option<Vec<Value<'g>>> {
    let ty = op.ty();
    let is_signed = ty.is_signed();
    let whole = |value| extended(value, ty);
    let by_sign = |signed, unsigned| if is_signed { signed } else { unsigned };
    let word = match (op.operation, inputs) {
        (Operation::Add, &[a, b]) => a + b,
        (Operation::Sub, &[a, b]) => a - b,
        (Operation::Neg, &[a]) => a.beside(0) - a,
        (Operation::Abs, &[a]) if is_signed => whole(a).unary(Unary::Abs),
        (Operation::Min, &[a, b]) => {
            whole(a).binary(by_sign(Binary::MinSigned, Binary::Min), whole(b))
        }
        (Operation::Max, &[a, b]) => {
            whole(a).binary(by_sign(Binary::MaxSigned, Binary::Max), whole(b))
        }
        (Operation::MulLo, &[a, b]) => a * b,
        (Operation::MadLo, &[a, b, c]) => a * b + c,
        (Operation::MulWide, &[a, b]) if ty.bits == 16 => whole(a) * whole(b),
        (Operation::MulWide, &[a, b]) => return Some(product(a, b, is_signed).into()),
        (Operation::MulHi, &[a, b]) if ty.bits == 32 => product(a, b, is_signed)[1],
        (Operation::MadWide, &[a, b, low, high]) => {
            return Some(add(product(a, b, is_signed), [low, high]).into());
        }
        (Operation::Shl, &[a, by]) => a << by,
        (Operation::Shr, &[a, by]) => {
            whole(a).binary(by_sign(Binary::ShiftRightSigned, Binary::ShiftRight), by)
        }
        (Operation::Bfe, &[a, at, length]) if ty == Ty::U32 => {
            let dropped = a.beside(u32::MAX) << (length & 0xff);
            dropped.binary(Binary::AndNot, a >> (at & 0xff))
        }
        (Operation::Compare, &[a, b]) => {
            let [a, b] = [a, b].map(whole);
            let equal = a.binary(Binary::Equal, b);
            relate(op.relation, greater(b, a, is_signed), equal, greater(a, b, is_signed))
        }
        (Operation::Lop3, &[a, b, c]) => {
            let rows = words::truth_table(op.constants[0]);
            let pick = |by: Value<'g>, one, zero| by & one | by.binary(Binary::AndNot, zero);
            let by_c = |row: usize| match [rows[row + 1], rows[row]] {
                [0, 0] => c.beside(0),
                [0, _] => !c,
                [_, 0] => c,
                _ => c.beside(u32::MAX),
            };
            pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)))
        }
        (Operation::Prmt, &[a, b, selectors]) if words::selectors(op).is_none() => {
            permute([a, b], selectors.as_constant()?)
        }
        _ => return None,
    };
    Some(vec![word])
}

fn wide<'g>(op: &Arithmetic, inputs: &[Value<'g>]) -> Option<Vec<Value<'g>>> {
    let is_signed = op.ty().is_signed();
    let zero = inputs.first()?.beside(0);
    let word_bits = zero.beside(32);
    let result = match (op.operation, inputs.as_chunks()) {
        (Operation::Add, (&[a, b], [])) => add(a, b),
        (Operation::Sub, (&[a, b], [])) => subtract(a, b),
        (Operation::Neg, (&[a], [])) => subtract([zero; 2], a),
        (Operation::MulLo, (&[a, b], [])) => multiply(a, b),
        (Operation::MadLo, (&[a, b, c], [])) => add(multiply(a, b), c),
        (Operation::Shl, (&[[low, high]], &[by])) => {
            [low << by, high << by | low >> (word_bits - by) | low << (by - 32)]
        }
        (Operation::Shr, (&[[low, high]], &[by])) if !is_signed => {
            [low >> by | high << (word_bits - by) | high >> (by - 32), high >> by]
        }
        (Operation::Shr, (&[[low, high]], &[by])) => {
            let low = match by.as_constant()? {
                ..32 => low >> by | high << (word_bits - by),
                _ => high.shift_right_signed(by - 32),
            };
            [low, high.shift_right_signed(by)]
        }
        (Operation::Compare, (&[a, b], [])) => {
            let same_high = a[1].binary(Binary::Equal, b[1]);
            let exceeds = |a: Wide<'g>, b: Wide<'g>| {
                greater(a[1], b[1], is_signed) | same_high & greater(a[0], b[0], false)
            };
            let equal = same_high & a[0].binary(Binary::Equal, b[0]);
            return Some(vec![relate(op.relation, exceeds(b, a), equal, exceeds(a, b))]);
        }
        _ => return None,
    };
    Some(result.into())
}

/// Makes a whole word of an integer in the low bits of one, whose other bits may be anything.
pub fn extended(value: Value, ty: Ty) -> Value {
    let spare = 32u32.saturating_sub(ty.bits);
    if ty.is_signed() {
        (value << spare).shift_right_signed(spare)
    } else {
        value & (u32::MAX >> spare)
    }
}

fn greater<'g>(a: Value<'g>, b: Value<'g>, is_signed: bool) -> Value<'g> {
    let bias = if is_signed { 0 } else { SIGN };
    (a ^ bias).binary(Binary::GreaterSigned, b ^ bias)
}

/// Only the outcomes that it names end up in the code.
fn relate<'g>(
    relation: Relation,
    less: Value<'g>,
    equal: Value<'g>,
    greater: Value<'g>,
) -> Value<'g> {
    match (relation.less, relation.equal, relation.greater) {
        (true, false, false) => less,
        (false, true, false) => equal,
        (false, false, true) => greater,
        (false, true, true) => !less,
        (true, false, true) => !equal,
        (true, true, false) => !greater,
        (true, true, true) => equal.beside(u32::MAX),
        (false, false, false) => equal.beside(0),
    }
}

fn add<'g>(a: Wide<'g>, b: Wide<'g>) -> Wide<'g> {
    let low = a[0] + b[0];
    // A true comparison is -1.
    [low, a[1] + b[1] - greater(a[0], low, false)]
}

fn subtract<'g>(a: Wide<'g>, b: Wide<'g>) -> Wide<'g> {
    [a[0] - b[0], a[1] - b[1] + greater(b[0], a[0], false)]
}

fn multiply<'g>(a: Wide<'g>, b: Wide<'g>) -> Wide<'g> {
    let [low, high] = product(a[0], b[0], false);
    [low, high + a[0] * b[1] + a[1] * b[0]]
}

/// All 64 bits of the product of two words.
fn product<'g>(a: Value<'g>, b: Value<'g>, is_signed: bool) -> Wide<'g> {
    let (multiply, shift) = if is_signed {
        (Binary::MulEvenSigned, Binary::ShiftRightSigned)
    } else {
        (Binary::MulEven, Binary::ShiftRight)
    };
    if let Some(factor) = b.as_constant().filter(|&it| it.is_power_of_two() && it != SIGN) {
        return [a * b, a.binary(shift, 32 - factor.ilog2())];
    }
    let high_of_even = |a: Value<'g>, b| a.binary(multiply, b).unary(Unary::OddLanes);
    let even = high_of_even(a, b);
    let odd = high_of_even(a.unary(Unary::OddLanes), b.unary(Unary::OddLanes));
    [a * b, even ^ (even ^ odd).unary(Unary::EvenToOdd)]
}

/// See [`words::permute`].
fn permute(bytes: Wide, selectors: u32) -> Value {
    (0..4).fold(bytes[0].beside(0), |result, place: u32| {
        let selector = selectors >> (4 * place);
        let word = bytes[selector as usize / 4 % 2];
        let first_bit = 8 * (selector % 4);
        let moved = if selector & 8 != 0 {
            (word << (24 - first_bit)).shift_right_signed(31)
        } else if first_bit > 8 * place {
            word >> (first_bit - 8 * place)
        } else {
            word << (8 * place - first_bit)
        };
        result | moved & (0xff << (8 * place))
    })
}
