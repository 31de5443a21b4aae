//! The computation behind a kernel exercise.

use std::ops::RangeInclusive;

use warpcamp_launch::{Arg, HostBuffer, Output};
use warpcamp_model::Shape;

use super::compare::{self, Mismatch};
use crate::report::Attachment;

/// A computation, with the cases that check it. Several exercises may share one.
pub trait Problem: Sync {
    /// In the order in which they are launched.
    fn kernels(&self) -> &'static [Signature];

    /// Awkward sizes, the simplest first.
    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>>;

    /// Realistic sizes, the largest last. That one is timed, unless the kernel has to be emulated
    /// in full and cannot be at that size.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>>;

    /// One of these runs in full before a sample of the timed case earns a pass: the first in which
    /// a kernel has more blocks than the GPU holds at once. They ascend in size, and are aligned as
    /// the timed case is, so that they take its paths. The less work for each block, the better.
    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        self.timed_cases(seed)
    }

    /// For the task's sheet, which must not wait for any data to be made.
    fn timed_size(&self) -> Option<String> {
        Some(self.timed_cases(0).last()?.size())
    }

    /// The sizes that a learner may choose for one case.
    fn dimensions(&self) -> Vec<Dimension> {
        Vec::new()
    }

    /// A case with one value for each of [`Self::dimensions`], each within its limits. The error
    /// says why they do not go together.
    fn case_with(&self, _values: &[usize], _seed: u64) -> Result<Box<dyn Case>, String> {
        Err("it has only its own cases".into())
    }

    /// Whether a file may leave this kernel out, having fused it with another.
    fn is_optional(&self, _kernel: usize) -> bool {
        false
    }

    /// Whether [`Case::shape`] gives the launch shapes, so that a file needs no `_launch` function.
    fn sets_shapes(&self) -> bool {
        false
    }

    /// Whether only a `solve` answers it. Its one signature then just gives the parameters.
    fn needs_solve(&self) -> bool {
        false
    }

    fn allows_tensor_cores(&self) -> bool {
        false
    }

    /// With no fair floor, a kernel is graded on its share of the best known time: our solution's,
    /// on the last timed case.
    fn is_irregular(&self) -> bool {
        false
    }
}

/// One size of a problem, with seeded data. It should make that data only when it is asked for.
pub trait Case: Sync {
    /// Such as `m = 3, n = 5, k = 7`.
    fn size(&self) -> String;

    /// Its value for each of [`Problem::dimensions`].
    fn size_values(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Whether a report must keep its sizes and its results from the learner.
    fn is_secret(&self) -> bool {
        false
    }

    fn buffers(&self) -> Vec<HostBuffer>;

    /// A buffer's length along each axis, the slowest first, in what its parameter points to. `None`
    /// for a flat one.
    fn extents(&self, _buffer: usize) -> Option<Vec<usize>> {
        None
    }

    /// The arguments of one of [`Problem::kernels`].
    fn args(&self, kernel: usize) -> Vec<Arg>;

    /// The shape of a launch, where the exercise sets it.
    fn shape(&self, _kernel: usize) -> Option<Shape> {
        None
    }

    fn work(&self) -> Work;

    /// Whether the words that were written are right, and how many that vouches for.
    ///
    /// Where a launch was sampled, only some are written. It never is if there are several, or if
    /// an output is a list or a total. That all of a plain output is written is checked apart.
    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        compare::each_element(self, outputs)
    }

    /// The right values of some elements of an output buffer. `indices` ascend. A case with a
    /// `judge` of its own need not give any.
    fn expected(&self, _buffer: usize, _indices: &[usize]) -> Vec<Expected> {
        Vec::new()
    }

    /// The bytes of one right output, from a case that gives no [`Self::expected`].
    fn reference(&self, _buffer: usize) -> Option<Vec<u8>> {
        None
    }

    /// Whether an output holds `int`s, and not `float`s.
    fn is_integer(&self, _buffer: usize) -> bool {
        false
    }

    /// The number that an output's element holds, from its bits.
    fn value(&self, buffer: usize, bits: u64) -> f64 {
        match self.is_integer(buffer) {
            true => f64::from(bits as i32),
            false => f64::from(f32::from_bits(bits as u32)),
        }
    }

    /// A picture of where these words of an output belong, which were never written.
    fn picture(
        &self,
        _buffer: usize,
        _words: &mut dyn Iterator<Item = usize>,
    ) -> Option<Attachment> {
        None
    }

    /// Such as `c[2][3]`.
    fn element(&self, buffer: usize, mut index: usize) -> String {
        let name = self.buffers().swap_remove(buffer).name;
        let Some(extents) = self.extents(buffer) else { return format!("{name}[{index}]") };
        if extents.is_empty() {
            return format!("*{name}");
        }
        let mut subscripts = String::new();
        for extent in extents.iter().rev() {
            subscripts.insert_str(0, &format!("[{}]", index % extent));
            index /= extent;
        }
        name + &subscripts
    }
}

/// One of a problem's sizes, with the values that its task allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub name: &'static str,
    pub range: RangeInclusive<usize>,
    pub multiple_of: usize,
}

impl Dimension {
    /// Any positive `int`.
    pub fn new(name: &'static str) -> Self {
        Self { name, range: 1..=i32::MAX as usize, multiple_of: 1 }
    }

    pub fn within(self, range: RangeInclusive<usize>) -> Self {
        Self { range, ..self }
    }

    pub fn multiple_of(self, multiple_of: usize) -> Self {
        Self { multiple_of, ..self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Expected {
    pub value: f64,
    pub tolerance: f64,
}

/// What the problem needs, however it is solved.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub bytes: f64,
    /// In each of these, a multiply-add counts as two.
    pub fp32_operations: f64,
    pub tensor_operations: f64,
    /// On the tensor cores too, but these are set against cuBLAS's rate, and not the pipe's.
    pub bf16_operations: f64,
    /// Against twice that rate.
    pub fp8_operations: f64,
    pub dp4a_operations: f64,
}

impl Work {
    pub fn fp32(bytes: f64, fp32_operations: f64) -> Self {
        Self { bytes, fp32_operations, ..Self::default() }
    }
}

#[derive(PartialEq, Eq)]
pub struct Signature {
    pub name: &'static str,
    pub params: &'static [Param],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Param {
    /// As C++ spells it.
    pub ty: &'static str,
    pub name: &'static str,
}

impl Param {
    pub const fn new(ty: &'static str, name: &'static str) -> Self {
        Self { ty, name }
    }
}

impl Signature {
    /// The parameters that the launch function takes too.
    pub fn scalars(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(|param| !param.ty.ends_with('*'))
    }

    pub fn declaration(&self) -> String {
        format!("extern \"C\" __global__ void {}({})", self.name, declare(self.params.iter()))
    }

    pub fn launch_declaration(&self) -> String {
        format!("__device__ Launch {}_launch({})", self.name, declare(self.scalars()))
    }
}

pub(crate) fn declare<'a>(params: impl Iterator<Item = &'a Param>) -> String {
    params.map(|param| format!("{} {}", param.ty, param.name)).collect::<Vec<_>>().join(", ")
}
