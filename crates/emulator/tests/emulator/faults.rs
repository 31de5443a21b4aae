//! What stops a launch, and where it is reported. Each body's second line is the guilty one.

use warpcamp_diagnostics::Location;
use warpcamp_emulator::{
    AccessError, Awaited, Budget, Direction, Ending, FaultCause, Options, Region, Thread, ThreadAt,
    Waiter,
};
use warpcamp_model::Shape;

use crate::harness::run_body;

const BRIEF: Budget = Budget { per_block: 2_000_000, total: 20_000_000 };

fn ending(body: &str) -> Ending {
    run_body(body, Shape::linear(2, 64), 100, &Options { budget: BRIEF, ..Options::default() })
        .0
        .ending
}

/// `culprit` is the block and the thread that must be blamed.
#[track_caller]
fn assert_faults(body: &str, culprit: [u32; 2], cause: FaultCause) {
    let Ending::Fault(fault) = ending(body) else { panic!("no fault in {body}") };
    assert_eq!(fault.cause, cause);
    assert_eq!([fault.thread.block[0], fault.thread.thread[0]], culprit);
    assert_eq!(fault.location.map(|location| location.line), Some(2));
}

fn bad_load(error: AccessError) -> FaultCause {
    FaultCause::BadAccess { direction: Direction::Load, bytes: 4, error }
}

fn bad_store(bytes: u32, error: AccessError) -> FaultCause {
    FaultCause::BadAccess { direction: Direction::Store, bytes, error }
}

#[test]
fn a_bad_global_access_has_its_buffer_and_offset() {
    let p0 = || Region::Global("p0".into());
    assert_faults(
        "\np0[blockIdx.x * 64 + threadIdx.x] = 1;",
        [1, 36],
        bad_store(4, AccessError::PastEnd { region: p0(), offset: 400, size: 400 }),
    );
    assert_faults(
        "\np1[threadIdx.x] = p0[int(threadIdx.x) - 1];",
        [0, 0],
        bad_load(AccessError::BeforeStart { region: p0(), distance: 4 }),
    );
    assert_faults(
        "int* null = *(int**)p0;\nnull[3] = 1;",
        [0, 0],
        bad_store(4, AccessError::NullPointer),
    );
    assert_faults(
        "\n*(int4*)(p0 + threadIdx.x) = {1, 2, 3, 4};",
        [0, 1],
        bad_store(16, AccessError::Misaligned { region: p0(), offset: 4 }),
    );
}

#[test]
fn shared_arrays_and_local_memory_have_bounds_of_their_own() {
    let shared = |name: &str| Region::Shared(name.into());
    assert_faults(
        "__shared__ int one[60], two[64]; two[threadIdx.x] = 2;\none[threadIdx.x] = 1;\n*p0 = one[*p1] + two[*p1];",
        [0, 60],
        bad_store(4, AccessError::PastEnd { region: shared("one"), offset: 240, size: 240 }),
    );
    assert_faults(
        "extern __shared__ int none[];\nnone[threadIdx.x] = 1;",
        [0, 0],
        bad_store(4, AccessError::PastEnd { region: shared("none"), offset: 0, size: 0 }),
    );
    assert_faults(
        "int own[8] = {}; own[*p1] = 1;\n*p0 = own[threadIdx.x];",
        [0, 8],
        bad_load(AccessError::PastEnd { region: Region::Local, offset: 32, size: 32 }),
    );
}

#[test]
fn an_assertion_a_trap_and_endless_recursion_are_told_apart() {
    let assertion = FaultCause::Assertion("threadIdx.x != 41".into());
    assert_faults("\nassert(threadIdx.x != 41);", [0, 41], assertion);
    assert_faults("\nif (blockIdx.x == 1) __trap();", [1, 0], FaultCause::Trap);
    assert_faults(
        "struct R { static __device__ __noinline__ int f(int* p) {\nreturn f(p) * 3 + f(p + 1) + ++*p; } }; R::f(p0);",
        [0, 0],
        FaultCause::StackOverflow,
    );
}

