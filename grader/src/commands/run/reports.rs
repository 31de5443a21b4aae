//! What `warpcamp run` keeps of each run, for `--report` and `--sweep`.

use anyhow::Result;
use serde_json::Value;
use warpcamp_exercise::{
    Basis, Compiled, Finding, KernelReport, Kind, Submission, Timeline, kernel_report,
};
use warpcamp_model::{Gpu, Seconds};
use warpcamp_runtime::{Ending, Outcome};

use crate::commands::report_file::ReportFile;
use crate::progress::Progress;
use crate::render::sweep::{Variant, resources};
use crate::render::{self, ProgramRun, word};

/// One build of the program, and its run.
pub struct Ran {
    pub first: Submission,
    pub defines: Vec<String>,
    pub findings: Vec<Finding>,
    /// `None` if it did not compile.
    pub ending: Option<Ending>,
    /// The summary for the page, and the one as JSON.
    pub text: String,
    pub json: Value,
    pub profile: Profiled,
}

#[derive(Default)]
pub struct Profiled {
    timeline: Option<Timeline>,
    kernel_time: Seconds,
    /// The slowest launch of each.
    kernels: Vec<KernelReport>,
    compiled: Compiled,
}

impl Profiled {
    pub fn of(outcome: &Outcome, gpu: &Gpu) -> Self {
        let spans = outcome.timeline.spans.iter().filter(|span| span.track.is_kernel());
        let mut launches = Vec::from_iter(&outcome.launches);
        launches.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        let mut kernels: Vec<KernelReport> = Vec::new();
        for (profile, seconds) in launches {
            if kernels.iter().all(|known| known.name != profile.kernel) {
                kernels.push(kernel_report(gpu, profile, *seconds));
            }
        }
        let mut compiled = Compiled::default();
        compiled.set_launches(outcome.launches.iter().map(|(profile, _)| &**profile), gpu);
        Self {
            timeline: Some(Timeline::of(outcome)),
            kernel_time: spans.map(|span| Seconds((span.end - span.start) as f64 / 1e9)).sum(),
            kernels,
            compiled,
        }
    }
}

/// The first `fixed` of each run's macros were not swept.
pub fn variants(runs: &[Ran], fixed: usize) -> Vec<Variant<'_>> {
    let timelines = || runs.iter().filter_map(|run| run.profile.timeline);
    let has_measurement = timelines().any(|timeline| timeline.basis == Basis::Measured);
    runs.iter().map(|run| variant(run, fixed, has_measurement)).collect()
}

fn variant(run: &Ran, fixed: usize, has_measurement: bool) -> Variant<'_> {
    let error = run.findings.iter().find(|finding| finding.is_error());
    let ending = match (error, run.ending) {
        (Some(error), _) => word(error.kind),
        (None, Some(Ending::Exited(0))) => "ok".into(),
        (None, Some(Ending::Exited(status))) => format!("status {status}"),
        (None, _) => "stopped".into(),
    };
    let mut variant = Variant {
        defines: &run.defines[fixed..],
        cells: vec![("ending", ending)],
        cost: None,
        error,
    };
    let is_sound = error.is_none() && run.ending == Some(Ending::Exited(0));
    // A launch that was refused takes no time, and a program may not notice.
    let was_refused =
        run.findings.iter().find(|finding| matches!(finding.kind, Kind::Launch | Kind::Api));
    if let Some(refusal) = was_refused.filter(|_| is_sound) {
        variant.cells = vec![("ending", word(refusal.kind))];
        variant.error = Some(refusal);
    } else if let Some(timeline) = run.profile.timeline.filter(|_| is_sound) {
        let kernel_time = run.profile.kernel_time;
        variant.cells.push((">kernels", kernel_time.to_string()));
        variant.cells.push((">timeline", timeline.seconds.to_string()));
        variant.cells.push(("", word(timeline.basis)));
        variant.cells.extend(resources(&run.profile.kernels));
        // On a card the host's own noise would decide, and no prediction is ranked against it.
        variant.cost = match timeline.basis {
            Basis::Measured => Some(kernel_time.0),
            Basis::Predicted => Some(timeline.seconds.0).filter(|_| !has_measurement),
        };
    }
    variant
}

/// Whether all did the same, so that no macro can have had an effect.
pub fn are_alike(runs: &[Ran]) -> bool {
    let is_alike = |pair: &[Ran]| {
        pair[0].profile.timeline == pair[1].profile.timeline
            && pair[0].profile.kernels == pair[1].profile.kernels
    };
    runs.len() > 1 && runs.windows(2).all(is_alike)
}

/// `sweeps` has the sweep's table, if there is one.
pub fn write(
    file: &ReportFile,
    sweeps: &[String],
    runs: &[Ran],
    progress: &Progress,
) -> Result<()> {
    if !file.is_page {
        return file.write_json(&Vec::from_iter(runs.iter().map(|run| &run.json)), progress);
    }
    let section = |run: &Ran| {
        let defines: String = run.defines.iter().map(|define| format!(" -D{define}")).collect();
        Ok(ProgramRun {
            title: format!("{}{defines}", run.first.name),
            summary: run.text.clone(),
            kernels: run.profile.kernels.clone(),
            machine_code: run.profile.compiled.machine_code()?,
        })
    };
    let sections = runs.iter().map(section).collect::<Result<Vec<_>>>()?;
    file.write(&render::program_page(sweeps, &sections, &runs[0].first), progress)
}
