//! The types of the handlers' parameters and results, and how they travel as words.

use std::marker::PhantomData;

use warpcamp_emulator::DevicePtr;
use warpcamp_model::Shape;

use crate::connection::Connection;
use crate::state::layout::Layout;
use crate::status::{CallResult, Status};

/// The arguments of a request that are not yet decoded.
pub struct Words<'a>(std::slice::Iter<'a, u64>);

impl<'a> Words<'a> {
    pub fn new(words: &'a [u64]) -> Self {
        Self(words.iter())
    }

    pub fn take(&mut self) -> u64 {
        *self.0.next().expect("the number of words was checked")
    }
}

/// A parameter of a handler, which stands for one or more integers or pointers in C.
pub trait Argument: Sized {
    const WORDS: usize = 1;

    fn decode(words: &mut Words) -> Self;
}

impl Argument for u64 {
    fn decode(words: &mut Words) -> Self {
        words.take()
    }
}

/// C leaves garbage in the high half of a 32-bit argument.
impl Argument for u32 {
    fn decode(words: &mut Words) -> Self {
        words.take() as u32
    }
}

impl Argument for i32 {
    fn decode(words: &mut Words) -> Self {
        words.take() as i32
    }
}

impl Argument for i64 {
    fn decode(words: &mut Words) -> Self {
        words.take() as i64
    }
}

/// Only in a request of `client/`, which sends its bits.
impl Argument for f64 {
    fn decode(words: &mut Words) -> Self {
        Self::from_bits(words.take())
    }
}

impl Argument for bool {
    fn decode(words: &mut Words) -> Self {
        u32::decode(words) != 0
    }
}

/// Addressing is unified, so this may point to the host's memory too.
impl Argument for DevicePtr {
    fn decode(words: &mut Words) -> Self {
        Self(words.take())
    }
}

impl<T: Argument, const N: usize> Argument for [T; N] {
    const WORDS: usize = N * T::WORDS;

    fn decode(words: &mut Words) -> Self {
        std::array::from_fn(|_| T::decode(words))
    }
}

impl<A: Argument, B: Argument> Argument for (A, B) {
    const WORDS: usize = A::WORDS + B::WORDS;

    fn decode(words: &mut Words) -> Self {
        (A::decode(words), B::decode(words))
    }
}

impl<A: Argument, B: Argument, C: Argument> Argument for (A, B, C) {
    const WORDS: usize = A::WORDS + B::WORDS + C::WORDS;

    fn decode(words: &mut Words) -> Self {
        (A::decode(words), B::decode(words), C::decode(words))
    }
}

