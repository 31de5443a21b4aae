//! The exercises in PyTorch. Each is a script, which runs on the emulator's `cuda` device.

pub mod capstone;
pub mod compile;
mod data;
pub mod operator;
pub mod stalls;
