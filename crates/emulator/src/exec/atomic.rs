//! Atomics: read, change and write, one lane after another.

use warpcamp_ptx::Space;
use warpcamp_ptx::ir::{Access, Inst, Op, Scope};
use warpcamp_ptx::opcode::Update;
use warpcamp_ptx::passes::Role;

use super::Executor;
use super::access::Request;
use super::speculation::{MAX_REDUCTIONS, Speculation};
use crate::count::Direction;
use crate::fault::Trap;
use crate::lanes::LaneMask;
use crate::memory::{Memory, Operand, Reduction};

impl Executor<'_> {
    pub(super) fn atomic(
        &mut self,
        inst: &Inst<Op>,
        access: &Access,
        update: &Update,
        mut lanes: LaneMask,
    ) -> Result<(), Trap> {
        let address = [inst.uses[0], inst.uses[1]];
        let (first, second) = inst.uses[2..].split_at(access.words());
        let mask = u128::MAX >> (128 - 8 * access.bytes);
        let is_lock =
            self.is_sanitizing() && self.plan.kernel.synchronisation.roles[inst.site] == Role::Lock;
        while !lanes.is_empty() {
            let request =
                self.next_request(access, inst.site, Direction::Atomic, address, lanes)?;
            if self.is_sanitizing() {
                self.propagate_atomic(inst, access, update, &request);
                self.detect_races(access, inst.site, Direction::Atomic, &request, &[]);
            }
            lanes -= request.lanes;
            if matches!(self.plan.speculation, Some(Speculation::HeldAtomics))
                && request.ptr.space == Space::Global
                && access.scope == Some(Scope::Device)
            {
                self.hold_back(access, *update, first, &request);
                continue;
            }
            for lane in request.lanes.iter() {
                let ptr = self.lane_ptr(&request, lane);
                let old = self.read_value(ptr, lane, access.bytes);
                let new = update.apply(
                    old,
                    self.value(first, lane) & mask,
                    self.value(second, lane) & mask,
                ) & mask;
                self.warp.has_written |= new != old;
                self.write_value(ptr, lane, access.bytes, new);
                self.set_value(&inst.defs, lane, old);
                if is_lock && new != old {
                    self.note_lock_taken(access, ptr, lane);
                }
            }
        }
        Ok(())
    }

    /// Other blocks see it only once this one's effects are applied.
    fn hold_back(&mut self, access: &Access, update: Update, operand: &[u32], request: &Request) {
        // The speculation has failed, and the block only has to end.
        if self.host.overlay.reductions.own_operands() >= MAX_REDUCTIONS {
            self.warp.has_written = true;
            return;
        }
        let memory = self.memory.buffers()[Memory::index_of(request.ptr.address)].as_bytes();
        let mask = u64::MAX >> (64 - 8 * access.bytes);
        let reduction = Reduction { update, bytes: access.bytes as u8 };
        self.host.overlay.reductions.start(reduction);
        for lane in request.lanes.iter() {
            let ptr = self.lane_ptr(request, lane);
            let own =
                Operand { address: ptr.address, value: self.value(operand, lane) as u64 & mask };
            self.warp.has_written |= self.host.overlay.reduce(reduction, own, &memory[ptr.index..]);
        }
    }
}
