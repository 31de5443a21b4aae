//! The math libraries' routines. They are computed natively, and their times are estimates.
//!
//! A [`Routine`] reaches memory only through [`Operands`], which checks each array and notes what
//! was used. So it is ordered, captured and sanitized like a kernel.

mod array;
pub mod blas;
mod cost;
pub mod dnn;
pub mod fft;
pub mod multiply;
mod operands;
mod repeats;
pub mod sparse;

use std::any::Any;
use std::sync::Arc;

use warpcamp_diagnostics::{Finding, Kind, Severity};
use warpcamp_emulator::Touch;

pub use self::array::{Array, Axis, DataType, Number, Scalar};
pub use self::cost::{Cost, Product};
use self::operands::Hazard;
pub use self::operands::{Fault, Operands};
pub use self::repeats::RecentRoutines;
use super::{Effect, Work, remote, unwritten};
use crate::api::without_version;
use crate::figures::{Nanos, micros};
use crate::findings::{AtCall, Site};
use crate::handles::StreamHandle;
use crate::session::{Session, Setup};
use crate::settings::Checks;
use crate::state::clock::Timestamp;
use crate::state::engine::WHOLE;
use crate::state::streams::Placement;
use crate::status::{CallResult, Status};
use crate::timeline::{RemoteMemory, Track};

/// Equal routines give the same results from the same memory.
pub trait Routine: PartialEq + Send + Sync + 'static {
    /// What to look at when an array is not where the call says.
    const HELP: &'static str;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault>;
}

/// A [`Routine`] of any type.
trait AnyRoutine: Any + Send + Sync {
    fn help(&self) -> &'static str;
    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault>;
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<R: Routine> AnyRoutine for R {
    fn help(&self) -> &'static str {
        R::HELP
    }

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        Routine::run(self, operands, setup)
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

#[derive(Clone)]
pub struct QueuedRoutine {
    /// Of the function that queued it.
    name: &'static str,
    routine: Arc<dyn AnyRoutine>,
}

/// What a routine used, and what that cost.
#[derive(Clone)]
struct Finished {
    cost: Cost,
    touches: Vec<Touch>,
    reads_fp16: bool,
}

/// Queues the work of the call that is being answered, as [`super::submit`] does.
pub fn submit(
    session: &mut Session,
    stream: StreamHandle,
    routine: impl Routine,
) -> CallResult<Option<Timestamp>> {
    let name = without_version(session.caller.traits.title);
    let queued = QueuedRoutine { name, routine: Arc::new(routine) };
    super::submit(session, stream, Work::Routine(queued))
}

pub(super) fn run(
    session: &mut Session,
    queued: &QueuedRoutine,
    placement: Placement,
    site: Site,
) -> CallResult<Effect> {
    let setup = session.setup.clone();
    let figures = &setup.figures;
    let launch =
        micros(if placement.is_in_graph { figures.graph_node_us } else { setup.gpu.launch_us });
    let effect = |nanos, touches| Effect {
        routine: Some(queued.name),
        is_estimate: true,
        ..Effect::new(queued.name, Track::Kernels, nanos, touches)
    };
    let Finished { cost, touches, reads_fp16 } =
        match compute(session, queued, placement.device, site)? {
            Ok(finished) => finished,
            Err(status) => return Ok(Effect { fault: Some(status), ..effect(launch, Vec::new()) }),
        };
    if let Some(advice) = cost.advice {
        let message = format!("{}: {}", queued.name, advice.message);
        session.recorder.findings.add(Finding { message, ..advice }.at_call(site, ""));
    }

    let computing = launch + cost.nanos;
    let links = remote::link_times(session, &touches, placement.device);
    let nanos = computing.max(links.streaming) + links.migrating;
    let link_share = (links.streaming + links.migrating) as f64 / nanos.max(1) as f64;
    let share = (f64::from(WHOLE) * cost.share.max(link_share)).ceil() as u32;
    let nanos = (nanos as f64 * setup.settings.kernel_time_scale.unwrap_or(1.0)).round() as Nanos;
    Ok(Effect {
        share: share.clamp(1, WHOLE),
        reads_fp16,
        remote: RemoteMemory { streaming: links.streaming.saturating_sub(computing), ..links },
        ..effect(nanos, touches)
    })
}

/// Changes the memory, and reports what is wrong. The inner error is the one that the GPU is left with.
fn compute(
    session: &mut Session,
    queued: &QueuedRoutine,
    device: usize,
    site: Site,
) -> CallResult<Result<Finished, Status>> {
    let setup = session.setup.clone();
    // The sanitizer and the grader follow more of a routine than the bytes that it leaves.
    let may_skip = setup.settings.checks != Checks::All && !setup.settings.is_graded;
    if may_skip && let Some(finished) = session.routines.find(queued, device, &session.memory.heap)
    {
        return Ok(Ok(finished));
    }

    let mut operands = Operands::new(&mut session.memory, session.recorder.ledger.as_mut(), site);
    let result = queued.routine.run(&mut operands, &setup);
    let reads_fp16 = operands.has_read(DataType::F16);
    let (touches, hazards) = operands.finish();
    let cost = match result {
        Ok(cost) => cost,
        Err(Fault::Call(error)) => return Err(error),
        Err(Fault::Misuse(misuse)) => {
            let (kind, status) = misuse.consequence();
            let finding = Finding::error(kind, format!("{} {misuse}", queued.name));
            session.recorder.findings.add(finding.help(queued.routine.help()).at_call(site, ""));
            return Ok(Err(status));
        }
    };
    if let Some(finding) = touches.iter().find_map(|it| remote::foreign_access(session, it, device))
    {
        session.recorder.findings.add(finding.at_call(site, ""));
        return Ok(Err(Status::IllegalAddress));
    }
    for hazard in hazards {
        report(session, queued.name, hazard, site);
    }
    let finished = Finished { cost, touches, reads_fp16 };
    if may_skip {
        session.routines.add(queued, device, &finished, &session.memory.heap);
    }
    Ok(Ok(finished))
}

fn report(session: &mut Session, routine: &str, hazard: Hazard, site: Site) {
    let finding = match hazard {
        Hazard::Unwritten { address, is_benchmark } => {
            let is_excused = is_benchmark && !session.setup.settings.is_graded;
            let severity = if is_excused { Severity::Advice } else { Severity::Error };
            return unwritten::report(session, severity, routine, address, site);
        }
        Hazard::Overlap { input, output } => {
            Finding::error(Kind::Race, format!("{routine} writes {output} over {input}"))
                .help("on a GPU, some blocks write before others have read: give it another buffer")
        }
        Hazard::Unsorted { array } => {
            Finding::error(Kind::Api, format!("{routine} needs {array} in ascending order"))
                .help("sort the nonzeros by their rows: the library takes that for granted")
        }
        Hazard::WrittenTwice { output } => {
            Finding::error(Kind::Race, format!("{routine} writes parts of {output} more than once"))
                .help("on a GPU, the members of a batch run at the same time: check its stride")
        }
    };
    session.recorder.findings.add(finding.at_call(site, ""));
}
