//! A case with a watch on one element of an output, which any kind of answer can run.

use warpcamp_launch::{Arg, HostBuffer, Output};
use warpcamp_model::Shape;

use crate::kernel::compare::Mismatch;
use crate::kernel::problem::{Case, Work};

pub struct Watched<'a> {
    pub case: &'a dyn Case,
    pub buffer: usize,
    pub index: usize,
}

impl Case for Watched<'_> {
    fn buffers(&self) -> Vec<HostBuffer> {
        let mut buffers = self.case.buffers();
        buffers[self.buffer].watched = Some(self.index);
        buffers
    }

    fn size(&self) -> String {
        self.case.size()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        self.case.extents(buffer)
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        self.case.args(kernel)
    }

    fn shape(&self, kernel: usize) -> Option<Shape> {
        self.case.shape(kernel)
    }

    fn work(&self) -> Work {
        self.case.work()
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        self.case.judge(outputs)
    }
}
