//! What each warp of one cluster did, in order: the input of [`crate::pipeline`].

use crate::class::MatrixProduct;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// The warps of the cluster's first block come first.
    pub warps: Vec<Vec<Event>>,
    pub blocks: usize,
}

/// One use of a barrier of any kind. It is over once all that signal it or deliver to it have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Phase {
    pub barrier: Barrier,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// By its place among the barriers of all the cluster's blocks.
    Named(u32),
    /// By its place in their shared memory.
    Mbarrier(u32),
    Cluster,
}

/// The work that a warp starts, commits in groups and waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Products,
    Stores,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The ordinary instructions of the basic block with this label.
    Run(u32),
    Signal(Phase),
    Wait(Phase),
    /// A bulk copy to shared memory, in whole sectors.
    Load {
        bytes: u32,
        is_from_global: bool,
    },
    /// The warp's last load signals this when it arrives.
    Deliver(Phase),
    /// A bulk copy to global memory, in whole lines.
    Store {
        bytes: u32,
    },
    /// `shared_bytes` are what the whole warpgroup reads for it.
    Product {
        product: MatrixProduct,
        shared_bytes: u32,
    },
    Commit(Queue),
    /// Until at most this many groups are pending.
    Drain(Queue, u32),
}
