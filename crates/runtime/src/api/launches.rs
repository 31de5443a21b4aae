//! Launches, the attributes of kernels, and occupancy.

use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable};
use warpcamp_model::{MAX_CLUSTER, Occupancy, Shape};

use super::prelude::*;
use crate::work::{self, Work, kernels};

/// Of `CUfunction_attribute`, whose numbers `cudaFuncAttribute` shares.
const MAX_DYNAMIC_SHARED_BYTES: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const CLUSTER_MUST_BE_SET: u32 = 10;
const REQUIRED_CLUSTER: RangeInclusive<u32> = 11..=13;
const LARGE_CLUSTERS_ALLOWED: u32 = 14;
const CLUSTER_SCHEDULING: u32 = 15;
const MAX_THREADS: u32 = 1024;
const MAX_PARAM_BYTES: usize = 32_764;

/// The keys in the `extra` of `cuLaunchKernel`.
const EXTRA_END: u64 = 0;
const EXTRA_BUFFER: u64 = 1;
const EXTRA_SIZE: u64 = 2;

/// `void**`: the address of each of a kernel's arguments.
type KernelArguments = Option<In<u64>>;

/// The two ways to pass a kernel's arguments.
#[derive(Clone, Copy)]
enum Passed {
    Each(KernelArguments),
    /// In one buffer, which a list of keys and values leads to.
    Packed(In<u64>),
}

impl Passed {
    fn either(arguments: KernelArguments, extra: Option<In<u64>>) -> CallResult<Self> {
        let why = "the arguments are passed both one by one and through `extra`";
        Status::InvalidValue.unless(arguments.is_none() || extra.is_none(), why)?;
        Ok(extra.map_or(Self::Each(arguments), Self::Packed))
    }
}

/// Of `CUlaunchAttributeID`. The others are hints, or allow overlaps that need not happen.
const LAUNCH_COOPERATIVE: u32 = 2;
const LAUNCH_CLUSTER_DIMENSION: u32 = 4;
const LAUNCH_EVENTS: [u32; 2] = [7, 12];

/// `CUlaunchConfig`. On a little-endian host, `cudaLaunchConfig_t` has the same layout.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    _padding: u32,
    stream: StreamHandle,
    attributes: u64,
    attribute_count: u32,
    _end_padding: u32,
}

/// `CUlaunchAttribute`
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LaunchAttribute {
    id: u32,
    _padding: u32,
    value: [u32; 16],
}

