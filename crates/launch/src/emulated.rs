//! A GPU from the catalogue, on the emulator.

use std::sync::Arc;

use warpcamp_emulator::{Budget, Ending, Extent, Fuel, Memory, Run};
use warpcamp_model::{Gpu, Seconds};
use warpcamp_toolchain::Toolchain;

use crate::findings::of_hazard;
use crate::launch::{add_hidden_hazards, require_finished};
use crate::{
    Basis, Bound, Call, Ceiling, Device, DeviceCode, Execution, Failure, Instruments, Job, Launch,
    Loaded, Output, Profile, Runner, Timing, sampling,
};

/// For one launch of a small case, which takes a few million. A block that spends this much and
/// writes nothing new hangs.
pub const SMALL_CASE_BUDGET: Budget = Budget { per_block: 400_000_000, total: 1_000_000_000 };

/// For one launch on a user's own data: several minutes.
pub const USER_DATA_FUEL: Fuel = 100_000_000_000;

pub struct Emulated {
    label: String,
    gpu: Gpu,
    toolchain: Arc<Toolchain>,
}

/// Work that ran in full, with the counters on.
pub struct Profiled {
    pub outputs: Vec<Output>,
    /// One for each launch.
    pub profiles: Vec<Profile>,
    /// The time that the GPU spent on moving and filling memory.
    pub transfers: Seconds,
    pub fuel: Fuel,
    pub printed: String,
}

impl Emulated {
    pub fn new(label: &str, gpu: Gpu, toolchain: Arc<Toolchain>) -> Self {
        Self { label: label.into(), gpu, toolchain }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Runs the job in full, with the counters on. Each launch may spend `fuel`.
    pub fn profile(&self, code: &DeviceCode, job: &Job, fuel: Fuel) -> Result<Profiled, Failure> {
        self.profile_with(code, job, fuel, |runner, memory, budget, instruments| {
            runner.run(memory, Extent::Whole, budget, instruments)
        })
    }

    /// The same, and the sanitizer must find nothing on the paths that each launch takes.
    pub fn audit(&self, code: &DeviceCode, job: &Job, fuel: Fuel) -> Result<Profiled, Failure> {
        self.profile_with(code, job, fuel, sampling::run_sanitizing_paths)
    }

    fn profile_with(
        &self,
        code: &DeviceCode,
        job: &Job,
        fuel: Fuel,
        run_launch: fn(Runner, &mut Memory, Budget, Instruments) -> Run,
    ) -> Result<Profiled, Failure> {
        let mut loaded = Loaded::new(code, job)?;
        let budget = Budget { per_block: fuel, total: fuel };
        let mut profiles = Vec::new();
        let mut spent = 0;
        let mut printed = String::new();
        for call in &job.calls {
            let launch = self.configure(code, call, &loaded)?;
            let runner = Runner::new(&self.gpu, &loaded.instance, &launch);
            let run = run_launch(runner, &mut loaded.memory, budget, Instruments::COUNTERS);
            let run = require_finished(run)?;
            profiles.push(launch.profile(&self.gpu, &run.activity.expect("it was counted"))?);
            spent += run.fuel;
            printed += &run.output;
        }
        let outputs = loaded.outputs(job, &loaded.memory);
        Ok(Profiled { outputs, profiles, transfers: Seconds(0.0), fuel: spent, printed })
    }

    /// Runs the job in full, with neither the sanitizer nor the counters.
    pub fn execute(&self, code: &DeviceCode, job: &Job) -> Result<Vec<Output>, Failure> {
        let mut loaded = Loaded::new(code, job)?;
        let budget = Budget { per_block: USER_DATA_FUEL, total: USER_DATA_FUEL };
        for call in &job.calls {
            let launch = self.configure(code, call, &loaded)?;
            let runner = Runner::new(&self.gpu, &loaded.instance, &launch);
            let run = runner.run(&mut loaded.memory, Extent::Whole, budget, Instruments::NONE);
            require_finished(run)?;
        }
        Ok(loaded.outputs(job, &loaded.memory))
    }

    /// Whether one of the job's launches has more blocks than the GPU holds at once.
    pub(crate) fn overfills(&self, code: &DeviceCode, job: &Job) -> Result<bool, Failure> {
        for call in &job.calls {
            let resident = self.accept(code, call)?.occupancy.blocks_per_sm * self.gpu.sms;
            if call.shape.blocks() > resident.into() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The call with no arguments yet, if this GPU would accept it.
    fn accept(&self, code: &DeviceCode, call: &Call) -> Result<Launch, Failure> {
        let function = code.function_named(&call.kernel)?;
        let refused =
            |cause| Failure::Launch { kernel: call.kernel.clone(), shape: call.shape, cause };
        Launch::new(&self.gpu, function, call.shape).map_err(refused)
    }

    /// The call with its arguments, if this GPU would accept it.
    pub(crate) fn configure(
        &self,
        code: &DeviceCode,
        call: &Call,
        loaded: &Loaded,
    ) -> Result<Launch, Failure> {
        let launch = self.accept(code, call)?;
        let args = call.arguments(|buffer| loaded.pointers[buffer].0);
        let params = launch.function.kernel.pack_params(&args);
        let params = params.ok_or_else(|| Failure::Parameters(call.kernel.clone()))?;
        Ok(Launch { params, is_cooperative: call.is_cooperative, ..launch })
    }
}

impl Device for Emulated {
    fn label(&self) -> &str {
        &self.label
    }

    fn title(&self) -> &str {
        &self.gpu.title
    }

    fn basis(&self) -> Basis {
        Basis::Predicted
    }

    fn target(&self) -> (&Arc<Toolchain>, u32) {
        (&self.toolchain, self.gpu.sm)
    }

    fn run(&self, code: &DeviceCode, job: &Job) -> Result<Execution, Failure> {
        let mut loaded = Loaded::new(code, job)?;
        let mut printed = String::new();
        let mut advice = Vec::new();
        for call in &job.calls {
            let launch = self.configure(code, call, &loaded)?;
            let runner = Runner::new(&self.gpu, &loaded.instance, &launch);
            let run_on = |memory: &mut _, instruments| {
                runner.run(memory, Extent::Whole, SMALL_CASE_BUDGET, instruments)
            };
            // The sanitizer is slow, so a hang is looked for without it.
            let mut run = run_on(&mut loaded.memory.clone(), Instruments::NONE);
            if !matches!(run.ending, Ending::OutOfFuel { .. }) {
                let before = loaded.memory.clone();
                let hidden;
                // The sanitizer keeps one core busy, which leaves another for the debug build.
                (run, hidden) = rayon::join(
                    || run_on(&mut loaded.memory, Instruments::SANITIZER),
                    || runner.hidden_hazards(code, &before),
                );
                add_hidden_hazards(&mut run, hidden);
            }
            let run = require_finished(run)?;
            printed += &run.output;
            advice.extend(run.hazards.iter().map(of_hazard));
        }
        Ok(Execution { outputs: loaded.outputs(job, &loaded.memory), printed, advice })
    }

    fn time(&self, code: &DeviceCode, job: &Job) -> Result<Timing, Failure> {
        let Profiled { outputs, profiles, .. } = self.profile(code, job, USER_DATA_FUEL)?;
        let seconds = profiles.iter().map(|profile| profile.prediction.seconds).collect();
        Ok(Timing { outputs, seconds, conditions: None })
    }

    fn ceiling(&self, bound: Bound) -> Result<Ceiling, Failure> {
        Ok(bound.ceiling_of(&self.gpu))
    }
}
