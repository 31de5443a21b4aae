//! A report as the workbench shows it, beside the editor. `crates/web/assets/report.css` styles it.

use maud::{Markup, html};
use warpcamp_exercise::{Annotation, Basis, Finding, Performance, Report, Submission};
use warpcamp_model::Gpu;
use warpcamp_web::markdown::code_spans;

use super::{drawing, machine_code, metrics, roofline, slowest_launches};
use crate::render::finding::text_of;
use crate::render::{kind, meaning, performance, printed_cut, word};

/// Without `gpu` there is no roofline.
pub fn panel(report: &Report, submission: &Submission, gpu: Option<&Gpu>) -> Markup {
    let verdict = word(report.verdict);
    let findings = |wants_errors: bool| {
        let chosen = report.findings.iter().filter(|one| one.is_error() == wants_errors);
        html! { @for one in chosen { (finding(one, submission, true)) } }
    };
    html! {
        header.headline #verdict data-verdict=(verdict) {
            strong { (verdict.replace('-', " ")) }
            span { (meaning(report, kind(report))) }
        }
        (findings(true))
        @if let Some(figures) = &report.performance {
            (gauge(figures.score_name(), figures.utilisation, figures.target, figures.basis))
        }
        @if let Some(timeline) = report.timeline {
            @if let Some(target) = timeline.target {
                (gauge("busy", timeline.busy, target, timeline.basis))
            }
        }
        (findings(false))
        @if !report.printed.is_empty() {
            h3 { "The " (kind(report)) " printed" }
            pre tabindex="0" { (report.printed) }
            @if let Some(cut) = printed_cut(report, 0) { p.origin { (code_spans(&cut)) } }
        }
        @for one in &report.drawings {
            @if !one.title.is_empty() { h3 { (one.title) } }
            div.output-map[report.case.is_some()] { (drawing::figure(one)) }
        }
        @if !report.facts.is_empty() {
            dl.rows {
                @for fact in &report.facts { dt { (fact.name) } dd { (code_spans(&fact.text)) } }
            }
        }
        @if let Some(figures) = &report.performance { (profile(report, figures, gpu)) }
        (machine_code::folds(&report.machine_code, submission))
        p.origin {
            @if !report.device.is_empty() { "On " (report.device) " (" (report.gpu) "), seed " }
            @else { "Seed " }
            (report.seed)
        }
    }
}

fn gauge(name: &str, share: f64, target: f64, basis: Basis) -> Markup {
    let percent = |share: f64| (100.0 * share).clamp(0.0, 100.0);
    let style = format!("--reached: {:.1}%; --target: {:.1}%", percent(share), percent(target));
    html! {
        div.gauge.met[share > target] style=(style) {
            p {
                strong { (format!("{:.1}%", 100.0 * share)) }
                span { (name) ", " b { (word(basis)) } }
                span.target { "target: above " ((1000.0 * target).round() / 10.0) "%" }
            }
            div.track aria-hidden="true" {}
        }
    }
}

/// `has_links` to the editor and the book, which a page that stands alone has not.
pub(super) fn finding(finding: &Finding, submission: &Submission, has_links: bool) -> Markup {
    let severity = word(finding.severity);
    // A report comes from a check that ran the learner's code.
    let is_path = |page: &&String| {
        page.chars().all(|c| c.is_ascii_alphanumeric() || "/.#-".contains(c))
            && !page.contains("..")
    };
    html! {
        article.finding data-severity=(severity) {
            p.kind { (severity) "[" (word(finding.kind)) "]" }
            p.message { (code_spans(&finding.message)) }
            @for place in &finding.locations { (quotation(place, submission, has_links)) }
            @if let Some(help) = &finding.help { p.help { b { "Help: " } (code_spans(help)) } }
            @if let Some(gain) = &finding.gain { p.help { b { "Gain: " } (code_spans(&gain.to_string())) } }
            @if let Some(page) = finding.book.as_ref().filter(is_path) {
                @if has_links {
                    p { a href={ "/book/" (page) } { "Read about it in the book" } }
                } @else {
                    p { b { "Book: " } code { "warpcamp book --open " (page) } }
                }
            }
        }
    }
}

fn quotation(
    Annotation { location, label }: &Annotation,
    submission: &Submission,
    has_links: bool,
) -> Markup {
    let text = text_of(&location.file, submission).unwrap_or_default();
    let line = (location.line as usize).checked_sub(1).and_then(|index| text.lines().nth(index));
    let is_in_editor = has_links && location.file == submission.name;
    html! {
        div.quotation {
            @if is_in_editor {
                button.line type="button" data-line=(location.line) { "line " (location.line) }
            } @else {
                span.line { (location.file) ":" (location.line) }
            }
            @if let Some(line) = line { code { (line.trim()) } }
            @if !label.is_empty() { span.label { (code_spans(label)) } }
        }
    }
}

fn profile(report: &Report, figures: &Performance, gpu: Option<&Gpu>) -> Markup {
    let mut rows = performance::rows(report, figures);
    // The row with no name is the terminal's gauge.
    rows.retain(|(name, _)| !name.is_empty());
    html! {
        dl.rows {
            @for (name, text) in rows {
                dt { (name) }
                dd { (anstream::adapter::strip_str(&text)) }
            }
        }
        @if let Some(gpu) = gpu {
            h3 { "Roofline" }
            (roofline::figure(report, figures, gpu))
        }
        @for kernel in slowest_launches(&report.kernels) {
            details.fold {
                summary { "The emulator's counters for " code { (kernel.name) } }
                (metrics(&kernel.metrics))
            }
        }
    }
}
