//! What a launch is given, and what it gives back.

use std::sync::atomic::AtomicBool;

use warpcamp_diagnostics::Location;
use warpcamp_model::{Activity, Shape};
use warpcamp_ptx::fuel::Fuel;

use crate::fault::Fault;
use crate::hazard::Hazard;
use crate::lanes::Isa;
use crate::touch::{Detail, Touch};

#[derive(Clone, Debug)]
pub struct Launch {
    pub shape: Shape,
    /// From [`crate::Kernel::pack_params`].
    pub params: Vec<u8>,
    /// Whether the whole grid may synchronise.
    pub cooperative: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Applies only to blocks that are independent.
    pub per_block: Fuel,
    pub total: Fuel,
}

/// How much of a launch to run. Blocks are numbered with x fastest.
///
/// The blocks of a cluster can only run together. So in a launch that has clusters, here and in a
/// [`Budget`] and a [`BlockRun`], a "block" is a whole cluster.
#[derive(Clone, Copy, Debug)]
pub enum Extent<'a> {
    Whole,
    /// These blocks. One that runs out of fuel stops, and the others go on.
    Sample(&'a [u64]),
    /// Only the branches of one warp in each of these blocks, which the seed picks. Faults are
    /// ignored, and memory is left meaningless, as with the next two.
    Paths(&'a [u64], u64),
    /// Only the loads of these blocks, to see how much they share.
    Loads(&'a [u64]),
    /// Only the stores of every block, to see exactly which bytes the launch writes.
    Stores,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub extent: Extent<'a>,
    pub budget: Budget,
    /// Whether to fill in [`Run::activity`].
    pub counts: bool,
    /// Whether to fill in [`Run::hazards`]. Blocks then run several times slower.
    pub sanitize: bool,
    /// Whether those include races, which take the most time to find.
    pub finds_races: bool,
    /// Whether to fill in [`Run::touches`], and how closely.
    pub touches: Option<Detail>,
    /// Otherwise memory is left as it was, and a block sees only its own stores.
    pub commits: bool,
    /// Once this is set, the launch soon ends as if it were out of fuel.
    pub cancel: Option<&'a AtomicBool>,
    pub clock_mhz: f64,
    pub sms: u32,
    pub blocks_per_sm: u32,
    /// For each thread at its start, if the assembler has said.
    pub registers: Option<u32>,
    /// What shared memory leaves of an SM's cache.
    pub l1_bytes: u32,
    pub l2_bytes: u64,
    pub isa: Isa,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Finished,
    Fault(Fault),
    /// `progressing` means that it was still writing new outputs, or finishing blocks.
    OutOfFuel {
        location: Option<Location>,
        progressing: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlockRun {
    pub index: u64,
    pub ending: Ending,
    pub fuel: Fuel,
    /// Equal for blocks that took the same path, and larger for those that did more.
    pub path: u64,
    pub bytes_stored: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub ending: Ending,
    /// One for each block that the extent lists.
    pub blocks: Vec<BlockRun>,
    pub fuel: Fuel,
    /// What `printf` wrote, in block order, up to a limit.
    pub output: String,
    /// Only for a launch that finished.
    pub activity: Option<Activity>,
    /// The errors come first.
    pub hazards: Vec<Hazard>,
    pub touches: Vec<Touch>,
}

impl Default for Options<'_> {
    /// The whole launch, on something like an A100, for a few seconds at most.
    fn default() -> Self {
        Self {
            extent: Extent::Whole,
            budget: Budget { per_block: 400_000_000, total: 1_200_000_000 },
            counts: false,
            sanitize: false,
            finds_races: true,
            touches: None,
            commits: true,
            cancel: None,
            clock_mhz: 1410.0,
            sms: 108,
            blocks_per_sm: 2,
            registers: None,
            l1_bytes: 128 << 10,
            l2_bytes: 40 << 20,
            isa: Isa::best(),
        }
    }
}
