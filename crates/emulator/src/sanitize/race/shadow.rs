//! Shadow memory: the recent accesses to each word, and the test of a new access against them.
//!
//! A word's cell holds its last store, two loads and two atomics. Each pair is as far apart as can
//! be: in different blocks, or else in different warps. That loses no race while only whole warps and
//! whole blocks synchronise, since a write that is ordered after both is then ordered after the rest.
//! For a kernel that orders other sets of threads, what a pair has no room for is kept in a list.
//!
//! A word gets a cell for each of its bytes once something accesses only a part of it.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::access::{AccessRecord, Strength};
use super::clocks::BlockClocks;
use crate::count::Direction;
use crate::memory::LINE_BYTES;

const PAGE_WORDS: usize = LINE_BYTES / 4;
/// For all the lists of one buffer, or of one block's shared memory. It comes to 20 MB.
const MAX_LIST_ENTRIES: usize = 1 << 20;
/// A load may have to search them all.
const MAX_WRITERS: u16 = 2048;

/// One thread's access to one word, or to some of its bytes.
#[derive(Clone, Copy)]
pub struct WordAccess {
    pub record: AccessRecord,
    /// Of its first byte, in the buffer or in shared memory.
    pub index: usize,
    pub bytes: usize,
    /// What a store writes.
    pub value: u32,
    pub old_value: OldValue,
}

/// How to tell whether a store changes the value that it overwrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldValue {
    /// The cell has it. This is global memory, whose shadow sees every store.
    InShadow,
    /// The caller has compared the two. This is shared memory, whose shadow may have seen no store
    /// from before the last barrier.
    Compared { is_same: bool },
    /// The store counts as a change.
    Different,
}

/// Two accesses that need an order, and have none.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub old: AccessRecord,
    pub new: AccessRecord,
    /// Of the new one's first byte.
    pub index: usize,
    /// A plain load read the word before it was last written, so a cache may hold the old value.
    pub may_be_cached: bool,
}

/// The shadow of one buffer, or of one block's shared memory.
#[derive(Default)]
pub struct ShadowMemory {
    pages: Pages,
    /// By word, the cells of those that are split.
    byte_cells: FxHashMap<usize, [Cell; 4]>,
    lists: Lists,
    /// Whether to keep the loads and the atomics that a cell has no room for.
    keeps_all: bool,
}

/// Those that have been used.
#[derive(Default)]
struct Pages {
    /// Each with its number.
    list: Vec<(usize, Page)>,
    /// Where each is in the list, and where the one that was used last is.
    index: FxHashMap<usize, usize>,
    last: usize,
}

enum Page {
    /// Each word's store and value. Most of an output is stored once and never read, and so needs
    /// no more than this.
    StoredOnce(Box<[(AccessRecord, u32); PAGE_WORDS]>),
    Full(Box<[Cell; PAGE_WORDS]>),
}

#[derive(Clone, Copy, Default)]
struct Cell {
    store: AccessRecord,
    /// What `store` wrote.
    value: u32,
    /// The latest comes first.
    loads: [AccessRecord; 2],
    /// Since the store. The latest comes first.
    atomics: [AccessRecord; 2],
    /// Either loads or atomics that the pairs had no room for, since the last access of another kind.
    evicted: List,
    /// The other threads that stored `value`, concurrently with `store`.
    writers: List,
    /// How many those are, or [`MAX_WRITERS`] if some are not in the list.
    writer_count: u16,
    may_be_cached: bool,
    /// Its bytes have cells of their own.
    is_split: bool,
}

/// One more than the index of its first entry in [`Lists`], or zero if it is empty.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct List(u32);

/// The entries of linked lists. None is ever changed, so that cells can share a list.
#[derive(Default)]
struct Lists(Vec<(AccessRecord, List)>);

/// The test of one new access against a cell.
struct Check<'a> {
    access: &'a WordAccess,
    clocks: &'a BlockClocks,
    lists: &'a mut Lists,
    keeps_all: bool,
    conflicts: &'a mut Vec<Conflict>,
}

