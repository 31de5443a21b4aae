//! The unit in which emulated work is metered, and its prices.
//!
//! Fuel decides what is sampled, what counts as a hang and what `clock()` reads. So these prices
//! are part of a verdict, and stay as they are when an instruction becomes cheaper to emulate.

/// One basic arithmetic instruction of one warp costs one.
pub type Fuel = u64;

pub const BASIC: Fuel = 1;
/// Arithmetic in a rare type or mode, and the special functions.
pub const COMPLEX: Fuel = 64;
/// The end of a basic block: a branch, or falling through to a label.
pub const JUMP: Fuel = 3;
/// A barrier, or an instruction that a warp's lanes execute together.
pub const SYNC: Fuel = 16;
/// A call or a return.
pub const CALL: Fuel = 128;
/// An atomic, an operation on an mbarrier, or starting an asynchronous copy.
pub const ATOMIC: Fuel = 128;
/// A product of matrices.
pub const TENSOR: Fuel = 1024;
/// A function of the driver's, or a fetch through a texture or surface.
pub const BUILTIN: Fuel = 1024;

/// A load of this many 32-bit words for each thread.
pub fn load(words: usize) -> Fuel {
    4 + 2 * words as Fuel
}

pub fn store(words: usize) -> Fuel {
    8 + 8 * words as Fuel
}

/// One warp's part of a `wgmma` with this many columns.
pub fn warpgroup_product(columns: u16) -> Fuel {
    128 + 8 * Fuel::from(columns)
}

// The rest depend on what a launch does, and are charged as it runs.

pub const WARP_START: Fuel = 16;
/// An iteration of a loop that polls and changes nothing, on top of its instructions.
pub const IDLE_ITERATION: Fuel = 64;

pub fn block_start(shared_bytes: u64) -> Fuel {
    shared_bytes / 1024
}

/// An access to global memory by this many lanes, whose addresses lie `span` bytes apart.
pub fn scattering(span: u64, lanes: u32) -> Fuel {
    (span / 64).min(2 * Fuel::from(lanes))
}

pub fn bulk_copy(bytes: u64) -> Fuel {
    bytes / 4
}

/// A bulk copy that moves nothing, and only counts its lines.
pub fn bulk_addresses(bytes: u64) -> Fuel {
    bytes / 128
}

/// One thread's `printf`, which writes this many bytes.
pub fn printing(bytes: u64) -> Fuel {
    64 + 8 * bytes
}
