//! `warpcamp class replay`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use warpcamp_classroom::{Batch, Tools};
use warpcamp_process::ScratchFolder;

use super::setting::{self, Confinement};
use crate::Status;
use crate::commands::print;
use crate::progress::Progress;

#[derive(Args)]
pub struct Replay {
    /// The --out folder of `class grade`
    out: PathBuf,
    student: String,
    /// By default, all that they handed in
    #[arg(value_name = "EXERCISE")]
    exercises: Vec<String>,
    #[command(flatten)]
    confinement: Confinement,
}

pub fn run(
    Replay { out, student, exercises, confinement }: &Replay,
    progress: &Progress,
) -> Result<Status> {
    let batch = Batch::open(out)?;
    let roster = batch.roster()?;
    let items = &roster.student(student)?.items;
    for name in exercises {
        roster.maximum(name)?;
        ensure!(items.contains_key(name), "{student} handed in nothing for {name}");
    }
    ensure!(!items.is_empty(), "{student} handed in nothing");
    let (sandbox, tools) = (confinement.sandbox(1, progress)?, Tools::fetch(&progress.store()?)?);

    let mut status = Status::Passed;
    for (name, item) in
        items.iter().filter(|(name, _)| exercises.is_empty() || exercises.contains(name))
    {
        let request = batch.request(&item.check)?;
        ensure!(request.key() == item.check, "what was kept of {name} has been changed since");
        let mut then =
            batch.record(&item.check)?.context(format!("{name} has not been checked"))?;
        let mut now = sandbox.check(&request, then.stopped_by.unwrap_or(roster.limits));
        // A batch keeps none, and a room's export does.
        then.outcome.drop_machine_code();
        now.outcome.drop_machine_code();

        let folder = ScratchFolder::new()?;
        request.sources.unpack(folder.path())?;
        setting::show(&now.outcome, &request.sources.submission(Some(folder.path())))?;
        let (was, is) = (then.outcome.word(), now.outcome.word());
        let comparison = if now.outcome == then.outcome {
            "Reproduced: the report is the same in every figure.".into()
        } else if was == is {
            "The verdict is the same, and some figures differ.".into()
        } else {
            status = Status::FellShort;
            format!("NOT reproduced: it was {was}, and now it is {is}.")
        };
        let when = then.checked_at.strftime("%F %T UTC");
        let mut text = format!("\n{name} was graded at {when} by {}.\n", request.tools);
        if tools != request.tools {
            text += &format!("This replay used other tools: {tools}.\n");
        }
        print(&(text + &comparison))?;
    }
    Ok(status)
}
