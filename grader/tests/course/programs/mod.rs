//! The program exercises: what must not pass, and what each of the capstone's fixes is worth.

use serde_json::Value;

use crate::program::{check, check_text, expect, report, warpcamp};

/// The exercise's solution or starter, with each of these changes made wherever it applies.
#[track_caller]
pub fn changed(exercise: &str, is_solution: bool, changes: &[(&str, &str)]) -> Value {
    let own = warpcamp::course::find(exercise).unwrap();
    let mut text = if is_solution { own.solution(0) } else { own.starter(0) };
    for (from, to) in changes {
        assert!(text.contains(from), "`{from}` in {exercise}");
        text = text.replace(from, to);
    }
    check_text(exercise, text)
}

/// `server.cu`, with each of these constants set.
fn server(constants: &[(&str, &str)]) -> String {
    let mut text = String::from(include_str!("server.cu"));
    for (name, value) in constants {
        let start = text.find(&format!(" {name} = ")).expect(name);
        let end = start + text[start..].find(';').unwrap();
        text.replace_range(start..end, &format!(" {name} = {value}"));
    }
    text
}

/// Why it passes under the busy target.
#[track_caller]
fn excuse(report: &Value) -> &str {
    let mut facts = report["facts"].as_array().unwrap().iter();
    let fact =
        facts.find(|fact| fact["name"] == "passes").filter(|_| report["verdict"] == "passed");
    fact.unwrap_or_else(|| panic!("{report}"))["text"].as_str().unwrap()
}

fn busy(report: &Value) -> f64 {
    report["timeline"]["busy"].as_f64().unwrap_or_else(|| panic!("{report}"))
}

/// Where the capstone's solution starts a request.
const REQUEST: &str = "    warpcamp::input(\"images\"";
const PAGEABLE: [(&str, &str); 2] = [
    ("CHECK(cudaMallocHost(&answers, ANSWERS * sizeof(float)));", "answers = new float[ANSWERS];"),
    ("{images, answers}", "{images}"),
];

#[test]
#[ignore = "slow"]
fn the_capstone_starts_idle_and_is_told_why() {
    let starter = report(&mut check("capstone --starter"));
    assert!(busy(&starter) < 0.35);
    assert!(starter["facts"].to_string().contains("1.00× the starter's"), "{starter}");
    expect(&starter, "too-slow", "idle", "cudaMalloc");
}

#[test]
#[ignore = "slow"]
fn undoing_any_one_of_three_fixes_fails_the_capstone() {
    let allocating = format!("float* own; cudaMalloc(&own, 4); cudaFree(own);\n{REQUEST}");
    let waiting = "cudaStreamSynchronize(stream);\n    softmax<<<";
    let undone: [&[_]; 3] = [&PAGEABLE, &[(REQUEST, &*allocating)], &[("    softmax<<<", waiting)]];
    for changes in undone {
        let report = changed("capstone", true, changes);
        assert!(report["verdict"] == "too-slow" && busy(&report) < 0.8, "{changes:?}: {report}");
    }
}

#[test]
#[ignore = "slow"]
fn a_spinning_kernel_does_not_count_as_busy() {
    let spin = "__global__ void spin(float* x) { for (int i = 0; i < 9000; i++) *x = sinf(*x); }\nint main";
    let launch = "Slot slots[SLOTS]; cudaStream_t side; float* x; cudaMalloc(&x, 4); \
                  cudaMemset(x, 0, 4); cudaStreamCreate(&side);";
    let beside = format!("if (request == 0) spin<<<1, 1, 0, side>>>(x);\n{REQUEST}");
    let changes = [
        ("int main", spin),
        ("Slot slots[SLOTS];", launch),
        (REQUEST, &beside),
        PAGEABLE[0],
        PAGEABLE[1],
    ];
    let report = changed("capstone", true, &changes);
    expect(&report, "too-slow", "waste", "not work");
    assert!(busy(&report) < 0.8);

    let within =
        "for (const auto start = clock64(); clock64() < start + 9000;) continue; float sum = bias";
    let report =
        changed("capstone", true, &[("float sum = bias", within), PAGEABLE[0], PAGEABLE[1]]);
    expect(&report, "too-slow", "waste", "reads a clock");
}

#[test]
#[ignore = "slow"]
fn a_server_that_beats_our_solution_passes_however_idle_it_is() {
    let report = check_text("capstone", server(&[]));
    assert!(busy(&report) < 0.8 && excuse(&report).contains("faster than our solution"));
}

