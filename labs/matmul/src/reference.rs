//! Chosen elements of a matrix product, in f64, and how far from them FP32 may be.
//!
//! The tolerance is `16 · u · ‖row of a‖ · ‖column of b‖`, where `u` is FP32's unit roundoff. The
//! two norms bound every partial sum, in any order. Relative to a typical result this grows as √k,
//! as rounding errors do; the worst-case bound grows as k, and would let FP16 inputs through.

use std::collections::HashMap;

use rayon::prelude::*;
use warpcamp_exercise::Expected;

const ROUNDINGS_ALLOWED: f64 = 16.0;
const UNIT_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
/// The most rows, and columns, that are multiplied at once.
const PANEL: usize = 256;

pub struct Product<'a> {
    pub a: &'a [f32],
    pub b: &'a [f32],
    pub n: usize,
    pub k: usize,
}

pub struct Norms {
    rows: Vec<f64>,
    columns: Vec<f64>,
}

/// A row of the product, and where its wanted elements start in the answer.
type Row = (usize, usize);

impl Product<'_> {
    pub fn norms(&self) -> Norms {
        let square = |&value: &f32| f64::from(value) * f64::from(value);
        let mut columns = vec![0.0; self.n];
        for row in self.b.chunks(self.n) {
            columns.iter_mut().zip(row).for_each(|(sum, value)| *sum += square(value));
        }
        Norms {
            rows: self
                .a
                .chunks(self.k)
                .map(|row| row.iter().map(square).sum::<f64>().sqrt())
                .collect(),
            columns: columns.into_iter().map(f64::sqrt).collect(),
        }
    }

    /// `indices` ascend.
    pub fn elements(&self, indices: &[usize], norms: &Norms) -> Vec<Expected> {
        // Sampled blocks write rectangles, so rows that want the same columns go together.
        let mut rectangles: HashMap<Vec<usize>, Vec<Row>> = HashMap::new();
        let mut start = 0;
        for row in indices.chunk_by(|a, b| a / self.n == b / self.n) {
            rectangles
                .entry(row.iter().map(|index| index % self.n).collect())
                .or_default()
                .push((row[0] / self.n, start));
            start += row.len();
        }
        let mut panels = Vec::new();
        for (columns, rows) in &rectangles {
            for (offset, columns) in (0..).step_by(PANEL).zip(columns.chunks(PANEL)) {
                panels.extend(rows.chunks(PANEL).map(|rows| (rows, columns, offset)));
            }
        }
        let products: Vec<_> =
            panels.par_iter().map(|&(rows, columns, _)| self.panel(rows, columns)).collect();

        let mut expected = vec![Expected::default(); indices.len()];
        for ((rows, columns, offset), product) in panels.into_iter().zip(products) {
            for (&(row, start), values) in rows.iter().zip(product.chunks(columns.len())) {
                for ((slot, &value), &column) in
                    expected[start + offset..].iter_mut().zip(values).zip(columns)
                {
                    let tolerance =
                        ROUNDINGS_ALLOWED * UNIT_ROUNDOFF * norms.rows[row] * norms.columns[column];
                    *slot = Expected { value, tolerance };
                }
            }
        }
        expected
    }

    /// Tensor cores truncate their sums, so the errors lean one way and do not cancel. With one
    /// truncation for every 4 terms, they reach 2√k roundings of the norms' product where the
    /// partial sums are 4 standard deviations out. FP32's tolerance is 16 such roundings.
    pub fn on_tensor_cores(&self, indices: &[usize], norms: &Norms) -> Vec<Expected> {
        let slack = 1.0 + (self.k as f64).sqrt() / 8.0;
        let mut expected = self.elements(indices, norms);
        expected.iter_mut().for_each(|expected| expected.tolerance *= slack);
        expected
    }

    fn panel(&self, rows: &[Row], columns: &[usize]) -> Vec<f64> {
        let m = rows.len();
        let n = columns.len();
        let mut a = Vec::new();
        let mut b = Vec::new();
        let mut c = vec![0.0; m * n];
        for start in (0..self.k).step_by(PANEL) {
            let k = PANEL.min(self.k - start);
            a.clear();
            b.clear();
            rows.iter().for_each(|&(row, _)| {
                a.extend(self.a[row * self.k + start..][..k].iter().map(|&value| f64::from(value)))
            });
            for row in self.b[start * self.n..].chunks(self.n).take(k) {
                b.extend(columns.iter().map(|&column| f64::from(row[column])));
            }
            let a_stride = k as isize;
            let stride = n as isize;
            // SAFETY: a, b and c are dense row-major matrices of m×k, k×n and m×n, and do not overlap.
            unsafe {
                matrixmultiply::dgemm(
                    m,
                    k,
                    n,
                    1.0,
                    a.as_ptr(),
                    a_stride,
                    1,
                    b.as_ptr(),
                    stride,
                    1,
                    1.0,
                    c.as_mut_ptr(),
                    stride,
                    1,
                )
            };
        }
        c
    }
}

#[cfg(test)]
mod tests {
    use warpcamp_exercise::Floats;

    use super::*;

    /// Each element of a 24×300×k product, as `sum` adds its terms, over its tolerance.
    fn errors(
        k: usize,
        keep: impl Fn(&usize) -> bool,
        sum: impl Fn(Vec<(f32, f32)>) -> f64,
    ) -> Vec<f64> {
        let m = 24;
        let n = 300;
        let a = Floats::new("a", m * k, 1);
        let b = Floats::new("b", k * n, 1);
        let product = Product { a: a.values(), b: b.values(), n, k };
        let indices: Vec<_> = (0..m * n).filter(keep).collect();
        let error = |(&index, expected): (&usize, Expected)| {
            let terms =
                (0..k).map(|at| (product.a[index / n * k + at], product.b[at * n + index % n]));
            (sum(terms.collect()) - expected.value).abs() / expected.tolerance
        };
        indices.iter().zip(product.elements(&indices, &product.norms())).map(error).collect()
    }

    #[test]
    fn any_choice_of_elements_matches_the_definition() {
        let exact =
            |terms: Vec<(f32, f32)>| terms.iter().map(|&(a, b)| f64::from(a) * f64::from(b)).sum();
        for keep in
            [|_: &usize| true, |index: &usize| index % 7 < 2, |index: &usize| index % 300 > 280]
        {
            assert!(errors(300, keep, exact).iter().all(|&error| error < 1e-6));
        }
    }

    #[test]
    fn the_plainest_fp32_sum_is_well_within_the_tolerance() {
        let unfused =
            |terms: Vec<(f32, f32)>| terms.iter().fold(0.0f32, |sum, (a, b)| sum + a * b).into();
        for k in [1, 2, 17, 4096] {
            assert!(errors(k, |_| true, unfused).iter().all(|&error| error < 0.3), "k = {k}");
        }
    }

    #[test]
    fn rounding_one_input_to_tf32_is_outside_it() {
        let tf32 = |value: f32| f64::from(f32::from_bits((value.to_bits() + 0x1000) & !0x1fff));
        let errors = errors(
            4096,
            |_| true,
            |terms| terms.iter().map(|&(a, b)| tf32(a) * f64::from(b)).sum(),
        );
        assert!(errors.iter().filter(|&&error| error > 1.0).count() > errors.len() / 2);
    }
}
