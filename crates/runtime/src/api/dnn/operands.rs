//! The tensors and the factors that cuDNN's routines take, and the checks that they share.

use super::tensors::{self, TensorHandle};
use crate::api::prelude::*;
use crate::api::scalars::host_scalar;
use crate::work::routines::dnn::{Output, Tensor};
use crate::work::routines::{Array, DataType};

argument_structs! {
    pub struct TensorArgument { descriptor: TensorHandle, address: u64 }
}

/// A tensor at its address.
pub struct Operand {
    pub name: &'static str,
    pub tensor: Tensor,
    address: u64,
}

impl TensorArgument {
    pub fn named(self, session: &mut Session, name: &'static str) -> CallResult<Operand> {
        let tensor = tensors::tensor(session, self.descriptor)?;
        Ok(Operand { name, tensor, address: not_null(name, self.address)? })
    }
}

pub fn not_null(name: &str, address: u64) -> CallResult<u64> {
    if address == 0 {
        return Err(Status::InvalidValue.because(format!("{name} is a null pointer")));
    }
    Ok(address)
}

/// Such as `alpha`, in the host's memory. It is a `double` for FP64 tensors, and otherwise a `float`.
#[derive(Clone, Copy)]
pub struct Factor(u64);

impl Argument for Factor {
    fn decode(words: &mut Words) -> Self {
        Self(words.take())
    }
}

impl Factor {
    pub fn read(self, session: &mut Session, ty: DataType) -> CallResult<f64> {
        host_scalar(session, if ty == DataType::F64 { ty } else { DataType::F32 }, self.0)
    }
}

pub fn blended(
    session: &mut Session,
    array: Array,
    alpha: Factor,
    beta: Factor,
) -> CallResult<Output> {
    Ok(Output { alpha: alpha.read(session, array.ty)?, beta: beta.read(session, array.ty)?, array })
}

/// Such as "2 × 3 × 8 × 8".
pub fn shape(sizes: &[u64]) -> String {
    sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(" × ")
}

impl Operand {
    pub fn array(&self) -> Array {
        self.tensor.at(self.name, self.address)
    }

    fn mismatch(&self, other: &Self, need: &str) -> CallError {
        let [own, others] =
            [self, other].map(|it| format!("{} is {}", it.name, shape(&it.tensor.sizes)));
        Status::InvalidValue.because(format!("{own} and {others}: {need}"))
    }

    pub fn require_type_of(&self, other: &Self) -> CallResult {
        let why = format!("{} and {} have different data types", self.name, other.name);
        Status::InvalidValue.unless(self.tensor.ty == other.tensor.ty, &why)
    }

    pub fn require_sizes_of(&self, other: &Self) -> CallResult {
        if self.tensor.sizes != other.tensor.sizes {
            return Err(self.mismatch(other, "they must be the same"));
        }
        Ok(())
    }

    pub fn require_like(&self, other: &Self) -> CallResult {
        self.require_sizes_of(other)?;
        self.require_type_of(other)
    }

    pub fn require_batch_and_channels_of(&self, other: &Self) -> CallResult {
        let [own, others] = [self, other].map(|it| &it.tensor.sizes);
        if own.len() != others.len() || own[..2] != others[..2] {
            return Err(self.mismatch(other, "they need the same batch, channels and rank"));
        }
        self.require_type_of(other)
    }

    pub fn require_broadcasts_to(&self, other: &Self) -> CallResult {
        let [own, others] = [self, other].map(|it| &it.tensor.sizes);
        if own.len() != others.len()
            || own.iter().zip(others).any(|(own, other)| *own != 1 && own != other)
        {
            return Err(self.mismatch(other, "each size of the first must be 1, or the second's"));
        }
        Ok(())
    }

    /// As a bias has.
    pub fn require_one_value_for_each_channel_of(&self, other: &Self) -> CallResult {
        self.require_broadcasts_to(other)?;
        let channels = other.tensor.sizes[1];
        if self.tensor.sizes[1] != channels || self.tensor.count() != channels {
            return Err(self.mismatch(other, "the first needs one value for each channel"));
        }
        Ok(())
    }
}
