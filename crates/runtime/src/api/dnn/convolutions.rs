//! A convolution's descriptor, and its three passes.

use super::operands::{Factor, TensorArgument, not_null, shape};
use super::tensors::{FilterHandle, TensorHandle, data_type, filter, tensor, type_number};
use super::{
    Context, at_least, declare_descriptor, places, read_spatial, signed, submit, write_each,
    write_ints,
};
use crate::api::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::DataType::{Bf16, F16, F32, F64};
use crate::work::routines::dnn::{
    Activation, ActivationMode, Convolution, ConvolutionSettings, Engine, Epilogue, Math, Output,
    Pass, Problem, Slide, Tensor,
};

/// `CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM`
const PRECOMPUTED_GEMM: u32 = 1;

impl Descriptor for ConvolutionSettings {
    const CREATOR: &'static str = "cudnnCreateConvolutionDescriptor";
}

pub type SettingsHandle = Handle<ConvolutionSettings>;

pub fn declare(table: &mut Table) {
    declare_descriptor::<ConvolutionSettings>(table, "cudnnDestroyConvolutionDescriptor");
    table.add(set_2d, &[cudnn("cudnnSetConvolution2dDescriptor")]);
    table.add(set_nd, &[cudnn("cudnnSetConvolutionNdDescriptor")]);
    table.add(get_2d, &[cudnn("cudnnGetConvolution2dDescriptor")]);
    table.add(set_math, &[cudnn("cudnnSetConvolutionMathType")]);
    table.add(get_math, &[cudnn("cudnnGetConvolutionMathType")]);
    table.add(set_groups, &[cudnn("cudnnSetConvolutionGroupCount")]);
    table.add(get_groups, &[cudnn("cudnnGetConvolutionGroupCount")]);
    table.add(get_output_sizes_2d, &[cudnn("cudnnGetConvolution2dForwardOutputDim")]);
    table.add(get_output_sizes_nd, &[cudnn("cudnnGetConvolutionNdForwardOutputDim")]);

    let passes = [
        (Pass::Forward, "cudnnConvolutionForward", "cudnnGetConvolutionForwardWorkspaceSize"),
        (
            Pass::BackwardData,
            "cudnnConvolutionBackwardData",
            "cudnnGetConvolutionBackwardDataWorkspaceSize",
        ),
        (
            Pass::BackwardFilter,
            "cudnnConvolutionBackwardFilter",
            "cudnnGetConvolutionBackwardFilterWorkspaceSize",
        ),
    ];
    for (pass, runs, measures) in passes {
        table.add(convolve(pass), &[cudnn(runs)]);
        table.add(get_workspace_bytes(pass), &[cudnn(measures)]);
    }
    table.add(convolve_with_epilogue, &[cudnn("cudnnConvolutionBiasActivationForward")]);
}

argument_structs! {
    /// Which of the three is the filter's depends on the pass.
    pub struct Descriptors { inputs: [u64; 2], settings: SettingsHandle, output: u64 }
    /// A descriptor of a tensor or of a filter, and its data.
    pub struct Data { descriptor: u64, address: u64 }
    pub struct Workspace { address: u64, bytes: u64 }
    /// How each call that convolves begins.
    struct Launch { alpha: Factor, inputs: [Data; 2], settings: SettingsHandle, algorithm: u32, workspace: Workspace }
}

fn set(
    session: &mut Session,
    handle: SettingsHandle,
    [padding, strides, dilations]: [&[i32]; 3],
    [mode, compute_type]: [u32; 2],
) -> CallResult {
    let slide = |axis: usize| {
        Ok(Slide {
            padding: at_least(0, "a padding", padding[axis])?,
            stride: at_least(1, "a stride", strides[axis])?,
            dilation: at_least(1, "a dilation", dilations[axis])?,
        })
    };
    let slides = (0..padding.len()).map(slide).collect::<CallResult<_>>()?;
    let flips_filter = choose("cudnnConvolutionMode_t", mode, &[true, false])?;
    let compute_type = data_type(compute_type)?;
    Status::InvalidValue.unless(compute_type != Bf16, "BF16 tensors are computed in FP32")?;
    let settings = session.descriptors.get(handle)?;
    *settings = ConvolutionSettings { slides, flips_filter, compute_type, ..*settings };
    Ok(())
}

fn set_2d(
    session: &mut Session,
    handle: SettingsHandle,
    axes: [[i32; 2]; 3],
    modes: [u32; 2],
) -> CallResult {
    set(session, handle, axes.each_ref().map(|values| &values[..]), modes)
}

