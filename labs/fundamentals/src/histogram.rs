//! How often each byte occurs.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Param, Problem, Random, Signature, Work,
};

pub static PROBLEM: &dyn Problem = &Histogram;

const BINS: usize = 256;

#[derive(Clone, Copy)]
enum Spread {
    Even,
    /// Nine bytes in ten are 255, which overflows a narrow counter.
    Skewed,
}

struct Histogram;

struct Bytes {
    n: usize,
    spread: Spread,
    data: Random<u8>,
}

fn case(n: usize, spread: Spread, seed: u64) -> Box<dyn Case> {
    // The cast saturates.
    let scale = match spread {
        Spread::Even => 128.0,
        Spread::Skewed => 1280.0,
    };
    let data = Random::shaped("data", n, seed, move |_, value| (scale * (value + 1.0)) as u8);
    Box::new(Bytes { n, spread, data })
}

impl Problem for Histogram {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "n"),
            Param::new("const unsigned char*", "data"),
            Param::new("unsigned*", "bins"),
        ];
        &[Signature { name: "histogram", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = fastrand::Rng::with_seed(seed).usize(2..50_000);
        let even = [1, 6, 31, 256, 4097, 32_768, unforeseen].map(|n| case(n, Spread::Even, seed));
        even.into_iter().chain([1031, 100_003].map(|n| case(n, Spread::Skewed, seed))).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1_000_000, 4_000_000, 16_000_000].map(|n| case(n, Spread::Even, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("n")]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(values[0], Spread::Even, seed))
    }
}

impl Case for Bytes {
    fn size(&self) -> String {
        match self.spread {
            Spread::Even => format!("n = {}", self.n),
            Spread::Skewed => format!("n = {}, mostly one value", self.n),
        }
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.n]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.data.input(), HostBuffer::total("bins", BINS)]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        vec![Arg::Int(self.n as i32), Arg::Buffer(0), Arg::Buffer(1)]
    }

    fn work(&self) -> Work {
        Work::fp32((self.n + 4 * BINS) as f64, 0.0)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let mut counts = [0u32; BINS];
        self.data.values().iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        indices.iter().map(|&bin| Expected { value: counts[bin].into(), tolerance: 0.0 }).collect()
    }

    fn is_integer(&self, _: usize) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::values;

    /// The figures are from `np.bincount(data, minlength=256)`, in NumPy 2.4.
    #[test]
    fn the_reference_is_numpys_bincount() {
        let data = Random::shaped("", 1000, 0, |index, _| (index * index) as u8);
        let case = Bytes { n: 1000, spread: Spread::Even, data };
        let counts = [63.0, 15.0, 0.0, 31.0, 63.0, 16.0, 0.0];
        assert_eq!(values(&case, [0, 1, 2, 4, 16, 249, 255]), counts);
    }
}
