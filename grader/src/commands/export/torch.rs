//! `warpcamp export torch`

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use warpcamp_exercise::{Attempt, Exercise, Report, Submission, Verdict};
use warpcamp_lab_ml::torch::{self, Checked, Files, PACKAGE, Pass};
use warpcamp_launch::{Device, DeviceSpec};
use warpcamp_process::ScratchFolder;
use warpcamp_text::files::At;
use warpcamp_toolchain::{Level, Source};
use warpcamp_workspace::Workspace;

use crate::commands::print;
use crate::devices::LazyDevices;
use crate::progress::Progress;
use crate::{Status, course, files, here, render};

#[derive(Args)]
pub struct Arguments {
    /// Where to put the package's folder, warpcamp_layernorm
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Your `layernorm`, in place of the workspace's
    #[arg(long, value_name = "FILE")]
    forward: Option<PathBuf>,
    /// Your `layernorm-backward`, in place of the workspace's
    #[arg(long, value_name = "FILE")]
    backward: Option<PathBuf>,
    /// Use the course's solution for each pass whose file you do not name
    #[arg(long)]
    solution: bool,
    /// Replace an earlier export's files, and any changes that you made to them
    #[arg(long)]
    force: bool,
    /// Where to check the kernels first: auto, cuda:N, emu:GPU or emu:FILE.toml [default: the
    /// workspace's, or auto]
    #[arg(long, value_name = "D")]
    device: Option<DeviceSpec>,
}

pub fn run(arguments: &Arguments, progress: &Progress) -> Result<Status> {
    // A wrong call is reported before anything is fetched.
    let workspace = here::workspace(progress)?;
    let file = |pass| arguments.file(pass, workspace.as_ref());
    let forward = file(Pass::Forward)?;
    let backward = file(Pass::Backward)?;
    let device = match (&arguments.device, &workspace) {
        (Some(device), _) => device.clone(),
        (None, Some(workspace)) => here::device(workspace, workspace.device())?,
        (None, None) => DeviceSpec::Auto,
    };
    let machine = LazyDevices::new(&device, progress);
    let mut passes = Vec::new();
    for (pass, file) in [(Pass::Forward, forward), (Pass::Backward, backward)] {
        let report = check(course::with_kernels(pass.kernels())?, &file, &machine, progress)?;
        // A slow kernel is still worth trying. One that was not seen to be right is not.
        if !matches!(report.verdict, Verdict::Passed | Verdict::TooSlow) {
            print(&render::report(&report, &file))?;
            progress.note(&format!("Nothing was exported, because of {}.", file.name));
            let is_learners = report.verdict.is_learners_fault();
            return Ok(if is_learners { Status::FellShort } else { Status::Trouble });
        }
        ensure!(
            !report.has_solve,
            "{} is answered by `solve`, and the package needs kernels with `_launch` functions",
            file.name
        );
        passes.push(Checked { pass, file, report });
    }

    let package = torch::package(&passes)?;
    let folder = arguments.out.join(PACKAGE);
    for (name, text) in &package {
        let path = folder.join(name);
        ensure!(
            arguments.force || !fs::read(&path).is_ok_and(|old| old != text.as_bytes()),
            "{} is there already, and differs. Replace it with --force, or choose another --out",
            path.display()
        );
    }
    let objections = ask_nvcc(&package, &machine.devices()?.emulator)?;
    progress.clear();
    if !objections.is_empty() {
        print(&format!("nvcc, which will build the package, rejects it:\n\n{objections}"))?;
        progress.note("Nothing was exported. Is every function of yours marked __device__?");
        return Ok(Status::FellShort);
    }
    write(&package, &folder)?;
    print(&summary(&passes, &arguments.out))?;
    Ok(Status::Passed)
}

impl Arguments {
    fn file(&self, pass: Pass, workspace: Option<&Workspace>) -> Result<Submission> {
        let exercise = course::with_kernels(pass.kernels())?;
        let named = match pass {
            Pass::Forward => &self.forward,
            Pass::Backward => &self.backward,
        };
        if let Some(path) = named {
            return files::submission(path);
        }
        if self.solution {
            return Ok(Submission::of_text(&exercise.file_name(), &exercise.solution(0)));
        }
        let workspace = workspace.with_context(|| {
            format!(
                "this folder is in no workspace. Name your `{}` with --{} FILE, or use --solution",
                exercise.name,
                pass.name()
            )
        })?;
        files::submission(&here::file(workspace, exercise)?)
    }
}

fn check(
    exercise: &Exercise,
    submission: &Submission,
    machine: &LazyDevices,
    progress: &Progress,
) -> Result<Report> {
    let show = |stage| progress.stage(exercise.name, stage);
    let report = exercise.check(&Attempt { submission, seed: 0, machine, progress: &show })?;
    progress.clear();
    Ok(report)
}

/// nvcc is stricter than the grader's compiler. This gives a line for each of its errors, so that
/// none waits to be found on a rented GPU.
fn ask_nvcc(package: &Files, device: &dyn Device) -> Result<String> {
    let trial = ScratchFolder::new().context("cannot make a temporary folder")?;
    write(package, trial.path())?;
    let (toolchain, sm) = device.target();
    let mut objections = String::new();
    for pass in [Pass::Forward, Pass::Backward] {
        let name = format!("{}.cu", pass.name());
        // The toolchain turns to nvcc for a header that NVRTC lacks.
        let text = format!("#include <map>\n#include \"{name}\"\n");
        let source =
            Source { folder: Some(trial.path().join("cuda")), ..Source::new("trial.cu", text) };
        let diagnostics = toolchain.compile(&source, sm)?.diagnostics;
        for error in diagnostics.iter().filter(|one| one.level == Level::Error) {
            let place = error.place.as_ref().map_or(name.clone(), |(path, line)| {
                format!("{}:{line}", path.rsplit('/').next().unwrap_or(path))
            });
            objections += &format!("  {place}: {}\n", render::plain(&error.message));
        }
    }
    Ok(objections)
}

fn write(package: &Files, folder: &Path) -> Result<()> {
    for (name, text) in package {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .at("write", &path)?;
    }
    Ok(())
}

fn summary(passes: &[Checked], out: &Path) -> String {
    let line = |Checked { pass, file, report }: &Checked| {
        let speed = report.performance.as_ref().map_or_else(String::new, |figures| {
            format!(
                "; {:.0}% utilisation on {}, {}",
                100.0 * figures.utilisation,
                report.device,
                render::word(figures.basis)
            )
        });
        format!("  {:9} {}: right{speed}\n", pass.name(), render::plain(&file.name))
    };
    format!(
        "Wrote {}\n\n{}\n\
         Copy that folder to a machine with an NVIDIA GPU, PyTorch and nvcc. Beside it, run\n\n    \
         python -m {PACKAGE}\n\n\
         to compare it with PyTorch's; with no GPU, `warpcamp run -m {PACKAGE}` does that on the \
         emulator. In a model, use `from {PACKAGE} import LayerNorm`.",
        out.join(PACKAGE).display(),
        passes.iter().map(line).collect::<String>(),
    )
}
