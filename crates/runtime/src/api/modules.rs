//! Loading device code, and finding its kernels and variables.
//!
//! A module serves every device. So a `CUlibrary` is a module, and a `CUkernel` a function.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{DeviceCode, short_name};
use warpcamp_toolchain::PtxVersion;

use super::CUDA_VERSION;
use super::linking::{self, JitOptions};
use super::prelude::*;
use crate::compile_errors::{self, Cause};
use crate::prebuilt;
use crate::state::heap::MemoryKind;
use crate::state::image;
use crate::state::modules::Symbol;
use crate::work::wait;

/// `FATBINC_LINK_VERSION`
const LINKED_FATBIN: u64 = 2;

pub struct Variable {
    pub address: u64,
    pub bytes: u64,
}

pub fn declare(table: &mut Table) {
    table.add_written_in_cpp(&[
        driver("cuModuleLoad", 2000),
        driver("cuLibraryLoadFromFile", 12000),
    ]);
    table.add(load, &[driver("cuModuleLoadData", 2000), driver("cuModuleLoadFatBinary", 2000)]);
    table.add(load_with_options, &[driver("cuModuleLoadDataEx", 2010)]);
    table.add(load_library, &[driver("cuLibraryLoadData", 12000)]);
    table.add(unload, &[driver("cuModuleUnload", 2000), driver("cuLibraryUnload", 12000)]);
    table.add(
        get_function,
        &[driver("cuModuleGetFunction", 2000), driver("cuLibraryGetKernel", 12000)],
    );
    table.add(
        get_global,
        &[driver("cuModuleGetGlobal_v2", 3020), driver("cuLibraryGetGlobal", 12000)],
    );
    table.add(get_module_of_library, &[driver("cuLibraryGetModule", 12000)]);
    table.add(get_function_of_kernel, &[driver("cuKernelGetFunction", 12000)]);
    let calls = [driver("cuFuncGetModule", 11000), driver("cuKernelGetLibrary", 12050)];
    table.add(get_module_of_function, &calls);
    let calls = [driver("cuFuncGetParamInfo", 12040), driver("cuKernelGetParamInfo", 12040)];
    table.add(get_parameter, &calls);
    table.add_written_in_cpp(&[driver("cuFuncGetName", 12030), driver("cuKernelGetName", 12030)]);
    table
        .add(get_name, &[internal("warpcampKernelName", Library::Driver).titled("cuFuncGetName")])
        .works_after_fault();
    table.add(get_symbol_address, &[runtime("cudaGetSymbolAddress")]);
    table.add(get_symbol_size, &[runtime("cudaGetSymbolSize")]);

    // nvcc's own code calls these before `main`, and at the end.
    let generated = |symbol| runtime(symbol).undocumented();
    table.add(register_fatbin, &[generated("__cudaRegisterFatBinary")]).works_after_fault();
    let calls = ["__cudaRegisterFunction", "__cudaRegisterVar"].map(generated);
    table.add(register_symbol, &calls).works_after_fault();
    table.add(register_managed, &[generated("__cudaRegisterManagedVar")]).works_after_fault();
    let calls = ["__cudaRegisterFatBinaryEnd", "__cudaInitModule"].map(generated);
    table.add(|_: &mut Session, _: ModuleHandle| Ok(true), &calls).works_after_fault();
    table.add(unregister_fatbin, &[generated("__cudaUnregisterFatBinary")]).works_after_fault();
}

/// As a status, a fault of the machine would become the program's.
pub fn tool_failure(error: warpcamp_toolchain::Error) -> CallError {
    match error {
        warpcamp_toolchain::Error::Runaway(runaway) => Status::Unknown.because(runaway.to_string()),
        error => CallError::fatal(Finding::error(Kind::Unsupported, error.to_string())),
    }
}

fn assemble_image(session: &mut Session, image: u64) -> CallResult<Arc<DeviceCode>> {
    let ptx = image::read_ptx(&mut session.memory, image, session.setup.gpu.sm)?;
    assemble(session, &ptx.text, ptx.max_registers)
}

