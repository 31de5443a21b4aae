//! PTX's types and state spaces.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

/// The high words of generic addresses into these spaces. Global and constant ones are generic.
const WINDOWS: [(Space, u32); 3] =
    [(Space::Shared, 0x10), (Space::Local, 0x20), (Space::Param, 0x30)];

impl Space {
    /// The high word of a generic address into it.
    pub fn window(self) -> Option<u32> {
        WINDOWS.iter().find(|window| window.0 == self).map(|window| window.1)
    }

    /// The space that a generic address with this high word points into.
    #[inline(always)]
    pub fn of_generic(high: u32) -> Self {
        WINDOWS.iter().find(|window| window.1 == high).map_or(Self::Global, |window| window.0)
    }

    pub fn parse(word: &str) -> Option<Self> {
        Some(match word {
            "global" => Self::Global,
            // The address itself says whose it is.
            "shared" | "shared::cta" | "shared::cluster" => Self::Shared,
            "local" => Self::Local,
            "const" => Self::Const,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    /// IEEE 754: half, single or double.
    Float,
    BrainFloat,
    TensorFloat,
    E4m3,
    E5m2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub kind: Kind,
    /// Of one element.
    pub bits: u32,
    /// Two for a packed type such as `f16x2`.
    pub elements: u32,
}

impl Ty {
    pub const PRED: Self = Self::new(Kind::Predicate, 32);
    pub const B32: Self = Self::new(Kind::Bits, 32);
    pub const U16: Self = Self::new(Kind::Unsigned, 16);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const U64: Self = Self::new(Kind::Unsigned, 64);
    pub const S16: Self = Self::new(Kind::Signed, 16);
    pub const S32: Self = Self::new(Kind::Signed, 32);
    pub const F16: Self = Self::new(Kind::Float, 16);
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);

    pub const fn new(kind: Kind, bits: u32) -> Self {
        Self { kind, bits, elements: 1 }
    }

    pub fn parse(word: &str) -> Option<Self> {
        let (word, elements) = word.strip_suffix("x2").map_or((word, 1), |element| (element, 2));
        let (kind, bits) = match word {
            "pred" => (Kind::Predicate, 32),
            "bf16" => (Kind::BrainFloat, 16),
            "tf32" => (Kind::TensorFloat, 32),
            "e4m3" => (Kind::E4m3, 8),
            "e5m2" => (Kind::E5m2, 8),
            _ => match word.split_at_checked(1)? {
                ("b", bits @ ("1" | "8" | "16" | "32" | "64" | "128")) => {
                    (Kind::Bits, bits.parse().ok()?)
                }
                ("u", bits @ ("2" | "4" | "8" | "16" | "32" | "64")) => {
                    (Kind::Unsigned, bits.parse().ok()?)
                }
                ("s", bits @ ("2" | "4" | "8" | "16" | "32" | "64")) => {
                    (Kind::Signed, bits.parse().ok()?)
                }
                ("f", bits @ ("16" | "32" | "64")) => (Kind::Float, bits.parse().ok()?),
                _ => return None,
            },
        };
        (elements == 1 || bits <= 16).then_some(Self { kind, bits, elements })
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        (self.bits * self.elements).div_ceil(8)
    }

    /// How many 32-bit registers a value takes.
    #[inline]
    pub fn words(self) -> usize {
        self.bytes().div_ceil(4) as usize
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_integer(self) -> bool {
        matches!(self.kind, Kind::Bits | Kind::Unsigned | Kind::Signed)
    }

    pub fn is_float(self) -> bool {
        !self.is_integer() && self.kind != Kind::Predicate
    }

    /// The low bits of `raw`, as the integer that they mean in this type.
    #[inline]
    pub fn integer(self, raw: u64) -> i128 {
        let spare = 64 - self.bits.min(64);
        match self.is_signed() {
            true => (((raw << spare) as i64) >> spare).into(),
            false => ((raw << spare) >> spare).into(),
        }
    }

    /// The nearest integer that this type holds.
    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        let bits = self.bits.min(64);
        match self.is_signed() {
            true => value.clamp(-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            false => value.clamp(0, (1 << bits) - 1),
        }
    }
}