impl Lists {
    /// False if there is no room.
    fn push(&mut self, list: &mut List, record: AccessRecord) -> bool {
        let has_room = self.0.len() < MAX_LIST_ENTRIES;
        if has_room {
            self.0.push((record, *list));
            *list = List(self.0.len() as u32);
        }
        has_room
    }

    /// Its first entry, and the rest of it.
    #[inline(always)]
    fn split(&self, List(first): List) -> Option<(AccessRecord, List)> {
        Some(self.0[first.checked_sub(1)? as usize])
    }

    fn iter(&self, list: List) -> impl Iterator<Item = AccessRecord> {
        std::iter::successors(self.split(list), |&(_, rest)| self.split(rest))
            .map(|(record, _)| record)
    }
}

impl Pages {
    fn of_word(&self, word: usize) -> Option<&Page> {
        let number = word / PAGE_WORDS;
        match self.list.get(self.last) {
            Some((last, page)) if *last == number => Some(page),
            _ => Some(&self.list[*self.index.get(&number)?].1),
        }
    }

    #[inline(always)]
    fn of_word_mut(&mut self, word: usize) -> &mut Page {
        let number = word / PAGE_WORDS;
        if self.list.get(self.last).is_none_or(|(last, _)| *last != number) {
            self.last = *self.index.entry(number).or_insert_with(|| {
                self.list.push((number, Page::new()));
                self.list.len() - 1
            });
        }
        &mut self.list[self.last].1
    }
}

impl Page {
    #[cold]
    fn new() -> Self {
        Self::StoredOnce(Box::new([Default::default(); PAGE_WORDS]))
    }

    #[cold]
    fn full(stores: &[(AccessRecord, u32); PAGE_WORDS]) -> Self {
        Self::Full(Box::new(stores.map(|(store, value)| Cell { store, value, ..Cell::default() })))
    }
}

