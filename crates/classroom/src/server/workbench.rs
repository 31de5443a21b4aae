//! The room as the workbench's server. A learner's file is their draft if they have one, or else
//! what they last submitted, or else the starter.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::HeaderMap;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use warpcamp_exercise::{Exercise, Language};
use warpcamp_text::decode;
use warpcamp_web::frame::Frame;
use warpcamp_web::listing::{Printed, Script};
use warpcamp_web::{
    Book, Desk, Edit, Finished, Job, Overview, Past, Refusal, Server, Sheet, Standing, Status,
};

use super::access::{Visitor, unknown_token};
use super::attempts::{Attempt, Of, histories, ranking};
use super::database::Learner;
use super::{Room, pages};
use crate::check::Outcome;
use crate::intake::Student;
use crate::protocol::{QuizAnswer, Ticket, Work};
use crate::sources::Sources;
use crate::table::number;

/// A member of the room. The instructor has no files.
struct Member {
    room: Arc<Room>,
    visitor: Visitor,
}

impl Server for Room {
    fn desk(self: Arc<Self>, headers: &HeaderMap) -> Result<Box<dyn Desk>, Refusal> {
        match self.visitor(headers)? {
            Visitor::Stranger => Err(unknown_token()),
            visitor => Ok(Box::new(Member { room: self, visitor })),
        }
    }

    fn book(&self) -> &dyn Book {
        &*self.presenter.book
    }
}

impl Room {
    pub(super) fn draft(
        &self,
        learner: &Learner,
        exercise: &Exercise,
    ) -> Result<Option<String>, Refusal> {
        let query = "SELECT text FROM drafts WHERE learner = ? AND exercise = ?";
        Ok(self.database.rows(query, params![learner.id, exercise.name], |row| row.get(0))?.pop())
    }

    pub(super) fn file(&self, learner: &Learner, exercise: &Exercise) -> Result<String, Refusal> {
        if let Some(draft) = self.draft(learner, exercise)? {
            return Ok(draft);
        }
        Ok(match self.last_request(learner, exercise)? {
            Some(last) => decode(last.sources.main_bytes()),
            None => exercise.starter(self.scenario(learner, exercise, None)?),
        })
    }

    /// Submits `main`. The headers that it includes come from `files`, or from the last submission.
    pub(super) fn submit_from_page(
        &self,
        learner: &Learner,
        exercise: &Exercise,
        main: Vec<u8>,
        files: &BTreeMap<String, Vec<u8>>,
    ) -> Result<i64, Refusal> {
        let earlier = self.last_request(learner, exercise)?.map(|request| request.sources.files);
        let earlier = earlier.unwrap_or_default();
        let header = |name: &str| files.get(name).or_else(|| Some(&earlier.get(name)?.0)).cloned();
        let name = exercise.file_name_in(Language::of_text(&decode(&main)));
        let sources = Sources::gather(&name, main, header);
        self.submit(learner, Work { exercise: exercise.name.into(), sources, scenario: None })
    }

    pub(super) fn job(&self, ticket: Ticket) -> Result<Job<Finished>, Refusal> {
        let result = match (ticket.outcome, ticket.place) {
            (None, Some(place)) => return Ok(Job::Queued { place }),
            (None, None) => return Ok(Job::Running { doing: None }),
            (Some(Outcome::Held(reason)), _) => {
                let meaning = "this does not count against you; tell your instructor";
                Finished::without_verdict(&ticket.exercise, "held", meaning, &reason)
            }
            (Some(Outcome::Report(report)), _) => {
                let submission = self.database.request(ticket.id)?.sources.submission(None);
                Finished::new(&report, &submission, (self.presenter.panel)(&report, &submission))
            }
        };
        Ok(Job::Done { result })
    }

    /// An assignment that sets no exercises is practice, and shows no points.
    fn has_points(&self) -> bool {
        !self.assignment.exercises.is_empty()
    }
}

impl Member {
    fn learner(&self) -> Option<&Learner> {
        match &self.visitor {
            Visitor::Learner(learner) => Some(learner),
            Visitor::Instructor | Visitor::Stranger => None,
        }
    }

    fn require_learner(&self) -> Result<&Learner, Refusal> {
        self.learner().ok_or_else(|| Refusal::bad("only a learner hands work in"))
    }

