//! Activation functions and their slopes.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ActivationMode {
    #[default]
    Sigmoid,
    Relu,
    Tanh,
    ClippedRelu,
    Elu,
    Identity,
    Swish,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activation {
    pub mode: ActivationMode,
    pub propagates_nan: bool,
    /// A clipped ReLU's ceiling, or an ELU's α.
    pub coefficient: f64,
    pub swish_beta: f64,
}

impl Default for Activation {
    fn default() -> Self {
        Self { mode: Default::default(), propagates_nan: false, coefficient: 0.0, swish_beta: 1.0 }
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl Activation {
    pub(super) fn apply(self, x: f64) -> f64 {
        match self.mode {
            _ if x.is_nan() && self.propagates_nan => x,
            ActivationMode::Sigmoid => sigmoid(x),
            ActivationMode::Relu => x.max(0.0),
            ActivationMode::Tanh => x.tanh(),
            ActivationMode::ClippedRelu => x.max(0.0).min(self.coefficient),
            ActivationMode::Elu if x < 0.0 => self.coefficient * x.exp_m1(),
            ActivationMode::Elu | ActivationMode::Identity => x,
            ActivationMode::Swish => x * sigmoid(self.swish_beta * x),
        }
    }

    /// Otherwise its slope follows from its output.
    pub fn slope_needs_input(self) -> bool {
        matches!(self.mode, ActivationMode::ClippedRelu | ActivationMode::Swish)
    }

    /// `value` is its input if [`Self::slope_needs_input`], and otherwise its output.
    pub(super) fn slope(self, value: f64) -> f64 {
        match self.mode {
            ActivationMode::Sigmoid => value * (1.0 - value),
            ActivationMode::Relu => (value > 0.0).into(),
            ActivationMode::Tanh => 1.0 - value * value,
            ActivationMode::ClippedRelu => (value > 0.0 && value < self.coefficient).into(),
            ActivationMode::Elu if value <= 0.0 => value + self.coefficient,
            ActivationMode::Elu | ActivationMode::Identity => 1.0,
            ActivationMode::Swish => {
                let gate = sigmoid(self.swish_beta * value);
                gate * (1.0 + self.swish_beta * value * (1.0 - gate))
            }
        }
    }
}
