//! A linear layer on the tensor cores: `x (m×k) · wᵀ`, where `w` is n×k.

use std::collections::BTreeMap;
use std::fmt;

use rayon::prelude::*;
use warpcamp_exercise::Dimension;
use warpcamp_lab_matmul::Product;

use crate::bounds::Bounds;
use crate::data::{Bf16s, widen};

/// The wanted elements are worked out in squares of this side.
const SQUARE: usize = 128;
/// `[m, n, k]`
const SMALL_SIZES: [[usize; 3]; 9] = [
    [1, 8, 8],
    [3, 16, 24],
    // Whole tiles, and just past them.
    [128, 128, 64],
    [129, 136, 72],
    // Pipelines of a few stages wrap round, and end in each stage.
    [17, 24, 136],
    [70, 72, 168],
    [5, 8, 1032],
    [1, 264, 16],
    [259, 8, 40],
];

#[derive(Clone, Copy)]
pub struct Size {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Size {
    pub fn new([m, n, k]: [usize; 3]) -> Self {
        Self { m, n, k }
    }

    pub fn small(seed: u64) -> impl Iterator<Item = Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..150), 8 * random.usize(1..16), 8 * random.usize(1..32)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(Self::new)
    }

    pub fn dimensions() -> Vec<Dimension> {
        let in_chunks = |name| Dimension::new(name).multiple_of(8);
        vec![Dimension::new("m"), in_chunks("n"), in_chunks("k")]
    }

    pub fn values(self) -> Vec<usize> {
        vec![self.m, self.n, self.k]
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "m = {}, n = {}, k = {}", self.m, self.n, self.k)
    }
}

/// Two matrices whose rows have `k` elements.
#[derive(Clone, Copy)]
pub(crate) struct Linear<'a> {
    pub x: &'a Bf16s,
    pub w: &'a Bf16s,
    pub k: usize,
}

impl Linear<'_> {
    /// The FP32 sums of each of these rows of `x` with each of those of `w`, row by row.
    pub fn rectangle(self, x_rows: &[usize], w_rows: &[usize]) -> Vec<Bounds> {
        let Self { x, w, k } = self;
        let n = w_rows.len();
        let float = |&bits: &u16| widen(bits) as f32;
        let a: Vec<_> = x_rows.iter().flat_map(|&row| x.row(row, k)).map(float).collect();
        let w_rows: Vec<_> = w_rows.iter().map(|&row| w.row(row, k)).collect();
        let mut b = Vec::with_capacity(k * n);
        for at in 0..k {
            b.extend(w_rows.iter().map(|row| float(&row[at])));
        }
        let product = Product { a: &a, b: &b, n, k };
        let indices = Vec::from_iter(0..x_rows.len() * n);
        let sums = product.on_tensor_cores(&indices, &product.norms());
        sums.into_iter().map(|sum| Bounds::around(sum.value, sum.tolerance)).collect()
    }

    /// The same at each `[row of x, row of w]`.
    pub fn at(self, places: &[[usize; 2]]) -> Vec<Bounds> {
        let mut squares: BTreeMap<[usize; 2], Vec<usize>> = BTreeMap::new();
        let square_of = |place: &[usize; 2]| place.map(|row| row / SQUARE);
        let mut start = 0;
        for run in places.chunk_by(|a, b| square_of(a) == square_of(b)) {
            squares.entry(square_of(&run[0])).or_default().extend(start..start + run.len());
            start += run.len();
        }
        let solve = |members: &Vec<usize>| -> Vec<Bounds> {
            let wanted = || members.iter().map(|&member| places[member]);
            let [rows, cols] = [0, 1].map(|axis| Rows::new(wanted().map(|place| place[axis])));
            let sums = self.rectangle(&rows.distinct, &cols.distinct);
            let at = |[row, col]: [usize; 2]| rows.rank(row) * cols.distinct.len() + cols.rank(col);
            wanted().map(|place| sums[at(place)]).collect()
        };
        // The data are made on first use, which must not be in a parallel loop.
        self.x.bits();
        self.w.bits();
        let squares: Vec<_> = squares.into_values().collect();
        let solved: Vec<_> = squares.par_iter().map(solve).collect();

        let mut all = vec![Bounds::exactly(0.0); places.len()];
        for (&member, &sum) in squares.iter().flatten().zip(solved.iter().flatten()) {
            all[member] = sum;
        }
        all
    }
}

/// The rows that are wanted of one square.
struct Rows {
    distinct: Vec<usize>,
    ranks: [Option<usize>; SQUARE],
}

impl Rows {
    fn new(wanted: impl Iterator<Item = usize>) -> Self {
        let mut distinct = Vec::new();
        let mut ranks = [None; SQUARE];
        for row in wanted {
            ranks[row % SQUARE].get_or_insert_with(|| {
                distinct.push(row);
                distinct.len() - 1
            });
        }
        Self { distinct, ranks }
    }

    fn rank(&self, row: usize) -> usize {
        self.ranks[row % SQUARE].expect("the row is wanted")
    }
}

/// Each row's product with each, as a kernel with such sums would have them.
#[cfg(test)]
pub(crate) fn summed(linear: Linear, sum: crate::testing::Sum) -> Vec<f32> {
    let [x, w] = [linear.x, linear.w].map(crate::testing::floats);
    let dot = |x: &[f32], w: &[f32]| sum.of(x.iter().zip(w).map(|(x, w)| x * w));
    x.chunks(linear.k).flat_map(|x| w.chunks(linear.k).map(move |w| dot(x, w))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds;

    #[test]
    fn scattered_places_get_their_own_sums() {
        let k = 16;
        let [x, w] = ["x", "w"].map(|name| Bf16s::new(name, 300 * k, 1));
        let places = [[0, 5], [0, 200], [7, 3], [7, 5], [130, 299], [299, 0], [299, 127]];
        let sums = Linear { x: &x, w: &w, k }.at(&places);
        for ([row, col], sum) in places.into_iter().zip(sums) {
            let (exact, _) = bounds::dot(x.row(row, k), w.row(col, k));
            assert!(sum.low <= exact && exact <= sum.high && sum.high - sum.low < 1e-4);
        }
    }
}
