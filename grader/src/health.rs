//! Tries the compilers as checks will use them, for `setup` and `doctor`. It fetches nothing.

use std::sync::Arc;

use anyhow::Result;
use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_exercise::REFERENCE_GPU;
use warpcamp_model::Gpu;
use warpcamp_python::{Environment, Origin};
use warpcamp_runtime::Program;
use warpcamp_toolchain::{Bundle, Error, HostCompiler, Part, Store, Support, Toolchain};

use crate::progress::Progress;
use crate::python;

#[derive(Default)]
pub struct Health {
    pub host_compiler: Option<String>,
    /// An error is something broken. Advice is something absent, which only some exercises need.
    pub findings: Vec<Finding>,
}

impl Health {
    pub fn of(store: &Store) -> Self {
        let mut health = Self::default();
        let room = warpcamp_toolchain::require_temporary_room();
        let files = Bundle::ALL.map(|bundle| store.verify(bundle));
        let faults = room.err().into_iter().chain(files.into_iter().filter_map(Result::err));
        health.findings.extend(faults.map(fault));
        // After those, every trial would only fail for the same reason.
        if health.findings.is_empty()
            && let Err(error) = health.try_compilers(store)
        {
            health.findings.push(fault(error));
        }
        health
    }

    fn try_compilers(&mut self, store: &Store) -> Result<()> {
        if store.installed(Bundle::Nvrtc12)?.is_some() {
            Toolchain::acquire(store, Bundle::Nvrtc12)?.require_working(Part::DeviceCompiler)?;
        }
        if store.installed(Bundle::Nvrtc)?.is_none() {
            return self.note_host_compiler(HostCompiler::find(None)).map(drop);
        }
        let toolchain = Arc::new(Toolchain::acquire(store, Bundle::Nvrtc)?);
        toolchain.require_working(Part::DeviceCompiler)?;

        let support = self.note_host_compiler(toolchain.host_compiler().cloned())?;
        if support.is_some() && store.installed(Bundle::Nvcc)?.is_some() {
            toolchain.require_working(Part::ProgramCompiler)?;
            if let Some(Support::Untested { .. }) = support {
                toolchain.require_working(Part::StandardLibrary)?;
            }
            Program::run_known_good(&toolchain, &Gpu::named(REFERENCE_GPU)?, &|_, _| Ok(()))?;
        }
        if toolchain.has_built_rust() {
            match toolchain.require_working(Part::Rust) {
                Ok(()) | Err(Error::NotInstalled { .. }) => {}
                Err(error @ Error::Damaged { .. }) => return Err(error.into()),
                Err(error) => self.advise(error, "only programs in Rust need it"),
            }
        }
        Ok(())
    }

    /// Describes the environment that scripts would run in, if there is one.
    pub fn try_python(&mut self, store: &Store, progress: &Progress) -> Option<String> {
        let choice =
            Environment::find(store).map_err(|error| self.findings.push(fault(error))).ok()?;
        if let Some(misfit) = choice.passed_over {
            self.advise(misfit, "the pinned environment is used in its place");
        }
        let environment = choice.environment?;
        let has_compilers = self.host_compiler.is_some()
            && store.installed(Bundle::Nvrtc).is_ok_and(|folder| folder.is_some());
        if has_compilers && let Err(error) = python::try_out(&environment, store, progress) {
            let remedy = match environment.origin {
                Origin::Pinned => "`warpcamp setup --python` repairs it",
                Origin::Named | Origin::Active => "mend it, or leave it for the pinned one",
            };
            self.findings.push(fault(error).help(remedy));
        }
        Some(format!("{} ({})", environment.versions(), environment.python.display()))
    }

    /// `None` if the machine has none.
    fn note_host_compiler(
        &mut self,
        found: Result<HostCompiler, Error>,
    ) -> Result<Option<Support>> {
        let compiler = match found {
            Err(error @ Error::NoHostCompiler) => {
                self.advise(error, "kernels are checked without it; whole programs are not");
                return Ok(None);
            }
            found => found?,
        };
        match compiler.support {
            Support::Supported => {}
            Support::TooOld => self.advise(
                format!("{compiler} lacks C++20, so a program that it refuses gets no verdict"),
                "put g++ 10 or later on the PATH: on a cluster, load a newer GCC's module",
            ),
            Support::Untested { newest_gcc } => self.advise(
                format!("nvcc supports GCC up to {newest_gcc}, and this machine has {compiler}"),
                format!("it is used as long as it works; g++-{newest_gcc} would be used first"),
            ),
        }
        self.host_compiler = Some(compiler.to_string());
        Ok(Some(compiler.support))
    }

    fn advise(&mut self, message: impl ToString, help: impl Into<String>) {
        self.findings.push(Finding::advice(Kind::Requirement, message.to_string()).help(help));
    }
}

fn fault(error: impl ToString) -> Finding {
    Finding::error(Kind::Requirement, error.to_string())
}
