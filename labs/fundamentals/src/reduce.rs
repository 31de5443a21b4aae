//! The sum of a vector.
//!
//! A tolerance that allows millions of floats to be added in any order also allows one to be left
//! out. So most cases hold whole numbers, whose partial sums FP32 keeps exactly in any order, and
//! have no tolerance. The others use every bit, to show a sum that is kept in fewer.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::UNIT_ROUNDOFF;

pub static PROBLEM: &dyn Problem = &Reduce;

/// A sum of 20 million such numbers would have to stray 25 standard deviations to reach 2²⁴.
const LARGEST_WHOLE: f32 = 255.0;
const LONGEST: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    /// None is zero.
    Whole,
    Fractions,
}

struct Reduce;

struct Vector {
    n: usize,
    numbers: Numbers,
    x: Floats,
}

fn case(n: usize, numbers: Numbers, seed: u64) -> Box<dyn Case> {
    let whole = |_, value: f32| {
        let size = ((LARGEST_WHOLE - 1.0) * value.abs()) as i32 + 1;
        (size as f32).copysign(value)
    };
    let x = match numbers {
        Numbers::Whole => Floats::shaped("x", n, seed, whole),
        Numbers::Fractions => Floats::new("x", n, seed),
    };
    Box::new(Vector { n, numbers, x })
}

impl Problem for Reduce {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] =
            &[Param::new("int", "n"), Param::new("const float*", "x"), Param::new("float*", "sum")];
        &[Signature { name: "reduce", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = fastrand::Rng::with_seed(seed).usize(2..50_000);
        let whole = [1, 6, 31, 256, 257, 1025, 8192, 16_386, 100_003, unforeseen];
        let whole = whole.map(|n| case(n, Numbers::Whole, seed));
        whole.into_iter().chain([3, 64, 1031].map(|n| case(n, Numbers::Fractions, seed))).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1_000_000, 5_000_000, LONGEST].map(|n| case(n, Numbers::Whole, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("n").within(1..=LONGEST)]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(values[0], Numbers::Whole, seed))
    }
}

impl Case for Vector {
    fn size(&self) -> String {
        format!("n = {}", self.n)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.n]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.x.input(), HostBuffer::total("sum", 1)]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        (buffer == 1).then(Vec::new)
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        vec![Arg::Int(self.n as i32), Arg::Buffer(0), Arg::Buffer(1)]
    }

    fn work(&self) -> Work {
        Work::fp32(4.0 * self.n as f64, self.n as f64)
    }

    fn expected(&self, _: usize, _: &[usize]) -> Vec<Expected> {
        let terms = self.x.values().iter().map(|&value| f64::from(value));
        let tolerance = match self.numbers {
            Numbers::Whole => 0.0,
            Numbers::Fractions => 16.0 * UNIT_ROUNDOFF * terms.clone().map(f64::abs).sum::<f64>(),
        };
        vec![Expected { value: terms.sum(), tolerance }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::{pattern, values};

    /// The figure is from `x.sum()`, in NumPy 2.4.
    #[test]
    fn the_reference_is_numpys_sum() {
        let case = Vector { n: 100, numbers: Numbers::Fractions, x: pattern(100, 3) };
        assert_eq!(values(&case, [0]), [-1.125]);
    }
}
