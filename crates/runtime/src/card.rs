//! What a program needs in order to run on a real GPU.

use std::path::Path;
use std::process::Command;

use warpcamp_launch::Driver;

use crate::settings::Settings;

/// `folder` is the program's own.
pub fn set_environment(command: &mut Command, driver: Driver, settings: &Settings, folder: &Path) {
    command.envs(visible_devices(driver.ordinal));
    command.env("WARPCAMP_NEWEST_PTX", driver.newest_ptx.to_string());
    if !settings.times_launches {
        command.env("WARPCAMP_NO_EVENTS", "1");
    }
    if settings.is_graded {
        // Otherwise a kernel is loaded at its first launch, while the clock runs.
        command.env("CUDA_MODULE_LOADING", "EAGER");
        command.env("CUDA_CACHE_PATH", folder);
    }
}

/// Makes GPU `ordinal` the program's first, among those that are visible to us.
fn visible_devices(ordinal: u32) -> Option<(&'static str, String)> {
    const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
    let listed = std::env::var(VARIABLE).ok();
    let chosen = listed.and_then(|list| list.split(',').nth(ordinal as usize).map(String::from));
    (ordinal > 0).then(|| (VARIABLE, chosen.unwrap_or(ordinal.to_string())))
}
