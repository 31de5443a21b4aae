//! The table of calls: what an entry holds, and how a typed handler becomes one.

use std::sync::Arc;

use super::arguments::{Argument, ReturnValue, Words};
use crate::session::Session;
use crate::status::{CallResult, Library};

/// One symbol of the library that stands in for NVIDIA's.
#[derive(Clone)]
pub struct Call {
    pub symbol: &'static str,
    pub traits: Traits,
    pub linkage: Linkage,
    /// For a call of the driver: the version of CUDA from which `cuGetProcAddress` gives it.
    pub since: Option<u32>,
    /// `None` if it is written in C++, in `client/`, because it takes a structure or a file.
    pub handler: Option<Handler>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// A documented function of one of NVIDIA's libraries.
    Documented,
    /// Exported too, but only for generated code, NVIDIA's libraries and our own headers.
    Undocumented,
    /// A request that only the C++ in `client/` makes.
    Internal,
}

/// How a session treats a call, whatever its handler does.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// What messages and the timeline call it.
    pub title: &'static str,
    pub library: Library,
    pub role: Role,
    /// Other calls fail for good once a kernel has faulted.
    pub works_after_fault: bool,
    /// Libraries use it to find out what there is. Asking it for something that we lack gives an
    /// error, where any other call would end the program rather than lose its work.
    pub may_be_probed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Other,
    /// `<<<…>>>` or one of its relatives, whose failure is a finding about a launch.
    Launch,
    /// The time that the host spends in it may be hidden behind kernels.
    Copy,
}

impl Call {
    fn new(symbol: &'static str, library: Library, linkage: Linkage) -> Self {
        let traits = Traits { title: symbol, library, ..Traits::default() };
        Self { symbol, traits, linkage, since: None, handler: None }
    }

    pub fn titled(mut self, title: &'static str) -> Self {
        self.traits.title = title;
        self
    }

    pub fn undocumented(self) -> Self {
        Self { linkage: Linkage::Undocumented, ..self }
    }

    /// How many words its request holds.
    pub fn words(&self) -> usize {
        self.handler.as_ref().map_or(0, |handler| handler.words)
    }

    /// The name that programs write, and that `cuGetProcAddress` takes.
    pub fn base_name(&self) -> &'static str {
        without_version(self.symbol)
    }
}

/// NVIDIA adds `_v2`, `_v3` and so on to a symbol when it changes its parameters.
pub fn without_version(symbol: &str) -> &str {
    match symbol.rsplit_once("_v") {
        Some((base, version)) if version.parse::<u8>().is_ok() => base,
        _ => symbol,
    }
}

pub fn runtime(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Runtime, Linkage::Documented)
}

/// `since` is the number in the name of the symbol's type in `cudaTypedefs.h`.
pub fn driver(symbol: &'static str, since: u32) -> Call {
    Call { since: Some(since), ..Call::new(symbol, Library::Driver, Linkage::Documented) }
}

pub fn cublas(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Cublas, Linkage::Documented).titled(without_version(symbol))
}

pub fn cudnn(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Cudnn, Linkage::Documented)
}

pub fn cufft(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Cufft, Linkage::Documented)
}

pub fn cusparse(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Cusparse, Linkage::Documented)
}

pub fn nccl(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Nccl, Linkage::Documented)
}

pub fn nvtx(symbol: &'static str) -> Call {
    Call::new(symbol, Library::Nvtx, Linkage::Documented)
}

/// A request of `client/`, made for a call of this library.
pub fn internal(symbol: &'static str, library: Library) -> Call {
    Call::new(symbol, library, Linkage::Internal)
}

#[derive(Default)]
pub struct Table(pub Vec<Call>);

/// The calls that have just been added.
pub struct Added<'a>(&'a mut [Call]);

impl Table {
    /// These calls share a handler, and so have the same parameters.
    pub fn add<S>(&mut self, handler: impl IntoHandler<S>, calls: &[Call]) -> Added<'_> {
        self.push(Some(handler.into_handler()), calls)
    }

    pub fn add_written_in_cpp(&mut self, calls: &[Call]) -> Added<'_> {
        self.push(None, calls)
    }

    fn push(&mut self, handler: Option<Handler>, calls: &[Call]) -> Added<'_> {
        let start = self.0.len();
        self.0.extend(calls.iter().map(|call| Call { handler: handler.clone(), ..call.clone() }));
        Added(&mut self.0[start..])
    }
}

impl Added<'_> {
    pub fn works_after_fault(self) -> Self {
        self.0.iter_mut().for_each(|call| call.traits.works_after_fault = true);
        self
    }

    pub fn may_be_probed(self) -> Self {
        self.0.iter_mut().for_each(|call| call.traits.may_be_probed = true);
        self
    }

    pub fn role(self, role: Role) -> Self {
        self.0.iter_mut().for_each(|call| call.traits.role = role);
        self
    }
}

type Untyped = dyn Fn(&mut Session, &mut Words) -> CallResult<u64> + Send + Sync;

#[derive(Clone)]
pub struct Handler {
    words: usize,
    run: Arc<Untyped>,
}

impl Handler {
    /// `words` has the length that [`Call::words`] gives.
    pub fn run(&self, session: &mut Session, words: &[u64]) -> CallResult<u64> {
        (self.run)(session, &mut Words::new(words))
    }
}

/// A function of a session and some [`Argument`]s. `Signature` only keeps the impls apart.
pub trait IntoHandler<Signature> {
    fn into_handler(self) -> Handler;
}

macro_rules! impl_into_handler {
    ($($argument:ident)*) => {
        impl<Function, Value, $($argument),*> IntoHandler<fn($($argument),*) -> Value> for Function
        where
            Function: Fn(&mut Session, $($argument),*) -> CallResult<Value> + Send + Sync + 'static,
            Value: ReturnValue,
            $($argument: Argument,)*
        {
            fn into_handler(self) -> Handler {
                let run = move |session: &mut Session, _words: &mut Words| {
                    let value = self(session, $($argument::decode(_words)),*)?;
                    value.encode(session.memory.connection())
                };
                Handler { words: 0 $(+ $argument::WORDS)*, run: Arc::new(run) }
            }
        }
    };
}

impl_into_handler!();
impl_into_handler!(A);
impl_into_handler!(A B);
impl_into_handler!(A B C);
impl_into_handler!(A B C D);
impl_into_handler!(A B C D E);
impl_into_handler!(A B C D E F);
impl_into_handler!(A B C D E F G);
impl_into_handler!(A B C D E F G H);
impl_into_handler!(A B C D E F G H I);
impl_into_handler!(A B C D E F G H I J);
impl_into_handler!(A B C D E F G H I J K);
impl_into_handler!(A B C D E F G H I J K L);
