//! Asking how much memory a GPU holds for its graphs, and giving that back.

use super::prelude::*;

/// Of `cudaGraphMemAttributeType`. All that is reserved counts as used.
const CURRENT: [u32; 2] = [0, 2];
const HIGH: [u32; 2] = [1, 3];

pub fn declare(table: &mut Table) {
    let calls = |runtimes, drivers| [runtime(runtimes), driver(drivers, 11040)];
    table.add(get, &calls("cudaDeviceGetGraphMemAttribute", "cuDeviceGetGraphMemAttribute"));
    table.add(set, &calls("cudaDeviceSetGraphMemAttribute", "cuDeviceSetGraphMemAttribute"));
    table.add(trim, &calls("cudaDeviceGraphMemTrim", "cuDeviceGraphMemTrim"));
}

fn get(session: &mut Session, device: Ordinal, attribute: u32, out: Out<u64>) -> CallResult {
    let footprint = session.graphs.memory.footprint(session.devices.check(device)?);
    let bytes = match attribute {
        _ if CURRENT.contains(&attribute) => footprint.held,
        _ if HIGH.contains(&attribute) => footprint.peak,
        _ => return Err(Status::InvalidValue.because("there is no such attribute")),
    };
    session.memory.write(out, bytes)
}

fn set(session: &mut Session, device: Ordinal, attribute: u32, value: In<u64>) -> CallResult {
    let footprint = session.graphs.memory.footprint(session.devices.check(device)?);
    let is_reset = HIGH.contains(&attribute) && session.memory.read(value)? == 0;
    Status::InvalidValue.unless(is_reset, "only a high-water mark can be set, and only to 0")?;
    footprint.peak = footprint.held;
    Ok(())
}

fn trim(session: &mut Session, device: Ordinal) -> CallResult {
    session.graphs.memory.trim(session.devices.check(device)?);
    Ok(())
}
