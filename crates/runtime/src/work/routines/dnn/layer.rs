//! Every routine but the convolutions. They are computed in FP64, and are bound by memory.

use super::activation::Activation;
use super::groups::Groups;
use super::normalisation::{LocalResponse, Softmax, Statistics, moments};
use super::pooling::Pooling;
use super::tensor::{Output, sizes_of};
use crate::session::Setup;
use crate::work::operators::{OperatorWork, Pipe};
use crate::work::routines::{Array, Cost, Fault, Operands, Routine};

/// Each names its inputs in their order. Those in brackets are not always there.
#[derive(Clone, PartialEq)]
pub enum Operation {
    Fill(f64),
    /// x, whose sizes of 1 are stretched to the output's.
    Broadcast,
    /// dy, summed down to the output's sizes.
    Sum,
    /// A, (B).
    Arithmetic {
        operation: Arithmetic,
        factors: [f64; 2],
        propagates_nan: bool,
    },
    /// x.
    Activation(Activation),
    /// x or y, dy.
    ActivationBackward(Activation),
    /// x.
    Softmax(Softmax),
    /// y, dy.
    SoftmaxBackward(Softmax),
    /// x.
    Pooling(Pooling),
    /// dy, (x).
    PoolingBackward(Pooling),
    /// x.
    LocalResponse(LocalResponse),
    /// x, dy.
    LocalResponseBackward(LocalResponse),
    /// x, scale, bias, mean, variance.
    BatchNormInference {
        epsilon: f64,
    },
    /// x, scale, bias. It gives y, the two running statistics and the two saved ones.
    BatchNormTraining {
        epsilon: f64,
    },
    /// x, scale, dy, (the two saved statistics). It gives dx, dscale and dbias.
    BatchNormBackward {
        epsilon: f64,
    },
}

/// `cudnnOpTensorOp_t`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Arithmetic {
    #[default]
    Add,
    Multiply,
    Min,
    Max,
    SquareRoot,
    Not,
}

impl Arithmetic {
    pub fn is_binary(self) -> bool {
        !matches!(self, Self::SquareRoot | Self::Not)
    }

    fn apply(self, a: f64, b: f64, propagates_nan: bool) -> f64 {
        match self {
            _ if propagates_nan && (a.is_nan() || b.is_nan()) => f64::NAN,
            Self::Add => a + b,
            Self::Multiply => a * b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::SquareRoot => a.sqrt(),
            Self::Not => 1.0 - a,
        }
    }
}

#[derive(PartialEq)]
pub struct Layer {
    pub operation: Operation,
    pub inputs: Vec<Array>,
    /// The first is always wanted.
    pub outputs: Vec<Option<Output>>,
}

impl Layer {
    pub fn new(operation: Operation, inputs: Vec<Array>, output: Output) -> Self {
        Self { operation, inputs, outputs: vec![Some(output)] }
    }

    /// Whether an output may be the very same tensor as an input.
    fn works_in_place(&self) -> bool {
        use Operation::{LocalResponse, LocalResponseBackward, Pooling, PoolingBackward};
        !matches!(
            self.operation,
            Pooling(_) | PoolingBackward(_) | LocalResponse(_) | LocalResponseBackward(_)
        )
    }

