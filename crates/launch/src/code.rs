//! Compiled device code, with what the emulator and the model derive from it on demand.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use cpp_demangle::{DemangleOptions, Symbol};
use warpcamp_emulator::{Kernel, LoadError, Module};
use warpcamp_model::{Footprint, Listing};
use warpcamp_toolchain::{Binary, Resources, Source, Toolchain};

use crate::cuda::require_binary;
use crate::debug_build::DebugBuild;
use crate::{Device, Failure};

const MAX_NAME_LENGTH: usize = 48;

/// The device code of one translation unit.
pub struct DeviceCode {
    assembly: Arc<Assembly>,
    module: Result<Module, LoadError>,
    /// By symbol.
    functions: Mutex<HashMap<String, Arc<Function>>>,
    debug_build: Option<DebugBuild>,
}

/// One kernel, decoded, with what the assembler says of it.
pub struct Function {
    /// As the source spells it.
    pub name: Arc<str>,
    /// Otherwise it is from a library's header.
    pub is_users: bool,
    pub kernel: Kernel,
    pub resources: Resources,
    assembly: Arc<Assembly>,
    listing: OnceLock<Listing>,
}

/// The compiler's output, which is disassembled once for all of its kernels.
struct Assembly {
    toolchain: Arc<Toolchain>,
    binary: Binary,
    text: Mutex<Option<Arc<str>>>,
}

impl Assembly {
    fn text(&self) -> Result<Arc<str>, warpcamp_toolchain::Error> {
        let mut text = self.text.lock().expect("disassembling does not panic");
        if let Some(text) = &*text {
            return Ok(text.clone());
        }
        Ok(text.insert(self.toolchain.disassemble(&self.binary)?.into()).clone())
    }
}

impl DeviceCode {
    /// `own_file` gives the name to report for a source path, if that is one of the user's files.
    pub fn new(
        toolchain: &Arc<Toolchain>,
        binary: Binary,
        own_file: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let module = Module::parse(&binary.ptx, own_file);
        let assembly = Assembly { toolchain: toolchain.clone(), binary, text: Mutex::default() };
        Self {
            assembly: Arc::new(assembly),
            module,
            functions: Mutex::default(),
            debug_build: None,
        }
    }

    /// With the PTX of the same source built with `-G`, for [`crate::Runner::hidden_hazards`].
    pub fn with_debug_build(
        self,
        ptx: Option<&str>,
        own_file: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let module = ptx.and_then(|ptx| Module::parse(ptx, own_file).ok());
        Self { debug_build: module.map(DebugBuild::new), ..self }
    }

    pub(crate) fn debug_build(&self) -> Option<&DebugBuild> {
        self.debug_build.as_ref()
    }

    /// For the result of [`Toolchain::compile`].
    pub fn of_source(toolchain: &Arc<Toolchain>, source: &Source, binary: Binary) -> Self {
        let libraries = toolchain.include_folders();
        Self::new(toolchain, binary, |path| source.own_file(path, &libraries))
    }

    /// The same PTX, assembled for a card whose own compiler cannot take the source.
    pub fn assembled_for(&self, card: &dyn Device) -> Result<Self, Failure> {
        let (toolchain, sm) = card.target();
        let binary = require_binary(toolchain.retarget(&self.binary().ptx, sm))?;
        Ok(Self::new(toolchain, binary, |_| None))
    }

    pub fn binary(&self) -> &Binary {
        &self.assembly.binary
    }

    pub fn module(&self) -> Result<&Module, LoadError> {
        self.module.as_ref().map_err(LoadError::clone)
    }

    /// The compiler's name for a kernel, which is mangled unless it is `extern "C"`.
    pub fn symbol(&self, name: &str) -> Result<&str, Failure> {
        let kernels = &self.binary().kernels;
        let mangled = format!("_Z{}{name}", name.len());
        let exact = kernels.get_key_value(name).map(|(symbol, _)| symbol);
        let found = exact.or_else(|| kernels.keys().find(|symbol| symbol.starts_with(&mangled)));
        found.map(String::as_str).ok_or_else(|| Failure::NoKernel(name.into()))
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.symbol(name).is_ok()
    }

