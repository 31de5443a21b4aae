//! The exercises that are one linear layer, with or without an epilogue.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};

use crate::bounds::{self, Bounds};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::linear::{Linear, Size};

const X: usize = 0;
const W: usize = 1;
#[cfg(test)]
pub(crate) const Y: usize = 2;

pub(crate) const PARAMS: &[Param] = &[
    Param::new("int", "m"),
    Param::new("int", "n"),
    Param::new("int", "k"),
    Param::new(INPUT, "x"),
    Param::new(INPUT, "w"),
    Param::new(OUTPUT, "y"),
];
/// Of the cases that fill the GPU and run in full.
const CROWDED_K: usize = 64;

pub(crate) struct Layer {
    pub kernels: &'static [Signature],
    /// Makes `x` and `w` from a seed.
    pub inputs: fn(Size, u64) -> [Bf16s; 2],
    pub epilogue: Epilogue,
    /// `[m, n, k]`
    pub timed_sizes: [[usize; 3]; 4],
    /// `[m, n]`
    pub crowded_sizes: [[usize; 2]; 4],
}

/// How an element of `y` follows from adjacent columns of `x · wᵀ`.
#[derive(Clone, Copy)]
pub(crate) struct Epilogue {
    pub columns: usize,
    pub apply: fn(&[Bounds]) -> Expected,
}

pub(crate) struct LayerCase {
    size: Size,
    x: Bf16s,
    w: Bf16s,
    epilogue: Epilogue,
}

impl Layer {
    pub fn case(&self, size: Size, seed: u64) -> LayerCase {
        self.case_of(size, (self.inputs)(size, seed))
    }

    pub fn case_of(&self, size: Size, [x, w]: [Bf16s; 2]) -> LayerCase {
        LayerCase { size, x, w, epilogue: self.epilogue }
    }

    fn cases(&self, sizes: impl IntoIterator<Item = Size>, seed: u64) -> Vec<Box<dyn Case>> {
        sizes.into_iter().map(|size| Box::new(self.case(size, seed)) as _).collect()
    }
}

impl LayerCase {
    pub fn linear(&self) -> Linear<'_> {
        Linear { x: &self.x, w: &self.w, k: self.size.k }
    }

    fn rows_of_w(&self) -> usize {
        self.epilogue.columns * self.size.n
    }
}

impl Problem for Layer {
    fn kernels(&self) -> &'static [Signature] {
        self.kernels
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        self.cases(Size::small(seed), seed)
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        self.cases(self.timed_sizes.map(Size::new), seed)
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        self.cases(self.crowded_sizes.map(|[m, n]| Size { m, n, k: CROWDED_K }), seed)
    }

    fn dimensions(&self) -> Vec<Dimension> {
        Size::dimensions()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(Box::new(self.case(Size::new([values[0], values[1], values[2]]), seed)))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for LayerCase {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let Size { m, n, k } = self.size;
        Some(match buffer {
            X => vec![m, k],
            W => vec![self.rows_of_w(), k],
            _ => vec![m, n],
        })
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.x.input(), self.w.input(), data::output("y", self.size.m * self.size.n)]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size.values(), &[], 3)
    }

    fn work(&self) -> Work {
        let [m, n, k] = [self.size.m, self.size.n, self.size.k].map(|size| size as f64);
        let rows_of_w = self.rows_of_w() as f64;
        let bytes = 2.0 * (m * k + rows_of_w * k + m * n);
        Work { bytes, bf16_operations: 2.0 * m * rows_of_w * k, ..Work::default() }
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let n = self.size.n;
        let Epilogue { columns, apply } = self.epilogue;
        let places_of =
            |&index: &usize| (0..columns).map(move |at| [index / n, columns * (index % n) + at]);
        let places: Vec<_> = indices.iter().flat_map(places_of).collect();
        self.linear().at(&places).chunks(columns).map(apply).collect()
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}
