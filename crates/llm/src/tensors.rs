//! The tensors in a model's safetensors files, as BF16.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use warpcamp_text::files::At;

use crate::error::{Error, Unsupported};

pub const SINGLE_FILE: &str = "model.safetensors";
/// Lists the files of a model that has several.
pub const INDEX_FILE: &str = "model.safetensors.index.json";

pub struct Tensors(HashMap<String, Tensor>);

struct Tensor {
    shape: Vec<usize>,
    /// Or the type that it has instead, which matters only if the model needs it.
    bits: Result<Vec<u16>, Dtype>,
}

#[derive(Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

/// The files that the folder's index names, each once.
pub fn shard_names(folder: &Path) -> Result<BTreeSet<String>, Error> {
    let path = folder.join(INDEX_FILE);
    let text = warpcamp_text::decode(&std::fs::read(&path).at("read", &path)?);
    let index: Index = serde_json::from_str(&text).map_err(|it| Error::malformed(&path, it))?;
    let names: BTreeSet<_> = index.weight_map.into_values().collect();
    match names.iter().find(|&name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(Error::malformed(&path, format!("{name:?} is not a file beside it"))),
        None => Ok(names),
    }
}

impl Tensors {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let is_sharded = !folder.join(SINGLE_FILE).exists() && folder.join(INDEX_FILE).exists();
        let names = if is_sharded { shard_names(folder)? } else { [SINGLE_FILE.into()].into() };
        let mut tensors = HashMap::new();
        for name in names {
            let path = folder.join(name);
            let bytes = std::fs::read(&path).at("read", &path)?;
            let file =
                SafeTensors::deserialize(&bytes).map_err(|it| Error::malformed(&path, it))?;
            for (name, view) in file.tensors() {
                tensors.insert(name, Tensor { shape: view.shape().into(), bits: to_bf16(&view) });
            }
        }
        Ok(Self(tensors))
    }

    /// Hands over a tensor's elements, if it has this shape.
    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<Vec<u16>, Error> {
        let Some((name, tensor)) = self.0.remove_entry(name) else {
            return Err(Error::MissingTensor(name.into()));
        };
        if tensor.shape != shape {
            return Err(Error::Shape { name, found: tensor.shape, wanted: shape.into() });
        }
        match tensor.bits {
            Ok(bits) if bits.iter().all(|&bits| bf16::from_bits(bits).is_finite()) => Ok(bits),
            Ok(_) => Err(Error::NotFinite(name)),
            Err(dtype) => Err(Unsupported::Dtype { name, dtype }.into()),
        }
    }
}

fn to_bf16(view: &TensorView) -> Result<Vec<u16>, Dtype> {
    let halves = view.data().as_chunks().0.iter().copied();
    let words = view.data().as_chunks().0.iter().copied();
    let round = |value: f32| bf16::from_f32(value).to_bits();
    match view.dtype() {
        Dtype::BF16 => Ok(halves.map(u16::from_le_bytes).collect()),
        Dtype::F16 => Ok(halves.map(|bytes| round(f16::from_le_bytes(bytes).into())).collect()),
        Dtype::F32 => Ok(words.map(|bytes| round(f32::from_le_bytes(bytes))).collect()),
        other => Err(other),
    }
}
