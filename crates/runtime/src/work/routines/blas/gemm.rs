//! The general matrix product, which most of BLAS is a case of.

use half::{bf16, f16};
use warpcamp_model::Gpu;

use super::{Epilogue, HELP, Matrix, Structure, roofline};
use crate::session::Setup;
use crate::work::operators::Pipe;
use crate::work::routines::multiply::{Real, View, multiply, multiply_in_half, round_to_tf32};
use crate::work::routines::{Cost, Fault, Operands, Product, Routine, Scalar};

/// `d = epilogue(alpha · a · b + beta · c)`, for each member of a batch.
#[derive(PartialEq)]
pub struct Gemm {
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
    pub beta: Scalar,
    pub c: Matrix,
    pub d: Matrix,
    pub batch: u64,
    pub precision: Precision,
    pub epilogue: Epilogue,
}

/// What the factors are rounded to, and what holds the sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Fp64,
    Fp32,
    /// These three have their sums in FP32.
    Tf32,
    Fp16,
    Bf16,
    Fp16Sums,
    Int8,
}

impl Precision {
    fn pipe(self) -> Pipe {
        match self {
            Self::Fp64 => Pipe::Fp64,
            Self::Fp32 => Pipe::Fp32,
            Self::Tf32 => Pipe::Tf32,
            Self::Fp16 | Self::Bf16 | Self::Fp16Sums | Self::Int8 => Pipe::Half,
        }
    }

    /// Over the usual rate of its pipe.
    fn speedup(self, gpu: &Gpu) -> f64 {
        // From Ampere on, the GPUs with full FP64 units have tensor cores for it, at twice their rate.
        let has_fp64_tensor_cores = gpu.sm >= 80 && 2 * gpu.fp64_lanes >= gpu.fp32_lanes;
        match self {
            Self::Fp64 if has_fp64_tensor_cores => 2.0,
            Self::Fp16Sums => gpu.tensor_fp32_sum_slowdown,
            Self::Int8 => 2.0 * gpu.tensor_fp32_sum_slowdown,
            _ => 1.0,
        }
    }

    fn round(self, factors: &mut [f32]) {
        let round = match self {
            Self::Tf32 => round_to_tf32,
            Self::Fp16 => |value| f16::from_f32(value).to_f32(),
            Self::Bf16 => |value| bf16::from_f32(value).to_f32(),
            _ => return,
        };
        factors.iter_mut().for_each(|factor| *factor = round(*factor));
    }
}

impl Gemm {
    /// One product, which is added to `c` where that lies.
    pub fn new(
        alpha: Scalar,
        [a, b]: [Matrix; 2],
        beta: Scalar,
        c: Matrix,
        precision: Precision,
    ) -> Self {
        Self { alpha, a, b, beta, c, d: c, batch: 1, precision, epilogue: Epilogue::default() }
    }

    /// Gives the alignment of the least aligned matrix.
    fn compute<T: Real>(
        &self,
        operands: &mut Operands,
        round: impl Fn(&mut [T]),
        multiply: fn(View<T>, View<T>, &mut [T]),
    ) -> Result<u64, Fault> {
        let alpha = operands.scalar(&self.alpha)?;
        let beta = operands.scalar(&self.beta)?;
        let mut alignment = u64::MAX;
        for index in 0..self.batch {
            let d = self.d.member(operands, index)?;
            alignment = alignment.min(d.alignment());
            let mut sums: Vec<T> = operands.zeros(&d.array())?;
            // A matrix whose factor is zero is not read, and need not hold numbers.
            if alpha != 0.0 || self.epilogue.sums_a_factor() {
                let a = self.a.member(operands, index)?;
                let b = self.b.member(operands, index)?;
                alignment = alignment.min(a.alignment()).min(b.alignment());
                let mut a = a.load(operands)?;
                let mut b = b.load(operands)?;
                self.epilogue.sum_factor(operands, index, a.view(), b.view())?;
                round(&mut a.values);
                round(&mut b.values);
                multiply(a.view(), b.view(), &mut sums);
                sums.iter_mut().for_each(|sum| *sum = T::from_f64(alpha) * *sum);
            }
            if beta != 0.0 {
                let c: Vec<T> = self.c.member(operands, index)?.read(operands)?;
                for (sum, old) in sums.iter_mut().zip(c) {
                    *sum = *sum + T::from_f64(beta) * old;
                }
            }
            self.epilogue.apply(operands, index, &mut sums, d.rows.length as usize)?;
            d.write(operands, &sums)?;
        }
        operands.require_apart(&[self.a.name, self.b.name], self.d.name);
        Ok(alignment)
    }
}

impl Routine for Gemm {
    const HELP: &'static str = HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let precision = self.precision;
        let alignment = match precision {
            // FP64 holds sums of products of bytes exactly.
            Precision::Fp64 | Precision::Int8 => self.compute::<f64>(operands, |_| (), multiply),
            Precision::Fp16Sums => self.compute(operands, |_| (), multiply_in_half),
            _ => self.compute(operands, |factors| precision.round(factors), multiply),
        }?;
        let m = self.d.rows.length;
        let n = self.d.columns.length;
        let k = self.a.columns.length;
        // A product with a vector has kernels of its own, without tiles.
        if m.min(n).min(k) <= 1 {
            return Ok(roofline(setup, operands, self.d.ty, 2 * m * n * k * self.batch));
        }
        let product = Product {
            m,
            // Only half of a symmetric result is computed.
            n: if self.d.structure == Structure::General { n } else { n.div_ceil(2) },
            k,
            batch: self.batch,
            pipe: precision.pipe(),
            speedup: precision.speedup(&setup.gpu),
            alignment,
        };
        Ok(Cost::of_product(setup, &product, operands.bytes()))
    }
}
