//! Choosing a device, asking about it, setting it up and resetting it.

use bytemuck::{Pod, Zeroable};

use super::CUDA_VERSION;
use super::attributes::{DEVICE_ATTRIBUTES, PCI_BUS_ID, device_attribute};
use super::prelude::*;
use crate::findings::AtCall;
use crate::state::streams::HIGHEST_PRIORITY;
use crate::work::wait;

const MAX_NAME_BYTES: usize = 256;
/// `cudaSharedMemBankSizeFourByte`
const FOUR_BYTE_BANKS: u32 = 1;
/// `cudaDevP2PAttrPerformanceRank`. The other attributes say what a link supports.
const PERFORMANCE_RANK: u32 = 1;

/// What `client/properties.cpp` makes a `cudaDeviceProp` of.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Description {
    name: [u8; MAX_NAME_BYTES],
    uuid: [u8; 16],
    memory_bytes: u64,
    attributes: [i32; DEVICE_ATTRIBUTES],
}

pub fn declare(table: &mut Table) {
    declare_queries(table);
    declare_settings(table);
    table.add(set_device, &[runtime("cudaSetDevice")]).works_after_fault();
    table.add(init_device, &[runtime("cudaInitDevice")]).works_after_fault();
    table.add(synchronize, &[runtime("cudaDeviceSynchronize"), driver("cuCtxSynchronize", 2000)]);
    table.add(reset_current, &[runtime("cudaDeviceReset")]).works_after_fault();

    let calls = [runtime("cudaDeviceCanAccessPeer"), driver("cuDeviceCanAccessPeer", 4000)];
    table.add(can_access_peer, &calls).works_after_fault();
    table
        .add(
            get_link_attribute,
            &[runtime("cudaDeviceGetP2PAttribute"), driver("cuDeviceGetP2PAttribute", 8000)],
        )
        .works_after_fault();
    table.add(enable_peer_access, &[runtime("cudaDeviceEnablePeerAccess")]);
    table.add(disable_peer_access, &[runtime("cudaDeviceDisablePeerAccess")]);
}

fn declare_queries(table: &mut Table) {
    let calls = [runtime("cudaGetDeviceCount"), driver("cuDeviceGetCount", 2000)];
    table.add(get_count, &calls).works_after_fault();
    let calls = [runtime("cudaGetDevice"), driver("cuCtxGetDevice", 2000)];
    table.add(get_current, &calls).works_after_fault();
    table.add(get_by_ordinal, &[driver("cuDeviceGet", 2000)]).works_after_fault();
    let calls = [
        runtime("cudaDriverGetVersion"),
        runtime("cudaRuntimeGetVersion"),
        driver("cuDriverGetVersion", 2020),
    ];
    table.add(get_version, &calls).works_after_fault();
    let calls = [runtime("cudaDeviceGetAttribute"), driver("cuDeviceGetAttribute", 2000)];
    table.add(get_attribute, &calls).works_after_fault();
    table.add_written_in_cpp(&[runtime("cudaGetDeviceProperties"), runtime("cudaChooseDevice")]);
    let call = internal("warpcampDescribe", Library::Runtime).titled("cudaGetDeviceProperties");
    table.add(describe, &[call]).works_after_fault();
    table.add(get_old_properties, &[driver("cuDeviceGetProperties", 2000)]).works_after_fault();
    table.add(get_name, &[driver("cuDeviceGetName", 2000)]).works_after_fault();
    let calls = [driver("cuDeviceGetUuid", 9020), driver("cuDeviceGetUuid_v2", 11040)];
    table.add(get_uuid, &calls).works_after_fault();
    table.add(get_total_memory, &[driver("cuDeviceTotalMem_v2", 3020)]).works_after_fault();
    table.add(get_capability, &[driver("cuDeviceComputeCapability", 2000)]).works_after_fault();
    let calls = [runtime("cudaDeviceGetPCIBusId"), driver("cuDeviceGetPCIBusId", 4010)];
    table.add(get_bus_id, &calls).works_after_fault();
    table
        .add(
            get_by_bus_id,
            &[runtime("cudaDeviceGetByPCIBusId"), driver("cuDeviceGetByPCIBusId", 4010)],
        )
        .works_after_fault();
}

