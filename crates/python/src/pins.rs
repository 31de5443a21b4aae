//! What `environment.toml` pins.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use warpcamp_text::files::At;
use warpcamp_toolchain::Store;

use crate::error::Error;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    pub python: String,
    pub torch: String,
    pub triton: String,
    pub disk_bytes: u64,
    pub(crate) wheel: Archive,
    pub(crate) packages: Vec<Archive>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Archive {
    /// A package's path in its channel, or a wheel's name.
    pub file: String,
    pub bytes: u64,
    pub sha256: String,
}

impl Pins {
    pub fn get() -> &'static Self {
        static PINS: LazyLock<Pins> = LazyLock::new(|| {
            toml::from_str(include_str!("../environment.toml")).expect("it is valid")
        });
        &PINS
    }

    pub fn download_bytes(&self) -> u64 {
        self.archives().map(|archive| archive.bytes).sum()
    }

    pub(crate) fn archives(&self) -> impl Iterator<Item = &Archive> {
        self.packages.iter().chain([&self.wheel])
    }

    /// Named for its content, so that new pins never meet an old tree.
    pub(crate) fn home(&self, store: &Store) -> PathBuf {
        let hashes: String = self.archives().map(|archive| archive.sha256.as_str()).collect();
        store.toolchains().join(format!("python-{}-{:.8x}", self.torch, Sha256::digest(hashes)))
    }

    /// Within the environment.
    pub(crate) fn site_packages(&self) -> PathBuf {
        format!("lib/python{}/site-packages", self.python).into()
    }
}

impl Archive {
    pub fn name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Its path, if `folder` has it whole.
    pub fn verified_in(&self, folder: &Path) -> Result<PathBuf, Error> {
        let path = folder.join(self.name());
        let mut hasher = Sha256::new();
        io::copy(&mut File::open(&path).at("open", &path)?, &mut hasher).at("read", &path)?;
        let found = format!("{:x}", hasher.finalize());
        if found != self.sha256 {
            let pinned = self.sha256.clone();
            return Err(warpcamp_toolchain::Error::Hash { path, found, pinned }.into());
        }
        Ok(path)
    }
}
