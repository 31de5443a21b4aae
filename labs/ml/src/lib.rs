//! The kernels of a transformer.

pub mod attention;
pub mod bias_gelu;
pub mod layernorm;
pub mod layernorm_backward;
pub mod matmul_tensor;
pub mod rows;
pub mod softmax;
pub mod tolerance;
pub mod torch;
