//! One sweep of PatchMatch, where rounding may change which plane is cheapest.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::patchmatch::{Plane, Scored, Sweep, cheapest};
use warpcamp_vision::stages::Stage;
use warpcamp_vision::{Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, bytes_of, is_near, written};

pub static PROBLEM: &dyn Problem = &AsProblem::<Sweep>::NEW;

/// For a plane's slopes and its disparity.
const TOLERANCE: f64 = 1e-3;

/// `[width, height, disparities, radius, samples, the sweep's number]`
const SMALL_CASES: [[usize; 6]; 7] = [
    [1, 1, 1, 1, 1, 0],
    [2, 3, 4, 2, 0, 1],
    [37, 13, 16, 4, 4, 0],
    [64, 8, 48, 3, 5, 3],
    [65, 7, 64, 5, 2, 4],
    [3, 35, 8, 2, 9, 2],
    [21, 6, 20, 7, 3, 1],
];

fn case(
    [width, height, disparities, radius, samples, number]: [usize; 6],
    random: &mut Rng,
) -> Sweep {
    let views = scenes::pair([width, height], random).map(Arc::new);
    let mut sweep = Sweep::first(views, disparities, radius, samples);
    for _ in 0..number {
        sweep.advance(sweep.result());
    }
    sweep
}

/// The choices that rounding could make the cheapest.
fn contenders(choices: &[Scored]) -> impl Iterator<Item = Scored> {
    let bound = choices.iter().map(|one| one.plane.cost + one.doubt).fold(f32::INFINITY, f32::min);
    choices.iter().copied().filter(move |one| one.plane.cost - one.doubt <= bound)
}

/// The plane that a pixel should have, unless `actual` will do.
fn correction(sweep: &Sweep, at: usize, actual: Plane) -> Option<Plane> {
    let x = at % sweep.left.width;
    let y = at / sweep.left.width;
    if !sweep.updates(x, y) {
        return Some(sweep.planes.values[at]).filter(|&kept| kept != actual);
    }
    let is_actual = |Scored { plane, doubt }| {
        is_near(actual.dx, plane.dx, TOLERANCE)
            && is_near(actual.dy, plane.dy, TOLERANCE)
            && is_near(actual.disparity, plane.disparity, TOLERANCE)
            && is_near(actual.cost, plane.cost, doubt.into())
    };
    let window = sweep.window(x, y);
    let bases = window.propagated();
    let is_right = contenders(&bases).any(|base| contenders(&window.sampled(base)).any(is_actual));
    (!is_right).then(|| cheapest(&window.sampled(cheapest(&bases))).plane)
}

impl Graded for Sweep {
    const IS_IRREGULAR: bool = true;
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] = &[
        ("width", 1..=1024),
        ("height", 1..=1024),
        ("disparities", 1..=256),
        ("radius", 1..=7),
        ("samples", 0..=16),
        ("sweep", 0..=8),
    ];
    /// Enough pixels to fill the GPU. With fewer, idle lanes would cost next to nothing.
    const TIMED_SIZE: &[usize] = &[448, 288, 64, 4, 4, 2];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let unforeseen = [random.usize(2..70), random.usize(2..10), 32, 4, random.usize(1..8), 5];
        SMALL_CASES.into_iter().chain([unforeseen]).map(|size| case(size, random)).collect()
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        Ok(case(std::array::from_fn(|at| values[at]), random))
    }

    fn size_values(&self) -> Vec<usize> {
        let Self { ref left, disparities, radius, samples, number, .. } = *self;
        vec![left.width, left.height, disparities, radius, samples, number as usize]
    }

    fn extents(&self, _: usize) -> Option<Vec<usize>> {
        Some(vec![self.left.height, self.left.width])
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference().values)
    }

    fn work(&self) -> Work {
        Work::fp32(40.0 * self.planes.values.len() as f64, 0.0)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let planes: Vec<_> = written::<Plane>(&outputs[0]).collect();
        let wrong = |&(at, actual)| Some((at, actual, correction(self, at, actual)?));
        for (at, actual, expected) in planes.par_iter().filter_map(wrong).collect::<Vec<_>>() {
            let show = |Plane { dx, dy, disparity, cost }| {
                format!("({dx:.3}, {dy:.3}, {disparity:.3}, {cost:.4})")
            };
            let is = || format!("{}, and should be {}", show(actual), show(expected));
            faults.word(self, 3, 4 * at, is);
        }
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        Element::of_pixel("next", self.left.width, word / 4)
    }

    fn backdrop(&self) -> Image {
        Image::clone(&self.left)
    }
}
