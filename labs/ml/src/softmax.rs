//! The softmax of each row.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::rows::Size;
use crate::tolerance::{self, FORMULA, UNIT_ROUNDOFF};

pub static PROBLEM: &dyn Problem = &Softmax;

const WIDEST: usize = 50_257;

struct Softmax;

struct Logits {
    size: Size,
    x: Floats,
}

/// Rows of four kinds: plain; so high that `exp` overflows; so low that it vanishes, which shows a
/// maximum that starts at 0; and with one peak, which shows a maximum that misses some columns.
fn logits(size @ Size { rows, cols }: Size, seed: u64) -> Floats {
    let mut random = fastrand::Rng::with_seed(seed ^ cols as u64);
    let peaks: Vec<_> =
        (0..rows).map(|row| if row < 4 { cols - 1 } else { random.usize(..cols) }).collect();
    Floats::shaped("x", size.elements(), seed, move |index, value| {
        let row = index / cols;
        let col = index % cols;
        let peak = if col == peaks[row] { 100.0 } else { 0.0 };
        3.0 * value + [0.0, 200.0, -200.0, peak][row % 4]
    })
}

fn case(size: Size, seed: u64) -> Box<dyn Case> {
    Box::new(Logits { size, x: logits(size, seed) })
}

fn softmax(x: &[f32]) -> impl Fn(usize) -> Expected {
    let top = f64::from(x.iter().copied().fold(f32::MIN, f32::max));
    let powers: Vec<_> = x.iter().map(|&x| f64::exp(f64::from(x) - top)).collect();
    let sum = powers.iter().sum::<f64>();
    let of_sum = tolerance::of_sum(x.len());
    move |col| {
        let value = powers[col] / sum;
        // A rounding of the exponent is a relative error of the power. A kernel may scale x and
        // the maximum to base 2 before it subtracts them, and the sum has such errors too.
        let of_power = 4.0 * UNIT_ROUNDOFF * (f64::from(x[col].abs()) + top.abs());
        // The fast intrinsics may flush what is below the normal range to zero.
        let flushed = f64::from(f32::MIN_POSITIVE);
        Expected { value, tolerance: value * (FORMULA + of_power + of_sum) + flushed }
    }
}

impl Problem for Softmax {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("const float*", "x"),
            Param::new("float*", "y"),
        ];
        &[Signature { name: "softmax", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        Size::small(WIDEST, seed).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [512, 8192].map(|rows| case(Size { rows, cols: 4096 }, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        Size::dimensions(WIDEST)
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(Size::of(values), seed))
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1024, 2048, 8192].map(|rows| case(Size { rows, cols: 4096 }, seed)).into()
    }
}

impl Case for Logits {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.x.input(), HostBuffer::output("y", self.size.elements())]
    }

    fn extents(&self, _: usize) -> Option<Vec<usize>> {
        Some(self.size.values())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        self.size.args().chain((0..2).map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let elements = self.size.elements() as f64;
        Work::fp32(8.0 * elements, 5.0 * elements)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let x = self.x.values();
        self.size.by_rows(indices, |row| softmax(self.size.row(x, row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worst error of `kernel` over many rows of every kind and width.
    fn worst(kernel: impl Fn(&[f32]) -> Vec<f32>) -> f64 {
        let sizes = [(4000, 2), (1000, 31), (200, 2048), (40, WIDEST)];
        let of_size = |(rows, cols)| {
            let x = logits(Size { rows, cols }, 1);
            let of_row = |x| tolerance::worst(kernel(x), (0..cols).map(softmax(x)));
            x.values().chunks(cols).map(of_row).fold(0.0, f64::max)
        };
        sizes.map(of_size).into_iter().fold(0.0, f64::max)
    }

    fn top(x: &[f32]) -> f32 {
        x.iter().copied().fold(f32::MIN, f32::max)
    }

    fn normalised(powers: impl Iterator<Item = f32> + Clone) -> Vec<f32> {
        let sum: f32 = powers.clone().sum();
        powers.map(|power| power / sum).collect()
    }

    #[test]
    fn the_reference_is_pytorchs_softmax() {
        tolerance::assert_matches_pytorch(
            &[0, 1, 2, 3].map(softmax(&[201.0, 199.5, 200.0, 197.25])),
            &[0.619376315768, 0.138201536529, 0.227855812919, 0.014566334783],
        );
    }

    #[test]
    fn the_least_accurate_right_ways_use_under_half_of_the_tolerance() {
        let in_base_2 = |x: &[f32]| {
            let top = top(x);
            let scale = std::f32::consts::LOG2_E;
            normalised(x.iter().map(move |x| (x * scale - top * scale).exp2()))
        };
        let online_by_logarithm = |x: &[f32]| {
            let (top, sum) = x.iter().fold((f32::MIN, 0.0), |(old, sum), &x| {
                let top = old.max(x);
                (top, sum * (old - top).exp() + (x - top).exp())
            });
            x.iter().map(|x| (x - (top + f32::ln(sum))).exp()).collect()
        };
        for share in [worst(in_base_2), worst(online_by_logarithm)] {
            assert!(share < 0.5, "{share}");
        }
    }
}
