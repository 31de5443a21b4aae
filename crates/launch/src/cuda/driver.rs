//! The few driver calls that the worker makes, on the default stream of the primary context.

use std::ffi::{CStr, CString, c_void};
use std::ptr;

use cudarc::driver::sys::{
    self, CUdevice_attribute as Attribute, CUevent_flags, CUfunction_attribute,
};
use cudarc::driver::{DriverError, result};
use warpcamp_model::{PORTABLE_CLUSTER, Seconds, Shape};

use super::protocol::Refusal;
use super::{Attributes, CardError};

const STREAM: sys::CUstream = ptr::null_mut();

pub type Result<T> = std::result::Result<T, Refusal>;

impl From<DriverError> for Refusal {
    fn from(error: DriverError) -> Self {
        let text = error.error_string().map_or("unknown error".into(), CStr::to_string_lossy);
        let message = format!("{text} ({:?})", error.0);
        CardError::Driver { code: error.0 as u32, message }.into()
    }
}

pub struct Device(sys::CUdevice);

impl Device {
    pub fn find(ordinal: u32) -> Result<Self> {
        // SAFETY: it only tries to load the driver's library.
        if !unsafe { sys::is_culib_present() } {
            return Err(CardError::NoDriver.into());
        }
        result::init()?;
        Ok(Self(result::device::get(ordinal as i32)?))
    }

