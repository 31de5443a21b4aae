//! The census transform, of parts of a photograph.

use std::ops::RangeInclusive;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::stages::{Census, Stage};
use warpcamp_vision::{Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, bytes_of, first_layer, written};

pub static PROBLEM: &dyn Problem = &AsProblem::<Census>::NEW;

const SMALL_SIZES: [[usize; 2]; 8] =
    [[1, 1], [2, 3], [31, 37], [128, 32], [129, 65], [260, 19], [3, 259], [1031, 2]];

fn case(size: [usize; 2], random: &mut Rng) -> Census {
    Census(scenes::part(&scenes::ASTRONAUT, size, random))
}

impl Graded for Census {
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] =
        &[("width", 1..=8192), ("height", 1..=8192)];
    const TIMED_SIZE: &[usize] = &[4096, 2048];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let unforeseen = [random.usize(2..200), random.usize(2..100)];
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        let mut cases: Vec<_> = sizes.map(|size| case(size, random)).collect();
        // Neighbours in a blurred image differ by less than eight bits can tell.
        let fine = scenes::octave(&case([67, 33], random).0);
        cases.push(Self(first_layer(&fine)));
        cases
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        Ok(case([values[0], values[1]], random))
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.0.width, self.0.height]
    }

    fn extents(&self, _: usize) -> Option<Vec<usize>> {
        Some(vec![self.0.height, self.0.width])
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference().values)
    }

    fn work(&self) -> Work {
        Work::fp32(8.0 * self.0.values.len() as f64, 0.0)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let expected = self.reference().values;
        for (at, actual) in written::<u32>(&outputs[0]).filter(|&(at, bits)| bits != expected[at]) {
            let is = || format!("{actual:#026b}, and should be {:#026b}", expected[at]);
            faults.word(self, 1, at, is);
        }
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        Element::of_pixel("census", self.0.width, word)
    }

    fn backdrop(&self) -> Image {
        self.0.clone()
    }
}
