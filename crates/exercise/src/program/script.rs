//! A program that is a Python script. `python/warpcamp/graded.py` starts it.

use std::path::Path;
use std::time::Duration;

use warpcamp_process::ScratchFolder;
use warpcamp_python::Environment;
use warpcamp_runtime::{Limits, Program};
use warpcamp_toolchain::Source;

use crate::attempt::{CheckError, Machine};
use crate::host;
use crate::stop::Step;

/// Importing PyTorch and compiling with it take long, and make no CUDA call.
pub(super) const LIMITS: Limits = Limits { host_loop: Duration::from_secs(120), ..host::LIMITS };

/// With the folder that has its file, which must be kept for as long as it is to be run.
pub(super) fn prepare(
    machine: &dyn Machine,
    source: &Source,
    harness: Option<&str>,
) -> Step<(Program, ScratchFolder)> {
    let ours = |error: &dyn std::error::Error| CheckError::Device(error.to_string());
    let environment = Environment::require(&machine.store()?).map_err(|error| ours(&error))?;
    let folder = ScratchFolder::new().map_err(|error| ours(&error))?;
    let path = folder.path().join(Path::new(&source.name).with_extension("py"));
    std::fs::write(&path, &source.text).map_err(|error| ours(&error))?;

    let mut arguments = vec!["-m".into(), "warpcamp.graded".into(), path.into()];
    arguments.extend(harness.map(Into::into));
    let (toolchain, _) = warpcamp_launch::Device::target(machine.emulator()?);
    let program = environment.program(toolchain, arguments).map_err(|error| ours(&error))?;
    Ok((program, folder))
}
