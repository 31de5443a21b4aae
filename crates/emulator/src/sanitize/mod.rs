//! The sanitizer's state: [`race`] finds data races, and [`taint`] follows undefined values.
//! [`proxy`] and [`lifetime`] add what Hopper's asynchronous instructions and clusters need.
//!
//! What CUDA does not promise, but works on today's GPUs, is a hazard that is not an error. So the
//! sanitizer should never fail a kernel that a GPU would always run rightly.
//!
//! Bounds and alignment need no state, and are checked whether or not the sanitizer is on.

pub mod lifetime;
pub mod proxy;
pub mod race;
pub mod taint;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcamp_ptx::ir::SiteId;

use self::lifetime::Lifetime;
use self::proxy::{AsyncAccess, ProxyShadow};
use self::race::{
    AccessRecord, BlockClocks, Conflict, GridFlags, Idioms, OwnershipFilter, ShadowMemory,
};
use self::taint::{Origin, Source, Undefined};
use crate::hazard::{Hazard, HazardKind};
use crate::kernel::Kernel;
use crate::memory::{Memory, UndefinedWords};

/// Once there are this many errors, or this many others, more would only bury the first.
const MAX_HAZARDS: usize = 8;

/// What lasts for a whole launch.
#[derive(Default)]
pub struct Sanitizer {
    /// By the index of a buffer.
    pub shadows: FxHashMap<usize, ShadowMemory>,
    pub flags: GridFlags,
    /// Those of the access that is being recorded.
    pub conflicts: Vec<Conflict>,
    /// By address, the words of global memory that hold undefined values which the host does not read.
    pub undefined: FxHashMap<u64, Undefined>,
    pub hazards: Vec<Hazard>,
    seen: FxHashSet<(HazardKind, bool, [SiteId; 2])>,
}

/// What lasts for one block.
#[derive(Default)]
pub struct BlockSanitizer {
    pub clocks: BlockClocks,
    pub idioms: Idioms,
    pub filter: OwnershipFilter,
    /// Of shared memory, as are the next two.
    pub shadow: ShadowMemory,
    /// For each word, the bits that are undefined.
    pub undefined: Vec<u32>,
    /// By word, for undefined values that were stored; the rest were never written.
    pub origins: FxHashMap<usize, Origin>,
    pub proxy: ProxyShadow,
    /// By index in shared memory.
    pub mbarriers: FxHashMap<usize, Initialisation>,
    /// These two are by rank in the cluster.
    pub gatherings: Vec<Gathering>,
    pub lifetimes: Vec<Lifetime>,
}

/// A block's threads on their way to a `__syncthreads()`.
#[derive(Clone, Copy, Default)]
pub struct Gathering {
    /// The first thread to reach it.
    pub first_waiter: Option<Position>,
    /// The first thread to exit.
    pub first_exit: Option<usize>,
}

/// When an mbarrier was initialised.
#[derive(Clone, Copy)]
pub struct Initialisation {
    pub record: AccessRecord,
    /// How many times the cluster's barrier had completed.
    pub cluster_phase: u32,
}

/// A thread of the running block, and the instruction that it is at.
#[derive(Clone, Copy)]
pub struct Position {
    pub site: SiteId,
    pub thread: usize,
}

impl From<AccessRecord> for Position {
    fn from(record: AccessRecord) -> Self {
        Self { site: record.site as SiteId, thread: record.thread.into() }
    }
}

impl From<AsyncAccess> for Position {
    fn from(access: AsyncAccess) -> Self {
        Self { site: access.site as SiteId, thread: access.thread.into() }
    }
}

impl Sanitizer {
    /// For a launch after others have left these words undefined.
    pub fn new(undefined: &UndefinedWords) -> Self {
        let inherit = |(&address, &bits)| {
            let origin = Origin { source: Source::EarlierLaunch(address), site: None };
            (address, Undefined { bits, origin })
        };
        Self { undefined: undefined.iter().map(inherit).collect(), ..Self::default() }
    }

