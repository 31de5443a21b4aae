//! Each descriptor's two nearest, among all of another view's.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::pipeline::sift::Features;
use warpcamp_vision::reference::descriptor::LENGTH;
use warpcamp_vision::reference::matching::{Nearest, Point, dot};
use warpcamp_vision::stages::{Search, Stage};
use warpcamp_vision::{Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, bytes_of, require_few_pairs, written};

pub static PROBLEM: &dyn Problem = &AsProblem::<Search>::NEW;

fn case([a, b]: [Arc<Features>; 2]) -> Search {
    Search { a, b }
}

/// Accepts the best two of `certain` with any of `doubtful`, and any order of equals.
pub(crate) fn judge_row(
    search: &Search,
    buffer: usize,
    (row, actual): (usize, Nearest),
    [certain, doubtful]: [&[usize]; 2],
    faults: &mut Faults,
) {
    let expected = search.best_two(row, certain.iter().copied());
    let score = |column: usize| dot(&search.a.descriptors[row], &search.b.descriptors[column]);
    let is_right = || {
        let index = usize::try_from(actual.index).ok()?;
        let chosen = certain.iter().chain(doubtful).find(|&&column| column == index)?;
        let runner_up = doubtful.iter().find(|&&c| c != index && score(c) == actual.second);
        let others = certain.iter().chain(runner_up).filter(|&&column| column != index);
        let best = search.best_two(row, [chosen].into_iter().chain(others).copied());
        Some(best == actual)
    };
    if actual != expected && is_right() != Some(true) {
        let show = |Nearest { index, best, second, padding }| {
            format!("({index}, {best}, {second}, {padding})")
        };
        let is = || format!("{}, and should be {}", show(actual), show(expected));
        faults.word(search, buffer, 4 * row, is);
    }
}

impl Graded for Search {
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] = &[("n", 1..=1 << 20), ("m", 1..=1 << 20)];
    const TIMED_SIZE: &[usize] = &[32768, 4096];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        scenes::small_features(random).into_iter().map(case).collect()
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        require_few_pairs(values[0], values[1])?;
        Ok(case(scenes::features([values[0], values[1]], random)))
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.a.len(), self.b.len()]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        Some(match buffer {
            0 => vec![self.a.len(), LENGTH],
            1 => vec![self.b.len(), LENGTH],
            _ => vec![self.a.len()],
        })
    }

    fn right_output(&self, _: usize) -> Vec<u8> {
        bytes_of(&self.reference())
    }

    fn crowded_case(random: &mut Rng) -> Self {
        case(scenes::features([32768, 256], random))
    }

    fn work(&self) -> Work {
        let [n, m, length] = [self.a.len(), self.b.len(), LENGTH].map(|size| size as f64);
        let bytes = length * (n + m) + 16.0 * n;
        Work { bytes, dp4a_operations: 2.0 * length * n * m, ..Work::default() }
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let all: Vec<_> = (0..self.b.len()).collect();
        written(&outputs[0])
            .for_each(|row| judge_row(self, outputs[0].buffer, row, [&all, &[]], faults));
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        (Element::new("nearest", [word / 4]), self.a.frames[word / 4].point())
    }

    fn backdrop(&self) -> Image {
        scenes::VIEWS[0].clone()
    }
}
