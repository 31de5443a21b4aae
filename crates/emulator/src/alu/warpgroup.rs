//! The arithmetic of one warp's part of a `wgmma`.
//!
//! The operands come as *core matrices*: eight rows of 16 bytes along k, which is one [`Row`]. As in
//! `exec/mma.rs`, the products are summed in f32 in the order of k, and the old sum is added last.

use warpcamp_ptx::asynchronous::{Major, WarpgroupProduct};
use warpcamp_ptx::{Kind, Ty};

use super::Slot;
use super::encoding::{BrainFloat, Encoding, Half, Single, TensorFloat};
use crate::lanes::{Eight, Isa, Routine, Row, Simd};

/// The core matrices of `a`: the upper and the lower rows, for each half of k.
pub const A_ROWS: usize = 4;
/// The words in one row of a core matrix.
const WORDS: usize = 4;
/// With FP8 factors, Hopper keeps 13 bits of a sum's fraction and drops the rest (Zhang et al.,
/// "SageAttention2", 2024; "DeepSeek-V3 Technical Report", 2024, section 3.3.2).
const FP8_SUM_BITS: u32 = !0 << (23 - 13);

struct Multiply(WarpgroupProduct);

/// `rows` are the core matrices of `a`, then both of each eight columns of `b`, and then the registers
/// of `d`, which it replaces.
pub fn multiply(isa: Isa, product: WarpgroupProduct, rows: &mut [Row]) {
    isa.call(&Multiply(product), rows, &[], None);
}

impl Routine for Multiply {
    #[inline(always)]
    fn run<S: Simd>(&self, rows: &mut [Row], _: &[Slot], _: Option<&Row>) {
        match self.0.a.bits {
            8 => self.multiply::<S, 4>(rows),
            16 => self.multiply::<S, 2>(rows),
            _ => self.multiply::<S, 1>(rows),
        }
    }
}

impl Multiply {
    /// A word has `RUN` elements.
    #[inline(always)]
    fn multiply<S: Simd, const RUN: usize>(&self, rows: &mut [Row]) {
        let product = &self.0;
        let (a, rest) = rows.split_at_mut(A_ROWS);
        let (b, d) = rest.split_at_mut(usize::from(product.n) / 4);

        // By half of k, word, element in the word, and upper or lower rows.
        let mut columns = [[[[Eight::default(); 2]; RUN]; WORDS]; 2];
        let sign = if product.negates { -1.0 } else { 1.0 };
        for (index, core) in a.iter().enumerate() {
            let major = product.a_major.unwrap_or(Major::K);
            for (along, elements) in decode::<S, RUN>(core, product.a, major).iter().enumerate() {
                for (word, column) in columns[index / 2].iter_mut().enumerate() {
                    column[along][index % 2] = std::array::from_fn(|row| {
                        sign * f32::from_bits(elements[WORDS * row + word])
                    });
                }
            }
        }

        let tiles = d.chunks_exact_mut(product.d.bits as usize / 8);
        for (b, d) in b.as_chunks::<2>().0.iter().zip(tiles) {
            let b = [
                decode::<S, RUN>(&b[0], product.b, product.b_major),
                decode::<S, RUN>(&b[1], product.b, product.b_major),
            ];
            for parity in 0..2 {
                let sums = sums::<S, RUN>(&columns, &b, parity);
                for (half, sums) in sums.iter().enumerate() {
                    let products = Row::from_fn(|lane| sums[lane % 4][lane / 4].to_bits());
                    self.add::<S>(d, half, parity, &products);
                }
            }
        }
    }

    /// Adds to one element of an eight-column tile of `d`.
    #[inline(always)]
    fn add<S: Simd>(&self, d: &mut [Row], half: usize, parity: usize, products: &Row) {
        let product = |lane: usize| f32::from_bits(products[lane]);
        let sum =
            |old: &Row| Row::from_fn(|lane| (f32::from_bits(old[lane]) + product(lane)).to_bits());
        if self.0.d == Ty::F16 {
            let shift = 16 * parity;
            let old = d[half];
            let new = Half::encode::<S>(&sum(&Half::decode::<S>(&old.map(|both| both >> shift))));
            d[half] = Row::from_fn(|lane| old[lane] & !(0xffff << shift) | new[lane] << shift);
            return;
        }
        let d = &mut d[2 * half + parity];
        // A sum of 32 products of bytes is small enough to be exact.
        *d = match self.0.d {
            Ty::S32 if self.0.saturates => {
                Row::from_fn(|lane| (d[lane] as i32).saturating_add(product(lane) as i32) as u32)
            }
            Ty::S32 => Row::from_fn(|lane| d[lane].wrapping_add_signed(product(lane) as i32)),
            _ if self.0.a.bits == 8 => Single::encode::<S>(&sum(d).map(|bits| bits & FP8_SUM_BITS)),
            _ => Single::encode::<S>(&sum(d)),
        };
    }
}

/// The even or the odd four of eight columns, for the upper rows and the lower.
#[inline(always)]
fn sums<S: Simd, const RUN: usize>(
    a: &[[[[Eight; 2]; RUN]; WORDS]; 2],
    b: &[[Row; RUN]; 2],
    parity: usize,
) -> [[Eight; 4]; 2] {
    let mut sums = [[Eight::default(); 4]; 2];
    for (a, b) in a.iter().zip(b) {
        for (word, a) in a.iter().enumerate() {
            for (a, b) in a.iter().zip(b) {
                for (sums, &a) in sums.iter_mut().zip(a) {
                    for (pair, sum) in sums.iter_mut().enumerate() {
                        let factor = f32::from_bits(b[WORDS * (2 * pair + parity) + word]);
                        *sum = S::multiply_add(factor, a, *sum);
                    }
                }
            }
        }
    }
    sums
}

/// Each of a word's elements, as an f32.
#[inline(always)]
fn decode<S: Simd, const RUN: usize>(core: &Row, ty: Ty, major: Major) -> [Row; RUN] {
    let core = if major == Major::K { *core } else { S::transpose_halves(core) };
    let mut elements = [Row::ZERO; RUN];
    for (along, element) in elements.iter_mut().enumerate() {
        let bits = core.map(|word| word >> (along * 32 / RUN));
        *element = match ty.kind {
            Kind::Float => Half::decode::<S>(&bits),
            Kind::BrainFloat => BrainFloat::decode::<S>(&bits),
            Kind::TensorFloat => TensorFloat::decode::<S>(&bits),
            Kind::E5m2 => Half::decode::<S>(&bits.map(|byte| byte << 8)),
            Kind::E4m3 => decode_e4m3::<S>(&bits),
            Kind::Signed => bits.map(|byte| f32::from(byte as i8).to_bits()),
            _ => bits.map(|byte| f32::from(byte as u8).to_bits()),
        };
    }
    elements
}

/// Its bits are those of an f16 that is 256 times smaller, but for its one NaN.
#[inline(always)]
fn decode_e4m3<S: Simd>(bytes: &Row) -> Row {
    let halves = bytes.map(|byte| match byte & 0x7f {
        0x7f => 0x7fff,
        size => (byte & 0x80) << 8 | size << 7,
    });
    Half::decode::<S>(&halves).map(|bits| (f32::from_bits(bits) * 256.0).to_bits())
}
