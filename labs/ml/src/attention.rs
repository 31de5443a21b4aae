//! `out = softmax(q·kᵀ / √64)·v`, for each head.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::rows::Size;
use crate::tolerance::{self, FORMULA};

pub static PROBLEM: &dyn Problem = &Attention;

const DIM: usize = 64;
const SCALE: f64 = 0.125;
/// `[heads, n]`
const SMALL_SIZES: [[usize; 2]; 7] =
    [[1, 1], [4, 2], [5, 31], [4, 64], [4, 65], [1, 128], [1, 259]];

struct Attention;

struct Heads {
    heads: usize,
    n: usize,
    q: Floats,
    k: Floats,
    v: Floats,
}

impl Heads {
    /// Heads of four kinds: plain; with all scores near 128, where `exp` overflows; near -128,
    /// where it vanishes; and with scores hundreds apart, so that the maximum jumps between tiles.
    fn new([heads, n]: [usize; 2], seed: u64) -> Self {
        let shaped = |name, centres_and_spreads: [(f32, f32); 4]| {
            Floats::shaped(name, heads * n * DIM, seed, move |index, value| {
                let (centre, spread) = centres_and_spreads[index / (n * DIM) % 4];
                centre + spread * value
            })
        };
        Self {
            heads,
            n,
            q: shaped("q", [(0.0, 3.0), (4.0, 1.0), (-4.0, 1.0), (0.0, 400.0)]),
            k: shaped("k", [(0.0, 1.0), (4.0, 1.0), (4.0, 1.0), (0.0, 1.0)]),
            v: Floats::new("v", heads * n * DIM, seed),
        }
    }

    fn matrix(&self) -> Size {
        Size { rows: self.heads * self.n, cols: DIM }
    }
}

/// The dot product, and the sum of its terms' sizes.
fn dot(a: &[f32; DIM], b: &[f32; DIM]) -> (f64, f64) {
    // Separate sums, which the compiler can keep in one vector.
    let mut sums = [0.0; 4];
    let mut sizes = [0.0; 4];
    for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
        for lane in 0..4 {
            let term = f64::from(a[lane]) * f64::from(b[lane]);
            sums[lane] += term;
            sizes[lane] += term.abs();
        }
    }
    (sums.iter().sum(), sizes.iter().sum())
}

/// One row of the output.
fn attend(query: &[f32; DIM], keys: &[[f32; DIM]], values: &[[f32; DIM]]) -> [Expected; DIM] {
    let dots: Vec<_> = keys.iter().map(|key| dot(query, key)).collect();
    let (top, size) =
        dots.iter().fold((f64::MIN, 0.0), |(top, size), dot| (dot.0.max(top), dot.1.max(size)));
    let mut sum = 0.0;
    let mut mix = [0.0; DIM];
    for (dot, value) in dots.iter().zip(values) {
        let weight = f64::exp(SCALE * (dot.0 - top));
        sum += weight;
        mix.iter_mut().zip(value).for_each(|(mix, &value)| *mix += weight * f64::from(value));
    }
    // An error of a score is a relative error of its weight. Weights that are all off by at most
    // some share move a mean of values from -1 to 1 by at most that share.
    let tolerance = FORMULA * SCALE * size + tolerance::of_sum(keys.len());
    mix.map(|mix| Expected { value: mix / sum, tolerance })
}

impl Problem for Attention {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "heads"),
            Param::new("int", "n"),
            Param::new("const float*", "q"),
            Param::new("const float*", "k"),
            Param::new("const float*", "v"),
            Param::new("float*", "out"),
        ];
        &[Signature { name: "attention", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = [4, fastrand::Rng::with_seed(seed).usize(66..140)];
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        sizes.map(|size| Box::new(Heads::new(size, seed)) as _).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[4, 256], [24, 512], [96, 1024]];
        sizes.map(|size| Box::new(Heads::new(size, seed)) as _).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["heads", "n"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(Box::new(Heads::new([values[0], values[1]], seed)))
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [64, 128, 192, 384].map(|heads| Box::new(Heads::new([heads, 128], seed)) as _).into()
    }
}

impl Case for Heads {
    fn size(&self) -> String {
        format!("heads = {}, n = {}", self.heads, self.n)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.heads, self.n]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let out = HostBuffer::output("out", self.matrix().elements());
        vec![self.q.input(), self.k.input(), self.v.input(), out]
    }

    fn extents(&self, _: usize) -> Option<Vec<usize>> {
        Some(vec![self.heads, self.n, DIM])
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let sizes = [self.heads, self.n].map(|size| Arg::Int(size as i32));
        sizes.into_iter().chain((0..4).map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let elements = self.matrix().elements() as f64;
        Work::fp32(16.0 * elements, 4.0 * elements * self.n as f64)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let [q, k, v] = [&self.q, &self.k, &self.v].map(|all| all.values().as_chunks::<DIM>().0);
        self.matrix().by_rows(indices, |row| {
            let head = row / self.n * self.n..(row / self.n + 1) * self.n;
            let out = attend(&q[row], &k[head.clone()], &v[head]);
            move |dim| out[dim]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worst error of attention in FP32, one key at a time, its weights put through `keep`.
    fn worst(size @ [heads, n]: [usize; 2], keep: fn(f32) -> f32) -> f64 {
        let case = Heads::new(size, 1);
        let [q, k, v] = [&case.q, &case.k, &case.v].map(|all| all.values().as_chunks::<DIM>().0);
        let attend = |row: usize| {
            let mut top = f32::MIN;
            let mut sum = 0.0;
            let mut mix = [0.0; DIM];
            for key in (row / n * n..).take(n) {
                let score: f32 = q[row].iter().zip(k[key]).map(|(q, k)| q * 0.125 * k).sum();
                let old = top;
                top = top.max(score);
                let shrink = (old - top).exp();
                let weight = (score - top).exp();
                sum = sum * shrink + weight;
                mix = std::array::from_fn(|dim| mix[dim] * shrink + keep(weight) * v[key][dim]);
            }
            mix.map(|mix| mix / sum)
        };
        let indices: Vec<_> = (0..heads * n * DIM).collect();
        tolerance::worst((0..heads * n).flat_map(attend), case.expected(3, &indices))
    }

    #[test]
    fn the_reference_is_pytorchs_scaled_dot_product_attention() {
        let row = |step: usize, row: usize| {
            std::array::from_fn(|dim| tolerance::pattern(row * DIM + dim, step))
        };
        let [keys, values] = [5, 7].map(|step| [0, 1, 2].map(|key| row(step, key)));
        let out = attend(&row(3, 0), &keys, &values);
        tolerance::assert_matches_pytorch(
            &[out[0], out[1], out[63]],
            &[-0.440510958273, -0.231277653503, 0.640036785397],
        );
    }

    #[test]
    fn the_plainest_fp32_is_within_the_tolerance_and_fp16_weights_are_not() {
        for size in [[400, 2], [16, 31], [4, 259]] {
            let in_fp16 = |weight| half::f16::from_f32(weight).to_f32();
            let shares = [worst(size, |weight| weight), worst(size, in_fp16)];
            assert!(shares[0] < 0.5 && shares[1] > 2.0, "{size:?}: {shares:?}");
        }
    }
}
