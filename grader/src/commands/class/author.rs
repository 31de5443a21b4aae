//! `warpcamp author`, and `warpcamp try` for the students' side of it.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use warpcamp_classroom::Outcome;
use warpcamp_classroom::own::{self, Bundle, Definition};
use warpcamp_exercise::Size;

use super::setting;
use crate::commands::print;
use crate::devices::LazyDevices;
use crate::progress::Progress;
use crate::{Status, files, render};

#[derive(Subcommand)]
pub enum Command {
    /// Start an exercise, named after its folder
    New { folder: PathBuf },
    /// Check that its starter fails, that its reference passes, and that its cases can tell
    Check { folder: PathBuf },
    /// Check it, and write the students' bundle: the public cases, and no reference
    Pack {
        folder: PathBuf,
        /// By default, the exercise's name and .zip
        #[arg(long, value_name = "F.zip")]
        out: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Try {
    /// The unzipped bundle
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Check this file, and not the one in the bundle
    #[arg(long, value_name = "F")]
    file: Option<PathBuf>,
    /// Run only the public case of this size
    #[arg(long, value_name = "NAME=N,…")]
    size: Option<Size>,
    /// Save that case's inputs, outputs and right answers here, as .npy
    #[arg(long, value_name = "DIR", requires = "size")]
    out: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn machine(progress: &Progress) -> LazyDevices {
    LazyDevices::new(&Bundle::DEVICE.parse().expect("it is in the catalogue"), progress)
}

pub fn run(command: Command, progress: &Progress) -> Result<Status> {
    match command {
        Command::New { folder } => {
            own::scaffold(&folder)?;
            let folder = folder.display();
            print(&format!(
                "Edit the files in {folder}, then run `warpcamp author check {folder}`."
            ))?;
            Ok(Status::Passed)
        }
        Command::Check { folder } => review(&Definition::load(&folder)?, progress),
        Command::Pack { folder, out } => {
            let definition = Definition::load(&folder)?;
            let status = review(&definition, progress)?;
            if status == Status::Passed {
                let name = definition.exercise().map_err(|why| anyhow!(why))?.name;
                let out = out.unwrap_or(format!("{name}.zip").into());
                definition.pack(&machine(progress), warpcamp_workspace::task, &out)?;
                print(&format!("Wrote {}.", out.display()))?;
            }
            Ok(status)
        }
    }
}

fn review(definition: &Definition, progress: &Progress) -> Result<Status> {
    let exercise = definition.exercise().map_err(|why| anyhow!(why))?;
    setting::course().add(definition.clone())?;
    let show = |stage| progress.stage(exercise.name, stage);
    let review = definition.review(&machine(progress), &show)?;
    progress.clear();
    let mut parts: Vec<_> =
        review.checks.iter().map(|(file, report)| render::report(report, file)).collect();
    let is_fit = review.objections.is_empty();
    parts.push(match is_fit {
        true => format!("{} is fit to be set.", exercise.name),
        false => format!("{} is not ready:\n  {}", exercise.name, review.objections.join("\n  ")),
    });
    print(&parts.join("\n\n"))?;
    Ok(if is_fit { Status::Passed } else { Status::FellShort })
}

pub fn try_bundle(
    Try { folder, file, size, out, json }: &Try,
    progress: &Progress,
) -> Result<Status> {
    let bundle = Bundle::open(folder)?;
    let exercise = bundle.exercise();
    let submission = files::submission(&file.clone().unwrap_or(folder.join(exercise.file_name())))?;
    let show = |stage| progress.stage(exercise.name, stage);
    let machine = machine(progress);
    let report = match size {
        None => bundle.check(&submission, &machine, &show)?,
        Some(size) => {
            let mut one = bundle
                .at_size(size)
                .with_context(|| format!("{} cannot take that size", exercise.name))?;
            one.saves_arrays = out.is_some();
            bundle.check_one_size(&one, &submission, &machine, &show)?
        }
    };
    progress.clear();
    if let Some(folder) = out {
        files::save_attachments(&report, folder)?.inspect(|note| progress.note(note));
    }
    let outcome = Outcome::Report(report.into());
    if *json {
        print(&serde_json::to_string(&outcome.report())?)?;
        return Ok(setting::status(&outcome));
    }
    let status = setting::show(&outcome, &submission)?;
    if size.is_none() {
        progress.note("These were the public cases. Grading may use more, and uses other inputs.");
    }
    Ok(status)
}
