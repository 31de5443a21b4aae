//! The operands of Hopper's asynchronous instructions: bulk copies, warpgroup products and their waits.

use crate::opcode::AtomicOperation;
use crate::types::Ty;

/// `cp.async.bulk` and `cp.reduce.async.bulk`, with or without a tensor map.
///
/// It reads its far address (two registers), an address in shared memory, an mbarrier's address, a mask
/// of the cluster's blocks, and then its size or its coordinates.
#[derive(Clone, Copy, Debug)]
pub struct BulkCopy {
    pub route: Route,
    /// The number of its coordinates, if the far address is that of a tensor map.
    pub dimensions: Option<u8>,
    pub multicasts: bool,
    /// It combines with what is there. A tensor map gives its own type.
    pub reduction: Option<(AtomicOperation, Option<Ty>)>,
    /// A slice needs only the addresses in global memory, so shared memory is left alone.
    pub is_address_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    GlobalToShared,
    SharedToGlobal,
    /// The far address is the source, in the block's own shared memory.
    SharedToShared,
}

/// One warp's part of `wgmma.mma_async`: 16 rows of `d (64×n) = a (64×k) · b (k×n) + d`. A row of `a`
/// always has 256 bits.
///
/// It reads the predicate that keeps `d`, the descriptor of `b`, then the descriptor of `a` or its four
/// registers, and last `d`.
#[derive(Clone, Copy, Debug)]
pub struct WarpgroupProduct {
    pub n: u16,
    pub a: Ty,
    pub b: Ty,
    pub d: Ty,
    /// `None` if it is in registers.
    pub a_major: Option<Major>,
    pub b_major: Major,
    pub negates: bool,
    pub saturates: bool,
}

/// The dimension along which a matrix in shared memory is contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Major {
    K,
    /// M in `a`, and N in `b`.
    Mn,
}

/// What an instruction waits for. The decoder makes it a loop that polls this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Every thread of the cluster has arrived at its barrier.
    Cluster,
    /// At most this many of the warpgroup's groups of products are pending.
    Products(u32),
    /// All four warps have got to this `wgmma.fence`.
    Warpgroup,
    /// The warp has this many registers for each thread, which others may have to give up first.
    Registers(u32),
}

impl WarpgroupProduct {
    pub const ROW_BITS: u32 = 256;

    pub fn k(&self) -> u32 {
        Self::ROW_BITS / self.a.bits
    }

    /// The registers of `d`.
    pub fn words(&self) -> usize {
        usize::from(self.n) * self.d.bits as usize / 64
    }
}
