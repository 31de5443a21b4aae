//! Answers in Triton, and Triton's kernels in a script.

use std::fs;

use serde_json::Value;

use crate::program::{check_text, edited, expect, report, run, warpcamp};

const IMPORTS: &str = "import torch\nimport triton\nimport triton.language as tl\n";

pub fn solution(exercise: &str) -> String {
    warpcamp::course::find(exercise).unwrap().solution(0)
}

/// The text of each line that the first finding points at.
fn lines_of<'a>(report: &Value, text: &'a str) -> Vec<&'a str> {
    let places =
        report["findings"][0]["locations"].as_array().unwrap_or_else(|| panic!("{report}"));
    let line = |place: &Value| {
        assert!(place["file"].as_str().unwrap().ends_with(".py"), "{report}");
        text.lines().nth(place["line"].as_u64().unwrap() as usize - 1).unwrap().trim()
    };
    places.iter().map(line).collect()
}

#[track_caller]
fn expect_at(exercise: &str, text: &str, [verdict, kind, cause]: [&str; 3], line: &str) {
    let report = check_text(exercise, text);
    expect(&report, verdict, kind, cause);
    assert!(lines_of(&report, text).first().is_some_and(|it| it.contains(line)), "{report}");
}

#[test]
#[ignore = "needs Python"]
fn a_triton_softmax_passes_softmax_with_its_costs_at_its_lines() {
    // As Windows' editors save it.
    let text = format!("\u{feff}{}", solution("triton-softmax").replace('\n', "\r\n"));
    let report = check_text("softmax", text);
    assert_eq!(report["verdict"], "passed", "{report}");
    assert_eq!(report["kernels"][0]["lines"][0]["file"], "mine.py", "{report}");
}

#[test]
#[ignore = "needs Python"]
fn a_missing_mask_is_reported_at_its_line() {
    let text = edited(
        "triton-add",
        "tl.store(c + offsets, total, mask=inside)",
        "tl.store(c + offsets, total)",
    );
    expect_at("vector-add", &text, ["faulty", "out-of-bounds", "`c`"], "tl.store(");
}

#[test]
#[ignore = "needs Python"]
fn a_load_is_reported_at_its_own_line() {
    let text = warpcamp::course::find("triton-add").unwrap().starter(0);
    expect_at("vector-add", &text, ["faulty", "out-of-bounds", "`a`"], "tl.load(");
}

#[test]
#[ignore = "needs Python"]
fn a_wrong_other_is_reported_at_its_line() {
    let text = edited("triton-softmax", "other=-float(\"inf\")", "other=0.0");
    let report = check_text("softmax", &text);
    expect(&report, "wrong", "mismatch", "y[");
    let lines = lines_of(&report, &text);
    assert!(lines.iter().any(|line| line.contains("other=0.0")), "{report}");
}

#[test]
#[ignore = "needs Python"]
fn a_race_between_programs_is_reported_at_its_lines() {
    let text = format!(
        "{IMPORTS}
@triton.jit
def add_up(n, x, total, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    own = tl.sum(tl.load(x + offsets, mask=offsets < n, other=0.0))
    tl.store(total, tl.load(total) + own)

def solve(n, x, total):
    add_up[(triton.cdiv(n, 256),)](n, x, total, BLOCK=256, num_warps=1)
"
    );
    expect_at("reduce", &text, ["faulty", "race", "block"], "tl.store(total");
}

/// PyTorch's block has room after the tensor, so a GPU would let this pass.
#[test]
#[ignore = "needs Python"]
fn an_overrun_inside_a_cached_block_is_reported_at_its_line() {
    let text = format!(
        "{IMPORTS}
@triton.jit
def clear(x):
    tl.store(x + tl.arange(0, 128), 0.0)

del_me = torch.empty(4096, device='cuda')
del del_me
clear[(1,)](torch.empty(100, device='cuda'))
torch.cuda.synchronize()
"
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("clear.py"), &text).unwrap();
    let outcome = run(warpcamp("run clear.py --device emu:a100-40gb").current_dir(&folder));
    assert_eq!(outcome.status, 1, "{}", outcome.stderr);
    crate::class::mentions(&outcome.stderr, &["error[out-of-bounds]", "clear.py:7"]);
}

#[test]
#[ignore = "needs Python"]
fn work_that_is_not_done_by_the_answers_kernels_is_wrong() {
    let solve = |body: &str| format!("{IMPORTS}def solve(n, a, b, c):\n    {body}\n");
    let by_operator = solve("torch.add(a, b, out=c)");
    expect_at("vector-add", &by_operator, ["wrong", "requirement", "aten::add"], "torch.add");
    let on_host = solve("c.copy_(a.cpu() + b.cpu())");
    expect_at("vector-add", &on_host, ["wrong", "requirement", "reads"], "a.cpu()");
    // The runtime judges it, whatever becomes of the package's own refusal.
    let unpatched =
        solve("import warpcamp.solve.operators as o; o._is_solving = False; c.copy_(a + b)");
    expect(&check_text("vector-add", unpatched), "wrong", "requirement", "results must come");
}

/// An autotuner's trials are not timed, so they must not be able to do the work.
#[test]
#[ignore = "needs Python"]
fn a_launch_that_poses_as_a_trial_changes_nothing() {
    let launch = "add[(triton.cdiv(n, BLOCK),)](n, a, b, c, BLOCK=BLOCK)";
    let posing = format!("triton.runtime.driver.active.get_benchmarker()(lambda: {launch})");
    let report = check_text("vector-add", edited("triton-add", launch, &posing));
    expect(&report, "wrong", "mismatch", "never written");
}

#[test]
#[ignore = "needs Python"]
fn each_mistake_in_the_file_has_its_verdict_and_its_line() {
    let mistake = |from, to| edited("triton-add", from, to);
    let in_kernel = mistake("tl.arange(0, BLOCK)", "tl.arange(0, 1000)");
    expect_at("triton-add", &in_kernel, ["compile-error", "compile", "power of 2"], "0, 1000");
    let in_syntax = mistake("offsets < n", "offsets < < n");
    expect_at("triton-add", &in_syntax, ["compile-error", "compile", "syntax"], "< < n");
    let in_signature = mistake("n: int, ", "");
    let needs = "def solve(n, a, b, c)";
    expect_at("triton-add", &in_signature, ["compile-error", "signature", needs], "def solve");
    let in_host_code = mistake("cdiv(n, BLOCK)", "cdiv(n, 0)");
    expect_at("triton-add", &in_host_code, ["faulty", "crash", "ZeroDivisionError"], "cdiv");
    let in_cuda = check_text("triton-add", solution("vector-add"));
    expect(&in_cuda, "compile-error", "compile", "answered in Python");
}

#[test]
#[ignore = "needs Python"]
fn an_autotuned_sum_needs_its_total_cleared_between_trials() {
    let text = |options: &str| {
        format!(
            "{IMPORTS}
@triton.autotune([triton.Config({{'BLOCK': size}}) for size in (128, 8192)], key=['n']{options})
@triton.jit
def add_up(n, x, total, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + offsets, mask=offsets < n, other=0.0)))

# A test that runs when the file is loaded may use PyTorch's operators.
assert torch.arange(4.0, device='cuda').sum() == 6

def solve(n, x, total):
    print(x.flatten()[:2])
    add_up[lambda meta: (triton.cdiv(n, meta['BLOCK']),)](n, x, total)
"
        )
    };
    expect(&check_text("reduce", text("")), "wrong", "mismatch", "sum");
    let right = check_text("reduce", text(", reset_to_zero=['total']"));
    assert_eq!(right["verdict"], "passed", "{right}");
}

