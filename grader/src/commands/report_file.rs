//! The file that `--report` names.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use warpcamp_text::files::{At, folder_of};

use crate::progress::Progress;

pub struct ReportFile<'a> {
    path: &'a Path,
    /// Otherwise it is JSON.
    pub is_page: bool,
}

impl<'a> ReportFile<'a> {
    /// Call it before any work is done. Another ending may be that of a source file.
    pub fn new(path: &'a Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_page = match extension.as_str() {
            "html" | "htm" => true,
            "json" => false,
            _ => bail!(
                "{} would be overwritten; give --report a name that ends in .html or .json",
                path.display()
            ),
        };
        ensure!(
            folder_of(path).is_dir(),
            "cannot write {}: there is no such folder",
            path.display()
        );
        Ok(Self { path, is_page })
    }

    pub fn write(&self, contents: &str, progress: &Progress) -> Result<()> {
        std::fs::write(self.path, contents).at("write", self.path)?;
        progress.note(&format!("Wrote {}.", self.path.display()));
        Ok(())
    }

    /// One report is an object, and several are an array.
    pub fn write_json(&self, reports: &[impl Serialize], progress: &Progress) -> Result<()> {
        let json = match reports {
            [only] => serde_json::to_string(only)?,
            _ => serde_json::to_string(reports)?,
        };
        self.write(&format!("{json}\n"), progress)
    }
}
