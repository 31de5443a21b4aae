//! Whole graphs: making, instantiating, updating and launching them.

use std::sync::Arc;

use super::prelude::*;
use super::user_objects::destroy_unreferenced;
use crate::state::graphs::{Graph, Schedule};
use crate::work::conditionals::{self, Conditional};
use crate::work::{self, Work};

/// `cudaGraphExecUpdateErrorTopologyChanged`
const TOPOLOGY_CHANGED: u64 = 2;

pub fn declare(table: &mut Table) {
    table.add(create, &[runtime("cudaGraphCreate"), driver("cuGraphCreate", 10000)]);
    table.add(clone, &[runtime("cudaGraphClone"), driver("cuGraphClone", 10000)]);
    table.add(destroy, &[runtime("cudaGraphDestroy"), driver("cuGraphDestroy", 10000)]);
    table.add_written_in_cpp(&[runtime("cudaGraphDebugDotPrint")]);
    table.add(to_dot, &[internal("warpcampGraphAsDot", Library::Runtime)]);

    let calls = [
        runtime("cudaGraphInstantiate"),
        runtime("cudaGraphInstantiateWithFlags"),
        driver("cuGraphInstantiateWithFlags", 11040),
    ];
    table.add(instantiate, &calls);
    table.add(instantiate_with_parameters, &[driver("cuGraphInstantiateWithParams", 12000)]);
    table.add(update, &[runtime("cudaGraphExecUpdate"), driver("cuGraphExecUpdate_v2", 12000)]);
    table.add(upload, &[runtime("cudaGraphUpload"), driver("cuGraphUpload", 11010)]);
    table.add(launch, &[runtime("cudaGraphLaunch"), driver("cuGraphLaunch", 10000)]);
    let calls = [runtime("cudaGraphExecDestroy"), driver("cuGraphExecDestroy", 10000)];
    table.add(destroy_executable, &calls);
}

pub fn schedule(session: &mut Session, graph: GraphHandle) -> CallResult<Schedule> {
    let mut schedule = session.graphs.get(graph)?.schedule(|| session.streams.new_sequence())?;
    for (node, _) in Arc::make_mut(&mut schedule) {
        if let Work::Conditional(Conditional { graphs, bodies, .. }) = &mut node.work {
            *bodies = graphs
                .iter()
                .map(|&body| self::schedule(session, body))
                .collect::<CallResult<_>>()?;
        }
    }
    Ok(schedule)
}

fn create(session: &mut Session, out: Out<GraphHandle>, _flags: Ignored) -> CallResult {
    session.memory.write(out, session.graphs.add(Graph::default()))
}

fn clone(session: &mut Session, out: Out<GraphHandle>, graph: GraphHandle) -> CallResult {
    let copy = session.graphs.get(graph)?.clone();
    session.memory.write(out, session.graphs.add(copy))
}

fn destroy(session: &mut Session, graph: GraphHandle) -> CallResult {
    session.graphs.destroy(graph)?;
    destroy_unreferenced(session)
}

fn to_dot(session: &mut Session, graph: GraphHandle) -> CallResult<String> {
    Ok(session.graphs.get(graph)?.to_dot())
}

fn instantiate(
    session: &mut Session,
    out: Out<ExecutableHandle>,
    graph: GraphHandle,
    _flags: Ignored,
) -> CallResult {
    let schedule = schedule(session, graph)?;
    session.host.spend(session.setup.figures.instantiate_node_us * schedule.len() as f64);
    let references = session.graphs.get(graph)?.references.clone();
    session.memory.write(out, session.graphs.add_executable(schedule, references))
}

/// `parameters` is a `CUDA_GRAPH_INSTANTIATE_PARAMS`, whose last two words say what went wrong.
fn instantiate_with_parameters(
    session: &mut Session,
    out: Out<ExecutableHandle>,
    graph: GraphHandle,
    parameters: Out<u64>,
) -> CallResult {
    instantiate(session, out, graph, Ignored)?;
    session.memory.write_array(parameters.element(2), &[0, 0])
}

/// `result` is a `cudaGraphExecUpdateResultInfo`: the outcome, and the two nodes to blame.
fn update(
    session: &mut Session,
    executable: ExecutableHandle,
    graph: GraphHandle,
    result: Out<[u64; 3]>,
) -> CallResult {
    let schedule = schedule(session, graph)?;
    let references = session.graphs.get(graph)?.references.clone();
    if session.graphs.executable(executable)?.update(schedule, references) {
        destroy_unreferenced(session)?;
        return session.memory.write(result, [0; 3]);
    }
    session.memory.write(result, [TOPOLOGY_CHANGED, 0, 0])?;
    // Programs expect this, and instantiate the graph afresh.
    Err(CallError::Unreported(Status::GraphExecUpdateFailure))
}

fn upload(session: &mut Session, executable: ExecutableHandle, _stream: Ignored) -> CallResult {
    session.graphs.executable(executable).map(drop)
}

fn launch(session: &mut Session, handle: ExecutableHandle, stream: StreamHandle) -> CallResult {
    let executable = session.graphs.executable(handle)?.clone();
    let stream = session.stream(stream)?;
    if session.streams[stream].capture.is_some() {
        return work::capture(session, stream, Work::Graph(executable.schedule));
    }
    session.host.spend(session.setup.figures.submit_graph_us);
    let placement = session.streams[stream].placement;
    let mut start = session.streams.ready(stream, session.host.now())?;
    start.join(&executable.end);
    conditionals::assign_defaults(session, &executable.schedule)?;
    let end = work::run_graph(session, &executable.schedule, placement, start)?;
    session.streams.advance(stream, &end);
    session.graphs.executable(handle)?.end = end;
    Ok(())
}

fn destroy_executable(session: &mut Session, executable: ExecutableHandle) -> CallResult {
    session.graphs.destroy_executable(executable)?;
    destroy_unreferenced(session)
}
