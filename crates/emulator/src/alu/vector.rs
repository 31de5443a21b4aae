//! Vector code for the common opcodes.
//!
//! Each form must give what the opcode's meaning in the table gives, within the bits of its type.
//! An opcode that has none here is only slower.

use warpcamp_ptx::float::Rounding;
use warpcamp_ptx::opcode::{Arithmetic, Flag, Operation, Relation, words};
use warpcamp_ptx::{Space, Ty};

use super::{Form, Lane, vector};

/// Compiles `$form` with `T` as this Rust type.
macro_rules! with {
    ($t:ty, $form:expr) => {{
        type T = $t;
        $form
    }};
}

/// Compiles `$form` for the Rust type of an integer `$ty`, which it knows as `T`.
macro_rules! for_integer {
    ($ty:expr, $form:expr) => {
        match ($ty.is_signed(), $ty.bits) {
            (false, 16) => with!(u16, $form),
            (true, 16) => with!(i16, $form),
            (false, 32) => with!(u32, $form),
            (true, 32) => with!(i32, $form),
            (false, 64) => with!(u64, $form),
            (true, 64) => with!(i64, $form),
            _ => return None,
        }
    };
}

/// The same, where a result's low bits depend neither on the sign nor on the operands' high bits.
macro_rules! for_width {
    ($ty:expr, $form:expr) => {
        if $ty.words() == 1 { with!(u32, $form) } else { with!(u64, $form) }
    };
}

macro_rules! for_float {
    ($ty:expr, $form:expr) => {
        match $ty {
            Ty::F32 => with!(f32, $form),
            Ty::F64 => with!(f64, $form),
            _ => return None,
        }
    };
}

pub(super) fn form(op: &Arithmetic) -> Option<Form> {
    let families = [integer, bits, float, comparison, conversion, part];
    families.into_iter().find_map(|family| family(op))
}

