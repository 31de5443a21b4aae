//! A Llama model of two layers with made-up weights, whose tokens are the letters and a space.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz ";
const HIDDEN: usize = 96;
const INTERMEDIATE: usize = 160;

/// What transformers writes after "warps", in FP32, with an LM head of its own and with a tied one.
/// No choice is within 0.07 of a tie.
pub const UNTIED: &str = "warpsnunwdzwe";
pub const TIED: &str = "warpsbfnnnnui";

#[derive(Clone, Copy)]
pub struct Tiny {
    pub is_tied: bool,
    pub dtype: Dtype,
    pub shards: usize,
}

impl Tiny {
    pub const PLAIN: Self = Self { is_tied: false, dtype: Dtype::BF16, shards: 1 };

    pub fn save(self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        let write =
            |name: &str, file: Value| fs::write(folder.join(name), file.to_string()).unwrap();
        write(
            "config.json",
            json!({
                "model_type": "llama", "vocab_size": LETTERS.len(), "hidden_size": HIDDEN,
                "intermediate_size": INTERMEDIATE, "num_hidden_layers": 2, "head_dim": 64,
                "num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-5,
                "rope_theta": 100.0, "max_position_embeddings": 64,
                "tie_word_embeddings": self.is_tied,
            }),
        );
        let vocab: BTreeMap<char, usize> = LETTERS.chars().zip(0..).collect();
        write(
            "tokenizer.json",
            json!({
                "version": "1.0", "added_tokens": [], "decoder": {"type": "Fuse"},
                "model": {"type": "BPE", "vocab": vocab, "merges": []},
            }),
        );

        let shapes = self.shapes();
        let mut weight_map = BTreeMap::new();
        for (shard, shapes) in shapes.chunks(shapes.len().div_ceil(self.shards)).enumerate() {
            let suffix = if self.shards == 1 { String::new() } else { format!("-{shard}") };
            let file = format!("model{suffix}.safetensors");
            let data: Vec<_> = shapes.iter().map(|(name, shape)| self.bytes(name, shape)).collect();
            let views = shapes.iter().zip(&data).map(|((name, shape), bytes)| {
                (name, TensorView::new(self.dtype, shape.clone(), bytes).unwrap())
            });
            safetensors::serialize_to_file(views, None, &folder.join(&file)).unwrap();
            weight_map.extend(shapes.iter().map(|(name, _)| (name, file.clone())));
        }
        if self.shards > 1 {
            write("model.safetensors.index.json", json!({"weight_map": weight_map}));
        }
    }

    fn shapes(self) -> Vec<(String, Vec<usize>)> {
        let mut all = vec![
            ("model.embed_tokens.weight".into(), vec![LETTERS.len(), HIDDEN]),
            ("model.norm.weight".into(), vec![HIDDEN]),
        ];
        if !self.is_tied {
            all.push(("lm_head.weight".into(), vec![LETTERS.len(), HIDDEN]));
        }
        for layer in 0..2 {
            let parts = [
                ("input_layernorm", vec![HIDDEN]),
                ("self_attn.q_proj", vec![256, HIDDEN]),
                ("self_attn.k_proj", vec![128, HIDDEN]),
                ("self_attn.v_proj", vec![128, HIDDEN]),
                ("self_attn.o_proj", vec![HIDDEN, 256]),
                ("post_attention_layernorm", vec![HIDDEN]),
                ("mlp.gate_proj", vec![INTERMEDIATE, HIDDEN]),
                ("mlp.up_proj", vec![INTERMEDIATE, HIDDEN]),
                ("mlp.down_proj", vec![HIDDEN, INTERMEDIATE]),
            ];
            all.extend(
                parts.map(|(part, shape)| (format!("model.layers.{layer}.{part}.weight"), shape)),
            );
        }
        all
    }

    /// Each weight is a hash of its place, which all three types hold exactly.
    fn bytes(self, name: &str, shape: &[usize]) -> Vec<u8> {
        let salt =
            name.bytes().map(|byte| u32::from(byte) + 300).sum::<u32>().wrapping_mul(1_000_003);
        let stir = |word: u32| (word ^ word >> 16).wrapping_mul(0x45d_9f3b);
        let weight = |index: usize| {
            let byte = stir(stir(salt.wrapping_add(index as u32))) >> 24;
            let is_norm = shape.len() == 1;
            if is_norm { 0.5 + (byte / 16) as f32 / 16.0 } else { (byte as f32 - 128.0) / 512.0 }
        };
        let stored = |weight: f32| match self.dtype {
            Dtype::BF16 => bf16::from_f32(weight).to_le_bytes().to_vec(),
            Dtype::F16 => f16::from_f32(weight).to_le_bytes().to_vec(),
            _ => weight.to_le_bytes().to_vec(),
        };
        (0..shape.iter().product()).map(weight).flat_map(stored).collect()
    }
}
