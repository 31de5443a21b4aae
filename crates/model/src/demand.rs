//! How many cycles of each hardware unit a launch needs, for each source line.
//!
//! Issue slots and pipes are charged for machine instructions. The banks, the L2 and DRAM are
//! charged for the accesses that the emulator counted in PTX, and the tensor cores for each `mma`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use warpcamp_diagnostics::Location;

use crate::activity::{Activity, Counts, Example, Instruction};
use crate::class::{Class, MatrixProduct};
use crate::gpu::Gpu;
use crate::listing::{Listing, Sass};
use crate::occupancy::Occupancy;
use crate::pipe::Pipe;
use crate::stalls::Stalls;
use crate::weights::Weights;

pub(crate) const SECTOR_BYTES: f64 = 32.0;
pub(crate) const WAVEFRONT_BYTES: f64 = 128.0;
/// Cycles for one turn of a queue of atomics in the L2, fitted to published histograms and sums.
const INTEGER_TURN: f64 = 1.2;
const FLOAT_TURN: f64 = 3.0;
/// Cycles for a sector of another block's shared memory: an H800's SMs pass each other 3.3 TB/s in all
/// (Luo et al., arXiv:2501.12084).
const REMOTE_SECTOR_CYCLES: f64 = 2.0;

/// Something with a limited rate, which a kernel's warps share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Issue,
    Fp32,
    Fp16,
    Fp64,
    Integer,
    Special,
    Tensor,
    /// Takes in memory instructions and shuffles.
    LoadStore,
    /// The banks, which serve shared memory and the L1 alike.
    DataCache,
    L2,
    Dram,
}

impl Unit {
    pub const ALL: [Self; 11] = {
        use Unit::*;
        [Issue, Fp32, Fp16, Fp64, Integer, Special, Tensor, LoadStore, DataCache, L2, Dram]
    };
}

/// Cycles of one SM, or of one SM's share of the L2 and DRAM.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cycles([f64; Unit::ALL.len()]);

impl Index<Unit> for Cycles {
    type Output = f64;
    fn index(&self, unit: Unit) -> &f64 {
        &self.0[unit as usize]
    }
}

impl IndexMut<Unit> for Cycles {
    fn index_mut(&mut self, unit: Unit) -> &mut f64 {
        &mut self.0[unit as usize]
    }
}

/// Totals in machine instructions, as a profiler on the GPU would count them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub instructions: u64,
    pub global_load_requests: u64,
    pub global_load_sectors: u64,
    pub global_store_requests: u64,
    pub global_store_sectors: u64,
    pub shared_wavefronts: u64,
    pub shared_wavefronts_ideal: u64,
    pub dram_read_bytes: u64,
    pub dram_write_bytes: u64,
}

/// What one source line costs, or all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineCost {
    pub location: Option<Location>,
    pub cycles: Cycles,
    /// Of its PTX instructions. The shared wavefronts below replace those in here.
    pub counts: Counts,
    pub instructions: f64,
    pub shared_wavefronts: f64,
    pub shared_wavefronts_ideal: f64,
    /// Loads and stores of local memory: spills, and arrays that are not in registers.
    pub local_accesses: f64,
    /// Cycles of the whole GPU, in which its atomics on neighbouring addresses take turns.
    pub queueing: f64,
    /// Cycles that its warps spend waiting for its loads from global memory.
    pub waiting: f64,
    pub stalls: Stalls,
    pub tensor_instructions: f64,
    pub dram_read_bytes: f64,
    pub dram_write_bytes: f64,
    /// Its most wasteful access.
    pub example: Option<Example>,
}

pub(crate) struct Demand {
    pub lines: BTreeMap<Option<Location>, LineCost>,
    pub total: LineCost,
    /// By label, without what bulk copies and warpgroup products do while their warp goes on. It is
    /// kept only for a launch that has a trace.
    pub basic_blocks: BTreeMap<usize, Cycles>,
    is_traced: bool,
}

/// A machine instruction that accesses shared memory.
struct SharedAccess {
    /// For each lane. The assembler may have merged several PTX accesses into it.
    words: usize,
    executions: f64,
}

/// The shares of the accesses to local arrays that go past each cache.
#[derive(Clone, Copy)]
pub(crate) struct LocalMisses {
    pub l1: f64,
    pub l2: f64,
}

