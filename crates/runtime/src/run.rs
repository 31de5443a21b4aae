//! Runs a program, and says what became of it.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::fs::Access;
use warpcamp_diagnostics::Finding;
use warpcamp_launch::Profile;
use warpcamp_model::{Gpu, Seconds};
use warpcamp_process::{CommandSetup, ScratchFolder};

use crate::exchange::Ledger;
use crate::figures::Figures;
use crate::journal::Journal;
use crate::library::Backend;
use crate::math_libraries;
use crate::process::{self, Cutoff, Finished};
use crate::program::{Executable, Program};
use crate::progress::Progress;
use crate::session::Setup;
use crate::settings::{Checks, Settings};
use crate::state::recorder::Totals;
use crate::timeline::Timeline;
use crate::{card, ending, gaps, lines, nvrtc};

/// A fault of the tool or the machine, which says nothing about the program.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Toolchain(#[from] warpcamp_toolchain::Error),
    #[error("cannot run the program: {0}")]
    Io(#[from] io::Error),
    #[error(
        "cannot start a program in the temporary folder {}. If that is mounted `noexec`, set TMPDIR \
         to another",
        std::env::temp_dir().display()
    )]
    NotExecutable,
    #[error("a program that is known to be good fails here, so this machine is at fault: {0}")]
    Trial(String),
    #[error("the interpreter does not start here: {0}")]
    ForkServer(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself, with this status.
    Exited(i32),
    /// It crashed, or we stopped it. A finding says why.
    Failed,
    Interrupted,
}

pub struct Outcome {
    pub ending: Ending,
    pub findings: Vec<Finding>,
    pub timeline: Timeline,
    /// Each with its time on the timeline.
    pub launches: Vec<(Arc<Profile>, Seconds)>,
    /// The start of what a graded program printed.
    pub printed: String,
    pub ledger: Option<Ledger>,
    /// If the settings have an invocation, and the program made a call.
    pub journal: Option<Journal>,
    pub totals: Totals,
    /// Whether it ended with memory that it had neither freed nor reset.
    pub has_leaked: bool,
    /// How busy NVML says that a real GPU was, at the end.
    pub nvml_percent: Option<u32>,
}

/// Gets the command just before it is started, and the paths that it must be able to read.
pub type Confine<'a> = &'a dyn Fn(&mut Command, &[&Path]) -> io::Result<()>;

pub(crate) struct Installed {
    pub command: Command,
    pub executable: PathBuf,
    /// What it must be able to read.
    pub readable: Vec<PathBuf>,
}

impl Program {
    pub fn run(&self, gpu: &Gpu, settings: &Settings, confine: Confine) -> Result<Outcome, Error> {
        let outcome = self.execute(gpu, settings, confine)?;
        self.rule_out_machine(&outcome, gpu, confine)?;
        Ok(outcome)
    }

    pub(crate) fn execute(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        confine: Confine,
    ) -> Result<Outcome, Error> {
        let folder = ScratchFolder::new()?;
        let Installed { mut command, executable, readable } =
            self.command(folder.path(), settings)?;
        let is_card = self.backend != Backend::Emulator;
        let control =
            process::prepare(&mut command, self.backend.socket_variable(), settings.is_graded)?;
        if settings.is_graded {
            command
                .current_dir(&folder)
                .confine(&process::graded_policy(folder.path(), is_card))?;
        }
        confine(&mut command, &Vec::from_iter(readable.iter().map(PathBuf::as_path)))?;

        let setup = self.setup(gpu, settings);
        let finished = std::thread::scope(|scope| {
            let with_kernels = self.device_code().filter(|code| !code.binary().kernels.is_empty());
            for code in with_kernels.filter(|_| !setup.is_card) {
                scope.spawn(|| code.disassemble_early());
            }
            process::supervise(command, control, &setup)
        })?;
        Ok(self.conclude(finished, settings, &executable))
    }

