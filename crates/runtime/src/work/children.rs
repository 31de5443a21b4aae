//! Dynamic parallelism: the kernels that a kernel launches.
//!
//! Since CUDA 12 a parent cannot wait for its children, so it is right to run them after it has
//! ended. Those in different streams are not ordered, and may race.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_model::Shape;

use super::Work;
use super::kernels::{self, QueuedLaunch};
use crate::findings::{AtCall, Site};
use crate::session::Session;
use crate::state::clock::Timestamp;
use crate::state::modules::{CHILD_LAUNCH_QUEUE, ModuleFunction};
use crate::state::streams::Placement;
use crate::status::{CallError, CallResult, Status};

/// The queue's layout, as in include/warpcamp/device_runtime.h: a count, and then the entries. Each
/// is a [`Child`] and its parameters.
const CAPACITY: u32 = 1 << 15;
const FIRST_ENTRY: u64 = 64;
const ENTRY_BYTES: u64 = 512;
const PARAMS_OFFSET: u64 = 64;
/// The handles `cudaStreamTailLaunch` and `cudaStreamFireAndForget`.
const TAIL: u64 = 3;
const FIRE_AND_FORGET: u64 = 4;
/// Far beyond any recursion that ends, and within the session's stack.
const MAX_DEPTH: u32 = 1000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Child {
    kernel: u64,
    stream: u64,
    parent_block: u64,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    is_launched: u32,
}

/// Where the function's module queues its launches, if it makes any.
pub fn queue_address(
    session: &mut Session,
    function: &ModuleFunction,
    device: usize,
) -> CallResult<Option<u64>> {
    if !function.may_have_children() {
        return Ok(None);
    }
    let instance = session.instance(function.module, device)?;
    let queue = session.modules.get(function.module)?.variable(&instance, CHILD_LAUNCH_QUEUE);
    Ok(queue.map(|pointer| pointer.0))
}

/// Runs what `parent` has launched, and gives the end of it all.
pub fn run(
    session: &mut Session,
    parent: &ModuleFunction,
    placement: Placement,
    parent_end: Timestamp,
    site: Site,
) -> CallResult<Timestamp> {
    let mut children = match take_queued(session, parent, placement.device) {
        Err(CallError::Failed(_, why)) => {
            let message = format!("a launch from within `{}` fails: {why}", parent.compiled.name);
            return Err(CallError::fatal(Finding::error(Kind::Launch, message).at_call(site, "")));
        }
        result => result?,
    };
    children.sort_by_key(|(child, _)| (child.stream == TAIL, child.parent_block));
    let mut end = parent_end.clone();
    // Each block has streams of its own. Each has a number here, and the end of its last kernel.
    let mut streams: HashMap<_, (usize, Timestamp)> = HashMap::new();
    for (index, (child, launch)) in children.into_iter().enumerate() {
        let key =
            (child.parent_block, child.stream, (child.stream == FIRE_AND_FORGET).then_some(index));
        let count = streams.len();
        let (number, stream_end) = streams.entry(key).or_insert((count, parent_end.clone()));
        let own_sequence = match child.stream {
            TAIL => None,
            _ => session.streams.child_sequence(placement.sequence, *number),
        };
        let mut ready = stream_end.clone();
        if child.stream == TAIL {
            ready.join(&end);
        } else if own_sequence.is_none() {
            // In the parent's sequence, it is taken to come after all the others.
            ready.observe(&end);
        }
        let sequence = own_sequence.unwrap_or(placement.sequence);
        let placement = Placement { sequence, is_child: true, ..placement };
        session.history.depth += 1;
        *stream_end = super::run(session, &Work::Launch(launch), placement, ready, site)?;
        session.history.depth -= 1;
        end.join(stream_end);
    }
    Ok(end)
}

/// Empties the queue.
fn take_queued(
    session: &mut Session,
    parent: &ModuleFunction,
    device: usize,
) -> CallResult<Vec<(Child, QueuedLaunch)>> {
    let Some(queue) = queue_address(session, parent, device)? else { return Ok(Vec::new()) };
    let count: u32 = take(session, queue)?;
    let why = format!("the emulator holds {CAPACITY} launches from one grid");
    Status::InvalidValue.unless(count <= CAPACITY, &why)?;
    let is_shallow = count == 0 || session.history.depth < MAX_DEPTH;
    Status::InvalidValue.unless(is_shallow, &format!("launches are nested {MAX_DEPTH} deep"))?;

    let mut children = Vec::new();
    for index in 0..u64::from(count) {
        let entry = queue + FIRST_ENTRY + index * ENTRY_BYTES;
        let child: Child = take(session, entry)?;
        if child.is_launched != 0 {
            children.push((child, configure(session, parent, child, entry + PARAMS_OFFSET)?));
        }
    }
    Ok(children)
}

/// Leaves zeros in the value's place.
fn take<T: Pod>(session: &mut Session, address: u64) -> CallResult<T> {
    let bytes = session.memory.load(address, size_of::<T>())?;
    session.memory.store(address, bytemuck::bytes_of(&T::zeroed()))?;
    Ok(bytemuck::pod_read_unaligned(&bytes))
}

fn configure(
    session: &mut Session,
    parent: &ModuleFunction,
    child: Child,
    params_address: u64,
) -> CallResult<QueuedLaunch> {
    let name = parent.code.module().ok().and_then(|module| module.kernel_at(child.kernel));
    let handle = name.map(|name| session.modules.handle_of(parent.module, name));
    let handle = handle.ok_or_else(|| Status::InvalidValue.because("that is not a kernel"))?;
    let shape = Shape {
        grid: child.grid,
        block: child.block,
        shared_bytes: child.shared_bytes,
        cluster: None,
    };
    let mut queued = kernels::configure(session, handle, shape, false)?;

    let kernel = &queued.launch.function.kernel;
    let blank: Vec<_> = kernel.param_sizes().map(|bytes| vec![0; bytes]).collect();
    let params_bytes = kernel.pack_params(&blank).map_or(0, |params| params.len());
    let room = ENTRY_BYTES - PARAMS_OFFSET;
    let why = format!("the emulator holds {room} bytes of arguments for each");
    Status::InvalidValue.unless(params_bytes as u64 <= room, &why)?;
    queued.launch.params = session.memory.load(params_address, params_bytes)?;
    Ok(queued)
}
