//! An answer that is a host function.
//!
//! A file in CUDA is built as a program that calls `solve` once; one in Python is given to an
//! interpreter that does. Either runs confined, in a process for each case. The runtime gives it
//! the case's buffers and keeps a journal of what it asks of the GPU.
//! That gives its time, and shows whether the results came from the file's own kernels.
//!
//! Most such functions only queue work. Their journal can be taken without running a kernel, and
//! is then a job like that of device code: the emulator samples it, and a real GPU times it, though
//! the learner's host code never meets the driver.

mod harness;
mod provenance;
mod python;
mod replay;

use std::cell::Cell;
use std::sync::Arc;

use typed_arena::Arena;
use warpcamp_diagnostics::{Annotation, Finding, Kind, Severity};
use warpcamp_launch::{Basis, DeviceCode, Execution, Fuel, Profiled, SMALL_CASE_BUDGET};
use warpcamp_process::Interrupts;
use warpcamp_runtime::{Checks, Invocation, Journal, Limits, Outcome, Program, Settings};
use warpcamp_toolchain::Source;

pub use self::harness::solve_declaration;
use self::harness::{Declaration, NAME};
use self::python::PythonSolve;
pub use self::python::python_declaration;
use super::answer::{Answer, Replay, require_allowed_precision};
use super::compare;
use super::problem::{Case, Problem};
use crate::attempt::{Attempt, Machine, Purpose, Stage};
use crate::host;
use crate::stop::{Step, Stop};

pub enum Built<'a> {
    Solve(Box<Solve<'a>>, Vec<Finding>),
    /// The file has no `solve`.
    Absent,
    /// It has something else of that name.
    Misdeclared(Finding),
}

pub struct Solve<'a> {
    machine: &'a dyn Machine,
    progress: &'a dyn Fn(Stage),
    seed: u64,
    problem: &'a dyn Problem,
    host: Host,
    /// Until a run shows that it does more than queue work.
    may_replay: Cell<bool>,
}

/// What calls the function.
#[expect(clippy::large_enum_variant, reason = "a check has only one")]
enum Host {
    Cuda {
        program: Program,
        code: Arc<DeviceCode>,
        /// The same kernels, compiled for the card.
        card_code: Option<Arc<DeviceCode>>,
    },
    Python {
        solve: PythonSolve,
        /// The modules that jobs have borrowed.
        lent: Arena<Arc<DeviceCode>>,
    },
}

struct SoundRun {
    journal: Journal,
    printed: String,
    /// The sanitizer's.
    advice: Vec<Finding>,
}

pub(crate) fn build<'a>(
    attempt: &Attempt<'a>,
    problem: &'a dyn Problem,
    source: &Source,
    purpose: Purpose,
) -> Step<Built<'a>> {
    // The compiler decides, but is spared a file in which the name never comes.
    let mut words = source.text.split(|c: char| !c.is_alphanumeric() && c != '_');
    if !words.any(|word| word == NAME) || solve_declaration(problem).is_none() {
        return Ok(Built::Absent);
    }
    let machine = attempt.machine;
    let (build, declaration) =
        uninterrupted(|| harness::build(machine.emulator()?, problem, source, purpose))?;
    let (program, warnings) = match declaration {
        Declaration::Absent => return Ok(Built::Absent),
        Declaration::Wrong => return Ok(Built::Misdeclared(harness::wrong_signature(problem))),
        Declaration::Unchallenged => host::require_built(build)?,
    };
    let code = device_code(&program);
    let mut card_code = None;
    if let Some(card) = machine.card()? {
        let build = || uninterrupted(|| harness::build(card, problem, source, Purpose::Results));
        let build = card.target().0.has_nvcc().then(build).transpose()?;
        card_code = Some(match build.and_then(|(build, _)| build.program) {
            Some(program) => device_code(&program),
            None => Arc::new(code.assembled_for(card)?),
        });
    }
    let solve = Solve::new(attempt, problem, Host::Cuda { program, code, card_code });
    Ok(Built::Solve(Box::new(solve), warnings))
}

/// Nothing of the file is run yet, so its errors come with its first case.
pub(crate) fn in_python<'a>(
    attempt: &Attempt<'a>,
    problem: &'a dyn Problem,
    source: &Source,
) -> Step<Solve<'a>> {
    let solve = uninterrupted(|| PythonSolve::start(attempt.machine, source))?;
    Ok(Solve::new(attempt, problem, Host::Python { solve, lent: Arena::new() }))
}

/// For a problem that nothing else answers.
pub fn missing(problem: &dyn Problem) -> Finding {
    let wanted = solve_declaration(problem).unwrap_or_default();
    Finding::error(Kind::MissingKernel, format!("the file has no function called `{NAME}`"))
        .help(format!("the exercise needs `{wanted}`"))
}

