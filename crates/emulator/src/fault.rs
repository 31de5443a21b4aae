//! Why a launch stopped. A fault is data: `warpcamp_launch::findings` puts it into words.

use warpcamp_diagnostics::Location;
use warpcamp_ptx::ir::{AlignedOperand, SiteId};

use crate::count::Direction;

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
    /// Every warp that has not exited waits at a barrier that cannot complete.
    Deadlock,
    /// Lanes of one warp wait at barriers with different numbers.
    DifferentBarriers,
    /// The thread leaves itself out of the mask of a shuffle, a vote or `__syncwarp`.
    NotInOwnMask,
    /// The mask names this lane, which waits somewhere else.
    MissingLane(usize),
    /// Lanes that name each other give different masks.
    DifferentMasks,
    /// Only a part of the warp executes a tensor-core instruction.
    PartialWarpMma,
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
    /// A failed `assert`, a trap, a wild call or an overflowing stack.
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
            FaultCause::Deadlock
            | FaultCause::DifferentBarriers
            | FaultCause::NotInOwnMask
            | FaultCause::MissingLane(_)
            | FaultCause::DifferentMasks
            | FaultCause::PartialWarpMma => FaultKind::Barrier,
            FaultCause::Assertion(_)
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
