//! The PTX manual's tables of "Swizzling Modes": which 16-byte chunk is at each place of a line.

const SPAN_32: &[[usize; 8]] = &[[0, 1, 2, 3, 4, 5, 6, 7], [1, 0, 3, 2, 5, 4, 7, 6]];
const SPAN_64: &[[usize; 8]] = &[
    [0, 1, 2, 3, 4, 5, 6, 7],
    [1, 0, 3, 2, 5, 4, 7, 6],
    [2, 3, 0, 1, 6, 7, 4, 5],
    [3, 2, 1, 0, 7, 6, 5, 4],
];
const SPAN_128: &[[usize; 8]] = &[
    [0, 1, 2, 3, 4, 5, 6, 7],
    [1, 0, 3, 2, 5, 4, 7, 6],
    [2, 3, 0, 1, 6, 7, 4, 5],
    [3, 2, 1, 0, 7, 6, 5, 4],
    [4, 5, 6, 7, 0, 1, 2, 3],
    [5, 4, 7, 6, 1, 0, 3, 2],
    [6, 7, 4, 5, 2, 3, 0, 1],
    [7, 6, 5, 4, 3, 2, 1, 0],
];

/// A span of 16 bytes is no swizzle.
pub const SPANS: [usize; 4] = [16, 32, 64, 128];

/// Where the byte goes that would be at `offset` with no swizzle.
pub fn place_of(offset: usize, span: usize) -> usize {
    let table = match span {
        16 => return offset,
        32 => SPAN_32,
        64 => SPAN_64,
        _ => SPAN_128,
    };
    let line = offset / 128;
    let chunk = offset % 128 / 16;
    let place = table[line % table.len()].iter().position(|&found| found == chunk).unwrap();
    128 * line + 16 * place + offset % 16
}
