//! A kernel's SASS and PTX, each instruction with its line of source and what it cost a launch.
//!
//! As JSON these types are a contract: fields may be added, never renamed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warpcamp_diagnostics::Location;
use warpcamp_model::{Cost, Gpu, LineCost, SassInstruction, Unit, annotate};

use crate::{Function, Profile};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineCode {
    pub kernel: String,
    pub registers: u32,
    /// Otherwise it was not launched, and has no counts or costs.
    pub is_profiled: bool,
    /// In the order of the source. Instructions that have no line come first.
    pub lines: Vec<CodeLine>,
}

/// One line of source, and the instructions that it became.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CodeLine {
    pub location: Option<Location>,
    /// Of the predicted time, for which it keeps its busiest unit at work.
    pub share: f64,
    pub sass: Vec<CodeInstruction>,
    pub ptx: Vec<CodeInstruction>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeInstruction {
    /// A byte's offset in the SASS, or a line's number in the PTX.
    pub address: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub text: String,
    /// These four are those of a [`Cost`].
    pub executions: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    pub share: f64,
    pub waiting: f64,
}

/// Four decimals, which keeps a stored report short.
fn rounded(share: f64) -> f64 {
    (1e4 * share).round() / 1e4
}

impl CodeInstruction {
    fn new(address: u32, label: Option<&str>, text: String, cost: Option<&Cost>) -> Self {
        let plain = Self { address, label: label.map(String::from), text, ..Self::default() };
        let Some(cost) = cost else { return plain };
        Self {
            executions: cost.executions.round() as u64,
            unit: Some(cost.unit).filter(|_| cost.share > 0.0),
            share: rounded(cost.share),
            waiting: rounded(cost.waiting),
            ..plain
        }
    }
}

impl MachineCode {
    /// `launch` is one of `function`, with the GPU that it was predicted for.
    pub fn new(
        function: &Function,
        launch: Option<(&Profile, &Gpu)>,
    ) -> Result<Self, warpcamp_toolchain::Error> {
        let listing = function.listing()?;
        let costs = launch.and_then(|(Profile { shape, occupancy, activity, .. }, gpu)| {
            Some(annotate(gpu, shape, occupancy, listing, activity.as_ref()?))
        });
        let locations: BTreeMap<_, _> = function.kernel.ptx_lines().collect();
        let mut lines: BTreeMap<Option<&Location>, CodeLine> = BTreeMap::new();

        for (index, instruction) in listing.instructions().enumerate() {
            let SassInstruction { address, label, text, ptx_line, is_padding } = instruction;
            if is_padding {
                continue;
            }
            let location = ptx_line.and_then(|line| *locations.get(&line)?);
            let cost = costs.as_ref().map(|costs| &costs.sass[index]);
            let label = label.filter(|_| address > 0);
            let instruction = CodeInstruction::new(address, label, single_spaced(text), cost);
            lines.entry(location).or_default().sass.push(instruction);
        }
        let ptx: Vec<_> = function.ptx().lines().collect();
        for (&number, &location) in &locations {
            let (before, rest) = ptx.split_at((number as usize - 1).min(ptx.len()));
            let cost = costs.as_ref().and_then(|costs| costs.ptx.get(&number));
            let instruction =
                CodeInstruction::new(number, label_after(before), statement(rest), cost);
            lines.entry(location).or_default().ptx.push(instruction);
        }

        let share = |location: Option<&Location>| {
            let prediction = &launch?.0.prediction;
            let is_own = |cost: &&LineCost| cost.location.as_ref() == location;
            let cycles = prediction.lines.iter().find(is_own)?.cycles;
            Some(
                Unit::ALL.into_iter().map(|unit| cycles[unit]).fold(0.0, f64::max)
                    / prediction.sm_cycles,
            )
        };
        let locate = |(location, line): (Option<&Location>, CodeLine)| CodeLine {
            location: location.cloned(),
            share: rounded(share(location).unwrap_or(0.0)),
            ..line
        };
        Ok(Self {
            kernel: function.name.to_string(),
            registers: function.resources.registers,
            is_profiled: costs.is_some(),
            lines: lines.into_iter().map(locate).collect(),
        })
    }
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The PTX statement that starts these lines. A call takes several.
fn statement(lines: &[&str]) -> String {
    let last = lines.iter().position(|line| line.contains(';'));
    let text = single_spaced(&lines[..last.map_or(0, |last| last + 1)].join(" "));
    text.trim_end_matches(';').into()
}

/// The label of the PTX instruction that follows these lines.
fn label_after<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with(['.', '/', '{']);
    lines.iter().rev().map(|line| line.trim()).find(is_code)?.strip_suffix(':')
}
