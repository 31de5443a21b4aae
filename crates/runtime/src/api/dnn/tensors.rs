//! The descriptors of tensors and of filters.

use super::{at_least, declare_descriptor, signed, write_each, write_ints};
use crate::api::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::DataType;
use crate::work::routines::dnn::{Format, Tensor};

/// `CUDNN_DIM_MAX`
const MAX_RANK: i32 = 8;
/// The floating-point types, by their `cudnnDataType_t`.
const TYPES: [(u32, DataType); 4] =
    [(0, DataType::F32), (1, DataType::F64), (2, DataType::F16), (9, DataType::Bf16)];
const LAST_TYPE: u32 = 23;

/// It holds nothing until it has been set.
#[derive(Default)]
pub struct TensorDescriptor(pub Option<Tensor>);

#[derive(Default)]
pub struct FilterDescriptor(Option<(Tensor, Format)>);

impl Descriptor for TensorDescriptor {
    const CREATOR: &'static str = "cudnnCreateTensorDescriptor";
}

impl Descriptor for FilterDescriptor {
    const CREATOR: &'static str = "cudnnCreateFilterDescriptor";
}

pub type TensorHandle = Handle<TensorDescriptor>;
pub type FilterHandle = Handle<FilterDescriptor>;

pub fn declare(table: &mut Table) {
    declare_descriptor::<TensorDescriptor>(table, "cudnnDestroyTensorDescriptor");
    table.add(set_4d, &[cudnn("cudnnSetTensor4dDescriptor")]);
    table.add(set_4d_with_strides, &[cudnn("cudnnSetTensor4dDescriptorEx")]);
    table.add(set_nd, &[cudnn("cudnnSetTensorNdDescriptorEx")]);
    table.add(set_nd_with_strides, &[cudnn("cudnnSetTensorNdDescriptor")]);
    table.add(get_4d, &[cudnn("cudnnGetTensor4dDescriptor")]);
    table.add(get_nd, &[cudnn("cudnnGetTensorNdDescriptor")]);
    table.add(get_bytes, &[cudnn("cudnnGetTensorSizeInBytes")]);

    declare_descriptor::<FilterDescriptor>(table, "cudnnDestroyFilterDescriptor");
    table.add(set_filter_4d, &[cudnn("cudnnSetFilter4dDescriptor")]);
    table.add(set_filter_nd, &[cudnn("cudnnSetFilterNdDescriptor")]);
    table.add(get_filter_4d, &[cudnn("cudnnGetFilter4dDescriptor")]);
    table.add(get_filter_nd, &[cudnn("cudnnGetFilterNdDescriptor")]);
    table.add(get_filter_bytes, &[cudnn("cudnnGetFilterSizeInBytes")]);
}

pub fn tensor(session: &mut Session, handle: TensorHandle) -> CallResult<Tensor> {
    let tensor = session.descriptors.get(handle)?.0.clone();
    tensor.ok_or_else(|| Status::InvalidValue.because("a tensor's descriptor was never set"))
}

pub fn filter(session: &mut Session, handle: FilterHandle) -> CallResult<(Tensor, Format)> {
    let filter = session.descriptors.get(handle)?.0.clone();
    filter.ok_or_else(|| Status::InvalidValue.because("the filter's descriptor was never set"))
}

pub fn data_type(number: u32) -> CallResult<DataType> {
    match TYPES.iter().find(|(own, _)| *own == number) {
        Some(&(_, ty)) => Ok(ty),
        None if number <= LAST_TYPE => Err(CallError::unsupported("cuDNN on integers or on FP8")),
        None => Err(Status::InvalidValue.because(format!("{number} is no cudnnDataType_t"))),
    }
}

pub fn type_number(ty: DataType) -> u32 {
    TYPES.iter().find(|(_, own)| *own == ty).expect("it came from a number").0
}

fn format(number: u32) -> CallResult<Format> {
    choose("cudnnTensorFormat_t", number, &[Format::Nchw, Format::Nhwc])
}

fn read_axes(session: &mut Session, array: In<i32>, rank: i32, least: i32) -> CallResult<Vec<i32>> {
    Status::NotSupported.unless(rank <= MAX_RANK, "a tensor may have at most 8 dimensions")?;
    session.memory.read_array(array, at_least(least, "the number of dimensions", rank)? as usize)
}

fn positive(sizes: &[i32]) -> CallResult<Vec<u64>> {
    sizes.iter().map(|&size| at_least(1, "a size", size)).collect()
}

fn within_limit(tensor: Tensor) -> CallResult<Tensor> {
    let fits = tensor.count().max(tensor.extent()) <= i32::MAX as u64;
    Status::NotSupported.unless(fits, "a tensor must have fewer than 2³¹ elements")?;
    Ok(tensor)
}

fn packed(ty: u32, format: Format, sizes: &[i32]) -> CallResult<Tensor> {
    within_limit(Tensor::packed(data_type(ty)?, format, positive(sizes)?))
}

fn strided(ty: u32, sizes: &[i32], strides: &[i32]) -> CallResult<Tensor> {
    Status::InvalidValue.unless(!strides.contains(&0), "a stride is 0")?;
    let strides = strides.iter().map(|&stride| stride.into()).collect();
    within_limit(Tensor { ty: data_type(ty)?, sizes: positive(sizes)?, strides })
}

