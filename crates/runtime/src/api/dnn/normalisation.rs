//! Batch normalisation, and local response normalisation.

use super::layers::{Backward, Forward};
use super::operands::{Factor, Operand, TensorArgument, blended, not_null, shape};
use super::tensors::{TensorHandle, tensor};
use super::{Context, declare_descriptor, declare_with_doubles, submit};
use crate::api::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::dnn::{Format, Layer, LocalResponse, Operation, Output, Tensor};
use crate::work::routines::{Array, DataType};

impl Descriptor for LocalResponse {
    const CREATOR: &'static str = "cudnnCreateLRNDescriptor";
}

pub fn declare(table: &mut Table) {
    declare_descriptor::<LocalResponse>(table, "cudnnDestroyLRNDescriptor");
    declare_with_doubles(
        table,
        set_local_response,
        "cudnnSetLRNDescriptor",
        "warpcampSetLocalResponse",
    );
    table.add(local_response, &[cudnn("cudnnLRNCrossChannelForward")]);
    table.add(local_response_backward, &[cudnn("cudnnLRNCrossChannelBackward")]);

    table.add(derive_parameters, &[cudnn("cudnnDeriveBNTensorDescriptor")]);
    declare_with_doubles(
        table,
        infer,
        "cudnnBatchNormalizationForwardInference",
        "warpcampBatchNormInference",
    );
    declare_with_doubles(
        table,
        train,
        "cudnnBatchNormalizationForwardTraining",
        "warpcampBatchNormTraining",
    );
    declare_with_doubles(
        table,
        train_backward,
        "cudnnBatchNormalizationBackward",
        "warpcampBatchNormBackward",
    );
}

fn set_local_response(
    session: &mut Session,
    handle: Handle<LocalResponse>,
    window: u32,
    [alpha, beta, k]: [f64; 3],
) -> CallResult {
    Status::InvalidValue.unless((1..=16).contains(&window), "its window must be from 1 to 16")?;
    Status::InvalidValue
        .unless(k >= 1e-5 && beta >= 0.01, "k must be at least 1e-5, and beta 0.01")?;
    *session.descriptors.get(handle)? = LocalResponse { window: window as usize, alpha, beta, k };
    Ok(())
}

fn local_response_of(
    session: &mut Session,
    (handle, mode): (Handle<LocalResponse>, u32),
) -> CallResult<LocalResponse> {
    choose("cudnnLRNMode_t", mode, &[*session.descriptors.get(handle)?])
}

fn local_response(
    session: &mut Session,
    context: Handle<Context>,
    form: (Handle<LocalResponse>, u32),
    tensors: Forward,
) -> CallResult {
    let operation = Operation::LocalResponse(local_response_of(session, form)?);
    let (x, output) = tensors.resolve(session, Operand::require_like)?;
    submit(session, context, Layer::new(operation, vec![x.array()], output))
}

fn local_response_backward(
    session: &mut Session,
    context: Handle<Context>,
    form: (Handle<LocalResponse>, u32),
    tensors: Backward,
) -> CallResult {
    let operation = Operation::LocalResponseBackward(local_response_of(session, form)?);
    let ([_, dy, x], output) = tensors.resolve(session, Operand::require_like)?;
    submit(session, context, Layer::new(operation, vec![x.array(), dy.array()], output))
}

/// What the scale, the bias and the statistics are, in this `cudnnBatchNormMode_t`.
fn parameters_for(x: &Tensor, mode: u32) -> CallResult<Tensor> {
    let is_per_channel = choose("cudnnBatchNormMode_t", mode, &[false, true, true])?;
    Status::InvalidValue.unless(matches!(x.sizes.len(), 4 | 5), "x needs 4 or 5 dimensions")?;
    let mut sizes = x.sizes.clone();
    sizes[0] = 1;
    if is_per_channel {
        sizes[2..].fill(1);
    }
    let ty = if x.ty == DataType::F64 { DataType::F64 } else { DataType::F32 };
    Ok(Tensor::packed(ty, Format::Nchw, sizes))
}

fn derive_parameters(
    session: &mut Session,
    [derived, x]: [TensorHandle; 2],
    mode: u32,
) -> CallResult {
    let parameters = parameters_for(&tensor(session, x)?, mode)?;
    session.descriptors.get(derived)?.0 = Some(parameters);
    Ok(())
}

/// The layout that the small tensors of a batch normalisation share.
struct Parameters(Tensor);

impl Parameters {
    fn new(
        session: &mut Session,
        handle: TensorHandle,
        x: &Operand,
        mode: u32,
    ) -> CallResult<Self> {
        let given = tensor(session, handle)?;
        let wanted = parameters_for(&x.tensor, mode)?;
        if given.sizes != wanted.sizes || given.ty != wanted.ty {
            return Err(Status::InvalidValue.because(format!(
                "the scale must be {} of {:?}, as cudnnDeriveBNTensorDescriptor makes it",
                shape(&wanted.sizes),
                wanted.ty
            )));
        }
        Ok(Self(given))
    }