fn set_nd(
    session: &mut Session,
    handle: SettingsHandle,
    rank: i32,
    arrays: [In<i32>; 3],
    modes: [u32; 2],
) -> CallResult {
    let [padding, strides, dilations] = read_spatial(session, rank, arrays)?;
    set(session, handle, [&padding, &strides, &dilations], modes)
}

fn get_2d(
    session: &mut Session,
    handle: SettingsHandle,
    outs: [[Out<i32>; 2]; 3],
    [mode, compute_type]: [Out<u32>; 2],
) -> CallResult {
    let settings = session.descriptors.get(handle)?.clone();
    for (axis, slide) in settings.slides.iter().take(2).enumerate() {
        let values = signed(&[slide.padding, slide.stride, slide.dilation]);
        write_each(session, &outs.map(|pair| pair[axis]), &values)?;
    }
    session.memory.write(mode, (!settings.flips_filter).into())?;
    session.memory.write(compute_type, type_number(settings.compute_type))
}

fn set_math(session: &mut Session, handle: SettingsHandle, math: u32) -> CallResult {
    let choices = [Math::Default, Math::TensorOp, Math::AllowConversion, Math::Fma];
    session.descriptors.get(handle)?.math = choose("cudnnMathType_t", math, &choices)?;
    Ok(())
}

fn get_math(session: &mut Session, handle: SettingsHandle, out: Out<u32>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.math as u32)
}

fn set_groups(session: &mut Session, handle: SettingsHandle, groups: i32) -> CallResult {
    session.descriptors.get(handle)?.groups = at_least(1, "the number of groups", groups)?;
    Ok(())
}

fn get_groups(session: &mut Session, handle: SettingsHandle, out: Out<i32>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.groups as i32)
}

fn output_sizes(settings: &ConvolutionSettings, x: &Tensor, w: &Tensor) -> CallResult<Vec<u64>> {
    let refuse = |need: String| {
        let [x, w] = [x, w].map(|tensor| shape(&tensor.sizes));
        Err(Status::InvalidValue.because(format!("x is {x} and the filters are {w}: {need}")))
    };
    let rank = settings.slides.len();
    if x.spatial().len() != rank || w.spatial().len() != rank {
        return refuse(format!("the convolution is set for {rank} spatial dimensions"));
    }
    let channels = settings.groups * w.sizes[1];
    if x.sizes[1] != channels {
        return refuse(format!(
            "x needs {channels} channels. Even for NHWC, they are its second size"
        ));
    }
    let spatial = places(&settings.slides, x.spatial(), w.spatial())?;
    Ok([&[x.sizes[0], w.sizes[0]], &spatial[..]].concat())
}

type Query = (SettingsHandle, TensorHandle, FilterHandle);

fn query_output_sizes(session: &mut Session, (settings, x, w): Query) -> CallResult<Vec<i64>> {
    let x = tensor(session, x)?;
    let (w, _) = filter(session, w)?;
    Ok(signed(&output_sizes(session.descriptors.get(settings)?, &x, &w)?))
}

fn get_output_sizes_2d(session: &mut Session, query: Query, outs: [Out<i32>; 4]) -> CallResult {
    let sizes = query_output_sizes(session, query)?;
    write_each(session, &outs, &sizes)
}

fn get_output_sizes_nd(
    session: &mut Session,
    query: Query,
    room: i32,
    out: Out<i32>,
) -> CallResult {
    let sizes = query_output_sizes(session, query)?;
    write_ints(session, out, room, &sizes)
}

impl Descriptors {
    pub fn problem(self, session: &mut Session, pass: Pass) -> CallResult<Problem> {
        let mut handles = [0; 3];
        for (place, handle) in
            pass.order().into_iter().zip([self.inputs[0], self.inputs[1], self.output])
        {
            handles[place] = handle;
        }
        let x = tensor(session, bytemuck::cast(handles[0]))?;
        let (w, filter_format) = filter(session, bytemuck::cast(handles[1]))?;
        let y = tensor(session, bytemuck::cast(handles[2]))?;
        let settings = session.descriptors.get(self.settings)?.clone();

        let wanted = output_sizes(&settings, &x, &w)?;
        if y.sizes != wanted {
            let [given, wanted] = [&y.sizes, &wanted].map(|sizes| shape(sizes));
            let why = format!("{} is {given}, and the convolution gives {wanted}", pass.names()[2]);
            return Err(Status::InvalidValue.because(why));
        }
        let divides = w.sizes[0].is_multiple_of(settings.groups);
        Status::InvalidValue.unless(divides, "the number of groups does not divide the filters")?;
        Status::InvalidValue
            .unless(x.ty == w.ty && x.ty == y.ty, "its tensors' data types differ")?;
        let has_kernel = match (x.ty, settings.compute_type) {
            (F16, F16 | F32) | (F32, F32) | (F64, F64) => true,
            (Bf16, F32) => session.setup.gpu.sm >= 80,
            _ => false,
        };
        Status::NotSupported
            .unless(has_kernel, "it has no kernel for this data type and compute type")?;
        let why = "it convolves in 2 or 3 dimensions; for 1, give the tensors a height of 1";
        Status::NotSupported.unless(matches!(settings.slides.len(), 2 | 3), why)?;
        let is_forward = x.strides.iter().chain(&y.strides).all(|&stride| stride > 0);
        Status::NotSupported.unless(is_forward, "a tensor has a negative stride")?;
        Ok(Problem { pass, x, w, y, filter_format, settings })
    }
}

