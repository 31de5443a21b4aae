//! Everything that must pass, in two tiers.
//!
//! The quick tier is the tests without `#[ignore]`, and needs no system package. `--all` installs
//! the packages, and runs the ignored tests too.

use std::thread;

use anyhow::Result;

use crate::command::{cargo, cargo_command, execute};
use crate::{dist, format, install, lint};

#[derive(clap::Args)]
pub struct Arguments {
    /// Also run the slow tests, and install system packages (as root) for those that need them
    #[arg(long)]
    all: bool,
}

pub fn run(&Arguments { all }: &Arguments) -> Result<()> {
    install::rust_components()?;
    let mut left_out =
        beside(|| lint_all_but_the_workspace(all), || cargo("test --locked --workspace --no-run"))?;
    beside(if all { install::python_environment } else { install::cuda_compiler }, lint::rust)?;

    // Some tests mostly wait, for a terminal, a browser or Slurm.
    let threads = thread::available_parallelism()?.get() + 2;
    let mut tests = cargo_command("test --locked --workspace --no-fail-fast --");
    tests.arg(format!("--test-threads={threads}"));
    tests.env("TZDIR", install::python_packages()?.join("tzdata/zoneinfo"));
    if all {
        execute(tests.arg("--include-ignored"))?;
        return dist::rehearse();
    }
    execute(&mut tests)?;

    left_out.insert(0, "the tests that are marked `ignored` above, each with its reason");
    eprintln!("The quick tier passed. It left out:");
    left_out.iter().for_each(|what| eprintln!("  - {what}"));
    eprintln!("`cargo xtask test --all` runs them.");
    Ok(())
}

/// Runs a job that mostly waits for downloads beside one that keeps the processor busy.
fn beside<T: Send>(
    waiting: impl FnOnce() -> Result<T> + Send,
    busy: impl FnOnce() -> Result<()>,
) -> Result<T> {
    thread::scope(|scope| {
        let waiting = scope.spawn(waiting);
        busy()?;
        waiting.join().expect("a job does not panic")
    })
}

/// Gives the linters that it left out.
fn lint_all_but_the_workspace(all: bool) -> Result<Vec<&'static str>> {
    let mut left_out = Vec::new();
    if all {
        install::system_packages()?;
        install::numba()?;
    }
    format::check()?;
    lint::python()?;
    if install::is_installed("npm") {
        lint::javascript()?;
    } else {
        left_out.push("ESLint and TypeScript, since npm is not installed");
    }
    if install::is_installed("shellcheck") {
        lint::shell()?;
    } else {
        left_out.push("ShellCheck, which is not installed");
    }
    if all {
        lint::workflows()?;
        lint::cust_example()?;
    } else {
        left_out.push("actionlint, which needs micromamba");
        left_out.push("clippy on the cust example, whose dependencies are slow to build");
    }
    Ok(left_out)
}
