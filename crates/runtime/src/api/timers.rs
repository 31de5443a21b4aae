//! Our own calls for benchmarks and autotuners. The clock is exact, so one run gives the time.

use super::prelude::*;

pub fn declare(table: &mut Table) {
    let ours = |symbol| runtime(symbol).undocumented();
    table.add(start, &[ours("warpcampStartTimer")]).works_after_fault();
    table.add(stop, &[ours("warpcampStopTimer")]).works_after_fault();
}

fn start(session: &mut Session, is_trial: bool) -> CallResult {
    session.timers.start(is_trial);
    Ok(())
}

fn stop(session: &mut Session, milliseconds: Out<f64>) -> CallResult {
    let nanos = session.timers.stop();
    let nanos = nanos.ok_or_else(|| Status::IllegalState.because("no timer is running"))?;
    session.memory.write(milliseconds, nanos as f64 / 1e6)
}
