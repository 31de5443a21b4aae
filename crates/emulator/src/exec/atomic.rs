//! Atomics: read, change and write, one lane after another.

use warpcamp_ptx::ir::{Access, Inst, Op};
use warpcamp_ptx::opcode::Update;
use warpcamp_ptx::passes::Role;

use super::Executor;
use crate::count::Direction;
use crate::fault::Trap;
use crate::lanes::LaneMask;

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
            lanes -= request.lanes;
        }
        Ok(())
    }
}
