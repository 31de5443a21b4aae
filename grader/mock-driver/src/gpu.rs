//! The one card, behind both the driver's calls and the runtime's: its context, its modules and
//! their launches.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use warpcamp_emulator::tensor_map::TensorMap;
use warpcamp_emulator::{Budget, Ending, Fuel, Instance, Kernel, Launch, Module, Options};
use warpcamp_model::Shape;

use crate::clock::{Clock, Engine};
use crate::memory::{Heap, Words, fingerprint};
use crate::script::{Mishap, Noise, SCRIPT};
use crate::{Error, Result, image};

/// A kernel may have more dynamic shared memory only if it asks for it.
const USUAL_SHARED_BYTES: u32 = 48 << 10;
const LEAST_KERNEL_SECONDS: f64 = 2e-6;
const MANY_BLOCKS: u64 = 4096;
const MAX_REMEMBERED_WORDS: usize = 1 << 27;

#[derive(Default)]
pub struct Gpu {
    is_initialised: bool,
    has_context: bool,
    /// Held as long as the context, in exclusive-process mode.
    _lock: Option<File>,
    /// After a kernel's fault, every call gives its error.
    fault: Option<Error>,
    pub heap: Heap,
    pub clock: Clock,
    /// By the fingerprints of their images.
    images: HashMap<u64, Arc<Image>>,
    /// A handle is one more than an index. The worker loads its module for every run.
    modules: Vec<Loaded>,
    functions: Vec<Function>,
    /// By the fingerprint of a launch and of its buffers.
    remembered: HashMap<u64, Effect>,
    scripted_launches: usize,
    is_in_burst: bool,
    is_burst_over: bool,
}

struct Image {
    module: Module,
    kernels: Mutex<HashMap<String, Arc<Kernel>>>,
    /// Whether the script's words about kernels apply to it.
    is_scripted: bool,
    /// A launch may then change more than the buffers that it is given.
    has_global_variables: bool,
}

struct Loaded {
    image: Arc<Image>,
    instance: Instance,
    /// Of the image, and of what has been copied to its variables.
    fingerprint: u64,
}

struct Function {
    module: usize,
    kernel: Arc<Kernel>,
    max_shared_bytes: u32,
}

/// What a launch did.
#[derive(Clone)]
struct Effect {
    /// The new contents of each of its buffers that changed.
    contents: Vec<Option<Words>>,
    fuel: Fuel,
}

/// A launch, with a copy of its arguments.
#[derive(Clone)]
pub struct Work {
    pub function: usize,
    pub launch: Launch,
}

pub fn gpu() -> MutexGuard<'static, Gpu> {
    static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(Mutex::default);
    GPU.lock().unwrap()
}

impl Gpu {
    /// It opens what public reports of confined drivers say that it does (NVIDIA/OpenShell issues
    /// 710 and 1696), but for the devices, which this machine lacks.
    pub fn initialise(&mut self) -> Result<()> {
        if SCRIPT.is_broken {
            std::process::abort();
        }
        let thread = rustix::fs::readlink("/proc/thread-self", []).map(|it| it.into_string());
        let can_name_thread = thread.is_ok_and(|thread| {
            let path = format!("/proc/{}/comm", thread.unwrap());
            OpenOptions::new().write(true).open(path).is_ok()
        });
        let memory_file = rustix::fs::memfd_create("cuda", rustix::fs::MemfdFlags::CLOEXEC);
        let is_refused = UnixDatagram::unbound().is_err()
            || memory_file.is_err()
            || (SCRIPT.cuda() >= 12_080 && !can_name_thread);
        if is_refused {
            return Err(Error::OperatingSystem);
        }
        self.is_initialised = true;
        Ok(())
    }

    pub fn require_initialised(&self) -> Result<()> {
        if self.is_initialised { Ok(()) } else { Err(Error::NotInitialised) }
    }

