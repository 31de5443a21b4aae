//! Supervises, confines and talks to child processes, on Linux.
//!
//! | To | Use |
//! |---|---|
//! | run a tool to its end, within a time limit or other [`Limits`] | [`run`], [`run_within`] |
//! | start a process, and be sure that it ends with all that it started | [`Child`] |
//! | restrict its files, system calls and resources | a [`Policy`] |
//! | exchange typed messages with it, within [`Limits`] | a [`Worker`], and a [`Channel`] in it |
//! | start it once, and fork it for each piece of work | a [`ForkServer`] |
//! | tidy up after Ctrl-C | [`Interrupts`] |
//! | keep temporary files, which are cleared even after `kill -9` | a [`ScratchFolder`] |
//!
//! Every wait ends as soon as its event happens. Periods only set how often limits are checked.

mod channel;
mod child;
mod command;
mod confine;
mod fork_server;
mod interrupt;
mod limits;
mod output;
mod poll;
mod procfs;
mod running;
mod scratch;
mod tree;
mod worker;

pub use channel::{Channel, ChannelError, Message};
pub use child::{Child, Exit};
pub use command::CommandSetup;
pub use confine::{
    KernelFeature, Policy, Readable, SystemCalls, forbid_tracing, gpu_devices, missing_feature,
};
pub use fork_server::{Fork, ForkFiles, ForkServer};
pub use interrupt::Interrupts;
pub use limits::{Limits, Overrun, Resource};
pub use output::{CappedOutput, Output, run, run_with_progress, run_within};
pub use poll::wait_readable;
pub use procfs::own_memory_bytes;
pub use running::Running;
pub use scratch::ScratchFolder;
pub use tree::kill_rest_of_session;
pub use worker::Worker;
