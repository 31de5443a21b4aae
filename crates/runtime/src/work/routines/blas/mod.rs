//! cuBLAS's and cuBLASLt's routines.

mod epilogue;
mod gemm;
mod matrix;
mod triangular;
mod vector;

pub use self::epilogue::{Activation, BiasGradient, Epilogue};
pub use self::gemm::{Gemm, Precision};
pub use self::matrix::{Batch, Fill, Matrix, Structure};
pub use self::triangular::{Factorise, Solve};
pub use self::vector::{Elementwise, Reduce, Reduction};
use super::{Cost, DataType, Operands};
use crate::session::Setup;
use crate::work::operators::{OperatorWork, Pipe};

const HELP: &str = "check the sizes, the leading dimensions and the pointer mode; cuBLAS is \
                    column-major";

/// For a routine that does not use the tensor cores, once it has used its arrays.
fn roofline(setup: &Setup, operands: &Operands, ty: DataType, operations: u64) -> Cost {
    let pipe = if ty == DataType::F64 { Pipe::Fp64 } else { Pipe::Fp32 };
    Cost::roofline(&setup.gpu, OperatorWork { bytes: operands.bytes(), operations, pipe })
}
