//! The instructor's pages for each learner: their attempts, name and token, and their removal.

use std::sync::Arc;

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::extract::{Path, Query, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use warpcamp_web::Refusal;
use warpcamp_web::frame::{ago, table};
use warpcamp_web::markdown::code_spans;

use super::{Answer, link_to, link_to_learner, score};
use crate::secret;
use crate::server::Room;
use crate::server::access::{Instructor, Visitor};
use crate::server::attempts::{Of, histories};
use crate::server::database::Learner;

#[derive(Deserialize)]
pub struct Renaming {
    name: String,
}

#[derive(Deserialize)]
pub struct Renewal {
    nonce: Option<String>,
}

fn find(room: &Room, id: i64) -> Answer<Learner> {
    room.database.learner(id)?.ok_or_else(Refusal::not_found)
}

fn address(learner: &Learner, rest: &str) -> String {
    format!("/instructor/learners/{}{rest}", learner.id)
}

pub async fn list(State(room): State<Arc<Room>>, _: Instructor) -> Answer {
    let attempts = room.database.attempts(Of::All)?;
    let histories: Vec<_> = histories(&attempts).collect();
    let rows = room.database.learners()?.into_iter().map(|learner| {
        let own = || histories.iter().filter(|history| history[0].learner == learner.id);
        let passed = own().filter(|history| history.iter().any(|one| one.is_passed())).count();
        let last = own().flatten().map(|attempt| attempt.received).max();
        html! {
            td { (link_to_learner(learner.id, &learner.name)) }
            td { (passed) }
            td { (own().flatten().count()) }
            td { @if let Some(last) = last { (ago(last)) } }
            td { a href=(address(&learner, "/token")) { "Replace their token" } }
        }
    });
    let removed = room.database.removed_learners()?;
    let headings = ["Learner", "Passed", "Submissions", "Last one", "Lost token?"];
    let content = html! {
        (table("learners", &headings, rows, "Nobody has joined yet."))
        @if !removed.is_empty() {
            h2 { "Removed" }
            ul.links.inline #removed {
                @for learner in &removed { li { (link_to_learner(learner.id, &learner.name)) } }
            }
        }
    };
    Ok(room.frame(&Visitor::Instructor).page("Learners", content))
}

pub async fn one(State(room): State<Arc<Room>>, _: Instructor, Path(id): Path<i64>) -> Answer {
    let learner = find(&room, id)?;
    let attempts = room.database.attempts(Of::Learner(id))?;
    let rows = attempts.iter().rev().map(|attempt| {
        html! {
            td { (attempt.exercise) }
            td { (link_to(attempt)) }
            td { (score(attempt)) }
            td { (room.when(attempt.received)) }
            td.wraps { (code_spans(&attempt.gist)) }
        }
    });
    let headings = ["Exercise", "Verdict", "Score", "When", "First finding"];
    let content = html! {
        @if learner.is_removed { p.notice { "They have been removed from the class." } }
        div.actions {
            form.inline #rename method="post" action=(address(&learner, "/name")) {
                input name="name" value=(learner.name) required maxlength="60" aria-label="Name";
                button { @if learner.is_removed { "Take back, under this name" } @else { "Rename" } }
            }
            @if !learner.is_removed {
                a.button href=(address(&learner, "/token")) { "Replace their token…" }
                a.button #remove href=(address(&learner, "/remove")) { "Remove…" }
            }
        }
        h2 { "Attempts" }
        (table("attempts", &headings, rows, "None yet."))
    };
    Ok(room.frame(&Visitor::Instructor).page(&learner.name, content))
}

pub async fn rename(
    State(room): State<Arc<Room>>,
    _: Instructor,
    Path(id): Path<i64>,
    Form(Renaming { name }): Form<Renaming>,
) -> Answer<Redirect> {
    let learner = find(&room, id)?;
    room.rename(&learner, &name)?;
    Ok(Redirect::to(&address(&learner, "")))
}

/// A form that asks before it does anything.
fn confirmation(learner: &Learner, action: &str, button: &str, explanation: Markup) -> Markup {
    html! {
        form.card #confirm method="post" action=(address(learner, action)) {
            p { (explanation) }
            input type="hidden" name="nonce" value=(secret::token());
            div.actions {
                a.button href=(address(learner, "")) { "Cancel" }
                button.danger { (button) }
            }
        }
    }
}

/// With the nonce of their present token, it shows that token. Otherwise it offers a new one.
pub async fn token(
    State(room): State<Arc<Room>>,
    _: Instructor,
    Path(id): Path<i64>,
    Query(Renewal { nonce }): Query<Renewal>,
) -> Answer {
    let learner = find(&room, id)?;
    let token = room.replacement_token(&learner, nonce.as_deref());
    if room.database.learner_with(&token)?.is_some() {
        return Ok(token_page(&room, &learner, &token));
    }
    let explanation = html! {
        b { (learner.name) } " will be signed out everywhere, until you give them the new token."
    };
    let form = confirmation(&learner, "/token", "Replace their token", explanation);
    Ok(room.frame(&Visitor::Instructor).narrow_page("Replace this token?", form))
}

pub async fn renew_token(
    State(room): State<Arc<Room>>,
    _: Instructor,
    Path(id): Path<i64>,
    form: Result<Form<Renewal>, FormRejection>,
) -> Answer<Response> {
    let learner = find(&room, id)?;
    let nonce =
        form.ok().and_then(|form| form.0.nonce).map(|nonce| secret::digest([nonce.as_bytes()]));
    let token = room.replacement_token(&learner, nonce.as_deref());
    room.set_token(&learner, &token)?;
    Ok(match nonce {
        Some(nonce) => {
            Redirect::to(&address(&learner, &format!("/token?nonce={nonce}"))).into_response()
        }
        None => token_page(&room, &learner, &token).into_response(),
    })
}

fn token_page(room: &Room, learner: &Learner, token: &str) -> Html<String> {
    let content = html! {
        div.card {
            p { "Give this to " b { (learner.name) } ". Their old one has stopped working." }
            p { code.token #token { (token) } }
            div.actions { a.button href=(address(learner, "")) { "Done" } }
        }
    };
    room.frame(&Visitor::Instructor).narrow_page("A new token", content)
}

pub async fn removal(State(room): State<Arc<Room>>, _: Instructor, Path(id): Path<i64>) -> Answer {
    let learner = find(&room, id)?;
    let explanation = html! {
        b { (learner.name) } " will be signed out, and left out of the leaderboards, the grades and "
        "the export. Their work is kept, and you can take them back."
    };
    let form = confirmation(&learner, "/remove", "Remove them", explanation);
    Ok(room.frame(&Visitor::Instructor).narrow_page("Remove this learner?", form))
}

pub async fn remove(
    State(room): State<Arc<Room>>,
    _: Instructor,
    Path(id): Path<i64>,
) -> Answer<Redirect> {
    room.remove(&find(&room, id)?)?;
    Ok(Redirect::to("/instructor/learners"))
}
