//! Allocating and freeing memory of every kind.

use warpcamp_diagnostics::{Finding, Kind};

use super::prelude::*;
use crate::figures::transfer;
use crate::findings::AtCall;
use crate::settings::Checks;
use crate::state::heap::{MemoryKind, Registration};
use crate::state::memory::MAX_SHARED_BYTES;
use crate::timeline::Track;
use crate::work::{self, Work, wait};

/// `cudaHostAllocMapped`
const HOST_ALLOC_MAPPED: u32 = 2;
/// `cudaMemLocationTypeDevice`
pub const LOCATION_DEVICE: i32 = 1;
const PITCH_ALIGNMENT: u64 = 512;

/// A `cudaMemLocation`, which C passes as one word. `None` is the host.
struct MemoryLocation(Option<Ordinal>);

impl Argument for MemoryLocation {
    fn decode(words: &mut Words) -> Self {
        let [location_type, id]: [i32; 2] = bytemuck::cast(words.take());
        Self((location_type == LOCATION_DEVICE).then_some(Ordinal(id)))
    }
}

/// Which of the calls that free memory is made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frees {
    Pinned,
    DeviceOrManaged,
}

pub fn declare(table: &mut Table) {
    table.add(malloc, &[runtime("cudaMalloc"), driver("cuMemAlloc_v2", 3020)]);
    table.add(malloc_pitch, &[runtime("cudaMallocPitch")]);
    table.add(malloc_pitch_for_elements, &[driver("cuMemAllocPitch_v2", 3020)]);
    table.add_written_in_cpp(&[runtime("cudaMalloc3D")]);
    table.add(malloc_managed, &[runtime("cudaMallocManaged"), driver("cuMemAllocManaged", 6000)]);
    table.add(malloc_host, &[runtime("cudaMallocHost"), driver("cuMemAllocHost_v2", 3020)]);
    table.add(host_alloc, &[runtime("cudaHostAlloc"), driver("cuMemHostAlloc", 2020)]);
    table.add(free(Frees::DeviceOrManaged), &[runtime("cudaFree"), driver("cuMemFree_v2", 3020)]);
    table.add(free(Frees::Pinned), &[runtime("cudaFreeHost"), driver("cuMemFreeHost", 2000)]);
    table.add(get_info, &[runtime("cudaMemGetInfo"), driver("cuMemGetInfo_v2", 3020)]);

    table.add(register, &[runtime("cudaHostRegister"), driver("cuMemHostRegister_v2", 6050)]);
    table.add(unregister, &[runtime("cudaHostUnregister"), driver("cuMemHostUnregister", 4000)]);
    table.add(get_host_flags, &[runtime("cudaHostGetFlags"), driver("cuMemHostGetFlags", 2030)]);
    let calls = [runtime("cudaHostGetDevicePointer"), driver("cuMemHostGetDevicePointer_v2", 3020)];
    table.add(get_device_pointer, &calls);

    table.add(prefetch, &[runtime("cudaMemPrefetchAsync"), driver("cuMemPrefetchAsync_v2", 12020)]);
    table.add(advise, &[runtime("cudaMemAdvise"), driver("cuMemAdvise_v2", 12020)]);
    table.add(
        attach,
        &[runtime("cudaStreamAttachMemAsync"), driver("cuStreamAttachMemAsync", 6000)],
    );
}

/// Charges for a trip to the operating system, which pins `pinned_bytes`.
pub fn charge_for_allocation(session: &mut Session, pinned_bytes: u64) -> CallResult {
    session.forbid_capture()?;
    let figures = &session.setup.figures;
    session.host.spend(if pinned_bytes > 0 { figures.pin_us } else { figures.allocate_us });
    let pinning = transfer(pinned_bytes.min(MAX_SHARED_BYTES), figures.pin_gbs);
    session.host.set_time(session.host.time() + pinning);
    session.host.track = Track::Allocation;
    session.races.note_setup_call();
    Ok(())
}

