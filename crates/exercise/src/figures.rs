//! The model's figures for one launch: where its time goes, and the rates that it reaches.
//!
//! As JSON these types are a contract: fields may be added, never renamed.

use serde::{Deserialize, Serialize};
use warpcamp_launch::Profile;
use warpcamp_model::{Breakdown, Gpu, Limiter, Overlap, Prediction, Seconds, Stall, Unit};

/// Never measured, whatever device gave the launch's time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Predicted {
    pub seconds: Seconds,
    pub limiter: Limiter,
    pub time: Breakdown,
    /// The share of the time for which each works, the busiest first.
    pub units: Vec<Share<Unit>>,
    /// The share of the warps' cycles in each state, the commonest first. They add up to 1.
    pub stalls: Vec<Share<Stall>>,
    pub rates: Rates,
    /// For a kernel with bulk copies or warpgroup products.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overlap: Option<Overlap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share<T> {
    pub name: T,
    pub share: f64,
}

/// The launch's place on the roofline. Its operations are those that it executes, needed or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub flops_per_second: f64,
    pub dram_bytes_per_second: f64,
    pub l2_bytes_per_second: f64,
    /// What earlier launches left in the L2, so that DRAM did not have to supply it.
    pub cached_bytes: f64,
    /// The one that does most of its operations.
    pub pipe: Unit,
    pub peak_flops_per_second: f64,
    /// What a copy reaches.
    pub peak_dram_bytes_per_second: f64,
}

impl Predicted {
    pub fn of(gpu: &Gpu, profile: &Profile) -> Self {
        let prediction = &profile.prediction;
        let stalls = prediction.total.stalls;
        Self {
            seconds: prediction.seconds,
            limiter: prediction.limiter,
            time: prediction.breakdown,
            units: ranked(Unit::ALL, |unit| prediction.busy(unit)),
            stalls: ranked(Stall::ALL, |stall| stalls[stall] / stalls.total()),
            rates: Rates::of(gpu, profile),
            overlap: prediction.overlap,
        }
    }
}

fn ranked<T: Copy>(names: impl IntoIterator<Item = T>, share: impl Fn(T) -> f64) -> Vec<Share<T>> {
    let mut shares: Vec<_> =
        names.into_iter().map(|name| Share { name, share: share(name) }).collect();
    shares.retain(|one| one.share > 0.0);
    shares.sort_by(|a, b| b.share.total_cmp(&a.share));
    shares
}

impl Rates {
    fn of(gpu: &Gpu, profile: &Profile) -> Self {
        let Prediction { seconds: Seconds(seconds), total, flops, .. } = &profile.prediction;
        let by_pipe = [
            (Unit::Tensor, flops.tensor),
            (Unit::Fp64, flops.fp64),
            (Unit::Fp16, flops.fp16),
            (Unit::Fp32, flops.fp32),
        ];
        let (pipe, _) =
            by_pipe.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are four");
        let peak = |lanes: u32| 2.0 * f64::from(gpu.sms * lanes) * gpu.cycles_per_second();
        let peak_flops_per_second = match pipe {
            // It depends on the types of the operands.
            Unit::Tensor => flops.tensor / (seconds * profile.prediction.busy(pipe)),
            Unit::Fp64 => peak(gpu.fp64_lanes),
            Unit::Fp16 => peak(2 * gpu.fp16_lanes),
            _ => peak(gpu.fp32_lanes),
        };
        Self {
            flops_per_second: flops.total() / seconds,
            dram_bytes_per_second: (total.dram_read_bytes + total.dram_write_bytes) / seconds,
            l2_bytes_per_second: total.counts.l2_bytes() / seconds,
            cached_bytes: profile.cached_bytes,
            pipe,
            peak_flops_per_second,
            peak_dram_bytes_per_second: gpu.copy_gbs * 1e9,
        }
    }

    /// Operations for each byte of DRAM traffic. `None` if there is no such traffic.
    pub fn intensity(&self) -> Option<f64> {
        (self.dram_bytes_per_second > 0.0)
            .then(|| self.flops_per_second / self.dram_bytes_per_second)
    }

    /// The most operations a second that the launch's intensity allows.
    pub fn roof(&self) -> f64 {
        let by_memory =
            self.intensity().map_or(f64::INFINITY, |it| it * self.peak_dram_bytes_per_second);
        by_memory.min(self.peak_flops_per_second)
    }
}
