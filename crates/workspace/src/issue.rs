//! Hands out the course's files, and later their new versions, without overwriting an edit.
//!
//! A ledger holds the digest of each file as it was handed out. A file that still has that digest
//! is ours to replace. Without the ledger every file counts as edited, so its loss costs nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpcamp_text::decode_for_parsing;

use crate::course::Course;
use crate::error::Error;
use crate::settings::Versioned;
use crate::workspace::Workspace;
use crate::{disk, sheet};

const LEDGER: &str = "issued.toml";
const VERSION: u32 = 1;
const TEMPLATES: [(&str, &str); 4] = [
    (".clangd", include_str!("../templates/clangd.yaml")),
    ("README.md", include_str!("../templates/README.md")),
    (".gitignore", include_str!("../templates/gitignore")),
    (".gitattributes", include_str!("../templates/gitattributes")),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the workspace's root.
    pub path: PathBuf,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Added,
    Updated,
    /// The learner's edit stays, and the course's new version is at this path.
    Kept(PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Ledger {
    version: u32,
    files: BTreeMap<PathBuf, String>,
}

impl Ledger {
    fn read(path: &Path) -> Result<Self, Error> {
        let text = decode_for_parsing(&disk::read(path)?.unwrap_or_default());
        match toml::from_str(&text) {
            Ok(Versioned { version }) if version > VERSION => {
                Err(Error::Newer { path: path.into(), version })
            }
            _ => Ok(toml::from_str(&text)
                .unwrap_or_else(|_| Self { version: VERSION, files: BTreeMap::new() })),
        }
    }
}

impl Workspace {
    /// Brings the new and the changed files of the course. If it is cut short, run it again.
    pub fn update(&self, course: &Course) -> Result<Vec<Change>, Error> {
        let _lock = self.lock()?;
        let files = self.course_files(course);
        let ledger_path = self.own(LEDGER);
        let mut ledger = Ledger::read(&ledger_path)?;
        let mut changes = Vec::new();
        for (path, text) in files {
            if let Some(outcome) = self.plan(&path, &text, &ledger)? {
                let target = self.root().join(&path);
                let bytes = text.as_bytes();
                match &outcome {
                    Outcome::Added => disk::create(&target, bytes)?,
                    Outcome::Updated => disk::write(&target, bytes)?,
                    Outcome::Kept(new) => disk::write(&self.root().join(new), bytes)?,
                }
                changes.push(Change { path: path.clone(), outcome });
            }
            ledger.files.insert(path, disk::text_digest(text.as_bytes()));
        }
        let text = toml::to_string(&ledger).expect("the course's paths are UTF-8");
        disk::write(&ledger_path, text.as_bytes())?;
        Ok(changes)
    }

    /// Whether [`Self::update`] has anything to bring.
    pub fn is_behind(&self, course: &Course) -> Result<bool, Error> {
        let ledger = Ledger::read(&self.own(LEDGER))?;
        let is_new = |(path, text): &(PathBuf, String)| {
            ledger.files.get(path) != Some(&disk::text_digest(text.as_bytes()))
        };
        Ok(self.course_files(course).iter().any(is_new))
    }

    fn plan(&self, path: &Path, text: &str, ledger: &Ledger) -> Result<Option<Outcome>, Error> {
        let Some(present) = disk::read(&self.root().join(path))? else {
            return Ok(Some(Outcome::Added));
        };
        let present = disk::text_digest(&present);
        let new = disk::text_digest(text.as_bytes());
        let issued = ledger.files.get(path);
        Ok(if present == new || issued == Some(&new) {
            None
        } else if issued == Some(&present) {
            Some(Outcome::Updated)
        } else {
            Some(Outcome::Kept(self.relative(&self.own("new")).join(path)))
        })
    }

    fn course_files(&self, course: &Course) -> Vec<(PathBuf, String)> {
        let mut files = Vec::from(TEMPLATES.map(|(path, text)| (path.into(), text.into())));
        for exercise in course.exercises() {
            let file = self.relative(&self.usual_file(exercise));
            files.push((file.with_file_name("task.md"), sheet::sheet(exercise, self.seed())));
            for handout in exercise.handouts(self.seed()) {
                files.push((file.with_file_name(handout.name), handout.text));
            }
            files.push((file, exercise.starter(self.seed())));
        }
        files
    }
}
