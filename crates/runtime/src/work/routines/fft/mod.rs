//! cuFFT's transforms: where their signals lie, and what running one does.

mod cost;
mod fourier;

use bytemuck::cast_slice;
pub use rustfft::FftDirection;

use super::{Array, Axis, Cost, DataType, Fault, Operands, Routine};
use crate::session::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ComplexToComplex,
    RealToComplex,
    ComplexToReal,
}

/// What a plan was made for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transform {
    pub kind: Kind,
    /// Of a real number, or of either part of a complex one.
    pub ty: DataType,
    /// The last varies fastest.
    pub sizes: Vec<u64>,
    pub batch: u64,
    /// Of the input and the output. `None` is cuFFT's basic layout.
    pub layouts: Option<[Embedding; 2]>,
}

/// cuFFT's advanced layout: each signal is a corner of a larger array. It counts in elements, which
/// may be complex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Embedding {
    /// The larger array's. The first is not used.
    pub sizes: Vec<u64>,
    pub stride: i64,
    /// From one signal to the next.
    pub distance: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Input,
    Output,
}

impl Transform {
    fn is_real(&self, side: Side) -> bool {
        matches!(
            (self.kind, side),
            (Kind::RealToComplex, Side::Input) | (Kind::ComplexToReal, Side::Output)
        )
    }

    /// Of one signal as it is stored. A real signal's spectrum leaves out its mirrored half.
    pub fn stored_sizes(&self, side: Side) -> Vec<u64> {
        if self.is_real(side) { self.sizes.clone() } else { self.spectrum_sizes() }
    }

    fn spectrum_sizes(&self) -> Vec<u64> {
        let mut sizes = self.sizes.clone();
        if self.kind != Kind::ComplexToComplex {
            let last = sizes.last_mut().expect("it has a rank");
            *last = *last / 2 + 1;
        }
        sizes
    }

    /// In place, each real row is padded to the length of its spectrum.
    fn basic_layout(&self, side: Side, is_in_place: bool) -> Embedding {
        let mut sizes = self.stored_sizes(side);
        if is_in_place && self.is_real(side) {
            let last = sizes.last_mut().expect("it has a rank");
            *last = 2 * (*last / 2 + 1);
        }
        Embedding { stride: 1, distance: sizes.iter().product::<u64>() as i64, sizes }
    }

    fn array(&self, side: Side, address: u64, is_in_place: bool) -> Array {
        let layout = match &self.layouts {
            Some(layouts) => layouts[side as usize].clone(),
            None => self.basic_layout(side, is_in_place),
        };
        let parts: i64 = if self.is_real(side) { 1 } else { 2 };
        let mut axes = vec![Axis { length: parts as u64, stride: 1 }];
        let mut stride = layout.stride.saturating_mul(parts);
        for (&length, &room) in self.stored_sizes(side).iter().zip(&layout.sizes).rev() {
            axes.push(Axis { length, stride });
            stride = stride.saturating_mul(room as i64);
        }
        axes.push(Axis { length: self.batch, stride: layout.distance.saturating_mul(parts) });
        let name = if side == Side::Input { "idata" } else { "odata" };
        Array::new(name, address, self.ty, &axes)
    }
}

#[derive(PartialEq)]
pub struct Execution {
    pub transform: Transform,
    pub direction: FftDirection,
    pub input: u64,
    pub output: u64,
    pub work_area: u64,
}

impl Routine for Execution {
    const HELP: &'static str = "check the plan's sizes and batch. A real row of n has n / 2 + 1 \
                                complex values, and in place it is padded to hold them";

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let transform = &self.transform;
        let is_in_place = self.input == self.output;
        let input = transform.array(Side::Input, self.input, is_in_place);
        let output = transform.array(Side::Output, self.output, is_in_place);
        let values = operands.read::<f64>(&input)?;
        let points = transform.batch * transform.sizes.iter().product::<u64>();
        operands.require_room::<fourier::Complex64>(2 * points)?;

        let sizes: Vec<_> = transform.sizes.iter().map(|&size| size as usize).collect();
        match transform.kind {
            Kind::ComplexToComplex => {
                let spectra = fourier::complex(cast_slice(&values), &sizes, self.direction);
                operands.write::<f64>(&output, cast_slice(&spectra))?;
            }
            Kind::RealToComplex => {
                operands.write::<f64>(&output, cast_slice(&fourier::from_real(&values, &sizes)))?;
            }
            Kind::ComplexToReal => {
                operands.write(&output, &fourier::to_real(cast_slice(&values), &sizes))?;
            }
        }
        let inputs: &[_] = if is_in_place { &[] } else { &[input.name] };
        operands.require_apart(inputs, output.name);
        if transform.kind == Kind::ComplexToReal && !is_in_place {
            operands.spoil(&input)?;
        }
        operands.workspace("the work area", self.work_area, transform.work_bytes(&setup.gpu))?;
        Ok(transform.cost(setup, operands.bytes()))
    }
}