pub fn declare(table: &mut Table) {
    let calls = ["cudaLaunchKernel", "cudaLaunchCooperativeKernel", "cudaLaunchKernelExC"];
    table.add_written_in_cpp(&calls.map(runtime));
    // nvcc turns `<<<…>>>` into these.
    let calls = [
        "__cudaPushCallConfiguration",
        "__cudaPopCallConfiguration",
        "__cudaGetKernel",
        "__cudaLaunchKernel",
    ];
    table.add_written_in_cpp(&calls.map(|symbol| runtime(symbol).undocumented()));
    let call = internal("warpcampLaunch", Library::Runtime).titled("the launch");
    table.add(launch_from_runtime, &[call]).role(Role::Launch);
    table.add(launch_from_driver, &[driver("cuLaunchKernel", 4000)]);
    let before_cuda_4 = [
        "cuFuncSetBlockShape",
        "cuFuncSetSharedSize",
        "cuLaunch",
        "cuLaunchGrid",
        "cuLaunchGridAsync",
        "cuParamSetSize",
        "cuParamSetf",
        "cuParamSeti",
        "cuParamSetv",
    ];
    table.add_written_in_cpp(&before_cuda_4.map(|symbol| driver(symbol, 2000)));
    table.add(launch_with_config, &[driver("cuLaunchKernelEx", 11060)]);
    table.add(launch_cooperative, &[driver("cuLaunchCooperativeKernel", 9000)]);

    table.add_written_in_cpp(&[runtime("cudaFuncGetAttributes")]);
    let call =
        internal("warpcampFunctionAttributes", Library::Runtime).titled("cudaFuncGetAttributes");
    table.add(get_attributes, &[call]);
    table.add(get_attribute, &[driver("cuFuncGetAttribute", 2020)]);
    let calls = [runtime("cudaFuncSetAttribute"), driver("cuFuncSetAttribute", 9000)];
    table.add(set_attribute, &calls).may_be_probed();
    let calls = [
        runtime("cudaFuncSetCacheConfig"),
        runtime("cudaFuncSetSharedMemConfig"),
        driver("cuFuncSetCacheConfig", 3000),
        driver("cuFuncSetSharedMemConfig", 4020),
    ];
    table.add(set_preference, &calls);
    table.add(get_kernel_attribute, &[driver("cuKernelGetAttribute", 12000)]);
    table.add(set_kernel_attribute, &[driver("cuKernelSetAttribute", 12000)]).may_be_probed();
    table.add(set_kernel_preference, &[driver("cuKernelSetCacheConfig", 12000)]);

    let calls = [
        runtime("cudaOccupancyMaxActiveBlocksPerMultiprocessor"),
        driver("cuOccupancyMaxActiveBlocksPerMultiprocessor", 6050),
    ];
    table.add(get_resident_blocks, &calls);
    let calls = [
        runtime("cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"),
        driver("cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", 7000),
    ];
    table.add(get_resident_blocks_with_flags, &calls);
    table.add(
        get_available_shared,
        &[
            runtime("cudaOccupancyAvailableDynamicSMemPerBlock"),
            driver("cuOccupancyAvailableDynamicSMemPerBlock", 10020),
        ],
    );
    let calls =
        [runtime("cudaOccupancyMaxActiveClusters"), driver("cuOccupancyMaxActiveClusters", 11070)];
    table.add(get_resident_clusters, &calls);
    let calls = [
        runtime("cudaOccupancyMaxPotentialClusterSize"),
        driver("cuOccupancyMaxPotentialClusterSize", 11070),
    ];
    table.add(get_largest_cluster, &calls);
    table.add(get_best_block, &[driver("cuOccupancyMaxPotentialBlockSize", 6050)]).may_be_probed();
    let call = driver("cuOccupancyMaxPotentialBlockSizeWithFlags", 7000);
    table.add(get_best_block_with_flags, &[call]).may_be_probed();
}

fn launch_from_runtime(
    session: &mut Session,
    function: SymbolHandle,
    shape: Shape,
    stream: StreamHandle,
    arguments: KernelArguments,
    is_cooperative: bool,
    cluster: Option<In<[u32; 3]>>,
) -> CallResult {
    let cluster = cluster.map(|cluster| session.memory.read(cluster)).transpose()?;
    let shape = Shape { cluster, ..shape };
    let id = session.stream(stream)?;
    let is_current = session.streams[id].placement.device == session.device();
    let why = "the stream is another GPU's than the one that cudaSetDevice chose";
    Status::InvalidResourceHandle.unless(is_current, why)?;
    launch(session, function, shape, stream, Passed::Each(arguments), is_cooperative)
}

fn launch_from_driver(
    session: &mut Session,
    function: SymbolHandle,
    shape: Shape,
    stream: StreamHandle,
    arguments: KernelArguments,
    extra: Option<In<u64>>,
) -> CallResult {
    let arguments = Passed::either(arguments, extra)?;
    launch(session, function, shape, stream, arguments, false)
}

fn launch_with_config(
    session: &mut Session,
    config: In<LaunchConfig>,
    function: SymbolHandle,
    arguments: KernelArguments,
    extra: Option<In<u64>>,
) -> CallResult {
    let arguments = Passed::either(arguments, extra)?;
    let config = session.memory.read(config)?;
    let (shape, is_cooperative) = read_attributes(session, &config)?;
    launch(session, function, shape, config.stream, arguments, is_cooperative)
}

