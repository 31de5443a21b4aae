//! The calls that copy and fill memory.

use super::prelude::*;
use crate::state::layout::{Extent, Layout};
use crate::work::copies::{self, Direction, Memcpy, Memset};

/// `cudaMemcpyKind`, not yet checked.
#[derive(Clone, Copy)]
struct MemcpyKind(u32);

impl Argument for MemcpyKind {
    fn decode(words: &mut Words) -> Self {
        Self(u32::decode(words))
    }
}

impl MemcpyKind {
    fn direction(self) -> CallResult<Direction> {
        match self.0 {
            0 | 4 => Ok(Direction::Any),
            1 => Ok(Direction::HostToDevice),
            2 => Ok(Direction::DeviceToHost),
            3 => Ok(Direction::DeviceToDevice),
            _ => Err(Status::InvalidMemcpyDirection.because("that is not a cudaMemcpyKind")),
        }
    }
}

impl Argument for Memcpy {
    const WORDS: usize = 9;

    /// As `client/arrays.cpp` sends one of three dimensions.
    fn decode(words: &mut Words) -> Self {
        let [to, from] = <[[u64; 3]; 2]>::decode(words)
            .map(|[address, pitch, slice_rows]| Layout { address, pitch, slice_rows });
        let [row_bytes, rows, slices] = Argument::decode(words);
        Self { to, from, extent: Extent { row_bytes, rows, slices } }
    }
}

const COPIES_WRITTEN_IN_CPP: [&str; 11] = [
    "cudaMemcpy2DArrayToArray",
    "cudaMemcpy2DFromArray",
    "cudaMemcpy2DFromArrayAsync",
    "cudaMemcpy2DToArray",
    "cudaMemcpy2DToArrayAsync",
    "cudaMemcpy3D",
    "cudaMemcpy3DAsync",
    "cudaMemcpy3DPeer",
    "cudaMemcpy3DPeerAsync",
    "cudaMemcpyFromArray",
    "cudaMemcpyToArray",
];

const DRIVERS_WRITTEN_IN_CPP: [&str; 7] = [
    "cuMemcpy2DAsync_v2",
    "cuMemcpy2DUnaligned_v2",
    "cuMemcpy2D_v2",
    "cuMemcpy3DAsync_v2",
    "cuMemcpy3D_v2",
    "cuMemcpyAtoH_v2",
    "cuMemcpyHtoA_v2",
];

pub fn declare(table: &mut Table) {
    declare_copies(table);
    declare_memsets(table);
}

fn declare_copies(table: &mut Table) {
    table.add(memcpy, &[runtime("cudaMemcpy")]).role(Role::Copy);
    table.add(memcpy_async, &[runtime("cudaMemcpyAsync")]).role(Role::Copy);
    table.add(memcpy_2d, &[runtime("cudaMemcpy2D")]).role(Role::Copy);
    table.add(memcpy_2d_async, &[runtime("cudaMemcpy2DAsync")]).role(Role::Copy);
    table.add_written_in_cpp(&COPIES_WRITTEN_IN_CPP.map(runtime)).role(Role::Copy);
    table
        .add_written_in_cpp(&DRIVERS_WRITTEN_IN_CPP.map(|name| driver(name, 3020)))
        .role(Role::Copy);
    let call = internal("warpcampCopy3D", Library::Runtime).titled("cudaMemcpy3D");
    table.add(memcpy_3d, &[call]).role(Role::Copy);
    table.add(memcpy_peer, &[runtime("cudaMemcpyPeer")]).role(Role::Copy);
    table.add(memcpy_peer_async, &[runtime("cudaMemcpyPeerAsync")]).role(Role::Copy);
    table.add(memcpy_between_contexts, &[driver("cuMemcpyPeerAsync", 4000)]).role(Role::Copy);
    let copy_to_peer = |session: &mut Session, to, _: Ignored, from, _: Ignored, bytes| {
        copies::memcpy(session, Memcpy::linear(to, from, bytes), Direction::DeviceToDevice, None)
    };
    table.add(copy_to_peer, &[driver("cuMemcpyPeer", 4000)]).role(Role::Copy);
    table.add(to_symbol, &[runtime("cudaMemcpyToSymbol")]).role(Role::Copy);
    table.add(to_symbol_async, &[runtime("cudaMemcpyToSymbolAsync")]).role(Role::Copy);
    table.add(from_symbol, &[runtime("cudaMemcpyFromSymbol")]).role(Role::Copy);
    table.add(from_symbol_async, &[runtime("cudaMemcpyFromSymbolAsync")]).role(Role::Copy);

    let driver_copies = [
        (Direction::Any, "cuMemcpy", "cuMemcpyAsync", 4000),
        (Direction::HostToDevice, "cuMemcpyHtoD_v2", "cuMemcpyHtoDAsync_v2", 3020),
        (Direction::DeviceToHost, "cuMemcpyDtoH_v2", "cuMemcpyDtoHAsync_v2", 3020),
        (Direction::DeviceToDevice, "cuMemcpyDtoD_v2", "cuMemcpyDtoDAsync_v2", 3020),
    ];
    for (direction, symbol, async_symbol, since) in driver_copies {
        let copy = move |session: &mut Session, to: DevicePtr, from: DevicePtr, bytes: u64| {
            copies::memcpy(session, Memcpy::linear(to, from, bytes), direction, None)
        };
        table.add(copy, &[driver(symbol, since)]).role(Role::Copy);
        let copy_async = move |session: &mut Session, to, from, bytes, stream: StreamHandle| {
            copies::memcpy(session, Memcpy::linear(to, from, bytes), direction, Some(stream))
        };
        table.add(copy_async, &[driver(async_symbol, since)]).role(Role::Copy);
    }
}

