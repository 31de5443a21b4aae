//! A matrix descriptor: where a `wgmma` finds a factor in shared memory.
//!
//! The layouts are those of the PTX manual's "Canonical Layouts", in units of 16-byte chunks.

use warpcamp_ptx::asynchronous::Major;
use warpcamp_ptx::tensor_map::{CHUNK_BYTES, Swizzle};

/// The rows of a core matrix, or its columns if it is MN-major.
pub const LINES: usize = 8;

#[derive(Clone, Copy)]
pub struct Descriptor {
    /// In bytes, as are the next two.
    pub start: usize,
    leading: usize,
    stride: usize,
    pub swizzle: Swizzle,
    pub has_base_offset: bool,
    /// The address was not masked, so the bits that name its array have spilt into `leading`.
    is_unmasked: bool,
}

impl Descriptor {
    pub fn new(bits: u64) -> Self {
        let field = |shift: u32| (bits >> shift & 0x3fff) as usize * CHUNK_BYTES;
        Self {
            start: field(0),
            leading: field(16),
            stride: field(32),
            swizzle: Swizzle { span: [CHUNK_BYTES, 128, 64, 32][(bits >> 62) as usize] },
            has_base_offset: bits >> 49 & 7 != 0,
            is_unmasked: bits >> 14 & 3 != 0,
        }
    }

    /// Whether it would mean something else on a GPU, whose addresses are small.
    pub fn is_garbled(&self, major: Major) -> bool {
        self.is_unmasked && (major == Major::Mn || self.swizzle == Swizzle::NONE)
    }

    /// Whether it starts part of the way through its swizzle's pattern, other than along a row.
    pub fn is_off_pattern(&self) -> bool {
        self.swizzle != Swizzle::NONE && self.start % self.swizzle.period() >= 128
    }

    /// The offset of each chunk of one core matrix: that of the `group`th eight rows of `a` or columns
    /// of `b`, and of one `half` of k.
    #[inline]
    pub fn core_matrix(&self, major: Major, group: usize, half: usize) -> [usize; LINES] {
        let span = self.swizzle.span;
        let chunks = span / CHUNK_BYTES;
        let first = match major {
            _ if self.swizzle == Swizzle::NONE => group * self.stride + half * self.leading,
            Major::K => group * self.stride + half * CHUNK_BYTES,
            Major::Mn => {
                group % chunks * CHUNK_BYTES + group / chunks * self.leading + half * self.stride
            }
        };
        std::array::from_fn(|line| self.swizzle.apply(self.start + first + line * span))
    }
}
