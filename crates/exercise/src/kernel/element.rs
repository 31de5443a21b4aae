//! What a buffer holds, by the type of the parameter that points to it.

use warpcamp_launch::Arg;

use super::problem::{Case, Problem};
use crate::npy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    scalar: Scalar,
    /// More than one for a vector, such as `float4`.
    pub components: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scalar {
    Signed { bytes: usize },
    Unsigned { bytes: usize },
    Float { bytes: usize },
    Bfloat16,
    E4m3,
}

impl ElementType {
    /// `None` if no parameter points to the buffer, or if its type is not one of CUDA's own.
    pub fn of_buffer(problem: &dyn Problem, case: &dyn Case, buffer: usize) -> Option<Self> {
        let mut kernels = problem.kernels().iter().enumerate();
        kernels.find_map(|(kernel, signature)| {
            let index = case.args(kernel).iter().position(|&arg| arg == Arg::Buffer(buffer))?;
            Self::of_pointer(signature.params[index].ty)
        })
    }

    /// `pointer` is as C++ spells it: `const float4*`.
    pub fn of_pointer(pointer: &str) -> Option<Self> {
        let name = pointer.trim_start_matches("const ").strip_suffix('*')?.trim();
        if let Some(scalar) = Scalar::named(name) {
            return Some(Self { scalar, components: 1 });
        }
        let (name, digit) = name.split_at_checked(name.len().checked_sub(1)?)?;
        Some(Self { scalar: Scalar::named(name)?, components: digit.parse().ok()? })
    }

    pub fn scalar_bytes(self) -> usize {
        match self.scalar {
            Scalar::Signed { bytes } | Scalar::Unsigned { bytes } | Scalar::Float { bytes } => {
                bytes
            }
            Scalar::Bfloat16 => 2,
            Scalar::E4m3 => 1,
        }
    }

    /// As PyTorch spells its scalar.
    pub(super) fn dtype(self) -> String {
        match self.scalar {
            Scalar::Signed { bytes } => format!("int{}", 8 * bytes),
            Scalar::Unsigned { bytes } => format!("uint{}", 8 * bytes),
            Scalar::Float { bytes } => format!("float{}", 8 * bytes),
            Scalar::Bfloat16 => "bfloat16".into(),
            Scalar::E4m3 => "float8_e4m3fn".into(),
        }
    }

    /// As PTX spells it, if it is a float.
    pub(super) fn float_name(self) -> Option<String> {
        match self.scalar {
            Scalar::Float { bytes } => Some(format!("f{}", 8 * bytes)),
            Scalar::Bfloat16 => Some("bf16".into()),
            Scalar::E4m3 => Some("e4m3".into()),
            Scalar::Signed { .. } | Scalar::Unsigned { .. } => None,
        }
    }

    pub(super) fn npy(self, shape: &[usize], data: &[u8]) -> Vec<u8> {
        let descr = match self.scalar {
            Scalar::Signed { bytes } => format!("<i{bytes}"),
            Scalar::Unsigned { bytes } => format!("<u{bytes}"),
            Scalar::Float { bytes } => format!("<f{bytes}"),
            Scalar::Bfloat16 => return npy::file_of_bfloat16(shape, data),
            // NumPy has no such type, so it gets the bits.
            Scalar::E4m3 => "<u1".into(),
        };
        npy::file(&descr, shape, data)
    }
}

impl Scalar {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "char" | "signed char" | "int8_t" => Self::Signed { bytes: 1 },
            "uchar" | "unsigned char" | "uint8_t" => Self::Unsigned { bytes: 1 },
            "short" | "int16_t" => Self::Signed { bytes: 2 },
            "ushort" | "unsigned short" | "uint16_t" => Self::Unsigned { bytes: 2 },
            "int" | "int32_t" => Self::Signed { bytes: 4 },
            "uint" | "unsigned" | "unsigned int" | "uint32_t" => Self::Unsigned { bytes: 4 },
            "long long" | "int64_t" => Self::Signed { bytes: 8 },
            "unsigned long long" | "uint64_t" => Self::Unsigned { bytes: 8 },
            "half" | "__half" => Self::Float { bytes: 2 },
            "float" => Self::Float { bytes: 4 },
            "double" => Self::Float { bytes: 8 },
            "__nv_bfloat16" | "nv_bfloat16" => Self::Bfloat16,
            "__nv_fp8_e4m3" => Self::E4m3,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_digit_is_a_vectors_length_unless_it_belongs_to_the_scalars_name() {
        let parse =
            |pointer| ElementType::of_pointer(pointer).map(|ty| (ty.scalar_bytes(), ty.components));
        assert_eq!(parse("const uchar4*"), Some((1, 4)));
        assert_eq!(parse("__nv_bfloat16*"), Some((2, 1)));
        assert_eq!(parse("const __nv_bfloat162*"), Some((2, 2)));
        assert_eq!(parse("float"), None);
        assert_eq!(parse("Plane*"), None);
    }
}
