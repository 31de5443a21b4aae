//! Why a launch stopped. A fault is data: `warpcamp_launch::findings` puts it into words.

use warpcamp_diagnostics::Location;
use warpcamp_ptx::ir::{AlignedOperand, SiteId};
use warpcamp_ptx::tensor_map::TensorMapError;

use crate::count::Direction;
use crate::hazard::{Byte, ThreadAt};

/// Something that a thread did which stops the launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: FaultCause,
    /// `None` if no line of the user's files leads there.
    pub location: Option<Location>,
    pub thread: Thread,
}

/// A thread of a launch, by its `blockIdx` and its `threadIdx`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultCause {
    /// A load, a store or an atomic of this many bytes goes where it may not.
    BadAccess {
        direction: Direction,
        bytes: u32,
        error: AccessError,
    },
    /// An operand that is not itself the address of an access is not a multiple of `bytes`.
    MisalignedOperand {
        operand: AlignedOperand,
        bytes: u32,
    },
    /// A texture or surface instruction is given something other than a live object.
    InvalidTexture,
    /// These coordinates lie outside a surface, and the access does not clamp them.
    OutsideSurface([i64; 3]),
    /// Every warp that has not exited waits for something that cannot happen.
    Deadlock(Vec<Waiter>),
    /// Lanes of one warp wait at barriers with different numbers.
    DifferentBarriers,
    /// A `cp.async` is told to read more bytes than it copies.
    CopySourceSize {
        source: u32,
        copy: u32,
    },
    /// The thread leaves itself out of the mask of a shuffle, a vote or `__syncwarp`.
    NotInOwnMask,
    /// The mask names this lane, which waits somewhere else.
    MissingLane(usize),
    /// Lanes that name each other give different masks.
    DifferentMasks,
    /// Only a part of the warp executes a tensor-core instruction.
    PartialWarpMma,
    /// Only a part of a warpgroup executes `wgmma`.
    PartialWarpgroup,
    /// The lanes of a warp give `wgmma` different descriptors.
    DifferentDescriptors,
    TensorMap(TensorMapFault),
    /// An `assert` fails. This is the text of its condition.
    Assertion(String),
    /// The `trap` instruction.
    Trap,
    /// The index of an indirect branch is past the end of its table.
    InvalidJump,
    /// An indirect call's pointer is not the address of a function.
    InvalidCall,
    /// The kernel synchronises its whole grid, which its launch does not allow.
    NotCooperative,
    StackOverflow,
    /// The emulator lacks this instruction, which is spelt as in the PTX.
    Unsupported(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TensorMapFault {
    Invalid(TensorMapError),
    /// It is in local or shared memory.
    OnChip,
    OtherRank {
        rank: usize,
        coordinates: usize,
    },
    /// A store's box starts before its tensor.
    NegativeStore,
}

/// Warps of one block that wait on one line for the same thing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiter {
    /// A thread of the first.
    pub first: ThreadAt,
    pub warps: usize,
    pub awaited: Awaited,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The current phase, which has this parity. `bytes` are still owed; if negative, too many came.
    Mbarrier { byte: Byte, parity: u32, arrivals: i32, expected: i32, bytes: i32 },
    /// A barrier of the block, in threads.
    Barrier { number: usize, arrivals: u32, expected: u32 },
    /// The cluster's barrier, at which this many have not arrived.
    Cluster { threads: u32 },
    /// Another warp has not committed the group of products.
    Warpgroup,
    /// This many for each thread.
    Registers { wanted: u32 },
}

/// What is wrong with an address. Offsets and sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AccessError {
    NullPointer,
    /// It is an address in the host's own memory.
    HostPointer,
    /// This address of global memory is near no buffer.
    WildPointer(u64),
    /// It is an address of shared memory that is near no array.
    WildSharedPointer,
    /// It is in the shared memory of the block of this rank, and the cluster has only `blocks`.
    NoSuchBlock {
        rank: u32,
        blocks: u32,
    },
    /// It is in or near the buffer of this name, which has been freed.
    UseAfterFree(String),
    BeforeStart {
        region: Region,
        distance: u64,
    },
    PastEnd {
        region: Region,
        offset: u64,
        size: u64,
    },
    Misaligned {
        region: Region,
        offset: u64,
    },
    ReadOnly {
        region: Region,
        offset: u64,
    },
}

/// A piece of memory with bounds of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Region {
    /// A buffer, or a `__device__` or `__constant__` variable, by its name.
    Global(String),
    /// A `__shared__` array, by its name.
    Shared(String),
    /// The thread's stack.
    Local,
    /// An array or a structure on that stack, by its name. Only a debug build knows of them.
    LocalArray(String),
    /// The kernel's parameters.
    Params,
}

/// The broad class of a fault, which is as much as a real GPU's driver reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    OutOfBounds,
    Misaligned,
    /// A store to a buffer that the kernel may only read.
    ReadOnly,
    /// Threads wait for each other in a way that can never end, or misuse a warp's mask.
    Barrier,
    /// A failed `assert`, a trap, a wild call, an overflowing stack or an illegal operand.
    Trap,
    /// Our gap, not the kernel's fault.
    Unsupported,
}

impl Fault {
    pub fn kind(&self) -> FaultKind {
        match &self.cause {
            FaultCause::BadAccess { error, .. } => error.kind(),
            FaultCause::MisalignedOperand { .. } => FaultKind::Misaligned,
            FaultCause::InvalidTexture | FaultCause::OutsideSurface(_) => FaultKind::OutOfBounds,
            FaultCause::Deadlock(_)
            | FaultCause::PartialWarpgroup
            | FaultCause::DifferentBarriers
            | FaultCause::NotInOwnMask
            | FaultCause::MissingLane(_)
            | FaultCause::DifferentMasks
            | FaultCause::PartialWarpMma => FaultKind::Barrier,
            FaultCause::Assertion(_)
            | FaultCause::CopySourceSize { .. }
            | FaultCause::DifferentDescriptors
            | FaultCause::TensorMap(_)
            | FaultCause::Trap
            | FaultCause::NotCooperative
            | FaultCause::InvalidJump
            | FaultCause::InvalidCall
            | FaultCause::StackOverflow => FaultKind::Trap,
            FaultCause::Unsupported(_) => FaultKind::Unsupported,
        }
    }
}

impl AccessError {
    fn kind(&self) -> FaultKind {
        match self {
            Self::NullPointer
            | Self::HostPointer
            | Self::WildPointer(_)
            | Self::WildSharedPointer
            | Self::NoSuchBlock { .. }
            | Self::UseAfterFree(_)
            | Self::BeforeStart { .. }
            | Self::PastEnd { .. } => FaultKind::OutOfBounds,
            Self::Misaligned { .. } => FaultKind::Misaligned,
            Self::ReadOnly { .. } => FaultKind::ReadOnly,
        }
    }
}

/// A fault on its way out of a warp. It is boxed to keep the result of every instruction small.
pub(crate) type Trap = Box<LaneFault>;

/// A fault whose lane and site have yet to be turned into a thread and a line.
pub(crate) struct LaneFault {
    pub cause: FaultCause,
    pub site: SiteId,
    pub lane: usize,
}

#[cold]
pub(crate) fn trap(cause: FaultCause, site: SiteId, lane: usize) -> Trap {
    Box::new(LaneFault { cause, site, lane })
}