/// The launch's shape, and whether it is cooperative.
fn read_attributes(session: &mut Session, config: &LaunchConfig) -> CallResult<(Shape, bool)> {
    let attributes = In::<LaunchAttribute>::new(config.attributes);
    let attributes = match config.attribute_count {
        0 => Vec::new(),
        count => session.memory.read_array(attributes, count as usize)?,
    };
    let mut shape = Shape::new(config.grid, config.block, config.shared_bytes);
    let mut is_cooperative = false;
    for LaunchAttribute { id, value, .. } in attributes {
        match id {
            LAUNCH_COOPERATIVE => is_cooperative = value[0] != 0,
            LAUNCH_CLUSTER_DIMENSION => shape.cluster = Some([value[0], value[1], value[2]]),
            _ if LAUNCH_EVENTS.contains(&id) => {
                return Err(CallError::unsupported("a launch that records an event"));
            }
            _ => {}
        }
    }
    Ok((shape, is_cooperative))
}

/// How many such clusters the GPU holds at once. A real one loses the SMs that its GPCs have left over.
fn get_resident_clusters(
    session: &mut Session,
    out: Out<u32>,
    function: SymbolHandle,
    config: In<LaunchConfig>,
) -> CallResult {
    let config = session.memory.read(config)?;
    let (shape, _) = read_attributes(session, &config)?;
    let launch = kernels::configure(session, function, shape, false)?.launch;
    let blocks = launch.occupancy.blocks_per_sm * session.setup.gpu.sms;
    session.memory.write(out, blocks / launch.shape.blocks_per_cluster() as u32)
}

fn get_largest_cluster(
    session: &mut Session,
    out: Out<u32>,
    function: SymbolHandle,
    _config: Ignored,
) -> CallResult {
    let required = session.modules.function(function)?.compiled.kernel.cluster();
    let limit = session.modules.cluster_limit(function, session.device()) as u32;
    session.memory.write(out, required.map_or(limit, |sizes| sizes.iter().product()))
}

/// The address and the size of the buffer of arguments that `extra` leads to.
fn read_extra(session: &mut Session, extra: In<u64>) -> CallResult<(u64, u64)> {
    let mut buffer = 0;
    let mut bytes = 0;
    for entry in (extra.0..).step_by(16) {
        let key: u64 = session.memory.read(In::new(entry))?;
        if key == EXTRA_END {
            break;
        }
        match (key, session.memory.read(In::new(entry + 8))?) {
            (EXTRA_BUFFER, address) => buffer = address,
            (EXTRA_SIZE, address) => bytes = session.memory.read(In::new(address))?,
            _ => return Err(Status::InvalidValue.because("`extra` has an unknown key")),
        }
    }
    Ok((buffer, bytes))
}

fn launch_cooperative(
    session: &mut Session,
    function: SymbolHandle,
    shape: Shape,
    stream: StreamHandle,
    arguments: KernelArguments,
) -> CallResult {
    launch(session, function, shape, stream, Passed::Each(arguments), true)
}

fn launch(
    session: &mut Session,
    function: SymbolHandle,
    shape: Shape,
    stream: StreamHandle,
    arguments: Passed,
    is_cooperative: bool,
) -> CallResult {
    let mut queued = kernels::configure(session, function, shape, is_cooperative)?;
    let kernel = &queued.function.compiled.kernel;
    let sizes: Vec<_> = kernel.param_sizes().collect();
    let values = match arguments {
        _ if sizes.is_empty() => Vec::new(),
        Passed::Packed(extra) => {
            let (buffer, bytes) = read_extra(session, extra)?;
            let needed = kernel.param_ranges().last().map_or(0, |last| last.end);
            let why =
                format!("the kernel's arguments take {needed} bytes, and it is given {bytes}");
            Status::InvalidValue.unless(bytes >= needed as u64, &why)?;
            let packed: Vec<u8> = session.memory.read_array(In::new(buffer), needed)?;
            kernel.param_ranges().map(|range| packed[range].to_vec()).collect()
        }
        Passed::Each(Some(pointers)) if sizes.iter().sum::<usize>() <= MAX_PARAM_BYTES => {
            session.memory.connection().gather(pointers.0, &sizes)?
        }
        _ => return Err(Status::InvalidValue.because("the arguments are missing, or too large")),
    };
    queued.launch.params = kernel.pack_params(&values).expect("they have its sizes");
    work::submit(session, stream, Work::Launch(queued)).map(drop)
}

