//! Says more of a wrong result than its first wrong element.
//!
//! [`region`] describes where the wrong elements lie and [`map`] draws that. [`values`] looks for a
//! rule that turns the right values into the wrong ones. Each says only what holds of all that was
//! compared. Then the case runs again with a watch on the first wrong element, which shows who
//! wrote it and where its NaN was made. None of this costs anything until a result is wrong.

mod map;
mod region;
mod values;
mod watched;

use warpcamp_diagnostics::Finding;
use warpcamp_launch::{Fuel, Output, findings};

use self::watched::Watched;
use super::answer::Answer;
use super::compare::{Evidence, Shortfall};
use super::element::ElementType;
use super::problem::{Case, Problem};
use crate::stop::Stop;

/// A few seconds. A run that needs more is not worth the wait for a line's number.
const WATCHED_FUEL: Fuel = 2_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    Good,
    Bad,
    /// Only some blocks ran, and none of them wrote it.
    Unseen,
}

/// An output as its task sees it. An item may be several of the output's elements: a `float4`.
struct Marks {
    /// At least one.
    extents: Vec<usize>,
    items: Vec<Mark>,
    elements_per_item: usize,
}

/// Points a stop for a small case's wrong values at the lines that cause them, if those are found.
pub fn with_known_mistakes(mut stop: Stop, answer: &dyn Answer, case: &dyn Case) -> Stop {
    if let Stop::Verdict { findings, case: Some(failed), .. } = &mut stop
        && let Some(evidence) = &failed.evidence
        && matches!(evidence.shortfall, Shortfall::Wrong(_))
    {
        findings[0].locations.splice(0..0, answer.known_mistakes(case));
    }
    stop
}

/// For a case that ran in full.
pub fn explain_in_full(
    stop: Stop,
    problem: &dyn Problem,
    answer: &dyn Answer,
    case: &dyn Case,
) -> Stop {
    explain(stop, problem, case, |watched| {
        answer.run_in_full(watched, WATCHED_FUEL).map_or_else(|_| Vec::new(), |run| run.outputs)
    })
}

/// Adds to a stop that is for a wrong result. `rerun` gives the outputs of the same blocks again.
pub fn explain(
    mut stop: Stop,
    problem: &dyn Problem,
    case: &dyn Case,
    rerun: impl FnOnce(&dyn Case) -> Vec<Output>,
) -> Stop {
    let Stop::Verdict { findings, case: Some(failed), .. } = &mut stop else { return stop };
    let Some(evidence) = failed.evidence.take() else { return stop };
    let Evidence { output, shortfall } = &evidence;
    let name = case.buffers().swap_remove(output.buffer).name;
    let marks = Marks::new(case, &evidence);
    let mut finding = findings.remove(0);

    let subject = match shortfall {
        Shortfall::Unwritten => format!("the unwritten elements of `{name}`"),
        Shortfall::Wrong(_) => format!("the wrong values of `{name}`"),
    };
    let element = |item: usize| case.element(output.buffer, item * marks.elements_per_item);
    let region = region::describe(&marks, element);
    let mut pattern = Vec::from_iter(region.map(|region| format!("{subject} {region}")));
    failed.map = map::draw(&name, &marks, shortfall);

    if let Shortfall::Wrong(is_wrong) = shortfall {
        pattern.extend(values::describe(case, output, is_wrong, &marks.extents));
        if let Some(index) = is_wrong.iter().position(|&is_wrong| is_wrong) {
            let outputs = rerun(&Watched { case, buffer: output.buffer, index });
            let again = outputs.iter().find(|again| again.buffer == output.buffer);
            let ty = ElementType::of_buffer(problem, case, output.buffer);
            if let Some(again) = again.filter(|again| is_repeated(case, output, again, index)) {
                finding = with_lines(finding, case, again, index, &marks, ty);
            }
        }
    }
    pattern.extend(finding.help.take());
    finding.help = Some(pattern.join(";\n")).filter(|help| !help.is_empty());
    findings.insert(0, finding);
    stop
}

/// What only a real GPU gets wrong is not repeated on the emulator. Only a NaN's payload may differ.
fn is_repeated(case: &dyn Case, first: &Output, again: &Output, index: usize) -> bool {
    let is_nan = |output: &Output| case.value(output.buffer, output.bits(index)).is_nan();
    first.bits(index) == again.bits(index) || is_nan(first) && is_nan(again)
}

/// `output` was watched at `index`.
fn with_lines(
    mut finding: Finding,
    case: &dyn Case,
    output: &Output,
    index: usize,
    marks: &Marks,
    ty: Option<ElementType>,
) -> Finding {
    let Some(watch) = &output.watch else { return finding };
    let element = |index| case.element(output.buffer, index);
    finding = findings::with_writer(finding, watch, &element(index));

    let ty = ty.filter(|ty| ty.scalar_bytes() == output.element_bytes);
    let Some(float) = ty.and_then(ElementType::float_name) else { return finding };
    let value = |index| case.value(output.buffer, output.bits(index));
    let is_wrong = |index: &usize| marks.items[index / marks.elements_per_item] == Mark::Bad;
    match (index..output.length).filter(is_wrong).find(|&index| value(index).is_nan()) {
        Some(nan) => {
            findings::with_nan_origin(finding, watch, &element(nan), &float, output.bits(nan))
        }
        None if value(index).is_infinite() => findings::with_overflow(finding, watch),
        None => finding,
    }
}

impl Marks {
    fn new(case: &dyn Case, Evidence { output, shortfall }: &Evidence) -> Self {
        let count = |extents: &[usize]| extents.iter().product::<usize>();
        let mut extents = case.extents(output.buffer).unwrap_or_default();
        // Where bytes are judged in whole words, all that lie along the last axis are one item.
        while count(&extents) > output.length {
            extents.pop();
        }
        if extents.is_empty() || !output.length.is_multiple_of(count(&extents)) {
            extents = vec![output.length];
        }
        let elements_per_item = output.length / count(&extents);
        let mark = |item: usize| {
            let mut elements = item * elements_per_item..(item + 1) * elements_per_item;
            let is_written = elements.clone().all(|index| output.is_written(index));
            match shortfall {
                Shortfall::Wrong(is_wrong) if elements.any(|index| is_wrong[index]) => Mark::Bad,
                _ if is_written => Mark::Good,
                Shortfall::Wrong(_) => Mark::Unseen,
                Shortfall::Unwritten => Mark::Bad,
            }
        };
        Self { items: (0..count(&extents)).map(mark).collect(), extents, elements_per_item }
    }

    /// With all the axes but the last as one.
    fn rows_and_columns(&self) -> [usize; 2] {
        let columns = self.extents[self.extents.len() - 1];
        [self.items.len() / columns, columns]
    }

    #[cfg(test)]
    fn of(extents: &[usize], is_bad: impl Fn(usize, usize) -> bool) -> Self {
        let columns = extents[extents.len() - 1];
        let mark =
            |item| if is_bad(item / columns, item % columns) { Mark::Bad } else { Mark::Good };
        let items = (0..extents.iter().product()).map(mark).collect();
        Self { extents: extents.into(), items, elements_per_item: 1 }
    }
}
