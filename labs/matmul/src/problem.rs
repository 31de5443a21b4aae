//! `c (m×n) = a (m×k) · b (k×n)`, row-major, in FP32.

use std::sync::OnceLock;

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::reference::{Norms, Product};

/// `[m, n, k]`
const SMALL_SIZES: [[usize; 3]; 13] = [
    [1, 1, 1],
    [2, 3, 5],
    [31, 37, 41],
    // Whole tiles, which take a kernel's fast path.
    [128, 128, 64],
    [256, 384, 32],
    // One past every usual tile.
    [129, 257, 65],
    [257, 33, 17],
    // Rows that allow vector accesses in both inputs, or only in one, but do not fill a tile.
    [132, 140, 36],
    [130, 136, 19],
    [136, 134, 24],
    [3, 2, 1031],
    [1, 2053, 3],
    [2051, 1, 2],
];

pub static PROBLEM: &dyn Problem = &Matmul;

struct Matmul;

struct Matrices {
    size: [usize; 3],
    a: Floats,
    b: Floats,
    norms: OnceLock<Norms>,
}

fn case(size @ [m, n, k]: [usize; 3], seed: u64) -> Box<dyn Case> {
    Box::new(Matrices {
        size,
        a: Floats::new("a", m * k, seed),
        b: Floats::new("b", k * n, seed),
        norms: OnceLock::new(),
    })
}

impl Problem for Matmul {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "m"),
            Param::new("int", "n"),
            Param::new("int", "k"),
            Param::new("const float*", "a"),
            Param::new("const float*", "b"),
            Param::new("float*", "c"),
        ];
        &[Signature { name: "matmul", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [200, 200, 100].map(|limit| random.usize(2..limit));
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [512, 1024, 2048, 4096].map(|size| case([size; 3], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["m", "n", "k"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1], values[2]], seed))
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [[512, 768], [1024, 1280], [2048, 2304]].map(|[m, n]| case([m, n, 128], seed)).into()
    }
}

impl Case for Matrices {
    fn size(&self) -> String {
        match self.size {
            [m, n, k] if m == n && n == k => format!("m = n = k = {k}"),
            [m, n, k] => format!("m = {m}, n = {n}, k = {k}"),
        }
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.into()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.a.input(), self.b.input(), HostBuffer::output("c", self.size[0] * self.size[1])]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let [m, n, k] = self.size;
        Some([[m, k], [k, n], [m, n]][buffer].into())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        self.size
            .map(|size| Arg::Int(size as i32))
            .into_iter()
            .chain([0, 1, 2].map(Arg::Buffer))
            .collect()
    }

    fn work(&self) -> Work {
        let [m, n, k] = self.size.map(|size| size as f64);
        Work::fp32(4.0 * (m * k + k * n + m * n), 2.0 * m * n * k)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let product =
            Product { a: self.a.values(), b: self.b.values(), n: self.size[1], k: self.size[2] };
        product.elements(indices, self.norms.get_or_init(|| product.norms()))
    }
}
