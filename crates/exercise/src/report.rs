//! What a check says. As JSON this is a contract: fields may be added, never renamed.

use serde::{Deserialize, Serialize};
use warpcamp_diagnostics::{Fact, Finding, Location};
use warpcamp_launch::{Basis, Device, DeviceSpec, MachineCode};
use warpcamp_model::{Counters, Example, Limiter, Metric, Resource, Seconds};
use warpcamp_runtime::Outcome;

use crate::compiled::Compiled;
use crate::figures::Predicted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub exercise: String,
    /// As `--device` names it; empty if the exercise needs none.
    pub device: String,
    /// The device's own name.
    pub gpu: String,
    pub seed: u64,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// `None` unless the kernel was right and was timed.
    pub performance: Option<Performance>,
    /// Why no real GPU gave the time, unless an emulated one was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why_predicted: Option<String>,
    /// The timed case's launches.
    pub kernels: Vec<KernelReport>,
    /// How many small cases it got right.
    pub cases_passed: usize,
    /// What the kernel printed in the case that failed, or else in the first.
    pub printed: String,
    /// Whether it printed more than that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub printed_is_cut: bool,
    /// The kernel's case that was asked for, or else the one that failed, unless that is secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub case: Option<CaseReport>,
    /// The macros that the file was compiled with, as `-D` takes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub defines: Vec<String>,
    /// Whether a kernel exercise was answered by a host function.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_solve: bool,
    /// A program's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    /// The numbers behind the verdict on a program or a configuration.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drawings: Vec<Drawing>,
    /// For the command to save beside the learner's file.
    #[serde(skip)]
    pub attachments: Vec<Attachment>,
    /// Empty until [`Self::add_machine_code`] is called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub machine_code: Vec<MachineCode>,
    #[serde(skip)]
    pub compiled: Compiled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseReport {
    /// As `--size` takes it.
    pub size: String,
    /// No other size was run, so the verdict says nothing of the exercise as a whole.
    pub is_alone: bool,
    /// Of a case that ran alone, and was right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<CaseTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseTime {
    pub seconds: Seconds,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub basis: Basis,
    pub seconds: Seconds,
    /// The share of it in which a kernel runs.
    pub busy: f64,
    /// What `busy` has to exceed, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<f64>,
}

/// A picture in text, at most 76 columns wide: a timeline, or the slices of a GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drawing {
    pub title: String,
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    /// Right, but under its target.
    TooSlow,
    Wrong,
    /// It does something that is undefined on a GPU, or cannot run there.
    Faulty,
    CompileError,
    /// Our gap; never the learner's fault.
    Unsupported,
    /// A real GPU that was asked for by name could not be timed; never the learner's fault.
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Performance {
    pub basis: Basis,
    pub seconds: Seconds,
    /// `floor_seconds ÷ seconds`
    pub utilisation: f64,
    pub target: f64,
    pub ceiling: String,
    /// Always the model's judgement, also beside a measured time.
    pub limiter: Limiter,
    pub size: String,
    /// `work ÷ ceiling_per_second`
    pub floor_seconds: Seconds,
    pub work: f64,
    pub work_unit: WorkUnit,
    /// The operations that the problem needs, whether or not they set its floor.
    pub flops: f64,
    pub ceiling_per_second: f64,
    /// How many of the timed case's outputs were compared with the reference.
    pub outputs_verified: u64,
    pub outputs_required: u64,
    /// How the figures came about, where that is not the usual way.
    pub notes: Vec<String>,
    /// For an answer that is fast enough, the advice that would gain most.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_step: Option<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkUnit {
    Bytes,
    Flops,
    Operations,
    /// The floor is the best known time, and the share of it is not a utilisation.
    Seconds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelReport {
    pub name: String,
    /// On the basis of [`Report::performance`].
    pub seconds: Seconds,
    pub registers: u32,
    /// The theoretical one.
    pub occupancy: f64,
    /// Always from the emulator.
    pub counters: Counters,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub occupancy_limit: Resource,
    pub metrics: Vec<Metric>,
    pub lines: Vec<LineReport>,
    /// `None` only in a report that an older release stored.
    #[serde(default)]
    pub predicted: Option<Predicted>,
    #[serde(skip)]
    pub worst_access: Option<(Location, Example)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineReport {
    #[serde(flatten)]
    pub location: Location,
    /// Of the predicted time, for which it keeps its busiest unit at work.
    pub share: f64,
    pub metrics: Vec<Metric>,
}

impl Report {
    /// Adds those whose kind and lines no finding has yet.
    pub(crate) fn add_new(&mut self, findings: Vec<Finding>) {
        let lines = |finding: &Finding| -> Vec<_> {
            finding.locations.iter().map(|annotation| annotation.location.clone()).collect()
        };
        for new in findings {
            if !self.findings.iter().any(|old| old.kind == new.kind && lines(old) == lines(&new)) {
                self.findings.push(new);
            }
        }
    }

    /// One that passes, with nothing to say yet.
    pub fn new(exercise: &str, device: &str, gpu: &str, seed: u64) -> Self {
        Self {
            exercise: exercise.into(),
            device: device.into(),
            gpu: gpu.into(),
            seed,
            verdict: Verdict::Passed,
            findings: Vec::new(),
            performance: None,
            why_predicted: None,
            kernels: Vec::new(),
            cases_passed: 0,
            printed: String::new(),
            printed_is_cut: false,
            case: None,
            defines: Vec::new(),
            has_solve: false,
            timeline: None,
            facts: Vec::new(),
            drawings: Vec::new(),
            attachments: Vec::new(),
            machine_code: Vec::new(),
            compiled: Compiled::default(),
        }
    }

    pub fn is_of_one_size(&self) -> bool {
        self.case.as_ref().is_some_and(|case| case.is_alone)
    }

    /// Lists the kernels' instructions. A report that was read from JSON has no more to give.
    pub fn add_machine_code(&mut self) -> Result<(), warpcamp_toolchain::Error> {
        self.machine_code.extend(std::mem::take(&mut self.compiled).machine_code()?);
        Ok(())
    }

    /// Names the device whose time counts.
    pub(crate) fn set_device(&mut self, device: &dyn Device) {
        self.device = device.label().into();
        self.gpu = device.title().into();
    }
}

/// Whether a report's device is a GPU file. Its figures are its author's choice, so a pass on one
/// is no progress.
pub fn is_gpu_file(device: &str) -> bool {
    matches!(device.parse(), Ok(DeviceSpec::File(_)))
}

impl Timeline {
    pub fn of(outcome: &Outcome) -> Self {
        let timeline = &outcome.timeline;
        let basis = if timeline.is_measured { Basis::Measured } else { Basis::Predicted };
        Self { basis, seconds: timeline.seconds(), busy: timeline.busy(), target: None }
    }
}

impl Verdict {
    pub fn is_learners_fault(self) -> bool {
        !matches!(self, Self::Passed | Self::Unsupported | Self::Inconclusive)
    }
}

impl Performance {
    /// What to call `utilisation` on a screen.
    pub fn score_name(&self) -> &'static str {
        if self.work_unit == WorkUnit::Seconds { "share" } else { "utilisation" }
    }
}
