//! What the pages need of whoever serves them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use jiff::Timestamp;
use maud::Markup;
use serde::{Deserialize, Serialize};
use warpcamp_exercise::Exercise;
use warpcamp_workspace::Status;

use crate::book::Book;
use crate::frame::Frame;
use crate::listing::{Printed, Script};
use crate::reply::Refusal;
use crate::result::Finished;

pub trait Server: Send + Sync + 'static {
    /// That of whoever sent these headers. It refuses a stranger.
    fn desk(self: Arc<Self>, headers: &HeaderMap) -> Result<Box<dyn Desk>, Refusal>;

    fn book(&self) -> &dyn Book;
}

/// One person's files, checks and progress. Its methods may block.
pub trait Desk {
    fn frame(&self) -> Frame;

    fn overview(&self) -> Result<Overview, Refusal>;

    /// Refuses one that is not offered.
    fn exercise(&self, name: &str) -> Result<&'static Exercise, Refusal>;

    fn sheet(&self, exercise: &'static Exercise) -> Result<Sheet, Refusal>;

    /// The exercise's file as it is now, with `\n` for every line ending.
    fn read(&self, exercise: &'static Exercise) -> Result<String, Refusal>;

    /// Writes nothing unless the file still holds the edit's base. Gives what it holds afterwards.
    fn save(&self, exercise: &'static Exercise, edit: &Edit) -> Result<String, Refusal>;

    /// Starts a check of `text`, which has just been saved, and gives its id.
    fn start_check(&self, exercise: &'static Exercise, text: &str) -> Result<i64, Refusal>;

    fn check(&self, id: i64) -> Result<Job<Finished>, Refusal>;

    /// The oldest first.
    fn history(&self, exercise: &'static Exercise) -> Result<Vec<Past>, Refusal>;

    /// The file as it was in the attempt with this [`Past::id`].
    fn attempt(&self, exercise: &'static Exercise, id: i64) -> Result<String, Refusal>;

    /// Notes that the hints up to `level` have been shown.
    fn take_hint(&self, exercise: &'static Exercise, level: usize) -> Result<(), Refusal>;

    fn record_answer(&self, question: &str, module: &str, is_correct: bool) -> Result<(), Refusal>;

    /// Starts a run of one of the book's listings, and gives its id.
    fn start_run(&self, script: Script) -> Result<i64, Refusal>;

    fn run(&self, id: i64) -> Result<Job<Printed>, Refusal>;
}

/// Where somebody stands in the whole course.
pub struct Overview {
    /// In the order in which to do them.
    pub exercises: Vec<&'static Exercise>,
    /// By name. One that is missing has not been tried, and has no points.
    pub standings: BTreeMap<&'static str, Standing>,
    /// The exercise that they last worked on.
    pub latest: Option<String>,
    /// Such as the device, the deadline and the points so far.
    pub facts: Vec<(&'static str, String)>,
}

#[derive(Clone)]
pub struct Standing {
    pub status: Status,
    /// Of the best right answer. It says whether it is predicted or measured.
    pub score: Option<String>,
    /// Such as `8 of 10 points`.
    pub points: Option<String>,
    /// Such as `2 days late, which costs 20%`.
    pub penalty: Option<String>,
}

/// What an exercise's page shows besides the task and the file.
#[derive(Default)]
pub struct Sheet {
    /// Of the learner's scenario.
    pub seed: u64,
    pub hints_taken: usize,
    pub latest_check: Option<i64>,
    /// The instructor sees the page, but hands nothing in.
    pub is_read_only: bool,
    /// Whether other programs edit the file, so that the page must keep looking at it.
    pub is_edited_elsewhere: bool,
    /// What to call the file.
    pub path: String,
    /// Such as the deadline.
    pub notices: Vec<String>,
    /// Each with its address.
    pub links: Vec<(&'static str, String)>,
    /// It goes under the history.
    pub appendix: Markup,
}

#[derive(Deserialize)]
pub struct Edit {
    /// What the file held when the edit began.
    pub base: String,
    pub text: String,
    /// Whether it replaces the work wholesale, as a reset does, so that a backup is due.
    #[serde(default)]
    pub is_replacement: bool,
}

/// A check or a run.
#[derive(Clone, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Job<T> {
    /// From 1.
    Queued {
        place: usize,
    },
    Running {
        doing: Option<String>,
    },
    Done {
        result: T,
    },
    /// A restart or a newer job has ended it.
    Gone,
}

/// An earlier attempt.
pub struct Past {
    pub id: i64,
    pub at: Timestamp,
    pub verdict: String,
    /// Its score, and whatever else there is to say.
    pub details: Vec<String>,
    /// The address of its report, if that was kept.
    pub report: Option<String>,
}

impl Sheet {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Overview {
    pub fn status(&self, exercise: &Exercise) -> Status {
        self.standings.get(exercise.name).map_or(Status::Todo, |standing| standing.status)
    }

    /// The first one after `name` that is not passed, coming round again. The core goes first.
    pub fn next_after(&self, name: Option<&str>) -> Option<&'static Exercise> {
        let place = self.exercises.iter().position(|exercise| Some(exercise.name) == name);
        let (earlier, later) = self.exercises.split_at(place.map_or(0, |place| place + 1));
        (later.iter().chain(earlier).copied())
            .filter(|one| Some(one.name) != name && self.status(one) != Status::Passed)
            .min_by_key(|one| !one.is_core)
    }

    /// The one to go on with.
    pub fn current(&self) -> Option<&'static Exercise> {
        let latest = self.latest.as_deref();
        let unfinished = (self.exercises.iter().copied())
            .find(|one| Some(one.name) == latest && self.status(one) != Status::Passed);
        unfinished.or_else(|| self.next_after(latest))
    }
}

impl<T> Job<T> {
    pub fn try_map<U, E>(self, change: impl FnOnce(T) -> Result<U, E>) -> Result<Job<U>, E> {
        Ok(match self {
            Self::Queued { place } => Job::Queued { place },
            Self::Running { doing } => Job::Running { doing },
            Self::Done { result } => Job::Done { result: change(result)? },
            Self::Gone => Job::Gone,
        })
    }
}
