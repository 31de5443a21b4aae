//! `y = weights · x`, where a weight is a 4-bit code, less 8, times the scale of its group.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Random,
    Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds;
use crate::data::{self, Bf16s, INPUT, OUTPUT, round, widen};
use crate::gemv::WIDEST;

pub static PROBLEM: &dyn Problem = &GemvInt4;

/// How many weights share a scale.
pub const GROUP: usize = 32;
/// The first is in the word's lowest bits.
pub const CODES_PER_WORD: usize = 8;
/// The code of a weight of zero.
pub const ZERO_CODE: u32 = 8;
/// `[rows, cols]`
const SMALL_SIZES: [[usize; 2]; 8] =
    [[1, 32], [3, 96], [259, 64], [16, 1024], [17, 1056], [66, 576], [5, 4128], [2, WIDEST]];

struct GemvInt4;

struct Product {
    size: Size,
    /// In halves of words, since one random float has too few bits for a whole one.
    packed: Random<u16>,
    scales: Bf16s,
    x: Bf16s,
}

impl Product {
    fn new([rows, cols]: [usize; 2], seed: u64) -> Self {
        let four_codes = |_, value: f32| (value * 32_768.0) as i16 as u16;
        Self {
            size: Size { rows, cols },
            packed: Random::shaped("packed", rows * cols / 4, seed, four_codes),
            scales: Bf16s::shaped("scales", rows * cols / GROUP, seed, |_, value| value / 8.0),
            x: Bf16s::new("x", cols, seed),
        }
    }
}

fn case(size: [usize; 2], seed: u64) -> Box<dyn Case> {
    Box::new(Product::new(size, seed))
}

/// A group's `Σ x`, for each of the 16 codes.
fn sums_by_code(packed: &[u16], x: &[f64]) -> [f64; 16] {
    let mut sums = [0.0; 16];
    for (codes, x) in packed.iter().zip(x.as_chunks::<4>().0) {
        for (place, x) in x.iter().enumerate() {
            sums[usize::from(codes >> (4 * place) & 0xf)] += x;
        }
    }
    sums
}

