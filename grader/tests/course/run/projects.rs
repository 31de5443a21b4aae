//! `warpcamp nvcc`, under a project's own build; and nvcc's options after `warpcamp run`.

use std::path::Path;
use std::process::Command;

use super::{emulate, fixture, reported};
use crate::program::{Outcome, run, warpcamp};

/// Runs a shell's line in `folder`, with the stand-in toolkit on the PATH.
fn shell(folder: &Path, line: &str) -> Outcome {
    let toolkit = run(&mut warpcamp("nvcc --toolkit")).stdout;
    let path = format!("{}/bin:{}", toolkit.trim_end(), std::env::var("PATH").unwrap());
    run(Command::new("sh").args(["-c", line]).current_dir(folder).env("PATH", path))
}

#[track_caller]
fn succeeds(outcome: Outcome) -> String {
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
    outcome.stdout
}

/// Builds a copy of the project, and gives its folder.
fn built_with(line: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    succeeds(run(Command::new("cp").arg("-r").arg(fixture("project/.")).arg(folder.path())));
    let build = shell(folder.path(), line);
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    succeeds(build);
    folder
}

#[test]
#[ignore = "needs Make"]
fn a_makefile_builds_unchanged_and_findings_have_their_lines() {
    let folder = built_with("make");
    let powers = || {
        let mut command = warpcamp("run ./powers");
        command.current_dir(&folder);
        command
    };
    assert_eq!(succeeds(run(powers().args(["--", "3"]))), "16 81 625\n");
    let by_itself = shell(folder.path(), "./powers 2");
    assert_eq!((&*by_itself.stdout, &*by_itself.stderr), ("16 81 5\n", ""));

    let (outcome, report) = reported(&mut powers(), &["4"]);
    let finding = &report["findings"][0];
    let places = finding["locations"].as_array().unwrap().iter();
    let places: Vec<_> = places.map(|it| format!("{}:{}", it["file"], it["line"])).collect();
    let right = [r#""src/kernels.cu":6"#, r#""src/kernels.cu":10"#, r#""src/main.cpp":12"#];
    assert_eq!(places, right, "{}", outcome.stderr);
    assert!(outcome.status == 1 && finding["message"].as_str().unwrap().contains("powers"));
}

#[test]
#[ignore = "needs CMake"]
fn a_cmake_project_builds_unchanged() {
    let folder = built_with("cmake -B build && cmake --build build");
    let printed = succeeds(run(emulate("", &folder.path().join("build/powers")).args(["--", "3"])));
    assert_eq!(printed, "16 81 625\n");
}

const LOADER: &str = r#"#include <cuda.h>
#include <stdio.h>
#ifdef __CUDACC__
extern "C" __global__ void tell(int* architecture) {
#ifdef __CUDA_ARCH__
  *architecture = __CUDA_ARCH__;
#endif
}
#else
int main(int, char** arguments) {
  CUcontext context;
  CUmodule module;
  CUfunction tell;
  CUdeviceptr memory;
  int architecture = 0;
  void* pointer = &memory;
  CUresult status = cuInit(0);
  if (!status) status = cuCtxCreate(&context, nullptr, 0, 0);
  if (!status) status = cuModuleLoad(&module, arguments[1]);
  if (!status) status = cuModuleGetFunction(&tell, module, "tell");
  if (!status) status = cuMemAlloc(&memory, 4);
  if (!status) status = cuLaunchKernel(tell, 1, 1, 1, 1, 1, 1, 0, nullptr, &pointer, nullptr);
  if (!status) status = cuMemcpyDtoH(&architecture, memory, 4);
  printf("%d %d", status, architecture);
}
#endif"#;

#[test]
#[ignore = "slow"]
fn a_fatbin_gives_the_newest_code_that_the_gpu_can_run() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("load.cpp"), LOADER).unwrap();
    let two = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
    let line = format!(
        "nvcc load.cpp -lcuda -o load && nvcc -x cu -fatbin {two} load.cpp -o zstd && \
         nvcc -x cu -fatbin -compress-mode=speed load.cpp -o lz4 && head -c 90 zstd > cut"
    );
    succeeds(shell(folder.path(), &line));
    let cases = [
        ("a100-40gb", "lz4", "0 750"),
        ("a10", "zstd", "0 800"),
        ("h100", "zstd", "0 900"),
        ("t4", "zstd", "209 0"),
        ("h100", "cut", "200 0"),
    ];
    for (gpu, file, printed) in cases {
        let mut command = warpcamp(&format!("run --device emu:{gpu} ./load -- {file}"));
        assert_eq!(succeeds(run(command.current_dir(&folder))), printed, "{file} on {gpu}");
    }
}

#[test]
#[ignore = "slow"]
fn an_executable_keeps_its_architecture_its_registers_and_its_default_stream() {
    let folder = tempfile::tempdir().unwrap();
    let text = "#include <stdio.h>
        __global__ void hold(volatile float* x) {
          float kept[64];
          for (int i = 0; i < 64; i++) kept[i] = x[i];
          for (int i = 0; i < 64; i++) x[i] = kept[63 - i];
        }
        int main() {
          cudaFuncAttributes about;
          cudaFuncGetAttributes(&about, hold);
          const int refusal = cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal);
          printf(\"%d %d %d\", about.binaryVersion, about.numRegs, refusal);
        }";
    std::fs::write(folder.path().join("a.cu"), text).unwrap();
    let line = "nvcc -arch=sm_90 -maxrregcount 40 --default-stream per-thread a.cu && ./a.out";
    assert_eq!(succeeds(shell(folder.path(), line)), "90 40 0");
    let refused = run(&mut emulate("", &folder.path().join("a.out")));
    assert!(refused.status == 2 && refused.stderr.contains("need sm_90"), "{}", refused.stderr);
}

#[test]
fn run_takes_the_options_that_people_paste() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.cu");
    let text = "#include <stdio.h>\n#include <resolv.h>\n\
                int main() { printf(\"%ld %d %d\", __cplusplus, N, ns_get16((u_char*)\"\\1\\2\")); }";
    std::fs::write(&file, text).unwrap();
    let pasted = "-O3 -arch=sm_70 -gencode arch=compute_80,code=sm_80 -std=c++17 -lineinfo -m64 \
                  -Xcompiler -DN=4 -use_fast_math -lcublas -lcudart -lresolv -rdc=true -o a";
    assert_eq!(succeeds(run(&mut emulate(pasted, &file))), "201703 4 258");

    let refusals = [("-c", "warpcamp nvcc"), ("-std=c99", "c++17"), ("-arch=ampere", "sm_80")];
    for (option, advice) in refusals {
        let outcome = run(&mut emulate(option, &file));
        assert!(outcome.status == 2 && outcome.stderr.contains(advice), "{}", outcome.stderr);
    }
}
