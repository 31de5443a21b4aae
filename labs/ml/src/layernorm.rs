//! Layer normalisation, with the statistics that its backward pass needs.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::rows::Size;
use crate::tolerance::{self, FORMULA};

pub static PROBLEM: &dyn Problem = &LayerNorm;

pub const WIDEST: usize = 12_289;
const Y: usize = 3;
const MEAN: usize = 4;

struct LayerNorm;

struct Layer {
    size: Size,
    eps: f32,
    x: Floats,
    weight: Floats,
    bias: Floats,
}

pub struct Statistics {
    pub mean: Expected,
    pub rstd: Expected,
}

/// Rows of five kinds: plain; far from zero, where a one-pass variance cancels; with a variance
/// under `eps`; wide; and all zeros, as padding is.
fn activations(size: Size, seed: u64) -> Floats {
    const CENTRES_AND_SPREADS: [(f32, f32); 5] =
        [(0.5, 1.0), (1000.0, 1.0), (0.0, 0.003), (-10.0, 30.0), (0.0, 0.0)];
    Floats::shaped("x", size.elements(), seed, move |index, value| {
        let (centre, spread) = CENTRES_AND_SPREADS[index / size.cols % 5];
        centre + spread * value
    })
}

fn case(size: Size, seed: u64) -> Box<dyn Case> {
    Box::new(Layer {
        size,
        eps: if size.cols.is_multiple_of(2) { 1e-5 } else { 1e-3 },
        x: activations(size, seed),
        weight: Floats::new("weight", size.cols, seed),
        bias: Floats::new("bias", size.cols, seed),
    })
}

impl Statistics {
    pub fn of(x: &[f32], eps: f32) -> Self {
        let values = x.iter().map(|&x| f64::from(x));
        let count = x.len() as f64;
        let mean = values.clone().sum::<f64>() / count;
        let variance = values.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count;

        let magnitude = (mean * mean + variance).sqrt();
        let of_sum = tolerance::of_sum(x.len());
        let of_mean = of_sum * magnitude;
        // Two passes add the square of the mean's error. Welford's updates, and merges of partial
        // results, lose digits as magnitude ÷ deviation; the one-pass formula, as its square.
        // Squares taken around an element, and not the mean, are up to four times as large.
        let of_variance =
            of_mean * of_mean + FORMULA * magnitude * variance.sqrt() + 4.0 * of_sum * variance;
        let rstd_at = |variance: f64| 1.0 / (variance.max(0.0) + f64::from(eps)).sqrt();
        let rstd = rstd_at(variance);
        let of_rstd = f64::max(
            rstd_at(variance - of_variance) - rstd,
            rstd - rstd_at(variance + of_variance),
        );
        Self {
            mean: Expected { value: mean, tolerance: of_mean },
            rstd: Expected { value: rstd, tolerance: of_rstd + FORMULA * rstd },
        }
    }

    fn normalise(&self, x: f32, weight: f32, bias: f32) -> Expected {
        let Self { mean, rstd } = self;
        let [x, weight, bias] = [x, weight, bias].map(f64::from);
        let centred = x - mean.value;
        let of_normal = mean.tolerance * rstd.value + centred.abs() * rstd.tolerance;
        Expected {
            value: centred * rstd.value * weight + bias,
            tolerance: of_normal * weight.abs() + FORMULA * bias.abs(),
        }
    }
}

impl Problem for LayerNorm {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("float", "eps"),
            Param::new("const float*", "x"),
            Param::new("const float*", "weight"),
            Param::new("const float*", "bias"),
            Param::new("float*", "y"),
            Param::new("float*", "mean"),
            Param::new("float*", "rstd"),
        ];
        &[Signature { name: "layernorm", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        Size::small(WIDEST, seed).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1024, 16_384].map(|rows| case(Size { rows, cols: 1024 }, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        Size::dimensions(WIDEST)
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(Size::of(values), seed))
    }
}