    pub fn bus_id(&self) -> Option<String> {
        let mut text = [0u8; 32];
        // SAFETY: the buffer is longer than the length that is given.
        unsafe { sys::cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), 31, self.0).result().ok()? };
        Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into())
    }

    pub fn attributes(&self) -> Result<Attributes> {
        let get = |attribute| {
            // SAFETY: the device came from the driver.
            unsafe { result::device::get_attribute(self.0, attribute) }.map(|value| value as u32)
        };
        let mut driver = 0;
        // SAFETY: as above, and the pointer is to a local.
        let memory_bytes = unsafe {
            sys::cuDriverGetVersion(&mut driver).result()?;
            result::device::total_mem(self.0)? as u64
        };
        let memory_khz = get(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bus_bits = get(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        Ok(Attributes {
            name: result::device::get_name(self.0)?,
            driver: driver as u32,
            sm: 10 * get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            sms: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            clock_khz: get(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            memory_bytes,
            peak_bytes_per_second: 2e3 * f64::from(memory_khz) * f64::from(bus_bits / 8),
            l2_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            threads_per_sm: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            blocks_per_sm: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            shared_bytes_per_sm: get(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
        })
    }

    /// Makes its primary context this thread's, until the process ends.
    pub fn make_current(&self) -> Result<()> {
        // SAFETY: the device came from the driver, and the context is never released.
        unsafe { Ok(result::ctx::set_current(result::primary_ctx::retain(self.0)?)?) }
    }
}

pub struct Allocation {
    pub address: sys::CUdeviceptr,
    words: usize,
}

impl Allocation {
    pub fn new(words: usize) -> Result<Self> {
        // SAFETY: the memory is only ever copied to and from as plain words.
        Ok(Self { address: unsafe { result::malloc_sync(4 * words.max(1))? }, words })
    }

    pub fn upload(&self, words: &[u32]) -> Result<()> {
        // SAFETY: no more than the allocation holds is copied.
        unsafe { result::memcpy_htod_sync(self.address, &words[..self.words]) }
            .map_err(Refusal::from)
    }

    pub fn download(&self) -> Result<Vec<u32>> {
        let mut words = vec![0; self.words];
        // SAFETY: both sides have this many words.
        unsafe { result::memcpy_dtoh_sync(&mut words, self.address)? };
        Ok(words)
    }

    pub fn fill(&self, word: u32) -> Result<()> {
        // SAFETY: the allocation has this many words.
        unsafe { sys::cuMemsetD32Async(self.address, word, self.words, STREAM).result() }
            .map_err(Refusal::from)
    }

    pub fn copy_from(&self, other: &Self) -> Result<()> {
        // SAFETY: both have at least this many words.
        unsafe {
            result::memcpy_dtod_async(
                self.address,
                other.address,
                4 * self.words.min(other.words),
                STREAM,
            )
        }
        .map_err(Refusal::from)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it is freed once. This fails only after a fault, when the worker is ended anyway.
        let _ = unsafe { result::free_sync(self.address) };
    }
}

pub struct Module(sys::CUmodule);

/// A kernel of a module that outlives it.
pub struct Function<'a>(sys::CUfunction, Shape, std::marker::PhantomData<&'a Module>);

impl Module {
    pub fn load(cubin: &[u8]) -> Result<Self> {
        // SAFETY: NVRTC made this image, and the driver copies it.
        Ok(Self(unsafe { result::module::load_data(cubin.as_ptr().cast())? }))
    }

    /// Copies to the start of one of its variables.
    pub fn upload(&self, name: &str, words: &[u32]) -> Result<()> {
        let (name, mut address, mut bytes) = (CString::new(name).unwrap_or_default(), 0, 0);
        // SAFETY: the module is loaded, and no more than the variable holds is copied.
        unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.0, name.as_ptr()).result()?;
            Ok(result::memcpy_htod_sync(address, &words[..words.len().min(bytes / 4)])?)
        }
    }

    pub fn function(&self, name: &str, shape: Shape) -> Result<Function<'_>> {
        const LIMIT: CUfunction_attribute =
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        const LARGE_CLUSTERS: CUfunction_attribute =
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
        // SAFETY: the module is loaded, and the function is the module's.
        unsafe {
            let function =
                result::module::get_function(self.0, CString::new(name).unwrap_or_default())?;
            // More than 48 KiB has to be asked for, and asking for less does no harm.
            result::function::set_function_attribute(function, LIMIT, shape.shared_bytes as i32)?;
            if shape.blocks_per_cluster() > PORTABLE_CLUSTER {
                result::function::set_function_attribute(function, LARGE_CLUSTERS, 1)?;
            }
            Ok(Function(function, shape, std::marker::PhantomData))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: it is unloaded once, after its functions' last use.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

impl Function<'_> {
    /// The emulator has checked that the arguments' number and sizes are the kernel's.
    pub fn launch(&self, args: &mut [Vec<u8>], is_cooperative: bool) -> Result<()> {
        let mut pointers: Vec<*mut c_void> =
            args.iter_mut().map(|arg| arg.as_mut_ptr().cast()).collect();
        let Shape { grid, block, shared_bytes, cluster } = self.1;
        if let Some(cluster) = cluster {
            return self.launch_in_clusters(cluster, is_cooperative, &mut pointers);
        }
        let launch =
            if is_cooperative { result::launch_cooperative_kernel } else { result::launch_kernel };
        // SAFETY: the arguments outlive the call. What the kernel does can harm only this process.
        unsafe { launch(self.0, grid.into(), block.into(), shared_bytes, STREAM, &mut pointers) }
            .map_err(Refusal::from)
    }

    fn launch_in_clusters(
        &self,
        [x, y, z]: [u32; 3],
        is_cooperative: bool,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        use sys::CUlaunchAttributeID as Id;
        let Shape { grid, block, shared_bytes, .. } = self.1;
        // SAFETY: zeros are a valid attribute, and all that the configuration points to outlives the call.
        unsafe {
            let mut attributes: [sys::CUlaunchAttribute; 2] = std::mem::zeroed();
            attributes[0].id = Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            attributes[0].value.clusterDim.x = x;
            attributes[0].value.clusterDim.y = y;
            attributes[0].value.clusterDim.z = z;
            attributes[1].id = Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attributes[1].value.cooperative = is_cooperative.into();
            let config = sys::CUlaunchConfig {
                gridDimX: grid[0],
                gridDimY: grid[1],
                gridDimZ: grid[2],
                blockDimX: block[0],
                blockDimY: block[1],
                blockDimZ: block[2],
                sharedMemBytes: shared_bytes,
                hStream: STREAM,
                attrs: attributes.as_mut_ptr(),
                numAttrs: attributes.len() as u32,
            };
            Ok(sys::cuLaunchKernelEx(&config, self.0, arguments.as_mut_ptr(), ptr::null_mut())
                .result()?)
        }
    }
}

pub struct Event(sys::CUevent);

impl Event {
    pub fn new() -> Result<Self> {
        Ok(Self(result::event::create(CUevent_flags::CU_EVENT_DEFAULT)?))
    }

    pub fn record(&self) -> Result<()> {
        // SAFETY: the event is live.
        Ok(unsafe { result::event::record(self.0, STREAM) }?)
    }

    /// Both must have happened.
    pub fn time_since(&self, earlier: &Self) -> Result<Seconds> {
        // SAFETY: both events are live.
        let milliseconds = unsafe { result::event::elapsed(earlier.0, self.0)? };
        Ok(Seconds(f64::from(milliseconds) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once.
        let _ = unsafe { result::event::destroy(self.0) };
    }
}

pub fn synchronize() -> Result<()> {
    Ok(result::ctx::synchronize()?)
}
