//! Submitting, with its limits. The pages and the API both come through here.

use axum::http::StatusCode;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Transaction, params};
use warpcamp_exercise::{Exercise, Language, scenario_named_in};
use warpcamp_text::decode;
use warpcamp_web::{MAX_SOURCE_BYTES, Refusal};

use super::Room;
use super::attempts::{Attempt, Of};
use super::database::Learner;
use super::queue::to_json;
use crate::assignment::{Seeds, has_scenario};
use crate::check::Request;
use crate::course;
use crate::protocol::Work;
use crate::sources::split;

/// For one learner.
const MAX_WAITING: u32 = 10;
const MAX_EACH_MINUTE: u32 = 20;
const MAX_SUBMISSIONS: u32 = 1000;

pub fn too_many(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, message)
}

impl Room {
    pub(super) fn exercise(&self, name: &str) -> Result<&'static Exercise, Refusal> {
        let offered = self.assignment.offered();
        offered.iter().copied().find(|exercise| exercise.name == name).ok_or_else(|| {
            let guess = course::guess(name, offered.iter().map(|exercise| exercise.name));
            Refusal::new(StatusCode::NOT_FOUND, format!("this class has no `{name}`{guess}"))
        })
    }

    /// The one that was last sent comes last.
    pub(super) fn attempts_at(
        &self,
        learner: &Learner,
        exercise: &Exercise,
    ) -> Result<Vec<Attempt>, Refusal> {
        let mut attempts = self.database.attempts(Of::Learner(learner.id))?;
        attempts.retain(|attempt| attempt.exercise == exercise.name);
        Ok(attempts)
    }

    pub(super) fn last_request(
        &self,
        learner: &Learner,
        exercise: &Exercise,
    ) -> Result<Option<Request>, Refusal> {
        let last = self.attempts_at(learner, exercise)?.pop();
        Ok(last.map(|last| self.database.request(last.id)).transpose()?)
    }

    /// For work that comes with no workspace's seed, as a browser's does. Unless the class sets one,
    /// it is the scenario that this `file` has met before, or that it names. Failing that, it is the
    /// one that the learner last worked on.
    pub(super) fn scenario(
        &self,
        learner: &Learner,
        exercise: &Exercise,
        file: Option<&[u8]>,
    ) -> Result<u64, Refusal> {
        if let Some(seed) = self.assignment.set_scenario(&learner.joined_as) {
            return Ok(seed);
        }
        if !has_scenario(exercise) {
            return Ok(0);
        }
        let last = self.last_request(learner, exercise)?;
        let is_new = |file: &&[u8]| {
            last.as_ref().is_none_or(|last| decode(last.sources.main_bytes()) != decode(file))
        };
        let named = file.filter(is_new).and_then(scenario_named_in);
        if let Some(seed) = named.or(last.map(|last| last.seed)).or(learner.scenario) {
            return Ok(seed);
        }
        let is_config = |attempt: &&Attempt| {
            self.assignment.course.find(&attempt.exercise).is_ok_and(|it| it.kind() == "config")
        };
        match self.database.attempts(Of::Learner(learner.id))?.iter().rfind(is_config) {
            Some(attempt) => Ok(self.database.request(attempt.id)?.seed),
            None => Ok(0),
        }
    }

    /// Gives the submission's id, once it is on the disk. The same files give the same id, and
    /// become the learner's latest again.
    pub(super) fn submit(&self, learner: &Learner, work: Work) -> Result<i64, Refusal> {
        let request = self.request(learner, work)?;
        let key = request.key();
        let id = self.database.transact(|sql| {
            let same = "SELECT id FROM submissions LEFT JOIN results ON submission = id
                        WHERE learner = ? AND request_key = ? AND is_held IS NOT 1";
            let id = sql.query_row(same, params![learner.id, key], |row| row.get(0)).optional()?;
            let id = id.map_or_else(|| insert(sql, learner, &request, &key), Ok)?;
            let make_latest =
                "UPDATE submissions SET sent = (SELECT max(sent) + 1 FROM submissions)
                               WHERE id = ?";
            sql.execute(make_latest, [id])?;
            let text = decode(request.sources.main_bytes());
            let drop_draft = "DELETE FROM drafts WHERE learner = ? AND exercise = ? AND text = ?";
            sql.execute(drop_draft, params![learner.id, request.exercise, text])?;
            Ok::<_, Refusal>(id)
        })?;
        self.wake_workers();
        Ok(id)
    }

    fn request(&self, learner: &Learner, work: Work) -> Result<Request, Refusal> {
        let (exercise, mut sources) = (self.exercise(&work.exercise)?, work.sources);
        if sources.files.values().map(|bytes| bytes.0.len()).sum::<usize>() > MAX_SOURCE_BYTES {
            return Err(Refusal::too_large());
        }
        // Under its usual name, `class grade` finds it in an export.
        let language = Language::of_file(&sources.main, &decode(sources.main_bytes()));
        let usual = format!("{}{}", split(&sources.main).0, exercise.file_name_in(language));
        if let Some(bytes) = sources.files.remove(&sources.main) {
            sources.files.insert(usual.clone(), bytes);
            sources.main = usual;
        }
        sources.validate().map_err(Refusal::bad)?;
        let theirs = work.scenario.or_else(|| scenario_named_in(sources.main_bytes()));
        let set = self.assignment.set_scenario(&learner.joined_as);
        let scenario = match set.or(work.scenario) {
            Some(seed) => seed,
            None => self.scenario(learner, exercise, Some(sources.main_bytes()))?,
        };
        if has_scenario(exercise) && set.is_some() && theirs.is_some_and(|it| it != scenario) {
            return Err(Refusal::bad(format!(
                "this class gives you another scenario than your workspace does: work in one made \
                 by `warpcamp init --seed {scenario}`"
            )));
        }
        let seeds = Seeds { secret: &self.secret, scenario };
        Ok(self.assignment.request(exercise, sources, seeds, &self.tools))
    }
}

fn insert(
    sql: &Transaction,
    learner: &Learner,
    request: &Request,
    key: &str,
) -> Result<i64, Refusal> {
    let now = Timestamp::now().as_second();
    require_room(sql, learner, now)?;
    let insert = "INSERT INTO submissions (learner, exercise, device, request_key, received)
                  VALUES (?, ?, ?, ?, ?)";
    sql.execute(insert, params![learner.id, request.exercise, request.device.name, key, now])?;
    let id = sql.last_insert_rowid();
    sql.execute("INSERT INTO requests VALUES (?, ?)", params![id, to_json(request)?])?;
    Ok(id)
}

fn require_room(sql: &Transaction, learner: &Learner, now: i64) -> Result<(), Refusal> {
    let query = "SELECT count(*) FILTER (WHERE state != 'done'),
                        count(*) FILTER (WHERE received > ?1 - 60), count(*)
                 FROM submissions WHERE learner = ?2";
    let (waiting, recent, all): (u32, u32, u32) =
        sql.query_row(query, [now, learner.id], |row| row.try_into())?;
    if waiting >= MAX_WAITING {
        Err(too_many(format!("you have {MAX_WAITING} submissions waiting: let one finish first")))
    } else if recent >= MAX_EACH_MINUTE {
        Err(too_many(format!("you may submit {MAX_EACH_MINUTE} times a minute: wait a little")))
    } else if all >= MAX_SUBMISSIONS {
        Err(too_many(format!("you have used all {MAX_SUBMISSIONS} of your submissions")))
    } else {
        Ok(())
    }
}
