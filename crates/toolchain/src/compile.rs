//! Source in; PTX, a cubin and diagnostics out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use crate::build_folder::BuildFolder;
use crate::cache::{Cache, Key};
use crate::diagnostics::{self, Diagnostic, Level, Resources};
use crate::error::Error;
use crate::host_compiler::HostCompiler;
use crate::limits::CpuLimit;
use crate::source::Source;
use crate::store::{Event, Store};
use crate::toolkit::Toolkit;
use crate::trial::Part;
use crate::wheels::Bundle;
use crate::{headers, nvcc, nvrtc_process};

/// Compiled device code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub ptx: String,
    pub cubin: Vec<u8>,
    /// By each kernel's name in the PTX.
    pub kernels: BTreeMap<String, Resources>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compilation {
    /// `None` if the source has errors, and then at least one diagnostic is an error.
    pub binary: Option<Binary>,
    pub diagnostics: Vec<Diagnostic>,
}

/// What a compiler gave: its log and, on success, PTX and a cubin.
#[derive(Serialize, Deserialize)]
pub(crate) struct Output {
    pub log: String,
    pub code: Option<(String, Vec<u8>)>,
}

pub struct Toolchain {
    pub(crate) store: Store,
    pub(crate) toolkit: Toolkit,
    /// `None` for a toolkit of the user's.
    pub(crate) bundle: Option<Bundle>,
    pub(crate) cache: Cache,
    host_compiler: OnceLock<HostCompiler>,
    /// The parts that have passed their trial.
    pub(crate) working: Mutex<BTreeSet<Part>>,
}

impl Toolchain {
    /// The pinned compiler, fetched if need be; failing that, an installed toolkit.
    pub fn acquire(store: &Store, bundle: Bundle) -> Result<Self, Error> {
        match store.fetch(bundle) {
            Ok(root) => Ok(Self::new(store, Toolkit { root }, Some(bundle))),
            Err(error @ Error::Fetch { .. }) => {
                let toolkit = Toolkit::installed().ok_or(error)?;
                store.notify(Event::UsingToolkit(toolkit.root.clone()));
                Ok(Self::new(store, toolkit, None))
            }
            Err(error) => Err(error),
        }
    }

    fn new(store: &Store, toolkit: Toolkit, bundle: Option<Bundle>) -> Self {
        Self {
            store: store.clone(),
            toolkit,
            bundle,
            cache: Cache::new(store.root()),
            host_compiler: OnceLock::new(),
            working: Mutex::default(),
        }
    }

    /// The C++ compiler that builds host code.
    pub fn host_compiler(&self) -> Result<&HostCompiler, Error> {
        if let Some(known) = self.host_compiler.get() {
            return Ok(known);
        }
        let found =
            HostCompiler::find(self.toolkit.newest_gcc()).map_err(Error::on_our_own_file)?;
        Ok(self.host_compiler.get_or_init(|| found))
    }

