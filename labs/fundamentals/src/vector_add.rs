//! `c = a + b`

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

pub static PROBLEM: &dyn Problem = &VectorAdd;

struct VectorAdd;

struct Vectors {
    n: usize,
    a: Floats,
    b: Floats,
}

fn cases(sizes: &[usize], seed: u64) -> Vec<Box<dyn Case>> {
    let case = |&n: &usize| {
        Box::new(Vectors { n, a: Floats::new("a", n, seed), b: Floats::new("b", n, seed) }) as _
    };
    sizes.iter().map(case).collect()
}

impl Problem for VectorAdd {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "n"),
            Param::new("const float*", "a"),
            Param::new("const float*", "b"),
            Param::new("float*", "c"),
        ];
        &[Signature { name: "vector_add", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        cases(
            &[
                1,
                6,
                31,
                256,
                257,
                1025,
                4099,
                100_003,
                fastrand::Rng::with_seed(seed).usize(2..50_000),
            ],
            seed,
        )
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        cases(&[1 << 21, 1 << 24], seed)
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("n")]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(cases(values, seed).remove(0))
    }
}

impl Case for Vectors {
    fn size(&self) -> String {
        format!("n = {}", self.n)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.n]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.a.input(), self.b.input(), HostBuffer::output("c", self.n)]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        vec![Arg::Int(self.n as i32), Arg::Buffer(0), Arg::Buffer(1), Arg::Buffer(2)]
    }

    fn work(&self) -> Work {
        Work::fp32(12.0 * self.n as f64, self.n as f64)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let a = self.a.values();
        let b = self.b.values();
        let sum = |&index: &usize| {
            let value = f64::from(a[index]) + f64::from(b[index]);
            Expected { value, tolerance: f64::from(f32::EPSILON) * value.abs() }
        };
        indices.iter().map(sum).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::{pattern, values};

    /// The figures are from `a + b`, in NumPy 2.4.
    #[test]
    fn the_reference_is_numpys_sum() {
        let case = Vectors { n: 6, a: pattern(6, 3), b: pattern(6, 5) };
        assert_eq!(values(&case, 0..6), [-2.0, -1.0, 0.0, 1.0, -0.125, 0.875]);
    }
}
