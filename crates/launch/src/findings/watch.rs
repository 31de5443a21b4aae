//! What a watch saw, as lines of the finding about a wrong output.

use warpcamp_diagnostics::Finding;
use warpcamp_emulator::{Computation, Watch};

use super::thread_name;

/// `element` is the one that was watched.
pub fn with_writer(finding: Finding, watch: &Watch, element: &str) -> Finding {
    let Some(writer) = &watch.last_writer else { return finding };
    let thread = thread_name(writer.thread);
    let label = match watch.writes {
        1 => format!("{thread} writes {element} here"),
        count => format!("{thread} makes the last of {count} writes to {element} here"),
    };
    finding.at(writer.location.clone(), label)
}

/// `element` holds a NaN with these `bits`, of the type that PTX spells as `ty`.
pub fn with_nan_origin(
    mut finding: Finding,
    watch: &Watch,
    element: &str,
    ty: &str,
    bits: u64,
) -> Finding {
    let Some(origin) = watch.origin_of(ty, bits) else { return finding };
    let has_operand = |is_wanted: fn(f64) -> bool| origin.operands.iter().copied().any(is_wanted);
    let verb = if has_operand(f64::is_nan) { "is first used" } else { "is made" };
    let label = format!("the NaN in {element} {verb} here: {}", describe(origin));
    finding = finding.at(origin.by.location.clone(), label);
    if has_operand(f64::is_infinite) {
        let help =
            "inf - inf, inf × 0 and inf ÷ inf are all NaN: find where the infinity comes from";
        finding.help.get_or_insert(help.into());
        finding = with_overflow(finding, watch);
    }
    finding
}

pub fn with_overflow(finding: Finding, watch: &Watch) -> Finding {
    let Some(overflow) = &watch.first_overflow else { return finding };
    let label = format!("finite numbers first give an infinity here: {}", describe(overflow));
    finding.at(overflow.by.location.clone(), label)
}

/// `` `sub.f32` of -inf and -inf, in thread … ``
fn describe(Computation { by, opcode, operands }: &Computation) -> String {
    let number = |&value: &f64| match value.abs() {
        0.0 | 1e-4..1e7 => (value as f32).to_string(),
        _ => format!("{value:.3e}"),
    };
    let operands: Vec<_> = operands.iter().map(number).collect();
    let operands = match operands.split_last() {
        None => String::new(),
        Some((only, [])) => format!(" of {only}"),
        Some((last, others)) => format!(" of {} and {last}", others.join(", ")),
    };
    format!("`{opcode}`{operands}, in {}", thread_name(by.thread))
}
