//! The cross-entropy loss of each row of logits, and its gradient.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds::{self, Bounds, FORMULA, UNIT_ROUNDOFF};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};

pub static PROBLEM: &dyn Problem = &CrossEntropy;

/// That of Llama 3.
const LARGEST_VOCAB: usize = 128_256;
/// PyTorch's `ignore_index`.
const IGNORED: i32 = -100;
/// `[rows, vocab]`
const SMALL_SIZES: [[usize; 2]; 8] =
    [[1, 1], [7, 2], [7, 13], [8, 256], [7, 1030], [2, 8201], [6, 50_257], [1, LARGEST_VOCAB]];
const LOSSES: usize = 2;

struct CrossEntropy;

struct Batch {
    vocab: usize,
    /// Its columns are the stride.
    padded: Size,
    scale: f32,
    logits: Bf16s,
    targets: Vec<i32>,
}

/// What the elements of a row share.
struct Softmax {
    top: f64,
    total: f64,
    /// The share of the total that summing in FP32 may lose.
    of_total: f64,
}

impl Softmax {
    /// The relative error of a probability: that of `exp`, from its argument, and that of the total.
    fn error(&self, logit: f64) -> f64 {
        let of_exp = 4.0 * UNIT_ROUNDOFF * (logit.abs() + self.top.abs());
        2.0 * FORMULA + of_exp + self.of_total
    }
}

impl Batch {
    /// Rows of six kinds: plain; near 200, where `exp` overflows; near -200, where it vanishes;
    /// masked but for a few; sure of the target; and so sure of another token that the target's
    /// probability underflows. Targets lie at both ends and between.
    fn new([rows, vocab]: [usize; 2], seed: u64) -> Self {
        // GPT-2's 50,257 is padded to 50,304.
        let stride = vocab.next_multiple_of(if vocab % 2 == 1 { 64 } else { 8 });
        let mut random = fastrand::Rng::with_seed(seed);
        let target = |row: usize| match row % 4 {
            _ if row % 100 == 6 => IGNORED,
            1 => 0,
            3 => vocab as i32 - 1,
            _ => random.i32(0..vocab as i32),
        };
        let targets: Vec<_> = (0..rows).map(target).collect();
        let of_rows = targets.clone();
        let logits = Bf16s::shaped("logits", rows * stride, seed, move |index, random| {
            let row = index / stride;
            let col = index % stride;
            let is_target = col as i32 == of_rows[row];
            match row % 6 {
                _ if col >= vocab => [f32::NAN, 1e30][row % 2],
                1 => 200.0 + 8.0 * random,
                2 => -200.0 + 8.0 * random,
                3 if !is_target && random < 0.9 => f32::NEG_INFINITY,
                4 if is_target => 20.0,
                5 if col == vocab / 2 => 150.0,
                _ => 8.0 * random,
            }
        });
        let scale = 1.0 / (rows + 2) as f32;
        Self { vocab, padded: Size { rows, cols: stride }, scale, logits, targets }
    }

    fn row(&self, row: usize) -> &[u16] {
        &self.logits.row(row, self.padded.cols)[..self.vocab]
    }

    fn softmax(&self, row: usize) -> Softmax {
        let logits = self.row(row).iter().copied().map(widen);
        let top = logits.clone().fold(f64::MIN, f64::max);
        let weights: Vec<_> = logits.map(|logit| (logit - top).exp()).collect();
        let total: f64 = weights.iter().sum();
        // BF16 logits repeat, so the roundings of their weights do not cancel as random ones would.
        // Each addition may lose one rounding of the total, or all of a weight that is smaller.
        let lost: f64 = weights.iter().map(|weight| weight.min(UNIT_ROUNDOFF * total)).sum();
        Softmax { top, total, of_total: lost / total }
    }

    fn loss(&self, row: usize) -> Expected {
        let Ok(target) = usize::try_from(self.targets[row]) else { return Expected::default() };
        let softmax = self.softmax(row);
        let logit = widen(self.row(row)[target]);
        let value = softmax.total.ln() + softmax.top - logit;
        Expected { value, tolerance: softmax.error(logit) + FORMULA * value }
    }

    fn gradient(&self, logit: f64, is_target: bool, softmax: &Softmax) -> Expected {
        if logit == f64::NEG_INFINITY {
            return Expected::default();
        }
        let probability = (logit - softmax.top).exp() / softmax.total;
        let one_hot = f64::from(is_target);
        let error = probability * softmax.error(logit) + FORMULA * one_hot;
        let scale = f64::from(self.scale);
        // The fast `exp` gives zero below FP32's normal range.
        let flushed = f64::from(f32::MIN_POSITIVE);
        Bounds::around((probability - one_hot) * scale, error * scale + flushed).stored()
    }
}

fn case(size: [usize; 2], seed: u64) -> Box<dyn Case> {
    Box::new(Batch::new(size, seed))
}

