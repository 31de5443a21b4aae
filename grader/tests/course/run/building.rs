//! What is refused before the program starts.

use super::{emulate, fixture, reported};
use crate::program::run;

#[test]
fn what_we_lack_is_named_and_is_not_the_learners_fault() {
    let programs = [
        ("#include <cutensor.h>", "unsupported", "cuTENSOR"),
        ("#include <cudnn.h>\nvoid f() { cudnnRNNForward(); }", "unsupported", "`cudnnRNNForward`"),
        (
            "void* f() { cudaIpcCloseMemHandle(0); return 0; }",
            "unsupported",
            "`cudaIpcCloseMemHandle`",
        ),
        ("#include <cublas_v2.h>\nvoid f() { cublasZgemm(); }", "unsupported", "`cublasZgemm`"),
        (
            "#include <cusparse.h>\ncusparseSpSVDescr_t solve;",
            "unsupported",
            "`cusparseSpSVDescr_t`",
        ),
        ("__global__ void k() { cudaDeviceSynchronize(); }", "compile", "CUDA 12 removed"),
        ("int f() { return missing; }", "compile", "\"missing\" is undefined"),
        ("int g(); int f() { return g(); }", "compile", "`g()` is never defined"),
    ];
    for (text, kind, cause) in programs {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("my program (1).cu");
        std::fs::write(&file, format!("{text}\r\nint main() {{ __builtin_puts(\"ran\"); }}"))
            .unwrap();
        let (outcome, report) = reported(&mut emulate("", &file), &[]);
        let finding = &report["findings"][0];
        assert!(
            finding["kind"] == kind && finding["message"].as_str().unwrap().contains(cause),
            "{report}"
        );
        assert_eq!(finding["locations"][0]["file"], "my program (1).cu");
        assert_eq!((outcome.status, &*outcome.stdout), (if kind == "compile" { 1 } else { 2 }, ""));
    }
}

#[test]
#[ignore = "slow"]
fn a_driver_call_that_we_lack_is_named_before_the_program_starts() {
    let folder = tempfile::tempdir().unwrap();
    let [rust, c, built] = ["host.rs", "host.c", "host"].map(|name| folder.path().join(name));
    let call = "unsafe { cudarc::driver::sys::cuTexRefDestroy(0 as _) };";
    std::fs::write(&rust, format!("fn main() {{\nprintln!(\"ran\");\n{call}\n}}")).unwrap();
    std::fs::write(&c, "int cuTexRefDestroy(long); int main() { return cuTexRefDestroy(0); }")
        .unwrap();
    let mut compiler = std::process::Command::new("gcc");
    assert!(
        compiler.args(["-shared", "-fPIC", "-o"]).args([&built, &c]).status().unwrap().success()
    );
    for (file, place) in [(rust, "host.rs:3"), (built, "")] {
        let outcome = run(&mut emulate("", &file));
        assert_eq!((outcome.status, &*outcome.stdout), (2, ""), "{}", outcome.stderr);
        let says = |text| outcome.stderr.contains(text);
        assert!(says("`cuTexRefDestroy` is not supported") && says(place), "{}", outcome.stderr);
    }
}

#[test]
fn a_wrong_call_says_what_is_wrong() {
    let calls = [
        ("", "programs/absent.cu", "cannot read"),
        ("", "../Cargo.toml", "go after `--`"),
        ("", "programs/expect.h", "only headers"),
        ("-I absent", "programs/errors.cu", "no such folder"),
        ("--report errors.cu", "programs/errors.cu", "ends in .html or .json"),
        ("--inputs matmul", "programs/errors.cu", "not a program exercise"),
    ];
    for (options, file, cause) in calls {
        let outcome = run(&mut emulate(options, &fixture(file)));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
