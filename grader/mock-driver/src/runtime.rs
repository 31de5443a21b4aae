//! libcudart, as far as the course's programs for one GPU use it. The real one cannot stand on a
//! mock, since it reaches the driver through private tables.
//!
//! Each call takes some of the host's virtual time, which `std::chrono::steady_clock` reads.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{LazyLock, Mutex, MutexGuard};

use bytemuck::Zeroable;
use warpcamp_emulator::Texture;
use warpcamp_model::Shape;

use crate::clock::{DEFAULT_STREAM, Engine};
use crate::driver::{BUS_ID, write_text};
use crate::gpu::{Gpu, Work, gpu};
use crate::{Error, Result, image};

/// In seconds: round figures, of the size that real ones have.
const CALL: f64 = 1e-6;
const LAUNCH: f64 = 5e-6;
const LAZY_LOADING: f64 = 1e-3;
const PINNED_BYTES_PER_SECOND: f64 = 25e9;
const PAGEABLE_BYTES_PER_SECOND: f64 = 6e9;

const STREAM_LEGACY: usize = 1;
const FIRST_STREAM: usize = 3;
const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;
const FLOAT_CHANNELS: u32 = 2;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3([u32; 3]);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChannelFormat([c_int; 5]);

/// The start of `cudaTextureDesc`.
#[repr(C)]
pub struct Sampling {
    address_modes: [u32; 3],
    filter_mode: u32,
}

#[derive(Default)]
struct Runtime {
    /// By the address of its stub on the host: a kernel's fatbin, and its name.
    registered: HashMap<usize, (usize, String)>,
    modules: HashMap<usize, usize>,
    functions: HashMap<usize, usize>,
    configurations: Vec<(Shape, usize)>,
    last_error: Option<Error>,
    pinned: HashMap<usize, Vec<u8>>,
    streams: HashSet<usize>,
    streams_created: usize,
    /// The stream that is being captured, with its launches so far.
    capture: Option<(usize, Vec<Work>)>,
    graphs: Vec<Vec<Work>>,
    /// By address: the width and the height.
    arrays: HashMap<u64, [u32; 2]>,
}

fn runtime() -> MutexGuard<'static, Runtime> {
    static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(Mutex::default);
    RUNTIME.lock().unwrap()
}

/// Starts the driver if need be, charges the host for the call, and keeps its error for later.
fn call<T>(seconds: f64, work: impl FnOnce(&mut Runtime, &mut Gpu) -> Result<T>) -> Result<T> {
    let mut runtime = runtime();
    let mut gpu = gpu();
    gpu.clock.enter();
    gpu.clock.host += seconds;
    let result = runtime.start(&mut gpu).and_then(|()| work(&mut runtime, &mut gpu));
    runtime.last_error = result.as_ref().err().copied().or(runtime.last_error);
    gpu.clock.leave();
    result
}

fn queue_of(stream: usize) -> usize {
    if stream == STREAM_LEGACY { DEFAULT_STREAM } else { stream }
}

impl Runtime {
    fn start(&mut self, gpu: &mut Gpu) -> Result<()> {
        if !gpu.has_context() {
            gpu.initialise()?;
            gpu.create_context()?;
            // The Programming Guide: otherwise each kernel is loaded when it is first used.
            if std::env::var("CUDA_MODULE_LOADING").is_ok_and(|mode| mode == "EAGER") {
                for stub in Vec::from_iter(self.registered.keys().copied()) {
                    self.function(gpu, stub)?;
                }
            }
        }
        gpu.require_context()
    }

    fn function(&mut self, gpu: &mut Gpu, stub: usize) -> Result<usize> {
        if let Some(&function) = self.functions.get(&stub) {
            return Ok(function);
        }
        let (fatbin, name) = &self.registered[&stub];
        if !self.modules.contains_key(fatbin) {
            let cubin = unsafe { image::cubin_in_fatbin(*fatbin as *const u8) }?;
            self.modules.insert(*fatbin, gpu.load(cubin)?);
        }
        let function = gpu.function(self.modules[fatbin], name)?;
        gpu.clock.host += LAZY_LOADING;
        self.functions.insert(stub, function);
        Ok(function)
    }

    fn is_pinned(&self, address: usize) -> bool {
        self.pinned.iter().any(|(&start, bytes)| (start..start + bytes.len()).contains(&address))
    }
}

unsafe fn launch(
    stub: usize,
    shape: Shape,
    arguments: *const *const u8,
    stream: usize,
) -> Result<()> {
    call(LAUNCH, |runtime, gpu| {
        let function = runtime.function(gpu, stub)?;
        let work = unsafe { gpu.prepare(function, shape, arguments, false) }?;
        match &mut runtime.capture {
            Some((captured, launches)) if *captured == stream => launches.push(work),
            _ => gpu.launch(&work, queue_of(stream)),
        }
        Ok(())
    })
}