/// The machine code is made afresh from the PTX, so that the two are sure to agree.
pub fn assemble(
    session: &Session,
    ptx: &str,
    max_registers: Option<u32>,
) -> CallResult<Arc<DeviceCode>> {
    let mut ptx = ptx.to_owned();
    let toolchain = &session.setup.toolchain;
    let interpreter = session.setup.interpreter.as_ref();
    if interpreter.is_some() {
        // The package hands over PTX in the place of a cubin, which any driver of its series takes.
        ptx = PtxVersion::of_cuda(CUDA_VERSION as u32).impose_on(&ptx);
    }
    let compiled = toolchain.assemble_within(&ptx, session.setup.gpu.sm, max_registers);
    let compiled = compiled.map_err(tool_failure)?;
    let Some(binary) = compiled.binary else {
        let errors: Vec<_> = compiled.diagnostics.into_iter().map(|error| error.message).collect();
        let is_gap = |error: &&String| matches!(Cause::of(error), Cause::DeviceRuntimeCall(_));
        if let Some(gap) = errors.iter().find(is_gap) {
            return Err(CallError::fatal(compile_errors::finding(gap)));
        }
        return Err(Status::InvalidPtx.because(errors.join("; ")));
    };
    let own_file = |path: &str| match interpreter {
        Some(interpreter) if Path::new(path).is_absolute() => interpreter.own_file(path),
        None if Path::new(path).is_absolute() && Path::new(path).is_file() => {
            prebuilt::own_file(path, toolchain)
        }
        _ => (!path.contains("/include/")).then(|| path.to_owned()),
    };
    let code = DeviceCode::new(toolchain, binary, own_file);
    if !session.setup.settings.is_timed() {
        code.skip_disassembly();
    }
    Ok(Arc::new(code))
}

fn load(session: &mut Session, out: Out<ModuleHandle>, image: In<u8>) -> CallResult {
    let code = assemble_image(session, image.0)?;
    session.memory.write(out, session.modules.load(code))
}

fn load_with_options(
    session: &mut Session,
    out: Out<ModuleHandle>,
    image: In<u8>,
    options: JitOptions,
) -> CallResult {
    options.answer(session)?;
    load(session, out, image)
}

fn load_library(
    session: &mut Session,
    out: Out<ModuleHandle>,
    image: In<u8>,
    _options: [Ignored; 6],
) -> CallResult {
    load(session, out, image)
}

fn unload(session: &mut Session, module: ModuleHandle) -> CallResult {
    session.modules.unload(module)
}

fn get_function(
    session: &mut Session,
    out: Out<SymbolHandle>,
    module: ModuleHandle,
    name: TextPtr,
) -> CallResult {
    let name = session.memory.read_text(name)?;
    session.instance(module, session.device())?;
    if !session.modules.get(module)?.has_kernel(&name) {
        let why = format!("there is no kernel called `{name}`; is it `extern \"C\"`?");
        return Err(Status::SymbolNotFound.because(why));
    }
    let handle = session.modules.new_symbol_handle();
    session.modules.register(handle, Symbol { module, name });
    session.memory.write(out, handle)
}

fn get_module_of_library(
    session: &mut Session,
    out: Out<ModuleHandle>,
    library: ModuleHandle,
) -> CallResult {
    session.modules.get(library)?;
    session.memory.write(out, library)
}

fn get_function_of_kernel(
    session: &mut Session,
    out: Out<SymbolHandle>,
    kernel: SymbolHandle,
) -> CallResult {
    session.modules.function(kernel)?;
    session.memory.write(out, kernel)
}

fn get_module_of_function(
    session: &mut Session,
    out: Out<ModuleHandle>,
    function: SymbolHandle,
) -> CallResult {
    let module = session.modules.function(function)?.module;
    session.memory.write(out, module)
}

/// Callers count the parameters by asking until it fails, so that is no finding.
fn get_parameter(
    session: &mut Session,
    function: SymbolHandle,
    index: u64,
    offset: Option<Out<u64>>,
    bytes: Option<Out<u64>>,
) -> CallResult {
    let function = session.modules.function(function)?;
    let range = function.compiled.kernel.param_ranges().nth(index as usize);
    let range = range.ok_or(CallError::Unreported(Status::InvalidValue))?;
    session.memory.write_if_wanted(offset, range.start as u64)?;
    session.memory.write_if_wanted(bytes, range.len() as u64)
}

/// `None` for a handle that is not a kernel's.
fn get_name(session: &mut Session, function: SymbolHandle) -> CallResult<Option<String>> {
    Ok(session.modules.symbol(function).map(|symbol| symbol.name.clone()))
}

fn get_global(
    session: &mut Session,
    address: Option<Out<u64>>,
    bytes: Option<Out<u64>>,
    module: ModuleHandle,
    name: TextPtr,
) -> CallResult {
    let name = session.memory.read_text(name)?;
    let variable = locate(session, &Symbol { module, name })?;
    session.memory.write_if_wanted(address, variable.address)?;
    session.memory.write_if_wanted(bytes, variable.bytes)
}

fn get_symbol_address(session: &mut Session, out: Out<u64>, symbol: SymbolHandle) -> CallResult {
    let variable = find_variable(session, symbol)?;
    session.memory.write(out, variable.address)
}