fn engine(session: &Session, problem: &Problem, number: u32) -> CallResult<Engine> {
    let algorithm = choose("algorithm", number, &problem.pass.algorithms())?;
    problem.engine(&session.setup, algorithm).map_err(|why| Status::NotSupported.because(why))
}

fn get_workspace_bytes(
    pass: Pass,
) -> impl Fn(&mut Session, Handle<Context>, Descriptors, u32, Out<u64>) -> CallResult {
    move |session, context, descriptors, algorithm, out| {
        session.descriptors.get(context)?;
        let problem = descriptors.problem(session, pass)?;
        let engine = engine(session, &problem, algorithm)?;
        session.memory.write(out, problem.workspace_bytes(engine))
    }
}

impl Launch {
    /// It has `alpha`, but leaves out what the output held.
    fn convolution(
        self,
        session: &mut Session,
        pass: Pass,
        output: Data,
    ) -> CallResult<Convolution> {
        let inputs = self.inputs.map(|input| input.descriptor);
        let descriptors =
            Descriptors { inputs, settings: self.settings, output: output.descriptor };
        let problem = descriptors.problem(session, pass)?;
        let engine = engine(session, &problem, self.algorithm)?;
        let needed = problem.workspace_bytes(engine);
        let given = if self.workspace.address == 0 { 0 } else { self.workspace.bytes };
        if given < needed {
            let why = format!(
                "algorithm {} needs a workspace of {needed} bytes, and is given {given}",
                self.algorithm
            );
            return Err(Status::InvalidValue.because(why));
        }
        let arrays =
            problem.arrays([self.inputs[0].address, self.inputs[1].address, output.address]);
        for array in &arrays {
            not_null(array.name, array.address)?;
        }
        let [first, second, array] = arrays;
        Ok(Convolution {
            output: Output { alpha: self.alpha.read(session, array.ty)?, beta: 0.0, array },
            problem,
            engine,
            inputs: [first, second],
            epilogue: None,
            workspace: self.workspace.address,
        })
    }
}

fn convolve(
    pass: Pass,
) -> impl Fn(&mut Session, Handle<Context>, Launch, Factor, Data) -> CallResult {
    move |session, context, launch, beta, output| {
        let mut convolution = launch.convolution(session, pass, output)?;
        convolution.output.beta = beta.read(session, convolution.problem.x.ty)?;
        submit(session, context, convolution)
    }
}

fn convolve_with_epilogue(
    session: &mut Session,
    context: Handle<Context>,
    launch: Launch,
    (z_factor, [z, bias]): (Factor, [TensorArgument; 2]),
    activation: Handle<Activation>,
    y: TensorArgument,
) -> CallResult {
    let activation = *session.descriptors.get(activation)?;
    let is_fused = match activation.mode {
        ActivationMode::Relu => true,
        ActivationMode::Identity => launch.algorithm == PRECOMPUTED_GEMM,
        _ => false,
    };
    let why = "it fuses a ReLU, or with IMPLICIT_PRECOMP_GEMM no activation at all";
    Status::NotSupported.unless(is_fused, why)?;
    let output = Data { descriptor: y.descriptor.0, address: y.address };
    let convolution = launch.convolution(session, Pass::Forward, output)?;
    let y = y.named(session, "y")?;
    let z = z.named(session, "z")?;
    let bias = bias.named(session, "bias")?;
    z.require_like(&y)?;
    bias.require_one_value_for_each_channel_of(&y)?;
    let z_factor = z_factor.read(session, y.tensor.ty)?;
    let epilogue = Epilogue { z: z.array(), z_factor, bias: bias.array(), activation };
    submit(session, context, Convolution { epilogue: Some(epilogue), ..convolution })
}
