//! Capturing a graph from streams.

use super::prelude::*;
use crate::state::graphs::Graph;
use crate::state::streams::CaptureMode;

/// `cudaStreamSetCaptureDependencies`
const REPLACE_DEPENDENCIES: u32 = 1;

pub fn declare(table: &mut Table) {
    table
        .add(begin, &[runtime("cudaStreamBeginCapture"), driver("cuStreamBeginCapture_v2", 10010)]);
    let calls =
        [runtime("cudaStreamBeginCaptureToGraph"), driver("cuStreamBeginCaptureToGraph", 12030)];
    table.add(begin_in_graph, &calls);
    table.add(end, &[runtime("cudaStreamEndCapture"), driver("cuStreamEndCapture", 10000)]);
    table
        .add(get_status, &[runtime("cudaStreamIsCapturing"), driver("cuStreamIsCapturing", 10000)]);
    table.add_written_in_cpp(&[
        runtime("cudaStreamGetCaptureInfo"),
        driver("cuStreamGetCaptureInfo_v3", 12030),
    ]);
    let call = internal("warpcampCaptureInfo", Library::Runtime).titled("cudaStreamGetCaptureInfo");
    table.add(get_info, &[call]);
    table.add(update_dependencies, &[runtime("cudaStreamUpdateCaptureDependencies")]);
    table.add(
        exchange_mode,
        &[
            runtime("cudaThreadExchangeStreamCaptureMode"),
            driver("cuThreadExchangeStreamCaptureMode", 10010),
        ],
    );
}

fn begin(session: &mut Session, stream: StreamHandle, mode: u32) -> CallResult {
    let stream = session.stream(stream)?;
    session
        .streams
        .begin_capture(stream, CaptureMode(mode), || session.graphs.add(Graph::default()))
}

fn begin_in_graph(
    session: &mut Session,
    handle: StreamHandle,
    graph: GraphHandle,
    dependencies: In<NodeHandle>,
    edge_data: Ignored,
    count: u64,
    mode: u32,
) -> CallResult {
    let stream = session.stream(handle)?;
    let known = session.graphs.get(graph)?;
    session.streams.begin_capture(stream, CaptureMode(mode), || graph)?;
    known.nodes_before_capture = known.nodes.len();
    update_dependencies(session, handle, dependencies, edge_data, count, REPLACE_DEPENDENCIES)
}

/// A program that has captured into a graph of its own may not want its handle again.
fn end(session: &mut Session, stream: StreamHandle, out: Option<Out<GraphHandle>>) -> CallResult {
    session.memory.write_if_wanted(out, GraphHandle(0))?;
    let stream = session.stream(stream)?;
    let capture = session.streams.end_capture(stream)?;
    let is_joined = session.graphs.get(capture.graph)?.ends_in(capture.dependencies);
    let why = "a stream that joined the capture was not waited for by the first";
    Status::StreamCaptureUnjoined.unless(is_joined, why)?;
    session.memory.write_if_wanted(out, capture.graph)
}

fn get_status(session: &mut Session, stream: StreamHandle, out: Out<u32>) -> CallResult {
    let stream = session.stream(stream)?;
    session.memory.write(out, session.streams.capture_status(stream) as u32)
}

/// `dependencies` has room for as many as an earlier call counted.
fn get_info(
    session: &mut Session,
    handle: StreamHandle,
    status: Out<u32>,
    graph: Out<GraphHandle>,
    count: Out<u64>,
    dependencies: Option<Out<NodeHandle>>,
) -> CallResult {
    get_status(session, handle, status)?;
    let stream = session.stream(handle)?;
    let capture = session.streams[stream].capture.as_ref();
    let nodes: Vec<_> = capture.iter().flat_map(|capture| &capture.dependencies).copied().collect();
    session.memory.write(graph, capture.map_or(GraphHandle(0), |capture| capture.graph))?;
    session.memory.write(count, nodes.len() as u64)?;
    dependencies.map_or(Ok(()), |out| session.memory.write_array(out, &nodes))
}

fn update_dependencies(
    session: &mut Session,
    stream: StreamHandle,
    nodes: In<NodeHandle>,
    _edge_data: Ignored,
    count: u64,
    flags: u32,
) -> CallResult {
    let stream = session.stream(stream)?;
    let nodes = session.memory.read_array(nodes, count as usize)?;
    let capture = session.streams[stream].capture.as_mut();
    let capture = capture.ok_or_else(|| Status::IllegalState.because("it is not captured"))?;
    if flags == REPLACE_DEPENDENCIES {
        capture.dependencies.clear();
    }
    capture.dependencies.extend(nodes);
    Ok(())
}

fn exchange_mode(session: &mut Session, mode: Out<u32>) -> CallResult {
    let new = CaptureMode(session.memory.read(mode.into_input())?);
    let old = std::mem::replace(&mut session.threads.current_mut().capture_mode, new);
    session.memory.write(mode, old.0)
}
