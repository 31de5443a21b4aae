//! Findings: what every check and tool has to say about a user's work.
//!
//! As JSON these types are a contract: fields may be added, never renamed.

mod gain;
mod kind;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use gain::{Cause, Gain};
pub use kind::Kind;

/// One thing that is wrong, or that could be better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub message: String,
    /// The first is where it came to light.
    pub locations: Vec<Annotation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The page that explains it, from the root of the book.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub book: Option<String>,
    /// For advice on speed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gain: Option<Box<Gain>>,
}

/// Errors sort before advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// Hardware can give a wrong result, crash or hang, or the work does not do what is asked.
    Error,
    /// It costs time, or it works on today's GPUs though CUDA does not promise it.
    Advice,
}

/// A line of one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

/// A line that a finding points at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    #[serde(flatten)]
    pub location: Location,
    /// What happens there.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub label: String,
}

/// A named figure behind a verdict or a summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub name: String,
    pub text: String,
    /// The number in `text`, unrounded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unit: String,
}

impl Finding {
    pub fn error(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            severity: Severity::Error,
            message: message.into(),
            locations: Vec::new(),
            help: None,
            book: kind.book_page(),
            gain: None,
        }
    }

    pub fn advice(kind: Kind, message: impl Into<String>) -> Self {
        Self { severity: Severity::Advice, ..Self::error(kind, message) }
    }

    /// Adds a line to point at, if it is known.
    pub fn at(mut self, location: Option<Location>, label: impl Into<String>) -> Self {
        if let Some(location) = location {
            self.locations.push(Annotation { location, label: label.into() });
        }
        self
    }

    /// Points only at this line, for a reader that is given text and not a file. Whoever opened
    /// the file names it with [`Self::in_file`].
    pub fn at_line(self, line: impl Into<Option<u32>>) -> Self {
        let location = line.into().map(|line| Location { file: String::new(), line });
        Self { locations: Vec::new(), ..self }.at(location, "")
    }

    /// Names the file of each location that has none.
    pub fn in_file(mut self, file: &str) -> Self {
        for Annotation { location, .. } in &mut self.locations {
            if location.file.is_empty() {
                location.file = file.into();
            }
        }
        self
    }

    /// The line where it came to light.
    pub fn line(&self) -> Option<u32> {
        self.locations.first().map(|first| first.location.line)
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn gaining(self, gain: Gain) -> Self {
        Self { gain: Some(Box::new(gain)), ..self }
    }

    /// What following it is predicted to save, if it has a gain.
    pub fn seconds_saved(&self) -> f64 {
        self.gain.as_ref().map_or(0.0, |gain| gain.predicted_seconds_saved)
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// On one line, for a finding that ends a command: `line 3: message (help)`.
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = self.line() {
            write!(formatter, "line {line}: ")?;
        }
        formatter.write_str(&self.message)?;
        match &self.help {
            Some(help) => write!(formatter, " ({help})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Finding {}

impl Fact {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), value: None, unit: String::new() }
    }
}
