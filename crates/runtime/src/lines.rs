//! From stack traces to the lines of the user's files, and from lines to the names of buffers.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

use warpcamp_diagnostics::{Annotation, Finding, Kind, Location};

use crate::findings::{FindingLog, Site, UnresolvedFinding, have_same_lines, have_same_topic};
use crate::program::Program;
use crate::variables::variables_in;

/// The addresses in the executable are given as it was linked, which is below this. Libraries are
/// mapped above it.
const EXECUTABLE_END: u64 = 1 << 32;

/// Without `addr2line`, the findings only lack their lines in host code.
pub fn resolve(log: &FindingLog, program: &Program, executable: &Path) -> Vec<Finding> {
    let calls = log.entries.iter().flat_map(|entry| &entry.calls);
    let mut sites: Vec<_> = calls.map(|(site, _)| *site).collect();
    if log.entries.iter().any(|entry| !buffers_in(entry).is_empty()) {
        sites.extend(&log.allocation_sites);
    }
    let addresses = sites.into_iter().flat_map(|site| log.frames(site)).copied();
    let addresses = addresses.filter(|&address| address < EXECUTABLE_END);
    let mut lines = look_up(addresses.collect(), program, executable);
    lines.extend(log.script_lines());
    let sites = Sites { log, program, lines };

    let mut findings: Vec<Finding> = Vec::new();
    for entry in &log.entries {
        let finding = resolve_one(entry, &sites);
        // Different traces may lead to the same lines, but one line may leak several buffers.
        let is_same = |known: &Finding| {
            have_same_topic(known, &finding)
                && have_same_lines(known, &finding)
                && known.severity == finding.severity
                && (finding.kind != Kind::Leak || known.message == finding.message)
        };
        if finding.locations.is_empty() || !findings.iter().any(is_same) {
            findings.push(finding);
        }
    }
    findings
}

/// Fills in the line of each of these calls.
pub fn locate_all(
    calls: Vec<(Site, &mut Option<Location>)>,
    log: &FindingLog,
    program: &Program,
    executable: &Path,
) {
    let addresses = calls.iter().flat_map(|(site, _)| log.frames(*site)).copied();
    let addresses = addresses.filter(|&address| address < EXECUTABLE_END);
    let mut lines = look_up(addresses.collect(), program, executable);
    lines.extend(log.script_lines());
    for (site, location) in calls {
        *location = log.frames(site).iter().find_map(|address| lines.get(address).cloned());
    }
}

/// The sites of the buffers that it mentions.
fn buffers_in(entry: &UnresolvedFinding) -> Vec<Site> {
    let device_labels = entry.finding.locations.iter().map(|annotation| &annotation.label);
    let host_labels = entry.calls.iter().map(|(_, label)| label);
    let texts = device_labels.chain(host_labels).chain([&entry.finding.message]);
    let quoted = texts.flat_map(|text| text.split('`'));
    quoted.filter_map(|name| name.strip_prefix('#')?.parse().ok()).map(Site).collect()
}

/// A process's calls, with the lines of the addresses that have been looked up.
struct Sites<'a> {
    log: &'a FindingLog,
    program: &'a Program,
    lines: HashMap<u64, Location>,
}

impl Sites<'_> {
    /// The innermost return address that is in the user's code, and its line.
    fn frame(&self, site: Site) -> Option<(u64, &Location)> {
        let mut addresses = self.log.frames(site).iter();
        addresses.find_map(|&address| Some((address, self.lines.get(&address)?)))
    }

    fn locate(&self, site: Site) -> Option<Location> {
        self.frame(site).map(|(_, location)| location.clone())
    }

    /// The variable that got the buffer which was allocated here. Where a line allocates several,
    /// its calls are matched with its variables in order, if each of them has been made.
    fn variable(&self, site: Site) -> Option<String> {
        let (address, location) = self.frame(site)?;
        let text = self.program.line(location)?;
        let variables = variables_in(&text);
        if let [only] = variables[..] {
            return only.map(String::from);
        }
        let mut calls = Vec::new();
        for (other, line) in self.log.allocation_sites.iter().filter_map(|&it| self.frame(it)) {
            if line == location && !calls.contains(&other) {
                calls.push(other);
            }
        }
        if calls.len() != variables.len() {
            return None;
        }
        variables[calls.iter().position(|&call| call == address)?].map(String::from)
    }
}

fn resolve_one(entry: &UnresolvedFinding, sites: &Sites) -> Finding {
    let mut finding = entry.finding.clone();
    for (site, label) in &entry.calls {
        finding = finding.at(sites.locate(*site), label);
    }
    let shows_allocations =
        matches!(finding.kind, Kind::OutOfBounds | Kind::Misaligned | Kind::Trap | Kind::Crash);
    for site in buffers_in(entry) {
        let location = sites.locate(site);
        let name = match (sites.variable(site), &location) {
            (Some(name), _) => format!("`{name}`"),
            (None, Some(location)) => format!("the buffer from line {}", location.line),
            (None, None) => "a buffer".into(),
        };
        let labels = finding.locations.iter_mut().map(|annotation| &mut annotation.label);
        for text in labels.chain([&mut finding.message]) {
            *text = text.replace(&format!("`{}`", site.buffer_name()), &name);
        }
        let is_shown = |known: &Annotation| Some(&known.location) == location.as_ref();
        if shows_allocations && !finding.locations.iter().any(is_shown) {
            finding = finding.at(location, "it is allocated here");
        }
    }
    finding
}

/// For each address, the innermost line there that is the user's.
fn look_up(
    addresses: BTreeSet<u64>,
    program: &Program,
    executable: &Path,
) -> HashMap<u64, Location> {
    let mut lines = HashMap::new();
    if addresses.is_empty() {
        return lines;
    }
    let mut command = Command::new("addr2line");
    command.args(["-a", "-i", "-e"]).arg(executable);
    let output = command.args(addresses.iter().map(|address| format!("{address:x}"))).output();
    let text = output.map(|output| output.stdout).unwrap_or_default();
    let mut address = 0;
    for line in String::from_utf8_lossy(&text).lines() {
        if let Some(digits) = line.strip_prefix("0x") {
            address = u64::from_str_radix(digits, 16).unwrap_or(0);
        } else if let Some((path, number)) = line.rsplit_once(':')
            && let Some(Ok(line)) = number.split(' ').next().map(str::parse)
            && let Some(file) = program.own_file(path)
        {
            lines.entry(address).or_insert(Location { file, line });
        }
    }
    lines
}