fn get_symbol_size(session: &mut Session, out: Out<u64>, symbol: SymbolHandle) -> CallResult {
    let variable = find_variable(session, symbol)?;
    session.memory.write(out, variable.bytes)
}

/// On the current device.
pub fn find_variable(session: &mut Session, handle: SymbolHandle) -> CallResult<Variable> {
    let why = "pass a __device__ or __constant__ variable itself, not its name or its address";
    let symbol = session.modules.symbol(handle).cloned();
    locate(session, &symbol.ok_or_else(|| Status::InvalidSymbol.because(why))?)
}

fn locate(session: &mut Session, Symbol { module, name }: &Symbol) -> CallResult<Variable> {
    let instance = session.instance(*module, session.device())?;
    let Some(DevicePtr(address)) = session.modules.get(*module)?.variable(&instance, name) else {
        return Err(Status::SymbolNotFound.because(format!("there is no variable called `{name}`")));
    };
    Ok(Variable { address, bytes: session.memory.heap.buffer_bytes(address) })
}

/// `wrapper` is a `__fatBinC_Wrapper_t`: a magic number and a version, the fatbin's address, and
/// that of a list of the relocatable fatbins that it was linked from.
fn register_fatbin(session: &mut Session, wrapper: In<[u64; 3]>) -> CallResult<u64> {
    let [tag, address, list] = session.memory.read(wrapper)?;
    let fatbin = image::read_fatbin(&mut session.memory, address)?;
    // The program's own machine code is never used, so it cannot forge what the model reads.
    let code = match session.setup.images.iter().find(|built| built.fatbin == fatbin) {
        Some(built) => Ok(built.code.clone()),
        None if tag >> 32 == LINKED_FATBIN => assemble_relocatable(session, list),
        None => assemble_image(session, address),
    };
    match code {
        Ok(code) => Ok(session.modules.load(code).0),
        // Nothing reads this call's status.
        Err(CallError::Failed(_, why)) => {
            let message = format!("the program's device code cannot be loaded: {why}");
            Err(CallError::fatal(Finding::error(Kind::Compile, message)))
        }
        Err(error) => Err(error),
    }
}

/// The `list` of fatbins ends with a null pointer.
fn assemble_relocatable(session: &mut Session, list: u64) -> CallResult<Arc<DeviceCode>> {
    let mut units = Vec::new();
    let mut max_registers = None;
    for entry in (list..).step_by(8) {
        let Some(fatbin) = NonZero::new(session.memory.read(In::<u64>::new(entry))?) else { break };
        let ptx = image::read_ptx(&mut session.memory, fatbin.get(), session.setup.gpu.sm)?;
        max_registers = max_registers.max(ptx.max_registers);
        units.push(ptx.text);
    }
    let linked = linking::link(session, units)?;
    assemble(session, &linked, max_registers)
}

fn register_symbol(
    session: &mut Session,
    module: ModuleHandle,
    handle: SymbolHandle,
    _device_address: Ignored,
    name: TextPtr,
) -> CallResult {
    let name = session.memory.read_text(name)?;
    session.modules.register(handle, Symbol { module, name });
    Ok(())
}

/// Moves the variable to managed memory. The host's code reaches it through `pointer`.
fn register_managed(
    session: &mut Session,
    module: ModuleHandle,
    pointer: Out<u64>,
    _device_address: Ignored,
    name: TextPtr,
) -> CallResult {
    let symbol = Symbol { module, name: session.memory.read_text(name)? };
    let variable = locate(session, &symbol)?;
    let memory = &mut session.memory;
    let address =
        memory.allocate_shared(MemoryKind::Managed, variable.bytes, session.caller.site)?;
    let initial_value = memory.load(variable.address, variable.bytes as usize)?;
    memory.store(address, &initial_value)?;
    memory.heap.disown(address);
    memory.heap.rename(address, &short_name(&symbol.name));

    session.modules.register(SymbolHandle(pointer.0), symbol.clone());
    session.modules.register(SymbolHandle(address), symbol.clone());
    session.modules.get(module)?.make_managed(symbol.name, DevicePtr(address));
    memory.write(pointer, address)
}

fn unregister_fatbin(session: &mut Session, _: ModuleHandle) -> CallResult {
    if wait::flush_printed(session)? {
        let message = "the program ends without waiting for a kernel that prints";
        let help = "on a GPU that output may be lost: call cudaDeviceSynchronize before the end";
        session.recorder.findings.add(Finding::advice(Kind::Api, message).help(help));
    }
    Ok(())
}
