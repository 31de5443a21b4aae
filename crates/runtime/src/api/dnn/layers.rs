//! Activation, softmax and pooling.

use super::arithmetic::propagates_nan;
use super::operands::{Factor, Operand, TensorArgument, blended, shape};
use super::tensors::{TensorHandle, tensor};
use super::{
    Context, at_least, declare_descriptor, declare_with_doubles, signed, submit, write_each,
    write_ints,
};
use crate::api::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::dnn::{
    Activation, ActivationMode, Layer, Operation, Output, Pooling, PoolingMode, Slide, Softmax,
    SoftmaxAlgorithm, Tensor,
};

impl Descriptor for Activation {
    const CREATOR: &'static str = "cudnnCreateActivationDescriptor";
}

impl Descriptor for Pooling {
    const CREATOR: &'static str = "cudnnCreatePoolingDescriptor";
}

pub fn declare(table: &mut Table) {
    declare_descriptor::<Activation>(table, "cudnnDestroyActivationDescriptor");
    declare_with_doubles(
        table,
        set_activation,
        "cudnnSetActivationDescriptor",
        "warpcampSetActivation",
    );
    declare_with_doubles(
        table,
        set_swish_beta,
        "cudnnSetActivationDescriptorSwishBeta",
        "warpcampSetSwishBeta",
    );
    table.add(get_activation, &[cudnn("cudnnGetActivationDescriptor")]);
    table.add(activate, &[cudnn("cudnnActivationForward")]);
    table.add(activate_backward, &[cudnn("cudnnActivationBackward")]);

    table.add(softmax, &[cudnn("cudnnSoftmaxForward")]);
    table.add(softmax_backward, &[cudnn("cudnnSoftmaxBackward")]);

    declare_descriptor::<Pooling>(table, "cudnnDestroyPoolingDescriptor");
    table.add(set_pooling_2d, &[cudnn("cudnnSetPooling2dDescriptor")]);
    table.add(set_pooling_nd, &[cudnn("cudnnSetPoolingNdDescriptor")]);
    table.add(get_pooled_sizes_2d, &[cudnn("cudnnGetPooling2dForwardOutputDim")]);
    table.add(get_pooled_sizes_nd, &[cudnn("cudnnGetPoolingNdForwardOutputDim")]);
    table.add(pool, &[cudnn("cudnnPoolingForward")]);
    table.add(pool_backward, &[cudnn("cudnnPoolingBackward")]);
}

argument_structs! {
    /// How most forward calls end.
    pub struct Forward { alpha: Factor, x: TensorArgument, beta: Factor, y: TensorArgument }
    /// The same for backward calls.
    pub struct Backward { alpha: Factor, inputs: [TensorArgument; 3], beta: Factor, dx: TensorArgument }
}

/// Whether an operand on one side of a layer suits one on the other.
pub type Agreement = fn(&Operand, &Operand) -> CallResult;

impl Forward {
    /// Gives x, and where the result goes.
    pub fn resolve(self, session: &mut Session, agree: Agreement) -> CallResult<(Operand, Output)> {
        let x = self.x.named(session, "x")?;
        let y = self.y.named(session, "y")?;
        agree(&x, &y)?;
        Ok((x, blended(session, y.array(), self.alpha, self.beta)?))
    }
}

impl Backward {
    /// Gives y, dy and x, and where the result goes.
    pub fn resolve(
        self,
        session: &mut Session,
        agree: Agreement,
    ) -> CallResult<([Operand; 3], Output)> {
        let [y, dy, x] = self.inputs;
        let y = y.named(session, "y")?;
        let dy = dy.named(session, "dy")?;
        let x = x.named(session, "x")?;
        let dx = self.dx.named(session, "dx")?;
        y.require_like(&dy)?;
        x.require_like(&dx)?;
        agree(&x, &y)?;
        Ok(([y, dy, x], blended(session, dx.array(), self.alpha, self.beta)?))
    }
}

