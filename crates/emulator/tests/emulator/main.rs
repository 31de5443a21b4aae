//! The emulator against results that are worked out on the host.

mod approx;
mod capabilities;
mod convert;
mod counters;
mod exact;
mod faults;
mod float;
mod formats;
mod fuel;
mod hand_written;
mod harness;
mod instruction;
mod integer;
mod machine_code;
mod maths;
mod parser;
mod programs;
mod random_kernels;
mod speculation;
mod swizzles;
mod tensor;
mod tma;
mod wgmma;
