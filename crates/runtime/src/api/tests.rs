//! The table, against NVIDIA's headers and our own C++.

use std::collections::{BTreeMap, BTreeSet};

use warpcamp_toolchain::{Bundle, Store, Toolchain};

use super::entry_points::{QueryResult, look_up};
use super::*;
use crate::library::EMULATOR_FILES;
use crate::math_libraries;

fn nvidia_headers(names: &[&str]) -> String {
    let toolchain = Toolchain::acquire(&Store::locate().unwrap(), Bundle::Nvrtc).unwrap();
    let read = |name: &&str| {
        let mut paths = toolchain.include_folders().into_iter().map(|folder| folder.join(name));
        paths.find_map(|path| std::fs::read_to_string(path).ok()).expect(name)
    };
    names.iter().map(read).collect()
}

/// `text` follows the opening parenthesis of a declaration.
fn count_parameters(text: &str) -> usize {
    let (parameters, _) = text.split_once(';').unwrap();
    if parameters.starts_with("void)") { 0 } else { parameters.split(',').count() }
}

#[test]
fn every_symbol_is_there_once() {
    let symbols: BTreeSet<_> = calls().iter().map(|call| call.symbol).collect();
    assert_eq!(symbols.len(), calls().len());
}

#[test]
fn the_calls_without_a_handler_are_those_that_the_cpp_exports() {
    let lines = EMULATOR_FILES.iter().flat_map(|file| file.text.lines());
    let mut in_cpp: BTreeSet<_> = lines
        .filter_map(|line| line.strip_prefix("EXPORT ")?.split('(').next()?.rsplit(' ').next())
        .collect();
    for not_cudas in ["clock", "clock_gettime", "time_of_day", "__ubsan_handle_out_of_bounds"] {
        assert!(in_cpp.remove(not_cudas));
    }
    let without_handler = calls().iter().filter(|call| call.handler.is_none());
    assert_eq!(in_cpp, without_handler.map(|call| call.symbol).collect());
}

/// Otherwise `cuGetProcAddress` would give a function with other parameters than its caller expects.
#[test]
fn the_drivers_calls_have_the_versions_and_parameters_of_nvidias_header() {
    let header = nvidia_headers(&["cudaTypedefs.h", "cudaProfilerTypedefs.h"]);
    let mut parameters = BTreeMap::new();
    for typedef in header.split("*PFN_").skip(1) {
        let (name, rest) = typedef.split_once('(').unwrap();
        let (base, version) = name.trim_end_matches([')', ' ']).rsplit_once("_v").unwrap();
        if let Ok(version) = version.parse::<u32>() {
            parameters.insert((base, version), count_parameters(rest));
        }
    }
    let mut checked = 0;
    for call in calls() {
        let Some(since) = call.since else { continue };
        let base = call.base_name();
        let count = parameters.get(&(base, since)).expect(call.symbol);
        assert!(call.handler.is_none() || call.words() == *count, "{}", call.symbol);
        for (&(_, version), _) in parameters.range((base, since)..=(base, u32::MAX)) {
            let found = &calls()[look_up(base, version).unwrap()];
            assert_eq!(found.since, Some(version), "{base} changed in {version}");
        }
        checked += 1;
    }
    assert!(checked > 100);
}

#[test]
fn every_call_that_the_drivers_header_declares_can_be_looked_up() {
    let header = nvidia_headers(&["cuda.h"]);
    let declared = header.split("CUDAAPI cu").skip(1).filter_map(|rest| rest.split_once('('));
    let lacking: BTreeSet<_> = lacking_driver_calls().collect();
    assert!(lacking.contains("cuTexRefCreate") && !lacking.contains("cuInit"));
    for name in declared.map(|(name, _)| format!("cu{}", name.trim())) {
        let is_there = lacking.contains(&*name) || exported(without_version(&name)).is_some();
        let is_variant = name.ends_with("_ptsz") || name.ends_with("_ptds");
        assert!(is_there || is_variant || exported(&name).is_some(), "{name}");
    }
}

#[test]
fn the_runtimes_handlers_have_the_parameters_of_nvidias_header() {
    let header = nvidia_headers(&["cuda_runtime_api.h"]);
    let mut checked = 0;
    for call in calls().iter().filter(|call| call.handler.is_some()) {
        if let Some((_, rest)) = header.split_once(&format!("CUDARTAPI {}(", call.symbol)) {
            assert_eq!(call.words(), count_parameters(rest), "{}", call.symbol);
            checked += 1;
        }
    }
    assert!(checked > 100);
}

#[test]
fn the_libraries_handlers_have_the_parameters_of_our_headers() {
    let headers: String = crate::HEADERS.iter().map(|header| header.text).collect();
    let mut checked = 0;
    for call in calls().iter().filter(|call| call.handler.is_some()) {
        if call.linkage == Linkage::Internal || math_libraries::of_symbol(call.symbol).is_none() {
            continue;
        }
        let declaration = |name| headers.split_once(&format!(" {name}("));
        let found = declaration(call.symbol).or_else(|| declaration(call.base_name()));
        let (_, rest) = found.expect(call.symbol);
        assert_eq!(call.words(), count_parameters(rest), "{}", call.symbol);
        checked += 1;
    }
    assert!(checked > 80);
}

#[test]
fn a_look_up_gives_the_newest_form_that_the_version_had() {
    let symbol = |name, version| look_up(name, version).map(|number| calls()[number].symbol);
    assert_eq!(symbol("cuCtxCreate", 11_030), Ok("cuCtxCreate_v2"));
    assert_eq!(symbol("cuCtxCreate", 12_040), Ok("cuCtxCreate_v3"));
    assert_eq!(symbol("cuCtxCreate", 13_020), Ok("cuCtxCreate_v4"));
    assert_eq!(symbol("cuMemAllocAsync", 11_010), Err(QueryResult::VersionNotSufficient));
    assert_eq!(symbol("cuMemAlloc_v2", 13_020), Err(QueryResult::SymbolNotFound));
    assert_eq!(symbol("cudaMalloc", 13_020), Err(QueryResult::SymbolNotFound));
}
