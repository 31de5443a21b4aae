//! Filling, scaling, copying and combining tensors.

use super::operands::{Factor, TensorArgument, blended};
use super::tensors::data_type;
use super::{Context, declare_descriptor, submit};
use crate::api::prelude::*;
use crate::api::scalars::host_scalar;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::dnn::{Arithmetic, Layer, Operation, Output};

#[derive(Clone, Copy, Default)]
struct OpTensorDescriptor {
    operation: Arithmetic,
    propagates_nan: bool,
}

impl Descriptor for OpTensorDescriptor {
    const CREATOR: &'static str = "cudnnCreateOpTensorDescriptor";
}

pub fn declare(table: &mut Table) {
    table.add(fill, &[cudnn("cudnnSetTensor")]);
    table.add(scale, &[cudnn("cudnnScaleTensor")]);
    table.add(transform, &[cudnn("cudnnTransformTensor")]);
    table.add(add, &[cudnn("cudnnAddTensor")]);
    table.add(sum_for_bias, &[cudnn("cudnnConvolutionBackwardBias")]);
    declare_descriptor::<OpTensorDescriptor>(table, "cudnnDestroyOpTensorDescriptor");
    table.add(set_operation, &[cudnn("cudnnSetOpTensorDescriptor")]);
    table.add(combine, &[cudnn("cudnnOpTensor")]);
}

/// `value` has the tensor's own type.
fn fill(
    session: &mut Session,
    context: Handle<Context>,
    y: TensorArgument,
    value: u64,
) -> CallResult {
    let y = y.named(session, "y")?.array();
    let operation = Operation::Fill(host_scalar(session, y.ty, value)?);
    submit(session, context, Layer::new(operation, vec![], Output::replacing(y)))
}

fn scale(
    session: &mut Session,
    context: Handle<Context>,
    y: TensorArgument,
    alpha: Factor,
) -> CallResult {
    let array = y.named(session, "y")?.array();
    let output = Output { alpha: 0.0, beta: alpha.read(session, array.ty)?, array };
    submit(session, context, Layer::new(Operation::Fill(0.0), vec![], output))
}

/// The two may differ in their types too.
fn transform(
    session: &mut Session,
    context: Handle<Context>,
    [(alpha, x), (beta, y)]: [(Factor, TensorArgument); 2],
) -> CallResult {
    let x = x.named(session, "x")?;
    let y = y.named(session, "y")?;
    x.require_sizes_of(&y)?;
    let output = blended(session, y.array(), alpha, beta)?;
    submit(session, context, Layer::new(Operation::Broadcast, vec![x.array()], output))
}

fn add(
    session: &mut Session,
    context: Handle<Context>,
    [(alpha, a), (beta, c)]: [(Factor, TensorArgument); 2],
) -> CallResult {
    let a = a.named(session, "A")?;
    let c = c.named(session, "C")?;
    a.require_broadcasts_to(&c)?;
    a.require_type_of(&c)?;
    let output = blended(session, c.array(), alpha, beta)?;
    submit(session, context, Layer::new(Operation::Broadcast, vec![a.array()], output))
}

fn sum_for_bias(
    session: &mut Session,
    context: Handle<Context>,
    [(alpha, dy), (beta, db)]: [(Factor, TensorArgument); 2],
) -> CallResult {
    let dy = dy.named(session, "dy")?;
    let db = db.named(session, "db")?;
    db.require_one_value_for_each_channel_of(&dy)?;
    db.require_type_of(&dy)?;
    let output = blended(session, db.array(), alpha, beta)?;
    submit(session, context, Layer::new(Operation::Sum, vec![dy.array()], output))
}

pub fn propagates_nan(number: u32) -> CallResult<bool> {
    choose("cudnnNanPropagation_t", number, &[false, true])
}

fn set_operation(
    session: &mut Session,
    handle: Handle<OpTensorDescriptor>,
    [operation, compute_type, nans]: [u32; 3],
) -> CallResult {
    use Arithmetic::*;
    let operation =
        choose("cudnnOpTensorOp_t", operation, &[Add, Multiply, Min, Max, SquareRoot, Not])?;
    data_type(compute_type)?;
    *session.descriptors.get(handle)? =
        OpTensorDescriptor { operation, propagates_nan: propagates_nan(nans)? };
    Ok(())
}

fn combine(
    session: &mut Session,
    context: Handle<Context>,
    handle: Handle<OpTensorDescriptor>,
    [(a_factor, a), (b_factor, b), (beta, c)]: [(Factor, TensorArgument); 3],
) -> CallResult {
    let OpTensorDescriptor { operation, propagates_nan } = *session.descriptors.get(handle)?;
    let a = a.named(session, "A")?;
    let c = c.named(session, "C")?;
    a.require_sizes_of(&c)?;
    let ty = c.tensor.ty;
    let mut inputs = vec![a.array()];
    let mut factors = [a_factor.read(session, ty)?, 0.0];
    if operation.is_binary() {
        let b = b.named(session, "B")?;
        b.require_broadcasts_to(&c)?;
        b.require_type_of(&a)?;
        inputs.push(b.array());
        factors[1] = b_factor.read(session, ty)?;
    }
    let output = Output { array: c.array(), alpha: 1.0, beta: beta.read(session, ty)? };
    let operation = Operation::Arithmetic { operation, factors, propagates_nan };
    submit(session, context, Layer::new(operation, inputs, output))
}
