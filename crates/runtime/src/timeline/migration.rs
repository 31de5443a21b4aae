//! Advice on managed memory that comes to a GPU page by page, as its kernels fault.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use warpcamp_diagnostics::{Cause, Finding, Gain, Kind};

use super::{Span, Timeline};
use crate::figures::Nanos;
use crate::findings::{AtCall, UnresolvedFinding};

const MAX_SITES: usize = 3;

impl Timeline {
    pub(crate) fn migration_advice(&self) -> Option<UnresolvedFinding> {
        let kernels = || {
            let within = |span: &&Span| span.track.is_kernel() && self.window.contains(&span.start);
            self.spans.iter().filter(within)
        };
        let migrating: Nanos = kernels().map(|span| span.remote.migrating).sum();
        let prefetching: Nanos = kernels().map(|span| span.remote.prefetching).sum();
        let saved = migrating.saturating_sub(prefetching).min(self.length()) as f64 / 1e9;
        let change = "if the program prefetches them";
        let gain = Gain::new(Cause::PageMigration, change, saved, self.seconds().0);
        if !gain.is_worth_saying() {
            return None;
        }

        let running: Nanos = kernels().map(|span| span.end - span.start).sum();
        let percent = |part: Nanos, whole: Nanos| 100.0 * part as f64 / whole as f64;
        let message = format!(
            "{:.0}% of the kernels' time is page migration: they fault on pages of managed memory, \
             and wait for them",
            percent(migrating, running)
        );
        let help = "move the data before the launch with cudaMemPrefetchAsync, and leave them on \
                    the GPU between kernels";
        let finding = Finding::advice(Kind::PageMigration, message).help(help).gaining(gain);

        let mut by_site = BTreeMap::new();
        for span in kernels().filter(|span| span.remote.migrating > 0) {
            *by_site.entry((span.site, &span.name)).or_default() += span.remote.migrating;
        }
        let mut sites: Vec<(_, Nanos)> = by_site.into_iter().collect();
        sites.sort_by_key(|&(_, nanos)| Reverse(nanos));
        let mut advice = UnresolvedFinding::from(finding);
        for ((site, name), nanos) in sites.into_iter().take(MAX_SITES) {
            let label = format!("`{name}` has {:.0}% of the migration", percent(nanos, migrating));
            advice = advice.at_call(site, label);
        }
        Some(advice)
    }
}
