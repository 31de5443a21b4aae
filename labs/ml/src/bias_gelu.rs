//! `y = gelu(x + bias)`, in two launches or one.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::rows::Size;
use crate::tolerance::FORMULA;

pub static PROBLEM: &dyn Problem = &BiasGelu;

const ADD_BIAS: usize = 0;

struct BiasGelu;

struct Activations {
    size: Size,
    x: Floats,
    bias: Floats,
}

fn case(size: Size, seed: u64) -> Box<dyn Case> {
    // Most lie where the curve bends. Some lie where a tanh made of exponentials overflows.
    let spread = |index, value: f32| value * if index % 13 == 12 { 50.0 } else { 4.0 };
    Box::new(Activations {
        size,
        x: Floats::shaped("x", size.elements(), seed, spread),
        bias: Floats::new("bias", size.cols, seed),
    })
}

fn gelu(x: f32, bias: f32) -> Expected {
    let v = f64::from(x) + f64::from(bias);
    let inner = (2.0 / std::f64::consts::PI).sqrt() * (v + 0.044715 * v * v * v);
    // (1 + tanh z) / 2 is the logistic function of 2z.
    let value = v / (1.0 + f64::exp(-2.0 * inner));
    // 1 + tanh cancels for negative values, so the error goes with the input and not the result.
    Expected { value, tolerance: FORMULA * f64::from(x.abs() + bias.abs()) }
}

impl Problem for BiasGelu {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("const float*", "x"),
            Param::new("const float*", "bias"),
            Param::new("float*", "y"),
        ];
        &[
            Signature { name: "add_bias", params: PARAMS },
            Signature { name: "bias_gelu", params: PARAMS },
        ]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        Size::small(12_289, seed).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [512, 4096].map(|rows| case(Size { rows, cols: 3072 }, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["rows", "cols"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(Size::of(values), seed))
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == ADD_BIAS
    }
}

impl Case for Activations {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.x.input(), self.bias.input(), HostBuffer::output("y", self.size.elements())]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        (buffer != 1).then(|| self.size.values())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        self.size.args().chain((0..3).map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let elements = self.size.elements() as f64;
        Work::fp32(8.0 * elements + 4.0 * self.size.cols as f64, 10.0 * elements)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let x = self.x.values();
        let bias = self.bias.values();
        self.size.by_rows(indices, |row| {
            let x = self.size.row(x, row);
            move |col| gelu(x[col], bias[col])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_is_pytorchs_gelu_with_tanh() {
        crate::tolerance::assert_matches_pytorch(
            &[-3.0, -0.75, 0.125, 2.0].map(|x| gelu(x, 0.25)),
            &[-0.007723144074, -0.154285990175, 0.242307766892, 2.222798670103],
        );
    }
}