impl ShadowMemory {
    pub fn new(keeps_all: bool) -> Self {
        Self { keeps_all, ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.pages.list.clear();
        self.pages.index.clear();
        self.byte_cells.clear();
        self.lists.0.clear();
    }

    /// The first byte of each line that has had a load, with a bit for each byte that has.
    pub fn reads(&self) -> impl Iterator<Item = (usize, u128)> {
        self.pages.list.iter().filter_map(|(number, page)| {
            let Page::Full(cells) = page else { return None };
            let bits_of = |(place, cell): (usize, &Cell)| {
                let of_bytes = || self.byte_cells[&(number * PAGE_WORDS + place)].iter().rev();
                let bits = match cell.is_split {
                    true => of_bytes()
                        .fold(0, |bits, cell| bits << 1 | u128::from(cell.loads[0].exists())),
                    false if cell.loads[0].exists() => 0xf,
                    false => 0,
                };
                bits << (4 * place)
            };
            Some((number * LINE_BYTES, cells.iter().enumerate().map(bits_of).sum()))
        })
    }

    /// Drops all that it knows of these words, which have a new owner.
    pub fn forget(&mut self, words: Range<usize>) {
        for word in words {
            match self.pages.of_word_mut(word) {
                Page::StoredOnce(stores) => stores[word % PAGE_WORDS] = Default::default(),
                Page::Full(cells) => cells[word % PAGE_WORDS] = Cell::default(),
            }
            self.byte_cells.remove(&word);
        }
    }

    /// All ones in each byte of the word that has been written.
    pub fn written_bits(&self, word: usize) -> u32 {
        let all_if = |is_written: bool| if is_written { !0 } else { 0 };
        match self.pages.of_word(word) {
            None => 0,
            Some(Page::StoredOnce(stores)) => all_if(stores[word % PAGE_WORDS].0.exists()),
            Some(Page::Full(cells)) => match &cells[word % PAGE_WORDS] {
                Cell { is_split: true, .. } => u32::from_le_bytes(
                    self.byte_cells[&word].map(|cell| all_if(cell.was_written()) as u8),
                ),
                cell => all_if(cell.was_written()),
            },
        }
    }

    /// The last store to the byte at `index`.
    pub fn last_store(&self, index: usize) -> AccessRecord {
        let word = index / 4;
        match self.pages.of_word(word) {
            None => AccessRecord::default(),
            Some(Page::StoredOnce(stores)) => stores[word % PAGE_WORDS].0,
            Some(Page::Full(cells)) => match &cells[word % PAGE_WORDS] {
                Cell { is_split: true, .. } => self.byte_cells[&word][index % 4].store,
                cell => cell.store,
            },
        }
    }

    /// Records the access, and adds the earlier ones that it conflicts with to `conflicts`.
    #[inline(always)]
    pub fn record(
        &mut self,
        access: &WordAccess,
        clocks: &BlockClocks,
        conflicts: &mut Vec<Conflict>,
    ) {
        let word = access.index / 4;
        let page = self.pages.of_word_mut(word);
        if let Page::StoredOnce(stores) = page {
            let is_first_store = access.record.direction == Direction::Store
                && access.bytes == 4
                && access.old_value == OldValue::InShadow
                && !stores[word % PAGE_WORDS].0.exists();
            if is_first_store {
                stores[word % PAGE_WORDS] = (access.record, access.value);
                return;
            }
            *page = Page::full(stores);
        }
        let Page::Full(cells) = page else { unreachable!("it was just made full") };
        let cell = &mut cells[word % PAGE_WORDS];
        let keeps_all = self.keeps_all;
        let mut check = Check { access, clocks, lists: &mut self.lists, keeps_all, conflicts };
        if access.bytes == 4 && !cell.is_split {
            return check.record(cell, access.value);
        }

        let byte_of = |value: u32, byte: usize| value >> (8 * byte) & 0xff;
        let byte_cells = self.byte_cells.entry(word).or_insert_with(|| {
            std::array::from_fn(|byte| Cell { value: byte_of(cell.value, byte), ..*cell })
        });
        cell.is_split = true;
        for (byte, cell) in byte_cells[access.index % 4..][..access.bytes].iter_mut().enumerate() {
            check.record(cell, byte_of(access.value, byte));
        }
    }
}

impl Cell {
    fn was_written(&self) -> bool {
        self.store.exists() || self.atomics[0].exists()
    }

    fn has_plain_load(&self) -> bool {
        self.loads.iter().any(|load| load.exists() && load.strength == Strength::Plain)
    }
}

impl Check<'_> {
    /// `value` is this cell's part of what a store writes.
    #[inline(always)]
    fn record(&mut self, cell: &mut Cell, value: u32) {
        let new = self.access.record;
        match new.direction {
            Direction::Load => {
                if self.is_racy(&cell.store) && !self.follows_another_writer(cell) {
                    self.note(cell, cell.store);
                }
                if cell.atomics[0].exists() {
                    self.test_each(cell, cell.atomics);
                }
                let evicted = self.keep_two(&mut cell.loads);
                // A poll comes round again, and so has no need of the list.
                if !new.strength.is_poll() {
                    self.update_evicted(cell, evicted.filter(|old| !old.strength.is_poll()));
                }
            }
            Direction::Atomic => {
                self.test_each(cell, [cell.store]);
                self.test_each(cell, cell.loads);
                self.test_each(cell, cell.atomics);
                self.test_list(cell, cell.writers);
                cell.writers = List::default();
                cell.writer_count = 0;
                cell.may_be_cached |= cell.has_plain_load();
                let evicted = self.keep_two(&mut cell.atomics);
                self.update_evicted(cell, evicted.filter(|old| !old.strength.is_poll()));
            }
            Direction::Store if self.leaves_unchanged(cell, value) => {
                if self.is_concurrent(&cell.store) && cell.writer_count < MAX_WRITERS {
                    let is_listed = self.lists.push(&mut cell.writers, new);
                    cell.writer_count = if is_listed { cell.writer_count + 1 } else { MAX_WRITERS };
                }
            }
            Direction::Store => {
                self.test_each(cell, [cell.store]);
                self.test_each(cell, cell.loads);
                self.test_each(cell, cell.atomics);
                self.test_list(cell, cell.evicted);
                self.test_list(cell, cell.writers);
                let may_be_cached = cell.may_be_cached || cell.has_plain_load();
                let loads = cell.loads;
                *cell = Cell { store: new, value, loads, may_be_cached, ..Cell::default() };
            }
        }
    }

