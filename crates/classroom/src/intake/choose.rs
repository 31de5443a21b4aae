//! Finds an exercise's file among a student's, however it is nested, cased or numbered.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use warpcamp_exercise::{Exercise, Language, scenario_named_in};
use warpcamp_text::decode;

use super::{Tree, fold};
use crate::assignment::is_starter;
use crate::sources::{Sources, split};

/// What Canvas and browsers add to a name that is taken: `matmul-2`, `matmul (2)`.
static COPY_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.+?)(?:-(\d{1,2})| ?\((\d{1,2})\))$").expect("the pattern is valid")
});
const SIDE_FOLDERS: [&str; 6] = ["backup", "backups", "old", "solution", "solutions", "starter"];

pub struct Handed {
    /// Among the student's files.
    pub path: String,
    pub sources: Sources,
    /// The one that it was written for, if that is known.
    pub scenario: Option<u64>,
    /// Other files that could be meant, and that differ from this one.
    pub rivals: Vec<String>,
}

/// How well a file's name fits, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Named,
    /// `matmul/kernel.cu`
    InNamedFolder,
    /// One exercise is set, and the file has its extension.
    Extension,
}

/// A file's name, folded. Notepad's `.txt` is passed over.
struct Name {
    whole_stem: String,
    /// Without the copy's number.
    stem: String,
    copy: u32,
    extension: String,
}

impl Name {
    fn of(path: &str) -> Self {
        let name = split(path).1.to_lowercase();
        let name = name.strip_suffix(".txt").filter(|name| name.contains('.')).unwrap_or(&name);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let parts = COPY_NUMBER.captures(stem);
        let number = parts.as_ref().and_then(|parts| parts.get(2).or(parts.get(3)));
        Self {
            whole_stem: fold(stem),
            stem: fold(parts.as_ref().map_or(stem, |parts| &parts[1])),
            copy: number.and_then(|number| number.as_str().parse().ok()).unwrap_or(0),
            extension: if extension == "yml" { "yaml" } else { extension }.into(),
        }
    }

    /// The exercise whose name it has.
    fn exercise(&self, course: &[&Exercise]) -> Option<&'static str> {
        let named = |stem: &str| course.iter().find(|exercise| fold(exercise.name) == stem);
        Some(named(&self.whole_stem).or(named(&self.stem))?.name)
    }
}

impl Tree {
    /// `course` has every exercise, so that no file is taken for another's.
    pub fn find(
        &self,
        exercise: &Exercise,
        course: &[&Exercise],
        is_only_one: bool,
    ) -> Option<Handed> {
        let (wanted, extension) = (fold(exercise.name), Name::of(&exercise.file_name()).extension);
        let rank = |path: &str| {
            let name = (is_only_one || fold(path).contains(&wanted)).then(|| Name::of(path))?;
            let folders: Vec<_> = split(path).0.split_terminator('/').map(fold).collect();
            let is_usual = name.extension == extension;
            let fit = match name.exercise(course) {
                _ if !is_usual && !self.is_python_answer(exercise, path) => return None,
                _ if name.stem == "warpcamp" => return None,
                Some(named) if named == exercise.name => Fit::Named,
                None if folders.last() == Some(&wanted) => Fit::InNamedFolder,
                None if is_only_one => Fit::Extension,
                _ => return None,
            };
            let is_aside = folders.iter().any(|folder| SIDE_FOLDERS.contains(&&**folder));
            let scenario = self.scenario(path).unwrap_or(0);
            let is_untouched = is_starter(exercise, scenario, &self.files[path]);
            Some((fit, is_aside, is_untouched, !is_usual, Reverse(name.copy), folders.len()))
        };
        let mut ranked: Vec<_> =
            self.files.keys().filter_map(|path| Some((rank(path)?, path))).collect();
        ranked.sort();
        let (best, path) = ranked.first()?;
        let rivals = ranked.iter().filter(|((fit, _, is_untouched, ..), other)| {
            *fit == best.0 && !is_untouched && self.files[*other] != self.files[*path]
        });
        Some(Handed {
            path: (*path).clone(),
            sources: Sources::gather(path, self.files[*path].clone(), |name| self.header(name)),
            scenario: self.scenario(path),
            rivals: rivals.take(5).map(|(_, other)| (*other).clone()).collect(),
        })
    }

    /// A script with no `solve`, such as a test of the kernel, is none.
    fn is_python_answer(&self, exercise: &Exercise, path: &str) -> bool {
        exercise.python_file_name().is_some()
            && Language::of_name(path) == Some(Language::Python)
            && decode(&self.files[path]).contains("solve")
    }

    /// Windows ignores case, and Canvas numbers a header that is handed in again.
    fn header(&self, path: &str) -> Option<Vec<u8>> {
        let wanted = Name::of(path);
        let alike = self.files.iter().filter_map(|(other, bytes)| {
            let is_beside = split(other).0.eq_ignore_ascii_case(split(path).0);
            let name = is_beside.then(|| Name::of(other))?;
            let is_alike = name.stem == wanted.whole_stem && name.extension == wanted.extension;
            is_alike.then_some((name.copy, bytes))
        });
        self.files.get(path).or_else(|| Some(alike.max()?.1)).cloned()
    }

    /// Its workspace's comes first, as it does for the student's own `check`.
    fn scenario(&self, path: &str) -> Option<u64> {
        self.workspace_seed(path).or_else(|| scenario_named_in(&self.files[path]))
    }

    fn workspace_seed(&self, path: &str) -> Option<u64> {
        let mut folders = path.rmatch_indices('/').map(|(at, _)| &path[..=at]).chain([""]);
        let file = folders.find_map(|folder| self.files.get(&format!("{folder}warpcamp.toml")))?;
        #[derive(serde::Deserialize)]
        struct Settings {
            seed: u64,
        }
        toml::from_str(&decode(file)).ok().map(|Settings { seed }| seed)
    }

    /// The files that have an exercise's extension and no exercise's name.
    pub fn strays(&self, exercise: &Exercise, course: &[&Exercise]) -> Vec<&str> {
        let extension = Name::of(&exercise.file_name()).extension;
        let is_stray = |path: &&str| {
            let name = Name::of(path);
            name.extension == extension
                && name.stem != "warpcamp"
                && name.exercise(course).is_none()
        };
        self.files.keys().map(String::as_str).filter(is_stray).take(5).collect()
    }
}