fn set_4d(
    session: &mut Session,
    handle: TensorHandle,
    [order, ty]: [u32; 2],
    sizes: [i32; 4],
) -> CallResult {
    session.descriptors.get(handle)?.0 = Some(packed(ty, format(order)?, &sizes)?);
    Ok(())
}

fn set_4d_with_strides(
    session: &mut Session,
    handle: TensorHandle,
    ty: u32,
    [sizes, strides]: [[i32; 4]; 2],
) -> CallResult {
    session.descriptors.get(handle)?.0 = Some(strided(ty, &sizes, &strides)?);
    Ok(())
}

fn set_nd(
    session: &mut Session,
    handle: TensorHandle,
    [order, ty]: [u32; 2],
    rank: i32,
    sizes: In<i32>,
) -> CallResult {
    let sizes = read_axes(session, sizes, rank, 3)?;
    session.descriptors.get(handle)?.0 = Some(packed(ty, format(order)?, &sizes)?);
    Ok(())
}

fn set_nd_with_strides(
    session: &mut Session,
    handle: TensorHandle,
    ty: u32,
    rank: i32,
    [sizes, strides]: [In<i32>; 2],
) -> CallResult {
    let sizes = read_axes(session, sizes, rank, 2)?;
    let strides = read_axes(session, strides, rank, 2)?;
    session.descriptors.get(handle)?.0 = Some(strided(ty, &sizes, &strides)?);
    Ok(())
}

fn get_4d(
    session: &mut Session,
    handle: TensorHandle,
    ty: Out<u32>,
    [sizes, strides]: [[Out<i32>; 4]; 2],
) -> CallResult {
    let tensor = tensor(session, handle)?;
    session.memory.write(ty, type_number(tensor.ty))?;
    write_each(session, &sizes, &signed(&tensor.sizes))?;
    write_each(session, &strides, &tensor.strides)
}

fn get_nd(
    session: &mut Session,
    handle: TensorHandle,
    room: i32,
    ty: Out<u32>,
    [rank, sizes, strides]: [Out<i32>; 3],
) -> CallResult {
    let Some(tensor) = session.descriptors.get(handle)?.0.clone() else {
        return session.memory.write(rank, 0);
    };
    session.memory.write(ty, type_number(tensor.ty))?;
    session.memory.write(rank, tensor.sizes.len() as i32)?;
    write_ints(session, sizes, room, &signed(&tensor.sizes))?;
    write_ints(session, strides, room, &tensor.strides)
}

fn get_bytes(session: &mut Session, handle: TensorHandle, out: Out<u64>) -> CallResult {
    let tensor = session.descriptors.get(handle)?.0.as_ref();
    let bytes = tensor.map_or(0, |tensor| tensor.extent() * tensor.ty.bytes());
    session.memory.write(out, bytes)
}

fn set_filter(
    session: &mut Session,
    handle: FilterHandle,
    [ty, order]: [u32; 2],
    sizes: &[i32],
) -> CallResult {
    let format = format(order)?;
    session.descriptors.get(handle)?.0 = Some((packed(ty, format, sizes)?, format));
    Ok(())
}

fn set_filter_4d(
    session: &mut Session,
    handle: FilterHandle,
    storage: [u32; 2],
    sizes: [i32; 4],
) -> CallResult {
    set_filter(session, handle, storage, &sizes)
}

fn set_filter_nd(
    session: &mut Session,
    handle: FilterHandle,
    storage: [u32; 2],
    rank: i32,
    sizes: In<i32>,
) -> CallResult {
    let sizes = read_axes(session, sizes, rank, 3)?;
    set_filter(session, handle, storage, &sizes)
}

/// Writes its type and its format, and gives its sizes.
fn describe_filter(
    session: &mut Session,
    handle: FilterHandle,
    [ty, order]: [Out<u32>; 2],
) -> CallResult<Vec<i64>> {
    let (tensor, format) = filter(session, handle)?;
    session.memory.write(ty, type_number(tensor.ty))?;
    session.memory.write(order, format as u32)?;
    Ok(signed(&tensor.sizes))
}

fn get_filter_4d(
    session: &mut Session,
    handle: FilterHandle,
    storage: [Out<u32>; 2],
    outs: [Out<i32>; 4],
) -> CallResult {
    let sizes = describe_filter(session, handle, storage)?;
    write_each(session, &outs, &sizes)
}

fn get_filter_nd(
    session: &mut Session,
    handle: FilterHandle,
    room: i32,
    storage: [Out<u32>; 2],
    [rank, out]: [Out<i32>; 2],
) -> CallResult {
    let sizes = describe_filter(session, handle, storage)?;
    session.memory.write(rank, sizes.len() as i32)?;
    write_ints(session, out, room, &sizes)
}

fn get_filter_bytes(session: &mut Session, handle: FilterHandle, out: Out<u64>) -> CallResult {
    let (tensor, _) = filter(session, handle)?;
    session.memory.write(out, tensor.bytes())
}
