//! How often each machine instruction runs, from how often the PTX did.
//!
//! The assembler unrolls loops, hoists, merges loads and turns branches into guards, so a machine
//! instruction need not run as often as its PTX line. So the counts are estimated:
//!
//! 1. Each PTX instruction's executions are split between its copies: see [`crate::copies`].
//! 2. A basic block's instructions all run equally often, so each votes with its share, and the
//!    block takes the median. An instruction that was moved into or out of a loop has no vote,
//!    unless none has. *Anchors* are trusted first: loads, stores and float arithmetic, which have
//!    one machine instruction for each copy of their line.
//! 3. Within a loop, a block runs no more often than one that dominates it. Where two disagree, the
//!    one with more votes wins, so a wrong guess at a small block does not spread.
//!
//! These steps are taken twice. The first time, only instructions with no copy in another block
//! vote, which tells the split how often each loop is entered. [`crate::audit`] checks the result.

use std::collections::{BTreeMap, HashMap};

use crate::activity::{Activity, Instruction};
use crate::class::Class;
use crate::copies::{Outline, Placed};
use crate::flow::Flow;
use crate::listing::{Listing, Sass};
use crate::pipe::Pipe;

pub(crate) struct Weights<'a> {
    /// For each machine instruction, the PTX instruction that it came from.
    pub origins: Vec<Option<&'a Instruction>>,
    /// For each machine instruction, its part of that one's executions.
    pub shares: Vec<f64>,
    /// For each basic block, how often warps run it.
    pub blocks: Vec<f64>,
    /// For each machine instruction, the share of its executions that is charged. It is under 1
    /// only in a prediction of what a change would gain.
    pub kept: Vec<f64>,
}

/// What one machine instruction says of its block.
#[derive(Clone, Copy)]
struct Vote<'a> {
    sass: &'a Sass,
    origin: &'a Instruction,
    count: f64,
    /// It was moved into or out of a loop.
    is_moved: bool,
    /// How many instructions do the same for its PTX line.
    copies: usize,
}

/// How often a block runs.
#[derive(Clone, Copy)]
struct Estimate {
    count: f64,
    /// The votes behind it.
    support: usize,
}

/// The support of a count that an instruction with a side effect gives.
const CERTAIN: usize = usize::MAX;

impl<'a> Weights<'a> {
    /// `warps` is the number in the whole launch.
    pub fn new(listing: &Listing, activity: &'a Activity, warps: f64) -> Self {
        let origins = origins(listing, activity);
        let groups = groups_of_copies(listing, &origins);
        let flow = &listing.flow;
        let mut votes = vec![None; listing.code.len()];
        let mut spread = Vec::new();
        for (origin, copies) in &groups {
            if copies.iter().all(|copy| copy.block == copies[0].block) {
                let parts = vec![1.0 / copies.len() as f64; copies.len()];
                cast_votes(listing, origin, copies, &parts, &mut votes);
            } else {
                spread.push((origin, copies));
            }
        }

        let counts = count_blocks(listing, &votes, warps);
        let outline = Outline { flow, counts: &counts, iterations: &iterations(listing, &groups) };
        for (origin, copies) in spread {
            cast_votes(listing, origin, copies, &outline.split(copies), &mut votes);
        }
        Self {
            shares: votes.iter().map(|vote| vote.map_or(0.0, |vote| vote.count)).collect(),
            blocks: count_blocks(listing, &votes, warps),
            kept: vec![1.0; listing.code.len()],
            origins,
        }
    }

    /// Each machine instruction that runs, with how often warps issue it.
    pub fn issued(&self, listing: &Listing) -> impl Iterator<Item = (usize, f64)> {
        let blocks = listing.blocks.iter().zip(&self.blocks).filter(|(_, count)| **count > 0.0);
        blocks.flat_map(move |(block, &count)| {
            block.code.clone().map(move |pc| (pc, count * self.kept[pc]))
        })
    }
}

fn origins<'a>(listing: &Listing, activity: &'a Activity) -> Vec<Option<&'a Instruction>> {
    let mut by_line: HashMap<u32, &Instruction> = HashMap::new();
    for instruction in &activity.instructions {
        let known = by_line.entry(instruction.ptx_line).or_insert(instruction);
        if instruction.counts.executions > known.counts.executions {
            *known = instruction;
        }
    }
    listing.code.iter().map(|sass| by_line.get(&sass.ptx_line?).copied()).collect()
}

