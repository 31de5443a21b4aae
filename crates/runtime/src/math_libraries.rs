//! NVIDIA's math libraries: their files, and how each numbers its failures.

use std::env;
use std::path::PathBuf;

use warpcamp_launch::cuda::toolkit_folders;

use crate::status::Status::{self, *};

pub struct MathLibrary {
    /// How its symbols start.
    pub prefix: &'static str,
    /// Its file's name in CUDA 13, and then any other that has the same functions.
    pub sonames: &'static [&'static str],
    pub codes: &'static [Code],
    /// Its number for a failure that no code stands for.
    pub other_failure: u32,
}

/// A number, its name, its text, and the failures that it stands for.
pub struct Code(pub u32, pub &'static str, pub &'static str, pub &'static [Status]);

pub const ALL: &[&MathLibrary] = &[&CUBLAS, &CUBLAS_LT, &CUDNN, &CUFFT, &CUSPARSE];

pub const CUBLAS: MathLibrary = MathLibrary {
    prefix: "cublas",
    sonames: &["libcublas.so.13", "libcublas.so.12"],
    codes: &[
        Code(0, "CUBLAS_STATUS_SUCCESS", "success", &[]),
        Code(
            1,
            "CUBLAS_STATUS_NOT_INITIALIZED",
            "the library was not initialized",
            &[InitializationError],
        ),
        Code(
            3,
            "CUBLAS_STATUS_ALLOC_FAILED",
            "the resource allocation failed",
            &[MemoryAllocation],
        ),
        Code(
            7,
            "CUBLAS_STATUS_INVALID_VALUE",
            "an unsupported value or parameter was passed to the function",
            &[InvalidValue, InvalidPitchValue],
        ),
        Code(
            8,
            "CUBLAS_STATUS_ARCH_MISMATCH",
            "the function requires an architectural feature absent from the device",
            &[NoKernelImageForDevice],
        ),
        Code(11, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed", &[]),
        Code(13, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU", &[]),
        Code(14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed", &[]),
        Code(
            15,
            "CUBLAS_STATUS_NOT_SUPPORTED",
            "the requested functionality is not supported",
            &[NotSupported],
        ),
        Code(16, "CUBLAS_STATUS_LICENSE_ERROR", "the license check failed", &[]),
    ],
    other_failure: 13,
};

const CUBLAS_LT: MathLibrary = MathLibrary {
    prefix: "cublasLt",
    sonames: &["libcublasLt.so.13", "libcublasLt.so.12"],
    ..CUBLAS
};

/// cuDNN 8 numbers its statuses otherwise.
pub const CUDNN: MathLibrary = MathLibrary {
    prefix: "cudnn",
    sonames: &["libcudnn.so.9"],
    codes: &[
        Code(0, "CUDNN_STATUS_SUCCESS", "success", &[]),
        Code(1001, "CUDNN_STATUS_NOT_INITIALIZED", "not initialised", &[InitializationError]),
        Code(
            2000,
            "CUDNN_STATUS_BAD_PARAM",
            "a bad parameter",
            &[InvalidValue, InvalidResourceHandle],
        ),
        Code(3000, "CUDNN_STATUS_NOT_SUPPORTED", "not supported", &[NotSupported]),
        Code(4000, "CUDNN_STATUS_INTERNAL_ERROR", "an internal error", &[]),
        Code(
            4003,
            "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED",
            "out of memory",
            &[MemoryAllocation],
        ),
        Code(5000, "CUDNN_STATUS_EXECUTION_FAILED", "its kernel failed", &[]),
    ],
    other_failure: 5000,
};

/// The runtime has no such statuses, so these stand for them.
pub const CUFFT_INVALID_TYPE: Status = InvalidChannelDescriptor;
pub const CUFFT_INVALID_SIZE: Status = InvalidConfiguration;
pub const CUFFT_NO_WORKSPACE: Status = MissingConfiguration;

pub const CUFFT: MathLibrary = MathLibrary {
    prefix: "cufft",
    sonames: &["libcufft.so.12", "libcufft.so.11"],
    codes: &[
        Code(0, "CUFFT_SUCCESS", "success", &[]),
        Code(1, "CUFFT_INVALID_PLAN", "not a plan", &[InvalidResourceHandle]),
        Code(2, "CUFFT_ALLOC_FAILED", "out of memory", &[MemoryAllocation]),
        Code(3, "CUFFT_INVALID_TYPE", "a bad type", &[CUFFT_INVALID_TYPE]),
        Code(4, "CUFFT_INVALID_VALUE", "a bad parameter", &[InvalidValue]),
        Code(6, "CUFFT_EXEC_FAILED", "its kernel failed", &[]),
        Code(8, "CUFFT_INVALID_SIZE", "a bad size", &[CUFFT_INVALID_SIZE]),
        Code(13, "CUFFT_NO_WORKSPACE", "no work area", &[CUFFT_NO_WORKSPACE]),
        Code(16, "CUFFT_NOT_SUPPORTED", "not supported", &[NotSupported]),
    ],
    other_failure: 6,
};

pub const CUSPARSE: MathLibrary = MathLibrary {
    prefix: "cusparse",
    sonames: &["libcusparse.so.12"],
    codes: &[
        Code(0, "CUSPARSE_STATUS_SUCCESS", "success", &[]),
        Code(1, "CUSPARSE_STATUS_NOT_INITIALIZED", "initialization error", &[InitializationError]),
        Code(2, "CUSPARSE_STATUS_ALLOC_FAILED", "out of memory", &[MemoryAllocation]),
        Code(3, "CUSPARSE_STATUS_INVALID_VALUE", "invalid value", &[InvalidValue]),
        Code(4, "CUSPARSE_STATUS_ARCH_MISMATCH", "architecture mismatch", &[]),
        Code(5, "CUSPARSE_STATUS_MAPPING_ERROR", "texture memory mapping error", &[]),
        Code(6, "CUSPARSE_STATUS_EXECUTION_FAILED", "kernel launch failure", &[]),
        Code(7, "CUSPARSE_STATUS_INTERNAL_ERROR", "internal error", &[]),
        Code(8, "CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED", "matrix type not supported", &[]),
        Code(9, "CUSPARSE_STATUS_ZERO_PIVOT", "zero pivot", &[]),
        Code(10, "CUSPARSE_STATUS_NOT_SUPPORTED", "operation not supported", &[NotSupported]),
        Code(11, "CUSPARSE_STATUS_INSUFFICIENT_RESOURCES", "insufficient resources", &[]),
    ],
    other_failure: 6,
};

/// The library that has this function, whether or not we have it.
pub fn of_symbol(symbol: &str) -> Option<&'static MathLibrary> {
    let has_it = |library: &&MathLibrary| {
        symbol.strip_prefix(library.prefix).is_some_and(|it| it.starts_with(char::is_uppercase))
    };
    ALL.iter().copied().filter(has_it).max_by_key(|library| library.prefix.len())
}

impl MathLibrary {
    pub fn number(&self, status: Status) -> u32 {
        let code = self.codes.iter().find(|Code(.., failures)| failures.contains(&status));
        code.map_or(self.other_failure, |&Code(number, ..)| number)
    }

    /// A number's name and text.
    pub fn describe(&self, number: u32) -> Option<(&'static str, &'static str)> {
        let code = self.codes.iter().find(|Code(own, ..)| *own == number);
        code.map(|&Code(_, name, text, _)| (name, text))
    }

    /// What links NVIDIA's own library. A wheel or a runtime package has no `lib….so` for `-l`.
    pub fn link_options(&self) -> Vec<String> {
        let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders: Vec<PathBuf> = env::split_paths(&search_path)
            .filter(|folder| folder.is_absolute())
            .chain(toolkit_folders())
            .collect();
        for soname in self.sonames {
            if let Some(folder) = folders.iter().find(|folder| folder.join(soname).is_file()) {
                let file = folder.join(soname).display().to_string();
                return vec![file, format!("-Wl,-rpath,{}", folder.display())];
            }
        }
        vec![format!("-l:{}", self.sonames[0])]
    }
}
