//! Linking device code as the program runs: through the driver's linker, or as it registers
//! relocatable code.

use warpcamp_toolchain::{Flags, Source, link_ptx};

use super::modules::{self, tool_failure};
use super::prelude::*;
use crate::compile_errors::DEVICE_RUNTIME_PREFIX;
use crate::dialect::DEVICE_RUNTIME;
use crate::library::HEADERS;
use crate::state::image;

/// Of `CUjit_option`.
const WALL_TIME: u32 = 2;
/// Each is followed by the option that gives its size.
const LOG_BUFFERS: [u32; 2] = [3, 5];
/// `CU_JIT_INPUT_LIBRARY` and the one before it are files of the host's.
const HOST_INPUTS: [u32; 2] = [3, 4];
const EMPTY_ARCHIVE_BYTES: u64 = 8;

/// The options of a compilation, and their values.
pub struct JitOptions {
    count: u32,
    names: In<u32>,
    values: Out<u64>,
}

impl Argument for JitOptions {
    const WORDS: usize = 3;

    fn decode(words: &mut Words) -> Self {
        let count = u32::decode(words);
        let names = In::decode(words);
        Self { count, names, values: Out::decode(words) }
    }
}

impl JitOptions {
    /// Gives the results that the options ask for: empty logs, and no time.
    pub fn answer(self, session: &mut Session) -> CallResult {
        let memory = &mut session.memory;
        let names = memory.read_array(self.names, self.count as usize)?;
        let values = memory.read_array(self.values.into_input(), self.count as usize)?;
        let find = |name| names.iter().position(|&known| known == name);
        if let Some(time) = find(WALL_TIME) {
            memory.write(self.values.element(time), 0)?;
        }
        for log in LOG_BUFFERS {
            let (Some(buffer), Some(size)) = (find(log), find(log + 1)) else { continue };
            if values[buffer] != 0 && values[size] as u32 > 0 {
                memory.write(Out::new(values[buffer]), 0u8)?;
            }
            memory.write(self.values.element(size), 0)?;
        }
        Ok(())
    }
}

pub fn declare(table: &mut Table) {
    table.add(create, &[driver("cuLinkCreate_v2", 6050)]);
    table.add(add, &[driver("cuLinkAddData_v2", 6050)]);
    table.add_written_in_cpp(&[driver("cuLinkAddFile_v2", 6050), driver("cuLinkComplete", 5050)]);
    let request = |symbol| internal(symbol, Library::Driver).titled("cuLinkComplete");
    table.add(complete, &[request("warpcampLink")]);
    table.add(take_result, &[request("warpcampLinked")]).works_after_fault();
    table.add(destroy, &[driver("cuLinkDestroy", 5050)]);
}

/// With the device runtime, if they call it.
pub fn link(session: &Session, mut units: Vec<String>) -> CallResult<String> {
    if units.iter().any(|unit| unit.contains(DEVICE_RUNTIME_PREFIX)) {
        units.push(device_runtime(session)?);
    }
    link_ptx(&units).map_err(|error| Status::InvalidPtx.because(error.to_string()))
}

fn device_runtime(session: &Session) -> CallResult<String> {
    let flags = Flags {
        sm: session.setup.gpu.sm,
        headers: HEADERS.into(),
        preludes: vec![DEVICE_RUNTIME],
        is_relocatable: true,
        ..Flags::default()
    };
    let sources = [Source::new("device_runtime.cu", "")];
    let object = session.setup.toolchain.compile_object(&sources, &flags).map_err(tool_failure)?;
    let (binary, _) = object.device.ok_or_else(|| {
        CallError::unsupported("the device runtime, which this machine's compiler refuses,")
    })?;
    Ok(binary.ptx)
}

fn create(session: &mut Session, options: JitOptions, out: Out<LinkHandle>) -> CallResult {
    options.answer(session)?;
    session.memory.write(out, session.modules.start_link())
}

fn add(
    session: &mut Session,
    handle: LinkHandle,
    kind: u32,
    data: In<u8>,
    bytes: u64,
    _name: Ignored,
    options: JitOptions,
) -> CallResult {
    session.modules.link(handle)?;
    options.answer(session)?;
    if HOST_INPUTS.contains(&kind) {
        // The libcudadevrt of `warpcamp nvcc` has no members, since `link` adds what it would.
        return match bytes == EMPTY_ARCHIVE_BYTES {
            true => Ok(()),
            false => Err(CallError::unsupported("linking an object file or a library at run time")),
        };
    }
    let ptx = image::read_ptx(&mut session.memory, data.0, session.setup.gpu.sm)?;
    session.modules.link(handle)?.push(ptx.text);
    Ok(())
}

/// The result stands in for a cubin. It is PTX, which loads as one would.
fn complete(session: &mut Session, handle: LinkHandle) -> CallResult {
    let units = session.modules.link(handle)?.clone();
    let linked = link(session, units)?;
    modules::assemble(session, &linked, None)?;
    *session.modules.link(handle)? = vec![linked];
    Ok(())
}

fn take_result(session: &mut Session, handle: LinkHandle) -> CallResult<String> {
    Ok(session.modules.link(handle)?.concat())
}

fn destroy(session: &mut Session, handle: LinkHandle) -> CallResult {
    session.modules.end_link(handle)
}
