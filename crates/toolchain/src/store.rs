//! The user's cache of installed wheels.
//!
//! A bundle is built in a staging folder under a lock and renamed into place, so its folder
//! either is whole or does not exist. What happens to it later is found by its inventory.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use warpcamp_text::files::At;

use crate::error::Error;
use crate::inventory::{self, Damage, Inventory};
use crate::pip;
use crate::wheels::{self, Bundle, Found, Pinned, Wheel};

/// What the store is doing, for a progress display.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Another process is installing; we wait for it.
    Waiting,
    Downloading {
        bundle: Bundle,
        bytes: u64,
        total: u64,
    },
    /// The bundle is installed again, for this reason.
    Repairing(Bundle, Damage),
    Unpacking(Bundle),
    Installed(Bundle),
    /// The wheels could not be fetched, so the toolkit at this path is used.
    UsingToolkit(PathBuf),
}

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    is_offline: bool,
    observer: Observer,
}

/// The right to change the installed tools, and a folder in which to prepare the change.
pub struct Staging {
    folder: TempDir,
    _lock: File,
}

impl Staging {
    pub fn tree(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    /// Puts the tree in the place of whatever is at `home`.
    pub fn install_as(self, home: &Path) -> Result<(), Error> {
        let tree = self.tree();
        // Without this, a power cut could leave the new name on files that were never written.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(File::open(&tree).at("open", &tree)?).at("write", &tree)?;
        if home.symlink_metadata().is_ok() {
            fs::rename(home, self.folder.path().join("replaced")).at("replace", home)?;
        }
        Ok(fs::rename(&tree, home).at("create", home)?)
    }
}

impl Store {
    /// The store in `WARPCAMP_CACHE`, or else in the user's cache folder.
    pub fn locate() -> Result<Self, Error> {
        let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let root = setting("WARPCAMP_CACHE")
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("warpcamp")))
            .ok_or(Error::NoCache)?;
        Ok(Self {
            root: std::path::absolute(&root).at("find", &root)?,
            is_offline: setting("WARPCAMP_OFFLINE").is_some_and(|value| value != "0"),
            observer: Arc::new(drop),
        })
    }

    pub fn observed_by(self, observer: Observer) -> Self {
        Self { observer, ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether the user has forbidden downloads.
    pub fn is_offline(&self) -> bool {
        self.is_offline
    }

    pub(crate) fn notify(&self, event: Event) {
        (self.observer)(event);
    }

    /// The folder of all that is installed.
    pub fn toolchains(&self) -> PathBuf {
        self.root.join("toolchains")
    }

    /// The bundle's folder, if it has been fetched.
    pub fn installed(&self, bundle: Bundle) -> Result<Option<PathBuf>, Error> {
        Ok(Some(self.home(bundle, &bundle.pinned()?)).filter(|home| home.is_dir()))
    }

    /// The bundle's folder, after fetching it if it is not there. Its files are not read.
    pub fn fetch(&self, bundle: Bundle) -> Result<PathBuf, Error> {
        let pinned = bundle.pinned()?;
        let download = |staging: &Path| self.download(bundle, &pinned.wheels, staging);
        self.install(bundle, &pinned, Path::is_dir, download)
    }

    /// Reads every file of the bundle, if it has been fetched.
    pub fn verify(&self, bundle: Bundle) -> Result<(), Error> {
        let Some(folder) = self.installed(bundle)? else { return Ok(()) };
        inventory::verify(&folder, &bundle.pinned()?.inventory)
            .map_err(|damage| Error::Damaged { folder, damage })
    }

    /// Installs the bundle unless it is there and whole: from wheels that the user downloaded into
    /// the folder `from`, or else from the network.
    pub fn provide(&self, bundle: Bundle, from: Option<&Path>) -> Result<PathBuf, Error> {
        let pinned = bundle.pinned()?;
        let home = self.home(bundle, &pinned);
        match inventory::verify(&home, &pinned.inventory) {
            Ok(()) => return Ok(home),
            Err(damage) if home.is_dir() => self.notify(Event::Repairing(bundle, damage)),
            Err(_) => {}
        }
        let is_whole = |home: &Path| inventory::verify(home, &pinned.inventory).is_ok();
        self.install(bundle, &pinned, is_whole, |staging| match from {
            Some(folder) => Ok(folder.to_owned()),
            None => self.download(bundle, &pinned.wheels, staging),
        })
    }

    /// Removes what a killed installation left, if the cache may be written.
    pub fn tidy(&self) {
        drop(self.stage());
    }

    /// Named for its content, so that new pins never meet an old tree.
    fn home(&self, bundle: Bundle, Pinned { wheels, .. }: &Pinned) -> PathBuf {
        let hashes: String = wheels.iter().map(|wheel| wheel.sha256.as_str()).collect();
        let digest = Sha256::digest(hashes);
        self.toolchains().join(format!("{}-{}-{digest:.8x}", bundle.name(), wheels[0].version))
    }

    fn download(&self, bundle: Bundle, wheels: &[Wheel], folder: &Path) -> Result<PathBuf, Error> {
        let total = wheels.iter().map(|wheel| wheel.bytes).sum();
        let progress =
            |bytes: u64| self.notify(Event::Downloading { bundle, bytes: bytes.min(total), total });
        let outcome = if self.is_offline {
            Err("WARPCAMP_OFFLINE is set".into())
        } else {
            pip::download(wheels, folder, progress)?
        };
        match outcome {
            Ok(()) => Ok(folder.to_owned()),
            Err(reason) => Err(Error::Fetch { reason, command: download_command()? }),
        }
    }

    /// Unless the bundle's folder `will_do`, replaces it from the wheels in the folder that `obtain`
    /// gives.
    fn install(
        &self,
        bundle: Bundle,
        pinned: &Pinned,
        will_do: impl Fn(&Path) -> bool,
        obtain: impl FnOnce(&Path) -> Result<PathBuf, Error>,
    ) -> Result<PathBuf, Error> {
        let home = self.home(bundle, pinned);
        if will_do(&home) {
            return Ok(home);
        }
        let staging = self.stage()?;
        // Another process may have done it while we waited.
        if will_do(&home) {
            return Ok(home);
        }
        let files = find_wheels(&pinned.wheels, &obtain(staging.folder.path())?)?;

        self.notify(Event::Unpacking(bundle));
        let mut inventory = Inventory::default();
        for file in &files {
            wheels::unpack(file, &staging.tree(), &mut inventory)?;
        }
        inventory.save(&staging.tree())?;
        staging.install_as(&home)?;
        self.notify(Event::Installed(bundle));
        Ok(home)
    }

    /// Waits until no other process is installing.
    pub fn stage(&self) -> Result<Staging, Error> {
        let tools = self.toolchains();
        fs::create_dir_all(&tools).at("create", &tools)?;
        let lock = self.lock(&tools.join("lock"))?;
        remove_abandoned_staging(&tools);
        Ok(Staging { folder: tempfile::tempdir_in(&tools).at("write in", &tools)?, _lock: lock })
    }

    /// The kernel drops this lock when its holder dies, so it is never stale.
    fn lock(&self, path: &Path) -> Result<File, Error> {
        let file = File::create(path).at("create", path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                self.notify(Event::Waiting);
                file.lock().at("lock", path)?;
            }
            other => other.at("lock", path)?,
        }
        Ok(file)
    }
}

