//! What the sanitizer finds. A hazard is data: `warpcamp_launch::findings` puts it into words.

use warpcamp_diagnostics::Location;

use crate::fault::{Fault, Region, Thread};

/// Something undefined that the kernel did. Unlike a fault, it does not stop the launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hazard {
    Race(Race),
    Uninitialised(UninitialisedUse),
    /// The first thread waits at a barrier for the whole block.
    Barrier(BarrierMisuse, [ThreadAt; 2]),
    /// A debug build of the kernel leaves a local array. The optimised one goes on, whatever it does.
    Overrun(Fault),
    Async(AsyncHazard),
}

/// A misuse of bulk copies, warpgroup products, mbarriers or another block's shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsyncHazard {
    pub misuse: AsyncMisuse,
    pub byte: Option<Byte>,
    pub by: ThreadAt,
    /// The earlier access that it is not ordered with.
    pub other: Option<ThreadAt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsyncMisuse {
    /// An access to what a bulk copy may still be writing.
    UseBeforeArrival(Lack),
    /// A store or a bulk copy to what may still be being read.
    WriteWhileRead(Reader),
    /// A bulk copy to what another may still be writing.
    TwoCopies,
    /// A bulk copy writes, or it or a product reads, what an ordinary store may not yet have written.
    CopyBeforeStore,
    ReadBeforeStore,
    /// The store comes first, but with no `fence.proxy.async` after it.
    NoProxyFence,
    /// The mbarrier's `init` is the other access, if it has had one.
    UninitialisedMbarrier,
    /// An access to another block before any barrier of the cluster.
    BeforeStart,
    /// These may go on after this block, whose shared memory they use, has exited.
    CopyOutlives([u32; 3]),
    AccessOutlives([u32; 3]),
    ArrivalOutlives([u32; 3]),
    /// A warp's first product has no `wgmma.fence` before it.
    NoProductFence,
    /// A product reads what its own warpgroup copied with `cp.async`, with no barrier since the wait.
    OwnCopyUnordered,
    /// A swizzled tile does not start on a multiple of this.
    OffPattern {
        period: u32,
    },
}

/// Why a thread does not know that a copy has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    Wait,
    /// It has waited only for the phase before the copy's.
    Phase,
    /// The same, since that phase expected too few bytes and so ended early.
    ExpectedBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Thread,
    Product,
    Copy,
}

/// What a second thread does, while one waits at `__syncthreads()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierMisuse {
    /// It is of the same warp, and waits at another call.
    SplitWarp,
    /// It is of another warp, and waits at another call.
    SplitBlock,
    /// It exits. Its location is that of the barrier.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HazardKind {
    Race,
    Uninitialised,
    Barrier,
    Overrun,
}

/// A thread, and the line that it is executing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ThreadAt {
    pub thread: Thread,
    /// `None` if no line of the user's files leads there.
    pub location: Option<Location>,
}

/// One byte of memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Byte {
    pub region: Region,
    pub offset: u64,
}

/// Two accesses to one byte, at least one of them a write, with no happens-before between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Race {
    pub byte: Byte,
    pub kind: RaceKind,
    /// See [`Hazard::is_error`].
    pub is_error: bool,
    /// In the order in which this run happened to make them.
    pub earlier: RacingAccess,
    pub later: RacingAccess,
}

/// How the two sides of a race are related, which decides the cure. The first that fits is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceKind {
    /// A flag or a lock comes between them, but its reader makes no fence after it.
    NoAcquireFence,
    /// The same, and the later access is a load that may find an old value in its SM's cache.
    StaleCache,
    /// A flag or a lock in shared memory comes between them, but its writer makes no fence before it.
    NoReleaseFence,
    /// Only a shuffle or a vote comes between them.
    AcrossShuffle,
    /// They are of one warp, and one is a load or a store of a matrix by the whole warp.
    MatrixMove,
    /// They are of different blocks, and one is atomic only within its own.
    BlockScope,
    /// Two threads store different values with one instruction.
    SameStore,
    /// They are of different blocks, and are volatile or atomic.
    Volatile,
    BetweenBlocks,
    /// The earlier access is the completion of an asynchronous copy.
    AfterCopy,
    WithinWarp,
    BetweenWarps,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RacingAccess {
    pub by: ThreadAt,
    pub kind: AccessKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
    /// The wait for an asynchronous copy, which may write until then.
    CopyCompletion,
}

/// A value that nothing wrote has an effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UninitialisedUse {
    pub by: ThreadAt,
    pub sink: UninitialisedSink,
    pub source: UninitialisedSource,
    /// Where the value was read from its source.
    pub source_location: Option<Location>,
    /// See [`Hazard::is_error`].
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UninitialisedSink {
    Branch,
    Address,
    /// It is stored here, where the host will read it.
    Output(Byte),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UninitialisedSource {
    Variable,
    LocalArray,
    Shared(Byte),
    /// An output, or a new allocation, that nothing has yet stored to.
    Global(Byte),
    /// Where an earlier launch left an undefined value.
    EarlierLaunch(Byte),
    /// A shuffle from a lane that took no part.
    AbsentLane,
    /// The destination of an asynchronous copy that has not been waited for.
    PendingCopy,
    /// The sums of a `wgmma` that has not been waited for.
    PendingProduct,
}

impl AsyncMisuse {
    pub(crate) fn is_error(self) -> bool {
        !matches!(
            self,
            Self::ArrivalOutlives(_)
                | Self::NoProductFence
                | Self::OwnCopyUnordered
                | Self::OffPattern { .. }
        )
    }
}

impl BarrierMisuse {
    pub(crate) fn is_error(self) -> bool {
        self == Self::SplitWarp
    }
}

impl Hazard {
    pub fn kind(&self) -> HazardKind {
        match self {
            Self::Race(_) | Self::Async(_) => HazardKind::Race,
            Self::Uninitialised(_) => HazardKind::Uninitialised,
            Self::Barrier(..) => HazardKind::Barrier,
            Self::Overrun(_) => HazardKind::Overrun,
        }
    }

    /// Whether a GPU can give a wrong result, crash or hang. The other hazards work on today's GPUs,
    /// though CUDA does not promise it.
    pub fn is_error(&self) -> bool {
        match self {
            Self::Race(race) => race.is_error,
            Self::Uninitialised(usage) => usage.is_error,
            Self::Overrun(_) => true,
            Self::Async(hazard) => hazard.misuse.is_error(),
            Self::Barrier(misuse, _) => misuse.is_error(),
        }
    }

    /// Where it came to light, and where it began.
    pub fn locations(&self) -> [Option<&Location>; 2] {
        let locations = match self {
            Self::Race(race) => [&race.later.by.location, &race.earlier.by.location],
            Self::Uninitialised(usage) => [&usage.by.location, &usage.source_location],
            Self::Barrier(_, [first, second]) => [&first.location, &second.location],
            Self::Async(AsyncHazard { by, other, .. }) => {
                [&by.location, &other.as_ref().unwrap_or(by).location]
            }
            Self::Overrun(fault) => [&fault.location, &None],
        };
        locations.map(Option::as_ref)
    }
}
