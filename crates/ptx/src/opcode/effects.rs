//! Each opcode's effects and fuel: all that the passes know about it beyond its registers.

#![deny(clippy::wildcard_enum_match_arm)]

use crate::asynchronous::Route;
use crate::fuel::{self, Fuel};
use crate::ir::{Access, Block, Builtin, Collective, Exit, Mbarrier, Op, Sampling, Scope};
use crate::types::Space;

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    pub fuel: Fuel,
    /// The access that it makes at the address in its first two registers.
    pub access: Option<Access>,
    /// Where it reads what the kernel itself may have written.
    pub reads: Spaces,
    /// Where it changes what a later read will see.
    pub writes: Spaces,
    pub traffic: Option<Traffic>,
    pub waiting: Waiting,
    /// Whether blocks can tell each other something through it.
    pub links_blocks: bool,
    pub capability: Option<Capability>,
}

/// Some of the three state spaces that a kernel can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spaces {
    global: bool,
    shared: bool,
    local: bool,
}

/// What the counters may see of an opcode in global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Loads,
    /// If it has an [`Effects::access`], the registers after its address hold only data.
    Stores,
}

/// The part that an opcode can play in a loop that waits for another thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// It can see what another thread has done since the last iteration.
    Polls,
    /// Such a loop may have it.
    Idles,
    /// A loop that has it does more than wait.
    Works,
}

/// Something that those who launch a kernel need to know it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Textures,
    AsyncCopies,
    /// Bulk copies or warpgroup products, which reach shared memory by a path of their own.
    AsyncProxy,
    ClusterBarrier,
    DeviceHeap,
    /// Reading the clock, or sleeping.
    Time,
}

#[derive(Clone, Copy, Debug)]
pub struct ExitEffects {
    pub fuel: Fuel,
    pub control: Control,
    pub waiting: Waiting,
}

/// How an exit bears on instructions that do not use its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    None,
    /// It chooses between its successors.
    Branches,
    Calls,
    /// It orders the accesses of different threads.
    Synchronises,
}

impl Op {
    pub fn effects(&self) -> Effects {
        match self {
            Self::Arithmetic(opcode) => Effects {
                fuel: opcode.fuel(),
                waiting: if opcode.is_bookkeeping() { Waiting::Idles } else { Waiting::Works },
                ..Effects::NONE
            },
            Self::Load(access) => Effects {
                fuel: fuel::load(access.words()),
                ..Effects::of_read(access, Traffic::Loads)
            },
            Self::Store(access) => Effects {
                fuel: fuel::store(access.words()),
                writes: Spaces::of(access.space),
                ..Effects::of_access(access, Traffic::Stores)
            },
            Self::Atomic(access, _) => Effects {
                fuel: fuel::ATOMIC,
                writes: Spaces::of(access.space),
                ..Effects::of_read(access, Traffic::Stores)
            },
            Self::CopyAsync(access) => Effects {
                fuel: fuel::ATOMIC,
                reads: Spaces::of(Space::Global),
                writes: Spaces::of(Space::Shared),
                capability: Some(Capability::AsyncCopies),
                ..Effects::of_access(access, Traffic::Loads)
            },
            Self::CopyBulk(copy) => {
                let (from, to, traffic) = match copy.route {
                    Route::GlobalToShared => (Space::Global, Space::Shared, Some(Traffic::Loads)),
                    Route::SharedToGlobal => (Space::Shared, Space::Global, Some(Traffic::Stores)),
                    Route::SharedToShared => (Space::Shared, Space::Shared, None),
                };
                Effects {
                    fuel: fuel::ATOMIC,
                    reads: Spaces::of(from),
                    writes: Spaces::of(to),
                    traffic,
                    links_blocks: copy.reduction.is_some(),
                    capability: Some(Capability::AsyncProxy),
                    ..Effects::NONE
                }
            }
            Self::Product(product) => Effects {
                fuel: fuel::warpgroup_product(product.n),
                reads: Spaces::of(Space::Shared),
                capability: Some(Capability::AsyncProxy),
                ..Effects::NONE
            },
            // These order accesses to shared memory, so a slice that needs those needs them too.
            Self::CommitBulk
            | Self::WaitBulk(_)
            | Self::FenceProxy
            | Self::FenceProducts
            | Self::CommitProducts => {
                Effects { writes: Spaces::of(Space::Shared), ..Effects::NONE }
            }
            Self::ArriveInCluster { .. } => Effects {
                fuel: fuel::SYNC,
                writes: Spaces::of(Space::Shared),
                capability: Some(Capability::ClusterBarrier),
                ..Effects::NONE
            },
            Self::Poll(_) => Effects {
                fuel: fuel::SYNC,
                reads: Spaces::of(Space::Shared),
                writes: Spaces::of(Space::Shared),
                waiting: Waiting::Polls,
                ..Effects::NONE
            },
            Self::CommitCopies | Self::WaitCopies(_) | Self::HandOverCopies => {
                Effects { writes: Spaces::of(Space::Shared), ..Effects::NONE }
            }
            Self::Mbarrier(operation) => Effects {
                fuel: fuel::ATOMIC,
                reads: Spaces::of(Space::Shared),
                writes: Spaces::of(Space::Shared),
                waiting: match operation {
                    Mbarrier::Test => Waiting::Polls,
                    Mbarrier::Init | Mbarrier::Arrive { .. } | Mbarrier::CompleteBytes => {
                        Waiting::Works
                    }
                },
                ..Effects::NONE
            },
            Self::Fence(scope) => Effects {
                waiting: Waiting::Idles,
                links_blocks: *scope == Scope::Device,
                ..Effects::NONE
            },
            Self::Sleep => Effects {
                waiting: Waiting::Polls,
                capability: Some(Capability::Time),
                ..Effects::NONE
            },
            Self::Clock => Effects {
                waiting: Waiting::Idles,
                capability: Some(Capability::Time),
                ..Effects::NONE
            },
            Self::MoveTile(_) | Self::ActiveMask | Self::RequireAligned { .. } => Effects::NONE,
            Self::Builtin(builtin @ (Builtin::Malloc | Builtin::Free)) => Effects {
                fuel: fuel::BUILTIN,
                writes: Spaces::of(Space::Global),
                links_blocks: *builtin == Builtin::Malloc,
                capability: Some(Capability::DeviceHeap),
                ..Effects::NONE
            },
            Self::Builtin(Builtin::Sample(Sampling::Texture { .. })) => Effects {
                fuel: fuel::BUILTIN,
                capability: Some(Capability::Textures),
                ..Effects::NONE
            },
            Self::Builtin(
                Builtin::Printf | Builtin::AssertFail | Builtin::Sample(Sampling::Surface { .. }),
            ) => Effects { fuel: fuel::BUILTIN, ..Effects::NONE },
        }
    }
}

