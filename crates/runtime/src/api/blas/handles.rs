//! A handle, its settings, and the copies that cuBLAS offers.

use warpcamp_emulator::Buffer;

use super::arguments::{Strided, dimension};
use crate::api::prelude::*;
use crate::api::scalars::PointerMode;
use crate::state::descriptors::{Descriptor, Handle};
use crate::state::layout::{Extent, Layout};
use crate::work::copies::{self, Direction, Memcpy};
use crate::work::routines::{self, DataType, Routine, Scalar};
use crate::work::wait;

/// That of the library which comes with the pinned compiler: its major, minor and patch.
const VERSION: [i32; 3] = [13, 3, 0];
const WORKSPACE_ALIGNMENT: u64 = 256;
/// The bits of a `cublasMath_t` that are not flags.
const MATH_MODE_BITS: u32 = 0xf;

/// cuBLASLt takes one of cuBLAS's handles in place of its own, so they are the same.
#[derive(Clone, Copy)]
pub struct Context {
    pub stream: StreamHandle,
    pub pointer_mode: PointerMode,
    /// A `cublasMath_t`.
    math_mode: u32,
    allows_atomics: bool,
    /// Where a result waits to be copied to the host.
    pub scratch: DevicePtr,
}

pub type BlasHandle = Handle<Context>;

impl Descriptor for Context {
    const CREATOR: &'static str = "cublasCreate";
    const UNKNOWN: Status = Status::InitializationError;
}

impl Context {
    pub fn of(session: &mut Session, handle: BlasHandle) -> CallResult<Self> {
        session.descriptors.get(handle).copied()
    }

    pub fn math_mode(self) -> u32 {
        self.math_mode & MATH_MODE_BITS
    }

    pub fn scalar(
        self,
        session: &mut Session,
        name: &'static str,
        ty: DataType,
        pointer: DevicePtr,
    ) -> CallResult<Scalar> {
        self.pointer_mode.scalar(session, name, ty, pointer)
    }

    pub fn submit(self, session: &mut Session, routine: impl Routine) -> CallResult {
        routines::submit(session, self.stream, routine).map(drop)
    }
}

pub fn declare(table: &mut Table) {
    use Direction::{DeviceToHost, HostToDevice};

    table.add(create, &[cublas("cublasCreate_v2"), cublas("cublasLtCreate")]);
    table.add(destroy, &[cublas("cublasDestroy_v2"), cublas("cublasLtDestroy")]);
    table.add(get_version, &[cublas("cublasGetVersion_v2")]);
    table.add(|_: &mut Session| Ok(version()), &[cublas("cublasLtGetVersion")]);
    table.add(get_property, &[cublas("cublasGetProperty"), cublas("cublasLtGetProperty")]);
    table.add(set_stream, &[cublas("cublasSetStream_v2")]);
    table.add(get_stream, &[cublas("cublasGetStream_v2")]);
    table.add(set_pointer_mode, &[cublas("cublasSetPointerMode_v2")]);
    table.add(get_pointer_mode, &[cublas("cublasGetPointerMode_v2")]);
    table.add(set_math_mode, &[cublas("cublasSetMathMode")]);
    table.add(get_math_mode, &[cublas("cublasGetMathMode")]);
    table.add(set_atomics_mode, &[cublas("cublasSetAtomicsMode")]);
    table.add(get_atomics_mode, &[cublas("cublasGetAtomicsMode")]);
    table.add(set_workspace, &[cublas("cublasSetWorkspace_v2")]);
    let ways = [
        (
            HostToDevice,
            ["cublasSetVector", "cublasSetVectorAsync"],
            ["cublasSetMatrix", "cublasSetMatrixAsync"],
        ),
        (
            DeviceToHost,
            ["cublasGetVector", "cublasGetVectorAsync"],
            ["cublasGetMatrix", "cublasGetMatrixAsync"],
        ),
    ];
    for (direction, [vector, vector_async], [matrix, matrix_async]) in ways {
        table.add(
            move |session: &mut Session, count, arrays| {
                copy(session, direction, [1, count], arrays, None)
            },
            &[cublas(vector)],
        );
        table.add(
            move |session: &mut Session, count, arrays, stream| {
                copy(session, direction, [1, count], arrays, Some(stream))
            },
            &[cublas(vector_async)],
        );
        table.add(
            move |session: &mut Session, sizes, arrays| {
                copy(session, direction, sizes, arrays, None)
            },
            &[cublas(matrix)],
        );
        table.add(
            move |session: &mut Session, sizes, arrays, stream| {
                copy(session, direction, sizes, arrays, Some(stream))
            },
            &[cublas(matrix_async)],
        );
    }
}

