//! What can be told of a ready-made executable without running it.

use std::path::Path;

use object::{Object, ObjectSection};
use warpcamp_toolchain::Toolchain;

use crate::fatbin;

const RUNTIME: &[u8] = b"libcudart.so.13";

#[derive(Clone, Copy, Debug, Default)]
pub struct Prebuilt {
    /// `warpcamp nvcc` built it, so it needs our library in the place of all of NVIDIA's.
    pub is_for_emulator: bool,
    pub has_per_thread_streams: bool,
    /// The lowest compute capability that can run its kernels.
    pub oldest_gpu: Option<u32>,
}

impl Prebuilt {
    /// Nothing is known of a file that cannot be read.
    pub fn of_file(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_default();
        let Ok(file) = object::File::parse(&*bytes) else { return Self::default() };
        let strings = file.section_by_name(".dynstr").and_then(|section| section.data().ok());
        let needs_runtime =
            strings.unwrap_or_default().split(|&byte| byte == 0).any(|it| it == RUNTIME);
        // NVIDIA's runtime gives its symbols versions, which name it. Ours does not.
        let imports = file.imports().unwrap_or_default();
        let is_versioned = imports.iter().any(|import| import.library() == RUNTIME);
        Self {
            is_for_emulator: needs_runtime && !is_versioned,
            // As in include/warpcamp/per_thread.h.
            has_per_thread_streams: file.section_by_name(".warpcamp_per_thread").is_some(),
            oldest_gpu: fatbin::oldest_gpu_for(&bytes),
        }
    }
}

/// The name to report for a path in an executable's line information, unless that is a library's
/// file. It is relative to the current folder, if the file is in there.
pub fn own_file(path: &str, toolchain: &Toolchain) -> Option<String> {
    let path = Path::new(path).canonicalize().ok()?;
    let libraries = toolchain.header_roots();
    let mut libraries = libraries.iter().filter_map(|folder| folder.canonicalize().ok());
    if libraries.any(|folder| path.starts_with(folder)) {
        return None;
    }
    let here = std::env::current_dir().unwrap_or_default();
    Some(path.strip_prefix(here).unwrap_or(&path).display().to_string())
}
