//! How much of a launch is emulated. Every limit on that is here.
//!
//! [`sample_for_time`] serves `run --sample`. [`estimate`] serves a check: it samples the largest
//! case if it can, tries harder if a quick look is not enough for a verdict, and otherwise runs the
//! largest case that it can afford in full. Either way the sanitizer sees the paths that the case
//! takes. Before a sample earns a pass, [`confirm`] runs a cheaper case in full.

use warpcamp_emulator::{Budget, Ending, Extent, Fuel, Hazard, Memory, Run};
use warpcamp_model::{Activity, Class, Seconds};

use super::sampler::{Limits, Sampler, Stratum, blocks_of, merge, per_block, weighted_sum};
use crate::launch::require_finished;
use crate::{
    DeviceCode, Emulated, Failure, Instruments, Job, Loaded, Output, Profile, Profiled, Role,
    Runner,
};

const FOR_A_VERDICT: Limits = Limits {
    probed_blocks: 1 << 17,
    paths_fuel: 40_000_000,
    path_fuel: 1_000_000,
    classes: 8,
    sampled_blocks: 1024,
    sample_fuel: 100_000_000,
    whole_fuel: 250_000_000,
    wave_fuel: 24_000_000,
    sanitized_fuel: 15_000_000,
};

/// A program may make thousands of launches, and none of their outputs is verified.
const FOR_A_TIME: Limits = Limits {
    probed_blocks: 1 << 11,
    paths_fuel: 4_000_000,
    sampled_blocks: 256,
    sample_fuel: 10_000_000,
    whole_fuel: 10_000_000,
    ..FOR_A_VERDICT
};

/// With so few blocks, a pilot would repeat much of the launch.
const FEW_BLOCKS: u64 = 16;
/// The most instructions, by warps, of a large launch that is sanitized in full.
const SANITIZED_INSTRUCTIONS: f64 = 2e8;
/// For one block, in a quick look and in a thorough one. A census may take twice as much.
const QUICK_FUEL: Fuel = 150_000_000;
const THOROUGH_FUEL: Fuel = 3_000_000_000;
/// In a census, one block may take this many times its even share.
const CENSUS_SLACK: Fuel = 100;
/// If there is no census, and blocks of one class write different amounts, the sample has to
/// account for this share of the outputs.
const ROUGH_COVERAGE: f64 = 0.9;
/// For work that cannot be sampled: as a rule, and where the verdict depends on it.
const USUAL_FUEL: Fuel = 1_000_000_000;
const DECISIVE_FUEL: Fuel = 8_000_000_000;

/// A launch that was run for its time.
pub struct Sampled {
    /// Its activity is the whole launch's.
    pub run: Run,
    /// Otherwise every block ran, and the results are complete.
    pub is_partial: bool,
}

/// Runs enough of a launch to predict its time. `instruments` must include the counters.
pub fn sample_for_time(
    runner: Runner,
    memory: &mut Memory,
    budget: Budget,
    instruments: Instruments,
) -> Sampled {
    let run = |memory: &mut Memory, extent: Extent| runner.run(memory, extent, budget, instruments);
    sample_with(runner, memory, budget, instruments, run)
}

/// The same, but memory is left as it was. The launch's blocks must not wait for each other.
pub fn sample_without_effect(
    runner: Runner,
    memory: &mut Memory,
    budget: Budget,
    instruments: Instruments,
) -> Sampled {
    let run =
        |memory: &mut Memory, extent: Extent| runner.dry_run(memory, extent, budget, instruments);
    sample_with(runner, memory, budget, instruments, run)
}

