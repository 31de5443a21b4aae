//! The last error, and the names and texts of statuses.

use super::prelude::*;

pub fn declare(table: &mut Table) {
    table.add(peek_at_last_error, &[runtime("cudaPeekAtLastError")]).works_after_fault();
    table.add(get_last_error, &[runtime("cudaGetLastError")]).works_after_fault();
    let names = [
        runtime("cudaGetErrorName"),
        cublas("cublasGetStatusName"),
        cublas("cublasLtGetStatusName"),
        cudnn("cudnnGetErrorString"),
        cusparse("cusparseGetErrorName"),
        internal("warpcampDriverErrorName", Library::Driver),
    ];
    table.add(get_error_name, &names).works_after_fault();
    let texts = [
        runtime("cudaGetErrorString"),
        cublas("cublasGetStatusString"),
        cublas("cublasLtGetStatusString"),
        cusparse("cusparseGetErrorString"),
        nccl("ncclGetErrorString"),
        internal("warpcampDriverErrorText", Library::Driver),
    ];
    table.add(get_error_text, &texts).works_after_fault();
    table.add_written_in_cpp(&[driver("cuGetErrorName", 6000), driver("cuGetErrorString", 6000)]);
    table
        .add(fail, &[internal("warpcampFail", Library::Runtime).titled("a call")])
        .works_after_fault();
    table.add(lacks, &[internal("warpcampLacks", Library::Driver)]).works_after_fault();
}

fn lacks(session: &mut Session, symbol: TextPtr) -> CallResult {
    Err(CallError::Unsupported(format!("`{}`", session.memory.read_text(symbol)?)))
}

fn peek_at_last_error(session: &mut Session) -> CallResult<Option<Status>> {
    Ok(session.sticky_error().or(session.threads.current().last_error))
}

fn get_last_error(session: &mut Session) -> CallResult<Option<Status>> {
    let last_error = session.threads.current_mut().last_error.take();
    Ok(session.sticky_error().or(last_error))
}

fn get_error_name(session: &mut Session, number: u32) -> CallResult<String> {
    let (name, _) = session.caller.traits.library.describe(number);
    Ok(name)
}

fn get_error_text(session: &mut Session, number: u32) -> CallResult<String> {
    let (_, text) = session.caller.traits.library.describe(number);
    Ok(text.into())
}

/// A call that is written in C++ fails, and is treated like any other that does.
fn fail(session: &mut Session, symbol: TextPtr, number: u32, why: TextPtr) -> CallResult {
    let symbol = session.memory.read_text(symbol)?;
    let why = session.memory.read_text(why)?;
    if let Some(call) = super::exported(&symbol).filter(|call| call.linkage == Linkage::Documented)
    {
        session.caller.traits = call.traits;
    }
    Err(match Status::from_number(number).unwrap_or(Status::Unknown) {
        Status::NotSupported => CallError::Unsupported(why),
        status => status.because(why),
    })
}
