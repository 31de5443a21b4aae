//! What passes between the grader and its worker. Both are the same program.
//!
//! The encoding is postcard: JSON has no infinity or NaN, which a kernel's arguments may be.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use warpcamp_model::Seconds;
use warpcamp_process::Message;

use super::monitor::{Slowdown, State};
use super::{Attributes, CardError};
use crate::{Bound, Job};

/// `evictor` and `pipes` are the cubins of `evict.cu` and `pipes.cu`.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Open(u32),
    /// With an evictor the job is warmed up and repeated. Otherwise it runs once.
    Run {
        cubin: Vec<u8>,
        job: Job,
        evictor: Option<Vec<u8>>,
    },
    Ceiling {
        bound: Bound,
        pipes: Vec<u8>,
        evictor: Vec<u8>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// These two come around each run, before the answer.
    RunBegins,
    RunEnded,
    Opened(Attributes),
    Ran(Measured, #[serde(skip)] Vec<Vec<u32>>),
    /// `work` is the bytes or operations of each timed run.
    Ceiling {
        yardstick: Yardstick,
        work: f64,
        measured: Measured,
    },
    Refused(Refusal),
}

/// What was timed for a ceiling.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Yardstick {
    Copy,
    Cublas,
    CublasBf16,
    Fp32Pipe,
    TensorPipe,
    Dp4aPipe,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    Card(CardError),
    InputModified(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Measured {
    /// For each repeat, the time of each call.
    pub repeats: Vec<Vec<Seconds>>,
    /// One for each repeat after which NVML showed any.
    pub slowdowns: Vec<Slowdown>,
    /// How busy the card was before we used it.
    pub others_percent: Option<u32>,
    pub state: Option<State>,
}

impl From<CardError> for Refusal {
    fn from(error: CardError) -> Self {
        Self::Card(error)
    }
}

impl Message for Request {
    fn encode(&self) -> io::Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(io::Error::other)
    }

    fn arrays(&self) -> Vec<&[u32]> {
        let Self::Run { job, .. } = self else { return Vec::new() };
        let inputs = job.buffers.iter().filter(|buffer| buffer.role.filling().is_none());
        inputs.map(|buffer| &buffer.contents[..]).collect()
    }

    fn decode(encoded: &[u8], arrays: Vec<Vec<u32>>) -> io::Result<Self> {
        let mut request = postcard::from_bytes(encoded).map_err(io::Error::other)?;
        if let Self::Run { job, .. } = &mut request {
            let inputs = job.buffers.iter_mut().filter(|buffer| buffer.role.filling().is_none());
            for (buffer, words) in inputs.zip(arrays) {
                buffer.contents = Arc::new(words);
            }
        }
        Ok(request)
    }
}

impl Message for Reply {
    fn encode(&self) -> io::Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(io::Error::other)
    }

    fn arrays(&self) -> Vec<&[u32]> {
        let Self::Ran(_, outputs) = self else { return Vec::new() };
        outputs.iter().map(Vec::as_slice).collect()
    }

    fn decode(encoded: &[u8], arrays: Vec<Vec<u32>>) -> io::Result<Self> {
        let mut reply = postcard::from_bytes(encoded).map_err(io::Error::other)?;
        if let Self::Ran(_, outputs) = &mut reply {
            *outputs = arrays;
        }
        Ok(reply)
    }
}
