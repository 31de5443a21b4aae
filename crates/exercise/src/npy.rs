//! Writes NumPy's `.npy` files, in version 1 of the format that `numpy.lib.format` documents.

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The header is padded so that the data starts at a multiple of this.
const ALIGNMENT: usize = 64;

/// `descr` is NumPy's name for the type, such as `<f4`. `data` are in C's order.
pub fn file(descr: &str, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let mut header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape})}}");
    let unpadded = MAGIC.len() + 4 + header.len() + 1;
    header += &" ".repeat(unpadded.next_multiple_of(ALIGNMENT) - unpadded);
    header.push('\n');
    let length = (header.len() as u16).to_le_bytes();
    [MAGIC, &[1, 0], &length, header.as_bytes(), data].concat()
}

/// NumPy has no bfloat16, so that is written as float32, which holds it exactly.
pub fn file_of_bfloat16(shape: &[usize], data: &[u8]) -> Vec<u8> {
    let widened: Vec<_> = data.chunks(2).flat_map(|half| [0, 0, half[0], half[1]]).collect();
    file("<f4", shape, &widened)
}