fn sample_with(
    runner: Runner,
    memory: &mut Memory,
    budget: Budget,
    instruments: Instruments,
    run_blocks: impl Fn(&mut Memory, Extent) -> Run,
) -> Sampled {
    let sampler = Sampler { runner, limits: FOR_A_TIME };
    let in_full =
        |memory: &mut Memory| Sampled { run: run_blocks(memory, Extent::Whole), is_partial: false };
    let launch = runner.launch;
    let needs_all = launch.is_cooperative || launch.function.kernel.waits_for_other_blocks();
    if needs_all || sampler.blocks() <= FEW_BLOCKS {
        return in_full(memory);
    }

    let mut classes = sampler.classify(memory, 0);
    let heaviest = classes.heaviest();
    let first = classes.set_aside(sampler.corners().into_iter().chain(heaviest));
    // The pilot must leave no trace, as the whole launch may follow.
    let run = runner.dry_run(memory, Extent::Sample(&first), budget, instruments);
    let mut strata = vec![Stratum { run, weight: 1.0 }];
    if sampler.is_affordable_in_full(&strata[0]) {
        return in_full(memory);
    }
    let have_finished = |strata: &[Stratum]| {
        strata.iter().all(|stratum| stratum.run.ending == Ending::Finished)
            && blocks_of(strata).all(|block| block.ending == Ending::Finished)
    };
    for (blocks, weight) in sampler.choose(&classes, &strata[0]) {
        if have_finished(&strata) {
            let run = run_blocks(memory, Extent::Sample(&blocks));
            strata.push(Stratum { run, weight });
        }
    }
    let activity = have_finished(&strata).then(|| sampler.extrapolate(memory, &strata));
    Sampled { run: Run { activity, ..merge(strata) }, is_partial: true }
}

/// Runs all of a launch, and gives the hazards on its paths too, for little more than the run's
/// own cost. Code may be reached, and a loop may go round twice, only at this size.
pub fn run_sanitizing_paths(
    runner: Runner,
    memory: &mut Memory,
    budget: Budget,
    instruments: Instruments,
) -> Run {
    let sampler = Sampler { runner, limits: FOR_A_TIME };
    let classes = sampler.classify(memory, 0);
    let mut runs = sampler.sanitize_paths(memory, &classes);
    if let Some(index) = runs.iter().position(|run| run.hazards.iter().any(Hazard::is_error)) {
        let hazards = runs.swap_remove(index).hazards;
        return Run { hazards, ..runner.run(memory, Extent::Whole, budget, instruments) };
    }
    // Some code runs only once other blocks have: the last block's final sum, or all that follows
    // a grid's barrier.
    let mut activities = runs.into_iter().filter_map(|run| run.activity);
    let sanitizer = runner.launch.function.kernel.links_blocks()
        && activities.next().is_some_and(|mut reached| {
            activities.for_each(|activity| reached.add(&activity, 1.0));
            let instructions =
                reached.total().executions / reached.blocks * runner.launch.shape.blocks() as f64;
            leaves_out_cooperation(&reached) && instructions <= SANITIZED_INSTRUCTIONS
        });
    runner.run(memory, Extent::Whole, budget, Instruments { sanitizer, ..instruments })
}

/// Whether the kernel has a barrier or an access to shared memory that no warp reached.
fn leaves_out_cooperation(activity: &Activity) -> bool {
    activity.instructions.iter().any(|instruction| {
        let is_cooperation = matches!(
            instruction.class,
            Class::PlainShared | Class::Barrier { .. } | Class::Mbarrier | Class::CopyWait
        );
        is_cooperation && instruction.counts.executions == 0.0
    })
}

/// One size of the work that a check times, and how its outputs are judged.
pub trait TimedCase {
    type Error;

    /// The work as launches that are known beforehand, if it can be given so.
    fn job(&self) -> Result<Option<(&DeviceCode, Job)>, Self::Error>;

    /// Runs all of it, with the counters on and its paths sanitized. A launch may spend `fuel`.
    fn run_in_full(&self, fuel: Fuel) -> Result<Profiled, Self::Error>;

    /// Fails unless every word that was written is right. Gives how many those are.
    fn require_right(&self, outputs: &[Output]) -> Result<u64, Self::Error>;

    /// Fails unless every word that has to be written was.
    fn require_written(&self, outputs: &[Output]) -> Result<(), Self::Error>;

