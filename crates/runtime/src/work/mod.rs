//! The work that streams and graphs hold.
//!
//! Work takes effect as soon as it is queued: [`submit`] finds what it has to wait for, [`run`]
//! changes the memory and gives an [`Effect`], and [`book`] puts that on an engine, the timeline and
//! the race detector.

mod children;
pub mod collectives;
pub mod conditionals;
pub mod copies;
pub mod kernels;
pub mod operators;
mod order;
mod profiles;
mod reduce;
mod remote;
mod repeats;
pub mod routines;
mod unwritten;
pub mod wait;

use std::collections::HashMap;
use std::sync::Arc;

use warpcamp_emulator::Touch;
use warpcamp_launch::Profile;

use self::conditionals::Conditional;
use self::copies::{Memcpy, Memset};
use self::kernels::QueuedLaunch;
use self::operators::Operator;
use self::order::Signalling;
use self::routines::QueuedRoutine;
use crate::figures::Nanos;
use crate::findings::Site;
use crate::handles::StreamHandle;
use crate::session::Session;
use crate::settings::Checks;
use crate::state::clock::Timestamp;
use crate::state::engine::WHOLE;
use crate::state::graph_memory::GraphAllocation;
use crate::state::graphs::{Node, Schedule};
use crate::state::streams::{CaptureStatus, Placement, StreamId};
use crate::status::{CallError, CallResult, Status};
use crate::timeline::{Copied, Queued, RemoteMemory, Span, Track};

#[derive(Clone)]
pub enum Work {
    Launch(QueuedLaunch),
    Memcpy(Memcpy),
    Memset(Memset),
    Routine(QueuedRoutine),
    Operator(Arc<Operator>),
    /// Managed memory moves to a GPU, or to the host.
    Prefetch {
        address: u64,
        bytes: u64,
        to: Option<usize>,
    },
    /// A function of the program's.
    Callback {
        function: u64,
        arguments: [u64; 3],
    },
    /// A graph within a graph.
    Graph(Schedule),
    Conditional(Conditional),
    /// A graph's allocation has its address from the time that its node is made.
    Allocate(GraphAllocation),
    /// The address of one. Its bytes stay, since the graph may run again.
    Free(u64),
    Empty,
}

/// `cudaGraphNodeType`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeType {
    Kernel = 0,
    Memcpy = 1,
    Memset = 2,
    Host = 3,
    Graph = 4,
    Empty = 5,
    MemAlloc = 10,
    MemFree = 11,
    Conditional = 13,
}

impl Work {
    pub fn node_type(&self) -> NodeType {
        match self {
            Self::Launch(_) | Self::Routine(_) | Self::Operator(_) => NodeType::Kernel,
            Self::Memcpy(_) | Self::Prefetch { .. } => NodeType::Memcpy,
            Self::Memset(_) => NodeType::Memset,
            Self::Callback { .. } => NodeType::Host,
            Self::Graph(_) => NodeType::Graph,
            Self::Empty => NodeType::Empty,
            Self::Conditional(_) => NodeType::Conditional,
            Self::Allocate(_) => NodeType::MemAlloc,
            Self::Free(_) => NodeType::MemFree,
        }
    }

    /// For a picture of a graph.
    pub fn title(&self) -> &str {
        if let Self::Launch(launch) = self {
            return &launch.function.compiled.name;
        }
        match self.node_type() {
            NodeType::Kernel => "kernel",
            NodeType::Memcpy => "copy",
            NodeType::Memset => "memset",
            NodeType::Host => "host function",
            NodeType::Graph => "graph",
            NodeType::Empty => "empty",
            NodeType::MemAlloc => "allocate",
            NodeType::MemFree => "free",
            NodeType::Conditional => "conditional",
        }
    }
}

/// What some work needed and did.
pub struct Effect {
    pub name: Arc<str>,
    /// What a finding calls it, if not by its name.
    pub noun: Option<&'static str>,
    pub track: Track,
    /// The device whose engine it takes, if that is not its stream's.
    pub device: Option<usize>,
    pub nanos: Nanos,
    /// Of its engine.
    pub share: u32,
    pub touches: Vec<Touch>,
    /// It uses only some of these bytes, so they may share none with other work on the same ranges.
    pub possible_touches: Vec<Touch>,
    /// The error that it leaves the GPU with.
    pub fault: Option<Status>,
    /// How a kernel may talk to the host or to other streams while it runs.
    pub signalling: Signalling,
    /// A copy's.
    pub copied: Option<Copied>,
    /// It is a copy from pageable memory to a GPU.
    pub is_staged: bool,
    /// It reads a clock or sleeps.
    pub keeps_time: bool,
    pub fetches_textures: bool,
    /// It is a kernel from the user's own files.
    pub is_own_kernel: bool,
    /// The library's routine that it is the work of.
    pub routine: Option<&'static str>,
    /// It was not emulated, so its time comes from its sizes alone.
    pub is_estimate: bool,
    pub is_operator: bool,
    pub reads_fp16: bool,
    /// A kernel's.
    pub profile: Option<Arc<Profile>>,
    pub printed_bytes: usize,
    pub remote: RemoteMemory,
}

