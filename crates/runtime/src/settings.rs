//! How to run a program.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use warpcamp_emulator::Fuel;

use crate::exchange::Brief;
use crate::journal::Invocation;
use crate::state::pages::page_bytes;

#[derive(Clone)]
pub struct Settings {
    pub gpus: usize,
    pub checks: Checks,
    pub effort: Effort,
    /// To see how the program would do with other kernels: each then takes this many times as long,
    /// and has its GPU to itself.
    pub kernel_time_scale: Option<f64>,
    /// Whether to fill in [`crate::Outcome::launches`], and to say why the GPU stood idle.
    pub profiles: bool,
    /// On a real GPU, whether to put events around each launch. The timeline needs them, and they
    /// lengthen it.
    pub times_launches: bool,
    pub limits: Limits,
    pub arguments: Vec<OsString>,
    /// What an exercise gives the program and wants from it.
    pub brief: Option<Arc<Brief>>,
    /// The program calls one function on these buffers, and a journal is kept of that.
    pub invocation: Option<Arc<Invocation>>,
    /// A program that is being graded is kept from our terminal, our files and our process.
    pub is_graded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checks {
    /// Only what would stop a kernel on a GPU.
    Faults,
    /// Also a missing wait, among streams or between a stream and the host.
    Order,
    /// Also leaks and double frees; and races and uninitialised values in a few blocks, the first
    /// time that each kernel is launched in each shape.
    Paths,
    /// The same in every block of every launch, which is several times slower.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Whole,
    /// Only some blocks of each large launch.
    Sample,
    /// Each kernel once in each shape: enough to time a program that ignores its own results.
    Rehearsal,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub wall: Duration,
    /// The processor time that the host's code may spend between two calls, on the emulator.
    pub host_loop: Duration,
    /// For one block, and for all the program's kernels together.
    pub block_fuel: Fuel,
    pub fuel: Fuel,
    pub calls: u64,
    /// Of this machine: what the emulator may fill for the program, and what the program itself may.
    pub memory_bytes: u64,
}

/// 8 GiB, or half of a smaller machine's memory.
fn usual_memory_limit() -> u64 {
    // SAFETY: it takes no pointer.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 };
    (pages.saturating_mul(page_bytes()) / 2).min(8 << 30)
}

impl Limits {
    /// Only the time on the clock, and the usual memory.
    pub fn of_wall(wall: Duration) -> Self {
        Self {
            wall,
            host_loop: Duration::MAX,
            block_fuel: Fuel::MAX,
            fuel: Fuel::MAX,
            calls: u64::MAX,
            memory_bytes: usual_memory_limit(),
        }
    }
}

impl Settings {
    /// Whether anything depends on its kernels' times.
    pub(crate) fn is_timed(&self) -> bool {
        self.invocation.as_ref().is_none_or(|invocation| invocation.is_timed)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            gpus: 1,
            checks: Checks::Order,
            effort: Effort::Whole,
            kernel_time_scale: None,
            profiles: false,
            times_launches: true,
            limits: Limits {
                host_loop: Duration::from_secs(60),
                block_fuel: 2_000_000_000,
                ..Limits::of_wall(Duration::from_secs(1800))
            },
            arguments: Vec::new(),
            brief: None,
            invocation: None,
            is_graded: false,
        }
    }
}
