//! Hopper's exercises: which GPU judges them, and what their reports say.

use crate::cards::MockCard;
use crate::program::{check, check_text, edited, expect, report, run, warpcamp};

#[test]
fn a_gpu_without_the_instructions_gives_way_to_an_emulated_h100() {
    let named = report(&mut check("tma-transpose --solution"));
    assert_eq!([&named["verdict"], &named["device"]], ["passed", "emu:h100"], "{named}");
    assert!(named["performance"]["notes"].to_string().contains("lacks Hopper's"), "{named}");

    let older = report(&mut MockCard::new("t4").command("check tma-transpose --solution"));
    assert_eq!([&older["verdict"], &older["device"]], ["passed", "emu:h100"], "{older}");
    assert!(older["why_predicted"].to_string().contains("lacks Hopper's"), "{older}");

    let fitting = report(&mut warpcamp("check tma-transpose --solution --device emu:h200"));
    assert_eq!([&fitting["verdict"], &fitting["device"]], ["passed", "emu:h200"], "{fitting}");
}

#[test]
#[ignore = "slow"]
fn a_card_gets_tensor_maps_of_its_own_and_launches_clusters() {
    let size = "check matmul-hopper --solution --size m=300,n=264,k=200";
    let alone = report(&mut MockCard::new("h100").command(size));
    assert_eq!([&alone["verdict"], &alone["device"]], ["passed", "cuda:0"], "{alone}");
    assert_eq!(alone["case"]["time"]["basis"], "measured", "{alone}");
}

#[test]
#[ignore = "slow"]
fn starved_consumers_are_shown_and_priced() {
    let figures = |file| {
        let report = report(&mut check(&format!("matmul-specialised --{file}")));
        let overlap = &report["kernels"][0]["predicted"]["overlap"];
        (overlap["starved"].as_f64().unwrap(), overlap["tma_bytes"].as_f64().unwrap(), report)
    };
    let (starved, bytes, starter) = figures("starter");
    let (fed, fewer_bytes, _) = figures("solution");
    assert!(starved > 2.0 * fed, "{starved} against {fed}");
    // Tiles of 128×128 and of 128×256, each with 4096 elements of BF16 in every row.
    assert_eq!([bytes, fewer_bytes], [1024.0 * 256.0 * 8192.0, 512.0 * 384.0 * 8192.0]);
    assert!(starter["findings"].to_string().contains("the tensor cores starve"), "{starter}");
}

#[test]
#[ignore = "slow"]
fn mistakes_that_often_work_on_a_card_fail() {
    let mistakes = [
        ("tma-transpose", "  fence_proxy_async();\n", "", "no fence"),
        ("tma-transpose", "tma_wait<0>();", "", "may exit while a bulk copy"),
        ("cluster-histogram", "cluster_sync();  // nobody", "__syncthreads();  //", "no barrier"),
        (
            "matmul-hopper",
            "boxes = shared.results[consumer];\n  tma_wait<0>();",
            "boxes = shared.results[consumer];",
            "overwritten while a bulk copy",
        ),
    ];
    for (exercise, from, to, cause) in mistakes {
        expect(&check_text(exercise, edited(exercise, from, to)), "faulty", "race", cause);
    }
    let one_arrival = edited("matmul-specialised", "init(CONSUMERS)", "init(1)");
    expect(&check_text("matmul-specialised", one_arrival), "faulty", "barrier", "deadlock");
}

#[test]
#[ignore = "needs PyTorch"]
fn tritons_products_and_attention_are_right_and_raise_no_error() {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/course/triton/test_hopper.py");
    let mut pytest =
        warpcamp("run --device emu:h100 --sanitize -m pytest -- -q -p no:cacheprovider");
    let outcome = run(pytest.arg(tests).env("PYTHONDONTWRITEBYTECODE", "1"));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
    assert!(outcome.stdout.contains("21 passed"), "{}", outcome.stdout);
}

#[test]
fn dynamic_shared_memory_may_be_one_structure() {
    let program = "#include <stdio.h>\nstruct Pair { int a, b; };\n\
        __global__ void add(int* sum) {\n  extern __shared__ Pair pair;\n  pair = {40, 2};\n  \
        *sum = pair.a + pair.b;\n}\nint main() {\n  int* sum;\n  cudaMallocManaged(&sum, 4);\n  \
        add<<<1, 1, sizeof(Pair)>>>(sum);\n  cudaDeviceSynchronize();\n  printf(\"%d\", *sum);\n}\n";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pair.cu"), program).unwrap();
    let outcome = run(warpcamp("run pair.cu --device emu:h100").current_dir(&folder));
    assert_eq!((outcome.status, &*outcome.stdout), (0, "42"), "{}", outcome.stderr);
}
