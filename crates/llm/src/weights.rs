//! A model's weights, laid out for the kernels.

use std::path::Path;

use warpcamp_lab_llm::heads::DIM;

use crate::config::Config;
use crate::error::Error;
use crate::matrix::{Elements, Format, Matrix, Words, words};
use crate::tensors::Tensors;

pub struct Weights {
    pub(crate) embeddings: Words,
    pub(crate) layers: Vec<Layer>,
    pub(crate) final_norm: Words,
    /// From the last hidden state to the logits. It is never quantised, as is usual.
    pub(crate) head: Matrix,
}

/// Matrices that multiply the same vector are stacked, so that they take one launch.
pub(crate) struct Layer {
    pub attention_norm: Words,
    pub qkv: Matrix,
    pub output: Matrix,
    pub mlp_norm: Words,
    pub gate_up: Matrix,
    pub down: Matrix,
}

impl Weights {
    pub fn read(folder: &Path, config: &Config, format: Format) -> Result<Self, Error> {
        let Config { hidden, vocab, .. } = *config;
        let mut tensors = Tensors::read(folder)?;
        let embeddings = words(&tensors.take("model.embed_tokens.weight", &[vocab, hidden])?);
        let head = match config.is_tied {
            true => embeddings.clone(),
            false => words(&tensors.take("lm_head.weight", &[vocab, hidden])?),
        };
        let layers = (0..config.layers).map(|at| Layer::take(&mut tensors, at, config, format));
        Ok(Self {
            layers: layers.collect::<Result<_, _>>()?,
            final_norm: words(&tensors.take("model.norm.weight", &[hidden])?),
            head: Matrix { rows: vocab, cols: hidden, elements: Elements::Bf16(head) },
            embeddings,
        })
    }

    /// Those that each new token has to read. Of the embeddings it needs only one row.
    pub fn bytes_per_token(&self) -> usize {
        let of_layer = |layer: &Layer| {
            let matrices = [&layer.qkv, &layer.output, &layer.gate_up, &layer.down];
            let norms = 4 * (layer.attention_norm.len() + layer.mlp_norm.len());
            norms + matrices.into_iter().map(Matrix::bytes).sum::<usize>()
        };
        let layers: usize = self.layers.iter().map(of_layer).sum();
        layers + 4 * self.final_norm.len() + self.head.bytes()
    }
}

impl Layer {
    fn take(
        tensors: &mut Tensors,
        index: usize,
        config: &Config,
        format: Format,
    ) -> Result<Self, Error> {
        let Config { hidden, intermediate, heads, .. } = *config;
        let name = |part: &str| format!("model.layers.{index}.{part}.weight");
        let attention_norm = words(&tensors.take(&name("input_layernorm"), &[hidden])?);
        let mlp_norm = words(&tensors.take(&name("post_attention_layernorm"), &[hidden])?);
        let mut stack = |parts: &[(&str, usize)], cols: usize| {
            let mut bits = Vec::new();
            for &(part, rows) in parts {
                bits.extend(tensors.take(&name(part), &[rows, cols])?);
            }
            Ok::<_, Error>(Matrix::new(&bits, cols, format))
        };
        let qkv = [
            ("self_attn.q_proj", heads.query * DIM),
            ("self_attn.k_proj", heads.kv * DIM),
            ("self_attn.v_proj", heads.kv * DIM),
        ];
        let gate_up = [("mlp.gate_proj", intermediate), ("mlp.up_proj", intermediate)];
        Ok(Self {
            attention_norm,
            qkv: stack(&qkv, hidden)?,
            output: stack(&[("self_attn.o_proj", hidden)], heads.query * DIM)?,
            mlp_norm,
            gate_up: stack(&gate_up, hidden)?,
            down: stack(&[("mlp.down_proj", hidden)], intermediate)?,
        })
    }
}