    /// The least time that its work could take, which is the measure of its size.
    fn floor(&self) -> Seconds;

    /// The time under which it meets its target.
    fn deadline(&self) -> Seconds;

    fn error(&self, failure: Failure) -> Self::Error;
}

/// The predicted time of a case whose outputs were right, as far as they were seen.
pub struct Estimate {
    /// Which of the cases it is.
    pub case: usize,
    /// One for each launch.
    pub profiles: Vec<Profile>,
    pub transfers: Seconds,
    /// How many words of output were verified, and how many there are.
    pub verified: u64,
    pub required: u64,
    pub coverage: Coverage,
    /// What running all of it took, or would take.
    pub fuel: Fuel,
}

/// How much of a case was emulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// All, as that cost little.
    Whole,
    Blocks {
        count: u64,
    },
    /// These blocks, and only up to their first outputs.
    StartsOfBlocks {
        count: u64,
    },
    /// All, as it could not be sampled.
    Indivisible(Indivisible),
}

/// Why a case cannot be sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indivisible {
    /// There are several, or they are known only by running host code.
    Launches,
    /// The kernel has global atomics, fences or volatile accesses.
    LinkedBlocks,
    /// An output is changed in place, added to or only partly written, so the elements that a
    /// sample leaves alone cannot be told from wrong ones.
    Outputs,
}

/// Verifies and times one of `cases`, which ascend in size. `is_decisive` says that the verdict
/// will rest on this time, which is then worth waiting for.
pub fn estimate<C: TimedCase>(
    emulator: &Emulated,
    cases: &[C],
    seed: u64,
    is_decisive: bool,
) -> Result<Estimate, C::Error> {
    let largest = cases.last().expect("there is a case");
    let Some((code, job)) = largest.job()? else {
        return estimate_in_full(cases, Indivisible::Launches, is_decisive);
    };
    if let Some(reason) = why_indivisible(code, &job).map_err(|failure| largest.error(failure))? {
        drop(job);
        return estimate_in_full(cases, reason, is_decisive);
    }
    let sampled = estimate_from_sample(emulator, largest, code, &job, seed, is_decisive)?;
    Ok(Estimate { case: cases.len() - 1, ..sampled })
}

/// Verifies one of `cases` in full, since `timed` was only sampled: the first with more blocks than
/// the GPU holds at once, or else the largest that is affordable. They ascend in size. Gives its
/// index, or `None` if even the first costs too much.
pub fn confirm<C: TimedCase>(
    emulator: &Emulated,
    cases: &[C],
    timed: &C,
    timed_fuel: Fuel,
) -> Result<Option<usize>, C::Error> {
    let fuel_for = |case: &C| (timed_fuel as f64 * case.floor().0 / timed.floor().0) as Fuel;
    let mut chosen = None;
    for (index, case) in cases.iter().take_while(|case| fuel_for(case) <= USUAL_FUEL).enumerate() {
        chosen = Some(index);
        if let Some((code, job)) = case.job()?
            && emulator.overfills(code, &job).map_err(|failure| case.error(failure))?
        {
            break;
        }
    }
    if let Some(case) = chosen.map(|index| &cases[index]) {
        let outputs = case.run_in_full(DECISIVE_FUEL)?.outputs;
        case.require_written(&outputs)?;
        case.require_right(&outputs)?;
    }
    Ok(chosen)
}

/// Predicts a job of one launch as [`estimate`] would, with no outputs to verify.
pub fn predict(
    emulator: &Emulated,
    code: &DeviceCode,
    job: &Job,
    fuel: Fuel,
) -> Result<Profile, Failure> {
    if job.calls[0].shape.blocks() == 1 || why_indivisible(code, job)?.is_some() {
        return Ok(emulator.profile(code, job, fuel)?.profiles.remove(0));
    }
    match sample(emulator, code, job, 0, Effort::Quick)? {
        Sample { outcome: Outcome::Stopped { .. }, .. } => Err(Failure::OverBudget),
        Sample { profile, .. } => Ok(profile),
    }
}

