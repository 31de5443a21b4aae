//! Notices saves by polling. A file system's events miss saves made from Windows under WSL, on
//! network drives and in containers' mounts; polling by name also sees an editor that renames.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use warpcamp_exercise::Exercise;

use super::Session;
use crate::files;

const INTERVAL: Duration = Duration::from_millis(100);
/// A save must stand still for this long, so that half of one is not checked.
const SETTLING: Duration = Duration::from_millis(40);
/// How many times that an editor has to put a file back, after moving it away.
const PATIENCE: usize = 25;
/// Besides the current exercise, in each round. A slow file system could not bear them all.
const OTHERS: usize = 6;

pub struct Saves {
    current: watch::Sender<&'static str>,
    saved: mpsc::UnboundedReceiver<&'static Exercise>,
}

struct Watched {
    exercise: &'static Exercise,
    /// Those that may hold its answer.
    files: Vec<PathBuf>,
    stamp: u64,
}

impl Saves {
    pub fn new(session: &Session) -> Self {
        let watch = |exercise: &'static Exercise| {
            let names = [exercise.file_name()].into_iter().chain(exercise.python_file_name());
            let files = names.map(|name| session.workspace.folder(exercise).join(name)).collect();
            let mut watched = Watched { exercise, files, stamp: 0 };
            watched.has_changed();
            watched
        };
        let mut all: Vec<_> = session.course.exercises().map(watch).collect();
        let (current, name) = watch::channel(session.exercise.name);
        let (sender, saved) = mpsc::unbounded_channel();
        thread::spawn(move || {
            for round in (0..).take_while(|_| !sender.is_closed()) {
                thread::sleep(INTERVAL);
                let current = *name.borrow();
                if let Some(exercise) = poll(&mut all, current, round) {
                    let _ = sender.send(exercise);
                }
            }
        });
        Self { current, saved }
    }

    pub fn focus(&self, exercise: &Exercise) {
        self.current.send_replace(exercise.name);
    }

    pub async fn next(&mut self) -> Option<&'static Exercise> {
        self.saved.recv().await
    }
}

fn poll(all: &mut [Watched], current: &str, round: usize) -> Option<&'static Exercise> {
    let rounds = all.len().div_ceil(OTHERS);
    let first = all.iter_mut().enumerate().find_map(|(index, watched)| {
        let is_due = watched.exercise.name == current || index / OTHERS == round % rounds;
        (is_due && watched.has_settled_on_a_change()).then_some(watched.exercise)
    })?;
    if first.name == current {
        return Some(first);
    }
    // A save in another exercise takes the learner there. Many at once are git's or an update's.
    let more = all.iter_mut().filter_map(|it| it.has_changed().then_some(it.exercise));
    match more.collect::<Vec<_>>().as_slice() {
        [] => Some(first),
        more => more.iter().copied().find(|exercise| exercise.name == current),
    }
}

impl Watched {
    fn has_settled_on_a_change(&mut self) -> bool {
        if !self.has_changed() {
            return false;
        }
        for _ in 0..PATIENCE {
            thread::sleep(SETTLING);
            if !self.has_changed() && self.files.iter().any(|file| file.exists()) {
                break;
            }
        }
        true
    }

    /// By content as well as by time, which some file systems keep only to two seconds.
    fn has_changed(&mut self) -> bool {
        let mut hasher = DefaultHasher::new();
        for path in self.headers().iter().chain(&self.files) {
            let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
            (path, modified, files::read(path).ok()).hash(&mut hasher);
        }
        std::mem::replace(&mut self.stamp, hasher.finish()) != self.stamp
    }

    fn headers(&self) -> Vec<PathBuf> {
        let entries = self.files[0].parent().and_then(|folder| folder.read_dir().ok());
        let mut headers: Vec<_> = (entries.into_iter().flatten().flatten())
            .map(|entry| entry.path())
            .filter(|path| {
                path.extension().is_some_and(|it| it == "cuh" || it == "h" || it == "hpp")
            })
            .filter(|path| path.is_file())
            .collect();
        headers.sort();
        headers
    }
}
