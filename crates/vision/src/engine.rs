//! Runs a pipeline's stages, as kernels or as their references.

pub use warpcamp_exercise::EngineError;
use warpcamp_exercise::{Case, Usage, Work};
use warpcamp_launch::{Arg, HostBuffer};

use crate::stages::Stage;

/// It holds no kernels if it runs the references.
pub struct Engine<'a>(Option<warpcamp_exercise::Engine<'a>>);

impl<'a> Engine<'a> {
    /// Runs plain Rust in place of each kernel.
    pub fn reference() -> Self {
        Self(None)
    }

    pub fn of(kernels: warpcamp_exercise::Engine<'a>) -> Self {
        Self(Some(kernels))
    }

    /// Of the stages that have run as kernels.
    pub fn into_usage(self) -> Vec<Usage> {
        self.0.map_or_else(Vec::new, |mut kernels| kernels.take_usage())
    }

    pub(crate) fn run<S: Stage + Sync>(&mut self, stage: &S) -> Result<S::Result, EngineError> {
        match &mut self.0 {
            Some(kernels) => kernels.run(S::NAME, &AsCase(stage), |outputs| stage.read(outputs)),
            None => Ok(stage.reference()),
        }
    }
}

/// A stage's buffers and arguments. It is launched, and never graded.
struct AsCase<'a, S>(&'a S);

impl<S: Stage + Sync> Case for AsCase<'_, S> {
    fn size(&self) -> String {
        self.0.size()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        self.0.buffers()
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        self.0.args(kernel)
    }

    fn work(&self) -> Work {
        Work::default()
    }

    fn element(&self, buffer: usize, index: usize) -> String {
        format!("word {index} of buffer {buffer}")
    }
}
