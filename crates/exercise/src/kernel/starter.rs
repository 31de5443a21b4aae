//! Keeps a kernel's starter from passing on a device that its target was not set on.

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{CardError, TimingError};

use super::timing::{Timed, Timer};
use super::{Check, answer};
use crate::attempt::{Attempt, CheckError, Machine, Purpose, Stage};
use crate::fallback::Predicting;
use crate::report::Report;
use crate::stop::{Step, Stop};
use crate::target::{self, Score};

impl Check<'_> {
    /// The starter's score, if it is right and comes within reach of `target`.
    pub(super) fn starter_within_reach(&self, timer: &Timer, target: f64) -> Step<Option<f64>> {
        (self.attempt.progress)(Stage::TimingStarter);
        let quiet = Attempt { progress: &drop, ..*self.attempt };
        let check = Check { task: self.task, attempt: &quiet };
        let score = || {
            let source = self.task.own_source("starter", self.task.starter);
            let (starter, _) = answer::build(&quiet, self.task.problem, &source, Purpose::Results)?;
            let score = timer.score(&timer.time(&*starter)?)?;
            if !target::is_within_reach(target, score) {
                return Ok(None);
            }
            // Where the task is to find a fault, the starter is fast and fails anyway.
            check.run_small_cases(&*starter, &mut Report::new("", "", "", quiet.seed))?;
            Ok(Some(score))
        };
        match score() {
            Err(Stop::Verdict { .. }) => Ok(None),
            Err(Stop::Error(CheckError::Card(CardError::Timing(
                TimingError::Watchdog | TimingError::TooLong(_),
            )))) => Ok(None),
            score => score,
        }
    }

    /// For a device on which the starter, with this score, is as good as our solution.
    pub(super) fn judge_on_reference(
        &self,
        timer: &Timer,
        timed: &Timed,
        own: Score,
        starter: f64,
        report: &mut Report,
    ) -> Step<()> {
        let why = format!(
            "on the {} this reaches {:.1}% in {}, {}, but the starter reaches {:.1}% there too",
            report.gpu,
            100.0 * own.reached,
            timed.total,
            timer.basis(),
            100.0 * starter,
        );
        let machine = Predicting::on_reference(self.attempt.machine, self.task.generation)?;
        let attempt = Attempt { machine: &machine, ..*self.attempt };
        let mut second = Report::new(&report.exercise, "", "", report.seed);
        second.set_device(machine.emulator()?);

        match (Check { task: self.task, attempt: &attempt }).run(&mut second) {
            // It may use what only its own GPU has.
            Err(Stop::Verdict { findings, .. })
                if matches!(findings[0].kind, Kind::Compile | Kind::Launch) =>
            {
                let message = format!("{why}, and the {} cannot judge it", second.gpu);
                let finding = Finding::error(Kind::Unsupported, message);
                return Err(finding.help(format!("there, {}", findings[0].message)).into());
            }
            outcome => outcome?,
        }
        let why = format!("{why}, so the verdict is the {}'s", second.gpu);
        match &mut second.performance {
            _ if timer.card.is_some() => second.why_predicted = Some(why),
            Some(performance) => performance.notes.push(why),
            None => {}
        }
        *report = second;
        Ok(())
    }
}
