//! Arithmetic opcodes, made ready to run on a whole warp.
//!
//! A common opcode has a [`vector()`] form: a typed closure that is compiled into vector code. Any
//! other runs in one shared loop, which evaluates its meaning in the table for each active lane.

mod encoding;
mod formats;
mod product;
mod tile;
mod vector;
pub mod warpgroup;

use std::any::TypeId;
use std::marker::PhantomData;

use warpcamp_ptx::float::DOUBLE_NAN;
use warpcamp_ptx::fragment::Fragment;
use warpcamp_ptx::ir::{Mma, TileMove};
use warpcamp_ptx::opcode::{Arithmetic, Evaluator, MAX_SOURCES};

use crate::lanes::{Compiled, Isa, LaneMask, Routine, Row, Simd, WARP};

/// An index into a warp's registers.
pub type Slot = u16;

/// The most registers that a vector form reads.
const MAX_INPUTS: usize = 6;

pub struct Alu {
    form: Form,
    pub inputs: usize,
    pub outputs: usize,
    /// See [`Arithmetic::is_copy`].
    pub is_copy: bool,
}

struct Form {
    code: Box<dyn Compiled>,
    /// Equal for two instructions that can share one call.
    identity: Option<TypeId>,
}

impl Alu {
    /// The fastest way to compute `opcode`.
    pub fn new(opcode: &Arithmetic) -> Self {
        let form = vector::form(opcode).or_else(|| formats::form(opcode));
        Self::with_form(opcode, form.unwrap_or_else(|| scalar(opcode)))
    }

    pub fn tile_move(tile_move: TileMove) -> Self {
        Self { form: tile::form(tile_move), inputs: 1, outputs: 1, is_copy: true }
    }

    /// A whole warp's `mma`, if there is vector code for its types and shape.
    pub fn product(mma: Mma) -> Option<Self> {
        let inputs = mma.operands().into_iter().map(Fragment::words).sum();
        let outputs = mma.result().words();
        Some(Self { form: product::form(mma)?, inputs, outputs, is_copy: false })
    }

    /// Computes `opcode` by its meaning, even if it has a vector form.
    pub fn literal(opcode: &Arithmetic) -> Self {
        Self::with_form(opcode, scalar(opcode))
    }

    fn with_form(opcode: &Arithmetic, form: Form) -> Self {
        Self { form, inputs: opcode.inputs(), outputs: opcode.outputs(), is_copy: opcode.is_copy() }
    }

    /// `slots` holds one or more instructions, each as its outputs and then its inputs. They
    /// run in the lanes where `chosen` is all ones, or else in all of them.
    #[inline(always)]
    pub fn run(&self, isa: Isa, registers: &mut [Row], slots: &[Slot], chosen: Option<&Row>) {
        isa.call(&*self.form.code, registers, slots, chosen);
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.form.identity.is_some() && self.form.identity == other.form.identity
    }
}

/// One thread's value, or a tuple of them, kept in consecutive rows.
trait Lane: Copy + 'static {
    const ROWS: usize;
    fn read(rows: &[&Row], lane: usize) -> Self;
    fn write(self, rows: &mut [Row], lane: usize);
}

macro_rules! narrow_lanes {
    ($($ty:ty: $read:expr, $write:expr;)*) => {$(
        impl Lane for $ty {
            const ROWS: usize = 1;
            #[inline(always)]
            fn read(rows: &[&Row], lane: usize) -> Self {
                $read(rows[0][lane])
            }
            #[inline(always)]
            fn write(self, rows: &mut [Row], lane: usize) {
                rows[0][lane] = $write(self);
            }
        }
    )*};
}

// A GPU has one NaN result, whereas hosts differ in the sign and payload of theirs.
narrow_lanes! {
    bool: |bits| bits != 0, |value| if value { !0 } else { 0 };
    u8: |bits| bits as u8, u32::from;
    i8: |bits| bits as i8, |value| value as u32;
    u16: |bits| bits as u16, u32::from;
    i16: |bits| bits as i16, |value| value as u32;
    u32: u32::from, u32::from;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, |value: f32| if value.is_nan() { 0x7fff_ffff } else { value.to_bits() };
}

macro_rules! wide_lanes {
    ($($ty:ty: $read:expr, $write:expr;)*) => {$(
        impl Lane for $ty {
            const ROWS: usize = 2;
            #[inline(always)]
            fn read(rows: &[&Row], lane: usize) -> Self {
                $read(u64::from(rows[0][lane]) | u64::from(rows[1][lane]) << 32)
            }
            #[inline(always)]
            fn write(self, rows: &mut [Row], lane: usize) {
                let bits: u64 = $write(self);
                rows[0][lane] = bits as u32;
                rows[1][lane] = (bits >> 32) as u32;
            }
        }
    )*};
}

