//! What `warpcamp run` says after the program has ended, as text and as JSON.

use indicatif::HumanCount;
use serde_json::{Value, json};
use warpcamp_exercise::{Finding, Kind, Submission, Timeline, kernel_report};
use warpcamp_launch::Device;
use warpcamp_model::Gpu;
use warpcamp_runtime::{Ending, Outcome, Track, Wait};

use super::kernels::costliest;
use crate::render::{self, plain, word};

/// Of the report's format.
const VERSION: u32 = 1;

pub struct Summary<'a> {
    device: &'a dyn Device,
    gpu: &'a Gpu,
    pub findings: Vec<Finding>,
    outcome: Option<&'a Outcome>,
    is_profile: bool,
}

/// For a program that is still running, with these options.
pub fn wait(wait: &Wait, sanitizes: bool, samples: bool) -> String {
    let Wait { elapsed, kernel, threads, launches, is_first_report } = wait;
    let noun = if *threads == 1 { "thread" } else { "threads" };
    let (seconds, kernel, threads) = (elapsed.as_secs(), plain(kernel), HumanCount(*threads));
    let state = format!(
        "warpcamp: still running after {seconds} s, in launch {launches}: `{kernel}`, with \
         {threads} {noun}."
    );
    let remedy = match (sanitizes, samples) {
        _ if !is_first_report => return state,
        (true, _) => "Make the problem smaller, or leave `--sanitize` out",
        (_, true) => "Make the problem smaller, or repeat it less often",
        _ => "Make the problem smaller; or, for times without right results, use `--sample`",
    };
    format!("{state}\n  The emulator is thousands of times slower than a GPU.\n  {remedy}.")
}

impl<'a> Summary<'a> {
    pub fn new(
        device: &'a dyn Device,
        gpu: &'a Gpu,
        build_findings: &[Finding],
        outcome: Option<&'a Outcome>,
        is_profile: bool,
    ) -> Self {
        let run_findings = outcome.iter().flat_map(|outcome| &outcome.findings);
        let mut findings: Vec<_> = build_findings.iter().chain(run_findings).cloned().collect();
        let is_on_speed = |finding: &Finding| finding.kind == Kind::Idle || finding.gain.is_some();
        let mut on_speed: Vec<_> =
            findings.extract_if(.., |finding| is_on_speed(finding)).collect();
        if let Some(outcome) = outcome.filter(|_| is_profile) {
            // Every kernel that is listed gets its advice, however small its share.
            on_speed.extend(costliest(outcome).iter().flat_map(|kernel| kernel.advice(gpu)));
            on_speed.sort_by(|a, b| b.seconds_saved().total_cmp(&a.seconds_saved()));
            findings.extend(on_speed);
        }
        Self { device, gpu, findings, outcome, is_profile }
    }

    pub fn text(&self, first: &Submission, shows_timeline: bool) -> String {
        let mut parts: Vec<_> =
            self.findings.iter().map(|one| render::finding::render(one, first)).collect();
        let Some(outcome) = self.outcome else {
            parts.push("Nothing was run.".into());
            return parts.join("\n\n");
        };
        let figures = Timeline::of(outcome);
        let (basis, has_times) = (word(figures.basis), !outcome.timeline.devices().is_empty());
        if self.is_profile && has_times {
            let rows: Vec<_> = costliest(outcome).iter().flat_map(|it| it.rows(self.gpu)).collect();
            parts.push(format!("Kernels, {basis}\n{}", rows.join("\n")));
        }
        if shows_timeline && has_times {
            let lines: String = outcome
                .timeline
                .lines()
                .iter()
                .map(|line| format!("\n  {}", plain(line)))
                .collect();
            parts.push(format!("Timeline, {basis}{lines}"));
        }
        let mut last = format!("{} ({}): ", self.device.label(), self.device.title());
        last += &match has_times {
            true => format!("{}, {:.0}% busy, {basis}", figures.seconds, 100.0 * figures.busy),
            false => "no work was seen on the GPU".into(),
        };
        if outcome.timeline.spans.iter().any(|span| span.is_operator) {
            last += "; PyTorch's operators are only estimated, from their bytes and operations";
        }
        if outcome.timeline.has_estimated_routines() {
            last += "; the libraries' routines are only estimated, from their sizes";
        }
        last.extend(
            outcome.nvml_percent.map(|percent| format!("; {percent}% by NVML's last sample")),
        );
        if let Ending::Exited(status @ 1..) = outcome.ending {
            last += &format!("; the program ended with status {status}");
        }
        if outcome.totals.sampled_launches > 0 {
            last += &format!(
                "\nwarning: only a sample of the blocks ran in {} of its launches, so the \
                 program's results are incomplete",
                outcome.totals.sampled_launches
            );
        }
        parts.push(last);
        parts.join("\n\n")
    }

    pub fn json(&self, why_predicted: Option<&str>) -> Value {
        let mut kernels = Vec::new();
        if let Some(outcome) = self.outcome {
            let mut launches = outcome.launches.iter().peekable();
            for span in outcome.timeline.spans.iter().filter(|span| span.track == Track::Kernels) {
                // A library's kernel, one that faulted and one on a real GPU have only a time.
                let seconds = (span.end - span.start) as f64 / 1e9;
                kernels.push(match launches.next_if(|next| next.0.kernel == *span.name) {
                    Some((profile, time)) => {
                        json!(kernel_report(self.gpu, profile, *time))
                    }
                    None if span.is_estimate => {
                        json!({"name": &*span.name, "seconds": seconds, "estimate": true})
                    }
                    None => json!({"name": &*span.name, "seconds": seconds}),
                });
            }
        }
        let status = self.outcome.and_then(|outcome| match outcome.ending {
            Ending::Exited(status) => Some(status),
            Ending::Failed | Ending::Interrupted => None,
        });
        let mut report = json!({
            "version": VERSION,
            "device": self.device.label(),
            "gpu": self.device.title(),
            "status": status,
            "findings": self.findings,
            "kernels": kernels,
            "timeline": self.outcome.map(Timeline::of),
            "sampled": self.outcome.is_some_and(|outcome| outcome.totals.sampled_launches > 0),
        });
        if let Some(why) = why_predicted {
            report["why_predicted"] = why.into();
        }
        report
    }
}
