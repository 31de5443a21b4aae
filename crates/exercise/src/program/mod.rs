//! Judges a whole program: right and safe in every case, true to its task's rule, and then fast.

mod busy;
mod card;
mod results;
mod script;
mod speed;
mod task;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use warpcamp_diagnostics::{Fact, Finding};
use warpcamp_launch::{Basis, Device};
use warpcamp_process::{Interrupts, ScratchFolder};
use warpcamp_runtime::{Backend, Brief, Checks, Outcome, Program, Settings};
use warpcamp_toolchain::Source;

use self::speed::{Run, Runs};
pub use self::task::{ProgramCase, ProgramTask, Target};
use crate::attempt::{Attempt, Purpose, Stage};
use crate::judge::Judge;
use crate::report::{Report, Verdict};
use crate::stop::{Step, Stop};
use crate::{fallback, host, target};

struct Check<'a> {
    task: &'a ProgramTask,
    attempt: &'a Attempt<'a>,
    /// The starter's run of the last case, if its results have been needed.
    starter: Cell<Option<Outcome>>,
    script_folders: RefCell<Vec<ScratchFolder>>,
}

impl Judge for ProgramTask {
    fn extension(&self) -> &'static str {
        self.extension
    }

    fn scenario(&self, _: u64) -> String {
        let rules = match (self.is_script(), self.harness) {
            (false, _) => include_str!("rules.md"),
            (true, None) => include_str!("script_rules.md"),
            (true, Some(_)) => "",
        };
        let Some(Target { speedup, busy }) = self.target else { return rules.into() };
        let busy = busy.map_or_else(String::new, |busy| {
            format!(", with the GPU more than {:.0}% busy", 100.0 * busy)
        });
        format!("{rules}\n**Target:** more than {speedup}× the starter's throughput{busy}.\n")
    }

    fn starter(&self, _: u64) -> String {
        self.starter.into()
    }

    fn solution(&self, _: u64) -> String {
        self.solution.into()
    }

    fn judge(&self, attempt: &Attempt, report: &mut Report) -> Step<()> {
        report.set_device(attempt.machine.emulator()?);
        let interrupts = Interrupts::catch();
        let check = Check {
            task: self,
            attempt,
            starter: Cell::default(),
            script_folders: RefCell::default(),
        };
        let judged = check.run(report);
        drop(check);
        interrupts.pass_on();
        judged
    }
}

impl Check<'_> {
    fn run(&self, report: &mut Report) -> Step<()> {
        let Attempt { submission, seed, machine, progress } = *self.attempt;
        let source = submission.decoded()?;
        let (last, others) = self.task.cases.split_last().expect("a task has a case");
        let mut case = last(seed);
        let mut card = machine.card()?;
        if let Some(why) = card.and_then(|card| self.why_not_on(card, &case)) {
            fallback::leave_card_out(machine, why, report)?;
            card = None;
        }
        let (program, warnings) = self.build(machine.emulator()?, &source, Purpose::Verdict)?;
        report.findings = warnings;
        program.device_code().for_each(|code| report.compiled.add_all_of(code));
        if case.needs_starters_results() {
            let starter = self.rehearse_ours(machine.emulator()?, self.task.starter, &case)?;
            case.adopt_results(&starter);
            self.starter.set(Some(starter));
        }

        for case in others.iter().map(|case| case(seed)) {
            let settings = Settings { checks: Checks::All, ..self.settings(&case.brief) };
            verify(&case, &self.execute(&program, settings)?)?;
            report.cases_passed += 1;
        }
        let is_timed = self.task.target.is_some();
        let checks = if is_timed { Checks::Paths } else { Checks::All };
        let settings = Settings { checks, profiles: is_timed, ..self.settings(&case.brief) };
        let outcome = self.execute(&program, settings)?;
        let launches = outcome.launches.iter().map(|(profile, _)| &**profile);
        report.compiled.set_launches(launches, machine.emulator()?.gpu());
        report.findings.extend(verify(&case, &outcome)?);
        report.cases_passed += 1;

        progress(Stage::Judging);
        let objection = (self.task.rule)(&outcome);
        let right = format!("{} cases, the last with {}", report.cases_passed, case.size());
        report.facts.push(Fact::new("right", right));
        let emulated = Run::of(outcome);
        let device = card.unwrap_or(machine.emulator()?);
        report.set_device(device);
        let measured = card.map(|card| self.measure_answer(card, &source, &case)).transpose()?;
        let runs = Runs {
            case: &case,
            source: &source,
            program: &program,
            emulated: &emulated.outcome,
            device,
            timed: measured.as_ref().unwrap_or(&emulated),
        };
        self.grade(&runs, report)?;
        if is_timed && device.basis() == Basis::Predicted {
            target::require_reliable(runs.emulated.launches.iter().map(|(profile, _)| &**profile))?;
        }
        match objection {
            Some(objection) if report.verdict == Verdict::Passed => {
                report.verdict = Verdict::Wrong;
                report.findings.insert(0, objection);
            }
            // One that is too slow anyway learns more from its timeline.
            objection => drop(report.findings.splice(0..0, objection)),
        }
        Ok(())
    }

    fn build(
        &self,
        device: &dyn Device,
        source: &Source,
        purpose: Purpose,
    ) -> Step<(Program, Vec<Finding>)> {
        (self.attempt.progress)(Stage::Compiling);
        if self.task.is_script() {
            let (program, folder) =
                script::prepare(self.attempt.machine, source, self.task.harness)?;
            self.script_folders.borrow_mut().push(folder);
            return Ok((program, Vec::new()));
        }
        let (toolchain, sm) = device.target();
        let backend = Backend::of(device);
        host::require_built(match self.task.extension {
            "rs" => Program::build_rust(toolchain, backend, source)?,
            _ => Program::build(toolchain, backend, sm, &host::recipe(source, purpose))?,
        })
    }

    fn settings(&self, brief: &Brief) -> Settings {
        Settings {
            gpus: self.task.gpus,
            brief: Some(Arc::new(brief.clone())),
            limits: if self.task.is_script() { script::LIMITS } else { host::LIMITS },
            ..Settings::default()
        }
    }

    fn execute(&self, program: &Program, settings: Settings) -> Step<Outcome> {
        (self.attempt.progress)(Stage::Running);
        host::run(self.attempt.machine, program, settings)
    }
}

/// Gives the advice.
fn verify(case: &ProgramCase, outcome: &Outcome) -> Step<Vec<Finding>> {
    let judge = || {
        let advice = host::require_sound(outcome)?;
        match results::objection(case, outcome) {
            Some(objection) => Err(host::with_failed_calls(objection, advice)),
            None => Ok(advice),
        }
    };
    judge().map_err(|stop: Stop| stop.in_case(&case.size()).having_printed(outcome.printed.clone()))
}
