//! The tools `sift`, `match` and `stereo`: from photographs to features, matches and depth.
//!
//! A [`pipeline`] is made of [`stages`]. Each stage says how its kernels are launched, and has a
//! [`reference`] in plain Rust. An [`Engine`] runs either the references, or the kernels in the
//! files that it is given.

pub mod accuracy;
pub mod canvas;
mod engine;
pub mod export;
mod grid;
mod photo;
pub mod pipeline;
pub mod reference;
pub mod scenes;
pub mod stages;

pub use engine::{Engine, EngineError};
pub use grid::{Grid, Image};
pub use photo::{Photo, PhotoError, PhotoFile};
