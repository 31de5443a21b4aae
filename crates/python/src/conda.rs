//! Unpacks conda's packages, as <https://docs.conda.io/projects/conda-build> describes them.
//!
//! A `.conda` file is a zip of two tar files in Zstandard: the package's files, and facts about them.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;
use warpcamp_text::files::At;

use crate::error::Error;

#[derive(Deserialize)]
struct Listing {
    paths: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "_path")]
    path: PathBuf,
    /// What stands in the file for the folder that it will be installed in.
    prefix_placeholder: Option<String>,
    #[serde(default)]
    file_mode: FileMode,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum FileMode {
    #[default]
    Text,
    Binary,
}

/// Into `tree`, which will be moved to `home`.
pub(crate) fn unpack(package: &Path, tree: &Path, home: &Path) -> Result<(), Error> {
    let listing = extract(package, tree).at("unpack", package)?;
    for Listed { path, prefix_placeholder, file_mode } in listing.paths {
        let Some(placeholder) = prefix_placeholder else { continue };
        let path = tree.join(path);
        let bytes = fs::read(&path).at("read", &path)?;
        let prefix = home.as_os_str().as_bytes();
        let bytes = relocate(&bytes, placeholder.as_bytes(), prefix, file_mode)
            .ok_or_else(|| Error::LongPath(home.into()))?;
        // It may be read-only.
        let permissions = fs::metadata(&path).at("read", &path)?.permissions();
        fs::remove_file(&path)
            .and_then(|()| fs::write(&path, bytes))
            .and_then(|()| fs::set_permissions(&path, permissions))
            .at("write", &path)?;
    }
    Ok(())
}

fn extract(package: &Path, tree: &Path) -> io::Result<Listing> {
    let mut zip = zip::ZipArchive::new(BufReader::new(File::open(package)?))?;
    let mut listing = None;
    for index in 0..zip.len() {
        let part = zip.by_index(index)?;
        if part.name().starts_with("pkg-") {
            tar_in(part)?.unpack(tree)?;
        } else if part.name().starts_with("info-") {
            for entry in tar_in(part)?.entries()? {
                let entry = entry?;
                if entry.path()? == Path::new("info/paths.json") {
                    listing = Some(serde_json::from_str(&io::read_to_string(entry)?)?);
                }
            }
        }
    }
    listing.ok_or_else(|| io::Error::other("it lists no files"))
}

fn tar_in(part: impl Read) -> io::Result<tar::Archive<impl Read>> {
    let part = BufReader::with_capacity(1 << 20, part);
    Ok(tar::Archive::new(StreamingDecoder::new(part).map_err(io::Error::other)?))
}

/// In a binary file each C string keeps its place, so `None` if the prefix is the longer.
fn relocate(bytes: &[u8], placeholder: &[u8], prefix: &[u8], mode: FileMode) -> Option<Vec<u8>> {
    let mut relocated = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    while let Some(start) = memmem::find(rest, placeholder) {
        relocated.extend(&rest[..start]);
        rest = &rest[start..];
        let end = match mode {
            FileMode::Text => {
                relocated.extend(prefix);
                placeholder.len()
            }
            FileMode::Binary => {
                let end = memchr::memchr(0, rest).unwrap_or(rest.len());
                let string = relocate(&rest[..end], placeholder, prefix, FileMode::Text)?;
                let padding = end.checked_sub(string.len())?;
                relocated.extend(string.into_iter().chain(std::iter::repeat_n(0, padding)));
                end
            }
        };
        rest = &rest[end..];
    }
    relocated.extend(rest);
    Some(relocated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_file_keeps_its_length_and_a_text_need_not() {
        let file = b"ab\0/build/lib:/build/bin\0cd";
        let to = |prefix: &[u8], mode| relocate(file, b"/build", prefix, mode);
        assert_eq!(to(b"/env", FileMode::Binary).unwrap(), b"ab\0/env/lib:/env/bin\0\0\0\0\0cd");
        assert_eq!(to(b"/env", FileMode::Text).unwrap(), b"ab\0/env/lib:/env/bin\0cd");
        assert_eq!(to(b"/much/longer", FileMode::Binary), None);
    }
}
