//! The functions that machine code calls. Each gives whether that may go on.

use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};

use warpcamp_ptx::ir::{Collective, Exit};

use super::Executor;
use crate::code::{AluRun, CodeBlock, Step, Transfer};
use crate::fault::Trap;
use crate::lanes::{LaneMask, Row};
use crate::native::{Failure, Frame};

/// Where an executor has the pointer to its warp.
pub const WARP_IN_EXECUTOR: usize = offset_of!(Executor, warp);

/// A function, which takes a frame and then `argument`.
pub struct Call {
    pub function: usize,
    pub argument: usize,
}

/// Of a group that has forked.
#[derive(Clone, Copy)]
pub enum Lanes {
    Taken,
    NotTaken,
    Both,
}

type Callback<T> = unsafe extern "C" fn(&mut Frame, &T) -> bool;

fn call<T>(function: Callback<T>, argument: &T) -> Call {
    Call { function: function as usize, argument: std::ptr::from_ref(argument).expose_provenance() }
}

pub fn for_step(step: &Step) -> Call {
    match step {
        Step::Alu(run) => call(arithmetic, run),
        Step::Load(transfer) => call(load, transfer),
        Step::Store(transfer) => call(store, transfer),
        Step::Other(_) | Step::Watched(_) => call(other_step, step),
    }
}

pub fn for_collective(block: &CodeBlock) -> Call {
    call(collective, block)
}

pub fn for_fork(block: &CodeBlock) -> Call {
    call(fork, block)
}

pub fn for_lanes(lanes: Lanes) -> Call {
    static ALL: [Lanes; 3] = [Lanes::Taken, Lanes::NotTaken, Lanes::Both];
    call(choose_lanes, &ALL[lanes as usize])
}

pub fn for_window(index: usize) -> Call {
    Call { function: review_window as *const () as usize, argument: index }
}

pub fn for_log() -> Call {
    call(empty_log, &())
}

/// Defines functions that only machine code may call, with the frame that it was given. A panic cannot
/// unwind through that code, so it waits in the frame, as a trap does.
macro_rules! callbacks {
    ($(fn $name:ident($executor:ident, $frame:ident, $argument:ident: $ty:ty) $body:block)*) => {$(
        unsafe extern "C" fn $name(frame: &mut Frame, argument: $ty) -> bool {
            #[inline(always)]
            fn body($executor: &mut Executor, $frame: &mut Frame, $argument: $ty) -> Result<bool, Trap> {
                $body
            }
            #[cfg_attr(
                target_arch = "x86_64",
                target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")
            )]
            unsafe fn with_avx2(frame: &mut Frame, argument: $ty) -> bool {
                // SAFETY: `run_native` points it at itself, and waits for the machine code to return.
                let executor = unsafe { &mut *frame.executor.cast::<Executor>() };
                body(executor, frame, argument).unwrap_or_else(|trap| fail(frame, Failure::Trap(trap)))
            }
            // SAFETY: machine code runs only where there is AVX2.
            catch_unwind(AssertUnwindSafe(|| unsafe { with_avx2(frame, argument) }))
                .unwrap_or_else(|panic| fail(frame, Failure::Panic(panic)))
        }
    )*};
}

callbacks! {
    fn arithmetic(executor, frame, run: &AluRun) {
        let row = (frame.lanes != LaneMask::ALL).then(|| Row::of_mask(frame.lanes));
        let isa = executor.plan.options.isa;
        run.alu.run(isa, &mut executor.warp.registers, &run.slots, row.as_ref());
        Ok(true)
    }

    fn load(executor, frame, transfer: &Transfer) {
        catch_up(executor, frame);
        executor.load(transfer, frame.lanes)?;
        Ok(executor.warp.taint.is_clean())
    }

    fn store(executor, frame, transfer: &Transfer) {
        executor.store(transfer, frame.lanes)?;
        Ok(true)
    }

    fn other_step(executor, frame, step: &Step) {
        catch_up(executor, frame);
        executor.run_rare_step(step, frame.lanes)?;
        Ok(executor.warp.taint.is_clean())
    }

    fn collective(executor, frame, block: &CodeBlock) {
        match block.exit.op {
            _ if executor.try_product(block, frame.lanes) => Ok(true),
            // The others can leave undefined bits.
            Exit::Collective(kind) if kind == Collective::Sync || !executor.is_sanitizing() => {
                executor.try_collective(&block.exit, kind, frame.lanes)
            }
            _ => Ok(false),
        }
    }

    fn fork(executor, frame, block: &CodeBlock) {
        let taken = executor.row(block.exit.uses[0]).truth() & frame.lanes;
        frame.outcomes = [taken, frame.lanes - taken];
        executor.count_divergence(block);
        Ok(true)
    }

    fn choose_lanes(executor, frame, lanes: &Lanes) {
        let [taken, not_taken] = frame.outcomes;
        executor.block.path += frame.weight * u64::from(frame.lanes.count());
        frame.lanes = match lanes {
            Lanes::Taken => taken,
            Lanes::NotTaken => not_taken,
            Lanes::Both => taken | not_taken,
        };
        executor.set_mask(frame.lanes);
        Ok(true)
    }

    fn review_window(executor, frame, index: usize) {
        catch_up(executor, frame);
        executor.review_window(frame.variant, index, frame.lanes);
        Ok(true)
    }

    fn empty_log(executor, frame, _nothing: &()) {
        executor.count_logged_loads(std::mem::take(&mut frame.logged), frame.variant);
        Ok(true)
    }
}

/// The L1 must see the logged loads before any later one.
#[inline(always)]
fn catch_up(executor: &mut Executor, frame: &mut Frame) {
    if frame.logged > 0 {
        executor.plan.options.isa.run(
            #[inline(always)]
            || executor.count_logged_loads(std::mem::take(&mut frame.logged), frame.variant),
        );
    }
}

#[cold]
fn fail(frame: &mut Frame, failure: Failure) -> bool {
    frame.failure = Some(failure);
    false
}
