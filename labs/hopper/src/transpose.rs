//! The first lab's transpose, at the sizes that a tensor map allows.

use warpcamp_exercise::{Case, Dimension, Problem, Signature};
use warpcamp_lab_fundamentals::transpose::{self, case};

pub static PROBLEM: &dyn Problem = &Transpose;

/// `[rows, cols]`
const SMALL_SIZES: [[usize; 2]; 7] =
    [[4, 4], [8, 12], [32, 32], [128, 256], [68, 132], [4, 2052], [2052, 8]];

struct Transpose;

impl Problem for Transpose {
    fn kernels(&self) -> &'static [Signature] {
        transpose::PROBLEM.kernels()
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [4 * random.usize(1..50), 4 * random.usize(1..50)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [[2048, 1024], [4096, 2048], [8192, 4096]].map(|size| case(size, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["rows", "cols"].map(|name| Dimension::new(name).multiple_of(4)).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        transpose::PROBLEM.case_with(values, seed)
    }

    fn needs_solve(&self) -> bool {
        true
    }
}
