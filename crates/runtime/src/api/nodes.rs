//! Building a graph node by node, changing its nodes, and asking about them.
//!
//! `client/graphs.cpp` adds a node by capturing the matching call from a stream of its own, so that
//! a node is checked and run exactly like that call.

use warpcamp_emulator::Buffer;

use super::graphs::schedule;
use super::prelude::*;
use crate::state::graphs::{self, Graph, Node};
use crate::state::streams::Capture;
use crate::work::conditionals::{Condition, Conditional, Control};
use crate::work::{self, Work};

/// `cudaGraphCondAssignDefault`
const ASSIGN_DEFAULT: u32 = 1;
/// Each takes a graph, so a size that is garbage must not be believed.
const MAX_CASES: u32 = 1 << 16;

const WRITTEN_IN_CPP: [&str; 20] = [
    "cudaGraphAddChildGraphNode",
    "cudaGraphAddEmptyNode",
    "cudaGraphAddHostNode",
    "cudaGraphAddKernelNode",
    "cudaGraphAddMemAllocNode",
    "cudaGraphAddMemFreeNode",
    "cudaGraphAddMemcpyNode",
    "cudaGraphAddMemcpyNode1D",
    "cudaGraphAddMemcpyNodeFromSymbol",
    "cudaGraphAddMemcpyNodeToSymbol",
    "cudaGraphAddMemsetNode",
    "cudaGraphAddNode",
    "cudaGraphExecHostNodeSetParams",
    "cudaGraphExecKernelNodeSetParams",
    "cudaGraphExecMemcpyNodeSetParams",
    "cudaGraphExecMemcpyNodeSetParams1D",
    "cudaGraphExecMemsetNodeSetParams",
    "cudaGraphKernelNodeSetParams",
    "cudaGraphMemcpyNodeSetParams",
    "cudaGraphMemsetNodeSetParams",
];

pub fn declare(table: &mut Table) {
    let request = |symbol| internal(symbol, Library::Runtime);
    table.add_written_in_cpp(&WRITTEN_IN_CPP.map(runtime));
    table.add(begin_node, &[request("warpcampBeginNode").titled("adding a node")]);
    table.add(end_node, &[request("warpcampEndNode")]);
    table.add(add_child, &[request("warpcampChildGraph").titled("cudaGraphAddChildGraphNode")]);
    table.add(create_condition, &[runtime("cudaGraphConditionalHandleCreate")]);
    table.add(add_conditional, &[request("warpcampConditional").titled("cudaGraphAddNode")]);
    table.add(replace_node, &[request("warpcampReplaceNode").titled("changing a node")]);
    table.add(add_dependencies, &[runtime("cudaGraphAddDependencies")]);
    table.add(
        get_nodes_that(|_| true),
        &[runtime("cudaGraphGetNodes"), driver("cuGraphGetNodes", 10000)],
    );
    let is_root = |node: &Node| node.dependencies.is_empty();
    table.add(
        get_nodes_that(is_root),
        &[runtime("cudaGraphGetRootNodes"), driver("cuGraphGetRootNodes", 10000)],
    );
    table.add(get_edges, &[runtime("cudaGraphGetEdges")]);
    table.add(get_type, &[runtime("cudaGraphNodeGetType"), driver("cuGraphNodeGetType", 10000)]);
}

fn begin_node(
    session: &mut Session,
    out: Out<StreamHandle>,
    graph: GraphHandle,
    dependencies: In<NodeHandle>,
    count: u64,
) -> CallResult {
    session.graphs.get(graph)?;
    let dependencies = session.memory.read_array(dependencies, count as usize)?;
    let capture = Capture { graph, dependencies: dependencies.into_iter().collect() };
    let stream = session.streams.create_for_node(session.device(), capture);
    session.memory.write(out, stream.handle())
}

fn end_node(session: &mut Session, handle: StreamHandle, out: Out<NodeHandle>) -> CallResult {
    let stream = session.stream(handle)?;
    let graph = session.streams[stream].capture.as_ref().ok_or_else(graphs::unknown)?.graph;
    // Handles grow, so a node that is younger than the stream is the one that it captured.
    if session.graphs.get(graph)?.nodes.last().is_none_or(|last| last.handle.0 < handle.0) {
        work::capture(session, stream, Work::Empty)?;
    }
    session.streams.destroy(handle)?;
    let node = session.graphs.get(graph)?.nodes.last().ok_or_else(graphs::unknown)?;
    session.memory.write(out, node.handle)
}