/// In the order of `CUfunction_attribute`.
fn attributes(session: &mut Session, handle: SymbolHandle) -> CallResult<[u32; 10]> {
    let function = session.modules.function(handle)?.compiled.clone();
    let gpu = &session.setup.gpu;
    let fits = |&threads: &u32| {
        Occupancy::of(gpu, function.footprint(), &Shape::linear(1, threads)).is_ok()
    };
    let max_threads = (1..=MAX_THREADS).rev().find(fits).unwrap_or(0);
    // Neither the constant memory nor the local memory is known.
    let unknown = 0;
    let caches_in_l1 = 0;
    let default_carveout = u32::MAX;
    Ok([
        max_threads,
        function.resources.static_shared_bytes,
        unknown,
        unknown,
        function.resources.registers,
        gpu.sm,
        gpu.sm,
        caches_in_l1,
        session.modules.shared_limit(handle, session.device())?,
        default_carveout,
    ])
}

fn get_attributes(
    session: &mut Session,
    out: Out<[u32; 10]>,
    function: SymbolHandle,
) -> CallResult {
    let values = attributes(session, function)?;
    session.memory.write(out, values)
}

fn get_attribute(
    session: &mut Session,
    out: Out<u32>,
    attribute: u32,
    function: SymbolHandle,
) -> CallResult {
    let required = session.modules.function(function)?.compiled.kernel.cluster();
    let value = match attribute {
        _ if let Some(&value) = attributes(session, function)?.get(attribute as usize) => value,
        CLUSTER_MUST_BE_SET => required.is_some().into(),
        _ if REQUIRED_CLUSTER.contains(&attribute) => {
            required.map_or(0, |sizes| sizes[(attribute - REQUIRED_CLUSTER.start()) as usize])
        }
        LARGE_CLUSTERS_ALLOWED => {
            (session.modules.cluster_limit(function, session.device()) == MAX_CLUSTER).into()
        }
        CLUSTER_SCHEDULING => 0,
        _ => return Err(Status::InvalidValue.because("there is no such attribute")),
    };
    session.memory.write(out, value)
}

fn set_attribute(
    session: &mut Session,
    handle: SymbolHandle,
    attribute: u32,
    value: u32,
) -> CallResult {
    let function = session.modules.function(handle)?;
    match attribute {
        MAX_DYNAMIC_SHARED_BYTES => {
            let gpu = &session.setup.gpu;
            let taken = gpu.shared_reserved_bytes + function.compiled.resources.static_shared_bytes;
            let most = gpu.shared_bytes_per_sm.saturating_sub(taken);
            let why = format!("this GPU allows {most} bytes at most");
            Status::InvalidValue.unless(value <= most, &why)?;
            session.modules.set_shared_limit(handle, session.device(), value);
            Ok(())
        }
        // These are only preferences, which a GPU may pass over too.
        SHARED_CARVEOUT | CLUSTER_SCHEDULING => Ok(()),
        LARGE_CLUSTERS_ALLOWED => {
            session.modules.allow_large_clusters(handle, session.device(), value != 0);
            Ok(())
        }
        _ if REQUIRED_CLUSTER.contains(&attribute) => {
            Err(CallError::unsupported("setting a cluster's size as an attribute of its kernel"))
        }
        _ => Err(Status::InvalidValue.because("there is no such attribute that can be set")),
    }
}

/// A GPU may pass over these too.
fn set_preference(session: &mut Session, function: SymbolHandle, _: Ignored) -> CallResult {
    session.modules.function(function).map(drop)
}

/// Makes a call as if `device` were the current one.
fn on_device(
    session: &mut Session,
    device: Ordinal,
    call: impl FnOnce(&mut Session) -> CallResult,
) -> CallResult {
    let device = session.devices.check(device)?;
    let current = std::mem::replace(&mut session.threads.current_mut().device, device);
    let result = call(session);
    session.threads.current_mut().device = current;
    result
}

fn get_kernel_attribute(
    session: &mut Session,
    out: Out<u32>,
    attribute: u32,
    kernel: SymbolHandle,
    device: Ordinal,
) -> CallResult {
    on_device(session, device, |session| get_attribute(session, out, attribute, kernel))
}

