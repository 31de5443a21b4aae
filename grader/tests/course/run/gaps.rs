//! A program that asks, as it runs, for something that the emulator lacks.

use super::{emulate, reported};

const PROGRAM: &str = r#"#include <cuda.h>
#include <stdio.h>

int main(int, char** arguments) {
  CUresult (*create)() = nullptr;
  cuGetProcAddress("cuMemCreate", (void**)&create, CUDA_VERSION, 0, nullptr);
  switch (arguments[1][0]) {
    case 'c': return create();
    case 'g': return 3;
    case 'l': cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, (void**)arguments);
  }
  puts("done");
}"#;

#[test]
fn a_gap_is_advice_unless_the_program_fails_or_would_lose_work() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("probe.cu");
    std::fs::write(&file, PROGRAM).unwrap();
    let cases = [
        ("manage without", 0, "done\n", "advice", "`cuMemCreate`"),
        ("call it", 2, "", "error", "segmentation fault"),
        ("give up", 2, "", "error", "`cuMemCreate`"),
        ("launch with packed arguments", 2, "", "error", "through `extra` is not supported"),
    ];
    for (action, status, printed, severity, cause) in cases {
        let (outcome, report) = reported(&mut emulate("", &file), &[action]);
        assert_eq!((outcome.status, &*outcome.stdout), (status, printed), "{}", outcome.stderr);
        let first = &report["findings"][0];
        assert!(first["kind"] == "unsupported" && first["severity"] == severity, "{report}");
        assert_eq!(first["locations"][0]["line"], 6);
        assert!(outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