    /// The folders that hold NVIDIA's headers.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        self.toolkit.include_folders()
    }

    /// The folders in which no header is the user's own: ours, NVIDIA's and the system's.
    pub fn header_roots(&self) -> Vec<PathBuf> {
        let system = ["/usr/include", "/usr/lib", "/usr/local/include", "/usr/local/cuda"];
        let ours = self.include_folders().into_iter().chain([self.store.toolchains()]);
        ours.chain(system.map(PathBuf::from)).collect()
    }

    /// Compiles for compute capability `sm`: 80 for 8.0.
    pub fn compile(&self, source: &Source, sm: u32) -> Result<Compilation, Error> {
        let options = device_options(sm);
        self.compile_with(source, &options, &options)
    }

    /// The PTX of a debug build, in which nothing is optimised. `None` if only the optimiser can
    /// make sense of the source, as when it has to find a constant for an `asm`.
    pub fn debug_ptx(&self, source: &Source, sm: u32) -> Result<Option<String>, Error> {
        let options = |kind| [&format!("-arch={kind}_{sm}"), "-std=c++20", "-G"].map(String::from);
        // NVRTC can be spared the assembler.
        match self.compile_with(source, &options("compute"), &options("sm")) {
            Ok(compilation) => Ok(compilation.binary.map(|binary| binary.ptx)),
            Err(Error::Runaway(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn compile_with(
        &self,
        source: &Source,
        options: &[String],
        nvcc_options: &[String],
    ) -> Result<Compilation, Error> {
        let key = self.key(source, options);
        if let Some(known) = key.as_ref().and_then(|key| self.cache.get(key)) {
            return Ok(known);
        }
        let compilation = self.build(source, options, nvcc_options)?;
        if let Some(key) = key
            && compilation.binary.is_some()
        {
            self.cache.put(&key, &compilation);
        }
        Ok(compilation)
    }

    fn build(
        &self,
        source: &Source,
        options: &[String],
        nvcc_options: &[String],
    ) -> Result<Compilation, Error> {
        let output = self.with_nvrtc(source, options);
        let output = output.map_err(|error| self.explain(Part::DeviceCompiler, error))?;
        let mut compilation = Compilation::from_output(output);
        if self.has_nvcc() && needs_host_compiler(source, &compilation, &self.include_folders()) {
            let output = self.with_nvcc(source, nvcc_options);
            let output = output.map_err(|error| self.explain(Part::ProgramCompiler, error))?;
            compilation = Compilation::from_output(output);
            if compilation.binary.is_none() {
                self.confirm_errors(&compilation.diagnostics)?;
            }
        } else if compilation.binary.is_none() {
            self.require_working(Part::DeviceCompiler)?;
        }
        Ok(compilation)
    }

    /// The machine code, with each instruction's encoding and its line in the PTX.
    pub fn disassemble(&self, binary: &Binary) -> Result<String, Error> {
        let mut key = Key::default();
        key.add("nvdisasm").add(&binary.cubin);
        if let Some(listing) = self.cache.get(&key) {
            return Ok(listing);
        }
        let listing = self.run_disassembler(binary);
        let listing = listing.map_err(|error| self.explain(Part::DeviceCompiler, error))?;
        self.cache.put(&key, &listing);
        Ok(listing)
    }

    fn run_disassembler(&self, binary: &Binary) -> Result<String, Error> {
        let build = BuildFolder::new()?;
        build.write("unit.cubin", &binary.cubin)?;
        let arguments = ["-c", "-gp", "-hex", "unit.cubin"];
        match build.run(&self.toolkit, "nvdisasm", CpuLimit::PROGRAM, arguments) {
            Ok(run) if run.is_success => Ok(run.stdout),
            Ok(run) => Err(Error::Tool { tool: "nvdisasm", reason: run.stderr }),
            // The source has compiled, so this must not become its compile error.
            Err(Error::Runaway(_)) => Err(Error::TimedOut { tool: "nvdisasm" }),
            Err(error) => Err(error),
        }
    }

    /// `None` if we cannot tell all that the result depends on.
    fn key(&self, source: &Source, options: &[String]) -> Option<Key> {
        let mut key = Key::default();
        let compiler = self.toolkit.library("libnvrtc.so")?.canonicalize().ok()?;
        key.add(compiler.as_os_str().as_encoded_bytes()).add(&source.name).add(&source.text);
        key.add(options.join(" "));
        for (name, text) in headers::standard() {
            key.add(name).add(text);
        }
        for header in &source.headers {
            key.add(header.name).add(header.text);
        }
        let folder = source.folder.as_deref().unwrap_or(Path::new("/"));
        let mut included = BTreeSet::new();
        let is_known = key.add_includes(&source.text, &[folder], &mut included);
        // Line information has their paths.
        key.add(format!("{included:?}"));
        is_known.then_some(key)
    }

    fn search_path(&self, source: &Source) -> Vec<PathBuf> {
        self.include_folders().into_iter().chain(source.folder.clone()).collect()
    }

    pub(crate) fn with_nvrtc(&self, source: &Source, options: &[String]) -> Result<Output, Error> {
        let mut options = options.to_vec();
        options.push("--device-as-default-execution-space".into());
        options.push("--device-int128".into());
        options.push(format!("--pre-include={}", headers::PRELUDE));
        options.extend(
            self.search_path(source).iter().map(|folder| format!("-I{}", folder.display())),
        );
        nvrtc_process::compile(&self.toolkit, source, options)
    }

    fn with_nvcc(&self, source: &Source, options: &[String]) -> Result<Output, Error> {
        let host = self.host_compiler()?;
        nvcc::compile(&self.nvcc_toolkit()?, host, &self.search_path(source), source, options)
    }

    /// The one that holds nvcc, which is fetched if need be.
    pub(crate) fn nvcc_toolkit(&self) -> Result<Toolkit, Error> {
        match self.bundle {
            Some(_) => Ok(Toolkit { root: self.store.fetch(Bundle::Nvcc)? }),
            None => Ok(self.toolkit.clone()),
        }
    }

    /// For whole programs on a card that CUDA 13 has left behind: the user's own toolkit.
    pub fn installed(store: &Store) -> Option<Self> {
        let toolkit = Toolkit::installed().filter(|toolkit| toolkit.tool("nvcc").is_file())?;
        Some(Self::new(store, toolkit, None))
    }

    /// Whether it can build a whole program.
    pub fn has_nvcc(&self) -> bool {
        self.bundle != Some(Bundle::Nvrtc12)
    }
}

/// What follows `sm_` in the compiler's name for a GPU. Hopper has `wgmma` only as `sm_90a`.
pub(crate) fn architecture(sm: u32) -> String {
    if sm == 90 { "90a".into() } else { sm.to_string() }
}

pub(crate) fn device_options(sm: u32) -> [String; 4] {
    [&format!("-arch=sm_{}", architecture(sm)), "-std=c++20", "-lineinfo", "--ptxas-options=-v"]
        .map(String::from)
}

/// NVRTC failed, and nvcc may not: the file has host code, or includes a header that NVRTC lacks or
/// cannot compile, as with `<cub/cub.cuh>` and Thrust's.
fn needs_host_compiler(source: &Source, compilation: &Compilation, libraries: &[PathBuf]) -> bool {
    let lacks_system_header = compilation.diagnostics.iter().any(|diagnostic| {
        let name = diagnostic
            .message
            .split_once("open source file \"")
            .and_then(|(_, rest)| rest.split('"').next());
        name.is_some_and(|name| source.text.contains(&format!("<{name}>")))
    });
    let first_error = compilation.diagnostics.iter().find(|one| one.level == Level::Error);
    let fails_in_library =
        first_error.and_then(|error| error.place.as_ref()).is_some_and(|(file, _)| {
            libraries.iter().any(|folder| Path::new(file).starts_with(folder))
        });
    let code = source.text.lines().filter_map(|line| line.split("//").next());
    let is_host = |line: &str| {
        ["<<<", "int main(", "int main (", "cudaMalloc"].iter().any(|mark| line.contains(mark))
    };
    compilation.binary.is_none()
        && (lacks_system_header || fails_in_library || code.into_iter().any(is_host))
}

impl Binary {
    /// Whether it has a kernel, and any line of its code is from a file that `is_wanted`.
    pub(crate) fn has_kernel_from(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let files = self.ptx.lines().filter(|line| line.trim_start().starts_with(".file"));
        !self.kernels.is_empty() && files.filter_map(|line| line.split('"').nth(1)).any(is_wanted)
    }
}

impl Compilation {
    pub(crate) fn from_output(Output { log, code }: Output) -> Self {
        let mut diagnostics = diagnostics::diagnostics(&log);
        if code.is_none() && diagnostics.iter().all(|diagnostic| diagnostic.level != Level::Error) {
            diagnostics.push(Diagnostic::error(log.trim()));
        }
        let binary =
            code.map(|(ptx, cubin)| Binary { ptx, cubin, kernels: diagnostics::resources(&log) });
        Self { binary, diagnostics }
    }
}
