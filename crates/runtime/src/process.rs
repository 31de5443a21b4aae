//! Starts the program, serves its processes, and makes sure that it ends.

use std::fs::File;
use std::io::{self, IoSlice, IsTerminal};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SocketFlags, SocketType,
};
use rustix::process::Signal;
use warpcamp_process::{
    CappedOutput, Child, CommandSetup, Interrupts, Policy, Readable, Running, gpu_devices,
    own_memory_bytes, wait_readable,
};

use crate::connection::Connection;
use crate::progress::Reporter;
use crate::serve::serve;
use crate::session::{Session, Setup};
use crate::state::recorder::Recorder;

/// How often the limits are checked.
const PERIOD: Duration = Duration::from_millis(20);
/// How long a program has to say where it is, once it is told to stop.
const GRACE: Duration = Duration::from_secs(3);
/// More than any report keeps, so that it can tell when it has cut.
pub const MAX_PRINTED_BYTES: u64 = 1 << 20;
const SESSION_STACK_BYTES: usize = 64 << 20;

/// Why we ended a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutoff {
    Interrupted,
    HostLoop,
    Wall,
    Memory,
}

pub struct Finished {
    pub status: ExitStatus,
    pub cutoff: Option<Cutoff>,
    /// One for each process that made a call.
    pub recorders: Vec<Recorder>,
    pub printed: String,
}

/// A graded program writes only in `folder` and to devices. That also keeps it from our memory and
/// our descriptors.
pub fn graded_policy(folder: &Path, is_card: bool) -> Policy {
    let mut writable = vec!["/dev/null".into(), folder.into()];
    if is_card {
        writable.extend(gpu_devices());
        // From driver 570, `cuInit` fails unless it can name its threads, in /proc/PID/task. No rule
        // can name that before the process exists. Landlock still guards other processes' entries.
        writable.push("/proc".into());
    }
    Policy::new(Readable::Everything, writable)
}

/// Our end of a socket that all the program's processes inherit. Each sends a byte on it, to ask
/// for a connection of its own.
pub struct ControlSocket {
    socket: OwnedFd,
    is_open: bool,
}

/// Sets up the program's process. It finds the control socket's number in `variable`.
pub fn prepare(
    command: &mut Command,
    variable: &str,
    is_graded: bool,
) -> io::Result<ControlSocket> {
    let (control, theirs) = ControlSocket::pair()?;
    command.env(variable, theirs.as_raw_fd().to_string());
    command.inherit(theirs).no_core_dumps().die_with_parent();
    if has_own_group(is_graded) {
        command.process_group(0);
    }
    Ok(control)
}

/// Outside the terminal's group a program could not read from it; inside, Ctrl-C reaches all of it.
fn has_own_group(is_graded: bool) -> bool {
    is_graded || !io::stdin().is_terminal()
}

impl ControlSocket {
    /// Also gives the program's end.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let flags = SocketFlags::CLOEXEC;
        let (socket, theirs) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
        Ok((Self { socket, is_open: true }, theirs))
    }

    /// Whether a process asks for a connection before `child` exits or a period passes.
    fn wait_for_request(&mut self, child: &impl Running) -> io::Result<bool> {
        if !self.is_open {
            child.wait_timeout(PERIOD)?;
            return Ok(false);
        }
        let [is_readable, _] = wait_readable([self.socket.as_fd(), child.as_fd()], PERIOD)?;
        if !is_readable {
            return Ok(false);
        }
        self.is_open = rustix::io::read(&self.socket, &mut [0]) == Ok(1);
        Ok(self.is_open)
    }

    /// Answers a request with a new socket, and the file behind the process's pinned memory.
    fn accept(&self) -> io::Result<(UnixStream, File)> {
        let (ours, theirs) = UnixStream::pair()?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let pinned = rustix::fs::memfd_create("warpcamp", flags)?;
        rustix::fs::fcntl_add_seals(&pinned, SealFlags::SHRINK | SealFlags::SEAL)?;

        let descriptors = [theirs.as_fd(), pinned.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        net::sendmsg(&self.socket, &[IoSlice::new(&[0])], &mut control, net::SendFlags::NOSIGNAL)?;
        Ok((ours, pinned.into()))
    }
}

/// One of the program's processes, and the thread that serves its calls.
struct ServedProcess {
    socket: UnixStream,
    thread: JoinHandle<Recorder>,
}