/// Declares structures that stand for several parameters, in the order of their fields.
macro_rules! argument_structs {
    ($(
        $(#[$doc:meta])*
        $visibility:vis struct $name:ident $(<$parameter:ident>)? { $($field:ident: $type:ty),* $(,)? }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        $visibility struct $name $(<$parameter>)? { $($visibility $field: $type),* }

        impl $(<$parameter: Argument>)? Argument for $name $(<$parameter>)? {
            const WORDS: usize = 0 $(+ <$type>::WORDS)*;

            fn decode(words: &mut Words) -> Self {
                Self { $($field: Argument::decode(words)),* }
            }
        }
    )*};
}
pub(super) use argument_structs;

/// What a value of the C enum `name` means, if the enum's values count from 0.
pub fn choose<T: Copy>(name: &str, number: u32, meanings: &[T]) -> CallResult<T> {
    let meaning = meanings.get(number as usize).copied();
    meaning
        .ok_or_else(|| Status::InvalidValue.because(format!("{number} is no {name} that it takes")))
}

/// The grid, the block and the bytes of dynamic shared memory, as `cuLaunchKernel` takes them.
impl Argument for Shape {
    const WORDS: usize = 7;

    fn decode(words: &mut Words) -> Self {
        let grid = Argument::decode(words);
        let block = Argument::decode(words);
        Self::new(grid, block, u32::decode(words))
    }
}

/// A pointer and its pitch.
impl Argument for Layout {
    const WORDS: usize = 2;

    fn decode(words: &mut Words) -> Self {
        let [address, pitch] = Argument::decode(words);
        Self::pitched(address, pitch)
    }
}

/// A pointer that may be null.
impl<T: Argument> Argument for Option<T> {
    fn decode(words: &mut Words) -> Self {
        match words.take() {
            0 => None,
            word => Some(T::decode(&mut Words::new(&[word]))),
        }
    }
}

/// A parameter that changes nothing on the emulator.
pub struct Ignored;

impl Argument for Ignored {
    fn decode(words: &mut Words) -> Self {
        words.take();
        Self
    }
}

/// A GPU's number as the program gives it, not yet checked.
#[derive(Clone, Copy)]
pub struct Ordinal(pub i32);

impl Argument for Ordinal {
    fn decode(words: &mut Words) -> Self {
        Self(i32::decode(words))
    }
}

/// `const char*`
#[derive(Clone, Copy)]
pub struct TextPtr(pub u64);

impl Argument for TextPtr {
    fn decode(words: &mut Words) -> Self {
        Self(words.take())
    }
}

/// The address of one of the program's functions.
#[derive(Clone, Copy)]
pub struct FunctionPtr(pub u64);

impl Argument for FunctionPtr {
    fn decode(words: &mut Words) -> Self {
        Self(words.take())
    }
}

/// `const T*` in the host's memory: one value, or the first of several.
#[derive(Clone, Copy)]
pub struct In<T>(pub u64, PhantomData<T>);

impl<T> In<T> {
    pub fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// For a `void*`, whose type another argument decides.
    pub fn cast<U>(self) -> In<U> {
        In::new(self.0)
    }
}

impl<T> Argument for In<T> {
    fn decode(words: &mut Words) -> Self {
        Self::new(words.take())
    }
}

/// `T*` in the host's memory, for a result.
#[derive(Clone, Copy)]
pub struct Out<T>(pub u64, PhantomData<T>);

impl<T> Out<T> {
    pub fn new(address: u64) -> Self {
        Self(address, PhantomData)
    }

    /// The element with this index, if it points to an array.
    pub fn element(self, index: usize) -> Self {
        Self(self.0.wrapping_add((index * size_of::<T>()) as u64), PhantomData)
    }

    /// For a `void*`, whose type another argument decides.
    pub fn cast<U>(self) -> Out<U> {
        Out(self.0, PhantomData)
    }

    /// For a parameter that is read as well as written.
    pub fn into_input(self) -> In<T> {
        In::new(self.0)
    }
}

impl<T> Argument for Out<T> {
    fn decode(words: &mut Words) -> Self {
        Self(words.take(), PhantomData)
    }
}

/// What a handler gives its caller when it succeeds.
pub trait ReturnValue {
    fn encode(self, connection: &mut Connection) -> CallResult<u64>;
}

/// Every library's status for success is 0.
impl ReturnValue for () {
    fn encode(self, _: &mut Connection) -> CallResult<u64> {
        Ok(0)
    }
}

impl ReturnValue for u64 {
    fn encode(self, _: &mut Connection) -> CallResult<u64> {
        Ok(self)
    }
}

impl ReturnValue for i32 {
    fn encode(self, _: &mut Connection) -> CallResult<u64> {
        Ok(self as u64)
    }
}

impl ReturnValue for bool {
    fn encode(self, _: &mut Connection) -> CallResult<u64> {
        Ok(self.into())
    }
}

impl ReturnValue for Status {
    fn encode(self, _: &mut Connection) -> CallResult<u64> {
        Ok(self as u64)
    }
}

/// The program gets a pointer to a copy, which it may keep.
impl ReturnValue for String {
    fn encode(self, connection: &mut Connection) -> CallResult<u64> {
        connection.return_text(&self)?;
        Ok(0)
    }
}

/// `None` is a null pointer, or success.
impl<T: ReturnValue> ReturnValue for Option<T> {
    fn encode(self, connection: &mut Connection) -> CallResult<u64> {
        self.map_or(Ok(0), |value| value.encode(connection))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_high_half_of_a_narrow_argument_is_ignored() {
        let garbage = 0xdead_beef << 32;
        let words = [garbage | 0xffff_ffff, garbage, 0, garbage];
        let mut words = Words::new(&words);
        assert_eq!(i32::decode(&mut words), -1);
        assert!(!bool::decode(&mut words));
        assert_eq!(<[Option<u64>; 2]>::decode(&mut words), [None, Some(garbage)]);
    }
}
