//! A rule that turns the right values into the wrong ones, in words.

use warpcamp_launch::Output;

use crate::kernel::problem::{Case, Expected};

/// With more wrong values than this, a rule is tried on so many, spread evenly.
const MAX_TRIED: usize = 1 << 15;
/// What FP32's own roundings may add to a value that follows a rule.
const ROUNDING: f64 = 1e-6;
/// Shifts by up to this many elements, or by a row, are tried.
const MAX_SHIFT: isize = 4;

#[derive(Clone, Copy)]
struct WrongValue {
    index: usize,
    actual: f64,
    expected: Expected,
}

struct WrongValues<'a> {
    /// In order.
    tried: Vec<WrongValue>,
    is_all: bool,
    length: usize,
    /// The last two extents, if each element has its own place in them.
    matrix: Option<[usize; 2]>,
    /// As [`Case::expected`].
    expected: &'a dyn Fn(&[usize]) -> Vec<Expected>,
}

pub fn describe(
    case: &dyn Case,
    output: &Output,
    is_wrong: &[bool],
    extents: &[usize],
) -> Option<String> {
    let all = (0..output.length).filter(|&index| is_wrong[index]);
    let count = all.clone().count();
    // An odd step does not keep to a few columns.
    let step = count.div_ceil(MAX_TRIED) | 1;
    let indices: Vec<_> = all.step_by(step).collect();
    let expected = |indices: &[usize]| case.expected(output.buffer, indices);
    let wrong = |(&index, expected): (&usize, Expected)| WrongValue {
        index,
        actual: case.value(output.buffer, output.bits(index)),
        expected,
    };
    let matrix = extents.last_chunk().copied();
    let values = WrongValues {
        tried: indices.iter().zip(expected(&indices)).map(wrong).collect(),
        is_all: step == 1,
        length: output.length,
        matrix: matrix.filter(|_| extents.iter().product::<usize>() == output.length),
        expected: &expected,
    };
    values.describe()
}

fn is_near(actual: f64, Expected { value, tolerance }: Expected) -> bool {
    (actual - value).abs() <= tolerance
}

/// Four digits, with no zeros after them.
fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    match rounded.abs() {
        0.0 | 1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

impl WrongValues<'_> {
    fn describe(&self) -> Option<String> {
        if self.tried.len() < 2 {
            return None;
        }
        let rule = self
            .constant()
            .or_else(|| self.moved())
            .or_else(|| self.scaled())
            .or_else(|| self.reordered())?;
        let subject = match self.is_all {
            true => "the wrong values".into(),
            false => format!("the {} wrong values that were tried", self.tried.len()),
        };
        Some(format!("{subject} {rule}"))
    }

    fn constant(&self) -> Option<String> {
        let first = self.tried[0].actual;
        let is_same =
            |one: &WrongValue| one.actual == first || one.actual.is_nan() && first.is_nan();
        self.tried.iter().all(is_same).then(|| format!("are all {}", number(first)))
    }

    fn moved(&self) -> Option<String> {
        if let Some([rows, columns]) = self.matrix {
            let transposes = |[rows, columns]: [usize; 2]| {
                self.come_from(|index| {
                    let within = index % (rows * columns);
                    Some(index - within + within % rows * columns + within / rows)
                })
            };
            if transposes([rows, columns]) || transposes([columns, rows]) {
                return Some(
                    "are the right ones, transposed: are a row and a column swapped in an index?"
                        .into(),
                );
            }
        }
        let row = self.matrix.map(|[_, columns]| columns as isize);
        let distances = row.into_iter().filter(|&row| row > 1).chain(1..=MAX_SHIFT);
        let shift = distances.flat_map(|distance| [distance, -distance]).find(|&shift| {
            self.come_from(|index| {
                index.checked_add_signed(shift).filter(|&from| from < self.length)
            })
        })?;
        let distance = match shift.abs() {
            1 => "one element".into(),
            distance if Some(distance) == row => "one row".into(),
            distance => format!("{distance} elements"),
        };
        Some(format!("belong {distance} {}", if shift > 0 { "further on" } else { "further back" }))
    }

    /// Whether each is the right value of the element that `source` gives. A few may have none.
    fn come_from(&self, source: impl Fn(usize) -> Option<usize>) -> bool {
        let hold = |values: &[WrongValue]| {
            let pair = |one: &WrongValue| Some((source(one.index)?, one.actual));
            let mut pairs: Vec<_> = values.iter().filter_map(pair).collect();
            pairs.sort_by_key(|&(source, _)| source);
            let sources: Vec<_> = pairs.iter().map(|&(source, _)| source).collect();
            let mut checked = pairs.iter().zip((self.expected)(&sources));
            let is_known = |expected: Expected| expected.tolerance.is_finite();
            checked
                .all(|(&(_, actual), it)| is_known(it) && is_near(actual, it))
                .then_some(pairs.len())
        };
        // The reference may be costly, and most rules fail at once.
        hold(&self.tried[..self.tried.len().min(8)]).is_some()
            && hold(&self.tried).is_some_and(|count| count >= 2.max(self.tried.len() / 2))
    }

    fn scaled(&self) -> Option<String> {
        match common_factor(&self.tried) {
            Some(factor) if number(factor) == "-1" => {
                return Some("are the right ones, with the wrong sign".into());
            }
            Some(factor) if number(factor) == "1" => {
                return Some(format!("are the right ones times 1 {:+.1e}", factor - 1.0));
            }
            Some(factor) => return Some(format!("are the right ones times {}", number(factor))),
            None => {}
        }
        if let Some(offset) = common_offset(&self.tried) {
            let verb = if offset > 0.0 { "plus" } else { "minus" };
            return Some(format!("are the right ones {verb} {}", number(offset.abs())));
        }
        let [_, columns] = self.matrix?;
        let rows = || self.tried.chunk_by(|a, b| a.index / columns == b.index / columns);
        // One value is always some multiple of another.
        if 2 * rows().count() > self.tried.len() {
            return None;
        }
        if rows().all(|row| common_factor(row).is_some()) {
            return Some(
                "are off by one factor in each row: look at what a row's elements share".into(),
            );
        }
        let is_offset = rows().all(|row| common_offset(row).is_some());
        is_offset.then(|| {
            "are off by one amount in each row: look at what a row's elements share".into()
        })
    }

    fn reordered(&self) -> Option<String> {
        let mut actual: Vec<_> = self.tried.iter().map(|one| one.actual).collect();
        let mut expected: Vec<_> = self.tried.iter().map(|one| one.expected).collect();
        actual.sort_by(f64::total_cmp);
        expected.sort_by(|a, b| a.value.total_cmp(&b.value));
        // Among many values with loose tolerances, any would find a partner.
        let is_distinct = |pair: &&[Expected]| !is_near(pair[0].value, pair[1]);
        let is_telling = 2 * expected.windows(2).filter(is_distinct).count() >= expected.len() - 1;
        let is_same = actual.into_iter().zip(expected).all(|(actual, it)| is_near(actual, it));
        (self.is_all && is_telling && is_same)
            .then(|| "are the right ones, in the wrong places".into())
    }
}

