//! rustfmt and clang-format.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::command::{cargo, execute, root};
use crate::install;

/// Folders that hold CUDA or C++.
const CUDA_FOLDERS: [&str; 7] = ["book", "crates", "grader", "kernels", "labs", "python", "xtask"];
/// Files that earlier releases wrote, whose bytes must stay as they are.
const STORED: &str = "grader/tests/stored";

pub fn apply() -> Result<()> {
    cargo("fmt --all")?;
    clang_format(&["-i"])
}

pub fn check() -> Result<()> {
    cargo("fmt --all --check")?;
    clang_format(&["--dry-run", "-Werror"])
}

fn clang_format(options: &[&str]) -> Result<()> {
    let program = install::python_packages()?.join("clang_format/data/bin/clang-format");
    let mut files = Vec::new();
    CUDA_FOLDERS.iter().try_for_each(|folder| find_cuda(&root().join(folder), &mut files))?;
    files.retain(|file| !file.starts_with(root().join(STORED)));
    execute(Command::new(program).args(options).args(files))
}

fn find_cuda(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            find_cuda(&path, files)?;
        } else if path.extension().is_some_and(|extension| {
            ["c", "cpp", "cu", "cuh", "h"].iter().any(|known| extension == *known)
        }) {
            files.push(path);
        }
    }
    Ok(())
}
