//! A launch's profile, given what it finds in the L2.

use std::sync::Arc;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_emulator::Touch;
use warpcamp_launch::{Cached, Launch, Profile};
use warpcamp_model::Activity;

use crate::session::Session;
use crate::state::l2::distinct_bytes;
use crate::status::{CallError, CallResult};

/// One launch of a kernel keeps its activity, for the advice, in each class of times. A class ends
/// at this many times its start.
const CLASS_OF_TIMES: f64 = 1.05;

/// `known` is a profile of the same activity, which serves again if the L2 holds the same.
pub fn of_launch(
    session: &mut Session,
    launch: &Launch,
    device: usize,
    activity: &Activity,
    touches: &[Touch],
    known: Option<Arc<Profile>>,
) -> CallResult<Arc<Profile>> {
    let gpu = &session.setup.gpu;
    // The answer to a kernel exercise is timed with cold caches, and so are an autotuner's trials.
    let cached = if session.setup.settings.invocation.is_some() || session.timers.is_trial() {
        Cached::default()
    } else {
        session.devices[device].l2.look_up(touches, activity.total().l2_bytes(), gpu.l2_bytes())
    };
    if let Some(known) = known.filter(|known| known.cached == cached) {
        return Ok(known);
    }
    let mut profile = launch.profile_finding(gpu, activity, cached).map_err(|failure| {
        CallError::fatal(Finding::error(Kind::Unsupported, failure.to_string()))
    })?;
    profile.distinct_bytes = Some(distinct_bytes(touches));
    let class = profile.prediction.seconds.0.log(CLASS_OF_TIMES).floor() as i32;
    if !session.history.detailed.insert((launch.function.name.clone(), class)) {
        profile.activity = None;
    }
    Ok(Arc::new(profile))
}
