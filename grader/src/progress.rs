//! What we are doing, on standard error: a live line on a terminal, and a few plain lines elsewhere.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use warpcamp_exercise::Stage;
use warpcamp_toolchain::{Event, Store};

#[derive(Clone, Default)]
pub struct Progress {
    live: Arc<Mutex<Option<ProgressBar>>>,
    listener: Option<fn(Update)>,
}

/// What a check in a child process tells the program that shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    Note(String),
    Doing(String),
    /// As `Doing`, but to stop now would throw a download away.
    Installing(String),
}

impl Progress {
    /// One that shows nothing itself.
    pub fn sent_to(listener: fn(Update)) -> Self {
        Self { listener: Some(listener), ..Self::default() }
    }

    /// The user's store, which reports to this display.
    pub fn store(&self) -> Result<Store> {
        let progress = self.clone();
        Ok(Store::locate()?.observed_by(Arc::new(move |event| progress.fetching(event))))
    }

    /// A line that stays.
    pub fn note(&self, text: &str) {
        if let Some(tell) = self.listener {
            return tell(Update::Note(text.into()));
        }
        self.clear();
        // Progress is not worth failing for.
        let _ = writeln!(std::io::stderr(), "{text}");
    }

    pub fn stage(&self, exercise: &str, stage: Stage) {
        let doing = match stage {
            Stage::Compiling => "compiling",
            Stage::SmallCases => "running the small cases",
            Stage::OneSize => "running that case",
            Stage::Running => "running the program",
            Stage::Judging => "judging the result",
            Stage::Timing => "running the timed case",
            Stage::TimingSolution => "timing our solution on this device",
            Stage::TimingStarter => "timing the starter on this device",
        };
        match self.listener {
            Some(tell) => tell(Update::Doing(doing.into())),
            None => self.spin(format!("{exercise}: {doing}")),
        }
    }

    pub fn clear(&self) {
        self.show(None);
    }

    fn show(&self, bar: Option<ProgressBar>) {
        if let Some(old) =
            std::mem::replace(&mut *self.live.lock().expect("drawing does not panic"), bar)
        {
            old.finish_and_clear();
        }
    }

    pub fn spin(&self, message: String) {
        self.clear();
        let spinner = ProgressBar::new_spinner().with_message(message);
        spinner.enable_steady_tick(Duration::from_millis(100));
        self.show(Some(spinner));
    }

    /// A bar for a long step.
    pub fn bytes(&self, step: &'static str, bytes: u64, total: u64) {
        let bar = self.live.lock().expect("drawing does not panic").clone();
        if let Some(bar) = bar.filter(|bar| bar.prefix() == step) {
            return bar.set_position(bytes.max(bar.position()));
        }
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {bytes} of {total_bytes}");
        let bar = ProgressBar::new(total).with_prefix(step).with_position(bytes);
        if bar.is_hidden() {
            self.note(&format!("{step}: {} of {}", HumanBytes(bytes), HumanBytes(total)));
        }
        self.show(Some(bar.with_style(style.expect("the template is valid"))));
    }

    fn fetching(&self, event: Event) {
        match (event, self.listener) {
            (Event::Waiting, _) => {
                self.note("Waiting for another warpcamp to finish installing the compiler.");
            }
            (Event::Downloading { bundle, bytes, total }, Some(tell)) => {
                let (name, percent) = (bundle.name(), 100 * bytes / total.max(1));
                tell(Update::Installing(format!(
                    "fetching NVIDIA's {name} once, under NVIDIA's licence: {percent}%"
                )));
            }
            (Event::Downloading { bundle, bytes, total }, None) => {
                self.downloading(bundle.name(), bytes, total);
            }
            (Event::Repairing(bundle, damage), _) => {
                self.note(&format!("Repairing {}: {damage}.", bundle.name()));
            }
            (Event::Unpacking(bundle), Some(tell)) => {
                tell(Update::Installing(format!("unpacking {}", bundle.name())));
            }
            (Event::Unpacking(bundle), None) => self.spin(format!("unpacking {}", bundle.name())),
            (Event::Installed(bundle), _) => self.note(&format!("Installed {}.", bundle.name())),
            (Event::UsingToolkit(root), _) => self.note(&format!(
                "The pinned compiler cannot be fetched, so the CUDA toolkit in {} is used. \
                 Predicted times may differ a little.",
                root.display()
            )),
        }
    }

    fn downloading(&self, name: &str, bytes: u64, total: u64) {
        let bar = self.live.lock().expect("drawing does not panic").clone();
        if let Some(bar) = bar.filter(|bar| bar.length() == Some(total)) {
            return bar.set_position(bytes.max(bar.position()));
        }
        let size = HumanBytes(total);
        self.note(&format!(
            "Fetching NVIDIA's {name} ({size}), under NVIDIA's licence. This happens once."
        ));
        let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}");
        self.show(Some(ProgressBar::new(total).with_style(style.expect("the template is valid"))));
    }
}
