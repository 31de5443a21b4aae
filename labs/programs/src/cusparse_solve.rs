//! Conjugate gradients, with no number on its way to the host and back.

use warpcamp_exercise::{Finding, Kind, ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Gpu;
use warpcamp_runtime::{Outcome, Span};

use crate::reference::{random, widened};
use crate::rules::require;

const TIMED_ITERATIONS: usize = 40;
/// Enough to look at the residual now and then.
const MAX_DOWNLOADED_BYTES: u64 = 64;

pub const TASK: ProgramTask = ProgramTask {
    cases: &[
        // The first iteration solves it exactly, and the others would divide zero by zero.
        |seed| system(&Csr::diagonal(5), 3, seed),
        // These stop well before they converge, so every iteration shows.
        |seed| system(&Csr::grid(7, 3, seed), 1, seed),
        |seed| system(&Csr::grid(27, 19, seed), 6, seed),
        |seed| system(&Csr::grid(96, 96, seed), TIMED_ITERATIONS, seed),
    ],
    rule,
    needs_library: true,
    ..ProgramTask::CUDA
};

fn rule(outcome: &Outcome) -> Option<Finding> {
    let downloaded = outcome.ledger.as_ref()?.downloaded_bytes;
    // The ledger cannot follow a result through the host's arithmetic, so this comes first.
    if downloaded > MAX_DOWNLOADED_BYTES {
        let message = format!(
            "{downloaded} bytes come back to the host, and only {MAX_DOWNLOADED_BYTES} may"
        );
        return Some(Finding::error(Kind::Requirement, message));
    }
    let is_product = |span: &Span| span.routine == Some("cusparseSpMV");
    if outcome.timeline.spans.iter().filter(|span| is_product(span)).count() < TIMED_ITERATIONS {
        let message = "each iteration's product must be a call of cusparseSpMV";
        return Some(Finding::error(Kind::Requirement, message));
    }
    require(outcome, is_product, "cusparseSpMV")
}

struct Csr {
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f32>,
}

impl Csr {
    fn diagonal(n: u32) -> Self {
        Self { starts: (0..=n).collect(), columns: (0..n).collect(), values: vec![2.0; n as usize] }
    }

    /// Heat in a plate of mixed materials, which also leaks a little from every point.
    fn grid(width: usize, height: usize, seed: u64) -> Self {
        const LEAK: f32 = 0.02;
        let materials = random("values", width * height, seed, 0.4);
        let mut matrix = Self { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for point in 0..width * height {
            let neighbours = [
                (point % width > 0).then(|| point - 1),
                (point % width + 1 < width).then(|| point + 1),
                point.checked_sub(width),
                Some(point + width).filter(|&below| below < width * height),
            ];
            let link = |other: usize| (other, -1.0 - (materials[point] + materials[other]));
            let mut row: Vec<_> = neighbours.into_iter().flatten().map(link).collect();
            row.push((point, LEAK - row.iter().map(|(_, value)| value).sum::<f32>()));
            row.sort_by_key(|&(column, _)| column);
            matrix.columns.extend(row.iter().map(|&(column, _)| column as u32));
            matrix.values.extend(row.iter().map(|&(_, value)| value));
            matrix.starts.push(matrix.values.len() as u32);
        }
        matrix
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        let term =
            |at: u32| f64::from(self.values[at as usize]) * x[self.columns[at as usize] as usize];
        self.starts.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect()
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// `x + factor · y`
fn plus(x: &[f64], factor: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x + factor * y).collect()
}

fn system(a: &Csr, iterations: usize, seed: u64) -> ProgramCase {
    let n = a.starts.len() - 1;
    // With so few bits, the sums of a small case are exact in FP32.
    let b: Vec<_> = random("b", n, seed, 64.0).into_iter().map(|it| it.floor() + 0.5).collect();
    let mut x = vec![0.0; n];
    let mut r = widened(&b);
    let mut p = r.clone();
    for _ in 0..iterations {
        let rho = dot(&r, &r);
        if rho == 0.0 {
            break;
        }
        let q = a.times(&p);
        let alpha = rho / dot(&p, &q);
        x = plus(&x, alpha, &p);
        r = plus(&r, -alpha, &q);
        p = plus(&r, dot(&r, &r) / rho, &p);
    }
    ProgramCase::of(&[("n", n), ("nonzeros", a.values.len()), ("iterations", iterations)])
        .words("starts", a.starts.clone(), Gpu(0))
        .untimed()
        .words("columns", a.columns.clone(), Gpu(0))
        .untimed()
        .input("values", &a.values, Gpu(0))
        .untimed()
        .input("b", &b, Gpu(0))
        .result("x", x, Gpu(0))
}
