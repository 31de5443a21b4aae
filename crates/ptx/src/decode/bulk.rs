//! Bulk copies, and the instructions that edit their tensor maps.

use std::mem::offset_of;

use warpcamp_model::Class;

use super::memory::{ATOMICS, immediate};
use super::operands::{Value, items};
use super::{Decoder, Lowered, Modifiers};
use crate::asynchronous::{BulkCopy, Route};
use crate::ir::{Access, Fixed, Op, Special};
use crate::opcode::{Arithmetic, Operation};
use crate::syntax::Operand;
use crate::tensor_map::{MAX_RANK, TensorMap};
use crate::types::{Space, Ty};

/// Each field's name and offset, and its number of values.
const FIELDS: [(&str, (usize, usize)); 10] = [
    ("global_address", (offset_of!(TensorMap, address), 1)),
    ("global_stride", (offset_of!(TensorMap, strides), MAX_RANK - 1)),
    ("global_dim", (offset_of!(TensorMap, sizes), MAX_RANK)),
    ("box_dim", (offset_of!(TensorMap, box_sizes), MAX_RANK)),
    ("element_stride", (offset_of!(TensorMap, steps), MAX_RANK)),
    ("rank", (offset_of!(TensorMap, last_dimension), 1)),
    ("elemtype", (offset_of!(TensorMap, element_type), 1)),
    ("interleave_layout", (offset_of!(TensorMap, interleave), 1)),
    ("swizzle_mode", (offset_of!(TensorMap, swizzle), 1)),
    ("fill_mode", (offset_of!(TensorMap, fills_with_nan), 1)),
];

impl<'a> Decoder<'a> {
    /// The instructions that start with `cp.async.bulk` or `cp.reduce.async.bulk`.
    pub(super) fn bulk(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        if modifiers.take("prefetch") {
            modifiers.ignore_all();
        } else if modifiers.take("commit_group") {
            self.push(Op::CommitBulk, Vec::new(), Vec::new());
        } else if modifiers.take("wait_group") {
            modifiers.ignore(&["read"]);
            self.push(Op::WaitBulk(immediate(operands.first()?)?), Vec::new(), Vec::new());
        } else {
            self.copy_bulk(modifiers, operands)?;
            return Some(Class::BulkCopy);
        }
        Some(Class::Other)
    }

    fn copy_bulk(&mut self, modifiers: &mut Modifiers, operands: &'a [Operand]) -> Lowered {
        let [to, from, rest @ ..] = operands else { return None };
        let route = match [modifiers.space(), modifiers.space()] {
            [Space::Shared, Space::Global] => Route::GlobalToShared,
            [Space::Global, Space::Shared] => Route::SharedToGlobal,
            [Space::Shared, Space::Shared] => Route::SharedToShared,
            _ => return None,
        };
        let is_store = route == Route::SharedToGlobal;
        let (far, near) = if is_store { (to, from) } else { (from, to) };
        modifiers.require(if is_store { "bulk_group" } else { "mbarrier::complete_tx::bytes" })?;
        modifiers.ignore(&["tile", "noftz"]);
        modifiers.ignore_cache_hints();
        let reduction = match modifiers.take("reduce") {
            true if is_store => Some((modifiers.choose(&ATOMICS)?, modifiers.ty())),
            true => return None,
            false => None,
        };

        let mut rest = rest.iter();
        let mut dimensions = None;
        let (far, extent) = if modifiers.take("tensor") {
            let (map, coordinates) = self.tensor_operand(far)?;
            modifiers.require(&format!("{}d", coordinates.len()))?;
            dimensions = Some(u8::try_from(coordinates.len()).ok()?);
            (map, coordinates)
        } else {
            (self.whole_address(far, Space::Generic)?.1, vec![self.word(rest.next()?)?])
        };
        let near = self.whole_address(near, Space::Shared)?.1[0];
        let barrier = match is_store {
            true => self.constant(0),
            false => self.whole_address(rest.next()?, Space::Shared)?.1[0],
        };
        let multicasts = modifiers.take("multicast::cluster");
        let mask = if multicasts { self.word(rest.next()?)? } else { self.constant(0) };
        let copy = BulkCopy { route, dimensions, multicasts, reduction, is_address_only: false };
        self.push(
            Op::CopyBulk(copy),
            Vec::new(),
            [far, vec![near, barrier, mask], extent].concat(),
        );
        Some(())
    }

    /// The address and the coordinates of `[map, {x, y}]`.
    fn tensor_operand(&mut self, operand: &'a Operand) -> Option<(Value, Value)> {
        let Operand::Texel(map, coordinates) = operand else { return None };
        let map = self.named(map)?;
        let coordinates = self.words(items(coordinates))?;
        Some((self.resized(map, 2), coordinates))
    }

    /// Both instructions become ordinary accesses, and so are checked like any other.
    pub(super) fn tensormap(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        self.program.edits_tensor_maps = true;
        if modifiers.one_of(&["replace", "cp_fenceproxy"])? == "cp_fenceproxy" {
            modifiers.ignore_all();
            return self.copy_tensor_map(operands);
        }
        modifiers.ignore(&["tile", "b1024"]);
        let (offset, count) = modifiers.choose(&FIELDS)?;
        let ty = modifiers.integer_ty()?;
        let (map, index, value) = match operands {
            [map, value] => (map, 0, value),
            [map, index, value] => (map, immediate(index)? as usize, value),
            _ => return None,
        };
        // The outermost dimension's stride is never used, and has no room.
        if index >= count {
            return Some(());
        }
        let (mut access, base) = self.address(map, modifiers.space(), ty.bytes())?;
        access.offset += (offset + index * ty.bytes() as usize) as i64;
        let value = self.source(value, ty)?;
        self.push(Op::Store(access), Vec::new(), [base, value].concat());
        Some(())
    }

    /// Each lane of the warp copies one word.
    fn copy_tensor_map(&mut self, operands: &'a [Operand]) -> Lowered {
        let [to, from, _size] = operands else { return None };
        // With a site of its own, it is not taken for a matrix's move, which orders no memory.
        let site = self.site;
        self.add_site(0, "", self.sites[site].origin);
        self.sync_warp();
        self.site = site;

        let lane = self.fixed(Fixed::Special(Special::Lane));
        let word_bytes = self.constant(4);
        let mut of_lane = |operand, space| {
            let (_, start) = self.whole_address(operand, space)?;
            let uses = [lane, word_bytes, start[0], start[1]];
            self.compute(Arithmetic::new(Operation::MadWide, Ty::U32), &uses)
        };
        let from = of_lane(from, Space::Shared)?;
        let mut to = of_lane(to, Space::Global)?;
        let word = self.temporary();
        self.push(Op::Load(Access::plain(Space::Shared, 0, 4)), vec![word], from);
        to.push(word);
        self.push(Op::Store(Access::plain(Space::Global, 0, 4)), Vec::new(), to);
        Some(())
    }
}
