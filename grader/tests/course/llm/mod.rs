//! The language-model lab, and `warpcamp generate`.

mod generate;
mod hub;
mod kernels;
mod tiny;
