//! Grades a class, in three steps that each leave their work in the output folder.
//!
//! [`Batch::enrol`] reads the submissions, and saves a request for each check. [`Batch::check`]
//! saves a record for each request that has none, and may run on many machines at once.
//! [`Batch::publish`] makes the grades and the feedback from those files alone. So a run can be
//! killed at any point, and the next does only what is left.

mod enrol;
mod feedback;
mod marks;
mod publish;
mod roster;
mod summary;
mod times;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use warpcamp_text::files::At;

pub use self::enrol::Enrolment;
pub use self::feedback::Render;
pub use self::marks::Override;
pub use self::roster::Roster;
pub use self::summary::{Summary, printable};
pub use self::times::Times;
use crate::check::{Record, Request};
use crate::error::{Error, Result};
use crate::sandbox::{Limits, Sandbox};
use crate::{disk, secret};

/// Holds all but what is published.
const RECORDS: &str = "records";

/// An output folder.
pub struct Batch {
    folder: PathBuf,
    _lock: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct Secret {
    secret: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Overrides {
    /// The oldest first. None is ever removed.
    overrides: Vec<Override>,
}

impl Batch {
    /// A new one, or one to go on with.
    pub fn create(folder: &Path) -> Result<Self> {
        let has_files = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        let is_ours = folder.join(RECORDS).join("lock").exists();
        let would_overwrite = ["students", "grades.csv", "gradebook.csv", "summary.txt", RECORDS];
        if has_files && !is_ours && would_overwrite.iter().any(|name| folder.join(name).exists()) {
            let problem = "it holds files that grading would overwrite: give another --out";
            return Err(Error::in_file(folder, problem));
        }
        disk::create_private(&folder.join(RECORDS))?;
        Self::at(folder)?.locked()
    }

    /// One that has been graded into. To change it, ask for it [`Self::locked`].
    pub fn open(folder: &Path) -> Result<Self> {
        match folder.join(RECORDS).join("roster.json").exists() {
            true => Self::at(folder),
            false => Err(Error::in_file(folder, "it is not the --out folder of `class grade`")),
        }
    }

    fn at(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.canonicalize().at("find", folder)?, _lock: None })
    }

    pub fn locked(self) -> Result<Self> {
        Ok(Self { _lock: Some(disk::lock(&self.folder.join(RECORDS))?), ..self })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn private(&self, name: &str) -> PathBuf {
        self.folder.join(RECORDS).join(name)
    }

    fn request_path(&self, key: &str) -> PathBuf {
        self.private(&format!("checks/{key}.request.json"))
    }

    fn record_path(&self, key: &str) -> PathBuf {
        self.private(&format!("checks/{key}.json"))
    }

    /// For an assignment that names none.
    fn own_secret(&self) -> Result<String> {
        let path = self.private("secret.json");
        if !path.exists() {
            disk::save(&path, &Secret { secret: secret::token() })?;
        }
        disk::load(&path).map(|Secret { secret }| secret)
    }

    pub fn roster(&self) -> Result<Roster> {
        disk::load(&self.private("roster.json"))
    }

    pub fn request(&self, key: &str) -> Result<Request> {
        disk::load(&self.request_path(key))
    }

    /// `None` until it has been checked.
    pub fn record(&self, key: &str) -> Result<Option<Record>> {
        disk::load_if_present(&self.record_path(key))
    }

    pub fn has_record(&self, key: &str) -> bool {
        self.record_path(key).exists()
    }

    /// The checks that are still to do. A record that may come out better now is dropped: one that
    /// is held or damaged, or that ran into other limits than today's.
    pub fn pending(&self, roster: &Roster) -> Result<Vec<String>> {
        let keys: BTreeSet<_> = roster.keys().collect();
        let mut pending = Vec::new();
        for key in keys {
            let record = self.record(key).ok().flatten();
            let stands = record.is_some_and(|record| record.is_final(roster.limits));
            if !stands && self.has_record(key) {
                let path = self.record_path(key);
                fs::remove_file(&path).at("remove", &path)?;
            }
            pending.extend((!stands).then(|| key.to_owned()));
        }
        Ok(pending)
    }

    /// Runs `jobs` checks at a time, each with the limits that hold as it starts, and calls `done`
    /// after each.
    pub fn check(
        &self,
        keys: &[String],
        sandbox: &Sandbox,
        jobs: usize,
        limits: impl Fn() -> Limits + Sync,
        done: impl Fn() + Sync,
    ) -> Result<()> {
        let keys = Mutex::new(keys.iter());
        let next = || keys.lock().expect("taking a key does not panic").next();
        let work = || {
            while let Some(key) = next() {
                if !self.has_record(key) {
                    let check = |request| sandbox.check(&request, limits());
                    let mut record = self.request(key).map_or_else(Record::held, check);
                    record.outcome.drop_machine_code();
                    disk::save(&self.record_path(key), &record)?;
                }
                done();
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    fn overrides(&self) -> Result<Overrides> {
        Ok(disk::load_if_present(&self.private("overrides.json"))?.unwrap_or_default())
    }

    /// By student and exercise.
    fn standing_overrides(&self) -> Result<BTreeMap<(String, String), Override>> {
        let all = self.overrides()?.overrides.into_iter();
        let mut latest: BTreeMap<_, _> =
            all.map(|one| ((one.student.clone(), one.exercise.clone()), one)).collect();
        latest.retain(|_, one| one.points.is_some());
        Ok(latest)
    }

    /// Sets the points, whatever a check or a deadline says. `None` takes that back.
    pub fn set_override(
        &self,
        student: &str,
        exercise: &str,
        points: Option<f64>,
        reason: &str,
    ) -> Result<()> {
        let roster = self.roster()?;
        let (entry, maximum) = (roster.student(student)?, roster.maximum(exercise)?);
        if reason.trim().is_empty() {
            return Err(Error::other("an override needs a reason"));
        }
        if points.is_some_and(|points| !(0.0..=maximum).contains(&points)) {
            return Err(Error::Other(format!("{exercise} is worth from 0 to {maximum} points")));
        }
        let mut all = self.overrides()?;
        all.overrides.push(Override {
            student: entry.student.id.clone(),
            exercise: exercise.into(),
            points,
            reason: reason.trim().into(),
            made_at: jiff::Timestamp::now(),
            sources: entry.items.get(exercise).map(|item| item.sources.clone()),
        });
        disk::save(&self.private("overrides.json"), &all)
    }
}
