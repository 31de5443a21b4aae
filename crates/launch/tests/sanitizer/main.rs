//! The kernels beside this file: each gets findings at its marked lines and at no others, in the
//! words of its snapshot.

mod hopper;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_emulator::{Buffer, Ending, Launch, Memory, Module, Options, Run};
use warpcamp_launch::findings::{HostCode, of_fault, of_hazard};
use warpcamp_model::Shape;
use warpcamp_toolchain::{Bundle, Header, Source, Store, Toolchain};

static TOOLCHAIN: LazyLock<Toolchain> =
    LazyLock::new(|| Toolchain::acquire(&Store::locate().unwrap(), Bundle::Nvrtc).unwrap());

fn compile(text: &str, sm: u32) -> Module {
    let headers = vec![
        Header { name: "case.cuh", text: include_str!("case.cuh") },
        Header { name: "hopper_case.cuh", text: include_str!("hopper_case.cuh") },
        Header { name: "hopper.cuh", text: include_str!("../../../../kernels/include/hopper.cuh") },
        Header {
            name: "warpcamp.cuh",
            text: include_str!("../../../../kernels/include/warpcamp.cuh"),
        },
    ];
    let source = Source { headers, ..Source::new("test.cu", text) };
    let compilation = TOOLCHAIN.compile(&source, sm).unwrap();
    let binary = compilation.binary.unwrap_or_else(|| panic!("{:?}", compilation.diagnostics));
    Module::parse(&binary.ptx, |path| path.ends_with("test.cu").then(|| "test.cu".into())).unwrap()
}

/// The kernel's name ends in its numbers of blocks and of threads.
fn shape_of(name: &str) -> Shape {
    let [threads, blocks] = [0, 1].map(|part| name.rsplit('_').nth(part).unwrap().parse().unwrap());
    Shape { shared_bytes: 128, ..Shape::linear(blocks, threads) }
}

fn sanitize(module: &Module, name: &str, buffers: [Buffer; 3]) -> Run {
    let kernel = module.kernel(name).unwrap();
    let mut memory = Memory::default();
    let instance = module.instantiate(&mut memory);
    let pointers = buffers.map(|buffer| memory.allocate(buffer).0.to_le_bytes());
    let launch = Launch {
        shape: shape_of(name),
        params: kernel.pack_params(&pointers).unwrap(),
        cooperative: false,
    };
    instance.launch(
        &mut memory,
        &kernel,
        &launch,
        &Options { sanitize: true, ..Options::default() },
    )
}

fn sanitize_case(module: &Module, name: &str) -> Run {
    let buffers = [
        Buffer { read_only: true, ..Buffer::new("in", Arc::new((100..356).collect())) },
        Buffer { is_output: true, ..Buffer::zeroed("out", 1024) },
        Buffer::zeroed("zeros", 1024),
    ];
    sanitize(module, name, buffers)
}

fn findings(run: &Run, name: &str) -> Vec<Finding> {
    let mut findings: Vec<_> = run.hazards.iter().map(of_hazard).collect();
    match &run.ending {
        Ending::Finished => {}
        Ending::Fault(fault) => findings.push(of_fault(fault, HostCode::Grader)),
        Ending::OutOfFuel { .. } => panic!("{name} hangs"),
    }
    findings
}

fn check_all(text: &str, sm: u32, at_least: usize, is_faulty: bool) -> String {
    check_with(sanitize_case, text, sm, at_least, is_faulty)
}

/// Gives the text of the snapshot. Either each kernel `is_faulty`, or none is.
fn check_with(
    run: fn(&Module, &str) -> Run,
    text: &str,
    sm: u32,
    at_least: usize,
    is_faulty: bool,
) -> String {
    let module = compile(text, sm);
    let lines: Vec<_> = text.lines().collect();
    assert!(module.kernel_names().count() >= at_least);
    let mut snapshot = String::new();
    let mut misses = Vec::new();
    for name in module.kernel_names() {
        let title = name.rsplitn(3, '_').last().unwrap();
        let start =
            lines.iter().position(|line| line.starts_with(&format!("CASE({title},"))).unwrap();
        let length = match lines[start].ends_with('}') {
            true => 1,
            false => lines[start..].iter().position(|&line| line == "}").unwrap(),
        };
        let marked: BTreeSet<_> = (start + 1..)
            .zip(&lines[start..][..length])
            .filter_map(|(number, line)| {
                Some((number, line.split_once(";  ")?.1.trim().strip_prefix("// ")?.to_owned()))
            })
            .collect();

        let findings = findings(&run(&module, name), name);
        let mut shown = BTreeSet::new();
        for finding in &findings {
            let severity = if finding.is_error() { "" } else { " advice" };
            writeln!(snapshot, "{title}{severity}: {}", finding.message).unwrap();
            for annotation in &finding.locations {
                let number = annotation.location.line as usize;
                let code = lines[number - 1].split("  //").next().unwrap().trim();
                writeln!(snapshot, "    {code}\n        {}", annotation.label).unwrap();
                shown.insert((number, format!("{:?}{severity}", finding.kind)));
            }
        }
        if shown != marked || findings.iter().any(Finding::is_error) != is_faulty {
            misses.push(format!("{title}: {shown:?}, not {marked:?}"));
        }
    }
    assert!(misses.is_empty(), "{snapshot}{misses:#?}");
    snapshot
}

fn catch_all(text: &str, sm: u32, at_least: usize) -> String {
    check_all(text, sm, at_least, true)
}

#[test]
fn bounds() {
    insta::assert_snapshot!(catch_all(include_str!("bounds.cu"), 80, 12));
}