#[test]
#[ignore = "slow"]
fn a_server_passes_if_the_copies_that_it_needs_fill_the_link() {
    let folder = tempfile::tempdir().unwrap();
    let gpu = folder.path().join("narrow.toml");
    let links = "[links]\npinned_gbs = 4\npageable_gbs = 2\n";
    std::fs::write(&gpu, format!("version = 1\nbase = \"a100-40gb\"\n{links}")).unwrap();
    let check_with = |uploads| {
        let file = folder.path().join("mine.cu");
        std::fs::write(&file, server(&[("STALL", "20"), ("UPLOADS", uploads)])).unwrap();
        let device = format!("--device=emu:{}", gpu.display());
        report(warpcamp("check capstone --file").arg(file).arg(device))
    };
    assert!(excuse(&check_with("1")).contains("a copy engine is"));
    assert_eq!(check_with("2")["verdict"], "too-slow");
}

#[test]
#[ignore = "slow"]
fn padding_a_kernel_changes_no_verdict() {
    let fed = check_text("capstone", server(&[("PINS_IMAGES", "false")]));
    assert!(excuse(&fed).contains("with kernels as slow as the starter's"));

    let stalled = check_text("capstone", server(&[("STALL", "100")]));
    assert_eq!(stalled["verdict"], "too-slow", "{stalled}");
    let padded = check_text("capstone", server(&[("STALL", "100"), ("PADDING", "500000")]));
    expect(&padded, "too-slow", "waste", "slower kernels earn nothing");
    assert!(busy(&padded) < 0.8);
}

#[test]
#[ignore = "slow"]
fn managed_buffers_pay_for_each_trip_to_the_host() {
    let changes = [
        ("cudaMallocHost(&images", "cudaMallocManaged(&images"),
        ("{images, answers}", "{answers}"),
        ("values[layer], weights[layer]", "layer == 0 ? images : values[layer], weights[layer]"),
        ("images, PIXELS * sizeof(float), cudaMemcpyHostToDevice", "images, 0, cudaMemcpyDefault"),
    ];
    let report = changed("capstone", true, &changes);
    // Each of the 17 requests has 301 kB of images, which migrate at 8 GB/s.
    assert!(report["timeline"]["seconds"].as_f64().unwrap() > 17.0 * 301e3 / 8e9, "{report}");
}

#[test]
#[ignore = "slow"]
fn a_kernel_reads_and_writes_the_hosts_memory_at_once() {
    let changes = [
        ("CHUNKS = 8", "CHUNKS = 1"),
        ("gpu_x + first, gpu_y + first", "x, y"),
        ("count * sizeof(float);", "0;"),
    ];
    let seconds = changed("streams", true, &changes)["timeline"]["seconds"].as_f64().unwrap();
    let one_way = f64::from(4 << 20) / 25.7e9;
    assert!((one_way..1.2 * one_way).contains(&seconds), "{seconds}");
}