    /// Device `malloc` has given out these bytes. What their last owner did with them is over.
    pub fn allocate(&mut self, start: u64, bytes: u64) {
        for address in (start..start + bytes).step_by(4) {
            let origin = Origin { source: Source::Global(address), site: None };
            self.undefined.insert(address, Undefined::whole_word(origin));
        }
        let heap = Memory::index_of(start);
        if let Some(shadow) = self.shadows.get_mut(&heap) {
            let first = (start - Memory::start_of(heap)) as usize / 4;
            shadow.forget(first..first + bytes.div_ceil(4) as usize);
        }
    }

    /// Whether there has been no hazard, and no undefined value is in global memory.
    pub fn has_found_nothing(&self) -> bool {
        self.hazards.is_empty() && self.undefined.is_empty()
    }

    /// Forgets all accesses to global memory. Gives the address of each line that had a load, with a
    /// bit for each byte that did.
    pub fn take_reads(&mut self) -> Vec<(u64, u128)> {
        let mut reads = Vec::new();
        for (&buffer, shadow) in &mut self.shadows {
            let start = Memory::start_of(buffer);
            reads.extend(shadow.reads().map(|(index, bytes)| (start + index as u64, bytes)));
            shadow.clear();
        }
        reads
    }

    /// What the launch leaves undefined.
    pub fn undefined_words(&self) -> UndefinedWords {
        self.undefined.iter().map(|(&address, undefined)| (address, undefined.bits)).collect()
    }

    /// Whether a hazard at these two sites should join [`Self::hazards`], which holds one error of a
    /// kind for each pair of source lines, and one that is not an error.
    pub fn is_new(
        &mut self,
        kernel: &Kernel,
        kind: HazardKind,
        is_error: bool,
        sites: [SiteId; 2],
    ) -> bool {
        if !self.seen.insert((kind, is_error, sites)) {
            return false;
        }
        let [here, there] = sites.map(|site| kernel.locations[site].as_ref());
        let mut alike = self.hazards.iter().filter(|known| known.is_error() == is_error);
        alike.clone().count() < MAX_HAZARDS
            && !alike.any(|known| {
                let lines = known.locations();
                known.kind() == kind && (lines == [here, there] || lines == [there, here])
            })
    }

    /// The errors come first. Advice about the lines of an error, or about none of the user's, is
    /// left out.
    pub fn take_hazards(&mut self) -> Vec<Hazard> {
        let (mut hazards, mut advice): (Vec<_>, Vec<_>) =
            self.hazards.drain(..).partition(Hazard::is_error);
        advice.retain(|hazard| {
            let lines = hazard.locations();
            let is_repeated =
                |error: &Hazard| lines.iter().all(|line| error.locations().contains(line));
            lines != [None, None] && !hazards.iter().any(is_repeated)
        });
        hazards.append(&mut advice);
        hazards
    }
}

impl BlockSanitizer {
    /// `threads` and `shared_words` are those of all the cluster's `ranks` together.
    pub fn start(
        &mut self,
        kernel: &Kernel,
        block: u64,
        ranks: usize,
        threads: usize,
        shared_words: usize,
    ) {
        self.clocks.start(block as u32, threads);
        self.idioms = Idioms::default();
        self.filter.start(shared_words);
        self.shadow = ShadowMemory::new(kernel.synchronisation.orders_subsets || ranks > 1);
        self.undefined.clear();
        self.undefined.resize(shared_words, !0);
        for rank in 0..ranks {
            let own = &mut self.undefined[rank * shared_words / ranks..];
            own[kernel.shared.reserved_words()].fill(0);
        }
        self.origins.clear();
        self.mbarriers.clear();
        self.gatherings.clear();
        self.gatherings.resize(ranks, Gathering::default());
        self.lifetimes.clear();
        self.lifetimes.resize(ranks, Lifetime::default());
    }
}
