//! The functions that machine code calls. Each gives whether that may go on.

use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};

use warpcamp_ptx::ir::{Collective, Exit};

use super::Executor;
use crate::code::{AluRun, CodeBlock, Step, Transfer};
use crate::fault::Trap;
use crate::lanes::{LaneMask, Row};
use crate::native::{Context, Failure};

/// Where an executor has the pointer to its warp.
pub const WARP_IN_EXECUTOR: usize = offset_of!(Executor, warp);

/// A function, which takes a context and then `argument`.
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

type Callback<T> = unsafe extern "C" fn(&mut Context, &T) -> bool;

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

/// Defines functions that only machine code may call, with the context that it was given. A panic cannot
/// unwind through that code, so it waits in the context, as a trap does.
macro_rules! callbacks {
    ($(fn $name:ident($executor:ident, $context:ident, $argument:ident: $ty:ty) $body:block)*) => {$(
        unsafe extern "C" fn $name(context: &mut Context, argument: $ty) -> bool {
            #[inline(always)]
            fn body($executor: &mut Executor, $context: &mut Context, $argument: $ty) -> Result<bool, Trap> {
                $body
            }
            #[cfg_attr(
                target_arch = "x86_64",
                target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")
            )]
            unsafe fn with_avx2(context: &mut Context, argument: $ty) -> bool {
                // SAFETY: `run_native` points it at itself, and waits for the machine code to return.
                let executor = unsafe { &mut *context.executor.cast::<Executor>() };
                body(executor, context, argument).unwrap_or_else(|trap| fail(context, Failure::Trap(trap)))
            }
            // SAFETY: machine code runs only where there is AVX2.
            catch_unwind(AssertUnwindSafe(|| unsafe { with_avx2(context, argument) }))
                .unwrap_or_else(|panic| fail(context, Failure::Panic(panic)))
        }
    )*};
}

callbacks! {
    fn arithmetic(executor, context, run: &AluRun) {
        let row = (context.lanes != LaneMask::ALL).then(|| Row::of_mask(context.lanes));
        let isa = executor.plan.options.isa;
        run.alu.run(isa, &mut executor.warp.registers, &run.slots, row.as_ref());
        Ok(true)
    }

    fn load(executor, context, transfer: &Transfer) {
        catch_up(executor, context);
        executor.load(transfer, context.lanes)?;
        Ok(executor.warp.taint.is_clean())
    }

    fn store(executor, context, transfer: &Transfer) {
        executor.store(transfer, context.lanes)?;
        Ok(true)
    }

    fn other_step(executor, context, step: &Step) {
        catch_up(executor, context);
        executor.run_rare_step(step, context.lanes)?;
        Ok(executor.warp.taint.is_clean())
    }

    fn collective(executor, context, block: &CodeBlock) {
        match block.exit.op {
            _ if executor.try_product(block, context.lanes) => Ok(true),
            // The others can leave undefined bits.
            Exit::Collective(kind) if kind == Collective::Sync || !executor.is_sanitizing() => {
                executor.try_collective(&block.exit, kind, context.lanes)
            }
            _ => Ok(false),
        }
    }

    fn fork(executor, context, block: &CodeBlock) {
        let taken = executor.row(block.exit.uses[0]).truth() & context.lanes;
        context.outcomes = [taken, context.lanes - taken];
        executor.count_divergence(block);
        Ok(true)
    }

    fn choose_lanes(executor, context, lanes: &Lanes) {
        let [taken, not_taken] = context.outcomes;
        executor.block.path += context.weight * u64::from(context.lanes.count());
        context.lanes = match lanes {
            Lanes::Taken => taken,
            Lanes::NotTaken => not_taken,
            Lanes::Both => taken | not_taken,
        };
        executor.set_mask(context.lanes);
        Ok(true)
    }

    fn review_window(executor, context, index: usize) {
        catch_up(executor, context);
        executor.review_window(context.variant, index, context.lanes);
        Ok(true)
    }

    fn empty_log(executor, context, _nothing: &()) {
        executor.count_logged_loads(std::mem::take(&mut context.logged), context.variant);
        Ok(true)
    }
}

/// The L1 must see the logged loads before any later one.
#[inline(always)]
fn catch_up(executor: &mut Executor, context: &mut Context) {
    if context.logged > 0 {
        executor.plan.options.isa.run(
            #[inline(always)]
            || executor.count_logged_loads(std::mem::take(&mut context.logged), context.variant),
        );
    }
}

#[cold]
fn fail(context: &mut Context, failure: Failure) -> bool {
    context.failure = Some(failure);
    false
}