    fn at(&self, name: &'static str, address: u64) -> CallResult<Array> {
        Ok(self.0.at(name, not_null(name, address)?))
    }

    /// Two that the program gives together, or not at all.
    fn pair(
        &self,
        names: [&'static str; 2],
        addresses: [u64; 2],
    ) -> CallResult<[Option<Array>; 2]> {
        if addresses == [0, 0] {
            return Ok([None, None]);
        }
        Ok([Some(self.at(names[0], addresses[0])?), Some(self.at(names[1], addresses[1])?)])
    }
}

argument_structs! {
    /// How both forward calls begin.
    struct Batch {
        mode: u32,
        alpha: Factor,
        beta: Factor,
        x: TensorArgument,
        y: TensorArgument,
        parameters: TensorHandle,
        scale: u64,
        bias: u64,
    }
}

impl Batch {
    /// A layer that has x, the scale and the bias, and gives y.
    fn layer(self, session: &mut Session, operation: Operation) -> CallResult<(Layer, Parameters)> {
        let x = self.x.named(session, "x")?;
        let y = self.y.named(session, "y")?;
        x.require_like(&y)?;
        let parameters = Parameters::new(session, self.parameters, &x, self.mode)?;
        let inputs = vec![
            x.array(),
            parameters.at("bnScale", self.scale)?,
            parameters.at("bnBias", self.bias)?,
        ];
        let output = blended(session, y.array(), self.alpha, self.beta)?;
        Ok((Layer::new(operation, inputs, output), parameters))
    }
}

fn checked_epsilon(epsilon: f64) -> CallResult<f64> {
    Status::InvalidValue.unless(epsilon >= 0.0, "epsilon is negative")?;
    Ok(epsilon)
}

fn infer(
    session: &mut Session,
    context: Handle<Context>,
    batch: Batch,
    [mean, variance]: [u64; 2],
    epsilon: f64,
) -> CallResult {
    let operation = Operation::BatchNormInference { epsilon: checked_epsilon(epsilon)? };
    let (mut layer, parameters) = batch.layer(session, operation)?;
    layer.inputs.push(parameters.at("estimatedMean", mean)?);
    layer.inputs.push(parameters.at("estimatedVariance", variance)?);
    submit(session, context, layer)
}

fn train(
    session: &mut Session,
    context: Handle<Context>,
    batch: Batch,
    (momentum, running): (f64, [u64; 2]),
    (epsilon, saved): (f64, [u64; 2]),
) -> CallResult {
    let operation = Operation::BatchNormTraining { epsilon: checked_epsilon(epsilon)? };
    let (mut layer, parameters) = batch.layer(session, operation)?;
    let running = parameters.pair(["resultRunningMean", "resultRunningVariance"], running)?;
    let averaged = |array| Output { array, alpha: momentum, beta: 1.0 - momentum };
    layer.outputs.extend(running.map(|array| array.map(averaged)));
    let saved = parameters.pair(["resultSaveMean", "resultSaveInvVariance"], saved)?;
    layer.outputs.extend(saved.map(|array| array.map(Output::replacing)));
    submit(session, context, layer)
}

fn train_backward(
    session: &mut Session,
    (context, mode): (Handle<Context>, u32),
    [[alpha, beta], [parameter_alpha, parameter_beta]]: [[Factor; 2]; 2],
    [x, dy, dx]: [TensorArgument; 3],
    (parameters, [scale, dscale, dbias]): (TensorHandle, [u64; 3]),
    (epsilon, saved): (f64, [u64; 2]),
) -> CallResult {
    let operation = Operation::BatchNormBackward { epsilon: checked_epsilon(epsilon)? };
    let x = x.named(session, "x")?;
    let dy = dy.named(session, "dy")?;
    let dx = dx.named(session, "dx")?;
    x.require_like(&dy)?;
    x.require_like(&dx)?;
    let parameters = Parameters::new(session, parameters, &x, mode)?;
    let mut inputs = vec![x.array(), parameters.at("bnScale", scale)?, dy.array()];
    inputs.extend(parameters.pair(["savedMean", "savedInvVariance"], saved)?.into_iter().flatten());
    let mut layer = Layer::new(operation, inputs, blended(session, dx.array(), alpha, beta)?);
    for (name, address) in [("resultBnScaleDiff", dscale), ("resultBnBiasDiff", dbias)] {
        let array = parameters.at(name, address)?;
        layer.outputs.push(Some(blended(session, array, parameter_alpha, parameter_beta)?));
    }
    submit(session, context, layer)
}