    fn compute(&self, inputs: &[Vec<f64>], output: &Array) -> Vec<Vec<f64>> {
        let sizes = &sizes_of(output);
        let input_sizes = |index: usize| sizes_of(&self.inputs[index]);
        let spread = |index: usize| Groups::new(&input_sizes(index), sizes);
        let result = match (&self.operation, inputs) {
            (&Operation::Fill(value), []) => vec![value; output.count() as usize],
            (Operation::Broadcast, [x]) => spread(0).map(|_, group| x[group]),
            (Operation::Sum, [dy]) => Groups::new(sizes, &input_sizes(0)).sum(|at, _| dy[at]),
            (&Operation::Arithmetic { operation, factors, propagates_nan }, [a, rest @ ..]) => {
                let apply = |a, b| operation.apply(factors[0] * a, factors[1] * b, propagates_nan);
                match rest {
                    [b] => spread(1).map(|at, group| apply(a[at], b[group])),
                    _ => a.iter().map(|&a| apply(a, 0.0)).collect(),
                }
            }
            (Operation::Activation(function), [x]) => {
                x.iter().map(|&x| function.apply(x)).collect()
            }
            (Operation::ActivationBackward(function), [values, dy]) => {
                values.iter().zip(dy).map(|(&value, dy)| dy * function.slope(value)).collect()
            }
            (Operation::Softmax(softmax), [x]) => softmax.forward(x, sizes, output.ty),
            (Operation::SoftmaxBackward(softmax), [y, dy]) => softmax.backward(y, dy, sizes),
            (Operation::Pooling(pooling), [x]) => pooling.forward(x, &input_sizes(0), sizes),
            (Operation::PoolingBackward(pooling), [dy, rest @ ..]) => {
                let x = rest.first().map_or(&[][..], Vec::as_slice);
                pooling.backward(x, dy, sizes, &input_sizes(0))
            }
            (Operation::LocalResponse(response), [x]) => response.forward(x, sizes),
            (Operation::LocalResponseBackward(response), [x, dy]) => {
                response.backward(x, dy, sizes)
            }
            (&Operation::BatchNormInference { epsilon }, [x, scale, bias, mean, variance]) => {
                Statistics::new(mean, variance, epsilon).forward(&spread(1), x, scale, bias)
            }
            (&Operation::BatchNormTraining { epsilon }, [x, scale, bias]) => {
                let groups = spread(1);
                let (mean, variance) = moments(&groups, x);
                let statistics = Statistics::new(&mean, &variance, epsilon);
                let y = statistics.forward(&groups, x, scale, bias);
                let correction = groups.members() / (groups.members() - 1.0).max(1.0);
                let unbiased = variance.iter().map(|it| it * correction).collect();
                return vec![y, mean, unbiased, statistics.mean, statistics.inverse_deviation];
            }
            (&Operation::BatchNormBackward { epsilon }, [x, scale, dy, saved @ ..]) => {
                let groups = spread(1);
                let statistics = if let [mean, inverse_deviation] = saved {
                    Statistics { mean: mean.clone(), inverse_deviation: inverse_deviation.clone() }
                } else {
                    let (mean, variance) = moments(&groups, x);
                    Statistics::new(&mean, &variance, epsilon)
                };
                return statistics.backward(&groups, x, dy, scale).into();
            }
            _ => unreachable!("each call gives its operation's inputs"),
        };
        vec![result]
    }
}

impl Routine for Layer {
    const HELP: &'static str = super::HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let inputs = self.inputs.iter().map(|input| operands.read(input));
        let inputs: Vec<Vec<f64>> = inputs.collect::<Result<_, _>>()?;
        let first = &self.outputs[0].as_ref().expect("it is always wanted").array;
        // A wrong size is named before any work is done on it.
        operands.zeros::<f64>(first)?;
        if let Operation::Pooling(pooling) | Operation::PoolingBackward(pooling) = &self.operation {
            operands.require_room::<Option<usize>>(pooling.taps.iter().product())?;
        }
        for (output, result) in self.outputs.iter().zip(self.compute(&inputs, first)) {
            let Some(output) = output else { continue };
            let values = output.blend(operands, result)?;
            operands.write(&output.array, &values)?;
            let is_in_place = |input: &Array| {
                self.works_in_place()
                    && Array { name: input.name, ..output.array.clone() } == *input
            };
            let others = self.inputs.iter().filter(|input| !is_in_place(input));
            let others: Vec<_> = others.map(|input| input.name).collect();
            operands.require_apart(&others, output.array.name);
        }

        // A batch's statistics take a pass of their own over the large inputs.
        let bytes_of = |index: usize| self.inputs[index].count() * self.inputs[index].ty.bytes();
        let read_again = match self.operation {
            Operation::BatchNormTraining { .. } => bytes_of(0),
            Operation::BatchNormBackward { .. } => bytes_of(0) + bytes_of(2),
            _ => 0,
        };
        let bytes = operands.bytes() + read_again;
        Ok(Cost::roofline(&setup.gpu, OperatorWork { bytes, operations: 0, pipe: Pipe::Fp32 }))
    }
}
