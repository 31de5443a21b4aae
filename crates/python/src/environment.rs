//! Which Python runs a script.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fmt};

use serde::{Deserialize, Serialize};
use warpcamp_toolchain::Store;

use crate::error::Error;
use crate::pins::Pins;

const PROBE_TIME_LIMIT: Duration = Duration::from_secs(120);
/// The oldest that the package is written for.
const OLDEST_PYTHON: (u32, u32) = (3, 11);

#[derive(Clone)]
pub struct Environment {
    pub python: PathBuf,
    pub origin: Origin,
    pub(crate) facts: Facts,
    pub(crate) store: Store,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// By `WARPCAMP_PYTHON`.
    Named,
    /// A virtual environment, or one of conda's.
    Active,
    Pinned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    pub python: String,
    pub torch: Option<String>,
    /// What that PyTorch is built for, such as `cuda`, if not for the CPU alone.
    pub accelerator: Option<String>,
    pub triton: Option<String>,
}

/// What `probe.py` prints.
#[derive(Clone, Deserialize)]
pub(crate) struct Facts {
    pub versions: Versions,
    pub torch_folder: Option<PathBuf>,
    /// The folders of installed code.
    pub libraries: Vec<PathBuf>,
    pub prefixes: Vec<PathBuf>,
}

/// A Python whose packages cannot run on the emulator.
#[derive(Clone, Debug)]
pub struct Misfit {
    pub python: PathBuf,
    pub versions: Versions,
}

pub struct Choice {
    /// `None` if the pinned one has to be installed first.
    pub environment: Option<Environment>,
    /// The active environment, if it has PyTorch or Triton and is not used all the same.
    pub passed_over: Option<Misfit>,
}

