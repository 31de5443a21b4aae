//! What every tool that is made of exercises does around its work: picks the device and the kernels,
//! shows progress, and reports a kernel that stopped it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use warpcamp_exercise::{
    Engine, EngineError, EngineEvent, Exercise, Generation, Machine, Predicting, Signature,
    StageFile, Stop, Submission, card_trouble,
};
use warpcamp_launch::{Device, DeviceSpec};

use crate::commands::print;
use crate::devices::Devices;
use crate::progress::Progress;
use crate::{Status, course, files, here, render};

#[derive(Args)]
pub struct Choice {
    /// Run your own kernels, from the workspace, in place of the course's
    #[arg(long)]
    pub mine: bool,
    /// auto, cuda:N, emu:GPU, emu:GPU/MIG-PROFILE or emu:FILE.toml [default: the workspace's, or
    /// auto]
    #[arg(long, value_name = "D")]
    device: Option<DeviceSpec>,
}

pub struct Kernels<'a> {
    pub devices: Devices,
    /// Each with the exercise that it answers, unless it is the tool's own.
    files: Vec<(StageFile, Option<&'static Exercise>)>,
    is_mine: bool,
    progress: &'a Progress,
    bar: ProgressBar,
}

impl<'a> Kernels<'a> {
    /// Each stage has a name, and runs an answer to the exercise that asks for its kernels.
    pub fn open(
        settings: &Choice,
        stages: impl IntoIterator<Item = (&'static str, &'static [Signature])>,
        progress: &'a Progress,
    ) -> Result<Self> {
        let workspace = here::workspace(progress)?;
        let mut files = Vec::new();
        for (name, kernels) in stages {
            let exercise = course::with_kernels(kernels)?;
            let problem = exercise.kernel_task().expect("it asks for kernels").problem;
            let file = if settings.mine {
                let workspace = workspace.as_ref().ok_or_else(here::no_workspace);
                let workspace = workspace.context("--mine runs the kernels of your workspace")?;
                files::submission(&here::file(workspace, exercise)?)?
            } else {
                Submission::of_text(&exercise.file_name(), &exercise.solution(0))
            };
            files.push((StageFile { name, problem, file }, Some(exercise)));
        }
        let choice = match (&settings.device, &workspace) {
            (Some(choice), _) => choice.clone(),
            (None, Some(workspace)) => here::device(workspace, workspace.device())?,
            (None, None) => DeviceSpec::Auto,
        };
        let devices = Devices::open(&choice, progress)?;
        progress.clear();
        let style = ProgressStyle::with_template("{spinner} {elapsed} {prefix} {wide_msg}")?;
        let bar = ProgressBar::no_length().with_style(style);
        Ok(Self { devices, files, is_mine: settings.mine, progress, bar })
    }

    /// Adds a stage that no exercise asks for.
    pub fn and(mut self, own: StageFile) -> Self {
        self.files.push((own, None));
        self
    }

    /// Gives `work` an engine with the kernels in it, and the device that times them. Prints the
    /// text that it returns.
    pub fn run(&self, work: impl FnOnce(Engine, &dyn Device) -> Result<String>) -> Result<Status> {
        self.bar.enable_steady_tick(Duration::from_millis(100));
        self.doing("compiling".into());
        let reference = Predicting::on_reference(&self.devices, Generation::Any)?;
        let mut device = self.devices.timed();
        let mut engine = self.compile(&self.devices);
        // The files may need a newer GPU than the card.
        if engine.is_err()
            && self.devices.is_automatic()
            && self.devices.card.is_some()
            && let Ok(second) = self.compile(&reference)
        {
            self.note(&format!(
                "The {} cannot run these kernels, so an A100 is emulated.",
                device.title()
            ));
            device = reference.emulator()?;
            engine = Ok(second);
        }
        let report = engine.map_err(anyhow::Error::from).and_then(|engine| work(engine, device));
        self.bar.finish_and_clear();
        match report {
            Ok(report) => print(&report).map(|()| Status::Passed),
            Err(error) => self.explain(error.downcast()?),
        }
    }

    fn compile<'e>(&'e self, machine: &'e dyn Machine) -> Result<Engine<'e>, EngineError> {
        let files = self.files.iter().map(|(file, _)| file);
        Engine::on(machine, files, |event| match event {
            EngineEvent::Stage(name) => self.bar.set_message(name),
            EngineEvent::CardDropped(error) => {
                let why = card_trouble(self.devices.timed().title(), &error);
                self.note(&format!("The rest is emulated, which is far slower, since {why}."));
            }
            EngineEvent::Emulated(stage, why) => {
                self.note(&format!("{stage} is emulated, since {why}."))
            }
        })
    }

    pub fn note(&self, text: &str) {
        self.bar.suspend(|| self.progress.note(text));
    }

    pub fn doing(&self, what: String) {
        self.bar.set_message("");
        self.bar.set_prefix(render::plain(&what));
    }

    /// A result, as soon as it is known.
    pub fn say(&self, line: &str) -> Result<()> {
        self.bar.suspend(|| print(&render::plain(line)))
    }

    /// Whose kernels these are, and where they ran.
    pub fn heading(&self, device: &dyn Device) -> String {
        let owner = if self.is_mine { "Your" } else { "The course's" };
        format!("{owner} kernels on {} ({})", device.label(), device.title())
    }

    /// A fault of the learner's kernel is shown as a check would show it.
    fn explain(&self, error: EngineError) -> Result<Status> {
        let (EngineError::Stopped { stage, .. } | EngineError::Impossible { stage, .. }) = error;
        let failed = self.files.iter().find(|(file, _)| file.name == stage);
        let (StageFile { file, .. }, exercise) = failed.expect("each stage was given a file");
        let message = error.to_string();
        let mut is_learners = self.is_mine;
        match error {
            EngineError::Stopped { stop: Stop::Error(error), .. } => return Err(error.into()),
            EngineError::Stopped { stop: Stop::Verdict { verdict, findings, .. }, .. } => {
                is_learners &= verdict.is_learners_fault();
                for finding in &findings {
                    print(&render::finding::render(finding, file))?;
                }
            }
            EngineError::Impossible { .. } => {}
        }
        let Some(exercise) = exercise.filter(|_| is_learners) else { return Err(anyhow!(message)) };
        let error = anyhow!("{message}. `warpcamp check {}` will tell you more", exercise.name);
        print(&render::error(&error)).map(|()| Status::FellShort)
    }
}
