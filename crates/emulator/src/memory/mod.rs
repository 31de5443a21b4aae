//! The address spaces.
//!
//! Every buffer and every shared array sits alone in a wide range of addresses. So an access that
//! runs off one never lands in the next, and the report can say which it ran off.

mod global;
mod local;
mod overlay;
mod pages;
mod reductions;

pub(crate) use global::UndefinedWords;
pub use global::{Buffer, BufferState, DevicePtr, Mapping, Memory, Words};
pub(crate) use local::LocalMemory;
pub use overlay::{LINE_BYTES, Line, Overlay};
pub use pages::{collect_in_huge_pages, prefer_huge_pages};
pub use reductions::{Operand, Reduction, Reductions};
