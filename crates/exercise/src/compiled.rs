//! The kernels behind a report, whose machine code is listed only for those who ask.

use std::fmt;
use std::sync::Arc;

use warpcamp_launch::{DeviceCode, Function, MachineCode, Profile};
use warpcamp_model::Gpu;

#[derive(Clone, Default)]
pub struct Compiled {
    /// The slowest launch of each kernel, the slowest first, with the GPU that they were on.
    launches: Option<(Vec<Profile>, Box<Gpu>)>,
    /// These have no launch to give them counts.
    others: Vec<Arc<Function>>,
}

impl Compiled {
    pub fn set_launches<'a>(&mut self, profiles: impl IntoIterator<Item = &'a Profile>, gpu: &Gpu) {
        let mut all = Vec::from_iter(profiles);
        all.retain(|profile| profile.activity.is_some());
        all.sort_by(|a, b| b.prediction.seconds.0.total_cmp(&a.prediction.seconds.0));
        let mut slowest: Vec<Profile> = Vec::new();
        for profile in all {
            if !slowest.iter().any(|known| Arc::ptr_eq(&known.function, &profile.function)) {
                slowest.push(profile.clone());
            }
        }
        self.launches = Some((slowest, Box::new(gpu.clone())));
    }

    /// Adds the user's own kernels, whether or not they were launched.
    pub fn add_all_of(&mut self, code: &DeviceCode) {
        self.others.extend(code.users_functions());
    }

    pub fn machine_code(&self) -> Result<Vec<MachineCode>, warpcamp_toolchain::Error> {
        let launches = || {
            let launches = self.launches.iter();
            launches
                .flat_map(|(profiles, gpu)| profiles.iter().map(move |profile| (profile, &**gpu)))
        };
        let profiled = launches().map(|launch| MachineCode::new(&launch.0.function, Some(launch)));
        let is_left = |function: &&Arc<Function>| {
            !launches().any(|(profile, _)| Arc::ptr_eq(&profile.function, function))
        };
        let others = self.others.iter().filter(is_left);
        profiled.chain(others.map(|function| MachineCode::new(function, None))).collect()
    }
}

/// Two reports are equal if they say the same, and this says nothing.
impl PartialEq for Compiled {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Compiled").finish_non_exhaustive()
    }
}