fn set_kernel_attribute(
    session: &mut Session,
    attribute: u32,
    value: u32,
    kernel: SymbolHandle,
    device: Ordinal,
) -> CallResult {
    on_device(session, device, |session| set_attribute(session, kernel, attribute, value))
}

fn set_kernel_preference(
    session: &mut Session,
    kernel: SymbolHandle,
    preference: Ignored,
    device: Ordinal,
) -> CallResult {
    on_device(session, device, |session| set_preference(session, kernel, preference))
}

/// How many such blocks an SM holds at once.
fn resident_blocks(
    session: &mut Session,
    handle: SymbolHandle,
    threads: u32,
    shared_bytes: u64,
) -> CallResult<u32> {
    Status::InvalidValue.unless(threads as i32 > 0, "a block needs threads")?;
    if shared_bytes > session.modules.shared_limit(handle, session.device())?.into() {
        return Ok(0);
    }
    let footprint = session.modules.function(handle)?.compiled.footprint();
    let shape = Shape { shared_bytes: shared_bytes as u32, ..Shape::linear(1, threads) };
    let occupancy = Occupancy::of(&session.setup.gpu, footprint, &shape);
    Ok(occupancy.map_or(0, |occupancy| occupancy.blocks_per_sm))
}

fn get_resident_blocks(
    session: &mut Session,
    out: Out<u32>,
    function: SymbolHandle,
    threads: u32,
    shared_bytes: u64,
) -> CallResult {
    let blocks = resident_blocks(session, function, threads, shared_bytes)?;
    session.memory.write(out, blocks)
}

fn get_resident_blocks_with_flags(
    session: &mut Session,
    out: Out<u32>,
    function: SymbolHandle,
    threads: u32,
    shared_bytes: u64,
    _flags: Ignored,
) -> CallResult {
    get_resident_blocks(session, out, function, threads, shared_bytes)
}

/// The most dynamic shared memory with which an SM still holds `blocks`, by bisection.
fn get_available_shared(
    session: &mut Session,
    out: Out<u64>,
    function: SymbolHandle,
    blocks: u32,
    threads: u32,
) -> CallResult {
    let mut fits = 0;
    let mut too_much = u64::from(session.modules.shared_limit(function, session.device())?) + 1;
    while too_much - fits > 1 {
        let middle = fits.midpoint(too_much);
        if resident_blocks(session, function, threads, middle)? >= blocks {
            fits = middle;
        } else {
            too_much = middle;
        }
    }
    session.memory.write(out, fits)
}

/// The largest block that puts the most threads on an SM, and the grid that then fills the GPU.
fn get_best_block(
    session: &mut Session,
    grid_out: Out<u32>,
    block_out: Out<u32>,
    function: SymbolHandle,
    shared_bytes_callback: Option<FunctionPtr>,
    shared_bytes: u64,
    thread_limit: u32,
) -> CallResult {
    if shared_bytes_callback.is_some() {
        return Err(CallError::unsupported("an occupancy callback"));
    }
    let limit = if thread_limit == 0 { MAX_THREADS } else { thread_limit.min(MAX_THREADS) };
    let mut best_threads = 0;
    let mut best_blocks = 0;
    for threads in (32..=limit).step_by(32) {
        let blocks = resident_blocks(session, function, threads, shared_bytes)?;
        if threads * blocks >= best_threads * best_blocks {
            best_threads = threads;
            best_blocks = blocks;
        }
    }
    session.memory.write(grid_out, best_blocks * session.setup.gpu.sms)?;
    session.memory.write(block_out, best_threads)
}

fn get_best_block_with_flags(
    session: &mut Session,
    [grid_out, block_out]: [Out<u32>; 2],
    function: SymbolHandle,
    shared_bytes_callback: Option<FunctionPtr>,
    shared_bytes: u64,
    thread_limit: u32,
    _flags: Ignored,
) -> CallResult {
    let callback = shared_bytes_callback;
    get_best_block(session, grid_out, block_out, function, callback, shared_bytes, thread_limit)
}