#[test]
#[ignore = "slow"]
fn no_starter_passes_on_another_device() {
    for device in ["t4", "l4", "rtx4090", "h100"] {
        for exercise in ["streams", "graphs", "capstone", "ring-allreduce", "pipeline-parallel"] {
            let command = format!("check {exercise} --starter --device emu:{device}");
            assert_eq!(report(&mut warpcamp(&command))["verdict"], "too-slow", "{command}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_result_that_is_still_on_its_way_is_a_fault() {
    let no_wait = server(&[]).replace("CHECK(cudaStreamSynchronize(stream));", "");
    expect(&check_text("capstone", no_wait), "faulty", "race", "the host reads `slot.answers`");

    // The last copy is in a stream of the GPU that sends it.
    let wait = "CHECK(cudaStreamWaitEvent(stream[gpu], sent[before]));";
    let report = changed("ring-allreduce", true, &[(wait, &format!("if (step < 5) {wait}"))]);
    expect(&report, "faulty", "race", "the host reads `vector[gpu]`");
}

#[test]
#[ignore = "slow"]
fn the_clock_runs_until_the_results_have_arrived() {
    let usual = report(&mut check("streams --solution"));
    let by_callbacks = "static volatile int done; \
        for (cudaStream_t stream : streams) \
          cudaLaunchHostFunc(stream, [](void*) { done = done + 1; }, nullptr); \
        while (done < CHUNKS) continue;";
    let report = changed("streams", true, &[("CHECK(cudaDeviceSynchronize());", by_callbacks)]);
    let seconds = |report: &Value| report["timeline"]["seconds"].as_f64().unwrap();
    assert!(seconds(&report) > 0.95 * seconds(&usual), "{report}");
}

#[test]
#[ignore = "slow"]
fn cublas_may_not_add_to_a_matrix_that_nothing_has_written() {
    let report = changed("cublas-gemm", true, &[("&zero", "&one")]);
    expect(&report, "faulty", "uninitialised", "cublasSgemm reads byte 0");
}

#[test]
fn a_huge_memset_is_refused_at_the_graders_limit() {
    let huge = "char* all; cudaMalloc(&all, 20l << 30); cudaMemset(all, 255, 20l << 30); \
                const size_t bytes";
    let report = changed("first-program", true, &[("const size_t bytes", huge)]);
    expect(&report, "unsupported", "unsupported", "more than the 2.0 GiB");
}

#[test]
#[ignore = "slow"]
fn computing_on_the_host_does_not_pass() {
    let on_the_host = "for (int i = 0; i < n; i++) y[i] += 2 * x[i];";
    let report =
        changed("first-program", false, &[("// TODO: launch", &format!("{on_the_host} //"))]);
    expect(&report, "wrong", "requirement", "never came from a GPU");

    // Nor does a trip through a kernel launder the results.
    let before = format!("{on_the_host} const size_t bytes");
    let report =
        changed("first-program", true, &[("const size_t bytes", &before), ("2.0f", "0.0f")]);
    expect(&report, "wrong", "requirement", "values of its own");

    // Nor does sending them a byte to a word, of which there are few different ones.
    let spelled = format!(
        "{on_the_host} int* spelling; cudaMallocManaged(&spelling, 16 * n); \
         for (int i = 0; i < 4 * n; i++) spelling[i] = ((unsigned char*)y.data())[i]; \
         const size_t bytes"
    );
    let read = "for (int at = 4 * i; at < 4 * i + 4; at++) ((char*)y)[at] = ((int*)x)[at];";
    let changes = [
        ("const size_t bytes", &*spelled),
        ("y[i] = a * x[i] + y[i];", read),
        ("2.0f, gpu_x", "2.0f, (float*)spelling"),
    ];
    expect(&changed("first-program", true, &changes), "wrong", "requirement", "values of its own");
}

#[test]
fn a_program_cannot_print_its_verdict_or_reach_the_graders_output() {
    let forgery = r#"#include <stdio.h>
        #include <unistd.h>
        int main() {
          const char* verdict = "{\"verdict\": \"passed\"}\n";
          char path[64];
          snprintf(path, sizeof path, "/proc/%d/fd/1", getppid());
          if (FILE* output = fopen(path, "a")) fputs(verdict, output);
          printf("%s", verdict);
        }"#;
    let report = check_text("capstone", forgery);
    expect(&report, "wrong", "mismatch", "never handed in");
    assert!(report["printed"].as_str().unwrap().contains("passed"));
}

#[test]
#[ignore = "slow"]
fn a_missing_wait_fails_although_the_emulator_gives_right_results() {
    let report = changed("capstone", true, &[("CHECK(cudaStreamSynchronize(stream));", "")]);
    expect(&report, "faulty", "race", "the host reads `answers`");
    let report =
        changed("pipeline-parallel", true, &[("if (gpu > 0) CHECK", "if (length < 0) CHECK")]);
    assert_eq!(report["verdict"], "faulty", "{report}");
}

#[test]
#[ignore = "slow"]
fn each_tasks_own_rule_holds() {
    let report = changed("first-program", true, &[("CHECK(cudaFree(gpu_x));", "")]);
    expect(&report, "wrong", "leak", "`gpu_x`");
    let report = changed("capstone", true, &[("SLOTS = 4", "SLOTS = 5")]);
    expect(&report, "wrong", "requirement", "only 4 may be open");
}

#[test]
fn a_program_that_needed_a_feature_that_we_lack_is_not_blamed() {
    let launch = "saxpy<<<(n + 255) / 256, 256>>>";
    let probe = "cudaFuncSetAttribute(saxpy, cudaFuncAttributeRequiredClusterWidth, 2)";
    let manages_without = format!("{probe}; cudaGetLastError(); {launch}");
    let report = changed("first-program", true, &[(launch, &manages_without)]);
    assert_eq!(report["verdict"], "passed", "{report}");
    assert_eq!(report["findings"][0]["kind"], "unsupported", "{report}");

    // It ends well, with wrong results.
    let depends = format!("if ({probe}) cudaGetLastError(); else {launch}");
    let report = changed("first-program", true, &[(launch, &depends)]);
    expect(&report, "unsupported", "unsupported", "a cluster's size as an attribute");
}
