//! The values that a right kernel may store, by interval arithmetic.
//!
//! Rounding to BF16 changes a number by up to 2⁻⁸ of itself, which is about what a careful sum in
//! 16 bits loses. So a tolerance of a step or two would pass such sums. Instead a reference bounds
//! the FP32 result, and rounds both bounds: rounding is monotonic, so the stored value lies between
//! them. For most elements they round alike, and just one BF16 number is right.

use warpcamp_exercise::{Arg, Case, Expected, HostBuffer, Mismatch, Output, Work, each_element};
pub use warpcamp_lab_ml::tolerance::{FORMULA, UNIT_ROUNDOFF, of_sum};

use crate::data::{round, widen};

/// The most by which rounding to BF16 changes a value, relative to it.
pub const BF16_ROUNDOFF: f64 = 1.0 / 256.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub fn exactly(value: f64) -> Self {
        Self::around(value, 0.0)
    }

    pub fn around(value: f64, error: f64) -> Self {
        Self { low: value - error, high: value + error }
    }

    /// For a result that sound kernels reach in either of two ways.
    pub fn or(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn times(self, other: Self) -> Self {
        let by = |factor| Self::exactly(self.low * factor).or(Self::exactly(self.high * factor));
        by(other.low).or(by(other.high))
    }

    /// After arithmetic that may lose this share of the value.
    pub fn losing(self, share: f64) -> Self {
        Self { low: self.low - share * self.low.abs(), high: self.high + share * self.high.abs() }
    }

    /// Once it has been rounded to BF16.
    pub fn rounded(self) -> Self {
        Self { low: round(self.low), high: round(self.high) }
    }

    /// For a value that some kernels round to BF16, and others keep in FP32.
    pub fn perhaps_rounded(self) -> Self {
        self.or(self.rounded())
    }

    /// What an output of BF16 numbers must hold.
    pub fn stored(self) -> Expected {
        let Self { low, high } = self.rounded();
        Expected { value: f64::midpoint(low, high), tolerance: (high - low) / 2.0 }
    }
}

/// The bounds of a sum in FP32, in any order. `size` is the sum of its terms' sizes.
pub fn sum(value: f64, size: f64, terms: usize) -> Bounds {
    Bounds::around(value, of_sum(terms) * size)
}

/// The dot product of two rows of BF16 numbers, and the sum of its terms' sizes. Their length is a
/// multiple of 8.
pub fn dot(a: &[u16], b: &[u16]) -> (f64, f64) {
    // Separate sums, which the compiler can keep in vectors.
    let mut sums = [0.0; 8];
    let mut sizes = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        for lane in 0..8 {
            let term = widen(a[lane]) * widen(b[lane]);
            sums[lane] += term;
            sizes[lane] += term.abs();
        }
    }
    (sums.iter().sum(), sizes.iter().sum())
}

/// A [`Case::judge`] that tells a result with too few bits from one that is plainly wrong.
pub fn judge(case: &dyn Case, outputs: &[Output]) -> Result<u64, Mismatch> {
    each_element(case, outputs).map_err(|mut mismatch| {
        if mismatch.help.is_none() && each_element(&Lenient(case), outputs).is_ok() {
            let help = "the errors are a few steps of BF16: multiply and add in FP32, and round \
                        only the result, to nearest";
            mismatch.help = Some(help.into());
        }
        mismatch
    })
}

/// The same case, with room for a few roundings to BF16 at the scale of its outputs.
struct Lenient<'a>(&'a dyn Case);

impl Case for Lenient<'_> {
    fn size(&self) -> String {
        self.0.size()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        self.0.buffers()
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        self.0.args(kernel)
    }

    fn work(&self) -> Work {
        self.0.work()
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        let mut all = self.0.expected(buffer, indices);
        let mean = all.iter().map(|one| one.value.abs()).sum::<f64>() / all.len() as f64;
        for one in &mut all {
            one.tolerance += 8.0 * BF16_ROUNDOFF * one.value.abs().max(mean);
        }
        all
    }

    fn value(&self, buffer: usize, bits: u64) -> f64 {
        self.0.value(buffer, bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_result_near_a_tie_may_round_either_way() {
        let step = 1.0 / 128.0;
        let clear = Bounds::around(1.0 + 0.4 * step, 1e-6).stored();
        assert_eq!(clear, Expected { value: 1.0, tolerance: 0.0 });
        let tie = Bounds::around(1.0 + 0.5 * step, 1e-6).stored();
        assert_eq!(tie, Expected { value: 1.0 + 0.5 * step, tolerance: 0.5 * step });
    }

    #[test]
    fn a_product_is_bounded_whatever_the_signs() {
        let product = Bounds { low: -1.0, high: 2.0 }.times(Bounds { low: -3.0, high: 1.0 });
        assert_eq!(product, Bounds { low: -6.0, high: 3.0 });
    }
}
