//! What a check, and a learner's host code inside it, may do. `docs/confinement.md` promises this.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use warpcamp_launch::cuda;
use warpcamp_process::{Policy, Readable, SystemCalls, gpu_devices};

use super::{Limits, scratch};

const LIBRARIES: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"];
const SYSTEM_TOOLS: [&str; 5] =
    ["/bin", "/usr/bin", "/usr/libexec", "/usr/include", "/usr/share/zoneinfo"];
/// Wherever the `PATH` has them.
const NAMED_TOOLS: [&str; 8] = ["gcc", "g++", "cc", "c++", "as", "ld", "addr2line", "promtool"];
/// More folders, for a compiler that lives elsewhere.
pub const READABLE_VARIABLE: &str = "WARPCAMP_READABLE";

/// The driver, NVML and cuBLAS, with the libraries beside them that they load.
static GPU_LIBRARIES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut folders = cuda::library_folders();
    folders.retain(|folder| !LIBRARIES.iter().any(|granted| folder.starts_with(granted)));
    folders.iter().flat_map(|folder| libraries_in(folder)).collect()
});

/// For the compilers, the emulator and the judge, at work in the scratch folder `folder`.
pub fn for_check(folder: &Path, tools: Vec<PathBuf>, limits: Limits, has_gpu: bool) -> Policy {
    let mut readable = needed_by_any_program();
    readable.extend(tools);
    readable.extend(SYSTEM_TOOLS.map(PathBuf::from));
    readable.push(folder.into());
    for bin in listed_in("PATH") {
        readable.extend(NAMED_TOOLS.map(|tool| bin.join(tool)));
    }
    let mut writable = vec!["/dev/null".into()];
    writable.extend([scratch::TEMPORARY, scratch::CACHE].map(|name| folder.join(name)));
    if has_gpu {
        // The driver reads its settings in /sys, and names its threads through /proc.
        readable.push("/sys".into());
        readable.extend_from_slice(&GPU_LIBRARIES);
        writable.push("/proc".into());
        writable.extend(gpu_devices());
    }
    Policy {
        readable: Readable::Only(readable),
        writable,
        // NVIDIA's driver does not start without a local socket.
        system_calls: SystemCalls::Tools { allows_unix_sockets: has_gpu },
        max_file_bytes: Some(limits.memory_bytes()),
        // The supervisor acts first. This is for a process that outlives it.
        max_cpu_seconds: Some(2 * u64::from(limits.cpu_seconds) + 10),
        drops_capabilities: true,
        closes_descriptors: true,
    }
}

/// For a learner's script. `torch.compile` has to write in `folder`, so the script keeps the check's
/// own system calls, which are a compiler's.
pub fn for_script(own: &[&Path], folder: Option<&Path>) -> Policy {
    let mut policy = Policy { system_calls: SystemCalls::All, ..for_host_code(own) };
    policy.writable.extend(folder.map(PathBuf::from));
    policy
}

/// For a learner's program, whose own files are `own`. It inherits the check's policy as well.
pub fn for_host_code(own: &[&Path]) -> Policy {
    Policy { system_calls: SystemCalls::Compute, ..for_fork_server(own) }
}

/// The same files, for an interpreter whose forks filter their own system calls.
pub fn for_fork_server(own: &[&Path]) -> Policy {
    let mut readable = needed_by_any_program();
    readable.extend(own.iter().map(PathBuf::from));
    Policy::new(Readable::Only(readable), vec!["/dev/null".into()])
}

fn needed_by_any_program() -> Vec<PathBuf> {
    let mut paths = Vec::from(LIBRARIES.map(PathBuf::from));
    paths.push("/dev/urandom".into());
    // A program loads the C++ library of the compiler that built it.
    paths.extend(listed_in(READABLE_VARIABLE));
    paths.extend(listed_in("LD_LIBRARY_PATH").iter().flat_map(|folder| libraries_in(folder)));
    paths
}

/// Only these, since such a folder may hold anything else too.
fn libraries_in(folder: &Path) -> Vec<PathBuf> {
    let is_library = |name: &str| name.starts_with("lib") && name.contains(".so");
    let files = folder.read_dir().into_iter().flatten().flatten();
    files
        .filter(|file| is_library(&file.file_name().to_string_lossy()))
        .map(|it| it.path())
        .collect()
}

fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter(|path| path.is_absolute()).collect()
}