    /// With the points earned. `history` is that of their attempts that have a result.
    fn standing(
        &self,
        exercise: &Exercise,
        history: &[&Attempt],
    ) -> Result<(Standing, f64), Refusal> {
        let room = &self.room;
        let maximum = room.assignment.points(exercise);
        let scored: Vec<_> = history.iter().copied().filter(|one| !one.is_held).collect();
        let best = (!scored.is_empty()).then(|| room.marker().best(&scored)).transpose()?;
        let earned = best.as_ref().and_then(|best| best.points(maximum));
        let points = match earned {
            Some(earned) => format!("{} of {} points", number(earned), number(maximum)),
            None => format!("{} points", number(maximum)),
        };
        let status = if history.iter().any(|attempt| attempt.is_passed()) {
            Status::Passed
        } else if history.is_empty() {
            Status::Todo
        } else {
            Status::Started
        };
        let attempts: Vec<_> = history.iter().copied().cloned().collect();
        let fastest = ranking(&attempts, &room.assignment.device.name).pop();
        let score = fastest.and_then(|fastest| fastest.score.as_ref());
        let earning = best.filter(|best| best.credit > Some(0.0));
        let standing = Standing {
            status,
            score: score.map(|score| format!("{} {}", score.text, score.basis)),
            points: room.has_points().then_some(points),
            penalty: earning.and_then(|best| best.lateness.describe()),
        };
        Ok((standing, earned.unwrap_or(0.0)))
    }

    fn is_called(&self, key: &str) -> bool {
        self.learner().is_some_and(|learner| Student::new(&learner.name).is_called(key))
    }

    /// When the work is due, and what lateness costs.
    fn deadline(&self) -> Vec<(&'static str, String)> {
        let Some(deadline) = &self.room.assignment.deadline else { return Vec::new() };
        let mut facts = vec![("Due", self.room.date(deadline.due(|key| self.is_called(key))))];
        if deadline.penalty_per_day > 0.0 {
            let mut cost = format!("{}% a day", number(100.0 * deadline.penalty_per_day));
            if !deadline.grace.is_zero() {
                cost += &format!(", after {} min of grace", deadline.grace.as_mins());
            }
            facts.push(("Late work loses", cost));
        }
        facts
    }

    fn notices(&self) -> Vec<String> {
        let Some(deadline) = &self.room.assignment.deadline else { return Vec::new() };
        let facts = self.deadline().into_iter().map(|(name, text)| format!("{name} {text}."));
        let late = deadline.lateness(Timestamp::now(), |key| self.is_called(key)).describe();
        let now = late.map(|late| format!("New work is {late}."));
        vec![facts.chain(now).collect::<Vec<_>>().join(" ")]
    }
}

impl Desk for Member {
    fn frame(&self) -> Frame {
        self.room.frame(&self.visitor)
    }

    fn overview(&self) -> Result<Overview, Refusal> {
        let Room { assignment, database, .. } = &*self.room;
        let attempts = self.learner().map(|learner| database.attempts(Of::Learner(learner.id)));
        let mut attempts = attempts.transpose()?.unwrap_or_default();
        let latest = attempts.last().map(|attempt| attempt.exercise.clone());
        attempts.retain(|attempt| attempt.is_done);
        let histories: BTreeMap<_, _> =
            histories(&attempts).map(|history| (history[0].exercise.as_str(), history)).collect();

        let exercises = assignment.offered();
        let mut standings = BTreeMap::new();
        let mut total = 0.0;
        for exercise in &exercises {
            let history = histories.get(exercise.name).map_or(&[][..], Vec::as_slice);
            let (standing, earned) = self.standing(exercise, history)?;
            standings.insert(exercise.name, standing);
            total += earned;
        }
        let mut facts = Vec::new();
        if self.room.has_points() {
            let maximum = exercises.iter().map(|exercise| assignment.points(exercise)).sum();
            facts.push(("Points", format!("{} of {}", number(total), number(maximum))));
        }
        facts.extend(self.deadline());
        facts.push(("Checked on", assignment.device.name.clone()));
        Ok(Overview { exercises, standings, latest, facts })
    }

