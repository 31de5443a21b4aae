//! The routines that take each element once. They work in FP64, and round when they store.

use super::{HELP, roofline};
use crate::session::Setup;
use crate::work::routines::{Array, Cost, Fault, Operands, Routine, Scalar};

/// The arrays of each have the same shape.
#[derive(PartialEq)]
pub enum Elementwise {
    /// The sum of these arrays, each times its factor. One whose factor is zero is not read.
    Combine {
        terms: Vec<(Scalar, Array)>,
        result: Array,
    },
    /// `x = alpha · x`, which keeps a NaN even if `alpha` is zero.
    Scale {
        alpha: Scalar,
        x: Array,
    },
    Multiply {
        factors: [Array; 2],
        result: Array,
    },
    Swap {
        x: Array,
        y: Array,
    },
    Rotate {
        x: Array,
        y: Array,
        cosine: Scalar,
        sine: Scalar,
    },
}

#[derive(PartialEq)]
pub struct Reduce {
    pub reduction: Reduction,
    pub x: Array,
    pub result: Array,
}

#[derive(Clone, PartialEq)]
pub enum Reduction {
    Dot(Array),
    Norm,
    SumOfMagnitudes,
    /// The first such, counted from 1.
    IndexOfLargest,
    IndexOfSmallest,
}

fn pairwise(x: &[f64], y: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    x.iter().zip(y).map(|(&x, &y)| combine(x, y)).collect()
}

impl Routine for Elementwise {
    const HELP: &'static str = HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let result = match self {
            Self::Combine { terms, result } => {
                // Adding to this zero keeps the sign of any other.
                let mut sums: Vec<f64> = operands.zeros(result)?;
                sums.fill(-0.0);
                let mut is_zero = true;
                for (factor, array) in terms {
                    let factor = operands.scalar(factor)?;
                    if factor != 0.0 {
                        sums = pairwise(&sums, &operands.read(array)?, |sum, x| sum + factor * x);
                        is_zero = false;
                    }
                }
                if is_zero {
                    sums.fill(0.0);
                }
                operands.write(result, &sums)?;
                let is_in_place =
                    |array: &Array| array.address == result.address && array.axes == result.axes;
                let others = terms.iter().filter(|(_, array)| !is_in_place(array));
                let others: Vec<_> = others.map(|(_, array)| array.name).collect();
                operands.require_apart(&others, result.name);
                result
            }
            Self::Scale { alpha, x } => {
                let alpha = operands.scalar(alpha)?;
                let scaled: Vec<_> = operands.read::<f64>(x)?.iter().map(|x| alpha * x).collect();
                operands.write(x, &scaled)?;
                x
            }
            Self::Multiply { factors: [x, y], result } => {
                let products = pairwise(&operands.read(x)?, &operands.read(y)?, |x, y| x * y);
                operands.write(result, &products)?;
                result
            }
            Self::Swap { x, y } => {
                let old_x: Vec<f64> = operands.read(x)?;
                let old_y: Vec<f64> = operands.read(y)?;
                operands.write(x, &old_y)?;
                operands.write(y, &old_x)?;
                x
            }
            Self::Rotate { x, y, cosine, sine } => {
                let cosine = operands.scalar(cosine)?;
                let sine = operands.scalar(sine)?;
                let old_x = operands.read(x)?;
                let old_y = operands.read(y)?;
                operands.write(x, &pairwise(&old_x, &old_y, |x, y| cosine * x + sine * y))?;
                operands.write(y, &pairwise(&old_x, &old_y, |x, y| cosine * y - sine * x))?;
                x
            }
        };
        Ok(roofline(setup, operands, result.ty, 2 * result.count()))
    }
}

/// Scaled, so that the squares neither overflow nor vanish.
fn norm(x: &[f64]) -> f64 {
    let largest = x.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    let scale = if largest.is_normal() { largest } else { 1.0 };
    scale * x.iter().fold(0.0, |sum, x| sum + (x / scale).powi(2)).sqrt()
}

/// 0 if there are no elements.
fn index_of_best(x: &[f64], is_better: fn(&f64, &f64) -> bool) -> f64 {
    let better = |best: usize, next: usize| {
        if is_better(&x[next].abs(), &x[best].abs()) { next } else { best }
    };
    (0..x.len()).reduce(better).map_or(0.0, |index| index as f64 + 1.0)
}

impl Routine for Reduce {
    const HELP: &'static str = HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let x: Vec<f64> = operands.read(&self.x)?;
        let result = match &self.reduction {
            Reduction::Dot(y) => {
                x.iter().zip(operands.read::<f64>(y)?).fold(0.0, |sum, (x, y)| sum + x * y)
            }
            Reduction::Norm => norm(&x),
            Reduction::SumOfMagnitudes => x.iter().fold(0.0, |sum, x| sum + x.abs()),
            Reduction::IndexOfLargest => index_of_best(&x, f64::gt),
            Reduction::IndexOfSmallest => index_of_best(&x, f64::lt),
        };
        operands.write(&self.result, &[result])?;
        // A second kernel combines the blocks' results.
        Ok(roofline(setup, operands, self.x.ty, 2 * self.x.count()).with_more_kernels(setup, 1))
    }
}
