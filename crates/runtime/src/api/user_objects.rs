//! User objects, which tie a resource of the program's to the lives of graphs.

use super::prelude::*;
use crate::state::user_objects::Destructor;

/// `cudaUserObjectNoDestructorSync`
const NO_DESTRUCTOR_SYNC: u32 = 1;
/// `cudaGraphUserObjectMove`
const MOVE: u32 = 1;

pub fn declare(table: &mut Table) {
    table.add(create, &[runtime("cudaUserObjectCreate"), driver("cuUserObjectCreate", 11030)]);
    table.add(retain, &[runtime("cudaUserObjectRetain"), driver("cuUserObjectRetain", 11030)]);
    table.add(release, &[runtime("cudaUserObjectRelease"), driver("cuUserObjectRelease", 11030)]);
    let calls = [runtime("cudaGraphRetainUserObject"), driver("cuGraphRetainUserObject", 11030)];
    table.add(retain_for_graph, &calls);
    let calls = [runtime("cudaGraphReleaseUserObject"), driver("cuGraphReleaseUserObject", 11030)];
    table.add(release_for_graph, &calls);
}

/// To follow every call that may drop an object's last reference.
pub fn destroy_unreferenced(session: &mut Session) -> CallResult {
    for Destructor { function, data } in session.graphs.take_unreferenced_objects() {
        session.memory.connection().call(function, [data, 0, 0])?;
    }
    Ok(())
}

fn valid_count(count: u32) -> CallResult<u64> {
    let is_valid = (1..=i32::MAX as u32).contains(&count);
    Status::InvalidValue.unless(is_valid, "a count of references is from 1 to INT_MAX")?;
    Ok(count.into())
}

fn create(
    session: &mut Session,
    out: Out<UserObjectHandle>,
    data: u64,
    FunctionPtr(function): FunctionPtr,
    count: u32,
    flags: u32,
) -> CallResult {
    Status::InvalidValue.unless(function != 0, "it needs a destructor")?;
    let why = "its flags must be cudaUserObjectNoDestructorSync";
    Status::InvalidValue.unless(flags == NO_DESTRUCTOR_SYNC, why)?;
    let object = session.graphs.add_object(Destructor { function, data }, valid_count(count)?);
    session.memory.write(out, object)
}

fn retain(session: &mut Session, object: UserObjectHandle, count: u32) -> CallResult {
    let objects = &mut session.graphs.user_objects;
    objects.require_live(object)?;
    objects.of_program.retain(object, valid_count(count)?);
    Ok(())
}

fn release(session: &mut Session, object: UserObjectHandle, count: u32) -> CallResult {
    session.graphs.user_objects.of_program.release(object, valid_count(count)?)?;
    destroy_unreferenced(session)
}

fn retain_for_graph(
    session: &mut Session,
    graph: GraphHandle,
    object: UserObjectHandle,
    count: u32,
    flags: u32,
) -> CallResult {
    let count = valid_count(count)?;
    Status::InvalidValue.unless(flags <= MOVE, "those are not its flags")?;
    session.graphs.user_objects.require_live(object)?;
    // A call that fails moves nothing.
    session.graphs.get(graph)?;
    if flags == MOVE {
        session.graphs.user_objects.of_program.release(object, count)?;
    }
    session.graphs.get(graph)?.references.retain(object, count);
    Ok(())
}

fn release_for_graph(
    session: &mut Session,
    graph: GraphHandle,
    object: UserObjectHandle,
    count: u32,
) -> CallResult {
    session.graphs.get(graph)?.references.release(object, valid_count(count)?)?;
    destroy_unreferenced(session)
}
