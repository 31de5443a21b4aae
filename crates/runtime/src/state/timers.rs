//! The GPU's time on the work between two calls, for benchmarks.

use crate::figures::Nanos;

struct Timer {
    is_trial: bool,
    nanos: Nanos,
}

/// The timers that are running, the innermost last. Work counts for that one alone, so a benchmark
/// leaves out the autotuning that its first call sets off.
#[derive(Default)]
pub struct Timers(Vec<Timer>);

impl Timers {
    pub fn start(&mut self, is_trial: bool) {
        self.0.push(Timer { is_trial, nanos: 0 });
    }

    /// `None` if none is running.
    pub fn stop(&mut self) -> Option<Nanos> {
        self.0.pop().map(|timer| timer.nanos)
    }

    pub fn add(&mut self, nanos: Nanos) {
        if let Some(timer) = self.0.last_mut() {
            timer.nanos += nanos;
        }
    }

    /// Whether an autotuner is trying a configuration. It wants only a launch's time, so a sample
    /// of the blocks will do.
    pub fn is_trial(&self) -> bool {
        self.0.last().is_some_and(|timer| timer.is_trial)
    }
}
