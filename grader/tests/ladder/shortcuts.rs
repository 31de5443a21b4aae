//! A part of the technique does not reach the target.

use std::collections::BTreeMap;

use serde::Deserialize;
use warpcamp::course;
use warpcamp_exercise::Exercise;

use crate::falls_well_short;
use crate::program::check_text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shortcut {
    pub is: String,
    from: Origin,
    #[serde(default)]
    edits: Vec<[String; 2]>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Origin {
    Starter,
    Solution,
}

impl Shortcut {
    pub fn kernel(&self, exercise: &Exercise) -> String {
        let original = match self.from {
            Origin::Starter => exercise.starter(0),
            Origin::Solution => exercise.solution(0),
        };
        self.edits.iter().fold(original, |text, [from, to]| {
            assert_eq!(text.matches(from).count(), 1, "`{from}` in {}", exercise.name);
            text.replace(from, to)
        })
    }
}

pub fn by_exercise() -> impl Iterator<Item = (&'static Exercise, Vec<Shortcut>)> {
    let all: BTreeMap<String, Vec<Shortcut>> =
        toml::from_str(include_str!("shortcuts.toml")).unwrap();
    all.into_iter().map(|(name, shortcuts)| (course::find(&name).unwrap(), shortcuts))
}

/// Each is right, and well under the target.
pub fn fall_short(exercise: &Exercise, shortcuts: &[Shortcut]) {
    for shortcut in shortcuts {
        let report = check_text(exercise.name, shortcut.kernel(exercise));
        assert!(falls_well_short(&report), "{}: {report}", shortcut.is);
    }
}
