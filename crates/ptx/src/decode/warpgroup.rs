//! The instructions that four warps execute together: `wgmma` and `setmaxnreg`.

use warpcamp_model::{Class, MatrixProduct};

use super::matrix::shape;
use super::memory::immediate;
use super::operands::items;
use super::{Decoder, Lowered, Modifiers};
use crate::asynchronous::{Condition, Major, WarpgroupProduct};
use crate::ir::Op;
use crate::syntax::{Number, Operand};
use crate::types::Ty;

impl<'a> Decoder<'a> {
    pub(super) fn wgmma(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        modifiers.ignore(&["sync", "aligned"]);
        match modifiers.one_of(&["mma_async", "fence", "commit_group", "wait_group"])? {
            "mma_async" => return self.warpgroup_product(modifiers, operands),
            "wait_group" => {
                let pending = immediate(operands.first()?)?;
                self.sync_warp();
                self.wait_until(Condition::Products(pending));
            }
            "fence" => {
                self.sync_warp();
                self.push(Op::FenceProducts, Vec::new(), Vec::new());
                self.wait_until(Condition::Warpgroup);
            }
            _ => {
                self.sync_warp();
                self.push(Op::CommitProducts, Vec::new(), Vec::new());
            }
        }
        Some(Class::Other)
    }

    fn warpgroup_product(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let [sums, a, b, keeps_sums, immediates @ ..] = operands else { return None };
        let shape = modifiers.take_with(shape)?;
        let [d_ty, a_ty, b_ty] = [modifiers.ty()?, modifiers.ty()?, modifiers.ty()?];
        let is_a_in_registers = matches!(a, Operand::Vector(_));

        // The signs of a and of b come first. Then each that is in shared memory may be transposed.
        let is = |index: usize, value| {
            immediates.get(index) == Some(&Operand::Number(Number::Int(value)))
        };
        let major = |index| if is(index, 1) { Major::Mn } else { Major::K };
        let product = WarpgroupProduct {
            n: shape.n as u16,
            a: a_ty,
            b: b_ty,
            d: d_ty,
            a_major: (!is_a_in_registers).then(|| major(2)),
            b_major: major(if is_a_in_registers { 2 } else { 3 }),
            negates: is(0, -1) != is(1, -1),
            saturates: modifiers.take("satfinite"),
        };
        let is_known = [8, 16, 32].contains(&a_ty.bits)
            && b_ty.bits == a_ty.bits
            && [Ty::F32, Ty::F16, Ty::S32].contains(&d_ty)
            && shape.k == product.k() as usize
            && shape.n % 8 == 0
            && items(sums).len() == product.words()
            && (!is_a_in_registers || items(a).len() == 4);
        if !is_known {
            return None;
        }

        let uses = [
            self.source(keeps_sums, Ty::PRED)?,
            self.source(b, Ty::U64)?,
            if is_a_in_registers { self.words(items(a))? } else { self.source(a, Ty::U64)? },
            self.words(items(sums))?,
        ];
        let defs = self.targets_of(items(sums), Ty::B32)?.concat();
        self.sync_warp();
        self.push(Op::Product(product), defs, uses.concat());
        Some(Class::Wgmma(MatrixProduct {
            multiply_adds: (16 * shape.n * shape.k) as u32,
            operand_bits: a_ty.bits,
            has_fp32_sums: d_ty == Ty::F32,
        }))
    }

    pub(super) fn set_max_registers(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.ignore(&["inc", "dec", "sync", "aligned", "u32"]);
        let count = immediate(operands.first()?)?;
        self.sync_warp();
        self.wait_until(Condition::Registers(count));
        Some(())
    }
}
