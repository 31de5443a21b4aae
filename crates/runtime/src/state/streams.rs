//! Streams: what each one's next work has to wait for, and which of them are being captured.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Index, IndexMut};

use super::clock::{SequenceId, Timestamp};
use crate::connection::ThreadId;
use crate::figures::Nanos;
use crate::handles::{GraphHandle, HandleCounter, NodeHandle, StreamHandle};
use crate::status::{CallError, CallResult, Status};

pub const NON_BLOCKING: u32 = 1;
pub const HIGHEST_PRIORITY: i32 = -5;
const MAX_CHILD_STREAMS: usize = 64;
const MAX_CHILD_SEQUENCES: usize = 512;

impl StreamHandle {
    /// Stands for one of the next two, as the program was built.
    pub const DEFAULT: Self = Self(0);
    pub const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);
}

/// A stream that exists. Unlike a handle, it means the same to every thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(StreamHandle);

impl StreamId {
    pub fn handle(self) -> StreamHandle {
        self.0
    }
}

/// Where work runs.
#[derive(Clone, Copy)]
pub struct Placement {
    pub device: usize,
    pub sequence: SequenceId,
    /// In the order of creation. The legacy stream is 0.
    pub stream_number: u32,
    pub is_in_graph: bool,
    /// A kernel has launched it.
    pub is_child: bool,
}

impl Placement {
    pub fn title(self) -> String {
        match (self.is_in_graph, self.stream_number) {
            _ if self.is_child => "a stream of its parent kernel".into(),
            (true, _) => "a graph".into(),
            (false, 0) => "the default stream".into(),
            (false, number) => format!("stream {number}"),
        }
    }
}

pub struct Stream {
    pub placement: Placement,
    pub flags: u32,
    pub priority: i32,
    pub capture: Option<Capture>,
    /// The end of its last work.
    end: Timestamp,
}

impl Stream {
    fn is_legacy(&self) -> bool {
        self.placement.stream_number == 0
    }

    /// It waits for the legacy stream, and that for it.
    fn is_blocking(&self) -> bool {
        self.flags & NON_BLOCKING == 0
    }
}

/// A stream's part in a capture.
#[derive(Clone)]
pub struct Capture {
    pub graph: GraphHandle,
    /// The nodes that its next one comes after.
    pub dependencies: BTreeSet<NodeHandle>,
}

/// `cudaStreamCaptureMode`
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CaptureMode(pub u32);

impl CaptureMode {
    pub const RELAXED: Self = Self(2);
}

/// `cudaStreamCaptureStatus`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaptureStatus {
    None = 0,
    Active = 1,
    Invalidated = 2,
}

/// A capture that has begun and not ended.
struct OpenCapture {
    origin: StreamId,
    mode: CaptureMode,
    is_invalidated: bool,
}

/// The end of the work on one device.
#[derive(Default)]
struct DeviceEnds {
    legacy: Timestamp,
    blocking: Timestamp,
    all: Timestamp,
}

pub struct Streams {
    streams: HashMap<StreamId, Stream>,
    /// By device, and by thread for a per-thread one.
    defaults: HashMap<(usize, Option<ThreadId>), StreamId>,
    ends: Vec<DeviceEnds>,
    captures: HashMap<GraphHandle, OpenCapture>,
    last_number: u32,
    sequences: usize,
    child_sequences: HashMap<(SequenceId, usize), SequenceId>,
    handles: HandleCounter,
}

impl Streams {
    pub fn new(devices: usize, handles: HandleCounter) -> Self {
        Self {
            streams: HashMap::new(),
            defaults: HashMap::new(),
            ends: std::iter::repeat_with(DeviceEnds::default).take(devices).collect(),
            captures: HashMap::new(),
            last_number: 0,
            sequences: 0,
            child_sequences: HashMap::new(),
            handles,
        }
    }

    pub fn new_sequence(&mut self) -> SequenceId {
        self.sequences += 1;
        SequenceId(self.sequences - 1)
    }

    /// For the kernels that one in `parent` launches, in its stream with this number. `None` once
    /// there are so many that vector clocks would grow too long.
    pub fn child_sequence(&mut self, parent: SequenceId, stream: usize) -> Option<SequenceId> {
        if let Some(&known) = self.child_sequences.get(&(parent, stream)) {
            return Some(known);
        }
        if stream >= MAX_CHILD_STREAMS || self.child_sequences.len() == MAX_CHILD_SEQUENCES {
            return None;
        }
        let sequence = self.new_sequence();
        self.child_sequences.insert((parent, stream), sequence);
        Some(sequence)
    }

