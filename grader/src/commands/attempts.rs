//! `warpcamp history`, `warpcamp restore` and `warpcamp reset`

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};

use crate::progress::Progress;
use crate::render::comparison::{Comparison, compare};
use crate::render::standing;
use crate::{course, here};

pub fn history(
    name: Option<&str>,
    compared: &[NonZeroUsize],
    progress: &Progress,
) -> Result<String> {
    let workspace = here::required(progress)?;
    let exercise = here::exercise(name, Some(&workspace))?;
    let name = exercise.name;
    let record = workspace.progress()?;
    let rows = standing::attempts(&record, name);
    if let Some(numbers) = compared.last_chunk() {
        let indices = numbers.map(|number| number.get() - 1);
        let Comparison { lines, notes } = compare(&workspace, &record, exercise, indices)
            .with_context(|| {
                format!("{name} has only the attempts that `warpcamp history {name}` lists")
            })?;
        let lines: Vec<_> = lines.into_iter().map(|(line, _)| line).collect();
        return Ok(format!("{}\n\n{}", lines.join("\n"), notes.join("\n")));
    }
    if rows.is_empty() {
        return Ok(format!("{name} has not been checked yet."));
    }
    Ok(format!("{}\n\n`warpcamp restore {name} --attempt N` brings one back.", rows.join("\n")))
}

pub fn restore(name: &str, number: Option<NonZeroUsize>, progress: &Progress) -> Result<String> {
    let (exercise, workspace) = (here::named(name)?, here::required(progress)?);
    let (name, record) = (exercise.name, workspace.progress()?);
    let index = number.map(|number| number.get() - 1).or(record.best(name)).with_context(|| {
        format!(
            "no attempt at {name} has been right yet. Choose one from `warpcamp history {name}`, \
             with `--attempt N`"
        )
    })?;
    let (_, tried) = record.attempts(name).nth(index).with_context(|| {
        format!("{name} has no attempt {}; `warpcamp history {name}` lists them", index + 1)
    })?;
    let backup = workspace.restore(exercise, tried)?;
    Ok(standing::replaced(&workspace, exercise, Some(index), backup.as_deref()))
}

pub fn reset(names: &[String], all: bool, is_sure: bool, progress: &Progress) -> Result<String> {
    let exercises = match all {
        true => course::exercises().collect(),
        false => names.iter().map(|name| here::named(name)).collect::<Result<Vec<_>>>()?,
    };
    let workspace = here::required(progress)?;
    if all && !is_sure {
        match super::ask("Put every starter back? Your edits are backed up. [y/N]")?.as_deref() {
            Some("y" | "yes") => {}
            Some(_) => return Ok("Nothing was changed.".into()),
            None => bail!("`reset --all` replaces every file; add `--yes` if you mean it"),
        }
    }
    for exercise in exercises {
        let backup = workspace.reset(exercise)?;
        if backup.is_some() || !all {
            super::print(&standing::replaced(&workspace, exercise, None, backup.as_deref()))?;
        }
    }
    Ok("Your passes and your history are kept.".into())
}
