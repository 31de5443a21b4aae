//! Kernels for Hopper. Each is launched by a `solve`, which makes its tensor maps on the host.

pub mod histogram;
pub mod matmul;
pub mod matmul_fp8;
pub mod transpose;