impl Problem for GemvInt4 {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("const unsigned*", "packed"),
            Param::new(INPUT, "scales"),
            Param::new(INPUT, "x"),
            Param::new(OUTPUT, "y"),
        ];
        &[Signature { name: "gemv_int4", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..40), GROUP * random.usize(2..100)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    /// The gate and up projections of Llama 3 8B, as one matrix.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [4096, 28_672].map(|rows| case([rows, 4096], seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [8192, 32_768].map(|rows| case([rows, 1024], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let cols = Dimension::new("cols").within(GROUP..=WIDEST).multiple_of(GROUP);
        vec![Dimension::new("rows"), cols]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1]], seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Product {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let y = data::output("y", self.size.rows);
        vec![self.packed.input(), self.scales.input(), self.x.input(), y]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let weights_per_element = [CODES_PER_WORD, GROUP].get(buffer)?;
        Some(vec![self.size.rows, self.size.cols / weights_per_element])
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size.values(), &[], 4)
    }

    fn work(&self) -> Work {
        let weights = self.size.elements() as f64;
        let vectors = 2.0 * (self.size.rows + self.size.cols) as f64;
        Work::fp32(weights / 2.0 + 2.0 * weights / GROUP as f64 + vectors, 2.0 * weights)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    /// Right with exact weights, and with weights that were rounded to BF16.
    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        // A kernel may sum the codes with an offset, up to BF16's 128, and take it off afterwards.
        // That loses as much as weights of this size would.
        const CODE_SIZE: f64 = 32.0;

        let x: Vec<_> = self.x.bits().iter().copied().map(widen).collect();
        let size_of_group = |x: &[f64]| x.iter().map(|x| CODE_SIZE * x.abs()).sum();
        let sizes: Vec<f64> = x.chunks(GROUP).map(size_of_group).collect();
        let [packed, scales] = [self.packed.values(), self.scales.bits()];
        // Each code's weight at each scale, once it is rounded.
        let rounded_weights: Vec<[f32; 16]> = (0..=u16::MAX)
            .map(|scale| std::array::from_fn(|code| round(level(code) * widen(scale)) as f32))
            .collect();
        let of_row = |&row: &usize| {
            let mut exact = 0.0;
            let mut rounded = 0.0;
            let mut size = 0.0;
            for (group, x) in x.chunks(GROUP).enumerate() {
                let index = row * sizes.len() + group;
                let scale = widen(scales[index]);
                let sums = sums_by_code(&packed[index * GROUP / 4..][..GROUP / 4], x);
                let weights = &rounded_weights[usize::from(scales[index])];
                exact += scale * (0..16).map(|code| level(code) * sums[code]).sum::<f64>();
                rounded += (0..16).map(|code| f64::from(weights[code]) * sums[code]).sum::<f64>();
                size += scale.abs() * sizes[group];
            }
            bounds::sum(exact, size, GROUP).or(bounds::sum(rounded, size, GROUP)).stored()
        };
        indices.par_iter().map(of_row).collect()
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

/// The weight of a code, at a scale of 1.
fn level(code: usize) -> f64 {
    code as f64 - f64::from(ZERO_CODE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, Sum, floats, pattern, round};

    const Y: usize = 3;

    /// `dot` takes a row's codes, its scales and `x`.
    fn misses(case: &Product, dot: impl Fn(&[f32], &[f32], &[f32]) -> f32) -> usize {
        let four = |codes: &u16| [0, 4, 8, 12].map(|shift| f32::from(codes >> shift & 0xf));
        let codes: Vec<_> = case.packed.values().iter().flat_map(four).collect();
        let [scales, x] = [&case.scales, &case.x].map(floats);
        let rows = codes.chunks(x.len()).zip(scales.chunks(x.len() / GROUP));
        testing::misses(case, Y, rows.map(|(codes, scales)| round(dot(codes, scales, &x))))
    }

    /// `F.linear(x, ((codes - 8).view(3, 2, 32) * scales.view(3, 2, 1)).view(3, 64))`
    #[test]
    fn the_reference_is_pytorchs_linear() {
        let code = |index: usize| (index * 7 % 13 + 2) as u16;
        let four = move |first: usize, _| (0..4).map(|at| code(4 * first + at) << (4 * at)).sum();
        let case = Product {
            size: Size { rows: 3, cols: 64 },
            packed: Random::shaped("packed", 48, 0, four),
            scales: pattern(6, 3),
            x: pattern(64, 5),
        };
        testing::assert_matches_pytorch(&case, Y, &[(0, -7.28125), (1, -3.765625), (2, 11.1875)]);
    }

    #[test]
    fn sums_in_fp32_pass_with_exact_or_rounded_weights_and_sums_in_16_bits_fail() {
        let cases = SMALL_SIZES.map(|size| Product::new(size, 1));
        for keep in [|weight| weight, round] {
            testing::assert_only_fp32_sums_pass(|sum: Sum| {
                let dot = |codes: &[f32], scales: &[f32], x: &[f32]| {
                    let weight = |col: usize| keep((codes[col] - 8.0) * scales[col / GROUP]);
                    sum.of((0..x.len()).map(|col| weight(col) * x[col]))
                };
                cases.iter().map(|case| misses(case, dot)).sum()
            });
        }
    }

    #[test]
    fn an_offset_of_128_may_be_taken_off_each_groups_sum() {
        let dot = |codes: &[f32], scales: &[f32], x: &[f32]| {
            let groups = codes.chunks(GROUP).zip(x.chunks(GROUP)).zip(scales);
            let of_group = |((codes, x), scale): ((&[f32], &[f32]), &f32)| {
                let raised: f32 = codes.iter().zip(x).map(|(code, x)| (code + 128.0) * x).sum();
                scale * (raised - 136.0 * x.iter().sum::<f32>())
            };
            groups.map(of_group).sum()
        };
        for seed in 0..20 {
            assert_eq!(misses(&Product::new([500, 64], seed), dot), 0);
        }
    }
}