impl LocalMisses {
    /// Every part of the resident blocks' arrays is taken to be used equally often.
    pub fn new(gpu: &Gpu, occupancy: &Occupancy, activity: &Activity) -> Self {
        let moved = activity.total().local_sectors * SECTOR_BYTES;
        let per_block = activity.local_bytes.min(moved) / activity.blocks.max(1.0);
        let sms = f64::from(gpu.sms);
        let resident = activity.blocks.min(sms * f64::from(occupancy.blocks_per_sm));
        let beyond =
            |cache: f64, blocks: f64| (1.0 - cache / (blocks * per_block).max(1.0)).max(0.0);
        let l1 = beyond(occupancy.l1_bytes.into(), (resident / sms).ceil());
        Self { l1, l2: l1.min(beyond(gpu.l2_bytes() as f64, resident)) }
    }
}

impl Demand {
    pub fn new(
        gpu: &Gpu,
        listing: &Listing,
        activity: &Activity,
        weights: &Weights,
        local: LocalMisses,
    ) -> Self {
        let mut demand = Self {
            lines: BTreeMap::new(),
            total: LineCost::default(),
            basic_blocks: BTreeMap::new(),
            is_traced: activity.trace.is_some(),
        };
        // For each PTX line, the shared accesses that it became.
        let mut shared: HashMap<u32, Vec<SharedAccess>> = HashMap::new();
        for (block, &count) in listing.blocks.iter().zip(&weights.blocks) {
            for pc in block.code.clone() {
                let sass = &listing.code[pc];
                let issued = count * weights.kept[pc];
                demand.charge(weights.origins[pc], |cost| charge_issue(gpu, cost, sass, issued));
                if sass.pipe() == Pipe::Shared
                    && let Some(line) = sass.ptx_line
                {
                    let executions = count.min(weights.shares[pc]);
                    let access = SharedAccess { words: sass.words(), executions };
                    shared.entry(line).or_default().push(access);
                }
            }
        }

        // The assembler lets one lane add for its whole warp, where it sees that it can.
        let aggregated = lines_with(listing, "VOTE");
        // From Ampere on, one pass adds 1 for all the lanes that name a word of shared memory.
        let single_pass = lines_with(listing, "ATOMS.POPC");
        // Each round of a compare-and-swap loop also loads.
        let swapped = lines_with(listing, "ATOMS.CAST");
        // These copies go from the L2 straight to shared memory, and so cross the banks only once.
        let direct = lines_with(listing, "LDGSTS.E.BYPASS");
        let total = activity.total();
        let stored_sectors = total.stores.l2_sectors + total.atomics.l2_sectors;
        let written_per_sector = activity.dram_write_bytes / stored_sectors.max(1.0);
        for instruction in &activity.instructions {
            let counts = &instruction.counts;
            let compiled = shared.get(&instruction.ptx_line).map_or(&[][..], Vec::as_slice);
            demand.charge(Some(instruction), |cost| {
                cost.counts.add(counts, 1.0);
                let examples = cost.example.take().into_iter().chain(instruction.example.clone());
                cost.example = examples.max_by_key(|example| {
                    (example.cost.saturating_sub(example.ideal), example.cost)
                });
                cost.queueing += queueing(instruction, aggregated.contains(&instruction.ptx_line));
                charge_shared(gpu, cost, instruction, compiled);
                if counts.shared_requests > 0.0 && !single_pass.contains(&instruction.ptx_line) {
                    cost.cycles[Unit::DataCache] += bank_cycles(gpu, counts.atomic_replays);
                }
                if counts.shared_requests > 0.0 && swapped.contains(&instruction.ptx_line) {
                    let rounds = counts.shared_requests + counts.atomic_replays;
                    cost.cycles[Unit::DataCache] += bank_cycles(gpu, rounds);
                }
                if !direct.contains(&instruction.ptx_line) {
                    let local = counts.local_requests.min(counts.l1_wavefronts);
                    cost.cycles[Unit::DataCache] += bank_cycles(gpu, counts.l1_wavefronts - local);
                }
                charge_local(gpu, cost, counts, local);
                charge_global(gpu, cost, counts, activity.l2_miss_ratio, written_per_sector);
                cost.cycles[Unit::DataCache] += counts.remote_sectors * REMOTE_SECTOR_CYCLES;
                if let Class::Wgmma(product) = instruction.class {
                    cost.cycles[Unit::Tensor] += counts.executions * warpgroup_cycles(gpu, product);
                }
                if let Class::Mma(product) | Class::Wmma(product) = instruction.class {
                    let cycles = tensor_cycles(gpu, product) * gpu.tensor_warp_slowdown;
                    cost.cycles[Unit::Tensor] += counts.executions * cycles;
                }
            });
        }
        demand
    }