/// Advice for a file that is graded as device code, though it has something called `solve`.
pub fn passed_over(wrong_signature: Finding) -> Finding {
    Finding {
        severity: Severity::Advice,
        message: format!("`{NAME}` is not called: it is not a host function with this signature"),
        ..wrong_signature
    }
}

fn device_code(program: &Program) -> Arc<DeviceCode> {
    program.device_code().next().expect("the harness has kernels").clone()
}

/// Lets child processes and their files be cleared away before a signal ends us.
fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let interrupts = Interrupts::catch();
    let result = work();
    interrupts.pass_on();
    result
}

impl<'a> Solve<'a> {
    fn new(attempt: &Attempt<'a>, problem: &'a dyn Problem, host: Host) -> Self {
        let Attempt { machine, progress, seed, .. } = *attempt;
        Self { machine, progress, seed, problem, host, may_replay: Cell::new(true) }
    }

    fn invocation(&self, case: &dyn Case, is_timed: bool) -> Invocation {
        let invocation = Invocation {
            buffers: case.buffers(),
            args: harness::arguments(self.problem, case),
            shape: case.shape(0),
            keeps_block: false,
            is_timed,
            is_dry: false,
        };
        match self.host {
            Host::Cuda { .. } => invocation,
            Host::Python { .. } => PythonSolve::adapt(invocation),
        }
    }

    fn call(
        &self,
        case: &dyn Case,
        invocation: Invocation,
        checks: Checks,
        limits: Limits,
    ) -> Step<Outcome> {
        let invocation = Some(Arc::new(invocation));
        let settings = Settings { invocation, checks, limits, ..Settings::default() };
        (self.progress)(Stage::Running);
        let outcome = uninterrupted(|| match &self.host {
            Host::Cuda { program, .. } => host::run(self.machine, program, settings),
            Host::Python { solve, .. } => solve.call(self.machine, self.problem, case, settings),
        });
        (self.progress)(Stage::Judging);
        outcome
    }

    /// Fails unless the run is sound and its results are its own.
    fn run(&self, case: &dyn Case, checks: Checks, limits: Limits) -> Step<SoundRun> {
        let is_timed = checks != Checks::All;
        let mut outcome = self.call(case, self.invocation(case, is_timed), checks, limits)?;
        let printed = std::mem::take(&mut outcome.printed);
        let mut advice = outcome.findings.clone();
        advice.retain(|finding| {
            matches!(finding.kind, Kind::Race | Kind::Barrier | Kind::Uninitialised)
        });
        let judge = || {
            let journal = require_sound(outcome)?;
            self.require_allowed_precision(&journal)?;
            self.may_replay.set(self.may_replay.get() && replay::is_possible(&journal));
            let on_other_data = || self.run_on_other_data(case, is_timed, limits);
            provenance::require_own_results(&journal, on_other_data)?;
            Ok(journal)
        };
        match judge() {
            Ok(journal) => Ok(SoundRun { journal, printed, advice }),
            Err(stop) => Err(Stop::having_printed(stop, printed)),
        }
    }

    fn code_to_replay(&self, basis: Basis, journal: &Journal) -> Step<Option<&DeviceCode>> {
        let lent = match (&self.host, basis) {
            (Host::Cuda { code, .. }, Basis::Predicted) => return Ok(Some(code)),
            (Host::Cuda { card_code, .. }, Basis::Measured) => return Ok(card_code.as_deref()),
            (Host::Python { lent, .. }, _) => lent,
        };
        // Triton makes a module of each kernel, and a job has one module.
        let mut modules = journal.launches().map(|launch| &launch.code);
        let Some(first) = modules.next() else { return Ok(None) };
        if !modules.all(|other| Arc::ptr_eq(first, other)) {
            return Ok(None);
        }
        let code = match (basis, self.machine.card()?) {
            (Basis::Predicted, _) => first.clone(),
            (Basis::Measured, Some(card)) => Arc::new(first.assembled_for(card)?),
            (Basis::Measured, None) => return Ok(None),
        };
        Ok(Some(lent.alloc(code)))
    }

    /// Only the kernels that it launches count, since a file may keep others for comparison.
    fn require_allowed_precision(&self, journal: &Journal) -> Step<()> {
        let mut launches = journal.launches();
        launches.try_for_each(|launch| require_allowed_precision(self.problem, &launch.function))
    }

