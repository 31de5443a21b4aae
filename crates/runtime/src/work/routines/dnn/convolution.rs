//! A convolution and its two gradients.

use half::f16;

use super::activation::Activation;
use super::algorithms::Engine;
use super::groups::Groups;
use super::patches;
use super::tensor::{Format, Output, Tensor, sizes_of};
use super::window::Slide;
use crate::session::Setup;
use crate::work::operators::Pipe;
use crate::work::routines::multiply::{Real, round_to_tf32};
use crate::work::routines::{Array, Cost, DataType, Fault, Operands, Routine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Forward,
    BackwardData,
    BackwardFilter,
}

impl Pass {
    /// Among x, w and y, the places of its two inputs and of its result, as its calls list them.
    pub fn order(self) -> [usize; 3] {
        match self {
            Self::Forward => [0, 1, 2],
            Self::BackwardData => [1, 2, 0],
            Self::BackwardFilter => [0, 2, 1],
        }
    }

    /// Of x, w and y in this pass.
    pub fn names(self) -> [&'static str; 3] {
        match self {
            Self::Forward => ["x", "w", "y"],
            Self::BackwardData => ["dx", "w", "dy"],
            Self::BackwardFilter => ["x", "dw", "dy"],
        }
    }
}

/// `cudnnMathType_t`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Math {
    Default,
    TensorOp,
    AllowConversion,
    Fma,
}

/// What a convolution's descriptor holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConvolutionSettings {
    /// Empty until it has been set.
    pub slides: Vec<Slide>,
    /// `CUDNN_CONVOLUTION`, and not `CUDNN_CROSS_CORRELATION`.
    pub flips_filter: bool,
    pub compute_type: DataType,
    pub groups: u64,
    pub math: Math,
}

impl Default for ConvolutionSettings {
    fn default() -> Self {
        Self {
            slides: Vec::new(),
            flips_filter: true,
            compute_type: DataType::F32,
            groups: 1,
            math: Math::Default,
        }
    }
}

/// All that an algorithm is chosen for. Its sizes and types agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub pass: Pass,
    pub x: Tensor,
    pub w: Tensor,
    pub y: Tensor,
    pub filter_format: Format,
    pub settings: ConvolutionSettings,
}

impl Problem {
    /// The two inputs and the result, at these addresses.
    pub fn arrays(&self, addresses: [u64; 3]) -> [Array; 3] {
        let tensors = [&self.x, &self.w, &self.y];
        std::array::from_fn(|index| {
            let place = self.pass.order()[index];
            tensors[place].at(self.pass.names()[place], addresses[index])
        })
    }
}

/// `activation(result + z_factor · z + bias)`
#[derive(PartialEq)]
pub struct Epilogue {
    pub z: Array,
    pub z_factor: f64,
    pub bias: Array,
    pub activation: Activation,
}

impl Epilogue {
    fn apply<T: Real>(&self, operands: &mut Operands, values: &mut [T]) -> Result<(), Fault> {
        let bias = operands.read::<f64>(&self.bias)?;
        let biases = Groups::new(&sizes_of(&self.bias), &sizes_of(&self.z)).map(|_, at| bias[at]);
        let addend = Output { array: self.z.clone(), alpha: 1.0, beta: self.z_factor };
        for (value, addend) in values.iter_mut().zip(addend.blend(operands, biases)?) {
            *value = T::from_f64(self.activation.apply(value.to_f64() + addend));
        }
        Ok(())
    }
}

#[derive(PartialEq)]
pub struct Convolution {
    pub problem: Problem,
    pub engine: Engine,
    pub inputs: [Array; 2],
    pub output: Output,
    pub epilogue: Option<Epilogue>,
    pub workspace: u64,
}

impl Convolution {
    /// Each factor is put through `round`, as the tensor cores would.
    fn compute<T: Real>(&self, operands: &mut Operands, round: fn(T) -> T) -> Result<(), Fault> {
        let order = self.problem.pass.order();
        let mut tensors: [Vec<T>; 3] = Default::default();
        for (input, place) in self.inputs.iter().zip(order) {
            tensors[place] = operands.read(input)?.into_iter().map(round).collect();
        }
        tensors[order[2]] = operands.zeros(&self.output.array)?;
        patches::convolve(&self.problem, &mut tensors);
        let mut values = self.output.blend(operands, std::mem::take(&mut tensors[order[2]]))?;
        if let Some(epilogue) = &self.epilogue {
            epilogue.apply(operands, &mut values)?;
        }
        operands.write(&self.output.array, &values)
    }
}

impl Routine for Convolution {
    const HELP: &'static str = super::HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        match (self.problem.x.ty, self.engine.pipe) {
            (DataType::F64, _) => self.compute::<f64>(operands, |value| value),
            (DataType::F32, Pipe::Tf32) => self.compute(operands, round_to_tf32),
            (DataType::F32, Pipe::Half) => self.compute(operands, |it| f16::from_f32(it).to_f32()),
            _ => self.compute::<f32>(operands, |value| value),
        }?;
        operands.require_apart(&self.inputs.each_ref().map(|it| it.name), self.output.array.name);
        let bytes = self.problem.workspace_bytes(self.engine);
        operands.workspace("the workspace", self.workspace, bytes)?;
        Ok(self.problem.cost_with_advice(setup, self.engine, operands.bytes()))
    }
}
