//! A transform's time and work area, from the trips that it makes through memory.
//!
//! Each kernel does as many rounds of butterflies as fit in an SM's shared memory. A length with a
//! large prime factor is done by Bluestein's algorithm: a convolution of at least twice the length.

use warpcamp_diagnostics::{self as diagnostics, Finding};
use warpcamp_model::Gpu;

use super::{Kind, Transform};
use crate::session::Setup;
use crate::work::operators::{OperatorWork, Pipe};
use crate::work::routines::{Cost, DataType};

/// cuFFT's manual: its fastest kernels are for these factors, and it has others up to 127.
const FAST_RADICES: [u64; 4] = [2, 3, 5, 7];
const LARGEST_RADIX: u64 = 127;
/// Along any axis but the last, a block takes so many neighbouring lines, to read whole sectors.
const COALESCED_LINES: u64 = 8;
/// Bluestein's multiplications: of the signal, of its spectrum and of the result.
const CHIRP_KERNELS: u64 = 3;
/// A length that makes a transform so many times slower is worth advice.
const NOTABLE_SLOWDOWN: f64 = 1.5;

/// The work along one axis.
#[derive(Clone, Copy)]
struct AxisWork {
    kernels: u64,
    /// How many times longer than the signal the data between those kernels are.
    growth: f64,
    /// For each complex value.
    operations: f64,
}

/// Its prime factors, if none is above [`LARGEST_RADIX`].
fn radices(length: u64) -> Option<Vec<u64>> {
    let mut radices = Vec::new();
    let mut rest = length;
    for radix in 2..=LARGEST_RADIX {
        while rest.is_multiple_of(radix) {
            radices.push(radix);
            rest /= radix;
        }
    }
    (rest == 1).then_some(radices)
}

impl AxisWork {
    /// One kernel holds `room` values.
    fn new(length: u64, room: u64) -> Self {
        let Some(radices) = radices(length) else {
            let padded = (2 * length - 1).next_power_of_two();
            let one_way = Self::new(padded, room);
            let growth = padded as f64 / length as f64;
            let kernels = if padded <= room { 1 } else { 2 * one_way.kernels + CHIRP_KERNELS };
            return Self { kernels, growth, operations: 2.0 * growth * one_way.operations };
        };
        // A large radix is done as a small dense product, at half its cost by symmetry.
        let operations = |radix: &u64| match FAST_RADICES.contains(radix) {
            true => 5.0 * (*radix as f64).log2(),
            false => 4.0 * *radix as f64,
        };
        let kernels = length.next_power_of_two().ilog2().div_ceil(room.ilog2()).into();
        Self { kernels, growth: 1.0, operations: radices.iter().map(operations).sum() }
    }
}

impl Transform {
    fn axes(&self, gpu: &Gpu) -> Vec<AxisWork> {
        let room = u64::from(gpu.shared_bytes_per_sm) / (2 * self.ty.bytes());
        let (&last, outer) = self.sizes.split_last().expect("it has a rank");
        let mut rows = AxisWork::new(last, room);
        // A real row is done as a complex one of half the length, whose halves are then separated.
        if self.kind != Kind::ComplexToComplex && rows.kernels > 1 {
            rows.kernels += 1;
        }
        let columns = outer.iter().map(|&length| AxisWork::new(length, room / COALESCED_LINES));
        columns.chain([rows]).collect()
    }

    fn complex_values(&self) -> f64 {
        self.batch as f64 * self.spectrum_sizes().iter().product::<u64>() as f64
    }

    fn spectra_bytes(&self) -> f64 {
        self.complex_values() * 2.0 * self.ty.bytes() as f64
    }

    /// An axis that takes several kernels needs somewhere to put the data between them.
    pub fn work_bytes(&self, gpu: &Gpu) -> u64 {
        let long_axes = self.axes(gpu).into_iter().filter(|axis| axis.kernels > 1);
        long_axes.map(|axis| (axis.growth * self.spectra_bytes()) as u64).max().unwrap_or(0)
    }

    fn estimate(&self, setup: &Setup, bytes: u64) -> Cost {
        let axes = self.axes(&setup.gpu);
        let kernels: u64 = axes.iter().map(|axis| axis.kernels).sum();
        let within_axes: f64 =
            axes.iter().map(|axis| axis.growth * axis.kernels.saturating_sub(1) as f64).sum();
        let between_axes = axes.iter().filter(|axis| axis.kernels > 0).skip(1).count() as f64;
        let passed_on = 2.0 * (within_axes + between_axes) * self.spectra_bytes();
        let operations = self.complex_values() * axes.iter().map(|it| it.operations).sum::<f64>();
        let work = OperatorWork {
            bytes: bytes.saturating_add(passed_on as u64),
            operations: (operations / setup.figures.fft_rate_share) as u64,
            pipe: if self.ty == DataType::F64 { Pipe::Fp64 } else { Pipe::Fp32 },
        };
        Cost::roofline(&setup.gpu, work).with_more_kernels(setup, kernels.saturating_sub(1))
    }

    /// `bytes` are those of its input and its output.
    pub(super) fn cost(&self, setup: &Setup, bytes: u64) -> Cost {
        let cost = self.estimate(setup, bytes);
        let is_fast = |length| radices(length).is_some_and(|it| it.iter().all(|radix| *radix <= 7));
        let Some(&slow) = self.sizes.iter().find(|&&length| !is_fast(length)) else { return cost };
        let sizes = self.sizes.iter().map(|&length| next_fast_length(length)).collect();
        let padded = Self { sizes, ..self.clone() }.estimate(setup, bytes);
        let slowdown = cost.slowdown(&padded, &setup.gpu);
        if slowdown < NOTABLE_SLOWDOWN {
            return cost;
        }
        let message = format!(
            "the length {slow} has a large prime factor, which makes it an estimated \
             {slowdown:.1} times slower"
        );
        let help = format!(
            "if you may pad the signal, the next length with no factor above 7 is {}",
            next_fast_length(slow)
        );
        let advice = Finding::advice(diagnostics::Kind::Limiter, message).help(help);
        let book = Some("libraries/cufft.html".into());
        Cost { advice: Some(Finding { book, ..advice }), ..cost }
    }
}

fn next_fast_length(length: u64) -> u64 {
    let bound = length.next_power_of_two();
    let mut products = vec![1];
    for radix in FAST_RADICES {
        let multiples = |start| std::iter::successors(Some(start), |it| Some(it * radix));
        let within_bound = |start| multiples(start).take_while(|&product| product <= bound);
        products = products.into_iter().flat_map(within_bound).collect();
    }
    products.into_iter().filter(|&product| product >= length).min().unwrap_or(bound)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_fast_length_has_no_factor_above_seven() {
        assert_eq!(
            [1, 11, 1021, 1025, 500_009].map(next_fast_length),
            [1, 12, 1024, 1029, 500_094]
        );
    }

    #[test]
    fn a_long_or_prime_length_takes_more_kernels() {
        let kernels = |length| AxisWork::new(length, 1 << 14).kernels;
        assert_eq!([1, 1021, 1 << 14, 127 << 8, 1 << 28, 8209].map(kernels), [0, 1, 1, 2, 2, 7]);
    }
}
