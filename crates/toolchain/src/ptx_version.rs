//! PTX for a tool or a driver that is older than the compiler.

use std::fmt;

use crate::compile::{Compilation, Toolchain};
use crate::error::Error;

/// What the assembler that comes with NVRTC 12.9 takes.
const OF_NVRTC_12: PtxVersion = PtxVersion { major: 8, minor: 8 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PtxVersion {
    pub major: u32,
    pub minor: u32,
}

impl PtxVersion {
    /// The newest that a driver for this CUDA takes: 12040 for 12.4. The source is the release
    /// history in the PTX ISA's manual, in which the two numbers keep step but for CUDA 12.6 to 12.9.
    pub fn of_cuda(version: u32) -> Self {
        let major = (version / 1000).saturating_sub(4);
        let minor = version % 1000 / 10;
        let lag = u32::from(major == 8 && minor >= 6);
        Self { major, minor: minor - lag }
    }

    /// The same instructions, which the assembler still refuses if they are too new.
    pub fn impose_on(self, ptx: &str) -> String {
        let version = format!(".version {self}");
        let lines =
            ptx.lines().map(|line| if line.starts_with(".version ") { &version } else { line });
        lines.flat_map(|line| [line, "\n"]).collect()
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl Toolchain {
    /// Machine code for PTX that another compiler made, or that was made for another GPU. Only its
    /// header changes, so the assembler still refuses any instruction that is too new.
    pub fn retarget(&self, ptx: &str, sm: u32) -> Result<Compilation, Error> {
        let mut text = String::new();
        for line in ptx.lines() {
            let target = line.strip_prefix(".target sm_");
            let target = target.and_then(|rest| rest.trim_end_matches('a').parse::<u32>().ok());
            if line.starts_with(".version ") && !self.has_nvcc() {
                text += &format!(".version {OF_NVRTC_12}");
            } else if target
                .is_some_and(|target| target > sm || (target < sm && line.ends_with('a')))
            {
                text += &format!(".target sm_{sm}");
            } else {
                text += line;
            }
            text.push('\n');
        }
        self.assemble(&text, sm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_driver_has_the_version_in_nvidias_table() {
        let drivers = [12_000, 12_040, 12_050, 12_060, 12_080, 12_090, 13_000, 13_020];
        let versions = drivers.map(|cuda| PtxVersion::of_cuda(cuda).to_string());
        assert_eq!(versions, ["8.0", "8.4", "8.5", "8.5", "8.7", "8.8", "9.0", "9.2"]);
    }
}