    /// Decodes the kernel with this symbol, the first time that it is asked for.
    pub fn function(&self, symbol: &str) -> Result<Arc<Function>, LoadError> {
        let mut functions = self.functions.lock().expect("decoding does not panic");
        if let Some(known) = functions.get(symbol) {
            return Ok(known.clone());
        }
        let function = Arc::new(Function {
            name: short_name(symbol).into(),
            is_users: self.module()?.is_users(symbol),
            kernel: self.module()?.kernel(symbol)?,
            resources: self.binary().kernels.get(symbol).copied().unwrap_or_default(),
            assembly: self.assembly.clone(),
            listing: OnceLock::new(),
        });
        functions.insert(symbol.into(), function.clone());
        Ok(function)
    }

    /// The kernel with this symbol, or with this name in the source.
    pub fn function_named(&self, name: &str) -> Result<Arc<Function>, Failure> {
        Ok(self.function(self.symbol(name)?)?)
    }

    /// The kernels that are defined in the user's own files, as far as they can be decoded.
    pub fn users_functions(&self) -> Vec<Arc<Function>> {
        let Ok(module) = self.module() else { return Vec::new() };
        let own = module.kernel_names().filter(|symbol| module.is_users(symbol));
        own.filter_map(|symbol| self.function(symbol).ok()).collect()
    }

    /// For code that is run only for its results. Its predicted times then mean nothing.
    pub fn skip_disassembly(&self) {
        *self.assembly.text.lock().expect("disassembling does not panic") = Some("".into());
    }

    /// The disassembler takes half a second to start, so call this early, on another thread. A
    /// failure comes back when a time is predicted.
    pub fn disassemble_early(&self) {
        let _ = self.assembly.text();
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Function {
    pub fn footprint(&self) -> Footprint {
        Footprint {
            registers: self.resources.registers,
            static_shared_bytes: self.resources.static_shared_bytes,
            max_threads: self.kernel.max_threads(),
        }
    }

    /// Of its whole translation unit.
    pub(crate) fn ptx(&self) -> &str {
        &self.assembly.binary.ptx
    }

    pub(crate) fn listing(&self) -> Result<&Listing, warpcamp_toolchain::Error> {
        let text = self.assembly.text()?;
        Ok(self.listing.get_or_init(|| Listing::parse(&text, self.kernel.name())))
    }
}

/// A kernel's name in the source, without its namespace, and without a long template's arguments.
pub fn short_name(symbol: &str) -> String {
    // In relocatable code, a static kernel's symbol follows the length and the name of its module.
    let without_module = symbol.strip_prefix("__nv_static_").and_then(|rest| {
        let (length, rest) = rest.split_once('_')?;
        rest.get(length.parse::<usize>().ok()? + 1..)
    });
    let symbol = without_module.unwrap_or(symbol);
    let options = DemangleOptions::new().no_params().no_return_type();
    let full = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let Some(full) = full.and_then(|full| full.demangle_with_options(&options).ok()) else {
        return last_identifier(symbol).unwrap_or(symbol).into();
    };
    let (path, arguments) = full.split_at(full.find('<').unwrap_or(full.len()));
    // Numba puts a hash of its settings in a tag.
    let path = path.split("[abi:").next().unwrap_or(path);
    let name = path.rsplit("::").next().unwrap_or(path);
    if name.len() + arguments.len() > MAX_NAME_LENGTH {
        name.into()
    } else {
        name.to_owned() + arguments
    }
}

/// For a symbol that is too much for the demangler: the last of the names that it starts with.
fn last_identifier(symbol: &str) -> Option<&str> {
    let mut rest = symbol.strip_prefix("_Z")?.trim_start_matches('N');
    let mut last = None;
    while let Some(digits @ 1..) = rest.find(|c: char| !c.is_ascii_digit()) {
        let (name, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        last = Some(name);
        rest = after;
    }
    last
}
