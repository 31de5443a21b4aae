//! What a room adds to an exercise's page: uploads, and the leaderboard.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::multipart::MultipartError;
use axum::extract::{Multipart, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use warpcamp_exercise::Exercise;
use warpcamp_web::frame::{Frame, Live, ago, table, verdict};
use warpcamp_web::{Refusal, header_text};

use super::{Answer, score};
use crate::server::Room;
use crate::server::access::{Visitor, unknown_token};
use crate::server::attempts::{Of, ranking};
use crate::server::database::Learner;
use crate::sources::split;

pub fn upload_form(exercise: &Exercise) -> Markup {
    html! {
        form #upload method="post" action={ "/exercises/" (exercise.name) }
            enctype="multipart/form-data" {
            label {
                "Or hand in " code { (exercise.file_name()) } " and any headers of your own"
                @if let Some(name) = exercise.python_file_name() { ", or " code { (name) } }
                input type="file" name="files" multiple required;
            }
            button { "Upload and check" }
        }
    }
}

pub async fn upload(
    State(room): State<Arc<Room>>,
    learner: Learner,
    Path(name): Path<String>,
    mut form: Multipart,
) -> Answer<Redirect> {
    let exercise = room.exercise(&name)?;
    let usual = exercise.file_name();
    let unreadable = |error: MultipartError| match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::too_large(),
        _ => Refusal::bad(error.body_text()),
    };
    let mut text = None;
    let mut files = BTreeMap::new();
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        let file = field.file_name().map(|name| split(&name.replace('\\', "/")).1.to_owned());
        let bytes = field.bytes().await.map_err(unreadable)?.to_vec();
        match file {
            None => text = Some(bytes),
            // That is how a browser says that none was chosen.
            Some(name) if name.is_empty() => {}
            Some(name) => drop(files.insert(name, bytes)),
        }
    }
    let is_header = |name: &str| [".cuh", ".h", ".hpp"].iter().any(|end| name.ends_with(end));
    let mains: Vec<_> = files.iter().filter(|(name, _)| !is_header(name)).collect();
    let main = match (files.get(&usual), &mains[..], text) {
        (Some(bytes), ..) | (None, &[(_, bytes)], _) => bytes.clone(),
        (None, [], Some(text)) => text,
        (None, [], None) => room.file(&learner, exercise)?.into(),
        _ => return Err(Refusal::bad(format!("of these files, one must be called {usual}"))),
    };
    let id = room.submit_from_page(&learner, exercise, main, &files)?;
    Ok(Redirect::to(&format!("/submissions/{id}")))
}

pub async fn leaderboard(
    State(room): State<Arc<Room>>,
    visitor: Visitor,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Answer<Response> {
    if let Visitor::Stranger = visitor {
        return Err(unknown_token());
    }
    // A whole room may have this page open.
    let version = room.ranking_version.load(Ordering::Relaxed);
    if header_text(&headers, "x-version").parse() == Ok(version) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let attempts = room.database.attempts(Of::Exercise(room.exercise(&name)?.name))?;
    let device = &room.assignment.device.name;
    let rows = (1..).zip(ranking(&attempts, device)).map(|(rank, best)| {
        let is_own = matches!(&visitor, Visitor::Learner(learner) if learner.id == best.learner);
        html! {
            td { (rank) }
            td { (best.name) @if is_own { " " mark { "you" } } }
            td { (score(best)) }
            td { (verdict(&best.verdict)) }
            td { (ago(best.received)) }
        }
    });
    let headings = ["Rank", "Learner", "Score", "Verdict", "When"];
    let content = html! {
        p.lead {
            "Each learner's best right answer to "
            a href={ "/exercises/" (name) } { (name) } " on " code { (device) } "."
        }
        (table("leaderboard", &headings, rows, "Nobody has a right answer yet."))
    };
    let live = Some(Live { seconds: 5, version: Some(version) });
    let frame = Frame { live, ..room.frame(&visitor) };
    Ok(frame.page(&format!("Leaderboard: {name}"), content).into_response())
}
