//! `warpcamp init` and `warpcamp update`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use warpcamp_runtime::HEADERS;
use warpcamp_toolchain::{Bundle, Toolchain};
use warpcamp_workspace::{Change, Outcome, Workspace};

use super::quoted;
use crate::progress::Progress;
use crate::{course, here};

pub fn run(folder: Option<PathBuf>, seed: Option<u64>, progress: &Progress) -> Result<String> {
    let folder = folder.map_or_else(usual_folder, Ok)?;
    if let Some(existing) = Workspace::open(&folder)? {
        let (root, own_seed) = (existing.root().display(), existing.seed());
        ensure!(
            seed.is_none_or(|seed| seed == own_seed),
            "{root} is already a workspace, with the seed {own_seed}. For another, use a new folder"
        );
        let changes = describe(&fill(&existing, progress)?);
        return Ok(format!("{root} is already a workspace. {changes}"));
    }
    let (workspace, changes) = create(&folder, seed, progress)?;
    let kept: Vec<_> = changes.into_iter().filter(|it| it.outcome != Outcome::Added).collect();
    let kept = if kept.is_empty() { String::new() } else { describe(&kept) + "\n\n" };
    let enter = match workspace.root() == here::folder()? {
        true => String::new(),
        false => format!("    cd {}\n", quoted(&folder)),
    };
    Ok(format!(
        "{kept}Created a workspace in {}, with {} exercises. To begin:\n\n{enter}    warpcamp",
        workspace.root().display(),
        course::exercises().count(),
    ))
}

pub fn update(progress: &Progress) -> Result<String> {
    Ok(describe(&fill(&here::required(progress)?, progress)?))
}

pub fn usual_folder() -> Result<PathBuf> {
    let folder = here::folder()?;
    if let Some(workspace) = Workspace::find(&folder)? {
        return Ok(workspace.root().into());
    }
    let is_own = |name: std::ffi::OsString| name == ".git" || name == ".warpcamp";
    let is_empty = folder.read_dir()?.flatten().all(|entry| is_own(entry.file_name()));
    Ok(if is_empty { folder } else { here::USUAL_NAME.into() })
}

pub fn create(
    folder: &Path,
    seed: Option<u64>,
    progress: &Progress,
) -> Result<(Workspace, Vec<Change>)> {
    let workspace = Workspace::create(folder, seed.unwrap_or_else(|| fastrand::u64(1..100_000)))?;
    let changes = fill(&workspace, progress)?;
    Ok((workspace, changes))
}

fn fill(workspace: &Workspace, progress: &Progress) -> Result<Vec<Change>> {
    let changes = workspace.update(&course::exercises().collect())?;
    match progress.store().and_then(|store| Ok(Toolchain::acquire(&store, Bundle::Nvrtc)?)) {
        Ok(toolchain) => workspace.configure_clangd(&toolchain.include_folders(), HEADERS)?,
        // The tasks, the book and the configuration exercises need no compiler.
        Err(error) => progress.note(&format!(
            "{error:#}\nOnce the compiler is there, `warpcamp update` sets up your editor."
        )),
    }
    progress.clear();
    Ok(changes)
}

fn describe(changes: &[Change]) -> String {
    if changes.is_empty() {
        return "Everything is up to date.".into();
    }
    let line = |Change { path, outcome }: &Change| match outcome {
        Outcome::Added => format!("\n  added    {}", path.display()),
        Outcome::Updated => format!("\n  updated  {}", path.display()),
        Outcome::Kept(new) => {
            format!("\n  kept     your {}; the course's is {}", path.display(), new.display())
        }
    };
    format!("No edit of yours was touched:{}", changes.iter().map(line).collect::<String>())
}
