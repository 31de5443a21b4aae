//! Reports as HTML: one web page that needs no other file, and the workbench's panel.

mod access;
mod drawing;
mod machine_code;
mod panel;
mod roofline;

use std::collections::HashSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use warpcamp_exercise::{KernelReport, Report, Submission};
use warpcamp_launch::MachineCode;
use warpcamp_model::{Gpu, Metric};

pub use self::panel::panel;
use super::{finding, kind, origin, performance, printed_cut, verdict, word};

/// One run of a learner's own program.
pub struct ProgramRun {
    pub title: String,
    /// What the terminal shows of it.
    pub summary: String,
    pub kernels: Vec<KernelReport>,
    pub machine_code: Vec<MachineCode>,
}

/// `sweeps` are tables, as the terminal shows them.
pub fn page(sweeps: &[String], checks: &[(Report, Submission)], gpu: &Gpu) -> String {
    document(
        sweeps,
        html! { @for (report, submission) in checks { (section(report, submission, gpu)) } },
    )
}

/// `first` is the file from whose folder the program's others are named.
pub fn program_page(sweeps: &[String], runs: &[ProgramRun], first: &Submission) -> String {
    let sections = html! {
        @for run in runs {
            h1 { (run.title) }
            pre tabindex="0" { (plain(&run.summary)) }
            @for kernel in slowest_launches(&run.kernels) {
                h2 { "The roofline of " code { (kernel.name) } }
                (roofline::of_kernel(kernel))
            }
            (kernel_sections(&run.kernels, &run.machine_code, first))
        }
    };
    document(sweeps, sections)
}

fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn document(sweeps: &[String], sections: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "warpcamp report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                @for table in sweeps { h1 { "Sweep" } pre tabindex="0" { (plain(table)) } }
                (sections)
            }
        }
    };
    page.into_string()
}

fn section(report: &Report, submission: &Submission, gpu: &Gpu) -> Markup {
    let facts = [report.facts.clone(), performance::facts_of_one_size(report)].concat();
    html! {
        h1 { (report.exercise) }
        p { (origin(report, submission)) }
        p class={ "verdict " (word(report.verdict)) } { (plain(&verdict(report))) }
        @for one in &report.findings { (panel::finding(one, submission, false)) }
        @if !report.printed.is_empty() {
            h2 { "The " (kind(report)) " printed" }
            pre.printed tabindex="0" { (report.printed) (printed_cut(report, 0).unwrap_or_default()) }
        }
        @for drawing in &report.drawings {
            h2 { (drawing.title) }
            pre { (drawing.lines.join("\n")) }
        }
        @if !facts.is_empty() {
            table.rows { @for fact in &facts { tr { th { (fact.name) } td { (fact.text) } } } }
        }
        @if let Some(figures) = &report.performance {
            table.rows {
                @for (name, text) in performance::rows(report, figures) {
                    tr { th { (name) } td { (plain(&text)) } }
                }
            }
            h2 { "Roofline" }
            (roofline::figure(report, figures, gpu))
        }
        (kernel_sections(&report.kernels, &report.machine_code, submission))
    }
}

fn kernel_sections(
    kernels: &[KernelReport],
    code: &[MachineCode],
    submission: &Submission,
) -> Markup {
    html! {
        @for kernel in slowest_launches(kernels) {
            h2 { "The source of " code { (kernel.name) } }
            (source(kernel, submission))
            @if let Some((location, example)) = &kernel.worst_access {
                h2 { "One warp's access at " (location.file) ":" (location.line) }
                (access::figure(example))
            }
            h2 { "Counters" }
            p {
                "From the emulator. Occupancy (" code { "sm__maximum_warps_per_active_cycle_pct" } ") is "
                (format!("{:.0}%", 100.0 * kernel.occupancy)) ", limited by " (word(kernel.occupancy_limit).replace('-', " ")) "."
            }
            (metrics(&kernel.metrics))
        }
        @if !code.is_empty() {
            h2 { "Machine code" }
            (machine_code::folds(code, submission))
        }
    }
}

/// One for each kernel, the slowest first.
fn slowest_launches(kernels: &[KernelReport]) -> Vec<&KernelReport> {
    let mut launches = Vec::from_iter(kernels);
    let mut seen = HashSet::new();
    launches.sort_by(|a, b| b.seconds.0.total_cmp(&a.seconds.0));
    launches.retain(|launch| seen.insert(&launch.name));
    launches
}

fn source(kernel: &KernelReport, submission: &Submission) -> Markup {
    let mut files: Vec<_> = kernel.lines.iter().map(|line| &line.location.file).collect();
    files.dedup();
    html! {
        p { "The bar is the predicted share of the time for which a line keeps its busiest unit at work. Open a line for its counters." }
        @for file in files {
            h3 { (file) }
            div.source {
                @for (number, text) in (1u32..).zip(finding::text_of(file, submission).unwrap_or_default().lines()) {
                    @match kernel.lines.iter().find(|line| line.location.file == *file && line.location.line == number) {
                        Some(line) => details {
                            summary { (source_line(number, text, Some(100.0 * line.share))) }
                            (metrics(&line.metrics))
                        },
                        None => div { (source_line(number, text, None)) },
                    }
                }
            }
        }
    }
}

fn source_line(number: u32, text: &str, percent: Option<f64>) -> Markup {
    html! {
        span.heat style=(format!("--share: {:.1}%", percent.unwrap_or(0.0))) {
            @if let Some(percent) = percent { (format!("{percent:.0}%")) }
        }
        span.number { (number) }
        code { (text) }
    }
}

fn metrics(metrics: &[Metric]) -> Markup {
    html! {
        div.wide {
            table {
                tr { th { "Counter" } th.value { "Value" } th { "In Nsight Compute" } }
                @for metric in metrics {
                    tr {
                        td.name { (metric.name) }
                        td.value { (if metric.value < 1000.0 { metric.value.to_string() } else { performance::prefixed(metric.value) }) }
                        td { code { (metric.nsight.as_deref().unwrap_or_default()) } }
                    }
                }
            }
        }
    }
}
