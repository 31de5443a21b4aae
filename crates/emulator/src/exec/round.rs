//! A round of independent blocks, shared out among the host's threads.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use rayon::prelude::*;
use warpcamp_ptx::fuel::Fuel;

use super::block::{Block, BlockStatus};
use super::{Effects, HostThread, Plan};
use crate::fault::Fault;
use crate::launch::{BlockRun, Ending, Extent};
use crate::memory::Memory;

/// How long a block may run between two looks at whether its launch is cancelled.
const CANCEL_FUEL: Fuel = 20_000_000;

/// Aligned, so that two host threads never write to one cache line.
#[repr(align(128))]
pub struct Worker {
    pub host: HostThread,
    block: Block,
    /// The blocks that it ran in this round.
    finished: Vec<FinishedBlock>,
}

pub struct FinishedBlock {
    /// Its index in the round.
    position: usize,
    pub run: BlockRun,
    pub effects: Effects,
}

impl Worker {
    pub fn new(plan: &Plan) -> Self {
        Self { host: HostThread::new(plan), block: Block::new(plan), finished: Vec::new() }
    }
}

/// Runs the first blocks of `round`, `batch` at a time: all of them, or at least up to one that
/// ends the launch. Earlier rounds have taken `fuel`.
pub fn run_round(
    plan: &Plan,
    memory: &Memory,
    round: &[u64],
    batch: usize,
    fuel: Fuel,
    workers: &mut [Worker],
) {
    let next = AtomicUsize::new(0);
    let end = AtomicUsize::new(round.len());
    let fuel = AtomicU64::new(fuel);
    let work = |Worker { host, block, finished }: &mut Worker| {
        host.clear_effects();
        finished.clear();
        loop {
            // Read first, so that it counts only blocks that lie before this batch.
            let fuel_left = plan.options.budget.total.saturating_sub(fuel.load(SeqCst));
            let first = next.fetch_add(batch, SeqCst);
            let last = end.load(SeqCst).min(first + batch);
            if first >= last {
                return;
            }
            let mut spent = 0;
            for (position, &index) in (first..).zip(&round[first..last]) {
                let run = run_block(plan, memory, host, block, index);
                spent += run.fuel;
                host.fuel += run.fuel;
                let effects = host.seal_effects(plan);
                let is_last = ends_launch(&run.ending, plan.options.extent)
                    || effects.aborts
                    || spent > fuel_left;
                finished.push(FinishedBlock { position, run, effects });
                if is_last {
                    end.fetch_min(position, SeqCst);
                    return;
                }
            }
            fuel.fetch_add(spent, SeqCst);
        }
    };
    match workers {
        [only] => work(only),
        _ => workers.par_iter_mut().for_each(work),
    }
}

/// The round's blocks, as far as the first that no worker ran.
pub fn in_order(workers: &[Worker]) -> impl Iterator<Item = (&HostThread, &FinishedBlock)> {
    let mut queues: Vec<_> =
        workers.iter().map(|worker| (&worker.host, worker.finished.iter().peekable())).collect();
    (0..).map_while(move |position| {
        queues.iter_mut().find_map(|(host, queue)| {
            let block = queue.next_if(|block| block.position == position)?;
            Some((*host, block))
        })
    })
}

pub fn ends_launch(ending: &Ending, extent: Extent) -> bool {
    match ending {
        Ending::Finished => false,
        Ending::Fault(_) => !matches!(extent, Extent::Paths(..) | Extent::Loads(_)),
        Ending::OutOfFuel { .. } => matches!(extent, Extent::Whole | Extent::Stores),
    }
}

/// Runs a block until its fuel passes `limit`, or the launch is cancelled.
fn run_until(
    plan: &Plan,
    memory: &Memory,
    host: &mut HostThread,
    block: &mut Block,
    limit: Fuel,
) -> Result<BlockStatus, Fault> {
    let step = plan.options.cancel.map_or(limit, |_| CANCEL_FUEL);
    while !plan.is_cancelled() {
        let until = block.fuel().saturating_add(step).min(limit);
        let status = block.run(plan, memory, host, until, false)?;
        if until == limit || matches!(status, BlockStatus::Done) {
            return Ok(status);
        }
    }
    Ok(BlockStatus::Paused)
}

fn run_block(
    plan: &Plan,
    memory: &Memory,
    host: &mut HostThread,
    block: &mut Block,
    index: u64,
) -> BlockRun {
    let budget = plan.options.budget.per_block;
    block.start(plan, index);
    let mut status = run_until(plan, memory, host, block, budget / 2);
    // A block that runs out of fuel is progressing if its second half stored anything new.
    let halfway = host.overlay.bytes();
    let mut bytes_stored = halfway;
    if matches!(status, Ok(BlockStatus::Paused | BlockStatus::Waiting)) {
        status = run_until(plan, memory, host, block, budget);
        bytes_stored = host.overlay.bytes();
    }
    let ending = match status {
        Ok(BlockStatus::Done) => Ending::Finished,
        Ok(_) => Ending::OutOfFuel {
            location: block.location(plan),
            progressing: bytes_stored > halfway,
        },
        Err(fault) => Ending::Fault(fault),
    };
    BlockRun { index, ending, fuel: block.fuel(), path: block.path(), bytes_stored }
}
