//! A model's `config.json`. The defaults are those of transformers' `LlamaConfig`.

use std::f64::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use warpcamp_lab_llm::heads::{DIM, Heads, LARGEST_GROUP};
use warpcamp_lab_llm::{attention_decode, gemv, gemv_int4, rmsnorm};
use warpcamp_text::files::At;

use crate::error::{Error, Unsupported};
use crate::matrix::Format;

/// That of a model which the kernels can run.
#[derive(Debug)]
pub struct Config {
    pub layers: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub vocab: usize,
    pub heads: Heads,
    /// The most tokens that a text may have.
    pub context: usize,
    pub eps: f32,
    /// The angle by which each pair of a head turns from one position to the next.
    pub frequencies: [f64; DIM / 2],
    /// Whether the embeddings are also the last projection.
    pub is_tied: bool,
    /// The tokens that end a text.
    pub stops: Vec<u32>,
}

#[derive(Deserialize)]
struct Architecture {
    model_type: String,
}

#[derive(Deserialize)]
struct File {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    vocab_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f32>,
    hidden_act: Option<String>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    tie_word_embeddings: Option<bool>,
    eos_token_id: Option<OneOrMore>,
    quantization_config: Option<IgnoredAny>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Rope>,
    /// From transformers 5 on, this takes the place of the two above.
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMore {
    One(u32),
    More(Vec<u32>),
}

#[derive(Default, Deserialize)]
struct Rope {
    rope_type: Option<String>,
    /// An older name for that. Some files have both.
    r#type: Option<String>,
    rope_theta: Option<f64>,
    #[serde(flatten)]
    llama3: Option<Llama3Scaling>,
}

/// Slows the slowest pairs, so that a model takes a longer context than it was first trained on.
#[derive(Deserialize)]
struct Llama3Scaling {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl Config {
    pub const FILE: &str = "config.json";

    pub fn read(folder: &Path, format: Format) -> Result<Self, Error> {
        let path = folder.join(Self::FILE);
        let bytes = std::fs::read(&path).at("read", &path)?;
        Self::parse(&warpcamp_text::decode(&bytes), &path, format)
    }

    fn parse(text: &str, path: &Path, format: Format) -> Result<Self, Error> {
        let malformed = |error| Error::malformed(path, error);
        // Another architecture has other keys, whose absence would say less.
        let Architecture { model_type } = serde_json::from_str(text).map_err(malformed)?;
        if model_type != "llama" {
            return Err(Unsupported::Architecture(model_type).into());
        }
        let file: File = serde_json::from_str(text).map_err(malformed)?;
        file.require_supported(format)?;
        if file.num_hidden_layers == 0 || file.vocab_size == 0 {
            return Err(Error::malformed(path, "the model has no layers, or no vocabulary"));
        }
        let eps = file.rms_norm_eps.unwrap_or(1e-6);
        let frequencies = file.frequencies(path)?;
        if eps < 0.0 || !frequencies.iter().all(|frequency| frequency.is_finite()) {
            return Err(Error::malformed(
                path,
                "`rms_norm_eps` or a setting of RoPE is out of range",
            ));
        }
        Ok(Self {
            layers: file.num_hidden_layers,
            hidden: file.hidden_size,
            intermediate: file.intermediate_size,
            vocab: file.vocab_size,
            heads: file.heads(),
            context: file.max_position_embeddings.unwrap_or(2048).min(attention_decode::LONGEST),
            eps,
            frequencies,
            is_tied: file.tie_word_embeddings.unwrap_or(false),
            stops: match file.eos_token_id {
                Some(OneOrMore::One(token)) => vec![token],
                Some(OneOrMore::More(tokens)) => tokens,
                None => Vec::new(),
            },
        })
    }
}

impl File {
    fn heads(&self) -> Heads {
        let query = self.num_attention_heads;
        Heads { query, kv: self.num_key_value_heads.unwrap_or(query) }
    }

    fn require_supported(&self, format: Format) -> Result<(), Unsupported> {
        if let Some(activation) = self.hidden_act.clone().filter(|name| name != "silu") {
            return Err(Unsupported::Activation(activation));
        }
        if self.attention_bias == Some(true) || self.mlp_bias == Some(true) {
            return Err(Unsupported::Biases);
        }
        if self.quantization_config.is_some() {
            return Err(Unsupported::Quantised);
        }
        let Heads { query, kv } = self.heads();
        if query == 0 || !query.is_multiple_of(kv) || query / kv > LARGEST_GROUP {
            return Err(Unsupported::Heads { query, kv });
        }
        let head_size = self.head_dim.unwrap_or(self.hidden_size / query);
        if head_size != DIM {
            return Err(Unsupported::HeadSize(head_size));
        }
        let multiple = match format {
            Format::Bf16 => 8,
            Format::Int4 => gemv_int4::GROUP,
        };
        let widths = [
            ("hidden_size", self.hidden_size, rmsnorm::WIDEST),
            ("intermediate_size", self.intermediate_size, gemv::WIDEST),
        ];
        for (name, size, most) in widths {
            if !(1..=most).contains(&size) || !size.is_multiple_of(multiple) {
                return Err(Unsupported::Width { name, size, multiple, most });
            }
        }
        Ok(())
    }

