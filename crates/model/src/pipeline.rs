//! Times a kernel that uses bulk copies or warpgroup products, by replaying one cluster's [`Trace`].
//!
//! Its warps have different jobs, and how far its copies overlap its products depends on its stages
//! and barriers. No mean warp can show that. So this is a discrete-event simulation:
//!
//! - Each warp has a clock, and the earliest goes next.
//! - A basic block takes as long as one warp would alone, or until the units that it uses have served
//!   it. A unit serves its users in the order in which they come.
//! - A product queues for its scheduler's tensor core, and a copy for its SM's share of the L2 and
//!   DRAM. The warp goes on, and waits only where the trace says that it did.
//! - A barrier's phase ends with the last of the signals and deliveries that the trace has for it.
//!
//! Every cluster is taken to be like the traced one, scaled to the mean amount of work.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::activity::{Activity, Counts};
use crate::class::Class;
use crate::demand::{Cycles, Demand, Unit, dram_cycles, warpgroup_cycles};
use crate::gpu::Gpu;
use crate::latency::Latency;
use crate::listing::Listing;
use crate::predict::SM_PORT_BYTES;
use crate::trace::{Event, Phase, Queue, Trace};
use crate::weights::Weights;

/// What a bulk copy takes beyond an ordinary load (Luo et al., arXiv:2501.12084, "about 170 cycles").
const COPY_LATENCY: f64 = 170.0;
/// From a product's last cycle to its result, and from a phase's end to its waiters' going on. Both
/// are FlashGPU-Sim's settings for an H100.
const PRODUCT_LATENCY: f64 = 66.0;
const BARRIER_LATENCY: f64 = 32.0;
/// A long basic block is cut into slices of about this many cycles, so that other warps get turns.
const SLICE_CYCLES: f64 = 128.0;
/// Blocks that share an SM start together at first, and drift apart as each is replaced.
const GENERATIONS: usize = 3;

/// How well a kernel's copies are hidden.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overlap {
    /// What the TMA moves to and from the L2 in the whole launch.
    pub tma_bytes: u64,
    /// Of the life of the warps that wait for copies, the share in which they do so while their tensor
    /// core has no work.
    pub starved: f64,
}

/// What one warp pays for one basic block, without its bulk copies and products.
#[derive(Clone, Copy, Default)]
struct Segment {
    latency: f64,
    cycles: Cycles,
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    trace: Arc<Trace>,
    /// By label.
    segments: Vec<Segment>,
    /// The whole launch's cycles when those were worked out. A what-if may since have changed them.
    total: Cycles,
    /// How many signals and deliveries each phase has.
    signals: HashMap<Phase, u32>,
    warps_per_block: usize,
    /// The mean cluster's work, over the traced one's.
    scale: f64,
    l2_miss_ratio: f64,
    tma_bytes: f64,
    /// The share of each load's bytes that a what-if leaves.
    load_share: f64,
    /// Copies take no time but that of their bytes, as if there were stages enough.
    pub hides_latency: bool,
}

/// The outcome for one wave of blocks.
pub(crate) struct Replay {
    pub cycles: f64,
    pub overlap: Overlap,
}

