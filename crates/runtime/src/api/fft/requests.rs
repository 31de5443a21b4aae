//! The several ways in which a program describes a transform.

use bytemuck::Pod;

use crate::api::prelude::*;
use crate::math_libraries::{CUFFT_INVALID_SIZE, CUFFT_INVALID_TYPE};
use crate::work::routines::DataType;
use crate::work::routines::fft::{Embedding, Kind, Side, Transform};

/// More values than any GPU holds.
const MAX_VALUES: i64 = 1 << 40;

pub trait Request: Argument {
    fn transform(self, session: &mut Session) -> CallResult<Transform>;
}

/// `int` or `long long`
pub trait Integer: Argument + Pod + Into<i64> {}
impl Integer for i32 {}
impl Integer for i64 {}

argument_structs! {
    pub struct OneDimension { length: i32, ty: u32, batch: i32 }
    pub struct TwoDimensions { sizes: [i32; 2], ty: u32 }
    pub struct ThreeDimensions { sizes: [i32; 3], ty: u32 }
    pub struct Many<T> { rank: i32, sizes: In<T>, layouts: [DataLayout<T>; 2], ty: u32, batch: T }
    pub struct DataLayout<T> { sizes: Option<In<T>>, stride: T, distance: T }
    /// The arguments of `cufftXtMakePlanMany` that come before its `workSize`.
    pub struct Extended {
        rank: i32,
        sizes: In<i64>,
        input: DataLayout<i64>,
        input_type: u32,
        output: DataLayout<i64>,
        output_type: u32,
        batch: i64,
    }
}

impl Request for OneDimension {
    fn transform(self, _: &mut Session) -> CallResult<Transform> {
        basic(&[self.length.into()], of_cufft_type(self.ty)?, self.batch.into())
    }
}

impl Request for TwoDimensions {
    fn transform(self, _: &mut Session) -> CallResult<Transform> {
        basic(&self.sizes.map(i64::from), of_cufft_type(self.ty)?, 1)
    }
}

impl Request for ThreeDimensions {
    fn transform(self, _: &mut Session) -> CallResult<Transform> {
        basic(&self.sizes.map(i64::from), of_cufft_type(self.ty)?, 1)
    }
}

impl<T: Integer> Request for Many<T> {
    fn transform(self, session: &mut Session) -> CallResult<Transform> {
        let sizes = read_sizes(session, self.sizes, self.rank)?;
        let transform = basic(&sizes, of_cufft_type(self.ty)?, self.batch.into())?;
        with_layouts(session, transform, self.layouts)
    }
}

impl Extended {
    pub fn transform(self, session: &mut Session, execution_type: u32) -> CallResult<Transform> {
        let (ty, is_input_complex) = of_cuda_type(self.input_type)?;
        let (output_type, is_output_complex) = of_cuda_type(self.output_type)?;
        let is_alike = output_type == ty && of_cuda_type(execution_type)? == (ty, true);
        let why = "its three types need one precision, and that of its execution must be complex";
        CUFFT_INVALID_TYPE.unless(is_alike, why)?;
        let kind = match (is_input_complex, is_output_complex) {
            (true, true) => Kind::ComplexToComplex,
            (false, true) => Kind::RealToComplex,
            (true, false) => Kind::ComplexToReal,
            (false, false) => return Err(CUFFT_INVALID_TYPE.because("both of its sides are real")),
        };
        let transform =
            basic(&read_sizes(session, self.sizes, self.rank)?, (kind, ty), self.batch)?;
        if ty.bytes() == 2 {
            let is_power = transform.sizes.iter().all(|size| size.is_power_of_two());
            Status::NotSupported
                .unless(is_power, "in 16 bits, each size must be a power of two")?;
            let has_type = ty == DataType::F16 || session.setup.gpu.sm >= 80;
            Status::NotSupported.unless(has_type, "BF16 needs compute capability 8.0")?;
        }
        with_layouts(session, transform, [self.input, self.output])
    }
}

fn of_cufft_type(number: u32) -> CallResult<(Kind, DataType)> {
    Ok(match number {
        0x29 => (Kind::ComplexToComplex, DataType::F32),
        0x2a => (Kind::RealToComplex, DataType::F32),
        0x2c => (Kind::ComplexToReal, DataType::F32),
        0x69 => (Kind::ComplexToComplex, DataType::F64),
        0x6a => (Kind::RealToComplex, DataType::F64),
        0x6c => (Kind::ComplexToReal, DataType::F64),
        _ => return Err(CUFFT_INVALID_TYPE.because(format!("{number} is no cufftType"))),
    })
}

/// A `cudaDataType`'s precision, and whether it is complex.
fn of_cuda_type(number: u32) -> CallResult<(DataType, bool)> {
    Ok(match number {
        0 | 4 => (DataType::F32, number == 4),
        1 | 5 => (DataType::F64, number == 5),
        2 | 6 => (DataType::F16, number == 6),
        14 | 15 => (DataType::Bf16, number == 15),
        _ => return Err(CUFFT_INVALID_TYPE.because(format!("it has no cudaDataType {number}"))),
    })
}

fn read_sizes<T: Integer>(session: &mut Session, sizes: In<T>, rank: i32) -> CallResult<Vec<i64>> {
    CUFFT_INVALID_SIZE.unless((1..=3).contains(&rank), "the rank is not 1, 2 or 3")?;
    Ok(session.memory.read_array(sizes, rank as usize)?.into_iter().map(Into::into).collect())
}

fn basic(sizes: &[i64], (kind, ty): (Kind, DataType), batch: i64) -> CallResult<Transform> {
    CUFFT_INVALID_SIZE.unless(sizes.iter().all(|&size| size > 0), "a size is not positive")?;
    CUFFT_INVALID_SIZE.unless(batch > 0, "the batch is not positive")?;
    let values = sizes.iter().fold(batch, |count, &size| count.saturating_mul(size));
    CUFFT_INVALID_SIZE.unless(values <= MAX_VALUES, "no GPU holds so many values")?;
    let sizes = sizes.iter().map(|&size| size as u64).collect();
    Ok(Transform { kind, ty, sizes, batch: batch as u64, layouts: None })
}

/// Without `inembed` and `onembed`, cuFFT ignores the strides and the distances too.
fn with_layouts<T: Integer>(
    session: &mut Session,
    transform: Transform,
    [input, output]: [DataLayout<T>; 2],
) -> CallResult<Transform> {
    let input = input.embedding(session, &transform.stored_sizes(Side::Input), "inembed")?;
    let output = output.embedding(session, &transform.stored_sizes(Side::Output), "onembed")?;
    Ok(Transform { layouts: input.zip(output).map(Into::into), ..transform })
}

impl<T: Integer> DataLayout<T> {
    fn embedding(
        self,
        session: &mut Session,
        stored: &[u64],
        name: &str,
    ) -> CallResult<Option<Embedding>> {
        let Some(sizes) = self.sizes else { return Ok(None) };
        let sizes = read_sizes(session, sizes, stored.len() as i32)?;
        if let Some(axis) = (1..stored.len()).find(|&axis| sizes[axis] < stored[axis] as i64) {
            let why =
                format!("{name}[{axis}] is {}, under the {} stored", sizes[axis], stored[axis]);
            return Err(Status::InvalidValue.because(why));
        }
        let stride = self.stride.into();
        Status::InvalidValue.unless(stride > 0, "a stride is not positive")?;
        let sizes = sizes.iter().map(|&size| size as u64).collect();
        Ok(Some(Embedding { sizes, stride, distance: self.distance.into() }))
    }
}
