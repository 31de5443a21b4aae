//! Reserving addresses, and mapping memory at them.

use std::ops::Range;

use super::memory::{LOCATION_DEVICE, charge_for_allocation};
use super::prelude::*;
use crate::state::virtual_memory::{GRANULARITY, Properties};
use crate::work::wait;

/// `CU_MEM_ALLOCATION_TYPE_PINNED`
const PINNED: u32 = 1;
/// The word of a `CUmemAllocationProp` whose lowest byte asks for compression.
const ALLOCATION_FLAGS: usize = 6;

/// An address and a size.
impl Argument for Range<u64> {
    const WORDS: usize = 2;

    fn decode(words: &mut Words) -> Self {
        let [start, bytes]: [u64; 2] = Argument::decode(words);
        start..start.saturating_add(bytes)
    }
}

pub fn declare(table: &mut Table) {
    let call = |symbol| [driver(symbol, 10020)];
    table.add(get_granularity, &call("cuMemGetAllocationGranularity")).may_be_probed();
    table.add(reserve, &call("cuMemAddressReserve"));
    table.add(free_addresses, &call("cuMemAddressFree"));
    table.add(create, &call("cuMemCreate")).may_be_probed();
    table.add(release, &call("cuMemRelease"));
    table.add(map, &call("cuMemMap"));
    table.add(unmap, &call("cuMemUnmap"));
    table.add(set_access, &call("cuMemSetAccess"));
    table.add(get_access, &call("cuMemGetAccess"));
    table.add(get_properties, &call("cuMemGetAllocationPropertiesFromHandle"));
    table.add(retain, &[driver("cuMemRetainAllocationHandle", 11000)]);
}

/// Of a `CUmemLocation`.
fn device_at(session: &Session, location_type: i32, id: i32) -> CallResult<usize> {
    if location_type != LOCATION_DEVICE {
        return Err(CallError::unsupported("virtual memory on the host"));
    }
    session.devices.check(Ordinal(id))
}

fn device_of(session: &Session, properties: Properties) -> CallResult<usize> {
    let [allocation_type, _shareable_as, location_type, id, ..] = properties;
    let why = "the type is not CU_MEM_ALLOCATION_TYPE_PINNED";
    Status::InvalidValue.unless(allocation_type == PINNED, why)?;
    device_at(session, location_type as i32, id as i32)
}

fn get_granularity(
    session: &mut Session,
    out: Out<u64>,
    properties: In<Properties>,
    _is_recommended: Ignored,
) -> CallResult {
    let properties = session.memory.read(properties)?;
    device_of(session, properties)?;
    session.memory.write(out, GRANULARITY)
}

/// The address that is asked for is only a hint.
fn reserve(
    session: &mut Session,
    out: Out<u64>,
    bytes: u64,
    alignment: u64,
    _address: Ignored,
    _flags: Ignored,
) -> CallResult {
    let site = session.caller.site;
    session.memory.write_allocation(out, |memory| {
        memory.virtual_memory.reserve(&mut memory.heap, bytes, alignment, site)
    })
}

fn free_addresses(session: &mut Session, range: Range<u64>) -> CallResult {
    let start = range.start;
    session.memory.virtual_memory.free_addresses(&mut session.memory.heap, range)?;
    session.races.forget_buffer(start);
    Ok(())
}

fn create(
    session: &mut Session,
    out: Out<PhysicalHandle>,
    bytes: u64,
    properties: In<Properties>,
    _flags: Ignored,
) -> CallResult {
    let mut properties = session.memory.read(properties)?;
    // Compression is a hint, and the properties that are read back say whether it was followed.
    properties[ALLOCATION_FLAGS] &= !0xff;
    let device = device_of(session, properties)?;
    charge_for_allocation(session, 0)?;
    let memory = &mut session.memory;
    memory.require_free(device, bytes)?;
    let handle = memory.virtual_memory.create(&mut memory.heap, device, bytes, properties)?;
    memory.write(out, handle)
}

fn release(session: &mut Session, handle: PhysicalHandle) -> CallResult {
    session.memory.virtual_memory.release(&mut session.memory.heap, handle)
}

fn retain(session: &mut Session, out: Out<PhysicalHandle>, address: u64) -> CallResult {
    let handle = session.memory.virtual_memory.retain(address)?;
    session.memory.write(out, handle)
}

fn get_properties(
    session: &mut Session,
    out: Out<Properties>,
    handle: PhysicalHandle,
) -> CallResult {
    let properties = session.memory.virtual_memory.get(handle)?.properties;
    session.memory.write(out, properties)
}

fn map(
    session: &mut Session,
    range: Range<u64>,
    offset: u64,
    handle: PhysicalHandle,
    _flags: Ignored,
) -> CallResult {
    Status::InvalidValue.unless(offset == 0, "the offset must be 0")?;
    session.memory.virtual_memory.map(&mut session.memory.heap, range, handle)
}

fn unmap(session: &mut Session, range: Range<u64>) -> CallResult {
    for device in 0..session.devices.count() {
        wait::for_device(session, device)?;
    }
    session.memory.virtual_memory.unmap(&mut session.memory.heap, range)
}

/// Each of `list` is a `CUmemAccessDesc`.
fn set_access(
    session: &mut Session,
    range: Range<u64>,
    list: In<[i32; 3]>,
    count: u64,
) -> CallResult {
    for [location_type, id, flags] in session.memory.read_array(list, count as usize)? {
        let device = device_at(session, location_type, id)?;
        session.memory.virtual_memory.set_access(range.clone(), device, flags as u32)?;
    }
    // A launch that has run before may now fault, so it must not be skipped.
    session.memory.heap.count_write(range.start);
    Ok(())
}

fn get_access(
    session: &mut Session,
    out: Out<u64>,
    location: In<[i32; 2]>,
    address: u64,
) -> CallResult {
    let [location_type, id] = session.memory.read(location)?;
    let device = device_at(session, location_type, id)?;
    let flags = session.memory.virtual_memory.access(address, device)?;
    session.memory.write(out, flags.into())
}
