//! `y (m×n) = x (m×k) · wᵀ`, from factors in E4M3 that are scaled in blocks.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Random, Signature, Work,
};
use warpcamp_lab_llm::bounds::Bounds;
use warpcamp_lab_llm::data::{self, Bf16s, OUTPUT, widen};
use warpcamp_lab_llm::linear::Size;

pub static PROBLEM: &dyn Problem = &MatmulFp8;

/// The elements along k, and the rows of `w`, that share a scale.
const GROUP: usize = 128;
const LARGEST_E4M3: f32 = 448.0;
/// What the tensor cores may lose over one group, as a share of its terms' sizes. They cut each of
/// 32 terms to 14 bits of the sum so far (DeepSeek-V3, section 3.3.2), which loses about half this.
const GROUP_ERROR: f64 = 1.0 / 256.0;
/// Its terms are all positive, so that a sum that is kept in 14 bits for all of k stops growing.
const LONG_SUM: [usize; 3] = [3, 8, 8192];
/// `[m, n, k]`
const SMALL_SIZES: [[usize; 3]; 7] = [
    [1, 8, 16],
    [3, 16, 48],
    [128, 128, 128],
    [129, 136, 144],
    [17, 24, 656],
    [5, 520, 272],
    [259, 8, 400],
];

struct MatmulFp8;

/// Seeded numbers in E4M3, with the same again in BF16, which holds them exactly.
struct Factors {
    codes: Random<u8>,
    values: Bf16s,
}

struct Layer {
    size: Size,
    x: Factors,
    x_scales: Floats,
    w: Factors,
    w_scales: Floats,
}

/// A float's exponent has a bias that is 120 more than E4M3's.
const REBIAS: f32 = (1u128 << 120) as f32;
const SPARE_BITS: u32 = 20;

/// Towards zero.
fn encode(value: f32) -> u8 {
    let size = (value.abs() / REBIAS).to_bits() >> SPARE_BITS;
    u8::from(value < 0.0) << 7 | size as u8
}

fn decode(code: u8) -> f32 {
    let size = f32::from_bits(u32::from(code & 0x7f) << SPARE_BITS) * REBIAS;
    if code < 0x80 { size } else { -size }
}

impl Factors {
    fn new(name: &'static str, count: usize, seed: u64, shape: fn(f32) -> f32) -> Self {
        let code = move |_, value| encode(LARGEST_E4M3 * shape(value));
        let value = move |index, value| decode(code(index, value));
        Self {
            codes: Random::shaped(name, count, seed, code),
            values: Bf16s::shaped(name, count, seed, value),
        }
    }
}

impl Layer {
    fn new(size @ Size { m, n, k }: Size, seed: u64, shape: fn(f32) -> f32) -> Self {
        let scales = |name, rows: usize| {
            let scale = |_, value: f32| (2.0 * value).exp2() / LARGEST_E4M3;
            Floats::shaped(name, rows * k.div_ceil(GROUP), seed, scale)
        };
        Self {
            size,
            x: Factors::new("x", m * k, seed, shape),
            x_scales: scales("x_scales", m),
            w: Factors::new("w", n * k, seed, shape),
            w_scales: scales("w_scales", n.div_ceil(GROUP)),
        }
    }

    fn groups(&self) -> usize {
        self.size.k.div_ceil(GROUP)
    }
}

/// One group's sum, and the sum of its terms' sizes. In f32 each term is exact, and what the sums lose
/// is a thousandth of [`GROUP_ERROR`].
fn dot(x: &[u16], w: &[u16]) -> (f64, f64) {
    let single = |bits: u16| f32::from_bits(u32::from(bits) << 16);
    // Separate sums, which the compiler can keep in vectors.
    let mut sums = [0.0; 16];
    let mut sizes = [0.0; 16];
    for (x, w) in x.as_chunks::<16>().0.iter().zip(w.as_chunks::<16>().0) {
        for lane in 0..16 {
            let term = single(x[lane]) * single(w[lane]);
            sums[lane] += term;
            sizes[lane] += term.abs();
        }
    }
    (sums.iter().sum::<f32>().into(), sizes.iter().sum::<f32>().into())
}

fn case(size: [usize; 3], seed: u64) -> Box<dyn Case> {
    Box::new(Layer::new(Size::new(size), seed, |value| value))
}

