//! What following a piece of advice is predicted to gain.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Always a prediction, also beside a time that was measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub cause: Cause,
    /// What the prediction assumes: "with no conflicts".
    pub change: String,
    /// The share of the time that it saves.
    pub predicted_share: f64,
    pub predicted_seconds_saved: f64,
    /// The score that an exercise's answer would then have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_utilisation: Option<f64>,
}

/// Something that costs time, and that a programmer can remove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Uncoalesced,
    BankConflicts,
    /// Lanes of a warp read different addresses of constant memory.
    ConstantReads,
    LocalMemory,
    IdleLanes,
    Occupancy,
    BlockSize,
    /// Too few loads are on their way to cover the wait for each.
    LoadsInFlight,
    /// The tensor cores idle while tiles are on their way from the TMA.
    StarvedConsumers,
    /// Too few threads or blocks to fill the GPU.
    SmallGrid,
    /// A last wave that is partly empty, or one block that outlasts the rest.
    Tail,
    /// Most blocks have nothing to do.
    EmptyBlocks,
    /// Blocks spend their time combining a few values from each thread.
    WorkPerThread,
    /// Each value is read again for every output that it goes into.
    Reuse,
    /// Shared memory is read a word at a time.
    NarrowReads,
    Atomics,
    DoublePrecision,
    /// They could do the products, and do not.
    TensorCores,
    /// Divisions, exponentials and the like.
    MathFunctions,
    IntegerInstructions,
    /// More arithmetic than the problem needs.
    RepeatedArithmetic,
    /// More traffic to DRAM than the data need.
    RepeatedTraffic,
    /// `printf`, the heap, or a sleep.
    Calls,
    PageMigration,
    DefaultStream,
}

impl Gain {
    /// No advice is given that would save less than this share of the time.
    pub const WORTH_SAYING: f64 = 0.03;

    /// For a change that saves `saved` of `total` seconds.
    pub fn new(cause: Cause, change: impl Into<String>, saved: f64, total: f64) -> Self {
        Self {
            cause,
            change: change.into(),
            predicted_share: saved / total,
            predicted_seconds_saved: saved,
            predicted_utilisation: None,
        }
    }

    pub fn is_worth_saying(&self) -> bool {
        self.predicted_share >= Self::WORTH_SAYING
    }
}

impl fmt::Display for Gain {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Nothing takes no time at all.
        let percent = (100.0 * self.predicted_share).min(99.0);
        write!(formatter, "{}, it is predicted to take {percent:.0}% less time", self.change)?;
        match self.predicted_utilisation {
            Some(score) => write!(formatter, ", and to reach {:.0}%", 100.0 * score),
            None => Ok(()),
        }
    }
}