    fn frequencies(&self, path: &Path) -> Result<[f64; DIM / 2], Error> {
        let plain = Rope::default();
        let rope = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref()).unwrap_or(&plain);
        let theta = rope.rope_theta.or(self.rope_theta).unwrap_or(10_000.0);
        let unscaled = std::array::from_fn(|pair| theta.powf(-2.0 * pair as f64 / DIM as f64));
        let kind = rope.rope_type.as_deref().or(rope.r#type.as_deref()).unwrap_or("default");
        match (kind, &rope.llama3) {
            ("default", _) => Ok(unscaled),
            ("llama3", Some(scaling)) => Ok(unscaled.map(|frequency| scaling.apply(frequency))),
            ("llama3", None) => Err(Error::malformed(path, "RoPE of type llama3 lacks a setting")),
            _ => Err(Unsupported::Rope(kind.into()).into()),
        }
    }
}

impl Llama3Scaling {
    fn apply(&self, frequency: f64) -> f64 {
        let turns = self.original_max_position_embeddings * frequency / TAU;
        let kept = (turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor);
        let kept = kept.clamp(0.0, 1.0);
        frequency * (kept + (1.0 - kept) / self.factor)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(changes: Value, format: Format) -> Result<Config, Error> {
        let mut file = json!({
            "model_type": "llama", "num_hidden_layers": 2, "hidden_size": 256,
            "intermediate_size": 328, "vocab_size": 50, "num_attention_heads": 4,
            "rope_scaling": null,
        });
        file.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Config::parse(&file.to_string(), Path::new("config.json"), format)
    }

    /// `LlamaRotaryEmbedding(config).inv_freq`, with the settings of Llama 3.2.
    #[test]
    fn llama_3_frequencies_are_those_of_transformers_in_the_old_layout_and_the_new() {
        let mut rope = json!({
            "rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0,
            "high_freq_factor": 4.0, "original_max_position_embeddings": 8192,
        });
        let old = json!({"rope_theta": 500000.0, "rope_scaling": rope});
        rope["rope_theta"] = json!(500000.0);
        for changes in [old, json!({"rope_parameters": rope})] {
            let frequencies = parse(changes, Format::Bf16).unwrap().frequencies;
            for (pair, known) in [
                (1, 6.636013e-01),
                (14, 3.211446e-03),
                (15, 1.290548e-03),
                (17, 9.708286e-05),
                (18, 1.946164e-05),
                (31, 9.418306e-08),
            ] {
                assert!((frequencies[pair] / known - 1.0).abs() < 1e-5, "{frequencies:?}");
            }
        }
    }

    #[test]
    fn what_the_kernels_lack_is_named() {
        let width = Unsupported::Width {
            name: "intermediate_size",
            size: 328,
            multiple: 32,
            most: gemv::WIDEST,
        };
        let refusals = [
            (
                json!({"model_type": "gpt2", "hidden_size": null}),
                Unsupported::Architecture("gpt2".into()),
            ),
            (json!({"hidden_act": "gelu"}), Unsupported::Activation("gelu".into())),
            (json!({"attention_bias": true}), Unsupported::Biases),
            (json!({"quantization_config": {"bits": 4}}), Unsupported::Quantised),
            (json!({"num_key_value_heads": 3}), Unsupported::Heads { query: 4, kv: 3 }),
            (json!({"num_key_value_heads": 0}), Unsupported::Heads { query: 4, kv: 0 }),
            (json!({"head_dim": 128}), Unsupported::HeadSize(128)),
            (json!({}), width),
            (
                json!({"intermediate_size": 32, "rope_scaling": {"type": "yarn", "factor": 4}}),
                Unsupported::Rope("yarn".into()),
            ),
        ];
        for (changes, reason) in refusals {
            match parse(changes, Format::Int4) {
                Err(Error::Unsupported(found)) => assert_eq!(found, reason),
                other => panic!("{other:?} is not {reason:?}"),
            }
        }
    }
}
