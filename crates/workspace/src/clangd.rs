//! Completion in editors. Clang knows no CUDA as new as ours, so it gets NVIDIA's headers by hand.
//!
//! These files name folders of this machine, so git ignores them and each update rewrites them.

use std::path::PathBuf;

use warpcamp_toolchain::Header;

use crate::disk;
use crate::error::Error;
use crate::workspace::Workspace;

const FLAGS: &[&str] = &[
    "-xcuda",
    "-std=c++20",
    "-nocudainc",
    "-nocudalib",
    "--cuda-host-only",
    "--cuda-gpu-arch=sm_80",
    "-Wno-unknown-cuda-version",
    "-Xclang",
    "-fcuda-allow-variadic-functions",
    // With C++20's modules on, clangd 14 and 19 crash at any `delete` in a CUDA file.
    "-Xclang",
    "-fno-cxx-modules",
];
const PRELUDE: &str = "warpcamp_clangd.h";
const HEADERS: [Header; 5] = [
    Header { name: PRELUDE, text: include_str!("../templates/prelude.h") },
    Header { name: "warpcamp.cuh", text: include_str!("../../../kernels/include/warpcamp.cuh") },
    Header { name: "hopper.cuh", text: include_str!("../../../kernels/include/hopper.cuh") },
    // Clang asks for these, and the compiler's wheels have neither.
    Header { name: "texture_fetch_functions.h", text: "" },
    Header { name: "curand_mtgp32_kernel.h", text: "" },
];

impl Workspace {
    /// `libraries` hold NVIDIA's headers; `more` are those that whole programs get from us.
    pub fn configure_clangd(&self, libraries: &[PathBuf], more: &[Header]) -> Result<(), Error> {
        let include = self.own("editor/include");
        for header in HEADERS.iter().chain(more) {
            disk::write(&include.join(header.name), header.text.as_bytes())?;
        }
        let folders = libraries.iter().chain([&include]);
        let flags = (FLAGS.iter().map(|flag| format!("{flag}\n")))
            .chain(folders.map(|folder| format!("-isystem{}\n", folder.display())))
            .chain([format!("-include{}\n", include.join(PRELUDE).display())]);
        disk::write(&self.flags_file(), flags.collect::<String>().as_bytes())
    }

    /// Not after a move, a clone, or a clearing of the compiler's cache.
    pub fn has_clangd(&self) -> bool {
        std::fs::read_to_string(self.flags_file()).is_ok_and(|flags| {
            let mut folders = flags.lines().filter_map(|flag| flag.strip_prefix("-isystem"));
            folders.all(|folder| PathBuf::from(folder).is_dir())
        })
    }

    fn flags_file(&self) -> PathBuf {
        self.own("editor/compile_flags.txt")
    }
}
