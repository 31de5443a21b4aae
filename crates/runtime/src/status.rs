//! How a call fails: CUDA's error codes, and what each library makes of them.

use std::io;

use crate::findings::UnresolvedFinding;
use crate::math_libraries::{self, MathLibrary};

macro_rules! statuses {
    ($($name:ident = $number:literal, $driver_name:literal, $text:literal;)*) => {
        /// As `cudaError_t` numbers them. Some are given only by the library in the program, and
        /// some only on real GPUs; a program may still ask for their names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Status { $($name = $number),* }

        const DESCRIPTIONS: &[Description] = &[$(Description {
            status: Status::$name,
            runtime_name: concat!("cudaError", stringify!($name)),
            driver_name: $driver_name,
            text: $text,
        }),*];
    };
}

struct Description {
    status: Status,
    runtime_name: &'static str,
    /// What follows `CUDA_ERROR_`. Empty if the driver has no such code.
    driver_name: &'static str,
    text: &'static str,
}

statuses! {
    InvalidValue = 1, "INVALID_VALUE", "invalid argument";
    MemoryAllocation = 2, "OUT_OF_MEMORY", "out of memory";
    InitializationError = 3, "NOT_INITIALIZED", "initialization error";
    CudartUnloading = 4, "DEINITIALIZED", "driver shutting down";
    InvalidConfiguration = 9, "", "invalid configuration argument";
    InvalidPitchValue = 12, "", "invalid pitch argument";
    InvalidSymbol = 13, "", "invalid device symbol";
    InvalidDevicePointer = 17, "", "invalid device pointer";
    InvalidTexture = 18, "", "invalid texture reference";
    InvalidChannelDescriptor = 20, "", "invalid channel descriptor";
    InvalidMemcpyDirection = 21, "", "invalid copy direction for memcpy";
    InvalidFilterSetting = 26, "", "linear filtering not supported for non-float type";
    InvalidNormSetting = 27, "", "read as normalized float not supported for data type";
    InsufficientDriver = 35, "", "CUDA driver version is insufficient for CUDA runtime version";
    DevicesUnavailable = 46, "DEVICE_UNAVAILABLE",
        "CUDA-capable device(s) is/are busy or unavailable";
    MissingConfiguration = 52, "", "__global__ function call is not configured";
    LaunchPendingCountExceeded = 69, "",
        "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount";
    InvalidDeviceFunction = 98, "", "invalid device function";
    NoDevice = 100, "NO_DEVICE", "no CUDA-capable device is detected";
    InvalidDevice = 101, "INVALID_DEVICE", "invalid device ordinal";
    InvalidKernelImage = 200, "INVALID_IMAGE", "device kernel image is invalid";
    DeviceUninitialized = 201, "INVALID_CONTEXT", "invalid device context";
    NoKernelImageForDevice = 209, "NO_BINARY_FOR_GPU",
        "no kernel image is available for execution on the device";
    ECCUncorrectable = 214, "ECC_UNCORRECTABLE", "uncorrectable ECC error encountered";
    UnsupportedLimit = 215, "UNSUPPORTED_LIMIT", "limit is not supported on this architecture";
    PeerAccessUnsupported = 217, "PEER_ACCESS_UNSUPPORTED",
        "peer access is not supported between these two devices";
    InvalidPtx = 218, "INVALID_PTX", "a PTX JIT compilation failed";
    FileNotFound = 301, "FILE_NOT_FOUND", "file not found";
    OperatingSystem = 304, "OPERATING_SYSTEM", "OS call failed or operation not supported on this OS";
    InvalidResourceHandle = 400, "INVALID_HANDLE", "invalid resource handle";
    IllegalState = 401, "ILLEGAL_STATE", "the operation cannot be performed in the present state";
    SymbolNotFound = 500, "NOT_FOUND", "named symbol not found";
    NotReady = 600, "NOT_READY", "device not ready";
    IllegalAddress = 700, "ILLEGAL_ADDRESS", "an illegal memory access was encountered";
    LaunchOutOfResources = 701, "LAUNCH_OUT_OF_RESOURCES",
        "too many resources requested for launch";
    LaunchTimeout = 702, "LAUNCH_TIMEOUT", "the launch timed out and was terminated";
    PeerAccessAlreadyEnabled = 704, "PEER_ACCESS_ALREADY_ENABLED", "peer access is already enabled";
    PeerAccessNotEnabled = 705, "PEER_ACCESS_NOT_ENABLED", "peer access has not been enabled";
    Assert = 710, "ASSERT", "device-side assert triggered";
    HostMemoryAlreadyRegistered = 712, "HOST_MEMORY_ALREADY_REGISTERED",
        "part or all of the requested memory range is already mapped";
    HostMemoryNotRegistered = 713, "HOST_MEMORY_NOT_REGISTERED",
        "pointer does not correspond to a registered memory region";
    HardwareStackError = 714, "HARDWARE_STACK_ERROR", "hardware stack error";
    IllegalInstruction = 715, "ILLEGAL_INSTRUCTION", "an illegal instruction was encountered";
    MisalignedAddress = 716, "MISALIGNED_ADDRESS", "misaligned address";
    InvalidAddressSpace = 717, "INVALID_ADDRESS_SPACE",
        "operation not supported on global/shared address space";
    InvalidPc = 718, "INVALID_PC", "invalid program counter";
    LaunchFailure = 719, "LAUNCH_FAILED", "unspecified launch failure";
    CooperativeLaunchTooLarge = 720, "COOPERATIVE_LAUNCH_TOO_LARGE",
        "too many blocks in cooperative launch";
    NotPermitted = 800, "NOT_PERMITTED", "operation not permitted";
    NotSupported = 801, "NOT_SUPPORTED", "operation not supported";
    StreamCaptureUnsupported = 900, "STREAM_CAPTURE_UNSUPPORTED",
        "operation not permitted when stream is capturing";
    StreamCaptureInvalidated = 901, "STREAM_CAPTURE_INVALIDATED",
        "operation failed due to a previous error during capture";
    StreamCaptureMerge = 902, "STREAM_CAPTURE_MERGE",
        "operation would result in a merge of separate capture sequences";
    StreamCaptureUnmatched = 903, "STREAM_CAPTURE_UNMATCHED",
        "capture was not ended in the same stream as it began";
    StreamCaptureUnjoined = 904, "STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work";
    StreamCaptureIsolation = 905, "STREAM_CAPTURE_ISOLATION",
        "dependency created on uncaptured work in another stream";
    StreamCaptureImplicit = 906, "STREAM_CAPTURE_IMPLICIT",
        "operation would make the legacy stream depend on a capturing blocking stream";
    CapturedEvent = 907, "CAPTURED_EVENT",
        "operation not permitted on an event last recorded in a capturing stream";
    GraphExecUpdateFailure = 910, "GRAPH_EXEC_UPDATE_FAILURE",
        "the graph update was not performed because it included changes which violated \
         constraints specific to instantiated graph update";
    InvalidClusterSize = 912, "INVALID_CLUSTER_SIZE", "a kernel launch error has occurred due to cluster misconfiguration";
    Unknown = 999, "UNKNOWN", "unknown error";
}

