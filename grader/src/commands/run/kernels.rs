//! What `run --profile` says of each of a program's kernels.

use warpcamp_exercise::{Finding, advise_on_kernel, kernel_report, typical_launch};
use warpcamp_launch::Profile;
use warpcamp_model::{Gpu, Limiter, Resource, Seconds};
use warpcamp_runtime::Outcome;

use crate::render::{plain, predicted};

const MAX_KERNELS: usize = 12;
const MAX_LINES: usize = 3;

/// All the launches of one kernel.
pub struct Kernel<'a> {
    name: &'a str,
    launches: usize,
    seconds: f64,
    /// The parts of that for page migration, and for memory that stays beyond a link.
    migrating: f64,
    streaming: f64,
    /// It is an operator of PyTorch's.
    is_estimate: bool,
    /// One for each launch that was emulated.
    profiles: Vec<&'a Profile>,
}

/// Those that take longest, the costliest first.
pub fn costliest(outcome: &Outcome) -> Vec<Kernel<'_>> {
    let mut kernels: Vec<Kernel> = Vec::new();
    for span in outcome.timeline.spans.iter().filter(|span| span.track.is_kernel()) {
        let name = &*span.name;
        let index = kernels.iter().position(|kernel| kernel.name == name).unwrap_or_else(|| {
            let all = outcome.launches.iter().map(|(profile, _)| &**profile);
            let profiles = all.filter(|profile| profile.kernel == name).collect();
            kernels.push(Kernel {
                name,
                launches: 0,
                seconds: 0.0,
                migrating: 0.0,
                streaming: 0.0,
                is_estimate: span.is_estimate,
                profiles,
            });
            kernels.len() - 1
        });
        let kernel = &mut kernels[index];
        kernel.launches += 1;
        kernel.seconds += (span.end - span.start) as f64 / 1e9;
        kernel.migrating += span.remote.migrating as f64 / 1e9;
        kernel.streaming += span.remote.streaming as f64 / 1e9;
    }
    kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    kernels.truncate(MAX_KERNELS);
    kernels
}

impl Kernel<'_> {
    pub fn advice(&self, gpu: &Gpu) -> Vec<Finding> {
        // While the link sets its time, nothing that the model knows of would gain anything.
        if self.streaming > 0.0 {
            return Vec::new();
        }
        advise_on_kernel(gpu, &self.profiles, Seconds(self.seconds))
    }

    pub fn rows(&self, gpu: &Gpu) -> Vec<String> {
        let Self { name, launches, seconds, .. } = *self;
        let each = Seconds(seconds / launches as f64);
        let mark = if self.is_estimate { ", estimated" } else { "" };
        let mut rows =
            vec![format!("  {}: {} = {launches} × {each}{mark}", plain(name), Seconds(seconds))];
        let Some(profile) = typical_launch(&self.profiles) else { return rows };
        let mut report = kernel_report(gpu, profile, each);
        let occupancy = 100.0 * report.occupancy;
        let cap = match report.occupancy_limit {
            _ if occupancy >= 100.0 => "",
            Resource::Warps => " (capped by the block's size)",
            Resource::Blocks => " (capped by the blocks that an SM holds)",
            Resource::Registers => " (capped by registers)",
            Resource::SharedMemory => " (capped by shared memory)",
        };
        let mut details = vec![
            profile.shape.to_string(),
            format!("{} registers, {occupancy:.0}% occupancy in theory{cap}", report.registers),
            format!("its time is set by {}", self.limiter(profile)),
        ];
        let alone = profile.prediction.seconds;
        if (alone.0 / each.0 - 1.0).abs() > 0.1 {
            details
                .push(format!("the rest is about a typical launch, which by itself takes {alone}"));
        }
        if let Some(figures) = &report.predicted {
            let named =
                predicted::rate_rows(&figures.rates).into_iter().chain(predicted::rows(figures));
            details.extend(named.map(|(name, text)| format!("{name:9}  {text}")));
        }
        report.lines.sort_by(|a, b| b.share.total_cmp(&a.share));
        for line in report.lines.iter().take(MAX_LINES).filter(|line| line.share >= 0.05) {
            details.push(format!(
                "{}:{} keeps its busiest unit at work {:.0}% of the time",
                plain(&line.location.file),
                line.location.line,
                100.0 * line.share
            ));
        }
        rows.extend(details.iter().map(|detail| format!("    {detail}")));
        rows
    }

    fn limiter(&self, profile: &Profile) -> String {
        let share = |part: f64| 100.0 * part / self.seconds;
        if share(self.migrating) > 50.0 {
            format!("page migration, which takes {:.0}% of it", share(self.migrating))
        } else if share(self.streaming) > 50.0 {
            "the link to the host's memory, or to another GPU's".into()
        } else {
            cause(profile.prediction.limiter).into()
        }
    }
}

fn cause(limiter: Limiter) -> &'static str {
    match limiter {
        Limiter::InstructionIssue => "instruction issue",
        Limiter::ConstantReads => "reads of constant memory, which are serialised across lanes",
        Limiter::Fp32 => "the FP32 pipe",
        Limiter::Fp16 => "the FP16 pipe",
        Limiter::Fp64 => "the FP64 pipe",
        Limiter::Integer => "the integer pipe",
        Limiter::SpecialFunctions => "the special-function pipe",
        Limiter::TensorCores => "the tensor cores",
        Limiter::SharedMemory => "shared memory",
        Limiter::L1Cache => "the L1 cache",
        Limiter::L2Cache => "the L2 cache",
        Limiter::Dram => "DRAM",
        Limiter::Atomics => "atomics on one address",
        Limiter::Calls => "calls of `printf`, the heap or a sleep",
        Limiter::Latency => "latency: too few warps cover the waits",
        Limiter::IdleSms => "idle SMs: too few blocks, or uneven ones",
        Limiter::Launch => "the launch itself",
    }
}
