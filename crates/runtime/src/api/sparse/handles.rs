//! A handle and its settings.

use crate::api::prelude::*;
use crate::api::scalars::PointerMode;
use crate::state::descriptors::{Descriptor, Handle};

/// That of the library which comes with the pinned compiler: its major, minor and patch.
const VERSION: [i32; 3] = [12, 7, 10];

#[derive(Clone, Copy)]
pub struct Context {
    pub stream: StreamHandle,
    pub pointer_mode: PointerMode,
}

pub type SparseHandle = Handle<Context>;

impl Descriptor for Context {
    const CREATOR: &'static str = "cusparseCreate";
}

/// A `cusparseMatDescr_t`. Only the older routines read one, but many programs still make one.
struct OlderDescription;

impl Descriptor for OlderDescription {
    const CREATOR: &'static str = "cusparseCreateMatDescr";
}

pub fn declare(table: &mut Table) {
    table.add(create, &[cusparse("cusparseCreate")]);
    table.add(destroy::<Context>, &[cusparse("cusparseDestroy")]);
    table.add(get_version, &[cusparse("cusparseGetVersion")]);
    table.add(get_property, &[cusparse("cusparseGetProperty")]);
    table.add(set_stream, &[cusparse("cusparseSetStream")]);
    table.add(get_stream, &[cusparse("cusparseGetStream")]);
    table.add(set_pointer_mode, &[cusparse("cusparseSetPointerMode")]);
    table.add(get_pointer_mode, &[cusparse("cusparseGetPointerMode")]);
    table.add(create_older, &[cusparse("cusparseCreateMatDescr")]);
    table.add(destroy::<OlderDescription>, &[cusparse("cusparseDestroyMatDescr")]);
    table.add(set_older("cusparseMatrixType_t", 4), &[cusparse("cusparseSetMatType")]);
    table.add(set_older("cusparseIndexBase_t", 2), &[cusparse("cusparseSetMatIndexBase")]);
}

fn create(session: &mut Session, out: Out<SparseHandle>) -> CallResult {
    session.host.spend(session.setup.figures.create_handle_us);
    let context = Context { stream: StreamHandle::DEFAULT, pointer_mode: PointerMode::Host };
    session.memory.write(out, session.descriptors.create(context))
}

pub fn destroy<T: Descriptor>(session: &mut Session, handle: Option<Handle<T>>) -> CallResult {
    handle.map_or(Ok(()), |handle| session.descriptors.destroy(handle))
}

fn get_version(session: &mut Session, _handle: Ignored, out: Out<i32>) -> CallResult {
    let [major, minor, patch] = VERSION;
    session.memory.write(out, 1000 * major + 100 * minor + patch)
}

fn get_property(session: &mut Session, property: u32, out: Out<i32>) -> CallResult {
    session.memory.write(out, choose("libraryPropertyType", property, &VERSION)?)
}

fn set_stream(session: &mut Session, handle: SparseHandle, stream: StreamHandle) -> CallResult {
    session.descriptors.get(handle)?.stream = stream;
    Ok(())
}

fn get_stream(session: &mut Session, handle: SparseHandle, out: Out<StreamHandle>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.stream)
}

fn set_pointer_mode(session: &mut Session, handle: SparseHandle, mode: u32) -> CallResult {
    session.descriptors.get(handle)?.pointer_mode = PointerMode::of(mode)?;
    Ok(())
}

fn get_pointer_mode(session: &mut Session, handle: SparseHandle, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.pointer_mode as u32)
}

fn create_older(session: &mut Session, out: Out<Handle<OlderDescription>>) -> CallResult {
    session.memory.write(out, session.descriptors.create(OlderDescription))
}

fn set_older(
    name: &'static str,
    values: u32,
) -> impl Fn(&mut Session, Handle<OlderDescription>, u32) -> CallResult {
    move |session, handle, value| {
        session.descriptors.get(handle)?;
        Status::InvalidValue.unless(value < values, &format!("{value} is no {name}"))
    }
}
