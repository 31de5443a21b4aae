//! The GPUs that a command line of nvcc's asks for, and those that the emulator stands in with.

use std::collections::BTreeMap;

use crate::command_line::NvccArgument;

/// The oldest that CUDA 13 compiles for, and the newest whose PTX the emulator runs.
const OLDEST: u32 = 75;
const NEWEST: u32 = 90;
/// That of the GPU which is emulated by default.
pub(crate) const NATIVE: u32 = 80;

/// By compute capability, whether it has the suffix `a`, as in `sm_90a`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Architectures(BTreeMap<u32, bool>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` names no GPU architecture; those are written like sm_80 or compute_80")]
pub struct UnknownArchitecture(String);

impl Architectures {
    /// The virtual ones, which decide `__CUDA_ARCH__`.
    pub fn asked_for(arguments: &[NvccArgument]) -> Result<Self, UnknownArchitecture> {
        let mut all = Self::default();
        for argument in arguments {
            let unknown = || UnknownArchitecture(argument.value.clone());
            let name = match argument.option {
                Some("gpu-architecture") => &argument.value,
                Some("generate-code") => {
                    let (_, rest) = argument.value.split_once("arch=").ok_or_else(unknown)?;
                    rest.split(',').next().unwrap_or(rest)
                }
                _ => continue,
            };
            match name.trim_matches(['"', '\\']) {
                "native" => all.add(NATIVE, false),
                "all" => [75, 80, 86, 89, 90].into_iter().for_each(|sm| all.add(sm, false)),
                "all-major" => [75, 80, 90].into_iter().for_each(|sm| all.add(sm, false)),
                name => {
                    let Some(("sm" | "compute" | "lto", number)) = name.split_once('_') else {
                        return Err(unknown());
                    };
                    let sm = number.trim_end_matches(['a', 'f']).parse().map_err(|_| unknown())?;
                    all.add(sm, number.ends_with('a'));
                }
            }
        }
        Ok(all)
    }

    fn add(&mut self, sm: u32, is_specific: bool) {
        *self.0.entry(sm).or_default() |= is_specific;
    }

    pub fn oldest(&self) -> Option<u32> {
        self.0.keys().next().copied()
    }

    /// Those that the emulator lacks are left out, unless a GPU of its would then have no code.
    pub(crate) fn emulated(&self) -> Self {
        let mut kept = Self(self.0.range(OLDEST..=NEWEST).map(|(&sm, &it)| (sm, it)).collect());
        match self.oldest() {
            None | Some(..OLDEST) => kept.add(OLDEST, false),
            Some(sm) if sm > NEWEST => kept.add(NEWEST, true),
            Some(_) => {}
        }
        kept
    }

    /// Each gets its PTX, since that is what the emulator runs.
    pub(crate) fn options(&self, has_machine_code: bool) -> impl Iterator<Item = String> {
        self.0.iter().map(move |(sm, &is_specific)| {
            let name = format!("{sm}{}", if is_specific { "a" } else { "" });
            match has_machine_code {
                true => format!("-gencode=arch=compute_{name},code=[sm_{name},compute_{name}]"),
                false => format!("-gencode=arch=compute_{name},code=compute_{name}"),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn emulated(line: &str) -> Result<Vec<(u32, bool)>, UnknownArchitecture> {
        let arguments = NvccArgument::parse_all(line.split(' ').map(Into::into));
        Ok(Architectures::asked_for(&arguments)?.emulated().0.into_iter().collect())
    }

    #[test]
    fn each_gpu_that_had_code_still_has() {
        assert_eq!(emulated("a.cu"), Ok(vec![(75, false)]));
        assert_eq!(emulated("-arch=native"), Ok(vec![(80, false)]));
        assert_eq!(emulated("-arch sm_120"), Ok(vec![(90, true)]));
        let several = "-gencode arch=compute_60,code=sm_60 -gencode=arch=compute_90a,code=sm_90a \
                       --generate-code arch=compute_100f,code=[sm_100f] -arch=sm_90";
        assert_eq!(emulated(several), Ok(vec![(75, false), (90, true)]));
        assert_eq!(emulated("-arch=ampere"), Err(UnknownArchitecture("ampere".into())));
    }
}