fn common_factor(values: &[WrongValue]) -> Option<f64> {
    // The value that is known to the most digits gives it.
    let digits = |one: &&WrongValue| {
        one.expected.value.abs() / one.expected.tolerance.max(f64::MIN_POSITIVE)
    };
    let best = values.iter().max_by(|a, b| digits(a).total_cmp(&digits(b)))?;
    let factor = best.actual / best.expected.value;
    let follows = |&WrongValue { actual, expected, .. }: &WrongValue| {
        let tolerance = 2.0 * factor.abs().max(1.0) * expected.tolerance + ROUNDING * actual.abs();
        is_near(actual, Expected { value: factor * expected.value, tolerance })
    };
    Some(factor)
        .filter(|factor| factor.is_normal() && values.iter().all(follows) && is_clear(values))
}

fn common_offset(values: &[WrongValue]) -> Option<f64> {
    let best =
        values.iter().min_by(|a, b| a.expected.tolerance.total_cmp(&b.expected.tolerance))?;
    let offset = best.actual - best.expected.value;
    let follows = |&WrongValue { actual, expected, .. }: &WrongValue| {
        let tolerance = 2.0 * expected.tolerance + ROUNDING * actual.abs().min(offset.abs());
        is_near(actual, Expected { value: expected.value + offset, tolerance })
    };
    Some(offset)
        .filter(|offset| offset.is_finite() && values.iter().all(follows) && is_clear(values))
}

/// Errors that are barely outside their tolerances would follow any rule.
fn is_clear(values: &[WrongValue]) -> bool {
    values.iter().any(|one| (one.actual - one.expected.value).abs() > 8.0 * one.expected.tolerance)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: usize = 5;
    const COLUMNS: usize = 7;

    fn right(row: usize, column: usize) -> f64 {
        2.0 + f64::sin((row * COLUMNS + column) as f64 * 1.7)
    }

    fn words(actual: impl Fn(usize, usize) -> f64) -> String {
        let of_index = |index: usize| Expected { value: right(0, index), tolerance: 1e-6 };
        let value = |index| WrongValue {
            index,
            actual: actual(index / COLUMNS, index % COLUMNS),
            expected: of_index(index),
        };
        let values = WrongValues {
            tried: (0..ROWS * COLUMNS)
                .map(value)
                .filter(|one| !is_near(one.actual, one.expected))
                .collect(),
            is_all: true,
            length: ROWS * COLUMNS,
            matrix: Some([ROWS, COLUMNS]),
            expected: &|indices| indices.iter().copied().map(of_index).collect(),
        };
        values.describe().unwrap_or_default().replace("the wrong values ", "")
    }

    #[test]
    fn values_that_were_moved_are_recognised() {
        let transposed = |row, column| {
            let index = row * COLUMNS + column;
            right(index % ROWS, index / ROWS)
        };
        assert!(words(transposed).starts_with("are the right ones, transposed"));
        assert_eq!(words(|row, column| right(row, column + 1)), "belong one element further on");
        assert_eq!(
            words(|row, column| right(row.saturating_sub(1), column)),
            "belong one row further back"
        );
        assert_eq!(
            words(|row, column| right(row, COLUMNS - 1 - column)),
            "are the right ones, in the wrong places"
        );
    }

    #[test]
    fn so_are_factors_offsets_and_constants() {
        assert_eq!(
            words(|row, column| 0.125 * right(row, column)),
            "are the right ones times 0.125"
        );
        assert_eq!(
            words(|row, column| -right(row, column)),
            "are the right ones, with the wrong sign"
        );
        assert_eq!(words(|row, column| right(row, column) - 3.0), "are the right ones minus 3");
        assert!(
            words(|row, column| right(row, column) * (row + 2) as f64)
                .contains("factor in each row")
        );
        assert_eq!(words(|_, _| 0.0), "are all 0");
        assert_eq!(words(|_, _| f64::NAN), "are all NaN");
    }

    #[test]
    fn other_errors_get_no_rule() {
        assert_eq!(words(|row, column| right(row, column).powi(2)), "");
        assert_eq!(words(|row, column| right(row, column) + 1.5e-6), "");
    }
}