/// With no stream, or with pageable memory, the host waits for it.
unsafe fn copy(
    to: usize,
    from: usize,
    bytes: usize,
    kind: c_int,
    stream: Option<usize>,
) -> Result<()> {
    call(LAUNCH, |runtime, gpu| {
        let (engine, on_host) = match kind {
            HOST_TO_DEVICE => {
                gpu.heap
                    .write(to as u64, unsafe { std::slice::from_raw_parts(from as _, bytes) })?;
                (Engine::ToGpu, from)
            }
            DEVICE_TO_HOST => {
                unsafe {
                    (to as *mut u8).copy_from(gpu.heap.read(from as u64, bytes)?.as_ptr(), bytes)
                };
                (Engine::ToHost, to)
            }
            _ => return Err(Error::InvalidValue),
        };
        let is_pinned = runtime.is_pinned(on_host);
        let rate = if is_pinned { PINNED_BYTES_PER_SECOND } else { PAGEABLE_BYTES_PER_SECOND };
        let queue = stream.map_or(DEFAULT_STREAM, queue_of);
        gpu.clock.queue(queue, engine, bytes as f64 / rate);
        if stream.is_none() || !is_pinned {
            gpu.clock.wait_for(queue);
        }
        Ok(())
    })
}

/// For a call that only uses the clock.
fn timing<T>(work: impl FnOnce(&mut crate::clock::Clock) -> T) -> Result<T> {
    call(CALL, |_, gpu| Ok(work(&mut gpu.clock)))
}

/// `std::chrono::steady_clock::now`, in nanoseconds.
#[unsafe(export_name = "_ZNSt6chrono3_V212steady_clock3nowEv")]
pub extern "C" fn steady_clock_now() -> i64 {
    let clock = &mut gpu().clock;
    clock.enter();
    clock.leave();
    (1e9 * clock.host) as i64
}

