//! Compares outputs with the reference.

use rayon::prelude::*;
use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{Output, Role};

use super::problem::{Case, Expected};
use crate::report::Attachment;
use crate::stop::{Step, Stop};

/// The reference is asked for this many values at a time, which bounds its memory.
const BATCH: usize = 1 << 20;
/// Fewer are not worth handing to another thread.
const PART: usize = 1 << 14;
/// An error within this many tolerances looks like rounding rather than a wrong sum.
const ROUNDING_ERRORS: f64 = 2e4;

/// How outputs differ from the reference.
#[derive(Clone, Debug, Default)]
pub struct Mismatch {
    pub message: String,
    pub help: Option<String>,
    /// Of where they differ.
    pub picture: Option<Attachment>,
    /// In the first output that has any.
    pub wrong: Option<Box<WrongElements>>,
}

#[derive(Clone, Debug)]
pub struct WrongElements {
    pub buffer: usize,
    /// For each of the output's elements.
    pub is_wrong: Vec<bool>,
}

/// An output that is not right, kept for a closer look.
#[derive(Debug)]
pub struct Evidence {
    pub output: Output,
    pub shortfall: Shortfall,
}

#[derive(Debug)]
pub enum Shortfall {
    Unwritten,
    /// As [`WrongElements::is_wrong`].
    Wrong(Vec<bool>),
}

impl WrongElements {
    /// Marks an element, unless another output has the first wrong one.
    pub fn note(this: &mut Option<Box<Self>>, output: &Output, index: usize) {
        let new = || Box::new(Self { buffer: output.buffer, is_wrong: vec![false; output.length] });
        let wrong = this.get_or_insert_with(new);
        if wrong.buffer == output.buffer {
            wrong.is_wrong[index] = true;
        }
    }
}

impl From<String> for Mismatch {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

/// Fails unless every element of the plain outputs was stored to.
pub fn require_written(case: &dyn Case, outputs: &[Output]) -> Step<()> {
    let mut plain = outputs.iter().filter(|output| output.role == Role::Output);
    let Some((output, (first, count))) = plain.find_map(|output| Some((output, output.gap()?)))
    else {
        return Ok(());
    };
    let element = case.element(output.buffer, first);
    let all = output.length;
    let message = match count {
        1 => format!("{element} is never written"),
        _ => format!("{count} of {all} outputs are never written; the first is {element}"),
    };
    let help = "some thread must store each element: check that the grid covers the edges, and \
                that no thread leaves early";
    let mut gaps = (0..all).filter(|&index| !output.is_written(index));
    let pictures = case.picture(output.buffer, &mut gaps).into_iter().collect();
    let finding = Finding::error(Kind::Mismatch, message).help(help);
    let evidence = Evidence { output: output.clone(), shortfall: Shortfall::Unwritten };
    Err(Stop::from(finding).with_attachments(pictures).with_evidence(Some(evidence)))
}

/// Fails unless every element that was stored to is right. Gives how many those are.
pub fn require_right(case: &dyn Case, outputs: &[Output]) -> Step<u64> {
    case.judge(outputs).map_err(|Mismatch { message, help, picture, wrong }| {
        let finding = Finding { help, ..Finding::error(Kind::Mismatch, message) };
        let evidence = wrong.and_then(|wrong| {
            let WrongElements { buffer, is_wrong } = *wrong;
            let output = outputs.iter().find(|output| output.buffer == buffer)?.clone();
            Some(Evidence { output, shortfall: Shortfall::Wrong(is_wrong) })
        });
        Stop::from(finding).with_attachments(picture.into_iter().collect()).with_evidence(evidence)
    })
}

/// The usual [`Case::judge`]: each word that was written must be close to [`Case::expected`].
pub fn each_element(case: &(impl Case + ?Sized), outputs: &[Output]) -> Result<u64, Mismatch> {
    let mut checked = 0;
    let mut wrong = 0u64;
    let mut is_rounding = true;
    let mut first = None;
    let mut elements = None;
    for output in outputs {
        let is_integer = case.is_integer(output.buffer);
        for indices in output.written_in_batches(BATCH) {
            let expected = case.expected(output.buffer, &indices);
            assert_eq!(expected.len(), indices.len(), "a reference gives one value for each index");
            let parts = indices.par_chunks(PART).zip(expected.par_chunks(PART));
            let misses: Vec<_> =
                parts.map(|(indices, expected)| misses(case, output, indices, expected)).collect();
            for (index, actual, expected) in misses.into_iter().flatten() {
                let error = (actual - expected.value).abs();
                wrong += 1;
                WrongElements::note(&mut elements, output, index);
                is_rounding &= !is_integer
                    && output.element_bytes == 4
                    && error <= ROUNDING_ERRORS * expected.tolerance
                    && error < 0.02 * expected.value.abs().max(1.0);
                first = first.or(Some((output, index, actual, expected)));
            }
            checked += indices.len() as u64;
        }
    }
    let Some((output, index, actual, Expected { value, tolerance })) = first else {
        return Ok(checked);
    };
    let element = case.element(output.buffer, index);
    let mut message = match case.is_integer(output.buffer) || output.element_bytes == 8 {
        true => format!("{element} is {actual}, and should be {value}"),
        false => format!("{element} is {}, and should be {}", actual as f32, value as f32),
    };
    if tolerance > 0.0 {
        message += &format!(" ± {tolerance:.1e}");
    }
    if wrong > 1 {
        message += &format!("; {wrong} of the {checked} values compared are wrong");
    }
    let help = "the errors are small, but too large for FP32: is anything rounded to fewer bits?";
    Err(Mismatch {
        message,
        help: is_rounding.then(|| help.into()),
        picture: None,
        wrong: elements,
    })
}

/// The elements that are not as expected, each with its index and its value.
fn misses(
    case: &(impl Case + ?Sized),
    output: &Output,
    indices: &[usize],
    expected: &[Expected],
) -> Vec<(usize, f64, Expected)> {
    let mut misses = Vec::new();
    for (&index, &expected) in indices.iter().zip(expected) {
        let actual = case.value(output.buffer, output.bits(index));
        let error = (actual - expected.value).abs();
        if actual != expected.value && (error.is_nan() || error > expected.tolerance) {
            misses.push((index, actual, expected));
        }
    }
    misses
}

pub fn require_complete(case: &dyn Case, outputs: &[Output]) -> Step<u64> {
    require_written(case, outputs)?;
    require_right(case, outputs)
}
