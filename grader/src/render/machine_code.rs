//! A kernel's instructions under their lines of source: the rows that every screen shows, and
//! those rows as text.

use std::collections::HashMap;

use anstyle::Style;
use warpcamp_exercise::{Location, Submission};
use warpcamp_launch::{CodeInstruction, CodeLine, MachineCode};

use super::finding::text_of;
use super::performance::prefixed;
use super::{BOLD, NEAR, plain, word};

/// An instruction stands out from this share of the time, or of the waiting, on.
const COSTLY: f64 = 0.05;
/// From this share of the time on, a remark names its unit.
const NOTABLE: f64 = 0.02;

#[derive(Clone, Copy, Default)]
pub struct View {
    pub language: Language,
    pub order: Order,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    Sass,
    Ptx,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    /// Each line of source comes once, with all of its instructions.
    #[default]
    Source,
    Address,
}

pub enum Row<'a> {
    Source(SourceRow),
    Label(&'a str),
    Instruction(InstructionRow<'a>),
}

pub struct SourceRow {
    /// The line's number, after its file's name if that is not the main file.
    pub place: String,
    pub text: String,
    pub cost: String,
}

/// Where nothing was counted, the figures are empty.
#[derive(Default)]
pub struct InstructionRow<'a> {
    pub runs: String,
    pub cost: String,
    pub unit: String,
    pub wait: String,
    pub address: String,
    pub text: &'a str,
    /// The unit and the wait, if they matter, for a screen with no room for their columns.
    pub remark: String,
    pub is_costly: bool,
    pub is_never_run: bool,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sass => "SASS",
            Self::Ptx => "PTX",
        }
    }

    pub fn instructions(self, line: &CodeLine) -> &[CodeInstruction] {
        match self {
            Self::Sass => &line.sass,
            Self::Ptx => &line.ptx,
        }
    }

    pub fn legend(self) -> String {
        let runs = match self {
            Self::Sass => "estimated from the emulator's counts of PTX",
            Self::Ptx => "counted by the emulator",
        };
        format!(
            "Runs are by warps, {runs}. Cost is the predicted share of the time that it keeps that \
             unit busy, and wait its predicted share of all waiting for global memory."
        )
    }
}

/// `208 SASS instructions, 32 registers`
pub fn summary(code: &MachineCode, language: Language) -> String {
    let count: usize = code.lines.iter().map(|line| language.instructions(line).len()).sum();
    let counted = if code.is_profiled { "" } else { "; no launch of it was profiled" };
    format!("{count} {} instructions, {} registers{counted}", language.name(), code.registers)
}

fn percent(share: f64) -> String {
    if share < 0.0005 { String::new() } else { format!("{:.1}%", 100.0 * share) }
}

pub fn rows<'a>(code: &'a MachineCode, submission: &Submission, view: View) -> Vec<Row<'a>> {
    let of_line =
        |line: &'a CodeLine| view.language.instructions(line).iter().map(move |one| (line, one));
    let mut instructions: Vec<_> = code.lines.iter().flat_map(of_line).collect();
    match view.order {
        Order::Source => instructions.sort_by_key(|(line, _)| line.location.is_none()),
        Order::Address => instructions.sort_by_key(|(_, instruction)| instruction.address),
    }
    let mut files = HashMap::new();
    let mut rows = Vec::new();
    for run in instructions.chunk_by(|a, b| a.0.location == b.0.location) {
        rows.push(Row::Source(source_row(run[0].0, submission, &mut files)));
        for (_, instruction) in run {
            rows.extend(instruction.label.as_deref().map(Row::Label));
            rows.push(Row::Instruction(instruction_row(
                instruction,
                code.is_profiled,
                view.language,
            )));
        }
    }
    rows
}

/// `files` keeps the lines of those that have been read.
fn source_row<'a>(
    line: &'a CodeLine,
    submission: &Submission,
    files: &mut HashMap<&'a str, Vec<String>>,
) -> SourceRow {
    let cost = percent(line.share);
    let Some(Location { file, line }) = &line.location else {
        let text = "(from no line of yours)".into();
        return SourceRow { place: String::new(), text, cost };
    };
    let lines = files.entry(file).or_insert_with(|| {
        text_of(file, submission)
            .unwrap_or_default()
            .lines()
            .map(|line| line.trim().into())
            .collect()
    });
    SourceRow {
        place: if *file == submission.name { line.to_string() } else { format!("{file}:{line}") },
        text: (*line as usize)
            .checked_sub(1)
            .and_then(|index| lines.get(index))
            .cloned()
            .unwrap_or_default(),
        cost,
    }
}

fn instruction_row(
    instruction: &CodeInstruction,
    is_profiled: bool,
    language: Language,
) -> InstructionRow<'_> {
    let CodeInstruction { address, text, executions, unit, share, waiting, .. } = instruction;
    let address = match language {
        Language::Sass => format!("{address:04x}"),
        Language::Ptx => address.to_string(),
    };
    if !is_profiled {
        return InstructionRow { address, text, ..InstructionRow::default() };
    }
    let cost = percent(*share);
    let unit = unit.filter(|_| !cost.is_empty()).map(word).unwrap_or_default();
    let wait = percent(*waiting);
    let remarks = [
        (*share >= NOTABLE).then(|| unit.clone()),
        (*waiting >= NOTABLE).then(|| format!("wait {wait}")),
    ];
    InstructionRow {
        runs: if *executions < 1000 {
            executions.to_string()
        } else {
            prefixed(*executions as f64)
        },
        remark: remarks.into_iter().flatten().collect::<Vec<_>>().join(", "),
        unit,
        cost,
        wait,
        address,
        text,
        is_costly: share.max(*waiting) >= COSTLY,
        is_never_run: *executions == 0,
    }
}

/// The columns before an instruction's address, in a fixed width.
pub fn figures(runs: &str, cost: &str, unit: &str, wait: &str) -> String {
    format!("{runs:>7} {cost:>6} {unit:10} {wait:>6} ")
}

pub fn text(kernels: &[MachineCode], submission: &Submission, view: View) -> String {
    let mut parts = Vec::new();
    for code in kernels {
        let figures = |runs: &str, cost: &str, unit: &str, wait: &str| match code.is_profiled {
            true => figures(runs, cost, unit, wait),
            false => String::new(),
        };
        let line = |row: Row| match row {
            Row::Source(SourceRow { place, text, cost }) => {
                let line = format!("{}{place:>4} │ {text}", figures("", &cost, "", ""));
                format!("{BOLD}{}{BOLD:#}", plain(&line))
            }
            Row::Label(label) => format!("{}       {}:", figures("", "", "", ""), plain(label)),
            Row::Instruction(row) => {
                let style = match (row.is_costly, row.is_never_run) {
                    (true, _) => NEAR,
                    (_, true) => Style::new().dimmed(),
                    _ => Style::new(),
                };
                let figures = figures(&row.runs, &row.cost, &row.unit, &row.wait);
                format!("{style}{figures}{:>4}     {}{style:#}", row.address, plain(row.text))
            }
        };
        let mut lines = vec![format!(
            "{BOLD}{}{BOLD:#}: {}",
            plain(&code.kernel),
            summary(code, view.language)
        )];
        lines.push(figures("runs", "cost", "unit", "wait").trim_end().into());
        lines.extend(rows(code, submission, view).into_iter().map(line));
        parts.push(lines.join("\n"));
    }
    if kernels.iter().any(|code| code.is_profiled) {
        parts.push(warpcamp_text::layout::wrap(&view.language.legend(), 80).join("\n"));
    }
    parts.join("\n\n")
}
