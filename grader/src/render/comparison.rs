//! Two attempts at an exercise, counter by counter.

use warpcamp_exercise::Exercise;
use warpcamp_model::Seconds;
use warpcamp_text::layout::table;
use warpcamp_workspace::{Figures, KernelFigures, Measure, Progress, Score, Tried, Workspace};

use super::performance::prefixed;
use super::{plain, word};

/// A figure that changes by this share or more is marked.
const NOTABLE: f64 = 0.05;

pub struct Comparison {
    /// A table, with its header. Each line says whether its figure has changed notably.
    pub lines: Vec<(String, bool)>,
    pub notes: Vec<String>,
}

struct Row {
    name: String,
    cells: [String; 2],
    change: String,
    is_notable: bool,
}

impl Row {
    fn of_words(name: &str, cells: [String; 2]) -> Self {
        Self { name: name.into(), is_notable: cells[0] != cells[1], cells, change: String::new() }
    }

    /// `values` are left out where they cannot be compared.
    fn of_numbers(name: &str, cells: [String; 2], values: Option<[f64; 2]>) -> Self {
        let Some([before, after]) = values.filter(|[before, after]| before != after) else {
            return Self { is_notable: false, ..Self::of_words(name, cells) };
        };
        let ratio = after / before;
        let change = match ratio {
            _ if before == 0.0 => "new".into(),
            2.0.. => format!("×{ratio:.1}"),
            0.995..1.005 => String::new(),
            _ => format!("{:+.0}%", 100.0 * (ratio - 1.0)),
        };
        Self { name: name.into(), cells, change, is_notable: (ratio - 1.0).abs() >= NOTABLE }
    }
}

/// `indices` are into the exercise's attempts. `None` if there is no such attempt.
pub fn compare(
    workspace: &Workspace,
    progress: &Progress,
    exercise: &Exercise,
    indices: [usize; 2],
) -> Option<Comparison> {
    let attempt = |index| Some(progress.attempts(exercise.name).nth(index)?.1);
    let attempts = [attempt(indices[0])?, attempt(indices[1])?];
    let figures = attempts.map(|tried| workspace.figures_of(exercise, tried));
    let mut rows = scores(attempts);
    let mut notes = Vec::new();
    if let [Some(before), Some(after)] = &figures {
        rows.extend(counters([before, after]));
        notes.push("The counters are the emulator's, for each kernel's slowest launch.".into());
        if before.size != after.size {
            notes.push(plain(&format!(
                "They were timed at two sizes: {}; {}.",
                before.size, after.size
            )));
        }
    }
    for ((index, tried), figures) in indices.iter().zip(attempts).zip(&figures) {
        if figures.is_none() && exercise.kernel_task().is_some() {
            let why = match tried.score {
                Some(_) => "restore it and check it again to get them",
                None => "it was never timed",
            };
            notes.push(format!("Attempt {} has no counters: {why}.", index + 1));
        }
    }

    let titles = indices.map(|index| format!(">attempt {}", index + 1));
    // The names come last, since some are long and a screen may be narrow.
    let cells = |row: &Row| {
        [&row.cells[0], &row.cells[1], &row.change, &row.name].map(|cell| plain(cell)).into()
    };
    let lines = table(&[&titles[0], &titles[1], ">change", ""], rows.iter().map(cells));
    let is_notable = [false].into_iter().chain(rows.iter().map(|row| row.is_notable));
    Some(Comparison { lines: lines.into_iter().zip(is_notable).collect(), notes })
}

fn scores(attempts: [&Tried; 2]) -> Vec<Row> {
    let mut rows = vec![Row::of_words("verdict", attempts.map(|tried| word(tried.verdict)))];
    if attempts[0].device != attempts[1].device {
        rows.push(Row::of_words("device", attempts.map(|tried| tried.device.clone())));
    }
    let scores = attempts.map(|tried| tried.score.as_ref());
    let Some(either) = scores[0].or(scores[1]) else { return rows };
    // A prediction is never divided by a measurement.
    let pair = scores[0].zip(scores[1]).filter(|(before, after)| before.basis == after.basis);
    let mut add = |name, value: fn(&Score) -> f64, text: fn(&Score) -> String| {
        let cells = scores.map(|score| score.map(text).unwrap_or_default());
        rows.push(Row::of_numbers(
            name,
            cells,
            pair.map(|(before, after)| [value(before), value(after)]),
        ));
    };
    add(
        "time",
        |score| score.seconds,
        |score| format!("{} {}", Seconds(score.seconds), word(score.basis)),
    );
    let name = match either.measure {
        Measure::Utilisation => "utilisation",
        Measure::Share => "share of the best known speed",
        Measure::Busy => "busy",
    };
    add(name, |score| score.share, |score| format!("{:.1}%", 100.0 * score.share));
    rows
}

fn counters([before, after]: [&Figures; 2]) -> Vec<Row> {
    // A lone kernel may have been renamed.
    let pairs: Vec<[Option<&KernelFigures>; 2]> = match (&before.kernels[..], &after.kernels[..]) {
        ([before], [after]) => vec![[Some(before), Some(after)]],
        (before, after) => {
            let names = in_order(before.iter().chain(after).map(|kernel| &kernel.name));
            let pair =
                |name: &String| [before, after].map(|all| all.iter().find(|it| it.name == *name));
            names.into_iter().map(pair).collect()
        }
    };
    let mut rows = Vec::new();
    for pair in pairs {
        rows.push(Row::of_words("", Default::default()));
        rows.push(Row::of_words(
            "kernel",
            pair.map(|kernel| kernel.map_or("none".into(), |it| it.name.clone())),
        ));
        let all = pair.iter().flatten().flat_map(|kernel| &kernel.counters);
        for name in in_order(all.map(|counter| &counter.name)) {
            // A counter that is zero is not kept.
            let value = |kernel: &KernelFigures| {
                kernel
                    .counters
                    .iter()
                    .find(|counter| counter.name == *name)
                    .map_or(0.0, |it| it.value)
            };
            let values = pair.map(|kernel| kernel.map(value));
            let cells = values.map(|value| value.map(amount).unwrap_or_default());
            rows.push(Row::of_numbers(name, cells, values[0].zip(values[1]).map(Into::into)));
        }
    }
    rows
}

/// Each once, where it first comes.
fn in_order<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|&name| seen.insert(name)).collect()
}

fn amount(value: f64) -> String {
    if value < 10_000.0 { value.to_string() } else { prefixed(value) }
}
