//! NumPy's `.npy` files of plain numbers, in versions 1 to 3 of the format that
//! `numpy.lib.format` documents.

use warpcamp_exercise::npy::{self, MAGIC};

use crate::element::{Element, little_endian};
use crate::manifest::Buffer;

struct Array<'a> {
    kind: Kind,
    item_bytes: usize,
    is_big_endian: bool,
    is_fortran_order: bool,
    shape: Vec<usize>,
    data: &'a [u8],
}

#[derive(Clone, Copy)]
enum Kind {
    Unsigned,
    Signed,
    Float(Element),
}

/// The file's values as the buffer's elements, in C's order. The error follows the file's name.
pub fn read(file: &[u8], buffer: &Buffer) -> Result<Vec<u8>, String> {
    let array = Array::parse(file)?;
    let name = &buffer.name;
    let count = array.data.len() / array.item_bytes;
    if count != buffer.length {
        return Err(format!("has {count} values, and `{name}` has {}", buffer.length));
    }
    let extents = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&size| size > 1));
    let (given, wanted) = (extents(&array.shape), extents(&buffer.shape));
    if given.len() > 1 && wanted.len() > 1 && given != wanted {
        return Err(format!(
            "has the shape {:?}, and `{name}` has {:?}",
            array.shape, buffer.shape
        ));
    }
    let values = || (0..count).map(|index| array.value(index));
    if let Some(value) = values().find(|&value| !buffer.element.holds(value)) {
        let element = buffer.element.cpp_name();
        return Err(format!("has the value {value}, which does not fit `{element} {name}[]`"));
    }
    Ok(buffer.element.encode(values()))
}

pub fn write(bytes: &[u8], buffer: &Buffer) -> Vec<u8> {
    let descr = match buffer.element {
        Element::Int => "<i4",
        Element::Float => "<f4",
        Element::Double => "<f8",
        Element::Half => "<f2",
        Element::Byte => "|u1",
        Element::Bfloat16 => return npy::file_of_bfloat16(&buffer.shape, bytes),
    };
    npy::file(descr, &buffer.shape, bytes)
}

impl<'a> Array<'a> {
    fn parse(file: &'a [u8]) -> Result<Self, String> {
        let (header, data) = split(file).ok_or("is not a .npy file, as `numpy.save` writes one")?;
        let field = |key: &str| Some(header.split_once(&format!("'{key}':"))?.1.trim_start());
        let descr = field("descr").and_then(|rest| rest.strip_prefix('\'')?.split('\'').next());
        let (kind, item_bytes) = descr.and_then(type_of).ok_or(
            "does not hold plain integers or floats: convert it with `astype` before saving",
        )?;
        let sizes = field("shape").and_then(|rest| rest.strip_prefix('(')?.split(')').next());
        let sizes = sizes.ok_or("has a header with no shape")?.split(',').map(str::trim);
        let shape = sizes.filter(|size| !size.is_empty()).map(str::parse);
        let shape: Vec<usize> = shape.collect::<Result<_, _>>().or(Err("has a damaged header"))?;
        let bytes = shape.iter().try_fold(item_bytes, |bytes, &size| bytes.checked_mul(size));
        if bytes != Some(data.len()) {
            return Err(format!(
                "has {} bytes of data, which is not what its header says",
                data.len()
            ));
        }
        Ok(Self {
            kind,
            item_bytes,
            is_big_endian: descr.is_some_and(|descr| descr.starts_with('>')),
            is_fortran_order: field("fortran_order").is_some_and(|rest| rest.starts_with("True")),
            shape,
            data,
        })
    }

    /// `index` counts in C's order, in which the last axis changes fastest.
    fn value(&self, mut index: usize) -> f64 {
        if self.is_fortran_order {
            let mut transposed = 0;
            for size in self.shape.iter().rev() {
                transposed = transposed * size + index % size;
                index /= size;
            }
            index = transposed;
        }
        let mut bits = little_endian(&self.data[index * self.item_bytes..][..self.item_bytes]);
        let unused = 64 - 8 * self.item_bytes;
        if self.is_big_endian {
            bits = bits.swap_bytes() >> unused;
        }
        match self.kind {
            Kind::Unsigned => bits as f64,
            Kind::Signed => ((bits << unused) as i64 >> unused) as f64,
            Kind::Float(element) => element.value(bits),
        }
    }
}

/// The header's text, and the data.
fn split(file: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match file.strip_prefix(MAGIC)? {
        [1, _, rest @ ..] => rest.split_at_checked(2)?,
        [2 | 3, _, rest @ ..] => rest.split_at_checked(4)?,
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(little_endian(length) as usize)?;
    Some((str::from_utf8(header).ok()?, data))
}

/// The kind and the size of a type such as `<f4`.
fn type_of(descr: &str) -> Option<(Kind, usize)> {
    let (letter, size) = descr.get(1..)?.split_at_checked(1)?;
    let size = size.parse().ok().filter(|size| [1, 2, 4, 8].contains(size))?;
    let kind = match (letter, size) {
        ("u" | "b", _) => Kind::Unsigned,
        ("i", _) => Kind::Signed,
        ("f", 2) => Kind::Float(Element::Half),
        ("f", 4) => Kind::Float(Element::Float),
        ("f", 8) => Kind::Float(Element::Double),
        _ => return None,
    };
    Some((kind, size))
}
