//! The factors that the math libraries take by pointer, such as `alpha`.

use super::prelude::*;
use crate::work::routines::{Array, DataType, Scalar};

/// Where they are. The libraries number these alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PointerMode {
    Host,
    Device,
}

impl PointerMode {
    pub fn of(number: u32) -> CallResult<Self> {
        choose("pointer mode", number, &[Self::Host, Self::Device])
    }

    pub fn scalar(
        self,
        session: &mut Session,
        name: &'static str,
        ty: DataType,
        DevicePtr(address): DevicePtr,
    ) -> CallResult<Scalar> {
        if address == 0 {
            return Err(Status::InvalidValue.because(format!("{name} is a null pointer")));
        }
        if self == Self::Device {
            return Ok(Scalar::Device(Array::packed(name, address, ty, 1)));
        }
        host_scalar(session, ty, address).map(Scalar::Host)
    }
}

/// It reaches the GPU as a kernel's argument would.
pub fn host_scalar(session: &mut Session, ty: DataType, address: u64) -> CallResult<f64> {
    let bytes = session.memory.read_array(In::<u8>::new(address), ty.bytes() as usize)?;
    let mut values: Vec<f64> = Vec::new();
    ty.decode(&bytes, &mut values);
    if let Some(ledger) = &mut session.recorder.ledger {
        ledger.note_values(&(values[0] as f32).to_le_bytes());
    }
    Ok(values[0])
}
