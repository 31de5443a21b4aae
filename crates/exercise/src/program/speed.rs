//! A right program's throughput and busy share, against its target.

use std::cell::OnceCell;

use warpcamp_diagnostics::{Fact, Finding, Kind};
use warpcamp_launch::{Basis, CardError, Device, TimingError};
use warpcamp_model::{Gpu, Seconds};
use warpcamp_runtime::{Brief, Checks, Effort, Outcome, Program, Settings};
use warpcamp_toolchain::Source;

use super::busy::Busy;
use super::{Check, ProgramCase};
use crate::attempt::{Purpose, Stage};
use crate::generation::Generation;
use crate::host;
use crate::report::{Drawing, Report, Timeline, Verdict};
use crate::stop::{Step, Stop};
use crate::target::{self, Score};

/// Where our solution gains no more than this over the starter, the device cannot tell them apart.
const LEAST_SPEEDUP: f64 = 1.05;
/// The same on a card, where two times of the starter itself may differ by a tenth.
const LEAST_MEASURED_SPEEDUP: f64 = 1.5;

/// A program's run of the timed case.
pub(super) struct Run {
    pub outcome: Outcome,
    /// The time that counts. On a card it is not the timeline's.
    pub seconds: Seconds,
}

/// A right program's timed case.
pub(super) struct Runs<'a> {
    pub case: &'a ProgramCase,
    pub source: &'a Source,
    /// Built for the emulator, with its run there.
    pub program: &'a Program,
    pub emulated: &'a Outcome,
    /// The device whose time counts, with the run on that.
    pub device: &'a dyn Device,
    pub timed: &'a Run,
}

impl Run {
    pub fn of(outcome: Outcome) -> Self {
        Self { seconds: outcome.timeline.seconds(), outcome }
    }

    fn figures(&self) -> Timeline {
        Timeline { seconds: self.seconds, ..Timeline::of(&self.outcome) }
    }
}

impl Check<'_> {
    /// For a run of which only the time is wanted.
    pub(super) fn rehearsal(&self, case: &ProgramCase) -> Settings {
        // A card's library reads all the requests at the start.
        let settings = self.settings(&Brief { queue: None, ..case.brief.clone() });
        Settings { effort: Effort::Rehearsal, checks: Checks::Faults, ..settings }
    }

    pub(super) fn rehearse(
        &self,
        device: &dyn Device,
        source: &Source,
        case: &ProgramCase,
    ) -> Step<Outcome> {
        let (program, _) = self.build(device, source, Purpose::Results)?;
        self.execute(&program, self.rehearsal(case))
    }

    pub(super) fn rehearse_ours(
        &self,
        device: &dyn Device,
        text: &str,
        case: &ProgramCase,
    ) -> Step<Outcome> {
        let rehearse = || {
            let outcome = self.rehearse(device, &Source::new("reference.cu", text), case)?;
            host::require_sound(&outcome)?;
            Ok(outcome)
        };
        rehearse().map_err(|stop: Stop| stop.of_ours("program"))
    }

    fn time_ours(&self, runs: &Runs, text: &str) -> Step<Run> {
        match runs.device.basis() {
            Basis::Predicted => Ok(Run::of(self.rehearse_ours(runs.device, text, runs.case)?)),
            Basis::Measured => self.measure_ours(runs.device, text, runs.case),
        }
    }

    pub(super) fn grade(&self, runs: &Runs, report: &mut Report) -> Step<()> {
        let mut timeline = runs.timed.figures();
        report.timeline = Some(timeline);
        let Some(usual) = self.task.target else { return Ok(()) };

        let starter = match self.starter.take().filter(|_| timeline.basis == Basis::Predicted) {
            Some(outcome) => Run::of(outcome),
            None => self.time_ours(runs, self.task.starter)?,
        };
        let speedup = |time: Seconds| starter.seconds.0 / time.0.max(1e-9);
        let known_solution = OnceCell::new();
        let solution = || {
            if let Some(&known) = known_solution.get() {
                return Ok(known);
            }
            (self.attempt.progress)(Stage::TimingSolution);
            let ours = self.time_ours(runs, self.task.solution)?;
            Step::Ok(*known_solution.get_or_init(|| ours.figures()))
        };

        let mut scores = vec![Score::new(speedup(timeline.seconds), usual.speedup)];
        let mut busy = None;
        if let Some(target) = usual.busy {
            let busy = busy.insert(Busy::of(self, runs, &starter.outcome)?);
            scores.push(Score::new(busy.counted, target));
        }
        let is_reference =
            target::is_reference(self.attempt.machine.emulator()?, Generation::Any, timeline.basis);
        target::settle(&mut scores, timeline.basis, is_reference, || {
            let ours = solution()?;
            Ok(vec![speedup(ours.seconds), ours.busy])
        })?;
        keep_above_starter(&mut scores[0], timeline.basis)?;

        let mut passes = scores[0].reached > scores[0].target;
        let mut excuse = None;
        if let (Some(busy), Some(score)) = (&busy, scores.get(1)) {
            if passes && score.reached <= score.target {
                excuse = busy.excuse(score.target, solution()?.seconds)?;
                passes = excuse.is_some();
            }
            report.findings.splice(0..0, busy.waste());
            timeline.busy = score.reached;
            timeline.target = Some(score.target);
        }
        if passes {
            report.findings.retain(|finding| finding.kind != Kind::Idle);
        } else {
            if timeline.basis == Basis::Measured {
                self.require_clear_miss(runs, solution()?.seconds)?;
            }
            report.verdict = Verdict::TooSlow;
        }

        report.timeline = Some(timeline);
        let title = format!("Timeline, {}", timeline.basis);
        report.drawings.push(Drawing { title, lines: runs.timed.outcome.timeline.lines() });
        report.facts.extend(facts(&timeline, scores[0], starter.seconds));
        if runs.timed.outcome.timeline.has_estimated_routines() {
            let note =
                "the libraries' routines are not emulated: their times come from their sizes";
            report.facts.push(Fact::new("estimated", note));
        }
        let gpu = self.attempt.machine.emulator()?.gpu();
        report.facts.extend(runs.case.model_operations.map(|count| mfu(count, &timeline, gpu)));
        report.facts.extend(excuse.map(|excuse| excuse.fact()));
        if let Some(percent) = runs.timed.outcome.nvml_percent {
            report.facts.push(Fact::new("NVML", format!("{percent}% busy, over its last sample")));
        }
        if scores.iter().any(|score| score.eased_for.is_some()) {
            let note = "our own solution does not clear the usual target here, so it is set a \
                        little under what that reaches";
            report.facts.push(Fact::new("note", note));
        }
        Ok(())
    }
}

