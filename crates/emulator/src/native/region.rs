//! A *region*: consecutive steps in which no lane depends on another, as one graph.

use rustc_hash::FxHashMap;
use warpcamp_ptx::opcode::Arithmetic;

use super::floats::Floats;
use super::graph::{Graph, Node, NodeId, Value};
use super::integers;
use super::liveness::{Need, Needs};
use super::window::{AccessGroup, Layout};
use crate::alu::Slot;
use crate::code::{AluRun, Step, Transfer};
use crate::count::Direction;

/// If one misses, all take the slow way.
const MAX_GROUPS: usize = 16;

pub struct Region {
    /// How many steps it has.
    pub steps: usize,
    pub nodes: Vec<Node>,
    /// The registers that it changes, in the order of their values.
    pub results: Vec<(NodeId, Slot)>,
    /// Its loads.
    pub groups: Vec<AccessGroup>,
}

/// What a region needs in order to take in loads.
#[derive(Clone, Copy)]
pub struct Loads<'a> {
    /// The index of the window for its first group.
    pub first_window: usize,
    /// What each load's addresses are likely to suit.
    pub layouts: &'a dyn Fn(&Transfer) -> Option<Layout>,
}

/// The fixed registers that hold constants.
pub type Constants = FxHashMap<Slot, u32>;

struct Builder<'g> {
    graph: &'g Graph,
    constants: &'g Constants,
    floats: Floats<'g>,
    written: FxHashMap<Slot, Value<'g>>,
    groups: Vec<AccessGroup>,
}

impl Region {
    /// The longest at the start of `steps`, which may be empty. `needs` has what is needed after each
    /// of them.
    pub fn new(
        steps: &[Step],
        needs: &[Needs],
        constants: &Constants,
        loads: Option<Loads>,
    ) -> Self {
        let graph = Graph::default();
        let mut builder = Builder {
            graph: &graph,
            constants,
            floats: Floats::default(),
            written: FxHashMap::default(),
            groups: Vec::new(),
        };
        let joins = |step: &&Step| match (step, loads) {
            (Step::Alu(run), _) => builder.add_run(run),
            (Step::Load(load), Some(loads)) => builder.add_load(load, loads),
            _ => false,
        };
        let steps = steps.iter().take_while(joins).count();
        let result = |(&slot, &value)| match needs[steps - 1].of(slot) {
            Need::None => None,
            Need::Number => Some((builder.floats.with_any_nan(value).id, slot)),
            Need::Bits => Some((Value::clone(&value).id, slot)),
        };
        let mut results: Vec<_> = builder.written.iter().filter_map(result).collect();
        results.sort_unstable();
        Self { steps, nodes: graph.nodes(), results, groups: builder.groups }
    }
}

impl<'g> Builder<'g> {
    fn read(&self, slot: Slot) -> Value<'g> {
        self.written.get(&slot).copied().unwrap_or_else(|| {
            let constant = self.constants.get(&slot);
            self.graph.add(constant.map_or(Node::Register(slot), |&value| Node::Constant(value)))
        })
    }

    /// Adds all of its instructions or, giving false, none.
    fn add_run(&mut self, run: &AluRun) -> bool {
        let mut replaced = Vec::new();
        for (index, (defs, uses)) in run.instructions().enumerate() {
            let inputs: Vec<_> = uses.iter().map(|&slot| self.read(slot)).collect();
            let outputs = run.opcodes.get(index).and_then(|opcode| self.lower(opcode, &inputs));
            let Some(outputs) = outputs.filter(|outputs| outputs.len() == defs.len()) else {
                for (slot, old) in replaced.into_iter().rev() {
                    match old {
                        Some(value) => self.written.insert(slot, value),
                        None => self.written.remove(&slot),
                    };
                }
                return false;
            };
            for (&slot, value) in defs.iter().zip(outputs) {
                replaced.push((slot, self.written.insert(slot, value)));
            }
        }
        true
    }

    fn lower(&mut self, opcode: &Arithmetic, inputs: &[Value<'g>]) -> Option<Vec<Value<'g>>> {
        integers::lower(opcode, inputs).or_else(|| Some(vec![self.floats.lower(opcode, inputs)?]))
    }

    /// Its addresses are checked before the region starts, so they must be known by then.
    fn add_load(&mut self, load: &Transfer, loads: Loads) -> bool {
        let own =
            (loads.layouts)(load).and_then(|layout| AccessGroup::of(load, Direction::Load, layout));
        let Some(own) = own else { return false };
        if own.high.iter().chain([&own.low]).any(|slot| self.written.contains_key(slot)) {
            return false;
        }
        let offset = load.access.offset as i32;
        let is_alike = |group: &AccessGroup| (group.low, group.high) == (own.low, own.high);
        let group = match self.groups.iter().position(is_alike) {
            Some(group) => {
                self.groups[group].members.extend(own.members);
                group
            }
            None if self.groups.len() == MAX_GROUPS => return false,
            None => {
                self.groups.push(own);
                self.groups.len() - 1
            }
        };
        let layout = self.groups[group].layout;
        let picks = (layout == Layout::Permuted)
            .then(|| self.graph.add(Node::Picks(loads.first_window + group)).id);
        self.written
            .insert(load.data[0], self.graph.add(Node::Load { group, offset, layout, picks }));
        true
    }
}
