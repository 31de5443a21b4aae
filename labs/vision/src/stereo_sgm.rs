//! Semi-global matching, whose costs must be exact.

use std::ops::RangeInclusive;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::sgm::{self, PATHS, PENALTIES, Penalties};
use warpcamp_vision::stages::sgm::{COSTS, DISPARITY, SemiGlobal};
use warpcamp_vision::stages::{Stage, values};
use warpcamp_vision::{Grid, Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, bytes_of, is_near};

pub static PROBLEM: &dyn Problem = &AsProblem::<SemiGlobal>::NEW;

const TOLERANCE: f64 = 1e-3;

/// `[width, height, disparities]`
const SMALL_SIZES: [[usize; 3]; 6] =
    [[1, 1, 32], [2, 3, 64], [37, 11, 32], [131, 5, 128], [3, 67, 64], [521, 2, 256]];

fn case([width, height, disparities]: [usize; 3], random: &mut Rng) -> SemiGlobal {
    let [left, right] = scenes::pair([width, height], random);
    SemiGlobal {
        left: sgm::census(&left),
        right: sgm::census(&right),
        disparities,
        penalties: Penalties { step: random.u8(4..20), jump: random.u8(20..=200) },
        graded_on: Some(left),
    }
}

/// One row of a wall so near that every pixel with a partner has the last disparity.
fn nearest_wall(random: &mut Rng) -> SemiGlobal {
    let mut stage = case([48, 1, 32], random);
    stage.left.values.fill_with(|| random.u32(..));
    stage.right = stage.left.clone();
    stage.right.values.rotate_left(stage.disparities - 1);
    stage
}

/// The name of a byte of `costs`, and its pixel.
fn cost(stage: &SemiGlobal, byte: usize) -> (Element, Point) {
    let cell = byte / stage.disparities;
    let Grid { width, height, .. } = &stage.left;
    let path = cell / width / height;
    let y = cell / width % height;
    let x = cell % width;
    (Element::new("costs", [path, y, x, byte % stage.disparities]), [x as f32, y as f32])
}

impl Graded for SemiGlobal {
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] =
        &[("width", 1..=640), ("height", 1..=640), ("disparities", 32..=256)];
    const TIMED_SIZE: &[usize] = &[320, 208, 64];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let unforeseen = [random.usize(65..100), random.usize(2..10), 64];
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        let mut cases: Vec<_> = sizes.map(|size| case(size, random)).collect();
        cases.push(nearest_wall(random));
        cases
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        if !values[2].is_power_of_two() {
            return Err("`disparities` is 32, 64, 128 or 256".into());
        }
        Ok(Self { penalties: PENALTIES, ..case([values[0], values[1], values[2]], random) })
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.left.width, self.left.height, self.disparities]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let Grid { width, height, .. } = self.left;
        Some(if buffer == COSTS {
            vec![PATHS, height, width, self.disparities]
        } else {
            vec![height, width]
        })
    }

    fn right_output(&self, buffer: usize) -> Vec<u8> {
        if buffer == COSTS { self.costs() } else { bytes_of(&self.reference().values) }
    }

    /// The costs are written once and read once.
    fn work(&self) -> Work {
        Work::fp32((self.left.values.len() * (12 + 2 * PATHS * self.disparities)) as f64, 0.0)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let costs = self.costs();
        let actual = values::<u8>(&outputs[0]);
        if actual != costs {
            let pixels = actual.chunks(self.disparities).zip(costs.chunks(self.disparities));
            for (cell, (actual, expected)) in pixels.enumerate() {
                if let Some(at) = (0..self.disparities).find(|&at| actual[at] != expected[at]) {
                    let is = || format!("{}, and should be {}", actual[at], expected[at]);
                    let byte = cell * self.disparities + at;
                    faults.part_of_word(cost(self, byte), COSTS, byte / 4, is);
                }
            }
            return;
        }
        let expected = self.select(&costs).values;
        for (at, (&actual, expected)) in values(&outputs[1]).iter().zip(expected).enumerate() {
            if !is_near(actual, expected, TOLERANCE) {
                let is = || format!("{actual}, and should be {expected} ± {TOLERANCE}");
                faults.word(self, DISPARITY, at, is);
            }
        }
    }

    fn locate(&self, buffer: usize, word: usize) -> (Element, Point) {
        match buffer {
            COSTS => cost(self, 4 * word),
            _ => Element::of_pixel("disparity", self.left.width, word),
        }
    }

    fn backdrop(&self) -> Image {
        self.graded_on.clone().unwrap_or_else(|| self.left.map(|_| 0.0))
    }
}