    fn insert(&mut self, device: usize, stream_number: u32, flags: u32, priority: i32) -> StreamId {
        let sequence = self.new_sequence();
        let placement =
            Placement { device, sequence, stream_number, is_in_graph: false, is_child: false };
        let stream =
            Stream { placement, flags, priority, capture: None, end: Timestamp::default() };
        let id = StreamId(StreamHandle(self.handles.next()));
        self.streams.insert(id, stream);
        id
    }

    pub fn create(&mut self, device: usize, flags: u32, priority: i32) -> StreamId {
        self.last_number += 1;
        self.insert(device, self.last_number, flags, priority.clamp(HIGHEST_PRIORITY, 0))
    }

    /// A stream that exists only to put one node in a graph, and is not numbered.
    pub fn create_for_node(&mut self, device: usize, capture: Capture) -> StreamId {
        let stream = self.insert(device, u32::MAX, NON_BLOCKING, 0);
        self[stream].capture = Some(capture);
        stream
    }

    pub fn destroy(&mut self, handle: StreamHandle) -> CallResult {
        let id = StreamId(handle);
        self.defaults.retain(|_, default| *default != id);
        self.streams.remove(&id).map(drop).ok_or_else(unknown)
    }

    pub fn reset(&mut self, device: usize) {
        self.streams.retain(|_, stream| stream.placement.device != device);
        self.defaults.retain(|&(owner, _), _| owner != device);
        self.ends[device] = DeviceEnds::default();
    }

    /// The stream that a handle means to `thread`. A default stream is made on first use.
    pub fn resolve(
        &mut self,
        handle: StreamHandle,
        device: usize,
        thread: ThreadId,
    ) -> CallResult<StreamId> {
        let owner = match handle {
            StreamHandle::DEFAULT | StreamHandle::LEGACY => None,
            StreamHandle::PER_THREAD => Some(thread),
            _ if self.streams.contains_key(&StreamId(handle)) => return Ok(StreamId(handle)),
            _ => return Err(unknown()),
        };
        if let Some(&known) = self.defaults.get(&(device, owner)) {
            return Ok(known);
        }
        let stream = match owner {
            Some(_) => self.create(device, 0, 0),
            None => self.insert(device, 0, 0, 0),
        };
        self.defaults.insert((device, owner), stream);
        Ok(stream)
    }

    pub fn count(&self) -> usize {
        self.streams.len()
    }

    /// Whether the program has ever made a stream.
    pub fn has_other_than_default(&self) -> bool {
        self.last_number > 0
    }

    /// Whether the stream with this number waits for the legacy stream, and that for it.
    pub fn is_blocking(&self, number: u32) -> bool {
        self.streams.values().any(|it| it.placement.stream_number == number && it.is_blocking())
    }

    pub fn on_device(&self, device: usize) -> impl Iterator<Item = StreamId> {
        let streams = self.streams.iter();
        streams.filter(move |(_, stream)| stream.placement.device == device).map(|(&id, _)| id)
    }

    /// What the stream's next work has to wait for, if the host queues it at `host`.
    pub fn ready(&mut self, id: StreamId, host: &Timestamp) -> CallResult<Timestamp> {
        let stream = &self[id];
        let device = stream.placement.device;
        let mut ready = stream.end.clone();
        ready.join(host);
        if stream.is_legacy() {
            ready.join(&self.ends[device].blocking);
            self.invalidate_captures(
                |_, other| other.is_blocking() && other.placement.device == device,
                Status::StreamCaptureImplicit,
                "the default stream is used while another is being captured",
            )?;
        } else if stream.is_blocking() {
            ready.join(&self.ends[device].legacy);
        }
        Ok(ready)
    }

    /// Makes the stream's later work wait for `end`.
    pub fn advance(&mut self, id: StreamId, end: &Timestamp) {
        let stream = self.streams.get_mut(&id).expect("it was resolved");
        let ends = &mut self.ends[stream.placement.device];
        stream.end.join(end);
        ends.all.join(end);
        if stream.is_legacy() {
            ends.legacy.join(end);
        }
        if stream.is_blocking() {
            ends.blocking.join(end);
        }
    }

    /// The end of all the work that has been queued on the device.
    pub fn end_of_device(&self, device: usize) -> Timestamp {
        self.ends[device].all.clone()
    }

    pub fn end_of_all(&self) -> Nanos {
        self.ends.iter().map(|ends| ends.all.time).max().unwrap_or(0)
    }
}