/// `None` for one launch of independent blocks, which write all of its outputs.
fn why_indivisible(code: &DeviceCode, job: &Job) -> Result<Option<Indivisible>, Failure> {
    let [call] = &job.calls[..] else { return Ok(Some(Indivisible::Launches)) };
    Ok(if code.function_named(&call.kernel)?.kernel.links_blocks() {
        Some(Indivisible::LinkedBlocks)
    } else if job.outputs().any(|(_, output)| output.role != Role::Output) {
        Some(Indivisible::Outputs)
    } else {
        None
    })
}

/// How long to go on with one block, and with the census.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    Quick,
    /// With a block that a quick look left in doubt, which must not be forgotten.
    Thorough {
        suspect: u64,
    },
}

/// A quick look, and then a thorough one if that leaves the verdict open.
fn estimate_from_sample<C: TimedCase>(
    emulator: &Emulated,
    case: &C,
    code: &DeviceCode,
    job: &Job,
    seed: u64,
    is_decisive: bool,
) -> Result<Estimate, C::Error> {
    let mut effort = Effort::Quick;
    loop {
        let sampled = sample(emulator, code, job, seed, effort);
        let Sample { outputs, profile, outcome, fuel } = sampled.map_err(|it| case.error(it))?;
        let is_too_slow = profile.prediction.seconds > case.deadline();
        let last_block = profile.shape.clusters() - 1;
        let done = |verified, coverage| Estimate {
            case: 0,
            profiles: vec![profile],
            transfers: Seconds(0.0),
            verified,
            required: words_of(&outputs),
            coverage,
            fuel,
        };
        let (suspect, failure) = match outcome {
            Outcome::Whole => {
                case.require_written(&outputs)?;
                return Ok(done(case.require_right(&outputs)?, Coverage::Whole));
            }
            Outcome::Finished { count, census } => {
                let verified = case.require_right(&outputs)?;
                let is_settled = match &census {
                    Census::Exact(written) => case.require_written(written).map(|()| true)?,
                    Census::LooksComplete => true,
                    Census::LooksShort => false,
                    Census::Unknown => is_too_slow,
                };
                if is_settled {
                    return Ok(done(verified, Coverage::Blocks { count }));
                }
                (last_block, Failure::UnknownCoverage)
            }
            // Unfinished blocks can show that a kernel is too slow, but never that it passes.
            Outcome::Stopped { count, suspect } => {
                if let Ok(verified @ 1..) = case.require_right(&outputs)
                    && (is_too_slow || !is_decisive)
                {
                    return Ok(done(verified, Coverage::StartsOfBlocks { count }));
                }
                (suspect, Failure::OverBudget)
            }
        };
        if effort != Effort::Quick {
            return Err(case.error(failure));
        }
        effort = Effort::Thorough { suspect };
    }
}

struct Sample {
    /// Only what the sampled blocks wrote.
    outputs: Vec<Output>,
    /// Of the whole launch.
    profile: Profile,
    outcome: Outcome,
    fuel: Fuel,
}

enum Outcome {
    /// Every block ran.
    Whole,
    Finished {
        count: u64,
        census: Census,
    },
    /// Blocks were stopped early, so what they wrote may be unfinished, and the time too short.
    Stopped {
        count: u64,
        /// One of them: one that was writing nothing new, if any was.
        suspect: u64,
    },
}

/// Which outputs the whole launch writes.
enum Census {
    /// The values in these mean nothing.
    Exact(Vec<Output>),
    /// It would take too long to tell, and the sample suggests that all are written, or not all.
    LooksComplete,
    LooksShort,
    /// It looks short, but so few of the blocks were probed that this may be chance.
    Unknown,
}

