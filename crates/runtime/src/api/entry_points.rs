//! Looking the driver's calls up while the program runs.

use warpcamp_diagnostics::{Finding, Kind};

use super::prelude::*;
use super::{CUDA_VERSION, calls};
use crate::findings::AtCall;

/// Of `CUdriverProcAddress_flags`.
const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

/// `CUdriverProcAddressQueryResult`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryResult {
    Success = 0,
    SymbolNotFound = 1,
    VersionNotSufficient = 2,
}

pub fn declare(table: &mut Table) {
    table.add(get_proc_address_v1, &[driver("cuGetProcAddress", 11030)]).works_after_fault();
    table.add(get_proc_address, &[driver("cuGetProcAddress_v2", 12000)]).works_after_fault();
    let call = runtime("warpcampIgnoreLookUps").undocumented();
    table.add(ignore_look_ups, &[call]).works_after_fault();
    table.add(get_proc_address, &[runtime("cudaGetDriverEntryPointByVersion")]).works_after_fault();
    table.add(get_entry_point, &[runtime("cudaGetDriverEntryPoint")]).works_after_fault();
    table.add_written_in_cpp(&[driver("cuGetExportTable", 3000).undocumented()]);
    table
        .add(get_export_table, &[internal("warpcampExportTable", Library::Driver)])
        .works_after_fault();
}

/// The number of the newest call with this base name that CUDA `version` had.
pub fn look_up(name: &str, version: u32) -> Result<usize, QueryResult> {
    let variants: Vec<(u32, usize)> = calls()
        .iter()
        .enumerate()
        .filter(|(_, call)| call.base_name() == name)
        .filter_map(|(number, call)| Some((call.since?, number)))
        .collect();
    match variants.iter().filter(|(since, _)| *since <= version).max() {
        Some(&(_, number)) => Ok(number),
        None if variants.is_empty() => Err(QueryResult::SymbolNotFound),
        None => Err(QueryResult::VersionNotSufficient),
    }
}

fn get_entry_point(
    session: &mut Session,
    name: TextPtr,
    out: Out<u64>,
    flags: u64,
    result: Option<Out<u32>>,
) -> CallResult {
    get_proc_address(session, name, out, CUDA_VERSION, flags, result)
}

/// A call that is not found is no error: the pointer is null, and `result` says why.
fn get_proc_address(
    session: &mut Session,
    name: TextPtr,
    out: Out<u64>,
    version: i32,
    flags: u64,
    result: Option<Out<u32>>,
) -> CallResult {
    let name = session.memory.read_text(name)?;
    session.memory.write(out, 0)?;
    if version > CUDA_VERSION && session.recorder.ignores_look_ups {
        return Err(CallError::Unreported(Status::InvalidValue));
    }
    Status::InvalidValue.unless(version <= CUDA_VERSION, "the version is newer than the driver")?;
    let are_flags_known = [0, LEGACY_STREAM, PER_THREAD_STREAM].contains(&flags);
    Status::InvalidValue.unless(are_flags_known, "those are not its flags")?;

    match look_up(&name, version.max(0) as u32) {
        Ok(number) => {
            let connection = session.memory.connection();
            let address = connection.find_entry_point(number, flags == PER_THREAD_STREAM)?;
            session.memory.write(out, address)?;
            session.memory.write_if_wanted(result, QueryResult::Success as u32)
        }
        Err(failure) => {
            // An older form of the call may exist, which we lack.
            let what = match failure {
                QueryResult::VersionNotSufficient => {
                    format!("`{name}` as of CUDA {}.{}", version / 1000, version % 1000 / 10)
                }
                _ => format!("`{name}`"),
            };
            session.recorder.add_failed_look_up(what, session.caller.site);
            session.memory.write_if_wanted(result, failure as u32)
        }
    }
}

fn get_proc_address_v1(
    session: &mut Session,
    name: TextPtr,
    out: Out<u64>,
    version: i32,
    flags: u64,
) -> CallResult {
    get_proc_address(session, name, out, version, flags, None)?;
    // With no `result`, only the status can say that nothing was found.
    match session.memory.read(out.into_input())? {
        0 => Err(CallError::Unreported(Status::SymbolNotFound)),
        _ => Ok(()),
    }
}

/// For bindings that look up every call, and themselves name one that is missing when it is made.
fn ignore_look_ups(session: &mut Session) -> CallResult {
    session.recorder.ignores_look_ups = true;
    Ok(())
}

fn get_export_table(session: &mut Session) -> CallResult {
    // NVIDIA's compilers ask too, and do without.
    if session.recorder.ignores_look_ups {
        return Err(CallError::Unreported(Status::SymbolNotFound));
    }
    let message = "`cuGetExportTable`, the driver's private interface, is not supported";
    let help = "a statically linked CUDA runtime needs it: build with `-cudart shared`, or give \
                warpcamp the source";
    let finding = Finding::advice(Kind::Unsupported, message).help(help);
    session.recorder.findings.add(finding.at_call(session.caller.site, ""));
    Err(CallError::Unreported(Status::SymbolNotFound))
}
