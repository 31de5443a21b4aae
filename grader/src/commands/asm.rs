//! `warpcamp asm`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use clap::Args;
use warpcamp_classroom::sandbox::listing::confine_program;
use warpcamp_exercise::{Compiled, Finding, Grading, Kind, Size, Stage, Submission};
use warpcamp_launch::{Device, DeviceSpec, Emulated, MachineCode};
use warpcamp_process::Interrupts;
use warpcamp_runtime::{Backend, Effort, Program, Recipe, Settings};
use warpcamp_toolchain::Source;

use super::check::Checker;
use super::sweep;
use crate::cli::Check;
use crate::devices::Devices;
use crate::progress::Progress;
use crate::render::machine_code::{Language, Order, View};
use crate::{Status, files, here, render};

const WEAK_MAIN: &str = "__attribute__((weak)) int main() { return 0; }\n";

#[derive(Args)]
pub struct Asm {
    /// An exercise, or a CUDA file of your own, with or without `main` [default: as for check]
    #[arg(value_name = "EXERCISE|FILE")]
    exercise: Option<String>,
    /// Take this file as the exercise's, instead of the one in your workspace
    #[arg(long, value_name = "F", group = "subject")]
    file: Option<PathBuf>,
    /// Take the course's solution
    #[arg(long, group = "subject")]
    solution: bool,
    /// Take the course's starter
    #[arg(long, group = "subject")]
    starter: bool,
    /// Show PTX, and not SASS
    #[arg(long)]
    ptx: bool,
    /// Keep the instructions in their own order, and not in that of the source
    #[arg(long)]
    by_address: bool,
    /// Show only the kernels whose names contain this
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", value_parser = sweep::define)]
    defines: Vec<String>,
    /// Count an exercise's case of this size, and not its timed case
    #[arg(long, value_name = "NAME=N,…")]
    size: Option<Size>,
    /// As for check
    #[arg(long, value_name = "D")]
    device: Option<DeviceSpec>,
    /// As for check
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// For a program: look for headers in this folder too
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// For a program: run only some blocks of each large launch
    #[arg(long)]
    sample: bool,
    /// Print one JSON object a line, one for each kernel
    #[arg(long)]
    json: bool,
    /// For a program
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// A file's kernels.
struct Listed {
    submission: Submission,
    /// As `--device` names it, and the compute capability.
    device: String,
    sm: u32,
    /// None, if it does not compile.
    kernels: Vec<MachineCode>,
    errors: Vec<Finding>,
}

pub fn run(arguments: &Asm, progress: &Progress) -> Result<Status> {
    let Listed { submission, device, sm, mut kernels, errors } = arguments.list(progress)?;
    progress.clear();
    let name = render::plain(&submission.name);
    if kernels.is_empty() {
        ensure!(
            !errors.is_empty(),
            "{name} has no kernel. A template needs a launch, or an instantiation"
        );
        let findings: Vec<_> =
            errors.iter().map(|one| render::finding::render(one, &submission)).collect();
        super::print(&findings.join("\n\n"))?;
        return Ok(Status::FellShort);
    }
    if let Some(wanted) = &arguments.kernel {
        let names: Vec<_> = kernels.iter().map(|code| render::plain(&code.kernel)).collect();
        kernels.retain(|code| code.kernel.contains(wanted));
        ensure!(
            !kernels.is_empty(),
            "no kernel's name has `{wanted}`; there are {}",
            names.join(", ")
        );
    }
    if arguments.json {
        for code in &kernels {
            super::print(&serde_json::to_string(code)?)?;
        }
    } else {
        let view = View {
            language: if arguments.ptx { Language::Ptx } else { Language::Sass },
            order: if arguments.by_address { Order::Address } else { Order::Source },
        };
        let listing = render::machine_code::text(&kernels, &submission, view);
        super::print(&format!("{name}, compiled for sm_{sm} ({device})\n\n{listing}"))?;
    }
    if let Some(error) = errors.first() {
        progress.note(&render::plain(&format!("It did not run to a right end: {}", error.message)));
    }
    Ok(Status::Passed)
}

impl Asm {
    /// A file that is named after an exercise answers it, unless it lacks that one's kernels.
    fn list(&self, progress: &Progress) -> Result<Listed> {
        let has_subject = self.file.is_some() || self.solution || self.starter;
        let typed = self.exercise.as_deref().filter(|_| !has_subject);
        let Some(typed) = typed.filter(|typed| Path::new(typed).extension().is_some()) else {
            return self.list_exercise(progress);
        };
        if here::named(typed).is_ok() {
            let listed = self.list_exercise(progress)?;
            let is_foreign =
                |error: &Finding| matches!(error.kind, Kind::MissingKernel | Kind::Signature);
            if !listed.errors.first().is_some_and(is_foreign) || !Path::new(typed).is_file() {
                return Ok(listed);
            }
        }
        self.list_program(Path::new(typed), progress)
    }

