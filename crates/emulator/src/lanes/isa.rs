//! Chooses the host's vector instructions at run time.

use super::Row;
use super::simd::{Portable, Simd};

/// A set of vector instructions that this processor has. All give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    /// What the build targets: NEON on Arm, SSE2 on x86-64.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// From the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let wider = {
            macro_rules! has {
                ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            let avx2 = has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt");
            let avx512 = avx2 && has!("avx512f", "avx512bw", "avx512dq", "avx512vl");
            [avx2.then_some(Level::Avx2), avx512.then_some(Level::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let wider: [Option<Level>; 0] = [];
        [Level::Portable].into_iter().chain(wider.into_iter().flatten()).map(Self).collect()
    }

    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self(Level::Portable))
    }

    /// Whether kernels can be compiled to machine code with it.
    pub fn has_avx2(self) -> bool {
        self.0 != Level::Portable
    }

    /// Runs `work` with these instructions. It must be `#[inline(always)]` to gain from them.
    /// It gets a function of its own, because the compiler vectorises small functions far better.
    #[inline(always)]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        fn portable<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "x86_64")]
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "x86_64")]
        #[inline(never)]
        #[target_feature(
            enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl"
        )]
        fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        match self.0 {
            Level::Portable => portable(work),
            // SAFETY: only `available` makes an `Isa`, and it has detected these features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(work) },
        }
    }

    #[inline(always)]
    pub(crate) fn call(
        self,
        code: &dyn Compiled,
        registers: &mut [Row],
        slots: &[u16],
        chosen: Option<&Row>,
    ) {
        match self.0 {
            Level::Portable => code.portable(registers, slots, chosen),
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { code.avx2(registers, slots, chosen) },
            // SAFETY: as in `run`.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { code.avx512(registers, slots, chosen) },
        }
    }
}

/// Work on registers, in the lanes where `chosen` is all ones, or else in all of them.
pub trait Routine: Send + Sync {
    fn run<S: Simd>(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>);
}

/// A [`Routine`] for each instruction set, one call away. [`Isa::run`] inside it would make two.
#[allow(clippy::missing_safety_doc, reason = "the processor must have what each is named for")]
pub trait Compiled: Send + Sync {
    fn portable(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>);
    #[cfg(target_arch = "x86_64")]
    unsafe fn avx2(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>);
    #[cfg(target_arch = "x86_64")]
    unsafe fn avx512(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>);
}

impl<R: Routine> Compiled for R {
    fn portable(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>) {
        self.run::<Portable>(registers, slots, chosen);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    unsafe fn avx2(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>) {
        self.run::<super::avx2::Avx2>(registers, slots, chosen);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(
        enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl"
    )]
    unsafe fn avx512(&self, registers: &mut [Row], slots: &[u16], chosen: Option<&Row>) {
        self.run::<super::avx2::Avx2>(registers, slots, chosen);
    }
}
