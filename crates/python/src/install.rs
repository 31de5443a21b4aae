//! Installs the pinned environment. It is built aside and renamed into place, so its folder either
//! is whole or does not exist.

use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use warpcamp_process::Interrupts;
use warpcamp_text::files::At;
use warpcamp_toolchain::Store;

use crate::environment::Environment;
use crate::error::Error;
use crate::pins::Pins;
use crate::{conda, download};

/// How far an installation has come. Each holds how many of [`Pins::download_bytes`] are done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Downloading(u64),
    Unpacking(u64),
}

impl Environment {
    /// Replaces the pinned one, from the files in the folder `from` or else from the network.
    pub fn install(
        store: &Store,
        from: Option<&Path>,
        progress: &(dyn Fn(Step) + Sync),
    ) -> Result<Self, Error> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(Error::Platform);
        }
        let pins = Pins::get();
        let home = pins.home(store);
        let was_there = home.is_dir();
        let staging = store.stage()?;
        // Another process may have done it while we waited.
        if was_there || !home.is_dir() {
            install(pins, store, &staging.tree(), from, progress)?;
            staging.install_as(&home)?;
        }
        Self::pinned(store).ok_or(Error::NotInstalled)
    }
}

fn install(
    pins: &Pins,
    store: &Store,
    tree: &Path,
    from: Option<&Path>,
    progress: &(dyn Fn(Step) + Sync),
) -> Result<(), Error> {
    let downloads = tree.with_file_name("downloads");
    let downloaded = |bytes: u64| progress(Step::Downloading(bytes.min(pins.download_bytes())));
    if let Some(folder) = from {
        if let Some(lacking) = pins.archives().find(|it| !folder.join(it.name()).is_file()) {
            return Err(Error::Missing { folder: folder.into(), first: lacking.name().into() });
        }
    } else if store.is_offline() {
        return Err(Error::Fetch { reason: "WARPCAMP_OFFLINE is set".into() });
    } else {
        fs::create_dir(&downloads).at("create", &downloads)?;
        download::packages(pins, &downloads, &downloaded)?;
    }
    let folder = from.unwrap_or(&downloads);

    // A package that suits every Python has its files in `site-packages`, at the top.
    let site_packages = tree.join(pins.site_packages());
    let link = tree.join("site-packages");
    fs::create_dir_all(&site_packages).at("create", &site_packages)?;
    symlink(pins.site_packages(), &link).at("create", &link)?;
    let home = pins.home(store);
    let unpacked = AtomicU64::new(0);
    pins.packages.par_iter().try_for_each(|package| {
        if Interrupts::caught().is_some() {
            return Ok(Err(ErrorKind::Interrupted).at("unpack", Path::new(package.name()))?);
        }
        conda::unpack(&package.verified_in(folder)?, tree, &home)?;
        progress(Step::Unpacking(unpacked.fetch_add(package.bytes, Relaxed) + package.bytes));
        Ok::<_, Error>(())
    })?;
    fs::remove_file(&link).at("remove", &link)?;

    if from.is_none() {
        download::wheel(pins, &tree.join("bin/python"), folder, &downloaded)?;
    }
    progress(Step::Unpacking(unpacked.into_inner()));
    let wheel = pins.wheel.verified_in(folder)?;
    let file = BufReader::with_capacity(1 << 20, File::open(&wheel).at("open", &wheel)?);
    let mut archive = zip::ZipArchive::new(file).at("unpack", &wheel)?;
    Ok(archive.extract(&site_packages).at("unpack", &wheel)?)
}
