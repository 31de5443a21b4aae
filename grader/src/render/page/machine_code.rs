//! A kernel's instructions under their lines of source, folded away until they are wanted.

use maud::{Markup, html};
use warpcamp_exercise::Submission;
use warpcamp_launch::MachineCode;

use crate::render::machine_code::{Language, Order, Row, View, rows, summary};

pub fn folds(kernels: &[MachineCode], submission: &Submission) -> Markup {
    html! {
        @for code in kernels {
            @for language in [Language::Sass, Language::Ptx] {
                @if code.lines.iter().any(|line| !language.instructions(line).is_empty()) {
                    details.fold.asm {
                        summary { "The " (language.name()) " of " code { (code.kernel) } }
                        p {
                            (summary(code, language)) ". "
                            @if code.is_profiled { (language.legend()) }
                        }
                        div { (table(code, submission, language)) }
                    }
                }
            }
        }
    }
}

fn table(code: &MachineCode, submission: &Submission, language: Language) -> Markup {
    let has_figures = code.is_profiled;
    let view = View { language, order: Order::Source };
    html! {
        table {
            @if has_figures { tr { th.value { "Runs" } th.value { "Cost" } th { "Instruction" } } }
            @for row in rows(code, submission, view) {
                @match row {
                    Row::Source(row) => tr.from {
                        @if has_figures { td {} td.value { (row.cost) } }
                        td.code { span.aside { (row.place) } " " (row.text) }
                    },
                    Row::Label(label) => tr {
                        @if has_figures { td colspan="2" {} }
                        td.code.aside { (label) ":" }
                    },
                    Row::Instruction(row) => tr.costly[row.is_costly].aside[row.is_never_run] {
                        @if has_figures { td.value { (row.runs) } td.value { (row.cost) } }
                        td.code {
                            span.aside { (row.address) } " " (row.text)
                            @if !row.remark.is_empty() { " " i { "(" (row.remark) ")" } }
                        }
                    },
                }
            }
        }
    }
}
