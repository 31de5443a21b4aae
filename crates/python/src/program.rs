//! Starts an environment's Python on the runtime.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use warpcamp_model::Gpu;
use warpcamp_runtime::{Ending, Interpreter, Limits, Program, Settings};
use warpcamp_text::files::At;
use warpcamp_toolchain::{Bundle, Toolchain};

use crate::environment::{Environment, Origin};
use crate::error::Error;
use crate::package;

const TRIAL_TIME_LIMIT: Duration = Duration::from_secs(900);

impl Environment {
    /// Python with these arguments, on the emulator. Files are reported by their paths from the
    /// folder of the first script among them, or else from the current one.
    pub fn program(
        &self,
        toolchain: &Arc<Toolchain>,
        arguments: Vec<OsString>,
    ) -> Result<Program, Error> {
        let is_script = |path: &&Path| path.extension().is_some_and(|extension| extension == "py");
        let script = arguments.iter().map(Path::new).find(is_script);
        let folder = script.map_or(Path::new("."), warpcamp_text::files::folder_of);
        let home = std::path::absolute(folder).at("find", folder)?;

        let package = package::unpacked(&self.store)?;
        let nvcc = self.store.installed(Bundle::Nvcc)?;
        let headers = toolchain.include_folders();
        let bin = warpcamp_text::files::folder_of(&self.python);
        let mut variables = vec![
            ("PYTHONPATH", prepended("PYTHONPATH", &package)?),
            // For its ninja, and for scripts that start `python`.
            ("PATH", prepended("PATH", bin)?),
            ("WARPCAMP_CACHE", self.store.root().into()),
            ("WARPCAMP_CUDA_INCLUDE", joined(&headers)?),
        ];
        if let Some(home) = &nvcc {
            variables.extend(for_nvcc(toolchain, home, &headers)?);
        }
        let library = self.device_library(toolchain)?;
        variables.extend(library.clone().map(|path| ("WARPCAMP_TORCH_LIBRARY", path.into())));
        if self.origin == Origin::Pinned {
            // The user's own packages may be for another PyTorch.
            variables.push(("PYTHONNOUSERSITE", "1".into()));
        }

        let mut libraries = vec![package.clone(), package::cache(&self.store)];
        libraries
            .extend(self.facts.libraries.iter().cloned().chain(headers).chain(nvcc).chain(library));
        let readable = libraries.iter().chain(&self.facts.prefixes).filter(|path| path.exists());
        let readable = readable.chain(script.map(|_| &home)).cloned().collect();
        // Beside the package are its tests, if it is not our own copy.
        libraries[0] = package.join("warpcamp");
        let executable = self.python.clone();
        let interpreter =
            Interpreter { executable, arguments, variables, readable, libraries, home };
        Ok(Program::interpreted(toolchain, interpreter))
    }

    /// Runs a script that is known to be good.
    pub fn require_working(&self, toolchain: &Arc<Toolchain>, gpu: &Gpu) -> Result<(), Error> {
        let program = self.program(toolchain, vec!["-m".into(), "warpcamp.trial".into()])?;
        let limits = Limits::of_wall(TRIAL_TIME_LIMIT);
        let settings = Settings { is_graded: true, limits, ..Settings::default() };
        let outcome = program.run(gpu, &settings, &|_, _| Ok(()))?;
        if outcome.ending == Ending::Exited(0) {
            return Ok(());
        }
        let found = outcome.findings.first().map(|finding| finding.message.as_str());
        let printed = found.or(outcome.printed.trim().lines().last()).unwrap_or_default();
        Err(Error::Trial { python: self.python.clone(), printed: printed.into() })
    }

    /// Writes the bytecode of what scripts import, which a confined one could not keep.
    pub fn precompile(&self) -> Result<(), Error> {
        let mut command = std::process::Command::new(&self.python);
        command.args(["-I", "-c", "import torch._dynamo, torch._inductor.compile_fx, triton"]);
        // Whether they can be imported is for the trial to say.
        warpcamp_process::run(command, TRIAL_TIME_LIMIT).at("run", &self.python)?;
        Ok(())
    }
}

/// For scripts that build their kernels themselves, as `load_inline` does.
fn for_nvcc(
    toolchain: &Toolchain,
    home: &Path,
    headers: &[PathBuf],
) -> Result<Vec<(&'static str, OsString)>, Error> {
    // The emulator needs the PTX and its lines. CUDA's calls stay undefined, and find our library.
    let mut flags = OsString::from("-lineinfo --no-compress --cudart=none --cudadevrt=none ");
    flags.push(env::var_os("NVCC_APPEND_FLAGS").unwrap_or_default());
    let mut variables = vec![
        ("WARPCAMP_CUDA_HOME", home.into()),
        ("CUDA_HOME", home.into()),
        ("NVCC_APPEND_FLAGS", flags),
        ("CPLUS_INCLUDE_PATH", joined(headers)?),
    ];
    variables.extend(toolchain.host_compiler().ok().map(|it| ("NVCC_CCBIN", it.program().into())));
    Ok(variables)
}

fn prepended(variable: &str, first: &Path) -> Result<OsString, Error> {
    let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
    let mut folders = vec![first.to_owned()];
    folders.extend(rest.iter().flat_map(env::split_paths));
    joined(&folders)
}

fn joined(folders: &[PathBuf]) -> Result<OsString, Error> {
    let first = folders.first().map_or(Path::new(""), PathBuf::as_path);
    Ok(env::join_paths(folders).map_err(std::io::Error::other).at("use", first)?)
}