fn declare_memsets(table: &mut Table) {
    table.add(memset(1), &[runtime("cudaMemset"), driver("cuMemsetD8_v2", 3020)]);
    table.add(memset(2), &[driver("cuMemsetD16_v2", 3020)]);
    table.add(memset(4), &[driver("cuMemsetD32_v2", 3020)]);
    table.add(memset_async(1), &[runtime("cudaMemsetAsync"), driver("cuMemsetD8Async", 3020)]);
    table.add(memset_async(2), &[driver("cuMemsetD16Async", 3020)]);
    table.add(memset_async(4), &[driver("cuMemsetD32Async", 3020)]);
    table.add(memset_2d(1), &[runtime("cudaMemset2D"), driver("cuMemsetD2D8_v2", 3020)]);
    table.add(memset_2d(2), &[driver("cuMemsetD2D16_v2", 3020)]);
    table.add(memset_2d(4), &[driver("cuMemsetD2D32_v2", 3020)]);
    table.add(memset_2d_async, &[runtime("cudaMemset2DAsync"), driver("cuMemsetD2D8Async", 3020)]);
    table.add_written_in_cpp(&[runtime("cudaMemset3D"), runtime("cudaMemset3DAsync")]);
    let call = internal("warpcampMemsetNode", Library::Runtime).titled("cudaGraphAddMemsetNode");
    table.add(memset_node, &[call]);
}

fn memcpy(
    session: &mut Session,
    to: DevicePtr,
    from: DevicePtr,
    bytes: u64,
    kind: MemcpyKind,
) -> CallResult {
    copies::memcpy(session, Memcpy::linear(to, from, bytes), kind.direction()?, None)
}

fn memcpy_async(
    session: &mut Session,
    to: DevicePtr,
    from: DevicePtr,
    bytes: u64,
    kind: MemcpyKind,
    stream: StreamHandle,
) -> CallResult {
    copies::memcpy(session, Memcpy::linear(to, from, bytes), kind.direction()?, Some(stream))
}

fn memcpy_2d(
    session: &mut Session,
    to: Layout,
    from: Layout,
    row_bytes: u64,
    rows: u64,
    kind: MemcpyKind,
) -> CallResult {
    let copy = Memcpy { to, from, extent: Extent::planar(row_bytes, rows) };
    copies::memcpy(session, copy, kind.direction()?, None)
}

fn memcpy_2d_async(
    session: &mut Session,
    to: Layout,
    from: Layout,
    row_bytes: u64,
    rows: u64,
    kind: MemcpyKind,
    stream: StreamHandle,
) -> CallResult {
    let copy = Memcpy { to, from, extent: Extent::planar(row_bytes, rows) };
    copies::memcpy(session, copy, kind.direction()?, Some(stream))
}

fn memcpy_3d(
    session: &mut Session,
    copy: Memcpy,
    kind: MemcpyKind,
    stream: StreamHandle,
    is_async: bool,
) -> CallResult {
    copies::memcpy(session, copy, kind.direction()?, is_async.then_some(stream))
}