    fn exercise(&self, name: &str) -> Result<&'static Exercise, Refusal> {
        self.room.exercise(name)
    }

    fn sheet(&self, exercise: &'static Exercise) -> Result<Sheet, Refusal> {
        let room = &self.room;
        let for_anybody = Sheet {
            seed: room.assignment.set_scenario("").unwrap_or(0),
            is_read_only: true,
            path: exercise.file_name(),
            notices: self.notices(),
            links: vec![("Leaderboard", format!("/exercises/{}/leaderboard", exercise.name))],
            ..Sheet::default()
        };
        let Some(learner) = self.learner() else { return Ok(for_anybody) };
        let draft = room.draft(learner, exercise)?;
        Ok(Sheet {
            seed: room.scenario(learner, exercise, draft.as_deref().map(str::as_bytes))?,
            is_read_only: false,
            latest_check: room.attempts_at(learner, exercise)?.last().map(|last| last.id),
            path: exercise.file_name_in(Language::of_text(&room.file(learner, exercise)?)),
            appendix: pages::upload_form(exercise),
            ..for_anybody
        })
    }

    fn read(&self, exercise: &'static Exercise) -> Result<String, Refusal> {
        match self.learner() {
            Some(learner) => self.room.file(learner, exercise),
            None => Ok(exercise.starter(self.sheet(exercise)?.seed)),
        }
    }

    fn save(&self, exercise: &'static Exercise, edit: &Edit) -> Result<String, Refusal> {
        let learner = self.require_learner()?;
        let before = self.room.file(learner, exercise)?;
        self.room.database.transact(|sql| {
            // Another tab may have saved since `before` was read.
            let query = "SELECT text FROM drafts WHERE learner = ? AND exercise = ?";
            let draft = sql.query_row(query, params![learner.id, exercise.name], |row| row.get(0));
            let current = draft.optional()?.unwrap_or(before);
            if current != edit.base || current == edit.text {
                return Ok(current);
            }
            let replace = "INSERT OR REPLACE INTO drafts VALUES (?, ?, ?)";
            sql.execute(replace, params![learner.id, exercise.name, edit.text])?;
            Ok(edit.text.clone())
        })
    }

    fn start_check(&self, exercise: &'static Exercise, text: &str) -> Result<i64, Refusal> {
        self.room.submit_from_page(self.require_learner()?, exercise, text.into(), &BTreeMap::new())
    }

    fn check(&self, id: i64) -> Result<Job<Finished>, Refusal> {
        self.room.job(self.room.ticket_for(&self.visitor, id)?)
    }

    fn history(&self, exercise: &'static Exercise) -> Result<Vec<Past>, Refusal> {
        let Some(learner) = self.learner() else { return Ok(Vec::new()) };
        let describe = |attempt: &Attempt| {
            let score = attempt.score.iter().map(|score| format!("{} {}", score.text, score.basis));
            let late = self.room.marker().mark(attempt)?.lateness.describe();
            Ok(Past {
                id: attempt.id,
                at: attempt.received,
                verdict: attempt.verdict.clone(),
                details: score.chain(late).collect(),
                report: Some(format!("/submissions/{}", attempt.id)),
            })
        };
        self.room.attempts_at(learner, exercise)?.iter().map(describe).collect()
    }

    fn attempt(&self, exercise: &'static Exercise, id: i64) -> Result<String, Refusal> {
        if self.room.ticket_for(&self.visitor, id)?.exercise != exercise.name {
            return Err(Refusal::not_found());
        }
        Ok(decode(self.room.database.request(id)?.sources.main_bytes()))
    }

    /// A room keeps no record of hints.
    fn take_hint(&self, _: &'static Exercise, _: usize) -> Result<(), Refusal> {
        Ok(())
    }

    fn record_answer(&self, question: &str, module: &str, is_correct: bool) -> Result<(), Refusal> {
        let Some(learner) = self.learner() else { return Ok(()) };
        let answer = QuizAnswer { question: question.into(), module: module.into(), is_correct };
        Ok(self.room.database.add_answer(learner.id, &answer)?)
    }

    fn start_run(&self, script: Script) -> Result<i64, Refusal> {
        let id = self.room.database.add_run(self.learner().map(|learner| learner.id), &script)?;
        self.room.wake_workers();
        Ok(id)
    }

    fn run(&self, id: i64) -> Result<Job<Printed>, Refusal> {
        Ok(self.room.database.run(self.learner().map(|learner| learner.id), id)?)
    }
}
