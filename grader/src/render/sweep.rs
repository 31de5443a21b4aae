//! The table that compares a sweep's variants.

use warpcamp_exercise::{Basis, Finding, KernelReport, Report, Verdict, WorkUnit};
use warpcamp_model::Seconds;
use warpcamp_text::layout::table;

use super::{GOOD, plain, word};

/// One build of a file, and how it did.
pub struct Variant<'a> {
    /// The swept macros only, each `NAME=VALUE`.
    pub defines: &'a [String],
    /// Each with its column's title, which starts with `>` over numbers.
    pub cells: Vec<(&'static str, String)>,
    /// Less is better. `None` for one that is not right.
    pub cost: Option<f64>,
    pub error: Option<&'a Finding>,
}

/// The first of the best, if any is right.
pub fn best(variants: &[Variant]) -> Option<usize> {
    let costs = variants.iter().enumerate().filter_map(|(index, one)| Some((index, one.cost?)));
    costs.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

pub fn render(variants: &[Variant]) -> String {
    let split = |define: &String| {
        let (name, value) = define.split_once('=').unwrap_or_default();
        [name, value].map(plain)
    };
    let fullest = variants.iter().max_by_key(|variant| variant.cells.len()).expect("there is one");
    let mut header: Vec<_> =
        fullest.defines.iter().map(|define| format!(">{}", split(define)[0])).collect();
    header.extend(fullest.cells.iter().map(|(title, _)| (*title).to_owned()));
    let best = best(variants);
    let row = |(index, variant): (usize, &Variant)| {
        let mut row: Vec<_> =
            variant.defines.iter().map(|define| split(define)[1].clone()).collect();
        row.extend(variant.cells.iter().map(|(_, text)| plain(text)));
        row.resize(header.len(), String::new());
        row.extend((best == Some(index)).then(|| "← best".into()));
        row
    };
    let titles: Vec<_> = header.iter().map(String::as_str).collect();
    let mut lines = table(&titles, variants.iter().enumerate().map(row));
    if let Some(index) = best {
        lines[index + 1] = format!("{GOOD}{}{GOOD:#}", lines[index + 1]);
    }
    let errors = variants.iter().filter_map(|variant| {
        let error = variant.error?;
        let line = error.line().map_or_else(String::new, |line| format!("line {line}: "));
        Some(plain(&format!("With {}: {line}{}", variant.defines.join(" "), error.message)))
    });
    let parts = [lines.join("\n"), errors.collect::<Vec<_>>().join("\n")];
    parts.join("\n\n").trim_end().into()
}

/// Of the slowest launch.
pub fn resources(kernels: &[KernelReport]) -> Vec<(&'static str, String)> {
    let Some(kernel) = kernels.iter().max_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0)) else {
        return Vec::new();
    };
    vec![
        (">registers", kernel.registers.to_string()),
        (">occupancy", format!("{:.0}%", 100.0 * kernel.occupancy)),
    ]
}

/// The time of a report that is right, and what it cost. A score allows for the size that was timed.
fn timing(report: &Report) -> Option<(Seconds, Basis, f64)> {
    if !matches!(report.verdict, Verdict::Passed | Verdict::TooSlow) {
        return None;
    }
    let alone = report.case.as_ref().and_then(|case| case.time);
    match (&report.performance, alone, &report.timeline) {
        (Some(it), ..) => Some((it.seconds, it.basis, it.utilisation.recip())),
        (_, Some(it), _) => Some((it.seconds, it.basis, it.seconds.0)),
        (_, _, Some(it)) => Some((it.seconds, it.basis, it.seconds.0)),
        (None, None, None) => None,
    }
}

/// The first `fixed` of each report's macros were not swept.
pub fn of_checks<'a>(reports: &[&'a Report], fixed: usize) -> Vec<Variant<'a>> {
    // A prediction is never ranked against a measurement.
    let bases = || reports.iter().filter_map(|report| Some(timing(report)?.1));
    let ranked = if bases().any(|basis| basis == Basis::Measured) {
        Basis::Measured
    } else {
        Basis::Predicted
    };
    let sizes: Vec<_> =
        reports.iter().filter_map(|it| Some(&it.performance.as_ref()?.size)).collect();
    let has_one_size = sizes.windows(2).all(|pair| pair[0] == pair[1]);
    let variant = |report: &&'a Report| {
        let mut cells = vec![("verdict", super::verdict_word(report))];
        let timing = timing(report);
        if let Some((seconds, basis, _)) = timing {
            cells.push((">time", format!("{seconds} {}", word(basis))));
            if let Some(figures) = &report.performance {
                let title =
                    if figures.work_unit == WorkUnit::Seconds { ">share" } else { ">utilisation" };
                cells.push((title, format!("{:.1}%", 100.0 * figures.utilisation)));
                cells.push(("limiter", word(figures.limiter)));
                cells.extend((!has_one_size).then(|| ("size", figures.size.clone())));
            }
            cells.extend(resources(&report.kernels));
        }
        Variant {
            defines: &report.defines[fixed..],
            cells,
            cost: timing.filter(|timing| timing.1 == ranked).map(|timing| timing.2),
            error: report.findings.iter().find(|finding| finding.is_error()),
        }
    };
    reports.iter().map(variant).collect()
}