impl Case for Layer {
    fn size(&self) -> String {
        format!("{}, eps = {:e}", self.size, self.eps)
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![
            self.x.input(),
            self.weight.input(),
            self.bias.input(),
            HostBuffer::output("y", self.size.elements()),
            HostBuffer::output("mean", self.size.rows),
            HostBuffer::output("rstd", self.size.rows),
        ]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        matches!(buffer, 0 | Y).then(|| self.size.values())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        self.size.args().chain([Arg::Float(self.eps)]).chain((0..6).map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let elements = self.size.elements();
        let Size { rows, cols } = self.size;
        Work::fp32(8.0 * (elements + rows + cols) as f64, 7.0 * elements as f64)
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        let x = self.x.values();
        let weight = self.weight.values();
        let bias = self.bias.values();
        let statistics = |row| Statistics::of(self.size.row(x, row), self.eps);
        match buffer {
            Y => self.size.by_rows(indices, |row| {
                let x = self.size.row(x, row);
                let statistics = statistics(row);
                move |col| statistics.normalise(x[col], weight[col], bias[col])
            }),
            MEAN => indices.iter().map(|&row| statistics(row).mean).collect(),
            _ => indices.iter().map(|&row| statistics(row).rstd).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EPS: f32 = 1e-5;

    /// For each width, the worst error over many rows, given a way to their mean and variance.
    fn worst(moments: fn(&[f32]) -> (f32, f32)) -> [f64; 4] {
        let of_row = |x: &[f32]| {
            let (mean, variance) = moments(x);
            let right = Statistics::of(x, EPS);
            let rstd = 1.0 / (variance + EPS).sqrt();
            // Folding the mean into the bias is the least accurate way to apply them.
            let y = x.iter().map(|x| x * (rstd * 0.7) + (0.1 - mean * rstd * 0.7));
            let expected = x.iter().map(|&x| right.normalise(x, 0.7, 0.1));
            tolerance::worst(y.chain([mean, rstd]), expected.chain([right.mean, right.rstd]))
        };
        [(5000, 2), (2000, 31), (500, 1024), (100, WIDEST)].map(|(rows, cols)| {
            let x = activations(Size { rows, cols }, 1);
            x.values().chunks(cols).map(of_row).fold(0.0, f64::max)
        })
    }

    fn mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
        let count = values.len() as f32;
        values.sum::<f32>() / count
    }

    fn one_pass_around(x: &[f32], shift: f32) -> (f32, f32) {
        let centre = mean(x.iter().map(|x| x - shift));
        (shift + centre, mean(x.iter().map(|x| (x - shift) * (x - shift))) - centre * centre)
    }

    #[test]
    fn the_reference_is_pytorchs_native_layer_norm() {
        let x = [1.0, -2.0, 0.5, 4.0];
        let statistics = Statistics::of(&x, 1.0 / 1024.0);
        tolerance::assert_matches_pytorch(
            &x.map(|x| statistics.normalise(x, 0.5, 0.25)),
            &[0.279307371988, -0.424069555716, 0.162077884037, 0.982684299692],
        );
        let saved = [statistics.mean, statistics.rstd];
        tolerance::assert_matches_pytorch(&saved, &[0.875, 0.468917951803]);
    }

    #[test]
    fn sound_ways_to_the_variance_use_under_half_of_the_tolerance() {
        let two_passes = |x: &[f32]| {
            let centre = mean(x.iter().copied());
            (centre, mean(x.iter().map(|x| (x - centre) * (x - centre))))
        };
        let welford = |x: &[f32]| {
            let (mean, squares) = (1..).zip(x).fold((0.0, 0.0), |(old, squares), (count, x)| {
                let mean = old + (x - old) / count as f32;
                (mean, squares + (x - old) * (x - mean))
            });
            (mean, squares / x.len() as f32)
        };
        for shares in [worst(two_passes), worst(welford), worst(|x| one_pass_around(x, x[0]))] {
            assert!(shares.iter().all(|&share| share < 0.5), "{shares:?}");
        }
    }

    #[test]
    fn the_one_pass_formula_is_far_outside_it_at_every_width() {
        let shares = worst(|x| one_pass_around(x, 0.0));
        assert!(shares.iter().all(|&share| share > 10.0), "{shares:?}");
    }
}
