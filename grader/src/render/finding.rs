//! A finding, with its source lines.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use warpcamp_diagnostics::Location;
use warpcamp_exercise::{Finding, Severity, Submission};
use warpcamp_toolchain::Source;

use super::word;

pub fn render(finding: &Finding, submission: &Submission) -> String {
    render_quoting(finding, |at| {
        let text = text_of(&at.file, submission)?;
        text.lines().nth((at.line as usize).checked_sub(1)?).map(String::from)
    })
}

/// `quote` gives the line at a location.
pub fn render_quoting(finding: &Finding, quote: impl Fn(&Location) -> Option<String>) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Advice => Level::WARNING.with_name("advice"),
    };
    let mut group = Group::with_title(level.primary_title(&finding.message).id(word(finding.kind)));
    let texts: Vec<_> = finding.locations.iter().map(|place| quote(&place.location)).collect();
    for (place, text) in finding.locations.iter().zip(&texts) {
        let (file, number) = (&place.location.file, place.location.line as usize);
        group = match text.as_deref() {
            Some(line) => {
                let annotation = AnnotationKind::Primary.span(code_in(line)).label(&place.label);
                group.element(
                    Snippet::source(line).line_start(number).path(file).annotation(annotation),
                )
            }
            None => group.element(Origin::path(file).line(number)),
        };
    }
    let group = group.elements(finding.help.iter().map(|help| Level::HELP.message(help)));
    let gain =
        finding.gain.iter().map(|gain| Level::NOTE.with_name("gain").message(gain.to_string()));
    let group = group.elements(gain);
    let page = finding.book.iter().map(|page| format!("warpcamp book --open {page}"));
    let group = group.elements(page.map(|command| Level::NOTE.with_name("book").message(command)));
    Renderer::styled().render(&[group])
}

pub fn text_of(file: &str, submission: &Submission) -> Option<String> {
    if submission.name == file {
        return Some(submission.source().ok()?.text);
    }
    let bytes = crate::files::read(&submission.folder.as_ref()?.join(file)).ok()?;
    Some(Source::decode(file, &bytes).ok()?.text)
}

/// The line without its indentation.
fn code_in(line: &str) -> Range<usize> {
    let start = line.len() - line.trim_start().len();
    start..start + line.trim().len()
}
