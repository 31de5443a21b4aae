//! One launch: whether a GPU accepts it, running it on the emulator, and its predicted time.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use warpcamp_emulator::{
    Budget, Detail, Ending, Extent, Fuel, Hazard, Instance, Kernel, Memory, Options, Run,
};
use warpcamp_model::{
    Activity, Gpu, LaunchError, Needs, Occupancy, Opportunity, Prediction, Shape, Subject,
    opportunities, predict,
};

use crate::{Failure, Function};

/// A launch that a GPU would accept.
#[derive(Clone)]
pub struct Launch {
    pub function: Arc<Function>,
    pub shape: Shape,
    /// The arguments, as the kernel lays them out.
    pub params: Vec<u8>,
    /// Whether the whole grid may synchronise.
    pub is_cooperative: bool,
    pub occupancy: Occupancy,
}

/// One launch, as the model sees it.
#[derive(Clone)]
pub struct Profile {
    pub kernel: String,
    pub shape: Shape,
    pub registers: u32,
    pub spilled_bytes: u32,
    pub occupancy: Occupancy,
    pub prediction: Prediction,
    pub function: Arc<Function>,
    /// What the prediction was made from. It is large, so a program keeps it only for the first of
    /// a kernel's launches that take about the same time.
    pub activity: Option<Arc<Activity>>,
    pub cached: Cached,
    /// What it would otherwise have read from DRAM.
    pub cached_bytes: f64,
    /// At most this much has to cross to and from DRAM. Only a program's launches know it.
    pub distinct_bytes: Option<f64>,
}

/// The shares of what a launch reads and writes that earlier launches have left in the L2.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cached {
    pub read: f64,
    pub written: f64,
}

/// What the emulator does besides running the kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Instruments {
    pub counters: bool,
    pub sanitizer: bool,
    /// How closely to follow which global memory is used.
    pub touches: Option<Detail>,
}

/// Runs one launch on the emulator, in full or in part, as often as it is asked to.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub gpu: &'a Gpu,
    /// The variables of the kernel's module.
    pub instance: &'a Instance,
    pub launch: &'a Launch,
    /// Once this is set, a run soon ends as if it were out of fuel.
    pub cancel: Option<&'a AtomicBool>,
}

impl Launch {
    /// It has no arguments yet.
    pub fn new(gpu: &Gpu, function: Arc<Function>, mut shape: Shape) -> Result<Self, LaunchError> {
        if let Some(required) = function.kernel.cluster() {
            let given = *shape.cluster.get_or_insert(required);
            if given != required {
                return Err(LaunchError::OtherCluster { given, required });
            }
        }
        let bytes = function.kernel.local_bytes();
        let limit = gpu.max_local_bytes();
        if bytes > limit {
            return Err(LaunchError::Local { bytes, limit });
        }
        let occupancy = Occupancy::of(gpu, function.footprint(), &shape)?;
        Ok(Self { function, shape, params: Vec::new(), is_cooperative: false, occupancy })
    }

    /// Predicts the launch's time from what it did, with cold caches.
    pub fn profile(&self, gpu: &Gpu, activity: &Activity) -> Result<Profile, Failure> {
        self.profile_finding(gpu, activity, Cached::default())
    }

    /// The same, if some of its data are in the L2. Reading those is a hit, and writing them adds
    /// nothing to what DRAM will be sent in the end.
    pub fn profile_finding(
        &self,
        gpu: &Gpu,
        activity: &Activity,
        cached: Cached,
    ) -> Result<Profile, Failure> {
        let listing = self.function.listing()?;
        let cached_bytes = cached.read * activity.dram_read_bytes();
        let mut activity = activity.clone();
        activity.l2_miss_ratio *= 1.0 - cached.read;
        activity.dram_write_bytes *= 1.0 - cached.written;
        Ok(Profile {
            kernel: self.function.name.to_string(),
            shape: self.shape,
            registers: self.function.resources.registers,
            spilled_bytes: self.function.resources.spill_store_bytes,
            occupancy: self.occupancy,
            prediction: predict(gpu, &self.shape, &self.occupancy, listing, &activity),
            function: self.function.clone(),
            activity: Some(Arc::new(activity)),
            cached,
            cached_bytes,
            distinct_bytes: None,
        })
    }
}