    /// The journal for a case of the same size with other inputs, if the problem has one.
    fn run_on_other_data(
        &self,
        case: &dyn Case,
        is_timed: bool,
        limits: Limits,
    ) -> Step<Option<Journal>> {
        let same_size = |cases: Vec<Box<dyn Case>>| {
            cases.into_iter().filter(|other| other.size() == case.size()).collect::<Vec<_>>()
        };
        let mut others = same_size(self.problem.small_cases(!self.seed));
        if others.is_empty() {
            others = same_size(self.problem.timed_cases(!self.seed));
        }
        let inputs = |case: &dyn Case| -> Vec<_> {
            case.buffers().into_iter().map(|buffer| buffer.contents).collect()
        };
        let Some(other) = others.iter().find(|other| inputs(&***other) != inputs(case)) else {
            return Ok(None);
        };
        Ok(self
            .call(&**other, self.invocation(&**other, is_timed), Checks::Faults, limits)?
            .journal)
    }
}

/// The journal of a run that made its launches, and ended well.
fn require_sound(mut outcome: Outcome) -> Step<Journal> {
    let mut journal = outcome.journal.take();
    if let Some(failure) = journal.as_mut().and_then(|journal| journal.failure.take()) {
        return Err(failure.into());
    }
    // A program may go on after a launch was refused, but an answer has then left out its work.
    for finding in outcome.findings.iter_mut().filter(|finding| finding.kind == Kind::Launch) {
        finding.severity = Severity::Error;
    }
    // The same holds for a feature that the emulator lacks.
    warpcamp_runtime::blame_gaps(&mut outcome.findings);
    let advice = host::require_sound(&outcome)?;
    let journal = journal.filter(|journal| journal.has_started);
    let ends_early = || Finding::error(Kind::Crash, format!("the program ends before `{NAME}`"));
    let journal = journal.ok_or_else(ends_early)?;
    // An unchecked call that failed is the likeliest cause of wrong results.
    if journal.outputs.iter().any(|output| output.is_incomplete())
        && let Some(failed) = advice.into_iter().find(|advice| advice.kind == Kind::Api)
    {
        return Err(Finding { severity: Severity::Error, ..failed }.into());
    }
    Ok(journal)
}

impl Answer for Solve<'_> {
    fn code(&self) -> Option<&DeviceCode> {
        match &self.host {
            Host::Cuda { code, .. } => Some(code),
            Host::Python { .. } => None,
        }
    }

    fn is_host_function(&self) -> bool {
        true
    }

    fn run_sanitized(&self, case: &dyn Case) -> Step<Execution> {
        let limits = Limits { block_fuel: SMALL_CASE_BUDGET.per_block, ..host::LIMITS };
        let SoundRun { journal, printed, advice } = self.run(case, Checks::All, limits)?;
        Ok(Execution { outputs: journal.outputs, printed, advice })
    }

    fn run_in_full(&self, case: &dyn Case, fuel: Fuel) -> Step<Profiled> {
        let limits = Limits { block_fuel: fuel, fuel: 2 * fuel, ..host::LIMITS };
        let SoundRun { journal, printed, .. } = self.run(case, Checks::Paths, limits)?;
        let profiles = journal.profiles();
        if profiles.is_empty() {
            return Err(provenance::no_kernel().into());
        }
        let Journal { outputs, transfers, fuel, .. } = journal;
        Ok(Profiled { outputs, profiles, transfers, fuel, printed })
    }

    fn known_mistakes(&self, case: &dyn Case) -> Vec<Annotation> {
        let Host::Python { solve, .. } = &self.host else { return Vec::new() };
        solve.wrong_fillers(|| {
            let outcome =
                self.call(case, self.invocation(case, false), Checks::Faults, host::LIMITS);
            let journal = outcome.and_then(require_sound);
            journal.is_ok_and(|journal| compare::require_complete(case, &journal.outputs).is_ok())
        })
    }

    fn job(&self, basis: Basis, case: &dyn Case) -> Step<Option<Replay<'_>>> {
        if !self.may_replay.get() {
            return Ok(None);
        }
        let invocation = Invocation { is_dry: true, ..self.invocation(case, true) };
        let buffers = invocation.buffers.clone();
        // Whatever goes wrong here is found again, and reported, when the case runs in full.
        let journal =
            require_sound_dry(self.call(case, invocation, Checks::Order, host::LIMITS)?);
        let Some(journal) = journal else { return Ok(None) };
        self.require_allowed_precision(&journal)?;
        let Some(job) = replay::job(&journal, buffers) else { return Ok(None) };
        // It may have loaded kernels from elsewhere, through the driver.
        let has_all =
            |code: &&DeviceCode| job.calls.iter().all(|call| code.has_kernel(&call.kernel));
        let code = self.code_to_replay(basis, &journal)?.filter(has_all);
        Ok(code.map(|code| Replay { code, job }))
    }
}

fn require_sound_dry(outcome: Outcome) -> Option<Journal> {
    let advice = host::require_sound(&outcome).ok()?;
    let has_failed_call = advice.iter().any(|one| matches!(one.kind, Kind::Api | Kind::Launch));
    outcome.journal.filter(|journal| !has_failed_call && journal.failure.is_none())
}
