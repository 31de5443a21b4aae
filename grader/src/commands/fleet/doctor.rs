//! `warpcamp doctor`

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;
use warpcamp_fleet::doctor::{Driver, Machine, Manifest, audit};
use warpcamp_text::files::At;
use warpcamp_toolchain::{Bundle, Store};

use super::output::{Input, show};
use crate::health::Health;
use crate::progress::Progress;
use crate::{Status, devices};

#[derive(Args)]
pub struct Arguments {
    /// Check the CUDA packages of a lock file, pyproject.toml, requirements file or conda environment, or of a folder's
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    /// The driver to check them against, such as 550.54.14 [default: this machine's]
    #[arg(long, value_name = "VERSION", requires = "project")]
    driver: Option<Driver>,
    /// Print JSON: with --project, one object a file
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, progress: &Progress) -> Result<Status> {
    let Some(project) = &arguments.project else {
        let store = progress.store()?;
        progress.spin("trying the compilers".into());
        let mut health = Health::of(&store);
        let python = health.try_python(&store, progress);
        let Health { host_compiler, findings } = health;
        progress.clear();
        let machine = Machine { host_compiler, python, ..examine(&store)? };
        let mut summary = machine.summary();
        summary.findings.extend(findings);
        return show(arguments.json, &machine, &summary);
    };
    let driver = arguments.driver.or_else(|| Machine::probe().driver?.parse().ok());
    let mut status = Status::Passed;
    for path in manifests(project)? {
        let input = Input::open(&path)?;
        let manifest = input.parse(Manifest::read)?;
        let mut summary = audit(&manifest, driver);
        summary.sections[0].title.insert_str(0, &format!("{}: ", path.display()));
        let packages = manifest.packages.iter().filter(|package| package.cuda.is_some());
        let value = serde_json::json!({
            "file": path.to_string_lossy(),
            "driver": driver.map(|driver| driver.0),
            "packages": packages.collect::<Vec<_>>(),
        });
        status = status.max(input.show(arguments.json, &value, &summary)?);
    }
    Ok(status)
}

fn manifests(project: &Path) -> Result<Vec<PathBuf>> {
    if !project.is_dir() {
        return Ok(vec![project.into()]);
    }
    const LOCKS: [&str; 2] = ["uv.lock", "poetry.lock"];
    let entries = project.read_dir().at("read", project)?;
    let is_manifest = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_list = name.contains("requirements") && name.ends_with(".txt");
        let is_conda = (name.starts_with("environment") || name.starts_with("conda"))
            && (name.ends_with(".yml") || name.ends_with(".yaml"));
        // A lock has all that its pyproject.toml asks for, and more exactly.
        let is_project =
            name == "pyproject.toml" && !LOCKS.iter().any(|lock| project.join(lock).exists());
        (is_list || is_conda || is_project || LOCKS.contains(&&*name))
            && path.metadata().is_ok_and(|file| file.len() > 0)
    };
    let mut paths: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(is_manifest).collect();
    ensure!(
        !paths.is_empty(),
        "{} has no uv.lock, poetry.lock, pyproject.toml, environment.yml or requirements file",
        project.display()
    );
    paths.sort();
    Ok(paths)
}

fn examine(store: &Store) -> Result<Machine> {
    let (device, cuda_error) = match devices::detect(0) {
        Ok(card) => (format!("cuda:0 ({}), with measured times", card.profile().title), None),
        Err(reason) => ("emu:a100-40gb, with predicted times".into(), Some(reason.to_string())),
    };
    let compiler = store.installed(Bundle::Nvrtc)?.map(|folder| folder.display().to_string());
    let has_promtool = Command::new("promtool").arg("--version").output().is_ok();
    Ok(Machine {
        device,
        cuda_error,
        compiler,
        has_promtool,
        toolkit: toolkit(),
        ..Machine::probe()
    })
}

/// The release of the first nvcc that runs.
fn toolkit() -> Option<String> {
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
    let named = homes.map(|home| Path::new(&home).join("bin/nvcc"));
    named.chain(["nvcc", "/usr/local/cuda/bin/nvcc"].map(PathBuf::from)).find_map(|nvcc| {
        let output = Command::new(&nvcc).arg("--version").output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        Some(format!("{} ({})", text.split_once("release ")?.1.split(',').next()?, nvcc.display()))
    })
}
