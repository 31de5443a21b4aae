//! The language-model lab's linear layer, with cases for Hopper's larger tiles.

use warpcamp_exercise::{Case, Dimension, Problem, Signature};
use warpcamp_lab_llm::linear::Size;
use warpcamp_lab_llm::matmul_mma::{self, case};

pub static PROBLEM: &dyn Problem = &Matmul { timed: [4096; 3] };

/// A block's start and end matter more with a short k. This is the down-projection of one of
/// DeepSeek-V3's experts, for 4096 tokens.
pub mod shallow {
    pub static PROBLEM: &dyn super::Problem = &super::Matmul { timed: [4096, 7168, 2048] };
}

/// `[m, n, k]`
const LARGER_SIZES: [[usize; 3]; 2] = [
    // Several clusters each way, whose rings of stages wrap round.
    [300, 520, 328],
    // More tiles than SMs, so a persistent block has a second one.
    [130, 17_160, 8],
];

struct Matmul {
    timed: [usize; 3],
}

impl Problem for Matmul {
    fn kernels(&self) -> &'static [Signature] {
        matmul_mma::PROBLEM.kernels()
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = Size::small(seed).chain(LARGER_SIZES.map(Size::new));
        sizes.map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [8, 4, 2, 1].map(|part| case(Size::new(self.timed.map(|size| size / part)), seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        matmul_mma::PROBLEM.crowded_cases(seed)
    }

    fn dimensions(&self) -> Vec<Dimension> {
        Size::dimensions()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        matmul_mma::PROBLEM.case_with(values, seed)
    }

    fn needs_solve(&self) -> bool {
        true
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}
