//! `warpcamp setup`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use warpcamp_diagnostics::Finding;
use warpcamp_python::Pins;
use warpcamp_text::files::At;
use warpcamp_toolchain::{Bundle, Error, Part, Store, Toolchain};

use crate::devices;
use crate::health::Health;
use crate::progress::Progress;

#[derive(Args)]
pub struct Arguments {
    /// Install the files in this folder instead of downloading them
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Also the compiler for drivers before 580, for other machines that share the cache
    #[arg(long)]
    all: bool,
    /// Also Python with PyTorch and Triton, for scripts and the exercises in Python
    #[arg(long)]
    python: bool,
    /// Only print the addresses of the Python environment's files
    #[arg(long, requires = "python", conflicts_with_all = ["from", "all"])]
    list: bool,
}

pub fn run(arguments: &Arguments, progress: &Progress) -> Result<String> {
    if arguments.list {
        return Ok(Pins::get().urls().join("\n"));
    }
    let from = arguments.from.as_deref();
    let store = progress.store()?;
    store.tidy();
    for bundle in [Bundle::Nvrtc, Bundle::Nvcc] {
        store.provide(bundle, from)?;
    }
    if arguments.all || wants_cuda_12(&store, from)? {
        store.provide(Bundle::Nvrtc12, from)?;
    }
    discard_damaged_crates(&store, progress)?;

    progress.spin("trying the compilers".into());
    let (faults, advice): (Vec<_>, Vec<_>) =
        Health::of(&store).findings.into_iter().partition(Finding::is_error);
    progress.clear();
    let faults: Vec<_> = faults.into_iter().map(|fault| fault.message).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    for Finding { message, help, .. } in advice {
        progress.note(&format!("Note: {message} ({}).", help.unwrap_or_default()));
    }
    let mut ready = format!("NVIDIA's compiler is ready in {}.", store.root().display());
    if arguments.python {
        let environment = crate::python::set_up(&store, from, progress)?;
        ready += &format!(" So is {}: {}.", environment.python.display(), environment.versions());
    }
    Ok(ready + " Nothing needs the network now.")
}

/// This machine's GPU needs it, another has had it fetched, or the user has brought its wheels.
fn wants_cuda_12(store: &Store, from: Option<&Path>) -> Result<bool> {
    let bundle = Bundle::Nvrtc12;
    Ok(devices::detect(0).is_ok_and(|card| card.bundle() == bundle)
        || store.installed(bundle)?.is_some()
        || from.map(|folder| bundle.is_in(folder)).transpose()? == Some(true))
}

/// The next Rust program builds them again.
fn discard_damaged_crates(store: &Store, progress: &Progress) -> Result<()> {
    let toolchain = Toolchain::acquire(store, Bundle::Nvrtc)?;
    if toolchain.has_built_rust()
        && let Err(Error::Damaged { folder, .. }) = toolchain.require_working(Part::Rust)
    {
        std::fs::remove_dir_all(&folder).at("remove", &folder)?;
        progress.note(&format!("Removed {}, which was damaged.", folder.display()));
    }
    Ok(())
}
