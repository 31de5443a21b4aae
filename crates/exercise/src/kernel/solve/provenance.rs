//! Whether a `solve`'s results come from its own kernels.
//!
//! The inputs are on the GPU, so the host can compute with them only after it has read some back.
//! Reading is no fault in itself: a function may print a result, or read a count to size its next
//! launch. So one that goes on after reading is run again, on other data of the same size.
//!
//! - If it asks the same of the GPU both times, nothing that it read had any effect.
//! - Otherwise it may have read only a few words. What it sends must be the same in both runs, or
//!   one of those words, or a kernel's argument that is small enough to be a size.
//!
//! This can miss a host that picks among those few words, or spells a result in sizes.

use std::collections::HashSet;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_runtime::{Journal, Operation, Transfer};

use crate::stop::Step;

/// What a host may read, to decide what to launch next.
const STEERING_BYTES: u64 = 4 * Transfer::KEPT_WORDS as u64;
/// As a float, a smaller word is subnormal.
const LARGEST_SIZE: u32 = (1 << 23) - 1;
const ON_THE_GPU: &str = "results must come from your own kernels: do this step in one more launch";

/// `on_other_data` gives the journal for a case of the same size, if there is one.
pub fn require_own_results(
    journal: &Journal,
    on_other_data: impl FnOnce() -> Step<Option<Journal>>,
) -> Step<()> {
    if let Some(finding) = journal.operations.iter().find_map(library_call) {
        return Err(finding.into());
    }
    // What is read after the last piece of work cannot change it.
    let is_work = |operation: &Operation| !matches!(operation, Operation::Download(_));
    let end = journal.operations.iter().rposition(is_work).map_or(0, |last| last + 1);
    let operations = &journal.operations[..end];
    let Some(first_read) = operations.iter().position(|operation| !is_work(operation)) else {
        return Ok(());
    };
    let afterwards = &operations[first_read..];
    let read = bytes_read(afterwards);

    let is_host_computing = match on_other_data()? {
        Some(other) if work_of(&other).eq(work_of(journal)) => false,
        Some(other) => read > STEERING_BYTES || sends_a_result(afterwards, &other),
        None => read > STEERING_BYTES && afterwards.iter().any(is_upload),
    };
    if !is_host_computing {
        return Ok(());
    }
    let message = format!("`solve` reads {read} bytes back from the GPU, and computes with them");
    let location = downloads(afterwards).find_map(|download| download.call.location.clone());
    let finding = Finding::error(Kind::Requirement, message).at(location, "the host reads here");
    Err(finding.help(ON_THE_GPU).into())
}

pub fn no_kernel() -> Finding {
    Finding::error(Kind::Requirement, "`solve` launches no kernel").help(ON_THE_GPU)
}

/// A library may fill memory, as `thrust::device_vector` does, but may not read any.
fn library_call(operation: &Operation) -> Option<Finding> {
    let (name, call) = match operation {
        Operation::Library { name, call } => (name, call),
        Operation::Launch(launch) if !launch.function.is_users && launch.reads_memory => {
            (&launch.function.name, &launch.call)
        }
        _ => return None,
    };
    Some(work_of_library(name).at(call.location.clone(), ""))
}

pub fn work_of_library(routine: &str) -> Finding {
    let message = format!("`solve` has a library do its work, with `{routine}`");
    Finding::error(Kind::Requirement, message).help("results must come from your own kernels")
}

fn is_upload(operation: &Operation) -> bool {
    matches!(operation, Operation::Upload(_))
}

fn downloads(operations: &[Operation]) -> impl Iterator<Item = &Transfer> {
    operations.iter().filter_map(|operation| match operation {
        Operation::Download(transfer) => Some(transfer),
        _ => None,
    })
}

/// A flag that is read in every round of a loop counts once.
fn bytes_read(operations: &[Operation]) -> u64 {
    let ranges: HashSet<_> = downloads(operations).map(|one| (one.address, one.bytes)).collect();
    ranges.into_iter().map(|(_, bytes)| bytes).sum()
}

/// All that the host asks of the GPU, as digests.
fn work_of(journal: &Journal) -> impl Iterator<Item = u64> {
    journal.operations.iter().filter_map(Operation::digest)
}

/// The words that an operation takes to the GPU, but for pointers.
fn sent_by(operation: &Operation) -> &[u32] {
    match operation {
        Operation::Launch(launch) => &launch.scalars,
        Operation::Fill { pattern, .. } => std::slice::from_ref(pattern),
        Operation::Upload(transfer) => &transfer.words,
        Operation::Copy { .. } | Operation::Download(_) | Operation::Library { .. } => &[],
    }
}

/// Whether the host sends anything that it worked out from what it read, other than a size.
fn sends_a_result(operations: &[Operation], other: &Journal) -> bool {
    let constant = other.operations.iter().flat_map(sent_by);
    let passed_on = downloads(operations).flat_map(|download| &download.words);
    let innocent: HashSet<u32> = constant.chain(passed_on).copied().collect();
    let constant_work: HashSet<u64> = work_of(other).collect();
    operations.iter().any(|operation| {
        let mut derived = sent_by(operation).iter().filter(|word| !innocent.contains(word));
        match operation {
            _ if operation.digest().is_none_or(|digest| constant_work.contains(&digest)) => false,
            Operation::Launch(_) => derived.any(|&word| word > LARGEST_SIZE),
            Operation::Upload(transfer) if transfer.bytes > STEERING_BYTES => true,
            _ => derived.next().is_some(),
        }
    })
}
