//! Which GPU a program needs, where that is not the one that would be chosen for it.

use anyhow::{Result, bail, ensure};
use warpcamp_launch::DeviceSpec;
use warpcamp_runtime::Prebuilt;

use crate::devices::Devices;
use crate::progress::Progress;

/// The emulated GPU that runs code for this compute capability.
fn emulated_for(sm: u32) -> DeviceSpec {
    let name = match sm {
        ..=80 => warpcamp_exercise::REFERENCE_GPU,
        81..=86 => "a10",
        87..=89 => "rtx4090",
        _ => "h100",
    };
    DeviceSpec::Catalogue(name.into())
}

/// For sources, whose `-arch` names `oldest_gpu`. They are built for the device, whichever it is.
pub fn open_for_sources(
    choice: &DeviceSpec,
    oldest_gpu: Option<u32>,
    progress: &Progress,
) -> Result<Devices> {
    let devices = Devices::open(choice, progress)?;
    let is_ours_to_choose = *choice == DeviceSpec::Auto && devices.card().is_none();
    match oldest_gpu.filter(|&sm| sm > devices.emulator.gpu().sm) {
        Some(sm) if is_ours_to_choose => Devices::open(&emulated_for(sm), progress),
        _ => Ok(devices),
    }
}

pub fn open_for_executable(
    choice: &DeviceSpec,
    executable: Prebuilt,
    progress: &Progress,
) -> Result<Devices> {
    let sm = executable.oldest_gpu.unwrap_or_default();
    let devices = match (choice, executable.is_for_emulator) {
        (DeviceSpec::Auto, true) => Devices::open(&emulated_for(sm), progress)?,
        (DeviceSpec::Cuda(_), true) => bail!(
            "`warpcamp nvcc` built this program for the emulator. For a real GPU, give `run` its \
             sources, or build it with NVIDIA's toolkit"
        ),
        _ => open_for_sources(choice, executable.oldest_gpu, progress)?,
    };
    let gpu = devices.emulator.gpu();
    ensure!(
        devices.card().is_some() || sm <= gpu.sm,
        "the program's kernels need sm_{sm}, and the {} is sm_{}. Build it with -arch=sm_{1}",
        gpu.title,
        gpu.sm
    );
    Ok(devices)
}
