//! Launches that run on several threads for as long as nothing forbids it.

use warpcamp_emulator::{Ending, Hazard, Options, RaceKind, Run};
use warpcamp_model::Shape;

use crate::harness::run_body;

const BLOCKS: u32 = 200;
const THREADS: u32 = 64;
const WORDS: usize = (BLOCKS * THREADS) as usize;

/// `i` is the thread's index in the grid. One thread of the host and three must agree.
fn run(body: &str, sanitize: bool) -> (Run, Vec<Vec<u32>>) {
    let body = format!("const int i = blockIdx.x * blockDim.x + threadIdx.x; {body}");
    let options = Options { sanitize, counts: true, ..Options::default() };
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| run_body(&body, Shape::linear(BLOCKS, THREADS), WORDS, &options))
    });
    assert!(one == three, "{body}");
    assert_eq!(one.0.ending, Ending::Finished, "{body}");
    one
}

#[test]
fn no_atomic_is_lost() {
    for sanitize in [false, true] {
        let (run, buffers) = run(
            "atomicAdd(&p0[i % 5], 1); atomicMax(&p0[5], i); atomicAdd((unsigned long long*)p1, 1ull << 31);",
            sanitize,
        );
        assert_eq!(run.hazards, []);
        assert_eq!(buffers[0][..6], [2560, 2560, 2560, 2560, 2560, 12799]);
        assert_eq!(buffers[1][..2], [0, 6400]);
    }
}

#[test]
fn each_float_is_added_to_the_total_by_itself() {
    // As on a GPU, a total of 2^24 no longer grows by ones, however many a block has.
    let (_, buffers) = run("atomicAdd((float*)p0, i == 0 ? 16777216.0f : 1.0f);", false);
    assert_eq!(f32::from_bits(buffers[0][0]), 16_777_216.0);
}

#[test]
fn a_block_sees_its_own_atomics_in_order_with_its_stores() {
    let (run, buffers) = run(
        "int* own = &p0[2 * blockIdx.x];
         atomicAdd(own, 1); atomicAdd(own + 1, 1); __syncthreads();
         if (threadIdx.x == 0) own[1] += 1000;
         __syncthreads(); atomicAdd(own + 1, 2); __syncthreads();
         p1[i] = own[0] + own[1];",
        true,
    );
    assert_eq!(run.hazards, []);
    assert!(buffers[0][..2 * BLOCKS as usize].chunks(2).all(|own| own == [64, 1192]));
    assert!(buffers[1].iter().all(|&sum| sum == 1256));
}

#[test]
fn a_late_block_with_too_many_atomics_to_hold_back_repeats_none() {
    let (_, buffers) = run(
        "p1[i] += 1; for (int j = 0; j < (blockIdx.x == 150 ? 3000 : 1); ++j) atomicAdd(&p0[j % 2], 1);",
        false,
    );
    assert_eq!(buffers[0][..2], [(199 + 1500) * 64, 1500 * 64]);
    assert!(buffers[1].iter().all(|&count| count == 1));
}

#[test]
fn a_late_race_between_blocks_is_found_and_no_block_runs_twice() {
    let racy = [
        "if (i == 12000) p1[3] = 7;",
        "if (i == 12000) p1[i] += p1[3];",
        // The first block does not write this buffer.
        "if (i == 3) p1[i] += p0[5]; if (i == 12000) p0[5] = 1;",
    ];
    for body in racy {
        let (run, buffers) = run(&format!("p1[i] += 1; {body}"), true);
        let is_race =
            |it: &Hazard| matches!(it, Hazard::Race(race) if race.kind == RaceKind::BetweenBlocks);
        assert!(run.hazards.iter().any(is_race), "{body}: {:?}", run.hazards);
        assert!(buffers[1][4..9000].iter().all(|&count| count == 1), "{body}");
    }
}

#[test]
fn blocks_may_write_different_bytes_of_a_word() {
    let (run, buffers) = run("if (threadIdx.x == 0) ((char*)p0)[blockIdx.x] += 1;", true);
    assert_eq!(run.hazards, []);
    assert_eq!(buffers[0][49..51], [0x0101_0101, 0]);
}