impl Pipeline {
    pub fn new(
        listing: &Listing,
        activity: &Activity,
        weights: &Weights,
        demand: &Demand,
        latency: &Latency,
    ) -> Option<Self> {
        let trace = activity.trace.clone()?;
        let labels = activity.instructions.iter().map(|one| one.block + 1).max()?;
        let mut segments = vec![Segment::default(); labels];
        for (&label, &cycles) in &demand.basic_blocks {
            segments[label].cycles = cycles;
        }
        for (pc, count) in weights.issued(listing) {
            if let Some(origin) = weights.origins[pc] {
                let stalls = count * f64::from(listing.code[pc].schedule.stall.max(1));
                let waits = latency.waiting[pc] + latency.waiting_on_chip[pc];
                segments[origin.block].latency += stalls + waits;
            }
        }
        let mut visits = vec![0.0; labels];
        let mut lengths = vec![0.0; labels];
        for instruction in &activity.instructions {
            visits[instruction.block] = instruction.counts.executions;
            lengths[instruction.block] += 1.0;
        }
        for (segment, visits) in segments.iter_mut().zip(visits) {
            let share = if visits > 0.0 { 1.0 / visits } else { 0.0 };
            segment.latency *= share;
            Unit::ALL.into_iter().for_each(|unit| segment.cycles[unit] *= share);
        }

        let mut signals = HashMap::new();
        let mut traced_instructions: f64 = 0.0;
        for event in trace.warps.iter().flatten() {
            match *event {
                Event::Signal(phase) | Event::Deliver(phase) => {
                    *signals.entry(phase).or_default() += 1
                }
                Event::Run(label) => {
                    traced_instructions += lengths.get(label as usize).unwrap_or(&0.0)
                }
                _ => {}
            }
        }
        let clusters = activity.blocks / trace.blocks as f64;
        let copies = activity.instructions.iter().filter(|one| one.class == Class::BulkCopy);
        let sectors =
            copies.flat_map(|one| [one.counts.loads, one.counts.stores, one.counts.atomics]);
        Some(Self {
            segments,
            total: demand.total.cycles,
            signals,
            warps_per_block: trace.warps.len() / trace.blocks,
            scale: activity.total().executions / clusters / traced_instructions.max(1.0),
            l2_miss_ratio: activity.l2_miss_ratio,
            tma_bytes: sectors.map(|traffic| 32.0 * traffic.sectors).sum(),
            load_share: 1.0,
            hides_latency: false,
            trace,
        })
    }

    /// The trace has the copies' bytes as they were `before` a what-if.
    pub fn scale_copies(&mut self, before: Counts, after: Counts) {
        if before.loads.l2_sectors > 0.0 {
            self.load_share = after.loads.l2_sectors / before.loads.l2_sectors;
        }
    }

    /// `resident` blocks on each of `active_sms` SMs, which are replaced as they end if `is_refilled`.
    /// `total` is what the launch now asks of each unit.
    pub fn replay(
        &self,
        gpu: &Gpu,
        total: Cycles,
        resident: usize,
        active_sms: f64,
        is_refilled: bool,
    ) -> Replay {
        let generations = if is_refilled && resident > 1 { GENERATIONS } else { 1 };
        let mut changes = Cycles::default();
        for unit in Unit::ALL {
            changes[unit] =
                if self.total[unit] > 0.0 { total[unit] / self.total[unit] } else { 1.0 };
        }
        let mut simulation = Simulation {
            pipeline: self,
            gpu,
            changes,
            active_share: active_sms / f64::from(gpu.sms),
            sms: vec![Sm::new(gpu); self.trace.blocks],
            clusters: Vec::new(),
            ready: BinaryHeap::new(),
            starved: 0.0,
            consumers_life: 0.0,
        };
        (0..resident).for_each(|_| simulation.start_cluster(0.0));
        let end = simulation.run(resident * generations);
        let starved = simulation.starved / simulation.consumers_life.max(1.0);
        Replay {
            cycles: self.scale * end / generations as f64,
            overlap: Overlap { tma_bytes: self.tma_bytes.round() as u64, starved },
        }
    }
}

/// When each unit of an SM is next free.
#[derive(Clone)]
struct Sm {
    schedulers: Vec<f64>,
    tensor_cores: Vec<f64>,
    banks: f64,
    /// Its way to the L2 and DRAM.
    port: f64,
}

/// One run of the trace.
struct Cluster {
    start: f64,
    warps: Vec<Warp>,
    phases: HashMap<Phase, PhaseState>,
    running: usize,
    end: f64,
}

#[derive(Default)]
struct PhaseState {
    signals: u32,
    end: f64,
    has_copies: bool,
    waiters: Vec<usize>,
}

#[derive(Clone, Default)]
struct Warp {
    now: f64,
    /// An index into its events, and how many slices of that one are done.
    next: usize,
    slices: u32,
    last_load: f64,
    /// For each [`Queue`]: when its latest work ends, and when each committed group does.
    latest: [f64; 2],
    groups: [Vec<f64>; 2],
    is_consumer: bool,
}

