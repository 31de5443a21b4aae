//! The CUDA host APIs on the emulator: streams, events, several GPUs and a virtual clock.
//!
//! A [`Program`] is built by NVIDIA's compiler and linked against a thin library in place of
//! libcudart. It runs as a process of its own, and the library sends each call here:
//!
//! - `serve` reads the request from the `connection`, and finds it in the table in `api`;
//! - the call's handler acts on the process's `session`, whose parts are in `state`;
//! - what it queues in a stream goes through `work`. That takes effect at once; its time, and what
//!   it is ordered with, are worked out beside it.

mod api;
mod bindings;
mod card;
mod compile_errors;
mod connection;
mod dialect;
mod ending;
mod exchange;
mod fatbin;
mod figures;
mod findings;
mod forking;
mod gaps;
mod handles;
mod imports;
mod interpreter;
mod journal;
mod library;
mod lines;
mod math_libraries;
mod nvcc;
mod nvrtc;
mod prebuilt;
mod process;
mod program;
mod progress;
mod run;
mod rust;
mod serve;
mod session;
mod settings;
mod state;
mod status;
mod timeline;
mod trial;
mod variables;
mod work;

pub use api::supported_calls;
pub use exchange::{Brief, Handover, Input, Ledger, Queue, Wanted};
pub use forking::Forking;
pub use gaps::blame_gaps;
pub use interpreter::Interpreter;
pub use journal::{HostCall, Invocation, Journal, LaunchRecord, Operation, Pointer, Transfer};
pub use library::{Backend, HEADERS};
pub use nvcc::emulator_toolkit;
pub use prebuilt::Prebuilt;
pub use program::{Build, Program, Recipe};
pub use progress::{Listener, Wait};
pub use run::{Confine, Ending, Error, Outcome};
pub use settings::{Checks, Effort, Limits, Settings};
pub use state::recorder::Totals;
pub use timeline::{Span, Timeline, Track, size};
pub use work::operators::{OperatorWork, Pipe};
