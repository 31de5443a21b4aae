//! The emulated GPUs: their engines, their peers, their settings and their faults.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Index, IndexMut};

use super::engine::Engine;
use super::l2::L2Contents;
use crate::api::Ordinal;
use crate::figures::Nanos;
use crate::status::{CallError, CallResult, Status};
use crate::timeline::Track;

/// By `cudaLimit`.
const DEFAULT_LIMITS: [u64; 7] = [1 << 10, 1 << 20, 8 << 20, 2, 2048, 64, 0];
/// `cudaLimitMallocHeapSize`
const HEAP_LIMIT: usize = 2;
const MAX_PRINTED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Device {
    pub flags: u32,
    pub cache_config: u32,
    /// Those that the program has set.
    limits: [Option<u64>; DEFAULT_LIMITS.len()],
    pub l2: L2Contents,
    engines: HashMap<Track, Engine>,
    /// The devices whose memory it may use.
    peers: BTreeSet<usize>,
    /// The error that a kernel left it with, and when.
    fault: Option<(Status, Nanos)>,
    /// What its kernels have printed since the host last waited.
    printed: String,
}

impl Device {
    pub fn engine(&mut self, track: Track) -> &mut Engine {
        self.engines.entry(track).or_default()
    }

    pub fn has_peer(&self, peer: usize) -> bool {
        self.peers.contains(&peer)
    }

    pub fn set_fault(&mut self, status: Status, time: Nanos) {
        self.fault = Some((status, time));
    }

    pub fn has_faulted(&self) -> bool {
        self.fault.is_some()
    }

    /// The error that every call returns, once the host's clock has reached the fault.
    pub fn sticky_error(&self, now: Nanos) -> Option<Status> {
        self.fault.filter(|&(_, time)| time <= now).map(|(status, _)| status)
    }

    pub fn print(&mut self, text: &str) {
        if self.printed.len() < MAX_PRINTED_BYTES {
            self.printed += text;
        }
    }

    pub fn limit(&self, limit: u32) -> CallResult<u64> {
        let index = limit_index(limit)?;
        Ok(self.limits[index].unwrap_or(DEFAULT_LIMITS[index]))
    }

    pub fn set_limit(&mut self, limit: u32, value: u64, memory_bytes: u64) -> CallResult {
        let index = limit_index(limit)?;
        let why = "the limit is larger than the GPU's memory";
        Status::MemoryAllocation.unless(value <= memory_bytes, why)?;
        self.limits[index] = Some(value);
        Ok(())
    }

    /// The size of the heap for `malloc` in kernels, if the program has chosen one.
    pub fn heap_limit(&self) -> Option<u64> {
        self.limits[HEAP_LIMIT].filter(|&bytes| bytes > 0)
    }
}

fn limit_index(limit: u32) -> CallResult<usize> {
    let index = limit as usize;
    Status::UnsupportedLimit.unless(index < DEFAULT_LIMITS.len(), "there is no such limit")?;
    Ok(index)
}

pub struct Devices(Vec<Device>);

impl Devices {
    pub fn new(count: usize) -> Self {
        Self(std::iter::repeat_with(Device::default).take(count).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The index of the device that the program means, if there is such a device.
    pub fn check(&self, Ordinal(ordinal): Ordinal) -> CallResult<usize> {
        let count = self.count();
        usize::try_from(ordinal).ok().filter(|&device| device < count).ok_or_else(|| {
            let more = if ordinal > 0 { "; `--gpus` emulates more" } else { "" };
            Status::InvalidDevice.because(format!("there is no GPU {ordinal}, only {count}{more}"))
        })
    }

    pub fn reset(&mut self, device: usize) {
        self.0[device] = Device::default();
    }

    pub fn enable_peer_access(&mut self, device: usize, peer: usize, flags: u32) -> CallResult {
        Status::InvalidValue.unless(flags == 0, "the flags must be 0")?;
        Status::InvalidDevice.unless(peer != device, "a GPU is not its own peer")?;
        if !self.0[device].peers.insert(peer) {
            // Programs commonly ask twice, and expect this answer.
            return Err(CallError::Unreported(Status::PeerAccessAlreadyEnabled));
        }
        Ok(())
    }

    pub fn disable_peer_access(&mut self, device: usize, peer: usize) -> CallResult {
        let was_enabled = self.0[device].peers.remove(&peer);
        Status::PeerAccessNotEnabled.unless(was_enabled, "it was not enabled")
    }

    /// What the kernels of all of them have printed.
    pub fn take_printed(&mut self) -> String {
        self.0.iter_mut().map(|device| std::mem::take(&mut device.printed)).collect()
    }
}

impl Index<usize> for Devices {
    type Output = Device;

    fn index(&self, device: usize) -> &Device {
        &self.0[device]
    }
}

impl IndexMut<usize> for Devices {
    fn index_mut(&mut self, device: usize) -> &mut Device {
        &mut self.0[device]
    }
}
