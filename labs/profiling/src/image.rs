//! Problems that turn one row-major image of floats into another.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::reference::Place;

pub const PARAMS: &[Param] = &[
    Param::new("int", "rows"),
    Param::new("int", "cols"),
    Param::new("const float*", "in"),
    Param::new("float*", "out"),
];

/// `[rows, cols]`
const SMALL_SIZES: [[usize; 2]; 7] =
    [[1, 1], [3, 31], [2, 256], [33, 65], [5, 257], [131, 2], [3, 1030]];
const EXTREME_SIZE: [usize; 2] = [6, 300];

/// The output's shape.
#[derive(Clone, Copy)]
pub enum Layout {
    Same,
    Transposed,
    OneForEachRow,
}

#[derive(Clone, Copy)]
pub struct Filter {
    pub kernel: &'static [Signature],
    pub layout: Layout,
    pub reference: fn(Place) -> Expected,
    /// For one more case: makes a pixel from its row's number and a random value from -1 to 1.
    pub extremes: Option<fn(usize, f32) -> f32>,
}

struct Image {
    filter: Filter,
    rows: usize,
    cols: usize,
    pixels: Floats,
}

impl Filter {
    fn case(&self, [rows, cols]: [usize; 2], seed: u64) -> Box<dyn Case> {
        Box::new(Image { filter: *self, rows, cols, pixels: Floats::new("in", rows * cols, seed) })
    }

    fn extreme_case(&self, seed: u64) -> Option<Box<dyn Case>> {
        let [rows, cols] = EXTREME_SIZE;
        let shape = self.extremes?;
        let pixels =
            Floats::shaped("in", rows * cols, seed, move |at, value| shape(at / cols, value));
        Some(Box::new(Image { filter: *self, rows, cols, pixels }))
    }
}

impl Problem for Filter {
    fn kernels(&self) -> &'static [Signature] {
        self.kernel
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..50), random.usize(2..600)];
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        sizes.map(|size| self.case(size, seed)).chain(self.extreme_case(seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [1024, 4096].map(|side| self.case([side; 2], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["rows", "cols"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(self.case([values[0], values[1]], seed))
    }
}

impl Image {
    /// The length of the output's rows.
    fn width(&self) -> usize {
        match self.filter.layout {
            Layout::Same => self.cols,
            Layout::Transposed => self.rows,
            Layout::OneForEachRow => 1,
        }
    }

    fn outputs(&self) -> usize {
        if let Layout::OneForEachRow = self.filter.layout {
            self.rows
        } else {
            self.rows * self.cols
        }
    }
}

impl Case for Image {
    fn size(&self) -> String {
        format!("rows = {}, cols = {}", self.rows, self.cols)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.rows, self.cols]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.pixels.input(), HostBuffer::output("out", self.outputs())]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match self.filter.layout {
            Layout::Transposed if buffer == 1 => Some(vec![self.cols, self.rows]),
            Layout::OneForEachRow if buffer == 1 => None,
            _ => Some(vec![self.rows, self.cols]),
        }
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        vec![Arg::Int(self.rows as i32), Arg::Int(self.cols as i32), Arg::Buffer(0), Arg::Buffer(1)]
    }

    fn work(&self) -> Work {
        let pixels = (self.rows * self.cols) as f64;
        // Each filter is bound by its bytes, and needs one operation a pixel at the least.
        let operations =
            if matches!(self.filter.layout, Layout::Transposed) { 0.0 } else { pixels };
        Work::fp32(4.0 * (pixels + self.outputs() as f64), operations)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let pixels = self.pixels.values();
        let width = self.width();
        let output = |&index: &usize| {
            let major = index / width;
            let minor = index % width;
            let (row, col) = if let Layout::Transposed = self.filter.layout {
                (minor, major)
            } else {
                (major, minor)
            };
            (self.filter.reference)(Place {
                row: &pixels[row * self.cols..][..self.cols],
                y: row,
                col,
            })
        };
        indices.par_iter().map(output).collect()
    }
}