    /// Installs the program in `folder`.
    pub(crate) fn command(&self, folder: &Path, settings: &Settings) -> Result<Installed, Error> {
        let executable = self.install(folder)?;
        let mut command = Command::new(&executable);
        // Programs print their own name, which should not be that of a new folder each time.
        if let Some(name) = self.name() {
            command.arg0(name);
        }
        let mut libraries = vec![folder.to_owned()];
        libraries
            .extend(std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths));
        // For a program that compiles its kernels as it runs.
        let nvrtc = self.toolchain.library("libnvrtc.so");
        let nvidia = nvrtc.as_deref().and_then(Path::parent);
        if let Some(nvrtc) = &nvrtc {
            let lent = match self.backend {
                Backend::Emulator if !self.may_load_nvrtcs_cubins => nvrtc.clone(),
                _ => nvrtc::install_shim(&mut command, &self.toolchain, nvrtc, folder)?,
            };
            symlink(&lent, folder.join("libnvrtc.so"))?;
            libraries.extend(lent.parent().filter(|&home| Some(home) != nvidia).map(PathBuf::from));
        }
        libraries.extend(nvidia.map(PathBuf::from));
        let path = std::env::join_paths(libraries).map_err(io::Error::other)?;
        if let Some(interpreter) = &self.interpreter {
            command.args(&interpreter.arguments).envs(interpreter.variables.iter().cloned());
        }
        command.args(&settings.arguments).env("LD_LIBRARY_PATH", path);
        if let Backend::Card(driver) = self.backend {
            card::set_environment(&mut command, driver, settings, folder);
        }
        let mut readable = vec![executable.clone(), folder.into()];
        readable.extend(nvidia.map(PathBuf::from));
        readable.extend(self.interpreter.iter().flat_map(|it| it.readable.clone()));
        Ok(Installed { command, executable, readable })
    }

    pub(crate) fn setup(&self, gpu: &Gpu, settings: &Settings) -> Arc<Setup> {
        Arc::new(Setup {
            gpu: gpu.clone(),
            figures: Figures::of(gpu),
            settings: settings.clone(),
            toolchain: self.toolchain.clone(),
            images: self.images.clone(),
            interpreter: self.interpreter.clone(),
            is_card: self.backend != Backend::Emulator,
            is_cancelled: false.into(),
            calls: 0.into(),
            progress: Progress::default(),
            listener: self.listener.clone(),
            has_per_thread_streams: self.has_per_thread_streams,
        })
    }

    /// Puts the libraries in `folder` under every name that they go by, and gives the executable.
    fn install(&self, folder: &Path) -> Result<PathBuf, Error> {
        let client = self.backend.client(&self.toolchain)?;
        fs::write(folder.join(client.name), &client.bytes)?;
        if self.backend == Backend::Emulator {
            let math = math_libraries::ALL.iter().flat_map(|library| library.sonames);
            for name in ["libcuda.so", "libcuda.so.1"].iter().chain(math) {
                symlink(client.name, folder.join(name))?;
            }
        }
        match &self.executable {
            Executable::Found(path) => Ok(path.clone()),
            Executable::Built(bytes) => {
                let path = folder.join("program");
                fs::write(&path, bytes)?;
                fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
                rustix::fs::access(&path, Access::EXEC_OK).map_err(|_| Error::NotExecutable)?;
                Ok(path)
            }
        }
    }

    pub(crate) fn conclude(
        &self,
        finished: Finished,
        settings: &Settings,
        executable: &Path,
    ) -> Outcome {
        let Finished { status, cutoff, mut recorders, printed } = finished;
        // Of several processes, the one that did most stands for the program.
        recorders.sort_by_key(|recorder| recorder.spans.len());
        let mut main = recorders.pop().unwrap_or_default();
        let ending = match (cutoff, status.code()) {
            (Some(Cutoff::Interrupted), _) => Ending::Interrupted,
            (None, Some(code)) if !main.is_stopped => Ending::Exited(code),
            _ => Ending::Failed,
        };
        if let Some(cutoff) = cutoff {
            let finding = ending::cut_off(&mut main, cutoff, settings);
            main.findings.add(finding);
        } else if let Some(signal) = status.signal().filter(|_| !main.is_stopped) {
            main.findings.add(ending::crash(&main, signal));
        } else if ending == Ending::Exited(0) && settings.checks >= Checks::Paths {
            // A script's libraries free its memory for it, and do not trouble to at its end.
            for leak in main.leaks.into_iter().filter(|_| self.interpreter.is_none()) {
                main.findings.add(leak);
            }
        }

        let is_measured = self.backend != Backend::Emulator;
        let window = main.ledger.as_ref().and_then(|ledger| ledger.window.clone());
        let mut timeline =
            Timeline { spans: main.spans, window: window.unwrap_or(0..main.end), is_measured };
        if let Some(ledger) = &main.ledger {
            let end_of_work = ledger.strike_idle_work(&mut timeline.spans);
            // A host that learns of its results from a callback or a flag makes no call that waits.
            timeline.window.end = timeline.window.end.max(end_of_work);
        }
        if settings.profiles && matches!(ending, Ending::Exited(_)) {
            let advice = [
                timeline.migration_advice(),
                timeline.default_stream_advice(&main.queue),
                timeline.idle_advice(),
            ];
            main.findings.entries.extend(advice.into_iter().flatten());
        }
        if let Some(journal) = &mut main.journal {
            lines::locate_all(journal.notable_calls(), &main.findings, self, executable);
        }
        let logs = recorders.into_iter().map(|other| other.findings).chain([main.findings]);
        let mut findings: Vec<_> =
            logs.flat_map(|log| lines::resolve(&log, self, executable)).collect();
        if findings.iter().any(Finding::is_error) || ending != Ending::Exited(0) {
            gaps::blame_gaps(&mut findings);
        }
        Outcome {
            ending,
            findings,
            timeline,
            launches: main.launches,
            printed,
            ledger: main.ledger,
            journal: main.journal,
            totals: main.totals,
            has_leaked: main.has_leaked,
            nvml_percent: main.nvml_percent,
        }
    }
}
