//! The timed case, on the emulator and on a real GPU.

use warpcamp_launch::sampling::{self, Coverage, Estimate, Indivisible, TimedCase};
use warpcamp_launch::{Basis, Device, DeviceCode, Emulated, Failure, Fuel, Job, Output};
use warpcamp_launch::{Profile, Profiled};
use warpcamp_model::Seconds;

use super::answer::Answer;
use super::card::{Measurement, OnCard};
use super::floor::Floor;
use super::problem::{Case, Problem, Work};
use super::{compare, diagnosis};
use crate::stop::{Step, Stop};

/// A timed case whose outputs were right.
pub struct Timed {
    pub size: String,
    pub work: Work,
    /// Of all that the GPU did.
    pub total: Seconds,
    /// One for each launch on the emulator.
    pub profiles: Vec<Profile>,
    /// The time of each of those, unless it was measured and the card made no such launch.
    pub seconds: Vec<Option<Seconds>>,
    pub verified: u64,
    pub required: u64,
    pub notes: Vec<String>,
    /// If only a sample ran, what all of it would take.
    sampled_fuel: Option<Fuel>,
}

/// Times any answer to one problem, in the same way.
pub struct Timer<'a> {
    pub emulator: &'a Emulated,
    /// If there is one, its time counts.
    pub card: Option<OnCard<'a>>,
    /// They ascend in size.
    pub cases: &'a [Box<dyn Case>],
    pub seed: u64,
    pub target: f64,
    /// The floor of an irregular problem.
    pub best_known: Option<Seconds>,
}

/// One answer on one case, for the launch engine.
struct Trial<'a> {
    timer: &'a Timer<'a>,
    answer: &'a dyn Answer,
    case: &'a dyn Case,
}

impl Timer<'_> {
    pub fn basis(&self) -> Basis {
        self.device().basis()
    }

    fn device(&self) -> &dyn Device {
        self.card.map_or(self.emulator, |card| card.device)
    }

    pub fn floor(&self, timed: &Timed) -> Step<Floor> {
        match self.best_known {
            Some(Floor::UNBEATEN) => Ok(Floor::best_known(timed.total)),
            Some(time) => Ok(Floor::best_known(time)),
            None => Floor::of(timed.work, self.emulator.gpu(), self.device()),
        }
    }

    /// The floor's share of its time.
    pub fn score(&self, timed: &Timed) -> Step<f64> {
        Ok(self.floor(timed)?.share_of(timed.total))
    }

    pub fn time(&self, answer: &dyn Answer) -> Step<Timed> {
        let trial = |index: usize| Trial { timer: self, answer, case: &*self.cases[index] };
        let trials: Vec<_> = (0..self.cases.len()).map(trial).collect();
        let estimate = sampling::estimate(self.emulator, &trials, self.seed, self.card.is_none())?;
        let Some(card) = self.card else { return Ok(self.predicted(estimate)) };
        let largest = trials.last().expect("a problem has a timed case");
        let mut predicted: Seconds =
            estimate.profiles.iter().map(|profile| profile.prediction.seconds).sum();
        if estimate.case + 1 < trials.len() {
            predicted.0 *= largest.floor().0 / trials[estimate.case].floor().0;
        }
        let measurement = largest.labelled(card.time(answer, largest.case, predicted))?;
        Ok(measured(largest.case, measurement, estimate.profiles))
    }

    /// Says more of a wrong result that [`Self::time`] has found.
    pub fn explain(&self, stop: Stop, problem: &dyn Problem, answer: &dyn Answer) -> Stop {
        let Some(case) = failed_among(self.cases, &stop) else { return stop };
        diagnosis::explain(stop, problem, case, |case| {
            // The same seed samples the same blocks.
            let trial = Trial { timer: self, answer, case };
            let stop = sampling::estimate(self.emulator, &[trial], self.seed, false).err();
            let evidence = stop.as_ref().and_then(|stop| stop.failed_case()?.evidence.as_ref());
            Vec::from_iter(evidence.map(|evidence| evidence.output.clone()))
        })
    }

    /// On a card, gives our solution's time, taken in turns with the answer's. `timed` gets the
    /// better of the answer's two.
    pub fn beside_solution(&self, answer: &dyn Answer, timed: &mut Timed) -> Step<Option<Seconds>> {
        let Some(card) = self.card else { return Ok(None) };
        let case = &**self.cases.last().expect("a problem has a timed case");
        let turns = card.beside_solution(answer, case, timed.total);
        let (ours, better) = turns.map_err(|stop| stop.of_case(case))?;
        if let Some(better) = better {
            *timed = measured(case, better, std::mem::take(&mut timed.profiles));
        }
        Ok(Some(ours))
    }

    /// Runs one of the `crowded` cases in full, if the timed case was only sampled.
    pub fn confirm(
        &self,
        answer: &dyn Answer,
        crowded: &[Box<dyn Case>],
        timed: &mut Timed,
    ) -> Step<()> {
        let Some(fuel) = timed.sampled_fuel else { return Ok(()) };
        let trial = |case| Trial { timer: self, answer, case };
        let trials: Vec<_> = crowded.iter().map(|case| trial(&**case)).collect();
        let sampled = trial(&**self.cases.last().expect("a problem has a timed case"));
        timed.notes.push(match sampling::confirm(self.emulator, &trials, &sampled, fuel)? {
            Some(index) => format!("every block was emulated with {}", crowded[index].size()),
            None => "no case of a realistic size could be emulated in full".into(),
        });
        Ok(())
    }

    fn predicted(&self, estimate: Estimate) -> Timed {
        let case = &self.cases[estimate.case];
        let note = coverage_note(&estimate, estimate.case + 1 == self.cases.len());
        let times = || estimate.profiles.iter().map(|profile| profile.prediction.seconds);
        let mut notes = Vec::from_iter(note);
        if estimate.transfers > Seconds(0.0) {
            notes.push(format!("{} of the time goes to copies and memsets", estimate.transfers));
        }
        let is_sampled = !matches!(estimate.coverage, Coverage::Whole | Coverage::Indivisible(_));
        Timed {
            size: case.size(),
            work: case.work(),
            total: times().chain([estimate.transfers]).sum(),
            seconds: times().map(Some).collect(),
            verified: estimate.verified,
            required: estimate.required,
            notes,
            sampled_fuel: is_sampled.then_some(estimate.fuel),
            profiles: estimate.profiles,
        }
    }
}

