//! Where the libraries are that the worker loads.

use std::collections::BTreeSet;
use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::Library;

pub(super) const NVML: &str = "libnvidia-ml.so.1";

/// Where an installed toolkit may have its libraries.
pub fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
    let homes = named.map(PathBuf::from).chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
    homes.flat_map(|home| [home.join("lib64"), home.join("lib")])
}

/// The names by which cuBLAS may be loaded, the likeliest first.
pub(super) fn cublas_paths() -> Vec<PathBuf> {
    let folders = [PathBuf::new()].into_iter().chain(toolkit_folders());
    let names = ["libcublas.so.13", "libcublas.so.12"];
    folders.flat_map(|folder| names.map(|name| folder.join(name))).collect()
}

/// The folders in which this process finds the driver, NVML and cuBLAS. A confined worker has to
/// read them, if it is to measure as a free one does.
pub fn library_folders() -> BTreeSet<PathBuf> {
    let driver = [(PathBuf::from("libcuda.so.1"), "cuInit"), (NVML.into(), "nvmlInit_v2")];
    let cublas = cublas_paths().into_iter().map(|path| (path, "cublasCreate_v2"));
    let files = driver.into_iter().chain(cublas).filter_map(|(name, call)| locate(&name, call));
    files.filter_map(|file| Some(file.parent()?.to_owned())).collect()
}

/// Only the loader knows all the places that it searches.
fn locate(name: &Path, call: &str) -> Option<PathBuf> {
    // SAFETY: these libraries do nothing until they are called. `dladdr` fills in `info` if it
    // succeeds, and the name in that lives as long as the library, which is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new(name).ok()?));
        let address = *library.get::<*const c_void>(call).ok()?;
        let mut info = MaybeUninit::<libc::Dl_info>::uninit();
        if libc::dladdr(address, info.as_mut_ptr()) == 0 {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into())
    }
}