fn memcpy_peer(
    session: &mut Session,
    to: DevicePtr,
    to_device: Ordinal,
    from: DevicePtr,
    from_device: Ordinal,
    bytes: u64,
) -> CallResult {
    session.devices.check(to_device)?;
    session.devices.check(from_device)?;
    copies::memcpy(session, Memcpy::linear(to, from, bytes), Direction::DeviceToDevice, None)
}

fn memcpy_peer_async(
    session: &mut Session,
    to: DevicePtr,
    to_device: Ordinal,
    from: DevicePtr,
    from_device: Ordinal,
    bytes: u64,
    stream: StreamHandle,
) -> CallResult {
    session.devices.check(to_device)?;
    session.devices.check(from_device)?;
    memcpy_between_contexts(session, to, Ignored, from, Ignored, bytes, stream)
}

/// The addresses say which GPU each side is on.
fn memcpy_between_contexts(
    session: &mut Session,
    to: DevicePtr,
    _to_context: Ignored,
    from: DevicePtr,
    _from_context: Ignored,
    bytes: u64,
    stream: StreamHandle,
) -> CallResult {
    let copy = Memcpy::linear(to, from, bytes);
    copies::memcpy(session, copy, Direction::DeviceToDevice, Some(stream))
}

fn within_symbol(
    session: &mut Session,
    symbol: SymbolHandle,
    offset: u64,
) -> CallResult<DevicePtr> {
    Ok(DevicePtr(super::modules::find_variable(session, symbol)?.address.saturating_add(offset)))
}

fn to_symbol(
    session: &mut Session,
    symbol: SymbolHandle,
    from: DevicePtr,
    bytes: u64,
    offset: u64,
    kind: MemcpyKind,
) -> CallResult {
    let to = within_symbol(session, symbol, offset)?;
    memcpy(session, to, from, bytes, kind)
}

fn to_symbol_async(
    session: &mut Session,
    symbol: SymbolHandle,
    from: DevicePtr,
    bytes: u64,
    offset: u64,
    kind: MemcpyKind,
    stream: StreamHandle,
) -> CallResult {
    let to = within_symbol(session, symbol, offset)?;
    memcpy_async(session, to, from, bytes, kind, stream)
}

fn from_symbol(
    session: &mut Session,
    to: DevicePtr,
    symbol: SymbolHandle,
    bytes: u64,
    offset: u64,
    kind: MemcpyKind,
) -> CallResult {
    let from = within_symbol(session, symbol, offset)?;
    memcpy(session, to, from, bytes, kind)
}

fn from_symbol_async(
    session: &mut Session,
    to: DevicePtr,
    symbol: SymbolHandle,
    bytes: u64,
    offset: u64,
    kind: MemcpyKind,
    stream: StreamHandle,
) -> CallResult {
    let from = within_symbol(session, symbol, offset)?;
    memcpy_async(session, to, from, bytes, kind, stream)
}

fn memset(element_bytes: u32) -> impl Fn(&mut Session, DevicePtr, u32, u64) -> CallResult {
    move |session, DevicePtr(to), value, count| {
        let memset = Memset::new(Layout::pitched(to, 0), value, element_bytes, count, 1);
        copies::memset(session, memset, None)
    }
}

fn memset_async(
    element_bytes: u32,
) -> impl Fn(&mut Session, DevicePtr, u32, u64, StreamHandle) -> CallResult {
    move |session, DevicePtr(to), value, count, stream| {
        memset_node(session, Layout::pitched(to, 0), value, element_bytes, count, 1, stream)
    }
}

fn memset_2d(element_bytes: u32) -> impl Fn(&mut Session, Layout, u32, u64, u64) -> CallResult {
    move |session, to, value, width, rows| {
        copies::memset(session, Memset::new(to, value, element_bytes, width, rows), None)
    }
}

fn memset_2d_async(
    session: &mut Session,
    to: Layout,
    value: u32,
    width: u64,
    rows: u64,
    stream: StreamHandle,
) -> CallResult {
    memset_node(session, to, value, 1, width, rows, stream)
}

fn memset_node(
    session: &mut Session,
    to: Layout,
    value: u32,
    element_bytes: u32,
    width: u64,
    rows: u64,
    stream: StreamHandle,
) -> CallResult {
    let why = "an element has 1, 2 or 4 bytes";
    Status::InvalidValue.unless([1, 2, 4].contains(&element_bytes), why)?;
    copies::memset(session, Memset::new(to, value, element_bytes, width, rows), Some(stream))
}
