use warpcamp_model::{
    Activity, Class, Counts, Footprint, Gpu, Instruction, Listing, MatrixProduct, Occupancy,
    Resource, Seconds, Shape, Unit, predict,
};

fn occupancy(
    gpu: &str,
    shape: Shape,
    registers: u32,
    static_shared_bytes: u32,
) -> Result<Occupancy, String> {
    let kernel = Footprint { registers, static_shared_bytes, max_threads: None };
    Occupancy::of(&Gpu::named(gpu).unwrap(), kernel, &shape).map_err(|error| error.to_string())
}

/// `sm__maximum_warps_per_active_cycle_pct` in Nsight Compute's reports of these launches.
#[test]
fn occupancy_is_what_the_profiler_reports() {
    let launches = [
        ("rtx-a4500", 256, 24, 4224, 1.0),
        ("rtx-a4500", 256, 34, 0, 1.0),
        ("h100", 1024, 32, 8192, 1.0),
        ("h100", 512, 39, 4096, 0.75),
        ("h100", 256, 96, 8192, 0.25),
        ("h100", 128, 165, 16384, 0.1875),
    ];
    for (gpu, threads, registers, shared, fraction) in launches {
        assert_eq!(
            occupancy(gpu, Shape::linear(1, threads), registers, shared).unwrap().fraction,
            fraction
        );
    }
    let small = occupancy("a100-40gb", Shape::linear(1, 32), 16, 0).unwrap();
    assert_eq!((small.blocks_per_sm, small.limited_by), (32, Resource::Blocks));
    let hungry = occupancy("a100-40gb", Shape::linear(1, 128), 16, 41_000).unwrap();
    assert_eq!((hungry.blocks_per_sm, hungry.limited_by), (3, Resource::SharedMemory));
}

#[test]
fn an_impossible_launch_names_its_cause() {
    let shape = |grid, block, shared_bytes| Shape { grid, block, shared_bytes, cluster: None };
    let cases = [
        (shape([0, 1, 1], [32, 1, 1], 0), 16, "grid.x is 0"),
        (shape([1, 65_536, 1], [32, 1, 1], 0), 16, "grid.y is 65536"),
        (shape([1; 3], [1, 1, 65], 0), 16, "block.z is 65"),
        (shape([1; 3], [64, 32, 1], 0), 16, "2048 threads"),
        (shape([1; 3], [1024, 1, 1], 0), 65, "65 registers"),
        (shape([1; 3], [32, 1, 1], u32::MAX), 16, "allows 166912"),
    ];
    for (shape, registers, cause) in cases {
        let error = occupancy("a100-40gb", shape, registers, 0).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn times_have_three_significant_digits() {
    assert_eq!(
        [2.5e-6, 7.921e-3, 0.4661, 12.0].map(|time| Seconds(time).to_string()),
        ["2.50 µs", "7.92 ms", "466 ms", "12.0 s"]
    );
}

/// The cycles of `unit` for one warp that runs a PTX instruction, which became `machine`.
fn cycles(gpu: &str, unit: Unit, class: Class, machine: &str, counts: Counts) -> f64 {
    let text = format!(
        "\n//--------------------- .text.k\n//## File \"k.ptx\", line 1\n/*0000*/ {machine} ;"
    );
    let counts = Counts { executions: 1.0, active_lanes: 32.0, ..counts };
    let activity = Activity {
        trace: None,
        instructions: vec![Instruction {
            block: 0,
            ptx_line: 1,
            class,
            loop_depth: 0,
            location: None,
            counts,
            example: None,
        }],
        blocks: 1.0,
        longest_block: 1.0,
        longest_pause: 0.0,
        local_bytes: 0.0,
        l2_miss_ratio: 1.0,
        dram_write_bytes: 0.0,
    };
    let (shape, listing) = (Shape::linear(1, 32), Listing::parse(&text, "k"));
    let occupancy = occupancy(gpu, shape, 16, 0).unwrap();
    predict(&Gpu::named(gpu).unwrap(), &shape, &occupancy, &listing, &activity).total.cycles[unit]
}

#[test]
fn lanes_that_add_one_to_a_shared_word_need_not_take_turns() {
    let all_on_one = Counts {
        shared_requests: 1.0,
        shared_wavefronts: [1.0; 3],
        atomic_replays: 31.0,
        ..Counts::default()
    };
    let passes = |machine| {
        cycles("h100", Unit::DataCache, Class::Atomic { is_float: false }, machine, all_on_one)
    };
    assert_eq!(["ATOMS.ADD", "ATOMS.POPC.INC.32"].map(passes), [32.0, 1.0]);
}

#[test]
fn only_a_geforce_is_slower_at_tensor_sums_in_fp32() {
    let both = |gpu| {
        [false, true].map(|has_fp32_sums| {
            let product =
                MatrixProduct { multiply_adds: 16 * 8 * 16, operand_bits: 16, has_fp32_sums };
            cycles(gpu, Unit::Tensor, Class::Mma(product), "HMMA", Counts::default())
        })
    };
    assert_eq!(["rtx-a6000", "rtx3090"].map(both), [[4.0, 4.0], [4.0, 8.0]]);
}

#[test]
fn one_warps_products_fall_short_of_hoppers_peak() {
    let product = MatrixProduct { multiply_adds: 2048, operand_bits: 16, has_fp32_sums: true };
    let of = |gpu| cycles(gpu, Unit::Tensor, Class::Mma(product), "HMMA", Counts::default());
    assert_eq!(["a100-40gb", "h100"].map(of), [2.0, 1.59]);
}

#[test]
fn a_copy_that_bypasses_the_l1_crosses_the_banks_once() {
    let copy = Counts { shared_wavefronts: [4.0; 3], l1_wavefronts: 4.0, ..Counts::default() };
    let passes = |machine| cycles("a100-40gb", Unit::DataCache, Class::Memory, machine, copy);
    assert_eq!(["LDGSTS.E.128", "LDGSTS.E.BYPASS.128"].map(passes), [8.0, 4.0]);
}
