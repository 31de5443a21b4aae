//! The tool `generate`: greedy decoding from a Llama-style model, with the lab's kernels.
//!
//! A model is a folder as transformers saves it: a [`Config`], a [`Tokenizer`] and [`Weights`]. A
//! [`Decoder`] takes one token at a time through the layers, as launches of the [`stages`].

mod config;
mod decoder;
mod error;
mod matrix;
pub mod stages;
mod tensors;
mod tokenizer;
mod weights;

pub use config::Config;
pub use decoder::Decoder;
pub use error::{Error, Unsupported};
pub use matrix::Format;
pub use tensors::{INDEX_FILE, SINGLE_FILE, shard_names};
pub use tokenizer::Tokenizer;
pub use weights::Weights;
