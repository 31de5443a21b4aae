//! Stream-ordered allocation.

use warpcamp_emulator::Usage;

use super::memory::{Frees, LOCATION_DEVICE, check_free};
use super::prelude::*;
use crate::state::graph_memory::GraphAllocation;
use crate::state::layout::touch_of_range;
use crate::state::pools::Pools;
use crate::state::races::Accessor;
use crate::work::{self, Work};

/// Of `cudaMemPoolAttr`. Those before the threshold are `int`s, and on unless they are set.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED: u32 = 7;
const USED_HIGH: u32 = 8;

pub fn declare(table: &mut Table) {
    table.add(malloc, &[runtime("cudaMallocAsync"), driver("cuMemAllocAsync", 11020)]);
    table.add(
        malloc_from_pool,
        &[runtime("cudaMallocFromPoolAsync"), driver("cuMemAllocFromPoolAsync", 11020)],
    );
    table.add(free, &[runtime("cudaFreeAsync"), driver("cuMemFreeAsync", 11020)]);

    let calls =
        [runtime("cudaDeviceGetDefaultMemPool"), driver("cuDeviceGetDefaultMemPool", 11020)];
    table.add(get_default, &calls);
    table.add(get_current, &[runtime("cudaDeviceGetMemPool"), driver("cuDeviceGetMemPool", 11020)]);
    table.add(set_current, &[runtime("cudaDeviceSetMemPool"), driver("cuDeviceSetMemPool", 11020)]);
    table
        .add(create, &[runtime("cudaMemPoolCreate"), driver("cuMemPoolCreate", 11020)])
        .may_be_probed();
    table.add(destroy, &[runtime("cudaMemPoolDestroy"), driver("cuMemPoolDestroy", 11020)]);

    table.add(trim, &[runtime("cudaMemPoolTrimTo"), driver("cuMemPoolTrimTo", 11020)]);
    let calls = [runtime("cudaMemPoolSetAttribute"), driver("cuMemPoolSetAttribute", 11020)];
    table.add(set_attribute, &calls);
    table
        .add(
            get_attribute,
            &[runtime("cudaMemPoolGetAttribute"), driver("cuMemPoolGetAttribute", 11020)],
        )
        .may_be_probed();
    table.add(set_access, &[runtime("cudaMemPoolSetAccess"), driver("cuMemPoolSetAccess", 11020)]);
}

fn malloc(session: &mut Session, out: Out<u64>, bytes: u64, stream: StreamHandle) -> CallResult {
    let id = session.stream(stream)?;
    let pool = session.memory.pools.current(session.streams[id].placement.device);
    malloc_from_pool(session, out, bytes, pool, stream)
}

fn malloc_from_pool(
    session: &mut Session,
    out: Out<u64>,
    bytes: u64,
    pool: PoolHandle,
    stream: StreamHandle,
) -> CallResult {
    let stream = session.stream(stream)?;
    let device = session.memory.pools.get(pool)?.device;
    session.host.spend(session.setup.figures.call_us);
    session.memory.write_allocation(out, |memory| {
        let address = memory.allocate(device, bytes, session.caller.site)?;
        memory.pools.get(pool)?.add_buffer(address, &memory.heap);
        Ok(address)
    })?;
    if session.streams[stream].capture.is_none() || bytes == 0 {
        return Ok(());
    }
    let address = session.memory.read(out.into_input())?;
    session.graphs.memory.addresses.insert(address);
    // Nothing is owed until the graph runs.
    session.memory.heap.set_owned(address, false);
    work::capture(session, stream, Work::Allocate(GraphAllocation { address, bytes, device }))
}