/// One look at a job that can be sampled.
fn sample(
    emulator: &Emulated,
    code: &DeviceCode,
    job: &Job,
    seed: u64,
    effort: Effort,
) -> Result<Sample, Failure> {
    let loaded = Loaded::new(code, job)?;
    let launch = emulator.configure(code, &job.calls[0], &loaded)?;
    let runner = Runner::new(emulator.gpu(), &loaded.instance, &launch);
    let sampler = Sampler { runner, limits: FOR_A_VERDICT };
    let initial = &mut loaded.memory.clone();
    let block_fuel = if effort == Effort::Quick { QUICK_FUEL } else { THOROUGH_FUEL };

    if let Effort::Thorough { suspect } = effort {
        rule_out_hang(&sampler, initial, suspect)?;
    }
    let mut classes = sampler.classify(initial, seed);
    let heaviest = classes.heaviest();
    for run in sampler.sanitize_paths(initial, &classes) {
        require_finished(run)?;
    }

    let mut memory = loaded.memory.clone();
    let mut run_stratum = |blocks: &[u64], weight| {
        let extent = Extent::Sample(blocks);
        let run = runner.run(&mut memory, extent, per_block(block_fuel), Instruments::COUNTERS);
        let run = require_finished(run)?;
        for block in run.blocks.iter().filter(|_| effort != Effort::Quick) {
            if let Ending::OutOfFuel { location, progressing: false } = &block.ending {
                return Err(Failure::Hang { location: location.clone() });
            }
        }
        Ok(Stratum { run, weight })
    };
    let chosen = match effort {
        Effort::Quick => sampler.corners().to_vec(),
        Effort::Thorough { suspect } => vec![suspect, sampler.blocks() - 1],
    };
    let pilot = run_stratum(&classes.set_aside(chosen.into_iter().chain(heaviest)), 1.0)?;
    if sampler.is_affordable_in_full(&pilot) && pilot.block_cost() < block_fuel {
        match emulator.profile(code, job, 2 * sampler.limits.whole_fuel) {
            Ok(Profiled { outputs, mut profiles, fuel, .. }) => {
                let profile = profiles.remove(0);
                return Ok(Sample { outputs, profile, outcome: Outcome::Whole, fuel });
            }
            // Some block costs far more than the pilot's did.
            Err(Failure::OverBudget | Failure::Hang { .. }) => {}
            Err(failure) => return Err(failure),
        }
    }
    let chosen = sampler.choose(&classes, &pilot);
    let mut strata = vec![pilot];
    for (blocks, weight) in chosen {
        strata.push(run_stratum(&blocks, weight)?);
    }

    let outputs = loaded.outputs(job, &memory);
    let mut activity = sampler.extrapolate(initial, &strata);
    let stored_bytes = weighted_sum(&strata, |block| block.bytes_stored);
    let output_bytes: usize = outputs.iter().map(|one| one.length * one.element_bytes).sum();
    let covered = stored_bytes / output_bytes as f64;
    let count = blocks_of(&strata).count() as u64 * launch.shape.blocks_per_cluster();
    let outcome = match suspect_among(&strata) {
        Some(suspect) => Outcome::Stopped { count, suspect },
        None if outputs.is_empty() => {
            Outcome::Finished { count, census: Census::Exact(Vec::new()) }
        }
        None => {
            let budget = census_budget(sampler.blocks(), block_fuel);
            let census = match sampler.census(initial, budget, block_fuel)? {
                Some(marked) => Census::Exact(loaded.outputs(job, &marked)),
                None => guess_census(&sampler, &strata, covered),
            };
            Outcome::Finished { count, census }
        }
    };
    // Work that the sample did not get to is still to be paid for.
    let mut fuel = weighted_sum(&strata, |block| block.fuel);
    let may_be_unfinished =
        !matches!(outcome, Outcome::Finished { census: Census::Exact(_) | Census::Unknown, .. });
    if may_be_unfinished && covered > 0.0 && covered < 1.0 {
        activity = activity.scaled(1.0 / covered);
        fuel /= covered;
    }
    let profile = launch.profile(emulator.gpu(), &activity)?;
    Ok(Sample { outputs, profile, outcome, fuel: fuel as Fuel })
}

