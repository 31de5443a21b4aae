//! Translates PTX into a program that can be analysed and run. It runs nothing itself.
//!
//! 1. [`syntax::parse`] turns text into a syntax tree, whose opcodes are still strings.
//! 2. [`decode()`] lowers one kernel of that tree to the [`ir`]: basic blocks of typed opcodes.
//! 3. The [`passes`] order, slice and analyse the blocks, and allocate their registers.
//!
//! [`opcode`] says what each opcode means, what effects it has and what [`fuel`] it costs.

pub mod approx;
pub mod asynchronous;
mod decode;
pub mod float;
pub mod fragment;
pub mod fuel;
pub mod ir;
pub mod local;
pub mod opcode;
pub mod passes;
mod shared;
pub mod syntax;
pub mod tensor_map;
mod types;

pub use decode::{Decoded, Site, decode, function_address, lay_out};
pub use shared::{RANK_SHIFT, SharedLayout};
pub use types::{Kind, Space, Ty};
