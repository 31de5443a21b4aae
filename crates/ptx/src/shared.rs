//! Where a kernel's shared arrays are.
//!
//! The low bits of an address are the offset that a GPU would give, so banks and alignment are
//! real. The high bits say which array it belongs to, and the highest which block of the cluster.

use std::ops::Range;

use crate::syntax::Variable;
use crate::types::{Space, Ty};

const RANGE_BITS: u32 = 20;
/// From here up is one more than the rank of the block that the address is in, or zero for one's own.
pub const RANK_SHIFT: u32 = 27;
/// Where offset zero lies in an array's range.
const ORIGIN: u32 = 1 << (RANGE_BITS - 1);
/// Dynamic shared memory has the first range after the null one.
const DYNAMIC: u32 = 1;

#[derive(Clone, Default)]
pub struct SharedLayout {
    /// Names and offsets.
    arrays: Vec<(String, Range<u32>)>,
    /// The address of the driver's own array, once it is used.
    reserved: Option<u32>,
    dynamic_name: String,
    dynamic_align: u32,
    end: u32,
}

pub struct SharedArray<'a> {
    pub name: &'a str,
    pub address: u32,
    /// Where its bytes are in the block's shared memory.
    pub offsets: Range<u32>,
}

impl SharedLayout {
    /// The most that an address can hold, which is more than any cluster has.
    pub const MAX_RANK: u32 = (u32::MAX >> RANK_SHIFT) - 1;

    /// Gives the variable's address, or `None` for dynamic shared memory, which follows all others.
    pub(crate) fn add(&mut self, variable: &Variable) -> Option<u32> {
        if variable.bytes == 0 {
            self.dynamic_name = variable.source_name();
            self.dynamic_align = self.dynamic_align.max(variable.align);
            return None;
        }
        let span = crate::decode::lay_out(&mut self.end, variable);
        self.arrays.push((variable.source_name(), span.offset..self.end));
        Some(Self::address(DYNAMIC + self.arrays.len() as u32, span.offset))
    }

    /// The address of the driver's own kilobyte, where cooperative groups keep their scratch.
    pub(crate) fn reserved(&mut self) -> u32 {
        if self.reserved.is_none() {
            let name = "reserved by the driver".into();
            self.reserved = self.add(&Variable {
                name,
                space: Space::Shared,
                ty: Ty::B32,
                align: 128,
                bytes: 1024,
                initial: Vec::new(),
            });
        }
        self.reserved.unwrap_or_default()
    }

    /// The words of the driver's array, if it is used. They start as zeros.
    pub fn reserved_words(&self) -> Range<usize> {
        let array = self.reserved.and_then(|address| self.array(address, 0));
        let offsets = array.map_or(0..0, |array| array.offsets);
        offsets.start as usize / 4..offsets.end as usize / 4
    }

    #[inline]
    fn address(range: u32, offset: u32) -> u32 {
        (range << RANGE_BITS).wrapping_add(ORIGIN + offset)
    }

    #[inline]
    pub fn dynamic_offset(&self) -> u32 {
        self.end.next_multiple_of(self.dynamic_align.max(16))
    }

    pub fn dynamic_address(&self) -> u32 {
        Self::address(DYNAMIC, self.dynamic_offset())
    }

    /// The address of the byte at this offset, if it is in an array.
    pub fn address_of(&self, offset: u32, dynamic_bytes: u32) -> Option<u32> {
        let ranges = DYNAMIC..=DYNAMIC + self.arrays.len() as u32;
        ranges.map(|range| Self::address(range, offset)).find(|&address| {
            self.array(address, dynamic_bytes).is_some_and(|array| array.offsets.contains(&offset))
        })
    }

    /// The array that `address` is in or near.
    #[inline(always)]
    pub fn array(&self, address: u32, dynamic_bytes: u32) -> Option<SharedArray<'_>> {
        let range = address >> RANGE_BITS;
        let (name, offsets) = match range.checked_sub(DYNAMIC)? {
            0 => (&self.dynamic_name, self.dynamic_offset()..self.dynamic_offset() + dynamic_bytes),
            index => {
                let (name, offsets) = self.arrays.get(index as usize - 1)?;
                (name, offsets.clone())
            }
        };
        Some(SharedArray { name, address: Self::address(range, offsets.start), offsets })
    }
}