const UNRECOGNISED: &str = "unrecognized error code";

/// Why a call did not succeed.
#[derive(Debug)]
pub enum CallError {
    /// The program misused the call. With the cause, in our words.
    Failed(Status, String),
    /// A status that is not this call's fault, or that programs expect.
    Unreported(Status),
    /// The call is right, but we lack what this names.
    Unsupported(String),
    /// It needs calls that other threads have yet to make.
    Blocked,
    /// The program cannot go on.
    Fatal(Box<UnresolvedFinding>),
    /// The same, for a reason that is in the journal.
    Stopped,
    /// The process is gone.
    Disconnected,
}

pub type CallResult<T = ()> = Result<T, CallError>;

impl CallError {
    pub fn fatal(finding: impl Into<UnresolvedFinding>) -> Self {
        Self::Fatal(Box::new(finding.into()))
    }

    pub fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported(what.into())
    }
}

impl From<io::Error> for CallError {
    fn from(_: io::Error) -> Self {
        Self::Disconnected
    }
}

impl Status {
    pub fn from_number(number: u32) -> Option<Self> {
        description(number).map(|description| description.status)
    }

    pub fn because(self, why: impl Into<String>) -> CallError {
        CallError::Failed(self, why.into())
    }

    /// Fails with this status unless `condition` holds.
    pub fn unless(self, condition: bool, why: &str) -> CallResult {
        if condition { Ok(()) } else { Err(self.because(why)) }
    }
}

