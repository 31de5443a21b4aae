//! Where the bad elements of an output lie, in words.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Mark, Marks};

/// From the last axis on. Any before these count as one with the third.
const AXES: [&str; 3] = ["column", "row", "plane"];
/// No more indices than this are listed one by one.
const MAX_LISTED: usize = 4;
/// A shorter run across rows comes about by chance.
const MIN_RUN: usize = 8;

/// The smallest set of rows, of columns and so on that holds some items.
struct Hull {
    /// From the last axis on, the indices that are in it.
    axes: Vec<Vec<bool>>,
    /// Whether it holds no other item.
    is_filled: bool,
}

/// The rest of a sentence whose subject is the bad elements. `element` names an item.
pub fn describe(marks: &Marks, element: impl Fn(usize) -> String) -> Option<String> {
    let items = &marks.items;
    let count = items.iter().filter(|&&mark| mark == Mark::Bad).count();
    if count < 2 || count == items.len() || items.contains(&Mark::Unseen) {
        return None;
    }
    let bad = Hull::of(marks, Mark::Bad);
    let good = Hull::of(marks, Mark::Good);
    let outside =
        || Some(format!("everything but {}", good.describe().filter(|_| good.is_filled)?));
    let run = || {
        let [run] = &runs(items.iter().map(|&mark| mark == Mark::Bad))[..] else { return None };
        let ends = [run.start, run.end - 1].map(&element);
        (run.len() >= MIN_RUN).then(|| format!("the run from {} to {}", ends[0], ends[1]))
    };
    let filled = bad.describe().filter(|_| bad.is_filled);
    match filled.or_else(|| about_diagonal(marks)).or_else(outside).or_else(run) {
        Some(region) => Some(format!("fill {region}")),
        None => Some(format!("all lie in {}", Hull { is_filled: false, ..bad }.describe()?)),
    }
}

fn about_diagonal(marks: &Marks) -> Option<String> {
    use Ordering::{Equal, Greater, Less};
    const SIDES: [(&[Ordering], &str); 6] = [
        (&[Less, Greater], "everything but the diagonal"),
        (&[Equal], "the diagonal"),
        (&[Less], "everything above the diagonal"),
        (&[Greater], "everything below the diagonal"),
        (&[Less, Equal], "the diagonal and everything above it"),
        (&[Greater, Equal], "the diagonal and everything below it"),
    ];
    let [.., rows @ (2..), columns @ (2..)] = marks.extents[..] else { return None };
    let is_match = |sides: &[Ordering]| {
        let side = |item: usize| (item / columns % rows).cmp(&(item % columns));
        let mut items = marks.items.iter().enumerate();
        items.all(|(item, &mark)| (mark == Mark::Bad) == sides.contains(&side(item)))
    };
    SIDES.iter().find(|(sides, _)| is_match(sides)).map(|(_, words)| (*words).into())
}

impl Hull {
    fn of(marks: &Marks, wanted: Mark) -> Self {
        let mut extents: Vec<_> = marks.extents.iter().rev().copied().collect();
        if extents.len() > AXES.len() {
            let planes = extents.drain(AXES.len() - 1..).product();
            extents.push(planes);
        }
        let mut axes: Vec<_> = extents.iter().map(|&extent| vec![false; extent]).collect();
        let mut count = 0;
        for (mut item, _) in marks.items.iter().enumerate().filter(|(_, mark)| **mark == wanted) {
            count += 1;
            for axis in &mut axes {
                let extent = axis.len();
                axis[item % extent] = true;
                item /= extent;
            }
        }
        let sizes = axes.iter().map(|axis| axis.iter().filter(|&&is_in| is_in).count());
        Self { is_filled: sizes.product::<usize>() == count, axes }
    }

    /// `None` if it is everything, or has no short description.
    fn describe(&self) -> Option<String> {
        let nouns = if self.axes.len() == 1 { &["element"][..] } else { &AXES };
        let partial = self.axes.iter().zip(nouns).filter(|(axis, _)| axis.contains(&false));
        let parts = partial.map(|(axis, noun)| describe_axis(axis, noun));
        // What only has to hold the items may take in the whole of an axis that has no pattern.
        let parts: Vec<_> = match self.is_filled {
            true => parts.collect::<Option<_>>()?,
            false => parts.flatten().collect(),
        };
        let region = parts.join(" of ");
        let is_range = |axis: &Vec<bool>| matches!(&runs(axis.iter().copied())[..], [run] if (2..axis.len()).contains(&run.len()));
        match &self.axes[..] {
            _ if region.is_empty() => None,
            [columns, rows, ..] if self.is_filled && is_range(columns) && is_range(rows) => {
                Some(format!("one tile: {region}"))
            }
            _ => Some(region),
        }
    }
}

