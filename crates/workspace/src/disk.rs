//! Reads, and writes that happen whole or not at all.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use sha2::{Digest, Sha256};
use warpcamp_text::decode_for_parsing;
use warpcamp_text::files::{Access, At, AtomicFile, folder_of};

use crate::error::Error;

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => Ok(Some(outcome.at("read", path)?)),
    }
}

pub fn digest(bytes: &[u8]) -> String {
    format!("{:.16x}", Sha256::digest(bytes))
}

/// The same for two files that differ only in how git or an editor encoded them.
pub fn text_digest(bytes: &[u8]) -> String {
    digest(decode_for_parsing(bytes).as_bytes())
}

/// When this returns, the file would survive a power cut.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    // A link stays a link.
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    Ok(AtomicFile::with_contents(&target, Access::Default, bytes)?.replace_durably()?)
}

/// For a file that can be made again, and so need not wait for the disk.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Ok(AtomicFile::with_contents(path, Access::Default, bytes)?.replace()?)
}

/// For a file that can be made again. It never replaces one.
pub fn create(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Ok(AtomicFile::with_contents(path, Access::Default, bytes)?.create()?)
}

/// Held until the file is dropped. The kernel frees it when its holder dies, so it is never stale.
pub fn lock(path: &Path) -> Result<File, Error> {
    fs::create_dir_all(folder_of(path)).at("create", folder_of(path))?;
    let file = File::options().create(true).append(true).open(path).at("write", path)?;
    file.lock().at("lock", path)?;
    Ok(file)
}
