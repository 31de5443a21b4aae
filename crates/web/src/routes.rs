//! The workbench's pages, and the calls under `/desk` that their scripts make.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Path};
use axum::http::header::CONTENT_DISPOSITION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use crate::book::{self, Book};
use crate::desk::{Desk, Edit, Job, Server};
use crate::reply::{Refusal, blocking, header_text};
use crate::result::Finished;
use crate::{assets, workbench};

pub const MAX_SOURCE_BYTES: usize = 256 << 10;
/// An edit holds the file twice, and JSON's escapes add to it.
const MAX_BODY_BYTES: usize = 6 * MAX_SOURCE_BYTES;

pub(crate) type Answer<T> = Result<Json<T>, Refusal>;

/// Whoever sent a request.
pub(crate) struct Caller {
    pub server: Arc<dyn Server>,
    pub headers: HeaderMap,
}

#[derive(Serialize, Deserialize)]
struct Text {
    text: String,
}

#[derive(Serialize)]
pub(crate) struct Started {
    pub id: i64,
}

/// The home page is the server's own to route, to [`crate::map::page`].
pub fn routes(server: Arc<dyn Server>) -> Router {
    let calls = Router::new()
        .route("/exercises/{name}/file", get(read).put(save))
        .route("/exercises/{name}/sheet", get(scenario))
        .route("/exercises/{name}/checks", post(start_check))
        .route("/exercises/{name}/history", get(history))
        .route("/exercises/{name}/attempts/{id}", get(attempt))
        .route("/exercises/{name}/hints/{level}", post(take_hint))
        .route("/checks/{id}", get(check))
        .merge(book::calls())
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
    Router::new()
        .route("/assets/{digest}/{*name}", get(assets::serve))
        .route("/favicon.ico", get(async || Redirect::to(&assets::address("icon.svg"))))
        .route("/exercises/{name}", get(page))
        .route("/exercises/{name}/starter", get(starter))
        .route("/exercises/{name}/files/{file}", get(handout))
        .merge(book::pages())
        .nest("/desk", calls)
        .with_state(server)
}

impl FromRequestParts<Arc<dyn Server>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(
        parts: &mut Parts,
        server: &Arc<dyn Server>,
    ) -> Result<Self, Refusal> {
        Ok(Self { server: server.clone(), headers: parts.headers.clone() })
    }
}

impl Caller {
    /// A page names whom it was made for, since somebody else may have signed in since.
    pub async fn at_desk<T: Send + 'static>(
        self,
        work: impl FnOnce(&dyn Desk, &dyn Book) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        blocking(move || {
            let desk = self.server.clone().desk(&self.headers)?;
            let owner = header_text(&self.headers, "x-owner");
            if !owner.is_empty() && owner != desk.frame().owner {
                let message = "this page was opened for another learner or workspace: reload it";
                return Err(Refusal::new(StatusCode::CONFLICT, message));
            }
            work(&*desk, self.server.book())
        })
        .await
    }
}

pub(crate) fn require_small(text: &str) -> Result<(), Refusal> {
    if text.len() > MAX_SOURCE_BYTES { Err(Refusal::too_large()) } else { Ok(()) }
}

async fn page(caller: Caller, Path(name): Path<String>) -> Result<Html<String>, Refusal> {
    caller.at_desk(move |desk, book| workbench::page(desk, book, &name)).await
}

async fn starter(caller: Caller, Path(name): Path<String>) -> Result<impl IntoResponse, Refusal> {
    let download = move |desk: &dyn Desk, _: &dyn Book| {
        let exercise = desk.exercise(&name)?;
        let disposition = format!("attachment; filename=\"{}\"", exercise.file_name());
        Ok(([(CONTENT_DISPOSITION, disposition)], exercise.starter(desk.sheet(exercise)?.seed)))
    };
    caller.at_desk(download).await
}

async fn handout(
    caller: Caller,
    Path((name, file)): Path<(String, String)>,
) -> Result<String, Refusal> {
    let find = move |desk: &dyn Desk, _: &dyn Book| {
        let exercise = desk.exercise(&name)?;
        let mut handouts = exercise.handouts(desk.sheet(exercise)?.seed).into_iter();
        Ok(handouts.find(|handout| handout.name == file).ok_or_else(Refusal::not_found)?.text)
    };
    caller.at_desk(find).await
}

async fn read(caller: Caller, Path(name): Path<String>) -> Answer<Text> {
    let text = caller.at_desk(move |desk, _| desk.read(desk.exercise(&name)?)).await?;
    Ok(Json(Text { text }))
}

async fn save(caller: Caller, Path(name): Path<String>, Json(edit): Json<Edit>) -> Answer<Text> {
    require_small(&edit.text)?;
    let text = caller.at_desk(move |desk, _| desk.save(desk.exercise(&name)?, &edit)).await?;
    Ok(Json(Text { text }))
}

/// The seed is text, since JavaScript's numbers would round it.
async fn scenario(caller: Caller, Path(name): Path<String>) -> Answer<serde_json::Value> {
    let describe = move |desk: &dyn Desk, _: &dyn Book| {
        let exercise = desk.exercise(&name)?;
        let sheet = desk.sheet(exercise)?;
        Ok(Json(serde_json::json!({
            "seed": sheet.seed.to_string(),
            "file": sheet.file_name(),
            "starter": exercise.starter(sheet.seed),
        })))
    };
    caller.at_desk(describe).await
}

async fn start_check(
    caller: Caller,
    Path(name): Path<String>,
    Json(Text { text }): Json<Text>,
) -> Answer<Started> {
    let id = caller.at_desk(move |desk, _| desk.start_check(desk.exercise(&name)?, &text)).await?;
    Ok(Json(Started { id }))
}

async fn check(caller: Caller, Path(id): Path<i64>) -> Answer<Job<Finished>> {
    let describe = move |desk: &dyn Desk, _: &dyn Book| {
        desk.check(id)?.try_map(|finished| {
            let exercise = desk.exercise(&finished.exercise)?;
            Ok(finished.with_standing(exercise, &desk.overview()?))
        })
    };
    caller.at_desk(describe).await.map(Json)
}

/// As HTML, in a JSON string.
async fn history(caller: Caller, Path(name): Path<String>) -> Answer<String> {
    let attempts = caller.at_desk(move |desk, _| desk.history(desk.exercise(&name)?)).await?;
    Ok(Json(workbench::history(&attempts).into_string()))
}

async fn attempt(caller: Caller, Path((name, id)): Path<(String, i64)>) -> Answer<Text> {
    let text = caller.at_desk(move |desk, _| desk.attempt(desk.exercise(&name)?, id)).await?;
    Ok(Json(Text { text }))
}

async fn take_hint(caller: Caller, Path((name, level)): Path<(String, usize)>) -> Answer<()> {
    let take = move |desk: &dyn Desk, _: &dyn Book| {
        let exercise = desk.exercise(&name)?;
        if !(1..=exercise.hints.len()).contains(&level) {
            return Err(Refusal::not_found());
        }
        desk.take_hint(exercise, level)
    };
    caller.at_desk(take).await.map(Json)
}
