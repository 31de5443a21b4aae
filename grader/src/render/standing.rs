//! How far a learner has come, as text.

use std::path::Path;

use jiff::Timestamp;
use warpcamp_exercise::Exercise;
use warpcamp_model::Seconds;
use warpcamp_workspace::{
    Assessment, Course, Measure, Part, Progress, Score, Status, Tried, Workspace, duration,
};

use super::{BOLD, GOOD, plain, word};

pub fn list(course: &Course, progress: &Progress) -> String {
    let width = course.exercises().map(|exercise| exercise.name.len()).max().unwrap_or(0);
    let mut lines =
        vec![format!("  {:width$}  status   route     minutes  target  task", "exercise")];
    for module in course.modules() {
        lines.push(format!("{BOLD}{}{BOLD:#}", module.lab));
        for exercise in module.exercises {
            let Exercise { name, title, minutes, .. } = exercise;
            let status = progress.status(name);
            let style = if status == Status::Passed { GOOD } else { anstyle::Style::new() };
            let target = exercise.kernel_task().map(|task| format!("{:.0}%", 100.0 * task.target));
            lines.push(format!(
                "  {name:width$}  {style}{:7}{style:#}  {:8}  {minutes:7}  {:>6}  {title}",
                word(status),
                route(exercise),
                target.unwrap_or_default(),
            ));
        }
    }
    lines.join("\n")
}

pub fn route(exercise: &Exercise) -> &'static str {
    if exercise.is_core { "core" } else { "elective" }
}

pub fn assessment(assessment: &Assessment) -> String {
    let Assessment { labs, exam, capstone, electives, .. } = assessment;
    let row = |name: &str, title: &str, is_done: bool, standing: String| {
        let mark = if is_done { format!("{GOOD}done{GOOD:#}") } else { "todo".into() };
        format!("{mark}  {BOLD}{name:8}{BOLD:#}  {title:30}  {standing}")
    };
    let count =
        |part: &Part| format!("{} of {}", part.passed.len(), part.passed.len() + part.left.len());
    let practical = |name: &str, part: &Part| {
        let left = match part.left.join(", ") {
            left if left.is_empty() => left,
            left => format!(", {} left\n      {left}", duration(part.minutes_left)),
        };
        row(name, part.title, part.complete, count(part) + &left)
    };
    let mut lines: Vec<_> =
        (1..).zip(labs).map(|(number, lab)| practical(&format!("Lab {number}"), lab)).collect();
    let title = format!("{} questions, {} to pass", exam.questions, exam.to_pass);
    let best = exam.best.map_or("not sat".into(), |best| format!("best {best}"));
    let how = if exam.complete { "" } else { "\n      warpcamp quiz --exam" };
    lines.push(row("Exam", &title, exam.complete, best + how));
    lines.push(practical("Capstone", capstone));
    lines.push(format!("\nElectives: {}.", count(electives)));
    lines.push(match assessment.complete {
        true => format!("{GOOD}You have completed the course.{GOOD:#}"),
        false => format!(
            "Core exercises left: {}, besides the reading.",
            duration(assessment.minutes_left)
        ),
    });
    lines.extend(assessment.next.map(|next| format!("Next: {next}.")));
    lines.join("\n")
}

/// One row for each, oldest first.
pub fn attempts(progress: &Progress, exercise: &str) -> Vec<String> {
    let best = progress.best(exercise);
    let verdicts = progress.attempts(exercise).map(|(_, tried)| word(tried.verdict).len());
    let width = verdicts.max().unwrap_or(0);
    let row = |(index, (at, tried)): (usize, (Timestamp, &Tried))| {
        let marks = [(best == Some(index), "best"), (tried.is_starter, "starter")];
        let details = (marks.iter().filter(|mark| mark.0).map(|mark| mark.1.to_owned()))
            .chain(tried.score.iter().map(score))
            .chain((!tried.device.is_empty()).then(|| plain(&tried.device)));
        let details = details.collect::<Vec<_>>().join(", ");
        format!("{:3}  {:11}  {:width$}  {details}", index + 1, ago(at), word(tried.verdict))
    };
    progress.attempts(exercise).enumerate().map(row).collect()
}

/// `91.2% utilisation, 7.92 ms predicted`
pub fn score(score: &Score) -> String {
    let measure = match score.measure {
        Measure::Utilisation => "utilisation",
        Measure::Share => "of best known",
        Measure::Busy => "busy",
    };
    let (percent, seconds) = (100.0 * score.share, Seconds(score.seconds));
    format!("{percent:.1}% {measure}, {seconds} {}", word(score.basis))
}

fn ago(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_mins() {
        ..1 => "just now".into(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

/// The file now holds that attempt, or else the starter.
pub fn replaced(
    workspace: &Workspace,
    exercise: &Exercise,
    attempt: Option<usize>,
    backup: Option<&Path>,
) -> String {
    let now = attempt.map_or("the starter".into(), |index| format!("attempt {}", index + 1));
    let backup =
        backup.map(|path| format!(" Your edit is in {}.", workspace.relative(path).display()));
    format!("{} is {now} again.{}", workspace.file_name(exercise), backup.unwrap_or_default())
}
