//! The launch engine: the only way to a GPU, emulated or real.
//!
//! [`DeviceCode`] is loaded once. A [`Launch`] of one of its functions is checked against the GPU's
//! limits; a [`Runner`] runs it on the emulator, with the sanitizer or the counters; [`sampling`]
//! decides how much of it to run; and [`Launch::profile`] predicts its time.
//!
//! The runtime uses those for each launch that a program makes. A check describes its work as a
//! [`Job`], which either [`Device`] can run and time: [`Emulated`], or a real [`Card`].

mod code;
pub mod cuda;
mod debug_build;
mod emulated;
pub mod findings;
mod job;
mod launch;
mod loaded;
mod machine_code;
pub mod sampling;
mod spec;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warpcamp_diagnostics::Location;
use warpcamp_emulator::{Fault, LoadError};
use warpcamp_model::{Gpu, LaunchError, Seconds, Shape};
use warpcamp_toolchain::Toolchain;

pub use code::{DeviceCode, Function, short_name};
pub use cuda::{Card, CardError, Driver, TimingError};
pub use emulated::{Emulated, Profiled, SMALL_CASE_BUDGET, USER_DATA_FUEL};
pub use job::{Arg, Argument, Call, HostBuffer, Job, Output, Role};
pub use launch::{Cached, Instruments, Launch, Profile, Runner, add_hidden_hazards};
use loaded::Loaded;
pub use machine_code::{CodeInstruction, CodeLine, MachineCode};
pub use spec::{DeviceSpec, DeviceSpecError};
pub use warpcamp_emulator::prefer_huge_pages;
pub use warpcamp_emulator::{
    Direction, FaultKind, Fuel, Hazard, HazardKind, Watch, has_bank_conflict,
};

pub trait Device {
    /// As `--device` names it.
    fn label(&self) -> &str;

    fn title(&self) -> &str;

    fn basis(&self) -> Basis;

    /// Only a real GPU has one.
    fn driver(&self) -> Option<Driver> {
        None
    }

    /// Leaves the GPU to another process, until it is next given a job. In exclusive-process mode
    /// only one process may have a context.
    fn release(&self) {}

    /// The compiler whose output it runs, and the compute capability to compile for.
    fn target(&self) -> (&Arc<Toolchain>, u32);

    /// Runs the job once, in full, with the module's variables as they were compiled.
    fn run(&self, code: &DeviceCode, job: &Job) -> Result<Execution, Failure>;

    /// The same, timed with cold caches.
    fn time(&self, code: &DeviceCode, job: &Job) -> Result<Timing, Failure>;

    /// Runs it once, and gives the time that it happened to take.
    fn time_once(&self, code: &DeviceCode, job: &Job) -> Result<Timing, Failure> {
        self.time(code, job)
    }

    fn ceiling(&self, bound: Bound) -> Result<Ceiling, Failure>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Predicted,
    Measured,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Predicted => "predicted",
            Self::Measured => "measured",
        })
    }
}

/// What sets a problem's least time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bound {
    Bandwidth,
    Fp32,
    /// FP16 products with FP32 sums.
    Tensor,
    /// The same in BF16, at the rate that cuBLAS reaches and not at the pipe's.
    Bf16,
    /// Products in FP8, at twice that rate.
    Fp8,
    /// Products of bytes, four to an instruction.
    Dp4a,
}

/// The rate that the best known code reaches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    pub name: String,
    /// Bytes or operations.
    pub per_second: f64,
}

pub struct Execution {
    /// One for each of the job's buffers that is an output.
    pub outputs: Vec<Output>,
    pub printed: String,
    /// What the sanitizer found that is no error.
    pub advice: Vec<warpcamp_diagnostics::Finding>,
}

pub struct Timing {
    pub outputs: Vec<Output>,
    /// One for each call.
    pub seconds: Vec<Seconds>,
    /// The card's state while it was timed.
    pub conditions: Option<String>,
}

impl Ceiling {
    fn doubled(self) -> Self {
        Self { name: format!("2 × {}", self.name), per_second: 2.0 * self.per_second }
    }
}

impl Bound {
    /// What the catalogue says that this GPU reaches.
    pub fn ceiling_of(self, gpu: &Gpu) -> Ceiling {
        let pipe = |lanes: u32| 2.0 * f64::from(gpu.sms * lanes) * gpu.cycles_per_second();
        let (name, per_second) = match self {
            Self::Bandwidth => ("device copy", gpu.copy_gbs * 1e9),
            Self::Fp32 => ("cuBLAS", gpu.cublas_fp32_tflops * 1e12),
            Self::Tensor => {
                ("tensor pipe", pipe(gpu.tensor_fp16_macs) / gpu.tensor_fp32_sum_slowdown)
            }
            Self::Bf16 => {
                ("cuBLAS in BF16", Self::Tensor.ceiling_of(gpu).per_second * gpu.cublas_bf16_share)
            }
            Self::Fp8 => return Self::Bf16.ceiling_of(gpu).doubled(),
            Self::Dp4a => ("dp4a pipe", pipe(4 * gpu.integer_lanes)),
        };
        Ceiling { name: name.into(), per_second }
    }
}

/// Why a job gave no outputs.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("`{kernel}` cannot be launched with {shape}: {cause}")]
    Launch { kernel: String, shape: Shape, cause: LaunchError },
    #[error("{}", findings::of_fault(fault, findings::HostCode::Grader).message)]
    Fault { fault: Box<Fault>, printed: String },
    #[error("the sanitizer objects")]
    Hazards { hazards: Vec<Hazard>, printed: String },
    #[error("the kernel does not finish")]
    Hang { location: Option<Location> },
    /// It was still making progress.
    #[error("the kernel needs more time than it is given")]
    OverBudget,
    #[error(
        "the sampled blocks suggest that some outputs are never written, and the launch is too \
         large to make sure"
    )]
    UnknownCoverage,
    #[error("there is no kernel called `{0}`; it must be a `__global__` function")]
    NoKernel(String),
    #[error("the parameters of `{0}` are not those that the exercise passes")]
    Parameters(String),
    #[error("the file has no `__constant__` array called `{name}` of {words} elements or more")]
    NoConstant { name: String, words: usize },
    #[error("the kernel changes its input `{0}`")]
    InputModified(String),
    /// As the driver words it.
    #[error("the GPU stopped the kernel: {message}")]
    Crash { kind: FaultKind, message: String },
    /// On a real GPU, which does not show whether it was making progress.
    #[error("the kernel does not finish in {0}")]
    TimedOut(Seconds),
    /// Our gap.
    #[error("the emulator cannot load this file: {0}")]
    Load(#[from] LoadError),
    #[error(transparent)]
    Card(#[from] CardError),
    #[error(transparent)]
    Toolchain(#[from] warpcamp_toolchain::Error),
}
