//! Installs what the tests and the linters use. Only [`system_packages`] needs root.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{cargo, execute, output, root, tested_program};

/// Programs, each with the Debian package that has it.
const SYSTEM_PROGRAMS: [(&str, &str); 18] = [
    ("g++", "g++"),
    ("addr2line", "binutils"),
    ("chromium", "chromium"),
    ("chromedriver", "chromium-driver"),
    ("clangd", "clangd"),
    ("cmake", "cmake"),
    ("f2py3", "python3-numpy"),
    ("git", "git"),
    ("jq", "jq"),
    ("make", "make"),
    ("munged", "munge"),
    ("npm", "npm"),
    ("prometheus", "prometheus"),
    ("promtool", "prometheus"),
    ("sbatch", "slurm-client"),
    ("shellcheck", "shellcheck"),
    ("slurmctld", "slurmctld"),
    ("slurmd", "slurmd"),
];

/// The linters are pinned, because their versions disagree.
const PYTHON_PACKAGES: [&str; 4] =
    ["clang-format==23.1.5", "ruff==0.17.8", "mypy==2.5.0", "tzdata==2025.2"];
const NPM_PACKAGES: [&str; 3] = ["eslint@9.39.1", "@eslint/js@9.39.1", "typescript@5.9.3"];
const ACTIONLINT: &str = "actionlint=1.7.12";

pub fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.any(|folder| folder.join(program).exists())
}

pub fn rust_components() -> Result<()> {
    for (component, subcommand) in [("rustfmt", "fmt"), ("clippy", "clippy")] {
        if cargo(&format!("{subcommand} --version")).is_err() {
            execute(Command::new("rustup").args(["component", "add", component]))?;
        }
    }
    Ok(())
}

/// Rust's standard library for `target`.
pub fn rust_target(target: &str) -> Result<()> {
    let folder = output(Command::new("rustc").args(["--print=target-libdir", "--target", target]))?;
    if !Path::new(String::from_utf8(folder)?.trim()).is_dir() {
        execute(Command::new("rustup").args(["target", "add", target]))?;
    }
    Ok(())
}

pub fn system_packages() -> Result<()> {
    let missing: Vec<_> = SYSTEM_PROGRAMS
        .into_iter()
        .filter(|(program, _)| !is_installed(program))
        .map(|(_, package)| package)
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = std::fs::metadata("/proc/self")?.uid() == 0;
    let apt = |arguments: &[&str]| {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        execute(command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).args(arguments))
    };
    apt(&["update"])
        .and_then(|()| apt(&[&["install", "-y", "--no-install-recommends"], &missing[..]].concat()))
        .with_context(|| format!("the tests need these packages: {}", missing.join(" ")))
}

/// Installs them once, and gives the folder that has them.
pub fn python_packages() -> Result<PathBuf> {
    with_pip(&PYTHON_PACKAGES)
}

pub fn zig() -> Result<PathBuf> {
    with_pip(&["cargo-zigbuild==0.24.1", "ziglang==0.17.1"])
}

pub fn wheel() -> Result<PathBuf> {
    with_pip(&["wheel==0.48.0"])
}

fn with_pip(packages: &[&str]) -> Result<PathBuf> {
    let folder = root().join("target/tools").join(packages.join("+"));
    let done = folder.join("installed");
    if !done.exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--upgrade", "--target"]);
        execute(pip.arg(&folder).args(packages))?;
        std::fs::write(done, "")?;
    }
    Ok(folder)
}

/// An environment with Numba's CUDA target and cuda-python, which the pinned one lacks.
pub fn numba() -> Result<()> {
    let packages = ["numba-cuda[cu13]==0.30.4", "cuda-python==13.5.1"];
    let folder = root().join("target/tools/numba");
    let done = folder.join(packages.join("+"));
    if !done.exists() {
        execute(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        execute(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages))?;
        std::fs::write(done, "")?;
    }
    Ok(())
}

/// Installs it once from conda-forge, since Debian lacks it, and gives the program.
pub fn actionlint() -> Result<PathBuf> {
    let folder = root().join("target/tools").join(ACTIONLINT);
    let program = folder.join("bin/actionlint");
    if !program.exists() {
        let create = ["create", "--quiet", "--yes", "--channel=conda-forge", "--prefix"];
        execute(Command::new("micromamba").args(create).arg(&folder).arg(ACTIONLINT))
            .context("actionlint comes from conda-forge, through micromamba")?;
    }
    Ok(program)
}

/// Installs them once, and gives their `node_modules`.
pub fn npm_packages() -> Result<PathBuf> {
    let folder = root().join("target/tools").join(NPM_PACKAGES.join("+").replace('/', "-"));
    let modules = folder.join("node_modules");
    if !modules.join(".package-lock.json").exists() {
        let install = ["install", "--silent", "--no-audit", "--no-fund", "--prefix"];
        execute(Command::new("npm").args(install).arg(&folder).args(NPM_PACKAGES))?;
    }
    Ok(modules)
}

pub fn cuda_compiler() -> Result<()> {
    execute(Command::new(tested_program()?).arg("setup"))
}

/// With the compiler.
pub fn python_environment() -> Result<()> {
    execute(Command::new(tested_program()?).args(["setup", "--python"]))
}
