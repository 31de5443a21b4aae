//! The system calls that a confined process may make, as seccomp filters.

use std::collections::BTreeMap;
use std::io;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::SystemCalls;

/// Stands for the process's own id in a filter, which is made before the process is.
const OWN_ID: u32 = 0x7eed_c0de;
/// x86-64 has every call a second time, with this bit set in its number.
const X32_SYSCALL_BIT: u32 = 0x4000_0000;

#[rustfmt::skip]
const DENIED_TO_TOOLS: &[c_long] = &[
    SYS_socket, SYS_setsid, SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev,
    SYS_pidfd_getfd, SYS_io_uring_setup, SYS_bpf, SYS_perf_event_open, SYS_userfaultfd,
    SYS_add_key, SYS_request_key, SYS_keyctl, SYS_unshare, SYS_setns, SYS_mount,
    SYS_open_by_handle_at, SYS_truncate, SYS_msgget, SYS_mq_open,
];

/// What libc and libstdc++ need to compute, to run threads and to use open descriptors.
#[rustfmt::skip]
const ALLOWED_TO_COMPUTE: &[c_long] = &[
    SYS_execve, SYS_exit, SYS_exit_group, SYS_restart_syscall,
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek, SYS_close,
    SYS_dup, SYS_dup3, SYS_pipe2, SYS_ppoll, SYS_pselect6,
    SYS_sendmsg, SYS_recvmsg, SYS_sendto, SYS_recvfrom, SYS_shutdown,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_readlinkat, SYS_getcwd,
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_futex, SYS_set_robust_list, SYS_set_tid_address, SYS_rseq, SYS_membarrier,
    SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_clock_nanosleep, SYS_nanosleep,
    SYS_times, SYS_getrusage, SYS_sysinfo, SYS_uname, SYS_getrandom,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const ALLOWED_ON_THIS_MACHINE: &[c_long] = &[
    SYS_arch_prctl, SYS_access, SYS_stat, SYS_readlink, SYS_dup2, SYS_poll, SYS_pause, SYS_time,
];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_ON_THIS_MACHINE: &[c_long] = &[];

/// For each listed call, the conditions of which one must hold. With none, it always matches.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

pub(super) struct Filter(BpfProgram);

impl Filter {
    /// `None` if there is nothing to forbid, or the kernel has no seccomp.
    pub fn new(allowed: SystemCalls) -> Result<Option<Self>, BackendError> {
        let program = match allowed {
            SystemCalls::All => return Ok(None),
            SystemCalls::Tools { allows_unix_sockets } => for_tools(allows_unix_sockets)?,
            SystemCalls::Compute => for_compute(Rules::new())?,
            SystemCalls::Interpreter => for_compute(interpreters_own()?)?,
        };
        Ok(is_supported().then_some(Self(program)))
    }

    /// Filters the calling process. It does not allocate.
    pub fn install(&mut self) -> io::Result<()> {
        self.set_own_id(std::process::id());
        seccompiler::apply_filter(&self.0).map_err(|_| io::Error::last_os_error())
    }

    /// For the process with this id.
    pub fn into_bytes(mut self, id: u32) -> Vec<u8> {
        self.set_own_id(id);
        let encode = |sock_filter { code, jt, jf, k }| {
            [&u16::to_ne_bytes(code)[..], &[jt, jf], &u32::to_ne_bytes(k)].concat()
        };
        self.0.into_iter().flat_map(encode).collect()
    }

    fn set_own_id(&mut self, id: u32) {
        for instruction in self.0.iter_mut().filter(|instruction| instruction.k == OWN_ID) {
            instruction.k = id;
        }
    }
}

pub(super) fn is_supported() -> bool {
    let no_filter = std::ptr::null::<sock_fprog>();
    // SAFETY: the kernel checks the pointer. One that has filters then fails with EFAULT.
    unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, no_filter) };
    io::Error::last_os_error().raw_os_error() == Some(EFAULT)
}

fn for_tools(allows_unix_sockets: bool) -> Result<BpfProgram, BackendError> {
    let mut denied: Rules = DENIED_TO_TOOLS.iter().map(|&call| (call, Vec::new())).collect();
    if allows_unix_sockets {
        denied.insert(SYS_socket, vec![when(0, SeccompCmpOp::Ne, AF_UNIX as u32)?]);
    }
    compile(denied, SeccompAction::Errno(EPERM as u32), SeccompAction::Allow)
}

/// Python marks its script's descriptor close-on-exec with an ioctl.
fn interpreters_own() -> Result<Rules, BackendError> {
    let closes_on_exec = when(1, SeccompCmpOp::Eq, FIOCLEX as u32)?;
    Ok([(SYS_getdents64, Vec::new()), (SYS_ioctl, vec![closes_on_exec])].into())
}

fn for_compute(mut allowed: Rules) -> Result<BpfProgram, BackendError> {
    use SeccompCmpOp::{Eq, Le, MaskedEq};

    let always = ALLOWED_TO_COMPUTE.iter().chain(ALLOWED_ON_THIS_MACHINE);
    allowed.extend(always.map(|&call| (call, Vec::new())));
    let changes_a_file = (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC) as u64;
    allowed.extend([
        (SYS_clone, vec![when(0, MaskedEq(CLONE_THREAD as u64), CLONE_THREAD as u32)?]),
        (SYS_openat, vec![when(2, MaskedEq(changes_a_file), 0)?]),
        (SYS_kill, vec![when(0, Eq, OWN_ID)?]),
        (SYS_tgkill, vec![when(0, Eq, OWN_ID)?]),
        (SYS_prlimit64, vec![when(0, Eq, 0)?]),
        // Not the commands that lock files or aim signals.
        (SYS_fcntl, vec![when(1, Le, F_SETFL as u32)?, when(1, Eq, F_DUPFD_CLOEXEC as u32)?]),
    ]);
    // On this error libc falls back from clone3, whose flags a filter cannot see, to clone.
    compile(allowed, SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))
}

fn when(argument: u8, test: SeccompCmpOp, value: u32) -> Result<SeccompRule, BackendError> {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value.into())?;
    SeccompRule::new(vec![condition])
}

fn compile(
    rules: Rules,
    listed: SeccompAction,
    otherwise: SeccompAction,
) -> Result<BpfProgram, BackendError> {
    let filter = SeccompFilter::new(rules, otherwise, listed, std::env::consts::ARCH.try_into()?)?;
    let instruction = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    // Load the call's number, and refuse it if it is an x32 one, which the rules would not match.
    let mut program = vec![
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JGE | BPF_K, 1, X32_SYSCALL_BIT),
        instruction(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
    ];
    program.extend(BpfProgram::try_from(filter)?);
    Ok(program)
}
