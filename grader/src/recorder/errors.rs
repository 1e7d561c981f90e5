//! The error codes that the recorder can give, under the names that CUDA has for them.

/// An error code. The runtime and the driver share the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    InvalidPitch = 12,
    InvalidSymbol = 13,
    InvalidDirection = 21,
    InvalidDevice = 101,
    InvalidHandle = 400,
    IllegalState = 401,
    OutOfResources = 701,
    CooperativeTooLarge = 720,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureUnjoined = 904,
    InvalidCluster = 912,
}

/// A call that does not get a plain answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The card refuses it too, for this reason.
    Refused(Code, String),
    /// We cannot say what the card would do with this.
    Unmodelled(String),
}

impl Code {
    pub fn because<T>(self, reason: impl Into<String>) -> Result<T, Refusal> {
        Err(Refusal::Refused(self, reason.into()))
    }
}

/// The number, the runtime's name, the driver's if it has the code, and the description.
#[rustfmt::skip]
const NAMES: [(u64, &str, &str, &str); 17] = [
    (0, "cudaSuccess", "CUDA_SUCCESS", "no error"),
    (1, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE", "invalid argument"),
    (2, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"),
    (9, "cudaErrorInvalidConfiguration", "", "invalid configuration argument"),
    (12, "cudaErrorInvalidPitchValue", "", "invalid pitch argument"),
    (13, "cudaErrorInvalidSymbol", "", "invalid device symbol"),
    (21, "cudaErrorInvalidMemcpyDirection", "", "invalid copy direction for memcpy"),
    (98, "cudaErrorInvalidDeviceFunction", "", "invalid device function"),
    (101, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"),
    (400, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"),
    (401, "cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE", "the operation cannot be performed in the present state"),
    (701, "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch"),
    (720, "cudaErrorCooperativeLaunchTooLarge", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch"),
    (801, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"),
    (900, "cudaErrorStreamCaptureUnsupported", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing"),
    (904, "cudaErrorStreamCaptureUnjoined", "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work"),
    (912, "cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE", "a kernel launch error has occurred due to cluster misconfiguration"),
];

/// A code's name and description. The driver has neither for a code that it does not know.
pub fn describe(code: u64, runtime: bool) -> (&'static str, &'static str) {
    match (NAMES.iter().find(|entry| entry.0 == code), runtime) {
        (Some(&(_, name, _, text)), true) => (name, text),
        (Some(&(_, _, name, text)), false) if !name.is_empty() => (name, text),
        (_, true) => ("unrecognized error code", "unrecognized error code"),
        (_, false) => ("", ""),
    }
}
