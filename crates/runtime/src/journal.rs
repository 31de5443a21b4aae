//! A call of one of the user's host functions on the caller's buffers, and all that it asks of the
//! GPU. The runtime only keeps the record; the caller judges it.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHasher;
use warpcamp_diagnostics::Location;
use warpcamp_emulator::{DevicePtr, Fuel, Touch, Usage};
use warpcamp_launch::{
    Arg, Argument, Call, DeviceCode, Failure, Function, HostBuffer, Launch, Output, Profile, Role,
};
use warpcamp_model::{Seconds, Shape};

use crate::findings::Site;
use crate::state::heap::Heap;
use crate::state::layout::extent_of;
use crate::work::copies::{Memcpy, Memset};
use crate::work::kernels::QueuedLaunch;
use crate::work::{Effect, Work};

/// What to call the function with.
#[derive(Clone)]
pub struct Invocation {
    pub buffers: Vec<HostBuffer>,
    pub args: Vec<Arg>,
    /// The user's kernels are launched in this shape, whatever they ask for.
    pub shape: Option<Shape>,
    /// Only that shape's grid, for a compiler that sets the threads of a block itself.
    pub keeps_block: bool,
    /// Otherwise the kernels' times mean nothing, and code that it loads is not disassembled.
    pub is_timed: bool,
    /// No kernel runs, so the journal has only the requests. The program is stopped if it could
    /// notice that.
    pub is_dry: bool,
}

pub struct Journal {
    /// Whether the program got as far as asking for its arguments.
    pub has_started: bool,
    pub operations: Vec<Operation>,
    /// The sizes of the program's own buffers that the operations use. They are numbered after the
    /// invocation's.
    pub allocations: Vec<u64>,
    /// Once the program has ended.
    pub outputs: Vec<Output>,
    /// The GPU's time on anything but computing.
    pub transfers: Seconds,
    pub fuel: Fuel,
    /// A breach of the invocation's terms, which no finding of the runtime's would name.
    pub failure: Option<Failure>,
    pub(crate) invocation: Arc<Invocation>,
    /// The address of each buffer, by its number.
    addresses: Vec<u64>,
    /// The allocations that were written before the call. How is not in the journal.
    older: Vec<u64>,
    /// The memory that host and GPU share, as the last operation left it.
    shared: HashMap<u64, Vec<u32>>,
}

pub enum Operation {
    Launch(Box<LaunchRecord>),
    /// A pointer is `None` unless it is to one run of bytes, in a buffer on the GPU.
    Fill {
        to: Option<Pointer>,
        bytes: u64,
        pattern: u32,
    },
    Copy {
        to: Option<Pointer>,
        from: Option<Pointer>,
        bytes: u64,
    },
    /// The host's data reach the GPU: by a copy, or in memory that they share.
    Upload(Transfer),
    /// The GPU's data come within the host's reach: the same, or by being printed.
    Download(Transfer),
    /// A routine of one of NVIDIA's libraries.
    Library {
        name: Arc<str>,
        call: HostCall,
    },
}

#[derive(Clone, Copy, Hash)]
pub struct Pointer {
    pub buffer: usize,
    pub offset: u64,
}

/// Where in the host's code an operation was asked for.
pub struct HostCall {
    site: Site,
    /// It is looked up only for downloads and for libraries' work.
    pub location: Option<Location>,
}

pub struct LaunchRecord {
    /// The module that its kernel is in.
    pub code: Arc<DeviceCode>,
    pub function: Arc<Function>,
    pub reads_memory: bool,
    /// `None` in a dry run.
    pub profile: Option<Arc<Profile>>,
    /// The same launch on the numbered buffers, if it needs nothing else.
    pub repeatable: Option<Call>,
    /// The words of its arguments, but for pointers.
    pub scalars: Vec<u32>,
    pub call: HostCall,
    digest: u64,
}

pub struct Transfer {
    /// On the GPU's side. `None` for what a kernel printed.
    pub address: Option<u64>,
    pub bytes: u64,
    /// The first few.
    pub words: Vec<u32>,
    pub call: HostCall,
    digest: u64,
}

fn digest_of(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

fn words_of(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(4).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | byte as u32))
}