#[test]
#[ignore = "needs Python"]
fn a_workspace_grades_the_answer_that_was_saved_last_and_loses_neither() {
    let folder = tempfile::tempdir().unwrap();
    let here = |arguments: &str| {
        let mut command = warpcamp(arguments);
        command.current_dir(&folder);
        command
    };
    assert_eq!(run(&mut here("init .")).status, 0);
    let file = |name| folder.path().join("exercises/fundamentals/vector-add").join(name);
    let verdict = || report(&mut here("check vector-add"))["verdict"].clone();

    fs::write(file("vector-add.py"), "import numpy\n").unwrap();
    assert_ne!(verdict(), "compile-error");
    fs::write(file("vector-add.py"), solution("triton-add")).unwrap();
    assert_eq!(verdict(), "passed");
    fs::write(file("vector-add.cu"), "// unfinished\nint x = ;\n").unwrap();
    assert_eq!(verdict(), "compile-error");

    fs::remove_file(file("vector-add.py")).unwrap();
    assert_eq!(run(&mut here("restore vector-add")).status, 0);
    assert_eq!(fs::read_to_string(file("vector-add.py")).unwrap(), solution("triton-add"));
    assert!(fs::read_to_string(file("vector-add.cu")).unwrap().contains("unfinished"));
    assert_eq!(run(&mut here("reset vector-add")).status, 0);
    assert!(!file("vector-add.py").exists());
    assert_eq!(folder.path().join(".warpcamp/backups").read_dir().unwrap().count(), 2);
}

/// `cargo xtask test --all` makes the environment.
#[test]
#[ignore = "needs Numba"]
fn numba_and_cuda_python_run_and_cupy_is_refused() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let script = |path: &std::path::Path| {
        let mut command = warpcamp("run --device emu:a100-40gb");
        run(command.arg(path).env("WARPCAMP_PYTHON", root.join("../target/tools/numba/bin/python")))
    };
    let outcome = script(&root.join("tests/course/triton/other_libraries.py"));
    assert_eq!((outcome.status, &*outcome.stdout), (1, "eightfold: True\n"), "{}", outcome.stderr);
    crate::class::mentions(&outcome.stderr, &["error[out-of-bounds]", "x[cuda.grid(1)] *= 2"]);
    crate::class::mentions(&outcome.stderr, &["`twice` is launched here"]);
    assert!(!outcome.stderr.contains("[unsupported]"), "{}", outcome.stderr);

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cupy.py"), "").unwrap();
    fs::write(folder.path().join("main.py"), "import cupy\n").unwrap();
    let outcome = script(&folder.path().join("main.py"));
    crate::class::mentions(&outcome.stderr, &["CuPy cannot run", "cuGetExportTable"]);
}

#[test]
#[ignore = "needs Numba"]
fn numbas_ufuncs_follow_their_streams_and_events() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let script = |argument: &str| {
        let mut command = warpcamp("run --sanitize --device emu:a100-40gb");
        command.arg(root.join("tests/course/triton/numba_streams.py")).args(["--", argument]);
        run(command.env("WARPCAMP_PYTHON", root.join("../target/tools/numba/bin/python")))
    };
    let ordered = script("ordered");
    assert_eq!((ordered.status, &*ordered.stdout), (0, "[4.0, 7.0] True\n"), "{}", ordered.stderr);
    // Numba leaves its arrays to the end of the process, which is no leak of the script's.
    assert!(!ordered.stderr.contains("advice["), "{}", ordered.stderr);
    assert!(!ordered.stderr.contains("DebugInfoWarning"), "{}", ordered.stderr);
    crate::class::mentions(&script("race").stderr, &["error[race]", "two streams use"]);
}
