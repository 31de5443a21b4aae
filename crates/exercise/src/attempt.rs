//! What a check is given: a file, a seed and a machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{CardError, Device, Emulated};
use warpcamp_toolchain::{Source, Store};

use crate::fallback::Unsuited;
use crate::stop::Step;

pub struct Attempt<'a> {
    pub submission: &'a Submission,
    pub seed: u64,
    pub machine: &'a dyn Machine,
    pub progress: &'a dyn Fn(Stage),
}

/// A file as it was saved.
#[derive(Clone, Debug)]
pub struct Submission {
    pub name: String,
    pub bytes: Vec<u8>,
    /// Where its own headers are.
    pub folder: Option<PathBuf>,
    /// Macros to compile it with, each `NAME` or `NAME=VALUE` on one line.
    pub defines: Vec<String>,
}

/// What a check may use. Nothing is fetched or opened until it is asked for.
pub trait Machine {
    fn store(&self) -> Result<Store, CheckError>;

    /// It finds the faults and gives the advice, whether or not there is a card.
    fn emulator(&self) -> Result<&Emulated, CheckError>;

    /// The real GPU, if one was chosen. It adds its own results, and a measured time.
    fn card(&self) -> Result<Option<&dyn Device>, CheckError>;

    /// Whether the choice of device was left to us, so that a prediction may stand in for the card.
    fn is_automatic(&self) -> bool {
        false
    }

    /// If a card was looked for, and none can be used.
    fn why_no_card(&self) -> Option<&CardError> {
        None
    }

    /// As [`Self::confine`], for a script, which also compiles in the folder that it starts in.
    fn confine_script(&self, command: &mut Command, readable: &[&Path]) -> Result<(), CheckError> {
        self.confine(command, readable)
    }

    /// Called on the command that runs a learner's host code, just before it is spawned.
    /// `readable` holds the program, and the libraries of ours that it loads.
    fn confine(&self, _command: &mut Command, _readable: &[&Path]) -> Result<(), CheckError> {
        Ok(())
    }

    /// The same for a trusted interpreter that forks for each run of host code. Its forks keep
    /// this confinement, and filter their own system calls.
    fn confine_fork_server(
        &self,
        _command: &mut Command,
        _readable: &[&Path],
    ) -> Result<(), CheckError> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compiling,
    SmallCases,
    OneSize,
    Timing,
    TimingSolution,
    TimingStarter,
    /// The learner's host code is running.
    Running,
    Judging,
}

/// A fault of the tool or the machine, which says nothing about the learner's work.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Toolchain(#[from] warpcamp_toolchain::Error),
    #[error("{0}")]
    Device(String),
    #[error("the GPU cannot be used: {0}")]
    Card(CardError),
    #[error(transparent)]
    Unsuited(Unsuited),
}

impl Submission {
    pub fn of_text(name: &str, text: &str) -> Self {
        Self { name: name.into(), bytes: text.into(), folder: None, defines: Vec::new() }
    }

    pub fn source(&self) -> Result<Source, warpcamp_toolchain::NotText> {
        Ok(Source { folder: self.folder.clone(), ..Source::decode(&self.name, &self.bytes)? })
    }

    /// As it is to be compiled.
    pub(crate) fn decoded(&self) -> Step<Source> {
        let refuse = |problem| Finding::error(Kind::Compile, format!("{} {problem}", self.name));
        let mut source = self.source().map_err(refuse)?;
        if !self.defines.is_empty() {
            let directive = |define: &String| {
                let (name, value) = define.split_once('=').unwrap_or((define, "1"));
                format!("#define {name} {value}\n")
            };
            let directives: String = self.defines.iter().map(directive).collect();
            source.text = format!("{directives}#line 1\n{}", source.text);
        }
        Ok(source)
    }
}

/// Why a file is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The sanitizer will need more of the compiler: a debug build, and checks in the host's code.
    Verdict,
    /// Only its results or its time are wanted.
    Results,
}
