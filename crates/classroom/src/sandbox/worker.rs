//! The confined side of a check.

use std::io;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};
use warpcamp_exercise::{Attempt, CheckError, Machine, Report, Stage};
use warpcamp_launch::{CardError, Device, Emulated};
use warpcamp_process::{Channel, CommandSetup, Message};
use warpcamp_toolchain::Store;

use super::{policy, scratch};
use crate::check::{Outcome, Request};
use crate::course::Course;

/// A source can make the compiler say as much as it likes.
const MAX_FINDING_BYTES: usize = 4000;
/// A room stores every report, so longer listings are left to `warpcamp asm`.
const MAX_INSTRUCTIONS: usize = 6000;

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Phase(Phase),
    Done(Outcome),
}

impl Message for Request {}

impl Message for Reply {
    /// Leaves out the worker's folder, whose random name would make two equal reports differ.
    fn encode(&self) -> io::Result<Vec<u8>> {
        let folder = serde_json::to_string(&std::env::current_dir()?.join(""))?;
        Ok(serde_json::to_string(self)?.replace(folder.trim_matches('"'), "").into())
    }
}

/// Whose code is at work.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Compiling,
    Running,
    Checking,
}

/// A machine that confines host code.
struct Confining<M> {
    machine: M,
    /// Host code cannot be confined while it talks to a driver, so a program gets the emulator.
    hides_card: bool,
}

/// Does the check that arrives on standard input, on the machine that `open` makes of its device.
pub fn serve<M: Machine>(
    course: &Course,
    open: impl FnOnce(&str) -> Result<M, String>,
) -> io::Result<()> {
    let channel = Channel::<Reply, Request>::to_parent()?;
    if warpcamp_process::missing_feature().is_some() {
        // With no confinement between us, only this keeps what we start out of our memory.
        warpcamp_process::forbid_tracing()?;
    }
    let request = channel.receive().map_err(io::Error::other)?;
    let folder = std::env::current_dir()?;
    let progress = |stage| {
        let phase = match stage {
            Stage::Compiling => Phase::Compiling,
            Stage::Running => Phase::Running,
            _ => Phase::Checking,
        };
        // If nobody listens, the last message fails too.
        let _ = channel.send(&Reply::Phase(phase));
    };
    let check = || {
        let is_program = course.find(&request.exercise).is_ok_and(|one| one.kind() == "program");
        let hides_card = is_program && request.device.is_real();
        let attempt = Attempt {
            submission: &request.sources.submission(Some(&folder.join(scratch::SOURCE))),
            seed: request.seed,
            machine: &Confining { machine: open(&request.device.name)?, hides_card },
            progress: &progress,
        };
        let report = match &request.own {
            Some(definition) => definition.check(&attempt),
            None => {
                course.find(&request.exercise).map_err(|error| error.to_string())?.check(&attempt)
            }
        };
        report.map_err(|error| error.to_string())
    };
    let outcome = match check() {
        Ok(report) => Outcome::Report(Box::new(with_sass(with_short_findings(report)))),
        Err(reason) => Outcome::Held(reason),
    };
    channel.send(&Reply::Done(outcome)).map_err(io::Error::other)
}

/// For a room's workbench. The verdict stands without it.
fn with_sass(mut report: Report) -> Report {
    if report.add_machine_code().is_err() {
        return report;
    }
    let mut count = 0;
    report.machine_code.retain_mut(|code| {
        code.lines.iter_mut().for_each(|line| line.ptx.clear());
        code.lines.retain(|line| !line.sass.is_empty());
        count += code.lines.iter().map(|line| line.sass.len()).sum::<usize>();
        count <= MAX_INSTRUCTIONS
    });
    report
}

fn with_short_findings(mut report: Report) -> Report {
    let messages = report.findings.iter_mut().map(|finding| &mut finding.message);
    for text in messages.filter(|text| text.len() > MAX_FINDING_BYTES) {
        text.truncate(text.floor_char_boundary(MAX_FINDING_BYTES));
        text.push('…');
    }
    report
}

impl<M: Machine> Machine for Confining<M> {
    fn store(&self) -> Result<Store, CheckError> {
        self.machine.store()
    }

    fn emulator(&self) -> Result<&Emulated, CheckError> {
        self.machine.emulator()
    }

    fn card(&self) -> Result<Option<&dyn Device>, CheckError> {
        if self.hides_card { Ok(None) } else { self.machine.card() }
    }

    fn why_no_card(&self) -> Option<&CardError> {
        self.hides_card.then_some(&CardError::Withheld)
    }

    fn confine_script(&self, command: &mut Command, readable: &[&Path]) -> Result<(), CheckError> {
        let policy = policy::for_script(readable, command.get_current_dir());
        command.confine(&policy).map_err(|error| CheckError::Device(error.to_string()))?;
        Ok(())
    }

    fn confine(&self, command: &mut Command, readable: &[&Path]) -> Result<(), CheckError> {
        let policy = policy::for_host_code(readable);
        command.confine(&policy).map_err(|error| CheckError::Device(error.to_string()))?;
        Ok(())
    }

    fn confine_fork_server(
        &self,
        command: &mut Command,
        readable: &[&Path],
    ) -> Result<(), CheckError> {
        let policy = policy::for_fork_server(readable);
        command.confine(&policy).map_err(|error| CheckError::Device(error.to_string()))?;
        Ok(())
    }
}