    /// Whether this earlier access exists, and does not happen before the new one.
    #[inline(always)]
    fn is_concurrent(&self, old: &AccessRecord) -> bool {
        old.exists() && !self.clocks.happens_before(old, &self.access.record)
    }

    #[inline(always)]
    fn is_racy(&self, old: &AccessRecord) -> bool {
        old.exists() && !old.tolerates(&self.access.record) && self.is_concurrent(old)
    }

    #[inline(always)]
    fn test_each<const N: usize>(&mut self, cell: &Cell, earlier: [AccessRecord; N]) {
        for old in earlier {
            if self.is_racy(&old) {
                self.note(cell, old);
            }
        }
    }

    #[inline(always)]
    fn test_list(&mut self, cell: &Cell, mut list: List) {
        while let Some((old, rest)) = self.lists.split(list) {
            self.test_each(cell, [old]);
            list = rest;
        }
    }

    #[cold]
    fn note(&mut self, cell: &Cell, old: AccessRecord) {
        let WordAccess { record: new, index, .. } = *self.access;
        self.conflicts.push(Conflict { old, new, index, may_be_cached: cell.may_be_cached });
    }

    /// Whether the load comes after some store of the cell's value, and so reads that in any order.
    fn follows_another_writer(&self, cell: &Cell) -> bool {
        cell.writer_count == MAX_WRITERS
            || self.lists.iter(cell.writers).any(|writer| !self.is_concurrent(&writer))
    }

    /// Whether a store writes the value that is there already, in whatever order the threads run.
    #[inline(always)]
    fn leaves_unchanged(&self, cell: &Cell, value: u32) -> bool {
        match self.access.old_value {
            OldValue::Different => false,
            // The cell has seen no store since the last barrier, so its value may be stale.
            OldValue::Compared { is_same }
                if cell.store.time < self.clocks.last_barrier().max(1) =>
            {
                is_same && !cell.atomics.iter().any(|old| self.is_concurrent(old))
            }
            _ => cell.store.exists() && !cell.atomics[0].exists() && cell.value == value,
        }
    }

    /// Makes the new access the latest of a pair, beside the older one that is likelier to race with
    /// a later one: the weaker, or else the further off. Gives the third, if that could still race.
    #[inline(always)]
    fn keep_two(&self, [latest, other]: &mut [AccessRecord; 2]) -> Option<AccessRecord> {
        let new = self.access.record;
        let is_superseded = |old: &AccessRecord| {
            !old.exists() || (new.strength <= old.strength && !self.is_concurrent(old))
        };
        let displaced = std::mem::replace(latest, new);
        if is_superseded(&displaced) {
            return None;
        }
        if is_superseded(other) {
            *other = displaced;
            return None;
        }
        let rank = |old: &AccessRecord| (Reverse(old.strength), old.distance(&new));
        if rank(&displaced) >= rank(other) {
            Some(std::mem::replace(other, displaced))
        } else {
            Some(displaced)
        }
    }

    /// Tests and drops a list of the other kind of access, and then adds `evicted`.
    #[inline(always)]
    fn update_evicted(&mut self, cell: &mut Cell, evicted: Option<AccessRecord>) {
        if !self.keeps_all {
            return;
        }
        let direction = self.access.record.direction;
        if self.lists.split(cell.evicted).is_some_and(|(first, _)| first.direction != direction) {
            self.test_list(cell, cell.evicted);
            cell.evicted = List::default();
        }
        if let Some(record) = evicted {
            self.lists.push(&mut cell.evicted, record);
        }
    }
}
