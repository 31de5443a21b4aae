//! The headers that programs are built with, and the library that they are linked against.

use warpcamp_launch::{Device, Driver};
use warpcamp_toolchain::{Error, Header, Library, Object, Toolchain};

use crate::{bindings, math_libraries};

macro_rules! embed {
    ($folder:literal, $name:literal) => {
        Header { name: $name, text: include_str!(concat!("../", $folder, "/", $name)) }
    };
}

/// A header that CUDA 13 lacks. Its names are elsewhere now, or in `warpcamp/old`.
macro_rules! removed {
    ($name:literal) => {
        Header {
            name: $name,
            text: concat!(
                "#if __has_include_next(<",
                $name,
                ">)\n#include_next <",
                $name,
                ">\n#endif\n"
            ),
        }
    };
}

pub const HEADERS: &[Header] = &[
    embed!("include", "cublasLt.h"),
    embed!("include", "cublasXt.h"),
    embed!("include", "cublas_v2.h"),
    embed!("include", "cuda_profiler_api.h"),
    embed!("include", "cuda_runtime.h"),
    embed!("include", "cuda_runtime_api.h"),
    embed!("include", "cudnn.h"),
    embed!("include", "cufft.h"),
    embed!("include", "cufftXt.h"),
    embed!("include", "curand.h"),
    embed!("include", "curand_kernel.h"),
    embed!("include", "cusparse.h"),
    embed!("include", "nccl.h"),
    embed!("include", "nvtx3/nvToolsExt.h"),
    embed!("include", "nvtx3/nvToolsExtCudaRt.h"),
    embed!("include", "nvtx3/nvtx3.hpp"),
    embed!("include", "warpcamp/device_runtime.h"),
    embed!("include", "warpcamp/old/cub.h"),
    embed!("include", "warpcamp/old/cudnn.h"),
    embed!("include", "warpcamp/old/driver.h"),
    embed!("include", "warpcamp/old/library.h"),
    embed!("include", "warpcamp/old/standard.h"),
    embed!("include", "warpcamp/old/textures.h"),
    embed!("include", "warpcamp/old/thrust.h"),
    embed!("include", "warpcamp/per_thread.h"),
    embed!("include", "warpcamp/random.h"),
    embed!("include", "warpcamp/sobol.h"),
    embed!("include", "warpcamp_check.h"),
    embed!("include", "warpcamp_io.h"),
    embed!("include", "warpcamp_removed.h"),
    embed!("../../kernels/include", "warpcamp.cuh"),
    embed!("../../kernels/include", "hopper.cuh"),
    Header { name: "cublas_api.h", text: "#include <cublas_v2.h>\n" },
    Header { name: "cusparse_v2.h", text: "#include <cusparse.h>\n" },
    Header { name: "nvToolsExt.h", text: "#include <nvtx3/nvToolsExt.h>\n" },
    Header { name: "nvToolsExtCuda.h", text: "#include <cuda.h>\n#include <nvToolsExt.h>\n" },
    Header { name: "nvToolsExtCudaRt.h", text: "#include <nvtx3/nvToolsExtCudaRt.h>\n" },
    Header {
        name: "thrust/system/cuda/experimental/pinned_allocator.h",
        text: include_str!("../include/warpcamp/old/pinned_allocator.h"),
    },
    removed!("cub/iterator/constant_input_iterator.cuh"),
    removed!("cub/iterator/counting_input_iterator.cuh"),
    removed!("cub/iterator/discard_output_iterator.cuh"),
    removed!("cub/iterator/transform_input_iterator.cuh"),
    removed!("cuda_surface_types.h"),
    removed!("cuda_texture_types.h"),
    removed!("sm_11_atomic_functions.h"),
    removed!("sm_12_atomic_functions.h"),
    removed!("sm_13_double_functions.h"),
    removed!("surface_functions.h"),
    removed!("texture_fetch_functions.h"),
];

const SHARED_FILES: [Header; 5] = [
    embed!("client", "channel.h"),
    embed!("client", "channel.cpp"),
    embed!("client", "guards.h"),
    embed!("client", "guards.cpp"),
    embed!("client", "signals.cpp"),
];

pub(crate) const EMULATOR_FILES: [Header; 13] = [
    embed!("client", "runtime.h"),
    embed!("client", "arrays.cpp"),
    embed!("client", "bounds.cpp"),
    embed!("client", "clocks.cpp"),
    embed!("client", "dnn.cpp"),
    embed!("client", "deprecated.cpp"),
    embed!("client", "driver_arrays.cpp"),
    embed!("client", "graphs.cpp"),
    embed!("client", "launch.cpp"),
    embed!("client", "libraries.cpp"),
    embed!("client", "properties.cpp"),
    embed!("client", "python.cpp"),
    embed!("client", "relaunch.cpp"),
];

const CARD_FILES: [Header; 3] = [
    embed!("client", "card.h"),
    embed!("client", "card.cpp"),
    embed!("client", "card_exchange.cpp"),
];

/// What a program's CUDA calls go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Emulator,
    /// NVIDIA's own runtime.
    Card(Driver),
}

impl Backend {
    pub fn of(device: &dyn Device) -> Self {
        device.driver().map_or(Self::Emulator, Self::Card)
    }

    /// The environment variable that names the socket on which a process asks to connect.
    pub(crate) fn socket_variable(self) -> &'static str {
        match self {
            Self::Emulator => "WARPCAMP_EMULATOR_SOCKET",
            Self::Card(_) => "WARPCAMP_CARD_SOCKET",
        }
    }

    /// It is compiled on first use, since `cargo install` installs no libraries.
    pub(crate) fn client(self, toolchain: &Toolchain) -> Result<Library, Error> {
        let (name, own_files) = match self {
            Self::Emulator => ("libcudart.so.13", &EMULATOR_FILES[..]),
            Self::Card(_) => ("libwarpcamp_card.so", &CARD_FILES[..]),
        };
        let protocol = bindings::protocol_header(self.socket_variable());
        let exports = bindings::exports();
        let mut files = vec![("protocol.h", protocol.as_str())];
        files.extend(SHARED_FILES.iter().chain(own_files).map(|file| (file.name, file.text)));
        if self == Self::Emulator {
            files.push(("exports.cpp", &exports));
        }
        toolchain.shared_library(name, &files)
    }

    pub(crate) fn link_options(self, toolchain: &Toolchain, objects: &[Object]) -> Vec<String> {
        let Some(runtime) = toolchain.library("libcudart.so").filter(|_| self != Self::Emulator)
        else {
            return Vec::new();
        };
        let folder = runtime.parent().unwrap_or(&runtime).display();
        let mut options = vec![runtime.display().to_string(), format!("-L{folder}")];
        // LD_LIBRARY_PATH comes before a run path, as with any CUDA program.
        options.push(format!("-Wl,--enable-new-dtags,-rpath,{folder}"));
        options.push("-L/usr/local/cuda/lib64".into());
        let libraries = [("nccl", "-lnccl"), ("cuInit", "-l:libcuda.so.1")];
        let files = objects.iter().flat_map(|object| &object.files);
        let needed: Vec<_> = files.flat_map(|file| crate::imports::undefined(file)).collect();
        let is_used = |start: &str| needed.iter().any(|symbol| symbol.starts_with(start));
        for (prefix, option) in libraries {
            if is_used(prefix) {
                options.push(option.into());
            }
        }
        for library in math_libraries::ALL {
            let mut users = needed.iter().filter_map(|symbol| math_libraries::of_symbol(symbol));
            if users.any(|used| used.prefix == library.prefix) {
                options.extend(library.link_options());
            }
        }
        options
    }
}
