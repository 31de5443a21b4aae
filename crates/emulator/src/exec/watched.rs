//! The steps that feed a [`Watch`](crate::Watch). Only the code of a watched launch has them.

use warpcamp_ptx::ir::{Access, Inst, Mma, Op, SiteId};
use warpcamp_ptx::opcode::{Arithmetic, Update};
use warpcamp_ptx::{Space, Ty};

use super::Executor;
use crate::alu::{Alu, Slot};
use crate::code::Watched;
use crate::count::Direction;
use crate::fault::Trap;
use crate::hazard::ThreadAt;
use crate::lanes::{LaneMask, Row, WARP};
use crate::watch::{Computation, Floats};

/// Of a matrix product's many operands, only this many that are not finite are looked at.
const MAX_PRODUCT_OPERANDS: usize = 3;

/// The floats among values of these types, which lie one after another in `rows`.
fn floats_in(types: impl Iterator<Item = Ty>, mut rows: &[Row], lane: usize) -> Vec<Floats> {
    let mut floats = Vec::new();
    for ty in types {
        let (own, rest) = rows.split_at(ty.words());
        rows = rest;
        if ty.is_float() {
            let bits = own.iter().rev().fold(0, |bits, row| bits << 32 | u128::from(row[lane]));
            floats.push(Floats { ty, bits });
        }
    }
    floats
}

/// As many as fill a register, or one that needs two.
fn packed(ty: Ty) -> Ty {
    Ty { elements: (32 / ty.bits).max(1), ..ty }
}

impl Executor<'_> {
    #[cold]
    pub(super) fn run_watched(&mut self, step: &Watched, lanes: LaneMask) -> Result<(), Trap> {
        match step {
            Watched::Arithmetic(inst, alu, slots) => self.watch_arithmetic(inst, alu, slots, lanes),
            Watched::Write(inst, access) => self.watch_write(inst, access, lanes),
            Watched::FloatAtomic(inst, access, update) => {
                self.watch_write(inst, access, lanes);
                for lane in lanes.iter() {
                    self.watch_atomic(inst, access, update, lane)?;
                }
            }
        }
        Ok(())
    }

    fn watch_arithmetic(
        &mut self,
        inst: &Inst<Arithmetic>,
        alu: &Alu,
        slots: &[Slot],
        lanes: LaneMask,
    ) {
        // The result may take an operand's register.
        let mut operands = std::mem::take(&mut self.host.operands);
        operands.clear();
        operands.extend(inst.uses.iter().map(|&slot| *self.row(slot)));
        if self.warp.taint.is_clean() {
            let chosen = Row::of_mask(lanes);
            alu.run(self.plan.options.isa, &mut self.warp.registers, slots, Some(&chosen));
        } else {
            self.run_alu_with_taint(alu, slots, &[inst.site], lanes);
        }
        let ty = inst.op.result_type();
        for lane in self.lanes_in_doubt(ty, &inst.defs, lanes).iter() {
            let result = Floats { ty, bits: self.value(&inst.defs, lane) };
            if !result.is_finite() {
                let sources = floats_in(inst.op.source_types(), &operands, lane);
                let tagged = self.follow(inst.site, lane, result, &sources);
                self.set_value(&inst.defs, lane, tagged);
            }
        }
        self.host.operands = operands;
    }

    /// Those whose result may not be finite. The commonest type has a quick test.
    fn lanes_in_doubt(&self, ty: Ty, result: &[u32], lanes: LaneMask) -> LaneMask {
        if ty != Ty::F32 {
            return lanes;
        }
        let row = self.row(result[0]);
        LaneMask::of(|lane| !f32::from_bits(row[lane]).is_finite()) & lanes
    }

    fn address_of(&self, inst: &Inst<Op>, access: &Access, lane: usize) -> u64 {
        (self.value(&inst.uses[..2], lane) as u64).wrapping_add_signed(access.offset)
    }

    fn watch_write(&mut self, inst: &Inst<Op>, access: &Access, lanes: LaneMask) {
        let Some((buffer, watch)) = self.plan.watch.as_ref() else { return };
        if !access.may_be(Space::Global) {
            return;
        }
        let watched = buffer.0 + watch.byte;
        for lane in lanes.iter() {
            if watched.wrapping_sub(self.address_of(inst, access, lane)) < access.bytes.into() {
                let writer = self.lane_at(inst.site, lane);
                let watch = self.host.watch.as_mut().expect("the plan has one");
                watch.writes += 1;
                watch.last_writer = Some(writer);
            }
        }
    }

    fn watch_atomic(
        &mut self,
        inst: &Inst<Op>,
        access: &Access,
        update: &Update,
        lane: usize,
    ) -> Result<(), Trap> {
        let address = self.address_of(inst, access, lane);
        let ptr = self.check_address(access, inst.site, Direction::Atomic, address, lane)?;
        let ty = Ty { elements: 8 * access.bytes / update.ty.bits, ..update.ty };
        let old = self.read_value(ptr, lane, access.bytes);
        let operand = self.value(&inst.uses[2..][..access.words()], lane);
        self.atomic(inst, access, update, LaneMask::only(lane))?;

        let result = Floats { ty, bits: self.read_value(ptr, lane, access.bytes) };
        let sources = [old, operand].map(|bits| Floats { ty, bits });
        let tagged = self.follow(inst.site, lane, result, &sources);
        self.write_value(ptr, lane, access.bytes, tagged);
        Ok(())
    }

    /// Call it while the host's thread still has the product's operands.
    #[cold]
    pub(super) fn watch_product(&mut self, mma: Mma, results: &[u32], site: SiteId) {
        let types = || {
            mma.operands().into_iter().flat_map(|fragment| {
                let ty = packed(fragment.ty);
                std::iter::repeat_n(ty, fragment.words() / ty.words())
            })
        };
        let ty = packed(mma.d);
        let mut sources = None;
        for slots in results.chunks(ty.words()).filter(|_| ty.is_float()) {
            for lane in self.lanes_in_doubt(ty, slots, LaneMask::ALL).iter() {
                let result = Floats { ty, bits: self.value(slots, lane) };
                if result.is_finite() {
                    continue;
                }
                let sources: &Vec<_> = sources.get_or_insert_with(|| {
                    // The first operand is the mask.
                    let of_lane = |lane| floats_in(types(), &self.host.operands[1..], lane);
                    let all = (0..WARP).flat_map(of_lane);
                    all.filter(|source| !source.is_finite()).take(MAX_PRODUCT_OPERANDS).collect()
                });
                let tagged = self.follow(site, lane, result, sources);
                self.set_value(slots, lane, tagged);
            }
        }
    }

    fn follow(&mut self, site: SiteId, lane: usize, result: Floats, sources: &[Floats]) -> u128 {
        let Some(mut watch) = self.host.watch.take() else { return result.bits };
        let tagged = watch.follow(result, sources, |operands| Computation {
            by: self.lane_at(site, lane),
            opcode: self.plan.kernel.sites[site].opcode.clone(),
            operands,
        });
        self.host.watch = Some(watch);
        tagged
    }

    /// In a library's function that was not inlined, the place is the call that led there.
    fn lane_at(&self, site: SiteId, lane: usize) -> ThreadAt {
        let frames = self.warp.stacks.get(lane).into_iter().flatten().rev();
        let calls = frames.map(|frame| self.plan.code.blocks[frame.caller].exit.site);
        let mut sites = [site].into_iter().chain(calls);
        ThreadAt {
            thread: self.plan.thread(self.block.index, self.warp.number * WARP + lane),
            location: sites.find_map(|site| self.plan.kernel.location(site)),
        }
    }
}
