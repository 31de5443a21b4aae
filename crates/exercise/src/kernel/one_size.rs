//! Runs an answer at one size alone, to look at what it does there. That earns no pass.

use warpcamp_diagnostics::{Fact, Kind};
use warpcamp_launch::{Basis, Output, Profiled, USER_DATA_FUEL};
use warpcamp_model::Seconds;

use super::answer::{self, Answer};
use super::problem::Case;
use super::size::{self, Size, SizeError};
use super::{Check, KernelTask, arrays, compare, diagnosis};
use crate::attempt::{Attempt, CheckError, Purpose, Stage};
use crate::exercise::Exercise;
use crate::report::{CaseReport, CaseTime, Report};
use crate::stop::{Step, Stop};
use crate::{judge, profile};

/// Up to these, every block runs under the sanitizer. Beyond, a block of each path does.
const SANITIZED_BYTES: f64 = 16e6;
const SANITIZED_OPERATIONS: f64 = 3e8;

pub struct OneSize<'a> {
    name: &'a str,
    task: &'a KernelTask,
    /// They differ only in their data.
    cases: Vec<Box<dyn Case>>,
    /// Whether the report gets the inputs, the outputs and the right answers as attachments.
    pub saves_arrays: bool,
}

impl<'a> OneSize<'a> {
    /// `seed` must be that of the attempts.
    pub fn new(exercise: &'a Exercise, size: &Size, seed: u64) -> Result<Self, SizeError> {
        let task = exercise.kernel_task().ok_or(SizeError::NoSizes)?;
        let cases = size.cases(task.problem, seed)?;
        Ok(Self { name: exercise.name, task, cases, saves_arrays: false })
    }

    pub fn check(&self, attempt: &Attempt) -> Result<Report, CheckError> {
        judge::check(self.name, self.task.generation, attempt, &|attempt, report| {
            self.judge(attempt, report)
        })
    }

    fn judge(&self, attempt: &Attempt, report: &mut Report) -> Step<()> {
        let problem = self.task.problem;
        let size = size::spell(problem, &self.cases[0].size_values()).unwrap_or_default();
        report.case = Some(CaseReport { size, is_alone: true, time: None });
        report.set_device(attempt.machine.emulator()?);
        let source = attempt.submission.decoded()?;
        let (answer, warnings) = answer::build(attempt, problem, &source, Purpose::Verdict)?;
        report.findings = warnings;
        report.has_solve = answer.is_host_function();

        let check = Check { task: self.task, attempt };
        for case in &self.cases {
            let mut outputs = Vec::new();
            let outcome = run(&check, &*answer, &**case, &mut outputs, report).map_err(|stop| {
                diagnosis::explain_in_full(stop.of_case(&**case), problem, &*answer, &**case)
            });
            if self.saves_arrays {
                report.attachments = arrays::files(problem, &**case, &outputs);
            }
            if let Some(code) = answer.code().filter(|_| outcome.is_err()) {
                report.compiled.add_all_of(code);
            }
            outcome?;
            report.cases_passed += 1;
        }
        Ok(())
    }
}

/// Leaves the emulator's `outputs`, if it got to the end.
fn run(
    check: &Check,
    answer: &dyn Answer,
    case: &dyn Case,
    outputs: &mut Vec<Output>,
    report: &mut Report,
) -> Step<()> {
    let Attempt { machine, progress, .. } = *check.attempt;
    progress(Stage::OneSize);
    let is_sanitized = sanitize_if_small(answer, case, report)?;
    let run = answer.run_in_full(case, USER_DATA_FUEL)?;
    let Profiled { profiles, transfers, printed, .. } = run;
    *outputs = run.outputs;
    let verified = compare::require_complete(case, outputs)
        .map_err(|stop| stop.having_printed(printed.clone()))?;

    let mut times: Vec<_> = profiles.iter().map(|profile| profile.prediction.seconds).collect();
    let mut total: Seconds = times.iter().copied().chain([transfers]).sum();
    let mut basis = Basis::Predicted;
    if let Some(card) = answer.measurable_on(machine.card()?, case)? {
        report.set_device(card);
        let measurement = check.on_card(card).time(answer, case, total)?;
        total = measurement.total();
        basis = Basis::Measured;
        times = measurement.times_of(&profiles).into_iter().map_while(|time| time).collect();
    }

    let gpu = machine.emulator()?.gpu();
    let launches = profiles.iter().zip(times);
    report.kernels =
        launches.map(|(profile, time)| profile::kernel_report(gpu, profile, time)).collect();
    report.compiled.set_launches(&profiles, gpu);
    report.printed = printed;
    let sanitized = if is_sanitized { "every block" } else { "a block of each path" };
    report.facts = vec![
        Fact::new("right", format!("{verified} outputs at {}", case.size())),
        Fact::new("sanitized", sanitized),
    ];
    if let Some(asked) = &mut report.case {
        asked.time = Some(CaseTime { seconds: total, basis });
    }
    Ok(())
}

/// Says whether it did.
fn sanitize_if_small(answer: &dyn Answer, case: &dyn Case, report: &mut Report) -> Step<bool> {
    let work = case.work();
    let operations = work.fp32_operations + work.tensor_operations + work.dp4a_operations;
    if work.bytes > SANITIZED_BYTES || operations > SANITIZED_OPERATIONS {
        return Ok(false);
    }
    match answer.run_sanitized(case) {
        Ok(run) => {
            report.add_new(run.advice);
            Ok(true)
        }
        Err(Stop::Verdict { findings, .. }) if findings[0].kind == Kind::Budget => Ok(false),
        Err(stop) => Err(stop),
    }
}