fn runs(is_in: impl Iterator<Item = bool>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, _) in is_in.enumerate().filter(|(_, is_in)| *is_in) {
        match runs.last_mut() {
            Some(run) if run.end == index => run.end += 1,
            _ => runs.push(index..index + 1),
        }
    }
    runs
}

fn describe_axis(is_in: &[bool], noun: &str) -> Option<String> {
    let runs = runs(is_in.iter().copied());
    let first = runs.first()?;
    let start = first.start;
    let last = first.end - 1;
    let Some(second) = runs.get(1) else {
        return Some(match first.len() {
            1 if start == 0 => format!("the first {noun}"),
            1 if first.end == is_in.len() => format!("the last {noun}"),
            1 => format!("{noun} {start}"),
            count if start == 0 => format!("the first {count} {noun}s"),
            count if first.end == is_in.len() => format!("the last {count} {noun}s (from {start})"),
            _ => format!("{noun}s {start} to {last}"),
        });
    };
    let period = second.start - start;
    let repeats = 2 * period <= is_in.len()
        && is_in
            .iter()
            .enumerate()
            .all(|(index, &is_in)| is_in == first.contains(&(index % period)));
    if repeats {
        return Some(match first.len() {
            1 if period == 2 => format!("every other {noun} (from {start})"),
            1 => format!("one {noun} in every {period} (from {start})"),
            _ => format!("{noun}s {start} to {last} in every {period}"),
        });
    }
    let indices = runs.iter().cloned().flatten().take(MAX_LISTED + 1);
    let indices: Vec<_> = indices.map(|index| index.to_string()).collect();
    let (last, others) = indices.split_last().filter(|_| indices.len() <= MAX_LISTED)?;
    Some(format!("{noun}s {} and {last}", others.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(extents: &[usize], is_bad: impl Fn(usize, usize) -> bool) -> String {
        describe(&Marks::of(extents, is_bad), |item| format!("#{item}")).unwrap_or_default()
    }

    #[test]
    fn rows_columns_and_tiles_are_named() {
        let size = &[40, 70];
        assert_eq!(words(size, |row, _| row == 39), "fill the last row");
        assert_eq!(words(size, |_, col| col % 2 == 1), "fill every other column (from 1)");
        assert_eq!(words(size, |_, col| col >= 64), "fill the last 6 columns (from 64)");
        assert_eq!(words(size, |row, _| (8..32).contains(&row)), "fill rows 8 to 31");
        assert_eq!(words(size, |_, col| col % 32 >= 8), "fill columns 8 to 31 in every 32");
        assert_eq!(words(size, |row, _| row == 0 || row == 39), "fill rows 0 and 39");
        assert_eq!(
            words(size, |row, col| row / 8 == 1 && col / 16 == 2),
            "fill one tile: columns 32 to 47 of rows 8 to 15"
        );
        assert_eq!(words(&[3, 4, 8], |row, _| row / 4 == 1), "fill plane 1");
        assert_eq!(words(&[100], |_, at| at % 4 == 3), "fill one element in every 4 (from 3)");
    }

    #[test]
    fn so_are_edges_triangles_and_runs() {
        let size = &[40, 70];
        assert_eq!(
            words(size, |row, col| row >= 32 || col >= 64),
            "fill everything but one tile: the first 64 columns of the first 32 rows"
        );
        assert_eq!(words(size, |row, col| row != col), "fill everything but the diagonal");
        assert_eq!(words(size, |row, col| row < col), "fill everything above the diagonal");
        assert_eq!(
            words(size, |row, col| 70 * row + col >= 256),
            "fill the run from #256 to #2799"
        );
    }

    #[test]
    fn nothing_is_said_to_be_filled_that_is_not() {
        assert_eq!(
            words(&[40, 70], |row, col| row == 39 && col != 5 && col != 9),
            "all lie in the last row"
        );
        assert_eq!(words(&[40, 70], |row, col| (row * row + 3 * col * col) % 7 < 3), "");
    }
}
