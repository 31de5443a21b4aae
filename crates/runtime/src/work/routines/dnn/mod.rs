//! cuDNN's routines. Each reads its tensors into packed NCHW order, whatever their strides.

mod activation;
mod algorithms;
mod convolution;
mod groups;
mod layer;
mod normalisation;
mod patches;
mod pooling;
mod tensor;
mod window;

pub use self::activation::{Activation, ActivationMode};
pub use self::algorithms::{Engine, Trials};
pub use self::convolution::{Convolution, ConvolutionSettings, Epilogue, Math, Pass, Problem};
pub use self::layer::{Arithmetic, Layer, Operation};
pub use self::normalisation::{LocalResponse, Softmax, SoftmaxAlgorithm};
pub use self::pooling::{Pooling, PoolingMode};
pub use self::tensor::{Format, Output, Tensor};
pub use self::window::Slide;

const HELP: &str = "check its descriptors' sizes, strides and data types against the buffers";
