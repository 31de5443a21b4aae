//! What `warpcamp nvcc` builds against.

use std::path::Path;

use warpcamp_toolchain::{EmulatorToolkit, Error, StandIns, Toolchain};

use crate::library::{Backend, HEADERS};
use crate::nvrtc;

/// The libraries whose calls are in ours or in our headers, as `-l` names them.
pub const STOOD_IN_FOR: [&str; 11] = [
    "cublas",
    "cublasLt",
    "cuda",
    "cudart",
    "cudnn",
    "cufft",
    "curand",
    "cusparse",
    "nccl",
    "nvToolsExt",
    "nvtx3interop",
];

/// `program` is warpcamp itself.
pub fn emulator_toolkit(toolchain: &Toolchain, program: &Path) -> Result<EmulatorToolkit, Error> {
    let client = Backend::Emulator.client(toolchain)?;
    let shim = nvrtc::shim(toolchain)?;
    let libraries = [(&client, &STOOD_IN_FOR[..]), (&shim, &["nvrtc"][..])];
    toolchain.emulator_toolkit(&StandIns { program, headers: HEADERS, libraries: &libraries })
}
