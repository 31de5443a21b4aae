//! The gradients of layer normalisation, in two launches or one.
//!
//! Its sums have terms of both signs, and may be off by 16 roundings of the sum of their sizes.

use std::sync::{Arc, OnceLock};

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::layernorm::{Statistics, WIDEST};
use crate::rows::Size;
use crate::tolerance::FORMULA;

pub static PROBLEM: &dyn Problem = &Backward;

const EPS: f32 = 1e-5;
const PARAMETER_GRADIENTS: usize = 1;
const DX: usize = 5;
const DWEIGHT: usize = 6;

struct Backward;

struct Gradients {
    size: Size,
    dy: Floats,
    x: Floats,
    weight: Floats,
    /// Each row's mean and rstd, as a forward pass would store them.
    saved: OnceLock<Vec<[f32; 2]>>,
}

/// A value, and the size of what went into it, with which its rounding errors grow.
#[derive(Clone, Copy, Default)]
struct Term {
    value: f64,
    size: f64,
}

impl Term {
    fn exact(value: f32) -> Self {
        Self { value: value.into(), size: value.abs().into() }
    }

    fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, size: self.size + other.size }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other.times(-1.0))
    }

    fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, size: self.size * factor.abs() }
    }

    fn by(self, other: Self) -> Self {
        Self { value: self.value * other.value, size: self.size * other.size }
    }

    fn expected(self) -> Expected {
        Expected { value: self.value, tolerance: FORMULA * self.size }
    }
}

fn normal(x: f32, [mean, rstd]: [f32; 2]) -> Term {
    Term::exact(x).minus(Term::exact(mean)).times(rstd.into())
}

impl Gradients {
    fn new(size: Size, seed: u64) -> Self {
        // Neighbouring rows differ in their means and in their spreads.
        let varied = move |index, value: f32| {
            let row = index / size.cols;
            (row % 3) as f32 - 0.75 + (1 + row % 5) as f32 * value
        };
        Self {
            size,
            dy: Floats::new("dy", size.elements(), seed),
            x: Floats::shaped("x", size.elements(), seed, varied),
            weight: Floats::new("weight", size.cols, seed),
            saved: OnceLock::new(),
        }
    }

    fn saved(&self) -> &[[f32; 2]] {
        let of_row = |x| {
            let Statistics { mean, rstd } = Statistics::of(x, EPS);
            [mean.value as f32, rstd.value as f32]
        };
        self.saved.get_or_init(|| self.x.values().chunks(self.size.cols).map(of_row).collect())
    }

    fn dx(&self, indices: &[usize]) -> Vec<Expected> {
        let dy = self.dy.values();
        let x = self.x.values();
        let weight = self.weight.values();
        let size = self.size;
        let saved = self.saved();
        size.by_rows(indices, |row| {
            let dy = size.row(dy, row);
            let x = size.row(x, row);
            let saved = saved[row];
            let g = move |col: usize| Term::exact(dy[col]).times(weight[col].into());
            let mut plain = Term::default();
            let mut tilted = Term::default();
            for (col, &x) in x.iter().enumerate() {
                plain = plain.plus(g(col));
                tilted = tilted.plus(g(col).by(normal(x, saved)));
            }
            let [plain, tilted] = [plain, tilted].map(|sum| sum.times(1.0 / size.cols as f64));
            move |col| {
                let inner = g(col).minus(plain).minus(normal(x[col], saved).by(tilted));
                inner.times(saved[1].into()).expected()
            }
        })
    }

    /// The sums down the columns of `dy` times `factor`, which is given x and its row's statistics.
    fn down_columns(
        &self,
        indices: &[usize],
        factor: impl Fn(f32, [f32; 2]) -> Term,
    ) -> Vec<Expected> {
        let dy = self.dy.values();
        let x = self.x.values();
        let mut sums = vec![Term::default(); self.size.cols];
        for (row, &saved) in self.saved().iter().enumerate() {
            let elements = self.size.row(dy, row).iter().zip(self.size.row(x, row));
            for (sum, (&dy, &x)) in sums.iter_mut().zip(elements) {
                *sum = sum.plus(factor(x, saved).times(dy.into()));
            }
        }
        indices.iter().map(|&col| sums[col].expected()).collect()
    }
}

