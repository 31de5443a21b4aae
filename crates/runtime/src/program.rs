//! Builds a program with NVIDIA's compiler, against our library or the real one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpcamp_diagnostics::{Finding, Kind, Location};
use warpcamp_launch::DeviceCode;
use warpcamp_toolchain::{Diagnostic, Error, Flags, Level, Linked, Object, Source, Toolchain};

use crate::compile_errors::{self, library_of};
use crate::imports::{self, Lacking, is_cuda_call};
use crate::interpreter::Interpreter;
use crate::library::{self, Backend};
use crate::nvcc::STOOD_IN_FOR;
use crate::prebuilt::{self, Prebuilt};
use crate::progress::Listener;
use crate::state::modules::Image;
use crate::{api, dialect, gaps, nvrtc};

const MAX_DIAGNOSTICS: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// Files are reported by their paths from the first one's folder.
    pub sources: Vec<Source>,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<String>,
    /// Of the host's code, from 0 to 3.
    pub optimisation: u8,
    pub has_fast_math: bool,
    /// Of C++: 17 for C++17.
    pub standard: Option<u8>,
    /// More of nvcc's options, and of the linker's.
    pub compiler_options: Vec<String>,
    pub linker_options: Vec<String>,
    /// As `-l` names them. NVIDIA's are linked whether or not they are here.
    pub libraries: Vec<String>,
    /// `--default-stream per-thread`, which only the emulator is told of.
    pub has_per_thread_streams: bool,
    /// The program starts in `__wrap_main`, and its `main`, if it has one, is not called.
    pub wraps_main: bool,
    /// Whether it is to run under the sanitizer, which needs more of the compiler.
    pub is_sanitized: bool,
}

pub(crate) enum Executable {
    Built(Vec<u8>),
    /// One that loads the driver itself.
    Found(PathBuf),
}

pub struct Program {
    pub(crate) toolchain: Arc<Toolchain>,
    pub(crate) backend: Backend,
    pub(crate) executable: Executable,
    pub(crate) images: Vec<Arc<Image>>,
    pub(crate) interpreter: Option<Arc<Interpreter>>,
    pub(crate) has_per_thread_streams: bool,
    pub(crate) listener: Option<Listener>,
    pub(crate) may_load_nvrtcs_cubins: bool,
    /// The user has built it, so its sources are wherever its debug information says.
    is_prebuilt: bool,
    objects: Vec<Object>,
    sources: Vec<Source>,
}

pub struct Build {
    /// `None` if one of the findings is an error.
    pub program: Option<Program>,
    pub findings: Vec<Finding>,
    /// All of the compiler's errors, as it gave them.
    pub errors: Vec<Diagnostic>,
}