fn free(session: &mut Session, pointer: Option<DevicePtr>, stream: StreamHandle) -> CallResult {
    let stream = session.stream(stream)?;
    let Some(DevicePtr(address)) = pointer else { return Ok(()) };
    let is_captured = session.streams[stream].capture.is_some();
    // A graph may allocate it again before this one frees it.
    if is_captured && session.graphs.memory.addresses.contains(&address) {
        return work::capture(session, stream, Work::Free(address));
    }
    check_free(session, address, Frees::DeviceOrManaged)?;
    session.host.spend(session.setup.figures.call_us);
    if let Some(bytes) = session.memory.heap.allocated_bytes(address) {
        // A graph uses the memory each time that it runs.
        if is_captured {
            session.memory.heap.disown(address);
            return work::capture(session, stream, Work::Free(address));
        }
        let whole = touch_of_range(Usage::Write, address, bytes);
        let ready = session.streams.ready(stream, session.host.now())?;
        let accessor = Accessor::Work("freeing the buffer");
        session.check_for_race(&whole, accessor, session.caller.site, &ready);
    }
    session.release(address)
}

fn get_default(session: &mut Session, out: Out<PoolHandle>, device: Ordinal) -> CallResult {
    session.memory.write(out, Pools::default_of(session.devices.check(device)?))
}

fn get_current(session: &mut Session, out: Out<PoolHandle>, device: Ordinal) -> CallResult {
    let pool = session.memory.pools.current(session.devices.check(device)?);
    session.memory.write(out, pool)
}

fn set_current(session: &mut Session, device: Ordinal, pool: PoolHandle) -> CallResult {
    session.memory.pools.set_current(session.devices.check(device)?, pool)
}

/// `properties` is the start of a `cudaMemPoolProps`.
fn create(session: &mut Session, out: Out<PoolHandle>, properties: In<[i32; 4]>) -> CallResult {
    let [_allocation_type, shareable_as, location_type, device] =
        session.memory.read(properties)?;
    if shareable_as != 0 || location_type != LOCATION_DEVICE {
        return Err(CallError::unsupported(
            "a pool that other processes share, or one on the host,",
        ));
    }
    let pool = session.memory.pools.create(session.devices.check(Ordinal(device))?);
    session.memory.write(out, pool)
}

fn destroy(session: &mut Session, pool: PoolHandle) -> CallResult {
    session.memory.pools.destroy(pool)
}

fn trim(session: &mut Session, pool: PoolHandle, _bytes_to_keep: Ignored) -> CallResult {
    session.memory.pools.get(pool).map(drop)
}

fn set_attribute(
    session: &mut Session,
    pool: PoolHandle,
    attribute: u32,
    value: In<u64>,
) -> CallResult {
    let memory = &mut session.memory;
    let value = match attribute {
        ..RELEASE_THRESHOLD => memory.read(value.cast::<u32>())?.into(),
        RESERVED_HIGH | USED_HIGH => {
            let pool = memory.pools.get(pool)?;
            pool.peak_bytes = pool.used_bytes(&memory.heap);
            return Ok(());
        }
        _ => memory.read(value)?,
    };
    memory.pools.get(pool)?.settings.insert(attribute, value);
    Ok(())
}

fn get_attribute(
    session: &mut Session,
    pool: PoolHandle,
    attribute: u32,
    out: Out<u64>,
) -> CallResult {
    let memory = &mut session.memory;
    let pool = memory.pools.get(pool)?;
    let setting = pool.settings.get(&attribute).copied();
    let value = match attribute {
        1..RELEASE_THRESHOLD => return memory.write(out.cast(), setting.unwrap_or(1) as u32),
        RELEASE_THRESHOLD => setting.unwrap_or(0),
        RESERVED | USED => pool.used_bytes(&memory.heap),
        RESERVED_HIGH | USED_HIGH => pool.peak_bytes,
        _ => return Err(CallError::unsupported("that attribute of a pool")),
    };
    memory.write(out, value)
}

/// Each of `list` is a `cudaMemAccessDesc`.
fn set_access(
    session: &mut Session,
    pool: PoolHandle,
    list: In<[i32; 3]>,
    count: u64,
) -> CallResult {
    for [_location_type, device, flags] in session.memory.read_array(list, count as usize)? {
        let device = session.devices.check(Ordinal(device))?;
        let peers = &mut session.memory.pools.get(pool)?.peers;
        if flags == 0 {
            peers.remove(&device);
        } else {
            peers.insert(device);
        }
    }
    Ok(())
}