/// Machine instructions are copies of each other if they have the same PTX line and operation.
fn groups_of_copies<'a>(
    listing: &Listing,
    origins: &[Option<&'a Instruction>],
) -> Vec<(&'a Instruction, Vec<Placed>)> {
    let mut groups = BTreeMap::new();
    for &block in &listing.flow.order {
        for pc in listing.blocks[block].code.clone() {
            let sass = &listing.code[pc];
            let Some(origin) = origins[pc] else { continue };
            if has_borrowed_line(sass, origin, listing.flow.depth[block]) {
                continue;
            }
            let operation = if is_anchor(sass, origin) { sass.name() } else { sass.operation() };
            let group = groups.entry((origin.ptx_line, operation)).or_insert((origin, Vec::new()));
            group.1.push(Placed { pc, block });
        }
    }
    groups.into_values().collect()
}

/// Whether it stands for no PTX instruction, and only has the line of one nearby.
pub(crate) fn has_borrowed_line(sass: &Sass, origin: &Instruction, loop_depth: u32) -> bool {
    match sass.name() {
        "BSSY" | "BSYNC" | "NOP" => true,
        // Other ways out of the kernel get an `EXIT` of their own.
        "EXIT" => !sass.is_guarded,
        // A spill.
        "LDL" | "STL" => origin.class != Class::Memory,
        // The tests that choose between an unrolled loop's copies have the line of its branch.
        "BRA" => loop_depth < origin.loop_depth,
        _ => false,
    }
}

/// For each loop's header, the executions of the busiest PTX instruction that is directly in it.
fn iterations(listing: &Listing, groups: &[(&Instruction, Vec<Placed>)]) -> Vec<f64> {
    let mut iterations = vec![0.0f64; listing.blocks.len()];
    for (origin, copies) in groups {
        for header in copies.iter().filter_map(|copy| listing.flow.header[copy.block]) {
            iterations[header] = iterations[header].max(origin.counts.executions);
        }
    }
    iterations
}

/// Each copy votes with its part of the executions of `origin`.
fn cast_votes<'a>(
    listing: &'a Listing,
    origin: &'a Instruction,
    copies: &[Placed],
    parts: &[f64],
    votes: &mut [Option<Vote<'a>>],
) {
    let depth = |copy: &Placed| listing.flow.depth[copy.block];
    let stays_in_its_loop = copies.iter().any(|copy| depth(copy) == origin.loop_depth);
    for (copy, part) in copies.iter().zip(parts) {
        // The assembler makes some shared atomics a loop of compare-and-swap. In each round, one
        // lane succeeds for each address.
        let is_retried = depth(copy) > origin.loop_depth && origin.counts.shared_requests > 0.0;
        let retries = if is_retried { origin.counts.atomic_replays } else { 0.0 };
        votes[copy.pc] = Some(Vote {
            sass: &listing.code[copy.pc],
            origin,
            count: part * (origin.counts.executions + retries),
            is_moved: !stays_in_its_loop,
            copies: copies.len(),
        });
    }
}

fn count_blocks(listing: &Listing, votes: &[Option<Vote>], warps: f64) -> Vec<f64> {
    let flow = &listing.flow;
    let mut estimates = vec![None; listing.blocks.len()];
    for &block in &flow.order {
        estimates[block] = estimate(&votes[listing.blocks[block].code.clone()]);
    }
    if let Some(entry) = estimates.get_mut(listing.entry) {
        // A sample may have been scaled to more work than the launch's own warps would do.
        let voted = entry.filter(|own| own.support > 0).map_or(0.0, |own| own.count);
        *entry = Some(Estimate { count: voted.max(warps), support: CERTAIN });
    }
    raise_dominators(flow, &mut estimates);

    let mut counts = vec![0.0; listing.blocks.len()];
    // For each block, the most that those below it may run. A guess does not lower this.
    let mut bounds = vec![f64::INFINITY; listing.blocks.len()];
    let mut calls = vec![0.0; listing.blocks.len()];
    // A function's callers are counted first, as far as the listing's order does that.
    let mut order = flow.order.clone();
    order.sort_by_key(|&block| {
        let function = listing.blocks[block].function;
        (function != listing.entry, function)
    });
    for block in order {
        let parent = flow.parent[block];
        let bound = flow.dominators_in_loop(block).next().map_or(f64::INFINITY, |it| bounds[it]);
        counts[block] = match estimates[block] {
            Some(own) if own.support == CERTAIN => own.count,
            Some(own) => own.count.min(bound),
            None => parent.map_or(calls[block], |parent| counts[parent]),
        };
        let is_guess = estimates[block].is_none_or(|own| own.support == 0);
        bounds[block] = if is_guess && bound.is_finite() { bound } else { counts[block] };
        if let Some(callee) = listing.blocks[block].calls {
            calls[callee] += counts[block];
        }
    }
    counts
}

