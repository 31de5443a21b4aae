//! Every solution builds with each compiler that we pin, for the oldest or the newest card that
//! meets it. The ladder has built them all for the A100.

use std::sync::Arc;

use warpcamp::course;
use warpcamp_exercise::KernelTask;
use warpcamp_model::Gpu;
use warpcamp_runtime::{Backend, HEADERS, Program, Recipe};
use warpcamp_toolchain::{Bundle, Source, Store, Toolchain};

fn toolchain(bundle: Bundle) -> Arc<Toolchain> {
    Arc::new(Toolchain::acquire(&Store::locate().unwrap(), bundle).unwrap())
}

#[track_caller]
fn expect_to_compile(toolchain: &Toolchain, sm: u32, name: &str, text: String) {
    let headers = HEADERS.iter().copied().filter(|header| header.name.ends_with(".cuh")).collect();
    let compilation =
        toolchain.compile(&Source { headers, ..Source::new(name, text) }, sm).unwrap();
    assert!(compilation.binary.is_some(), "{name} for sm_{sm}: {:?}", compilation.diagnostics);
}

fn compile_kernels(bundle: Bundle, sm: u32, appendix: &str) {
    let toolchain = toolchain(bundle);
    let gpu = Gpu { sm, ..Gpu::named("t4").unwrap() };
    // Any other is not compiled for such a card.
    let is_for_it = |task: &KernelTask| task.extension == "cu" && task.generation.fits(&gpu);
    for exercise in course::exercises().filter(|one| one.kernel_task().is_some_and(is_for_it)) {
        expect_to_compile(&toolchain, sm, &exercise.file_name(), exercise.solution(0) + appendix);
    }
}

#[test]
#[ignore = "slow"]
fn kernels_build_with_nvrtc_12_for_volta() {
    compile_kernels(Bundle::Nvrtc12, 70, "");
}

#[test]
#[ignore = "slow"]
fn kernels_build_with_nvrtc_13_for_blackwell() {
    compile_kernels(Bundle::Nvrtc, 120, "");
}

#[test]
#[ignore = "slow"]
fn kernels_build_with_nvcc_for_turing() {
    // NVRTC lacks this header, which sends the file to nvcc.
    compile_kernels(Bundle::Nvrtc, 75, "\n#include <errno.h>\n");
}

#[test]
#[ignore = "slow"]
fn programs_build_with_nvcc_for_blackwell() {
    let toolchain = toolchain(Bundle::Nvrtc);
    let is_cuda = |task: &warpcamp_exercise::ProgramTask| task.extension == "cu";
    for exercise in course::exercises().filter(|one| one.program_task().is_some_and(is_cuda)) {
        let sources = vec![Source::new(&exercise.file_name(), exercise.solution(0))];
        let recipe = Recipe { sources, ..Recipe::default() };
        let build = Program::build(&toolchain, Backend::Emulator, 120, &recipe).unwrap();
        assert!(build.program.is_some(), "{}: {:?}", exercise.name, build.findings);
    }
}

#[test]
#[ignore = "slow"]
fn both_nvrtcs_know_the_limits_of_the_types() {
    let text = "#include <cfloat>\n#include <cstdint>
        static_assert(__builtin_bit_cast(unsigned, FLT_MAX) == 0x7f7fffff);
        static_assert(__builtin_bit_cast(unsigned, FLT_MIN) == 0x00800000);
        static_assert(__builtin_bit_cast(unsigned, FLT_EPSILON) == 0x34000000);
        static_assert(__builtin_bit_cast(unsigned long long, DBL_MAX) == 0x7fefffffffffffff);
        static_assert(__builtin_bit_cast(unsigned long long, DBL_MIN) == 1ull << 52);
        static_assert(1 + DBL_EPSILON > 1 && 1 + DBL_EPSILON / 2 == 1 && FLT_MANT_DIG == 24);
        static_assert(SIZE_MAX == size_t(-1) && PTRDIFF_MAX == SIZE_MAX / 2 && INT32_MAX == INT_MAX);
        __global__ void empty() {}";
    for bundle in [Bundle::Nvrtc12, Bundle::Nvrtc] {
        expect_to_compile(&toolchain(bundle), 75, "limits.cu", text.into());
    }
}
