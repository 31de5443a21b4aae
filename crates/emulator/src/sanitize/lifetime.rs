//! What must be over before a block exits, since its shared memory then goes to another.
//!
//! A block lasts until its last thread exits. So a use of its memory is safe if it happens before the
//! exit of any one of its threads.

use super::proxy::AsyncAccess;
use super::race::AccessRecord;

/// The uses of one block's shared memory that none of its threads has yet outlived.
#[derive(Clone, Default)]
pub struct Lifetime {
    /// The latest bulk copy of each agent.
    pub copies: Vec<AsyncAccess>,
    /// The latest of each kind by each warp of another block.
    pub visits: Vec<Visit>,
    /// The block's last thread, once that has exited.
    pub end: Option<usize>,
}

/// An access from another block of the cluster.
#[derive(Clone, Copy)]
pub struct Visit {
    pub record: AccessRecord,
    /// It is an arrival at an mbarrier, which carries no data.
    pub is_arrival: bool,
}

impl Lifetime {
    pub fn add_copy(&mut self, copy: AsyncAccess) {
        self.copies.retain(|old| old.agent != copy.agent);
        self.copies.push(copy);
    }

    pub fn add_visit(&mut self, visit: Visit) {
        let is_alike = |old: &&mut Visit| {
            old.record.warp() == visit.record.warp() && old.is_arrival == visit.is_arrival
        };
        match self.visits.iter_mut().find(is_alike) {
            Some(old) => *old = visit,
            None => self.visits.push(visit),
        }
    }
}
