//! What a finding is about.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Compile,
    MissingKernel,
    Signature,
    Launch,
    OutOfBounds,
    Misaligned,
    Uninitialised,
    Race,
    Barrier,
    Hang,
    Trap,
    Mismatch,
    InputModified,
    Precision,
    Budget,
    Unsupported,
    Contention,
    /// A predicted time cannot be relied on.
    Prediction,
    CompilerWarning,
    Limiter,
    Uncoalesced,
    BankConflict,
    LocalMemory,
    Divergence,
    /// A CUDA call failed, or was misused.
    Api,
    Leak,
    DoubleFree,
    /// The host code crashed, aborted or gave a failing status.
    Crash,
    /// The GPU waits for the host.
    Idle,
    /// Kernels wait for managed memory to come to their GPU.
    PageMigration,
    /// Work in the default stream keeps that of other streams from overlapping.
    DefaultStream,
    /// A file does not follow its format.
    Format,
    /// A valid file does not do what the scenario asks.
    Requirement,
    Waste,
}

impl Kind {
    /// The page that explains it, from the root of the book.
    pub fn book_page(self) -> Option<String> {
        let page = match self {
            Self::OutOfBounds => "fundamentals/indexing",
            Self::Misaligned => "fundamentals/alignment",
            Self::Uninitialised => "fundamentals/uninitialised-values",
            Self::Race => "fundamentals/races",
            Self::Barrier => "fundamentals/barriers",
            Self::Idle | Self::DefaultStream => "fundamentals/streams",
            Self::PageMigration => "fundamentals/transfers",
            Self::Uncoalesced => "architecture/coalescing",
            Self::BankConflict => "architecture/bank-conflicts",
            Self::Divergence => "architecture/divergence",
            Self::LocalMemory => "architecture/registers-and-spills",
            Self::Limiter => "profiling/limiters",
            _ => return None,
        };
        Some(format!("{page}.html"))
    }
}