/// Capturing.
impl Streams {
    /// `new_graph` makes the graph that the work will go into.
    pub fn begin_capture(
        &mut self,
        origin: StreamId,
        mode: CaptureMode,
        new_graph: impl FnOnce() -> GraphHandle,
    ) -> CallResult {
        let stream = &mut self[origin];
        let why = "the default stream cannot be captured; create a stream";
        Status::StreamCaptureUnsupported.unless(!stream.is_legacy(), why)?;
        Status::IllegalState.unless(stream.capture.is_none(), "it is being captured already")?;
        let graph = new_graph();
        stream.capture = Some(Capture { graph, dependencies: BTreeSet::new() });
        self.captures.insert(graph, OpenCapture { origin, mode, is_invalidated: false });
        Ok(())
    }

    /// Ends the capture in every stream that has joined it, and gives the first stream's part.
    pub fn end_capture(&mut self, id: StreamId) -> CallResult<Capture> {
        let capture = self[id].capture.clone();
        let capture = capture
            .ok_or_else(|| Status::IllegalState.because("the stream is not being captured"))?;
        let is_origin = self.captures.get(&capture.graph).is_some_and(|open| open.origin == id);
        Status::StreamCaptureUnmatched.unless(is_origin, "the capture began in another stream")?;
        let is_valid = self.capture_status(id) == CaptureStatus::Active;
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|own| own.graph == capture.graph);
        }
        self.captures.remove(&capture.graph);
        Status::StreamCaptureInvalidated.unless(is_valid, "an earlier call spoiled the capture")?;
        Ok(capture)
    }

    pub fn capture_status(&self, id: StreamId) -> CaptureStatus {
        let Some(capture) = &self[id].capture else { return CaptureStatus::None };
        match self.captures.get(&capture.graph) {
            Some(open) if open.is_invalidated => CaptureStatus::Invalidated,
            _ => CaptureStatus::Active,
        }
    }

    /// The stream waits for an event that was recorded in a capture.
    pub fn join_capture(&mut self, id: StreamId, other: Capture) -> CallResult {
        let why = "the event was recorded in a capture that has ended";
        Status::InvalidValue.unless(self.captures.contains_key(&other.graph), why)?;
        let stream = &mut self[id];
        let why = "the default stream cannot join a capture";
        Status::StreamCaptureImplicit.unless(!stream.is_legacy(), why)?;
        let own = stream.capture.get_or_insert_with(|| other.clone());
        let why = "they are in different captures";
        Status::StreamCaptureMerge.unless(own.graph == other.graph, why)?;
        own.dependencies.extend(other.dependencies);
        Ok(())
    }

    /// Fails if the stream is being captured, and that capture is then lost.
    pub fn forbid_capture_of(&mut self, id: StreamId, status: Status, why: &str) -> CallResult {
        self.invalidate_captures(|other, _| other == id, status, why)
    }

    /// For a call that waits for the whole device, or may, from a thread in this mode.
    pub fn forbid_any_capture(&mut self, mode: CaptureMode) -> CallResult {
        if mode == CaptureMode::RELAXED {
            return Ok(());
        }
        let strict = self.captures.values().filter(|open| open.mode != CaptureMode::RELAXED);
        let origins: Vec<_> = strict.map(|open| open.origin).collect();
        self.invalidate_captures(
            |id, _| origins.contains(&id),
            Status::StreamCaptureUnsupported,
            "it cannot be called while a stream is being captured",
        )
    }

    /// Fails if an affected stream is being captured, and that capture is then lost.
    fn invalidate_captures(
        &mut self,
        is_affected: impl Fn(StreamId, &Stream) -> bool,
        status: Status,
        why: &str,
    ) -> CallResult {
        if self.captures.is_empty() {
            return Ok(());
        }
        let mut is_allowed = true;
        for (&id, stream) in &self.streams {
            if let Some(capture) = &stream.capture
                && is_affected(id, stream)
                && let Some(open) = self.captures.get_mut(&capture.graph)
            {
                open.is_invalidated = true;
                is_allowed = false;
            }
        }
        status.unless(is_allowed, why)
    }
}

impl Index<StreamId> for Streams {
    type Output = Stream;

    fn index(&self, id: StreamId) -> &Stream {
        &self.streams[&id]
    }
}

impl IndexMut<StreamId> for Streams {
    fn index_mut(&mut self, id: StreamId) -> &mut Stream {
        self.streams.get_mut(&id).expect("it was resolved")
    }
}

fn unknown() -> CallError {
    Status::InvalidResourceHandle.because("the stream was never created, or has been destroyed")
}
