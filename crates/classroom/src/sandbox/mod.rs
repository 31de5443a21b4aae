//! Runs each check in a confined process of its own.
//!
//! There are two policies. The outer one is around the check: the compilers, the emulator and the
//! judge. The inner one is around a learner's host code, which the check starts. The check gets its
//! request and gives its result over a socket that nothing inherits, and it has a cache of its own.

pub mod listing;
mod policy;
mod scratch;
mod supervise;
mod worker;

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use serde::{Deserialize, Serialize};
use warpcamp_authored::Python;
use warpcamp_exercise::Language;
use warpcamp_process::CommandSetup;
use warpcamp_python::Environment;
use warpcamp_text::files::At;
use warpcamp_toolchain::{Bundle, Source, Store, Toolchain};
use warpcamp_web::listing::{Printed, Script};

use self::scratch::Scratch;
pub use self::worker::serve;
use crate::check::{Outcome, Record, Request};
use crate::error::{Error, Result};
use crate::own::Definition;

/// The arguments on which a program that uses [`Sandbox`] must call [`serve`].
pub const WORKER_ARGUMENTS: [&str; 2] = ["class", "worker"];

/// For one check, with all its processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub cpu_seconds: u32,
    /// By the clock.
    pub seconds: u32,
    pub memory_mb: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Isolation {
    /// Go on without the confinement that the kernel lacks.
    pub is_left_to_platform: bool,
    /// The user and group to become, for root.
    pub user: Option<u32>,
}

pub struct Sandbox {
    program: PathBuf,
    store: Store,
    /// Rust's own folder, once a check has needed it.
    rust_sysroot: OnceLock<Result<PathBuf, String>>,
    /// Whether PyTorch's device has been built, once a check has needed it.
    pytorch: OnceLock<Result<(), String>>,
    is_lenient: bool,
    isolation: Isolation,
    threads: usize,
}

/// What a confined process may reach besides the usual.
#[derive(Clone, Copy, Default)]
struct Needs {
    gpu: bool,
    rust: bool,
    numpy: bool,
    pytorch: bool,
}

impl Needs {
    fn of(request: &Request) -> Self {
        let main_file = request.sources.main.to_lowercase();
        Self {
            gpu: request.device.is_real(),
            rust: main_file.ends_with(".rs") || main_file.ends_with(".rs.txt"),
            pytorch: Language::of_name(&main_file) == Some(Language::Python),
            numpy: request.own.as_ref().is_some_and(Definition::needs_python),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { cpu_seconds: 600, seconds: 900, memory_mb: 4096 }
    }
}

impl Limits {
    fn memory_bytes(self) -> u64 {
        u64::from(self.memory_mb) << 20
    }

    fn of_process(self) -> warpcamp_process::Limits {
        warpcamp_process::Limits {
            wall_time: Some(Duration::from_secs(self.seconds.into())),
            cpu_time: Some(Duration::from_secs(self.cpu_seconds.into())),
            memory_bytes: Some(self.memory_bytes()),
            ..Default::default()
        }
    }
}

impl Sandbox {
    /// `jobs` checks will share the cores.
    pub fn new(store: &Store, isolation: Isolation, jobs: usize) -> Result<Self> {
        if let Some(feature) = warpcamp_process::missing_feature()
            && !isolation.is_left_to_platform
        {
            return Err(Error::Unconfined(feature));
        }
        let link = Path::new("/proc/self/exe");
        Ok(Self {
            program: fs::read_link(link).at("read", link)?,
            store: store.clone(),
            rust_sysroot: OnceLock::new(),
            pytorch: OnceLock::new(),
            is_lenient: false,
            isolation,
            threads: (cores() / jobs.max(1)).max(1),
        })
    }

    /// Holds whatever meets a limit: for a platform whose limits a right answer might meet.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Whatever goes wrong is in the record, so that no submission stops another.
    pub fn check(&self, request: &Request, limits: Limits) -> Record {
        self.run(request, limits).unwrap_or_else(Record::held)
    }

    fn run(&self, request: &Request, limits: Limits) -> Result<Record> {
        let scratch = Scratch::new(&self.store.toolchains())?;
        scratch.fill(request)?;
        let mut command = self.command(&scratch, Needs::of(request), limits)?;
        command.args(WORKER_ARGUMENTS);
        let mut record =
            supervise::run(command, request, limits, self.is_lenient).at("start", &self.program)?;
        if let Outcome::Report(report) = &mut record.outcome {
            request.sources.drop_foreign_places(report);
        }
        Ok(record)
    }