    /// Applies `add` to the source line of `origin`, and to the total.
    pub fn charge(&mut self, origin: Option<&Instruction>, add: impl Fn(&mut LineCost)) {
        let location = origin.and_then(|origin| origin.location.clone());
        let line = self.lines.entry(location.clone());
        add(line.or_insert_with(|| LineCost { location, ..LineCost::default() }));
        let before = self.total.cycles;
        add(&mut self.total);
        if let Some(origin) = origin.filter(|_| self.is_traced) {
            let is_async = matches!(origin.class, Class::BulkCopy | Class::Wgmma(_));
            let cycles = self.basic_blocks.entry(origin.block).or_default();
            for unit in Unit::ALL {
                if !(is_async && matches!(unit, Unit::Tensor | Unit::L2 | Unit::Dram)) {
                    cycles[unit] += self.total.cycles[unit] - before[unit];
                }
            }
        }
    }

    pub fn counters(&self) -> Counters {
        let whole = |count: f64| count.round() as u64;
        let total = &self.total;
        let Counts { loads, stores, .. } = total.counts;
        Counters {
            instructions: whole(total.instructions),
            global_load_requests: whole(loads.requests),
            global_load_sectors: whole(loads.sectors),
            global_store_requests: whole(stores.requests),
            global_store_sectors: whole(stores.sectors),
            shared_wavefronts: whole(total.shared_wavefronts),
            shared_wavefronts_ideal: whole(total.shared_wavefronts_ideal),
            dram_read_bytes: whole(total.dram_read_bytes),
            dram_write_bytes: whole(total.dram_write_bytes),
        }
    }
}

/// The PTX lines that became an instruction whose opcode starts so.
fn lines_with(listing: &Listing, opcode: &str) -> HashSet<u32> {
    let code = listing.code.iter().filter(|sass| sass.opcode.starts_with(opcode));
    code.filter_map(|sass| sass.ptx_line).collect()
}

/// The cycles for which the banks are busy with this many wavefronts.
fn bank_cycles(gpu: &Gpu, wavefronts: f64) -> f64 {
    wavefronts * WAVEFRONT_BYTES / gpu.l1_bytes_per_cycle
}

/// The cycles of the launch's longest queue of atomics, if that is charged to this instruction.
fn queueing(atomic: &Instruction, is_aggregated: bool) -> f64 {
    let Counts { atomic_queue, executions, active_lanes, .. } = atomic.counts;
    let lanes = if is_aggregated { (active_lanes / executions.max(1.0)).max(1.0) } else { 1.0 };
    let is_float = atomic.class == Class::Atomic { is_float: true };
    atomic_queue / lanes * if is_float { FLOAT_TURN } else { INTEGER_TURN }
}

/// Charges `count` executions of a machine instruction to the issue slots and to its pipe.
pub(crate) fn charge_issue(gpu: &Gpu, cost: &mut LineCost, sass: &Sass, count: f64) {
    cost.instructions += count;
    cost.cycles[Unit::Issue] += count / f64::from(gpu.schedulers);
    let mut occupy = |unit, lanes: u32| cost.cycles[unit] += count * 32.0 / f64::from(lanes);
    match sass.pipe() {
        // Where an SM has two FP32 pipes, only one of them takes dot products of bytes.
        Pipe::Multiply if sass.name() == "IDP" => occupy(Unit::Fp32, gpu.integer_lanes),
        Pipe::Fp32 | Pipe::Multiply => occupy(Unit::Fp32, gpu.fp32_lanes),
        Pipe::Fp16 => occupy(Unit::Fp16, gpu.fp16_lanes),
        Pipe::Fp64 => occupy(Unit::Fp64, gpu.fp64_lanes),
        Pipe::Integer => occupy(Unit::Integer, gpu.integer_lanes),
        Pipe::Special => occupy(Unit::Special, gpu.special_lanes),
        Pipe::Shared | Pipe::Global | Pipe::Local | Pipe::Shuffle => {
            occupy(Unit::LoadStore, gpu.load_store_lanes)
        }
        Pipe::Tensor | Pipe::Control => {}
    }
    // The PTX shows neither spills nor that a shuffle crosses the banks' crossbar.
    if matches!(sass.pipe(), Pipe::Local | Pipe::Shuffle) {
        cost.cycles[Unit::DataCache] += bank_cycles(gpu, count * sass.words() as f64);
    }
    if sass.pipe() == Pipe::Local {
        cost.local_accesses += count;
    }
    if sass.pipe() == Pipe::Tensor {
        cost.tensor_instructions += count;
    }
}

