//! The opaque values by which a program names CUDA's objects.

use std::cell::Cell;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};

use crate::api::{Argument, Words};

/// Far from any address of a function, which stands for its kernel.
const FIRST_HANDLE: u64 = 1 << 46;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u64);

        impl Argument for $name {
            fn decode(words: &mut Words) -> Self {
                Self(words.take())
            }
        }
    )*};
}

handles! {
    ContextHandle,
    StreamHandle,
    EventHandle,
    ModuleHandle,
    /// A kernel or a variable: its address in the program, or a handle from the driver.
    SymbolHandle,
    /// A link of device code that is under way.
    LinkHandle,
    PoolHandle,
    /// Memory that has no address until it is mapped.
    PhysicalHandle,
    GraphHandle,
    NodeHandle,
    /// An instantiated graph.
    ExecutableHandle,
    UserObjectHandle,
    CommHandle,
}

/// All the parts of a session share one counter. So a handle of one kind is never taken for one of
/// another, and a larger handle is a younger one.
#[derive(Clone, Default)]
pub struct HandleCounter(Rc<Cell<u64>>);

impl HandleCounter {
    pub fn next(&self) -> u64 {
        // Handles look like aligned pointers.
        self.0.set(self.0.get() + 16);
        FIRST_HANDLE + self.0.get()
    }
}