/// These are kept and given back. Only the heap's size changes anything.
fn declare_settings(table: &mut Table) {
    table.add(set_flags, &[runtime("cudaSetDeviceFlags"), driver("cuCtxSetFlags", 12010)]);
    table.add(get_flags, &[runtime("cudaGetDeviceFlags"), driver("cuCtxGetFlags", 7000)]);
    let calls = [runtime("cudaDeviceSetCacheConfig"), driver("cuCtxSetCacheConfig", 3020)];
    table.add(set_cache_config, &calls);
    let calls = [runtime("cudaDeviceGetCacheConfig"), driver("cuCtxGetCacheConfig", 3020)];
    table.add(get_cache_config, &calls);
    table.add(
        set_bank_size,
        &[runtime("cudaDeviceSetSharedMemConfig"), driver("cuCtxSetSharedMemConfig", 4020)],
    );
    table.add(
        get_bank_size,
        &[runtime("cudaDeviceGetSharedMemConfig"), driver("cuCtxGetSharedMemConfig", 4020)],
    );
    table.add(set_limit, &[runtime("cudaDeviceSetLimit"), driver("cuCtxSetLimit", 3010)]);
    table.add(get_limit, &[runtime("cudaDeviceGetLimit"), driver("cuCtxGetLimit", 3010)]);
    let calls =
        [runtime("cudaDeviceGetStreamPriorityRange"), driver("cuCtxGetStreamPriorityRange", 5050)];
    table.add(get_priority_range, &calls);
    // The model's caches start cold at every launch, and the whole run is on the timeline.
    let calls = [
        runtime("cudaCtxResetPersistingL2Cache"),
        runtime("cudaProfilerStart"),
        runtime("cudaProfilerStop"),
        driver("cuProfilerStart", 4000),
        driver("cuProfilerStop", 4000),
    ];
    table.add(|_: &mut Session| Ok(()), &calls);
}

fn get_old_properties(session: &mut Session, out: Out<[i32; 14]>, device: Ordinal) -> CallResult {
    let device = session.devices.check(device)?;
    // The fields of a `CUdevprop` are the first attributes, in their order.
    let fields =
        std::array::from_fn(|index| device_attribute(&session.setup, index as u32 + 1, device));
    session.memory.write(out, fields)
}

fn set_device(session: &mut Session, device: Ordinal) -> CallResult {
    session.threads.current_mut().device = session.devices.check(device)?;
    Ok(())
}

fn init_device(session: &mut Session, device: Ordinal, _flags: [Ignored; 2]) -> CallResult {
    session.devices.check(device).map(drop)
}

fn synchronize(session: &mut Session) -> CallResult {
    wait::for_device(session, session.device())
}

fn reset_current(session: &mut Session) -> CallResult {
    reset(session, session.device())
}

/// Frees all that was made on the device.
pub fn reset(session: &mut Session, device: usize) -> CallResult {
    wait::for_device(session, device)?;
    if !session.devices[device].has_faulted() {
        for leak in session.memory.heap.leaks_on(device) {
            session.recorder.leaks.push(leak.at_call(session.caller.site, "only this frees it"));
        }
    }
    for address in session.memory.heap.owned_on(device) {
        session.release(address)?;
    }
    // Pinned and managed memory stays, since another device may have made it.
    session.memory.heap.disown_shared();
    session.memory.pools.reset(device);
    session.streams.reset(device);
    session.events.reset(device);
    session.modules.reset(device);
    session.history.forget_launches();
    session.devices.reset(device);
    session.threads.current_mut().last_error = None;
    Ok(())
}

fn get_count(session: &mut Session, out: Out<i32>) -> CallResult {
    session.memory.write(out, session.devices.count() as i32)
}

fn get_current(session: &mut Session, out: Out<i32>) -> CallResult {
    session.memory.write(out, session.device() as i32)
}

fn get_by_ordinal(session: &mut Session, out: Out<i32>, device: Ordinal) -> CallResult {
    session.memory.write(out, session.devices.check(device)? as i32)
}

fn get_version(session: &mut Session, out: Out<i32>) -> CallResult {
    session.memory.write(out, CUDA_VERSION)
}

fn get_attribute(session: &mut Session, out: Out<i32>, number: u32, device: Ordinal) -> CallResult {
    let device = session.devices.check(device)?;
    let is_known = (1..DEVICE_ATTRIBUTES as u32).contains(&number);
    Status::InvalidValue.unless(is_known, "there is no such attribute")?;
    session.memory.write(out, device_attribute(&session.setup, number, device))
}

fn describe(session: &mut Session, out: Out<Description>, device: Ordinal) -> CallResult {
    let device = session.devices.check(device)?;
    let mut description = Description {
        name: [0; MAX_NAME_BYTES],
        uuid: uuid(device),
        memory_bytes: session.setup.gpu.memory_bytes(),
        attributes: std::array::from_fn(|at| device_attribute(&session.setup, at as u32, device)),
    };
    let name = c_text(&name(session), MAX_NAME_BYTES);
    description.name[..name.len()].copy_from_slice(&name);
    session.memory.write(out, description)
}

