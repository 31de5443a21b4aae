//! PyTorch on the emulator: `warpcamp run script.py`, and the exercises that are scripts.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::program::{check_file, edited, expect, run, warpcamp};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn emulate(options: &str) -> Command {
    let mut command = warpcamp(format!("run --device emu:a100-40gb {options}").trim_end());
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

fn mistake(name: &str) -> Command {
    let mut command = emulate("");
    command.arg(in_project("grader/tests/course/scripts/mistakes.py")).args(["--", name]);
    command
}

fn line_of(mistake: &str) -> usize {
    let is_marked = |line: &str| line.ends_with(&format!(" {mistake}"));
    1 + include_str!("mistakes.py").lines().position(is_marked).unwrap()
}

fn check_script(exercise: &str, text: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.py");
    fs::write(&file, text).unwrap();
    check_file(exercise, &file)
}

#[test]
#[ignore = "needs PyTorch"]
fn the_packages_own_tests_pass() {
    let outcome = run(emulate("--gpus 2 -m pytest -- -q").arg(in_project("python/tests")));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn a_wrong_python_or_option_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("hello.py");
    fs::write(&script, "print('hello')").unwrap();
    let outcome = run(emulate("").arg(&script).env("WARPCAMP_PYTHON", folder.path().join("none")));
    assert!(outcome.status == 2 && outcome.stderr.contains("cannot start"), "{}", outcome.stderr);

    let outcome = run(emulate("-O2").arg(&script));
    assert!(
        outcome.status == 2 && outcome.stderr.contains("not for a script"),
        "{}",
        outcome.stderr
    );
    let addresses = run(&mut warpcamp("setup --python --list")).stdout;
    assert!(addresses.contains("/pytorch-") && addresses.contains("/triton-"), "{addresses}");
}

#[test]
#[ignore = "needs PyTorch"]
fn operators_are_launches_that_are_marked_as_estimates() {
    let folder = tempfile::tempdir().unwrap();
    let script =
        "import torch\nx = torch.ones(8, device='cuda')\nfor _ in range(99):\n    x += 1\n";
    fs::write(folder.path().join("count.py"), script).unwrap();
    let options = "count.py --sanitize --profile --report report.json --trace trace.json";
    let outcome = run(emulate(options).current_dir(&folder));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    for words in ["aten::add", "estimated", "advice[idle]", "count.py:4"] {
        assert!(outcome.stderr.contains(words), "{words}: {}", outcome.stderr);
    }
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let report: Value = serde_json::from_str(&read("report.json")).unwrap();
    assert_eq!(report["kernels"].as_array().unwrap().len(), 100);
    assert_eq!(report["kernels"][1]["estimate"], true);
    assert!(report["timeline"]["busy"].as_f64().unwrap() < 0.3, "{report}");
    assert_eq!(read("trace.json").matches("kernel,estimate").count(), 100);
}

#[test]
#[ignore = "needs PyTorch"]
fn each_mistake_is_reported_at_its_line() {
    for (name, words) in [
        ("overrun", "error[out-of-bounds]"),
        ("streams", "two streams use"),
        ("recycled", "two streams use"),
        ("early", "the host uses"),
        ("exception", "cannot be multiplied"),
        ("crash", "device memory"),
    ] {
        let outcome = run(&mut mistake(name));
        let line = line_of(name);
        let places = [format!("mistakes.py:{line}"), format!("mistakes.py\", line {line}")];
        let said = &outcome.stderr;
        assert_eq!(outcome.status, 1, "{said}");
        assert!(said.contains(words) && places.iter().any(|it| said.contains(it)), "{said}");
        assert!(said.matches("error[").count() <= 1, "{said}");
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn ctrl_c_gives_pythons_traceback_and_leaves_nothing() {
    let temporary = tempfile::tempdir().unwrap();
    let mut command = mistake("endless");
    command.env("TMPDIR", temporary.path()).stdin(Stdio::null());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut sleeper = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut sleeper).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();

    let mut said = String::new();
    child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(said.contains("KeyboardInterrupt") && said.contains("in endless"), "{said}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
    assert!(!Path::new("/proc").join(sleeper.trim()).exists());
}

#[test]
#[ignore = "needs PyTorch"]
fn the_exported_layernorm_agrees_with_pytorchs() {
    let folder = tempfile::tempdir().unwrap();
    let mut export = warpcamp("export torch --solution --device emu:a100-40gb");
    assert_eq!(run(export.current_dir(&folder)).status, 0);
    let in_folder = |command: &mut Command| {
        let cache = warpcamp_toolchain::Store::locate().unwrap();
        command.env("WARPCAMP_CACHE", cache.root()).env("XDG_CACHE_HOME", folder.path());
        let outcome = run(command.current_dir(&folder));
        assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    };
    let printed = in_folder(&mut emulate("-m warpcamp_layernorm"));
    assert!(printed.contains("predicted") && !printed.contains("measured"), "{printed}");
    // A copy, so that it imports the package beside it.
    fs::copy(in_project("labs/ml/torch/test_package.py"), folder.path().join("tests.py")).unwrap();
    in_folder(&mut emulate("tests.py"));
}

#[test]
#[ignore = "needs PyTorch"]
fn an_operator_that_cuts_a_corner_fails() {
    let edit = |from, to| check_script("torch-op", &edited("torch-op", from, to));
    expect(
        &edit("swiglu_backward.register_fake(new_gradients)", ""),
        "wrong",
        "requirement",
        "opcheck",
    );
    let borrowed = "    y = gate * gate.sigmoid() * up\n    y = y.contiguous()\n";
    let report = edit("    launch(forward_kernel, [gate, up], [y])\n", borrowed);
    expect(&report, "wrong", "requirement", "PyTorch's own `aten::sigmoid`");
    expect(&edit("THREADS = 256", "THREADS = ("), "compile-error", "compile", "mine.py");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_training_loop_that_is_fast_and_wrong_fails() {
    let script = edited("torch-stalls", "loss.detach()", "loss.detach().cpu()");
    expect(&check_script("torch-stalls", &script), "wrong", "requirement", "run dry");
    let script = edited("capstone-torch", "tensor.zero_()", "pass");
    expect(&check_script("capstone-torch", &script), "wrong", "mismatch", "losses");
}
