//! Why a model cannot be used.

use std::path::{Path, PathBuf};

use warpcamp_lab_llm::heads::{DIM, LARGEST_GROUP};
use warpcamp_text::files::FileError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{} cannot be used: {cause}", path.display())]
    Malformed { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("the course's kernels cannot run this model")]
    Unsupported(#[from] Unsupported),
    #[error("the model's weights have no tensor `{0}`")]
    MissingTensor(String),
    #[error("the tensor `{name}` has the shape {found:?}, but config.json makes it {wanted:?}")]
    Shape { name: String, found: Vec<usize>, wanted: Vec<usize> },
    #[error("the tensor `{0}` holds an infinity or a NaN")]
    NotFinite(String),
    #[error("the tokenizer fails on this text: {0}")]
    Text(Box<dyn std::error::Error + Send + Sync>),
    #[error("the tokenizer gives the token {token}, but the model knows only {vocab}")]
    UnknownToken { token: u32, vocab: usize },
}

/// What a model has that the kernels do not.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unsupported {
    #[error("its `model_type` is {0:?}, and not \"llama\"")]
    Architecture(String),
    #[error("its activation is {0:?}, and not \"silu\"")]
    Activation(String),
    #[error("its projections have biases")]
    Biases,
    #[error("it is already quantised")]
    Quantised,
    #[error("its heads have {0} dimensions, and not {DIM}")]
    HeadSize(usize),
    #[error(
        "it has {query} query heads, which is not 1 to {LARGEST_GROUP} for each of its {kv} KV heads"
    )]
    Heads { query: usize, kv: usize },
    #[error("its `{name}` is {size}, and must be a multiple of {multiple} up to {most}")]
    Width { name: &'static str, size: usize, multiple: usize, most: usize },
    #[error("its rotary embedding is of the type {0:?}, and not \"default\" or \"llama3\"")]
    Rope(String),
    #[error("its tensor `{name}` holds {dtype}, and not BF16, F16 or F32")]
    Dtype { name: String, dtype: safetensors::Dtype },
}

impl Error {
    pub(crate) fn malformed(
        path: &Path,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self::Malformed { path: path.into(), cause: cause.into() }
    }
}
