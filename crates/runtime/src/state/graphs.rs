//! Graphs, their nodes, and the executable graphs that are made of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::clock::{SequenceId, Timestamp};
use super::graph_memory::GraphMemory;
use super::user_objects::{Destructor, References, UserObjects};
use crate::findings::Site;
use crate::handles::{ExecutableHandle, GraphHandle, HandleCounter, NodeHandle, UserObjectHandle};
use crate::status::{CallError, CallResult, Status};
use crate::work::Work;
use crate::work::conditionals::Condition;

#[derive(Clone)]
pub struct Node {
    pub handle: NodeHandle,
    pub work: Work,
    pub dependencies: BTreeSet<NodeHandle>,
    pub device: usize,
    pub site: Site,
}

#[derive(Clone, Default)]
pub struct Graph {
    /// In the order in which they were added.
    pub nodes: Vec<Node>,
    /// With those of its child graphs.
    pub references: References,
    /// How many it had when a stream began to be captured into it.
    pub nodes_before_capture: usize,
}

/// A graph's nodes in topological order, each with the branch that it runs in.
pub type Schedule = Arc<Vec<(Node, SequenceId)>>;

#[derive(Clone)]
pub struct Executable {
    pub schedule: Schedule,
    /// A launch waits for the one before.
    pub end: Timestamp,
    pub references: References,
}

impl Graph {
    /// From each node to one that depends on it.
    pub fn edges(&self) -> impl Iterator<Item = (NodeHandle, NodeHandle)> {
        let nodes = self.nodes.iter();
        nodes.flat_map(|node| node.dependencies.iter().map(|&before| (before, node.handle)))
    }

    pub fn add_edge(&mut self, from: NodeHandle, to: NodeHandle) -> CallResult {
        let node = self.nodes.iter_mut().find(|node| node.handle == to).ok_or_else(unknown)?;
        node.dependencies.insert(from);
        Ok(())
    }

    /// Whether every node that has been captured is one of `last`, or comes before one.
    pub fn ends_in(&self, last: BTreeSet<NodeHandle>) -> bool {
        let mut reached = last;
        for node in self.nodes.iter().skip(self.nodes_before_capture).rev() {
            if !reached.contains(&node.handle) {
                return false;
            }
            reached.extend(&node.dependencies);
        }
        true
    }

    /// A node carries on the branch of one before it where it can, and else starts a new one.
    pub fn schedule(&self, mut new_sequence: impl FnMut() -> SequenceId) -> CallResult<Schedule> {
        let mut waiting = self.nodes.clone();
        let mut ordered = Vec::new();
        // Each placed node's branch, until a later node carries it on.
        let mut branches = HashMap::<NodeHandle, Option<SequenceId>>::new();
        while !waiting.is_empty() {
            let placed_before = ordered.len();
            for node in std::mem::take(&mut waiting) {
                if !node.dependencies.iter().all(|handle| branches.contains_key(handle)) {
                    waiting.push(node);
                    continue;
                }
                let inherited =
                    node.dependencies.iter().find_map(|handle| branches.get_mut(handle)?.take());
                let sequence = inherited.unwrap_or_else(&mut new_sequence);
                branches.insert(node.handle, Some(sequence));
                ordered.push((node, sequence));
            }
            let why = "the graph has a cycle, or depends on a node of another graph";
            Status::InvalidValue.unless(ordered.len() > placed_before, why)?;
        }
        Ok(Arc::new(ordered))
    }

    /// In Graphviz's language.
    pub fn to_dot(&self) -> String {
        let mut text = String::from("digraph {\n");
        for node in &self.nodes {
            text += &format!("  n{:x} [label={:?}];\n", node.handle.0, node.work.title());
        }
        for (from, to) in self.edges() {
            text += &format!("  n{:x} -> n{:x};\n", from.0, to.0);
        }
        text + "}\n"
    }
}

impl Executable {
    pub fn node_mut(&mut self, handle: NodeHandle) -> CallResult<&mut Node> {
        let mut nodes = Arc::make_mut(&mut self.schedule).iter_mut().map(|(node, _)| node);
        nodes.find(|node| node.handle == handle).ok_or_else(unknown)
    }

    /// Takes the new nodes if they have the topology of the old ones, and says whether they had.
    pub fn update(&mut self, new: Schedule, references: References) -> bool {
        let outline = |(node, _): &(Node, SequenceId)| {
            (std::mem::discriminant(&node.work), node.dependencies.len())
        };
        let is_alike = new.iter().map(outline).eq(self.schedule.iter().map(outline));
        if is_alike {
            self.schedule = new;
            self.references = references;
        }
        is_alike
    }
}

pub struct Graphs {
    pub memory: GraphMemory,
    /// By their handles, those that no node has yet.
    pub conditions: HashMap<u64, Condition>,
    graphs: BTreeMap<GraphHandle, Graph>,
    executables: HashMap<ExecutableHandle, Executable>,
    handles: HandleCounter,
    pub user_objects: UserObjects,
}

impl Graphs {
    pub fn new(handles: HandleCounter) -> Self {
        Self {
            memory: GraphMemory::default(),
            conditions: HashMap::new(),
            user_objects: UserObjects::default(),
            graphs: BTreeMap::new(),
            executables: HashMap::new(),
            handles,
        }
    }

    pub fn add(&mut self, graph: Graph) -> GraphHandle {
        let handle = GraphHandle(self.handles.next());
        self.graphs.insert(handle, graph);
        handle
    }

    pub fn destroy(&mut self, handle: GraphHandle) -> CallResult {
        self.graphs.remove(&handle).map(drop).ok_or_else(unknown)
    }

    pub fn get(&mut self, handle: GraphHandle) -> CallResult<&mut Graph> {
        self.graphs.get_mut(&handle).ok_or_else(unknown)
    }

    pub fn new_node_handle(&self) -> NodeHandle {
        NodeHandle(self.handles.next())
    }

    /// A clone's nodes have the handles of the original's, so the oldest graph's is the one meant.
    pub fn node(&mut self, handle: NodeHandle) -> CallResult<&mut Node> {
        let mut nodes = self.graphs.values_mut().flat_map(|graph| &mut graph.nodes);
        nodes.find(|node| node.handle == handle).ok_or_else(unknown)
    }

    pub fn add_executable(
        &mut self,
        schedule: Schedule,
        references: References,
    ) -> ExecutableHandle {
        let handle = ExecutableHandle(self.handles.next());
        self.executables
            .insert(handle, Executable { schedule, end: Timestamp::default(), references });
        handle
    }

    pub fn destroy_executable(&mut self, handle: ExecutableHandle) -> CallResult {
        self.executables.remove(&handle).map(drop).ok_or_else(unknown)
    }

    pub fn executable(&mut self, handle: ExecutableHandle) -> CallResult<&mut Executable> {
        self.executables.get_mut(&handle).ok_or_else(unknown)
    }

    pub fn add_object(&mut self, destructor: Destructor, count: u64) -> UserObjectHandle {
        let handle = UserObjectHandle(self.handles.next());
        self.user_objects.add(handle, destructor, count);
        handle
    }

    pub fn take_unreferenced_objects(&mut self) -> Vec<Destructor> {
        let of_graphs = self.graphs.values().map(|graph| &graph.references);
        let of_executables = self.executables.values().map(|executable| &executable.references);
        self.user_objects.take_unreferenced(&Vec::from_iter(of_graphs.chain(of_executables)))
    }
}

pub fn unknown() -> CallError {
    Status::InvalidValue.because("the graph or node was never created, or has been destroyed")
}