/// `cases` differ in size.
pub fn failed_among<'a>(cases: &'a [Box<dyn Case>], stop: &Stop) -> Option<&'a dyn Case> {
    let values = &stop.failed_case()?.size_values;
    let failed = cases.iter().find(|case| !values.is_empty() && case.size_values() == *values)?;
    Some(&**failed).filter(|case| !case.is_secret())
}

fn coverage_note(estimate: &Estimate, is_largest: bool) -> Option<String> {
    let blocks = estimate.profiles[0].shape.blocks();
    match estimate.coverage {
        Coverage::Whole => None,
        Coverage::Blocks { count } => Some(format!("{count} of {blocks} blocks were emulated")),
        Coverage::StartsOfBlocks { count } => {
            Some(format!("{count} of {blocks} blocks were emulated, up to their first outputs"))
        }
        Coverage::Indivisible(reason) => {
            let reason = match reason {
                Indivisible::Launches => "every launch was emulated in full",
                Indivisible::LinkedBlocks => {
                    "its blocks may depend on each other, so all were emulated"
                }
                Indivisible::Outputs => {
                    "its outputs are right only once every block has run, so all were emulated"
                }
            };
            let size = if is_largest { "" } else { ", at a smaller size than usual" };
            Some(format!("{reason}{size}"))
        }
    }
}

/// The card's own results and times. The profiles stay the emulator's.
fn measured(case: &dyn Case, measurement: Measurement, profiles: Vec<Profile>) -> Timed {
    let total = measurement.total();
    let seconds = measurement.times_of(&profiles);
    let Measurement { verified, required, conditions, .. } = measurement;
    Timed {
        size: case.size(),
        work: case.work(),
        total,
        seconds,
        profiles,
        verified,
        required,
        notes: conditions.into_iter().collect(),
        sampled_fuel: None,
    }
}

impl Trial<'_> {
    fn labelled<T>(&self, step: Step<T>) -> Step<T> {
        step.map_err(|stop| stop.of_case(self.case))
    }
}

impl TimedCase for Trial<'_> {
    type Error = Stop;

    fn job(&self) -> Step<Option<(&DeviceCode, Job)>> {
        let replay = self.labelled(self.answer.job(Basis::Predicted, self.case))?;
        Ok(replay.map(|replay| (replay.code, replay.job)))
    }

    fn run_in_full(&self, fuel: Fuel) -> Step<Profiled> {
        self.labelled(self.answer.run_in_full(self.case, fuel))
    }

    fn require_right(&self, outputs: &[Output]) -> Step<u64> {
        self.labelled(compare::require_right(self.case, outputs))
    }

    fn require_written(&self, outputs: &[Output]) -> Step<()> {
        self.labelled(compare::require_written(self.case, outputs))
    }

    fn floor(&self) -> Seconds {
        self.case.work().least_time(self.timer.emulator.gpu())
    }

    fn deadline(&self) -> Seconds {
        Seconds(self.timer.best_known.unwrap_or(self.floor()).0 / self.timer.target)
    }

    fn error(&self, failure: Failure) -> Stop {
        Stop::from(failure).of_case(self.case)
    }
}
