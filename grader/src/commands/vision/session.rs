//! What every vision tool does around its pipeline: sets its limits, and reports each stage's time
//! and memory.

use anyhow::Result;
use indicatif::HumanBytes;
use warpcamp_exercise::Usage;
use warpcamp_launch::Device;
use warpcamp_vision::pipeline::Needs;
use warpcamp_vision::stages::Interface;
use warpcamp_vision::{Engine, PhotoFile};

use super::Settings;
use super::plan::{self, Limits};
use crate::Status;
use crate::commands::kernels::Kernels;
use crate::progress::Progress;

pub struct Session<'a> {
    pub kernels: Kernels<'a>,
    pub limits: Limits,
    is_mine: bool,
}

impl<'a> Session<'a> {
    pub fn open(settings: &Settings, stages: &[Interface], progress: &'a Progress) -> Result<Self> {
        let stages = stages.iter().map(|stage| (stage.name, stage.kernels));
        let kernels = Kernels::open(&settings.choice, stages, progress)?;
        let limits = Limits::new(settings, &kernels.devices);
        Ok(Self { kernels, limits, is_mine: settings.choice.mine })
    }

    /// Tells what to expect, and then gives `work` an engine with the kernels in it.
    pub fn run(
        &self,
        photos: &[PhotoFile],
        needs: Needs,
        work: impl FnOnce(&mut Engine) -> Result<()>,
    ) -> Result<Status> {
        self.limits.preview_note(photos).inspect(|note| self.kernels.note(note));
        if self.kernels.devices.card.is_none() {
            self.kernels.note(&plan::estimate(needs, self.is_mine));
        }
        self.kernels.run(|kernels, device| {
            let mut engine = Engine::of(kernels);
            work(&mut engine)?;
            Ok(self.table(device, &engine.into_usage()))
        })
    }

    /// Measured and predicted times are never added up: each kind has a column, if there are any.
    fn table(&self, device: &dyn Device, usage: &[Usage]) -> String {
        let sum =
            |time: fn(&Usage) -> Option<f64>| usage.iter().filter_map(time).reduce(|a, b| a + b);
        let all = Usage {
            stage: "all",
            launches: usage.iter().map(|one| one.launches).sum(),
            measured: sum(|one| one.measured),
            predicted: sum(|one| one.predicted),
            bytes: usage.iter().map(|one| one.bytes).max().unwrap_or(0),
        };
        let row = |stage: &str, launches: &str, times: [&str; 2], memory: &str| {
            let shown = times.iter().zip([all.measured, all.predicted]).filter(|it| it.1.is_some());
            let times: String = shown.map(|(time, _)| format!("{time:>17}")).collect();
            format!("\n  {stage:<18}{launches:>9}{times}{memory:>13}")
        };
        let mut text = format!("\n{}", self.kernels.heading(device));
        text += &row("stage", "launches", ["measured time", "predicted time"], "most memory");
        for one in usage.iter().chain([&all]) {
            let [measured, predicted] = [one.measured, one.predicted]
                .map(|time| time.map_or("-".into(), |seconds| format!("{:.3} ms", 1e3 * seconds)));
            let memory = HumanBytes(one.bytes).to_string();
            text += &row(one.stage, &one.launches.to_string(), [&measured, &predicted], &memory);
        }
        text
    }
}
