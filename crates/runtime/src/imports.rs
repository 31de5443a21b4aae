//! The CUDA calls that an executable holds and the emulator lacks, found without running it.

use std::collections::BTreeSet;

use object::{Object, ObjectSymbol};

use crate::{api, math_libraries};

/// In a mangled name, this and a length come before each of cudarc's raw driver calls.
const CUDARC_CALL: &str = "6cudarc6driver3sys";

#[derive(Default)]
pub struct Lacking {
    /// It cannot even be loaded without these.
    pub imported: BTreeSet<String>,
    /// cudarc looks each of these up when it is first called. A stripped executable shows none.
    pub on_demand: BTreeSet<String>,
}

pub fn is_cuda_call(name: &str) -> bool {
    let rest = name.trim_start_matches('_').strip_prefix("cu").unwrap_or_default();
    rest.strip_prefix("da").unwrap_or(rest).starts_with(char::is_uppercase)
}

fn cudarc_call(symbol: &str) -> Option<&str> {
    let (_, rest) = symbol.split_once(CUDARC_CALL)?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    // The names of types, such as `cudaError_enum`, come after the same path.
    let is_driver_call =
        |name: &&str| name.strip_prefix("cu").is_some_and(|it| it.starts_with(char::is_uppercase));
    rest.get(..length.parse().ok()?).filter(is_driver_call)
}

pub fn lacking(executable: &[u8]) -> Lacking {
    let Ok(file) = object::File::parse(executable) else { return Lacking::default() };
    let is_nvidias = |name: &str| {
        name.starts_with("cu") && is_cuda_call(name) || math_libraries::of_symbol(name).is_some()
    };
    let is_lacking = |name: &&str| is_nvidias(name) && api::exported(name).is_none();
    let imports = file.dynamic_symbols().filter(|one| one.is_undefined() && !one.is_weak());
    let imported = imports.filter_map(|symbol| symbol.name().ok());
    let on_demand = file.symbols().filter_map(|symbol| cudarc_call(symbol.name().ok()?));
    Lacking {
        imported: imported.filter(is_lacking).map(String::from).collect(),
        on_demand: on_demand.filter(is_lacking).map(String::from).collect(),
    }
}

/// The symbols that an object file needs from elsewhere.
pub fn undefined(bytes: &[u8]) -> Vec<&str> {
    let Ok(file) = object::File::parse(bytes) else { return Vec::new() };
    let needed = file.symbols().filter(ObjectSymbol::is_undefined);
    needed.filter_map(|symbol| symbol.name().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_are_taken_from_either_of_rusts_manglings() {
        assert_eq!(cudarc_call("_ZN6cudarc6driver3sys6cuInit17h0123456789abcdefE"), Some("cuInit"));
        assert_eq!(cudarc_call("_RNvNtNtCs1_6cudarc6driver3sys6cuInit"), Some("cuInit"));
        assert_eq!(
            cudarc_call("_RNvMNtB4_NtNtCs1_6cudarc6driver3sys14cudaError_enum6result"),
            None
        );
    }
}
