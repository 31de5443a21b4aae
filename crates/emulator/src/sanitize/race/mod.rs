//! A dynamic data-race detector, based on happens-before.
//!
//! Two accesses race if they touch the same byte, at least one of them writes, and neither happens
//! before the other. That depends only on how the kernel synchronises, so a race is found even if
//! this run's schedule gave the right result.
//!
//! # The algorithm
//!
//! It keeps vector clocks for threads but only epochs for accesses, as FastTrack does (Flanagan and
//! Freund, "FastTrack: Efficient and Precise Dynamic Race Detection", Communications of the ACM,
//! November 2010). Like ThreadSanitizer, it keeps a fixed number of accesses for each word
//! (<https://github.com/google/sanitizers/wiki/ThreadSanitizerAlgorithm>).
//!
//! A thread block cluster counts as one block, in which `__syncthreads()` is a named barrier.
//!
//! 1. Each block has one logical clock, which ticks at every synchronisation in it. An access's
//!    *epoch* is its block, its thread and the time on that clock.
//! 2. A thread's *vector clock* gives, for every other thread, a time: that thread's accesses with
//!    earlier epochs happen before whatever this one does next. See [`vector`].
//! 3. Synchronisation joins vector clocks. `__syncthreads()` joins those of a block, and
//!    `__syncwarp` those of some lanes. Arriving at a named barrier or an mbarrier is a *release*,
//!    and waiting for it an *acquire*. See [`clocks`]. So are a fence and then the write of a flag,
//!    and the read of that flag and then a fence, each within its scope. See [`flags`].
//! 4. *Shadow memory* holds, for each word, the epochs of the accesses that a later one could race
//!    with. A new access *conflicts* with one whose epoch the new thread's vector clock does not
//!    cover, unless the two [tolerate](AccessRecord::tolerates) each other. See [`shadow`].
//! 5. Step 4 is slow, and most kernels have no use for it in shared memory: between two barriers,
//!    each word is only read, or is used by one thread. [`ownership`] skips it while that holds.
//! 6. [`verdict`] decides whether a conflict is an error, is only advice, or is an idiom.
//! 7. Most launches are first run with one shadow for each block, on all the host's threads, and come
//!    here as a whole only if that may have hidden something. See [`crate::exec`]'s speculation.
//!
//! # Where it departs from the PTX manual's memory consistency model
//!
//! - To PTX every volatile access is strong, so that `*total += x` on a volatile is no data race,
//!   though it loses updates. Here a volatile access is strong only as a flag's store or its poll.
//! - A store of the value that is already there is no race, as when many threads raise one flag. Nor
//!   is the plain load that begins a compare-and-swap loop.
//! - Any fence that has covered an access lets a later flag release it, whichever thread of the block
//!   made that fence.
//! - Tensor-core instructions order their lanes as `__syncwarp` does.
//!
//! # What it can miss
//!
//! - Races on paths that this run does not take.
//! - A volatile read of global memory that is only compared is taken for the test of a flag.
//! - A block that has drawn a ticket from a counter is taken for the last, and may reset any word
//!   that other blocks updated atomically.
//! - Once the lists of [`shadow`] are full, a race with a third load or atomic.

mod access;
mod agents;
mod clocks;
mod flags;
mod ownership;
mod shadow;
mod vector;
mod verdict;

pub use access::{AccessRecord, Strength};
pub use clocks::{BlockClocks, PartialBarrier};
pub use flags::GridFlags;
pub use ownership::{OwnershipFilter, WarpAccess};
pub use shadow::{Conflict, OldValue, ShadowMemory, WordAccess};
pub use verdict::{Idioms, Verdict};
