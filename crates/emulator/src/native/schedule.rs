//! Puts a region's work in order, for one, two or all four quarters of a warp at a time.
//!
//! The host overlaps only instructions that are near each other. So the quarters are interleaved, as
//! far as its registers and its cache of instructions allow.

use super::graph::{Node, NodeId};
use super::region::Region;
use crate::alu::Slot;

/// How many quarters are interleaved, if one has at most this many tasks and live values.
struct Interleaving {
    quarters: usize,
    tasks: usize,
    live: usize,
}

/// A few spills cost less than the overlap gains.
const INTERLEAVINGS: [Interleaving; 2] = [
    Interleaving { quarters: 4, tasks: 128, live: 7 },
    Interleaving { quarters: 2, tasks: 256, live: 9 },
];

#[derive(Clone, Copy)]
pub enum Task {
    Compute(NodeId),
    /// With the quarter, in its pass.
    Store(NodeId, Slot, usize),
}

pub struct Schedule {
    /// How many quarters one pass over the tasks does.
    pub quarters: usize,
    /// Each with its quarter in that pass.
    pub nodes: Vec<(Node, usize)>,
    pub tasks: Vec<Task>,
}

impl Schedule {
    /// If there is a `mask`, only the lanes in that register are changed.
    pub fn new(region: &Region, mask: Option<Slot>) -> Self {
        let mut nodes = region.nodes.clone();
        let tasks = one_quarter(region, mask, &mut nodes);
        let live = most_live(&nodes, &tasks);
        let fits = INTERLEAVINGS.iter().find(|it| tasks.len() <= it.tasks && live <= it.live);
        let quarters = fits.map_or(1, |it| it.quarters);

        // The quarters share their constants.
        let copy = |id: NodeId, quarter: usize| match nodes[id] {
            Node::Constant(_) => id * quarters,
            _ => id * quarters + quarter,
        };
        let copy_task = |(task, quarter): (&Task, usize)| match *task {
            Task::Compute(id) => Task::Compute(copy(id, quarter)),
            Task::Store(id, slot, _) => Task::Store(copy(id, quarter), slot, quarter),
        };
        let copy_node =
            |(node, quarter): (&Node, usize)| (node.renamed(|id| copy(id, quarter)), quarter);
        Self {
            quarters,
            tasks: for_each_quarter(&tasks, quarters).map(copy_task).collect(),
            nodes: for_each_quarter(&nodes, quarters).map(copy_node).collect(),
        }
    }
}

impl Task {
    pub fn operands(self, node: impl Fn(NodeId) -> Node) -> impl Iterator<Item = NodeId> {
        let (computed, stored) = match self {
            Self::Compute(id) => (Some(node(id)), None),
            Self::Store(id, ..) => (None, Some(id)),
        };
        computed.into_iter().flat_map(|node| node.operands()).chain(stored)
    }
}

fn for_each_quarter<T>(items: &[T], quarters: usize) -> impl Iterator<Item = (&T, usize)> {
    items.iter().flat_map(move |item| (0..quarters).map(move |quarter| (item, quarter)))
}

/// The nodes that the results need, in their order, with each result stored as soon as it is known.
fn one_quarter(region: &Region, mask: Option<Slot>, nodes: &mut Vec<Node>) -> Vec<Task> {
    let mut is_needed = vec![false; region.nodes.len()];
    region.results.iter().for_each(|&(id, _)| is_needed[id] = true);
    for (id, node) in region.nodes.iter().enumerate().rev() {
        if is_needed[id] {
            node.operands().for_each(|operand| is_needed[operand] = true);
        }
    }
    let mut add = |node| {
        nodes.push(node);
        nodes.len() - 1
    };
    let mask = mask.map(|slot| add(Node::Register(slot)));
    let mut results = region.results.iter().peekable();
    let mut tasks = Vec::new();
    for (id, &node) in region.nodes.iter().enumerate() {
        if is_needed[id] && node.is_computed() {
            tasks.push(Task::Compute(id));
        }
        while let Some(&(_, slot)) = results.next_if(|(result, _)| *result == id) {
            match mask {
                _ if node == Node::Register(slot) => {}
                None => tasks.push(Task::Store(id, slot, 0)),
                Some(mask) => {
                    let old = add(Node::Register(slot));
                    let blend = add(Node::Blend([old, id, mask]));
                    tasks.extend([Task::Compute(blend), Task::Store(blend, slot, 0)]);
                }
            }
        }
    }
    tasks
}

/// Of the values that the tasks compute, at any one time.
fn most_live(nodes: &[Node], tasks: &[Task]) -> usize {
    let mut is_live = vec![false; nodes.len()];
    let mut live = 0;
    let mut most = 0;
    for &task in tasks.iter().rev() {
        live -= usize::from(matches!(task, Task::Compute(_)));
        for id in task.operands(|id| nodes[id]).filter(|&id| nodes[id].is_computed()) {
            live += usize::from(!std::mem::replace(&mut is_live[id], true));
        }
        most = most.max(live);
    }
    most
}
