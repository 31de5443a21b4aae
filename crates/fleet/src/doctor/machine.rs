//! What a machine has, and what to do about what it lacks.

use std::path::Path;

use serde::Serialize;
use warpcamp_diagnostics::{Finding, Kind, Severity};

use super::Driver;
use crate::monitor::{Metric, Reading, Sensors, concerns};
use crate::{Summary, rounded};

const WSL_LIBRARIES: &str = "usr/lib/wsl/lib";
const NVIDIA_VENDOR: &str = "0x10de";

#[derive(Debug, Default, Serialize)]
pub struct Machine {
    pub is_wsl: bool,
    pub has_wsl_driver: bool,
    pub has_nvidia_device: bool,
    pub driver: Option<String>,
    /// Why NVML, which is installed, does not work.
    pub nvml_error: Option<String>,
    pub gpus: Vec<Reading>,
    /// `None` if the driver does not say.
    pub profiling_needs_root: Option<bool>,
    pub visible_devices: Option<String>,
    /// Why CUDA offers no GPU. It and the rest are for the caller to fill in.
    pub cuda_error: Option<String>,
    /// What `--device auto` chooses.
    pub device: String,
    pub toolkit: Option<String>,
    /// The folder of the fetched compiler.
    pub compiler: Option<String>,
    /// The C++ compiler that builds host code.
    pub host_compiler: Option<String>,
    /// The Python that runs scripts on the emulator, and what it has.
    pub python: Option<String>,
    pub has_promtool: bool,
}

impl Machine {
    /// What the files under `root` show.
    pub fn of_files(root: &Path) -> Self {
        let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap_or_default();
        let version = read("proc/driver/nvidia/version");
        let mut words = version.lines().take(1).flat_map(str::split_whitespace);
        let parameters = read("proc/driver/nvidia/params");
        let restriction =
            parameters.lines().find_map(|line| line.strip_prefix("RmProfilingAdminOnly:"));
        let devices =
            std::fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten();
        let mut vendors =
            devices.filter_map(|device| std::fs::read_to_string(device.path().join("vendor")).ok());
        Self {
            is_wsl: read("proc/sys/kernel/osrelease").to_lowercase().contains("microsoft"),
            has_wsl_driver: root.join(WSL_LIBRARIES).join("libcuda.so.1").exists(),
            has_nvidia_device: vendors.any(|vendor| vendor.trim() == NVIDIA_VENDOR),
            driver: words.find(|word| word.parse::<Driver>().is_ok()).map(String::from),
            profiling_needs_root: restriction.map(|value| value.trim() != "0"),
            ..Self::default()
        }
    }

    /// This machine's files, environment and NVML.
    pub fn probe() -> Self {
        let mut machine = Self::of_files(Path::new("/"));
        machine.visible_devices = std::env::var("CUDA_VISIBLE_DEVICES").ok();
        let read = |sensors: Option<Sensors>| {
            sensors.map(|one| Ok((one.driver(), one.read()?))).transpose()
        };
        match Sensors::open().and_then(read) {
            Ok(Some((driver, gpus))) => {
                (machine.driver, machine.gpus) = (driver.or(machine.driver), gpus)
            }
            Ok(None) => {}
            Err(error) => machine.nvml_error = Some(error),
        }
        machine
    }

