//! What a pointer points to.

use bytemuck::{Pod, Zeroable};
use warpcamp_emulator::BufferState;

use super::contexts::context_of;
use super::prelude::*;
use crate::state::heap::MemoryKind;

/// `cudaInvalidDeviceId`
const NO_DEVICE: i32 = -2;

/// Of `CUpointer_attribute`.
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const IS_MAPPED: u32 = 13;

/// The start of a `cudaPointerAttributes`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PointerAttributes {
    /// `cudaMemoryType`
    memory_type: i32,
    device: i32,
    device_pointer: u64,
    host_pointer: u64,
}

pub fn declare(table: &mut Table) {
    table.add(get_all, &[runtime("cudaPointerGetAttributes")]);
    table.add(get_one, &[driver("cuPointerGetAttribute", 4000)]).may_be_probed();
    table.add(get_several, &[driver("cuPointerGetAttributes", 7000)]).may_be_probed();
    table.add(get_address_range, &[driver("cuMemGetAddressRange_v2", 3020)]);
}

fn kind_of(session: &Session, address: u64) -> MemoryKind {
    let heap = &session.memory.heap;
    match heap.state(address) {
        BufferState::Freed => MemoryKind::Pageable,
        BufferState::Live | BufferState::Host => heap.kind_seen_from(session.device(), address),
    }
}

fn attributes(kind: MemoryKind, address: u64) -> PointerAttributes {
    let (memory_type, device) = match kind {
        MemoryKind::Pageable => (0, NO_DEVICE),
        MemoryKind::Pinned | MemoryKind::Registered => (1, 0),
        MemoryKind::Device(device) => (2, device as i32),
        MemoryKind::Managed => (3, 0),
    };
    PointerAttributes {
        memory_type,
        device,
        device_pointer: if kind == MemoryKind::Pageable { 0 } else { address },
        host_pointer: if kind.is_device() { 0 } else { address },
    }
}

/// The start and the size of the allocation or the registration. Zeros for pageable memory.
fn range_of(session: &Session, address: u64) -> [u64; 2] {
    let heap = &session.memory.heap;
    match heap.registration(address) {
        Some(registration) => [registration.start, registration.bytes],
        None if kind_of(session, address) == MemoryKind::Pageable => [0, 0],
        None => [heap.base(address), heap.buffer_bytes(address)],
    }
}

fn get_all(
    session: &mut Session,
    out: Out<PointerAttributes>,
    DevicePtr(address): DevicePtr,
) -> CallResult {
    session.memory.write(out, attributes(kind_of(session, address), address))
}

/// Libraries call it to find out whether a pointer is CUDA's, so a failure is no finding.
fn get_one(
    session: &mut Session,
    out: Out<u64>,
    attribute: u32,
    DevicePtr(address): DevicePtr,
) -> CallResult {
    let kind = kind_of(session, address);
    if kind == MemoryKind::Pageable || (attribute == HOST_POINTER && kind.is_device()) {
        return Err(CallError::Unreported(Status::InvalidValue));
    }
    write_attribute(session, out, attribute, address)
}

/// Unlike [`get_one`], it succeeds for a pointer that CUDA does not know.
fn get_several(
    session: &mut Session,
    count: u32,
    attributes: In<u32>,
    outs: In<u64>,
    DevicePtr(address): DevicePtr,
) -> CallResult {
    let attributes = session.memory.read_array(attributes, count as usize)?;
    let outs = session.memory.read_array(outs, count as usize)?;
    for (attribute, out) in attributes.into_iter().zip(outs) {
        write_attribute(session, Out::new(out), attribute, address)?;
    }
    Ok(())
}

fn write_attribute(
    session: &mut Session,
    out: Out<u64>,
    attribute: u32,
    address: u64,
) -> CallResult {
    let kind = kind_of(session, address);
    let all = attributes(kind, address);
    let is_known = kind != MemoryKind::Pageable;
    let [start, bytes] = range_of(session, address);
    let memory = &mut session.memory;
    match attribute {
        CONTEXT if is_known => memory.write(out.cast(), context_of(all.device as usize)),
        CONTEXT => memory.write(out, 0),
        // To the driver, managed memory is the device's.
        MEMORY_TYPE => memory.write(out.cast(), all.memory_type.min(2)),
        DEVICE_POINTER => memory.write(out, all.device_pointer),
        HOST_POINTER => memory.write(out, if is_known { all.host_pointer } else { 0 }),
        IS_MANAGED => memory.write(out.cast(), u32::from(kind == MemoryKind::Managed)),
        DEVICE_ORDINAL => memory.write(out.cast(), all.device),
        RANGE_START => memory.write(out, start),
        RANGE_SIZE => memory.write(out, bytes),
        IS_MAPPED => memory.write(out.cast(), u32::from(is_known)),
        _ => Err(CallError::unsupported("that attribute of a pointer")),
    }
}

fn get_address_range(
    session: &mut Session,
    start_out: Option<Out<u64>>,
    bytes_out: Option<Out<u64>>,
    DevicePtr(address): DevicePtr,
) -> CallResult {
    let [start, bytes] = range_of(session, address);
    Status::SymbolNotFound.unless(start != 0, "the memory did not come from CUDA")?;
    session.memory.write_if_wanted(start_out, start)?;
    session.memory.write_if_wanted(bytes_out, bytes)
}