fn add_child(session: &mut Session, stream: StreamHandle, child: GraphHandle) -> CallResult {
    let schedule = schedule(session, child)?;
    work::submit(session, stream, Work::Graph(schedule))?;
    let stream = session.stream(stream)?;
    let parent = session.streams[stream].capture.as_ref().ok_or_else(graphs::unknown)?.graph;
    let references = session.graphs.get(child)?.references.clone();
    session.graphs.get(parent)?.references.retain_all(&references);
    Ok(())
}

fn create_condition(
    session: &mut Session,
    out: Out<u64>,
    graph: GraphHandle,
    default: u32,
    flags: u32,
) -> CallResult {
    session.graphs.get(graph)?;
    Status::InvalidValue.unless(flags <= ASSIGN_DEFAULT, "those are not its flags")?;
    let address = session.memory.heap.buffers.allocate(Buffer::zeroed("a graph's condition", 4)).0;
    let default = (flags == ASSIGN_DEFAULT).then_some(default);
    session.graphs.conditions.insert(address, Condition { address, default });
    session.memory.write(out, address)
}

/// `kind` is a `cudaGraphConditionalNodeType`, and `out` gets the new graphs of its bodies.
fn add_conditional(
    session: &mut Session,
    stream: StreamHandle,
    handle: u64,
    kind: u32,
    count: u32,
    out: Out<GraphHandle>,
) -> CallResult {
    let control = match (kind, count) {
        (0, 1 | 2) => Control::If,
        (1, 1) => Control::While,
        (2, 1..=MAX_CASES) => Control::Switch,
        _ => return Err(Status::InvalidValue.because("that type of node has no such size")),
    };
    let why = "the handle was never created, or another node has it";
    let condition = session.graphs.conditions.remove(&handle);
    let condition = condition.ok_or_else(|| Status::InvalidValue.because(why))?;
    let graphs: Vec<_> = (0..count).map(|_| session.graphs.add(Graph::default())).collect();
    session.memory.write_array(out, &graphs)?;
    let node = Conditional { condition, control, graphs, bodies: Vec::new() };
    work::submit(session, stream, Work::Conditional(node)).map(drop)
}

/// With no executable, the node is changed in its own graph.
fn replace_node(
    session: &mut Session,
    executable: Option<ExecutableHandle>,
    node: NodeHandle,
    replacement: NodeHandle,
) -> CallResult {
    let work = session.graphs.node(replacement)?.work.clone();
    let node = match executable {
        Some(executable) => session.graphs.executable(executable)?.node_mut(node)?,
        None => session.graphs.node(node)?,
    };
    let is_alike = node.work.node_type() == work.node_type();
    Status::InvalidValue.unless(is_alike, "the node is of another type")?;
    node.work = work;
    Ok(())
}

fn add_dependencies(
    session: &mut Session,
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    _edge_data: Ignored,
    count: u64,
) -> CallResult {
    let from = session.memory.read_array(from, count as usize)?;
    let to = session.memory.read_array(to, count as usize)?;
    for (from, to) in from.into_iter().zip(to) {
        session.graphs.get(graph)?.add_edge(from, to)?;
    }
    Ok(())
}

fn get_nodes_that(
    is_wanted: fn(&Node) -> bool,
) -> impl Fn(&mut Session, GraphHandle, Option<Out<NodeHandle>>, Out<u64>) -> CallResult {
    move |session, graph, out, count| {
        let nodes = session.graphs.get(graph)?.nodes.iter().filter(|node| is_wanted(node));
        let handles = nodes.map(|node| node.handle).collect();
        write_lists(session, &[(out, handles)], count)
    }
}

fn get_edges(
    session: &mut Session,
    graph: GraphHandle,
    from: Option<Out<NodeHandle>>,
    to: Option<Out<NodeHandle>>,
    _edge_data: Ignored,
    count: Out<u64>,
) -> CallResult {
    let (earlier, later) = session.graphs.get(graph)?.edges().unzip();
    write_lists(session, &[(from, earlier), (to, later)], count)
}

fn get_type(session: &mut Session, node: NodeHandle, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.graphs.node(node)?.work.node_type() as u32)
}

/// Fills each array that is given, as far as `count` has room, and says how many there are.
fn write_lists(
    session: &mut Session,
    lists: &[(Option<Out<NodeHandle>>, Vec<NodeHandle>)],
    count: Out<u64>,
) -> CallResult {
    let mut length = lists[0].1.len();
    for (out, handles) in lists {
        if let Some(out) = *out {
            length = length.min(session.memory.read(count.into_input())? as usize);
            session.memory.write_array(out, &handles[..length])?;
        }
    }
    session.memory.write(count, length as u64)
}
