//! A catalogue of GPUs, occupancy, and a kernel's predicted time from what it did.
//!
//! The emulator supplies an [`Activity`], counted in PTX instructions. A [`Listing`] of the machine
//! code turns that into what the GPU would issue, and [`predict`] turns that into a time.
//! The header of `predict.rs` gives the algorithm and its limits. [`opportunities`] predicts it again,
//! with one cause of slowness removed at a time.

mod activity;
mod annotate;
mod audit;
mod catalogue;
mod class;
mod copies;
mod copy_queue;
mod demand;
mod facts;
mod flops;
mod flow;
mod gpu;
mod gpu_file;
mod latency;
mod listing;
mod metrics;
mod occupancy;
mod pipe;
mod pipeline;
mod predict;
mod shape;
mod slow_calls;
mod stalls;
pub mod trace;
mod units;
mod weights;
mod what_if;

pub use activity::{Activity, Counts, Example, Instruction, Traffic};
pub use annotate::{Annotations, Cost, SassInstruction, annotate};
pub use audit::Doubt;
pub use catalogue::{CatalogueError, Entry, Figure};
pub use class::{Class, MatrixProduct, SlowCall};
pub use demand::{Counters, Cycles, LineCost, Unit};
pub use facts::{DataSheet, Mig, MigGeometry, MigProfile, MigShape, Price, Server, Training};
pub use flops::Flops;
pub use gpu::{Gpu, Links};
pub use listing::Listing;
pub use metrics::Metric;
pub use occupancy::{Footprint, LaunchError, MAX_CLUSTER, Occupancy, PORTABLE_CLUSTER, Resource};
pub use pipeline::Overlap;
pub use predict::{Breakdown, Limiter, Prediction, predict};
pub use shape::Shape;
pub use slow_calls::CallCost;
pub use stalls::{Stall, Stalls};
pub use units::Seconds;
pub use what_if::{
    Conflict, LoadPattern, Needs, Opportunity, Remedy, Reuse, Subject, opportunities,
};
