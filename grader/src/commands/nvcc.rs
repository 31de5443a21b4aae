//! `warpcamp nvcc`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};
use clap::Args;
use warpcamp_toolchain::{Bundle, Toolchain};

use crate::Status;
use crate::progress::Progress;

#[derive(Args)]
pub struct Nvcc {
    /// Print the folder that stands in for the CUDA toolkit. With its `bin` on the PATH, Make and
    /// CMake find this command as `nvcc`
    #[arg(long, exclusive = true)]
    toolkit: bool,
    /// nvcc's own, which `warpcamp nvcc -- --help` lists
    #[arg(value_name = "ARGS", allow_hyphen_values = true, trailing_var_arg = true)]
    #[arg(required_unless_present = "toolkit")]
    arguments: Vec<OsString>,
}

/// nvcc takes this process's place, so its output and its status are its own.
pub fn run(
    Nvcc { toolkit: prints_folder, arguments }: Nvcc,
    progress: &Progress,
) -> Result<Status> {
    let toolchain = Toolchain::acquire(&progress.store()?, Bundle::Nvrtc)?;
    let program = std::env::current_exe().context("cannot find warpcamp's own file")?;
    let toolkit = warpcamp_runtime::emulator_toolkit(&toolchain, &program)?;
    progress.clear();
    if prints_folder {
        super::print(&toolkit.root().display().to_string())?;
        return Ok(Status::Passed);
    }
    Err(toolkit.nvcc(arguments)?.exec()).context("cannot start nvcc")
}
