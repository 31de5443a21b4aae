//! The steps of sampling. The module's header describes them, and the policy puts them in order.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use warpcamp_emulator::{BlockRun, Budget, Ending, Extent, Fuel, Memory, Run, Touch, WARP_START};
use warpcamp_model::Activity;

use crate::launch::require_finished;
use crate::{Failure, Instruments, Runner};

/// What sampling one launch may cost.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// How many blocks have their path probed; the fuel for all of them, and for one.
    pub probed_blocks: u64,
    pub paths_fuel: Fuel,
    pub path_fuel: Fuel,
    pub classes: usize,
    /// How many blocks run in full, and the fuel for all of them.
    pub sampled_blocks: u64,
    pub sample_fuel: Fuel,
    /// A launch that seems to need no more than this is not worth sampling.
    pub whole_fuel: Fuel,
    pub wave_fuel: Fuel,
    /// For all the blocks that run under the sanitizer.
    pub sanitized_fuel: Fuel,
}

pub(super) struct Classes {
    /// The probed blocks by their paths: the shortest path first, and each class in random order.
    blocks: Vec<Vec<u64>>,
    /// The length of each one's path.
    paths: HashMap<u64, u64>,
}

/// Blocks that were run, and how many blocks of the launch each stands for.
pub(super) struct Stratum {
    pub run: Run,
    pub weight: f64,
}

pub(super) struct Sampler<'a> {
    pub runner: Runner<'a>,
    pub limits: Limits,
}

/// No limit on the blocks together.
pub(super) fn per_block(fuel: Fuel) -> Budget {
    Budget { per_block: fuel, total: Fuel::MAX }
}

impl Classes {
    /// A block of the longest path.
    pub fn heaviest(&self) -> Option<u64> {
        self.blocks.last()?.first().copied()
    }

    /// Takes these blocks out of their classes, and gives each once, in order.
    pub fn set_aside(&mut self, blocks: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut blocks: Vec<_> = blocks.into_iter().collect();
        blocks.sort_unstable();
        blocks.dedup();
        for class in &mut self.blocks {
            class.retain(|block| !blocks.contains(block));
        }
        blocks
    }

    /// Some blocks of a class. If its paths differ, they are spread evenly from the shortest to the
    /// longest: a random few would make the time of a triangular loop depend on the seed.
    fn pick(&self, class: &[u64], count: usize) -> Vec<u64> {
        if class.iter().all(|block| self.paths[block] == self.paths[&class[0]]) {
            return class[..count].to_vec();
        }
        let mut sorted = class.to_vec();
        sorted.sort_by_key(|block| self.paths[block]);
        (0..count).map(|part| sorted[(2 * part + 1) * class.len() / (2 * count)]).collect()
    }
}

impl Stratum {
    /// The fuel of its dearest block.
    pub fn block_cost(&self) -> Fuel {
        self.run.blocks.iter().map(|block| block.fuel).max().unwrap_or(1).max(1)
    }
}

