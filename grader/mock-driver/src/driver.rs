//! libcuda, as cuda.h declares it. Its calls take none of the host's time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::MutexGuard;

use warpcamp_model::Shape;

use crate::clock::{DEFAULT_STREAM, Engine};
use crate::gpu::{Gpu, gpu};
use crate::script::SCRIPT;
use crate::{Error, NAME_PREFIX, Result, image};

const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
pub const BUS_ID: &str = "0000:01:00.0";

fn context() -> Result<MutexGuard<'static, Gpu>> {
    let gpu = gpu();
    gpu.require_context()?;
    Ok(gpu)
}

fn require_device(ordinal: c_int) -> Result<()> {
    gpu().require_initialised()?;
    if ordinal == 0 { Ok(()) } else { Err(Error::InvalidDevice) }
}

/// Cuts it to fit, with its NUL.
pub unsafe fn write_text(text: &str, to: *mut c_char, capacity: usize) {
    let length = text.len().min(capacity - 1);
    unsafe {
        to.copy_from(text.as_ptr().cast(), length);
        *to.add(length) = 0;
    }
}

pub fn card_name() -> String {
    format!("{NAME_PREFIX}{}", SCRIPT.card().name)
}

pub unsafe fn launch(
    function: usize,
    shape: Shape,
    stream: usize,
    arguments: *const *const u8,
    is_cooperative: bool,
) -> Result<()> {
    let mut gpu = context()?;
    let work = unsafe { gpu.prepare(function, shape, arguments, is_cooperative) }?;
    gpu.launch(&work, stream);
    Ok(())
}

calls! {
    cuInit(_flags: u32) { gpu().initialise()? }
    // NVRTC asks for one of the driver's private tables, and does without its cache if refused.
    cuGetExportTable(_table: usize, _id: usize) { Err(Error::InvalidValue)? }
    cuDriverGetVersion(version: *mut u32) { *version = SCRIPT.cuda() }
    cuGetErrorString(_error: c_int, text: *mut *const c_char) { *text = c"a mock's error".as_ptr() }

    cuDeviceGet(device: *mut c_int, ordinal: c_int) {
        require_device(ordinal)?;
        *device = ordinal
    }
    cuDeviceGetName(name: *mut c_char, capacity: c_int, device: c_int) {
        require_device(device)?;
        write_text(&card_name(), name, capacity as usize)
    }
    cuDeviceGetPCIBusId(id: *mut c_char, capacity: c_int, device: c_int) {
        require_device(device)?;
        write_text(BUS_ID, id, capacity as usize)
    }
    cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int) {
        require_device(device)?;
        *bytes = SCRIPT.card().memory_gib << 30
    }
    cuDeviceGetAttribute(value: *mut u32, attribute: c_int, device: c_int) {
        require_device(device)?;
        *value = SCRIPT.card().attribute(attribute).ok_or(Error::InvalidValue)?
    }

    cuDevicePrimaryCtxRetain(context: *mut usize, device: c_int) {
        require_device(device)?;
        gpu().create_context()?;
        *context = 1
    }
    cuDevicePrimaryCtxRelease_v2(device: c_int) { require_device(device)? }
    cuCtxSetCurrent(_context: usize) { gpu().require_initialised()? }
    cuCtxGetCurrent(context: *mut usize) { *context = gpu().has_context().into() }
    cuCtxSynchronize() { context()?.clock.wait_for(DEFAULT_STREAM) }

    cuMemAlloc_v2(address: *mut u64, bytes: usize) { *address = context()?.heap.allocate(bytes)? }
    cuMemFree_v2(address: u64) { context()?.heap.free(address)? }
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize) {
        context()?.upload(to, std::slice::from_raw_parts(from, bytes))?
    }
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize) {
        to.copy_from(context()?.heap.read(from, bytes)?.as_ptr(), bytes)
    }
    cuMemsetD32Async(to: u64, word: u32, count: usize, stream: usize) {
        let mut gpu = context()?;
        gpu.heap.fill(to, word, count)?;
        gpu.clock.queue(stream, Engine::Kernels, SCRIPT.card().seconds_to_move(4 * count))
    }
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: usize) {
        let mut gpu = context()?;
        gpu.heap.copy(to, from, bytes)?;
        gpu.clock.queue(stream, Engine::Kernels, SCRIPT.card().seconds_to_move(2 * bytes))
    }

    cuEventCreate(event: *mut usize, _flags: u32) { *event = context()?.clock.create_event() }
    cuEventDestroy_v2(_event: usize) { drop(context()?) }
    cuEventRecord(event: usize, stream: usize) { context()?.clock.record(event, stream) }
    cuEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize) {
        *milliseconds = context()?.clock.elapsed_milliseconds(start, end)?
    }

    cuModuleLoadData(module: *mut usize, data: *const u8) {
        *module = context()?.load(image::bytes_at(data))?
    }
    cuModuleUnload(_module: usize) { drop(context()?) }
    cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) {
        *function = context()?.function(module, &CStr::from_ptr(name).to_string_lossy())?
    }
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: usize, name: *const c_char) {
        (*address, *bytes) = context()?.variable(module, &CStr::from_ptr(name).to_string_lossy())?
    }
    cuFuncSetAttribute(function: usize, attribute: c_int, value: u32) {
        assert_eq!(attribute, MAX_DYNAMIC_SHARED_SIZE_BYTES);
        context()?.allow_shared_bytes(function, value)?
    }
    cuLaunchKernel(
        function: usize, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, shared_bytes: u32,
        stream: usize, arguments: *const *const u8, _extra: *const c_void
    ) {
        let shape = Shape { grid: [gx, gy, gz], block: [x, y, z], shared_bytes, cluster: None };
        launch(function, shape, stream, arguments, false)?
    }
    cuLaunchCooperativeKernel(
        function: usize, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, shared_bytes: u32,
        stream: usize, arguments: *const *const u8
    ) {
        let shape = Shape { grid: [gx, gy, gz], block: [x, y, z], shared_bytes, cluster: None };
        launch(function, shape, stream, arguments, true)?
    }
}