wide_lanes! {
    u64: u64::from, u64::from;
    i64: u64::cast_signed, i64::cast_unsigned;
    f64: f64::from_bits, |value: f64| if value.is_nan() { DOUBLE_NAN } else { value.to_bits() };
}

impl<A: Lane, B: Lane> Lane for (A, B) {
    const ROWS: usize = A::ROWS + B::ROWS;
    #[inline(always)]
    fn read(rows: &[&Row], lane: usize) -> Self {
        (A::read(rows, lane), B::read(&rows[A::ROWS..], lane))
    }
    #[inline(always)]
    fn write(self, rows: &mut [Row], lane: usize) {
        self.0.write(rows, lane);
        self.1.write(&mut rows[A::ROWS..], lane);
    }
}

impl<A: Lane, B: Lane, C: Lane> Lane for (A, B, C) {
    const ROWS: usize = A::ROWS + B::ROWS + C::ROWS;
    #[inline(always)]
    fn read(rows: &[&Row], lane: usize) -> Self {
        let (a, (b, c)) = Lane::read(rows, lane);
        (a, b, c)
    }
    #[inline(always)]
    fn write(self, rows: &mut [Row], lane: usize) {
        (self.0, (self.1, self.2)).write(rows, lane);
    }
}

struct Vector<F, In, Out>(F, PhantomData<fn(In) -> Out>);

impl<F: Fn(In) -> Out + Copy + Send + Sync, In: Lane, Out: Lane> Routine for Vector<F, In, Out> {
    #[inline(always)]
    fn run<S: Simd>(&self, registers: &mut [Row], mut slots: &[Slot], chosen: Option<&Row>) {
        let function = self.0;
        while let Some((own, rest)) = slots.split_at_checked(Out::ROWS + In::ROWS) {
            let mut inputs = [&Row::ZERO; MAX_INPUTS];
            for (input, &slot) in inputs.iter_mut().zip(&own[Out::ROWS..]) {
                *input = &registers[usize::from(slot)];
            }
            let mut outputs = [Row::ZERO; 2];
            for lane in 0..WARP {
                function(In::read(&inputs, lane)).write(&mut outputs, lane);
            }
            for (output, &slot) in outputs.iter().zip(&own[..Out::ROWS]) {
                write(registers, slot, output, chosen);
            }
            slots = rest;
        }
    }
}

#[inline(always)]
fn write(registers: &mut [Row], slot: Slot, value: &Row, chosen: Option<&Row>) {
    let register = &mut registers[usize::from(slot)];
    *register = match chosen {
        Some(chosen) => register.blended(value, chosen),
        None => *value,
    };
}

/// `function` also runs on inactive lanes, whose operands are arbitrary, so it must not panic.
fn vector<In: Lane, Out: Lane, F: Fn(In) -> Out + Copy + Send + Sync + 'static>(
    function: F,
) -> Form {
    Form {
        code: Box::new(Vector(function, PhantomData)),
        identity: (size_of::<F>() == 0).then(TypeId::of::<F>),
    }
}

struct Scalar {
    evaluator: Evaluator,
    outputs: usize,
    sources: [Source; MAX_SOURCES],
}

/// Where an operand is among an instruction's inputs. One that it lacks has no bits.
#[derive(Clone, Copy, Default)]
struct Source {
    low: usize,
    high: usize,
    mask: u64,
}

impl Routine for Scalar {
    #[inline(never)]
    fn run<S: Simd>(&self, registers: &mut [Row], slots: &[Slot], chosen: Option<&Row>) {
        let (outputs, inputs) = slots.split_at(self.outputs);
        for lane in chosen.map_or(LaneMask::ALL, Row::truth).iter() {
            let word = |input: usize| u64::from(registers[usize::from(inputs[input])][lane]);
            let read = |source: &Source| (word(source.low) | word(source.high) << 32) & source.mask;
            let result = self.evaluator.evaluate(self.sources.each_ref().map(read));
            for (word, &slot) in outputs.iter().enumerate() {
                registers[usize::from(slot)][lane] = (result >> (32 * word)) as u32;
            }
        }
    }
}

fn scalar(opcode: &Arithmetic) -> Form {
    let mut sources = [Source::default(); MAX_SOURCES];
    let mut low = 0;
    for (source, ty) in sources.iter_mut().zip(opcode.source_types()) {
        let words = ty.words();
        *source = Source { low, high: low + words - 1, mask: u64::MAX >> (64 - 32 * words) };
        low += words;
    }
    let scalar = Scalar { evaluator: Evaluator::new(*opcode), outputs: opcode.outputs(), sources };
    Form { code: Box::new(scalar), identity: None }
}
