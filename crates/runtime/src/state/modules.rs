//! The device code that a process has loaded: its modules, their kernels and their variables.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use warpcamp_emulator::{Buffer, DevicePtr, Instance, LoadError, Memory};
use warpcamp_launch::{DeviceCode, Function};
use warpcamp_model::{MAX_CLUSTER, PORTABLE_CLUSTER};

use crate::handles::{HandleCounter, LinkHandle, ModuleHandle, SymbolHandle};
use crate::status::{CallError, CallResult, Status};

/// What a kernel may have without asking for more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
/// The variable in which include/warpcamp/device_runtime.h queues the launches from device code.
pub const CHILD_LAUNCH_QUEUE: &str = "warpcamp_launches";
const MAX_HEAP_BYTES: u64 = 4 << 30;

/// One translation unit's device code.
pub struct Image {
    pub code: Arc<DeviceCode>,
    /// As the program will hand it to the runtime.
    pub fatbin: Vec<u8>,
}

pub struct LoadedModule {
    pub code: Arc<DeviceCode>,
    /// By device. Each has its own variables.
    instances: HashMap<usize, Instance>,
    /// The `__managed__` variables, which all devices share, and where they are.
    managed: Vec<(String, DevicePtr)>,
}

impl LoadedModule {
    /// Its variables on a device, which are set up on first use.
    pub fn instance(
        &mut self,
        device: usize,
        heap_limit: Option<u64>,
        buffers: &mut Memory,
    ) -> CallResult<Instance> {
        let module = self.code.module().map_err(cannot_load)?;
        let instantiate = || {
            let mut instance = module.instantiate(buffers);
            for (name, address) in &self.managed {
                module.move_variable(&mut instance, name, *address);
            }
            if let (Some(heap), Some(bytes)) = (instance.heap(), heap_limit) {
                buffers
                    .replace(heap, Buffer::zeroed("the heap", bytes.min(MAX_HEAP_BYTES) as usize));
            }
            instance
        };
        Ok(self.instances.entry(device).or_insert_with(instantiate).clone())
    }

    pub fn variable(&self, instance: &Instance, name: &str) -> Option<DevicePtr> {
        self.code.module().ok()?.variable(instance, name)
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.code.binary().kernels.contains_key(name)
    }

    /// From now on, the variable is at this address on every device.
    pub fn make_managed(&mut self, name: String, address: DevicePtr) {
        self.managed.push((name, address));
        self.instances.clear();
    }
}

/// A kernel of a module that is loaded.
pub struct ModuleFunction {
    pub code: Arc<DeviceCode>,
    pub module: ModuleHandle,
    pub compiled: Arc<Function>,
}

impl ModuleFunction {
    /// Whether its module launches kernels from device code.
    pub fn may_have_children(&self) -> bool {
        self.code.module().is_ok_and(|module| module.has_variable(CHILD_LAUNCH_QUEUE))
    }

    /// Whether a launch's touches name every buffer that it reads or changes.
    pub fn shows_every_access(&self) -> bool {
        let kernel = &self.compiled.kernel;
        !(kernel.copies_asynchronously() || kernel.uses_device_heap() || self.may_have_children())
    }
}

/// A kernel or a variable.
#[derive(Clone, PartialEq, Eq)]
pub struct Symbol {
    pub module: ModuleHandle,
    pub name: String,
}

pub struct Modules {
    modules: BTreeMap<ModuleHandle, LoadedModule>,
    symbols: HashMap<SymbolHandle, Symbol>,
    /// Those that have been used.
    functions: HashMap<SymbolHandle, Arc<ModuleFunction>>,
    /// By function and device: the dynamic shared memory that it has been allowed.
    shared_limits: HashMap<(SymbolHandle, usize), u32>,
    /// Likewise, whether it may have clusters that not every GPU has.
    large_clusters: HashMap<(SymbolHandle, usize), bool>,
    /// The PTX that each of the driver's links has been given.
    links: HashMap<LinkHandle, Vec<String>>,
    handles: HandleCounter,
}

impl Modules {
    pub fn new(handles: HandleCounter) -> Self {
        Self {
            modules: BTreeMap::new(),
            symbols: HashMap::new(),
            functions: HashMap::new(),
            shared_limits: HashMap::new(),
            large_clusters: HashMap::new(),
            links: HashMap::new(),
            handles,
        }
    }

    pub fn start_link(&mut self) -> LinkHandle {
        let handle = LinkHandle(self.handles.next());
        self.links.insert(handle, Vec::new());
        handle
    }

