//! Finds or fetches NVIDIA's compiler, and drives it.
//!
//! [`Store`] keeps the pinned wheels in the user's cache. [`Toolchain`] turns a [`Source`] into
//! PTX and a cubin, with NVRTC where it can and nvcc where the file holds host code. It also
//! builds whole programs, from [`Object`]s.
//!
//! A fault of the machine is an [`Error`], and never a [`Diagnostic`]: `trial` tells them apart.

mod architectures;
mod build_folder;
mod cache;
mod command_line;
mod compile;
mod diagnostics;
mod emulator_toolkit;
mod error;
mod headers;
mod host;
mod host_compiler;
mod inventory;
mod limits;
mod link;
mod nvcc;
mod nvrtc;
mod nvrtc_process;
mod pip;
mod ptx_link;
mod ptx_version;
mod rust;
mod source;
mod store;
mod toolkit;
mod trial;
mod wheels;

pub use architectures::Architectures;
pub use build_folder::require_temporary_room;
pub use command_line::NvccArgument;
pub use compile::{Binary, Compilation, Toolchain};
pub use diagnostics::{Diagnostic, Level, Resources};
pub use emulator_toolkit::{EmulatorToolkit, StandIns};
pub use error::Error;
pub use host::{Flags, Object};
pub use host_compiler::{HostCompiler, Support};
pub use inventory::Damage;
pub use limits::Runaway;
pub use link::{Library, Linked};
pub use ptx_link::link_ptx;
pub use ptx_version::PtxVersion;
pub use source::{Header, NotText, Source};
pub use store::{Event, Observer, Staging, Store};
pub use trial::Part;
pub use wheels::Bundle;
