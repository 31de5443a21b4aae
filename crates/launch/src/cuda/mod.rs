//! A real GPU.
//!
//! The driver is loaded in a child process, the worker. A kernel that hangs or faults, or a driver
//! that panics, costs us that process and nothing more.

mod attributes;
mod ceiling;
mod connection;
mod cublas;
mod driver;
mod error;
mod libraries;
mod monitor;
mod protocol;
mod saved;
mod steadiness;
mod tensor_maps;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use warpcamp_model::Seconds;
use warpcamp_toolchain::{Compilation, Level, PtxVersion, Source, Toolchain};

pub use self::attributes::Attributes;
pub use self::connection::{Detected, run_limit};
pub use self::error::{CardError, TimingError};
pub use self::libraries::{library_folders, toolkit_folders};
pub use self::monitor::Slowdown;
use self::protocol::{Measured, Reply, Request, Yardstick};
pub use self::saved::SavedJob;
pub use self::steadiness::require_steady;
pub use self::worker::serve;
use crate::{Basis, Bound, Ceiling, Device, DeviceCode, Execution, Failure, Job, Output, Timing};

/// The argument on which a program that uses [`Card`] must call [`serve`].
pub const WORKER_ARGUMENT: &str = "gpu-worker";

pub struct Card {
    detected: Detected,
    label: String,
    toolchain: Arc<Toolchain>,
    /// Measured once, so that all the scores of a check share them.
    ceilings: Mutex<HashMap<Bound, Ceiling>>,
}

impl Card {
    /// `toolchain` must be of the card's [`Detected::bundle`].
    pub fn new(detected: Detected, toolchain: Arc<Toolchain>) -> Self {
        let label = format!("cuda:{}", detected.ordinal);
        Self { label, detected, toolchain, ceilings: Mutex::default() }
    }

    pub fn attributes(&self) -> &Attributes {
        &self.detected.attributes
    }

    /// The machine code of one of our own files.
    fn cubin(&self, name: &str, text: &str) -> Result<Vec<u8>, Failure> {
        let compiled = self.toolchain.compile(&Source::new(name, text), self.attributes().sm);
        Ok(require_binary(compiled)?.cubin)
    }

    fn evictor(&self) -> Result<Vec<u8>, Failure> {
        self.cubin("evict.cu", include_str!("evict.cu"))
    }

    /// With an `evictor` it is repeated, with cold caches.
    fn execute(
        &self,
        code: &DeviceCode,
        job: &Job,
        evictor: Option<Vec<u8>>,
    ) -> Result<(Vec<Output>, Measured), Failure> {
        let cubin = code.binary().cubin.clone();
        let request = Request::Run { cubin, job: with_symbols(code, job)?, evictor };
        let Reply::Ran(measured, outputs) = self.detected.ask(&request)? else {
            return Err(CardError::DriverCrashed.into());
        };
        let outputs = job.outputs().zip(outputs);
        let outputs =
            outputs.map(|((index, buffer), words)| Output::by_poison(index, buffer, words));
        Ok((outputs.collect(), measured))
    }

    fn measure_ceiling(&self, bound: Bound) -> Result<Ceiling, Failure> {
        if bound == Bound::Fp8 {
            return Ok(self.measure_ceiling(Bound::Bf16)?.doubled());
        }
        let pipes = self.cubin("pipes.cu", include_str!("pipes.cu"))?;
        let request = Request::Ceiling { bound, pipes, evictor: self.evictor()? };
        let (yardstick, work, measured) = match self.detected.ask(&request) {
            Ok(Reply::Ceiling { yardstick, work, measured }) => (yardstick, work, measured),
            Ok(_) => return Err(CardError::DriverCrashed.into()),
            Err(failure @ Failure::Card(_)) => return Err(failure),
            Err(failure) => return Err(CardError::OwnCode(failure.to_string()).into()),
        };
        let per_second = work / typical(&measured)?[0].0;
        let name = match yardstick {
            Yardstick::Copy => "device copy",
            Yardstick::Cublas => "cuBLAS",
            Yardstick::CublasBf16 => "cuBLAS in BF16",
            Yardstick::TensorPipe if bound == Bound::Bf16 => {
                return Ok(self.estimate_cublas_in_bf16(per_second));
            }
            Yardstick::TensorPipe => "tensor pipe",
            Yardstick::Dp4aPipe => "dp4a pipe",
            Yardstick::Fp32Pipe => return Ok(self.estimate_cublas(per_second)),
        };
        Ok(Ceiling { name: name.into(), per_second })
    }

