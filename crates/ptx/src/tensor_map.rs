//! A tensor map: the description of an array in global memory that the TMA copies boxes of.
//!
//! NVIDIA's layout of its 128 bytes is secret, so this one is ours. The fields hold the values of
//! `tensormap.replace`, and the rules are those of `cuTensorMapEncodeTiled`.

use bytemuck::{Pod, Zeroable};

use crate::types::Ty;

pub const MAX_RANK: usize = 5;
const MAX_BOX_SIDE: u32 = 256;
const MAX_STEP: u32 = 8;
const STRIDE_BITS: u32 = 40;
/// Addresses, strides and a box's rows are multiples of this, and a swizzle moves pieces of this size.
pub const CHUNK_BYTES: usize = 16;

/// Its dimensions go from the innermost out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct TensorMap {
    pub address: u64,
    /// [`Self::MARK`] if the host made it, so that it can be found among a kernel's arguments.
    pub mark: u64,
    /// In bytes, for each dimension but the innermost.
    pub strides: [u64; MAX_RANK - 1],
    /// In elements, as are the next two.
    pub sizes: [u32; MAX_RANK],
    pub box_sizes: [u32; MAX_RANK],
    pub steps: [u32; MAX_RANK],
    /// One less than the rank.
    pub last_dimension: u32,
    /// An index into [`ELEMENT_TYPES`].
    pub element_type: u32,
    pub interleave: u32,
    /// From 1 to 3 for spans of 32, 64 and 128 bytes.
    pub swizzle: u32,
    /// 1 if elements outside the tensor are NaN, and 0 if they are zeros.
    pub fills_with_nan: u32,
}

/// In the order of `tensormap.replace.elemtype`, each with its `CUtensorMapDataType`. The second `f32`
/// and the second `tf32` flush subnormals.
pub const ELEMENT_TYPES: [(&str, u32); 13] = [
    ("u8", 0),
    ("u16", 1),
    ("u32", 2),
    ("s32", 3),
    ("u64", 4),
    ("s64", 5),
    ("f16", 6),
    ("f32", 7),
    ("f32", 10),
    ("f64", 8),
    ("bf16", 9),
    ("tf32", 11),
    ("tf32", 12),
];

/// A rule that a tensor map breaks. Dimensions count from 0, the innermost.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TensorMapError {
    #[error("its rank is {0}, and must be from 1 to {MAX_RANK}")]
    Rank(u64),
    #[error("its {0} is not one that Hopper has")]
    Mode(&'static str),
    #[error("the tensor's address is not a multiple of {CHUNK_BYTES} bytes")]
    Address,
    #[error("the tensor's size in dimension {0} is zero")]
    Size(usize),
    #[error(
        "the stride of dimension {dimension} is {bytes} bytes, and must be a multiple of \
         {CHUNK_BYTES} below 2^{STRIDE_BITS}"
    )]
    Stride { dimension: usize, bytes: u64 },
    #[error(
        "the box has {size} elements in dimension {dimension}, and may have 1 to {MAX_BOX_SIDE}"
    )]
    BoxSize { dimension: usize, size: u32 },
    #[error("a row of the box has {0} bytes, which is not a multiple of {CHUNK_BYTES}")]
    RowBytes(usize),
    #[error("a row of the box has {bytes} bytes, which is more than the swizzle's span of {span}")]
    RowOverSpan { bytes: usize, span: usize },
    #[error(
        "the element stride of dimension {dimension} is {step}, and must be from 1 to {MAX_STEP}"
    )]
    Step { dimension: usize, step: u32 },
    #[error("only floating-point elements can be filled with NaN")]
    NanFill,
}

/// Swaps the 16-byte chunks within each span of shared memory, by the number of their 128-byte line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle {
    /// 16 for none.
    pub span: usize,
}

impl Swizzle {
    pub const NONE: Self = Self { span: CHUNK_BYTES };

    /// Where the byte is that would be at `address` with no swizzle.
    #[inline]
    pub fn apply(self, address: usize) -> usize {
        address ^ (address >> 3 & (self.span - CHUNK_BYTES))
    }

    /// The bytes after which the pattern repeats.
    pub fn period(self) -> usize {
        8 * self.span
    }
}

impl TensorMap {
    pub const BYTES: usize = size_of::<Self>();
    pub const MARK: u64 = u64::from_le_bytes(*b"\x7fTensMap");

    pub fn check(&self) -> Result<(), TensorMapError> {
        if self.last_dimension as usize >= MAX_RANK {
            return Err(TensorMapError::Rank(u64::from(self.last_dimension) + 1));
        }
        let modes = [
            ("element type", self.element_type, ELEMENT_TYPES.len() as u32),
            ("interleave", self.interleave, 3),
            ("swizzle", self.swizzle, 4),
            ("fill", self.fills_with_nan, 2),
        ];
        if let Some((name, ..)) = modes.into_iter().find(|(_, value, count)| value >= count) {
            return Err(TensorMapError::Mode(name));
        }
        if !self.address.is_multiple_of(CHUNK_BYTES as u64) {
            return Err(TensorMapError::Address);
        }
        (0..self.rank()).try_for_each(|dimension| self.check_dimension(dimension))?;
        if self.fills_with_nan == 1 && !self.ty().is_float() {
            return Err(TensorMapError::NanFill);
        }
        let bytes = self.row_bytes();
        let span = self.swizzle().span;
        match self.interleave {
            0 if !bytes.is_multiple_of(CHUNK_BYTES) => Err(TensorMapError::RowBytes(bytes)),
            0 if self.swizzle != 0 && bytes > span => {
                Err(TensorMapError::RowOverSpan { bytes, span })
            }
            _ => Ok(()),
        }
    }

    fn check_dimension(&self, dimension: usize) -> Result<(), TensorMapError> {
        if self.sizes[dimension] == 0 {
            return Err(TensorMapError::Size(dimension));
        }
        if let Some(outer) = dimension.checked_sub(1) {
            let bytes = self.strides[outer];
            if !bytes.is_multiple_of(CHUNK_BYTES as u64) || bytes >> STRIDE_BITS != 0 {
                return Err(TensorMapError::Stride { dimension, bytes });
            }
        }
        let size = self.box_sizes[dimension];
        if !(1..=MAX_BOX_SIDE).contains(&size) {
            return Err(TensorMapError::BoxSize { dimension, size });
        }
        let step = self.steps[dimension];
        if !(1..=MAX_STEP).contains(&step) {
            return Err(TensorMapError::Step { dimension, step });
        }
        Ok(())
    }

    pub fn rank(&self) -> usize {
        self.last_dimension as usize + 1
    }

    /// This and the methods below need a map that has passed [`Self::check`].
    pub fn ty(&self) -> Ty {
        Ty::parse(ELEMENT_TYPES[self.element_type as usize].0).expect("they are PTX's names")
    }

    pub fn swizzle(&self) -> Swizzle {
        Swizzle { span: CHUNK_BYTES << self.swizzle }
    }

    /// Of the box's innermost dimension.
    pub fn row_bytes(&self) -> usize {
        (self.box_sizes[0] * self.ty().bytes()) as usize
    }

    /// How many rows of the box are copied, along an outer dimension.
    pub fn rows_along(&self, dimension: usize) -> usize {
        self.box_sizes[dimension].div_ceil(self.steps[dimension]) as usize
    }

    /// What one copy puts in shared memory.
    pub fn box_bytes(&self) -> usize {
        (1..self.rank()).fold(self.row_bytes(), |bytes, outer| bytes * self.rows_along(outer))
    }
}