#[test]
fn a_wait_that_cannot_end_is_a_fault() {
    let location = Some(Location { file: "test.cu".into(), line: 2 });
    let first = ThreadAt { thread: Thread { block: [0; 3], thread: [0; 3] }, location };
    let awaited = Awaited::Barrier { number: 1, arrivals: 64, expected: 96 };
    let deadlock = FaultCause::Deadlock(vec![Waiter { first, warps: 2, awaited }]);
    assert_faults("\nasm volatile(\"bar.sync 1, 96;\");", [0, 0], deadlock);
    assert_faults(
        "if (threadIdx.x % 32 < 16)\n*p0 = __shfl_sync(~0u, *p1, 0);\n__syncthreads();",
        [0, 0],
        FaultCause::MissingLane(16),
    );
    assert_faults("\n*p0 = __shfl_sync(0xffff, *p1, 0);", [0, 16], FaultCause::NotInOwnMask);
}

#[test]
fn a_copy_reads_no_more_than_it_copies() {
    assert_faults(
        "__shared__ int4 tile[64]; unsigned to = __cvta_generic_to_shared(&tile[threadIdx.x]);\n\
         asm volatile(\"cp.async.ca.shared.global [%0], [%1], 16, %2;\" :: \"r\"(to), \"l\"(p0), \"r\"(threadIdx.x));",
        [0, 17],
        FaultCause::CopySourceSize { source: 17, copy: 16 },
    );
}

#[test]
fn an_unsupported_instruction_is_named() {
    assert_faults(
        "\n*p0 = tex1DLod<int>(*(cudaTextureObject_t*)p1, 3, 1);",
        [0, 0],
        FaultCause::Unsupported("tex.level.1d.v4.s32.f32".into()),
    );
    assert_faults(
        "\nasm(\"mov.u32 %0, %%pm3;\" : \"=r\"(*p0));",
        [0, 0],
        FaultCause::Unsupported("mov.u32 %pm3".into()),
    );
}

#[test]
fn an_unsupported_instruction_that_is_never_reached_is_harmless() {
    assert_eq!(ending("if (*p1) *p0 = tex1DLod<int>(*p1, 3, 1);"), Ending::Finished);
}

#[test]
fn a_loop_with_no_end_runs_out_of_fuel_without_progress() {
    let bodies = [
        "int sum = 0;\nfor (unsigned i = *p1; i % 8 != 7; i += 2) sum = sum * 3 + i;\n*p0 = sum;",
        "\nwhile (atomicAdd(p1, 0) == 0) {}",
        "__shared__ volatile int flag; flag = 0; __syncthreads();\nwhile (!flag) {}",
        "\nfor (int i = 0; *p1 != 1; ++i) { p0[threadIdx.x] = i; __syncthreads(); }",
    ];
    for body in bodies {
        let Ending::OutOfFuel { location, progressing } = ending(body) else {
            panic!("{body} ended")
        };
        assert_eq!((location.map(|place| place.line), progressing), (Some(2), false), "{body}");
    }
}

#[test]
fn a_slow_kernel_runs_out_of_fuel_while_making_progress() {
    let body = "for (int i = 0; i < 100; ++i) { float x = i; for (int j = 0; j < 20000; ++j) x = x * x + 1; p0[i] = x; }";
    assert!(matches!(ending(body), Ending::OutOfFuel { progressing: true, .. }));
    let vast = run_body(
        "",
        Shape::linear(i32::MAX as u32, 1024),
        1,
        &Options { budget: BRIEF, ..Options::default() },
    );
    assert!(matches!(vast.0.ending, Ending::OutOfFuel { progressing: true, .. }));
}

#[test]
fn reading_a_copy_before_waiting_for_it_gives_poison() {
    let body = r#"__shared__ int slot; slot = 5;
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(__cvta_generic_to_shared(&slot)), "l"(p1) : "memory");
        p0[0] = slot; asm volatile("cp.async.wait_all;" ::: "memory"); p0[1] = slot;"#;
    assert_eq!(run_body(body, Shape::linear(1, 1), 2, &Options::default()).1[0], [u32::MAX, 0]);
}