struct Simulation<'a> {
    pipeline: &'a Pipeline,
    gpu: &'a Gpu,
    /// For each unit, the factor by which a what-if has changed its cycles.
    changes: Cycles,
    active_share: f64,
    /// One for each block of the cluster.
    sms: Vec<Sm>,
    clusters: Vec<Cluster>,
    /// A time's bits, which sort as it does, with a cluster and a warp.
    ready: BinaryHeap<Reverse<(u64, usize, usize)>>,
    starved: f64,
    consumers_life: f64,
}

/// Queues for a unit from `now`, and gives when it has served `cycles`.
fn occupy(free_at: &mut f64, now: f64, cycles: f64) -> f64 {
    if cycles <= 0.0 {
        return now;
    }
    *free_at = free_at.max(now) + cycles;
    *free_at
}

impl Sm {
    fn new(gpu: &Gpu) -> Self {
        let each = vec![0.0; gpu.schedulers as usize];
        Self { schedulers: each.clone(), tensor_cores: each, banks: 0.0, port: 0.0 }
    }
}

impl Simulation<'_> {
    fn start_cluster(&mut self, start: f64) {
        let now = start + self.gpu.block_start_latency;
        let count = self.pipeline.trace.warps.len();
        let index = self.clusters.len();
        self.ready.extend((0..count).map(|warp| Reverse((now.to_bits(), index, warp))));
        let warps = vec![Warp { now, ..Warp::default() }; count];
        self.clusters.push(Cluster {
            start,
            warps,
            phases: HashMap::new(),
            running: count,
            end: now,
        });
    }

    /// Until this many clusters have run. Gives when the last ended.
    fn run(&mut self, clusters: usize) -> f64 {
        while let Some(Reverse((_, cluster, warp))) = self.ready.pop() {
            let Some(&event) =
                self.pipeline.trace.warps[warp].get(self.clusters[cluster].warps[warp].next)
            else {
                self.end_warp(cluster, warp, clusters);
                continue;
            };
            if self.step(cluster, warp, event) {
                let now = self.clusters[cluster].warps[warp].now;
                self.ready.push(Reverse((now.to_bits(), cluster, warp)));
            }
        }
        let warps = self.clusters.iter().flat_map(|cluster| &cluster.warps);
        warps.map(|warp| warp.now).chain(self.sms.iter().map(|sm| sm.port)).fold(0.0, f64::max)
    }

    fn end_warp(&mut self, index: usize, warp: usize, clusters: usize) {
        let cluster = &mut self.clusters[index];
        let Warp { now, is_consumer, .. } = cluster.warps[warp];
        if is_consumer {
            self.consumers_life += now - cluster.start;
        }
        cluster.end = cluster.end.max(now);
        cluster.running -= 1;
        let end = cluster.end;
        if cluster.running == 0 && self.clusters.len() < clusters {
            self.start_cluster(end);
        }
    }

    /// False if the warp has to wait for a phase whose end is not yet known.
    fn step(&mut self, cluster: usize, number: usize, event: Event) -> bool {
        let Self { pipeline, gpu, .. } = *self;
        let scheduler = number % pipeline.warps_per_block % gpu.schedulers as usize;
        let port_cycles = |l2: f64, dram: f64| {
            let l2_share = self.active_share.max(gpu.l2_bytes_per_cycle / SM_PORT_BYTES).min(1.0);
            let l2 = l2 * self.changes[Unit::L2] * l2_share;
            l2.max(dram * self.changes[Unit::Dram] * self.active_share)
        };
        let copy_cycles = |bytes: u32, miss_ratio: f64| {
            let bytes = f64::from(bytes);
            port_cycles(bytes / gpu.l2_bytes_per_cycle, dram_cycles(gpu, bytes * miss_ratio))
        };
        let sm = &mut self.sms[number / pipeline.warps_per_block];
        let Cluster { warps, phases, .. } = &mut self.clusters[cluster];
        let warp = &mut warps[number];
        let now = warp.now;
        match event {
            Event::Run(label) => {
                let segment = pipeline.segments.get(label as usize).copied().unwrap_or_default();
                let most = |units: &[Unit]| {
                    units
                        .iter()
                        .map(|&unit| segment.cycles[unit] * self.changes[unit])
                        .fold(0.0, f64::max)
                };
                use Unit::{
                    DataCache, Dram, Fp16, Fp32, Fp64, Integer, Issue, L2, LoadStore, Special,
                    Tensor,
                };
                let pipes = most(&[Issue, Fp32, Fp16, Fp64, Integer, Special, Tensor]);
                let demands = [
                    (&mut sm.schedulers[scheduler], pipes * f64::from(gpu.schedulers)),
                    (&mut sm.banks, most(&[LoadStore, DataCache])),
                    (&mut sm.port, port_cycles(segment.cycles[L2], segment.cycles[Dram])),
                ];
                let longest =
                    demands.iter().fold(segment.latency, |most, demand| most.max(demand.1));
                let slices = (longest / SLICE_CYCLES).ceil().max(1.0);
                warp.now += segment.latency / slices;
                for (free_at, cycles) in demands {
                    warp.now = warp.now.max(occupy(free_at, now, cycles / slices));
                }
                warp.slices += 1;
                if f64::from(warp.slices) < slices {
                    return true;
                }
                warp.slices = 0;
            }
            Event::Product { product, shared_bytes } => {
                let computing = warpgroup_cycles(gpu, product) * f64::from(gpu.schedulers);
                let reading = f64::from(shared_bytes) / gpu.l1_bytes_per_cycle;
                let end = occupy(&mut sm.tensor_cores[scheduler], now, computing.max(reading));
                warp.latest[Queue::Products as usize] = end + PRODUCT_LATENCY;
            }
            Event::Load { bytes, is_from_global } => {
                let miss_ratio = if is_from_global { pipeline.l2_miss_ratio } else { 0.0 };
                // A tile is there when its last line is, and one line that misses is enough.
                let latency =
                    gpu.l2_latency + miss_ratio.sqrt() * (gpu.dram_latency - gpu.l2_latency);
                let end =
                    occupy(&mut sm.port, now, pipeline.load_share * copy_cycles(bytes, miss_ratio));
                warp.last_load =
                    if pipeline.hides_latency { now } else { end + latency + COPY_LATENCY };
            }
            Event::Store { bytes } => {
                let end = occupy(&mut sm.port, now, copy_cycles(bytes, 1.0));
                warp.latest[Queue::Stores as usize] = end + COPY_LATENCY;
            }
            Event::Commit(queue) => warp.groups[queue as usize].push(warp.latest[queue as usize]),
            Event::Drain(queue, pending) => {
                let awaited = warp.groups[queue as usize].iter().rev().nth(pending as usize);
                warp.now = now.max(awaited.copied().unwrap_or(0.0));
            }
            Event::Signal(phase) | Event::Deliver(phase) => {
                let is_copy = matches!(event, Event::Deliver(_));
                let state = phases.entry(phase).or_default();
                state.signals += 1;
                state.has_copies |= is_copy;
                state.end = state.end.max(if is_copy { warp.last_load } else { now });
                if state.signals == pipeline.signals[&phase] {
                    let woken = state.waiters.drain(..);
                    self.ready
                        .extend(woken.map(|waiter| Reverse((now.to_bits(), cluster, waiter))));
                }
            }
            Event::Wait(phase) => {
                let state = phases.entry(phase).or_default();
                if state.signals < pipeline.signals.get(&phase).copied().unwrap_or(0) {
                    state.waiters.push(number);
                    return false;
                }
                warp.now = now.max(state.end + BARRIER_LATENCY);
                if state.has_copies {
                    warp.is_consumer = true;
                    self.starved += (state.end - now.max(sm.tensor_cores[scheduler])).max(0.0);
                }
            }
        }
        warp.next += 1;
        true
    }
}
