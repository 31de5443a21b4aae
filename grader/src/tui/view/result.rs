//! What the last check found, the most pressing first.

use warpcamp_exercise::{
    Finding, Kind, Location, Performance, Report, Severity, Submission, Verdict,
};
use warpcamp_workspace::Score;

use crate::learner::{Checked, Session};
use crate::render::{finding::text_of, performance, printed_cut, word};
use crate::tui::text::{Page, THICK, bar, code, piece, prose};
use crate::tui::theme::{self, ACCENT, BAD, BOLD, MUTED, NEAR, PLAIN};

pub fn write(page: &mut Page, session: &Session) {
    let Checked { report, submission, saved, .. } = match &session.outcome {
        Some(Ok(checked)) => checked,
        Some(Err(reason)) => {
            return reason.lines().for_each(|line| page.wrap(Vec::new(), prose(line, PLAIN)));
        }
        None => return page.say("No check has ended yet.", MUTED),
    };
    let device = match report.device.as_str() {
        "" => String::new(),
        label => format!(" on {label} ({})", report.gpu),
    };
    let age = if session.doing.is_some() { "The check before: " } else { "" };
    let before = score_before(session, report).map(|share| format!("; was {:.1}%", 100.0 * share));
    let (name, seed, before) = (&submission.name, report.seed, before.unwrap_or_default());
    page.say(&format!("{age}{name}{device}, seed {seed}{before}"), MUTED);
    gauge(page, report);
    report.findings.iter().for_each(|one| finding(page, one, submission));
    for drawing in &report.drawings {
        page.gap();
        page.say(&drawing.title, BOLD);
        drawing.lines.iter().for_each(|line| page.row(vec![piece(line, PLAIN)]));
    }
    let facts = report.facts.iter().map(|fact| (fact.name.as_str(), fact.text.clone()));
    let figures = report.performance.iter().flat_map(|figures| performance::rows(report, figures));
    // The row with no name is the gauge.
    table(page, facts.chain(figures.filter(|(name, _)| !name.is_empty())).collect());
    if !report.printed.is_empty() {
        page.gap();
        page.say(&format!("The {} printed:", session.exercise.kind()), BOLD);
        for line in report.printed.lines() {
            page.wrap(vec![piece("│ ", MUTED)], vec![piece(line, PLAIN)]);
        }
        printed_cut(report, 0).iter().for_each(|cut| page.say(cut, MUTED));
    }
    if let Some(saved) = saved {
        page.gap();
        page.say(saved, MUTED);
    }
}

/// Of the last attempt before this one that was timed on the same device.
fn score_before(session: &Session, report: &Report) -> Option<f64> {
    let attempts = session.progress.attempts(&report.exercise).map(|(_, tried)| tried);
    let timed = attempts.filter(|tried| tried.device == report.device);
    let mut scores: Vec<_> = timed.filter_map(|tried| tried.score.as_ref()).collect();
    let now = Score::of(report)?;
    scores.pop_if(|last| **last == now);
    Some(scores.last()?.share)
}

fn gauge(page: &mut Page, report: &Report) {
    let (name, share, basis, target) = match (&report.performance, &report.timeline) {
        (Some(figures @ Performance { utilisation, basis, target, .. }), _) => {
            (figures.score_name(), *utilisation, basis, Some(*target))
        }
        (None, Some(timeline)) => ("busy", timeline.busy, &timeline.basis, None),
        (None, None) => return,
    };
    let style = match report.verdict {
        Verdict::Passed | Verdict::TooSlow => theme::of_verdict(report.verdict).1,
        _ => MUTED,
    };
    let (head, score) = (format!("{name}  "), format!("  {:.1}%", 100.0 * share));
    let cells = page.width.saturating_sub(head.len() + 20).max(4);
    let mut row = vec![piece(&head, BOLD)];
    row.extend(bar(share, cells, THICK, style));
    row.extend([piece(score, style.patch(BOLD)), piece(format!(" {}", word(basis)), PLAIN)]);
    page.gap();
    page.row(row);
    if let Some(target) = target {
        let column = head.len() + ((target * cells as f64).round() as usize).min(cells - 1);
        let label = format!("target: above {}%", (1000.0 * target).round() / 10.0);
        let text = match column + label.len() + 2 <= page.width {
            true => format!("{:column$}▲ {label}", ""),
            false => format!("{:>column$}▲", label + " "),
        };
        page.row(vec![piece(text, PLAIN)]);
    }
}

fn finding(page: &mut Page, finding: &Finding, submission: &Submission) {
    let style = if finding.severity == Severity::Error { BAD } else { NEAR };
    let head = format!("{}[{}]: ", word(finding.severity), word(finding.kind));
    page.gap();
    let mut head = Some(piece(head, style.patch(BOLD)));
    for line in finding.message.lines() {
        page.wrap(Vec::new(), head.take().into_iter().chain(prose(line, BOLD)).collect());
    }
    let mut shown = None;
    for place in &finding.locations {
        if shown.replace(&place.location) != Some(&place.location) {
            // A compiler notices a missing `;` only on the next line.
            quote(page, &place.location, submission, finding.kind == Kind::Compile);
        }
        if !place.label.is_empty() {
            page.wrap(vec![piece("     ╰ ", style)], vec![piece(&place.label, style)]);
        }
    }
    if let Some(help) = &finding.help {
        page.wrap(vec![piece("help:  ", MUTED)], prose(&help.replace('\n', " "), PLAIN));
    }
    if let Some(gain) = &finding.gain {
        page.wrap(vec![piece("gain:  ", MUTED)], prose(&gain.to_string(), PLAIN));
    }
}

fn quote(page: &mut Page, location: &Location, submission: &Submission, with_line_before: bool) {
    let (file, number) = (&location.file, location.line as usize);
    let text = text_of(file, submission).unwrap_or_default();
    let line = |number: usize| Some(text.lines().nth(number.checked_sub(1)?)?.trim());
    if *file != submission.name || line(number).is_none() {
        page.row(vec![piece(format!("       {file}:{number}"), ACCENT)]);
    }
    let Some(own) = line(number) else { return };
    if let Some(before) = line(number - 1).filter(|it| with_line_before && !it.is_empty()) {
        page.wrap(vec![piece(format!("{:4} │ ", number - 1), MUTED)], vec![piece(before, MUTED)]);
    }
    page.wrap(vec![piece(format!("{number:4} │ "), ACCENT)], code(own));
}

fn table(page: &mut Page, rows: Vec<(&str, String)>) {
    let Some(width) = rows.iter().map(|(name, _)| name.chars().count()).max() else { return };
    let width = width.min(page.width / 3);
    page.gap();
    for (name, text) in rows {
        let text = anstream::adapter::strip_str(&text).to_string();
        page.wrap(vec![piece(format!("{name:width$}  "), MUTED)], vec![piece(text, PLAIN)]);
    }
}
