//! The Python package that wraps a learner's layernorm kernels as a PyTorch operator.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use warpcamp_exercise::{Report, Signature, Submission};

use crate::{layernorm, layernorm_backward};

/// The package's folder, and the name by which Python imports it.
pub const PACKAGE: &str = "warpcamp_layernorm";

macro_rules! templates {
    ($($path:literal),*) => {
        [$(($path, include_str!(concat!("../torch/warpcamp_layernorm/", $path)))),*]
    };
}

const TEMPLATES: [(&str, &str); 9] = templates![
    "README.md",
    "__init__.py",
    "__main__.py",
    "layer.py",
    "library.py",
    "operators.py",
    "cuda/launch.cuh",
    "cuda/forward.cu",
    "cuda/backward.cu"
];
const HEADER: &str = "warpcamp.cuh";
const SWITCH: &str = "#define WARPCAMP_HAS_PARAMETER_GRADIENTS";

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*#\s*include\s*(["<]([^">]+)[">])"#).expect("the pattern is valid")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Forward,
    Backward,
}

/// A file that a check has found right, and that check's report.
pub struct Checked {
    pub pass: Pass,
    pub file: Submission,
    pub report: Report,
}

/// Each file's text, by its path in the package.
pub type Files = BTreeMap<String, String>;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}", path.display())]
pub struct Unreadable {
    path: PathBuf,
    source: std::io::Error,
}

impl Pass {
    /// The kernels that its host code launches.
    pub fn kernels(self) -> &'static [Signature] {
        match self {
            Self::Forward => layernorm::PROBLEM.kernels(),
            Self::Backward => layernorm_backward::PROBLEM.kernels(),
        }
    }

    /// The name under which its host code includes the learner's file.
    fn included_file(self) -> &'static str {
        match self {
            Self::Forward => "layernorm.cu",
            Self::Backward => "layernorm-backward.cu",
        }
    }

    /// `cuda/<name>.cu` is its host code, and `cuda/<name>/` holds the learner's files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::Backward => "backward",
        }
    }
}

/// `passes` holds one of each.
pub fn package(passes: &[Checked]) -> Result<Files, Unreadable> {
    // The backward pass's second kernel may have been fused into its first.
    let has_second = passes
        .iter()
        .any(|checked| checked.pass == Pass::Backward && checked.report.kernels.len() > 1);
    let switched = |text: &str| {
        text.replace(&format!("{SWITCH} 0"), &format!("{SWITCH} {}", u8::from(has_second)))
    };
    let mut files: Files = TEMPLATES.map(|(path, text)| (path.into(), switched(text))).into();
    let header = include_str!("../../../kernels/include/warpcamp.cuh");
    files.insert(format!("cuda/{HEADER}"), header.into());

    for Checked { pass, file, .. } in passes {
        let mut copier = Copier {
            root: file.folder.as_deref(),
            into: format!("cuda/{}", pass.name()),
            files: &mut files,
            names: HashMap::new(),
        };
        copier.copy(pass.included_file(), file)?;
    }
    Ok(files)
}

/// Gathers a file and the learner's own headers, from wherever they are, in one folder.
struct Copier<'a> {
    /// The main file's folder, which is on the compiler's search path.
    root: Option<&'a Path>,
    into: String,
    files: &'a mut Files,
    /// What each header is called there.
    names: HashMap<PathBuf, String>,
}

impl Copier<'_> {
    fn copy(&mut self, name: &str, file: &Submission) -> Result<(), Unreadable> {
        // Only a header can be empty, or not text: the main file has been compiled.
        let text = file.source().map(|source| source.text).unwrap_or_default();
        let mut copy = String::new();
        for line in text.lines() {
            let mut line = line.to_owned();
            if let Some(parts) = INCLUDE.captures(&line)
                && let Some(path) = self.find(&parts[2], file.folder.as_deref())
            {
                line = line.replacen(&parts[1], &format!("\"{}\"", self.header(path)?), 1);
            }
            copy += &(line + "\n");
        }
        self.files.insert(format!("{}/{name}", self.into), copy);
        Ok(())
    }

    fn find(&self, included: &str, beside: Option<&Path>) -> Option<PathBuf> {
        let places = beside.into_iter().chain(self.root).map(|folder| folder.join(included));
        let mut found = places.filter(|path| path.is_file() && !path.ends_with(HEADER));
        found.next()?.canonicalize().ok()
    }

    /// Copies it, once, and gives its new name.
    fn header(&mut self, path: PathBuf) -> Result<String, Unreadable> {
        if let Some(name) = self.names.get(&path) {
            return Ok(name.clone());
        }
        // The number keeps apart headers of one name from different folders.
        let own_name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = format!("{}-{own_name}", self.names.len() + 1);
        self.names.insert(path.clone(), name.clone());
        let bytes =
            std::fs::read(&path).map_err(|source| Unreadable { path: path.clone(), source })?;
        let folder = path.parent().map(Path::to_path_buf);
        self.copy(&name, &Submission { name: name.clone(), bytes, folder, defines: Vec::new() })?;
        Ok(name)
    }
}
