//! Teaching a class. Most tests set a tiny exercise of their own, whose checks are cheap.

mod author;
mod batch;
mod export;
mod gradescope;
mod hostile;
mod lms;
mod machine;
mod own_types;
mod pages;
mod programs;
mod room;
mod roster;
mod scenarios;
mod server;
mod slurm;
mod stored;
mod triton;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::program::{Outcome, run, warpcamp};

const SECRET: &str = "a phrase that no student may see";
/// It is refused before any compiler runs.
const BINARY: &str = "\0";

type Row = BTreeMap<String, String>;

/// An instructor's folder, with `assignment.toml` and their own exercise, `scale`.
struct Class(tempfile::TempDir);

/// A process of the test's own, which ends with it.
struct Running(Child);

impl Class {
    /// `settings` go before the assignment's tables, and `tables` after.
    fn new(settings: &str, tables: &str) -> Self {
        let class = Self(tempfile::tempdir().unwrap());
        assert_eq!(class.run("author new scale").status, 0);
        class.edit("scale/exercise.toml", "n = 16777216", "n = 131072");
        class.edit("scale/exercise.toml", "target = 0.8", "target = 0.1");
        let text = format!(
            "version = 1\nname = \"Lab 1\"\nseed = \"{SECRET}\"\nown = [\"scale\"]\n{settings}\n\
             [exercises]\nscale = 20\n{tables}\n"
        );
        class.write("assignment.toml", text);
        class
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    #[track_caller]
    fn edit(&self, name: &str, from: &str, to: &str) {
        self.write(name, replaced(&self.read(name), from, to));
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = warpcamp(arguments);
        command.current_dir(&self.0).env("XDG_CONFIG_HOME", self.path("config"));
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        run(&mut self.command(arguments))
    }

    fn grading(&self, more: &str) -> Command {
        self.command(format!("class grade in --out out --assignment assignment.toml {more}").trim())
    }

    #[track_caller]
    fn grade(&self, more: &str, status: i32) -> Outcome {
        let outcome = run(&mut self.grading(more));
        assert_eq!(outcome.status, status, "{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// By each row's first cell.
    fn table(&self, name: &str) -> BTreeMap<String, Row> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        let first = reader.headers().unwrap()[0].to_owned();
        reader
            .deserialize()
            .map(Result::unwrap)
            .map(|row: Row| (row[&first].clone(), row))
            .collect()
    }

    /// The points and the verdict, such as `20 passed`.
    #[track_caller]
    fn mark(&self, student: &str, exercise: &str) -> String {
        let row = &self.table("out/grades.csv")[student];
        format!("{} {}", row[exercise], row[&format!("{exercise} verdict")])
    }

    fn feedback(&self, student: &str) -> String {
        self.read(&format!("out/students/{student}/feedback.txt"))
    }

    fn right(&self) -> String {
        self.read("scale/reference.cu")
    }

    fn wrong(&self) -> String {
        replaced(&self.right(), "+ y[i]", "- y[i]")
    }

    fn slow(&self) -> String {
        replaced(&self.right(), "dim3(ceil_div(n, 256)), dim3(256)", "dim3(n), dim3(1)")
    }

    fn unsupported(&self) -> String {
        replaced(&self.right(), "y[i];", "tex1DLod<float>(n, 0, 0);")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn replaced(text: &str, from: &str, to: &str) -> String {
    assert_eq!(text.matches(from).count(), 1, "`{from}` in {text}");
    text.replace(from, to)
}

#[track_caller]
pub fn mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

/// Keeps the preprocessor busy for ever, in little memory.
fn endless_compilation() -> String {
    let step = |level: u32| format!("#define M{level} M{0} + M{0}\n", level - 1);
    format!("#define M0 1\n{}#if M60\n#endif\n", (1..=60).map(step).collect::<String>())
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn unzip(file: &Path, into: &Path) {
    zip::ZipArchive::new(fs::File::open(file).unwrap()).unwrap().extract(into).unwrap();
}

/// The text of every file under it.
fn all_text(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| all_text(&entry.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into(),
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(300), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Makes the kernel answer this command as one without Landlock does.
fn without_landlock(command: &mut Command) -> &mut Command {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    use std::os::unix::process::CommandExt;

    let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let (missing, machine) = (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(calls, SeccompAction::Allow, missing, machine.try_into().unwrap());
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    let apply =
        move || seccompiler::apply_filter(&filter).map_err(|_| std::io::Error::last_os_error());
    // SAFETY: applying a filter only makes system calls.
    unsafe { command.pre_exec(apply) }
}
