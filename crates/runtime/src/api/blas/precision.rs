//! Which arithmetic a product gets, from its types, its compute type and the handle's math mode.

use super::handles::Context;
use crate::api::prelude::*;
use crate::work::routines::DataType::{self, Bf16, F16, F32, F64, I8, I32};
use crate::work::routines::blas::Precision;

const TENSOR_OP_MATH: u32 = 1;
const PEDANTIC_MATH: u32 = 2;
const TF32_TENSOR_OP_MATH: u32 = 3;

/// `cublasComputeType_t`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compute {
    Half,
    Single,
    /// It keeps off the tensor cores.
    PedanticSingle,
    /// FP32 matrices may be rounded to this.
    Fast(Precision),
    Double,
    Integer,
}

impl Compute {
    pub fn of(number: u32) -> CallResult<Self> {
        Ok(match number {
            64 | 65 => Self::Half,
            68 => Self::Single,
            // The emulated forms, 78 and 79, are at least as accurate as the native ones.
            69 | 78 => Self::PedanticSingle,
            70 | 71 | 79 => Self::Double,
            72 | 73 => Self::Integer,
            74 => Self::Fast(Precision::Fp16),
            75 => Self::Fast(Precision::Bf16),
            77 => Self::Fast(Precision::Tf32),
            _ => {
                return Err(
                    Status::InvalidValue.because(format!("{number} is no cublasComputeType_t"))
                );
            }
        })
    }

    /// Programs from before CUDA 11 give a `cudaDataType`, and the routines named for a type imply one.
    pub fn of_type(ty: DataType) -> CallResult<Self> {
        match ty {
            F16 => Ok(Self::Half),
            F32 => Ok(Self::Single),
            F64 => Ok(Self::Double),
            I32 => Ok(Self::Integer),
            _ => Err(Status::NotSupported.because(format!("sums cannot be kept in {ty:?}"))),
        }
    }

    pub fn in_mode_of(self, context: Context, factors: DataType) -> Self {
        match (self, context.math_mode(), factors) {
            (Self::Single | Self::Fast(_), PEDANTIC_MATH, _) => Self::PedanticSingle,
            (Self::Single, TF32_TENSOR_OP_MATH, F32) => Self::Fast(Precision::Tf32),
            (Self::Single, TENSOR_OP_MATH, F32) => Self::Fast(Precision::Fp16),
            _ => self,
        }
    }

    /// That of `alpha` and `beta`.
    pub fn scale_type(self) -> DataType {
        match self {
            Self::Half => F16,
            Self::Single | Self::PedanticSingle | Self::Fast(_) => F32,
            Self::Double => F64,
            Self::Integer => I32,
        }
    }

    /// For the types of A, B and C, if they go together.
    pub fn precision(self, session: &Session, [a, b, c]: [DataType; 3]) -> CallResult<Precision> {
        let wanted = match (self, a, c) {
            _ if a != b => None,
            (Self::Half, F16, F16) => Some(Precision::Fp16Sums),
            (Self::Double, F64, F64) => Some(Precision::Fp64),
            (Self::Integer, I8, I32) => Some(Precision::Int8),
            (Self::Fast(rounded), F32, F32) => Some(rounded),
            (Self::Single | Self::Fast(_), F16, F16 | F32) => Some(Precision::Fp16),
            (Self::Single | Self::Fast(_), Bf16, Bf16 | F32) => Some(Precision::Bf16),
            (Self::PedanticSingle, F16, F16 | F32)
            | (Self::PedanticSingle, Bf16, Bf16 | F32)
            | (Self::Single | Self::PedanticSingle, F32 | I8, F32) => Some(Precision::Fp32),
            _ => None,
        };
        let wanted = wanted.ok_or_else(|| {
            Status::NotSupported.because(format!(
                "it has no product of {a:?} and {b:?} into {c:?} with sums in {:?}",
                self.scale_type()
            ))
        })?;
        let is_ampere = session.setup.gpu.sm >= 80;
        Ok(match wanted {
            Precision::Tf32 if !session.setup.allows_tf32() => Precision::Fp32,
            Precision::Bf16 if !is_ampere => Precision::Fp32,
            _ => wanted,
        })
    }
}
