//! `sum = x + residual`, and `y = sum / rms(sum) · weight` along each row.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds::{self, Bounds, FORMULA};
use crate::data::{self, Bf16s, INPUT, OUTPUT, round, widen};

pub static PROBLEM: &dyn Problem = &RmsNorm;

/// That of Llama 3.1 405B.
pub const WIDEST: usize = 16_384;
/// `[rows, cols]`. The widths of real models are among them, and widths just past those.
const SMALL_SIZES: [[usize; 2]; 9] =
    [[1, 8], [7, 24], [67, 64], [6, 264], [5, 576], [5, 2056], [2, 4096], [2, 8200], [1, WIDEST]];
const WEIGHT: usize = 2;
const SUM: usize = 3;

struct RmsNorm;

struct Layer {
    size: Size,
    eps: f32,
    x: Bf16s,
    residual: Bf16s,
    weight: Bf16s,
}

impl Layer {
    /// Rows of five kinds: plain; with a mean square under `eps`; with squares that overflow FP16;
    /// all zeros, as padding is; and with a few huge channels, as a real residual stream has.
    fn new([rows, cols]: [usize; 2], seed: u64) -> Self {
        let activations = |name| {
            Bf16s::shaped(name, rows * cols, seed, move |index, value| match index / cols % 5 {
                1 => 0.003 * value,
                2 => 500.0 * value,
                3 => 0.0,
                4 if index % 61 == 0 => 100.0 * value,
                _ => value,
            })
        };
        Self {
            size: Size { rows, cols },
            eps: if rows % 2 == 1 { 1e-5 } else { 1e-6 },
            x: activations("x"),
            residual: activations("residual"),
            weight: Bf16s::new("weight", cols, seed),
        }
    }
}

impl Problem for RmsNorm {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("float", "eps"),
            Param::new(INPUT, "x"),
            Param::new(INPUT, "residual"),
            Param::new(INPUT, "weight"),
            Param::new(OUTPUT, "sum"),
            Param::new(OUTPUT, "y"),
        ];
        &[
            Signature { name: "add_residual", params: PARAMS },
            Signature { name: "rmsnorm", params: PARAMS },
        ]
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == 0
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(5..12), 8 * random.usize(2..200)];
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        sizes.map(|size| Box::new(Layer::new(size, seed)) as _).collect()
    }

    /// A prompt in Llama 3 8B.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [256, 2048].map(|rows| Box::new(Layer::new([rows, 4096], seed)) as _).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("rows"), Dimension::new("cols").within(8..=WIDEST).multiple_of(8)]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(Box::new(Layer::new([values[0], values[1]], seed)))
    }
}

impl Case for Layer {
    fn size(&self) -> String {
        format!("{}, eps = {:e}", self.size, self.eps)
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        (buffer != WEIGHT).then(|| self.size.values())
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![
            self.x.input(),
            self.residual.input(),
            self.weight.input(),
            data::output("sum", self.size.elements()),
            data::output("y", self.size.elements()),
        ]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&[self.size.rows, self.size.cols], &[self.eps], 5)
    }

    fn work(&self) -> Work {
        let elements = self.size.elements() as f64;
        Work::fp32(8.0 * elements + 2.0 * self.size.cols as f64, 5.0 * elements)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    /// Libraries differ in whether they normalise the sum before or after rounding it, and in
    /// whether they round once more before the weight. All of those are right.
    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        let cols = self.size.cols;
        let weight = self.weight.bits();
        let sums_of = |row| {
            let x = self.x.row(row, cols);
            let residual = self.residual.row(row, cols);
            move |col: usize| widen(x[col]) + widen(residual[col])
        };
        if buffer == SUM {
            return self.size.by_rows(indices, |row| {
                let sum = sums_of(row);
                move |col| Expected { value: round(sum(col)), tolerance: 0.0 }
            });
        }
        self.size.by_rows(indices, |row| {
            let sum = sums_of(row);
            let scale_of = |keep: fn(f64) -> f64| {
                let squares: f64 = (0..cols).map(|col| keep(sum(col)).powi(2)).sum();
                Bounds::exactly(1.0 / (squares / cols as f64 + f64::from(self.eps)).sqrt())
            };
            let scale = scale_of(round).or(scale_of(|sum| sum));
            let scale = scale.losing(bounds::of_sum(cols) + FORMULA);
            move |col| {
                let normal = Bounds::exactly(sum(col)).perhaps_rounded().times(scale);
                normal.perhaps_rounded().times(Bounds::exactly(widen(weight[col]))).stored()
            }
        })
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, Sum, floats, pattern, round};

    const Y: usize = 4;

    /// `keep` is applied to the residual sum, and to the normalised value.
    fn misses(case: &Layer, sum: Sum, keep: [fn(f32) -> f32; 2]) -> usize {
        let [x, residual, weight] = [&case.x, &case.residual, &case.weight].map(floats);
        let sums: Vec<_> =
            x.iter().zip(residual).map(|(x, residual)| keep[0](x + residual)).collect();
        let y = sums.chunks(case.size.cols).flat_map(|row| {
            let squares = sum.of(row.iter().map(|value| value * value));
            let scale = 1.0 / (squares / row.len() as f32 + case.eps).sqrt();
            row.iter()
                .zip(&weight)
                .map(move |(value, weight)| round(keep[1](value * scale) * weight))
        });
        testing::misses(case, Y, y)
    }

    /// `F.rms_norm(x + residual, [24], weight, eps=0.25)`
    #[test]
    fn the_reference_is_pytorchs_rms_norm() {
        let size = Size { rows: 2, cols: 24 };
        let case = Layer {
            size,
            eps: 0.25,
            x: pattern(48, 3),
            residual: pattern(48, 5),
            weight: pattern(24, 7),
        };
        testing::assert_matches_pytorch(
            &case,
            Y,
            &[
                (0, 1.859375),
                (1, 0.1162109375),
                (22, -0.7109375),
                (31, -0.62109375),
                (46, 0.51953125),
            ],
        );
    }

    #[test]
    fn sums_in_fp32_pass_however_libraries_round_and_sums_in_16_bits_fail() {
        let cases = SMALL_SIZES.map(|size| Layer::new(size, 1));
        let exact: fn(f32) -> f32 = |value| value;
        for keep in [[exact, exact], [round, exact], [exact, round], [round, round]] {
            let in_all = |sum| cases.iter().map(|case| misses(case, sum, keep)).sum();
            testing::assert_only_fp32_sums_pass(in_all);
        }
    }
}
