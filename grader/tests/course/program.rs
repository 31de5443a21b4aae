//! Runs the program.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use warpcamp_exercise::Language;

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// `arguments` are split at spaces.
pub fn warpcamp(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpcamp"));
    command.args(arguments.split(' '));
    command
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// `warpcamp check` on the emulated A100, whatever GPU this machine has.
pub fn check(arguments: &str) -> Command {
    warpcamp(&format!("check {arguments} --device emu:a100-40gb"))
}

/// The one report, after checking that the exit status goes with its verdict.
pub fn report(command: &mut Command) -> Value {
    let outcome = run(command.arg("--json"));
    let report: Value =
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr));
    let status = match report["verdict"].as_str().unwrap() {
        "passed" => 0,
        "unsupported" | "inconclusive" => 2,
        _ => 1,
    };
    assert_eq!(outcome.status, status, "{report}");
    report
}

pub fn check_file(exercise: &str, file: &Path) -> Value {
    report(check(exercise).arg("--file").arg(file))
}

pub fn check_text(exercise: &str, text: impl AsRef<[u8]>) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let language = Language::of_text(&String::from_utf8_lossy(text.as_ref()));
    let file =
        folder.path().join("mine").with_extension(language.map_or("cu", Language::extension));
    std::fs::write(&file, text).unwrap();
    check_file(exercise, &file)
}

/// The exercise's solution, with one change.
#[track_caller]
pub fn edited(exercise: &str, from: &str, to: &str) -> String {
    let solution = warpcamp::course::find(exercise).unwrap().solution(0);
    assert_eq!(solution.matches(from).count(), 1, "`{from}` in the solution of {exercise}");
    solution.replace(from, to)
}

/// The report has this verdict, and its first finding has this kind and mentions `cause`.
#[track_caller]
pub fn expect(report: &Value, verdict: &str, kind: &str, cause: &str) {
    let finding = &report["findings"][0];
    assert!(
        report["verdict"] == verdict
            && finding["kind"] == kind
            && finding.to_string().contains(cause),
        "{report}"
    );
}
