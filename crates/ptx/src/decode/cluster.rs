//! Thread block clusters: their barrier, and addresses in another block's shared memory.

use warpcamp_model::Class;

use super::{Decoder, Lowered, Modifiers};
use crate::asynchronous::Condition;
use crate::ir::{Fixed, Mbarrier, Op, Reg, Special};
use crate::opcode::{Arithmetic, Operation};
use crate::shared::{RANK_SHIFT, SharedLayout};
use crate::syntax::Operand;
use crate::types::{Space, Ty};

impl<'a> Decoder<'a> {
    pub(super) fn cluster_barrier(&mut self, modifiers: &mut Modifiers) -> Lowered {
        modifiers.ignore(&["aligned", "release", "acquire"]);
        if modifiers.one_of(&["arrive", "wait"])? == "wait" {
            self.wait_until(Condition::Cluster);
        } else {
            let releases = !modifiers.take("relaxed");
            self.push(Op::ArriveInCluster { releases }, Vec::new(), Vec::new());
        }
        Some(())
    }

    /// `mapa`
    pub(super) fn map_address(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        let [to, address, rank] = operands else { return None };
        modifiers.space();
        let ty = modifiers.integer_ty()?;
        let to = self.target(to, ty.words())?;
        let mut address = self.source(address, ty)?;
        let rank = self.word(rank)?;
        // A rank that is far too large must not wrap round to a good one.
        let rank = self.combine(Operation::Min, rank, SharedLayout::MAX_RANK)?;
        let field = self.combine(Operation::Add, rank, 1)?;
        let field = self.combine(Operation::Shl, field, RANK_SHIFT)?;
        let own = self.combine(Operation::And, address[0], (1 << RANK_SHIFT) - 1)?;
        address[0] = self.compute(Arithmetic::new(Operation::Add, Ty::U32), &[own, field])?[0];
        self.copy(&to, &address)
    }

    /// `getctarank`
    pub(super) fn rank_of_address(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        let [to, address] = operands else { return None };
        modifiers.space();
        modifiers.integer_ty()?;
        let to = self.target(to, 1)?;
        let address = self.word(address)?;
        let field = self.combine(Operation::Shr, address, RANK_SHIFT)?;
        let mapped = self.combine(Operation::Sub, field, 1)?;
        let own = self.fixed(Fixed::Special(Special::Rank));
        let choose = Arithmetic::new(Operation::SelectBySign, Ty::S32);
        self.emit(choose, &to, &[mapped, own, mapped])
    }

    /// `st.async` and `red.async`: an ordinary access, which then pays its bytes into an mbarrier.
    pub(super) fn store_async(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        let [_, _, barrier] = operands else { return None };
        modifiers.require("mbarrier::complete_tx::bytes")?;
        let bytes = modifiers.clone().ty()?.bytes() * modifiers.clone().vector_length() as u32;
        match name {
            "st" => self.store(modifiers, operands)?,
            _ => self.atomic(name, modifiers, operands)?,
        };
        let (_, barrier) = self.whole_address(barrier, Space::Shared)?;
        let uses = vec![barrier[0], self.constant(bytes), self.constant(0)];
        self.push(Op::Mbarrier(Mbarrier::CompleteBytes), Vec::new(), uses);
        Some(Class::Other)
    }

    /// An operation on an unsigned word and a constant.
    fn combine(&mut self, operation: Operation, word: Reg, constant: u32) -> Option<Reg> {
        let uses = [word, self.constant(constant)];
        Some(self.compute(Arithmetic::new(operation, Ty::U32), &uses)?[0])
    }
}