fn set_activation(
    session: &mut Session,
    handle: Handle<Activation>,
    [mode, nans]: [u32; 2],
    coefficient: f64,
) -> CallResult {
    use ActivationMode::*;
    let modes = [Sigmoid, Relu, Tanh, ClippedRelu, Elu, Identity, Swish];
    let mode = choose("cudnnActivationMode_t", mode, &modes)?;
    let activation = session.descriptors.get(handle)?;
    *activation =
        Activation { mode, propagates_nan: propagates_nan(nans)?, coefficient, ..*activation };
    Ok(())
}

fn set_swish_beta(session: &mut Session, handle: Handle<Activation>, beta: f64) -> CallResult {
    session.descriptors.get(handle)?.swish_beta = beta;
    Ok(())
}

fn get_activation(
    session: &mut Session,
    handle: Handle<Activation>,
    [mode, nans]: [Out<u32>; 2],
    coefficient: Out<f64>,
) -> CallResult {
    let activation = *session.descriptors.get(handle)?;
    session.memory.write(mode, activation.mode as u32)?;
    session.memory.write(nans, activation.propagates_nan.into())?;
    session.memory.write(coefficient, activation.coefficient)
}

fn standalone_activation(
    session: &mut Session,
    handle: Handle<Activation>,
) -> CallResult<Activation> {
    let activation = *session.descriptors.get(handle)?;
    let why = "CUDNN_ACTIVATION_IDENTITY is only for cudnnConvolutionBiasActivationForward";
    Status::InvalidValue.unless(activation.mode != ActivationMode::Identity, why)?;
    Ok(activation)
}

fn activate(
    session: &mut Session,
    context: Handle<Context>,
    handle: Handle<Activation>,
    tensors: Forward,
) -> CallResult {
    let operation = Operation::Activation(standalone_activation(session, handle)?);
    let (x, output) = tensors.resolve(session, Operand::require_like)?;
    submit(session, context, Layer::new(operation, vec![x.array()], output))
}

fn activate_backward(
    session: &mut Session,
    context: Handle<Context>,
    handle: Handle<Activation>,
    tensors: Backward,
) -> CallResult {
    let activation = standalone_activation(session, handle)?;
    let ([y, dy, x], output) = tensors.resolve(session, Operand::require_like)?;
    let values = if activation.slope_needs_input() { x } else { y };
    let inputs = vec![values.array(), dy.array()];
    submit(session, context, Layer::new(Operation::ActivationBackward(activation), inputs, output))
}

fn softmax_of([algorithm, mode]: [u32; 2]) -> CallResult<Softmax> {
    use SoftmaxAlgorithm::*;
    Ok(Softmax {
        algorithm: choose("cudnnSoftmaxAlgorithm_t", algorithm, &[Fast, Accurate, Log])?,
        is_per_pixel: choose("cudnnSoftmaxMode_t", mode, &[false, true])?,
    })
}

fn softmax(
    session: &mut Session,
    context: Handle<Context>,
    form: [u32; 2],
    tensors: Forward,
) -> CallResult {
    let operation = Operation::Softmax(softmax_of(form)?);
    let (x, output) = tensors.resolve(session, Operand::require_like)?;
    submit(session, context, Layer::new(operation, vec![x.array()], output))
}

fn softmax_backward(
    session: &mut Session,
    context: Handle<Context>,
    form: [u32; 2],
    (alpha, [y, dy]): (Factor, [TensorArgument; 2]),
    (beta, dx): (Factor, TensorArgument),
) -> CallResult {
    let operation = Operation::SoftmaxBackward(softmax_of(form)?);
    let y = y.named(session, "y")?;
    let dy = dy.named(session, "dy")?;
    let dx = dx.named(session, "dx")?;
    y.require_like(&dy)?;
    y.require_like(&dx)?;
    let output = blended(session, dx.array(), alpha, beta)?;
    submit(session, context, Layer::new(operation, vec![y.array(), dy.array()], output))
}

