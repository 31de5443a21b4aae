//! The inner policy for one of the book's listings.
//!
//! The outer one is for trusted tools. A listing is run by one of our own commands or by Python,
//! which both ask here before they start a learner's code. Outside a room, nothing is confined.

use std::io;
use std::path::Path;
use std::process::Command;

use warpcamp_process::{CommandSetup, Policy, SystemCalls};

use super::policy;

/// It is set for the whole of a listing's run in a room.
pub(super) const VARIABLE: &str = "WARPCAMP_CONFINED_LISTING";
/// The one whose files the outer policy lets anybody read.
const SYSTEM_PYTHON: &str = "/usr/bin/python3";

fn is_in_room() -> bool {
    std::env::var_os(VARIABLE).is_some()
}

/// For a program whose own files are `readable`.
pub fn confine_program(command: &mut Command, readable: &[&Path]) -> io::Result<()> {
    if is_in_room() {
        command.confine(&policy::for_host_code(readable))?;
    }
    Ok(())
}

/// For a script on the emulator. What it compiles goes into the listing's own cache.
pub fn confine_script(command: &mut Command, readable: &[&Path], cache: &Path) -> io::Result<()> {
    if is_in_room() {
        let mut policy = policy::for_script(readable, Some(cache));
        policy.writable.push(std::env::temp_dir());
        command.confine(&policy)?;
    }
    Ok(())
}

/// Starts Python, for a script in `folder`.
pub fn python(folder: &Path) -> io::Result<Command> {
    if !is_in_room() {
        return Ok(Command::new("python3"));
    }
    let files = policy::for_host_code(&[folder, Path::new(SYSTEM_PYTHON)]);
    let mut command = Command::new(SYSTEM_PYTHON);
    command.confine(&Policy { system_calls: SystemCalls::Interpreter, ..files })?;
    Ok(command)
}
