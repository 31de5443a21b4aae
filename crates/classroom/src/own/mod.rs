//! An instructor's own kernel exercise: a folder with a manifest, a starter and a reference.

mod bundle;
mod data;
mod review;

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcamp_authored::{Authored, Manifest, Oracle, Reference, is_exercise_name};
use warpcamp_exercise::{
    Attempt, CheckError, Exercise, Generation, Grading, KernelTask, Machine, Report,
};
use warpcamp_text::files::At;

pub use self::bundle::Bundle;
use self::data::DataFiles;
pub use self::review::Review;
use crate::disk;
use crate::error::{Error, Result};

const MANIFEST: &str = "exercise.toml";
const SCRIPT: &str = "reference.py";
const SCAFFOLD: [(&str, &str); 4] = [
    (MANIFEST, include_str!("scaffold/exercise.toml")),
    ("task.md", include_str!("scaffold/task.md")),
    ("starter.cu", include_str!("scaffold/starter.cu")),
    ("reference.cu", include_str!("scaffold/reference.cu")),
];

/// The folder's files. A check gets them in memory, where no `#include` can reach them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    manifest: String,
    task: String,
    starter: String,
    /// It gives the right answers.
    reference: Option<String>,
    /// It reaches the target, if the reference is too plain to.
    solution: Option<String>,
    /// It gives inputs, right answers or both, with NumPy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    script: Option<String>,
    #[serde(default, skip_serializing_if = "DataFiles::is_empty")]
    pub(crate) data: DataFiles,
}

/// Writes a working exercise, named after the folder, for the instructor to change.
pub fn scaffold(folder: &Path) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    if !is_exercise_name(&name) {
        let problem = "an exercise's name takes small letters, digits and hyphens";
        return Err(Error::in_file(folder, problem));
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::in_file(folder, "it is not empty, and nothing in it was changed"));
    }
    fs::create_dir_all(folder).at("create", folder)?;
    SCAFFOLD.iter().try_for_each(|(file, text)| {
        let text = text.replace("NAME", &name).replace("KERNEL", &name.replace('-', "_"));
        Ok(fs::write(folder.join(file), text).at("write in", folder)?)
    })
}

impl Definition {
    pub fn load(folder: &Path) -> Result<Self> {
        let read = |name: &str| disk::read_text(&folder.join(name));
        let manifest = disk::read_toml(&folder.join(MANIFEST))?;
        let parsed =
            parse_manifest(&manifest).map_err(|why| Error::in_file(&folder.join(MANIFEST), why))?;
        let optional = |name: &str| folder.join(name).exists().then(|| read(name)).transpose();
        let script = folder.join(SCRIPT);
        let definition = Self {
            manifest,
            task: disk::read_prose(&folder.join("task.md"))?,
            starter: read("starter.cu")?,
            reference: optional("reference.cu")?,
            solution: optional("solution.cu")?,
            script: script.exists().then(|| disk::read_text(&script)).transpose()?,
            data: DataFiles::gather(folder, &parsed)?,
        };
        if definition.reference.is_none() && definition.solution.is_none() {
            let problem = "it needs a reference.cu, or else a solution.cu that reaches the target";
            return Err(Error::in_file(folder, problem));
        }
        Ok(definition)
    }

    /// The paths of the files in its folder.
    pub(crate) fn files(&self) -> Vec<&str> {
        let optional = [
            ("reference.cu", &self.reference),
            ("solution.cu", &self.solution),
            (SCRIPT, &self.script),
        ];
        let present = optional.into_iter().filter(|(_, text)| text.is_some()).map(|(name, _)| name);
        [MANIFEST, "task.md", "starter.cu"]
            .into_iter()
            .chain(present)
            .chain(self.data.paths())
            .collect()
    }

    pub(crate) fn needs_python(&self) -> bool {
        self.script.is_some()
    }

    /// For its name, task and starter. It has no answers: only [`Self::check`] can grade.
    pub fn exercise(&self) -> Result<&'static Exercise, String> {
        Ok(self.describe(&Authored::new(parse_manifest(&self.manifest)?, Oracle::default())))
    }

    pub fn check(&self, attempt: &Attempt) -> Result<Report, CheckError> {
        let manifest = parse_manifest(&self.manifest).map_err(CheckError::Device)?;
        let problem = self.problem(manifest, attempt.machine)?;
        check(self.describe(&problem), &problem, attempt)
    }

    fn describe(&self, problem: &Authored) -> &'static Exercise {
        let solution = self.solution.as_deref().or(self.reference.as_deref()).unwrap_or_default();
        describe(problem, [&self.task, &self.starter, solution])
    }

    fn problem(&self, manifest: Manifest, machine: &dyn Machine) -> Result<Authored, CheckError> {
        let emulator = machine.emulator()?;
        let oracle = Oracle {
            files: self.data.read().map_err(|error| CheckError::Device(error.to_string()))?,
            script: self.script.clone(),
            reference: self.reference.as_ref().map(|text| Reference::new(emulator, text)),
            ..Oracle::default()
        };
        Ok(Authored::new(manifest, oracle))
    }
}

fn parse_manifest(text: &str) -> Result<Manifest, String> {
    let manifest: Manifest = disk::parse_toml(text)?;
    manifest.validate().map(|()| manifest)
}

fn describe(problem: &Authored, texts: [&str; 3]) -> &'static Exercise {
    let [task, starter, solution] = texts.map(|text| &*text.to_owned().leak());
    let manifest = problem.manifest;
    leak(Exercise {
        name: &manifest.name,
        lab: "own",
        title: &manifest.title,
        task,
        minutes: manifest.minutes,
        is_core: false,
        counts_with: "own",
        needs: &[],
        hints: [0, 1, 2].map(|level| manifest.hints.get(level).map_or("", String::as_str)),
        diagnosis: None,
        grading: Grading::Kernel(KernelTask {
            extension: "cu",
            problem: leak(problem.clone()),
            starter,
            solution,
            generation: Generation::Any,
            target: manifest.target,
            follows: None,
        }),
    })
}

fn check(exercise: &Exercise, problem: &Authored, attempt: &Attempt) -> Result<Report, CheckError> {
    unless_troubled(problem, exercise.check(attempt))
}

fn unless_troubled(
    problem: &Authored,
    report: Result<Report, CheckError>,
) -> Result<Report, CheckError> {
    problem.trouble.get().map_or(report, |trouble| Err(CheckError::Device(trouble.clone())))
}

/// Exercises last as long as the program, which loads only a few.
fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
