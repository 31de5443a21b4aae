//! The calls with which the Python package gives PyTorch its memory and runs its operators.

use bytemuck::{Pod, Zeroable};

use super::memory::charge_for_allocation;
use super::prelude::*;
use crate::state::block_cache::{Request, Statistics};
use crate::state::pages::page_bytes;
use crate::timeline::Track;
use crate::work::operators::{Operand, Operator, OperatorWork, Pipe};
use crate::work::{self, Work, wait};

/// The name comes first in an operator's description, and its operands follow.
const NAME_WORDS: usize = 8;

/// Tensors that have died. The list is filled up with null pointers.
type Released = [Option<DevicePtr>; 4];

/// Where a new tensor is. If there is no room, both addresses are null, and `block_bytes` is what
/// the GPU was asked for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Placed {
    address: u64,
    on_host: u64,
    block_bytes: u64,
    allocated_bytes: i64,
    reserved_bytes: i64,
}

pub fn declare(table: &mut Table) {
    let ours = |symbol| runtime(symbol).undocumented();
    let allocating = ours("warpcampTensorAllocate").titled("cudaMalloc");
    table.add(allocate, &[allocating]).works_after_fault();
    table.add(release, &[ours("warpcampTensorRelease")]).works_after_fault();
    table.add(share, &[ours("warpcampTensorShare")]).works_after_fault();
    table.add(empty_cache, &[ours("warpcampTensorEmptyCache").titled("cudaFree")]);
    table.add(set_limit, &[ours("warpcampTensorLimit")]);
    table.add(statistics, &[ours("warpcampTensorStatistics")]).works_after_fault();
    table.add(reset_statistics, &[ours("warpcampTensorResetStatistics")]).works_after_fault();
    table.add(use_pool, &[ours("warpcampTensorUsePool")]);
    table.add(release_pool, &[ours("warpcampTensorReleasePool")]).works_after_fault();
    table.add(allocate_pinned, &[ours("warpcampPinnedAllocate").titled("cudaHostAlloc")]);

    table.add(launch, &[ours("warpcampOperator").titled("an operator's launch")]);
    table.add(transfer, &[ours("warpcampOperandTransfer")]);
}

fn allocate(
    session: &mut Session,
    out: Out<Placed>,
    bytes: u64,
    stream: StreamHandle,
    released: Released,
) -> CallResult {
    release(session, released)?;
    let device = session.device();
    let id = session.stream(stream)?;
    let is_captured = session.streams[id].capture.is_some();
    let graph_pool = Some(session.tensors.capture_pool).filter(|_| is_captured);
    let request = Request::new(bytes, stream.0, graph_pool);

    let mut block = session.tensors.caches[device].allocate(request);
    if block.is_none() && make_room(session, request)? {
        block = session.tensors.caches[device].allocate(request);
    }
    let Session { tensors, memory, races, caller, .. } = session;
    let statistics = &tensors.caches[device].statistics;
    let mut placed = Placed {
        address: 0,
        on_host: 0,
        block_bytes: request.segment_bytes(),
        allocated_bytes: statistics.block_bytes.total().current,
        reserved_bytes: statistics.segment_bytes.total().current,
    };
    if let Some(block) = block {
        placed.address = tensors.place(memory, races, device, request, &block, caller.site);
        placed.on_host = if memory.maps_tensors { block.start } else { 0 };
        placed.block_bytes = block.end - block.start;
    }
    memory.write(out, placed)
}

/// Adds a segment to the cache, after emptying it if need be. False if there is still no room.
fn make_room(session: &mut Session, request: Request) -> CallResult<bool> {
    let device = session.device();
    session.host.spend(session.setup.figures.allocate_us);
    session.host.track = Track::Allocation;
    if session.tensors.grow(&mut session.memory, device, request)? {
        return Ok(true);
    }
    session.tensors.caches[device].statistics.retries += 1;
    // Freeing waits for the GPU, which a capture forbids.
    if request.key.graph_pool.is_none() {
        shrink(session, device)?;
    }
    let has_grown = session.tensors.grow(&mut session.memory, device, request)?;
    session.tensors.caches[device].statistics.failures += i64::from(!has_grown);
    Ok(has_grown)
}