impl Problem for MatmulFp8 {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "m"),
            Param::new("int", "n"),
            Param::new("int", "k"),
            Param::new("const __nv_fp8_e4m3*", "x"),
            Param::new("const float*", "x_scales"),
            Param::new("const __nv_fp8_e4m3*", "w"),
            Param::new("const float*", "w_scales"),
            Param::new(OUTPUT, "y"),
        ];
        &[Signature { name: "matmul_fp8", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..150), 8 * random.usize(1..40), 16 * random.usize(1..32)];
        let mixed = SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed));
        let long: Box<dyn Case> = Box::new(Layer::new(Size::new(LONG_SUM), seed, f32::abs));
        mixed.chain([long]).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [512, 1024, 2048, 4096].map(|side| case([side; 3], seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[1024, 1280], [2048, 2304], [2560, 2816]];
        sizes.map(|[m, n]| case([m, n, GROUP], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let [m, n, k] = ["m", "n", "k"].map(Dimension::new);
        vec![m, n.multiple_of(8), k.multiple_of(16)]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1], values[2]], seed))
    }

    fn needs_solve(&self) -> bool {
        true
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Layer {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let Size { m, n, k } = self.size;
        let groups = self.groups();
        Some([[m, k], [m, groups], [n, k], [n.div_ceil(GROUP), groups], [m, n]][buffer].into())
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![
            self.x.codes.input(),
            self.x_scales.input(),
            self.w.codes.input(),
            self.w_scales.input(),
            data::output("y", self.size.m * self.size.n),
        ]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size.values(), &[], 5)
    }

    fn work(&self) -> Work {
        let [m, n, k] = [self.size.m, self.size.n, self.size.k].map(|size| size as f64);
        let bytes = m * k + n * k + 2.0 * m * n;
        Work { bytes, fp8_operations: 2.0 * m * n * k, ..Work::default() }
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let (Size { n, k, .. }, groups) = (self.size, self.groups());
        // The data are made on first use, which must not be in a parallel loop.
        let [x, w] = [&self.x, &self.w].map(|factors| factors.values.bits());
        let [x_scales, w_scales] = [&self.x_scales, &self.w_scales].map(Floats::values);
        let element = |&index: &usize| {
            let (row, col) = (index / n, index % n);
            let terms = x[row * k..][..k].chunks(GROUP).zip(w[col * k..][..k].chunks(GROUP));
            let (mut total, mut sizes) = (0.0, 0.0);
            for (group, (x, w)) in terms.enumerate() {
                let scale = f64::from(x_scales[row * groups + group])
                    * f64::from(w_scales[col / GROUP * groups + group]);
                let (sum, size) = dot(x, w);
                total += scale * sum;
                sizes += scale * size;
            }
            Bounds::around(total, GROUP_ERROR * sizes).stored()
        };
        indices.par_iter().map(element).collect()
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are from "FP8 Formats for Deep Learning" (arXiv:2209.05433), table 1.
    #[test]
    fn codes_are_those_of_e4m3() {
        let known = [(0x7e, 448.0), (0x08, 1.0 / 64.0), (0x01, 1.0 / 512.0), (0xb8, -1.0)];
        for (code, value) in known {
            assert_eq!((decode(code), encode(value)), (value, code));
        }
        assert_eq!(decode(encode(1.24)), 1.125);
    }

    #[test]
    fn each_group_has_its_own_scales() {
        let ones = |name, count| Factors::new(name, count, 0, |_| 1.0 / LARGEST_E4M3);
        let counting = |name| Floats::shaped(name, 4, 0, |index, _| index as f32 + 1.0);
        let layer = Layer {
            size: Size::new([2, 136, 144]),
            x: ones("x", 2 * 144),
            x_scales: counting("x_scales"),
            w: ones("w", 136 * 144),
            w_scales: counting("w_scales"),
        };
        let sums = [128.0 + 16.0 * 4.0, 128.0 * 3.0 + 16.0 * 8.0, 128.0 * 9.0 + 16.0 * 16.0];
        for (expected, sum) in layer.expected(4, &[127, 128, 271]).into_iter().zip(sums) {
            assert!((expected.value - sum).abs() <= expected.tolerance);
            assert!(expected.tolerance < sum / 100.0);
        }
    }
}
