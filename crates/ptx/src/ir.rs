//! A decoded kernel: basic blocks of instructions on 32-bit registers.
//!
//! Every instruction lists the registers that it writes and reads, and [`crate::opcode`] gives its
//! other effects. A guarded PTX instruction becomes a branch.

use crate::asynchronous::{BulkCopy, Condition, WarpgroupProduct};
use crate::opcode::{Arithmetic, Update};
use crate::types::{Space, Ty};

/// A virtual register until [`crate::passes::allocate`] has run, and then a slot.
pub type Reg = u32;
pub type BlockId = usize;
/// An index into the kernel's PTX instructions.
pub type SiteId = usize;

#[derive(Clone)]
pub struct Program {
    pub blocks: Vec<Block>,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    /// Registers whose values the machine supplies.
    pub fixed: Vec<(Reg, Fixed)>,
    /// Arithmetic that gives the [`Fixed::Derived`] ones their values.
    pub setup: Vec<Inst<Arithmetic>>,
    pub registers: u32,
    /// Whether a bulk copy's addresses may come from a tensor map that the kernel has itself written.
    pub edits_tensor_maps: bool,
}

#[derive(Clone, Default)]
pub struct Function {
    pub entry: BlockId,
    /// What a pointer to it holds.
    pub address: u64,
    pub frame_bytes: u32,
    pub params: Vec<FrameSpan>,
    pub results: Vec<FrameSpan>,
}

/// Bytes in a function's frame of local memory.
#[derive(Clone, Copy, Debug)]
pub struct FrameSpan {
    pub offset: u32,
    pub bytes: u32,
}

#[derive(Clone)]
pub struct Block {
    pub body: Vec<Inst<Op>>,
    pub exit: Inst<Exit>,
    pub next: Vec<BlockId>,
    pub function: usize,
    /// Its index when it was decoded, which stays the same through reordering and slicing.
    pub label: usize,
}

#[derive(Clone)]
pub struct Inst<T> {
    pub op: T,
    pub defs: Vec<Reg>,
    pub uses: Vec<Reg>,
    pub site: SiteId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixed {
    Constant(u32),
    /// A word of the kernel's parameters.
    Param(u32),
    /// A word of the address of one of the module's variables.
    Variable {
        index: usize,
        high: bool,
    },
    /// Where dynamic shared memory starts.
    DynamicShared,
    FramePointer,
    Special(Special),
    /// Computed from others that do not vary: see [`crate::passes::hoist`].
    Derived,
}

/// Axes are 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    /// The cluster's place in the grid, and how many there are. A block alone is a cluster too.
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterSize(usize),
    /// The block's number in its cluster, and how many that has.
    Rank,
    Ranks,
    IsInClusters,
    Lane,
    Warp,
    /// The lanes below, at and above this one.
    Lanes {
        below: bool,
        own: bool,
        above: bool,
    },
    Sm,
    Sms,
    DynamicSharedBytes,
    TotalSharedBytes,
    /// A word of the address at which a cooperative launch keeps its grid barrier.
    GridWorkspace {
        high: bool,
    },
}

/// Which threads an access or a fence is ordered with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Device,
}

/// The first two registers that the instruction reads are the address, low word first.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub space: Space,
    pub offset: i64,
    pub bytes: u32,
    /// Set for a volatile or atomic access: one through which threads may communicate.
    pub scope: Option<Scope>,
    /// Nothing writes this memory while the kernel runs.
    pub read_only: bool,
    pub skips_l1: bool,
    pub semantics: Semantics,
    /// It needs no fence after it to order what follows, or before it to order what went before.
    pub acquires: bool,
    pub releases: bool,
    /// It is an exchange or a compare-and-swap, of which locks are made.
    pub swaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Semantics {
    Plain,
    Volatile,
    Atomic,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Arithmetic(Arithmetic),
    Load(Access),
    Store(Access),
    /// Reads the address and two operands; writes the old value, if it is wanted.
    Atomic(Access, Update),
    /// Reads the source, the shared address, and how many bytes to read before padding with zeros.
    CopyAsync(Access),
    CommitCopies,
    /// Until at most this many groups are pending; `None` waits for uncommitted copies too.
    WaitCopies(Option<u32>),
    /// Leaves the thread's copies to be waited for at the mbarrier whose address it reads.
    HandOverCopies,
    CopyBulk(BulkCopy),
    /// These two are for the bulk copies that have no mbarrier.
    CommitBulk,
    WaitBulk(u32),
    /// Orders ordinary accesses to shared memory before bulk copies and warpgroup products.
    FenceProxy,
    Product(WarpgroupProduct),
    FenceProducts,
    CommitProducts,
    ArriveInCluster {
        releases: bool,
    },
    /// Writes whether the condition holds.
    Poll(Condition),
    /// Reads a shared address and two operands.
    Mbarrier(Mbarrier),
    Fence(Scope),
    /// Reads the nanoseconds.
    Sleep,
    ActiveMask,
    Clock,
    /// Faults unless the register that it reads is a multiple of `bytes`, a power of two.
    RequireAligned {
        bytes: u32,
        operand: AlignedOperand,
    },
    /// Reads one register in all lanes, which must just have met.
    MoveTile(TileMove),
    Builtin(Builtin),
}

