//! The floating-point operations that a launch executes, for its roofline.

use crate::activity::{Activity, Instruction};
use crate::class::Class;
use crate::listing::Listing;
use crate::pipe::Pipe;
use crate::weights::Weights;

/// By active lanes. A multiply-add counts as two.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flops {
    pub fp16: f64,
    pub fp32: f64,
    pub fp64: f64,
    pub tensor: f64,
}

impl Flops {
    pub(crate) fn new(listing: &Listing, activity: &Activity, weights: &Weights) -> Self {
        let mut flops = Self::default();
        for (pc, count) in weights.issued(listing) {
            let sass = &listing.code[pc];
            let origin = weights.origins[pc];
            let operations = match sass.name().get(1..4) {
                Some("FMA") => 2.0,
                Some("ADD" | "MUL") => 1.0,
                _ => continue,
            };
            let executed = operations * count * origin.map_or(32.0, Instruction::lanes);
            // The assembler also loads constants with `HFMA2`, from the zero register.
            let is_move = sass.operands.contains("-RZ, RZ");
            match sass.pipe() {
                Pipe::Fp32 => flops.fp32 += executed,
                Pipe::Fp64 => flops.fp64 += executed,
                Pipe::Fp16 if !is_move => flops.fp16 += 2.0 * executed,
                _ => {}
            }
        }
        for instruction in &activity.instructions {
            if let Class::Mma(product) | Class::Wmma(product) | Class::Wgmma(product) =
                instruction.class
            {
                let multiply_adds = f64::from(product.multiply_adds);
                flops.tensor += 2.0 * multiply_adds * instruction.counts.executions;
            }
        }
        flops
    }

    pub fn total(&self) -> f64 {
        self.fp16 + self.fp32 + self.fp64 + self.tensor
    }
}
