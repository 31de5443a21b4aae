//! The kernels of a language model. Their data are BF16, and their sums FP32.

pub mod adamw;
pub mod attention_decode;
pub mod attention_flash;
pub mod attention_paged;
pub mod bounds;
pub mod cross_entropy;
pub mod data;
pub mod gemv;
pub mod gemv_int4;
pub mod heads;
mod layer;
pub mod linear;
pub mod matmul_mma;
pub mod matmul_pipelined;
pub mod moe;
pub mod rmsnorm;
pub mod rope;
#[cfg(test)]
mod testing;
