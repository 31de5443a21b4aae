//! Nobody is worse off for having a GPU.
//!
//! Under `--device auto`, a check that a card cannot finish is done again as it would be on a
//! machine with none. So is one whose file the card is too old for. Under any `--device`, a GPU that
//! lacks what an exercise teaches gives way to one that has it. The report says why.

use std::path::Path;
use std::process::Command;

use warpcamp_diagnostics::{Fact, Finding, Kind};
use warpcamp_launch::{CardError, Device, Emulated};
use warpcamp_model::Gpu;
use warpcamp_toolchain::Store;

use crate::attempt::{CheckError, Machine};
use crate::generation::Generation;
use crate::report::{Report, Verdict};
use crate::stop::Step;
use crate::target::REFERENCE_GPU;

/// Why a card that works is of no use for some work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsuited {
    #[error(
        "a real GPU times a `solve` only if it just launches kernels, and sets and copies the \
         GPU's memory"
    )]
    Solve,
    #[error("this exercise runs only on the emulator")]
    Exercise,
    #[error("this GPU or its driver is too old for the CUDA 13 that programs are built with")]
    BeforeCuda13,
}

/// A machine with its card left out.
pub struct Predicting<'a> {
    machine: &'a dyn Machine,
    emulator: Emulated,
}

impl<'a> Predicting<'a> {
    /// On the GPU that the targets are set on, as a machine with no card is.
    pub fn on_reference(
        machine: &'a dyn Machine,
        generation: Generation,
    ) -> Result<Self, CheckError> {
        Ok(Self { machine, emulator: reference_beside(machine.emulator()?, generation) })
    }

    /// On the emulator that stands for the card.
    pub fn on_model(machine: &'a dyn Machine) -> Result<Self, CheckError> {
        let own = machine.emulator()?;
        let emulator = Emulated::new(own.label(), own.gpu().clone(), own.target().0.clone());
        Ok(Self { machine, emulator })
    }
}

/// The GPU that the targets are set on, with this one's compiler.
pub fn reference_beside(emulator: &Emulated, generation: Generation) -> Emulated {
    let name = generation.reference();
    let gpu = Gpu::named(name).expect("it is in the catalogue");
    Emulated::new(&format!("emu:{name}"), gpu, emulator.target().0.clone())
}

impl Machine for Predicting<'_> {
    fn store(&self) -> Result<Store, CheckError> {
        self.machine.store()
    }

    fn emulator(&self) -> Result<&Emulated, CheckError> {
        Ok(&self.emulator)
    }

    fn card(&self) -> Result<Option<&dyn Device>, CheckError> {
        Ok(None)
    }

    fn confine_script(&self, command: &mut Command, readable: &[&Path]) -> Result<(), CheckError> {
        self.machine.confine_script(command, readable)
    }

    fn confine(&self, command: &mut Command, readable: &[&Path]) -> Result<(), CheckError> {
        self.machine.confine(command, readable)
    }

    fn confine_fork_server(
        &self,
        command: &mut Command,
        readable: &[&Path],
    ) -> Result<(), CheckError> {
        self.machine.confine_fork_server(command, readable)
    }
}

/// Under `auto` it ends this check, for another without the card. If the card was asked for by
/// name, the check goes on with the emulator that stands for it.
pub(crate) fn leave_card_out(
    machine: &dyn Machine,
    why: Unsuited,
    report: &mut Report,
) -> Step<()> {
    if machine.is_automatic() {
        return Err(CheckError::Unsuited(why).into());
    }
    report.why_predicted = Some(why.to_string());
    Ok(())
}