impl Problem for Backward {
    fn kernels(&self) -> &'static [Signature] {
        const ROWS: Param = Param::new("int", "rows");
        const COLS: Param = Param::new("int", "cols");
        const DY: Param = Param::new("const float*", "dy");
        const X: Param = Param::new("const float*", "x");
        const WEIGHT: Param = Param::new("const float*", "weight");
        const MEAN: Param = Param::new("const float*", "mean");
        const RSTD: Param = Param::new("const float*", "rstd");
        const DX: Param = Param::new("float*", "dx");
        const DWEIGHT: Param = Param::new("float*", "dweight");
        const DBIAS: Param = Param::new("float*", "dbias");
        &[
            Signature {
                name: "layernorm_backward",
                params: &[ROWS, COLS, DY, X, WEIGHT, MEAN, RSTD, DX, DWEIGHT, DBIAS],
            },
            Signature {
                name: "parameter_gradients",
                params: &[ROWS, COLS, DY, X, MEAN, RSTD, DWEIGHT, DBIAS],
            },
        ]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        Size::small(WIDEST, seed).map(|size| Box::new(Gradients::new(size, seed)) as _).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let case = |rows| Box::new(Gradients::new(Size { rows, cols: 768 }, seed)) as _;
        [512, 8192].map(case).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        Size::dimensions(WIDEST)
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(Box::new(Gradients::new(Size::of(values), seed)))
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == PARAMETER_GRADIENTS
    }
}

impl Case for Gradients {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let saved = |name, which: usize| {
            let words = self.saved().iter().map(|saved| saved[which].to_bits()).collect();
            HostBuffer::input(name, Arc::new(words))
        };
        vec![
            self.dy.input(),
            self.x.input(),
            self.weight.input(),
            saved("mean", 0),
            saved("rstd", 1),
            HostBuffer::output("dx", self.size.elements()),
            HostBuffer::total("dweight", self.size.cols),
            HostBuffer::total("dbias", self.size.cols),
        ]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        matches!(buffer, 0 | 1 | DX).then(|| self.size.values())
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        let buffers: &[usize] = match kernel {
            PARAMETER_GRADIENTS => &[0, 1, 3, 4, 6, 7],
            _ => &[0, 1, 2, 3, 4, 5, 6, 7],
        };
        self.size.args().chain(buffers.iter().copied().map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let elements = self.size.elements();
        let Size { rows, cols } = self.size;
        Work::fp32(4.0 * (3 * elements + 2 * rows + 3 * cols) as f64, 13.0 * elements as f64)
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        match buffer {
            DX => self.dx(indices),
            DWEIGHT => self.down_columns(indices, normal),
            _ => self.down_columns(indices, |_, _| Term::exact(1.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLS: usize = 7;

    /// `Σ dy · layernorm(x)`, from the definition.
    fn loss(dy: &[f32], [x, weight, bias]: &[Vec<f64>; 3]) -> f64 {
        let of_row = |(x, dy): (&[f64], &[f32])| {
            let mean = x.iter().sum::<f64>() / COLS as f64;
            let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / COLS as f64;
            let deviation = (variance + f64::from(EPS)).sqrt();
            let y = |col: usize| (x[col] - mean) / deviation * weight[col] + bias[col];
            (0..COLS).map(|col| f64::from(dy[col]) * y(col)).sum::<f64>()
        };
        x.chunks(COLS).zip(dy.chunks(COLS)).map(of_row).sum()
    }

    /// The figures are from `autograd.grad` of that loss, in Autograd 1.9 on NumPy 2.4.
    #[test]
    fn the_gradients_match_automatic_differentiation() {
        let [dy, x, weight] = [(6, 3), (6, 5), (3, 7)].map(|(count, step)| {
            Floats::shaped("", count, 0, move |index, _| crate::tolerance::pattern(index, step))
        });
        let size = Size { rows: 2, cols: 3 };
        let case = Gradients { size, dy, x, weight, saved: OnceLock::new() };
        let known: [&[f64]; 3] = [
            &[0.2143709, -0.4286525, 0.2142816, -0.3332047, -0.466479, 0.7996837],
            &[1.3855745, -0.575685, -0.4247037],
            &[-0.875, -0.125, 0.625],
        ];
        for (buffer, known) in (DX..).zip(known) {
            let ours = case.expected(buffer, &Vec::from_iter(0..known.len()));
            let is_near = |at: usize| (ours[at].value - known[at]).abs() < 1e-6;
            assert!((0..known.len()).all(is_near), "{ours:?}");
        }
    }

    #[test]
    fn the_gradients_match_finite_differences() {
        let case = Gradients::new(Size { rows: 6, cols: COLS }, 3);
        let wide = |values: &[f32]| values.iter().map(|&value| f64::from(value)).collect();
        let inputs = [wide(case.x.values()), wide(case.weight.values()), vec![0.0; COLS]];
        for (input, values) in inputs.iter().enumerate() {
            let indices: Vec<_> = (0..values.len()).collect();
            for (index, expected) in case.expected(DX + input, &indices).into_iter().enumerate() {
                let nudged = |step: f64| {
                    let mut inputs = inputs.clone();
                    inputs[input][index] += step;
                    loss(case.dy.values(), &inputs)
                };
                let slope = (nudged(1e-5) - nudged(-1e-5)) / 2e-5;
                assert!((slope - expected.value).abs() < 1e-6, "{input}, {index}: {slope}");
            }
        }
    }
}