fn description(number: u32) -> Option<&'static Description> {
    DESCRIPTIONS.iter().find(|description| description.status as u32 == number)
}

/// Whose call it is, which decides how its failure is numbered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Library {
    #[default]
    Runtime,
    Driver,
    Cublas,
    Cudnn,
    Cufft,
    Cusparse,
    Nccl,
    /// Its calls return no status.
    Nvtx,
}

const NCCL_UNHANDLED_CUDA_ERROR: u32 = 1;
const NCCL_INVALID_ARGUMENT: u32 = 4;
const NCCL_INVALID_USAGE: u32 = 5;

impl Library {
    fn math(self) -> Option<&'static MathLibrary> {
        match self {
            Self::Cublas => Some(&math_libraries::CUBLAS),
            Self::Cudnn => Some(&math_libraries::CUDNN),
            Self::Cufft => Some(&math_libraries::CUFFT),
            Self::Cusparse => Some(&math_libraries::CUSPARSE),
            _ => None,
        }
    }

    /// This library's number for one of the runtime's statuses.
    pub fn number(self, status: Status) -> u32 {
        use Status::{IllegalState, InvalidDeviceFunction, InvalidResourceHandle, InvalidValue};

        match (self, status) {
            (Self::Driver, InvalidDeviceFunction) => InvalidResourceHandle as u32,
            // The runtime's own codes for bad arguments.
            (Self::Driver, _) if (4..100).contains(&(status as u32)) => InvalidValue as u32,
            (Self::Nccl, InvalidValue | InvalidResourceHandle) => NCCL_INVALID_ARGUMENT,
            (Self::Nccl, IllegalState) => NCCL_INVALID_USAGE,
            (Self::Nccl, _) => NCCL_UNHANDLED_CUDA_ERROR,
            _ => self.math().map_or(status as u32, |library| library.number(status)),
        }
    }

    /// The name of one of this library's numbers, and its text.
    pub fn describe(self, number: u32) -> (String, &'static str) {
        let (name, text) = match (self, number, description(number)) {
            (Self::Runtime | Self::Nvtx, 0, _) => ("cudaSuccess", "no error"),
            (Self::Runtime | Self::Nvtx, _, Some(known)) => (known.runtime_name, known.text),
            (Self::Driver, 0, _) => ("CUDA_SUCCESS", "no error"),
            (Self::Driver, _, Some(known)) if !known.driver_name.is_empty() => {
                return (format!("CUDA_ERROR_{}", known.driver_name), known.text);
            }
            (Self::Nccl, 0, _) => ("ncclSuccess", "no error"),
            (Self::Nccl, NCCL_UNHANDLED_CUDA_ERROR, _) => {
                ("ncclUnhandledCudaError", "unhandled cuda error")
            }
            (Self::Nccl, NCCL_INVALID_ARGUMENT, _) => ("ncclInvalidArgument", "invalid argument"),
            (Self::Nccl, NCCL_INVALID_USAGE, _) => ("ncclInvalidUsage", "invalid usage"),
            _ if let Some(known) = self.math().and_then(|it| it.describe(number)) => known,
            _ => (UNRECOGNISED, UNRECOGNISED),
        };
        (name.into(), text)
    }
}
