//! The kinds of PTX instruction that cost time in different ways.

/// Which pipe a PTX instruction takes, as far as that cannot be read from its machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// An addition, a subtraction, a multiplication or an `fma`. On floats, it is one instruction
    /// of the FP32 or FP64 pipe.
    AddOrMultiply,
    /// A plain load or store of shared memory, which the assembler may merge with its neighbours.
    PlainShared,
    /// Any other load, store or copy.
    Memory,
    /// Waits for asynchronous copies.
    CopyWait,
    Atomic {
        is_float: bool,
    },
    TextureFetch,
    Shuffle,
    /// Of the block. All of a warp's threads must reach an aligned one at the same instruction.
    Barrier {
        is_aligned: bool,
    },
    Mbarrier,
    /// One instruction of the tensor cores.
    Mma(MatrixProduct),
    /// Several of them.
    Wmma(MatrixProduct),
    /// One warp's part of a warpgroup's product, which runs while the warp goes on.
    Wgmma(MatrixProduct),
    /// A copy by the TMA.
    BulkCopy,
    SlowCall(SlowCall),
    Other,
}

/// A call whose time its machine code does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowCall {
    Printf,
    Malloc,
    Free,
    Sleep,
    /// It takes time only in a loop that waits for the clock.
    Clock,
}

/// What a warp asks of the tensor cores at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixProduct {
    pub multiply_adds: u32,
    /// Of each element of the factors. TF32 has 32.
    pub operand_bits: u32,
    pub has_fp32_sums: bool,
}
