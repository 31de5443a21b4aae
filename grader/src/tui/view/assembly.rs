//! The machine code of the file as it was checked, under its lines of source.

use crate::learner::{Checked, Session};
use crate::render::machine_code::{Row, View, figures, rows, summary};
use crate::tui::text::{Page, piece, width_of};
use crate::tui::theme::{ACCENT, BOLD, MUTED, NEAR, PLAIN};

/// In a narrower page, the unit and the wait follow the instruction.
const WIDE: usize = 100;

pub fn write(page: &mut Page, session: &Session, view: View) {
    let Some(Checked { report, submission, .. }) = session.checked() else {
        return page.say("No check has ended yet.", MUTED);
    };
    if report.machine_code.is_empty() {
        return page.say("Only a file with kernels that compile has machine code.", MUTED);
    }
    if report.machine_code.iter().any(|code| code.is_profiled) {
        page.say(&view.language.legend(), MUTED);
    }
    let is_wide = page.width >= WIDE;
    for code in &report.machine_code {
        let figures = |runs: &str, cost: &str, unit: &str, wait: &str| match code.is_profiled {
            true if is_wide => figures(runs, cost, unit, wait),
            true => format!("{runs:>7} {cost:>6} "),
            false => String::new(),
        };
        page.gap();
        page.row(vec![
            piece(&code.kernel, BOLD),
            piece(format!(": {}", summary(code, view.language)), PLAIN),
        ]);
        page.row(vec![piece(figures("runs", "cost", "unit", "wait"), MUTED)]);
        for row in rows(code, submission, view) {
            match row {
                Row::Source(row) => {
                    let place = piece(format!("{:>4} │ ", row.place), ACCENT);
                    let head = vec![piece(figures("", &row.cost, "", ""), BOLD), place];
                    page.wrap(head, vec![piece(row.text, BOLD)]);
                }
                Row::Label(label) => {
                    page.row(vec![piece(
                        format!("{}     {label}:", figures("", "", "", "")),
                        MUTED,
                    )]);
                }
                Row::Instruction(row) => {
                    let style = match (row.is_costly, row.is_never_run) {
                        (true, _) => NEAR.patch(BOLD),
                        (_, true) => MUTED,
                        _ => PLAIN,
                    };
                    let head = vec![
                        piece(figures(&row.runs, &row.cost, &row.unit, &row.wait), style),
                        piece(format!("{:>4}   ", row.address), MUTED),
                    ];
                    let mut body = vec![piece(row.text, style)];
                    if !is_wide && !row.remark.is_empty() {
                        body.push(piece(format!("  ({})", row.remark), MUTED));
                    }
                    // To wrap is slow, and there are thousands of rows.
                    match width_of(&head) + width_of(&body) <= page.width {
                        true => page.lines.push([head, body].concat().into()),
                        false => page.wrap(head, body),
                    }
                }
            }
        }
    }
}