/// Where a block would run more often than a dominator with fewer votes, that one gives way.
fn raise_dominators(flow: &Flow, estimates: &mut [Option<Estimate>]) {
    for &block in flow.order.iter().rev() {
        let Some(own) = estimates[block] else { continue };
        for dominator in flow.dominators_in_loop(block) {
            match &mut estimates[dominator] {
                Some(other) if other.support >= own.support => break,
                Some(other) => other.count = other.count.max(own.count),
                None => {}
            }
        }
    }
}

/// From a block's own instructions. `None` if none of them has a vote.
fn estimate(votes: &[Option<Vote>]) -> Option<Estimate> {
    let settled: Vec<_> = votes.iter().flatten().filter(|vote| !vote.is_moved).copied().collect();
    if let Some(count) = median(&settled, |vote| is_pinned(vote.sass, vote.origin)) {
        return Some(Estimate { count, support: CERTAIN });
    }
    if settled.is_empty() {
        let moved: Vec<_> = votes.iter().flatten().copied().collect();
        return Some(Estimate { count: poll(&moved)?, support: 0 });
    }
    // Arithmetic may be done before a branch that would have skipped it, and so vote too low. The
    // block's own branch is never moved like that.
    let branch = votes.last().copied().flatten().filter(|vote| {
        let is_conditional = vote.sass.is_guarded && matches!(vote.sass.name(), "BRA" | "EXIT");
        is_conditional && !vote.is_moved && vote.copies == 1
    });
    let is_unrolled = settled.iter().filter(|vote| vote.copies > 1).count() > settled.len() / 2;
    let least = branch.filter(|_| !is_unrolled).map_or(0.0, |vote| vote.count);
    let unguarded = settled.iter().filter(|vote| !vote.sass.is_guarded).count();
    let support = unguarded + usize::from(branch.is_some());
    Some(Estimate { count: poll(&settled)?.max(least), support })
}

fn poll(votes: &[Vote]) -> Option<f64> {
    let is_anchor = |vote: &Vote| is_anchor(vote.sass, vote.origin);
    // A guarded instruction is issued even where the PTX branched round it, so it may vote too low.
    let unguarded = median(votes, |vote| !vote.sass.is_guarded && is_anchor(vote))
        .or_else(|| median(votes, |vote| !vote.sass.is_guarded));
    let anchors = median(votes, is_anchor);
    unguarded.into_iter().chain(anchors).reduce(f64::max).or_else(|| median(votes, |_| true))
}

fn median(votes: &[Vote], is_chosen: impl Fn(&Vote) -> bool) -> Option<f64> {
    let mut counts: Vec<_> = votes.iter().filter(|it| is_chosen(it)).map(|it| it.count).collect();
    counts.sort_by(f64::total_cmp);
    counts.get(counts.len() / 2).copied()
}

pub(crate) fn is_anchor(sass: &Sass, origin: &Instruction) -> bool {
    match sass.pipe() {
        Pipe::Fp32 | Pipe::Fp64 => origin.class == Class::AddOrMultiply,
        Pipe::Shared | Pipe::Global => matches!(
            origin.class,
            Class::PlainShared | Class::Memory | Class::CopyWait | Class::Atomic { .. }
        ),
        Pipe::Shuffle => origin.class == Class::Shuffle,
        Pipe::Tensor => matches!(origin.class, Class::Mma(_)),
        // A division or a square root is many instructions, of which one is a `MUFU`.
        _ => matches!(sass.name(), "BAR" | "MUFU"),
    }
}

/// Whether it runs just when its PTX instruction does: it has no guard, and the assembler may
/// neither run it in advance nor make it of several instructions.
pub(crate) fn is_pinned(sass: &Sass, origin: &Instruction) -> bool {
    let is_one_to_one =
        matches!(origin.class, Class::Memory | Class::Shuffle | Class::Barrier { .. });
    !sass.is_guarded && is_one_to_one && is_anchor(sass, origin)
}
