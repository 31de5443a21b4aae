//! Finds or installs a Python with PyTorch and Triton, and starts it on the runtime.
//!
//! An [`Environment`] is the user's own, or the pinned one in their cache. The package in `python/`
//! gives PyTorch and Triton their device. It is put on the interpreter's path, so nothing is ever
//! installed into a user's environment.

mod conda;
mod download;
mod environment;
mod error;
mod install;
mod package;
mod pins;
mod program;

pub use environment::{Choice, Environment, Misfit, Origin, Versions};
pub use error::Error;
pub use install::Step;
pub use pins::Pins;