impl Sampler<'_> {
    /// A cluster can only run whole, so to the sampler it is one block.
    pub fn blocks(&self) -> u64 {
        self.runner.launch.shape.clusters()
    }

    /// The first and last block along x and y, and the very last.
    pub fn corners(&self) -> [u64; 4] {
        let [x, y, _] = self.runner.launch.shape.cluster_grid().map(u64::from);
        [0, x - 1, x * (y - 1), self.blocks() - 1]
    }

    pub fn classify(&self, memory: &mut Memory, seed: u64) -> Classes {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = self.blocks().min(self.limits.probed_blocks);
        // One block from each of `count` equal stretches of the grid.
        let start_of = |stretch: u64| {
            (u128::from(stretch) * u128::from(self.blocks()) / u128::from(count)) as u64
        };
        let pick = |stretch| random.u64(start_of(stretch)..start_of(stretch + 1));
        let probed: Vec<_> = (0..count).map(pick).collect();
        let budget = per_block((self.limits.paths_fuel / count).min(self.limits.path_fuel));
        let extent = Extent::Paths(&probed, random.u64(..));
        let run = self.runner.dry_run(memory, extent, budget, Instruments::NONE);

        let mut by_path: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for block in &run.blocks {
            by_path.entry(block.path).or_default().push(block.index);
        }
        let mut classes: Vec<_> = by_path.into_values().collect();
        if classes.len() > self.limits.classes {
            // The shortest and the longest path stay apart; the others merge with their neighbours.
            let middle: Vec<_> = classes.drain(1..classes.len() - 1).collect();
            let neighbours = middle.len().div_ceil(self.limits.classes - 2);
            classes.splice(1..1, middle.chunks(neighbours).map(<[_]>::concat));
        }
        for class in &mut classes {
            random.shuffle(class);
        }
        let paths = run.blocks.iter().map(|block| (block.index, block.path)).collect();
        Classes { blocks: classes, paths }
    }

    /// Runs the first block, the last and one of each class under the sanitizer, with the counters
    /// on, and leaves memory as it was. A long block stops early.
    pub fn sanitize_paths(&self, memory: &mut Memory, classes: &Classes) -> Vec<Run> {
        let mut blocks = BTreeSet::from([0, self.blocks() - 1]);
        blocks.extend(classes.blocks.iter().filter_map(|class| class.first()));
        let are_independent = !self.runner.launch.function.kernel.links_blocks();
        if are_independent && let Some(block) = classes.heaviest() {
            // A block is likeliest to race with its neighbours.
            let width = u64::from(self.runner.launch.shape.cluster_grid()[0]);
            blocks.extend([block + 1, block + width].map(|next| next % self.blocks()));
        }
        let blocks = Vec::from_iter(blocks);
        let budget = per_block(self.limits.sanitized_fuel / blocks.len() as u64);
        let instruments = Instruments { counters: true, ..Instruments::SANITIZER };
        // Blocks that communicate would not see each other's flags here, and would seem to race.
        let at_once = if are_independent { blocks.len() } else { 1 };
        let run = |some| self.runner.dry_run(memory, Extent::Sample(some), budget, instruments);
        blocks.chunks(at_once).map(run).collect()
    }

    pub fn is_affordable_in_full(&self, pilot: &Stratum) -> bool {
        pilot.block_cost().saturating_mul(self.blocks()) <= self.limits.whole_fuel
    }

    /// The blocks to run from each class, in proportion to its size, and each one's weight.
    pub fn choose(&self, classes: &Classes, pilot: &Stratum) -> Vec<(Vec<u64>, f64)> {
        let affordable =
            (self.limits.sample_fuel / pilot.block_cost()).min(self.limits.sampled_blocks);
        let probed: usize = classes.blocks.iter().map(Vec::len).sum();
        let remaining = self.blocks() - pilot.run.blocks.len() as u64;
        let choose = |class: &Vec<u64>| {
            let share = class.len() as f64 / probed as f64;
            let count = ((affordable as f64 * share) as usize).clamp(1, class.len());
            (classes.pick(class, count), share * remaining as f64 / count as f64)
        };
        classes.blocks.iter().filter(|class| !class.is_empty()).map(choose).collect()
    }

    /// What the whole launch would have done. Every stratum must have been counted.
    pub fn extrapolate(&self, memory: &mut Memory, strata: &[Stratum]) -> Activity {
        fn counted(stratum: &Stratum) -> &Activity {
            stratum.run.activity.as_ref().expect("it was counted")
        }
        let mut activity = counted(&strata[0]).clone();
        for stratum in &strata[1..] {
            activity.add(counted(stratum), stratum.weight);
        }
        let mean_fuel = weighted_sum(strata, |block| block.fuel) / self.blocks() as f64;
        let most_fuel = blocks_of(strata).map(|block| block.fuel).max().unwrap_or(0);
        activity.longest_block = most_fuel as f64 / mean_fuel;
        activity.l2_miss_ratio = self.l2_miss_ratio(memory).unwrap_or(1.0);
        activity
    }

    fn l2_miss_ratio(&self, memory: &mut Memory) -> Option<f64> {
        let resident = self.runner.gpu.sms * self.runner.launch.occupancy.blocks_per_sm;
        let count = self
            .blocks()
            .min(u64::from(resident).div_ceil(self.runner.launch.shape.blocks_per_cluster()));
        let wave: Vec<_> = (0..count).collect();
        let budget = per_block(self.limits.wave_fuel / count);
        let run = self.runner.dry_run(memory, Extent::Loads(&wave), budget, Instruments::COUNTERS);
        Some(run.activity?.l2_miss_ratio)
    }

    /// Runs one block, and leaves memory as it was. It may stop early for lack of fuel.
    pub fn try_block(
        &self,
        memory: &mut Memory,
        block: u64,
        fuel: Fuel,
    ) -> Result<Ending, Failure> {
        let extent = Extent::Sample(&[block]);
        let run = self.runner.dry_run(memory, extent, per_block(fuel), Instruments::NONE);
        Ok(require_finished(run)?.blocks.pop().map_or(Ending::Finished, |block| block.ending))
    }

    /// Marks, in a copy of `memory`, every byte that the launch writes. The values in the copy mean
    /// nothing. `None` if that takes more than `budget`.
    pub fn census(
        &self,
        memory: &mut Memory,
        budget: Budget,
        block_fuel: Fuel,
    ) -> Result<Option<Memory>, Failure> {
        let shape = &self.runner.launch.shape;
        let warps = shape.blocks().saturating_mul(shape.warps_per_block());
        if warps.saturating_mul(WARP_START) > budget.total {
            return Ok(None);
        }
        let mut marked = memory.clone();
        match self.runner.run(&mut marked, Extent::Stores, budget, Instruments::NONE).ending {
            Ending::Finished => Ok(Some(marked)),
            Ending::OutOfFuel { .. } => Ok(None),
            // A slice's fault counts only if the whole kernel has it too.
            Ending::Fault(fault) => {
                self.try_block(memory, shape.cluster_of(fault.thread.block), block_fuel)?;
                Ok(None)
            }
        }
    }
}

pub(super) fn blocks_of(strata: &[Stratum]) -> impl Iterator<Item = &BlockRun> {
    strata.iter().flat_map(|stratum| &stratum.run.blocks)
}

/// An estimate of `value`'s sum over all the blocks of the launch.
pub(super) fn weighted_sum(strata: &[Stratum], value: impl Fn(&BlockRun) -> u64 + Copy) -> f64 {
    let terms = strata.iter().flat_map(|stratum| {
        stratum.run.blocks.iter().map(move |block| value(block) as f64 * stratum.weight)
    });
    terms.sum()
}

/// The strata's runs as one. It ends as the first block that did not finish.
pub(super) fn merge(strata: Vec<Stratum>) -> Run {
    let mut runs = strata.into_iter().map(|stratum| stratum.run);
    let mut merged = runs.next().expect("there is a pilot");
    for run in runs {
        merged.ending = run.ending;
        merged.blocks.extend(run.blocks);
        merged.fuel += run.fuel;
        merged.output += &run.output;
        merged.touches.extend(run.touches);
    }
    if let Some(block) = merged.blocks.iter().find(|block| block.ending != Ending::Finished) {
        merged.ending = block.ending.clone();
    }
    merged.touches = Touch::merge(merged.touches);
    merged
}