fn create(session: &mut Session, out: Out<BlasHandle>) -> CallResult {
    session.host.spend(session.setup.figures.create_handle_us);
    let scratch = session.memory.heap.buffers.allocate(Buffer::zeroed("cuBLAS's result", 8));
    let handle = session.descriptors.create(Context {
        stream: StreamHandle::DEFAULT,
        pointer_mode: PointerMode::Host,
        math_mode: 0,
        allows_atomics: false,
        scratch,
    });
    session.memory.write(out, handle)
}

fn destroy(session: &mut Session, handle: BlasHandle) -> CallResult {
    session.descriptors.destroy(handle)?;
    wait::for_device(session, session.device())
}

fn version() -> i32 {
    let [major, minor, patch] = VERSION;
    10_000 * major + 100 * minor + patch
}

fn get_version(session: &mut Session, _handle: Ignored, out: Out<i32>) -> CallResult {
    session.memory.write(out, version())
}

fn get_property(session: &mut Session, property: u32, out: Out<i32>) -> CallResult {
    session.memory.write(out, choose("libraryPropertyType", property, &VERSION)?)
}

fn set_stream(session: &mut Session, handle: BlasHandle, stream: StreamHandle) -> CallResult {
    session.descriptors.get(handle)?.stream = stream;
    Ok(())
}

fn get_stream(session: &mut Session, handle: BlasHandle, out: Out<StreamHandle>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.stream)
}

fn set_pointer_mode(session: &mut Session, handle: BlasHandle, mode: u32) -> CallResult {
    session.descriptors.get(handle)?.pointer_mode = PointerMode::of(mode)?;
    Ok(())
}

fn get_pointer_mode(session: &mut Session, handle: BlasHandle, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.pointer_mode as u32)
}

fn set_math_mode(session: &mut Session, handle: BlasHandle, mode: u32) -> CallResult {
    let context = session.descriptors.get(handle)?;
    let is_known = mode >> 5 == 0 && matches!(mode & MATH_MODE_BITS, 0..=4 | 8 | 12);
    Status::InvalidValue.unless(is_known, "the mode is no cublasMath_t")?;
    context.math_mode = mode;
    Ok(())
}

fn get_math_mode(session: &mut Session, handle: BlasHandle, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.math_mode)
}

fn set_atomics_mode(session: &mut Session, handle: BlasHandle, mode: u32) -> CallResult {
    session.descriptors.get(handle)?.allows_atomics =
        choose("cublasAtomicsMode_t", mode, &[false, true])?;
    Ok(())
}

fn get_atomics_mode(session: &mut Session, handle: BlasHandle, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.allows_atomics.into())
}

fn set_workspace(
    session: &mut Session,
    handle: BlasHandle,
    address: u64,
    bytes: u64,
) -> CallResult {
    session.descriptors.get(handle)?;
    check_workspace(session, address, bytes)
}

/// Our routines leave it unused.
pub fn check_workspace(session: &Session, address: u64, bytes: u64) -> CallResult {
    let why = "the workspace is not aligned to 256 bytes";
    Status::InvalidValue.unless(address.is_multiple_of(WORKSPACE_ALIGNMENT), why)?;
    if address != 0 && bytes > 0 {
        let kind = session.memory.check_range("workspace", address, bytes, session.device())?;
        Status::InvalidValue.unless(kind.is_emulated(), "the workspace is not on the GPU")?;
    }
    Ok(())
}

fn copy(
    session: &mut Session,
    direction: Direction,
    [rows, columns]: [i32; 2],
    (element_bytes, from, to): (i32, Strided, Strided),
    stream: Option<StreamHandle>,
) -> CallResult {
    let why = "an element's size, a leading dimension or an increment is not positive";
    Status::InvalidValue.unless(element_bytes > 0 && from.stride > 0 && to.stride > 0, why)?;
    let bytes = |elements| CallResult::Ok(dimension(elements)? * element_bytes as u64);
    let copy = Memcpy {
        to: Layout::pitched(to.address, bytes(to.stride)?),
        from: Layout::pitched(from.address, bytes(from.stride)?),
        extent: Extent::planar(bytes(rows)?, dimension(columns)?),
    };
    copies::memcpy(session, copy, direction, stream)
}
