//! Whole programs: streams, libraries, several GPUs and the capstone.

pub mod capstone;
pub mod cublas_gemm;
pub mod cublas_mixed;
pub mod cudnn_conv;
pub mod cufft_filter;
pub mod cusparse_solve;
pub mod data_parallel;
pub mod first_program;
pub mod graphs;
pub mod pipeline_parallel;
mod reference;
pub mod ring_allreduce;
mod rules;
pub mod rust_host;
pub mod streams;
pub mod tensor_parallel;
pub mod textures;
pub mod thrust;
