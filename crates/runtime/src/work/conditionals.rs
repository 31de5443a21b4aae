//! A graph's conditional nodes, which run their bodies as a value that kernels set decides.

use std::sync::atomic::Ordering::Relaxed;

use warpcamp_diagnostics::{Finding, Kind};

use super::{Work, run_graph};
use crate::figures::micros;
use crate::findings::{AtCall, Site};
use crate::handles::GraphHandle;
use crate::session::Session;
use crate::state::clock::Timestamp;
use crate::state::graphs::Schedule;
use crate::state::streams::Placement;
use crate::status::{CallError, CallResult};

/// Its handle is the address of its value, to which `cudaGraphSetConditional` stores.
#[derive(Clone, Copy)]
pub struct Condition {
    pub address: u64,
    /// The value with which each launch of its graph starts.
    pub default: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    /// A second body is for a value of zero.
    If,
    While,
    Switch,
}

#[derive(Clone)]
pub struct Conditional {
    pub condition: Condition,
    pub control: Control,
    /// The program fills these after it has added the node.
    pub graphs: Vec<GraphHandle>,
    /// What they held when the node's own graph was instantiated.
    pub bodies: Vec<Schedule>,
}

/// Before a graph is launched.
pub fn assign_defaults(session: &mut Session, schedule: &Schedule) -> CallResult {
    for (node, _) in schedule.iter() {
        let Work::Conditional(Conditional { condition, bodies, .. }) = &node.work else { continue };
        if let Some(value) = condition.default {
            session.memory.store(condition.address, &value.to_le_bytes())?;
            session.memory.heap.count_write(condition.address);
        }
        bodies.iter().try_for_each(|body| assign_defaults(session, body))?;
    }
    Ok(())
}

/// Gives the node's end.
pub fn run(
    session: &mut Session,
    node: &Conditional,
    placement: Placement,
    mut end: Timestamp,
    site: Site,
) -> CallResult<Timestamp> {
    // Its launches are recorded to be repeated, and may be left out meanwhile.
    if session.recorder.journal.is_some() {
        return Err(CallError::unsupported("a conditional node in a `solve`"));
    }
    loop {
        end.time += micros(session.setup.figures.graph_node_us);
        let value: u32 =
            bytemuck::pod_read_unaligned(&session.memory.load(node.condition.address, 4)?);
        let index = match node.control {
            Control::If | Control::While => usize::from(value == 0),
            Control::Switch => value as usize,
        };
        let Some(body) = node.bodies.get(index) else { return Ok(end) };
        end = run_graph(session, body, placement, end)?;
        if node.control != Control::While || session.devices[placement.device].has_faulted() {
            return Ok(end);
        }
        // A round counts as a call, so that the run's limits hold.
        let setup = &session.setup;
        let is_spent = setup.calls.fetch_add(1, Relaxed) >= setup.settings.limits.calls;
        if is_spent || setup.is_cancelled.load(Relaxed) {
            let finding = Finding::error(Kind::Hang, "a graph's WHILE node does not finish")
                .help("a kernel in its body has to call cudaGraphSetConditional with 0");
            return Err(CallError::fatal(finding.at_call(site, "it is added here")));
        }
    }
}
