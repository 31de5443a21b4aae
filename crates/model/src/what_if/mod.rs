//! What a launch would gain if one cause of its slowness were removed.
//!
//! Each what-if looks for its cause in what the launch did. If it is there, it changes the model's
//! inputs as the usual remedy would change them: the accesses that were counted, the share of each
//! machine instruction that is issued, or the grid. The time is then predicted again.
//!
//! Some remedies remove their cause, such as a bank conflict. Others take one step of a fixed size,
//! such as twice the loads in flight. None knows whether the algorithm allows it, and their gains do
//! not add up, since each leaves the other causes in place.

mod accesses;
mod bulk;
mod grid;
mod instructions;
mod reuse;
mod variant;

use warpcamp_diagnostics::Location;

pub use self::accesses::{Conflict, LoadPattern};
pub use self::reuse::Reuse;
use self::variant::Variant;
use crate::activity::{Activity, Counts, Instruction};
use crate::class::SlowCall;
use crate::gpu::Gpu;
use crate::listing::{Listing, Sass};
use crate::occupancy::{Footprint, Occupancy};
use crate::pipe::Pipe;
use crate::predict::{Grid, Prediction};
use crate::shape::Shape;
use crate::units::Seconds;
use crate::weights::Weights;

/// A launch, with all that its time was predicted from.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub gpu: &'a Gpu,
    pub shape: Shape,
    pub footprint: Footprint,
    pub occupancy: Occupancy,
    pub listing: &'a Listing,
    pub activity: &'a Activity,
    pub prediction: &'a Prediction,
    /// What it found in the L2, and would otherwise have read from DRAM.
    pub cached_bytes: f64,
    pub needs: Needs,
}

/// What is known of the problem that a launch works on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// How many times the traffic to DRAM is what the problem needs.
    pub traffic_ratio: Option<f64>,
    /// The same for operations in FP32.
    pub arithmetic_ratio: Option<f64>,
    /// The problem is one for the tensor cores.
    pub suits_tensor_cores: bool,
    /// Other kernels work on the same problem.
    pub is_one_of_several: bool,
    /// The kernel's author cannot change it.
    pub has_fixed_shape: bool,
}

/// A change to a kernel or to its launch.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    Coalesce,
    /// With the access that conflicts most.
    RemoveConflicts(Option<Conflict>),
    ReadConstantsTogether,
    KeepInRegisters,
    /// So many times as many loads, or bytes, are on their way at once.
    LoadAhead {
        pattern: LoadPattern,
        factor: u32,
    },
    CombineGlobalAtomics {
        factor: u32,
    },
    SpreadSharedAtomics,
    /// The traffic to DRAM is this many times what is needed.
    MoveBytesOnce {
        ratio: f64,
        by_fusing: bool,
    },

    Reuse(Reuse),
    /// Two blocks become one of so many threads, whose tile has the outputs of both.
    EnlargeTile {
        threads: u32,
    },
    WidenSharedReads,
    /// Each thread loads so many times as much before threads combine their results.
    LoadMoreBeforeCombining {
        factor: u32,
    },

    /// Bulk copies start early enough. `starved` is as in [`crate::Overlap`].
    FetchAhead {
        starved: f64,
    },
    /// Bulk copies bring a quarter less.
    ShareTiles,

    FillLanes,
    UseSinglePrecision,
    UseTensorCores,
    CheapenFunctions,
    /// With their share of all the instructions.
    HalveIntegerInstructions {
        share: f64,
    },
    /// The operations are this many times those that are needed.
    HalveArithmetic {
        ratio: f64,
    },
    RemoveCalls(SlowCall),

    /// With at most so many, an SM holds so many blocks.
    UseFewerRegisters {
        registers: u32,
        blocks_per_sm: u32,
    },
    /// `is_unused` says that a block never touches more than these bytes.
    UseLessSharedMemory {
        bytes: u32,
        blocks_per_sm: u32,
        is_unused: bool,
    },
    ResizeBlocks {
        threads: u32,
    },
    /// A block's last warp is partly empty.
    FillWarps,
    /// Each thread's work is split between so many, whose accesses may then lie side by side.
    SplitWork {
        factor: u32,
        coalesces: bool,
    },
    /// So many blocks would make whole waves.
    FillLastWave {
        blocks: u64,
    },
    BalanceBlocks,
    /// With the least share of the blocks that store nothing.
    DropEmptyBlocks {
        share: f64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Opportunity {
    pub remedy: Remedy,
    /// The launch's predicted time with that remedy alone.
    pub seconds: Seconds,
}

/// Changes the variant and names the remedy, if its cause is there.
type WhatIf = fn(&Baseline, &mut Variant) -> Option<Remedy>;

const FOR_THE_CODE: [WhatIf; 19] = [
    accesses::coalesce,
    accesses::remove_conflicts,
    accesses::read_constants_together,
    accesses::keep_in_registers,
    accesses::load_ahead,
    accesses::combine_global_atomics,
    accesses::spread_shared_atomics,
    accesses::move_bytes_once,
    reuse::reuse,
    reuse::widen_shared_reads,
    instructions::fill_lanes,
    instructions::use_single_precision,
    instructions::use_tensor_cores,
    instructions::cheapen_functions,
    instructions::halve_integer_instructions,
    instructions::halve_arithmetic,
    instructions::remove_calls,
    grid::use_fewer_registers,
    grid::use_less_shared_memory,
];

const FOR_THE_SHAPE: [WhatIf; 8] = [
    reuse::enlarge_tile,
    reuse::load_more_before_combining,
    grid::resize_blocks,
    grid::fill_warps,
    grid::split_work,
    grid::fill_last_wave,
    grid::balance_blocks,
    grid::drop_empty_blocks,
];

/// The rest take every warp to have the same job, and to do its own loading.
const FOR_A_PIPELINE: [WhatIf; 9] = [
    bulk::fetch_ahead,
    bulk::share_tiles,
    accesses::coalesce,
    accesses::remove_conflicts,
    accesses::keep_in_registers,
    instructions::use_single_precision,
    instructions::use_tensor_cores,
    instructions::cheapen_functions,
    instructions::remove_calls,
];

/// The launch as it is.
struct Baseline<'a> {
    subject: Subject<'a>,
    grid: Grid,
    /// Of all its instructions together.
    counts: Counts,
    /// In the order of the listing.
    executed: Vec<Executed<'a>>,
}

