//! Work on a GPU that uses memory which is the host's, or another GPU's.

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_emulator::Touch;

use crate::figures::{Nanos, micros, transfer};
use crate::session::Session;
use crate::state::heap::MemoryKind;
use crate::state::layout::extent_of;
use crate::state::virtual_memory::{READ, READ_WRITE};
use crate::timeline::RemoteMemory;

/// A use of memory that is not this GPU's to use: another's, without peer access to it, or virtual
/// memory that has not been opened to it.
pub fn foreign_access(session: &Session, touch: &Touch, device: usize) -> Option<Finding> {
    if let Some(finding) = unmapped_access(session, touch, device) {
        return Some(finding);
    }
    let heap = &session.memory.heap;
    let address = touch.ranges[0].start;
    let MemoryKind::Device(owner) = heap.kind_seen_from(device, address) else { return None };
    if owner == device
        || session.devices[device].has_peer(owner)
        || session.memory.pools.gives_access(device, heap.base(address))
    {
        return None;
    }
    let name = heap.name(address);
    let message = format!("a kernel on GPU {device} uses `{name}`, which is on GPU {owner}");
    let help = "choose the GPU with cudaSetDevice, or call cudaDeviceEnablePeerAccess";
    Some(Finding::error(Kind::OutOfBounds, message).at(touch.location.clone(), "").help(help))
}

/// A use of reserved addresses at which this GPU has no memory, or may only read it.
fn unmapped_access(session: &Session, touch: &Touch, device: usize) -> Option<Finding> {
    let (needed, verb) = if touch.usage.writes() { (READ_WRITE, "write") } else { (READ, "read") };
    let mapped = &session.memory.virtual_memory;
    let address =
        touch.ranges.iter().find_map(|it| mapped.first_denied(it, Some(device), needed))?;
    let (name, offset) = session.memory.heap.name_and_offset(address);
    let message = format!("a kernel on GPU {device} may not {verb} byte {offset} of `{name}`");
    let help = "map memory there with cuMemMap, and open it to this GPU with cuMemSetAccess";
    Some(Finding::error(Kind::OutOfBounds, message).at(touch.location.clone(), "").help(help))
}

/// The time that a link needs each way. The two directions do not slow each other.
#[derive(Default)]
struct LinkTime {
    inward: Nanos,
    outward: Nanos,
}

impl LinkTime {
    fn add(&mut self, touch: &Touch, nanos: Nanos) {
        if touch.usage.reads() {
            self.inward += nanos;
        }
        if touch.usage.writes() {
            self.outward += nanos;
        }
    }
}

/// Moves managed memory to `device`. The time for streaming is whole: the caller hides what it can.
pub fn link_times(session: &mut Session, touches: &[Touch], device: usize) -> RemoteMemory {
    let figures = &session.setup.figures;
    let mut migrating = 0;
    let mut prefetching = 0;
    let mut to_host = LinkTime::default();
    let mut to_peers = LinkTime::default();
    for touch in touches {
        // The extent, so that the time is the same with and without the sanitizer.
        let extent = extent_of(touch);
        let bytes = extent.end - extent.start;
        let Some(allocation) = session.memory.heap.allocation_mut(extent.start) else { continue };
        match allocation.kind {
            MemoryKind::Managed if allocation.resident != Some(device) => {
                allocation.resident = Some(device);
                migrating += transfer(bytes, figures.migrate_gbs);
                prefetching +=
                    micros(figures.copy_latency_us) + transfer(bytes, figures.pinned_gbs);
            }
            MemoryKind::Pinned => to_host.add(touch, transfer(bytes, figures.pinned_gbs)),
            MemoryKind::Device(owner) if owner != device => {
                let sender = if touch.usage.writes() { device } else { owner };
                session.recorder.count_sent(sender, bytes);
                to_peers.add(touch, transfer(bytes, figures.peer_gbs));
            }
            _ => {}
        }
    }
    let streaming = to_host.inward.max(to_host.outward).max(to_peers.inward).max(to_peers.outward);
    RemoteMemory { migrating, prefetching, streaming }
}
