//! A check that has ended, as the page gets it.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde::Serialize;
use warpcamp_exercise::{Exercise, Report, Severity, Submission, Verdict};
use warpcamp_text::decode;
use warpcamp_workspace::duration;

use crate::desk::Overview;
use crate::markdown::code_spans;

#[derive(Clone, Serialize)]
pub struct Finished {
    #[serde(skip)]
    pub(crate) exercise: String,
    #[serde(skip)]
    is_passed: bool,
    html: String,
    /// The HTML of the learner's standing in the exercise, after this check.
    standing: String,
    /// The file that was checked, to whose lines the marks and the heat refer.
    source: String,
    marks: Vec<Mark>,
    heat: Vec<Heat>,
}

/// A finding, on one of its lines.
#[derive(Clone, Serialize)]
struct Mark {
    line: u32,
    severity: Severity,
    message: String,
}

/// The predicted share of the time for which a line keeps its busiest unit at work.
#[derive(Clone, Serialize)]
struct Heat {
    line: u32,
    share: f64,
}

impl Finished {
    /// `panel` is the report as HTML.
    pub fn new(report: &Report, submission: &Submission, panel: Markup) -> Self {
        Self {
            exercise: report.exercise.clone(),
            is_passed: report.verdict == Verdict::Passed,
            html: panel.into_string(),
            standing: String::new(),
            source: decode(&submission.bytes),
            marks: marks(report, &submission.name),
            heat: heat(report, &submission.name),
        }
    }

    /// For a fault of the tool or the machine. `word` stands in the verdict's place.
    pub fn without_verdict(exercise: &str, word: &str, meaning: &str, reason: &str) -> Self {
        let panel = html! {
            header.headline #verdict data-verdict="held" { strong { (word) } span { (meaning) } }
            p.problem { (code_spans(reason)) }
        };
        Self {
            exercise: exercise.into(),
            is_passed: false,
            html: panel.into_string(),
            standing: String::new(),
            source: String::new(),
            marks: Vec::new(),
            heat: Vec::new(),
        }
    }

    pub fn panel(&self) -> Markup {
        maud::PreEscaped(self.html.clone())
    }

    /// Adds where the learner now stands and, after a pass, what comes next.
    pub(crate) fn with_standing(mut self, exercise: &Exercise, overview: &Overview) -> Self {
        self.standing = crate::workbench::standing(exercise, overview).into_string();
        if let Some(next) = overview.next_after(Some(exercise.name)).filter(|_| self.is_passed) {
            let link = html! {
                a.card.onward #next href={ "/exercises/" (next.name) } {
                    small { "Next" }
                    strong { (code_spans(next.title)) }
                    span { code { (next.name) } " · " (duration(next.minutes)) }
                }
            };
            self.html += &link.into_string();
        }
        self
    }
}

fn marks(report: &Report, file: &str) -> Vec<Mark> {
    let mut marks = Vec::new();
    for finding in &report.findings {
        for place in finding.locations.iter().filter(|place| place.location.file == file) {
            let gain = finding.gain.as_ref().map(|gain| gain.to_string());
            let parts =
                [&finding.message, &place.label].into_iter().chain(&finding.help).chain(&gain);
            let parts: Vec<_> = parts.map(String::as_str).filter(|it| !it.is_empty()).collect();
            marks.push(Mark {
                line: place.location.line,
                severity: finding.severity,
                message: parts.join("\n"),
            });
        }
    }
    marks
}

/// A line's share in each launch is weighted by that launch's share of the whole time.
fn heat(report: &Report, file: &str) -> Vec<Heat> {
    let total: f64 = report.kernels.iter().map(|kernel| kernel.seconds.0).sum();
    let mut shares = BTreeMap::<u32, f64>::new();
    for kernel in report.kernels.iter().filter(|_| total > 0.0) {
        for line in kernel.lines.iter().filter(|line| line.location.file == file) {
            *shares.entry(line.location.line).or_default() += line.share * kernel.seconds.0 / total;
        }
    }
    shares.into_iter().map(|(line, share)| Heat { line, share }).collect()
}
