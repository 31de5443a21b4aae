//! When a warp's `cp.async` copies arrive.
//!
//! A block's warps all copy at once, and an SM takes in only so many bytes a cycle. So a tile is
//! there one latency after its last byte has had its turn.

use crate::listing::Sass;

/// The last copy of a group.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub at: f64,
    pub instruction: usize,
}

/// Its methods take and give the time by one warp's clock, in cycles.
#[derive(Default)]
pub(crate) struct CopyQueue {
    /// How far the block's clock, by which the rest of this goes, is ahead of that.
    lead: f64,
    port_free_at: f64,
    uncommitted: Option<Arrival>,
    /// A group may be empty.
    groups: Vec<Option<Arrival>>,
}

impl CopyQueue {
    /// The block's copies by this instruction take the SM's port for `transfer` cycles.
    pub fn start(&mut self, instruction: usize, now: f64, transfer: f64, latency: f64) {
        self.port_free_at = self.port_free_at.max(now + self.lead) + transfer;
        self.uncommitted = Some(Arrival { at: self.port_free_at + latency, instruction });
    }

    pub fn commit(&mut self) {
        self.groups.push(self.uncommitted.take());
    }

    /// The copies go on for this long while the block's other warps work.
    pub fn advance(&mut self, cycles: f64) {
        self.lead += cycles;
    }

    /// The last arrival that an instruction waits for.
    pub fn awaited_by(&self, sass: &Sass) -> Option<Arrival> {
        let due = self.groups.len().saturating_sub(groups_left(sass)?);
        let last = self.groups[..due].iter().rev().find_map(|&group| group)?;
        Some(Arrival { at: last.at - self.lead, ..last })
    }
}

/// `cp.async.wait_group 1` is `DEPBAR.LE SB0, 0x1`, which waits until one group is left.
pub(crate) fn groups_left(sass: &Sass) -> Option<usize> {
    if sass.name() != "DEPBAR" {
        return None;
    }
    let (_, rest) = sass.operands.split_once(", 0x")?;
    usize::from_str_radix(rest.split(',').next()?.trim(), 16).ok()
}
