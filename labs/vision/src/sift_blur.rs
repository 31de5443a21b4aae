//! A Gaussian blur, of parts of a photograph.

use std::ops::RangeInclusive;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::scale_space;
use warpcamp_vision::stages::{Blur, Stage};
use warpcamp_vision::{Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, bytes_of, is_near, written};

pub static PROBLEM: &dyn Problem = &AsProblem::<Blur>::NEW;

/// Wide enough for a plain FP32 sum of a whole window, and a twentieth of FP16's rounding.
const TOLERANCE: f64 = 1e-5;

/// `[width, height, radius]`
const SMALL_SIZES: [[usize; 3]; 13] = [
    [1, 1, 4],
    [2, 3, 10],
    [31, 37, 1],
    [256, 32, 6],
    [257, 17, 5],
    [260, 19, 8],
    [233, 9, 10],
    [3, 131, 7],
    [1031, 2, 9],
    [130, 65, 2],
    // Rows that allow vector stores and take two tiles, at radii between the usual ones.
    [236, 5, 7],
    [240, 6, 9],
    // Only the height allows them.
    [37, 8, 3],
];

fn case([width, height, radius]: [usize; 3], random: &mut Rng) -> Blur {
    Blur {
        image: scenes::part(&scenes::GRAVEL, [width, height], random),
        weights: scale_space::gaussian((radius as f64 - 0.1 - 0.4 * random.f64()) / 3.0),
    }
}

impl Graded for Blur {
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] =
        &[("width", 1..=8192), ("height", 1..=8192), ("radius", 1..=10)];
    const TIMED_SIZE: &[usize] = &[4096, 3072, 6];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let unforeseen = [random.usize(2..200), random.usize(2..60), 3];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, random)).collect()
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        Ok(case([values[0], values[1], values[2]], random))
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.image.width, self.image.height, self.weights.len() - 1]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        (buffer > 0).then(|| vec![self.image.height, self.image.width])
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference().values)
    }

    fn work(&self) -> Work {
        let pixels = self.image.values.len() as f64;
        let taps = 2 * self.weights.len() - 1;
        Work::fp32(8.0 * pixels, 4.0 * taps as f64 * pixels)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let mut start = 0;
        let mut row = Vec::new();
        for (at, actual) in written::<f32>(&outputs[0]) {
            if at >= start + row.len() {
                start = at - at % self.image.width;
                row = scale_space::blurred_row(&self.image, &self.weights, at / self.image.width);
            }
            let expected = row[at - start];
            if !is_near(actual, expected, TOLERANCE) {
                let is = || format!("{actual}, and should be {expected:.6} ± {TOLERANCE:.0e}");
                faults.word(self, 2, at, is);
            }
        }
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        Element::of_pixel("out", self.image.width, word)
    }

    fn backdrop(&self) -> Image {
        self.image.clone()
    }
}
