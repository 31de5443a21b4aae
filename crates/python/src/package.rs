//! The Python package, which is a part of the program, and the library that it loads into PyTorch.
//! Each is kept in the cache under the hash of what it is made from.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use include_dir::{Dir, DirEntry, include_dir};
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use warpcamp_text::files::At;
use warpcamp_toolchain::{Store, Toolchain};

use crate::environment::Environment;
use crate::error::Error;

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../python/warpcamp");
/// Python imports this by itself, in every process.
const SITE_CUSTOMIZE: &str = include_str!("../../../python/sitecustomize.py");
const NATIVE_FOLDER: &str = "pytorch/native";
const LIBRARY: &str = "libwarpcamp_torch.so";
const BUILD_TIME_LIMIT: Duration = Duration::from_secs(1800);

/// All that we keep for Python, other than the pinned environment.
pub(crate) fn cache(store: &Store) -> PathBuf {
    store.root().join("python")
}

fn sources(folder: &'static Dir) -> Vec<(&'static Path, &'static [u8])> {
    let of_entry = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(inner) if inner.path().ends_with("__pycache__") => Vec::new(),
        DirEntry::Dir(inner) => sources(inner),
        DirEntry::File(file) => vec![(file.path(), file.contents())],
    };
    folder.entries().iter().flat_map(of_entry).collect()
}

fn hash_of(files: &[(&Path, &[u8])]) -> Sha256 {
    let mut hasher = Sha256::new();
    for (path, contents) in files {
        hasher.update(path.as_os_str().as_bytes());
        hasher.update(contents);
    }
    hasher
}

/// Makes `home` by `fill`, unless it exists. Of two processes that do so at once, one wins.
fn create_once(home: &Path, fill: impl FnOnce(&Path) -> Result<(), Error>) -> Result<(), Error> {
    if home.is_dir() {
        return Ok(());
    }
    let parent = warpcamp_text::files::folder_of(home);
    fs::create_dir_all(parent).at("create", parent)?;
    // Not `.tmp`, which an installation would take for its own leftovers.
    let staging = tempfile::TempDir::with_prefix_in(".new", parent).at("write in", parent)?;
    let tree = staging.path().join("tree");
    fs::create_dir(&tree).at("create", &tree)?;
    fill(&tree)?;
    match fs::rename(&tree, home) {
        Err(_) if home.is_dir() => Ok(()),
        renamed => Ok(renamed.at("create", home)?),
    }
}

fn write_all(folder: &Path, files: &[(&Path, &[u8])]) -> Result<(), Error> {
    for (name, contents) in files {
        let path = folder.join(name);
        fs::create_dir_all(warpcamp_text::files::folder_of(&path))
            .and_then(|()| fs::write(&path, contents))
            .at("write", &path)?;
    }
    Ok(())
}

/// The folder to put on Python's path.
pub(crate) fn unpacked(store: &Store) -> Result<PathBuf, Error> {
    // For those who work on the package.
    if let Some(tree) = std::env::var_os("WARPCAMP_PYTHON_PACKAGE") {
        return Ok(std::path::absolute(&tree).at("find", Path::new(&tree))?);
    }
    let files = sources(&PACKAGE);
    let hash = hash_of(&files).chain_update(SITE_CUSTOMIZE).finalize();
    let home = cache(store).join(format!("package-{hash:.16x}"));
    create_once(&home, |tree| {
        write_all(tree, &[(Path::new("sitecustomize.py"), SITE_CUSTOMIZE.as_bytes())])?;
        write_all(&tree.join("warpcamp"), &files)
    })?;
    Ok(home)
}

fn native_sources() -> Vec<(&'static Path, &'static [u8])> {
    sources(PACKAGE.get_dir(NATIVE_FOLDER).expect("the package has it"))
}

impl Environment {
    /// `None` if it has no PyTorch.
    fn device_folder(&self) -> Option<PathBuf> {
        let hash = hash_of(&native_sources())
            .chain_update(self.facts.torch_folder.as_ref()?.as_os_str().as_bytes())
            .chain_update(self.versions().torch.as_ref()?)
            .finalize();
        // A class's checks each have a cache of their own, and can only read the toolchains.
        let toolchains = self.store.toolchains();
        let shared = toolchains.join(format!("python-device-{hash:.16x}"));
        if shared.is_dir() || tempfile::tempfile_in(&toolchains).is_ok() {
            return Some(shared);
        }
        Some(cache(&self.store).join(format!("device-{hash:.16x}")))
    }

    /// Whether the next script has to wait some seconds for PyTorch's device to be compiled.
    pub fn needs_building(&self) -> bool {
        self.device_folder().is_some_and(|folder| !folder.is_dir())
    }

    /// The library with PyTorch's device, which is built if need be.
    pub(crate) fn device_library(&self, toolchain: &Toolchain) -> Result<Option<PathBuf>, Error> {
        let Some((home, torch)) = self.device_folder().zip(self.facts.torch_folder.as_ref()) else {
            return Ok(None);
        };
        create_once(&home, |tree| self.build_device(toolchain, torch, tree))?;
        Ok(Some(home.join(LIBRARY)))
    }

    fn build_device(&self, toolchain: &Toolchain, torch: &Path, tree: &Path) -> Result<(), Error> {
        let files = native_sources();
        write_all(tree, &files)?;
        let program = toolchain.host_compiler()?.program();
        let compiler = || {
            let mut command = Command::new(program);
            command.current_dir(tree);
            command
        };
        let is_unit = |path: &&Path| path.extension().is_some_and(|extension| extension == "cpp");
        let units: Vec<_> = files.iter().map(|(path, _)| *path).filter(is_unit).collect();
        units.par_iter().try_for_each(|unit| {
            let mut command = compiler();
            command.args(["-std=c++20", "-O1", "-fPIC", "-fvisibility=hidden", "-c"]).arg(unit);
            // conda keeps PyTorch's headers with all its others.
            let prefixes = self.facts.prefixes.iter().map(PathBuf::as_path);
            for root in [torch].into_iter().chain(prefixes.take(1)) {
                command.arg("-isystem").arg(root.join("include"));
            }
            command.arg("-o").arg(unit.with_extension("o"));
            self.run_compiler(command)
        })?;

        let mut command = compiler();
        command.args(["-shared", "-o", LIBRARY]);
        command.args(units.iter().map(|unit| unit.with_extension("o")));
        command.arg("-L").arg(torch.join("lib")).args(["-lc10", "-ltorch_cpu", "-ltorch_python"]);
        command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(torch.join("lib"));
        self.run_compiler(command)?;
        let sources = tree.join("pytorch");
        Ok(fs::remove_dir_all(&sources).at("remove", &sources)?)
    }

    fn run_compiler(&self, command: Command) -> Result<(), Error> {
        let program = PathBuf::from(command.get_program());
        let log = match warpcamp_process::run(command, BUILD_TIME_LIMIT).at("run", &program)? {
            Some(output) if output.is_success => return Ok(()),
            Some(output) => output.stderr.lines().take(20).collect::<Vec<_>>().join("\n"),
            None => "the compiler did not finish".into(),
        };
        Err(Error::Build { python: self.python.clone(), log })
    }
}
