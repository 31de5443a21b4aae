//! Tracks which bits of each value are undefined, as taint that spreads through registers.
//!
//! # The algorithm
//!
//! Every register, every word of local memory and every word of shared memory has a shadow, with
//! one bit for each of its own. A byte of an output, or of a new allocation, is undefined until
//! something stores to it. Other global memory has a shadow only where an undefined value is stored.
//! Loads, stores and shuffles copy the shadow with the value. An undefined value is reported only
//! when it reaches a *sink*: a branch, an address or an output. So loading padding is no fault.
//!
//! No instruction has a rule of its own. When an operand has undefined bits, the instruction is run
//! again with those bits set in several ways, and the result's bits that change are undefined. So
//! a masked, unselected or unpacked-away value is rightly harmless.
//!
//! # What it can miss
//!
//! - A result that changes for only a few values, such as `x == 12345`, unless the other operand is
//!   one of them.
//! - A variable for which the compiler has picked a value. A debug build shows that.

use warpcamp_ptx::ir::SiteId;

use crate::lanes::{LaneMask, Row};
use crate::memory::LocalMemory;

/// With the real bits, these make each operand zero, NaN, and large and small of either sign.
const FILLINGS: [u32; 5] = [0, !0, 0x7f7f_ffff, 0x3f80_0001, 0xc2aa_5556];

/// What kind of storage an undefined value was first read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Variable,
    Local,
    /// With the address.
    Shared(u64),
    Global(u64),
    /// A word of global memory that an earlier launch left undefined.
    EarlierLaunch(u64),
    /// A shuffle from a lane that took no part.
    AbsentLane,
    /// The destination of an asynchronous copy that has not been waited for.
    Copy,
    /// The sums of a `wgmma`, until the group of this number is waited for.
    Product(u32),
    /// Such sums that were used before then, which no wait can mend.
    UsedProduct,
}

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub source: Source,
    /// Where it was read. A variable has none until arithmetic uses it.
    pub site: Option<SiteId>,
}

/// The undefined bits of one lane's word, and where they came from.
#[derive(Clone, Copy)]
pub struct Undefined {
    pub bits: u32,
    pub origin: Origin,
}

/// A warp's undefined bits.
pub struct Taint {
    bits: Vec<Row>,
    /// `None` for a register that is wholly defined.
    origins: Vec<Option<Origin>>,
    /// How many registers have an origin.
    tainted: usize,
    /// As [`Self::bits`], for local memory.
    pub local: LocalMemory,
    /// The latest undefined value that was stored there.
    pub local_origin: Option<Origin>,
}

impl Origin {
    pub const VARIABLE: Self = Self { source: Source::Variable, site: None };

    pub fn at(source: Source, site: SiteId) -> Self {
        Self { source, site: Some(site) }
    }

    /// What it becomes when the instruction at `site` does more than copy the value.
    pub fn used_at(self, site: SiteId) -> Self {
        match self.source {
            Source::Product(_) => Self::at(Source::UsedProduct, site),
            _ => self,
        }
    }
}

impl Undefined {
    pub fn whole_word(origin: Origin) -> Self {
        Self { bits: !0, origin }
    }
}

impl Default for Taint {
    fn default() -> Self {
        Self {
            bits: Vec::new(),
            origins: Vec::new(),
            tainted: 0,
            local: LocalMemory::new(Row::splat(!0)),
            local_origin: None,
        }
    }
}

impl Taint {
    pub fn start(&mut self, slots: usize) {
        self.bits.resize(slots, Row::ZERO);
        self.origins.clear();
        self.origins.resize(slots, None);
        self.local.clear();
        self.tainted = 0;
        self.local_origin = None;
    }

    #[inline(always)]
    pub fn is_clean(&self) -> bool {
        self.tainted == 0
    }

    pub fn bits(&self, slot: usize) -> &Row {
        if self.origins[slot].is_some() { &self.bits[slot] } else { &Row::ZERO }
    }

    pub fn of_lane(&self, slot: usize, lane: usize) -> Option<Undefined> {
        let origin = self.origins[slot]?;
        let bits = self.bits[slot][lane];
        (bits != 0).then_some(Undefined { bits, origin })
    }

    pub fn set_lane(&mut self, slot: usize, lane: usize, undefined: Option<Undefined>) {
        match undefined {
            Some(Undefined { bits, origin }) => {
                self.set(slot, &Row::splat(bits), LaneMask::only(lane), origin)
            }
            None => self.clear(slot, LaneMask::only(lane)),
        }
    }

    /// The first of `lanes` in which one of these registers has undefined bits, and why.
    #[inline(always)]
    pub fn find(
        &self,
        slots: impl IntoIterator<Item = usize>,
        lanes: LaneMask,
    ) -> Option<(usize, Origin)> {
        slots.into_iter().find_map(|slot| {
            let origin = self.origins[slot]?;
            (self.bits[slot].truth() & lanes).iter().next().map(|lane| (lane, origin))
        })
    }

    #[inline(always)]
    pub fn clear(&mut self, slot: usize, lanes: LaneMask) {
        if let Some(origin) = self.origins[slot] {
            self.set(slot, &Row::ZERO, lanes, origin);
        }
    }

    /// The sums of the groups of products up to this one are now defined, wherever they were copied.
    pub fn end_products(&mut self, last: u32) {
        for slot in 0..self.origins.len() {
            if let Some(Origin { source: Source::Product(group), .. }) = self.origins[slot]
                && group <= last
            {
                self.clear(slot, LaneMask::ALL);
            }
        }
    }

    /// Gives `lanes` of a register these undefined bits.
    pub fn set(&mut self, slot: usize, bits: &Row, lanes: LaneMask, origin: Origin) {
        let old = self.origins[slot];
        let mut row = *self.bits(slot);
        row.assign(bits, lanes);
        let new = if (bits.truth() & lanes).is_empty() {
            old.filter(|_| row.or_all() != 0)
        } else {
            Some(origin)
        };
        self.tainted = self.tainted + usize::from(new.is_some()) - usize::from(old.is_some());
        self.bits[slot] = row;
        self.origins[slot] = new;
    }
}

/// The undefined bits of what `compute` makes of `operands`, given theirs.
pub fn undefined_results(
    operands: &[Row],
    undefined: &[Row],
    mut compute: impl FnMut(&[Row]) -> Vec<Row>,
) -> Vec<Row> {
    let real = compute(operands);
    let mut changed = vec![Row::ZERO; real.len()];
    for trial in 0..=FILLINGS.len() {
        let vary = |index: usize| {
            let filling = if trial < FILLINGS.len() {
                Row::splat(FILLINGS[(trial + index) % FILLINGS.len()])
            } else {
                // Making an operand equal to its counterpart flips a test for equality.
                operands[(index + operands.len() / 2) % operands.len()]
            };
            Row::from_fn(|lane| {
                operands[index][lane] & !undefined[index][lane]
                    | filling[lane] & undefined[index][lane]
            })
        };
        let results = compute(&(0..operands.len()).map(vary).collect::<Vec<_>>());
        for ((changed, real), result) in changed.iter_mut().zip(&real).zip(results) {
            *changed = Row::from_fn(|lane| changed[lane] | real[lane] ^ result[lane]);
        }
    }
    changed
}
