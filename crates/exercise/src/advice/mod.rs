//! Advice on speed: the model's what-ifs, ranked by what each is predicted to gain, in words.

mod accesses;
mod bulk;
mod grid;
mod instructions;
mod padding;
mod wording;

use warpcamp_diagnostics::{Cause, Finding, Gain};
use warpcamp_launch::Profile;
use warpcamp_model::{Gpu, Needs, Seconds};

use crate::kernel::Work;

/// More would bury the first, and the others' gains change once it has been followed.
const MOST_FOR_AN_ANSWER: usize = 3;
const MOST_FOR_A_KERNEL: usize = 2;
/// As a share of the time.
const COSTLY: f64 = 0.1;

/// An exercise's timed case, as the advice needs it.
pub(crate) struct TimedAnswer<'a> {
    pub profiles: &'a [Profile],
    /// What the problem needs. An irregular one has no fair figures.
    pub work: Option<Work>,
    /// Its floor is made of operations. Only then are they counted closely.
    pub is_bound_by_arithmetic: bool,
    pub has_fixed_shape: bool,
    /// Its predicted time, with any copies, and the score for that. `None` if it was measured.
    pub predicted: Option<(Seconds, f64)>,
}

/// All the launches of one kernel.
struct Launches<'a> {
    /// It stands for the others.
    typical: &'a Profile,
    /// Predicted, for all of them together.
    seconds: f64,
}

/// Of one kernel's launches, the one that stands for all: half of their time is in longer ones.
pub fn typical_launch<'a>(profiles: &[&'a Profile]) -> Option<&'a Profile> {
    let mut times: Vec<_> = profiles.iter().map(|profile| profile.prediction.seconds.0).collect();
    times.sort_by(f64::total_cmp);
    let mut left = times.iter().sum::<f64>() / 2.0;
    let median = times.into_iter().find(|time| {
        left -= time;
        left <= 0.0
    })?;
    let distance = |profile: &Profile| (profile.prediction.seconds.0 / median).ln().abs();
    let detailed = profiles.iter().copied().filter(|profile| profile.activity.is_some());
    detailed.min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