impl Operation {
    /// Equal for equal requests. `None` for a download, which changes nothing on the GPU.
    pub fn digest(&self) -> Option<u64> {
        match self {
            Self::Launch(launch) => Some(launch.digest),
            Self::Fill { to, bytes, pattern } => Some(digest_of((to, bytes, pattern))),
            Self::Copy { to, from, bytes } => Some(digest_of((to, from, bytes))),
            Self::Upload(transfer) => Some(transfer.digest),
            Self::Library { name, .. } => Some(digest_of(name)),
            Self::Download(_) => None,
        }
    }
}

impl HostCall {
    fn at(site: Site) -> Self {
        Self { site, location: None }
    }
}

impl Transfer {
    pub const KEPT_WORDS: usize = 64;

    fn new(address: u64, contents: &[u8], site: Site) -> Self {
        Self {
            address: Some(address),
            bytes: contents.len() as u64,
            words: words_of(contents).take(Self::KEPT_WORDS).collect(),
            call: HostCall::at(site),
            digest: digest_of((address, contents)),
        }
    }

    /// Of all from the first byte that was touched to the last.
    fn of_touch(touch: &Touch, heap: &Heap, site: Site) -> Self {
        let Range { start, end } = extent_of(touch);
        let contents = heap.buffers.read(DevicePtr(start), (end - start) as usize);
        Self::new(start, contents.unwrap_or_default(), site)
    }
}

impl Journal {
    pub(crate) fn new(invocation: Arc<Invocation>) -> Self {
        Self {
            has_started: false,
            operations: Vec::new(),
            allocations: Vec::new(),
            outputs: Vec::new(),
            transfers: Seconds(0.0),
            fuel: 0,
            failure: None,
            invocation,
            addresses: Vec::new(),
            older: Vec::new(),
            shared: HashMap::new(),
        }
    }

    pub fn launches(&self) -> impl Iterator<Item = &LaunchRecord> {
        self.operations.iter().filter_map(|operation| match operation {
            Operation::Launch(launch) => Some(&**launch),
            _ => None,
        })
    }

    /// One for each launch that ran.
    pub fn profiles(&self) -> Vec<Profile> {
        self.launches().filter_map(|launch| launch.profile.as_deref().cloned()).collect()
    }

    /// Puts the invocation's buffers on the GPU, and gives one word for each argument. `variable`
    /// finds one of the program's `__constant__` arrays.
    pub(crate) fn start(
        &mut self,
        heap: &mut Heap,
        variable: impl Fn(&str) -> Option<DevicePtr>,
    ) -> Result<Vec<u64>, Failure> {
        // The program has had no data so far, so what it did is no part of the function's work.
        self.operations.clear();
        self.transfers = Seconds(0.0);
        self.older = heap.allocation_starts().filter(|&start| heap.version(start) > 0).collect();
        for buffer in &self.invocation.buffers {
            let address = match buffer.role {
                Role::Constant => {
                    buffer.copy_to_variable(variable(&buffer.name), &mut heap.buffers)?
                }
                _ => heap.buffers.allocate(buffer.emulated()),
            };
            self.addresses.push(address.0);
        }
        self.has_started = true;
        let word = |&arg: &Arg| {
            let mut bytes = Argument::from(arg).resolved(|buffer| self.addresses[buffer]);
            bytes.resize(size_of::<u64>(), 0);
            bytemuck::pod_read_unaligned::<u64>(&bytes)
        };
        Ok(self.invocation.args.iter().map(word).collect())
    }

    /// Notes what the host has changed in shared memory since the last operation.
    pub(crate) fn note_host_writes(&mut self, heap: &Heap, site: Site) {
        for (base, now) in shared_buffers(heap) {
            let before = self.shared.get(&base).map_or(&[][..], Vec::as_slice);
            // It starts as zeros.
            let is_changed = |(at, word): &(usize, &u32)| before.get(*at).unwrap_or(&0) != *word;
            let changed: Vec<u32> =
                now.iter().enumerate().filter(is_changed).map(|(_, &word)| word).collect();
            if !changed.is_empty() {
                let transfer = Transfer::new(base, bytemuck::cast_slice(&changed), site);
                self.operations.push(Operation::Upload(transfer));
            }
        }
    }

