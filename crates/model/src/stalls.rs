//! What warps do with their cycles, under Nsight Compute's names for the states of a warp.
//!
//! The cycles that a warp would take with an SM to itself are read from its machine code. A wave
//! takes longer than that. What the warps lose to each other is shared out between the units in the
//! proportions in which the smooth maximum counts them, and what they lose by waiting together goes
//! to the barriers. A wait is charged to the line that is waited for, whereas Nsight Compute shows
//! it at the line that waits.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::demand::{Demand, LineCost, Unit};
use crate::latency::CONTROL_LATENCY;
use crate::listing::Sass;
use crate::pipe::Pipe;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stall {
    /// For a load from global or local memory.
    LongScoreboard,
    /// For shared memory, a shuffle or a special function.
    ShortScoreboard,
    /// For the result of an instruction whose latency is fixed.
    Wait,
    Barrier,
    BranchResolving,
    Sleeping,
    /// Its arithmetic pipe is taken.
    MathPipeThrottle,
    /// The queue for shared memory and special functions is full.
    MioThrottle,
    /// The queue for local and global memory is full.
    LgThrottle,
    /// It could issue, but the scheduler chose another warp.
    NotSelected,
    /// It issues.
    Selected,
}

/// Cycles of warps, added up over the warps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stalls([f64; Stall::ALL.len()]);

/// What the launch's warps lose to each other, in cycles added up over the warps.
pub(crate) struct Contention {
    /// In the queues of the units, with each unit's part of that.
    pub for_units: f64,
    pub unit_parts: [f64; Unit::ALL.len()],
    /// In longer waits for a busy DRAM.
    pub for_dram: f64,
    /// By waiting at the same time as the rest of their block.
    pub together: f64,
    /// In the longest queue of atomics.
    pub for_atomics: f64,
}

impl Stall {
    pub const ALL: [Self; 11] = {
        use Stall::*;
        [
            LongScoreboard,
            ShortScoreboard,
            Wait,
            Barrier,
            BranchResolving,
            Sleeping,
            MathPipeThrottle,
            MioThrottle,
            LgThrottle,
            NotSelected,
            Selected,
        ]
    };

    /// As Nsight Compute's "Warp State Statistics" has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::LongScoreboard => "long scoreboard",
            Self::ShortScoreboard => "short scoreboard",
            Self::Wait => "wait",
            Self::Barrier => "barrier",
            Self::BranchResolving => "branch resolving",
            Self::Sleeping => "sleeping",
            Self::MathPipeThrottle => "math pipe throttle",
            Self::MioThrottle => "MIO throttle",
            Self::LgThrottle => "LG throttle",
            Self::NotSelected => "not selected",
            Self::Selected => "selected",
        }
    }

    /// Nsight Compute's metric for the cycles in this state, for each instruction that is issued.
    pub(crate) fn metric(self) -> String {
        let name = self.name().to_lowercase().replace(' ', "_");
        format!("smsp__average_warps_issue_stalled_{name}_per_issue_active.ratio")
    }

    /// The state of a warp that is held up by the queue for this unit, on this line.
    fn behind(unit: Unit, line: &LineCost) -> Self {
        match unit {
            Unit::Issue if line.is_mostly_constant_reads() => Self::MioThrottle,
            Unit::Issue => Self::NotSelected,
            Unit::Fp32 | Unit::Fp16 | Unit::Fp64 | Unit::Integer | Unit::Tensor => {
                Self::MathPipeThrottle
            }
            Unit::Special => Self::MioThrottle,
            Unit::LoadStore | Unit::DataCache
                if line.shared_wavefronts >= line.counts.l1_wavefronts =>
            {
                Self::MioThrottle
            }
            Unit::L2 | Unit::Dram if line.counts.loads.requests > 0.0 => Self::LongScoreboard,
            Unit::LoadStore | Unit::DataCache | Unit::L2 | Unit::Dram => Self::LgThrottle,
        }
    }
}

impl Index<Stall> for Stalls {
    type Output = f64;
    fn index(&self, stall: Stall) -> &f64 {
        &self.0[stall as usize]
    }
}

impl IndexMut<Stall> for Stalls {
    fn index_mut(&mut self, stall: Stall) -> &mut f64 {
        &mut self.0[stall as usize]
    }
}

impl Stalls {
    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// Adds what `count` executions of an instruction cost a warp that has an SM to itself.
    /// `waiting` is the cycles for which its results are waited for.
    pub(crate) fn add_instruction(&mut self, sass: &Sass, count: f64, waiting: f64) {
        self[Stall::Selected] += count;
        self[Stall::Wait] += count * f64::from(sass.schedule.stall.saturating_sub(1));
        match sass.name() {
            "BRA" => self[Stall::BranchResolving] += count * CONTROL_LATENCY,
            "BAR" => self[Stall::Barrier] += count * CONTROL_LATENCY,
            _ => {}
        }
        match sass.pipe() {
            Pipe::Global | Pipe::Local => self[Stall::LongScoreboard] += waiting,
            _ => self[Stall::ShortScoreboard] += waiting,
        }
    }
}

impl Contention {
    /// Shares it out between the lines. `warps_per_block` all sleep when their block does.
    pub fn charge(&self, demand: &mut Demand, warps_per_block: f64) {
        let total = demand.total.clone();
        let part = |own: f64, all: f64| if all > 0.0 { own / all } else { 0.0 };
        for line in demand.lines.values_mut() {
            let mut extra = Stalls::default();
            for (unit, unit_part) in Unit::ALL.into_iter().zip(self.unit_parts) {
                extra[Stall::behind(unit, line)] +=
                    self.for_units * unit_part * part(line.cycles[unit], total.cycles[unit]);
            }
            let of_waiting = part(line.waiting, total.waiting);
            extra[Stall::LongScoreboard] += self.for_dram * of_waiting;
            if total.stalls[Stall::Barrier] > 0.0 {
                extra[Stall::Barrier] +=
                    self.together * line.stalls[Stall::Barrier] / total.stalls[Stall::Barrier];
            } else {
                extra[Stall::LongScoreboard] += self.together * of_waiting;
            }
            extra[Stall::LgThrottle] += self.for_atomics * part(line.queueing, total.queueing);
            extra[Stall::Sleeping] += line.counts.paused_cycles * warps_per_block;
            for stall in Stall::ALL {
                line.stalls[stall] += extra[stall];
                demand.total.stalls[stall] += extra[stall];
            }
        }
    }
}