impl ServedProcess {
    fn accept(control: &ControlSocket, setup: &Arc<Setup>) -> io::Result<Self> {
        let (socket, pinned) = control.accept()?;
        let connection = Connection::new(socket.try_clone()?)?;
        let setup = setup.clone();
        let session = move || serve(Session::new(setup, connection, pinned));
        let thread = thread::Builder::new().stack_size(SESSION_STACK_BYTES).spawn(session)?;
        Ok(Self { socket, thread })
    }

    fn close(&self) {
        // It fails only if it is closed already.
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    fn finish(self) -> io::Result<Recorder> {
        // A stray child may still hold the other end.
        self.close();
        self.thread.join().map_err(|_| io::Error::other("the emulator crashed"))
    }
}

/// Times how long the host's code has computed since its last CUDA call.
struct HostTimer {
    calls: u64,
    cpu_time_at_call: Duration,
    called_at: Instant,
}

impl HostTimer {
    fn update(&mut self, calls: u64, cpu_time: Duration) -> Duration {
        if calls != self.calls {
            *self = Self { calls, cpu_time_at_call: cpu_time, called_at: Instant::now() };
        }
        // Several threads use CPU time faster than the clock runs.
        cpu_time.saturating_sub(self.cpu_time_at_call).min(self.called_at.elapsed())
    }
}

pub fn supervise(
    mut command: Command,
    control: ControlSocket,
    setup: &Arc<Setup>,
) -> io::Result<Finished> {
    let mut printed = None;
    if setup.settings.is_graded {
        let (output, writer) = CappedOutput::new(MAX_PRINTED_BYTES)?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        printed = Some(output);
    }
    serve_until_end(Child::spawn(command)?, control, printed, setup)
}

pub fn serve_until_end(
    child: impl Running,
    mut control: ControlSocket,
    printed: Option<CappedOutput>,
    setup: &Arc<Setup>,
) -> io::Result<Finished> {
    let is_graded = setup.settings.is_graded;
    let limits = setup.settings.limits;
    let start = Instant::now();
    let memory_at_start = own_memory_bytes();
    let mut processes: Vec<ServedProcess> = Vec::new();
    let mut host_timer = HostTimer { calls: 0, cpu_time_at_call: Duration::ZERO, called_at: start };
    let mut reporter = Reporter::default();
    let mut cutoff = None;
    let mut cut_off_at = start;
    while !child.wait_timeout(Duration::ZERO)? {
        if control.wait_for_request(&child)? && (processes.is_empty() || !is_graded) {
            processes.push(ServedProcess::accept(&control, setup)?);
        }
        if let Some(listener) = &setup.listener {
            reporter.report(&setup.progress, start.elapsed(), listener);
        }
        if cutoff.is_none() {
            let host_time = host_timer.update(setup.calls.load(Relaxed), child.cpu_time());
            let emulators_memory = own_memory_bytes().saturating_sub(memory_at_start);
            // A card's calls never reach us, and its waits spin.
            let is_looping = !setup.is_card && host_time > limits.host_loop;
            cutoff = if Interrupts::caught().is_some() {
                Some(Cutoff::Interrupted)
            } else if is_looping {
                Some(Cutoff::HostLoop)
            } else if start.elapsed() > limits.wall {
                Some(Cutoff::Wall)
            } else if emulators_memory.max(child.memory_bytes()) > limits.memory_bytes {
                Some(Cutoff::Memory)
            } else {
                None
            };
            if cutoff.is_some() {
                cut_off_at = Instant::now();
                setup.is_cancelled.store(true, Relaxed);
                if cutoff != Some(Cutoff::Interrupted) || setup.interpreter.is_none() {
                    // In a kernel, the session says where; in the host's code, the signal's handler.
                    child.signal(Signal::XCPU)?;
                } else if has_own_group(is_graded) {
                    // An interpreter says where by itself. In our group it has had the signal too.
                    child.signal(Signal::INT)?;
                }
            }
        } else if cut_off_at.elapsed() > GRACE {
            child.kill();
        }
        // A session that panicked or was stopped no longer answers.
        for process in processes.iter().filter(|one| one.thread.is_finished()) {
            process.close();
        }
    }

    let status = child.wait()?;
    setup.is_cancelled.store(true, Relaxed);
    if Interrupts::caught().is_some() {
        cutoff = Some(Cutoff::Interrupted);
    }
    Ok(Finished {
        status,
        cutoff,
        recorders: processes.into_iter().map(ServedProcess::finish).collect::<io::Result<_>>()?,
        printed: printed.map(CappedOutput::into_text).unwrap_or_default(),
    })
}
