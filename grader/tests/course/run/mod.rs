//! `warpcamp run`

mod building;
mod endings;
mod gaps;
mod mistakes;
mod projects;
mod textbook;
mod timelines;
mod waits;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use serde_json::Value;

use crate::program::{Outcome, run, warpcamp};

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

/// On the emulated A100, whatever GPU this machine has.
pub fn emulate(options: &str, file: &Path) -> Command {
    let mut command = warpcamp(format!("run --device emu:a100-40gb {options}").trim_end());
    command.arg(file);
    command
}

/// Runs it with `--report`, and then with the program's own arguments.
pub fn reported(command: &mut Command, arguments: &[&str]) -> (Outcome, Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    let outcome = run(command.arg("--report").arg(&path).arg("--").args(arguments));
    let text = std::fs::read(path).unwrap_or_else(|_| panic!("{}", outcome.stderr));
    (outcome, serde_json::from_slice(&text).unwrap())
}

/// A program whose argument chooses what it does.
pub struct Faulty {
    path: &'static str,
    compiled: Once,
}

static MISTAKES: Faulty = Faulty::new("faulty/mistakes.cu");

impl Faulty {
    pub const fn new(path: &'static str) -> Self {
        Self { path, compiled: Once::new() }
    }

    /// It is compiled once, however many tests start together.
    pub fn command(&self, options: &str) -> Command {
        let command = || emulate(options, &fixture(self.path));
        self.compiled.call_once(|| drop(run(command().args(["--", "none"]))));
        command()
    }

    /// The number of the line that ends in this comment.
    pub fn line_of(&self, mark: &str) -> usize {
        let text = std::fs::read_to_string(fixture(self.path)).unwrap();
        1 + text.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap()
    }

    /// The report's first finding has this kind, mentions `cause`, and starts at the marked line.
    #[track_caller]
    pub fn expect_finding(&self, report: &Value, kind: &str, cause: &str, mark: &str) {
        let finding = &report["findings"][0];
        assert!(
            finding["kind"] == kind && finding.to_string().contains(cause),
            "{mark}: {}",
            report["findings"]
        );
        assert_eq!(finding["locations"][0]["line"], self.line_of(mark), "{finding}");
    }
}

fn mistakes(options: &str) -> Command {
    MISTAKES.command(options)
}

fn line_of(mark: &str) -> usize {
    MISTAKES.line_of(mark)
}

#[track_caller]
fn expect_finding(report: &Value, kind: &str, cause: &str, mark: &str) {
    MISTAKES.expect_finding(report, kind, cause, mark);
}
