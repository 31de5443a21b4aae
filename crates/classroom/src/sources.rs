//! The files that one check compiles: an exercise's file and the headers that it includes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpcamp_exercise::{Report, Submission};
use warpcamp_text::decode;
use warpcamp_text::files::{At, folder_of};

use crate::error::{Error, Result};
pub use warpcamp_authored::Bytes;

use crate::secret;

pub const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 100;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    /// The path of the exercise's own file.
    pub main: String,
    /// By relative path.
    pub files: BTreeMap<String, Bytes>,
}

/// `path` with no `.` or `..`, or `None` if it leaves its folder or no file could have it.
pub fn normalise(path: &str) -> Option<String> {
    let is_absolute = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    if is_absolute || path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name if name.len() > MAX_NAME_BYTES => return None,
            name => parts.push(name),
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// The folder, with its last slash, and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn included(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        operand.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()
    })
}

impl Sources {
    pub fn single(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { main: name.into(), files: [(name.into(), Bytes(bytes.into()))].into() }
    }

    /// `main`, and whatever it includes that `read` can give.
    pub fn gather(main: &str, bytes: Vec<u8>, read: impl Fn(&str) -> Option<Vec<u8>>) -> Self {
        let mut files = Self::single(main, bytes).files;
        let mut unread = vec![main.to_owned()];
        while let Some(path) = unread.pop() {
            for name in included(&decode(&files[&path].0)) {
                let places = [&path, main].map(|from| format!("{}{name}", split(from).0));
                for place in places.iter().filter_map(|place| normalise(place)) {
                    if files.len() < MAX_FILES
                        && !files.contains_key(&place)
                        && let Some(bytes) = read(&place)
                    {
                        files.insert(place.clone(), Bytes(bytes));
                        unread.push(place);
                    }
                }
            }
        }
        // How deep the files lay makes no difference to a check.
        let mut shared = split(main).0;
        while !files.keys().all(|path| path.starts_with(shared)) {
            shared = split(&shared[..shared.len() - 1]).0;
        }
        let shorten = |path: &str| path[shared.len()..].to_owned();
        let files = files.into_iter().map(|(path, bytes)| (shorten(&path), bytes)).collect();
        Self { main: shorten(main), files }
    }

    /// A file of the user's own, with its headers.
    pub fn read(path: &Path) -> Result<Self> {
        let read = |path: &Path| match fs::metadata(path).at("read", path)? {
            data if data.is_file() && data.len() <= MAX_FILE_BYTES => {
                Ok(fs::read(path).at("read", path)?)
            }
            _ => Err(Error::in_file(path, "it is not a source file of at most 4 MiB")),
        };
        let bytes = read(path)?;
        let whole = path.canonicalize().at("read", path)?;
        let main = whole.to_string_lossy();
        Ok(Self::gather(&main[1..], bytes, |header| read(&Path::new("/").join(header)).ok()))
    }

    /// For sources that somebody else put together.
    pub fn validate(&self) -> Result<(), String> {
        if self.files.len() > MAX_FILES {
            return Err(format!("a submission may have at most {MAX_FILES} files"));
        }
        for path in self.files.keys() {
            let is_a_folder = self.files.keys().any(|other| other.starts_with(&format!("{path}/")));
            if normalise(path).as_ref() != Some(path) || is_a_folder {
                return Err(format!("{path:?} cannot be the name of a file in a submission"));
            }
        }
        match self.files.contains_key(&self.main) {
            true => Ok(()),
            false => Err(format!("{:?} is not among the files", self.main)),
        }
    }

    pub fn main_bytes(&self) -> &[u8] {
        self.files.get(&self.main).map_or(&[], |bytes| &bytes.0)
    }

    pub fn digest(&self) -> String {
        let files = self.files.iter().flat_map(|(path, bytes)| [path.as_bytes(), &bytes.0]);
        secret::digest([self.main.as_bytes()].into_iter().chain(files))
    }

    /// All the files, one after the other.
    pub fn text(&self) -> String {
        self.files.values().map(|bytes| decode(&bytes.0) + "\n").collect()
    }

    pub fn unpack(&self, folder: &Path) -> Result<()> {
        self.validate().map_err(Error::Other)?;
        self.files.iter().try_for_each(|(path, bytes)| {
            let path = folder.join(path);
            fs::create_dir_all(folder_of(&path)).at("create", &path)?;
            Ok(fs::write(&path, &bytes.0).at("write", &path)?)
        })
    }

    /// `folder` is where they were unpacked, if they were.
    pub fn submission(&self, folder: Option<&Path>) -> Submission {
        let (inner, name) = split(&self.main);
        Submission {
            name: name.into(),
            bytes: self.main_bytes().into(),
            folder: folder.map(|folder| folder.join(inner).components().collect()),
            defines: Vec::new(),
        }
    }

    /// A `#line` can name any file, and whoever shows a report quotes the lines that it names.
    pub fn drop_foreign_places(&self, report: &mut Report) {
        let is_own = |file: &str| {
            let joined = normalise(&format!("{}{file}", split(&self.main).0));
            let is_plain = !file.contains(['/', '\\']) && file != "..";
            is_plain
                || !file.starts_with('/')
                    && joined.is_some_and(|path| self.files.contains_key(&path))
        };
        for finding in &mut report.findings {
            finding.locations.retain(|place| is_own(&place.location.file));
        }
        for kernel in &mut report.kernels {
            kernel.lines.retain(|line| is_own(&line.location.file));
        }
        for line in report.machine_code.iter_mut().flat_map(|code| &mut code.lines) {
            line.location.take_if(|location| !is_own(&location.file));
        }
    }
}
