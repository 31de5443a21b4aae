//! The matches that pass both ways, in any order.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fastrand::Rng;
use warpcamp_exercise::{Output, Problem, Work};
use warpcamp_vision::pipeline::sift::Features;
use warpcamp_vision::reference::matching::{Match, Nearest, Point, mutual};
use warpcamp_vision::stages::{Mutual, Search, Stage, values};
use warpcamp_vision::{Image, scenes};

use crate::grading::{AsProblem, Element, Faults, Graded, NOWHERE, bytes_of, require_few_pairs};

pub static PROBLEM: &dyn Problem = &AsProblem::<Mutual>::NEW;

/// A pair that passes or fails by less than this many radians may do either.
const DOUBT: f64 = 1e-4;
const TIMED_ROWS: usize = 1 << 20;

/// Many searches of one pair of views, end to end, as a batch of pairs would be.
fn repeated([a, b]: [Arc<Features>; 2], copies: usize) -> Mutual {
    let search = |a: &Arc<Features>, b: &Arc<Features>| {
        let once = Search { a: a.clone(), b: b.clone() }.reference();
        let shifted = |(copy, &nearest): (usize, &Nearest)| match nearest.index {
            -1 => nearest,
            index => Nearest { index: index + (copy * b.len()) as i32, ..nearest },
        };
        let all = (0..copies).flat_map(|copy| once.iter().map(move |one| (copy, one)));
        all.map(shifted).collect()
    };
    Mutual { forward: search(&a, &b), backward: search(&b, &a), a }
}

/// Every feature has a partner, and scores from the whole range, so that each test decides.
fn paired(count: usize, random: &mut Rng) -> Mutual {
    let [a, _] = scenes::features([count, 1], random);
    let mut scored = |row: usize| {
        let best = random.i32(190_000..264_000);
        let second = best - random.i32(0..60_000);
        Nearest { index: (count - 1 - row) as i32, best, second, padding: 0 }
    };
    let forward = (0..count).map(&mut scored).collect();
    Mutual { forward, backward: (0..count).map(scored).collect(), a }
}

fn place(stage: &Mutual, row: u32) -> Point {
    stage.a.frames[row as usize % stage.a.len()].point()
}

impl Graded for Mutual {
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)] = &[("n", 1..=1 << 20), ("m", 1..=1 << 20)];
    const TIMED_SIZE: &[usize] = &[TIMED_ROWS; 2];

    fn small_cases(random: &mut Rng) -> Vec<Self> {
        let pairs = scenes::small_features(random).into_iter();
        let mut cases: Vec<_> = pairs.map(|pair| repeated(pair, 1)).collect();
        cases.push(paired(2053, random));
        // Here every feature is matched, which fills any buffer.
        let [a, _] = scenes::features([200, 1], random);
        cases.push(repeated([a.clone(), a], 21));
        // Far more rows than columns, with matches in the last of them.
        let [a, mut b] = scenes::features([150, 20], random).map(Arc::unwrap_or_clone);
        b.descriptors.copy_from_slice(&a.descriptors[130..]);
        cases.push(repeated([a, b].map(Arc::new), 30));
        cases
    }

    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String> {
        require_few_pairs(values[0], values[1])?;
        Ok(repeated(scenes::features([values[0], values[1]], random), 1))
    }

    fn timed_case(random: &mut Rng) -> Self {
        repeated(scenes::features([512, 512], random), TIMED_ROWS / 512)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.forward.len(), self.backward.len()]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        (buffer == 2).then(Vec::new)
    }

    fn right_output(&self, buffer: usize) -> Vec<u8> {
        let matches = self.reference();
        if buffer == 2 { bytes_of(&[matches.len() as i32]) } else { bytes_of(&matches) }
    }

    /// Only the features that pass one way need a look at the other.
    fn work(&self) -> Work {
        let looks = self.forward.iter().filter(|nearest| nearest.passes(0.0)).count();
        Work::fp32((16 * (self.forward.len() + looks) + 8 * self.reference().len()) as f64, 0.0)
    }

    fn judge(&self, outputs: &[Output], faults: &mut Faults) {
        let count = outputs[0].words[0] as usize;
        let [certain, possible] =
            [DOUBT, -DOUBT].map(|margin| mutual(&self.forward, &self.backward, margin));
        let Some(found) = values::<Match>(&outputs[1]).get(..count) else {
            let count = count as i32;
            let all = certain.len();
            return faults.note(NOWHERE, || format!("*count is {count}, and should be {all}"));
        };
        if let Some(at) = (0..2 * count).find(|&word| !outputs[1].is_written(word)) {
            faults.word(self, 3, at, || format!("never written, though *count is {count}"));
        }
        let mut found = found.to_vec();
        found.sort_unstable();
        let mut note = |[row, column]: Match, fault: &str| {
            let message = || format!("the match ({}, {}) {fault}", row as i32, column as i32);
            faults.note(place(self, row), message);
        };
        for (at, pair) in found.iter().enumerate() {
            if possible.binary_search(pair).is_err() {
                note(*pair, "should not be kept");
            } else if found[..at].last() == Some(pair) {
                note(*pair, "is there twice");
            }
        }
        let missing = certain.into_iter().filter(|pair| found.binary_search(pair).is_err());
        missing.for_each(|pair| note(pair, "is missing"));
    }

    fn locate(&self, _: usize, word: usize) -> (Element, Point) {
        (Element::new("matches", [word / 2]), NOWHERE)
    }

    fn backdrop(&self) -> Image {
        scenes::VIEWS[0].clone()
    }
}
