//! cuDNN's calls on descriptors, which its manual calls the legacy API. This file has the handle.

mod arithmetic;
mod convolutions;
mod layers;
mod normalisation;
mod operands;
mod search;
mod tensors;

use super::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::dnn::Slide;
use crate::work::routines::{self, Routine};

/// Major, minor and patch, as in `cudnn.h`.
const VERSION: [i32; 3] = [9, 29, 0];
const MAX_SPATIAL_RANK: i32 = 6;

struct Context {
    stream: StreamHandle,
}

impl Descriptor for Context {
    const CREATOR: &'static str = "cudnnCreate";
}

pub fn declare(table: &mut Table) {
    table.add(get_version, &[cudnn("cudnnGetVersion")]).works_after_fault();
    table.add(get_runtime_version, &[cudnn("cudnnGetCudartVersion")]).works_after_fault();
    table.add(get_property, &[cudnn("cudnnGetProperty")]).works_after_fault();
    table.add(create, &[cudnn("cudnnCreate")]);
    table.add(destroy::<Context>, &[cudnn("cudnnDestroy")]).works_after_fault();
    table.add(set_stream, &[cudnn("cudnnSetStream")]);
    table.add(get_stream, &[cudnn("cudnnGetStream")]);

    arithmetic::declare(table);
    convolutions::declare(table);
    layers::declare(table);
    normalisation::declare(table);
    search::declare(table);
    tensors::declare(table);
}

/// The calls that create and destroy one kind of descriptor.
fn declare_descriptor<T: Descriptor + Default>(table: &mut Table, destroyer: &'static str) {
    let create = |session: &mut Session, out: Out<Handle<T>>| {
        session.memory.write(out, session.descriptors.create(T::default()))
    };
    table.add(create, &[cudnn(T::CREATOR)]);
    table.add(destroy::<T>, &[cudnn(destroyer)]).works_after_fault();
}

/// A call that `client/dnn.cpp` passes on as `request`, with its doubles as words.
fn declare_with_doubles<S>(
    table: &mut Table,
    handler: impl IntoHandler<S>,
    symbol: &'static str,
    request: &'static str,
) {
    table.add_written_in_cpp(&[cudnn(symbol)]);
    table.add(handler, &[internal(request, Library::Cudnn).titled(symbol)]);
}

fn destroy<T: Descriptor>(session: &mut Session, handle: Option<Handle<T>>) -> CallResult {
    handle.map_or(Ok(()), |handle| session.descriptors.destroy(handle))
}

fn get_version(_: &mut Session) -> CallResult<i32> {
    let [major, minor, patch] = VERSION;
    Ok(10_000 * major + 100 * minor + patch)
}

fn get_runtime_version(_: &mut Session) -> CallResult<i32> {
    Ok(super::CUDA_VERSION)
}

fn get_property(session: &mut Session, property: u32, out: Out<i32>) -> CallResult {
    session.memory.write(out, choose("libraryPropertyType", property, &VERSION)?)
}

fn create(session: &mut Session, out: Out<Handle<Context>>) -> CallResult {
    session.host.spend(session.setup.figures.create_handle_us);
    session.memory.write(out, session.descriptors.create(Context { stream: StreamHandle::DEFAULT }))
}

fn set_stream(session: &mut Session, context: Handle<Context>, stream: StreamHandle) -> CallResult {
    session.descriptors.get(context)?.stream = stream;
    Ok(())
}

fn get_stream(
    session: &mut Session,
    context: Handle<Context>,
    out: Out<StreamHandle>,
) -> CallResult {
    session.memory.write(out, session.descriptors.get(context)?.stream)
}

fn submit(session: &mut Session, context: Handle<Context>, routine: impl Routine) -> CallResult {
    let stream = session.descriptors.get(context)?.stream;
    routines::submit(session, stream, routine).map(drop)
}

/// An `int` that counts something, and is at least `least`.
fn at_least(least: i32, name: &str, value: i32) -> CallResult<u64> {
    if value < least {
        return Err(
            Status::InvalidValue.because(format!("{name} is {value}, which is under {least}"))
        );
    }
    Ok(value as u64)
}

fn write_each(session: &mut Session, outs: &[Out<i32>], values: &[i64]) -> CallResult {
    outs.iter().zip(values).try_for_each(|(&out, &value)| session.memory.write(out, value as i32))
}

fn signed(sizes: &[u64]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// As many of the values as the program has `room` for.
fn write_ints(session: &mut Session, out: Out<i32>, room: i32, values: &[i64]) -> CallResult {
    let room = at_least(0, "the number of dimensions", room)? as usize;
    let values: Vec<_> = values.iter().take(room).map(|&value| value as i32).collect();
    session.memory.write_array(out, &values)
}

/// Three arrays, each with a value for each spatial axis.
fn read_spatial(
    session: &mut Session,
    rank: i32,
    arrays: [In<i32>; 3],
) -> CallResult<[Vec<i32>; 3]> {
    Status::NotSupported
        .unless(rank <= MAX_SPATIAL_RANK, "it takes at most 6 spatial dimensions")?;
    let rank = at_least(1, "the number of dimensions", rank)? as usize;
    let [first, second, third] = arrays.map(|array| session.memory.read_array(array, rank));
    Ok([first?, second?, third?])
}

/// The spatial sizes of the result of sliding a window of `taps` over an `input`.
fn places(slides: &[Slide], input: &[u64], taps: &[u64]) -> CallResult<Vec<u64>> {
    let axes = slides.iter().zip(input).zip(taps);
    let sizes: Option<_> =
        axes.map(|((slide, &length), &taps)| slide.places(length, taps)).collect();
    sizes.ok_or_else(|| Status::InvalidValue.because("the window is larger than the padded input"))
}
