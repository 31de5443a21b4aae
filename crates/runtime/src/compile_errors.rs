//! What the compiler's errors mean for a program.
//!
//! nvcc numbers only its warnings, and g++ and ptxas number nothing. So the few errors that we act
//! on are told by their text, here and nowhere else. One that is not recognised is shown as it is.

use warpcamp_diagnostics::{Finding, Kind};

use crate::gaps;

/// How the names of the device runtime's calls start, in PTX.
pub const DEVICE_RUNTIME_PREFIX: &str = "__cudaCDP2";

/// How the names of NVIDIA's libraries start, in their headers and their functions.
const LIBRARIES: [(&str, &str); 16] = [
    ("cudnn", "cuDNN"),
    ("cublas", "cuBLAS"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND"),
    ("cusparse", "cuSPARSE"),
    ("cusolver", "cuSOLVER"),
    ("cutensor", "cuTENSOR"),
    ("cutlass", "CUTLASS"),
    ("cupti", "CUPTI"),
    ("nccl", "NCCL"),
    ("npp", "NPP"),
    ("nvjpeg", "nvJPEG"),
    ("nvml", "NVML"),
    ("nvrtc", "NVRTC"),
    ("nvshmem", "NVSHMEM"),
    ("nvtx", "NVTX"),
];

/// How GCC says, of C++ and of C, that nothing declares the first name that it quotes.
const UNDECLARED_IN_GCC: [&str; 5] = [
    "was not declared",
    "does not name a type",
    "implicit declaration of function",
    "unknown type name",
    "undeclared (first use",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause<'a> {
    MissingHeader(&'a str),
    /// A name that nothing declares.
    Undeclared(&'a str),
    /// This namespace or class lacks a member.
    MissingMember(&'a str),
    /// A name is used as a template, and is none.
    NotATemplate(&'a str),
    /// It may be a name that is missing, in a message that does not say which.
    UnknownName,
    TooFewArguments,
    /// Such as `vote` without `.sync`, which ptxas no longer takes.
    RemovedInstruction,
    /// A kernel launches a kernel, which needs relocatable device code.
    LaunchOnDevice,
    /// Device code calls a function of another file's.
    ExternFunction,
    /// A warning: device code declares a variable of another file's.
    ExternVariable,
    /// Device code makes this call of the runtime's, named without `cuda`, which ours lacks.
    DeviceRuntimeCall(&'a str),
    SynchronizeOnDevice,
    Other,
}

impl<'a> Cause<'a> {
    pub fn of(message: &'a str) -> Self {
        let says = |text| message.contains(text);
        let quoted = message.split('"').nth(1).unwrap_or_default();
        if let Some((header, _)) = message.split_once(": No such file") {
            Self::MissingHeader(header)
        } else if says("separate compilation mode") {
            Self::LaunchOnDevice
        } else if let Some((_, call)) = message.split_once(DEVICE_RUNTIME_PREFIX) {
            Self::DeviceRuntimeCall(
                call.split(|c: char| !c.is_alphanumeric()).next().unwrap_or(call),
            )
        } else if says("Unresolved extern function") {
            Self::ExternFunction
        } else if says("treated as a static definition") {
            Self::ExternVariable
        } else if says("__host__ function(\"cudaDeviceSynchronize") {
            Self::SynchronizeOnDevice
        } else if says("is undefined") {
            Self::Undeclared(quoted)
        } else if UNDECLARED_IN_GCC.into_iter().any(says) {
            Self::Undeclared(message.split('\'').nth(1).unwrap_or_default())
        } else if says("has no member") {
            Self::MissingMember(quoted)
        } else if let Some((name, _)) = message.split_once(" is not a template") {
            Self::NotATemplate(name)
        } else if says("not a template") || says("not a class") {
            Self::UnknownName
        } else if says("too few arguments") {
            Self::TooFewArguments
        } else if says("without '.sync'") {
            Self::RemovedInstruction
        } else {
            Self::Other
        }
    }

    /// Whether an older CUDA may have accepted the code.
    pub fn may_be_outdated(self) -> bool {
        matches!(
            self,
            Self::Undeclared(_)
                | Self::MissingMember(_)
                | Self::NotATemplate(_)
                | Self::UnknownName
                | Self::TooFewArguments
                | Self::RemovedInstruction
        )
    }
}

/// The library of NVIDIA's that a header or a function is of.
pub fn library_of(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    LIBRARIES.iter().find(|(start, _)| name.starts_with(start)).map(|(_, title)| *title)
}

/// The finding for one of the compiler's errors, which may be about a gap of ours.
pub fn finding(message: &str) -> Finding {
    let error = Finding::error(Kind::Compile, message);
    match Cause::of(message) {
        Cause::MissingHeader(header) if let Some(library) = library_of(header) => {
            gaps::refused(&format!("{library} (`{header}`)"))
        }
        Cause::MissingHeader(header) if header.starts_with("helper_") => {
            error.help("it is in NVIDIA's cuda-samples: name their folder `Common` with `-I`")
        }
        Cause::MissingHeader(_) => {
            error.help("if the header is in another folder, name that folder with `-I`")
        }
        Cause::Undeclared(name) if library_of(name).is_some() => {
            gaps::refused(&format!("`{name}`"))
        }
        Cause::LaunchOnDevice => {
            gaps::refused("dynamic parallelism (a launch from device code) on a real GPU")
                .help("the emulator has it: use `--device emu:a100-40gb`")
        }
        Cause::DeviceRuntimeCall(call) => gaps::refused(&format!("`cuda{call}` in device code")),
        Cause::SynchronizeOnDevice => {
            Finding::error(Kind::Compile, "CUDA 12 removed a kernel's wait for its children")
                .help("launch what needs their results into cudaStreamTailLaunch")
        }
        Cause::NotATemplate("surface") => {
            Finding::error(Kind::Compile, "CUDA 12 removed surface references")
                .help("use a surface object, from cudaCreateSurfaceObject")
        }
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::Cause;

    #[test]
    fn an_error_gives_the_name_that_it_is_about() {
        let errors = [
            ("cudnn.h: No such file or directory", Cause::MissingHeader("cudnn.h")),
            ("identifier \"nope\" is undefined", Cause::Undeclared("nope")),
            ("namespace \"std\" has no member \"cout\"", Cause::MissingMember("std")),
            ("'f' was not declared in this scope; did you mean 'g'?", Cause::Undeclared("f")),
            ("texture is not a template", Cause::NotATemplate("texture")),
            ("Unresolved extern function '__cudaCDP2Malloc'", Cause::DeviceRuntimeCall("Malloc")),
            ("Unresolved extern function '_Z1fv'", Cause::ExternFunction),
            ("expected a \";\"", Cause::Other),
        ];
        for (message, cause) in errors {
            assert_eq!(Cause::of(message), cause);
        }
    }
}