    pub fn create_context(&mut self) -> Result<()> {
        self.require_initialised()?;
        if let Some(path) = SCRIPT.exclusive_lock.as_ref().filter(|_| !self.has_context) {
            let lock = File::open(path).unwrap();
            lock.try_lock().map_err(|_| Error::DeviceUnavailable)?;
            self._lock = Some(lock);
        }
        self.has_context = true;
        Ok(())
    }

    pub fn has_context(&self) -> bool {
        self.has_context
    }

    pub fn require_context(&self) -> Result<()> {
        self.require_initialised()?;
        if !self.has_context {
            return Err(Error::InvalidContext);
        }
        self.fault.map_or(Ok(()), Err)
    }

    pub fn load(&mut self, bytes: &[u8]) -> Result<usize> {
        let fingerprint = fingerprint(bytes);
        if let Entry::Vacant(entry) = self.images.entry(fingerprint) {
            let ptx = image::accept(bytes)?;
            let holds = |text: &String| bytes.windows(text.len()).any(|it| it == text.as_bytes());
            let is_global =
                |line: &str| line.trim_start_matches(".visible ").starts_with(".global ");
            let image = Image {
                module: Module::parse(&ptx, |_| None).map_err(|_| Error::InvalidPtx)?,
                kernels: Mutex::default(),
                is_scripted: SCRIPT.only.as_ref().is_none_or(holds),
                has_global_variables: ptx.lines().any(is_global),
            };
            entry.insert(Arc::new(image));
        }
        let image = self.images[&fingerprint].clone();
        let instance = image.module.instantiate(&mut self.heap.memory);
        self.modules.push(Loaded { image, instance, fingerprint });
        Ok(self.modules.len())
    }

    pub fn function(&mut self, module: usize, name: &str) -> Result<usize> {
        let image = &self.modules[module - 1].image;
        let mut kernels = image.kernels.lock().unwrap();
        if !kernels.contains_key(name) {
            let kernel = image.module.kernel(name).map_err(|_| Error::NotFound)?;
            kernels.insert(name.into(), Arc::new(kernel));
        }
        let kernel = kernels[name].clone();
        self.functions.push(Function { module, kernel, max_shared_bytes: USUAL_SHARED_BYTES });
        Ok(self.functions.len())
    }

    /// Its address and its size.
    pub fn variable(&self, module: usize, name: &str) -> Result<(u64, usize)> {
        let Loaded { image, instance, .. } = &self.modules[module - 1];
        let address =
            image.module.variable(instance, name).filter(|_| image.module.has_variable(name));
        let address = address.ok_or(Error::NotFound)?;
        Ok((address.0, self.heap.memory.buffer(address).unwrap().bytes))
    }

    pub fn upload(&mut self, to: u64, bytes: &[u8]) -> Result<()> {
        // The worker fills a module's variables just after loading it.
        if let (None, Some(loaded)) = (self.heap.base(to), self.modules.last_mut()) {
            loaded.fingerprint = fingerprint((loaded.fingerprint, bytes));
        }
        self.heap.write(to, bytes)
    }

    pub fn allow_shared_bytes(&mut self, function: usize, bytes: u32) -> Result<()> {
        if bytes > SCRIPT.card().max_shared_bytes() {
            return Err(Error::InvalidValue);
        }
        self.functions[function - 1].max_shared_bytes = bytes;
        Ok(())
    }

    /// `arguments` points to a pointer to each.
    pub unsafe fn prepare(
        &self,
        function: usize,
        shape: Shape,
        arguments: *const *const u8,
        cooperative: bool,
    ) -> Result<Work> {
        let Function { kernel, max_shared_bytes, .. } = &self.functions[function - 1];
        let is_possible = shape.blocks() > 0
            && (1..=1024).contains(&shape.threads_per_block())
            && shape.shared_bytes <= *max_shared_bytes;
        if !is_possible {
            return Err(Error::InvalidValue);
        }
        let read =
            |(index, bytes)| unsafe { std::slice::from_raw_parts(*arguments.add(index), bytes) };
        let arguments: Vec<_> = kernel.param_sizes().enumerate().map(read).collect();
        let mark = TensorMap::MARK.to_le_bytes();
        if arguments.iter().any(|bytes| bytes.chunks(mark.len()).any(|chunk| chunk == mark)) {
            return Err(Error::InvalidValue);
        }
        let params = kernel.pack_params(&arguments).unwrap();
        Ok(Work { function, launch: Launch { shape, params, cooperative } })
    }

