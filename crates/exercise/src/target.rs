//! The rule for targets.
//!
//! A target is a score to exceed, and is set on one emulated GPU. On any other device our own
//! solution may miss it too. The target there is 90% of what our solution reaches, which is looked
//! into only for an answer that misses the usual one. Measured times are noisy, so on a card no target
//! is ever above that 90%.
//!
//! On such a device a kernel's starter may also meet the target, since a narrow memory bus hides
//! bank conflicts. That is looked into only for an answer that would pass: see [`above_starter`].

use warpcamp_diagnostics::{Finding, Severity};
use warpcamp_launch::{Basis, Emulated, Profile, findings};
use warpcamp_model::Gpu;

use crate::generation::Generation;
use crate::report::Verdict;
use crate::stop::Step;

/// The GPU on which the targets are set, but for Hopper's exercises.
pub const REFERENCE_GPU: &str = "a100-40gb";
pub(crate) const SHARE_OF_SOLUTION: f64 = 0.9;
/// A target is at least this many times the starter's score, and as far under our solution's.
const CLEARANCE: f64 = 1.05;

/// One of an answer's scores, beside the one that it has to exceed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Score {
    pub reached: f64,
    pub target: f64,
    /// What our solution reaches, if the target was lowered for that.
    pub eased_for: Option<f64>,
}

impl Score {
    pub fn new(reached: f64, target: f64) -> Self {
        Self { reached, target, eased_for: None }
    }

    pub fn is_met(&self) -> bool {
        self.reached > self.target
    }
}

/// Whether a time of this basis, on this emulator, is one that the targets were set by.
pub(crate) fn is_reference(emulator: &Emulated, generation: Generation, basis: Basis) -> bool {
    basis == Basis::Predicted && Gpu::named(generation.reference()).as_ref() == Ok(emulator.gpu())
}

/// The highest target that an answer as good as our solution, with this score, is sure to meet.
fn surely_met(ours: f64, basis: Basis) -> f64 {
    match basis {
        Basis::Predicted => ours,
        Basis::Measured => SHARE_OF_SOLUTION * ours,
    }
}

/// Lowers the targets that have to be, and gives the verdict on right work. `solution` gives our
/// solution's scores on the same device, in the same order.
pub(crate) fn settle(
    scores: &mut [Score],
    basis: Basis,
    is_reference: bool,
    solution: impl FnOnce() -> Step<Vec<f64>>,
) -> Step<Verdict> {
    if !is_reference && !scores.iter().all(Score::is_met) {
        for (score, ours) in scores.iter_mut().zip(solution()?) {
            if surely_met(ours, basis) <= score.target {
                score.target = SHARE_OF_SOLUTION * ours;
                score.eased_for = Some(ours);
            }
        }
    }
    Ok(if scores.iter().all(Score::is_met) { Verdict::Passed } else { Verdict::TooSlow })
}

/// Whether the starter's score is too near the target for a pass to show anything.
pub(crate) fn is_within_reach(target: f64, starter: f64) -> bool {
    CLEARANCE * starter > target
}

/// A target between the starter's score and our solution's. `None` if there is no room for one, and
/// then the reference GPU has to decide.
pub(crate) fn above_starter(starter: f64, ours: f64, basis: Basis) -> Option<f64> {
    let halfway = f64::midpoint(starter, ours);
    let is_too_high = CLEARANCE * halfway > ours || halfway > surely_met(ours, basis);
    if is_within_reach(halfway, starter) || is_too_high {
        return None;
    }
    Some(halfway)
}

/// A prediction that the model doubts earns neither a pass nor a miss.
pub(crate) fn require_reliable<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Step<()> {
    match profiles.into_iter().find_map(|profile| profile.prediction.doubt.as_ref()) {
        Some(doubt) => {
            Err(Finding { severity: Severity::Error, ..findings::of_doubt(doubt) }.into())
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(reached: f64, is_reference: bool, ours: f64) -> (Verdict, f64) {
        let mut scores = [Score::new(reached, 0.8)];
        let verdict =
            settle(&mut scores, Basis::Predicted, is_reference, || Ok(vec![ours])).unwrap();
        (verdict, scores[0].target)
    }

    #[test]
    fn a_target_is_lowered_only_where_our_solution_misses_it_too() {
        assert_eq!(settled(0.5, false, 0.5), (Verdict::Passed, 0.45));
        assert_eq!(settled(0.45, false, 0.5), (Verdict::TooSlow, 0.45));
        assert_eq!(settled(0.79, false, 0.81), (Verdict::TooSlow, 0.8));
        assert_eq!(settled(0.5, true, 0.5), (Verdict::TooSlow, 0.8));
    }

    #[test]
    fn a_target_is_raised_only_where_it_can_part_the_starter_from_our_solution() {
        assert!(is_within_reach(0.8, 0.77));
        assert!(!is_within_reach(0.8, 0.75));
        assert_eq!(above_starter(0.5, 1.0, Basis::Predicted), Some(0.75));
        assert_eq!(above_starter(0.92, 0.99, Basis::Predicted), None);
        assert_eq!(above_starter(0.99, 0.5, Basis::Predicted), None);
    }

    #[test]
    fn a_measured_target_leaves_room_for_noise() {
        let mut scores = [Score::new(0.79, 0.8)];
        let verdict = settle(&mut scores, Basis::Measured, false, || Ok(vec![0.81]));
        assert_eq!(verdict.unwrap(), Verdict::Passed);
        assert_eq!(above_starter(0.875, 1.0, Basis::Predicted), Some(0.9375));
        assert_eq!(above_starter(0.875, 1.0, Basis::Measured), None);
    }

    #[test]
    fn our_solution_is_not_timed_for_an_answer_that_passes() {
        let verdict =
            settle(&mut [Score::new(0.9, 0.8)], Basis::Predicted, false, || panic!("it was timed"));
        assert_eq!(verdict.unwrap(), Verdict::Passed);
    }
}
