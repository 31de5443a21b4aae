//! Takes tokens through a model one at a time, and keeps their keys and values.

use std::sync::Arc;

use warpcamp_exercise::{Engine, EngineError};
use warpcamp_lab_llm::data::widen;
use warpcamp_lab_llm::heads::DIM;

use crate::config::Config;
use crate::matrix::Words;
use crate::stages::{self, Cache};
use crate::weights::Weights;

pub struct Decoder<'a> {
    config: &'a Config,
    weights: &'a Weights,
    /// For each position, the cosines of its angles and then their sines.
    cos_sin: Words,
    caches: Vec<Cache>,
    /// How many tokens the caches hold.
    length: usize,
}

impl<'a> Decoder<'a> {
    /// With room for `capacity` tokens.
    pub fn new(config: &'a Config, weights: &'a Weights, capacity: usize) -> Self {
        let of_position = |position: usize| {
            let angles = config.frequencies.map(|frequency| position as f64 * frequency);
            angles.map(f64::cos).into_iter().chain(angles.map(f64::sin))
        };
        let cos_sin = (0..capacity).flat_map(of_position).map(|value| (value as f32).to_bits());
        let zeros = Arc::new(vec![0; capacity * config.heads.kv * DIM / 2]);
        Self {
            config,
            weights,
            cos_sin: Arc::new(cos_sin.collect()),
            caches: vec![Cache { keys: zeros.clone(), values: zeros }; config.layers],
            length: 0,
        }
    }

    /// Takes a token whose successor is already known.
    pub fn read(&mut self, engine: &mut Engine, token: u32) -> Result<(), EngineError> {
        self.through_layers(engine, token).map(drop)
    }

    /// Takes a token, and gives the likeliest to follow. Of several, that is the first.
    pub fn predict(&mut self, engine: &mut Engine, token: u32) -> Result<u32, EngineError> {
        let Weights { final_norm, head, .. } = self.weights;
        let [update, residual] = self.through_layers(engine, token)?;
        let [_, x] = stages::rmsnorm(engine, [&update, &residual], final_norm, self.config.eps)?;
        let logits = stages::project(engine, head, &x)?;
        let logits: &[u16] = &bytemuck::cast_slice(&logits)[..self.config.vocab];
        let likelier = |a: usize, b: usize| if widen(logits[b]) > widen(logits[a]) { b } else { a };
        Ok((0..logits.len()).fold(0, likelier) as u32)
    }

    /// What the last token read of the caches.
    pub fn cache_bytes(&self) -> usize {
        let per_token = 2 * self.config.layers * self.config.heads.kv * DIM * size_of::<u16>();
        self.length * per_token
    }

    /// Gives the last layer's output and the residual stream, which the next norm adds.
    fn through_layers(
        &mut self,
        engine: &mut Engine,
        token: u32,
    ) -> Result<[Words; 2], EngineError> {
        let Config { hidden, intermediate, heads, eps, .. } = *self.config;
        let position = self.length;
        self.length += 1;
        let row = &self.weights.embeddings[token as usize * hidden / 2..][..hidden / 2];
        let mut update = Arc::new(row.to_vec());
        let mut residual = Arc::new(vec![0; hidden / 2]);
        for (layer, cache) in self.weights.layers.iter().zip(&mut self.caches) {
            let [stream, x] =
                stages::rmsnorm(engine, [&update, &residual], &layer.attention_norm, eps)?;
            let qkv = stages::project(engine, &layer.qkv, &x)?;
            let q = stages::rope(engine, heads, position, &self.cos_sin, &qkv, cache)?;
            let mixed = stages::attend(engine, heads, self.length, &q, cache)?;
            let attended = stages::project(engine, &layer.output, &mixed)?;

            let [stream, x] = stages::rmsnorm(engine, [&attended, &stream], &layer.mlp_norm, eps)?;
            let gate_up = stages::project(engine, &layer.gate_up, &x)?;
            let activated = stages::swiglu(engine, intermediate, &gate_up)?;
            update = stages::project(engine, &layer.down, &activated)?;
            residual = stream;
        }
        Ok([update, residual])
    }
}