/// The wrapper holds a magic number and a version, and then the fatbin's address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cudaRegisterFatBinary(wrapper: *const [usize; 2]) -> usize {
    unsafe { (*wrapper)[1] }
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetErrorName(error: u32) -> *const c_char {
    CString::new(format!("a mock's error {error}")).unwrap().into_raw()
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaCreateChannelDesc(
    x: c_int,
    y: c_int,
    z: c_int,
    w: c_int,
    kind: c_int,
) -> ChannelFormat {
    ChannelFormat([x, y, z, w, kind])
}

calls! {
    __cudaRegisterFatBinaryEnd(_fatbin: usize) {}
    __cudaUnregisterFatBinary(_fatbin: usize) {}
    __cudaRegisterFunction(fatbin: usize, stub: usize, _symbol: usize, name: *const c_char) {
        runtime().registered.insert(stub, (fatbin, CStr::from_ptr(name).to_string_lossy().into()));
    }
    __cudaGetKernel(kernel: *mut usize, stub: usize) { *kernel = stub }
    __cudaPushCallConfiguration(grid: Dim3, block: Dim3, shared_bytes: usize, stream: usize) {
        let shape = Shape { grid: grid.0, block: block.0, shared_bytes: shared_bytes as u32, cluster: None };
        runtime().configurations.push((shape, stream))
    }
    __cudaPopCallConfiguration(grid: *mut Dim3, block: *mut Dim3, shared: *mut usize, on: *mut usize) {
        let (shape, stream) = runtime().configurations.pop().unwrap();
        *grid = Dim3(shape.grid);
        *block = Dim3(shape.block);
        *shared = shape.shared_bytes as usize;
        *on = stream
    }
    __cudaLaunchKernel(
        stub: usize, grid: Dim3, block: Dim3, arguments: *const *const u8, shared: usize, stream: usize
    ) {
        let shape = Shape { grid: grid.0, block: block.0, shared_bytes: shared as u32, cluster: None };
        launch(stub, shape, arguments, stream)?
    }
    cudaLaunchKernel(
        stub: usize, grid: Dim3, block: Dim3, arguments: *const *const u8, shared: usize, stream: usize
    ) {
        let shape = Shape { grid: grid.0, block: block.0, shared_bytes: shared as u32, cluster: None };
        launch(stub, shape, arguments, stream)?
    }

    cudaGetLastError() { runtime().last_error.take().map_or(Ok(()), Err)? }
    cudaPeekAtLastError() { runtime().last_error.map_or(Ok(()), Err)? }
    cudaGetDevice(device: *mut c_int) { *device = 0 }
    cudaDeviceGetPCIBusId(id: *mut c_char, capacity: c_int, _device: c_int) {
        write_text(BUS_ID, id, capacity as usize)
    }
    cudaDeviceSynchronize() { timing(|clock| clock.wait_for(DEFAULT_STREAM))? }

    cudaMalloc(address: *mut u64, bytes: usize) {
        *address = call(LAUNCH, |_, gpu| gpu.heap.allocate(bytes.max(1)))?
    }
    cudaFree(address: u64) {
        call(LAUNCH, |_, gpu| {
            gpu.clock.wait_for(DEFAULT_STREAM);
            if address == 0 { Ok(()) } else { gpu.heap.free(address) }
        })?
    }
    cudaMallocHost(address: *mut usize, bytes: usize) {
        *address = call(LAUNCH, |runtime, _| {
            let mut memory = vec![0xcd; bytes];
            let start = memory.as_mut_ptr() as usize;
            runtime.pinned.insert(start, memory);
            Ok(start)
        })?
    }
    cudaHostAlloc(address: *mut usize, bytes: usize, _flags: u32) {
        assert_eq!(cudaMallocHost(address, bytes), 0)
    }
    cudaFreeHost(address: usize) {
        call(LAUNCH, |runtime, _| runtime.pinned.remove(&address).ok_or(Error::InvalidValue))?;
    }
    cudaMemcpy(to: usize, from: usize, bytes: usize, kind: c_int) { copy(to, from, bytes, kind, None)? }
    cudaMemcpyAsync(to: usize, from: usize, bytes: usize, kind: c_int, stream: usize) {
        copy(to, from, bytes, kind, Some(stream))?
    }

    cudaStreamCreate(stream: *mut usize) {
        *stream = call(CALL, |runtime, _| {
            runtime.streams_created += 1;
            runtime.streams.insert(FIRST_STREAM + runtime.streams_created);
            Ok(FIRST_STREAM + runtime.streams_created)
        })?
    }
    cudaStreamDestroy(stream: usize) {
        call(CALL, |runtime, _| runtime.streams.take(&stream).ok_or(Error::InvalidHandle))?;
    }
    cudaStreamSynchronize(stream: usize) { timing(|clock| clock.wait_for(queue_of(stream)))? }
    cudaStreamQuery(stream: usize) {
        call(CALL, |runtime, gpu| match &runtime.capture {
            Some(_) => Err(Error::CaptureUnsupported),
            None if gpu.clock.is_done(queue_of(stream)) => Ok(()),
            None => Err(Error::NotReady),
        })?
    }

    cudaEventCreate(event: *mut usize) { *event = timing(|clock| clock.create_event())? }
    cudaEventRecord(event: usize, stream: usize) {
        timing(|clock| clock.record(event, queue_of(stream)))?
    }
    cudaEventSynchronize(event: usize) { timing(|clock| clock.wait_for_event(event))? }
    cudaEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize) {
        *milliseconds = call(CALL, |_, gpu| gpu.clock.elapsed_milliseconds(start, end))?
    }

    cudaStreamBeginCapture(stream: usize, _mode: c_int) {
        runtime().capture = Some((stream, Vec::new()))
    }
    cudaStreamIsCapturing(stream: usize, status: *mut c_int) {
        *status = runtime().capture.as_ref().is_some_and(|(captured, _)| *captured == stream).into()
    }
    cudaStreamEndCapture(_stream: usize, graph: *mut usize) {
        let mut runtime = runtime();
        let (_, launches) = runtime.capture.take().ok_or(Error::InvalidValue)?;
        runtime.graphs.push(launches);
        *graph = runtime.graphs.len()
    }
    cudaGraphInstantiate(executable: *mut usize, graph: usize, _flags: u64) { *executable = graph }
    cudaGraphLaunch(graph: usize, stream: usize) {
        call(LAUNCH, |runtime, gpu| {
            runtime.graphs[graph - 1].iter().for_each(|work| gpu.launch(work, queue_of(stream)));
            Ok(())
        })?
    }
    cudaGraphExecDestroy(_executable: usize) {}
    cudaGraphDestroy(_graph: usize) {}

    // Only arrays of one float a texel.
    cudaMallocArray(array: *mut u64, _format: usize, width: usize, height: usize, _flags: u32) {
        *array = call(LAUNCH, |runtime, gpu| {
            let address = gpu.heap.allocate(4 * width * height)?;
            runtime.arrays.insert(address, [width as u32, height as u32]);
            Ok(address)
        })?
    }
    cudaMemcpy2DToArray(
        array: usize, _x: usize, _y: usize, from: usize, pitch: usize, width: usize, height: usize,
        kind: c_int
    ) {
        assert_eq!(pitch, width);
        copy(array, from, width * height, kind, None)?
    }
    cudaFreeArray(array: u64) { call(LAUNCH, |_, gpu| gpu.heap.free(array))? }
    // `cudaResourceDesc` starts with its type, and then has the array.
    cudaCreateTextureObject(object: *mut u64, resource: *const [u64; 2], sampling: *const Sampling) {
        *object = call(LAUNCH, |runtime, gpu| {
            let address = (*resource)[1];
            let [width, height] = runtime.arrays[&address];
            let texture = Texture {
                address,
                size: [width, height, 1],
                pitch: 4 * width,
                channels: 1,
                channel_bytes: 4,
                kind: FLOAT_CHANNELS,
                address_modes: (*sampling).address_modes,
                filters: (*sampling).filter_mode,
                ..Texture::zeroed()
            };
            let object = gpu.heap.allocate(size_of::<Texture>())?;
            gpu.heap.write(object, bytemuck::bytes_of(&texture)).map(|()| object)
        })?
    }
    cudaDestroyTextureObject(object: u64) { call(CALL, |_, gpu| gpu.heap.free(object))? }
}
