//! What a supervisor needs of a process, whether that is a [`Child`] or a [`crate::Fork`].

use std::io;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;

use crate::child::Child;
use crate::poll::wait_readable;

/// Its descriptor is readable once it has exited.
pub trait Running: AsFd {
    /// What its own threads have used so far.
    fn cpu_time(&self) -> Duration;

    fn memory_bytes(&self) -> u64;

    fn signal(&self, signal: Signal) -> io::Result<()>;

    /// Does not wait.
    fn kill(&self);

    /// Kills whatever still runs, and waits until it has gone.
    fn wait(self) -> io::Result<ExitStatus>;

    /// Whether it has exited within `timeout`.
    fn wait_timeout(&self, timeout: Duration) -> io::Result<bool> {
        let [has_exited] = wait_readable([self.as_fd()], timeout)?;
        Ok(has_exited)
    }
}

impl Running for Child {
    fn cpu_time(&self) -> Duration {
        Self::cpu_time(self)
    }

    fn memory_bytes(&self) -> u64 {
        Self::memory_bytes(self)
    }

    fn signal(&self, signal: Signal) -> io::Result<()> {
        Self::signal(self, signal)
    }

    fn kill(&self) {
        Self::kill(self);
    }

    fn wait(self) -> io::Result<ExitStatus> {
        Ok(self.finish()?.status)
    }
}