/// An eased target still asks for half of what our solution gains over the starter.
fn keep_above_starter(speedup: &mut Score, basis: Basis) -> Step<()> {
    let Some(ours) = speedup.eased_for else { return Ok(()) };
    if basis == Basis::Measured && ours <= LEAST_MEASURED_SPEEDUP {
        return Err(CardError::from(TimingError::NoContrast).into());
    }
    if ours <= LEAST_SPEEDUP {
        let message = "on this device our own solution is hardly faster than the starter, so it \
                       cannot judge this exercise";
        let help = format!("use `--device emu:{}`", target::REFERENCE_GPU);
        return Err(Finding::error(Kind::Unsupported, message).help(help).into());
    }
    speedup.target = speedup.target.max(ours.midpoint(1.0));
    Ok(())
}

fn facts(timeline: &Timeline, speedup: Score, starter: Seconds) -> [Fact; 3] {
    let Timeline { basis, seconds, busy, target } = timeline;
    let throughput = format!(
        "{:.2}× the starter's = {starter} ÷ {seconds}; target: above {:.2}×",
        speedup.reached, speedup.target
    );
    let wanted =
        target.map_or_else(String::new, |target| format!("; target: above {:.0}%", 100.0 * target));
    [
        Fact::new("time", format!("{seconds}, {basis}")),
        Fact::new("throughput", throughput),
        Fact::new("busy", format!("{:.1}%, {basis}{wanted}", 100.0 * busy)),
    ]
}

/// Model FLOP/s utilisation: the share of the GPU's peak that the model's own arithmetic takes.
fn mfu(operations: f64, Timeline { seconds, basis, .. }: &Timeline, gpu: &Gpu) -> Fact {
    let peak = |lanes: u32| 2.0 * f64::from(lanes * gpu.sms) * gpu.cycles_per_second();
    let percent = |lanes| 100.0 * operations / seconds.0.max(1e-9) / peak(lanes);
    let text = format!(
        "{:.1}% of the FP32 peak = {:.1} GFLOP ÷ {seconds} ÷ {:.1} TFLOP/s, {basis}; {:.1}% of the \
         tensor cores'",
        percent(gpu.fp32_lanes),
        operations / 1e9,
        peak(gpu.fp32_lanes) / 1e12,
        percent(gpu.tensor_fp16_macs.max(gpu.fp32_lanes)),
    );
    Fact::new("MFU", text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eased_target_is_never_one_that_the_starter_meets() {
        let eased = |ours: f64| {
            let mut score = Score { eased_for: Some(ours), ..Score::new(1.0, 0.9 * ours) };
            keep_above_starter(&mut score, Basis::Predicted).ok().map(|()| score.target)
        };
        assert_eq!(eased(2.0), Some(1.8));
        assert_eq!(eased(1.0625), Some(1.03125));
        assert_eq!(eased(1.0), None);
    }
}