    /// A launch returns before its kernel has run, so only a later call reports a fault.
    pub fn launch(&mut self, work: &Work, stream: usize) {
        let Function { module, kernel, .. } = &self.functions[work.function - 1];
        let name = kernel.name().to_owned();
        if let Some(path) = &SCRIPT.log {
            let log = OpenOptions::new().append(true).create(true).open(path);
            writeln!(log.unwrap(), "{name}").unwrap();
        }
        let is_scripted =
            self.modules[module - 1].image.is_scripted && !name.starts_with("warpcamp");
        let seconds = match self.seconds_if_skipped(&name, work) {
            Some(seconds) => Ok(seconds),
            None if is_scripted => self.run_scripted(work),
            None => {
                self.is_burst_over = self.is_in_burst;
                self.run(work)
            }
        };
        match seconds {
            Ok(seconds) => self.clock.queue(stream, Engine::Kernels, seconds),
            Err(error) => self.fault = Some(error),
        }
    }

    /// The worker's own large kernels would take minutes to emulate, and nothing reads their results.
    fn seconds_if_skipped(&self, name: &str, work: &Work) -> Option<f64> {
        let card = SCRIPT.card();
        let Launch { shape, params, .. } = &work.launch;
        let warps = (shape.blocks() * shape.warps_per_block()) as f64;
        let cycles_per_instruction = match name {
            "warpcamp_evict" => {
                return Some(card.seconds_to_move(2 * (card.l2_mib << 20) as usize));
            }
            "fp32_pipe" | "dp4a_pipe" => 0.5,
            "tensor_pipe" => 4.0,
            _ => return None,
        };
        let rounds = f64::from(bytemuck::pod_read_unaligned::<i32>(&params[..4]));
        let cycles = warps * rounds * 512.0 * cycles_per_instruction / f64::from(card.sms);
        Some(cycles / card.cycles_per_second())
    }

    fn run_scripted(&mut self, work: &Work) -> Result<f64> {
        let spin = if work.launch.shape.blocks() > MANY_BLOCKS { SCRIPT.spin_seconds } else { 0.0 };
        let start = Instant::now();
        while start.elapsed().as_secs_f64() < spin {
            std::hint::spin_loop();
        }
        match SCRIPT.next_mishap() {
            Some(Mishap::Hang) => std::thread::sleep(Duration::MAX),
            Some(Mishap::Crash) => std::process::abort(),
            Some(Mishap::Fault) => return Err(Error::IllegalAddress),
            Some(Mishap::Watchdog) => return Err(Error::LaunchTimeout),
            Some(Mishap::Idle) => return Ok(LEAST_KERNEL_SECONDS),
            Some(Mishap::Scribble) => self.heap.write(self.buffers_of(work)[0], &[0; 4])?,
            None => {}
        }

        let modelled = self.run(work)?;
        let mut seconds = SCRIPT.fixed_seconds.unwrap_or(modelled) * SCRIPT.slowness.unwrap_or(1.0);
        self.scripted_launches += 1;
        let random = fingerprint(self.scripted_launches) as f64 / u64::MAX as f64;
        match SCRIPT.noise {
            Some(Noise::Jitter) => seconds += 2e-6 * random,
            Some(Noise::Threefold) => seconds *= 1.0 + 2.0 * random,
            None => {}
        }
        if SCRIPT.has_burst && !self.is_burst_over && work.launch.shape.blocks() > MANY_BLOCKS {
            self.is_in_burst = true;
            seconds *= 1.5;
        }
        Ok(seconds + spin)
    }

