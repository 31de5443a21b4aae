//! What the tests of the references and their bounds share.

use half::{bf16, f16};
use warpcamp_exercise::{Case, Expected};

use crate::data::Bf16s;

/// A way to add up terms.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    order: Order,
    format: Format,
}

#[derive(Clone, Copy, Debug)]
enum Order {
    Forwards,
    Backwards,
    /// The most accurate.
    Pairwise,
    /// 32 lanes each take every 32nd term, and their sums are added pairwise.
    Warp,
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Fp32,
    Fp16,
    Bf16,
}

impl Sum {
    pub const PLAIN: Self = Self { order: Order::Forwards, format: Format::Fp32 };

    fn all_in(format: Format) -> [Self; 4] {
        [Order::Forwards, Order::Backwards, Order::Pairwise, Order::Warp]
            .map(|order| Self { order, format })
    }

    pub fn of(self, terms: impl IntoIterator<Item = f32>) -> f32 {
        let terms: Vec<_> = terms.into_iter().collect();
        match self.order {
            Order::Forwards => self.in_turn(terms.iter()),
            Order::Backwards => self.in_turn(terms.iter().rev()),
            Order::Pairwise => self.pairwise(&terms),
            Order::Warp => {
                let of_lane = |lane| self.in_turn(terms.iter().skip(lane).step_by(32));
                self.pairwise(&std::array::from_fn::<_, 32, _>(of_lane))
            }
        }
    }

    fn add(self, a: f32, b: f32) -> f32 {
        match self.format {
            Format::Fp32 => a + b,
            Format::Fp16 => f16::from_f32(a + b).to_f32(),
            Format::Bf16 => round(a + b),
        }
    }

    fn in_turn<'a>(self, terms: impl Iterator<Item = &'a f32>) -> f32 {
        terms.fold(0.0, |sum, &term| self.add(sum, term))
    }

    fn pairwise(self, terms: &[f32]) -> f32 {
        if let [term] = terms {
            return *term;
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        self.add(self.pairwise(left), self.pairwise(right))
    }
}

/// `misses` runs a kernel's arithmetic with such sums, and counts its wrong outputs.
#[track_caller]
pub fn assert_only_fp32_sums_pass(misses: impl Fn(Sum) -> usize) {
    for sum in Sum::all_in(Format::Fp32) {
        assert_eq!(misses(sum), 0, "{sum:?}");
    }
    for sum in [Format::Fp16, Format::Bf16].into_iter().flat_map(Sum::all_in) {
        assert!(misses(sum) > 0, "{sum:?}");
    }
}

/// How many of `actual`, which are the first elements of an output, the case would refuse.
pub fn misses(case: &dyn Case, buffer: usize, actual: impl IntoIterator<Item = f32>) -> usize {
    let actual: Vec<_> = actual.into_iter().collect();
    assert!(!actual.is_empty());
    let expected = case.expected(buffer, &Vec::from_iter(0..actual.len()));
    let is_right = |&(&actual, expected): &(&f32, &Expected)| {
        (f64::from(actual) - expected.value).abs() <= expected.tolerance
    };
    actual.len() - actual.iter().zip(&expected).filter(is_right).count()
}

pub fn round(value: f32) -> f32 {
    bf16::from_f32(value).to_f32()
}

pub fn floats(array: &Bf16s) -> Vec<f32> {
    array.bits().iter().map(|&bits| bf16::from_bits(bits).to_f32()).collect()
}

/// In PyTorch, `torch.arange(count) * step % 17 / 8 - 1`. BF16 holds these exactly.
pub fn pattern(count: usize, step: usize) -> Bf16s {
    Bf16s::shaped("pattern", count, 0, move |index, _| (index * step % 17) as f32 / 8.0 - 1.0)
}

/// `known` has indices of an output, which ascend, and what PyTorch gives there. The case must take
/// those values, and no others that are over a few steps of BF16 away.
#[track_caller]
pub fn assert_matches_pytorch(case: &dyn Case, buffer: usize, known: &[(usize, f64)]) {
    let indices: Vec<_> = known.iter().map(|&(index, _)| index).collect();
    for (ours, &(index, known)) in case.expected(buffer, &indices).iter().zip(known) {
        assert!((ours.value - known).abs() <= ours.tolerance, "{index}: {ours:?} is not {known}");
        assert!(ours.tolerance <= known.abs() / 64.0, "{index}: {ours:?} is too wide");
    }
}
