//! PyTorch's own operators. The program's process computes them on its CPU; here they get their
//! place on the timeline, and a time that is estimated from their bytes and operations alone.

use std::sync::Arc;

use warpcamp_diagnostics::Severity;
use warpcamp_emulator::{DevicePtr, Usage};
use warpcamp_model::{Gpu, Seconds};

use super::{Effect, unwritten};
use crate::figures::{Nanos, micros, transfer};
use crate::findings::Site;
use crate::session::Session;
use crate::state::layout::touch_of_range;
use crate::state::streams::Placement;
use crate::status::CallResult;
use crate::timeline::Track;

/// What does an operator's arithmetic. The package numbers them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Fp32,
    Fp64,
    /// The tensor cores, on FP32 values.
    Tf32,
    /// The tensor cores, on FP16 or BF16 values.
    Half,
}

#[derive(Clone, Copy, Debug)]
pub struct OperatorWork {
    /// Read and written.
    pub bytes: u64,
    /// A multiply-add counts as two.
    pub operations: u64,
    pub pipe: Pipe,
}

pub struct Operand {
    address: u64,
    /// From its first byte to its last.
    bytes: u64,
    is_written: bool,
    /// The operator uses all of those bytes.
    is_dense: bool,
}

pub struct Operator {
    /// Such as `aten::add`.
    pub name: Arc<str>,
    pub operands: Vec<Operand>,
    pub work: OperatorWork,
    /// In a graph: the program's function that computes it, and that function's argument.
    pub replay: Option<(u64, u64)>,
}

impl Pipe {
    pub(crate) const ALL: [Self; 4] = [Self::Fp32, Self::Fp64, Self::Tf32, Self::Half];

    /// In operations a nanosecond.
    pub(crate) fn peak(self, gpu: &Gpu) -> f64 {
        let peak = |lanes: u32| 2.0 * f64::from(lanes * gpu.sms) * gpu.cycles_per_second() / 1e9;
        let fp32 = peak(gpu.fp32_lanes);
        let half = peak(gpu.tensor_fp16_macs) / gpu.tensor_fp32_sum_slowdown;
        match self {
            Self::Fp32 => fp32,
            Self::Fp64 => peak(gpu.fp64_lanes),
            Self::Tf32 if gpu.sm >= 80 => fp32.max(half / 2.0),
            Self::Tf32 => fp32,
            Self::Half => fp32.max(half),
        }
    }

    /// What a library reaches on a large product, in the same unit.
    pub(crate) fn rate(self, gpu: &Gpu) -> f64 {
        let fp32 = 1e3 * gpu.cublas_fp32_tflops;
        let has_tensor_cores = self.peak(gpu) > Self::Fp32.peak(gpu);
        match self {
            Self::Fp64 => fp32 * f64::from(gpu.fp64_lanes) / f64::from(gpu.fp32_lanes),
            Self::Tf32 | Self::Half if has_tensor_cores => {
                fp32.max(gpu.cublas_bf16_share * self.peak(gpu))
            }
            Self::Fp32 | Self::Tf32 | Self::Half => fp32,
        }
    }
}

impl OperatorWork {
    /// On the GPU, with its launch.
    pub fn estimate(self, gpu: &Gpu) -> Seconds {
        Seconds((micros(gpu.launch_us) + self.nanos(gpu)) as f64 / 1e9)
    }

    pub(crate) fn nanos(self, gpu: &Gpu) -> Nanos {
        let computing = transfer(self.operations, self.pipe.rate(gpu));
        // Nothing on a GPU takes a year, so this only keeps a false description from overflowing.
        computing.max(transfer(self.bytes, gpu.copy_gbs)).min(1 << 55)
    }
}

impl Operand {
    pub fn of_words([address, bytes, flags]: [u64; 3]) -> Self {
        Self { address, bytes, is_written: flags & 1 != 0, is_dense: flags & 2 != 0 }
    }
}

pub fn run(
    session: &mut Session,
    operator: &Operator,
    placement: Placement,
    site: Site,
) -> CallResult<Effect> {
    if let Some((function, key)) = operator.replay {
        session.memory.connection().call(function, [key, 0, 0])?;
    }
    let mut touches = Vec::new();
    let mut possible_touches = Vec::new();
    for &Operand { address, bytes, is_written, is_dense } in &operator.operands {
        let heap = &mut session.memory.heap;
        // A graph may outlive its tensors.
        if bytes == 0 || heap.buffers.read(DevicePtr(address), bytes as usize).is_none() {
            continue;
        }
        if is_written {
            heap.buffers.overwrite(DevicePtr(address), bytes as usize);
            heap.count_write(address);
        } else if is_dense
            && let Some(gap) = unwritten::among(heap, &(address..address + bytes)).first()
        {
            // Benchmarks read what `torch.empty` gave them.
            unwritten::report(session, Severity::Advice, &operator.name, gap.start, site);
        }
        let usage = if is_written { Usage::Write } else { Usage::Read };
        let list = if is_dense { &mut touches } else { &mut possible_touches };
        list.push(touch_of_range(usage, address, bytes));
    }
    let setup = &session.setup;
    let figures = &setup.figures;
    let launch_us = if placement.is_in_graph { figures.graph_node_us } else { setup.gpu.launch_us };
    let nanos = micros(launch_us) + operator.work.nanos(&setup.gpu);
    let nanos = (nanos as f64 * setup.settings.kernel_time_scale.unwrap_or(1.0)).round() as Nanos;
    let effect = Effect::new(operator.name.clone(), Track::Kernels, nanos, touches);
    Ok(Effect {
        routine: Some("an operator of PyTorch's"),
        is_estimate: true,
        is_operator: true,
        possible_touches,
        ..effect
    })
}
