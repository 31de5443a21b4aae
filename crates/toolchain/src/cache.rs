//! Results of the tools, kept by the hash of all that they depend on.
//!
//! The cache only saves time, so a failure to read or write it is never an error.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use warpcamp_text::files::{Access, AtomicFile};

/// Change it with the layout of anything that is stored.
const FORMAT: &str = "compiled-v1";
const CAPACITY_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub(crate) struct Key(Sha256);

impl Key {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(part.as_ref().len().to_le_bytes());
        self.0.update(part);
        self
    }

    /// In hexadecimal.
    pub fn digest(&self) -> String {
        format!("{:x}", self.0.clone().finalize())
    }

    /// Adds every file that `text` includes or asks after, by its place among `folders`. False if
    /// a macro hides which.
    pub fn add_includes(
        &mut self,
        text: &str,
        folders: &[&Path],
        seen: &mut BTreeSet<PathBuf>,
    ) -> bool {
        for line in text.lines() {
            for (at, word) in line.match_indices("include") {
                let before = &line[..at];
                let operand = line[at + word.len()..].trim_start_matches([' ', '\t', '(']);
                let is_known = match operand.strip_prefix(['"', '<']) {
                    Some(quoted) => {
                        let name = quoted.split(['"', '>']).next().unwrap_or_default();
                        self.add_header(name, folders, seen)
                    }
                    None => before.trim() != "#" && !before.ends_with("__has_"),
                };
                if !is_known {
                    return false;
                }
            }
        }
        true
    }

    /// Adds what each folder has under `name`, with all that it includes.
    fn add_header(&mut self, name: &str, folders: &[&Path], seen: &mut BTreeSet<PathBuf>) -> bool {
        for folder in folders {
            let file = folder.join(name).canonicalize().ok().filter(|file| file.is_file());
            self.add([file.is_some().into()]);
            let Some(file) = file else { continue };
            let Ok(bytes) = fs::read(&file) else { return false };
            self.add(&bytes);
            let is_new = seen.insert(file.clone());
            let nested = [folders, &[file.parent().unwrap_or(&file)]].concat();
            if is_new && !self.add_includes(&String::from_utf8_lossy(&bytes), &nested, seen) {
                return false;
            }
        }
        true
    }
}

pub(crate) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(root: &Path) -> Self {
        Self { folder: root.join(FORMAT) }
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(key.digest())
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> Option<T> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (digest, body) = bytes.split_at_checked(32)?;
        if Sha256::digest(body)[..] != *digest {
            return None;
        }
        postcard::from_bytes(body).ok()
    }

    pub fn put(&self, key: &Key, value: &impl Serialize) -> Option<()> {
        let body = postcard::to_stdvec(value).ok()?;
        let bytes = [&Sha256::digest(&body)[..], &body].concat();
        AtomicFile::with_contents(&self.path(key), Access::Owner, &bytes).ok()?.replace().ok()?;
        self.evict()
    }

    /// Waits until no other process holds the lock. `None` if the cache is read-only.
    pub fn lock(&self) -> Option<fs::File> {
        fs::create_dir_all(&self.folder).ok()?;
        let folder = fs::File::open(&self.folder).ok()?;
        folder.lock().ok().map(|()| folder)
    }

    fn evict(&self) -> Option<()> {
        let entries = fs::read_dir(&self.folder).ok()?.flatten();
        let mut files: Vec<_> = entries
            .filter_map(|entry| {
                let data = entry.metadata().ok()?;
                Some((data.modified().ok()?, data.len(), entry.path()))
            })
            .collect();
        files.sort();
        let mut kept = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            kept += bytes;
            if kept > CAPACITY_BYTES {
                fs::remove_file(path).ok()?;
            }
        }
        Some(())
    }
}
