//! The ways to answer a kernel exercise, as one interface.

use warpcamp_diagnostics::{Annotation, Finding, Kind};
use warpcamp_launch::{
    Basis, Device, DeviceCode, Execution, Fuel, Function, Job, Output, Profiled, USER_DATA_FUEL,
};
use warpcamp_model::Seconds;
use warpcamp_toolchain::Source;

use super::compare;
use super::device_code::DeviceCodeAnswer;
use super::problem::{Case, Problem};
use super::solve::{self, Built};
use crate::attempt::{Attempt, Purpose, Stage};
use crate::language::Language;
use crate::stop::{Step, Stop};

/// A file that has been compiled against a problem.
pub trait Answer {
    /// As the emulator runs it. `None` for one that compiles its kernels as it runs.
    fn code(&self) -> Option<&DeviceCode>;

    fn is_host_function(&self) -> bool;

    /// Runs a case in full on the emulator, under the sanitizer.
    fn run_sanitized(&self, case: &dyn Case) -> Step<Execution>;

    /// Runs a case in full on the emulator, with the counters on, and sanitizes the paths that it
    /// takes. A launch may spend `fuel`.
    fn run_in_full(&self, case: &dyn Case, fuel: Fuel) -> Step<Profiled>;

    /// A case's launches, for the emulator to sample or for the card to run. `None` if they cannot
    /// be known without running them.
    fn job(&self, basis: Basis, case: &dyn Case) -> Step<Option<Replay<'_>>>;

    /// For a small case with wrong values: the lines at which a change that is known makes it right.
    fn known_mistakes(&self, _case: &dyn Case) -> Vec<Annotation> {
        Vec::new()
    }
}

/// Launches, and the code that they are in.
pub struct Replay<'a> {
    pub code: &'a DeviceCode,
    pub job: Job,
}

/// A run on a user's own data.
pub struct ToolRun {
    pub outputs: Vec<Output>,
    pub launches: usize,
    /// Of all its buffers.
    pub bytes: u64,
    pub seconds: Seconds,
    pub basis: Basis,
}

/// Compiles the attempt's file, for tools that are made of exercises.
pub fn build_answer<'a>(
    attempt: &Attempt<'a>,
    problem: &'a dyn Problem,
) -> Step<Box<dyn Answer + 'a>> {
    Ok(build(attempt, problem, &attempt.submission.decoded()?, Purpose::Results)?.0)
}

/// The answer, and the compiler's warnings. A file that defines `solve` is answered by that.
pub(super) fn build<'a>(
    attempt: &Attempt<'a>,
    problem: &'a dyn Problem,
    source: &Source,
    purpose: Purpose,
) -> Step<(Box<dyn Answer + 'a>, Vec<Finding>)> {
    (attempt.progress)(Stage::Compiling);
    if Language::of_file(&source.name, &source.text) == Some(Language::Python) {
        return Ok((Box::new(solve::in_python(attempt, problem, source)?), Vec::new()));
    }
    let as_device_code = || {
        let (answer, warnings) =
            DeviceCodeAnswer::build(attempt.machine, problem, source, purpose)?;
        Step::Ok((Box::new(answer) as Box<dyn Answer>, warnings))
    };
    match solve::build(attempt, problem, source, purpose)? {
        Built::Solve(answer, warnings) => Ok((answer, warnings)),
        Built::Absent if problem.needs_solve() => Err(solve::missing(problem).into()),
        Built::Misdeclared(finding) if problem.needs_solve() => Err(finding.into()),
        Built::Absent => as_device_code(),
        // Device code may have a function of that name for its own purposes.
        Built::Misdeclared(finding) => match as_device_code() {
            Ok((answer, mut warnings)) => {
                warnings.push(solve::passed_over(finding));
                Ok((answer, warnings))
            }
            // Without the exercise's kernels, it was meant to be answered by `solve`.
            Err(Stop::Verdict { findings, .. }) if findings[0].kind == Kind::MissingKernel => {
                Err(finding.into())
            }
            Err(stop) => Err(stop),
        },
    }
}

pub(super) fn require_allowed_precision(problem: &dyn Problem, function: &Function) -> Step<()> {
    match function.kernel.tensor_instruction() {
        Some((opcode, location)) if !problem.allows_tensor_cores() => {
            let message = "this exercise is in FP32, which tensor cores do not have";
            let finding = Finding::error(Kind::Precision, message);
            Err(finding.at(location, format!("this is `{opcode}`")).into())
        }
        _ => Ok(()),
    }
}

impl dyn Answer + '_ {
    /// Runs a small case under the sanitizer, and compares its outputs with the reference.
    pub fn verify_sanitized(&self, case: &dyn Case) -> Step<Execution> {
        let run = self.run_sanitized(case)?;
        match compare::require_complete(case, &run.outputs) {
            Ok(_) => Ok(run),
            Err(stop) => Err(stop.having_printed(run.printed)),
        }
    }

    /// The card, if this answer can be timed there.
    pub(super) fn measurable_on<'c>(
        &self,
        card: Option<&'c dyn Device>,
        case: &dyn Case,
    ) -> Step<Option<&'c dyn Device>> {
        if card.is_none() || !self.is_host_function() {
            return Ok(card);
        }
        let replay = self.job(Basis::Measured, case)?;
        Ok(card.filter(|_| replay.is_some()))
    }

    /// Runs a case once for its outputs, which nothing checks.
    pub fn emulate_for_tool(&self, case: &dyn Case) -> Step<ToolRun> {
        let run = self.run_in_full(case, USER_DATA_FUEL)?;
        let times = run.profiles.iter().map(|profile| profile.prediction.seconds);
        Ok(ToolRun {
            seconds: times.chain([run.transfers]).sum(),
            basis: Basis::Predicted,
            launches: run.profiles.len(),
            outputs: run.outputs,
            bytes: bytes_of(case),
        })
    }

    /// The same on a card. `None` if its launches cannot be repeated there.
    pub fn measure_for_tool(&self, card: &dyn Device, case: &dyn Case) -> Step<Option<ToolRun>> {
        let Some(Replay { code, job }) = self.job(Basis::Measured, case)? else { return Ok(None) };
        let timing = card.time_once(code, &job)?;
        Ok(Some(ToolRun {
            seconds: timing.seconds.into_iter().sum(),
            basis: Basis::Measured,
            launches: job.calls.len(),
            outputs: timing.outputs,
            bytes: bytes_of(case),
        }))
    }
}

fn bytes_of(case: &dyn Case) -> u64 {
    case.buffers().iter().map(|buffer| 4 * buffer.words as u64).sum()
}
