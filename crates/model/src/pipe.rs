//! Where each machine instruction executes, from Turing to Hopper.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pipe {
    Fp32,
    /// An integer multiplication, which takes a slot of the FP32 pipe.
    Multiply,
    Fp16,
    Fp64,
    Integer,
    Special,
    Tensor,
    Shared,
    Global,
    Local,
    Shuffle,
    /// Branches, barriers and the uniform datapath, which cost only their issue.
    Control,
}

const OPCODES: [(Pipe, &str); 19] = [
    (Pipe::Fp32, "FFMA FADD FMUL FFMA32I FADD32I FMUL32I"),
    (Pipe::Multiply, "IMAD IMUL IMUL32I IDP IDP4A"),
    (Pipe::Fp16, "HFMA2 HADD2 HMUL2 HSET2 HSETP2 HFMA2_32I HADD2_32I HMUL2_32I"),
    (Pipe::Fp64, "DFMA DADD DMUL DSETP"),
    // Arithmetic and logic.
    (
        Pipe::Integer,
        "IADD IADD3 IADD32I IABS IMNMX ISCADD ISCADD32I ISETP LEA LOP LOP3 LOP32I SHF SHL SHR BMSK \
         SGXT VABSDIFF VABSDIFF4 VIADD VIADDMNMX VIMNMX VIMNMX3",
    ),
    // What is done to floats with no multiplier.
    (Pipe::Integer, "FMNMX FSEL FSET FSETP FSWZADD HMNMX2 VHMNMX F2FP F2IP I2FP I2I I2IP"),
    // Moves, predicates and votes.
    (Pipe::Integer, "MOV MOV32I PRMT SEL PLOP3 PSETP P2R R2P R2UR CS2R LEPC VOTE VOTEU REDUX QSPC"),
    (Pipe::Special, "MUFU F2F I2F F2I FRND POPC FLO BREV FCHK"),
    (Pipe::Tensor, "HMMA IMMA DMMA BMMA QMMA"),
    (Pipe::Shared, "LDS STS ATOMS LDSM STSM STAS REDAS"),
    (Pipe::Global, "LDG STG LD ST ATOM ATOMG RED REDG LDGSTS TEX TLD TLD4 SULD SUST"),
    (Pipe::Local, "LDL STL"),
    (Pipe::Shuffle, "SHFL MATCH MOVM"),
    // A warpgroup's products and the TMA's copies, of which a warp pays only for the issue.
    (Pipe::Control, "HGMMA QGMMA IGMMA WARPGROUP USETMAXREG"),
    (
        Pipe::Control,
        "UTMALDG UTMASTG UTMAREDG UTMAPF UTMACCTL UTMACMDFLUSH UBLKRED UCGABAR_ARV UCGABAR_WAIT",
    ),
    // Control flow.
    (
        Pipe::Control,
        "BRA BRX BSSY BSYNC BREAK BMOV BPT EXIT CALL RET NOP WARPSYNC YIELD NANOSLEEP ELECT \
         ENDCOLLECTIVE PREEXIT ACQBULK PMTRIG",
    ),
    // Barriers, fences and hints to the caches.
    (
        Pipe::Control,
        "BAR B2R R2B DEPBAR LDGDEPBAR ARRIVES SYNCS MEMBAR FENCE ERRBAR CGAERRBAR CCTL CCTLL",
    ),
    // Special registers and constants.
    (Pipe::Control, "S2R S2UR LDC ULDC"),
    // The uniform datapath.
    (
        Pipe::Control,
        "UBLKCP UBLKPF UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULEA ULEPC ULOP ULOP3 \
         ULOP32I UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR",
    ),
];

static PIPES: LazyLock<HashMap<&str, Pipe>> = LazyLock::new(|| {
    let named =
        |(pipe, names): (Pipe, &'static str)| names.split(' ').map(move |name| (name, pipe));
    OPCODES.into_iter().flat_map(named).collect()
});

impl Pipe {
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Shared | Self::Global | Self::Local)
    }

    pub fn is_floating_point(self) -> bool {
        matches!(self, Self::Fp32 | Self::Fp16 | Self::Fp64 | Self::Special | Self::Tensor)
    }

    /// `opcode` has its modifiers, as in `F2F.F64.F32`.
    pub fn of(opcode: &str) -> Option<Self> {
        match opcode.split('.').next()? {
            "F2F" | "I2F" | "F2I" | "FRND" if opcode.contains(".F64") => Some(Self::Fp64),
            name => PIPES.get(name).copied(),
        }
    }
}
