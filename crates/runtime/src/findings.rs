//! The findings of a run, while the lines of its host code are not yet known.
//!
//! A call comes with a stack trace. Only the few traces that findings point at are turned into
//! lines, once the program has ended (see [`crate::lines`]).

use std::collections::{BTreeSet, HashMap};

use warpcamp_diagnostics::{Finding, Location};

/// More of one kind would only bury the first.
const MAX_OF_A_KIND: usize = 8;
/// Marks a frame that is a script's file, in the upper half, and a line of it.
const SCRIPT_FRAME: u64 = 1 << 63;

/// A stack trace in the host's code, by its index in the [`FindingLog`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub usize);

impl Site {
    /// Stands for the buffer that was allocated here, until its name is looked up in the source.
    pub fn buffer_name(self) -> String {
        format!("#{}", self.0)
    }
}

/// A finding, with the calls that it points at after its own locations.
#[derive(Clone, Debug, PartialEq)]
pub struct UnresolvedFinding {
    pub finding: Finding,
    /// Each with its label.
    pub calls: Vec<(Site, String)>,
}

impl From<Finding> for UnresolvedFinding {
    fn from(finding: Finding) -> Self {
        Self { finding, calls: Vec::new() }
    }
}

/// [`Finding::at`], for a place in the host's code.
pub trait AtCall: Into<UnresolvedFinding> {
    fn at_call(self, site: Site, label: impl Into<String>) -> UnresolvedFinding {
        let mut unresolved = self.into();
        unresolved.calls.push((site, label.into()));
        unresolved
    }
}

impl AtCall for Finding {}
impl AtCall for UnresolvedFinding {}

impl UnresolvedFinding {
    fn has_the_places_of(&self, other: &Self) -> bool {
        let sites = self.calls.iter().map(|(site, _)| site);
        let other_sites = other.calls.iter().map(|(site, _)| site);
        have_same_lines(&self.finding, &other.finding) && sites.eq(other_sites)
    }
}

/// A race within a kernel and one between streams differ in the page that explains them.
pub fn have_same_topic(a: &Finding, b: &Finding) -> bool {
    a.kind == b.kind && a.book == b.book
}

pub fn have_same_lines(a: &Finding, b: &Finding) -> bool {
    let a = a.locations.iter().map(|annotation| &annotation.location);
    let b = b.locations.iter().map(|annotation| &annotation.location);
    a.eq(b)
}

/// One process's findings, and the stack traces of its calls.
#[derive(Default)]
pub struct FindingLog {
    pub entries: Vec<UnresolvedFinding>,
    /// Every call that allocated or registered memory, in the order of their first uses.
    pub allocation_sites: BTreeSet<Site>,
    /// By [`Site`].
    traces: Vec<Vec<u64>>,
    sites: HashMap<Vec<u64>, Site>,
    /// The names of the scripts' files.
    scripts: Vec<String>,
}

impl FindingLog {
    /// The same stack trace always gets the same site.
    pub fn site(&mut self, frames: Vec<u64>) -> Site {
        *self.sites.entry(frames).or_insert_with_key(|frames| {
            self.traces.push(frames.clone());
            Site(self.traces.len() - 1)
        })
    }

    /// The return addresses, innermost first.
    pub fn frames(&self, site: Site) -> &[u64] {
        self.traces.get(site.0).map_or(&[], Vec::as_slice)
    }

    /// Gives the frame for line 0 of this file.
    pub fn add_script(&mut self, name: String) -> u64 {
        let index = self.scripts.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.scripts.push(name);
            self.scripts.len() - 1
        });
        SCRIPT_FRAME | (index as u64) << 32
    }

    /// The line of each frame that is in a script.
    pub fn script_lines(&self) -> impl Iterator<Item = (u64, Location)> {
        self.traces.iter().flatten().filter_map(|&frame| {
            let file = self.scripts.get((frame.checked_sub(SCRIPT_FRAME)? >> 32) as usize)?;
            Some((frame, Location { file: file.clone(), line: frame as u32 }))
        })
    }

    /// Once for the same places, however often a loop comes by.
    pub fn add(&mut self, new: impl Into<UnresolvedFinding>) {
        let new = new.into();
        let is_alike = |known: &&UnresolvedFinding| {
            have_same_topic(&known.finding, &new.finding)
                && known.finding.severity == new.finding.severity
        };
        let alike = || self.entries.iter().filter(is_alike);
        if alike().count() < MAX_OF_A_KIND && !alike().any(|known| known.has_the_places_of(&new)) {
            self.entries.push(new);
        }
    }
}

#[cfg(test)]
mod tests {
    use warpcamp_diagnostics::Kind;

    use super::*;

    #[test]
    fn a_place_is_reported_once_and_a_kind_only_so_often() {
        let mut log = FindingLog::default();
        for round in 0..40 {
            let site = log.site(vec![round / 2]);
            log.add(Finding::advice(Kind::Api, "it fails").at_call(site, ""));
        }
        log.add(Finding::error(Kind::Api, "it is misused").at_call(Site(0), ""));
        let sites: Vec<_> = log.entries.iter().map(|entry| entry.calls[0].0.0).collect();
        assert_eq!(sites, [0, 1, 2, 3, 4, 5, 6, 7, 0]);
    }
}