impl Effect {
    pub fn new(name: impl Into<Arc<str>>, track: Track, nanos: Nanos, touches: Vec<Touch>) -> Self {
        Self {
            name: name.into(),
            noun: None,
            track,
            device: None,
            nanos,
            share: WHOLE,
            touches,
            possible_touches: Vec::new(),
            fault: None,
            signalling: Signalling::default(),
            copied: None,
            is_staged: false,
            keeps_time: false,
            fetches_textures: false,
            is_own_kernel: false,
            routine: None,
            is_estimate: false,
            is_operator: false,
            reads_fp16: false,
            profile: None,
            printed_bytes: 0,
            remote: RemoteMemory::default(),
        }
    }
}

/// Queues work in a stream. Gives when it ends, or `None` if it was captured into a graph.
pub fn submit(
    session: &mut Session,
    stream: StreamHandle,
    work: Work,
) -> CallResult<Option<Timestamp>> {
    let stream = session.stream(stream)?;
    if session.streams[stream].capture.is_some() {
        capture(session, stream, work)?;
        return Ok(None);
    }
    session.host.spend(match work {
        Work::Operator(_) => session.setup.figures.submit_operator_us,
        _ if work.node_type() == NodeType::Kernel => session.setup.figures.submit_kernel_us,
        _ => session.setup.figures.submit_copy_us,
    });
    let placement = session.streams[stream].placement;
    let ready = session.streams.ready(stream, session.host.now())?;
    let end = run(session, &work, placement, ready, session.caller.site)?;
    session.streams.advance(stream, &end);
    Ok(Some(end))
}

/// Makes the work a node of the graph that `stream` is being captured into.
pub fn capture(session: &mut Session, stream: StreamId, work: Work) -> CallResult {
    session.host.spend(session.setup.figures.call_us);
    let handle = session.graphs.new_node_handle();
    let device = session.streams[stream].placement.device;
    let capture = session.streams[stream].capture.as_mut().expect("it is being captured");
    let dependencies = std::mem::replace(&mut capture.dependencies, [handle].into());
    let node = Node { handle, work, dependencies, device, site: session.caller.site };
    session.graphs.get(capture.graph)?.nodes.push(node);
    match session.streams.capture_status(stream) {
        CaptureStatus::Invalidated => Err(CallError::Unreported(Status::StreamCaptureInvalidated)),
        CaptureStatus::Active | CaptureStatus::None => Ok(()),
    }
}

/// Carries out work that may start at `ready`, and gives its end.
fn run(
    session: &mut Session,
    work: &Work,
    placement: Placement,
    ready: Timestamp,
    site: Site,
) -> CallResult<Timestamp> {
    if session.devices[placement.device].has_faulted() {
        return Ok(ready);
    }
    if let Some(journal) = &mut session.recorder.journal {
        journal.note_host_writes(&session.memory.heap, site);
    }
    let effect = match work {
        Work::Launch(launch) => kernels::run(session, launch, placement, site)?,
        Work::Memcpy(copy) => {
            copies::check_definedness(session, copy, site);
            copies::run_memcpy(session, copy, placement.device, site)?
        }
        Work::Memset(memset) => copies::run_memset(session, memset, site)?,
        Work::Routine(routine) => routines::run(session, routine, placement, site)?,
        Work::Operator(operator) => operators::run(session, operator, placement, site)?,
        &Work::Prefetch { address, bytes, to } => copies::run_prefetch(session, address, bytes, to),
        &Work::Callback { function, arguments } => {
            // It may tell any thread that the work before it is done.
            wait::observe(session, &ready);
            session.polls.retire(&ready);
            session.memory.connection().call(function, arguments)?;
            return Ok(ready);
        }
        Work::Graph(schedule) => return run_graph(session, schedule, placement, ready),
        Work::Conditional(node) => return conditionals::run(session, node, placement, ready, site),
        &Work::Allocate(allocation @ GraphAllocation { address, bytes, device }) => {
            if !session.memory.heap.is_live(address) {
                session.memory.reallocate(address, device, bytes, site)?;
            }
            session.memory.heap.set_owned(address, true);
            session.graphs.memory.allocate(allocation);
            return Ok(ready);
        }
        &Work::Free(address) => {
            session.memory.heap.set_owned(address, false);
            session.graphs.memory.free(address);
            return Ok(ready);
        }
        Work::Empty => return Ok(ready),
    };
    // In a graded function, a trial launch changes nothing.
    let is_trial = session.timers.is_trial() && matches!(work, Work::Launch(_));
    if let Some(journal) = session.recorder.journal.as_mut().filter(|_| !is_trial) {
        journal.note(work, &effect, &session.memory.heap, site);
        if journal.is_dry() && journal.depends_on_results(&session.memory.heap) {
            return Err(CallError::Stopped);
        }
    }
    let engine = session.devices[effect.device.unwrap_or(placement.device)].engine(effect.track);
    let start = engine.earliest(ready.time, effect.nanos, effect.share);
    let end = book(session, effect, placement, ready, start, site)?;
    match work {
        Work::Launch(launch) => children::run(session, &launch.function, placement, end, site),
        _ => Ok(end),
    }
}

