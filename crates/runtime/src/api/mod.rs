//! Every call that a program can make, in one table.
//!
//! Each module here declares its calls and holds their handlers. A handler's parameters are those of
//! the C function, as [`Argument`]s. The table also makes the library's exports
//! ([`crate::bindings`]) and answers `cuGetProcAddress`.

mod arguments;
mod attributes;
mod blas;
mod capture;
mod contexts;
mod copies;
mod devices;
mod dnn;
mod entry_points;
mod errors;
mod events;
mod exchange;
mod fft;
mod graph_memory;
mod graphs;
mod launches;
mod linking;
mod memory;
mod modules;
mod nccl;
mod nodes;
mod nvtx;
mod pointers;
mod pools;
mod reports;
mod scalars;
mod scripts;
mod sparse;
mod streams;
mod table;
mod tensor_maps;
mod tensors;
#[cfg(test)]
mod tests;
mod textures;
mod timers;
mod user_objects;
mod virtual_memory;

use std::collections::BTreeSet;
use std::sync::LazyLock;

pub use arguments::{Argument, In, Ordinal, Out, TextPtr, Words};
pub use attributes::DEVICE_ATTRIBUTES;
pub use table::{Call, Handler, Linkage, Role, Traits, without_version};

/// What every module of handlers needs.
mod prelude {
    pub use warpcamp_emulator::DevicePtr;

    pub use super::arguments::*;
    pub use super::table::*;
    pub use crate::handles::*;
    pub use crate::session::Session;
    pub use crate::status::{CallError, CallResult, Library, Status};
}

/// That of the pinned compiler, as `1000 × major + 10 × minor`.
const CUDA_VERSION: i32 = 13_020;

static CALLS: LazyLock<Vec<Call>> = LazyLock::new(|| {
    let mut table = table::Table::default();
    blas::declare(&mut table);
    capture::declare(&mut table);
    contexts::declare(&mut table);
    copies::declare(&mut table);
    devices::declare(&mut table);
    dnn::declare(&mut table);
    entry_points::declare(&mut table);
    errors::declare(&mut table);
    events::declare(&mut table);
    exchange::declare(&mut table);
    fft::declare(&mut table);
    graph_memory::declare(&mut table);
    graphs::declare(&mut table);
    launches::declare(&mut table);
    linking::declare(&mut table);
    memory::declare(&mut table);
    modules::declare(&mut table);
    nccl::declare(&mut table);
    nodes::declare(&mut table);
    nvtx::declare(&mut table);
    pointers::declare(&mut table);
    pools::declare(&mut table);
    reports::declare(&mut table);
    scripts::declare(&mut table);
    sparse::declare(&mut table);
    streams::declare(&mut table);
    tensors::declare(&mut table);
    tensor_maps::declare(&mut table);
    textures::declare(&mut table);
    timers::declare(&mut table);
    user_objects::declare(&mut table);
    virtual_memory::declare(&mut table);
    table.0
});

/// A request names a call by its index here.
pub fn calls() -> &'static [Call] {
    &CALLS
}

/// The call that the library exports as `symbol`.
pub fn exported(symbol: &str) -> Option<&'static Call> {
    calls().iter().find(|call| call.symbol == symbol && call.linkage != Linkage::Internal)
}

/// The driver's calls that we lack. The library exports them all the same, since some programs look
/// up every call that there is before they make any.
pub fn lacking_driver_calls() -> impl Iterator<Item = &'static str> {
    let names =
        include_str!("../../driver_calls.txt").lines().filter(|line| !line.starts_with('#'));
    // A loader that prefers a later form of a call should settle for the one that we have.
    names.filter(|name| exported(name).or(exported(without_version(name))).is_none())
}

/// Every function of NVIDIA's libraries that a program may call on the emulator.
pub fn supported_calls() -> BTreeSet<&'static str> {
    let documented = calls().iter().filter(|call| call.linkage == Linkage::Documented);
    documented.map(|call| call.symbol).collect()
}
