//! Compiles a program's files, in an older or a wider dialect if the plain one fails.
//!
//! What a textbook needs is added only once the compiler has missed it. So a program for today's
//! CUDA sees none of it, and does not wait for its headers. One retry with all of them would not do:
//! they take seconds to compile, and define names that a program may use for something else.

use rayon::prelude::*;
use warpcamp_toolchain::{Diagnostic, Error, Flags, Level, Object, Source, Toolchain};

use crate::compile_errors::Cause;
use crate::library::Backend;

pub const DEVICE_RUNTIME: &str = "warpcamp/device_runtime.h";

/// One translation unit.
pub struct Unit {
    pub object: Object,
    /// If it needed names from an older CUDA: the compiler's first error without them.
    pub outdated: Option<Diagnostic>,
}

pub fn compile(
    toolchain: &Toolchain,
    backend: Backend,
    sources: &[Source],
    flags: &Flags,
) -> Result<Vec<Unit>, Error> {
    let compile_alone = |source| in_any_dialect(toolchain, std::slice::from_ref(source), flags);
    let units: Vec<Unit> = sources.par_iter().map(compile_alone).collect::<Result<_, _>>()?;

    let diagnostics = units.iter().flat_map(|unit| &unit.object.diagnostics);
    let causes: Vec<_> = diagnostics.map(|diagnostic| Cause::of(&diagnostic.message)).collect();
    // A real GPU would need NVIDIA's own device runtime.
    let launches_on_device =
        causes.contains(&Cause::LaunchOnDevice) && backend == Backend::Emulator;
    let is_extern = |cause: &Cause| match cause {
        // With no other file to define it, as for `extern __shared__ Tiles tiles`, it is this one's.
        Cause::ExternVariable => sources.iter().filter(|source| is_cuda(source)).count() > 1,
        _ => matches!(cause, Cause::ExternFunction | Cause::DeviceRuntimeCall(_)),
    };
    if !launches_on_device && !causes.iter().any(is_extern) {
        return Ok(units);
    }

    // The device code has to be linked, so all the CUDA files become one relocatable unit.
    let cuda_sources: Vec<_> = sources.iter().filter(|source| is_cuda(source)).cloned().collect();
    let mut flags = Flags { is_relocatable: true, ..flags.clone() };
    if launches_on_device {
        flags.preludes.push(DEVICE_RUNTIME);
    }
    let joined = in_any_dialect(toolchain, &cuda_sources, &flags)?;
    let host_units = sources.iter().zip(units).filter(|(source, _)| !is_cuda(source));
    Ok(host_units.map(|(_, unit)| unit).chain([joined]).collect())
}

fn is_cuda(source: &Source) -> bool {
    source.name.to_lowercase().ends_with(".cu")
}

fn errors(object: &Object) -> impl Iterator<Item = &Diagnostic> {
    object.diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error)
}

fn in_any_dialect(toolchain: &Toolchain, sources: &[Source], flags: &Flags) -> Result<Unit, Error> {
    let first = toolchain.compile_object(sources, flags)?;
    let causes: Vec<_> = errors(&first).map(|error| Cause::of(&error.message)).collect();
    let is_same_in_any_dialect = |cause: &Cause| {
        matches!(cause, Cause::LaunchOnDevice | Cause::ExternFunction | Cause::MissingHeader(_))
    };
    if causes.iter().all(is_same_in_any_dialect) {
        return Ok(Unit { object: first, outdated: None });
    }

    // C++20 took names, such as `lerp`, that older programs define for themselves.
    // CCCL needs at least C++17, whatever the user has asked for.
    let mut older = Flags { standard: flags.standard.max(Some(17)), ..flags.clone() };
    let supplied = preludes(sources, &causes);
    older.preludes.extend(&supplied);
    let second = toolchain.compile_object(sources, &older)?;
    if second.files.is_empty() {
        // The fewer errors are the nearer to what is really wrong.
        let object = if errors(&second).count() < causes.len() { second } else { first };
        return Ok(Unit { object, outdated: None });
    }
    let first_error = errors(&first).next().filter(|_| !supplied.is_empty());
    Ok(Unit { object: second, outdated: first_error.map(|error| by_file_name(error, &first)) })
}

/// The error, with a place that does not depend on the folder in which `object` was compiled.
fn by_file_name(error: &Diagnostic, object: &Object) -> Diagnostic {
    let place = error.place.as_ref().and_then(|(path, line)| {
        let name = object.own_file(path)?.file_name()?.to_str()?.to_owned();
        Some((name, *line))
    });
    Diagnostic { place, ..error.clone() }
}

/// The headers that may supply what the compiler missed.
fn preludes(sources: &[Source], causes: &[Cause]) -> Vec<&'static str> {
    if !causes.iter().any(|cause| cause.may_be_outdated()) {
        return Vec::new();
    }
    let uses = |library: &str| {
        let misses_its_name = causes.iter().any(|cause| match cause {
            Cause::Undeclared(name) | Cause::MissingMember(name) => {
                name.split("::").next() == Some(library)
            }
            _ => false,
        });
        let is_included = sources.iter().any(|source| includes_from(source, library));
        sources.iter().all(is_cuda) && (misses_its_name || is_included)
    };
    let misses_cudnn_name =
        |cause: &Cause| matches!(cause, Cause::Undeclared(name) if name.starts_with("cudnn"));
    let uses_cudnn = causes.iter().any(misses_cudnn_name)
        || sources.iter().any(|source| includes_from(source, "cudnn.h"));
    let choices = [
        ("warpcamp/old/library.h", causes.contains(&Cause::MissingMember("std"))),
        ("warpcamp/old/driver.h", causes.contains(&Cause::TooFewArguments)),
        ("warpcamp/old/standard.h", true),
        ("warpcamp/old/thrust.h", uses("thrust")),
        ("warpcamp/old/cub.h", uses("cub")),
        ("warpcamp/old/cudnn.h", uses_cudnn),
        // Last, since its macro would spoil the others.
        ("warpcamp/old/textures.h", causes.contains(&Cause::NotATemplate("texture"))),
    ];
    choices.into_iter().filter(|&(_, is_needed)| is_needed).map(|(header, _)| header).collect()
}

/// Whether the file has an `#include` of a header in this folder, or of this name.
fn includes_from(source: &Source, folder: &str) -> bool {
    let mut directives = source.text.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
    directives.any(|directive| {
        let path = directive.trim_start().strip_prefix("include").unwrap_or_default();
        path.split(['<', '"', '/']).any(|component| component == folder)
    })
}