#[test]
fn uninitialised() {
    insta::assert_snapshot!(catch_all(include_str!("uninitialised.cu"), 80, 14));
}

#[test]
fn races() {
    insta::assert_snapshot!(catch_all(include_str!("races.cu"), 80, 26));
}

#[test]
fn bulk_copies() {
    insta::assert_snapshot!(catch_all(include_str!("bulk.cu"), 90, 2));
}

#[test]
fn barriers() {
    insta::assert_snapshot!(catch_all(include_str!("barriers.cu"), 80, 6));
}

#[test]
fn flags() {
    insta::assert_snapshot!(catch_all(include_str!("flags.cu"), 80, 20));
}

#[test]
fn what_works_without_a_promise_gets_advice() {
    insta::assert_snapshot!("advice", check_all(include_str!("advice.cu"), 80, 8, false));
}

#[test]
fn right_kernels_raise_no_error() {
    check_all(include_str!("right.cu"), 80, 60, false);
}

#[test]
fn an_undefined_value_is_followed_from_one_launch_to_the_next() {
    let text = r#"
        #include "case.cuh"
        __device__ int kept[32];
        CASE(half, 1, 32) {
          __shared__ int tile[32];
          if (T < 16) tile[T] = T;
          __syncthreads();
          kept[T] = tile[31 - T];
        }
        CASE(whole, 1, 32) { kept[T] = T; }
        CASE(publish, 1, 32) { out[T] = kept[T]; }"#;
    let module = compile(text, 80);
    let mut memory = Memory::default();
    let instance = module.instantiate(&mut memory);
    let out = memory.allocate(Buffer { is_output: true, ..Buffer::zeroed("out", 128) });
    let mut launch = |name, sanitize| {
        let kernel = module.kernel(name).unwrap();
        let params = kernel.pack_params(&[out.0.to_le_bytes(); 3]).unwrap();
        let launch = Launch { shape: Shape::linear(1, 32), params, cooperative: false };
        let options = Options { sanitize, ..Options::default() };
        instance.launch(&mut memory, &kernel, &launch, &options).hazards
    };
    for sanitizes_the_refill in [true, false] {
        assert_eq!(launch("half_1_32", true), []);
        let finding = of_hazard(&launch("publish_1_32", true)[0]);
        assert_eq!(finding.message, "an uninitialised value reaches byte 0 of `out`");
        assert!(finding.locations[1].label.contains("`kept`, which an earlier kernel left"));

        assert_eq!(launch("whole_1_32", sanitizes_the_refill), []);
        assert_eq!(launch("publish_1_32", true), []);
    }
}

/// What a kernel that stores to `out[index]` is told, if `out` is this buffer.
fn store_to(out: Buffer, index: i32, host: HostCode) -> Finding {
    let text = format!("#include \"case.cuh\"\nCASE(store, 1, 1) {{ out[{index}] = 1; }}");
    let buffers = [Buffer::zeroed("in", 4), out, Buffer::zeroed("zeros", 4)];
    match sanitize(&compile(&text, 80), "store_1_1", buffers).ending {
        Ending::Fault(fault) => of_fault(&fault, host),
        ending => panic!("{ending:?} is no fault"),
    }
}

#[test]
fn a_freed_buffer_and_the_hosts_memory_are_recognised_on_either_side_of_their_start() {
    for index in [-1, 1] {
        let freed = store_to(Buffer::freed("out"), index, HostCode::User);
        assert_eq!(freed.message, "this write of 4 bytes goes to `out`, which has been freed");
        assert_eq!(freed.help, None);

        let host = store_to(Buffer::host(), index, HostCode::User);
        assert_eq!(
            host.message,
            "this write of 4 bytes goes through a pointer to the host's memory"
        );
        assert!(host.help.unwrap().contains("cudaMalloc"));
    }
}

#[test]
fn an_undefined_value_may_not_be_added_to_a_total() {
    let text = r#"
        #include "case.cuh"
        CASE(add, 1, 32) {
          __shared__ int counts[4];
          atomicAdd(counts + T % 4, 1);
          __syncthreads();
          if (T < 4) atomicAdd(out + T, counts[T]);
        }"#;
    let total = Buffer { is_total: true, ..Buffer::zeroed("out", 16) };
    let buffers = [Buffer::zeroed("in", 4), total, Buffer::zeroed("zeros", 4)];
    let finding = of_hazard(&sanitize(&compile(text, 80), "add_1_32", buffers).hazards[0]);
    assert_eq!(finding.message, "an uninitialised value reaches byte 0 of `out`");
    let lines: Vec<_> = finding.locations.iter().map(|place| place.location.line).collect();
    assert_eq!(lines, [7, 5]);
}

#[test]
fn a_buffers_name_does_not_change_the_cause() {
    let finding = store_to(Buffer::zeroed("freed null pointer", 4), 1, HostCode::User);
    assert!(finding.message.contains("past the end of `freed null pointer`"));
    assert_eq!(finding.help.unwrap(), "check the index, and the size that was allocated");
}

#[test]
fn the_kind_and_the_help_depend_on_who_wrote_the_host_code() {
    let overrun = store_to(Buffer::zeroed("out", 4), 1, HostCode::Grader);
    assert!(overrun.help.unwrap().contains("in the last block"));

    let constant = || Buffer { read_only: true, ..Buffer::zeroed("out", 4) };
    assert_eq!(store_to(constant(), 0, HostCode::Grader).kind, Kind::InputModified);
    assert_eq!(store_to(constant(), 0, HostCode::User).kind, Kind::OutOfBounds);
}