fn shrink(session: &mut Session, device: usize) -> CallResult {
    if session.tensors.shrink(&mut session.memory, device)? {
        wait::for_device(session, device)?;
        charge_for_allocation(session, 0)?;
    }
    Ok(())
}

fn release(session: &mut Session, released: Released) -> CallResult {
    let Session { tensors, memory, races, caller, polls, .. } = session;
    for DevicePtr(address) in released.into_iter().flatten() {
        polls.forget_buffer(&memory.heap, address);
        tensors.release(memory, races, address, caller.site)?;
    }
    Ok(())
}

fn share(session: &mut Session, DevicePtr(address): DevicePtr) -> CallResult {
    session.tensors.share(session.memory.heap.base(address));
    Ok(())
}

fn empty_cache(session: &mut Session) -> CallResult {
    (0..session.devices.count()).try_for_each(|device| shrink(session, device))
}

fn set_limit(session: &mut Session, device: Ordinal, bytes: u64) -> CallResult {
    session.tensors.limits[session.devices.check(device)?] = bytes;
    Ok(())
}

fn statistics(session: &mut Session, out: Out<Statistics>, device: Ordinal) -> CallResult {
    session.memory.write(out, session.tensors.caches[session.devices.check(device)?].statistics)
}

fn reset_statistics(session: &mut Session, device: Ordinal, only_peaks: bool) -> CallResult {
    let statistics = &mut session.tensors.caches[session.devices.check(device)?].statistics;
    if only_peaks {
        statistics.reset_peaks();
    } else {
        statistics.reset_sums();
    }
    Ok(())
}

fn use_pool(session: &mut Session, pool: u64) -> CallResult {
    session.tensors.capture_pool = pool;
    Ok(())
}

fn release_pool(session: &mut Session, pool: u64) -> CallResult {
    session.tensors.release_pool(&mut session.memory, pool, session.caller.site);
    Ok(())
}

/// PyTorch caches pinned blocks too, in sizes that are powers of two.
fn allocate_pinned(session: &mut Session, out: Out<u64>, wanted: u64) -> CallResult {
    let bytes = wanted.max(page_bytes()).checked_next_power_of_two().unwrap_or(u64::MAX);
    let Session { tensors, memory, races, host, .. } = session;
    let address = match tensors.reuse_pinned(memory, races, bytes, host.time()) {
        Some(address) => address,
        None => {
            charge_for_allocation(session, bytes)?;
            session.tensors.add_pinned(&mut session.memory, bytes, session.caller.site)?
        }
    };
    if address.is_multiple_of(page_bytes()) {
        session.memory.heap.pinned_tensor_ends.insert(address, address + wanted);
    }
    session.memory.write(out, address)
}

/// The operator has been computed, unless the stream is being captured. Then each replay calls
/// `function` with `key`.
fn launch(
    session: &mut Session,
    stream: StreamHandle,
    description: In<u64>,
    words: u64,
    [bytes, operations, pipe]: [u64; 3],
    function: Option<FunctionPtr>,
    key: u64,
) -> CallResult {
    let description = session.memory.read_array(description, words as usize)?;
    let malformed = || Status::InvalidValue.because("the operator's description is malformed");
    let (name, operands) = description.split_at_checked(NAME_WORDS).ok_or_else(malformed)?;
    let name = String::from_utf8_lossy(bytemuck::cast_slice(name));
    let pipe = *Pipe::ALL.get(pipe as usize).ok_or_else(malformed)?;
    let operator = Operator {
        name: name.trim_end_matches('\0').into(),
        operands: operands.as_chunks().0.iter().map(|&words| Operand::of_words(words)).collect(),
        work: OperatorWork { bytes, operations, pipe },
        replay: function.map(|FunctionPtr(function)| (function, key)),
    };
    work::submit(session, stream, Work::Operator(operator.into())).map(drop)
}

/// Copies an operand that is not in PyTorch's own memory to the host or back, in no time.
fn transfer(session: &mut Session, to: DevicePtr, from: DevicePtr, bytes: u64) -> CallResult {
    let site = session.caller.site;
    session.memory.require_room(bytes, site)?;
    if let Some(journal) = &mut session.recorder.journal {
        journal.note_library("an operator of PyTorch's".into(), site);
    }
    let contents = session.memory.load(from.0, bytes as usize)?;
    session.memory.store(to.0, &contents)
}
