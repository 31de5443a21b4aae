//! The child process that holds the driver.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use warpcamp_model::{Seconds, Shape};
use warpcamp_process::Channel;

use super::driver::{self, Allocation, Event, Module, Result};
use super::monitor::Monitor;
use super::protocol::{Measured, Refusal, Reply, Request};
use super::{Attributes, ceiling};
use crate::{Arg, Argument, Job, Role};

/// Long enough for an idle card's clocks to rise.
const WARM_UP: Duration = Duration::from_millis(200);
const MAX_REPEATS: usize = 25;
/// Repeats end at the first of these: so many, once they have taken so long.
const ENOUGH: [(usize, Duration); 2] =
    [(5, Duration::from_millis(500)), (2, Duration::from_secs(2))];
const EVICTION_THREADS: u32 = 256;

pub struct Bench<'a> {
    pub attributes: Attributes,
    monitor: Option<Monitor>,
    /// How busy the card was before we used it.
    others_percent: Option<u32>,
    /// Tells the parent, which limits the time of each run.
    announce: &'a dyn Fn(Reply),
}

/// A job whose buffers are on the card.
pub struct Resident<'a> {
    cubin: &'a [u8],
    job: &'a Job,
    memory: Vec<Allocation>,
}

/// Answers requests on the socket that is standard input, until it closes.
pub fn serve() -> io::Result<()> {
    let parent = Arc::new(Channel::<Reply, Request>::to_parent()?);
    // A hung kernel would otherwise keep the card after the grader had been killed.
    let watched = parent.clone();
    std::thread::spawn(move || {
        let _ = watched.wait_until_closed();
        std::process::exit(1);
    });
    // If the parent has gone, that thread ends us.
    let announce = |reply| drop(parent.send(&reply));
    let mut bench = None;
    while let Ok(request) = parent.receive() {
        let reply = match (request, &bench) {
            (Request::Open(ordinal), _) => Bench::open(ordinal, &announce)
                .map(|opened| Reply::Opened(bench.insert(opened).attributes.clone())),
            (Request::Run { cubin, job, evictor }, Some(bench)) => {
                bench.run(&cubin, &job, evictor.as_deref())
            }
            (Request::Ceiling { bound, pipes, evictor }, Some(bench)) => {
                ceiling::measure(bench, bound, &pipes, &evictor)
            }
            (_, None) => break,
        };
        parent.send(&reply.unwrap_or_else(Reply::Refused)).map_err(io::Error::other)?;
    }
    Ok(())
}

impl<'a> Bench<'a> {
    fn open(ordinal: u32, announce: &'a dyn Fn(Reply)) -> Result<Self> {
        let device = driver::Device::find(ordinal)?;
        let attributes = device.attributes()?;
        let monitor = device.bus_id().and_then(Monitor::open);
        let others_percent = monitor.as_ref().and_then(Monitor::lasting_load);
        device.make_current()?;
        Ok(Self { attributes, monitor, others_percent, announce })
    }

    fn run(&self, cubin: &[u8], job: &Job, evictor: Option<&[u8]>) -> Result<Reply> {
        let resident = Resident::new(cubin, job)?;
        let once = |evict: &dyn Fn() -> Result<()>| {
            resident.reset(true)?;
            resident.launch(evict)
        };
        let measured = match evictor {
            Some(evictor) => self.repeat(evictor, once)?,
            None => {
                let times = self.announced(|| once(&|| Ok(())))?;
                Measured { repeats: vec![times], ..Measured::default() }
            }
        };
        Ok(Reply::Ran(measured, resident.outputs()?))
    }

    fn announced<T>(&self, run: impl FnOnce() -> T) -> T {
        (self.announce)(Reply::RunBegins);
        let result = run();
        (self.announce)(Reply::RunEnded);
        result
    }

