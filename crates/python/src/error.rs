use std::path::PathBuf;

use warpcamp_text::files::FileError;

use crate::environment::Misfit;
use crate::pins::Pins;

/// A fault of the installation or the machine, which says nothing about a script.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Toolchain(#[from] warpcamp_toolchain::Error),
    #[error(transparent)]
    Runtime(#[from] warpcamp_runtime::Error),
    #[error(transparent)]
    Io(#[from] FileError),
    #[error(
        "this needs Python with PyTorch and Triton. `warpcamp setup --python` installs them: {} MiB \
         to download",
        Pins::get().download_bytes() >> 20
    )]
    NotInstalled,
    #[error("WARPCAMP_PYTHON cannot be used: {0}. Unset it, and the pinned environment is used")]
    Misfit(Box<Misfit>),
    #[error("cannot start {}: {reason}", python.display())]
    Interpreter { python: PathBuf, reason: String },
    #[error(
        "the pinned Python environment is for Linux on x86-64. Here, activate one of your own, with \
         the CPU build of PyTorch {} and Triton {}",
        Pins::get().torch,
        Pins::get().triton
    )]
    Platform,
    #[error(
        "cannot fetch the Python environment: {reason}\nWithout a network, download the files that \
         `warpcamp setup --python --list` prints on another machine, and give their folder with \
         `--from`."
    )]
    Fetch { reason: String },
    #[error("{} lacks {first}. `warpcamp setup --python --list` prints all the files", folder.display())]
    Missing { folder: PathBuf, first: String },
    #[error("the path {} is too long for Python's packages; set WARPCAMP_CACHE to a shorter one", .0.display())]
    LongPath(PathBuf),
    #[error("cannot build PyTorch's device for {}: {log}", python.display())]
    Build { python: PathBuf, log: String },
    #[error("PyTorch does not work with {}: {printed}", python.display())]
    Trial { python: PathBuf, printed: String },
}