impl Profile {
    /// What each remedy would gain, the best first. There are none without its activity.
    pub fn opportunities(&self, gpu: &Gpu, needs: Needs) -> Vec<Opportunity> {
        let (Some(activity), Ok(listing)) = (&self.activity, self.function.listing()) else {
            return Vec::new();
        };
        opportunities(Subject {
            gpu,
            shape: self.shape,
            footprint: self.function.footprint(),
            occupancy: self.occupancy,
            listing,
            activity,
            prediction: &self.prediction,
            cached_bytes: self.cached_bytes,
            needs,
        })
    }
}

impl Instruments {
    pub const NONE: Self = Self { counters: false, sanitizer: false, touches: None };
    pub const COUNTERS: Self = Self { counters: true, ..Self::NONE };
    pub const SANITIZER: Self = Self { sanitizer: true, ..Self::NONE };
}

impl<'a> Runner<'a> {
    pub fn new(gpu: &'a Gpu, instance: &'a Instance, launch: &'a Launch) -> Self {
        Self { gpu, instance, launch, cancel: None }
    }

    pub fn run(
        &self,
        memory: &mut Memory,
        extent: Extent,
        budget: Budget,
        instruments: Instruments,
    ) -> Run {
        let options = self.options(extent, budget, instruments);
        self.emulate(&self.launch.function.kernel, memory, &options)
    }

    /// The same, but memory is left as it was. Each block still sees its own stores.
    pub(crate) fn dry_run(
        &self,
        memory: &mut Memory,
        extent: Extent,
        budget: Budget,
        instruments: Instruments,
    ) -> Run {
        let options = Options { commits: false, ..self.options(extent, budget, instruments) };
        self.emulate(&self.launch.function.kernel, memory, &options)
    }

    /// A dry run of one block of another build of the kernel, with all of the sanitizer but races.
    pub(crate) fn try_build(
        &self,
        kernel: &Kernel,
        memory: &mut Memory,
        block: u64,
        fuel: Fuel,
    ) -> Run {
        let blocks = [block];
        let budget = Budget { per_block: fuel, total: fuel };
        let usual = self.options(Extent::Sample(&blocks), budget, Instruments::SANITIZER);
        self.emulate(kernel, memory, &Options { commits: false, finds_races: false, ..usual })
    }

    fn options<'e>(
        &self,
        extent: Extent<'e>,
        budget: Budget,
        instruments: Instruments,
    ) -> Options<'e>
    where
        'a: 'e,
    {
        Options {
            extent,
            budget,
            counts: instruments.counters,
            sanitize: instruments.sanitizer,
            touches: instruments.touches,
            cancel: self.cancel,
            clock_mhz: self.gpu.clock_mhz,
            sms: self.gpu.sms,
            blocks_per_sm: self.launch.occupancy.blocks_per_sm,
            registers: Some(self.launch.function.resources.registers),
            l1_bytes: self.launch.occupancy.l1_bytes,
            l2_bytes: self.gpu.l2_bytes(),
            ..Options::default()
        }
    }

    fn emulate(&self, kernel: &Kernel, memory: &mut Memory, options: &Options) -> Run {
        let launch = warpcamp_emulator::Launch {
            shape: self.launch.shape,
            params: self.launch.params.clone(),
            cooperative: self.launch.is_cooperative,
        };
        self.instance.launch(memory, kernel, &launch, options)
    }
}

/// Adds the hazards of a launch's debug build to its `run`, unless that has shown a fault itself.
pub fn add_hidden_hazards(run: &mut Run, hidden: Vec<Hazard>) {
    if run.ending == Ending::Finished && !run.hazards.iter().any(Hazard::is_error) {
        run.hazards.extend(hidden);
        run.hazards.sort_by_key(|hazard| !hazard.is_error());
    }
}

/// The run, if it got to its end and the sanitizer has found no error.
pub(crate) fn require_finished(run: Run) -> Result<Run, Failure> {
    // They came before any fault, and are often its cause.
    if run.hazards.iter().any(Hazard::is_error) {
        return Err(Failure::Hazards { hazards: run.hazards, printed: run.output });
    }
    match run.ending {
        Ending::Finished => Ok(run),
        Ending::Fault(fault) => Err(Failure::Fault { fault: Box::new(fault), printed: run.output }),
        Ending::OutOfFuel { progressing: true, .. } => Err(Failure::OverBudget),
        Ending::OutOfFuel { location, .. } => Err(Failure::Hang { location }),
    }
}