    /// Warms up, and then times `once`, which calls its argument to empty the L2.
    pub fn repeat(
        &self,
        evictor: &[u8],
        once: impl Fn(&dyn Fn() -> Result<()>) -> Result<Vec<Seconds>>,
    ) -> Result<Measured> {
        // Twice the L2, in fours of words.
        let quads = (self.attributes.l2_bytes / 8).max(1);
        let zeros = Allocation::new(4 * quads as usize)?;
        zeros.fill(0)?;
        let module = Module::load(evictor)?;
        let shape = Shape::linear(quads.div_ceil(EVICTION_THREADS), EVICTION_THREADS);
        let function = module.function("warpcamp_evict", shape)?;
        let arguments = [Arg::Int(quads as i32), Arg::Buffer(0)]
            .map(|arg| Argument::from(arg).resolved(|_| zeros.address));
        let evict = || function.launch(&mut arguments.clone(), false);
        let run = || self.announced(|| once(&evict));

        let start = Instant::now();
        run()?;
        while start.elapsed() < WARM_UP {
            run()?;
        }
        let start = Instant::now();
        let is_enough = |count| {
            count >= MAX_REPEATS
                || ENOUGH.iter().any(|&(least, time)| count >= least && start.elapsed() >= time)
        };
        let mut measured = Measured { others_percent: self.others_percent, ..Measured::default() };
        while !is_enough(measured.repeats.len()) {
            measured.repeats.push(run()?);
            measured.slowdowns.extend(self.monitor.as_ref().and_then(Monitor::slowdown));
        }
        measured.state = self.monitor.as_ref().and_then(Monitor::state);
        Ok(measured)
    }
}

impl<'a> Resident<'a> {
    pub fn new(cubin: &'a [u8], job: &'a Job) -> Result<Self> {
        let mut memory = Vec::new();
        for buffer in &job.buffers {
            let allocation = Allocation::new(buffer.words)?;
            if buffer.role == Role::Input {
                allocation.upload(&buffer.contents)?;
            }
            memory.push(allocation);
        }
        Ok(Self { cubin, job, memory })
    }

    /// Gives the buffers that a run changes what they start with. Outputs are poisoned only if
    /// `poisons`.
    pub fn reset(&self, poisons: bool) -> Result<()> {
        for (buffer, allocation) in self.job.buffers.iter().zip(&self.memory) {
            let is_wanted = poisons || !matches!(buffer.role, Role::Output | Role::List);
            if let Some(word) = buffer.role.filling().filter(|_| is_wanted) {
                allocation.fill(word)?;
            }
            if buffer.role == Role::InPlace {
                allocation.upload(&buffer.contents)?;
            }
        }
        Ok(())
    }

    /// Gives the time of each call. The module is loaded afresh, so that no run can live on what
    /// the one before it left.
    pub fn launch(&self, just_before: &dyn Fn() -> Result<()>) -> Result<Vec<Seconds>> {
        let Job { buffers, calls } = self.job;
        let module = Module::load(self.cubin)?;
        for buffer in buffers.iter().filter(|buffer| buffer.role == Role::Constant) {
            module.upload(&buffer.name, &buffer.contents)?;
        }
        // All is prepared first, so that the card does not wait for us between two events.
        let mut launches = Vec::new();
        for call in calls {
            let mut arguments = call.arguments(|index| self.memory[index].address);
            for argument in &mut arguments {
                super::tensor_maps::encode_within(argument)?;
            }
            launches.push((module.function(&call.kernel, call.shape)?, arguments));
        }
        let events = (0..=calls.len()).map(|_| Event::new()).collect::<Result<Vec<_>>>()?;

        just_before()?;
        events[0].record()?;
        for (index, (function, arguments)) in launches.iter_mut().enumerate() {
            function.launch(arguments, calls[index].is_cooperative)?;
            events[index + 1].record()?;
        }
        driver::synchronize()?;
        events.windows(2).map(|pair| pair[1].time_since(&pair[0])).collect()
    }

    /// Fails if an input has changed.
    fn outputs(&self) -> Result<Vec<Vec<u32>>> {
        for (buffer, allocation) in self.job.buffers.iter().zip(&self.memory) {
            if buffer.role == Role::Input && allocation.download()? != *buffer.contents {
                return Err(Refusal::InputModified(buffer.name.clone()));
            }
        }
        self.job.outputs().map(|(index, _)| self.memory[index].download()).collect()
    }
}
