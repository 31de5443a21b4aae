//! Confines a child with Landlock, seccomp and resource limits. None of them needs root.
//!
//! A kernel that lacks Landlock or seccomp enforces the rest of a policy. Ask [`missing_feature`]
//! first where that is not enough.

mod files;
mod privileges;
mod seccomp;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::{fmt, io};

use rustix::process::{DumpableBehavior, Pid, Resource, set_dumpable_behavior};

pub use self::files::gpu_devices;
use self::seccomp::Filter;
use crate::command::lower_limit;

/// What a process and all its descendants may do.
///
/// Under any policy it gains no privilege by exec, dumps no core and dies with the thread that
/// started it. Landlock also keeps it from the memory and descriptors of processes outside, and
/// from Linux 6.12 from signalling them.
#[derive(Clone, Debug)]
pub struct Policy {
    pub readable: Readable,
    /// Files and folders that it may read and change. One that does not exist grants nothing.
    pub writable: Vec<PathBuf>,
    pub system_calls: SystemCalls,
    pub max_file_bytes: Option<u64>,
    /// For each process. The kernel kills one that passes it.
    pub max_cpu_seconds: Option<u64>,
    /// Whether root loses its capabilities, but for the one that passes file modes.
    pub drops_capabilities: bool,
    /// Whether it gets only the three standard descriptors.
    pub closes_descriptors: bool,
}

/// What may be read and executed.
#[derive(Clone, Debug)]
pub enum Readable {
    Everything,
    Only(Vec<PathBuf>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemCalls {
    All,
    /// For trusted programs with untrusted input, such as compilers. They lose the calls that
    /// reach other processes, the network or the kernel's configuration, and cannot leave their
    /// session.
    Tools {
        allows_unix_sockets: bool,
    },
    /// For untrusted code. It can compute, run threads, read files, use the descriptors that it
    /// has and signal itself.
    Compute,
    /// As `Compute`, and it can list folders, as an interpreter does to find its modules.
    Interpreter,
}

impl Policy {
    /// One that restricts only files.
    pub fn new(readable: Readable, writable: Vec<PathBuf>) -> Self {
        Self {
            readable,
            writable,
            system_calls: SystemCalls::All,
            max_file_bytes: None,
            max_cpu_seconds: None,
            drops_capabilities: false,
            closes_descriptors: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelFeature {
    Landlock,
    Seccomp,
}

impl fmt::Display for KernelFeature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Landlock => "Landlock",
            Self::Seccomp => "seccomp",
        })
    }
}

/// What this kernel lacks in order to enforce the whole of a policy.
pub fn missing_feature() -> Option<KernelFeature> {
    if !files::is_supported() {
        Some(KernelFeature::Landlock)
    } else if !seccomp::is_supported() {
        Some(KernelFeature::Seccomp)
    } else {
        None
    }
}

/// Keeps the same user's other processes from this one's memory and descriptors.
pub fn forbid_tracing() -> io::Result<()> {
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// A seccomp filter as the kernel takes it, for a process that installs its own. It is empty if
/// there is nothing to forbid, or the kernel has no seccomp.
pub(crate) fn filter_for(allowed: SystemCalls, process: Pid) -> io::Result<Vec<u8>> {
    let filter = Filter::new(allowed).map_err(io::Error::other)?;
    Ok(filter.map_or_else(Vec::new, |filter| filter.into_bytes(process.as_raw_pid() as u32)))
}

/// A policy in the kernel's terms. It is made before the fork, after which nothing may allocate.
pub(crate) struct Confinement {
    policy: Policy,
    ruleset: Option<OwnedFd>,
    filter: Option<Filter>,
}

impl Confinement {
    pub fn prepare(policy: &Policy) -> io::Result<Self> {
        let ruleset =
            files::ruleset(&policy.readable, &policy.writable).map_err(io::Error::other)?;
        if ruleset.is_none() {
            // With no Landlock, only this keeps the child out of our memory.
            forbid_tracing()?;
        }
        let filter = Filter::new(policy.system_calls).map_err(io::Error::other)?;
        Ok(Self { policy: policy.clone(), ruleset, filter })
    }

    /// Confines the calling process, for good.
    pub fn enter(&mut self) -> io::Result<()> {
        if let Some(bytes) = self.policy.max_file_bytes {
            lower_limit(Resource::Fsize, bytes)?;
        }
        if let Some(seconds) = self.policy.max_cpu_seconds {
            lower_limit(Resource::Cpu, seconds)?;
        }
        if self.policy.drops_capabilities {
            privileges::drop_capabilities()?;
        }
        if self.policy.closes_descriptors {
            privileges::close_descriptors_on_exec();
        }
        privileges::forbid_new()?;
        if let Some(ruleset) = &self.ruleset {
            files::restrict_self(ruleset)?;
        }
        // Last, since it may forbid the calls above.
        if let Some(filter) = &mut self.filter {
            filter.install()?;
        }
        Ok(())
    }
}

/// For a system call that returns 0 on success.
fn check(result: libc::c_long) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
