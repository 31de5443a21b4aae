//! A program that asks, as it runs, for something that the emulator lacks.

use super::{emulate, reported};

const PROGRAM: &str = r#"#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
int main(int, char** arguments) {
  CUresult (*create)() = nullptr;
  cuGetProcAddress("cuMulticastCreate", (void**)&create, CUDA_VERSION, 0, nullptr);
  switch (arguments[1][0]) {
    case 'c': return create();
    case 'g': return 3;
    case 'l': create = (CUresult (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuTexRefCreate");
              create();
  }
  puts("done");
}"#;

#[test]
fn a_gap_is_advice_unless_the_program_fails_or_would_lose_work() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("probe.cu");
    std::fs::write(&file, PROGRAM).unwrap();
    let cases = [
        ("manage without", 0, "done\n", "advice", "`cuMulticastCreate`"),
        ("call it", 2, "", "error", "segmentation fault"),
        ("give up", 2, "", "error", "`cuMulticastCreate`"),
        ("look one up by name, and call it", 2, "", "error", "`cuTexRefCreate` is not supported"),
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