/// `check` judges the file on the machine that it is given.
pub(crate) fn check_with_fallback(
    machine: &dyn Machine,
    generation: Generation,
    check: impl Fn(&dyn Machine) -> Result<Report, CheckError>,
) -> Result<Report, CheckError> {
    // Some exercises need no device, so none is opened until it has to be.
    if generation != Generation::Any && !generation.fits(machine.emulator()?.gpu()) {
        return check_on_stand_in(machine, generation, check);
    }
    let first = check(machine);
    let is_at_fault = match &first {
        Ok(report) => refusal(report).is_some() && !report.device.is_empty(),
        Err(error) => matches!(error, CheckError::Card(_) | CheckError::Unsuited(_)),
    };
    let card = if is_at_fault && machine.is_automatic() { machine.card()? } else { None };
    let Some(card) = card else { return first.map(|report| with_reason(machine, report)) };

    let mut second = check(&Predicting::on_reference(machine, generation)?)?;
    if refusal(&second).is_some() {
        // Either the file is at fault, or it needs what only the card has.
        if first.is_ok() {
            return first;
        }
        second = check(&Predicting::on_model(machine)?)?;
    }
    second.why_predicted = match &first {
        Ok(report) => refusal(report)
            .map(|error| format!("the {} cannot run it: {}", card.title(), error.message)),
        Err(CheckError::Card(error)) => Some(card_trouble(card.title(), error)),
        Err(error) => Some(error.to_string()),
    };
    Ok(with_reason(machine, second))
}

/// For a machine whose GPU lacks what the exercise teaches.
fn check_on_stand_in(
    machine: &dyn Machine,
    generation: Generation,
    check: impl Fn(&dyn Machine) -> Result<Report, CheckError>,
) -> Result<Report, CheckError> {
    let mut report = check(&Predicting::on_reference(machine, generation)?)?;
    let lacks = |title: &str| format!("the {title} lacks {generation:?}'s instructions");
    match machine.card()? {
        Some(card) => report.why_predicted = Some(lacks(card.title())),
        None if machine.is_automatic() => {}
        None => {
            let asked_for = lacks(machine.emulator()?.title());
            add_note(&mut report, format!("{asked_for}, so another GPU is emulated"));
        }
    }
    Ok(with_reason(machine, report))
}

/// The error, if it is of a kind that another GPU may not have.
fn refusal(report: &Report) -> Option<&Finding> {
    let kinds = [Kind::Compile, Kind::Launch, Kind::Unsupported, Kind::Prediction];
    report.findings.first().filter(|first| first.is_error() && kinds.contains(&first.kind))
}

/// Such as "the Tesla T4 cannot be timed now: it is throttled (too hot)".
pub fn card_trouble(title: &str, error: &CardError) -> String {
    match error {
        CardError::Timing(cause) => format!("the {title} cannot be timed now: {cause}"),
        cause => format!("the {title} cannot be used: {cause}"),
    }
}

/// For a card that was asked for by name, and works, but gives no time.
pub(crate) fn inconclusive(mut report: Report, error: &CardError) -> Report {
    let help = format!("try again later, or use `--device emu:{REFERENCE_GPU}` for a prediction");
    let finding = Finding::error(Kind::Contention, card_trouble(&report.gpu, error)).help(help);
    report.findings.insert(0, finding);
    Report { verdict: Verdict::Inconclusive, timeline: None, ..report }
}

/// Says beside a predicted time why it is not measured.
fn with_reason(machine: &dyn Machine, mut report: Report) -> Report {
    let has_time = report.performance.is_some() || report.timeline.is_some();
    if let Some(cause) = machine.why_no_card().filter(|_| has_time) {
        report.why_predicted = Some(format!("there is no GPU to use: {cause}"));
        // Most machines have none, and the command has said so once.
        if *cause == CardError::NoDriver {
            return report;
        }
    }
    let Some(why) = &report.why_predicted else { return report };
    let what = if has_time { "the time is predicted" } else { "it was judged on the emulator" };
    let note = format!("{what}: {why}");
    add_note(&mut report, note);
    report
}

fn add_note(report: &mut Report, note: String) {
    match &mut report.performance {
        Some(performance) => performance.notes.push(note),
        None => report.facts.push(Fact::new("note", note)),
    }
}
