//! Timing a launch that is too large to emulate, from some of its blocks.
//!
//! # The algorithm
//!
//! It is stratified sampling. Program slicing makes the strata cheap to find: a slice of the kernel
//! keeps only the instructions that its branches, its loads' addresses or its stores' addresses
//! depend on.
//!
//! 1. **Paths.** One warp of each block runs the branches alone. That sorts the blocks into classes
//!    by the path that they take, so one that leaves early or does less cannot hide among the rest.
//! 2. **Pilot.** The grid's corners and one block of the longest path run in full. They show what a
//!    block costs, and so whether the whole launch is affordable after all.
//! 3. **Strata.** Otherwise a seeded choice from each class runs in full. Each block's counts are
//!    multiplied by the number of blocks that it stands for. Where a class has paths of several
//!    lengths, the choice is spread evenly over them.
//! 4. **Wave.** The first wave of blocks runs the loads alone, which shows what they share in the
//!    L2. Blocks that were picked at random would share nothing.
//!
//! A verdict needs more than a time:
//!
//! - A block of each class runs under the sanitizer, for code that only large sizes reach. So it
//!   does when a launch runs in full.
//! - The sampled blocks' outputs are verified.
//! - In a **census** every block runs the stores alone, which shows exactly which outputs are
//!   written.
//! - Before a pass, a cheaper case that takes the same paths runs in full, with more blocks than
//!   the GPU holds at once.
//!
//! `policy.rs` decides which of these steps run, and holds every limit. `sampler.rs` does them.
//!
//! # Its limits
//!
//! - A wrong value is missed if it comes only at the timed size, and only in blocks that were not
//!   sampled and take the same path as the rest.
//! - A census that would take too long gives way to an estimate, which can miss a few outputs that
//!   only the timed size lacks.
//! - Blocks that communicate give wrong values when only some of them run. For a verdict such a
//!   launch runs in full, at the largest size that is affordable. For a time alone it is sampled
//!   unless its blocks wait for each other, and contention between the others goes unseen.

mod policy;
mod sampler;

pub use policy::{
    Coverage, Estimate, Indivisible, Sampled, TimedCase, confirm, estimate, predict,
    run_sanitizing_paths, sample_for_time, sample_without_effect,
};
