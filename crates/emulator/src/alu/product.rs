//! Vector code for a warp's matrix multiplication. It gives the bits of `exec/mma.rs`.
//!
//! An element of a fragment is one register: eight groups of four lanes, with a group for each of eight
//! rows of the matrix (or columns, in `b`). Each row of an 8×8 tile of the result is made as one
//! vector, with its even columns first. Its halves are then the groups of two elements, so only `b`
//! has to be rearranged.

use std::marker::PhantomData;

use warpcamp_ptx::ir::{Mma, MmaShape};
use warpcamp_ptx::{Kind, Ty};

use super::encoding::{BrainFloat, Encoding, Half, Single, TensorFloat};
use super::{Form, Slot};
use crate::lanes::{Compiled, Eight, Routine, Row, Simd, WARP};

const SIDE: usize = 8;
const GROUP: usize = 4;
/// The most registers that a fragment takes here.
const MAX_WORDS: usize = 8;

/// How `a` and `b` are held: `RUN` neighbours along k in each word.
trait Factors<const RUN: usize>: Send + Sync + 'static {
    /// The element that starts at each word's lowest bit, as an f32.
    fn decode<S: Simd>(bits: &Row, ty: Ty) -> Row;
}

struct Floats<E>(PhantomData<E>);
struct Bytes;

impl<E: Encoding, const RUN: usize> Factors<RUN> for Floats<E> {
    #[inline(always)]
    fn decode<S: Simd>(bits: &Row, _: Ty) -> Row {
        E::decode::<S>(bits)
    }
}

impl Factors<4> for Bytes {
    #[inline(always)]
    fn decode<S: Simd>(bits: &Row, ty: Ty) -> Row {
        let offset = if ty.is_signed() { 0x80 } else { 0 };
        bits.map(|byte| (((byte as i32 & 0xff ^ offset) - offset) as f32).to_bits())
    }
}

struct Product<F, const RUN: usize> {
    mma: Mma,
    /// How many tiles there are along m, n and k. One along k is four words deep.
    down: usize,
    across: usize,
    deep: usize,
    factors: PhantomData<F>,
}

pub(super) fn form(mma: Mma) -> Option<Form> {
    let is_sum = |ty: Ty| match mma.a.is_integer() {
        true => ty == Ty::S32,
        false => ty == Ty::F16 || ty == Ty::F32,
    };
    let [a, b, c] = mma.operands();
    let fits = a.words().max(b.words()).max(c.elements()) <= MAX_WORDS;
    if !(fits && is_sum(mma.c) && is_sum(mma.d)) || mma.saturates || mma.xor {
        return None;
    }
    let is_byte = |ty: Ty| ty.is_integer() && ty.bits == 8;
    let code = match mma.a.kind {
        _ if is_byte(mma.a) && is_byte(mma.b) => boxed::<Bytes, 4>(mma),
        _ if mma.a != mma.b => return None,
        Kind::Float if mma.a.bits == 16 => boxed::<Floats<Half>, 2>(mma),
        Kind::BrainFloat => boxed::<Floats<BrainFloat>, 2>(mma),
        Kind::TensorFloat => boxed::<Floats<TensorFloat>, 1>(mma),
        _ => return None,
    };
    Some(Form { code, identity: None })
}

fn boxed<F: Factors<RUN>, const RUN: usize>(mma: Mma) -> Box<dyn Compiled> {
    let MmaShape { m, n, k } = mma.shape;
    Box::new(Product::<F, RUN> {
        mma,
        down: m / SIDE,
        across: n / SIDE,
        deep: k / (GROUP * RUN),
        factors: PhantomData,
    })
}

impl<F: Factors<RUN>, const RUN: usize> Routine for Product<F, RUN> {
    /// `slots` are those of `d`, `a`, `b` and `c`. The whole warp takes part.
    #[inline(always)]
    fn run<S: Simd>(&self, registers: &mut [Row], slots: &[Slot], _: Option<&Row>) {
        // The two commonest shapes, m16n8k16 and m16n16k16, have code of their own.
        let has_f32_sums = self.mma.c == Ty::F32 && self.mma.d == Ty::F32;
        let in_f32 = Mma { c: Ty::F32, d: Ty::F32, ..self.mma };
        match [self.down, self.across, self.deep] {
            [2, 1, 2] if RUN == 2 && has_f32_sums => {
                Self::multiply::<S, 4>(in_f32, [2, 1, 2], registers, slots)
            }
            [2, 2, 2] if RUN == 2 && has_f32_sums => {
                Self::multiply::<S, 4>(in_f32, [2, 2, 2], registers, slots)
            }
            tiles => Self::multiply::<S, MAX_WORDS>(self.mma, tiles, registers, slots),
        }
    }
}

