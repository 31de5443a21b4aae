//! Programs that check themselves. None may draw an error from the sanitizer either.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{emulate, fixture};
use crate::program::run;

/// What these test is how a file is built, or would change how the others in it are run.
const BUILT_ALONE: [&str; 8] = [
    "children",
    "device-copies",
    "device-heap",
    "run-time-compilation",
    "monte-carlo",
    "old-names",
    "symbols",
    "thrust-and-cub",
];

/// One source that holds each of these programs, and runs the one that its argument names.
/// nvcc spends most of its time on a small program in CUDA's headers.
fn combined<'a>(programs: impl Iterator<Item = &'a (String, String)>) -> String {
    let mut includes = String::new();
    let mut bodies = String::new();
    let mut calls = String::new();
    for (name, text) in programs {
        let space = format!("program_{}", name.replace('-', "_"));
        bodies += &format!("namespace {space} {{\n#line 1 \"{name}.cu\"\n");
        for line in text.lines() {
            match line.starts_with("#include") {
                true => includes += &format!("{line}\n"),
                false => bodies += &line.replace("int main()", "void run()"),
            }
            bodies += "\n";
        }
        bodies += "}\n";
        calls += &format!("if (strcmp(arguments[1], \"{name}\") == 0) {space}::run();\n");
    }
    format!("#include <string.h>\n{includes}{bodies}int main(int, char** arguments) {{\n{calls}}}")
}

#[test]
#[ignore = "slow"]
fn every_program_passes() {
    let files = fixture("programs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".cu")?;
        Some((name.to_owned(), std::fs::read_to_string(&path).unwrap()))
    };
    let programs: Vec<_> = files.filter_map(read).collect::<BTreeSet<_>>().into_iter().collect();
    assert!(programs.len() >= 30);
    let (alone, together): (Vec<_>, Vec<_>) =
        programs.iter().partition(|(name, _)| BUILT_ALONE.contains(&&**name));
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(fixture("programs/expect.h"), folder.path().join("expect.h")).unwrap();
    let all = folder.path().join("combined.cu");
    std::fs::write(&all, combined(together.iter().copied())).unwrap();

    let passes = |(name, text): &(String, String), file: &Path| {
        let gpus = if text.contains("It needs --gpus") { 4 } else { 1 };
        let outcome = run(emulate(&format!("--sanitize --gpus {gpus}"), file).args(["--", name]));
        let ending = (outcome.status, &*outcome.stdout);
        assert_eq!(ending, (0, "PASSED\n"), "{name}: {}", outcome.stderr);
        let is_outdated = ["old-names", "thrust-and-cub"].contains(&&**name);
        assert_eq!(outcome.stderr.contains("CUDA 13 refuses this"), is_outdated, "{name}");
    };
    rayon::join(
        || together.iter().for_each(|program| passes(program, &all)),
        || {
            alone
                .par_iter()
                .for_each(|one| passes(one, &fixture(&format!("programs/{}.cu", one.0))))
        },
    );
}

#[test]
fn files_in_three_languages_are_linked_and_get_their_options() {
    let mut command =
        emulate("-DANSWER=6*7 -O2 --use_fast_math", &fixture("programs/several-files/main.cpp"));
    let others = ["plain.c", "kernel.cu", "triple.cu"];
    command.args(others.map(|name| fixture("programs/several-files").join(name)));
    let outcome = run(command.arg("-I").arg(fixture("programs")).args(["--", "10"]));
    assert_eq!((outcome.status, &*outcome.stdout), (0, "PASSED\n"), "{}", outcome.stderr);
}

#[test]
fn the_manual_lists_exactly_the_calls_that_there_are() {
    let manual = std::fs::read_to_string(fixture("../../docs/runtime-api.md")).unwrap();
    let (_, list) = manual.split_once("## Every call").unwrap();
    let listed: BTreeSet<_> = list.split('`').skip(1).step_by(2).collect();
    let supported = warpcamp_runtime::supported_calls();
    let differences: Vec<_> = supported.symmetric_difference(&listed).collect();
    assert!(differences.is_empty(), "{differences:?}");
}

/// Under the sanitizer, every round of such a loop is emulated.
#[test]
fn a_timing_loop_whose_rounds_are_skipped_ends_as_if_they_had_run() {
    let outcome = run(&mut emulate("", &fixture("programs/timing-loop.cu")));
    assert_eq!((outcome.status, &*outcome.stdout), (0, "PASSED\n"), "{}", outcome.stderr);
}
