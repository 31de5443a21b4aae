//! The Python environment, for the commands that need one.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use indicatif::HumanBytes;
use warpcamp_exercise::REFERENCE_GPU;
use warpcamp_model::Gpu;
use warpcamp_process::Interrupts;
use warpcamp_python::{Environment, Error, Origin, Pins, Step};
use warpcamp_toolchain::{Bundle, Store, Toolchain};

use crate::progress::Progress;

/// The one to emulate with. If there is none, a user at a terminal is offered the pinned one.
pub fn require(progress: &Progress) -> Result<Environment> {
    let store = progress.store()?;
    find(&store, progress)?.map_or_else(|| offer(&store, progress), Ok)
}

/// The same for the one to grade with.
pub fn require_for_grading(progress: &Progress) -> Result<Environment> {
    let store = progress.store()?;
    match Environment::require(&store) {
        Err(Error::NotInstalled) => offer(&store, progress),
        found => Ok(found?),
    }
}

fn offer(store: &Store, progress: &Progress) -> Result<Environment> {
    progress.clear();
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return Err(Error::NotInstalled.into());
    }
    write!(std::io::stderr(), "This needs {}\nInstall it now? [Y/n] ", description(store))?;
    let mut answer = String::new();
    let has_answered = std::io::stdin().read_line(&mut answer)? > 0;
    if !has_answered || !["", "y", "yes"].contains(&&*answer.trim().to_lowercase()) {
        return Err(Error::NotInstalled.into());
    }
    store.fetch(Bundle::Nvcc)?;
    install(store, None, progress)
}

/// Leaves an environment that works. The pinned one is installed if it is missing or damaged.
pub fn set_up(store: &Store, from: Option<&Path>, progress: &Progress) -> Result<Environment> {
    let found = find(store, progress)?.filter(Environment::has_both_libraries);
    if let Some(environment) = found.or_else(|| Environment::pinned(store)) {
        match try_out(&environment, store, progress) {
            Ok(()) => return Ok(environment),
            Err(error) if environment.origin != Origin::Pinned => return Err(error),
            Err(error) => progress.note(&format!("Repairing the environment: {error}")),
        }
    }
    progress.note(&format!("Installing {}", description(store)));
    install(store, from, progress)
}

/// Builds PyTorch's device if need be, and runs a small script on it.
pub fn try_out(environment: &Environment, store: &Store, progress: &Progress) -> Result<()> {
    progress.spin("trying PyTorch on the emulator".into());
    let toolchain = Arc::new(Toolchain::acquire(store, Bundle::Nvrtc)?);
    let outcome = environment.require_working(&toolchain, &Gpu::named(REFERENCE_GPU)?);
    progress.clear();
    Ok(outcome?)
}

fn find(store: &Store, progress: &Progress) -> Result<Option<Environment>> {
    let choice = Environment::find(store)?;
    if let Some(misfit) = choice.passed_over {
        progress.note(&format!("The active environment is not used: {misfit}."));
    }
    Ok(choice.environment)
}

fn description(store: &Store) -> String {
    let pins = Pins::get();
    format!(
        "Python {} with PyTorch {} for the CPU, Triton {} and NumPy: {} to download, and {} in {}.",
        pins.python,
        pins.torch,
        pins.triton,
        HumanBytes(pins.download_bytes()),
        HumanBytes(pins.disk_bytes),
        store.root().display()
    )
}

fn install(store: &Store, from: Option<&Path>, progress: &Progress) -> Result<Environment> {
    let total = Pins::get().download_bytes();
    let show = |step| match step {
        Step::Downloading(bytes) => progress.bytes("downloading", bytes, total),
        Step::Unpacking(bytes) => progress.bytes("unpacking", bytes, total),
    };
    // So that gigabytes are not left half unpacked.
    let interrupts = Interrupts::catch();
    let installed = Environment::install(store, from, &show);
    progress.clear();
    interrupts.pass_on();
    let environment = installed?;
    progress.spin("preparing Python's modules".into());
    environment.precompile()?;
    try_out(&environment, store, progress)?;
    Ok(environment)
}