    pub fn link(&mut self, handle: LinkHandle) -> CallResult<&mut Vec<String>> {
        let link = self.links.get_mut(&handle);
        link.ok_or_else(|| Status::InvalidResourceHandle.because("that is not a link's state"))
    }

    pub fn end_link(&mut self, handle: LinkHandle) -> CallResult {
        self.link(handle)?;
        self.links.remove(&handle);
        Ok(())
    }

    pub fn load(&mut self, code: Arc<DeviceCode>) -> ModuleHandle {
        let handle = ModuleHandle(self.handles.next());
        let module = LoadedModule { code, instances: HashMap::new(), managed: Vec::new() };
        self.modules.insert(handle, module);
        handle
    }

    pub fn unload(&mut self, handle: ModuleHandle) -> CallResult {
        self.functions.retain(|_, function| function.module != handle);
        let was_loaded = self.modules.remove(&handle).is_some();
        Status::InvalidResourceHandle.unless(was_loaded, "it is not loaded")
    }

    pub fn get(&mut self, handle: ModuleHandle) -> CallResult<&mut LoadedModule> {
        let module = self.modules.get_mut(&handle);
        module.ok_or_else(|| Status::InvalidResourceHandle.because("the module is not loaded"))
    }

    pub fn all(&self) -> Vec<ModuleHandle> {
        self.modules.keys().copied().collect()
    }

    pub fn reset(&mut self, device: usize) {
        for module in self.modules.values_mut() {
            module.instances.remove(&device);
        }
        self.shared_limits.retain(|&(_, owner), _| owner != device);
        self.large_clusters.retain(|&(_, owner), _| owner != device);
    }

    pub fn new_symbol_handle(&self) -> SymbolHandle {
        SymbolHandle(self.handles.next())
    }

    pub fn register(&mut self, handle: SymbolHandle, symbol: Symbol) {
        self.symbols.insert(handle, symbol);
    }

    pub fn symbol(&self, handle: SymbolHandle) -> Option<&Symbol> {
        self.symbols.get(&handle)
    }

    /// A kernel that only device code launches may have none yet.
    pub fn handle_of(&mut self, module: ModuleHandle, name: &str) -> SymbolHandle {
        let symbol = Symbol { module, name: name.into() };
        if let Some((&handle, _)) = self.symbols.iter().find(|(_, known)| **known == symbol) {
            return handle;
        }
        let handle = self.new_symbol_handle();
        self.register(handle, symbol);
        handle
    }

    pub fn function(&mut self, handle: SymbolHandle) -> CallResult<Arc<ModuleFunction>> {
        if let Some(known) = self.functions.get(&handle) {
            return Ok(known.clone());
        }
        let unknown = || Status::InvalidDeviceFunction.because("that is not a kernel");
        let Symbol { module, name } = self.symbols.get(&handle).ok_or_else(unknown)?;
        let loaded = self.modules.get(module).filter(|loaded| loaded.has_kernel(name));
        let code = loaded.ok_or_else(unknown)?.code.clone();
        let compiled = code.function(name).map_err(cannot_load)?;
        let function = Arc::new(ModuleFunction { code, module: *module, compiled });
        self.functions.insert(handle, function.clone());
        Ok(function)
    }

    /// The dynamic shared memory that a launch of it may have.
    pub fn shared_limit(&mut self, handle: SymbolHandle, device: usize) -> CallResult<u32> {
        let static_bytes = self.function(handle)?.compiled.resources.static_shared_bytes;
        let allowed = self.shared_limits.get(&(handle, device)).copied();
        Ok(allowed.unwrap_or(DEFAULT_SHARED_BYTES.saturating_sub(static_bytes)))
    }

    /// The most blocks that its clusters may have.
    pub fn cluster_limit(&self, handle: SymbolHandle, device: usize) -> u64 {
        match self.large_clusters.get(&(handle, device)) {
            Some(true) => MAX_CLUSTER,
            _ => PORTABLE_CLUSTER,
        }
    }

    pub fn allow_large_clusters(&mut self, handle: SymbolHandle, device: usize, allows: bool) {
        self.large_clusters.insert((handle, device), allows);
    }

    pub fn set_shared_limit(&mut self, handle: SymbolHandle, device: usize, bytes: u32) {
        self.shared_limits.insert((handle, device), bytes);
    }
}

fn cannot_load(why: LoadError) -> CallError {
    CallError::Unsupported(format!("this device code ({why})"))
}