fn remove_abandoned_staging(tools: &Path) {
    for entry in fs::read_dir(tools).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(".tmp") {
            // What stays only costs space, and the next installation tries again.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn find_wheels(wheels: &[Wheel], folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    let mut missing = Vec::new();
    for wheel in wheels {
        match wheel.find_in(folder)? {
            Found::Whole(file) => files.push(file),
            Found::OtherPlatform(name) => {
                missing.push(format!("{} ({name} is for another platform)", wheel.requirement()));
            }
            Found::Nothing => missing.push(wheel.requirement()),
        }
    }
    if missing.is_empty() {
        return Ok(files);
    }
    Err(Error::MissingWheels {
        folder: folder.to_owned(),
        missing: missing.join(", "),
        command: download_command()?,
    })
}

/// It covers every bundle, so that one trip is enough whichever GPUs the cache comes to serve.
fn download_command() -> Result<String, Error> {
    let mut wheels = Vec::new();
    for bundle in Bundle::ALL {
        wheels.extend(bundle.pinned()?.wheels);
    }
    Ok(pip::command_for(&wheels))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    struct Fixture {
        _home: tempfile::TempDir,
        store: Store,
        downloads: PathBuf,
        pinned: Pinned,
    }

    fn file_name() -> String {
        format!("tool-1.0-py3-none-manylinux2014_{}.whl", std::env::consts::ARCH)
    }

    fn fixture() -> Fixture {
        let home = tempfile::tempdir().unwrap();
        let downloads = home.path().join("downloads");
        fs::create_dir(&downloads).unwrap();
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive
            .start_file("nvidia/cu13/bin/tool", zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(b"whole").unwrap();
        let bytes = archive.finish().unwrap().into_inner();
        fs::write(downloads.join(file_name()), &bytes).unwrap();
        let wheel = Wheel {
            package: "tool".into(),
            version: "1.0".into(),
            bytes: bytes.len() as u64,
            sha256: format!("{:x}", Sha256::digest(&bytes)),
        };
        let store =
            Store { root: home.path().join("cache"), is_offline: true, observer: Arc::new(drop) };
        let inventory = format!("{:08x} 5 bin/tool\n", crc32fast::hash(b"whole"));
        let inventory = format!("{:x}", Sha256::digest(inventory));
        Fixture { _home: home, store, downloads, pinned: Pinned { wheels: vec![wheel], inventory } }
    }

    impl Fixture {
        fn install(&self) -> Result<PathBuf, Error> {
            let is_whole = |home: &Path| self.verify(home).is_ok();
            self.store
                .install(Bundle::Nvrtc, &self.pinned, is_whole, |_| Ok(self.downloads.clone()))
        }

        fn verify(&self, home: &Path) -> Result<(), Damage> {
            inventory::verify(home, &self.pinned.inventory)
        }

        fn folders(&self) -> usize {
            let entries = fs::read_dir(self.store.root.join("toolchains")).unwrap();
            entries.filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
        }
    }

    #[test]
    fn a_renamed_wheel_is_found_by_its_hash() {
        let fixture = fixture();
        fs::rename(fixture.downloads.join(file_name()), fixture.downloads.join("download (1).zip"))
            .unwrap();
        assert_eq!(fs::read(fixture.install().unwrap().join("bin/tool")).unwrap(), b"whole");
    }

    #[test]
    fn a_damaged_wheel_is_named_and_installs_nothing() {
        let fixture = fixture();
        fs::write(fixture.downloads.join(file_name()), "cut short").unwrap();
        let error = fixture.install().unwrap_err().to_string();
        assert!(error.contains(&file_name()) && error.contains("SHA-256"), "{error}");
        assert_eq!(fixture.folders(), 0);
    }

    #[test]
    fn a_missing_wheel_is_named_with_the_command_that_gets_it() {
        let fixture = fixture();
        fs::remove_file(fixture.downloads.join(file_name())).unwrap();
        let error = fixture.install().unwrap_err().to_string();
        assert!(error.contains("lacks tool==1.0") && error.contains("pip download"), "{error}");
    }

    #[test]
    fn a_wheel_for_another_platform_is_not_called_damaged() {
        for platform in ["win_amd64", "manylinux2014_ppc64le"] {
            let fixture = fixture();
            let name = format!("tool-1.0-py3-none-{platform}.whl");
            fs::write(fixture.downloads.join(&name), "another build").unwrap();
            fs::remove_file(fixture.downloads.join(file_name())).unwrap();
            let error = fixture.install().unwrap_err().to_string();
            assert!(error.contains(&format!("{name} is for another platform")), "{error}");
            assert!(error.contains("--platform=manylinux2014_"), "{error}");
        }
    }

    #[test]
    fn each_kind_of_damage_is_found_and_repaired() {
        let fixture = fixture();
        let home = fixture.install().unwrap();
        let tool = home.join("bin/tool");
        let expect = |damage: fn(String) -> Damage| {
            assert_eq!(fixture.verify(&home), Err(damage("bin/tool".into())));
            assert_eq!(fixture.verify(&fixture.install().unwrap()), Ok(()));
            assert_eq!(fixture.folders(), 1);
        };
        fs::remove_file(&tool).unwrap();
        expect(Damage::Missing);
        for contents in ["who", "whale"] {
            fs::write(&tool, contents).unwrap();
            expect(Damage::Changed);
        }
        fs::set_permissions(&tool, PermissionsExt::from_mode(0o644)).unwrap();
        expect(Damage::NotExecutable);
    }

    #[test]
    fn a_tree_without_an_inventory_is_judged_by_its_files() {
        let fixture = fixture();
        let home = fixture.install().unwrap();
        let list = home.join("inventory.txt");
        fs::remove_file(&list).unwrap();
        assert_eq!(fixture.verify(&home), Ok(()));
        assert!(list.exists());

        fs::write(&list, "").unwrap();
        fs::remove_file(home.join("bin/tool")).unwrap();
        assert_eq!(fixture.verify(&home), Err(Damage::Unknown));
    }

    #[test]
    fn what_a_killed_installation_left_is_cleared() {
        let fixture = fixture();
        fs::create_dir_all(fixture.store.root.join("toolchains/.tmpAbc123/tree/bin")).unwrap();
        assert!(fixture.install().unwrap().join("bin/tool").is_file());
        assert_eq!(fixture.folders(), 1);
    }

    #[test]
    fn concurrent_installations_download_once() {
        let fixture = fixture();
        let downloads = AtomicUsize::new(0);
        let install = || {
            let home = fixture.store.install(Bundle::Nvrtc, &fixture.pinned, Path::is_dir, |_| {
                downloads.fetch_add(1, Ordering::Relaxed);
                std::thread::sleep(std::time::Duration::from_millis(50));
                Ok(fixture.downloads.clone())
            });
            assert_eq!(fs::read(home.unwrap().join("bin/tool")).unwrap(), b"whole");
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(install))));
        assert_eq!(downloads.into_inner(), 1);
    }
}