impl Program {
    /// An executable that is there already, such as a Rust program on cudarc.
    pub fn found(toolchain: &Arc<Toolchain>, backend: Backend, path: &Path) -> Self {
        Self {
            toolchain: toolchain.clone(),
            backend,
            executable: Executable::Found(path.into()),
            images: Vec::new(),
            interpreter: None,
            has_per_thread_streams: false,
            listener: None,
            may_load_nvrtcs_cubins: false,
            is_prebuilt: false,
            objects: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// A script, on the emulator.
    pub fn interpreted(toolchain: &Arc<Toolchain>, interpreter: Interpreter) -> Self {
        let program = Self::found(toolchain, Backend::Emulator, &interpreter.executable);
        Self { interpreter: Some(Arc::new(interpreter)), ..program }
    }

    /// As [`Self::found`], unless it cannot do without a call that we lack. One that it may make
    /// is advice.
    pub fn inspected(toolchain: &Arc<Toolchain>, backend: Backend, path: &Path) -> Build {
        let bytes = (backend == Backend::Emulator).then(|| std::fs::read(path).ok()).flatten();
        let Lacking { imported, on_demand } = imports::lacking(&bytes.unwrap_or_default());
        let certain = imported.iter().map(|name| gaps::refused(&format!("`{name}`")));
        let possible = on_demand.iter().map(|name| gaps::possible_call(name));
        let program = Self {
            has_per_thread_streams: Prebuilt::of_file(path).has_per_thread_streams,
            may_load_nvrtcs_cubins: true,
            is_prebuilt: true,
            ..Self::found(toolchain, backend, path)
        };
        Build {
            program: imported.is_empty().then_some(program),
            findings: certain.chain(possible).collect(),
            errors: Vec::new(),
        }
    }

    /// As [`Self::found`], for one that is not in a file yet.
    pub(crate) fn of_bytes(toolchain: &Arc<Toolchain>, backend: Backend, bytes: Vec<u8>) -> Self {
        Self {
            executable: Executable::Built(bytes),
            ..Self::found(toolchain, backend, Path::new(""))
        }
    }

    /// Builds for compute capability `sm`: 80 for 8.0.
    pub fn build(
        toolchain: &Arc<Toolchain>,
        backend: Backend,
        sm: u32,
        recipe: &Recipe,
    ) -> Result<Build, Error> {
        let sources = recipe.sources.clone();
        let flags = Flags {
            sm,
            includes: recipe.includes.clone(),
            defines: recipe.defines.clone(),
            headers: library::HEADERS.into(),
            optimisation: recipe.optimisation,
            has_fast_math: recipe.has_fast_math,
            standard: recipe.standard,
            options: recipe.compiler_options.clone(),
            is_sanitized: recipe.is_sanitized && backend == Backend::Emulator,
            ..Flags::default()
        };
        let (client, units) = rayon::join(
            || backend.client(toolchain),
            || dialect::compile(toolchain, backend, &sources, &flags),
        );
        let units = units?;
        let outdated = units.iter().find_map(|unit| unit.outdated.clone());
        let mut program = Self {
            objects: units.into_iter().map(|unit| unit.object).collect(),
            sources,
            has_per_thread_streams: recipe.has_per_thread_streams,
            ..Self::found(toolchain, backend, Path::new(""))
        };
        let mut findings = program.diagnose();
        findings.extend(outdated.map(|error| program.outdated(error)));
        if findings.iter().any(Finding::is_error) {
            let all = program.objects.iter().flat_map(|object| &object.diagnostics);
            let errors = all.filter(|one| one.level == Level::Error).cloned().collect();
            toolchain.confirm_errors(&errors)?;
            return Ok(Build { program: None, findings, errors });
        }
        let mut options = backend.link_options(toolchain, &program.objects);
        options.extend(recipe.wraps_main.then(|| "-Wl,--wrap=main".into()));
        options.extend_from_slice(&recipe.linker_options);
        let is_nvidias = |name: &str| {
            STOOD_IN_FOR.contains(&name.trim_end_matches("_static"))
                || library_of(name).is_some()
                || name == "cudadevrt"
        };
        let others = recipe.libraries.iter().filter(|name| !is_nvidias(name));
        options.extend(others.map(|name| format!("-l{name}")));

        let files = program.objects.iter().flat_map(|object| &object.files);
        let needed: BTreeSet<_> = files.flat_map(|file| imports::undefined(file)).collect();
        let mut libraries = vec![client?];
        if needed.iter().any(|name| name.starts_with("nvrtc")) {
            program.may_load_nvrtcs_cubins = true;
            libraries.push(nvrtc::shim(toolchain)?);
        }
        // The linker would find these, since our library has something of each name.
        let lacking = api::lacking_driver_calls().filter(|name| needed.contains(name));
        let lacking: BTreeSet<_> = lacking.map(String::from).collect();
        let linked = match backend == Backend::Emulator && !lacking.is_empty() {
            true => Linked::Undefined(lacking),
            false => toolchain.link(&program.objects, &libraries, &options)?,
        };
        let failure = match linked {
            Linked::Executable(bytes) => {
                let load = |object: &Object| {
                    let (binary, fatbin) = object.device.clone()?;
                    let own_file = |path: &str| program.own_file(path);
                    let code = DeviceCode::new(toolchain, binary, own_file)
                        .with_debug_build(object.debug_ptx.as_deref(), own_file);
                    Some(Arc::new(Image { code: Arc::new(code), fatbin }))
                };
                program.images = program.objects.iter().filter_map(load).collect();
                program.executable = Executable::Built(bytes);
                return Ok(Build { program: Some(program), findings, errors: Vec::new() });
            }
            Linked::Undefined(names) => program.undefined(&names),
            Linked::MissingLibrary(reason) => {
                let message = format!("a library that it needs is not installed: {reason}");
                vec![Finding::error(Kind::Unsupported, message)]
            }
            Linked::Failed(reason) => {
                vec![Finding::error(Kind::Compile, format!("it cannot be linked: {reason}"))]
            }
        };
        Ok(Build { program: None, findings: failure, errors: Vec::new() })
    }

    /// Whether it can ask for an exercise's sizes and inputs. The calls' names are in an executable
    /// that is linked against them, and in one that looks them up.
    pub fn asks_for_data(&self) -> bool {
        let Executable::Built(bytes) = &self.executable else { return false };
        let has = |name: &[u8]| bytes.windows(name.len()).any(|window| window == name);
        has(b"warpcampSize") || has(b"warpcampInput")
    }

    pub fn is_script(&self) -> bool {
        self.interpreter.is_some()
    }

    /// One for each translation unit that has any.
    pub fn device_code(&self) -> impl Iterator<Item = &Arc<DeviceCode>> {
        self.images.iter().map(|image| &image.code)
    }

    /// `listener` hears now and then from a run that keeps the emulator at work for long.
    pub fn heard_by(self, listener: Listener) -> Self {
        Self { listener: Some(listener), ..self }
    }

    /// The name to report for a path that a tool gives, if that is one of the user's files.
    pub(crate) fn own_file(&self, path: &str) -> Option<String> {
        if self.is_prebuilt {
            return prebuilt::own_file(path, &self.toolchain);
        }
        Some(self.shown(&self.objects.iter().find_map(|object| object.own_file(path))?))
    }

    /// As it would be started if it were built by hand.
    pub(crate) fn name(&self) -> Option<PathBuf> {
        Some(Path::new(".").join(Path::new(&self.sources.first()?.name).file_stem()?))
    }

    fn shown(&self, path: &Path) -> String {
        let home = self.sources.first().and_then(|first| first.folder.as_deref());
        home.and_then(|home| path.strip_prefix(home).ok()).unwrap_or(path).display().to_string()
    }

    fn files(&self) -> impl Iterator<Item = (String, &str)> {
        self.sources.iter().map(|source| {
            let path = source.folder.clone().unwrap_or_default().join(&source.name);
            (self.shown(&path), source.text.as_str())
        })
    }

    pub(crate) fn line(&self, location: &Location) -> Option<String> {
        let text = match self.files().find(|(name, _)| *name == location.file) {
            Some((_, text)) => text.to_owned(),
            None if self.is_prebuilt => {
                Source::decode(&location.file, &std::fs::read(&location.file).ok()?).ok()?.text
            }
            None => return None,
        };
        text.lines().nth((location.line as usize).checked_sub(1)?).map(String::from)
    }

    /// Its errors or, if there are none, its warnings.
    fn diagnose(&self) -> Vec<Finding> {
        let all = || self.objects.iter().flat_map(|object| &object.diagnostics);
        let has_errors = self.objects.iter().any(|object| object.files.is_empty());
        let finding = |Diagnostic { level, message, place }: &Diagnostic| {
            let location = place.as_ref().and_then(|(path, line)| {
                Some(Location { file: self.own_file(path)?, line: *line })
            });
            let finding = match (level, place, &location) {
                (Level::Warning, _, Some(_)) if !has_errors => {
                    Finding::advice(Kind::CompilerWarning, message)
                }
                (Level::Warning, ..) => return None,
                (Level::Error, Some((path, line)), None) => {
                    let file = path.rsplit('/').next().unwrap_or(path);
                    compile_errors::finding(&format!("{message} (in {file}:{line})"))
                }
                (Level::Error, ..) => compile_errors::finding(message),
            };
            Some(finding.at(location, ""))
        };
        let mut findings = Vec::new();
        for finding in all().filter_map(finding) {
            // The passes for the host and for the GPU may say the same.
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
        // What follows from a library that we lack is not the user's mistake.
        if findings.iter().any(|finding| finding.kind == Kind::Unsupported) {
            findings.retain(|finding| finding.kind == Kind::Unsupported);
        }
        findings.truncate(MAX_DIAGNOSTICS);
        findings
    }

    fn outdated(&self, Diagnostic { message, place, .. }: Diagnostic) -> Finding {
        let location =
            place.and_then(|(path, line)| Some(Location { file: self.own_file(&path)?, line }));
        Finding::advice(Kind::CompilerWarning, format!("CUDA 13 refuses this: {message}"))
            .at(location, "")
            .help("warpcamp has supplied the names and headers that older versions had")
    }

    fn undefined(&self, names: &BTreeSet<String>) -> Vec<Finding> {
        let finding = |name: &String| {
            let word = name.split('(').next().unwrap_or(name);
            let used = self.files().find_map(|(file, text)| {
                let index = text.lines().position(|line| line.contains(word))?;
                Some(Location { file, line: index as u32 + 1 })
            });
            let finding = match name.as_str() {
                "main" => Finding::error(Kind::Compile, "the program has no `main`")
                    .help("a file with only kernels is for `warpcamp check`"),
                _ if !name.contains('(') && (is_cuda_call(name) || library_of(name).is_some()) => {
                    gaps::refused(&format!("`{name}`"))
                }
                _ => Finding::error(Kind::Compile, format!("`{name}` is never defined"))
                    .help("name every source file of the program on the command line"),
            };
            finding.at(used.filter(|_| name != "main"), "")
        };
        names.iter().map(finding).collect()
    }
}
