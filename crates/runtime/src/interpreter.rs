//! A program that is a script, and the interpreter that runs it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Interpreter {
    pub executable: PathBuf,
    /// They come before the settings' own.
    pub arguments: Vec<OsString>,
    pub variables: Vec<(&'static str, OsString)>,
    /// What it must be able to read, however it is confined.
    pub readable: Vec<PathBuf>,
    /// The folders whose files are not the user's.
    pub libraries: Vec<PathBuf>,
    /// Files are reported by their paths from here.
    pub home: PathBuf,
}

impl Interpreter {
    /// The name to report for a file, if it is one of the user's. Code that is in no file has a
    /// name such as `<string>`.
    pub fn own_file(&self, path: &str) -> Option<String> {
        let path = Path::new(path);
        if path.is_relative() || self.libraries.iter().any(|folder| path.starts_with(folder)) {
            return None;
        }
        Some(path.strip_prefix(&self.home).unwrap_or(path).display().to_string())
    }
}