    /// The addresses among its arguments.
    fn buffers_of(&self, work: &Work) -> Vec<u64> {
        let words = work.launch.params.chunks_exact(8).map(bytemuck::pod_read_unaligned::<u64>);
        words.filter(|&word| self.heap.base(word).is_some()).collect()
    }

    /// Gives its time: that of its instructions, or of moving each of its buffers once.
    fn run(&mut self, work: &Work) -> Result<f64> {
        let addresses = self.buffers_of(work);
        let bases: Vec<_> = addresses.iter().filter_map(|&one| self.heap.base(one)).collect();
        let key = self.key(work, &bases);
        let effect = match key.and_then(|key| self.remembered.get(&key)) {
            Some(effect) => effect.clone(),
            None => self.emulate(work, &bases)?,
        };
        let origin = key.unwrap_or_else(|| fingerprint(Instant::now()));
        for (index, (&base, words)) in bases.iter().zip(&effect.contents).enumerate() {
            if let Some(words) = words {
                self.heap.set(base, words.clone(), fingerprint((origin, index)));
            }
        }

        let card = SCRIPT.card();
        let issuing = effect.fuel as f64 / f64::from(4 * card.sms) / card.cycles_per_second();
        let moving = card.seconds_to_move(bases.iter().map(|&base| self.heap.bytes(base)).sum());
        if let Some(key) = key {
            let kept = self.remembered.values().flat_map(|one| one.contents.iter().flatten());
            if kept.map(|words| words.len()).sum::<usize>() > MAX_REMEMBERED_WORDS {
                self.remembered.clear();
            }
            self.remembered.insert(key, effect);
        }
        Ok(LEAST_KERNEL_SECONDS + issuing.max(moving))
    }

    /// All that a launch's effect depends on, wherever its buffers are. `None` if we cannot tell.
    fn key(&self, work: &Work, bases: &[u64]) -> Option<u64> {
        let Function { module, kernel, .. } = &self.functions[work.function - 1];
        let loaded = &self.modules[module - 1];
        if loaded.image.has_global_variables || kernel.fetches_textures() {
            return None;
        }
        let describe = |bytes: &[u8]| {
            let word = bytes.try_into().map_or(0, u64::from_le_bytes);
            let Some(base) = self.heap.base(word) else { return fingerprint(bytes) };
            let alias = bases.iter().position(|&other| other == base);
            fingerprint((self.heap.fingerprint(base), word - base, alias))
        };
        let Launch { shape, params, .. } = &work.launch;
        let arguments: Vec<_> = params.chunks(8).map(describe).collect();
        let shape = (shape.grid, shape.block, shape.shared_bytes);
        Some(fingerprint((loaded.fingerprint, kernel.name(), shape, arguments)))
    }

    fn emulate(&mut self, work: &Work, bases: &[u64]) -> Result<Effect> {
        let before: Vec<_> = bases.iter().map(|&base| self.heap.snapshot(base)).collect();
        let Function { module, kernel, .. } = &self.functions[work.function - 1];
        let card = SCRIPT.card();
        let options = Options {
            budget: Budget { per_block: Fuel::MAX / 2, total: Fuel::MAX / 2 },
            sms: card.sms,
            blocks_per_sm: if work.launch.cooperative { card.blocks_per_sm } else { 2 },
            ..Options::default()
        };
        let instance = &self.modules[module - 1].instance;
        let run = instance.launch(&mut self.heap.memory, kernel, &work.launch, &options);
        if run.ending != Ending::Finished {
            return Err(Error::IllegalAddress);
        }
        let changed = |(&base, before): (&u64, Words)| {
            Some(self.heap.snapshot(base)).filter(|after| !Arc::ptr_eq(after, &before))
        };
        Ok(Effect { contents: bases.iter().zip(before).map(changed).collect(), fuel: run.fuel })
    }
}