/// `2.13.1+cpu` is of the series (2, 13).
fn series(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

impl Versions {
    /// The package leans on private names of both libraries. It can do without either.
    fn fit(&self) -> bool {
        let pins = Pins::get();
        let fits = |own: &Option<String>, pinned| {
            own.as_ref().is_none_or(|version| series(version) == series(pinned))
        };
        series(&self.python) >= Some(OLDEST_PYTHON)
            && self.accelerator.is_none()
            && fits(&self.torch, &pins.torch)
            && fits(&self.triton, &pins.triton)
    }

    pub fn is_built_for_cuda(&self) -> bool {
        self.accelerator.as_deref() == Some("cuda")
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Python {}", self.python)?;
        match (&self.torch, &self.accelerator) {
            (Some(torch), Some(kind)) => {
                write!(out, ", PyTorch {torch} for {}", kind.to_uppercase())
            }
            (Some(torch), None) => write!(out, ", PyTorch {torch}"),
            (None, _) => write!(out, ", no PyTorch"),
        }?;
        match &self.triton {
            Some(triton) => write!(out, ", Triton {triton}"),
            None => write!(out, ", no Triton"),
        }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pins = Pins::get();
        let series_of = |version| series(version).map(|(major, minor)| format!("{major}.{minor}"));
        write!(
            out,
            "{} has {}. The emulator needs Python {}.{} or later, the CPU build of PyTorch {}, and \
             Triton {}",
            self.python.display(),
            self.versions,
            OLDEST_PYTHON.0,
            OLDEST_PYTHON.1,
            series_of(&pins.torch).unwrap_or_default(),
            series_of(&pins.triton).unwrap_or_default(),
        )
    }
}

impl Environment {
    /// The one to emulate with. Nothing is fetched.
    pub fn find(store: &Store) -> Result<Choice, Error> {
        let chosen = |environment, passed_over| Ok(Choice { environment, passed_over });
        let Some(own) = Self::users(store)? else { return chosen(Self::pinned(store), None) };
        let versions = own.versions();
        let misfit = Misfit { python: own.python.clone(), versions: versions.clone() };
        match (own.origin, versions.fit()) {
            (Origin::Named, false) => Err(Error::Misfit(Box::new(misfit))),
            (Origin::Named, true) => chosen(Some(own), None),
            // It is for something else, such as warpcamp's own wheel.
            _ if versions.torch.is_none() => chosen(Self::pinned(store), None),
            (_, true) => chosen(Some(own), None),
            (_, false) => chosen(Self::pinned(store), Some(misfit)),
        }
    }

    /// The one to grade with. A library that it lacked would look like the learner's mistake.
    pub fn require(store: &Store) -> Result<Self, Error> {
        let found = Self::find(store)?.environment.filter(Self::has_both_libraries);
        found.or_else(|| Self::pinned(store)).ok_or(Error::NotInstalled)
    }

    pub fn has_both_libraries(&self) -> bool {
        self.versions().torch.is_some() && self.versions().triton.is_some()
    }

    /// The one that the user has named or activated, whatever it has.
    pub fn users(store: &Store) -> Result<Option<Self>, Error> {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty());
        if let Some(python) = setting("WARPCAMP_PYTHON") {
            return Self::probe(store, Path::new(&python), Origin::Named).map(Some);
        }
        let prefix = setting("VIRTUAL_ENV").or_else(|| setting("CONDA_PREFIX"));
        let python = prefix.map(|prefix| Path::new(&prefix).join("bin/python"));
        // One that is broken, or has no Python, is as good as none.
        Ok(python.and_then(|python| Self::probe(store, &python, Origin::Active).ok()))
    }

    /// If it is installed.
    pub fn pinned(store: &Store) -> Option<Self> {
        let pins = Pins::get();
        let home = Some(pins.home(store)).filter(|home| home.is_dir())?;
        let versions = Versions {
            python: pins.python.clone(),
            torch: Some(pins.torch.clone()),
            accelerator: None,
            triton: Some(pins.triton.clone()),
        };
        let facts = Facts {
            versions,
            torch_folder: Some(home.join(pins.site_packages()).join("torch")),
            libraries: vec![home.clone()],
            prefixes: vec![home.clone()],
        };
        let python = home.join("bin/python");
        Some(Self { python, origin: Origin::Pinned, facts, store: store.clone() })
    }

    fn probe(store: &Store, python: &Path, origin: Origin) -> Result<Self, Error> {
        let failure = |reason: String| Error::Interpreter { python: python.into(), reason };
        // A bare name is for the PATH. A link is not followed, which would leave its environment.
        let is_bare = python.components().count() == 1;
        let absolute = std::path::absolute(python).ok().filter(|_| !is_bare);
        let python = absolute.unwrap_or_else(|| python.into());
        let mut command = Command::new(&python);
        // The user's folder may have a `json.py` of its own.
        command.args(["-c", include_str!("probe.py")]).current_dir("/");
        let output = warpcamp_process::run(command, PROBE_TIME_LIMIT)
            .map_err(|error| failure(error.to_string()))?
            .ok_or_else(|| failure("it does not answer".into()))?;
        let answer = output.stdout.lines().last().unwrap_or_default();
        let facts = serde_json::from_str(answer).map_err(|_| {
            failure(output.stderr.trim().lines().last().unwrap_or("it is no Python").into())
        })?;
        Ok(Self { python, origin, facts, store: store.clone() })
    }

    pub fn versions(&self) -> &Versions {
        &self.facts.versions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cpu_build_of_the_pinned_series_fits() {
        let pins = Pins::get();
        let pinned = Versions {
            python: pins.python.clone(),
            torch: Some(format!("{}+cpu", pins.torch)),
            accelerator: None,
            triton: Some(pins.triton.clone()),
        };
        assert!(pinned.fit());
        assert!(Versions { triton: None, ..pinned.clone() }.fit());
        assert!(!Versions { python: "3.9".into(), ..pinned.clone() }.fit());
        assert!(!Versions { torch: Some("2.1.3".into()), ..pinned.clone() }.fit());
        assert!(!Versions { triton: Some("3.1.0".into()), ..pinned.clone() }.fit());
        assert!(!Versions { accelerator: Some("cuda".into()), ..pinned }.fit());
    }
}