/// A machine instruction that runs.
#[derive(Clone, Copy)]
struct Executed<'a> {
    pc: usize,
    sass: &'a Sass,
    origin: Option<&'a Instruction>,
    /// How often warps issue it.
    count: f64,
}

/// Those that save any time, the best first.
pub fn opportunities(subject: Subject) -> Vec<Opportunity> {
    let baseline = Baseline::new(subject);
    let what_ifs = match subject.prediction.overlap {
        Some(_) => FOR_A_PIPELINE.to_vec(),
        None if subject.needs.has_fixed_shape => FOR_THE_CODE.to_vec(),
        None => [&FOR_THE_CODE[..], &FOR_THE_SHAPE].concat(),
    };
    let mut found = Vec::new();
    for what_if in what_ifs {
        let mut variant = Variant::new(&baseline);
        if let Some(remedy) = what_if(&baseline, &mut variant) {
            found.push(Opportunity { remedy, seconds: variant.predict(&baseline) });
        }
    }
    found.retain(|one| one.seconds < subject.prediction.seconds);
    found.sort_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0));
    found
}

impl<'a> Baseline<'a> {
    fn new(subject: Subject<'a>) -> Self {
        let Subject { listing, activity, .. } = subject;
        let grid = Grid::new(&subject.shape, &subject.occupancy);
        let weights = Weights::new(listing, activity, grid.blocks * grid.warps);
        let executed = weights.issued(listing).map(|(pc, count)| Executed {
            pc,
            sass: &listing.code[pc],
            origin: weights.origins[pc],
            count,
        });
        Self { subject, grid, counts: activity.total(), executed: executed.collect() }
    }

    fn warps(&self) -> f64 {
        self.grid.blocks * self.grid.warps
    }

    /// How often warps issue the instructions that are `wanted`.
    fn issued(&self, wanted: impl Fn(&Executed) -> bool) -> f64 {
        self.executed.iter().filter(|one| wanted(one)).map(|one| one.count).sum()
    }

    /// The occupancy in blocks of so many threads, if they could be launched.
    fn occupancy_with(&self, threads: u32, registers: u32, shared_bytes: u32) -> Option<Occupancy> {
        let footprint =
            Footprint { registers, static_shared_bytes: shared_bytes, max_threads: None };
        Occupancy::of(self.subject.gpu, footprint, &Shape::linear(1, threads)).ok()
    }

    fn threads_per_block(&self) -> u32 {
        self.subject.shape.threads_per_block() as u32
    }

    /// A block's, static and dynamic.
    fn shared_bytes(&self) -> u32 {
        self.subject.footprint.static_shared_bytes + self.subject.shape.shared_bytes
    }
}

impl Executed<'_> {
    fn counts(&self) -> Counts {
        self.origin.map(|origin| origin.counts).unwrap_or_default()
    }

    fn lanes(&self) -> f64 {
        self.origin.map_or(32.0, Instruction::lanes)
    }

    fn location(&self) -> Option<&Location> {
        self.origin?.location.as_ref()
    }

    /// What each lane moves, if it is an access.
    fn bytes(&self) -> u32 {
        let as_written = self.origin.and_then(|origin| origin.example.as_ref());
        match self.sass.words() {
            1 => as_written.map_or(4, |example| example.bytes),
            words => 4 * words as u32,
        }
    }

    fn loads_global(&self) -> bool {
        self.sass.pipe() == Pipe::Global && self.counts().loads.requests > 0.0
    }

    fn loads_shared(&self) -> bool {
        matches!(self.sass.name(), "LDS" | "LDSM")
    }
}