fn get_name(session: &mut Session, out: Out<u8>, capacity: u32, device: Ordinal) -> CallResult {
    session.devices.check(device)?;
    session.memory.write_array(out, &c_text(&name(session), capacity as usize))
}

fn get_uuid(session: &mut Session, out: Out<[u8; 16]>, device: Ordinal) -> CallResult {
    session.memory.write(out, uuid(session.devices.check(device)?))
}

fn get_total_memory(session: &mut Session, out: Out<u64>, device: Ordinal) -> CallResult {
    session.devices.check(device)?;
    session.memory.write(out, session.setup.gpu.memory_bytes())
}

fn get_capability(
    session: &mut Session,
    major: Out<u32>,
    minor: Out<u32>,
    device: Ordinal,
) -> CallResult {
    session.devices.check(device)?;
    session.memory.write(major, session.setup.gpu.sm / 10)?;
    session.memory.write(minor, session.setup.gpu.sm % 10)
}

fn get_bus_id(session: &mut Session, out: Out<u8>, capacity: u32, device: Ordinal) -> CallResult {
    let bus = device_attribute(&session.setup, PCI_BUS_ID, session.devices.check(device)?);
    session.memory.write_array(out, &c_text(&format!("0000:{bus:02X}:00.0"), capacity as usize))
}

fn get_by_bus_id(session: &mut Session, out: Out<i32>, id: TextPtr) -> CallResult {
    let id = session.memory.read_text(id)?;
    let bus = id.rsplit(':').nth(1).and_then(|bus| u8::from_str_radix(bus, 16).ok());
    get_by_ordinal(session, out, Ordinal(i32::from(bus.unwrap_or(0)) - 1))
}

fn name(session: &Session) -> String {
    format!("{} (emulated)", session.setup.gpu.title)
}

fn uuid(device: usize) -> [u8; 16] {
    let mut uuid = *b"warpcamp-emu-000";
    uuid[15] += device as u8;
    uuid
}

/// With its terminator, in at most `capacity` bytes.
fn c_text(text: &str, capacity: usize) -> Vec<u8> {
    text.bytes().take(capacity.saturating_sub(1)).chain([0]).take(capacity).collect()
}

fn set_flags(session: &mut Session, flags: u32) -> CallResult {
    let device = session.device();
    session.devices[device].flags = flags;
    Ok(())
}

fn get_flags(session: &mut Session, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.devices[session.device()].flags)
}

fn set_cache_config(session: &mut Session, config: u32) -> CallResult {
    let device = session.device();
    session.devices[device].cache_config = config;
    Ok(())
}

fn get_cache_config(session: &mut Session, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.devices[session.device()].cache_config)
}

/// Since Maxwell, a bank has four bytes whatever is asked for.
fn set_bank_size(_: &mut Session, _size: Ignored) -> CallResult {
    Ok(())
}

fn get_bank_size(session: &mut Session, out: Out<u32>) -> CallResult {
    session.memory.write(out, FOUR_BYTE_BANKS)
}

fn set_limit(session: &mut Session, limit: u32, value: u64) -> CallResult {
    let device = session.device();
    session.devices[device].set_limit(limit, value, session.setup.gpu.memory_bytes())
}

fn get_limit(session: &mut Session, out: Out<u64>, limit: u32) -> CallResult {
    session.memory.write(out, session.devices[session.device()].limit(limit)?)
}

fn get_priority_range(
    session: &mut Session,
    least: Option<Out<i32>>,
    greatest: Option<Out<i32>>,
) -> CallResult {
    session.memory.write_if_wanted(least, 0)?;
    session.memory.write_if_wanted(greatest, HIGHEST_PRIORITY)
}

fn can_access_peer(
    session: &mut Session,
    out: Out<i32>,
    device: Ordinal,
    peer: Ordinal,
) -> CallResult {
    let are_two = session.devices.check(device)? != session.devices.check(peer)?;
    session.memory.write(out, are_two.into())
}

fn get_link_attribute(
    session: &mut Session,
    out: Out<i32>,
    attribute: u32,
    from: Ordinal,
    to: Ordinal,
) -> CallResult {
    let are_two = session.devices.check(from)? != session.devices.check(to)?;
    Status::InvalidDevice.unless(are_two, "a GPU is not its own peer")?;
    session.memory.write(out, (attribute != PERFORMANCE_RANK).into())
}

fn enable_peer_access(session: &mut Session, peer: Ordinal, flags: u32) -> CallResult {
    let peer = session.devices.check(peer)?;
    session.devices.enable_peer_access(session.device(), peer, flags)
}

fn disable_peer_access(session: &mut Session, peer: Ordinal) -> CallResult {
    let peer = session.devices.check(peer)?;
    session.devices.disable_peer_access(session.device(), peer)
}
