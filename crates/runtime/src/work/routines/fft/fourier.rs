//! Discrete Fourier transforms of any rank, in FP64 and not normalised.
//!
//! Each function takes a batch of packed signals of these `sizes`, of which the last varies fastest.

pub use num_complex::Complex64;
use rayon::prelude::*;
use rustfft::{FftDirection, FftPlannerScalar};

/// One thread takes about so many values at a time.
const TASK_VALUES: usize = 1 << 14;

pub fn complex(signals: &[Complex64], sizes: &[usize], direction: FftDirection) -> Vec<Complex64> {
    let mut values = signals.to_vec();
    along_axes(&mut values, sizes, 1, direction);
    values
}

/// Gives the first `n / 2 + 1` values of each row of the spectra.
pub fn from_real(signals: &[f64], sizes: &[usize]) -> Vec<Complex64> {
    let (&length, outer) = sizes.split_last().expect("it has a rank");
    let kept = length / 2 + 1;
    let mut rows: Vec<_> = signals.iter().map(Complex64::from).collect();
    along_axes(&mut rows, &[length], 1, FftDirection::Forward);
    let mut spectra: Vec<_> = rows.chunks(length).flat_map(|row| &row[..kept]).copied().collect();
    along_axes(&mut spectra, outer, kept, FftDirection::Forward);
    spectra
}

/// The way back from [`from_real`].
pub fn to_real(spectra: &[Complex64], sizes: &[usize]) -> Vec<f64> {
    let (&length, outer) = sizes.split_last().expect("it has a rank");
    let kept = length / 2 + 1;
    let mut halves = spectra.to_vec();
    along_axes(&mut halves, outer, kept, FftDirection::Inverse);
    let mut rows = Vec::with_capacity(halves.len() / kept * length);
    for half in halves.chunks(kept) {
        rows.extend_from_slice(half);
        rows.extend((kept..length).map(|index| half[length - index].conj()));
    }
    along_axes(&mut rows, &[length], 1, FftDirection::Inverse);
    rows.iter().map(|value| value.re).collect()
}

/// The last of the axes has this `stride`.
fn along_axes(values: &mut [Complex64], sizes: &[usize], stride: usize, direction: FftDirection) {
    let mut planner = FftPlannerScalar::new();
    let mut stride = stride;
    for &length in sizes.iter().rev() {
        let fft = planner.plan_fft(length, direction);
        let transform_rows = |rows: &mut [Complex64]| {
            let task = TASK_VALUES.next_multiple_of(length);
            rows.par_chunks_mut(task).for_each(|rows| fft.process(rows));
        };
        if stride == 1 {
            transform_rows(values);
        } else {
            let mut rows = vec![Complex64::ZERO; values.len()];
            transpose_each(values, &mut rows, length, stride);
            transform_rows(&mut rows);
            transpose_each(&rows, values, stride, length);
        }
        stride *= length;
    }
}

/// `from` holds row-major matrices.
fn transpose_each(from: &[Complex64], to: &mut [Complex64], rows: usize, columns: usize) {
    for (from, to) in from.chunks(rows * columns).zip(to.chunks_mut(rows * columns)) {
        transpose::transpose(from, to, columns, rows);
    }
}