    /// Notes an operation that has taken effect.
    pub(crate) fn note(&mut self, work: &Work, effect: &Effect, heap: &Heap, site: Site) {
        let is_shared = |touch: &&Touch| heap.kind(touch.ranges[0].start).is_shared();
        // Kernels reach registered memory through a copy, which is filled just before they run.
        let is_mirror = |touch: &&Touch| {
            let base = heap.base_of(touch);
            let mut mirrors = heap.registrations().into_iter().filter_map(|it| it.mirror);
            mirrors.any(|mirror| heap.base(mirror) == base)
        };
        for touch in effect.touches.iter().filter(is_mirror) {
            if touch.usage.reads() {
                self.operations.push(Operation::Upload(Transfer::of_touch(touch, heap, site)));
            }
        }
        let operation = match work {
            Work::Launch(queued) => Some(self.launch(queued, effect, heap, site)),
            Work::Memcpy(copy) => self.copy(copy, effect, heap, site),
            Work::Memset(fill) => Some(self.fill(fill, heap)),
            _ => None,
        };
        self.operations.extend(operation);
        for touch in effect.touches.iter().filter(is_shared) {
            if touch.usage.writes() {
                self.operations.push(Operation::Download(Transfer::of_touch(touch, heap, site)));
            }
        }
        if effect.printed_bytes > 0 {
            let bytes = effect.printed_bytes as u64;
            let printed = Transfer { address: None, bytes, ..Transfer::new(0, &[], site) };
            self.operations.push(Operation::Download(printed));
        }
        self.shared = shared_buffers(heap).map(|(base, words)| (base, words.to_vec())).collect();

        // The timeline counts whole nanoseconds, and the model does not.
        let computing = effect.profile.as_ref().map_or(0.0, |it| it.prediction.seconds.0);
        let other_nanos = (effect.nanos as f64 - 1e9 * computing).floor();
        self.transfers.0 += other_nanos.max(0.0) / 1e9;
    }

    pub(crate) fn note_library(&mut self, name: Arc<str>, site: Site) {
        self.operations.push(Operation::Library { name, call: HostCall::at(site) });
    }

    /// Whether kernels are to be left out from now on.
    pub(crate) fn is_dry(&self) -> bool {
        self.invocation.is_dry && self.has_started
    }

    /// Whether the host could tell by now that its kernels have not run.
    pub(crate) fn depends_on_results(&self, heap: &Heap) -> bool {
        matches!(self.operations.last(), Some(Operation::Download(_)))
            || shared_buffers(heap).next().is_some()
    }

    fn launch(
        &mut self,
        queued: &QueuedLaunch,
        effect: &Effect,
        heap: &Heap,
        site: Site,
    ) -> Operation {
        let Launch { function, shape, params, is_cooperative, .. } = &queued.launch;
        let kernel = &function.kernel;
        let mut is_repeatable = !kernel.fetches_textures() && !queued.function.may_have_children();
        let mut args = Vec::new();
        let mut scalars = Vec::new();
        for range in kernel.param_ranges() {
            let mut argument = Argument::plain(&params[range]);
            for (index, chunk) in argument.bytes.chunks_mut(size_of::<u64>()).enumerate() {
                let address = <[u8; 8]>::try_from(&*chunk).map_or(0, u64::from_le_bytes);
                if !is_pointer(heap, address) {
                    scalars.extend(words_of(chunk));
                } else if let Some(Pointer { buffer, offset }) = self.pointer(heap, address) {
                    chunk.copy_from_slice(&offset.to_le_bytes());
                    argument.pointers.push((index * size_of::<u64>(), buffer));
                } else {
                    is_repeatable = false;
                }
            }
            args.push(argument);
        }
        let call = Call {
            kernel: kernel.name().into(),
            shape: *shape,
            args,
            is_cooperative: *is_cooperative,
        };
        Operation::Launch(Box::new(LaunchRecord {
            code: queued.function.code.clone(),
            function: function.clone(),
            reads_memory: effect.touches.iter().any(|touch| touch.usage.reads()),
            profile: effect.profile.clone(),
            repeatable: is_repeatable.then_some(call),
            scalars,
            call: HostCall::at(site),
            digest: digest_of((kernel.name(), shape.grid, shape.block, shape.shared_bytes, params)),
        }))
    }

