//! The descriptors of a photograph's keypoints.

use std::ops::RangeInclusive;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::descriptor::{self, Descriptor, LENGTH};
use warpcamp_vision::reference::extrema;
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::orientation::Histogram;
use warpcamp_vision::reference::scale_space::{Keypoint, Octave};
use warpcamp_vision::stages::{Describe, Stage};
use warpcamp_vision::{Image, scenes};

use crate::grading::{
    AsProblem, Element, Faults, Graded, bytes_of, extents_of, first_layer, written,
};

pub static PROBLEM: &dyn Problem = &AsProblem::<Describe>::NEW;

const WORDS: usize = LENGTH / 4;
const TIMED_KEYPOINTS: usize = 1536;
/// A byte may be this far from the value before rounding.
const TOLERANCE: f64 = 1.0;
/// The square root magnifies an error in an empty bin, so a byte's square may also be this far.
const TOLERANCE_OF_SQUARE: f64 = 16.0;

fn oriented(octave: Octave, keypoints: &[Keypoint]) -> Describe {
    let angle = |&keypoint| Histogram::new(&octave, keypoint).angles()[0].max(0.0);
    Describe { angles: keypoints.iter().map(angle).collect(), keypoints: keypoints.into(), octave }
}

impl Graded for Describe {
    const IS_IRREGULAR: bool = true;
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] =
        &[("width", 3..=2048), ("height", 3..=2048)];
    const TIMED_SIZE: &[usize] = &[768, 768];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let octaves = scenes::small_octaves(random).into_iter();
        let cases = octaves.map(|(octave, keypoints)| oriented(octave, &keypoints));
        cases.filter(|case| !case.keypoints.is_empty()).collect()
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        let octave = scenes::large_octave([values[0], values[1]], random);
        let keypoints = extrema::keypoints(&octave);
        if keypoints.is_empty() {
            return Err("so small an image has no keypoints".into());
        }
        Ok(oriented(octave, &keypoints[..keypoints.len().min(TIMED_KEYPOINTS)]))
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.octave.width, self.octave.height]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match buffer {
            0 => Some(extents_of(&self.octave)),
            3 => Some(vec![self.keypoints.len(), LENGTH]),
            _ => None,
        }
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference())
    }

    fn work(&self) -> Work {
        Work::fp32((20 + LENGTH) as f64 * self.keypoints.len() as f64, 0.0)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        for (index, actual) in written::<Descriptor>(&outputs[0]) {
            let keypoint = self.keypoints[index];
            let angle = self.angles[index];
            let expected = descriptor::unrounded(&self.octave, keypoint, angle);
            // With no gradient there is nothing to round.
            let is_blank = expected.iter().all(|&value| value == 0.0);
            let tolerance = if is_blank { 0.0 } else { TOLERANCE };
            let is_wrong = |&at: &usize| {
                let actual = f64::from(actual[at]);
                let expected = expected[at];
                let squares_apart = (actual * actual - expected * expected).abs();
                (actual - expected).abs() > tolerance
                    && (is_blank || squares_apart > TOLERANCE_OF_SQUARE)
            };
            if let Some(at) = (0..LENGTH).find(is_wrong) {
                let place = (Element::new("descriptors", [index, at]), [keypoint.x, keypoint.y]);
                let actual = actual[at];
                let expected = expected[at];
                let is = || format!("{actual}, and should be {expected:.1} ± {tolerance}");
                faults.part_of_word(place, 3, index * WORDS + at / 4, is);
            }
        }
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        let Keypoint { x, y, .. } = self.keypoints[word / WORDS];
        (Element::new("descriptors", [word / WORDS, 4 * (word % WORDS)]), [x, y])
    }

    fn backdrop(&self) -> Image {
        first_layer(&self.octave)
    }
}