    /// Runs one of the book's listings, on the emulator.
    pub fn run_listing(&self, script: &Script, limits: Limits) -> Printed {
        let run = || -> Result<Printed> {
            let scratch = Scratch::new(&self.store.toolchains())?;
            let mut command = self.command(&scratch, Needs::default(), limits)?;
            command.arg(warpcamp_web::listing::WORKER_ARGUMENT).env(listing::VARIABLE, "1");
            Ok(script.run(command, limits.of_process()))
        };
        run().unwrap_or_else(Printed::failed)
    }

    /// Starts this program, confined to `scratch`, which it hands to the check's user.
    fn command(&self, scratch: &Scratch, needs: Needs, limits: Limits) -> Result<Command> {
        let folder = scratch.path();
        let has_gpu = needs.gpu;
        let mut command = Command::new(&self.program);
        command.current_dir(folder).env_clear();
        command.envs(env::vars_os().filter(|(name, _)| is_inherited(name, has_gpu)));
        command.env("TMPDIR", folder.join(scratch::TEMPORARY));
        command.env("HOME", folder.join(scratch::TEMPORARY));
        command.env("WARPCAMP_CACHE", folder.join(scratch::CACHE));
        command.env("WARPCAMP_OFFLINE", "1");
        command.env("WARPCAMP_THREADS", self.threads.to_string());
        if let Some(user) = self.isolation.user {
            scratch.set_owner(user)?;
            command.uid(user).gid(user);
        }

        let mut tools = vec![self.program.clone(), self.store.toolchains()];
        if needs.rust {
            let sysroot = self.rust_sysroot.get_or_init(|| prepare_rust(&self.store));
            let sysroot = sysroot.as_ref().map_err(Error::other)?;
            // The `rustc` on the user's path may be rustup's, which needs their home.
            let mut search_path = vec![sysroot.join("bin")];
            search_path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
            command.env("PATH", env::join_paths(search_path).map_err(Error::other)?);
            tools.extend([sysroot.join("bin"), sysroot.join("lib")]);
        }
        if needs.pytorch {
            self.pytorch
                .get_or_init(|| prepare_pytorch(&self.store))
                .as_ref()
                .map_err(Error::other)?;
        }
        if needs.numpy {
            let Python { program, libraries, packages } = Python::find().map_err(Error::Other)?;
            command.env(Python::VARIABLE, program).env("PYTHONPATH", packages);
            tools.extend([program, libraries, packages].map(PathBuf::clone));
        }
        // The limits apply to the session, which the policy lets no process leave.
        let policy = policy::for_check(folder, tools, limits, has_gpu);
        command.new_session().confine(&policy).map_err(Error::other)?;
        Ok(command)
    }
}

/// Whether a check gets this variable of our environment.
fn is_inherited(variable: &OsStr, has_gpu: bool) -> bool {
    let Some(variable) = variable.to_str() else { return false };
    let is_for_gpu =
        ["CUDA_", "NVIDIA_", "WARPCAMP_"].iter().any(|start| variable.starts_with(start));
    matches!(variable, "PATH" | "LD_LIBRARY_PATH" | policy::READABLE_VARIABLE)
        || (has_gpu && is_for_gpu)
}

/// Builds the crates that a Rust program links, which takes a network, and gives rustc's sysroot.
fn prepare_rust(store: &Store) -> Result<PathBuf, String> {
    let toolchain = Toolchain::acquire(store, Bundle::Nvrtc).map_err(|error| error.to_string())?;
    let trial = Source::new("trial.rs", "fn main() {}");
    if toolchain.compile_rust(&trial).map_err(|error| error.to_string())?.is_err() {
        return Err("rustc does not work".into());
    }
    let output = Command::new("rustc").args(["--print", "sysroot"]).output();
    let output = output.map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Builds the device for the pinned environment, which is the only one that a check gets. If that is
/// missing, a check that needs it says so.
fn prepare_pytorch(store: &Store) -> Result<(), String> {
    let Some(environment) = Environment::pinned(store) else { return Ok(()) };
    let toolchain = Toolchain::acquire(store, Bundle::Nvrtc).map_err(|error| error.to_string())?;
    environment.program(&toolchain.into(), Vec::new()).map(drop).map_err(|error| error.to_string())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
