//! Which GPUs an exercise is for.

use warpcamp_model::Gpu;

use crate::target::REFERENCE_GPU;

/// Whose instructions an exercise teaches. A GPU without them leaves it to [`Self::reference`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Generation {
    #[default]
    Any,
    Ampere,
    Hopper,
}

impl Generation {
    /// The catalogue's name for the GPU on which its targets are set.
    pub fn reference(self) -> &'static str {
        match self {
            Self::Any | Self::Ampere => REFERENCE_GPU,
            Self::Hopper => "h100",
        }
    }

    pub fn fits(self, gpu: &Gpu) -> bool {
        match self {
            Self::Any => true,
            Self::Ampere => gpu.sm >= 80,
            // Later GPUs have no `wgmma`.
            Self::Hopper => gpu.sm == 90,
        }
    }
}