impl<'a> Launches<'a> {
    fn of(profiles: &[&'a Profile]) -> Option<Self> {
        let seconds = profiles.iter().map(|profile| profile.prediction.seconds.0).sum();
        Some(Self { typical: typical_launch(profiles)?, seconds })
    }

    /// Each piece of advice, with its gain as a share of `total` seconds.
    fn advise(&self, gpu: &Gpu, needs: Needs, total: f64) -> Vec<Finding> {
        let mut findings = Vec::new();
        for opportunity in self.typical.opportunities(gpu, needs) {
            let share = 1.0 - opportunity.seconds.0 / self.typical.prediction.seconds.0;
            let advice = wording::of(&opportunity.remedy, self.typical);
            let gain = Gain::new(advice.cause, advice.change, share * self.seconds, total);
            findings.push(advice.finding.gaining(gain));
        }
        findings
    }
}

/// The advice that is worth giving on an exercise's answer, the best first.
pub(crate) fn on_answer(gpu: &Gpu, answer: &TimedAnswer) -> Vec<Finding> {
    let profiles = answer.profiles;
    let mut names: Vec<_> = profiles.iter().map(|profile| &profile.kernel).collect();
    names.sort();
    names.dedup();
    let launched: Seconds = profiles.iter().map(|profile| profile.prediction.seconds).sum();
    let total = answer.predicted.map_or(launched, |(seconds, _)| seconds).0;
    let needs = answer.needs(names.len());

    let mut findings: Vec<Finding> = Vec::new();
    for &name in &names {
        let own: Vec<_> = profiles.iter().filter(|profile| profile.kernel == *name).collect();
        let advice = Launches::of(&own).map(|launches| launches.advise(gpu, needs, total));
        for finding in advice.into_iter().flatten() {
            if names.len() == 1 {
                findings.push(finding);
            } else if is_about(&finding, Cause::RepeatedTraffic) {
                add_to_fusion(&mut findings, finding);
            } else {
                findings.push(in_kernel(name, finding));
            }
        }
    }
    let mut findings = best(findings, MOST_FOR_AN_ANSWER);
    if let Some((_, score)) = answer.predicted {
        for gain in findings.iter_mut().filter_map(|finding| finding.gain.as_mut()) {
            gain.predicted_utilisation = Some(score / (1.0 - gain.predicted_share));
        }
    }
    findings
}

/// The same for all the launches of one kernel of a program, which took `seconds` on its timeline.
pub fn advise_on_kernel(gpu: &Gpu, profiles: &[&Profile], seconds: Seconds) -> Vec<Finding> {
    let Some(launches) = Launches::of(profiles) else { return Vec::new() };
    let Profile { kernel, prediction, distinct_bytes, .. } = launches.typical;
    // A library's kernel is not the program's to mend.
    if prediction.lines.iter().all(|line| line.location.is_none()) {
        return Vec::new();
    }
    let traffic = prediction.total.dram_read_bytes + prediction.total.dram_write_bytes;
    let traffic_ratio = distinct_bytes.and_then(|needed| ratio(traffic, needed));
    let needs = Needs { traffic_ratio, ..Needs::default() };
    let mut findings = launches.advise(gpu, needs, seconds.0.max(launches.seconds));
    // Tuning is lost on a kernel that takes longer to start than to run.
    if prediction.seconds.0 < 2e-6 * gpu.launch_us {
        findings.retain(is_fault);
    }
    best(findings, MOST_FOR_A_KERNEL).into_iter().map(|one| in_kernel(kernel, one)).collect()
}

/// Whether it is worth a word even to an answer that is fast enough.
pub(crate) fn is_costly_fault(finding: &Finding) -> bool {
    is_fault(finding) && finding.gain.as_ref().is_some_and(|gain| gain.predicted_share > COSTLY)
}

/// Whether it is about a mistake, and not a step of tuning.
fn is_fault(finding: &Finding) -> bool {
    use Cause::*;
    [Uncoalesced, BankConflicts, ConstantReads, LocalMemory, IdleLanes, EmptyBlocks]
        .into_iter()
        .any(|cause| is_about(finding, cause))
}

impl TimedAnswer<'_> {
    fn needs(&self, kernels: usize) -> Needs {
        let predictions = || self.profiles.iter().map(|profile| &profile.prediction);
        let traffic = predictions().map(|it| it.total.dram_read_bytes + it.total.dram_write_bytes);
        let operations = predictions().map(|prediction| prediction.flops.fp32);
        let work = self.work.unwrap_or_default();
        Needs {
            traffic_ratio: ratio(traffic.sum(), work.bytes),
            arithmetic_ratio: ratio(operations.sum(), work.fp32_operations)
                .filter(|_| self.is_bound_by_arithmetic),
            suits_tensor_cores: work.tensor_operations + work.bf16_operations > 0.0,
            is_one_of_several: kernels > 1,
            has_fixed_shape: self.has_fixed_shape,
        }
    }
}

fn ratio(actual: f64, needed: f64) -> Option<f64> {
    (needed > 0.0).then(|| actual / needed)
}

fn is_about(finding: &Finding, cause: Cause) -> bool {
    finding.gain.as_ref().is_some_and(|gain| gain.cause == cause)
}

fn in_kernel(name: &str, finding: Finding) -> Finding {
    Finding { message: format!("in `{name}`, {}", finding.message), ..finding }
}

/// Fusing is one change, whose gain is that of all the kernels.
fn add_to_fusion(findings: &mut Vec<Finding>, new: Finding) {
    let Some(known) = findings.iter_mut().find(|one| is_about(one, Cause::RepeatedTraffic)) else {
        return findings.push(new);
    };
    known.locations.extend(new.locations);
    if let (Some(sum), Some(part)) = (&mut known.gain, new.gain) {
        sum.predicted_share += part.predicted_share;
        sum.predicted_seconds_saved += part.predicted_seconds_saved;
    }
}

fn best(mut findings: Vec<Finding>, most: usize) -> Vec<Finding> {
    findings.retain(|finding| finding.gain.as_deref().is_some_and(Gain::is_worth_saying));
    findings.sort_by(|a, b| b.seconds_saved().total_cmp(&a.seconds_saved()));
    // The rest of a grid's shape is beside the point while most of its blocks are empty.
    if let Some(index) = findings.iter().position(|one| is_about(one, Cause::EmptyBlocks)) {
        return vec![findings.swap_remove(index)];
    }
    findings.truncate(most);
    findings
}
