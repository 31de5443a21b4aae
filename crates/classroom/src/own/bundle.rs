//! What students get of an instructor's exercise: the public cases with their answers, and no
//! reference.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcamp_authored::{Answers, Authored, Manifest, Oracle, StoredCase};
use warpcamp_exercise::{
    Attempt, Case, CheckError, Exercise, Machine, OneSize, Report, Size, SizeError, Stage,
    Submission,
};
use warpcamp_text::files::At;

use super::{Definition, MANIFEST, parse_manifest};
use crate::archive::Packer;
use crate::disk;
use crate::error::{Error, Result};

const ANSWERS: &str = "answers.json";
/// Of one output in one case.
const MAX_ELEMENTS: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    seed: u64,
    /// By each case's size.
    cases: BTreeMap<String, Answers>,
    /// For the inputs that are not random: by each case's size and each buffer's name, a file's path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inputs: BTreeMap<String, BTreeMap<String, String>>,
}

pub struct Bundle {
    exercise: &'static Exercise,
    problem: Authored,
    seed: u64,
}

impl Definition {
    /// Writes the zip. `task` gives the text of an exercise's task.
    pub fn pack(
        &self,
        machine: &dyn Machine,
        task: fn(&Exercise, u64) -> String,
        path: &Path,
    ) -> Result<()> {
        let mut manifest = parse_manifest(&self.manifest).map_err(Error::Other)?;
        manifest.cases.secret.clear();
        let problem = self.problem(manifest.clone(), machine).map_err(Error::other)?;

        let Manifest { name, title, hints, .. } = &manifest;
        let mut zip = Packer::new(path)?;
        let mut stored = Stored {
            version: disk::VERSION,
            seed: 0,
            cases: BTreeMap::new(),
            inputs: BTreeMap::new(),
        };
        for (number, setting) in (1..).zip(manifest.cases.all()) {
            let case = problem.case(setting, stored.seed);
            let answers = case.answers().map_err(Error::Other)?.iter();
            stored
                .cases
                .insert(case.size(), answers.map(|all| all.thinned(MAX_ELEMENTS)).collect());
            for (buffer, bytes) in case.given_inputs() {
                let file = format!("inputs/{number}/{buffer}.npy");
                zip.add(&format!("{name}/{file}"), 0o644, &bytes[..])?;
                stored.inputs.entry(case.size()).or_default().insert(buffer, file);
            }
        }
        let mut sheet = format!(
            "# {name}: {title}\n\nEdit `{name}.cu`, and check it with `warpcamp try {name}` from \
             the folder above this one.\n\n{}\n",
            task(self.describe(&problem), stored.seed)
        );
        for (level, hint) in (1..).zip(hints) {
            sheet +=
                &format!("\n<details><summary>Hint {level}</summary>\n\n{hint}\n\n</details>\n");
        }
        for (file, text) in [
            ("task.md", sheet),
            (&format!("{name}.cu"), self.starter.clone()),
            (MANIFEST, toml::to_string(&manifest).map_err(Error::other)?),
            (ANSWERS, serde_json::to_string(&stored).map_err(Error::other)?),
        ] {
            zip.add(&format!("{name}/{file}"), 0o644, text.as_bytes())?;
        }
        zip.finish()
    }
}

impl Bundle {
    /// The one on which its target was set. With no solution, it cannot be set for another.
    pub const DEVICE: &str = "emu:a100-40gb";

    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.join(ANSWERS).is_file() {
            let problem = "it is not the folder of an unzipped bundle, which has answers.json";
            return Err(Error::in_file(folder, problem));
        }
        let path = folder.join(MANIFEST);
        let manifest = parse_manifest(&disk::read_toml(&path)?);
        let manifest = manifest.map_err(|problem| Error::in_file(&path, problem))?;
        let Stored { seed, cases, inputs, .. } = disk::load(&folder.join(ANSWERS))?;
        let mut oracle = Oracle::default();
        for (size, answers) in cases {
            let mut case = StoredCase { inputs: BTreeMap::new(), answers };
            for (buffer, file) in inputs.get(&size).into_iter().flatten() {
                let path = folder.join(file);
                case.inputs.insert(buffer.clone(), fs::read(&path).at("read", &path)?);
            }
            oracle.stored.insert(size, case);
        }
        let problem = Authored::new(manifest, oracle);
        Ok(Self { exercise: super::describe(&problem, [""; 3]), problem, seed })
    }

    pub fn exercise(&self) -> &'static Exercise {
        self.exercise
    }

    pub fn check(
        &self,
        submission: &Submission,
        machine: &dyn Machine,
        progress: &dyn Fn(Stage),
    ) -> Result<Report, CheckError> {
        let attempt = Attempt { submission, seed: self.seed, machine, progress };
        super::check(self.exercise, &self.problem, &attempt)
    }

    pub fn at_size(&self, size: &Size) -> Result<OneSize<'static>, SizeError> {
        OneSize::new(self.exercise, size, self.seed)
    }

    pub fn check_one_size(
        &self,
        size: &OneSize,
        submission: &Submission,
        machine: &dyn Machine,
        progress: &dyn Fn(Stage),
    ) -> Result<Report, CheckError> {
        let attempt = Attempt { submission, seed: self.seed, machine, progress };
        super::unless_troubled(&self.problem, size.check(&attempt))
    }
}