impl<F: Factors<RUN>, const RUN: usize> Product<F, RUN> {
    /// Neither `a` nor `b` has more than `WORDS`. Room for more would take time to clear.
    #[inline(always)]
    fn multiply<S: Simd, const WORDS: usize>(
        mma: Mma,
        [down, across, deep]: [usize; 3],
        registers: &mut [Row],
        slots: &[Slot],
    ) {
        let words_in_tile = |ty: Ty| ty.bits as usize / 16;
        let (d_slots, slots) = slots.split_at(down * across * words_in_tile(mma.d));
        let (a_slots, slots) = slots.split_at(down * deep);
        let (b_slots, slots) = slots.split_at(across * deep);
        let c_slots = &slots[..down * across * words_in_tile(mma.c)];

        let mut a = [[Row::ZERO; RUN]; WORDS];
        let mut b = [[[Eight::default(); GROUP]; RUN]; WORDS];
        for (elements, &slot) in a.iter_mut().zip(a_slots) {
            for (along, element) in elements.iter_mut().enumerate() {
                *element = Self::element::<S>(&registers[usize::from(slot)], along, mma.a);
            }
        }
        for (elements, &slot) in b.iter_mut().zip(b_slots) {
            for (along, rows) in elements.iter_mut().enumerate() {
                let element = Self::element::<S>(&registers[usize::from(slot)], along, mma.b);
                *rows = S::transpose_groups(&element);
            }
        }

        // They may replace `c` in any order, so none is written before all are read.
        let mut results = [[Row::ZERO; 2]; MAX_WORDS / 2];
        let mut tiles = results.iter_mut().zip(c_slots.chunks_exact(words_in_tile(mma.c)));
        for column in 0..across {
            for (row, (result, c_slots)) in (0..down).zip(&mut tiles) {
                let mut sums = [Eight::default(); SIDE];
                for depth in 0..deep {
                    accumulate::<S, RUN>(
                        &mut sums,
                        &a[depth * down + row],
                        &b[column * deep + depth],
                    );
                }
                *result = add_to_c::<S>(mma, &sums, registers, c_slots);
            }
        }
        for ([even, odd], slots) in results.iter().zip(d_slots.chunks_exact(words_in_tile(mma.d))) {
            if let [first, second] = *slots {
                registers[usize::from(first)] = *even;
                registers[usize::from(second)] = *odd;
            } else {
                registers[usize::from(slots[0])] =
                    Row::from_fn(|lane| even[lane] | odd[lane] << 16);
            }
        }
    }

    #[inline(always)]
    fn element<S: Simd>(word: &Row, along: usize, ty: Ty) -> Row {
        F::decode::<S>(&word.map(|word| word >> (along * 32 / RUN)), ty)
    }
}

/// Adds the products of one tile of `a` and one of `b`, in the order of k.
#[inline(always)]
fn accumulate<S: Simd, const RUN: usize>(
    sums: &mut [Eight; SIDE],
    a: &[Row; RUN],
    b: &[[Eight; GROUP]; RUN],
) {
    for lane in 0..GROUP {
        for (a, b) in a.iter().zip(b) {
            for (row, sum) in sums.iter_mut().enumerate() {
                *sum = S::multiply_add(f32::from_bits(a[row * GROUP + lane]), b[lane], *sum);
            }
        }
    }
}

/// A tile of the result: its even columns, and its odd ones.
#[inline(always)]
fn add_to_c<S: Simd>(
    mma: Mma,
    sums: &[Eight; SIDE],
    registers: &[Row],
    slots: &[Slot],
) -> [Row; 2] {
    let mut elements = [Row::ZERO; 2];
    for (parity, element) in elements.iter_mut().enumerate() {
        let mut groups = [[0.0; GROUP]; SIDE];
        for (group, sums) in groups.iter_mut().zip(sums) {
            *group = sums.as_chunks().0[parity];
        }
        let products: [f32; WARP] = bytemuck::cast(groups);
        let c = match *slots {
            [both] => Half::decode::<S>(&registers[usize::from(both)].map(|c| c >> (16 * parity))),
            _ => registers[usize::from(slots[parity])],
        };
        if mma.d == Ty::S32 {
            // A sum of products of bytes is small enough to be exact.
            *element = Row::from_fn(|lane| c[lane].wrapping_add_signed(products[lane] as i32));
            continue;
        }
        let sums = Row::from_fn(|lane| (f32::from_bits(c[lane]) + products[lane]).to_bits());
        *element =
            if mma.d == Ty::F32 { Single::encode::<S>(&sums) } else { Half::encode::<S>(&sums) };
    }
    elements
}
