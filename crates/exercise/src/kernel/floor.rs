//! The least time that a case could take.

use warpcamp_launch::{Bound, Ceiling, Device};
use warpcamp_model::{Gpu, Seconds};

use super::problem::Work;
use crate::report::WorkUnit;
use crate::stop::Step;

/// So much work, at the best known rate.
pub struct Floor {
    pub work: f64,
    pub unit: WorkUnit,
    pub ceiling: Ceiling,
}

impl Work {
    /// Whichever would take this GPU longest, and how much of it there is.
    fn bound(self, gpu: &Gpu) -> (Bound, f64) {
        let seconds = |(bound, amount): &(Bound, f64)| amount / bound.ceiling_of(gpu).per_second;
        let operations = [
            (Bound::Fp32, self.fp32_operations),
            (Bound::Tensor, self.tensor_operations),
            (Bound::Bf16, self.bf16_operations),
            (Bound::Fp8, self.fp8_operations),
            (Bound::Dp4a, self.dp4a_operations),
        ];
        let longer = |a, b| if seconds(&b) > seconds(&a) { b } else { a };
        operations.into_iter().fold((Bound::Bandwidth, self.bytes), longer)
    }

    /// Its floor, by the catalogue's rates.
    pub(super) fn least_time(self, gpu: &Gpu) -> Seconds {
        let (bound, amount) = self.bound(gpu);
        Seconds(amount / bound.ceiling_of(gpu).per_second)
    }
}

impl Floor {
    /// The best known time of a problem whose solution has not been timed yet.
    pub const UNBEATEN: Seconds = Seconds(f64::INFINITY);

    /// `gpu` decides what bounds the work, and `device` gives the rate.
    pub fn of(work: Work, gpu: &Gpu, device: &dyn Device) -> Step<Self> {
        let (bound, work) = work.bound(gpu);
        let unit = match bound {
            Bound::Bandwidth => WorkUnit::Bytes,
            Bound::Fp32 | Bound::Tensor | Bound::Bf16 | Bound::Fp8 => WorkUnit::Flops,
            Bound::Dp4a => WorkUnit::Operations,
        };
        Ok(Self { work, unit, ceiling: device.ceiling(bound)? })
    }

    /// For an irregular problem, which has no fair floor.
    pub fn best_known(time: Seconds) -> Self {
        let ceiling = Ceiling { name: "best known".into(), per_second: 1.0 };
        Self { work: time.0, unit: WorkUnit::Seconds, ceiling }
    }

    pub fn seconds(&self) -> Seconds {
        Seconds(self.work / self.ceiling.per_second)
    }

    pub fn share_of(&self, time: Seconds) -> f64 {
        self.seconds().0 / time.0
    }
}