fn malloc(session: &mut Session, out: Out<u64>, bytes: u64) -> CallResult {
    charge_for_allocation(session, 0)?;
    let device = session.device();
    let site = session.caller.site;
    session.memory.write_allocation(out, |memory| memory.allocate(device, bytes, site))
}

fn malloc_pitch(
    session: &mut Session,
    out: Out<u64>,
    pitch_out: Out<u64>,
    row_bytes: u64,
    rows: u64,
) -> CallResult {
    let pitch = row_bytes.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
    session.memory.write(pitch_out, pitch)?;
    malloc(session, out, pitch.saturating_mul(rows))
}

fn malloc_pitch_for_elements(
    session: &mut Session,
    out: Out<u64>,
    pitch_out: Out<u64>,
    row_bytes: u64,
    rows: u64,
    element_bytes: u32,
) -> CallResult {
    Status::InvalidValue
        .unless([4, 8, 16].contains(&element_bytes), "an element has 4, 8 or 16 bytes")?;
    malloc_pitch(session, out, pitch_out, row_bytes, rows)
}

fn malloc_shared(session: &mut Session, out: Out<u64>, kind: MemoryKind, bytes: u64) -> CallResult {
    let site = session.caller.site;
    session.memory.write_allocation(out, |memory| memory.allocate_unwritten(kind, bytes, site))
}

fn malloc_managed(session: &mut Session, out: Out<u64>, bytes: u64, _flags: Ignored) -> CallResult {
    charge_for_allocation(session, 0)?;
    malloc_shared(session, out, MemoryKind::Managed, bytes)
}

fn malloc_host(session: &mut Session, out: Out<u64>, bytes: u64) -> CallResult {
    charge_for_allocation(session, bytes)?;
    malloc_shared(session, out, MemoryKind::Pinned, bytes)
}

fn host_alloc(session: &mut Session, out: Out<u64>, bytes: u64, _flags: Ignored) -> CallResult {
    malloc_host(session, out, bytes)
}

fn free(frees: Frees) -> impl Fn(&mut Session, Option<DevicePtr>) -> CallResult {
    move |session, pointer| {
        let Some(DevicePtr(address)) = pointer else { return Ok(()) };
        // It waits until no kernel or copy could be using the memory.
        let devices = match check_free(session, address, frees)? {
            MemoryKind::Device(device) => device..device + 1,
            _ => 0..session.devices.count(),
        };
        for device in devices {
            wait::for_device(session, device)?;
        }
        charge_for_allocation(session, 0)?;
        session.require_no_fault()?;
        session.release(address)
    }
}

/// What kind of memory the allocation is, if the call may free it.
pub fn check_free(session: &mut Session, address: u64, frees: Frees) -> CallResult<MemoryKind> {
    let heap = &session.memory.heap;
    let kind = heap.kind(address);
    let name = heap.name(address);
    let why = if heap.is_live(address) {
        match (frees, kind == MemoryKind::Pinned) {
            (Frees::Pinned, true) | (Frees::DeviceOrManaged, false) => return Ok(kind),
            (Frees::Pinned, false) => format!("`{name}` is not pinned memory; use cudaFree"),
            (Frees::DeviceOrManaged, true) => {
                format!("`{name}` is pinned memory; use cudaFreeHost")
            }
        }
    } else if let Some(first) = heap.freed_at(address) {
        if session.setup.settings.checks >= Checks::Paths {
            let finding = Finding::error(Kind::DoubleFree, format!("`{name}` is freed twice"))
                .at_call(session.caller.site, "again here")
                .at_call(first, "first here");
            session.recorder.findings.add(finding);
            return Err(CallError::Unreported(Status::InvalidValue));
        }
        format!("`{name}` has been freed already")
    } else if kind.is_emulated() {
        "the pointer is not the start of an allocation".into()
    } else {
        "the memory did not come from CUDA".into()
    };
    Err(Status::InvalidValue.because(why))
}

