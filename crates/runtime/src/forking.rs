//! A graded script whose interpreter starts once, and forks for each run.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use warpcamp_model::Gpu;
use warpcamp_process::{
    CappedOutput, CommandSetup, ForkFiles, ForkServer, ScratchFolder, SystemCalls,
};

use crate::process::{self, ControlSocket, MAX_PRINTED_BYTES};
use crate::program::Program;
use crate::run::{Confine, Error, Installed, Outcome};
use crate::settings::Settings;

const MAX_REPLY_BYTES: u64 = 64 << 20;
/// A library's pool of threads would not survive the fork.
const THREAD_COUNTS: [&str; 3] = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"];

pub struct Forking {
    server: ForkServer,
    program: Program,
    executable: PathBuf,
    _folder: ScratchFolder,
}

impl Program {
    /// For an interpreted program that keeps to the protocol of [`ForkServer`], and makes no CUDA
    /// call before it forks. `confine` must let it fork.
    pub fn forking(self, confine: Confine) -> Result<Forking, Error> {
        let folder = ScratchFolder::new()?;
        let Installed { mut command, executable, readable } =
            self.command(folder.path(), &Settings::default())?;
        let (printed, output) = CappedOutput::new(MAX_PRINTED_BYTES)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        command.current_dir(&folder).process_group(0);
        // Each fork gets a socket of its own.
        command.env(self.backend.socket_variable(), "-1");
        command.envs(THREAD_COUNTS.map(|name| (name, "1"))).env("PYTHONUNBUFFERED", "1");
        let confine_twice = |command: &mut Command| {
            command.confine(&process::graded_policy(folder.path(), false))?;
            confine(command, &Vec::from_iter(readable.iter().map(PathBuf::as_path)))
        };
        let server = ForkServer::start(command, confine_twice).map_err(|error: io::Error| {
            let printed = printed.into_text();
            Error::ForkServer(printed.trim().lines().last().map_or(error.to_string(), String::from))
        })?;
        Ok(Forking { server, program: self, executable, _folder: folder })
    }
}

impl Forking {
    /// A file in this folder is reported by its name alone.
    pub fn home(&self) -> &Path {
        &self.program.interpreter.as_ref().expect("it is interpreted").home
    }

    /// Runs a fork, which can then write no file and start no process. Also gives its reply.
    pub fn run(
        &self,
        gpu: &Gpu,
        settings: &Settings,
        request: &[u8],
    ) -> Result<(Outcome, String), Error> {
        let (control, other) = ControlSocket::pair()?;
        let (printed, output) = CappedOutput::new(MAX_PRINTED_BYTES)?;
        let (replied, reply) = CappedOutput::new(MAX_REPLY_BYTES)?;
        let files = ForkFiles { reply, output, other };
        let fork = self.server.fork(SystemCalls::Interpreter, request, files)?;
        let setup = self.program.setup(gpu, &Settings { is_graded: true, ..settings.clone() });
        let finished = process::serve_until_end(fork, control, Some(printed), &setup)?;
        Ok((self.program.conclude(finished, settings, &self.executable), replied.into_text()))
    }
}
