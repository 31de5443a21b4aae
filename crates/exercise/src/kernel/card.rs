//! An answer that the emulator has passed, on a real GPU.

use warpcamp_launch::cuda::require_steady;
use warpcamp_launch::{Basis, CardError, Device, Failure, Profile, TimingError};
use warpcamp_model::Seconds;

use super::answer::{self, Answer};
use super::problem::Case;
use super::{KernelTask, compare};
use crate::attempt::{Attempt, CheckError, Purpose, Stage};
use crate::control::with_control;
use crate::fallback::Unsuited;
use crate::stop::{Step, Stop};

/// A run that meets the time limit is slow, and not hung, if it was predicted to take this share
/// of that limit.
const SLOW_SHARE: f64 = 0.1;
/// Noise does not make a run of milliseconds this long, so it is not timed a second time.
const BEYOND_DOUBT: Seconds = Seconds(1.0);

#[derive(Clone, Copy)]
pub struct OnCard<'a> {
    pub device: &'a dyn Device,
    pub task: &'a KernelTask,
    pub attempt: &'a Attempt<'a>,
}

/// A timed case whose outputs were right on the card.
pub struct Measurement {
    /// Each with its kernel's name in the source.
    pub launches: Vec<(String, Seconds)>,
    pub verified: u64,
    pub required: u64,
    pub conditions: Option<String>,
}

impl Measurement {
    pub fn total(&self) -> Seconds {
        self.launches.iter().map(|(_, seconds)| *seconds).sum()
    }

    /// The time of each of the emulator's launches, which may have run a smaller size, with fewer.
    pub fn times_of(&self, profiles: &[Profile]) -> Vec<Option<Seconds>> {
        let mut launches = self.launches.clone();
        let time_of = |profile: &Profile| {
            let index = launches.iter().position(|(kernel, _)| *kernel == profile.kernel)?;
            Some(launches.remove(index).1)
        };
        profiles.iter().map(time_of).collect()
    }
}

impl<'a> OnCard<'a> {
    /// Runs a small case, if the answer's launches can be repeated on a card.
    pub fn verify(&self, answer: &dyn Answer, case: &dyn Case) -> Step<()> {
        let run = |answer: &dyn Answer| {
            if let Some(replay) = answer.job(Basis::Measured, case)? {
                let outputs = self.device.run(replay.code, &replay.job)?.outputs;
                compare::require_complete(case, &outputs)?;
            }
            Ok(())
        };
        with_control(|| run(answer), || run(&*self.solution()?))
    }

    pub fn time(
        &self,
        answer: &dyn Answer,
        case: &dyn Case,
        predicted: Seconds,
    ) -> Step<Measurement> {
        let ours = || self.measure(&*self.solution()?, case, Seconds(0.0));
        with_control(|| self.measure(answer, case, predicted), ours)
    }

    /// Times our solution, the answer again, and our solution again, so that whatever disturbs the
    /// card meets both. Gives our time, and the answer's new one if that beats `first`.
    pub fn beside_solution(
        &self,
        answer: &dyn Answer,
        case: &dyn Case,
        first: Seconds,
    ) -> Step<(Seconds, Option<Measurement>)> {
        (self.attempt.progress)(Stage::TimingSolution);
        let solution = self.solution().map_err(Stop::of_ours_on_card)?;
        let ours = || self.measure(&*solution, case, Seconds(0.0)).map_err(Stop::of_ours_on_card);

        let before = ours()?.total();
        let again = (first < BEYOND_DOUBT).then(|| self.time(answer, case, first)).transpose()?;
        let after = ours()?.total();
        require_steady(before, after).map_err(CardError::from)?;
        Ok((Seconds(before.0.max(after.0)), again.filter(|again| again.total() < first)))
    }

    fn solution(&self) -> Step<Box<dyn Answer + 'a>> {
        let quiet = Attempt { progress: &drop, ..*self.attempt };
        let source = self.task.own_source("solution", self.task.solution);
        Ok(answer::build(&quiet, self.task.problem, &source, Purpose::Results)?.0)
    }

    fn measure(
        &self,
        answer: &dyn Answer,
        case: &dyn Case,
        predicted: Seconds,
    ) -> Step<Measurement> {
        let replay = answer.job(Basis::Measured, case)?;
        let replay = replay.ok_or(CheckError::Unsuited(Unsuited::Solve))?;
        let timing = match self.device.time(replay.code, &replay.job) {
            Err(Failure::TimedOut(limit)) if predicted.0 > SLOW_SHARE * limit.0 => {
                return Err(CardError::from(TimingError::TooLong(limit)).into());
            }
            timing => timing?,
        };
        let names = replay.job.calls.iter().map(|call| warpcamp_launch::short_name(&call.kernel));
        Ok(Measurement {
            verified: compare::require_complete(case, &timing.outputs)?,
            required: timing.outputs.iter().map(|output| output.length as u64).sum(),
            launches: names.zip(timing.seconds).collect(),
            conditions: timing.conditions,
        })
    }
}