    fn list_exercise(&self, progress: &Progress) -> Result<Listed> {
        let arguments = Check {
            exercises: Vec::from_iter(self.exercise.clone()),
            file: self.file.clone(),
            solution: self.solution,
            starter: self.starter,
            device: self.device.clone(),
            seed: self.seed,
            size: self.size.clone(),
            defines: self.defines.clone(),
            ..Check::default()
        };
        let checker = Checker::new(&arguments, progress)?;
        let subject = &checker.subjects[0];
        if let Grading::Config(_) = subject.exercise.grading {
            bail!("{} is a configuration, which has no machine code", subject.exercise.name);
        }
        let mut report = checker.check(subject, &self.defines)?;
        report.add_machine_code()?;
        report.findings.retain(Finding::is_error);
        Ok(Listed {
            submission: subject.submission.clone(),
            device: report.device,
            sm: checker.machine.devices()?.emulator.gpu().sm,
            kernels: report.machine_code,
            errors: report.findings,
        })
    }

    fn list_program(&self, path: &Path, progress: &Progress) -> Result<Listed> {
        ensure!(
            self.size.is_none(),
            "--size is for an exercise, and {} answers none",
            path.display()
        );
        let submission = files::submission(path)?;
        let is_cuda =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cu"));
        ensure!(
            is_cuda,
            "{} is not a .cu file, and is not named after an exercise",
            path.display()
        );
        let source = submission
            .source()
            .map_err(|problem| anyhow::anyhow!("{} {problem}", path.display()))?;
        let mut recipe =
            Recipe { sources: vec![source], defines: self.defines.clone(), ..Recipe::default() };
        for folder in &self.includes {
            ensure!(folder.is_dir(), "-I {}: there is no such folder", folder.display());
            recipe.includes.push(folder.canonicalize()?);
        }
        let emulator =
            Devices::open(self.device.as_ref().unwrap_or(&DeviceSpec::Auto), progress)?.emulator;
        let interrupts = Interrupts::catch();
        let listed = self.build_and_run(recipe, &emulator, &submission.name, progress);
        interrupts.pass_on();
        let (compiled, mut errors) = listed?;
        errors.retain(Finding::is_error);
        Ok(Listed {
            submission,
            device: emulator.label().into(),
            sm: emulator.gpu().sm,
            kernels: compiled.machine_code()?,
            errors,
        })
    }

    fn build_and_run(
        &self,
        mut recipe: Recipe,
        emulator: &Emulated,
        name: &str,
        progress: &Progress,
    ) -> Result<(Compiled, Vec<Finding>)> {
        let (toolchain, sm) = emulator.target();
        progress.stage(name, Stage::Compiling);
        // A file of kernels alone has no `main`, and gets this one.
        recipe.sources.push(Source::new("warpcamp-main.cpp", WEAK_MAIN));
        let build = Program::build(toolchain, Backend::Emulator, sm, &recipe)?;
        let mut compiled = Compiled::default();
        let Some(program) = build.program else { return Ok((compiled, build.findings)) };
        program.device_code().for_each(|code| compiled.add_all_of(code));

        progress.stage(name, Stage::Running);
        let settings = Settings {
            profiles: true,
            effort: if self.sample { Effort::Sample } else { Effort::Whole },
            arguments: self.arguments.clone(),
            ..Settings::default()
        };
        // Standard output is the listing's.
        let silence = |command: &mut Command, readable: &[&Path]| {
            confine_program(command.stdout(Stdio::null()), readable)
        };
        let outcome = program.run(emulator.gpu(), &settings, &silence)?;
        compiled
            .set_launches(outcome.launches.iter().map(|(profile, _)| &**profile), emulator.gpu());
        Ok((compiled, outcome.findings))
    }
}
