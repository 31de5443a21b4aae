//! The GPUs as one process of the program sees them.
//!
//! A session is made of the parts in [`crate::state`]. The handlers in [`crate::api`] use them
//! directly, or through [`crate::work`] where queued work involves several at once.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use warpcamp_emulator::{Instance, Touch};
use warpcamp_model::Gpu;
use warpcamp_toolchain::Toolchain;

use crate::api::Traits;
use crate::connection::{Connection, ThreadId};
use crate::figures::Figures;
use crate::findings::Site;
use crate::handles::{HandleCounter, ModuleHandle, StreamHandle};
use crate::interpreter::Interpreter;
use crate::progress::{Listener, Progress};
use crate::settings::Settings;
use crate::state::clock::{HostClock, Timestamp};
use crate::state::descriptors::Descriptors;
use crate::state::devices::Devices;
use crate::state::events::Events;
use crate::state::fft_plans::FftPlans;
use crate::state::graphs::Graphs;
use crate::state::heap::Heap;
use crate::state::history::LaunchHistory;
use crate::state::memory::AddressSpace;
use crate::state::modules::{Image, Modules};
use crate::state::nccl::Nccl;
use crate::state::polls::Polls;
use crate::state::pools::Pools;
use crate::state::races::{Accessor, RaceDetector};
use crate::state::recorder::Recorder;
use crate::state::streams::{StreamId, Streams};
use crate::state::tensors::Tensors;
use crate::state::threads::Threads;
use crate::state::timers::Timers;
use crate::state::virtual_memory::VirtualMemory;
use crate::status::{CallError, CallResult, Status};
use crate::work::routines::RecentRoutines;

/// What all the processes of a run share.
pub struct Setup {
    pub gpu: Gpu,
    pub figures: Figures,
    pub settings: Settings,
    pub toolchain: Arc<Toolchain>,
    pub images: Vec<Arc<Image>>,
    /// If the program is a script.
    pub interpreter: Option<Arc<Interpreter>>,
    /// The calls go to NVIDIA's own runtime, and we only hear how long they took.
    pub is_card: bool,
    pub is_cancelled: AtomicBool,
    pub calls: AtomicU64,
    pub progress: Progress,
    pub listener: Option<Listener>,
    pub has_per_thread_streams: bool,
}

impl Setup {
    /// Whether a library may round to TF32 when it is asked to. A graded program does not inherit
    /// the variable that forbids it.
    pub fn allows_tf32(&self) -> bool {
        let is_forbidden = std::env::var_os("NVIDIA_TF32_OVERRIDE").is_some_and(|it| it == "0");
        self.gpu.sm >= 80 && (self.settings.is_graded || !is_forbidden)
    }
}

/// The call that is being answered.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    pub traits: Traits,
    pub site: Site,
    pub thread: ThreadId,
    pub is_only_thread: bool,
    /// Stream 0 is the thread's own, and not the legacy one.
    pub has_per_thread_stream: bool,
}

pub struct Session {
    pub setup: Arc<Setup>,
    pub caller: Caller,
    pub threads: Threads,
    pub host: HostClock,
    pub devices: Devices,
    pub memory: AddressSpace,
    pub tensors: Tensors,
    pub streams: Streams,
    pub events: Events,
    pub graphs: Graphs,
    pub modules: Modules,
    pub history: LaunchHistory,
    pub descriptors: Descriptors,
    pub fft_plans: FftPlans,
    pub routines: RecentRoutines,
    pub nccl: Nccl,
    pub races: RaceDetector,
    pub polls: Polls,
    pub timers: Timers,
    pub recorder: Recorder,
}

impl Session {
    /// `shared_file` is behind pinned and managed memory.
    pub fn new(setup: Arc<Setup>, connection: Connection, shared_file: File) -> Self {
        let gpus = setup.settings.gpus;
        let handles = HandleCounter::default();
        let memory = AddressSpace::new(
            connection,
            Heap::new(shared_file, gpus),
            Pools::new(gpus, handles.clone()),
            VirtualMemory::new(handles.clone()),
            setup.gpu.memory_bytes(),
            &setup.settings,
        );
        Self {
            caller: Caller::default(),
            threads: Threads::default(),
            host: HostClock::default(),
            devices: Devices::new(gpus),
            memory,
            tensors: Tensors::new(gpus),
            streams: Streams::new(gpus, handles.clone()),
            events: Events::new(handles.clone()),
            graphs: Graphs::new(handles.clone()),
            modules: Modules::new(handles.clone()),
            history: LaunchHistory::default(),
            descriptors: Descriptors::new(handles.clone()),
            fft_plans: FftPlans::default(),
            routines: RecentRoutines::default(),
            nccl: Nccl::new(handles),
            races: RaceDetector::default(),
            polls: Polls::default(),
            timers: Timers::default(),
            recorder: Recorder::new(&setup.settings),
            setup,
        }
    }

    /// The calling thread's.
    pub fn device(&self) -> usize {
        self.threads.current().device
    }

    /// The stream that a handle means to the calling thread.
    pub fn stream(&mut self, handle: StreamHandle) -> CallResult<StreamId> {
        self.stream_on(self.device(), handle)
    }

    /// The same, if a default stream is to be `device`'s.
    pub fn stream_on(&mut self, device: usize, handle: StreamHandle) -> CallResult<StreamId> {
        let handle = match handle {
            StreamHandle::DEFAULT if self.caller.has_per_thread_stream => StreamHandle::PER_THREAD,
            _ => handle,
        };
        self.streams.resolve(handle, device, self.caller.thread)
    }

    /// For a call that waits for the whole device, or may.
    pub fn forbid_capture(&mut self) -> CallResult {
        self.streams.forbid_any_capture(self.threads.current().capture_mode)
    }

    /// The error that a kernel has left the current device with, if the host can know of it yet.
    pub fn sticky_error(&self) -> Option<Status> {
        self.devices[self.device()].sticky_error(self.host.time())
    }

    pub fn require_no_fault(&self) -> CallResult {
        self.sticky_error().map_or(Ok(()), |status| Err(CallError::Unreported(status)))
    }

    /// A module's variables on a device.
    pub fn instance(&mut self, module: ModuleHandle, device: usize) -> CallResult<Instance> {
        let heap_limit = self.devices[device].heap_limit();
        self.modules.get(module)?.instance(device, heap_limit, &mut self.memory.heap.buffers)
    }

    /// Frees the allocation that starts here.
    pub fn release(&mut self, address: u64) -> CallResult {
        if self.memory.heap.allocated_bytes(address).is_some() {
            self.races.forget_buffer(address);
            self.polls.forget_buffer(&self.memory.heap, address);
        }
        self.graphs.memory.free(address);
        self.memory.release(address, self.caller.site)
    }

    /// Reports a race, if work that is not before `after` uses the same bytes as `touch`.
    pub fn check_for_race(&mut self, touch: &Touch, by: Accessor, site: Site, after: &Timestamp) {
        if let Some(race) = self.races.check(&self.memory.heap, touch, by, site, after) {
            self.recorder.findings.add(race);
        }
    }
}
