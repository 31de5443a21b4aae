//! A folder laid out like the CUDA toolkit: unpacked wheels, or an installation of the user's.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub(crate) struct Toolkit {
    pub root: PathBuf,
}

impl Toolkit {
    /// The first usable toolkit that the environment points to.
    pub fn installed() -> Option<Self> {
        let named =
            ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path)
            .filter_map(|folder| folder.join("nvcc").canonicalize().ok())
            .filter_map(|nvcc| Some(nvcc.parent()?.parent()?.to_owned()));
        let mut roots: Vec<_> = named.collect();
        if roots.is_empty() {
            roots.extend(on_path.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]));
        }
        roots.into_iter().map(|root| Self { root }).find(|toolkit| {
            let is_ours = toolkit.root.join(crate::emulator_toolkit::PROGRAM).is_symlink();
            !is_ours
                && toolkit.library("libnvrtc.so").is_some()
                && toolkit.tool("nvdisasm").is_file()
        })
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    /// The library whose file name starts with `stem`, at its fullest version.
    pub fn library(&self, stem: &str) -> Option<PathBuf> {
        let debian = format!("lib/{}-linux-gnu", env::consts::ARCH);
        ["lib64", "lib", &debian].into_iter().find_map(|folder| {
            let files = fs::read_dir(self.root.join(folder)).ok()?.flatten();
            files
                .filter(|file| file.file_name().to_string_lossy().starts_with(stem))
                .map(|file| file.path())
                .max()
        })
    }

    /// The last major version of GCC that its nvcc supports, as its headers enforce it.
    pub fn newest_gcc(&self) -> Option<u32> {
        let header = fs::read_to_string(self.root.join("include/crt/host_config.h")).ok()?;
        header.lines().find_map(|line| line.strip_prefix("#if __GNUC__ > ")?.trim().parse().ok())
    }

    pub fn include_folders(&self) -> Vec<PathBuf> {
        let include = self.root.join("include");
        [include.join("cccl"), include].into_iter().filter(|folder| Path::is_dir(folder)).collect()
    }
}