    /// Shared memory counts as the GPU's here. What the host does to it is noted apart.
    fn copy(
        &mut self,
        copy: &Memcpy,
        effect: &Effect,
        heap: &Heap,
        site: Site,
    ) -> Option<Operation> {
        let transfer = |usage| {
            let touch = effect.touches.iter().find(|touch| touch.usage == usage)?;
            Some(Transfer::of_touch(touch, heap, site))
        };
        let is_on_gpu = |address| heap.kind(address).is_emulated();
        match (is_on_gpu(copy.from.address), is_on_gpu(copy.to.address)) {
            (true, true) => {
                let is_linear = copy.extent.is_one_row();
                Some(Operation::Copy {
                    to: self.pointer(heap, copy.to.address).filter(|_| is_linear),
                    from: self.pointer(heap, copy.from.address),
                    bytes: copy.extent.bytes(),
                })
            }
            (true, false) => transfer(Usage::Read).map(Operation::Download),
            (false, true) => transfer(Usage::Write).map(Operation::Upload),
            (false, false) => None,
        }
    }

    fn fill(&mut self, fill: &Memset, heap: &Heap) -> Operation {
        Operation::Fill {
            to: self.pointer(heap, fill.to.address).filter(|_| fill.extent.is_one_row()),
            bytes: fill.extent.bytes(),
            pattern: fill.pattern,
        }
    }

    /// `None` unless it points into one of the invocation's buffers, or one from `cudaMalloc`.
    fn pointer(&mut self, heap: &Heap, address: u64) -> Option<Pointer> {
        let base = heap.base(address);
        if !self.has_started || self.older.contains(&base) {
            return None;
        }
        if !self.addresses.contains(&base) {
            let allocation = heap.allocation(base).filter(|it| it.kind.is_device())?;
            self.addresses.push(base);
            self.allocations.push(allocation.bytes);
        }
        let buffer = self.addresses.iter().position(|&known| known == base)?;
        let given = self.invocation.buffers.get(buffer);
        let is_variable = given.is_some_and(|given| given.role == Role::Constant);
        (!is_variable).then_some(Pointer { buffer, offset: address.wrapping_sub(base) })
    }

    /// Takes the outputs, once the program has ended.
    pub(crate) fn finish(&mut self, heap: &Heap, fuel: Fuel) {
        self.fuel = fuel;
        if !self.has_started {
            return;
        }
        let buffers = self.invocation.buffers.iter().zip(&self.addresses);
        for (index, (given, &address)) in buffers.enumerate() {
            let now = heap.buffers.buffer(DevicePtr(address)).expect("it was allocated");
            if given.role.is_output() {
                self.outputs.push(Output::of_emulated(index, given, now));
            } else if given.role == Role::Input && now.words[..] != given.contents[..] {
                self.failure.get_or_insert(Failure::InputModified(given.name.clone()));
            }
        }
    }

    /// The calls whose lines are worth looking up.
    pub(crate) fn notable_calls(&mut self) -> Vec<(Site, &mut Option<Location>)> {
        let calls = self.operations.iter_mut().filter_map(|operation| match operation {
            Operation::Download(Transfer { call, .. }) | Operation::Library { call, .. } => {
                Some(call)
            }
            Operation::Launch(launch) if !launch.function.is_users => Some(&mut launch.call),
            _ => None,
        });
        calls.map(|call| (call.site, &mut call.location)).collect()
    }
}

/// Whether it is in a buffer or near one. Buffers lie so far apart that no other value is.
fn is_pointer(heap: &Heap, address: u64) -> bool {
    const NEAR: u64 = 1 << 30;
    heap.buffers.buffer(DevicePtr(address)).is_some_and(|buffer| {
        let offset = address.wrapping_sub(heap.base(address)).wrapping_add(NEAR);
        buffer.bytes > 0 && offset <= buffer.bytes as u64 + 2 * NEAR
    })
}

fn shared_buffers(heap: &Heap) -> impl Iterator<Item = (u64, &[u32])> {
    heap.shared_allocations()
        .filter_map(|base| Some((base, &heap.buffers.buffer(DevicePtr(base))?.words[..])))
}
