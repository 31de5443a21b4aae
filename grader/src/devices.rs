//! From `--device` to the devices that a check uses.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use warpcamp_classroom::sandbox::listing::confine_program;
use warpcamp_exercise::{CheckError, Machine, REFERENCE_GPU};
use warpcamp_launch::cuda::Detected;
use warpcamp_launch::{Card, CardError, Device, DeviceSpec, Emulated};
use warpcamp_model::Gpu;
use warpcamp_toolchain::{Bundle, Store, Toolchain};

use crate::progress::Progress;

pub struct Devices {
    /// With a card, it is the model of that card.
    pub emulator: Emulated,
    pub card: Option<Card>,
    is_automatic: bool,
    why_no_card: Option<CardError>,
    store: Store,
}

/// Asks the driver for a GPU, in a copy of this program.
pub fn detect(ordinal: u32) -> Result<Detected, CardError> {
    let program = std::env::current_exe().map_err(|error| CardError::Worker(error.to_string()))?;
    Detected::find(program, ordinal)
}

fn read_gpu_file(path: &Path) -> Result<Gpu> {
    let bytes = crate::files::read(path)?;
    let refusal = || format!("{} does not describe a GPU", path.display());
    let text = warpcamp_text::decode_toml(&bytes).with_context(refusal)?;
    Gpu::from_toml(&text).with_context(refusal)
}

impl Devices {
    pub fn open(choice: &DeviceSpec, progress: &Progress) -> Result<Self> {
        let emulate = |label: &str, gpu| Self::emulating(label, gpu, progress);
        match choice {
            DeviceSpec::Catalogue(name) => emulate(&choice.to_string(), Gpu::named(name)?),
            DeviceSpec::File(path) => emulate(&choice.to_string(), read_gpu_file(path)?),
            DeviceSpec::Cuda(ordinal) => Self::with_card(*ordinal, progress)?.map_err(|reason| {
                anyhow!(
                    "cannot use cuda:{ordinal}: {reason}. To emulate a GPU, use `--device \
                     emu:{REFERENCE_GPU}`"
                )
            }),
            DeviceSpec::Auto => {
                let devices = match Self::with_card(0, progress)? {
                    Ok(devices) => devices,
                    Err(reason) => {
                        progress.note(&format!("No GPU to use ({reason}), so one is emulated."));
                        let label = format!("emu:{REFERENCE_GPU}");
                        let devices = emulate(&label, Gpu::named(REFERENCE_GPU)?)?;
                        Self { why_no_card: Some(reason), ..devices }
                    }
                };
                Ok(Self { is_automatic: true, ..devices })
            }
        }
    }

    /// With no card.
    pub fn emulating(label: &str, gpu: Gpu, progress: &Progress) -> Result<Self> {
        let store = progress.store()?;
        let toolchain = Arc::new(Toolchain::acquire(&store, Bundle::Nvrtc)?);
        let emulator = Emulated::new(label, gpu, toolchain);
        Ok(Self { emulator, card: None, is_automatic: false, why_no_card: None, store })
    }

    /// The inner error is one that leaves the emulator working.
    fn with_card(ordinal: u32, progress: &Progress) -> Result<Result<Self, CardError>> {
        let detected = match detect(ordinal) {
            Ok(detected) => detected,
            Err(reason) => return Ok(Err(reason)),
        };
        let devices = Self::emulating("emu", detected.profile(), progress)?;
        let toolchain = match detected.bundle() {
            Bundle::Nvrtc => Ok(devices.emulator.target().0.clone()),
            older => Toolchain::acquire(&devices.store, older).map(Arc::new),
        };
        Ok(match toolchain {
            Ok(toolchain) => Ok(Self { card: Some(Card::new(detected, toolchain)), ..devices }),
            Err(error) => Err(CardError::NoCompiler(error.to_string())),
        })
    }

    pub fn card(&self) -> Option<&dyn Device> {
        self.card.as_ref().map(|card| card as _)
    }

    /// The one whose time counts.
    pub fn timed(&self) -> &dyn Device {
        self.card().unwrap_or(&self.emulator)
    }
}

impl Machine for Devices {
    fn store(&self) -> Result<Store, CheckError> {
        Ok(self.store.clone())
    }

    fn emulator(&self) -> Result<&Emulated, CheckError> {
        Ok(&self.emulator)
    }

    fn card(&self) -> Result<Option<&dyn Device>, CheckError> {
        Ok(Devices::card(self))
    }

    fn is_automatic(&self) -> bool {
        self.is_automatic
    }

    fn why_no_card(&self) -> Option<&CardError> {
        self.why_no_card.as_ref()
    }
}

/// Opens the chosen devices when a check first asks for them.
pub struct LazyDevices {
    choice: DeviceSpec,
    progress: Progress,
    devices: OnceLock<Devices>,
}

impl LazyDevices {
    pub fn new(choice: &DeviceSpec, progress: &Progress) -> Self {
        Self { choice: choice.clone(), progress: progress.clone(), devices: OnceLock::new() }
    }

    pub fn devices(&self) -> Result<&Devices> {
        if let Some(devices) = self.devices.get() {
            return Ok(devices);
        }
        let devices = Devices::open(&self.choice, &self.progress)?;
        Ok(self.devices.get_or_init(|| devices))
    }
}

impl Machine for LazyDevices {
    fn store(&self) -> Result<Store, CheckError> {
        self.progress.store().map_err(trouble)
    }

    fn emulator(&self) -> Result<&Emulated, CheckError> {
        Ok(&self.devices().map_err(trouble)?.emulator)
    }

    fn card(&self) -> Result<Option<&dyn Device>, CheckError> {
        Ok(self.devices().map_err(trouble)?.card())
    }

    fn is_automatic(&self) -> bool {
        self.choice == DeviceSpec::Auto
    }

    fn why_no_card(&self) -> Option<&CardError> {
        self.devices.get()?.why_no_card()
    }

    fn confine(&self, command: &mut Command, readable: &[&Path]) -> Result<(), CheckError> {
        confine_program(command, readable).map_err(|error| trouble(error.into()))
    }
}

fn trouble(error: anyhow::Error) -> CheckError {
    CheckError::Device(format!("{error:#}"))
}
