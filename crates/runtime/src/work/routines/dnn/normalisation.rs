//! Softmax, batch normalisation and local response normalisation.

use std::ops::Range;

use super::groups::Groups;
use crate::work::routines::DataType;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoftmaxAlgorithm {
    /// It does not subtract the largest input, and so may overflow.
    Fast,
    Accurate,
    Log,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Softmax {
    pub algorithm: SoftmaxAlgorithm,
    /// Over each pixel's channels, and not over each whole image.
    pub is_per_pixel: bool,
}

impl Softmax {
    fn groups(self, sizes: &[usize]) -> Groups {
        let mut small = sizes.to_vec();
        let end = if self.is_per_pixel { 2 } else { sizes.len() };
        small[1..end].fill(1);
        Groups::new(&small, sizes)
    }

    pub(super) fn forward(self, x: &[f64], sizes: &[usize], ty: DataType) -> Vec<f64> {
        let groups = self.groups(sizes);
        let mut shifts = groups.max(x);
        if self.algorithm == SoftmaxAlgorithm::Fast {
            shifts.fill(0.0);
        }
        // An exponential overflows where the GPU's would.
        let narrow = |value: f64| if ty == DataType::F64 { value } else { f64::from(value as f32) };
        let powers = groups.map(|at, group| narrow((x[at] - shifts[group]).exp()));
        let sums = groups.sum(|at, _| powers[at]);
        groups.map(|at, group| match self.algorithm {
            SoftmaxAlgorithm::Log => x[at] - shifts[group] - sums[group].ln(),
            _ => powers[at] / sums[group],
        })
    }

    pub(super) fn backward(self, y: &[f64], dy: &[f64], sizes: &[usize]) -> Vec<f64> {
        let groups = self.groups(sizes);
        if self.algorithm == SoftmaxAlgorithm::Log {
            let sums = groups.sum(|at, _| dy[at]);
            return groups.map(|at, group| dy[at] - y[at].exp() * sums[group]);
        }
        let sums = groups.sum(|at, _| dy[at] * y[at]);
        groups.map(|at, group| y[at] * (dy[at] - sums[group]))
    }
}

/// Of each group that batch normalisation treats together.
pub(super) struct Statistics {
    pub mean: Vec<f64>,
    pub inverse_deviation: Vec<f64>,
}

/// The mean, and the variance that divides by the number of members.
pub(super) fn moments(groups: &Groups, x: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let mean = groups.mean(|at, _| x[at]);
    let variance = groups.mean(|at, group| (x[at] - mean[group]).powi(2));
    (mean, variance)
}

impl Statistics {
    pub fn new(mean: &[f64], variance: &[f64], epsilon: f64) -> Self {
        let inverse_deviation = variance.iter().map(|it| (it + epsilon).sqrt().recip()).collect();
        Self { mean: mean.into(), inverse_deviation }
    }

    fn standardise(&self, x: f64, group: usize) -> f64 {
        (x - self.mean[group]) * self.inverse_deviation[group]
    }

    pub fn forward(&self, groups: &Groups, x: &[f64], scale: &[f64], bias: &[f64]) -> Vec<f64> {
        groups.map(|at, group| scale[group] * self.standardise(x[at], group) + bias[group])
    }

    /// The gradients of the input, the scale and the bias.
    pub fn backward(&self, groups: &Groups, x: &[f64], dy: &[f64], scale: &[f64]) -> [Vec<f64>; 3] {
        let dscale = groups.sum(|at, group| dy[at] * self.standardise(x[at], group));
        let dbias = groups.sum(|at, _| dy[at]);
        let dx = groups.map(|at, group| {
            let through_statistics = dbias[group] + self.standardise(x[at], group) * dscale[group];
            let gain = scale[group] * self.inverse_deviation[group];
            gain * (dy[at] - through_statistics / groups.members())
        });
        [dx, dscale, dbias]
    }
}

/// `y = x / (k + alpha · the mean of x² over a window of channels) ^ beta`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LocalResponse {
    pub window: usize,
    pub alpha: f64,
    pub beta: f64,
    pub k: f64,
}

impl Default for LocalResponse {
    fn default() -> Self {
        Self { window: 5, alpha: 1e-4, beta: 0.75, k: 2.0 }
    }
}

impl LocalResponse {
    /// The elements in the window round `at`. An even window reaches further ahead than behind.
    fn neighbours(self, at: usize, sizes: &[usize]) -> impl Iterator<Item = usize> + use<> {
        let pixels: usize = sizes[2..].iter().product();
        let channel = at / pixels % sizes[1];
        let Range { start, end } = channel.saturating_sub((self.window - 1) / 2)
            ..(channel + self.window / 2 + 1).min(sizes[1]);
        (start..end).map(move |other| at - channel * pixels + other * pixels)
    }

    fn base(self, x: &[f64], at: usize, sizes: &[usize]) -> f64 {
        let squares: f64 = self.neighbours(at, sizes).map(|other| x[other] * x[other]).sum();
        self.k + self.alpha * squares / self.window as f64
    }

    pub(super) fn forward(self, x: &[f64], sizes: &[usize]) -> Vec<f64> {
        (0..x.len()).map(|at| x[at] * self.base(x, at, sizes).powf(-self.beta)).collect()
    }

    pub(super) fn backward(self, x: &[f64], dy: &[f64], sizes: &[usize]) -> Vec<f64> {
        let mut dx = vec![0.0; x.len()];
        let rate = 2.0 * self.alpha * self.beta / self.window as f64;
        for at in 0..x.len() {
            let base = self.base(x, at, sizes);
            let direct = dy[at] * base.powf(-self.beta);
            dx[at] += direct;
            for other in self.neighbours(at, sizes) {
                dx[other] -= rate * direct * x[at] * x[other] / base;
            }
        }
        dx
    }
}
