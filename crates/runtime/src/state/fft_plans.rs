//! cuFFT's plans. Their handles are `int`s, unlike those of the other libraries.

use std::collections::HashMap;

use crate::handles::StreamHandle;
use crate::status::{CallError, CallResult, Status};
use crate::work::routines::fft::Transform;

pub struct FftPlan {
    /// `None` until one of the `cufftMakePlan` calls.
    pub transform: Option<Transform>,
    pub stream: StreamHandle,
    /// `cufftSetAutoAllocation`
    pub allocates: bool,
    pub work_area: Option<u64>,
    /// The work area is the plan's own, and is freed with it.
    pub owns_work_area: bool,
}

#[derive(Default)]
pub struct FftPlans {
    live: HashMap<i32, FftPlan>,
    last_handle: i32,
}

impl FftPlans {
    pub fn create(&mut self) -> i32 {
        self.last_handle += 1;
        let plan = FftPlan {
            transform: None,
            stream: StreamHandle::DEFAULT,
            allocates: true,
            work_area: None,
            owns_work_area: false,
        };
        self.live.insert(self.last_handle, plan);
        self.last_handle
    }

    pub fn get(&mut self, handle: i32) -> CallResult<&mut FftPlan> {
        self.live.get_mut(&handle).ok_or_else(unknown)
    }

    pub fn remove(&mut self, handle: i32) -> CallResult<FftPlan> {
        self.live.remove(&handle).ok_or_else(unknown)
    }
}

impl FftPlan {
    pub fn made(&self) -> CallResult<&Transform> {
        let why = "the plan has been created, but not made with `cufftMakePlan1d` or the like";
        self.transform.as_ref().ok_or_else(|| Status::InvalidResourceHandle.because(why))
    }
}

fn unknown() -> CallError {
    Status::InvalidResourceHandle.because("the plan was never created, or has been destroyed")
}
