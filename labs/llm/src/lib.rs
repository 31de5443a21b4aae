//! The kernels of a language model. Their data are BF16, and their sums FP32.

pub mod bounds;
pub mod data;
pub mod rmsnorm;
#[cfg(test)]
mod testing;