    /// Nothing here stops the course, which can always emulate, so every finding is advice.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        let driver = self.driver.as_ref().map(|version| match version.parse::<Driver>() {
            Ok(driver) => format!("{version}, for CUDA up to {}", driver.newest()),
            Err(_) => version.clone(),
        });
        let section = summary.section("This machine");
        section.fact("system", if self.is_wsl { "Linux under WSL" } else { "Linux" });
        section.fact("driver", driver.as_deref().unwrap_or("none"));
        for gpu in &self.gpus {
            let gib = |metric| {
                gpu.get(metric).map_or("?".into(), |mib| rounded((mib / 102.4).round() / 10.0))
            };
            let memory = format!("{} of {} GiB free", gib(Metric::FreeMib), gib(Metric::TotalMib));
            section.fact(&format!("GPU {}", gpu.gpu), format!("{}, {memory}", gpu.model));
        }
        if self.gpus.is_empty() {
            section.fact("GPU", "NVML shows none");
        }
        let profiling = match self.profiling_needs_root {
            Some(true) => "for root only",
            Some(false) => "for every user",
            None => "unknown",
        };
        section
            .fact("profiler counters", profiling)
            .fact(
                "CUDA toolkit",
                self.toolkit.as_deref().unwrap_or("none, and warpcamp needs none"),
            )
            .fact("compiler", self.compiler.as_deref().unwrap_or("not fetched yet"))
            .fact("host compiler", self.host_compiler.as_deref().unwrap_or("none that works"))
            .fact("Python", self.python.as_deref().unwrap_or("none: `warpcamp setup --python`"))
            .fact("checks run on", &self.device);
        for (message, help) in self.troubles() {
            summary.report(Finding::advice(Kind::Requirement, message).help(help));
        }
        let softened = |one: Finding| Finding { severity: Severity::Advice, ..one };
        summary.findings.extend(concerns(&self.gpus).into_iter().map(softened));
        summary
    }

    fn troubles(&self) -> Vec<(String, &'static str)> {
        let mut all = Vec::new();
        if let Some(reason) = &self.cuda_error {
            all.push((format!("CUDA offers no GPU: {reason}"), self.cure()));
        }
        if let Some(error) = &self.nvml_error {
            let help = "reboot if the driver was just updated; until then throttling goes unseen";
            all.push((format!("NVML does not work: {error}"), help));
        }
        let wanted =
            [Metric::BusyPercent, Metric::TotalMib, Metric::Celsius, Metric::Watts, Metric::SmMhz];
        let missing =
            wanted.iter().filter(|&&metric| self.gpus.iter().any(|gpu| gpu.get(metric).is_none()));
        let missing: Vec<_> = missing.map(|metric| metric.label().0).collect();
        if !missing.is_empty() {
            let help = "that is usual under WSL, with MIG and on laptops; checks do without them";
            all.push((format!("NVML does not give: {}", missing.join(", ")), help));
        }
        if self.profiling_needs_root == Some(true) {
            let help = "warpcamp needs none. For ncu, put `options nvidia \
                        NVreg_RestrictProfilingToAdminUsers=0` in /etc/modprobe.d/, and reboot";
            all.push(("ncu will fail with ERR_NVGPUCTRPERM unless root runs it".into(), help));
        } else if self.is_wsl && self.has_wsl_driver {
            let help = "if ncu is refused, allow the GPU performance counters in Windows, in the \
                        NVIDIA Control Panel's developer settings";
            all.push(("WSL cannot see who may read the profiler's counters".into(), help));
        }
        if self.compiler.is_none() {
            let help = "the first check fetches it; to work offline, run `warpcamp setup` now";
            all.push(("NVIDIA's compiler has not been fetched".into(), help));
        }
        if !self.has_promtool {
            let help = "dcgm-alerts and dcgm-capacity need it: install the package `prometheus`";
            all.push(("promtool is not on the PATH".into(), help));
        }
        all
    }

    /// For a machine on which CUDA offers no GPU.
    fn cure(&self) -> &'static str {
        let driver = self.driver.as_ref().and_then(|version| version.parse::<Driver>().ok());
        match driver {
            _ if matches!(self.visible_devices.as_deref(), Some("" | "-1")) => {
                "CUDA_VISIBLE_DEVICES hides every GPU: unset it"
            }
            Some(driver) if driver.newest().major < 12 => "update the driver to 525 or later",
            _ if self.is_wsl && self.has_wsl_driver => {
                "put /usr/lib/wsl/lib first in LD_LIBRARY_PATH, and remove any Linux NVIDIA driver"
            }
            _ if self.is_wsl => "use WSL 2, and install NVIDIA's driver in Windows, not in Linux",
            Some(_) => "in a container, pass `--gpus all`; elsewhere, install the driver's libcuda",
            None if self.has_nvidia_device => {
                "this machine has an NVIDIA device: install its driver"
            }
            None => "nothing needs fixing: the whole course runs on the emulator",
        }
    }
}
