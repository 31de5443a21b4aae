//! An attempt's counters, which are kept beside its copy of the file. As JSON this is a stored
//! format: add to it, and never rename.

use serde::{Deserialize, Serialize};
use warpcamp_exercise::{KernelReport, Report};

pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub version: u32,
    /// Of the timed case.
    pub size: String,
    /// The slowest first.
    pub kernels: Vec<KernelFigures>,
}

/// Of one kernel's slowest launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelFigures {
    pub name: String,
    pub counters: Vec<Counter>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub value: f64,
}

impl Figures {
    /// `None` unless a kernel was timed.
    pub fn of(report: &Report) -> Option<Self> {
        let mut launches = Vec::from_iter(&report.kernels);
        launches.sort_by(|a, b| b.seconds.0.total_cmp(&a.seconds.0));
        let mut kernels: Vec<KernelFigures> = Vec::new();
        for launch in launches {
            if kernels.iter().all(|known| known.name != launch.name) {
                let count = report.kernels.iter().filter(|other| other.name == launch.name).count();
                kernels.push(KernelFigures::of(launch, count));
            }
        }
        Some(Self { version: VERSION, size: report.performance.as_ref()?.size.clone(), kernels })
    }
}

impl KernelFigures {
    fn of(launch: &KernelReport, launches: usize) -> Self {
        let product = |sizes: [u32; 3]| sizes.into_iter().map(f64::from).product();
        let own = [
            ("launches", launches as f64),
            ("blocks", product(launch.grid)),
            ("threads in a block", product(launch.block)),
            ("registers", launch.registers.into()),
            ("occupancy, %", (100.0 * launch.occupancy).round()),
        ];
        let metrics = launch.metrics.iter().map(|metric| (metric.name.as_str(), metric.value));
        let finite = own.into_iter().chain(metrics).filter(|(_, value)| value.is_finite());
        let counters = finite.map(|(name, value)| Counter { name: name.into(), value }).collect();
        Self { name: launch.name.clone(), counters }
    }
}
