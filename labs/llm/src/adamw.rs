//! One step of AdamW for many tensors that lie end to end, with FP32 master weights.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Role, Signature, Work,
};

use crate::bounds::{Bounds, FORMULA, UNIT_ROUNDOFF};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};

pub static PROBLEM: &dyn Problem = &AdamW;

/// `[tensors, count, step]`
const SMALL_SIZES: [[usize; 3]; 7] = [
    [1, 1, 1],
    [3, 3, 2],
    [2, 8, 3],
    [40, 103, 10],
    [2, 1024, 1000],
    [7, 4102, 4],
    [1500, 6001, 7],
];
const MASTER: usize = 3;
const M: usize = 4;
const V: usize = 5;
const WEIGHTS: usize = 6;

struct AdamW;

#[derive(Clone, Copy)]
struct Settings {
    step: usize,
    lr: f32,
    beta1: f32,
    beta2: f32,
    eps: f32,
}

struct Update {
    settings: Settings,
    offsets: Vec<i32>,
    decays: Vec<f32>,
    gradients: Bf16s,
    master: Floats,
    m: Floats,
    v: Floats,
}

impl Update {
    /// Gradients are of three kinds: plain; so small that `eps` counts; and zero from the start, as
    /// those of an unused embedding are. Neighbouring tensors have different decays.
    fn new(sizes: &[usize], step: usize, seed: u64) -> Self {
        let size_of_gradient = |index: usize| [0.01, 0.01, 1e-7, 0.01, 0.0][index % 5];
        let mut offsets = vec![0];
        for &size in sizes {
            offsets.push(offsets[offsets.len() - 1] + size as i32);
        }
        let count = sizes.iter().sum();
        let settings = match step % 2 {
            0 => Settings { step, lr: 3e-3, beta1: 0.9, beta2: 0.95, eps: 1e-8 },
            _ => Settings { step, lr: 1e-2, beta1: 0.8, beta2: 0.999, eps: 1e-6 },
        };
        let gradient = move |index, random| size_of_gradient(index) * random;
        Self {
            settings,
            offsets,
            decays: [0.1, 0.0, 0.01].into_iter().cycle().take(sizes.len()).collect(),
            gradients: Bf16s::shaped("gradients", count, seed, gradient),
            master: Floats::new("master", count, seed),
            m: Floats::shaped("m", count, seed, gradient),
            v: Floats::shaped("v", count, seed, move |index, it| gradient(index, it).powi(2)),
        }
    }

    /// With tensors of very uneven sizes.
    fn cut_at_random([tensors, count, step]: [usize; 3], seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let shares: Vec<_> = (0..tensors).map(|_| (1.0 - random.f64()).powi(6)).collect();
        let spare = (count - tensors) as f64 / shares.iter().sum::<f64>();
        let mut sizes: Vec<_> = shares.iter().map(|share| 1 + (share * spare) as usize).collect();
        sizes[tensors / 2] += count - sizes.iter().sum::<usize>();
        Self::new(&sizes, step, seed)
    }

    fn count(&self) -> usize {
        self.offsets[self.decays.len()] as usize
    }
}

/// The sizes of the tensors of Pythia's layers: weights and biases, of two norms and four matrices.
fn pythia(hidden: usize, layers: usize) -> Vec<usize> {
    let norms = [hidden; 4];
    let matrices =
        [[3 * hidden, hidden], [hidden, hidden], [4 * hidden, hidden], [hidden, 4 * hidden]];
    let linear = matrices.into_iter().flat_map(|[rows, cols]| [rows * cols, rows]);
    norms.into_iter().chain(linear).collect::<Vec<_>>().repeat(layers)
}

/// `1 / (1 - beta^step)`. The subtraction magnifies the error of the power, which for `__powf` grows
/// with the exponent.
fn unbias(beta: f64, step: usize) -> Bounds {
    let power = beta.powf(step as f64);
    let error = power * (FORMULA + 4.0 * UNIT_ROUNDOFF * step as f64);
    Bounds { low: 1.0 / (1.0 - power + error), high: 1.0 / (1.0 - power - error) }
}

fn in_fp32(bounds: Bounds) -> Expected {
    let Bounds { low, high } = bounds;
    Expected { value: f64::midpoint(low, high), tolerance: (high - low) / 2.0 }
}

impl Problem for AdamW {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "tensors"),
            Param::new("int", "count"),
            Param::new("int", "step"),
            Param::new("float", "lr"),
            Param::new("float", "beta1"),
            Param::new("float", "beta2"),
            Param::new("float", "eps"),
            Param::new("const int*", "offsets"),
            Param::new("const float*", "decays"),
            Param::new(INPUT, "gradients"),
            Param::new("float*", "master"),
            Param::new("float*", "m"),
            Param::new("float*", "v"),
            Param::new(OUTPUT, "weights"),
        ];
        &[Signature { name: "adamw", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..20), random.usize(20..3000), random.usize(1..100)];
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        sizes.map(|size| Box::new(Update::cut_at_random(size, seed)) as _).collect()
    }

    /// The layers of Pythia-31M.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [64, 256].map(|hidden| Box::new(Update::new(&pythia(hidden, 6), 20, seed)) as _).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![
            Dimension::new("tensors").within(1..=10_000),
            Dimension::new("count").within(1..=1 << 30),
            Dimension::new("step").within(1..=1_000_000),
        ]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        if values[1] < values[0] {
            return Err("`count` must be at least `tensors`, since no tensor is empty".into());
        }
        Ok(Box::new(Update::cut_at_random([values[0], values[1], values[2]], seed)))
    }
}

