//! Shares a launch's predicted cost out among its instructions.
//!
//! The model charges source lines. Given an activity in which each PTX instruction is a line of its
//! own, it charges those. A machine instruction then has its own issue slots and pipe, and a part of
//! what its PTX instruction costs in the memory system and the tensor cores.

use std::collections::{BTreeMap, HashMap};

use warpcamp_diagnostics::Location;

use crate::activity::Activity;
use crate::demand::{LineCost, Unit, charge_issue};
use crate::gpu::Gpu;
use crate::listing::{Listing, Sass};
use crate::occupancy::Occupancy;
use crate::pipe::Pipe;
use crate::predict::{Prediction, predict};
use crate::shape::Shape;
use crate::weights::Weights;

/// The units that are charged for PTX instructions, and not for machine instructions.
const CHARGED_IN_PTX: [Unit; 4] = [Unit::Tensor, Unit::DataCache, Unit::L2, Unit::Dram];

/// What one instruction costs a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// By warps. They are counted for PTX, and estimated from that for machine code.
    pub executions: f64,
    /// The unit that it keeps busiest, and for what share of the launch's time.
    pub unit: Unit,
    pub share: f64,
    /// Its share of all the cycles for which warps wait for global memory.
    pub waiting: f64,
}

pub struct Annotations {
    /// One for each of [`Listing::instructions`].
    pub sass: Vec<Cost>,
    /// By the line in the PTX.
    pub ptx: BTreeMap<u32, Cost>,
}

#[derive(Clone, Copy)]
pub struct SassInstruction<'a> {
    pub address: u32,
    pub label: Option<&'a str>,
    pub text: &'a str,
    pub ptx_line: Option<u32>,
    /// It only fills the space after the code, and no warp can reach it.
    pub is_padding: bool,
}

impl Listing {
    pub fn instructions(&self) -> impl Iterator<Item = SassInstruction<'_>> {
        let code_end = self.code.iter().rposition(|sass| matches!(sass.name(), "EXIT" | "RET"));
        let is_filler = |sass: &Sass| {
            let is_own_target = |label: &str| sass.operands == format!("`({label})");
            sass.name() == "NOP" || sass.label.as_deref().is_some_and(is_own_target)
        };
        self.code.iter().enumerate().map(move |(pc, sass)| SassInstruction {
            address: sass.address,
            label: sass.label.as_deref(),
            text: &sass.text,
            ptx_line: sass.ptx_line,
            is_padding: code_end.is_some_and(|end| pc > end) && is_filler(sass),
        })
    }
}

pub fn annotate(
    gpu: &Gpu,
    shape: &Shape,
    occupancy: &Occupancy,
    listing: &Listing,
    activity: &Activity,
) -> Annotations {
    let mut in_ptx = activity.clone();
    for instruction in &mut in_ptx.instructions {
        instruction.location = Some(Location { file: String::new(), line: instruction.ptx_line });
    }
    let prediction = predict(gpu, shape, occupancy, listing, &in_ptx);
    let located =
        prediction.lines.iter().filter_map(|cost| Some((cost.location.as_ref()?.line, cost)));
    let lines: BTreeMap<u32, &LineCost> = located.collect();

    let warps = shape.blocks() as f64 * shape.warps_per_block() as f64;
    let weights = Weights::new(listing, activity, warps);
    let blocks = listing.blocks.iter().zip(&weights.blocks);
    let counts: Vec<f64> =
        blocks.flat_map(|(block, &count)| block.code.clone().map(move |_| count)).collect();
    // For each PTX line, the executions of the machine instructions that do its access or product.
    let mut carriers: HashMap<u32, f64> = HashMap::new();
    for (sass, count) in listing.code.iter().zip(&counts) {
        if let Some(line) = line_carried_by(sass) {
            *carriers.entry(line).or_default() += count;
        }
    }

    let of_sass = |(sass, &count): (&Sass, &f64)| {
        let mut own = LineCost::default();
        charge_issue(gpu, &mut own, sass, count);
        if let Some(line) = line_carried_by(sass).filter(|_| count > 0.0)
            && let Some(whole) = lines.get(&line)
        {
            let part = count / carriers[&line];
            for unit in CHARGED_IN_PTX {
                own.cycles[unit] = part * whole.cycles[unit];
            }
            own.waiting = part * whole.waiting;
        }
        Cost::new(count, &own, &prediction)
    };
    let mut executions: HashMap<u32, f64> = HashMap::new();
    for instruction in &activity.instructions {
        let most = executions.entry(instruction.ptx_line).or_default();
        *most = most.max(instruction.counts.executions);
    }
    let of_ptx =
        |(&line, cost): (&u32, &&LineCost)| (line, Cost::new(executions[&line], cost, &prediction));
    Annotations {
        sass: listing.code.iter().zip(&counts).map(of_sass).collect(),
        ptx: lines.iter().map(of_ptx).collect(),
    }
}

/// Its line in the PTX, unless it only prepares that line's operands.
fn line_carried_by(sass: &Sass) -> Option<u32> {
    let carries = matches!(
        sass.pipe(),
        Pipe::Shared | Pipe::Global | Pipe::Local | Pipe::Shuffle | Pipe::Tensor
    );
    sass.ptx_line.filter(|_| carries)
}

impl Cost {
    fn new(executions: f64, cost: &LineCost, prediction: &Prediction) -> Self {
        let units = Unit::ALL.into_iter();
        let unit =
            units.max_by(|&a, &b| cost.cycles[a].total_cmp(&cost.cycles[b])).unwrap_or(Unit::Issue);
        Self {
            executions,
            unit,
            share: cost.cycles[unit] / prediction.sm_cycles,
            waiting: cost.waiting / prediction.total.waiting.max(1.0),
        }
    }
}