/// For an 8×8 tile of 16-bit elements, in which four lanes share each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileMove {
    /// Each lane gets its row's address. Lanes 0 to 7 have those of tile 0, and so on.
    RowAddresses {
        tile: u8,
    },
    Transpose,
}

/// An operand that must be aligned, though it is not itself the address of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlignedOperand {
    MatrixStride,
    MatrixRowAddress,
    BulkCopySize,
    BulkCopyAddress,
    /// In shared memory.
    BoxAddress,
    /// In bytes, along the tensor's innermost dimension.
    BoxStart,
    TensorMapAddress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mbarrier {
    Init,
    /// The operands are the arrivals and the bytes to expect.
    Arrive {
        drops: bool,
    },
    CompleteBytes,
    /// Whether the phase with this parity is over. An arrival returns its phase's parity.
    Test,
}

/// Functions that the driver supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Printf,
    AssertFail,
    Malloc,
    Free,
    Sample(Sampling),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// The axes after these are indexed by integers.
    Texture { float_axes: u8 },
    /// Outside the surface, it faults unless it clamps.
    Surface { bytes: u8, clamps: bool },
}

#[derive(Clone)]
pub enum Exit {
    Jump,
    /// To the first successor where the predicate is true, else to the second.
    Branch,
    /// To the successor that the register indexes.
    Table,
    /// An indirect call has no `callee`, and reads the address.
    Call {
        callee: Option<usize>,
        args: Vec<FrameSpan>,
        results: Vec<FrameSpan>,
    },
    Return,
    /// The thread ends.
    Finish,
    /// Reads the barrier's number, the threads expected (0 for all) and a predicate.
    Barrier(Barrier),
    /// Reads the mask of its members, and then its operands.
    Collective(Collective),
    Trap,
    Unsupported(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

/// An instruction that threads of a warp execute together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny,
    MatchAll,
    Reduce(Reduction, Ty),
    Elect,
    Mma(Mma),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// `d (m×n) = a (m×k) · b (k×n) + c`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mma {
    pub shape: MmaShape,
    pub a: Ty,
    pub b: Ty,
    pub c: Ty,
    pub d: Ty,
    pub saturates: bool,
    /// One-bit operands are combined with XOR, not multiplied.
    pub xor: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MmaShape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Access {
    #[inline]
    pub fn plain(space: Space, offset: i64, bytes: u32) -> Self {
        Self {
            space,
            offset,
            bytes,
            scope: None,
            read_only: false,
            skips_l1: false,
            semantics: Semantics::Plain,
            acquires: false,
            releases: false,
            swaps: false,
        }
    }

    #[inline]
    pub fn words(&self) -> usize {
        self.bytes.div_ceil(4) as usize
    }

    pub fn may_be(&self, space: Space) -> bool {
        self.space == space || self.space == Space::Generic
    }
}

impl Program {
    /// Every instruction but the blocks' exits.
    pub fn body(&self) -> impl Iterator<Item = &Inst<Op>> {
        self.blocks.iter().flat_map(|block| &block.body)
    }
}

impl Inst<Exit> {
    pub fn plain(op: Exit, site: SiteId) -> Self {
        Self { op, defs: Vec::new(), uses: Vec::new(), site }
    }
}

impl Block {
    /// What each instruction writes and reads, the exit last.
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = (&[Reg], &[Reg])> {
        let body = self.body.iter().map(|inst| (&inst.defs[..], &inst.uses[..]));
        body.chain([(&self.exit.defs[..], &self.exit.uses[..])])
    }
}

impl Fixed {
    /// Whether the machine itself uses it, even if no instruction names it.
    pub fn is_implicit(self) -> bool {
        self == Self::FramePointer
    }

    /// Whether it has to be set again for each block.
    #[inline]
    pub fn varies(self) -> bool {
        use Special::{Block, Cluster, Sm};
        matches!(self, Self::FramePointer | Self::Special(Block(_) | Cluster(_) | Sm))
    }
}
