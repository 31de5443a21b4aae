//! A case's inputs, outputs and right answers, as `.npy` files.

use warpcamp_launch::{HostBuffer, Output, Role};

use super::element::ElementType;
use super::problem::{Case, Expected, Problem};
use crate::npy;
use crate::report::Attachment;

/// `outputs` is empty if the case did not run to its end.
pub fn files(problem: &dyn Problem, case: &dyn Case, outputs: &[Output]) -> Vec<Attachment> {
    let mut files = Vec::new();
    for (index, buffer) in case.buffers().iter().enumerate() {
        let ty = ElementType::of_buffer(problem, case, index);
        let array = Array { ty, extents: case.extents(index), bytes: buffer.bytes };
        let mut add = |suffix: &str, bytes| {
            files.push(Attachment { file_name: format!("{}{suffix}.npy", buffer.name), bytes });
        };
        let given = || array.file(bytemuck::cast_slice(&buffer.contents));
        match buffer.role {
            Role::Input => add("", given()),
            Role::InPlace => add(".before", given()),
            // Constants repeat an input, and scratch has no right value.
            Role::Constant | Role::Scratch | Role::Output | Role::List | Role::Total => {}
        }
        if let Some(output) = outputs.iter().find(|output| output.buffer == index) {
            add("", array.file(bytemuck::cast_slice(&output.words)));
        }
        if !buffer.role.is_output() {
            continue;
        }
        if let Some(reference) = case.reference(index) {
            add(".expected", array.file(&reference));
        } else if let Some(expected) = all_expected(case, index, buffer) {
            // An infinite tolerance stands for a value that is not known.
            let value =
                |one: &Expected| if one.tolerance.is_finite() { one.value } else { f64::NAN };
            add(".expected", array.file_of_doubles(expected.iter().map(value).collect()));
            add(
                ".tolerance",
                array.file_of_doubles(expected.iter().map(|one| one.tolerance).collect()),
            );
        }
    }
    files
}

fn all_expected(case: &dyn Case, index: usize, buffer: &HostBuffer) -> Option<Vec<Expected>> {
    let all: Vec<_> = (0..buffer.bytes / buffer.element_bytes).collect();
    Some(case.expected(index, &all)).filter(|expected| expected.len() == all.len())
}

struct Array {
    ty: Option<ElementType>,
    extents: Option<Vec<usize>>,
    bytes: usize,
}

impl Array {
    /// What has no type of NumPy's is saved as its bytes.
    fn file(&self, data: &[u8]) -> Vec<u8> {
        let data = &data[..data.len().min(self.bytes)];
        let Some(ty) = self.ty else { return npy::file("|u1", &[data.len()], data) };
        let shape = self.shape(data.len() / ty.scalar_bytes());
        let scalars: usize = shape.iter().product();
        ty.npy(&shape, &data[..scalars * ty.scalar_bytes()])
    }

    fn file_of_doubles(&self, values: Vec<f64>) -> Vec<u8> {
        npy::file("<f8", &self.shape(values.len()), bytemuck::cast_slice(&values))
    }

    /// A vector's components are the last axis. An input may be padded to whole words.
    fn shape(&self, scalars: usize) -> Vec<usize> {
        let components = self.ty.map_or(1, |ty| ty.components);
        let elements = scalars / components;
        let is_whole = |extents: &Vec<usize>| {
            let padding = elements.checked_sub(extents.iter().product());
            padding
                .is_some_and(|padding| padding * self.ty.map_or(4, ElementType::scalar_bytes) < 4)
        };
        let mut shape = self.extents.clone().filter(is_whole).unwrap_or_else(|| vec![elements]);
        if components > 1 {
            shape.push(components);
        }
        shape
    }
}
