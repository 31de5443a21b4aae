//! Chooses the C++ compiler that nvcc drives, and that links programs.

use std::fmt;

use warpcamp_process::Output;

use crate::build_folder::BuildFolder;
use crate::error::Error;

const TOOL: &str = "g++";
/// It keeps a newer C++ library from what nvcc cannot parse.
pub(crate) const CXX_CONFIG: &str = include_str!("../include/cxx_config.h");
/// The first GCC with which nvcc compiles C++20.
pub(crate) const OLDEST_GCC: u32 = 10;
/// The last that the pinned nvcc supports. A toolkit's own headers say, where there is one.
const NEWEST_GCC: u32 = 15;

#[derive(Clone, Debug)]
pub struct HostCompiler {
    program: String,
    version: String,
    pub support: Support,
    /// All that it predefines, which tells one compiler from another.
    pub(crate) macros: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Supported,
    /// It builds programs as C++17, so it refuses some right ones.
    TooOld,
    /// It is not a GCC up to this version, so only a trial can say whether it works.
    Untested {
        newest_gcc: u32,
    },
}

impl HostCompiler {
    /// `g++`, unless nvcc does not support it and does support a `g++-N` that is installed too.
    pub fn find(newest_gcc: Option<u32>) -> Result<Self, Error> {
        let newest_gcc = newest_gcc.unwrap_or(NEWEST_GCC);
        let build = BuildFolder::new()?;
        let is_supported = |found: &Result<Self, Error>| {
            found.as_ref().is_ok_and(|compiler| compiler.support == Support::Supported)
        };
        let plain = Self::identify(&build, TOOL.into(), newest_gcc);
        if is_supported(&plain) {
            return plain;
        }
        let versioned = |major| Self::identify(&build, format!("{TOOL}-{major}"), newest_gcc);
        (OLDEST_GCC..=newest_gcc).rev().map(versioned).find(is_supported).unwrap_or(plain)
    }

    fn identify(build: &BuildFolder, program: String, newest_gcc: u32) -> Result<Self, Error> {
        let output = run(build, &program, ["-dM", "-E", "-xc++", "/dev/null"].map(String::from))?;
        let macros = output.stdout;
        let value = |name: &str| {
            let prefix = format!("#define {name} ");
            macros.lines().find_map(|line| line.strip_prefix(&prefix))
        };
        let Some(major) = value("__GNUC__").and_then(|major| major.parse::<u32>().ok()) else {
            return Err(Error::Tool { tool: TOOL, reason: output.stderr.trim().into() });
        };
        let clang = value("__clang_major__");
        let version = match clang {
            Some(major) => format!("Clang {major}"),
            None => format!("GCC {major}.{}", value("__GNUC_MINOR__").unwrap_or("0")),
        };
        let support = if clang.is_some() || major > newest_gcc {
            Support::Untested { newest_gcc }
        } else if major < OLDEST_GCC {
            Support::TooOld
        } else {
            Support::Supported
        };
        Ok(Self { program, version, support, macros })
    }

    /// Its name on the `PATH`.
    pub fn program(&self) -> &str {
        &self.program
    }

    pub(crate) fn run(&self, build: &BuildFolder, arguments: Vec<String>) -> Result<Output, Error> {
        run(build, &self.program, arguments)
    }

    /// The options with which nvcc, at work in `build`, uses this compiler.
    pub(crate) fn nvcc_options(&self, build: &BuildFolder) -> Result<Vec<String>, Error> {
        let mut options = vec![format!("-ccbin={}", self.program)];
        if let Support::Untested { .. } = self.support {
            build.write("host/bits/c++config.h", CXX_CONFIG)?;
            options.extend(["--allow-unsupported-compiler", "-Ihost"].map(String::from));
        }
        Ok(options)
    }
}

impl fmt::Display for HostCompiler {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.program, self.version)
    }
}

fn run(
    build: &BuildFolder,
    program: &str,
    arguments: impl IntoIterator<Item = String>,
) -> Result<Output, Error> {
    match build.run_installed(TOOL, program, arguments) {
        Err(Error::NotInstalled { .. }) => Err(Error::NoHostCompiler),
        output => output,
    }
}
