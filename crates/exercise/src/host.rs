//! Builds and runs host code that is being graded: a whole program, or a `solve`.

use std::time::Duration;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_runtime::{Build, Ending, Limits, Outcome, Program, Recipe, Settings};
use warpcamp_toolchain::Source;

use crate::attempt::{CheckError, Machine, Purpose};
use crate::stop::{Step, Stop, require_no_errors};

pub(crate) const LIMITS: Limits = Limits {
    wall: Duration::from_secs(600),
    host_loop: Duration::from_secs(15),
    block_fuel: 400_000_000,
    fuel: 6_000_000_000,
    calls: 300_000,
    memory_bytes: 2 << 30,
};

/// It is compiled as CUDA, whatever the file is called.
pub(crate) fn recipe(source: &Source, purpose: Purpose) -> Recipe {
    let mut source = source.clone();
    if !source.name.ends_with(".cu") {
        source.name += ".cu";
    }
    Recipe { sources: vec![source], is_sanitized: purpose == Purpose::Verdict, ..Recipe::default() }
}

/// The program, and the compiler's warnings.
pub(crate) fn require_built(build: Build) -> Step<(Program, Vec<Finding>)> {
    let warnings = require_no_errors(build.findings)?;
    Ok((build.program.expect("it has no errors"), warnings))
}

/// Runs it confined, whatever `settings` say.
pub(crate) fn run(machine: &dyn Machine, program: &Program, settings: Settings) -> Step<Outcome> {
    let settings = Settings { is_graded: true, ..settings };
    let outcome = program.run(machine.emulator()?.gpu(), &settings, &|command, readable| {
        let confined = if program.is_script() {
            machine.confine_script(command, readable)
        } else {
            machine.confine(command, readable)
        };
        confined.map_err(std::io::Error::other)
    });
    Ok(outcome.map_err(|error| CheckError::Device(error.to_string()))?)
}

/// Gives the advice, if the run had no error and ended well.
pub(crate) fn require_sound(outcome: &Outcome) -> Step<Vec<Finding>> {
    let advice = require_no_errors(outcome.findings.clone())?;
    let message = match outcome.ending {
        Ending::Exited(0) => return Ok(advice),
        Ending::Exited(status) => format!("the program ends with status {status}"),
        Ending::Failed | Ending::Interrupted => "the program was stopped".into(),
    };
    Err(with_failed_calls(Finding::error(Kind::Crash, message), advice))
}

/// An error, followed by the CUDA calls that failed, which may well be its cause.
pub(crate) fn with_failed_calls(error: Finding, mut advice: Vec<Finding>) -> Stop {
    advice.retain(|advice| matches!(advice.kind, Kind::Api | Kind::Launch | Kind::Unsupported));
    advice.insert(0, error);
    Stop::of(advice)
}
