//! Starts a worker for each check that is asked for, and ends the one before.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use warpcamp_exercise::{Exercise, Submission};
use warpcamp_process::{Child, CommandSetup, ScratchFolder, Worker};
use warpcamp_workspace::Workspace;

use super::saves::Saves;
use super::worker::{self, Reply, Request};
use super::{Checked, News, Session};
use crate::progress::Update;

pub struct Checks {
    pub program: PathBuf,
    saves: Saves,
    running: Option<Running>,
    /// It waits only while the running one installs the compiler.
    waiting: Option<Waiting>,
}

pub(crate) struct Waiting {
    root: PathBuf,
    file: PathBuf,
    request: Request,
}

/// One check, in its worker. Dropping it ends the worker.
pub(crate) struct Running {
    /// `None` once it has been ended.
    child: Option<Child>,
    replies: UnboundedReceiver<Reply>,
    file: PathBuf,
    pub is_installing: bool,
    /// A killed worker cannot remove its temporary files, so it makes them in here.
    _scratch: ScratchFolder,
}

impl Checks {
    pub fn new(session: &Session) -> Result<Self> {
        let program = std::env::current_exe().context("cannot find warpcamp's own program")?;
        Ok(Self { program, saves: Saves::new(session), running: None, waiting: None })
    }

    /// Takes on the check that the session wants, if it wants one.
    pub fn serve(&mut self, session: &mut Session) {
        if std::mem::take(&mut session.wants_check) {
            self.saves.focus(session.exercise);
            self.waiting =
                Some(Waiting::new(&session.workspace, session.exercise, &session.device));
        }
    }

    /// It may be dropped at any `await` and called again, with nothing lost.
    pub async fn next(&mut self) -> News {
        let is_installing = self.running.as_ref().is_some_and(|running| running.is_installing);
        if let Some(waiting) = self.waiting.take_if(|_| !is_installing) {
            self.running = None;
            match Running::start(&self.program, waiting) {
                Ok(running) => self.running = Some(running),
                Err(error) => return News::Failed(format!("cannot start a check: {error}")),
            }
        }
        let news = tokio::select! {
            biased;
            Some(exercise) = self.saves.next() => return News::Saved(exercise),
            Some(news) = async { Some(self.running.as_mut()?.next().await) } => news,
            else => News::Failed("saves are no longer noticed; start warpcamp again".into()),
        };
        if matches!(news, News::Checked(_) | News::Failed(_)) {
            self.running = None;
            if self.waiting.is_some() {
                return News::Doing("starting".into());
            }
        }
        news
    }
}

impl Waiting {
    /// `device` is as `--device` names it.
    pub fn new(workspace: &Workspace, exercise: &Exercise, device: &str) -> Self {
        Self {
            root: workspace.root().into(),
            file: workspace.file(exercise),
            request: Request { exercise: exercise.name.into(), device: device.into() },
        }
    }
}

impl Running {
    pub fn start(program: &Path, Waiting { root, file, request }: Waiting) -> io::Result<Self> {
        let scratch = ScratchFolder::new()?;
        let mut command = Command::new(program);
        command.arg(worker::ARGUMENT).current_dir(root).env("TMPDIR", scratch.path());
        command.stderr(Stdio::null()).new_session();
        let (child, channel) = Worker::<Request, Reply>::spawn(command)?.split();

        let (sender, replies) = mpsc::unbounded_channel();
        // It ends when the worker does, and then `next` says how.
        std::thread::Builder::new().spawn(move || {
            if channel.send(&request).is_err() {
                return;
            }
            while let Ok(reply) = channel.receive() {
                // Nobody listens once a newer check has started.
                let _ = sender.send(reply);
            }
        })?;
        Ok(Self { child: Some(child), replies, file, is_installing: false, _scratch: scratch })
    }

    pub async fn next(&mut self) -> News {
        let Some(reply) = self.replies.recv().await else { return self.without_verdict() };
        self.is_installing = matches!(reply, Reply::Update(Update::Installing(_)));
        match reply {
            Reply::Update(Update::Note(note)) => News::Note(note),
            Reply::Update(Update::Doing(doing) | Update::Installing(doing)) => News::Doing(doing),
            Reply::Failed(reason) => News::Failed(reason),
            Reply::Checked { report, source, roof, saved } => {
                let submission = Submission {
                    name: self.file.file_name().unwrap_or_default().to_string_lossy().into(),
                    bytes: source,
                    folder: self.file.parent().map(PathBuf::from),
                    defines: Vec::new(),
                };
                News::Checked(Box::new(Checked { report: *report, submission, roof, saved }))
            }
        }
    }

    fn without_verdict(&mut self) -> News {
        let child = self.child.take().expect("a check that has failed is dropped");
        let status = match child.finish() {
            Ok(exit) => exit.status.to_string(),
            Err(error) => error.to_string(),
        };
        News::Failed(format!(
            "the check ended with no verdict ({status}), which says nothing about your work. \
             `warpcamp check` shows more"
        ))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // To wait for it here could hold up a key.
        if let Some(child) = self.child.take() {
            child.finish_in_background();
        }
    }
}
