//! A stand-in for NVIDIA's driver, runtime, NVML and cuBLAS, with which the tests drive the real-GPU
//! path. One file serves as all four, under the names that [`install`] gives it.
//!
//! It has just the calls that the worker and the course's programs make. Where NVIDIA's documents
//! are clear it refuses what the real ones refuse. Kernels run on the emulator, from the PTX that a
//! cubin keeps for its line information. Times come from a crude model on a virtual clock, so they
//! repeat, and say nothing about any card. [`BEHAVIOUR`] chooses the card and what goes wrong.

// The names are NVIDIA's. Each function's contract is the one in its header.
#![allow(non_snake_case, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]

/// Defines calls that return success, unless their bodies return an error with `?`.
macro_rules! calls {
    ($($name:ident($($argument:tt: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> u32 {
            let status: crate::Result<()> = (|| {
                unsafe { $body };
                Ok(())
            })();
            status.map_or_else(|error| error as u32, |()| 0)
        }
    )*};
}

mod cards;
mod clock;
mod driver;
mod gpu;
mod hopper;
mod image;
mod libraries;
mod memory;
mod runtime;
mod script;

use std::path::{Path, PathBuf};

pub const FILE_NAME: &str = "libwarpcamp_mock_driver.so";
/// The variable that holds the script: words between commas, which `script.rs` lists.
pub const BEHAVIOUR: &str = "MOCK_DRIVER";
/// Every mock card's name starts with this.
pub const NAME_PREFIX: &str = "Mock ";

/// Those values of `CUresult` that it gives. The runtime's errors have the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Error {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialised = 3,
    DeviceUnavailable = 46,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoBinaryForGpu = 209,
    InvalidPtx = 218,
    UnsupportedPtxVersion = 222,
    OperatingSystem = 304,
    InvalidHandle = 400,
    NotFound = 500,
    NotReady = 600,
    IllegalAddress = 700,
    LaunchTimeout = 702,
    CaptureUnsupported = 900,
}

type Result<T> = std::result::Result<T, Error>;

/// The built library, for a test of this workspace.
pub fn built() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(FILE_NAME)
}

/// Makes `folder` one for `LD_LIBRARY_PATH`, on a machine with a driver and no cuBLAS.
pub fn install(folder: &Path) {
    for name in
        ["libcuda.so", "libcuda.so.1", "libnvidia-ml.so.1", "libcudart.so.12", "libcudart.so.13"]
    {
        std::os::unix::fs::symlink(built(), folder.join(name)).unwrap();
    }
}
