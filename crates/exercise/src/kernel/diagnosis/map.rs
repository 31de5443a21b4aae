//! A small picture of where an output's bad elements are.

use super::{Mark, Marks};
use crate::kernel::compare::Shortfall;
use crate::report::Drawing;

const MAX_COLUMNS: usize = 64;
const MAX_ROWS: usize = 16;
/// A flat output is folded into so many.
const MAX_FOLDED_ROWS: usize = 4;

const ALL_BAD: char = '█';
const SOME_BAD: char = '▒';
const GOOD: char = '░';
const UNSEEN: char = ' ';

/// `None` where a picture would say nothing: there is one item, or all are bad.
pub fn draw(name: &str, marks: &Marks, shortfall: &Shortfall) -> Option<Drawing> {
    if marks.items.iter().all(|&mark| mark == Mark::Bad) {
        return None;
    }
    // Powers of two keep the edges of the usual tiles between the cells.
    let scale = |extent: usize, cells: usize| extent.div_ceil(cells).next_power_of_two();
    let [mut rows, mut columns] = marks.rows_and_columns();
    let is_folded = rows == 1 || columns == 1;
    if is_folded {
        let count = marks.items.len();
        columns = count.min(MAX_COLUMNS * scale(count, MAX_COLUMNS * MAX_FOLDED_ROWS));
        rows = count.div_ceil(columns);
    }
    let height = scale(rows, MAX_ROWS);
    let width = scale(columns, MAX_COLUMNS);
    let cell = |top: usize, left: usize| {
        let own = (top..rows.min(top + height)).flat_map(|row| {
            let items = row * columns + left..row * columns + columns.min(left + width);
            items.filter_map(|item| marks.items.get(item))
        });
        let has = |wanted: Mark| own.clone().any(|&mark| mark == wanted);
        match (has(Mark::Bad), has(Mark::Good)) {
            (true, false) => ALL_BAD,
            (true, true) => SOME_BAD,
            (false, true) => GOOD,
            (false, false) => UNSEEN,
        }
    };

    // A character is half as wide as it is high.
    let repeats = if 2 * columns.div_ceil(width) <= MAX_COLUMNS { 2 } else { 1 };
    let label = |top: usize| if is_folded { top * columns } else { top }.to_string();
    let margin = label(rows - 1).len();
    let line = |top: usize| {
        let cells = (0..columns).step_by(width).map(|left| cell(top, left));
        let cells: String = cells.flat_map(|cell| std::iter::repeat_n(cell, repeats)).collect();
        format!("{:>margin$} {}", label(top), cells.trim_end())
    };
    let mut lines: Vec<_> = (0..rows).step_by(height).map(line).collect();
    let is_mixed = lines.iter().any(|line| line.contains(SOME_BAD));
    lines.push(legend(marks, shortfall, is_mixed));

    let extents: Vec<_> = marks.extents.iter().map(usize::to_string).collect();
    let mut title = format!("Map of {name} ({})", extents.join("×"));
    match (height, width) {
        (1, 1) => {}
        _ if is_folded => title += &format!(", {width} elements to a cell"),
        _ => title += &format!(", {height}×{width} elements to a cell"),
    }
    Some(Drawing { title, lines })
}

fn legend(marks: &Marks, shortfall: &Shortfall, is_mixed: bool) -> String {
    let [bad, good] = match shortfall {
        Shortfall::Unwritten => ["never written", "written"],
        Shortfall::Wrong(_) => ["wrong", "right"],
    };
    let mut parts = vec![format!("{ALL_BAD} {bad}")];
    parts.extend(is_mixed.then(|| format!("{SOME_BAD} partly")));
    parts.push(format!("{GOOD} {good}"));
    parts.extend(marks.items.contains(&Mark::Unseen).then(|| "blank: not sampled".into()));
    parts.join("   ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_output_has_a_cell_for_each_element() {
        let map =
            draw("c", &Marks::of(&[2, 3], |row, col| row == col), &Shortfall::Unwritten).unwrap();
        assert_eq!(map.title, "Map of c (2×3)");
        assert_eq!(map.lines, ["0 ██░░░░", "1 ░░██░░", "█ never written   ░ written"]);
    }

    #[test]
    fn one_bad_element_shows_in_any_output_and_the_map_stays_small() {
        for extents in [&[100_003][..], &[1000, 1000], &[3, 70_000], &[70_000, 3], &[5000, 1]] {
            let marks = Marks::of(extents, |row, col| {
                (row + 1) * (col + 1) == extents.iter().product::<usize>()
            });
            let map = draw("c", &marks, &Shortfall::Wrong(Vec::new())).unwrap();
            let picture = &map.lines[..map.lines.len() - 1];
            assert!(picture.len() <= MAX_ROWS, "{extents:?}");
            assert!(picture.iter().all(|line| line.chars().count() <= 76), "{extents:?}");
            assert!(picture[picture.len() - 1].ends_with([SOME_BAD, ALL_BAD]), "{extents:?}");
        }
    }
}