    /// The targets are shares of cuBLAS's rate. The pipe's is up to two thirds higher, and would
    /// make them that much harder where cuBLAS is not installed.
    fn estimate_cublas(&self, pipe_per_second: f64) -> Ceiling {
        let gpu = self.detected.profile();
        let peak = 2.0 * f64::from(gpu.sms * gpu.fp32_lanes) * gpu.cycles_per_second();
        let share = Bound::Fp32.ceiling_of(&gpu).per_second / peak;
        let name = format!("cuBLAS, estimated as {:.0}% of the FP32 pipe", 100.0 * share);
        Ceiling { name, per_second: share * pipe_per_second }
    }

    /// The pipe was timed with WMMA, which on Hopper falls short of its peak.
    fn estimate_cublas_in_bf16(&self, pipe_per_second: f64) -> Ceiling {
        let gpu = self.detected.profile();
        let share = gpu.cublas_bf16_share * gpu.tensor_warp_slowdown;
        let name = format!("cuBLAS in BF16, estimated as {:.0}% of WMMA's rate", 100.0 * share);
        Ceiling { name, per_second: share * pipe_per_second }
    }
}

fn typical(measured: &Measured) -> Result<Vec<Seconds>, CardError> {
    Ok(measured.typical()?)
}

/// The job, with its kernels under the names that the driver knows.
fn with_symbols(code: &DeviceCode, job: &Job) -> Result<Job, Failure> {
    let mut named = job.clone();
    for call in &mut named.calls {
        call.kernel = code.symbol(&call.kernel)?.into();
    }
    Ok(named)
}

/// For code that is known to be right, so that an error is the card's compiler's own.
pub(crate) fn require_binary(
    compiled: Result<Compilation, warpcamp_toolchain::Error>,
) -> Result<warpcamp_toolchain::Binary, CardError> {
    let Compilation { binary, diagnostics } =
        compiled.map_err(|error| CardError::Compiler(error.to_string()))?;
    let error = diagnostics.into_iter().find(|diagnostic| diagnostic.level == Level::Error);
    binary.ok_or_else(|| CardError::Compiler(error.map(|error| error.message).unwrap_or_default()))
}

impl Device for Card {
    fn label(&self) -> &str {
        &self.label
    }

    fn title(&self) -> &str {
        &self.attributes().name
    }

    fn basis(&self) -> Basis {
        Basis::Measured
    }

    fn driver(&self) -> Option<Driver> {
        let newest_ptx = PtxVersion::of_cuda(self.attributes().driver);
        Some(Driver { ordinal: self.detected.ordinal, newest_ptx })
    }

    fn release(&self) {
        self.detected.release();
    }

    fn target(&self) -> (&Arc<Toolchain>, u32) {
        (&self.toolchain, self.attributes().sm)
    }

    fn run(&self, code: &DeviceCode, job: &Job) -> Result<Execution, Failure> {
        let (outputs, _) = self.execute(code, job, None)?;
        Ok(Execution { outputs, printed: String::new(), advice: Vec::new() })
    }

    fn time(&self, code: &DeviceCode, job: &Job) -> Result<Timing, Failure> {
        let (outputs, measured) = self.execute(code, job, Some(self.evictor()?))?;
        let conditions = measured.state.as_ref().map(ToString::to_string);
        Ok(Timing { outputs, seconds: typical(&measured)?, conditions })
    }

    fn time_once(&self, code: &DeviceCode, job: &Job) -> Result<Timing, Failure> {
        let (outputs, measured) = self.execute(code, job, None)?;
        Ok(Timing { outputs, seconds: measured.repeats.concat(), conditions: None })
    }

    fn ceiling(&self, bound: Bound) -> Result<Ceiling, Failure> {
        let mut ceilings = self.ceilings.lock().expect("measuring does not panic");
        if let Some(known) = ceilings.get(&bound) {
            return Ok(known.clone());
        }
        let ceiling = self.measure_ceiling(bound)?;
        ceilings.insert(bound, ceiling.clone());
        Ok(ceiling)
    }
}

/// What a program that talks to a card's driver by itself has to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Driver {
    /// The card's number.
    pub ordinal: u32,
    pub newest_ptx: PtxVersion,
}
