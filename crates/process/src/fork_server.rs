//! A process that is slow to start, and so starts once and forks for each piece of work.
//!
//! The server is trusted, and must not look at the work. A fork is not: it filters its own system
//! calls before it does anything else. The server finds the number of a socket in [`VARIABLE`].
//!
//! 1. It sends 0 once it is ready. Each number is an `i32`.
//! 2. It gets a byte, with the descriptors for a fork's request, its reply and its output, and one
//!    more that is the caller's. It forks, and sends the fork's id.
//! 3. The fork reads its request to the end: a `u32` length, a seccomp filter, and the work.
//! 4. The server sends the fork's wait status, and reaps it only at the next request.

use std::io::{self, ErrorKind, IoSlice, PipeWriter, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SocketFlags, SocketType,
};
use rustix::process::{Pid, Signal, kill_process};

use crate::child::{self, Child};
use crate::command::CommandSetup;
use crate::confine::{self, SystemCalls};
use crate::interrupt::Interrupts;
use crate::poll::wait_readable;
use crate::procfs::Usage;
use crate::running::Running;

const VARIABLE: &str = "WARPCAMP_FORK_SOCKET";
const PERIOD: Duration = Duration::from_millis(50);
/// For an answer of the server's. Its start may have to read a gigabyte from a slow disk.
const PATIENCE: Duration = Duration::from_secs(300);

/// Dropping it kills it, with its fork.
pub struct ForkServer {
    _child: Child,
    socket: OwnedFd,
}

/// Where a fork writes, and a descriptor that it gets besides.
pub struct ForkFiles {
    pub reply: PipeWriter,
    pub output: PipeWriter,
    pub other: OwnedFd,
}

/// Dropping it kills it.
pub struct Fork<'a> {
    server: &'a ForkServer,
    id: Pid,
    has_ended: bool,
}

impl ForkServer {
    /// `confine` gets the command last. It returns once the server is ready.
    pub fn start(
        mut command: Command,
        confine: impl FnOnce(&mut Command) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (socket, theirs) = net::socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        command.env(VARIABLE, theirs.as_raw_fd().to_string());
        confine(command.inherit(theirs).die_with_parent())?;
        let server = Self { _child: Child::spawn(command)?, socket };
        server.receive()?;
        Ok(server)
    }

    /// The last fork must have ended.
    pub fn fork(
        &self,
        allowed: SystemCalls,
        work: &[u8],
        files: ForkFiles,
    ) -> io::Result<Fork<'_>> {
        let (requests, mut writer) = io::pipe()?;
        let descriptors =
            [requests.as_fd(), files.reply.as_fd(), files.output.as_fd(), files.other.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        net::sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut control, net::SendFlags::NOSIGNAL)?;
        drop(requests);

        let id = Pid::from_raw(self.receive()?.max(0)).ok_or(ErrorKind::InvalidData)?;
        let fork = Fork { server: self, id, has_ended: false };
        let filter = confine::filter_for(allowed, id)?;
        writer.write_all(&(filter.len() as u32).to_ne_bytes())?;
        writer.write_all(&filter)?;
        writer.write_all(work)?;
        Ok(fork)
    }

    fn receive(&self) -> io::Result<i32> {
        let start = Instant::now();
        while wait_readable([self.socket.as_fd()], PERIOD)? == [false] {
            if Interrupts::caught().is_some() {
                return Err(ErrorKind::Interrupted.into());
            } else if start.elapsed() > PATIENCE {
                return Err(ErrorKind::TimedOut.into());
            }
        }
        let mut bytes = [0; 4];
        if rustix::io::read(&self.socket, &mut bytes)? != bytes.len() {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "it has ended"));
        }
        Ok(i32::from_ne_bytes(bytes))
    }
}

impl Running for Fork<'_> {
    fn cpu_time(&self) -> Duration {
        child::cpu_time_of(self.id)
    }

    /// With what it shares with the server.
    fn memory_bytes(&self) -> u64 {
        Usage::of(self.id).map_or(0, |usage| usage.memory_bytes)
    }

    fn signal(&self, signal: Signal) -> io::Result<()> {
        Ok(kill_process(self.id, signal)?)
    }

    fn kill(&self) {
        // It fails only if the process has gone.
        let _ = self.signal(Signal::KILL);
    }

    fn wait(mut self) -> io::Result<ExitStatus> {
        self.kill_and_wait()
    }
}

impl Fork<'_> {
    fn kill_and_wait(&mut self) -> io::Result<ExitStatus> {
        self.has_ended = true;
        self.kill();
        Ok(ExitStatus::from_raw(self.server.receive()?))
    }
}

/// The descriptor is readable once the fork has exited.
impl AsFd for Fork<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.server.socket.as_fd()
    }
}

impl Drop for Fork<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            // Nobody is left to tell of a failure.
            let _ = self.kill_and_wait();
        }
    }
}
