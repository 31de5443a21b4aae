//! The directions of a photograph's keypoints.

use std::convert::Infallible;
use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use fastrand::Rng;
use rayon::prelude::*;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::extrema;
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::orientation::{Angles, NO_ANGLE, is_clear_cut};
use warpcamp_vision::reference::scale_space::{Keypoint, Octave};
use warpcamp_vision::stages::Stage;
use warpcamp_vision::stages::orientation::{Orient, TOLERANCE, is_angle};
use warpcamp_vision::{Grid, Image, scenes};

use crate::grading::{
    AsProblem, Element, Faults, Graded, bytes_of, extents_of, first_layer, written,
};

pub static PROBLEM: &dyn Problem = &AsProblem::<Orient>::NEW;

/// Leaves out the keypoints that have more than one right answer.
fn clear_cut(octave: Octave, keypoints: &[Keypoint]) -> Orient {
    let keypoints = keypoints.par_iter().copied();
    Orient { keypoints: keypoints.filter(|&one| is_clear_cut(&octave, one)).collect(), octave }
}

/// A faint slope, with a sharp edge just outside the window. Any pixel too many changes the angles.
fn beside_an_edge() -> Orient {
    let keypoint = Keypoint { x: 20.3, y: 20.3, sigma: 2.2, layer: 1.0 };
    // The window's last row is 30, and that row's gradient reads row 31.
    let layer = Grid::from_fn(41, 41, |x, y| 0.1 - 0.0002 * x as f32 + 0.8 * f32::from(y > 31));
    let Ok(octave) = Octave::build(layer, |layer, _| Ok::<_, Infallible>(layer));
    Orient { octave, keypoints: [keypoint].into() }
}

fn agree(actual: f32, expected: f32) -> bool {
    let apart = (actual - expected).abs();
    if expected == NO_ANGLE {
        actual == NO_ANGLE
    } else {
        is_angle(actual) && apart.min(TAU - apart) <= TOLERANCE
    }
}

impl Graded for Orient {
    const IS_IRREGULAR: bool = true;
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] =
        &[("width", 3..=2048), ("height", 3..=2048)];
    const TIMED_SIZE: &[usize] = &[1024, 1024];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let octaves = scenes::small_octaves(random).into_iter();
        let cases = octaves.map(|(octave, keypoints)| clear_cut(octave, &keypoints));
        cases.filter(|case| !case.keypoints.is_empty()).chain([beside_an_edge()]).collect()
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        let octave = scenes::large_octave([values[0], values[1]], random);
        let keypoints = extrema::keypoints(&octave);
        let stage = clear_cut(octave, &keypoints);
        if stage.keypoints.is_empty() {
            return Err("so small an image has no keypoints".into());
        }
        Ok(stage)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.octave.width, self.octave.height]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        Some(if buffer == 0 { extents_of(&self.octave) } else { vec![self.keypoints.len()] })
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference())
    }

    fn work(&self) -> Work {
        Work::fp32(24.0 * self.keypoints.len() as f64, 0.0)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        for (index, [first, second]) in written::<Angles>(&outputs[0]) {
            let [a, b] = self.angles(index);
            if !(agree(first, a) && agree(second, b)) {
                let is = || format!("({first}, {second}), and should be ({a}, {b}) ± {TOLERANCE}");
                faults.word(self, 2, 2 * index, is);
            }
        }
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        let Keypoint { x, y, .. } = self.keypoints[word / 2];
        (Element::new("angles", [word / 2]), [x, y])
    }

    fn backdrop(&self) -> Image {
        first_layer(&self.octave)
    }
}
