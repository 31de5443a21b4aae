//! An exercise's page: the task, the editor and the result. `assets/workbench.js` works it.

use axum::response::Html;
use maud::{Markup, html};
use warpcamp_exercise::{Exercise, Handout};
use warpcamp_workspace::{book_page, duration};

use crate::book::Book;
use crate::desk::{Desk, Overview, Past, Sheet};
use crate::frame::{ago, verdict};
use crate::map::{achievements, status_mark};
use crate::markdown::{block, code_spans};
use crate::reply::Refusal;

/// A longer handout is shown in part, and can be downloaded.
const MAX_HANDOUT_LINES: usize = 400;

pub fn page(desk: &dyn Desk, book: &dyn Book, name: &str) -> Result<Html<String>, Refusal> {
    let exercise = desk.exercise(name)?;
    let sheet = desk.sheet(exercise)?;
    let overview = desk.overview()?;
    let has_guide = book.lab_title(exercise.lab).is_some();
    let setup = serde_json::json!({
        "exercise": exercise.name,
        "file": sheet.file_name(),
        "text": desk.read(exercise)?,
        "seed": sheet.seed.to_string(),
        "latestCheck": sheet.latest_check,
        "isReadOnly": sheet.is_read_only,
        "isEditedElsewhere": sheet.is_edited_elsewhere,
    });
    let content = html! {
        div #workbench data-setup=(setup) data-pane="task" {
            section.pane #task aria-label="The task" tabindex="0" {
                (task(exercise, &sheet, &overview, has_guide))
            }
            section.pane #code aria-label="Your file" { (editor(&sheet)) }
            section.pane #outcome aria-label="The result" { (outcome(&sheet)) }
            nav.panes aria-label="Panes" {
                @for (pane, text) in [("task", "Task"), ("code", "Code"), ("outcome", "Result")] {
                    button type="button" data-show=(pane) aria-pressed=(pane == "task") { (text) }
                }
            }
        }
        dialog #confirm-reset {
            form method="dialog" {
                h2 { "Put the starter back?" }
                p { "Your version is kept, and you can restore it from History." }
                div.actions {
                    button value="" autofocus { "Cancel" }
                    button.primary value="yes" { "Reset" }
                }
            }
        }
    };
    let title = format!("{}: {}", exercise.name, exercise.title);
    Ok(desk.frame().document(&title, "workbench", Some("workbench.js"), content))
}

fn task(exercise: &Exercise, sheet: &Sheet, overview: &Overview, has_guide: bool) -> Markup {
    let name = exercise.name;
    let is_offered = |needed: &&&str| overview.exercises.iter().any(|one| one.name == **needed);
    let needs: Vec<_> = exercise.needs.iter().filter(is_offered).collect();
    html! {
        p.eyebrow {
            code { (name) }
            span { (duration(exercise.minutes)) }
            @if has_guide { span { @if exercise.is_core { "core" } @else { "elective" } } }
        }
        h1 { (code_spans(exercise.title)) }
        p #standing { (standing(exercise, overview)) }
        @for notice in &sheet.notices { p.notice { (notice) } }
        div.prose {
            (block(&warpcamp_workspace::task(exercise, sheet.seed)))
            @if !needs.is_empty() {
                p {
                    "It builds on "
                    @for (index, needed) in needs.iter().enumerate() {
                        @if index > 0 { ", " }
                        a href={ "/exercises/" (needed) } { code { (needed) } }
                    }
                    "."
                }
            }
        }
        (handouts(name, &exercise.handouts(sheet.seed)))
        (hints(exercise, sheet.hints_taken))
        ul.links {
            @if has_guide {
                li { a #guide href={ "/book/" (book_page(exercise)) } { "Its guide in the book" } }
            }
            @for (text, address) in &sheet.links { li { a href=(address) { (text) } } }
            li { a href={ "/exercises/" (name) "/starter" } { "Download the starter" } }
        }
    }
}

pub fn standing(exercise: &Exercise, overview: &Overview) -> Markup {
    let status = overview.status(exercise);
    html! {
        @if status == crate::Status::Passed { span.passed { (status_mark(status)) "Passed" } }
        @if let Some(standing) = overview.standings.get(exercise.name) { (achievements(standing)) }
    }
}

fn handouts(exercise: &str, handouts: &[Handout]) -> Markup {
    html! {
        @if !handouts.is_empty() { h2 { "Files to read" } }
        @for Handout { name, text } in handouts {
            @let lines: Vec<_> = text.lines().collect();
            @let shown = &lines[..lines.len().min(MAX_HANDOUT_LINES)];
            details.fold.handout {
                summary { code { (name) } }
                pre tabindex="0" { (shown.join("\n")) }
                p {
                    @if shown.len() < lines.len() {
                        "These are the first " (shown.len()) " of " (lines.len()) " lines. "
                    }
                    a href={ "/exercises/" (exercise) "/files/" (name) } target="_blank" {
                        "Open it in a tab"
                    }
                }
            }
        }
    }
}

/// The style sheet shows each only once the one before it has been taken.
fn hints(exercise: &Exercise, taken: usize) -> Markup {
    let hints: Vec<_> = exercise.hints.iter().filter(|hint| !hint.is_empty()).collect();
    html! {
        @if !hints.is_empty() {
            h2 { "Hints" }
            div #hints {
                @for (level, hint) in (1..).zip(&hints) {
                    details.fold.taken[level <= taken] data-level=(level) {
                        summary { "Hint " (level) " of " (hints.len()) }
                        div.prose { (block(hint)) }
                    }
                }
            }
        }
    }
}