impl Exit {
    pub fn effects(&self) -> ExitEffects {
        let effects = |fuel, control, waiting| ExitEffects { fuel, control, waiting };
        match self {
            Self::Jump | Self::Finish | Self::Trap | Self::Unsupported(_) => {
                effects(fuel::JUMP, Control::None, Waiting::Idles)
            }
            Self::Branch | Self::Table => effects(fuel::JUMP, Control::Branches, Waiting::Idles),
            Self::Call { .. } => effects(fuel::CALL, Control::Calls, Waiting::Works),
            Self::Return => effects(fuel::CALL, Control::None, Waiting::Idles),
            Self::Barrier(_) | Self::Collective(Collective::Sync) => {
                effects(fuel::SYNC, Control::Synchronises, Waiting::Idles)
            }
            Self::Collective(
                Collective::Shuffle(_)
                | Collective::Vote(_)
                | Collective::MatchAny
                | Collective::MatchAll
                | Collective::Reduce(..)
                | Collective::Elect,
            ) => effects(fuel::SYNC, Control::None, Waiting::Idles),
            Self::Collective(Collective::Mma(_)) => {
                effects(fuel::TENSOR, Control::None, Waiting::Works)
            }
        }
    }
}

impl Block {
    /// What one warp pays to run it. Ask before a pass has moved or merged its instructions.
    pub fn fuel(&self) -> Fuel {
        let body: Fuel = self.body.iter().map(|inst| inst.op.effects().fuel).sum();
        body + self.exit.op.effects().fuel
    }
}

impl Effects {
    const NONE: Self = Self {
        fuel: fuel::BASIC,
        access: None,
        reads: Spaces::NONE,
        writes: Spaces::NONE,
        traffic: None,
        waiting: Waiting::Works,
        links_blocks: false,
        capability: None,
    };

    fn of_access(access: &Access, traffic: Traffic) -> Self {
        let may_be_global = access.may_be(Space::Global);
        Self {
            access: Some(*access),
            traffic: may_be_global.then_some(traffic),
            links_blocks: may_be_global && access.scope == Some(Scope::Device),
            ..Self::NONE
        }
    }

    fn of_read(access: &Access, traffic: Traffic) -> Self {
        Self {
            reads: if access.read_only { Spaces::NONE } else { Spaces::of(access.space) },
            waiting: if access.scope.is_some() { Waiting::Polls } else { Waiting::Works },
            ..Self::of_access(access, traffic)
        }
    }

    pub fn polls(&self) -> bool {
        self.waiting == Waiting::Polls
    }
}

impl Spaces {
    const NONE: Self = Self { global: false, shared: false, local: false };

    /// Those that an address in `space` may point into.
    fn of(space: Space) -> Self {
        let may_be = |other| space == other || space == Space::Generic;
        Self {
            global: may_be(Space::Global),
            shared: may_be(Space::Shared),
            local: may_be(Space::Local),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Space> {
        [(Space::Global, self.global), (Space::Shared, self.shared), (Space::Local, self.local)]
            .into_iter()
            .filter_map(|(space, is_in)| is_in.then_some(space))
    }

    pub fn contains(self, space: Space) -> bool {
        self.iter().any(|own| own == space)
    }
}
