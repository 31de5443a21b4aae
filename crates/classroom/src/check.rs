//! One check: all that its result depends on, and what came of it.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use warpcamp_exercise::{Kind, Report, Severity, Verdict};
use warpcamp_launch::{DeviceSpec, DeviceSpecError};
use warpcamp_toolchain::{Bundle, Store};

use crate::error::{Error, Result};
use crate::own::Definition;
use crate::sandbox::Limits;
use crate::sources::Sources;
use crate::{disk, secret};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub exercise: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own: Option<Definition>,
    pub device: DeviceChoice,
    pub seed: u64,
    pub tools: Tools,
    pub sources: Sources,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceChoice {
    /// As `--device` takes it, with no folder before a file's name.
    pub name: String,
    /// The text of that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tools {
    pub warpcamp: String,
    /// Each with its version and the hash of its wheels.
    pub compilers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Report(Box<Report>),
    /// There is no report, for this reason.
    Held(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub outcome: Outcome,
    /// The limits, if the check ran into one.
    pub stopped_by: Option<Limits>,
    pub checked_at: Timestamp,
    pub cpu_seconds: f64,
    /// Whether the check would have tried the compiler before it blamed the file. Older records
    /// lack it, and their `compile-error` may be the machine's.
    #[serde(default)]
    pub rules_out_machine: bool,
}

impl Request {
    /// Equal for requests that must give equal results.
    pub fn key(&self) -> String {
        let json = serde_json::to_vec(self).expect("a request is plain data");
        secret::digest([&json[..]])[..32].into()
    }
}

impl DeviceChoice {
    /// A file's name is relative to `folder`.
    pub fn new(name: &str, folder: &Path) -> Result<Self> {
        match name.parse() {
            Ok(DeviceSpec::Auto) => Err(Error::other(
                "grades must not depend on the machine: name the device, as in `emu:a100-40gb` or \
                 `cuda:0`",
            )),
            Ok(DeviceSpec::File(path)) => {
                let text = path.to_string_lossy();
                let (_, file_name) = crate::sources::split(&text);
                let name = DeviceSpec::File(file_name.into()).to_string();
                Ok(Self { name, file: Some(disk::read_toml(&folder.join(&path))?) })
            }
            // A name that is no device is reported when it is opened.
            _ => Ok(Self { name: name.into(), file: None }),
        }
    }

    pub fn spec(&self) -> Result<DeviceSpec, DeviceSpecError> {
        self.name.parse()
    }

    pub fn is_real(&self) -> bool {
        matches!(self.spec(), Ok(DeviceSpec::Cuda(_)))
    }
}

impl Tools {
    /// Fetches the pinned compilers: a confined check cannot, and no other would be reproducible.
    pub fn fetch(store: &Store) -> Result<Self> {
        let name = |bundle| {
            let folder = store.fetch(bundle)?;
            Ok(folder.file_name().unwrap_or_default().to_string_lossy().into_owned())
        };
        let compilers = [Bundle::Nvrtc, Bundle::Nvcc].map(name).into_iter();
        let compilers = compilers.collect::<Result<_>>()?;
        Ok(Self { warpcamp: env!("CARGO_PKG_VERSION").into(), compilers })
    }
}

impl std::fmt::Display for Tools {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "warpcamp {}, {}", self.warpcamp, self.compilers.join(", "))
    }
}

impl Outcome {
    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Report(report) => Some(report),
            Self::Held(_) => None,
        }
    }

    /// Only a page shows it, and it is most of a report's bytes.
    pub fn drop_machine_code(&mut self) {
        if let Self::Report(report) = self {
            report.machine_code.clear();
        }
    }

    /// Why it must not be scored, if it must not.
    pub fn held(&self) -> Option<String> {
        match self {
            Self::Held(reason) => Some(reason.clone()),
            Self::Report(report) => {
                let is_ours =
                    matches!(report.verdict, Verdict::Unsupported | Verdict::Inconclusive);
                is_ours.then(|| format!("{}: {}", self.word(), self.gist()))
            }
        }
    }

    /// The verdict as the JSON spells it, or `held`.
    pub fn word(&self) -> String {
        self.report().map_or("held".into(), |report| word(report.verdict))
    }

    /// The first thing that it has to say.
    pub fn gist(&self) -> String {
        match self {
            Self::Held(reason) => reason.clone(),
            Self::Report(report) => {
                let first =
                    report.findings.iter().min_by_key(|one| one.severity != Severity::Error);
                first.map(|finding| finding.message.clone()).unwrap_or_default()
            }
        }
    }

    /// The share of the points that it earns. What never ran to its end is not known to be right.
    pub fn credit(&self, slow_credit: f64) -> Option<f64> {
        let report = self.report().filter(|_| self.held().is_none())?;
        let is_unfinished = report.findings.iter().any(|finding| finding.kind == Kind::Budget);
        Some(match report.verdict {
            Verdict::Passed => 1.0,
            Verdict::TooSlow if !is_unfinished => slow_credit,
            _ => 0.0,
        })
    }
}

impl Record {
    pub(crate) fn held(reason: impl ToString) -> Self {
        Self {
            outcome: Outcome::Held(reason.to_string()),
            stopped_by: None,
            checked_at: Timestamp::now(),
            cpu_seconds: 0.0,
            rules_out_machine: true,
        }
    }

    /// Whether to check again under these `limits` could not give a better result.
    pub(crate) fn is_final(&self, limits: Limits) -> bool {
        let verdict = self.outcome.report().map(|report| report.verdict);
        let is_doubtful = verdict == Some(Verdict::CompileError) && !self.rules_out_machine;
        self.outcome.held().is_none()
            && !is_doubtful
            && self.stopped_by.is_none_or(|stopped_by| stopped_by == limits)
    }
}

/// An enum's name, as the JSON has it.
pub(crate) fn word(value: impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}
