//! The keypoints of a photograph's octaves, in any order.

use std::convert::Infallible;
use std::ops::RangeInclusive;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::extrema::{self, Ending};
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::scale_space::{Keypoint, Octave};
use warpcamp_vision::stages::{Extrema, Stage, values};
use warpcamp_vision::{Grid, Image, scenes};

use crate::grading::{
    AsProblem, Element, Faults, Graded, NOWHERE, bytes_of, extents_of, first_layer, is_near,
};

pub static PROBLEM: &dyn Problem = &AsProblem::<Extrema>::NEW;

/// Some thirty roundings of FP32.
const ROUNDING: f64 = 2e-6;

fn describe(Keypoint { x, y, sigma, layer }: Keypoint) -> String {
    format!("({x:.3}, {y:.3}) with σ = {sigma:.3} in layer {layer}")
}

/// Takes out the keypoint that an ending gives. `found` is sorted by y.
fn claim(found: &[Keypoint], is_claimed: &mut [bool], ending: &Ending) -> bool {
    let (Some(expected), tolerance) = (ending.keypoint, ending.tolerance) else { return false };
    let from = found.partition_point(|actual| f64::from(expected.y - actual.y) > tolerance);
    let rows = (from..found.len()).take_while(|&at| is_near(found[at].y, expected.y, tolerance));
    let at = rows.filter(|&at| !is_claimed[at]).find(|&at| {
        is_near(found[at].x, expected.x, tolerance)
            && is_near(found[at].sigma, expected.sigma, 2.0 * tolerance)
            && found[at].layer == expected.layer
    });
    at.inspect(|&at| is_claimed[at] = true).is_some()
}

/// An octave whose differences are white noise. It has far more extrema than a photograph: beside
/// every edge, close to every threshold, and with fits that wander.
fn noise([width, height]: [usize; 2], amplitude: f32, random: &mut Rng) -> Extrema {
    let next_layer = |mut layer: Image, _| {
        for value in &mut layer.values {
            *value += amplitude * (2.0 * random.f32() - 1.0);
        }
        Ok::<_, Infallible>(layer)
    };
    let Ok(octave) = Octave::build(Grid::from_fn(width, height, |_, _| 0.5), next_layer);
    Extrema { octave, capacity: width * height }
}

impl Graded for Extrema {
    const IS_IRREGULAR: bool = true;
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] =
        &[("width", 3..=2048), ("height", 3..=2048)];
    const TIMED_SIZE: &[usize] = &[1280, 960];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let octaves = scenes::small_octaves(random).into_iter();
        let mut cases: Vec<_> = octaves.map(|(octave, _)| Self::new(octave)).collect();
        let mut gravel = |size| scenes::octave(&scenes::part(&scenes::GRAVEL, size, random));
        cases.push(Self::new(gravel([128, 96])));
        cases.push(Self { octave: gravel([65, 65]), capacity: 3 });
        cases.push(noise([131, 50], 0.05, random));
        cases.push(noise([97, 150], 0.0062, random));
        // Few fits step over an edge, so here every sample is beside two.
        cases.push(noise([3, 5000], 0.05, random));
        cases
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        Ok(Self::new(scenes::large_octave([values[0], values[1]], random)))
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.octave.width, self.octave.height]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match buffer {
            0 => Some(extents_of(&self.octave)),
            1 => Some(Vec::new()),
            _ => None,
        }
    }

    fn right_output(&self, buffer: usize) -> Vec<u8> {
        let found = self.reference();
        if buffer == 1 { bytes_of(&[found.count as i32]) } else { bytes_of(&found.keypoints) }
    }

    fn work(&self) -> Work {
        Work::fp32(4.0 * self.octave.words.len() as f64, 0.0)
    }

    /// Each candidate gives one keypoint or none. Where rounding could decide which, any will do.
    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let count = outputs[0].words[0] as usize;
        let mut found: Vec<Keypoint> = values(&outputs[1])[..count.min(self.capacity)].to_vec();
        if let Some(at) = (0..4 * found.len()).find(|&word| !outputs[1].is_written(word)) {
            let is = || format!("never written, though *count is {}", count as i32);
            faults.word(self, 2, at, is);
        }
        found.retain(|keypoint| {
            let is_possible = self.is_possible(keypoint);
            if !is_possible {
                let place = [keypoint.x, keypoint.y];
                faults.note(place, || format!("no keypoint can be at {}", describe(*keypoint)));
            }
            is_possible
        });
        found.sort_by(|a, b| a.y.total_cmp(&b.y));

        let candidates = extrema::candidates(&self.octave).into_iter();
        let (certain, mut doubtful): (Vec<_>, Vec<_>) = candidates
            .map(|candidate| extrema::endings(&self.octave, candidate, ROUNDING))
            .partition(|endings| endings.iter().all(|ending| ending.keypoint.is_some()));
        doubtful.retain(|endings| endings.iter().any(|ending| ending.keypoint.is_some()));
        let mut is_claimed = vec![false; found.len()];
        let mut missing = Vec::new();
        for (index, endings) in certain.iter().chain(&doubtful).enumerate() {
            let is_there = endings.iter().any(|ending| claim(&found, &mut is_claimed, ending));
            if !is_there && index < certain.len() && certain.len() + doubtful.len() <= self.capacity
            {
                missing.extend(endings[0].keypoint);
            }
        }
        for keypoint in missing {
            let message = || format!("the keypoint at {} is missing", describe(keypoint));
            faults.note([keypoint.x, keypoint.y], message);
        }
        for (&keypoint, _) in found.iter().zip(is_claimed).filter(|(_, is_claimed)| !is_claimed) {
            let message = || format!("the keypoint at {} is one too many", describe(keypoint));
            faults.note([keypoint.x, keypoint.y], message);
        }
        if !(certain.len()..=certain.len() + doubtful.len()).contains(&count) {
            let count = count as i32;
            let all = certain.len();
            faults.note(NOWHERE, || format!("*count is {count}, and should be {all}"));
        }
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        (Element::new("keypoints", [word / 4]), NOWHERE)
    }

    fn backdrop(&self) -> Image {
        first_layer(&self.octave)
    }
}