impl Case for Update {
    fn size(&self) -> String {
        let step = self.settings.step;
        format!("tensors = {}, count = {}, step = {step}", self.decays.len(), self.count())
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.decays.len(), self.count(), self.settings.step]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let decays = self.decays.iter().map(|decay| decay.to_bits()).collect::<Vec<_>>();
        let in_place = |state: &Floats| HostBuffer { role: Role::InPlace, ..state.input() };
        vec![
            data::ints("offsets", &self.offsets),
            HostBuffer::input("decays", decays.into()),
            self.gradients.input(),
            in_place(&self.master),
            in_place(&self.m),
            in_place(&self.v),
            data::output("weights", self.count()),
        ]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let Settings { lr, beta1, beta2, eps, .. } = self.settings;
        data::args(&self.size_values(), &[lr, beta1, beta2, eps], 7)
    }

    fn work(&self) -> Work {
        Work::fp32(28.0 * self.count() as f64, 15.0 * self.count() as f64)
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        let Settings { step, lr, beta1, beta2, eps } = self.settings;
        let [lr, beta1, beta2, eps] = [lr, beta1, beta2, eps].map(f64::from);
        let [unbias1, unbias2] = [beta1, beta2].map(|beta| unbias(beta, step));
        let [master, m, v] = [&self.master, &self.m, &self.v].map(Floats::values);
        let gradients = self.gradients.bits();
        let of_element = |&index: &usize| {
            let gradient = widen(gradients[index]);
            let [weight, m, v] = [master[index], m[index], v[index]].map(f64::from);
            let mean = beta1 * m + (1.0 - beta1) * gradient;
            let mean = Bounds::around(mean, FORMULA * (m.abs() + gradient.abs()));
            let square = beta2 * v + (1.0 - beta2) * gradient * gradient;
            let square = Bounds::exactly(square).losing(FORMULA);
            let updated = || {
                let Bounds { low, high } = square.times(unbias2);
                let damping =
                    Bounds { low: 1.0 / (high.sqrt() + eps), high: 1.0 / (low.sqrt() + eps) };
                let direction = mean.times(unbias1).times(damping).losing(FORMULA);
                let tensor = self.offsets.partition_point(|&offset| offset as usize <= index) - 1;
                let decayed = weight * (1.0 - lr * f64::from(self.decays[tensor]));
                let Bounds { low, high } = Bounds::exactly(decayed).losing(FORMULA);
                Bounds { low: low - lr * direction.high, high: high - lr * direction.low }
            };
            match buffer {
                M => in_fp32(mean),
                V => in_fp32(square),
                MASTER => in_fp32(updated()),
                _ => updated().stored(),
            }
        };
        indices.par_iter().map(of_element).collect()
    }

    fn value(&self, buffer: usize, bits: u64) -> f64 {
        if buffer == WEIGHTS { widen(bits as u16) } else { f32::from_bits(bits as u32).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, floats, pattern, round};

    /// `torch.optim.AdamW`, with two groups of parameters, after two earlier steps.
    #[test]
    fn the_reference_is_pytorchs_adamw() {
        let state = |step, keep: fn(f32) -> f32| {
            let values = floats(&pattern(8, step));
            Floats::shaped("state", 8, 0, move |index, _| keep(values[index]))
        };
        let case = Update {
            settings: Settings { step: 3, lr: 0.0625, beta1: 0.875, beta2: 0.9375, eps: 0.015625 },
            offsets: vec![0, 3, 8],
            decays: vec![0.125, 0.0],
            gradients: pattern(8, 5),
            master: state(3, |value| value),
            m: state(7, |value| value),
            v: state(11, f32::abs),
        };
        let master = [(0, -0.913262753853394), (2, -0.3386563858068131), (3, 0.15108771031409896)];
        testing::assert_matches_pytorch(&case, MASTER, &master);
        testing::assert_matches_pytorch(&case, M, &[(0, -1.0), (7, 0.65625)]);
        testing::assert_matches_pytorch(&case, V, &[(0, 1.0), (7, 0.1650390625)]);
        testing::assert_matches_pytorch(&case, WEIGHTS, &[(2, -0.337890625), (7, -0.625)]);
    }

    #[test]
    fn pytorchs_order_of_operations_passes_in_fp32_and_master_weights_in_bf16_fail() {
        for size in &SMALL_SIZES[3..] {
            let case = Update::cut_at_random(*size, 1);
            let Settings { step, lr, beta1, beta2, eps } = case.settings;
            let updated = |index: usize| {
                let gradient = case.gradients.at(index) as f32;
                let m = case.m.values()[index];
                let m = m + (gradient - m) * (1.0 - beta1);
                let v = case.v.values()[index] * beta2 + (1.0 - beta2) * gradient * gradient;
                let denominator = v.sqrt() / (1.0 - beta2.powi(step as i32)).sqrt() + eps;
                let tensor = case.offsets.iter().rposition(|&offset| offset as usize <= index);
                let decayed =
                    case.master.values()[index] * (1.0 - lr * case.decays[tensor.unwrap()]);
                decayed - lr / (1.0 - beta1.powi(step as i32)) * (m / denominator)
            };
            let master = || (0..case.count()).map(updated);
            assert_eq!(testing::misses(&case, MASTER, master()), 0);
            assert_eq!(testing::misses(&case, WEIGHTS, master().map(round)), 0);
            assert!(testing::misses(&case, MASTER, master().map(round)) > 0);
        }
    }
}
