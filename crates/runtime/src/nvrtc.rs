//! Lends our NVRTC to a program that compiles its kernels as it runs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpcamp_toolchain::{Library, Toolchain};

use crate::run::Error;

/// `client/nvrtc.cpp`, which stands before NVIDIA's library.
pub fn shim(toolchain: &Toolchain) -> Result<Library, warpcamp_toolchain::Error> {
    toolchain
        .shared_library("libnvrtc.so.13", &[("nvrtc.cpp", include_str!("../client/nvrtc.cpp"))])
}

/// Puts the shim in a new folder within `folder`, also under `nvrtc`'s file name. Gives its path.
pub fn install_shim(
    command: &mut Command,
    toolchain: &Toolchain,
    nvrtc: &Path,
    folder: &Path,
) -> Result<PathBuf, Error> {
    let library = shim(toolchain)?;
    let home = folder.join("nvrtc");
    fs::create_dir(&home)?;
    fs::write(home.join(library.name), library.bytes)?;
    let path = home.join(nvrtc.file_name().unwrap_or_default());
    if !path.exists() {
        symlink(library.name, &path)?;
    }
    command.env("WARPCAMP_NVRTC", nvrtc);
    Ok(path)
}