fn integer(op: &Arithmetic) -> Option<Form> {
    use Operation::{
        Abs, Add, Div, MadLo, MadWide, Max, Min, MulHi, MulLo, MulWide, Neg, Rem, Sub,
    };
    let ty = op.ty();
    let is_limited = op.has(Flag::Sat) || op.has(Flag::Relu);
    if ty.elements != 1 || (is_limited && ty != Ty::S32) {
        return None;
    }
    Some(match (op.operation, ty) {
        (Add, _) if is_limited => vector(|(a, b): (i32, i32)| a.saturating_add(b)),
        (Sub, _) if is_limited => vector(|(a, b): (i32, i32)| a.saturating_sub(b)),
        (Min, _) if is_limited => vector(|(a, b): (i32, i32)| a.min(b).max(0)),
        (Max, _) if is_limited => vector(|(a, b): (i32, i32)| a.max(b).max(0)),
        // Addresses are added all the time, and two halves with a carry vectorise far better.
        (Add, _) if ty.bits == 64 => vector(|(a, b): ((u32, u32), (u32, u32))| {
            let low = a.0.wrapping_add(b.0);
            (low, a.1.wrapping_add(b.1).wrapping_add(u32::from(low < a.0)))
        }),
        (Add, _) => vector(|(a, b): (u32, u32)| a.wrapping_add(b)),
        (Sub, _) => for_width!(ty, vector(|(a, b): (T, T)| a.wrapping_sub(b))),
        (Min, _) => for_integer!(ty, vector(|(a, b): (T, T)| a.min(b))),
        (Max, _) => for_integer!(ty, vector(|(a, b): (T, T)| a.max(b))),
        (Div, Ty::U32) => vector(|(a, b): (u32, u32)| divide(a, b).0),
        (Div, Ty::S32) => vector(|(a, b): (i32, i32)| divide(a, b).0),
        (Rem, Ty::U32) => vector(|(a, b): (u32, u32)| divide(a, b).1),
        (Rem, Ty::S32) => vector(|(a, b): (i32, i32)| divide(a, b).1),
        (Div, _) => {
            for_integer!(ty, vector(|(a, b): (T, T)| if b == 0 { !0 } else { a.wrapping_div(b) }))
        }
        (Rem, _) => {
            for_integer!(ty, vector(|(a, b): (T, T)| if b == 0 { !0 } else { a.wrapping_rem(b) }))
        }
        (Neg, _) => for_width!(ty, vector(|a: T| a.wrapping_neg())),
        (Abs, Ty::S32) => vector(i32::wrapping_abs),
        (MulLo, _) => for_width!(ty, vector(|(a, b): (T, T)| a.wrapping_mul(b))),
        (MadLo, _) => {
            for_width!(ty, vector(|(a, b, c): (T, T, T)| a.wrapping_mul(b).wrapping_add(c)))
        }
        (MulWide, Ty::U16) => vector(|(a, b): (u16, u16)| u32::from(a) * u32::from(b)),
        (MulWide, Ty::S16) => vector(|(a, b): (i16, i16)| i32::from(a) * i32::from(b)),
        (MulWide, Ty::U32) => vector(|(a, b): (u32, u32)| {
            (a.wrapping_mul(b), ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }),
        (MulWide, Ty::S32) => vector(|(a, b): (i32, i32)| {
            (a.wrapping_mul(b), ((i64::from(a) * i64::from(b)) >> 32) as i32)
        }),
        (MulHi, Ty::U32) => {
            vector(|(a, b): (u32, u32)| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        (MulHi, Ty::S32) => {
            vector(|(a, b): (i32, i32)| ((i64::from(a) * i64::from(b)) >> 32) as i32)
        }
        (MadWide, Ty::U32) => {
            vector(|(a, b, c): (u32, u32, u64)| c.wrapping_add(u64::from(a) * u64::from(b)))
        }
        (MadWide, Ty::S32) => {
            vector(|(a, b, c): (i32, i32, i64)| c.wrapping_add(i64::from(a) * i64::from(b)))
        }
        _ => return None,
    })
}

/// The quotient and the remainder of two words. Hosts divide only floats as vectors, and the quotient
/// in f64 is never so far off as to reach the next whole number.
#[inline(always)]
fn divide<T: Into<f64> + bytemuck::Pod>(a: T, b: T) -> (u32, u32) {
    /// A whole number that is added to it ends up in the sum's low bits.
    const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;
    let quotient = ((a.into() / b.into()).trunc() + SHIFTER).to_bits() as u32;
    let [a, b]: [u32; 2] = bytemuck::cast([a, b]);
    if b == 0 { (!0, !0) } else { (quotient, a.wrapping_sub(quotient.wrapping_mul(b))) }
}

fn bits(op: &Arithmetic) -> Option<Form> {
    let ty = op.ty();
    Some(match op.operation {
        Operation::And => for_width!(ty, vector(|(a, b): (T, T)| a & b)),
        Operation::Or => for_width!(ty, vector(|(a, b): (T, T)| a | b)),
        Operation::Xor => for_width!(ty, vector(|(a, b): (T, T)| a ^ b)),
        Operation::Not => for_width!(ty, vector(|a: T| !a)),
        Operation::Lop3 => {
            let rows = words::truth_table(op.constants[0]);
            vector(move |(a, b, c)| words::look_up(&rows, a, b, c))
        }
        Operation::Shl => for_width!(ty, vector(|(a, by): (T, u32)| a.unbounded_shl(by))),
        Operation::Shr => for_integer!(ty, vector(|(a, by): (T, u32)| a.unbounded_shr(by))),
        Operation::FunnelLeft | Operation::FunnelRight => {
            let is_left = op.operation == Operation::FunnelLeft;
            let clamps = op.has(Flag::Clamp);
            vector(move |(both, by)| words::funnel_shift(both, by, is_left, clamps))
        }
        Operation::Popc => for_width!(ty, vector(T::count_ones)),
        Operation::Clz => for_width!(ty, vector(T::leading_zeros)),
        Operation::Brev => for_width!(ty, vector(T::reverse_bits)),
        Operation::Bfe if ty == Ty::U32 => vector(|(a, at, length): (u32, u8, u8)| {
            a.unbounded_shr(at.into()) & !u32::MAX.unbounded_shl(length.into())
        }),
        Operation::Prmt => match words::selectors(op) {
            Some(mode) => {
                vector(move |(bytes, c): (u64, u32)| words::permute(bytes, mode[c as usize % 4]))
            }
            None => vector(|(bytes, selectors)| words::permute(bytes, selectors)),
        },
        Operation::Dp4a => {
            let signs = words::signs(op);
            vector(move |(a, b, sum): (u32, u32, i32)| sum.wrapping_add(words::dot4(a, b, signs)))
        }
        Operation::Dp2a => {
            let signs = words::signs(op);
            let is_high = op.has(Flag::Hi);
            vector(move |(a, b, sum): (u32, u32, i32)| {
                sum.wrapping_add(words::dot2(a, b, signs, is_high))
            })
        }
        Operation::Select => {
            for_width!(ty, vector(|(a, b, is_first): (T, T, bool)| if is_first { a } else { b }))
        }
        _ => return None,
    })
}

fn float(op: &Arithmetic) -> Option<Form> {
    if !op.is_plain() {
        return None;
    }
    let ty = op.ty();
    Some(match op.operation {
        Operation::FloatAdd => for_float!(ty, vector(|(a, b): (T, T)| a + b)),
        Operation::FloatSub => for_float!(ty, vector(|(a, b): (T, T)| a - b)),
        Operation::FloatMul => for_float!(ty, vector(|(a, b): (T, T)| a * b)),
        Operation::FloatDiv if !op.has(Flag::Approx) => {
            for_float!(ty, vector(|(a, b): (T, T)| a / b))
        }
        Operation::Fma | Operation::FloatMad => {
            for_float!(ty, vector(|(a, b, c): (T, T, T)| a.mul_add(b, c)))
        }
        Operation::Rcp => for_float!(ty, vector(T::recip)),
        Operation::Sqrt => for_float!(ty, vector(T::sqrt)),
        Operation::FloatMin => for_float!(
            ty,
            vector(|(a, b): (T, T)| {
                if b.is_nan() | (a < b) | (a == b) & a.is_sign_negative() { a } else { b }
            })
        ),
        Operation::FloatMax => for_float!(
            ty,
            vector(|(a, b): (T, T)| {
                if b.is_nan() | (a > b) | (a == b) & a.is_sign_positive() { a } else { b }
            })
        ),
        Operation::FlipSign => for_width!(ty, vector(|a: T| a ^ 1 << (T::BITS - 1))),
        Operation::ClearSign => for_width!(ty, vector(|a: T| a << 1 >> 1)),
        Operation::CopySign => {
            for_width!(ty, vector(|(sign, b): (T, T)| sign & 1 << (T::BITS - 1) | b << 1 >> 1))
        }
        _ => return None,
    })
}

fn comparison(op: &Arithmetic) -> Option<Form> {
    if op.operation != Operation::Compare {
        return None;
    }
    let relation = op.relation;
    Some(match op.ty() {
        Ty::F32 if op.has(Flag::Ftz) => return None,
        Ty::F32 if relation.unordered => specialised::<f32, true>(relation),
        Ty::F32 => specialised::<f32, false>(relation),
        // Equality does not depend on the sign.
        Ty::S32 if relation.less != relation.greater => ordering::<i32, false>(relation),
        Ty::S32 | Ty::U32 | Ty::B32 => specialised::<u32, false>(relation),
        Ty::F64 => vector(move |(a, b): (f64, f64)| relation.holds(a, b)),
        ty if !ty.is_integer() => return None,
        ty => match (ty.is_signed(), ty.bits) {
            (false, 16) => vector(move |(a, b): (u16, u16)| relation.holds(a, b)),
            (true, 16) => vector(move |(a, b): (i16, i16)| relation.holds(a, b)),
            (false, 64) => vector(move |(a, b): (u64, u64)| relation.holds(a, b)),
            (true, 64) => vector(move |(a, b): (i64, i64)| relation.holds(a, b)),
            _ => return None,
        },
    })
}

/// A comparison of `T`s whose relation is known when this is compiled.
macro_rules! relation {
    (less: $less:literal, equal: $equal:literal, greater: $greater:literal) => {
        vector(|(a, b): (T, T)| {
            Relation { less: $less, equal: $equal, greater: $greater, unordered: UNORDERED }
                .holds(a, b)
        })
    };
}

/// For the commonest types, each relation gets code of its own.
fn specialised<T: Lane + PartialOrd, const UNORDERED: bool>(relation: Relation) -> Form {
    match (relation.less, relation.equal, relation.greater) {
        (false, true, false) => relation!(less: false, equal: true, greater: false),
        (true, false, true) => relation!(less: true, equal: false, greater: true),
        (false, false, false) => relation!(less: false, equal: false, greater: false),
        (true, true, true) => relation!(less: true, equal: true, greater: true),
        _ => ordering::<T, UNORDERED>(relation),
    }
}

/// The four relations that hold either for less or for greater.
fn ordering<T: Lane + PartialOrd, const UNORDERED: bool>(relation: Relation) -> Form {
    match (relation.less, relation.equal) {
        (true, false) => relation!(less: true, equal: false, greater: false),
        (true, true) => relation!(less: true, equal: true, greater: false),
        (false, false) => relation!(less: false, equal: false, greater: true),
        (false, true) => relation!(less: false, equal: true, greater: true),
    }
}

fn conversion(op: &Arithmetic) -> Option<Form> {
    use Operation::{FloatToFloat, FloatToInteger, IntegerToFloat, IntegerToInteger, RoundToWhole};
    use Rounding::{Down, Nearest, Zero};
    let [to, from, _] = op.types;
    Some(match (op.operation, to, from, op.rounding) {
        (IntegerToInteger, ..) if !op.has(Flag::Sat) => return between_integers(to, from),
        (FloatToInteger, Ty::S32, Ty::F32, Zero) => vector(|a: f32| a as i32),
        (FloatToInteger, Ty::U32, Ty::F32, Zero) => vector(|a: f32| a as u32),
        (FloatToInteger, Ty::S32, Ty::F32, Nearest) => vector(|a: f32| a.round_ties_even() as i32),
        _ if !op.flags.is_within(&[]) => return None,
        (IntegerToFloat, Ty::F32, Ty::S32, Nearest) => vector(|a: i32| a as f32),
        (IntegerToFloat, Ty::F32, Ty::U32, Nearest) => vector(|a: u32| a as f32),
        (IntegerToFloat, Ty::F32, Ty::U16, Nearest) => vector(|a: u16| f32::from(a)),
        (IntegerToFloat, Ty::F64, Ty::S32, Nearest) => vector(|a: i32| f64::from(a)),
        (FloatToFloat, Ty::F64, Ty::F32, Nearest) => vector(|a: f32| f64::from(a)),
        (FloatToFloat, Ty::F32, Ty::F64, Nearest) => vector(|a: f64| a as f32),
        (RoundToWhole, Ty::F32, Ty::F32, Down) => vector(f32::floor),
        (RoundToWhole, Ty::F32, Ty::F32, Zero) => vector(f32::trunc),
        (RoundToWhole, Ty::F32, Ty::F32, Nearest) => vector(f32::round_ties_even),
        _ => return None,
    })
}

fn between_integers(to: Ty, from: Ty) -> Option<Form> {
    // Shifting up and back extends the narrower of the two types.
    let narrower = if to.bits <= from.bits { to } else { from };
    let spare = 32u32.saturating_sub(narrower.bits);
    let loses_sign = to.bits > from.bits && to.bits < 32 && !to.is_signed();
    Some(match (from.words(), to.words(), narrower.is_signed()) {
        (1, 1, true) if loses_sign => return None,
        (1, 1, _) => extract(narrower, 0),
        (1, 2, true) => vector(move |a: i32| i64::from(a << spare >> spare)),
        (1, 2, false) => vector(move |a: u32| u64::from(a << spare >> spare)),
        (2, 1, true) => vector(move |a: u64| (a as i32) << spare >> spare),
        (2, 1, false) => vector(move |a: u64| (a as u32) << spare >> spare),
        _ => return None,
    })
}

/// The integer of type `ty` that starts at bit `shift` of a word.
fn extract(ty: Ty, shift: u32) -> Form {
    let spare = 32 - ty.bits;
    let above = spare - shift;
    if ty.is_signed() {
        vector(move |a: i32| a << above >> spare)
    } else {
        vector(move |a: u32| a << above >> spare)
    }
}

/// The parts into which the decoder splits other instructions.
fn part(op: &Arithmetic) -> Option<Form> {
    let constants = op.constants;
    let [first, second, ..] = constants;
    let bits = op.ty().bits;
    Some(match op.operation {
        Operation::Move => vector(|word: u32| word),
        Operation::SignWord => vector(|low: i32| low >> 31),
        Operation::Extract => extract(op.ty(), first),
        Operation::Insert => {
            vector(move |(low, high): (u32, u32)| low & ((1 << first) - 1) | high << first)
        }
        Operation::SetResult => vector(move |(a, b): (u32, u32)| a & first | b & second),
        Operation::IsInSpace => {
            vector(move |(_, high): (u32, u32)| Space::of_generic(high) as u32 == first)
        }
        Operation::StrideBytes => vector(move |stride: u32| stride.wrapping_mul(bits) / 8),
        Operation::ElementAddress => vector(move |(base, stride, lane): (u64, u32, u32)| {
            base.wrapping_add(words::element_offset(constants, bits, stride, lane))
        }),
        Operation::WordInRow => vector(|(row, lane): (u32, u32)| row.wrapping_add(lane % 4 * 4)),
        _ => return None,
    })
}
