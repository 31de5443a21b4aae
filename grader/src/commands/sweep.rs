//! The macros that `-D` and `--sweep` define.

use std::str::FromStr;

use anyhow::{Result, ensure};

const MAX_VARIANTS: usize = 64;

/// For when a macro has had no effect, or has broken the file.
pub const HOW_TO_TAKE_A_MACRO: &str = "To take a macro from -D or --sweep, a file must define it only between `#ifndef NAME` and \
     `#endif`, and must have no variable of that name.";

/// One macro, and the values to try.
#[derive(Clone, Debug)]
pub struct Sweep {
    name: String,
    values: Vec<String>,
}

fn name_of(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or_default()
}

/// Checks the argument of `-D`.
pub fn define(text: &str) -> Result<String, String> {
    let name = name_of(text);
    let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        return Err("it must start with a macro's name, as in TILE=32".into());
    }
    // Any of these would take in the lines that follow the definition.
    if text.contains(char::is_control) || text.trim_end().ends_with('\\') || text.contains("/*") {
        return Err("a macro's value must end on its own line".into());
    }
    Ok(text.into())
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, list) = text.split_once('=').ok_or("it needs values, as in TILE=16,32,64")?;
        let name = name.trim().to_owned();
        let mut values: Vec<String> = Vec::new();
        for value in list.split(',').map(str::trim) {
            define(&format!("{name}={value}"))?;
            if value.is_empty() {
                return Err("one of its values is empty".into());
            }
            if value.contains('=') {
                return Err("give each macro a --sweep of its own".into());
            }
            if !values.iter().any(|known| known == value) {
                values.push(value.into());
            }
        }
        Ok(Self { name, values })
    }
}

/// The definitions for each combination of the sweeps' values, after the `fixed` ones. With no
/// sweep there is one.
pub fn variants(fixed: &[String], sweeps: &[Sweep]) -> Result<Vec<Vec<String>>> {
    let mut variants = vec![fixed.to_vec()];
    for Sweep { name, values } in sweeps {
        let is_new = variants[0].iter().all(|define| name_of(define) != name);
        ensure!(is_new, "--sweep and another option both define `{name}`");
        ensure!(
            variants.len() * values.len() <= MAX_VARIANTS,
            "the sweeps have more than {MAX_VARIANTS} combinations; try fewer values"
        );
        let extended = variants.iter().flat_map(|before| {
            values.iter().map(move |value| [&before[..], &[format!("{name}={value}")]].concat())
        });
        variants = extended.collect();
    }
    Ok(variants)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sweeps_multiply_and_the_last_changes_fastest() {
        let sweeps = ["A=1,2,1", "B = x, y"].map(|text| text.parse().unwrap());
        let all: Vec<_> =
            variants(&["C".into()], &sweeps).unwrap().iter().map(|one| one.join(" ")).collect();
        assert_eq!(all, ["C A=1 B=x", "C A=1 B=y", "C A=2 B=x", "C A=2 B=y"]);
        assert!(variants(&["B=3".into()], &sweeps).is_err());
    }

    #[test]
    fn what_is_no_definition_is_refused() {
        for text in ["A", "A=", "A=1,,2", "1A=2", "=2", "A=1,B=2", "A=1\n#include <x>", "A=1\\"] {
            assert!(text.parse::<Sweep>().is_err(), "{text}");
        }
    }
}
