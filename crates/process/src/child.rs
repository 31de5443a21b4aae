//! A child process that cannot be left behind.

use std::io::{self, ErrorKind, PipeReader, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

use crate::poll::wait_readable;
use crate::procfs::Usage;
use crate::tree;

/// A running process. Dropping it kills it, with all that it started.
///
/// What it started is found in the session or the process group that it leads. If it leads
/// neither, its descendants are found only while it lives. It is reaped last, so that its id cannot
/// pass to another process meanwhile.
pub struct Child {
    id: Pid,
    /// Becomes readable when the process exits. A pidfd would too, but some sandboxes lack them.
    exit_notice: PipeReader,
    /// The thread that writes the notice. `None` once the process is reaped.
    waiter: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub status: ExitStatus,
    /// With that of the children that it waited for.
    pub cpu_time: Duration,
}

impl Child {
    /// Takes the command, so that the descriptors that it holds for the child are closed here.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (exit_notice, mut notifier) = io::pipe()?;
        let id = spawn_when_not_busy(&mut command)?;
        let waiter = thread::Builder::new().spawn(move || {
            let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            // If this fails, so does `reap`, which reports it.
            let _ = retry_on_intr(|| process::waitid(WaitId::Pid(id), without_reaping));
            let _ = notifier.write_all(&[0]);
        });
        match waiter {
            Ok(waiter) => Ok(Self { id, exit_notice, waiter: Some(waiter) }),
            Err(error) => {
                tree::kill(id);
                reap(id)?;
                Err(error)
            }
        }
    }

    pub(crate) fn id(&self) -> Pid {
        self.id
    }

    /// Whether it has exited within `timeout`. A signal to this thread cuts the wait short.
    pub fn wait_timeout(&self, timeout: Duration) -> io::Result<bool> {
        let [has_exited] = wait_readable([self.as_fd()], timeout)?;
        Ok(has_exited)
    }

    /// What its own threads have used so far.
    pub fn cpu_time(&self) -> Duration {
        cpu_time_of(self.id)
    }

    /// What it holds now, without its own children.
    pub fn memory_bytes(&self) -> u64 {
        Usage::of(self.id).map_or(0, |usage| usage.memory_bytes)
    }

    /// Sends `signal` to it alone.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(process::kill_process(self.id, signal)?)
    }

    /// Kills it and all that it started, and does not wait.
    pub fn kill(&self) {
        tree::kill(self.id);
    }

    /// Kills whatever still runs, and waits until it has gone.
    pub fn finish(mut self) -> io::Result<Exit> {
        self.kill_and_reap()
    }

    /// Kills it now, and waits on another thread: a large process is slow to give its memory back.
    pub fn finish_in_background(self) {
        self.kill();
        // If no thread can be had, the closure is dropped, which waits here.
        let _ = thread::Builder::new().spawn(move || drop(self));
    }

    fn kill_and_reap(&mut self) -> io::Result<Exit> {
        self.kill();
        if let Some(waiter) = self.waiter.take() {
            waiter.join().expect("the waiter does not panic");
        }
        tree::wait_for_session(self.id);
        reap(self.id)
    }
}

/// The descriptor is readable once the process has exited.
impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.exit_notice.as_fd()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.waiter.is_some() {
            // Nobody is left to tell of a failure.
            let _ = self.kill_and_reap();
        }
    }
}

pub(crate) fn cpu_time_of(id: Pid) -> Duration {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both pointers are to locals.
    unsafe {
        if libc::clock_getcpuclockid(id.as_raw_nonzero().get(), &mut clock) == 0 {
            libc::clock_gettime(clock, &mut time);
        }
    }
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// An executable that we have just written may still be open in another thread's child, until that
/// child's own exec.
fn spawn_when_not_busy(command: &mut Command) -> io::Result<Pid> {
    const RETRIES: u32 = 400;
    const PAUSE: Duration = Duration::from_millis(5);
    let mut retries = 0;
    loop {
        match command.spawn() {
            Err(error) if error.kind() == ErrorKind::ExecutableFileBusy && retries < RETRIES => {
                retries += 1;
                thread::sleep(PAUSE);
            }
            spawned => return spawned.map(|child| Pid::from_child(&child)),
        }
    }
}

fn reap(id: Pid) -> io::Result<Exit> {
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to locals.
    while unsafe { libc::wait4(id.as_raw_nonzero().get(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let duration = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
    };
    Ok(Exit {
        status: ExitStatus::from_raw(status),
        cpu_time: duration(usage.ru_utime) + duration(usage.ru_stime),
    })
}
