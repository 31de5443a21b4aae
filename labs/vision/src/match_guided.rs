//! Each descriptor's two nearest, among those near its epipolar line.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::pipeline::epipolar;
use warpcamp_vision::pipeline::sift::Features;
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::stages::{Guided, Search, Stage};
use warpcamp_vision::{Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, bytes_of, require_few_pairs, written};
use crate::match_nearest::judge_row;

pub static PROBLEM: &dyn Problem = &AsProblem::<Guided>::NEW;

/// A point this close to the edge of the band may fall on either side. In pixels.
const DOUBT: f64 = 0.005;

/// The views are rectified, which would leave most of F zero. So the second camera is turned
/// and tilted, and the first is taken to be a little off.
fn turned([a, b]: [Arc<Features>; 2], max_error: f32, random: &mut Rng) -> Guided {
    let (sin, cos) = (0.3 + random.f64()).sin_cos();
    let turn = [[cos, -sin, 150.0], [sin, cos, 20.0], [4e-4, -3e-4, 1.0]];
    let mut b = Arc::unwrap_or_clone(b);
    for frame in &mut b.frames {
        let [x, y, w] = epipolar::apply(turn, frame.point());
        frame.x = (x / w) as f32;
        frame.y = (y / w) as f32;
    }
    let rectified = [[0.0; 3], [-5e-5, 4e-5, -1.0], [0.004, 1.0, -0.5]];
    let f = epipolar::product(epipolar::cofactors(turn), rectified);
    Guided { search: Search { a, b: Arc::new(b) }, f: epipolar::rounded(f), max_error }
}

impl Graded for Guided {
    const IS_IRREGULAR: bool = true;
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] = &[("n", 1..=1 << 20), ("m", 1..=1 << 20)];
    const TIMED_SIZE: &[usize] = &[4096, 4096];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        // The widest band takes in every point, which fills any queue.
        let widths = [4.0, 4.0, 20.0, 4.0, 2.0, 4.0, 1000.0, 8.0];
        let pairs = scenes::small_features(random).into_iter().zip(widths);
        pairs.map(|(pair, width)| turned(pair, width, random)).collect()
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        require_few_pairs(values[0], values[1])?;
        Ok(turned(scenes::features([values[0], values[1]], random), 1.5, random))
    }

    fn size_values(&self) -> Vec<usize> {
        self.search.size_values()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        // The search's own buffers come after those of the geometry.
        self.search.extents(buffer.checked_sub(3)?)
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference())
    }

    fn work(&self) -> Work {
        Work { dp4a_operations: 0.0, ..self.search.work() }
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let width = f64::from(self.max_error);
        for (row, actual) in written(&outputs[0]) {
            let mut sides = [Vec::new(), Vec::new()];
            for (column, distance) in self.band(row, width + DOUBT) {
                sides[usize::from(distance > width - DOUBT)].push(column);
            }
            judge_row(
                &self.search,
                outputs[0].buffer,
                (row, actual),
                [&sides[0], &sides[1]],
                faults,
            );
        }
    }

    fn locate(&self, buffer: usize, word: usize) -> (Element, Point) {
        self.search.locate(buffer, word)
    }

    fn backdrop(&self) -> Image {
        self.search.backdrop()
    }
}
