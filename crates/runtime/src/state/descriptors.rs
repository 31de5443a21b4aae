//! The math libraries' handles and descriptors, which only hold what the program has set.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::api::{Argument, Words};
use crate::handles::HandleCounter;
use crate::status::{CallError, CallResult, Status};

pub trait Descriptor: Any {
    /// The function that makes one.
    const CREATOR: &'static str;
    /// How a call fails when it is given something else.
    const UNKNOWN: Status = Status::InvalidValue;
}

#[repr(transparent)]
pub struct Handle<T>(pub u64, PhantomData<T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: it is laid out as its `u64`, whatever `T` is.
unsafe impl<T> Zeroable for Handle<T> {}
// SAFETY: the same.
unsafe impl<T: 'static> Pod for Handle<T> {}

impl<T> Argument for Handle<T> {
    fn decode(words: &mut Words) -> Self {
        Self(words.take(), PhantomData)
    }
}

pub struct Descriptors {
    live: HashMap<u64, Box<dyn Any>>,
    handles: HandleCounter,
}

impl Descriptors {
    pub fn new(handles: HandleCounter) -> Self {
        Self { live: HashMap::new(), handles }
    }

    pub fn create<T: Descriptor>(&mut self, descriptor: T) -> Handle<T> {
        let handle = Handle(self.handles.next(), PhantomData);
        self.place(handle, descriptor);
        handle
    }

    /// For one whose storage is the program's, so that its address is its handle.
    pub fn place<T: Descriptor>(&mut self, handle: Handle<T>, descriptor: T) {
        self.live.insert(handle.0, Box::new(descriptor));
    }

    pub fn get<T: Descriptor>(&mut self, handle: Handle<T>) -> CallResult<&mut T> {
        self.live.get_mut(&handle.0).and_then(|it| it.downcast_mut()).ok_or_else(unknown::<T>)
    }

    pub fn destroy<T: Descriptor>(&mut self, handle: Handle<T>) -> CallResult {
        self.get(handle)?;
        self.live.remove(&handle.0);
        Ok(())
    }
}

fn unknown<T: Descriptor>() -> CallError {
    T::UNKNOWN.because(format!("a handle did not come from {}, or has been destroyed", T::CREATOR))
}
