//! Puts the emulator's faults and hazards into words. No other code does.

mod asynchronous;
mod deadlock;
mod doubt;
mod failure;
mod fault;
mod hazard;
mod watch;

use warpcamp_emulator::{Region, Thread};

pub use doubt::of_doubt;
pub use failure::of_failure;
pub use fault::{OUR_GAP, kind_of_fault, of_fault};
pub use hazard::of_hazard;
pub use watch::{with_nan_origin, with_overflow, with_writer};

/// Who allocated a kernel's buffers and launched it, which decides what there is to mend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostCode {
    /// The sizes and the pointers are right, so the mistake is in the kernel.
    Grader,
    /// The mistake may as well be in an allocation or in the launch's arguments.
    User,
}

fn thread_name(thread: Thread) -> String {
    let [x, y, z] = thread.thread;
    let [block_x, block_y, block_z] = thread.block;
    format!("thread ({x},{y},{z}) of block ({block_x},{block_y},{block_z})")
}

fn region_name(region: &Region) -> String {
    match region {
        Region::Global(name) => format!("`{name}`"),
        Region::Shared(name) => format!("the shared array `{name}`"),
        Region::Local => "the thread's local memory".into(),
        Region::LocalArray(name) => format!("the local variable `{name}`"),
        Region::Params => "the kernel's parameters".into(),
    }
}
