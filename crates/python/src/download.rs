//! Fetches the pinned files.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use walkdir::WalkDir;
use warpcamp_text::files::At;

use crate::error::Error;
use crate::pins::{Archive, Pins};

const TIME_LIMIT: Duration = Duration::from_secs(6 * 3600);

fn url(package: &Archive) -> String {
    // Conda's own setting for a mirror.
    let host = env::var("CONDA_CHANNEL_ALIAS").unwrap_or("https://conda.anaconda.org".into());
    format!("{}/conda-forge/{}", host.trim_end_matches('/'), package.file)
}

impl Pins {
    /// Where each file is, for a user who fetches them by hand.
    pub fn urls(&self) -> Vec<String> {
        let wheel = self.wheel.name();
        let tag = wheel.split('-').nth(2).unwrap_or_default();
        let wheel = format!("https://files.pythonhosted.org/packages/{tag}/t/triton/{wheel}");
        self.packages.iter().map(url).chain([wheel]).collect()
    }
}

/// `progress` gets the bytes that `folder` has so far.
pub(crate) fn packages(pins: &Pins, folder: &Path, progress: &dyn Fn(u64)) -> Result<(), Error> {
    // The one that warpcamp's own wheel went into need not be on the PATH.
    let beside_us = env::current_exe().map(|program| program.with_file_name("python3"));
    let python = beside_us.ok().filter(|python| python.is_file()).unwrap_or("python3".into());
    let mut command = Command::new(python);
    command.args(["-I", "-c", include_str!("download.py")]).arg(folder);
    command.args(pins.packages.iter().map(url));
    run(command, folder, progress)
}

/// With the pip of `python`, which is the environment's own, and so with the user's index.
pub(crate) fn wheel(
    pins: &Pins,
    python: &Path,
    folder: &Path,
    progress: &dyn Fn(u64),
) -> Result<(), Error> {
    let scratch = folder.join("pip");
    fs::create_dir_all(&scratch).at("create", &scratch)?;
    let mut command = Command::new(python);
    command.args(["-I", "-B", "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]);
    command.args(["--no-input", "--no-cache-dir", "--disable-pip-version-check", "--retries=2"]);
    command.arg(format!("triton=={}", pins.triton)).arg("--dest").arg(folder);
    // pip shows no progress to a pipe, so we watch its temporary files grow.
    command.env("TMPDIR", &scratch);
    run(command, folder, progress)
}

fn run(command: Command, folder: &Path, progress: &dyn Fn(u64)) -> Result<(), Error> {
    let program = Path::new(command.get_program()).to_owned();
    let report = || {
        let files =
            WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
        progress(files.filter(|file| file.is_file()).map(|file| file.len()).sum());
    };
    let output = warpcamp_process::run_with_progress(command, TIME_LIMIT, &report);
    let reason = match output.at("run", &program)? {
        Some(output) if output.is_success => return Ok(()),
        Some(output) => output.stderr.trim().lines().last().unwrap_or_default().to_owned(),
        None => "it did not finish".into(),
    };
    Err(Error::Fetch { reason })
}