fn get_info(session: &mut Session, free: Out<u64>, total: Out<u64>) -> CallResult {
    session.memory.write(free, session.memory.free_bytes(session.device()))?;
    session.memory.write(total, session.setup.gpu.memory_bytes())
}

fn register(
    session: &mut Session,
    DevicePtr(start): DevicePtr,
    bytes: u64,
    _flags: Ignored,
) -> CallResult {
    let is_valid = start != 0 && (1..MAX_SHARED_BYTES).contains(&bytes);
    Status::InvalidValue.unless(is_valid, "the range is null or empty")?;
    let heap = &session.memory.heap;
    let is_new = !heap.overlaps_registration(start..start.saturating_add(bytes))
        && heap.kind(start) == MemoryKind::Pageable;
    Status::HostMemoryAlreadyRegistered.unless(is_new, "it is pinned already")?;
    charge_for_allocation(session, bytes)?;
    let site = session.caller.site;
    session.memory.heap.register(Registration { start, bytes, site, mirror: None });
    Ok(())
}

fn unregister(session: &mut Session, DevicePtr(start): DevicePtr) -> CallResult {
    let registration = session.memory.heap.registration(start).filter(|known| known.start == start);
    let registration = registration
        .ok_or_else(|| Status::HostMemoryNotRegistered.because("it was not registered"))?;
    // As with freeing, it waits until no kernel or copy could be using the memory.
    if session.races.is_in_use(start) {
        for device in 0..session.devices.count() {
            wait::for_device(session, device)?;
        }
    }
    session.polls.forget_buffer(&session.memory.heap, start);
    session.memory.heap.unregister(start);
    registration.mirror.map_or(Ok(()), |mirror| session.release(mirror))
}

/// With unified addressing, all pinned memory is mapped.
fn get_host_flags(
    session: &mut Session,
    out: Out<u32>,
    DevicePtr(address): DevicePtr,
) -> CallResult {
    let is_pinned = session.memory.heap.kind(address).is_pinned();
    Status::InvalidValue.unless(is_pinned, "the memory is not pinned")?;
    session.memory.write(out, HOST_ALLOC_MAPPED)
}

fn get_device_pointer(
    session: &mut Session,
    out: Out<u64>,
    DevicePtr(address): DevicePtr,
    _flags: Ignored,
) -> CallResult {
    let memory = &mut session.memory;
    if memory.heap.kind(address).is_shared() {
        return memory.write(out, address);
    }
    let mirror = memory.mirror_of(address)?;
    memory
        .write(out, mirror.ok_or_else(|| Status::InvalidValue.because("the memory is not pinned"))?)
}

fn require_managed(session: &Session, address: u64, bytes: u64) -> CallResult {
    let kind = session.memory.check_range("range", address, bytes, session.device())?;
    Status::InvalidValue.unless(kind == MemoryKind::Managed, "the memory is not managed")
}

fn prefetch(
    session: &mut Session,
    DevicePtr(address): DevicePtr,
    bytes: u64,
    MemoryLocation(device): MemoryLocation,
    _flags: Ignored,
    stream: StreamHandle,
) -> CallResult {
    require_managed(session, address, bytes)?;
    let to = device.map(|device| session.devices.check(device)).transpose()?;
    work::submit(session, stream, Work::Prefetch { address, bytes, to }).map(drop)
}

fn advise(
    session: &mut Session,
    DevicePtr(address): DevicePtr,
    bytes: u64,
    _advice: Ignored,
    _location: Ignored,
) -> CallResult {
    require_managed(session, address, bytes)
}

fn attach(
    session: &mut Session,
    stream: StreamHandle,
    DevicePtr(address): DevicePtr,
    bytes: u64,
    _flags: Ignored,
) -> CallResult {
    session.stream(stream)?;
    require_managed(session, address, bytes.max(1))
}
