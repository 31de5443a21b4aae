//! The math libraries. This file has cuBLAS and cuSPARSE.

mod cufft_cudnn;
mod exercises;

use crate::cards::MockCard;
use crate::program::{run, warpcamp};
use crate::run::{Faulty, emulate, fixture, reported};

static MISTAKES: Faulty = Faulty::new("faulty/libraries.cu");

#[test]
#[ignore = "needs PyTorch"]
fn the_routines_agree_with_pytorch() {
    let mut command = warpcamp("run --device emu:a100-40gb --sanitize -m pytest");
    command.args(["--", "-q", "-p", "no:cacheprovider"]).env("PYTHONDONTWRITEBYTECODE", "1");
    for library in ["cublas", "cublas_lt", "cudnn", "cufft", "cusparse"] {
        command.arg(fixture(&format!("course/libraries/test_{library}.py")));
    }
    let outcome = run(&mut command);
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn a_routines_arrays_are_under_the_sanitizer() {
    let mistakes = [
        ("overrun", "out-of-bounds", "`d_a`, which has 64 bytes: A needs 76", "gemm"),
        ("host-pointer", "out-of-bounds", "the host's memory for B", "gemm"),
        ("pointer-mode", "out-of-bounds", "the host's memory for alpha", "gemm"),
        ("freed", "out-of-bounds", "`d_c`, which has been freed", "gemm"),
        ("other-gpu", "out-of-bounds", "on GPU 1 uses `d_a`, which is on GPU 0", "gemm"),
        ("unwritten", "uninitialised", "cublasSgemm reads byte 0 of `d_c`", "gemm"),
        ("in-place", "race", "writes C over A", "gemm"),
        ("two-streams", "race", "two streams use `d_c`", "gemm"),
        ("no-stride", "race", "parts of C more than once", "batch"),
        ("column", "out-of-bounds", "finds 2 in csrColInd[1], where it needs 0 to 1", "spmv"),
        ("wide-indices", "out-of-bounds", "finds 1 in csrRowOffsets[2], where it needs 2", "spmv"),
        ("workspace", "out-of-bounds", "externalBuffer needs 4", "spmv"),
        ("unsorted", "api", "cooRowInd in ascending order", "spmv"),
    ];
    for (mistake, kind, cause, mark) in mistakes {
        let (outcome, report) = reported(&mut MISTAKES.command("--sanitize --gpus 2"), &[mistake]);
        assert_eq!(outcome.status, 1, "{mistake}");
        MISTAKES.expect_finding(&report, kind, cause, mark);
    }
}

/// Without the sanitizer, a repeated call is not computed again.
#[test]
fn a_routines_time_is_marked_as_an_estimate() {
    let (outcome, report) = reported(&mut emulate("", &fixture("programs/cublas-streams.cu")), &[]);
    assert_eq!((outcome.status, &*outcome.stdout), (0, "PASSED\n"), "{}", outcome.stderr);
    let kernels = report["kernels"].as_array().unwrap();
    assert!(kernels.len() > 10 && kernels.iter().all(|kernel| kernel["estimate"] == true));
    for words in ["routines are only estimated", "cublasGemmEx: its matrices are aligned to only 2"]
    {
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}

#[test]
#[ignore = "slow"]
fn on_a_card_the_real_library_is_linked_by_its_versioned_name() {
    let card = MockCard::new("h100");
    let text = "#include <cublas_v2.h>\n#include <cstdio>\nint main() {
        cublasHandle_t handle; cublasCreate(&handle); printf(\"%p\", handle); }";
    let file = card.write("handle.cu", text);
    std::fs::create_dir(card.path("lib64")).unwrap();
    std::fs::copy(warpcamp_mock_driver::built(), card.path("lib64/libcublas.so.13")).unwrap();
    let outcome = run(card.command("run").arg(file));
    // That is the mock's handle.
    assert_eq!((outcome.status, &*outcome.stdout), (0, "0x1"), "{}", outcome.stderr);
}