fn set_pooling(
    session: &mut Session,
    handle: Handle<Pooling>,
    [mode, nans]: [u32; 2],
    [window, padding, strides]: [&[i32]; 3],
) -> CallResult {
    use PoolingMode::*;
    let slide = |(&padding, &stride)| {
        let padding = at_least(0, "a padding", padding)?;
        Ok(Slide { padding, stride: at_least(1, "a stride", stride)?, dilation: 1 })
    };
    let taps = window.iter().map(|&side| at_least(1, "a side of the window", side));
    let taps: Vec<_> = taps.collect::<CallResult<_>>()?;
    let area = taps.iter().fold(1, |area: u64, &side| area.saturating_mul(side));
    Status::NotSupported.unless(area <= i32::MAX as u64, "the window is larger than any tensor")?;
    *session.descriptors.get(handle)? = Pooling {
        mode: choose(
            "cudnnPoolingMode_t",
            mode,
            &[Max, AverageWithPadding, AverageWithoutPadding, Max],
        )?,
        propagates_nan: propagates_nan(nans)?,
        taps,
        slides: padding.iter().zip(strides).map(slide).collect::<CallResult<_>>()?,
    };
    Ok(())
}

fn set_pooling_2d(
    session: &mut Session,
    handle: Handle<Pooling>,
    modes: [u32; 2],
    axes: [[i32; 2]; 3],
) -> CallResult {
    set_pooling(session, handle, modes, axes.each_ref().map(|values| &values[..]))
}

fn set_pooling_nd(
    session: &mut Session,
    handle: Handle<Pooling>,
    modes: [u32; 2],
    rank: i32,
    arrays: [In<i32>; 3],
) -> CallResult {
    let [window, padding, strides] = super::read_spatial(session, rank, arrays)?;
    set_pooling(session, handle, modes, [&window, &padding, &strides])
}

/// The descriptor, if it has an axis for each spatial one of `x`.
fn pooling_for(session: &mut Session, handle: Handle<Pooling>, x: &Tensor) -> CallResult<Pooling> {
    let pooling = session.descriptors.get(handle)?.clone();
    if pooling.taps.is_empty() || pooling.taps.len() != x.spatial().len() {
        let why = format!(
            "the pooling is set for {} dimensions, and x is {}",
            pooling.taps.len(),
            shape(&x.sizes)
        );
        return Err(Status::InvalidValue.because(why));
    }
    Ok(pooling)
}

fn pooled_sizes(
    session: &mut Session,
    handle: Handle<Pooling>,
    x: TensorHandle,
) -> CallResult<Vec<i64>> {
    let x = tensor(session, x)?;
    let pooling = pooling_for(session, handle, &x)?;
    let spatial = super::places(&pooling.slides, x.spatial(), &pooling.taps)?;
    Ok(signed(&[&x.sizes[..2], &spatial].concat()))
}

fn get_pooled_sizes_2d(
    session: &mut Session,
    handle: Handle<Pooling>,
    x: TensorHandle,
    outs: [Out<i32>; 4],
) -> CallResult {
    let sizes = pooled_sizes(session, handle, x)?;
    write_each(session, &outs, &sizes)
}

fn get_pooled_sizes_nd(
    session: &mut Session,
    handle: Handle<Pooling>,
    x: TensorHandle,
    room: i32,
    out: Out<i32>,
) -> CallResult {
    let sizes = pooled_sizes(session, handle, x)?;
    write_ints(session, out, room, &sizes)
}

/// cuDNN lets y be smaller or larger than it advises.
fn pool(
    session: &mut Session,
    context: Handle<Context>,
    handle: Handle<Pooling>,
    tensors: Forward,
) -> CallResult {
    let (x, output) = tensors.resolve(session, Operand::require_batch_and_channels_of)?;
    let operation = Operation::Pooling(pooling_for(session, handle, &x.tensor)?);
    submit(session, context, Layer::new(operation, vec![x.array()], output))
}

fn pool_backward(
    session: &mut Session,
    context: Handle<Context>,
    handle: Handle<Pooling>,
    mut tensors: Backward,
) -> CallResult {
    let is_max = session.descriptors.get(handle)?.mode == PoolingMode::Max;
    if !is_max {
        // An average needs neither x nor y, which may be null.
        let [_, dy, _] = tensors.inputs;
        tensors.inputs = [dy, dy, tensors.dx];
    }
    let ([_, dy, x], output) = tensors.resolve(session, Operand::require_batch_and_channels_of)?;
    let operation = Operation::PoolingBackward(pooling_for(session, handle, &x.tensor)?);
    let inputs = if is_max { vec![dy.array(), x.array()] } else { vec![dy.array()] };
    submit(session, context, Layer::new(operation, inputs, output))
}
