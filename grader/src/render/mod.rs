//! Reports as text, with colours that the output stream may strip.

pub mod comparison;
pub mod finding;
pub mod machine_code;
mod page;
pub mod performance;
pub mod predicted;
pub mod standing;
pub mod sweep;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use warpcamp_exercise::{Fact, Kind, Report, Submission, Verdict};
use warpcamp_text::layout::columns;

pub use self::page::{ProgramRun, page, panel, program_page};

const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const NEAR: Style = AnsiColor::Yellow.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const MAX_PRINTED_LINES: usize = 20;

pub fn error(error: &anyhow::Error) -> String {
    format!("{BAD}error{BAD:#}: {error:#}")
}

/// What was checked, and where.
pub fn heading(report: &Report, submission: &Submission) -> String {
    format!("{BOLD}{}{BOLD:#}: {}", report.exercise, origin(report, submission))
}

fn origin(report: &Report, submission: &Submission) -> String {
    let defines: String = report.defines.iter().map(|define| format!(" -D{define}")).collect();
    let device = match report.device.as_str() {
        "" => String::new(),
        label => format!(" on {label} ({})", report.gpu),
    };
    plain(&format!("{}{defines}{device}, seed {}", submission.name, report.seed))
}

/// Says that there was more than is shown, if there was.
pub fn printed_cut(report: &Report, hidden_lines: usize) -> Option<String> {
    let what = match (hidden_lines, report.printed_is_cut) {
        (0, false) => return None,
        (0, true) => "the rest is cut".into(),
        (1, false) => "1 more line is cut".into(),
        (lines, false) => format!("{lines} more lines are cut"),
        (lines, true) => format!("over {lines} more lines are cut"),
    };
    let remedy = match kind(report) {
        "kernel" if !report.is_of_one_size() => "; `--size` shows all that one case prints",
        "kernel" => ": print from fewer threads",
        _ => "; `warpcamp run` shows it all",
    };
    Some(format!("… {what}{remedy}"))
}

pub fn report(report: &Report, submission: &Submission) -> String {
    let mut parts = vec![heading(report, submission)];
    if !report.printed.is_empty() {
        let limit = if report.is_of_one_size() { usize::MAX } else { MAX_PRINTED_LINES };
        let shown = report.printed.lines().take(limit);
        let mut lines: Vec<_> = shown.map(|line| format!("  | {}", plain(line))).collect();
        let hidden = report.printed.lines().count() - lines.len();
        lines.extend(printed_cut(report, hidden).map(|cut| format!("  {cut}")));
        parts.push(format!("The {} printed:\n{}", kind(report), lines.join("\n")));
    }
    parts.extend(report.findings.iter().map(|one| finding::render(one, submission)));
    for drawing in &report.drawings {
        let lines: String =
            drawing.lines.iter().map(|line| format!("\n  {}", plain(line))).collect();
        parts.push(format!("{BOLD}{}{BOLD:#}{lines}", plain(&drawing.title)));
    }
    let facts = [report.facts.clone(), performance::facts_of_one_size(report)].concat();
    if !facts.is_empty() {
        let row = |fact: &Fact| vec![format!("  {}", plain(&fact.name)), plain(&fact.text)];
        parts.push(columns(facts.iter().map(row)).join("\n"));
    }
    parts.extend(report.performance.iter().map(|figures| performance::render(report, figures)));
    parts.push(verdict(report));
    parts.join("\n\n")
}

fn verdict(report: &Report) -> String {
    let style = match report.verdict {
        Verdict::Passed => GOOD,
        Verdict::Wrong | Verdict::Faulty | Verdict::CompileError => BAD,
        Verdict::TooSlow | Verdict::Unsupported | Verdict::Inconclusive => NEAR,
    };
    format!("{style}{}{style:#}: {}", verdict_word(report), meaning(report, kind(report)))
}

/// One size alone is no pass.
fn verdict_word(report: &Report) -> String {
    match report.verdict {
        Verdict::Passed if report.is_of_one_size() => "right".into(),
        verdict => word(verdict),
    }
}

/// The verdict, in words that suit the kind of exercise.
pub fn meaning(report: &Report, kind: &str) -> &'static str {
    let ran_out = report.findings.iter().any(|finding| finding.kind == Kind::Budget);
    match (report.verdict, kind) {
        (Verdict::Passed, _) if report.is_of_one_size() => {
            "at this size; only a whole check earns a pass"
        }
        (Verdict::Passed, _) if !report.defines.is_empty() => {
            "with these macros; only the file as it stands earns a pass in a workspace"
        }
        (Verdict::Passed, "config") => "it does what the task asks",
        (Verdict::Passed, _) if warpcamp_exercise::is_gpu_file(&report.device) => {
            "right, and fast enough on this GPU file, which a workspace does not count"
        }
        (Verdict::Passed, "program") => "right, and it meets its targets",
        (Verdict::Passed, _) => "right, and above the target",
        (Verdict::TooSlow, "config") => "valid, but short of the target",
        (Verdict::TooSlow, "program") if !ran_out => "right, but short of its targets",
        (Verdict::TooSlow, _) if report.performance.is_none() => "it could not be run to its end",
        (Verdict::TooSlow, _) => "right, but under the target",
        (Verdict::Wrong, "config") => "it does not do what the task asks",
        (Verdict::Wrong, "program") => "it does not give what the task asks",
        (Verdict::Wrong, _) => "the results are not the right ones",
        (Verdict::Faulty, "config") => "it would fail if it were applied",
        (Verdict::Faulty, _) => "it would crash, hang or misbehave on a GPU",
        (Verdict::CompileError, "config") => "the file does not follow its format",
        (Verdict::CompileError, _) => "nothing was run",
        (Verdict::Unsupported, _) => "warpcamp cannot judge this, which is not your fault",
        (Verdict::Inconclusive, _) => "the GPU could not be timed",
    }
}

/// An instructor's own exercise is not in the course, and is always a kernel.
fn kind(report: &Report) -> &'static str {
    crate::course::find(&report.exercise).map_or("kernel", |exercise| exercise.kind())
}

/// An enum's name, as the JSON has it.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(String::from))
        .unwrap_or_default()
}

/// A user's text, unable to move the cursor or change the colours.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\t' { '\u{fffd}' } else { c }).collect()
}

/// A report with the cells of its gauge left out.
pub fn without_gauge(report: &str) -> String {
    let line = |line: &str| match line.split_once("  target: ") {
        Some((gauge, target)) if gauge.contains(['█', '░']) => {
            format!("  target       {target}")
        }
        _ => line.to_owned(),
    };
    report.lines().map(line).collect::<Vec<_>>().join("\n")
}