/// Charges the banks for a PTX instruction, at the widths of the accesses that it was `compiled` to.
fn charge_shared(
    gpu: &Gpu,
    cost: &mut LineCost,
    instruction: &Instruction,
    compiled: &[SharedAccess],
) {
    let counts = &instruction.counts;
    let may_merge = instruction.class == Class::PlainShared;
    let wavefronts = |each_width: [f64; 3]| {
        if !may_merge || (!compiled.is_empty() && compiled.iter().all(|access| access.words == 1)) {
            return each_width[0];
        }
        // A load that has no machine instruction of its own was merged into another's.
        let wavefronts_of = |access: &SharedAccess| {
            each_width[access.words.ilog2() as usize] * access.executions
                / counts.executions.max(1e-9)
        };
        compiled.iter().map(wavefronts_of).sum()
    };
    let actual = wavefronts(counts.shared_wavefronts);
    cost.shared_wavefronts += actual;
    cost.shared_wavefronts_ideal += wavefronts(counts.shared_wavefronts_ideal);
    cost.cycles[Unit::DataCache] += bank_cycles(gpu, actual);
}

/// Charges the L2 and DRAM. `written_per_sector` is the bytes that reach DRAM for each
/// sector that is stored to the L2.
fn charge_global(
    gpu: &Gpu,
    cost: &mut LineCost,
    counts: &Counts,
    l2_miss_ratio: f64,
    written_per_sector: f64,
) {
    cost.cycles[Unit::Issue] += counts.constant_replays / f64::from(gpu.schedulers);
    let replays = if counts.atomics.requests > 0.0 { counts.atomic_replays } else { 0.0 };
    // A store takes the L2 as long for a part of a line as for all of it.
    let sectors = counts.loads.l2_sectors + counts.atomics.l2_sectors + replays;
    cost.cycles[Unit::L2] +=
        (sectors * SECTOR_BYTES + counts.stored_lines * WAVEFRONT_BYTES) / gpu.l2_bytes_per_cycle;

    let read = (counts.loads.l2_sectors + counts.atomics.l2_sectors) * l2_miss_ratio * SECTOR_BYTES;
    let written = (counts.stores.l2_sectors + counts.atomics.l2_sectors) * written_per_sector;
    cost.dram_read_bytes += read;
    cost.dram_write_bytes += written;
    cost.cycles[Unit::Dram] += dram_cycles(gpu, read + written);
}

/// Charges the L2 and DRAM for the local arrays that the caches before them cannot hold.
fn charge_local(gpu: &Gpu, cost: &mut LineCost, counts: &Counts, misses: LocalMisses) {
    let bytes = counts.local_sectors * SECTOR_BYTES;
    cost.cycles[Unit::L2] += bytes * misses.l1 / gpu.l2_bytes_per_cycle;
    cost.cycles[Unit::Dram] += dram_cycles(gpu, bytes * misses.l2);
}

pub(crate) fn dram_cycles(gpu: &Gpu, bytes: f64) -> f64 {
    let bytes_per_sm_cycle = gpu.copy_gbs * 1e9 / gpu.cycles_per_second() / f64::from(gpu.sms);
    bytes / bytes_per_sm_cycle
}

/// For one warp's part of a `wgmma`.
pub(crate) fn warpgroup_cycles(gpu: &Gpu, product: MatrixProduct) -> f64 {
    tensor_cycles(gpu, product) * gpu.tensor_power_slowdown
}

/// The rate halves each time that the operands' width doubles, up to 32 bits.
fn tensor_cycles(gpu: &Gpu, product: MatrixProduct) -> f64 {
    let slowness = match product.operand_bits {
        64 => 16.0,
        bits => f64::from(bits) / 16.0,
    };
    let sums = if product.has_fp32_sums { gpu.tensor_fp32_sum_slowdown } else { 1.0 };
    f64::from(product.multiply_adds) * slowness * sums / f64::from(gpu.tensor_fp16_macs)
}