/// `launcher` is the placement of the stream that the graph is launched in.
pub fn run_graph(
    session: &mut Session,
    schedule: &Schedule,
    launcher: Placement,
    start: Timestamp,
) -> CallResult<Timestamp> {
    let mut node_ends = HashMap::new();
    let mut end = start.clone();
    for &(ref node, sequence) in schedule.iter() {
        let mut ready = start.clone();
        for dependency in &node.dependencies {
            ready.join(&node_ends[dependency]);
        }
        let placement = Placement { device: node.device, sequence, is_in_graph: true, ..launcher };
        let node_end = run(session, &node.work, placement, ready, node.site)?;
        end.join(&node_end);
        node_ends.insert(node.handle, node_end);
    }
    Ok(end)
}

/// Records work that comes after `ready` and starts at `start`, and gives its end.
fn book(
    session: &mut Session,
    effect: Effect,
    placement: Placement,
    ready: Timestamp,
    start: Nanos,
    site: Site,
) -> CallResult<Timestamp> {
    let device = effect.device.unwrap_or(placement.device);
    session.devices[device].engine(effect.track).reserve(start, effect.nanos, effect.share);
    session.timers.add(effect.nanos);
    let mut end = ready.clone();
    end.time = start + effect.nanos;
    let epoch = end.tick(placement.sequence);
    if let Some(status) = effect.fault {
        session.devices[placement.device].set_fault(status, end.time);
    }
    for touch in effect.touches.iter().filter(|touch| touch.usage.writes()) {
        session.memory.heap.count_write(touch.ranges[0].start);
    }
    let span = Span {
        device,
        stream: placement.stream_number,
        site,
        is_work: !effect.keeps_time,
        fetches_textures: effect.fetches_textures,
        is_own_kernel: effect.is_own_kernel,
        routine: effect.routine,
        is_estimate: effect.is_estimate,
        is_operator: effect.is_operator,
        reads_fp16: effect.reads_fp16,
        is_in_graph: placement.is_in_graph,
        copied: effect.copied,
        remote: effect.remote,
        ..Span::new(effect.track, effect.name.clone(), start..end.time)
    };
    if session.setup.settings.profiles && session.streams.has_other_than_default() {
        let index = session.recorder.spans.len();
        let is_blocking = session.streams.is_blocking(placement.stream_number);
        let queued =
            Queued::new(index, session.host.now().time, effect.share, is_blocking, &effect.touches);
        session.recorder.queue.push(queued);
    }
    session.recorder.add_work(span, effect.touches.iter().chain(&effect.possible_touches));
    let moved_bytes = effect.profile.as_ref().map(|it| it.prediction.total.counts.l2_bytes());
    // The host's side of a copy takes no room in the L2.
    let is_on_gpu = |touch: &&Touch| match effect.track {
        Track::ToGpu => touch.usage.writes(),
        Track::ToHost => false,
        _ => true,
    };
    session.devices[device].l2.record(effect.touches.iter().filter(is_on_gpu), moved_bytes);

    if session.setup.settings.checks >= Checks::Order {
        order::check(session, effect, placement, epoch, &ready, &mut end, site)?;
    }
    Ok(end)
}
