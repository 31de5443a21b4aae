//! A vector clock for up to billions of threads.
//!
//! It is a persistent trie, keyed by block. Clocks that derive from one another share most of their
//! nodes, so a copy costs nothing and a join costs only as much as the two differ.

use std::sync::Arc;

use super::access::AccessRecord;
use crate::lanes::{LaneMask, Row, WARP};

const DIGIT_BITS: u32 = 3;
const FANOUT: usize = 1 << DIGIT_BITS;

/// For each thread, the time before which its accesses are covered.
#[derive(Clone, Default)]
pub struct VectorClock(Option<Arc<Node>>);

enum Node {
    Leaf {
        block: u32,
        times: BlockTimes,
    },
    /// By the next digit of a block's number, lowest first.
    Branch([VectorClock; FANOUT]),
}

/// What becomes of a block that is in both of two clocks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Merge {
    Join,
    /// The second clock's entries stand.
    Replace,
}

/// The entries of a vector clock for the threads of one block.
#[derive(Clone, Default)]
pub struct BlockTimes {
    /// No thread's entry is less.
    all: u32,
    /// No thread's entry is more, which settles most comparisons.
    latest: u32,
    /// By warp, as far as any has entries of its own.
    warps: Vec<Row>,
}

impl BlockTimes {
    pub fn is_empty(&self) -> bool {
        self.all == 0 && self.warps.is_empty()
    }

    pub fn advance_all(&mut self, time: u32) {
        self.all = self.all.max(time);
        self.latest = self.latest.max(time);
    }

    pub fn advance(&mut self, warp: usize, lanes: LaneMask, time: u32) {
        if time <= self.all || lanes.is_empty() {
            return;
        }
        self.latest = self.latest.max(time);
        self.warps.resize(self.warps.len().max(warp + 1), Row::ZERO);
        let row = &mut self.warps[warp];
        row.assign(&Row::from_fn(|lane| row[lane].max(time)), lanes);
    }

    /// The later time in each entry.
    pub fn join(&self, other: &Self) -> Self {
        self.combine(other, u32::max)
    }

    /// The earlier time in each entry.
    pub fn meet(&self, other: &Self) -> Self {
        self.combine(other, u32::min)
    }

    fn combine(&self, other: &Self, choose: impl Fn(u32, u32) -> u32) -> Self {
        let all = choose(self.all, other.all);
        let mut warps: Vec<_> = (self.pairs(other))
            .map(|(own, others)| Row::from_fn(|lane| choose(own[lane], others[lane])))
            .collect();
        while warps.pop_if(|row| row.lanes_equal_to(all) == LaneMask::ALL).is_some() {}
        Self { all, latest: choose(self.latest, other.latest), warps }
    }

    fn includes(&self, other: &Self) -> bool {
        let is_behind =
            |(own, others): (Row, Row)| !LaneMask::of(|lane| own[lane] < others[lane]).is_empty();
        self.all >= other.latest || (self.all >= other.all && !self.pairs(other).any(is_behind))
    }

    /// The entries of both, for each warp of which either has more than [`Self::all`].
    fn pairs(&self, other: &Self) -> impl Iterator<Item = (Row, Row)> {
        let warps = self.warps.len().max(other.warps.len());
        (0..warps).map(move |warp| (self.row(warp), other.row(warp)))
    }

    fn row(&self, warp: usize) -> Row {
        let row = self.warps.get(warp).unwrap_or(&Row::ZERO);
        Row::from_fn(|lane| row[lane].max(self.all))
    }

    pub fn entry(&self, thread: usize) -> u32 {
        self.warps.get(thread / WARP).map_or(0, |row| row[thread % WARP]).max(self.all)
    }
}

impl VectorClock {
    pub fn of_block(block: u32, times: BlockTimes) -> Self {
        Self(Some(Arc::new(Node::Leaf { block, times })))
    }

    pub fn covers(&self, access: &AccessRecord) -> bool {
        self.block(access.block)
            .is_some_and(|times| access.time < times.entry(access.thread.into()))
    }

    pub fn block(&self, wanted: u32) -> Option<&BlockTimes> {
        let mut node = self.0.as_deref()?;
        let mut depth = 0;
        loop {
            match node {
                Node::Leaf { block, times } => return (*block == wanted).then_some(times),
                Node::Branch(children) => node = children[digit(wanted, depth)].0.as_deref()?,
            }
            depth += 1;
        }
    }

    /// Takes the later time in each entry.
    pub fn join(&mut self, other: &Self) {
        if other.0.is_none() || self.is(other) {
            return;
        }
        // Often the other is simply later, and to see that is far quicker than to merge them.
        *self = if other.includes(self, 0) {
            other.clone()
        } else {
            self.merged(other, 0, Merge::Join)
        };
    }

    fn includes(&self, other: &Self, depth: u32) -> bool {
        match [self, other].map(|clock| clock.0.as_deref()) {
            [_, None] => true,
            [None, _] => false,
            _ if self.is(other) => true,
            [
                Some(Node::Leaf { block, times }),
                Some(Node::Leaf { block: same, times: others }),
            ] => block == same && times.includes(others),
            _ => (0..FANOUT).all(|index| {
                self.child(index, depth).includes(other.child(index, depth), depth + 1)
            }),
        }
    }

    /// Replaces one block's entries.
    pub fn set_block(&mut self, block: u32, times: BlockTimes) {
        *self = self.merged(&Self::of_block(block, times), 0, Merge::Replace);
    }

    /// Whether the two are one object, and not merely equal.
    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// A part of the result that equals a part of either is that part, and not a copy of it.
    fn merged(&self, other: &Self, depth: u32, merge: Merge) -> Self {
        match [self, other].map(|clock| clock.0.as_deref()) {
            [_, None] => return self.clone(),
            [None, _] => return other.clone(),
            _ if self.is(other) => return other.clone(),
            [
                Some(Node::Leaf { block, times }),
                Some(Node::Leaf { block: same, times: others }),
            ] if block == same => {
                return if merge == Merge::Replace || others.includes(times) {
                    other.clone()
                } else if times.includes(others) {
                    self.clone()
                } else {
                    Self::of_block(*block, times.join(others))
                };
            }
            _ => {}
        }
        let children: [Self; FANOUT] = std::array::from_fn(|index| {
            self.child(index, depth).merged(other.child(index, depth), depth + 1, merge)
        });
        let is_unchanged = |clock: &&Self| {
            children.iter().enumerate().all(|(index, child)| child.is(clock.child(index, depth)))
        };
        match [other, self].into_iter().find(is_unchanged) {
            Some(clock) => clock.clone(),
            None => Self(Some(Arc::new(Node::Branch(children)))),
        }
    }

    /// A leaf counts as a branch with itself as its only child.
    fn child(&self, index: usize, depth: u32) -> &Self {
        static EMPTY: VectorClock = VectorClock(None);
        match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[index],
            Some(Node::Leaf { block, .. }) if digit(*block, depth) == index => self,
            _ => &EMPTY,
        }
    }
}

fn digit(block: u32, depth: u32) -> usize {
    (block >> (DIGIT_BITS * depth)) as usize % FANOUT
}