/// One block with no counters shows a hang far sooner than a sample does, on the same fuel.
fn rule_out_hang(sampler: &Sampler, memory: &mut Memory, block: u64) -> Result<(), Failure> {
    let mut stuck_at = None;
    // A block that makes progress in the short run is spared the long one.
    for fuel in [QUICK_FUEL, THOROUGH_FUEL] {
        match sampler.try_block(memory, block, fuel)? {
            Ending::OutOfFuel { location, progressing: false } => stuck_at = location,
            _ => return Ok(()),
        }
    }
    Err(Failure::Hang { location: stuck_at })
}

/// A block that did not finish. A later one is preferred, as a thorough look runs the last anyway.
fn suspect_among(strata: &[Stratum]) -> Option<u64> {
    let unfinished = blocks_of(strata).filter(|block| block.ending != Ending::Finished);
    let suspect = unfinished.max_by_key(|block| {
        let is_stuck = matches!(block.ending, Ending::OutOfFuel { progressing: false, .. });
        (is_stuck, block.index)
    });
    suspect.map(|block| block.index)
}

fn census_budget(blocks: u64, block_fuel: Fuel) -> Budget {
    let total = 2 * block_fuel;
    Budget { per_block: (CENSUS_SLACK * (total / blocks)).min(total), total }
}

/// `covered` is the share of the outputs that the sample accounts for.
fn guess_census(sampler: &Sampler, strata: &[Stratum], covered: f64) -> Census {
    let is_even = |stratum: &Stratum| {
        stratum.run.blocks.windows(2).all(|pair| pair[0].bytes_stored == pair[1].bytes_stored)
    };
    let needed = if strata[1..].iter().all(is_even) { 1.0 - 1e-9 } else { ROUGH_COVERAGE };
    if covered >= needed {
        Census::LooksComplete
    } else if sampler.blocks() > sampler.limits.probed_blocks {
        Census::Unknown
    } else {
        Census::LooksShort
    }
}

/// Runs the smallest case, and then the largest that seems affordable, until there is no larger.
fn estimate_in_full<C: TimedCase>(
    cases: &[C],
    reason: Indivisible,
    is_decisive: bool,
) -> Result<Estimate, C::Error> {
    let last = cases.len() - 1;
    let mut index = 0;
    let mut budget = 2 * USUAL_FUEL;
    loop {
        let case = &cases[index];
        let Profiled { outputs, profiles, transfers, fuel, .. } = case.run_in_full(budget)?;
        case.require_written(&outputs)?;
        let verified = case.require_right(&outputs)?;

        let fuel_for =
            |larger: usize| (fuel as f64 * cases[larger].floor().0 / case.floor().0) as Fuel;
        let predictions = || profiles.iter().map(|profile| &profile.prediction);
        let seconds = predictions().map(|one| one.seconds.0).sum::<f64>() + transfers.0;
        // A small grid leaves SMs idle, so only its busiest unit says what a large one can do.
        let at_best: f64 = predictions().map(|one| one.seconds.0 * one.busiest.1).sum();
        let could_pass = at_best < case.deadline().0;
        let fails_at_this_size = seconds > case.deadline().0;
        let is_worth_waiting =
            is_decisive && could_pass && (fails_at_this_size || fuel_for(last) <= DECISIVE_FUEL);
        let limit = if is_worth_waiting { DECISIVE_FUEL } else { USUAL_FUEL };
        let Some(larger) = (index + 1..=last).rev().find(|&larger| fuel_for(larger) <= limit)
        else {
            return Ok(Estimate {
                case: index,
                profiles,
                transfers,
                verified,
                required: words_of(&outputs),
                coverage: Coverage::Indivisible(reason),
                fuel,
            });
        };
        budget = USUAL_FUEL.max(3 * fuel_for(larger));
        index = larger;
    }
}

fn words_of(outputs: &[Output]) -> u64 {
    outputs.iter().map(|output| output.length as u64).sum()
}
