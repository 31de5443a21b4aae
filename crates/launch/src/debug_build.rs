//! Finds the mistakes that the optimiser hides, by running a little of a debug build.
//!
//! The compiler may assume that no local array is overrun and no variable read before it is set. So
//! it drops the last round of `for (i = 0; i <= N; ++i) a[i] = …`, and picks a value for what has
//! none. The optimised kernel then gives right results, by luck and with this compiler.
//!
//! The same source built with `-G` keeps those mistakes, and has bounds for each array. It is many
//! times slower, so only the first and the last block of a launch run, each alone and for a limited
//! time, and they change no memory. Of what the sanitizer says there, only those two kinds count: the
//! optimised kernel, which runs in full, is the judge of all else.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use warpcamp_emulator::{
    AccessError, Ending, Fault, FaultCause, Fuel, Hazard, Kernel, Memory, Module, Region,
    UninitialisedSink, UninitialisedSource, UninitialisedUse,
};

use crate::{DeviceCode, Runner};

/// Enough for a block of a tiled matmul to get through a few tiles and store them.
const BLOCK_FUEL: Fuel = 1_000_000;

/// A translation unit's device code, compiled with `-G`.
pub(crate) struct DebugBuild {
    module: Module,
    /// By symbol. `None` for one that cannot stand in for the optimised kernel.
    kernels: Mutex<HashMap<String, Option<Arc<Kernel>>>>,
}

impl DebugBuild {
    pub fn new(module: Module) -> Self {
        Self { module, kernels: Mutex::default() }
    }

    fn kernel(&self, symbol: &str) -> Option<Arc<Kernel>> {
        let decode = || {
            let kernel = self.module.kernel(symbol).ok()?;
            // A function pointer in memory is the optimised build's, and means another function here.
            (kernel.fits_stack() && !kernel.calls_indirectly()).then(|| Arc::new(kernel))
        };
        let mut kernels = self.kernels.lock().expect("decoding does not panic");
        kernels.entry(symbol.into()).or_insert_with(decode).clone()
    }
}

impl Runner<'_> {
    /// What the launch's debug build shows, if `code` has one. `memory` is as before the launch.
    pub fn hidden_hazards(&self, code: &DeviceCode, memory: &Memory) -> Vec<Hazard> {
        self.run_debug_build(code, memory).unwrap_or_default()
    }

    fn run_debug_build(&self, code: &DeviceCode, memory: &Memory) -> Option<Vec<Hazard>> {
        let build = code.debug_build()?;
        let kernel = build.kernel(self.launch.function.kernel.name())?;
        let memory = &mut memory.clone();
        let instance = build.module.instantiate_over(code.module().ok()?, self.instance, memory)?;
        let runner = Runner { instance: &instance, ..*self };

        let mut blocks = vec![0, self.launch.shape.clusters() - 1];
        blocks.dedup();
        let mut hazards = Vec::new();
        for block in blocks {
            let run = runner.try_build(&kernel, memory, block, BLOCK_FUEL);
            if let Ending::Fault(fault) = run.ending
                && is_overrun(&fault)
            {
                return Some(vec![Hazard::Overrun(fault)]);
            }
            if hazards.is_empty() {
                hazards.extend(run.hazards.into_iter().filter_map(unset_variable));
            }
        }
        Some(hazards)
    }
}

fn is_overrun(fault: &Fault) -> bool {
    use AccessError::{BeforeStart, PastEnd};
    matches!(
        &fault.cause,
        FaultCause::BadAccess {
            error: PastEnd { region: Region::LocalArray(_), .. }
                | BeforeStart { region: Region::LocalArray(_), .. },
            ..
        }
    )
}

/// The hazard, if it is the use of one of the user's variables or local arrays.
fn unset_variable(hazard: Hazard) -> Option<Hazard> {
    let Hazard::Uninitialised(usage) = hazard else { return None };
    let is_threads_own =
        matches!(usage.source, UninitialisedSource::Variable | UninitialisedSource::LocalArray);
    if !is_threads_own || usage.by.location.is_none() || usage.source_location.is_none() {
        return None;
    }
    // Here `?:` is a branch, so work on a value that is dropped afterwards would count as an error.
    let is_error = usage.sink != UninitialisedSink::Branch;
    Some(Hazard::Uninitialised(UninitialisedUse { is_error, ..usage }))
}