impl Problem for CrossEntropy {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "vocab"),
            Param::new("int", "stride"),
            Param::new("float", "scale"),
            Param::new(INPUT, "logits"),
            Param::new("const int*", "targets"),
            Param::new("float*", "losses"),
            Param::new(OUTPUT, "gradients"),
        ];
        &[Signature { name: "cross_entropy", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = [7, fastrand::Rng::with_seed(seed).usize(3..3000)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    /// The vocabulary of SmolLM2.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [48, 768].map(|rows| case([rows, 49_152], seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [256, 512, 1024].map(|rows| case([rows, 16_384], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let vocab = Dimension::new("vocab").within(1..=LARGEST_VOCAB);
        vec![Dimension::new("rows").within(1..=16_384), vocab]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1]], seed))
    }
}

impl Case for Batch {
    fn size(&self) -> String {
        format!(
            "rows = {}, vocab = {}, stride = {}",
            self.padded.rows, self.vocab, self.padded.cols
        )
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.padded.rows, self.vocab]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![
            self.logits.input(),
            data::ints("targets", &self.targets),
            HostBuffer::output("losses", self.padded.rows),
            data::output("gradients", self.padded.elements()),
        ]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        matches!(buffer, 0 | 3).then(|| self.padded.values())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&[self.padded.rows, self.vocab, self.padded.cols], &[self.scale], 4)
    }

    fn work(&self) -> Work {
        let read = self.targets.iter().filter(|&&target| target != IGNORED).count() * self.vocab;
        let bytes = 2 * (read + self.padded.elements()) + 8 * self.padded.rows;
        Work::fp32(bytes as f64, 5.0 * read as f64)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        // The logits are made on first use, by threads that must not be waiting for them.
        self.logits.bits();
        if buffer == LOSSES {
            return indices.par_iter().map(|&row| self.loss(row)).collect();
        }
        self.padded.by_rows(indices, |row| {
            let softmax = self.softmax(row);
            let target = self.targets[row];
            let logits = if target == IGNORED { &[] } else { self.row(row) };
            move |col| match logits.get(col) {
                Some(&logit) => self.gradient(widen(logit), col as i32 == target, &softmax),
                None => Expected::default(),
            }
        })
    }

    fn value(&self, buffer: usize, bits: u64) -> f64 {
        if buffer == LOSSES { f32::from_bits(bits as u32).into() } else { widen(bits as u16) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, Sum, floats, pattern, round};

    const GRADIENTS: usize = 3;

    /// By way of the log-sum-exp, which is the least accurate sound formula.
    fn misses(case: &Batch, sum: Sum) -> usize {
        let mut losses = Vec::new();
        let mut gradients = Vec::new();
        for (row, &target) in floats(&case.logits).chunks(case.padded.cols).zip(&case.targets) {
            let logits = if target == IGNORED { &[] } else { &row[..case.vocab] };
            let top = logits.iter().copied().fold(f32::MIN, f32::max);
            let weights = logits.iter().map(|logit| (logit - top).exp());
            let log_sum_exp = top + sum.of(weights.chain([0.0])).ln();
            losses.push(logits.get(target as usize).map_or(0.0, |logit| log_sum_exp - logit));
            let gradient = |col: usize| {
                let probability = logits.get(col).map_or(0.0, |logit| (logit - log_sum_exp).exp());
                round((probability - f32::from(col as i32 == target)) * case.scale)
            };
            gradients.extend((0..row.len()).map(gradient));
        }
        testing::misses(case, LOSSES, losses) + testing::misses(case, GRADIENTS, gradients)
    }

    /// `F.cross_entropy(logits[:, :13], targets, reduction="none")`, and the gradient of half its sum.
    #[test]
    fn the_reference_is_pytorchs_cross_entropy() {
        let quarters = pattern(48, 3);
        let case = Batch {
            vocab: 13,
            padded: Size { rows: 3, cols: 16 },
            scale: 0.5,
            logits: Bf16s::shaped("logits", 48, 0, move |index, _| 4.0 * quarters.at(index) as f32),
            targets: vec![12, IGNORED, 0],
        };
        let losses = [(0, 7.726876941547028), (1, 0.0), (2, 2.9171714385935905)];
        testing::assert_matches_pytorch(&case, LOSSES, &losses);
        let gradients = [(5, 0.146484375), (12, -0.5), (13, 0.0), (20, 0.0), (32, -0.47265625)];
        testing::assert_matches_pytorch(&case, GRADIENTS, &gradients);
    }

    #[test]
    fn sums_in_fp32_pass_and_sums_in_16_bits_fail() {
        let cases = SMALL_SIZES.map(|size| Batch::new(size, 1));
        testing::assert_only_fp32_sums_pass(|sum| cases.iter().map(|it| misses(it, sum)).sum());
    }
}
