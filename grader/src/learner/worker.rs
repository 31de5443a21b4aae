//! One check of a workspace's file, in a process of its own.

use std::sync::OnceLock;

use anyhow::Result;
use rustix::process::{Signal, getpid, kill_process};
use serde::{Deserialize, Serialize};
use warpcamp_exercise::{Attempt, Report};
use warpcamp_process::{Channel, Message, ScratchFolder};

use super::Roof;
use crate::devices::LazyDevices;
use crate::progress::{Progress, Update};
use crate::{course, files, here};

pub const ARGUMENT: &str = "check-worker";

/// A static, since the panic hook and the progress listener send too.
static PARENT: OnceLock<Channel<Reply, Request>> = OnceLock::new();

/// For the workspace in which the worker starts.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub exercise: String,
    /// As `--device` names it.
    pub device: String,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Update(Update),
    Checked { report: Box<Report>, source: Vec<u8>, roof: Option<Roof>, saved: Option<String> },
    Failed(String),
}

impl Message for Request {}
impl Message for Reply {}

pub fn serve() -> Result<()> {
    let channel = Channel::to_parent()?;
    let parent = PARENT.get_or_init(|| channel);
    let watcher = std::thread::spawn(|| exit_with_parent(parent));
    std::panic::set_hook(Box::new(|panic| {
        send(Reply::Failed(format!("a fault in warpcamp, not in your work: {panic}")));
    }));
    let reply = parent.receive().map_err(Into::into).and_then(|request| check(&request));
    send(reply.unwrap_or_else(|error| Reply::Failed(format!("{error:#}"))));
    // The parent ends us. If it has died, there is still the tidying to finish.
    let _ = watcher.join();
    Ok(())
}

fn send(reply: Reply) {
    if let Some(parent) = PARENT.get() {
        // If nobody reads it, `exit_with_parent` is already at work.
        let _ = parent.send(&reply);
    }
}

fn check(request: &Request) -> Result<Reply> {
    let progress = Progress::sent_to(|update| send(Reply::Update(update)));
    let exercise = course::find(&request.exercise)?;
    let workspace = here::required(&progress)?;
    let file = here::file(&workspace, exercise)?;
    let submission = files::submission(&file)?;
    let machine = LazyDevices::new(&here::device(&workspace, &request.device)?, &progress);
    let mut report = exercise.check(&Attempt {
        submission: &submission,
        seed: workspace.seed(),
        machine: &machine,
        progress: &|stage| progress.stage(exercise.name, stage),
    })?;

    // The verdict stands even if the disk is full.
    if let Err(error) = workspace.record_check(exercise, &submission.bytes, &report) {
        progress.note(&format!("This attempt is not recorded: {error}."));
    }
    if let Err(error) = report.add_machine_code() {
        progress.note(&format!("There is no machine code to show: {error}."));
    }
    let folder = workspace.relative(&files::folder_for_attachments(&file, &report));
    let saved = files::save_attachments(&report, &folder);
    let gpu =
        report.performance.as_ref().and_then(|_| Some(machine.devices().ok()?.emulator.gpu()));
    Ok(Reply::Checked {
        roof: gpu.map(|gpu| Roof {
            bytes_per_second: gpu.copy_gbs * 1e9,
            flops_per_second: gpu.cublas_fp32_tflops * 1e12,
        }),
        saved: saved.unwrap_or_else(|error| Some(format!("{error:#}"))),
        report: Box::new(report),
        source: submission.bytes,
    })
}

const TIDYING_ATTEMPTS: usize = 10;

/// The channel closes only if the parent has died with no chance to end us.
fn exit_with_parent(parent: &Channel<Reply, Request>) {
    let _ = parent.wait_until_closed();
    let scratch = std::env::temp_dir();
    // The check's thread still runs, and may start a tool or write a file during the removal.
    for _ in 0..TIDYING_ATTEMPTS {
        warpcamp_process::kill_rest_of_session();
        if !ScratchFolder::is_one(&scratch) || std::fs::remove_dir_all(&scratch).is_ok() {
            break;
        }
    }
    let _ = kill_process(getpid(), Signal::KILL);
}
