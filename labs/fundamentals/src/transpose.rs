//! `out (cols×rows) = inᵀ`

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

pub static PROBLEM: &dyn Problem = &Transpose;

/// `[rows, cols]`
const SMALL_SIZES: [[usize; 2]; 10] = [
    [1, 1],
    [2, 3],
    [31, 37],
    [64, 64],
    [128, 256],
    [129, 65],
    // Rows that allow vector accesses on both sides, or only on one, but do not fill a tile.
    [68, 132],
    [70, 36],
    [1, 2053],
    [2052, 3],
];

struct Transpose;

struct Matrix {
    rows: usize,
    cols: usize,
    elements: Floats,
}

pub fn case([rows, cols]: [usize; 2], seed: u64) -> Box<dyn Case> {
    Box::new(Matrix { rows, cols, elements: Floats::new("in", rows * cols, seed) })
}

impl Problem for Transpose {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("const float*", "in"),
            Param::new("float*", "out"),
        ];
        &[Signature { name: "transpose", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..200), random.usize(2..200)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1024, 4096].map(|side| case([side; 2], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["rows", "cols"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1]], seed))
    }
}

impl Case for Matrix {
    fn size(&self) -> String {
        format!("rows = {}, cols = {}", self.rows, self.cols)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.rows, self.cols]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.elements.input(), HostBuffer::output("out", self.rows * self.cols)]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        Some(if buffer == 0 { vec![self.rows, self.cols] } else { vec![self.cols, self.rows] })
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        vec![Arg::Int(self.rows as i32), Arg::Int(self.cols as i32), Arg::Buffer(0), Arg::Buffer(1)]
    }

    fn work(&self) -> Work {
        Work::fp32(8.0 * (self.rows * self.cols) as f64, 0.0)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let elements = self.elements.values();
        let mirrored = |&index: &usize| Expected {
            value: elements[index % self.rows * self.cols + index / self.rows].into(),
            tolerance: 0.0,
        };
        indices.iter().map(mirrored).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::{pattern, values};

    /// The figures are from `elements.reshape(2, 3).T`, in NumPy 2.4.
    #[test]
    fn the_reference_is_numpys_transpose() {
        let case = Matrix { rows: 2, cols: 3, elements: pattern(6, 3) };
        assert_eq!(values(&case, 0..6), [-1.0, 0.125, -0.625, 0.5, -0.25, 0.875]);
    }
}