fn editor(sheet: &Sheet) -> Markup {
    html! {
        div.toolbar {
            button.quiet #widen type="button" aria-pressed="false" aria-label="Hide the task"
                title="Hide the task" {}
            code.path title=(sheet.path) { (sheet.file_name()) }
            span #saving {}
            @if !sheet.is_read_only {
                button.quiet #reset type="button" { "Reset" }
                button.primary #check type="button" aria-keyshortcuts="Control+Enter Meta+Enter" {
                    "Check" kbd { "Ctrl ↵" }
                }
            }
        }
        div.banner #conflict role="alert" hidden {
            p {
                strong { "This file has changed elsewhere," }
                " while you had edits here. The version that you do not keep goes to History."
            }
            div.actions {
                button #keep-mine type="button" { "Keep mine" }
                button #take-theirs type="button" { "Take the other" }
            }
        }
        p.banner #trouble role="alert" hidden {}
        div #editor { noscript { p.empty { "The editor needs JavaScript." } } }
    }
}

fn outcome(sheet: &Sheet) -> Markup {
    html! {
        div.toolbar.tabs {
            button type="button" data-tab="result" aria-pressed="true" { "Result" }
            button type="button" data-tab="history" aria-pressed="false" { "History" }
        }
        p #waiting role="status" {}
        div.tab #result tabindex="0" {
            div.empty {
                @if sheet.is_read_only {
                    p { "This is the page as a learner first sees it. Join as one to check work." }
                } @else {
                    p { strong { "Nothing is checked yet." } }
                    p { "Press " kbd { "Ctrl ↵" } " to check your file." }
                    p { "In the editor, " kbd { "Esc" } " then " kbd { "Tab" } " moves on." }
                }
            }
        }
        div.tab #history hidden {
            div #attempts {}
            div #set-aside {}
            (sheet.appendix)
        }
    }
}

pub fn history(attempts: &[Past]) -> Markup {
    html! {
        @if attempts.is_empty() { p.empty { "Each version that you check is kept here." } }
        ol.versions {
            @for attempt in attempts.iter().rev() {
                li {
                    div {
                        @if let Some(address) = &attempt.report {
                            a href=(address) { (verdict(&attempt.verdict)) }
                        } @else {
                            (verdict(&attempt.verdict))
                        }
                        " " (ago(attempt.at))
                        small { (attempt.details.join(" · ")) }
                    }
                    button type="button" data-attempt=(attempt.id) { "Restore" }
                }
            }
        }
    }
}
