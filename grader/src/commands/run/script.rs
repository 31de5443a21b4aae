//! `warpcamp run script.py`

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid,
};
use warpcamp_exercise::Machine;
use warpcamp_launch::Device;
use warpcamp_python::Environment;
use warpcamp_runtime::Build;
use warpcamp_toolchain::Toolchain;

use crate::devices::Devices;
use crate::progress::Progress;

pub struct Script {
    pub environment: Environment,
    /// Python's own, such as the script's path.
    pub arguments: Vec<OsString>,
}

pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py"))
}

impl Script {
    pub fn build(&self, toolchain: &Arc<Toolchain>, progress: &Progress) -> Result<Build> {
        if self.environment.needs_building() {
            progress.note("Building PyTorch's device for this environment. This happens once.");
        }
        let program = self.environment.program(toolchain, self.arguments.clone())?;
        Ok(Build { program: Some(program), findings: Vec::new(), errors: Vec::new() })
    }
}

/// Becomes the user's own Python, if its PyTorch can use the card. Otherwise it gives the reason to
/// emulate that. `emulator_option` is one that was given, and that only the emulator offers.
pub fn run_on_card(
    card: &dyn Device,
    devices: &Devices,
    arguments: &[OsString],
    emulator_option: Option<&str>,
    progress: &Progress,
) -> Result<String> {
    if let Some(option) = emulator_option {
        return Ok(format!("only the emulator offers {option} for a script"));
    }
    let own = Environment::users(&progress.store()?)?;
    let Some(own) = own.filter(|own| own.versions().is_built_for_cuda()) else {
        let why = "no environment with a CUDA build of PyTorch is active";
        if !devices.is_automatic() {
            bail!("cannot run a script on the {}: {why}", card.title());
        }
        return Ok(why.into());
    };
    progress.note(&format!("Running on the {}, with {}.", card.title(), own.python.display()));
    card.release();
    let mut command = Command::new(&own.python);
    if let Some(driver) = card.driver().filter(|driver| driver.ordinal != 0) {
        command.env("CUDA_VISIBLE_DEVICES", visible_device(driver.ordinal));
    }
    let error = command.args(arguments).exec();
    Err(error).with_context(|| format!("cannot start {}", own.python.display()))
}

/// What `CUDA_VISIBLE_DEVICES` must be for this GPU to become the only one.
fn visible_device(ordinal: u32) -> String {
    let visible = std::env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    visible.split(',').nth(ordinal as usize).map_or_else(|| ordinal.to_string(), String::from)
}

/// While it lives, whatever a script leaves running becomes our child. Then all those are killed.
///
/// Killing the script's process group is not enough: ninja, for one, gives each compiler its own.
pub struct Orphans(());

impl Orphans {
    pub fn adopt() -> Result<Self> {
        set_child_subreaper(Some(getpid())).context("cannot watch the script's processes")?;
        Ok(Self(()))
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        // The children of each one that dies become ours in turn.
        while let Some(child) = first_child() {
            if kill_process(child, Signal::KILL).is_err()
                || waitpid(Some(child), WaitOptions::empty()).is_err()
            {
                return;
            }
        }
    }
}

fn first_child() -> Option<Pid> {
    std::fs::read_dir("/proc/self/task").ok()?.flatten().find_map(|thread| {
        let children = std::fs::read_to_string(thread.path().join("children")).ok()?;
        Pid::from_raw(children.split_whitespace().next()?.parse().ok()?)
    })
}
