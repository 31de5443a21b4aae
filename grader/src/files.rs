//! Reads the files that users name, and saves what a check makes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use warpcamp_exercise::{Report, Submission};
use warpcamp_text::files::At;

const MAX_BYTES: u64 = 4 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.at("read", path)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "{} is larger than {} MiB, so it is not a source file",
        path.display(),
        MAX_BYTES >> 20
    );
    Ok(bytes)
}

pub fn submission(path: &Path) -> Result<Submission> {
    Ok(Submission {
        bytes: read(path)?,
        name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        folder: std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok()),
        defines: Vec::new(),
    })
}

/// A folder of its own beside the checked file, so that nothing of the learner's is overwritten.
pub fn folder_for_attachments(file: &Path, report: &Report) -> PathBuf {
    file.with_file_name(format!("{}.out", report.exercise))
}

/// Says where they are, if there are any.
pub fn save_attachments(report: &Report, folder: &Path) -> Result<Option<String>> {
    let mut saved = Vec::new();
    for attachment in &report.attachments {
        let path = folder.join(&attachment.file_name);
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&path, &attachment.bytes))
            .at("write", &path)?;
        saved.push(attachment.file_name.as_str());
    }
    Ok((!saved.is_empty()).then(|| format!("Saved {} in {}.", saved.join(", "), folder.display())))
}
