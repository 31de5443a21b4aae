//! `out = a·x + y`, in a grid that the grader chooses.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Shape, Signature, Work,
};

use crate::UNIT_ROUNDOFF;

pub static PROBLEM: &dyn Problem = &Saxpy;

/// `[n, blocks, threads in a block]`
const SMALL_SIZES: [[usize; 3]; 8] = [
    [1, 1, 1],
    [7, 1, 1],
    [5, 3, 32],
    [256, 2, 128],
    [257, 2, 128],
    [1031, 5, 33],
    [4099, 1, 1024],
    [100_003, 13, 256],
];

struct Saxpy;

struct Vectors {
    size: [usize; 3],
    a: f32,
    x: Floats,
    y: Floats,
}

fn case(size @ [n, ..]: [usize; 3], seed: u64) -> Box<dyn Case> {
    Box::new(Vectors {
        size,
        a: 2.0 + Floats::new("a", 1, seed ^ n as u64).values()[0],
        x: Floats::new("x", n, seed),
        y: Floats::new("y", n, seed),
    })
}

impl Problem for Saxpy {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "n"),
            Param::new("float", "a"),
            Param::new("const float*", "x"),
            Param::new("const float*", "y"),
            Param::new("float*", "out"),
        ];
        &[Signature { name: "saxpy", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [50_000, 40, 500].map(|limit| random.usize(2..limit));
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1 << 21, 1 << 24].map(|n| case([n, 2048, 256], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![
            Dimension::new("n"),
            Dimension::new("blocks"),
            Dimension::new("threads").within(1..=1024),
        ]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1], values[2]], seed))
    }

    fn sets_shapes(&self) -> bool {
        true
    }
}

impl Case for Vectors {
    fn size(&self) -> String {
        let [n, blocks, threads] = self.size;
        format!("n = {n}, <<<{blocks}, {threads}>>>")
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.into()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.x.input(), self.y.input(), HostBuffer::output("out", self.size[0])]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let scalars = [Arg::Int(self.size[0] as i32), Arg::Float(self.a)];
        scalars.into_iter().chain([0, 1, 2].map(Arg::Buffer)).collect()
    }

    fn shape(&self, _: usize) -> Option<Shape> {
        Some(Shape::linear(self.size[1] as u32, self.size[2] as u32))
    }

    fn work(&self) -> Work {
        let n = self.size[0] as f64;
        Work::fp32(12.0 * n, 2.0 * n)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let x = self.x.values();
        let y = self.y.values();
        let one = |&index: &usize| {
            let product = f64::from(self.a) * f64::from(x[index]);
            let y = f64::from(y[index]);
            // Twice what an unfused multiplication and addition can lose.
            let tolerance = 4.0 * UNIT_ROUNDOFF * (product.abs() + y.abs());
            Expected { value: product + y, tolerance }
        };
        indices.iter().map(one).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::{pattern, values};

    /// The figures are from `scipy.linalg.blas.saxpy(x, y, a=2.5)`, in SciPy 1.17.
    #[test]
    fn the_reference_is_the_saxpy_of_blas() {
        let case = Vectors { size: [6, 1, 1], a: 2.5, x: pattern(6, 3), y: pattern(6, 5) };
        assert_eq!(values(&case, 0..6), [-3.5, -1.9375, -0.375, 1.1875, 0.625, 2.1875]);
    }
}
