//! A PTX machine that runs a warp at a time, and counts what it does.
//!
//! PTX text is parsed into a [`Module`]. A [`Kernel`] is decoded from it once, and an [`Instance`]
//! launches it on a [`Memory`]. The same launch gives the same [`Run`] on every host and with any
//! number of threads.
//!
//! [`warpcamp_ptx`] does the parsing and decoding, and defines what each opcode means and costs.

mod alu;
mod code;
mod count;
mod exec;
mod fault;
mod hazard;
mod kernel;
mod lanes;
mod launch;
mod memory;
mod module;
mod native;
mod sanitize;
mod texture;
mod touch;
mod watch;

pub use count::{Direction, has_bank_conflict};
pub use fault::{
    AccessError, Awaited, Fault, FaultCause, FaultKind, Region, TensorMapFault, Thread, Waiter,
};
pub use hazard::{
    AccessKind, AsyncHazard, AsyncMisuse, BarrierMisuse, Byte, Hazard, HazardKind, Lack, Race,
    RaceKind, RacingAccess, Reader, ThreadAt, UninitialisedSink, UninitialisedSource,
    UninitialisedUse,
};
pub use kernel::Kernel;
pub use lanes::Isa;
pub use launch::{BlockRun, Budget, Ending, Extent, Launch, Options, Run};
pub use memory::{
    Buffer, BufferState, DevicePtr, Mapping, Memory, Words, collect_in_huge_pages,
    prefer_huge_pages,
};
pub use module::{Instance, LoadError, Module};
pub use texture::Texture;
pub use touch::{Detail, Touch, Usage};
pub use warpcamp_ptx::fuel::{Fuel, WARP_START};
pub use warpcamp_ptx::ir::AlignedOperand;
pub use warpcamp_ptx::tensor_map;
pub use watch::{Computation, Watch};
