//! Reads machine code (SASS), as `nvdisasm -c -gp -hex` prints it, into a control-flow graph.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use crate::flow::Flow;
use crate::pipe::Pipe;

/// The counters through which a warp waits for results whose latency is not fixed.
pub(crate) const SCOREBOARDS: usize = 6;

/// One machine instruction.
#[derive(Clone, Debug)]
pub(crate) struct Sass {
    /// In bytes, from the start of its section.
    pub address: u32,
    pub label: Option<String>,
    /// As the disassembler prints it.
    pub text: String,
    /// With its modifiers: `LDS.128`.
    pub opcode: String,
    pub operands: String,
    pub known_pipe: Option<Pipe>,
    /// It has a predicate, so its block may run without it.
    pub is_guarded: bool,
    pub ptx_line: Option<u32>,
    pub schedule: Schedule,
}

/// What the assembler tells the warp scheduler about an instruction. The fields are at bits 105 to
/// 121 of its encoding (Jia et al., "Dissecting the NVIDIA Turing T4 GPU", 2019).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Schedule {
    /// Cycles before the warp may issue again.
    pub stall: u8,
    /// The scoreboard that is held until its result arrives.
    pub sets: Option<usize>,
    /// One bit for each scoreboard that it waits for.
    pub waits: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct BasicBlock {
    /// Indices into the listing's code.
    pub code: Range<usize>,
    /// The blocks that it may branch or fall to.
    pub next: Vec<usize>,
    pub calls: Option<usize>,
    /// The first block of its function.
    pub function: usize,
    /// It is in a routine that only odd operands reach, such as a division's subnormals.
    pub is_slow_path: bool,
}

/// One kernel's machine code, with that of the functions which it may call.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(crate) code: Vec<Sass>,
    pub(crate) blocks: Vec<BasicBlock>,
    /// The kernel's first block.
    pub(crate) entry: usize,
    pub(crate) flow: Flow,
}

impl Schedule {
    /// From bits 64 to 127 of an instruction.
    fn decode(high_word: u64) -> Self {
        let bits = high_word >> (105 - 64);
        let sets = (bits >> 5 & 7) as usize;
        Self {
            stall: bits as u8 & 0xf,
            sets: (sets < SCOREBOARDS).then_some(sets),
            waits: (bits >> 11) as u8 & 0x3f,
        }
    }
}

impl Sass {
    /// The opcode without its modifiers.
    pub fn name(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// The opcode, but one name for those that do the same. The assembler alternates between them
    /// to spread the work over the pipes.
    pub fn operation(&self) -> &str {
        match self.opcode.as_str() {
            "IMAD.IADD" | "VIADD" => "IADD3",
            "IMAD.X" => "IADD3.X",
            "IMAD.MOV" | "IMAD.MOV.U32" | "HFMA2.MMA" => "MOV",
            "IMAD.SHL" | "IMAD.SHL.U32" => "SHF.L.U32",
            opcode => opcode,
        }
    }

    /// An instruction that we do not know is priced as integer arithmetic, and the audit says so.
    pub fn pipe(&self) -> Pipe {
        self.known_pipe.unwrap_or(Pipe::Integer)
    }

    /// The words that each lane moves.
    pub fn words(&self) -> usize {
        let has = |size| self.opcode.split('.').any(|modifier| modifier == size);
        if has("128") { 4 } else { 1 + usize::from(has("64")) }
    }

    /// The labels that it may branch to, or the one that it calls.
    fn targets(&self) -> Vec<&str> {
        // `BRX R6 -0x610 (*"BRANCH_TARGETS .L_x_1,.L_x_2"*)`
        let table = self.operands.split_once("BRANCH_TARGETS ");
        let Some((_, rest)) = table.or(self.operands.split_once("`(")) else { return Vec::new() };
        rest.split([')', '"']).take(1).flat_map(|list| list.split(',')).collect()
    }

    /// A call to a label of its own function is the assembler's long jump.
    fn is_jump(&self) -> bool {
        match self.name() {
            "CALL" => self.targets().iter().any(|label| label.starts_with(".L")),
            name => matches!(name, "BRA" | "BRX"),
        }
    }

    /// Whether it leads to the assembler's second copy of some code, for a warp that is not
    /// together where its threads must meet. Only the first copy is charged.
    fn is_taken_if_divergent(&self) -> bool {
        self.opcode.starts_with("BRA.DIV")
    }

    fn may_fall_through(&self) -> bool {
        let leaves = self.is_jump() || matches!(self.name(), "EXIT" | "RET");
        // `BRA P1, …` is conditional with no guard.
        let has_condition = self.opcode == "BRA" && self.operands.contains(',');
        !leaves || self.is_guarded || has_condition || self.is_taken_if_divergent()
    }
}

impl Listing {
    /// Takes the kernel's own section, and those of device functions.
    pub fn parse(text: &str, kernel: &str) -> Self {
        let mut reader = Reader::default();
        for section in text.split("\n//--------------------- .text.").skip(1) {
            if section.split_whitespace().next() == Some(kernel)
                || !section.contains("STO_CUDA_ENTRY")
            {
                section.lines().for_each(|line| reader.line(line.trim()));
            }
        }
        reader.finish(kernel)
    }

    /// Where a branch chooses between a call to a slow path and another way, it takes the other.
    fn bypass_slow_paths(&mut self) {
        let calls_slow_path = |block: &BasicBlock| {
            let is_certain = !self.code[block.code.end - 1].is_guarded;
            is_certain && block.calls.is_some_and(|callee| self.blocks[callee].is_slow_path)
        };
        let is_slow: Vec<_> = self.blocks.iter().map(calls_slow_path).collect();
        for block in &mut self.blocks {
            if block.next.iter().any(|&next| !is_slow[next]) {
                block.next.retain(|&next| !is_slow[next]);
            }
        }
    }

    /// For each backward branch, in order, the blocks from its target to itself.
    pub(crate) fn loops(&self) -> impl Iterator<Item = RangeInclusive<usize>> {
        self.blocks.iter().enumerate().flat_map(|(index, block)| {
            block.next.iter().filter(move |&&next| next <= index).map(move |&head| head..=index)
        })
    }
}

#[derive(Default)]
struct Reader<'a> {
    listing: Listing,
    /// The block that each one starts.
    labels: HashMap<&'a str, usize>,
    /// These are of the instruction that comes next.
    ptx_line: Option<u32>,
    label: Option<&'a str>,
    function: usize,
    is_slow_path: bool,
    continues_block: bool,
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &'a str) {
        if let Some(source) = line.strip_prefix("//## File") {
            // `//## File "k.ptx", line 12`
            let number = source.split("line ").nth(1).and_then(|rest| rest.split(' ').next());
            self.ptx_line = number.and_then(|digits| digits.parse().ok());
        } else if let Some(rest) = line.strip_prefix("/* 0x") {
            // The high word of an instruction has the line after it to itself.
            let digits = rest.get(..16).unwrap_or_default();
            if let Some(last) = self.listing.code.last_mut() {
                last.schedule =
                    Schedule::decode(u64::from_str_radix(digits, 16).unwrap_or_default());
            }
        } else if let Some(rest) = line.strip_prefix("/*")
            && let Some((address, rest)) = rest.split_once("*/")
        {
            let address = u32::from_str_radix(address, 16).unwrap_or_default();
            self.instruction(address, rest.split(';').next().unwrap_or_default().trim());
        } else if let Some(label) = line.strip_suffix(':') {
            self.label(label);
        }
    }

    fn label(&mut self, label: &'a str) {
        self.continues_block = false;
        self.label = Some(label);
        self.labels.insert(label, self.listing.blocks.len());
        let starts_function = !label.starts_with(".L");
        if starts_function {
            self.function = self.listing.blocks.len();
            self.ptx_line = None;
            // These are the assembler's own routines.
            self.is_slow_path = label.contains("__cuda_sm")
                && ["slowpath", "mediumpath", "_full"].iter().any(|mark| label.contains(mark));
        }
    }

    fn instruction(&mut self, address: u32, whole: &str) {
        let is_guarded = whole.starts_with('@');
        let text = if is_guarded { whole.split_once(' ').unwrap_or_default().1 } else { whole };
        let (opcode, operands) = text.split_once(' ').unwrap_or((text, ""));
        let sass = Sass {
            address,
            label: self.label.take().map(String::from),
            text: whole.into(),
            opcode: opcode.into(),
            operands: operands.into(),
            known_pipe: Pipe::of(opcode),
            is_guarded,
            ptx_line: self.ptx_line,
            schedule: Schedule::default(),
        };

        let pc = self.listing.code.len();
        if !self.continues_block {
            self.listing.blocks.push(BasicBlock {
                code: pc..pc,
                next: Vec::new(),
                calls: None,
                function: self.function,
                is_slow_path: self.is_slow_path,
            });
        }
        let last = self.listing.blocks.len() - 1;
        self.listing.blocks[last].code.end = pc + 1;
        self.continues_block = !matches!(sass.name(), "BRA" | "BRX" | "CALL" | "EXIT" | "RET");
        self.listing.code.push(sass);
    }

    fn finish(self, kernel: &str) -> Listing {
        let Self { mut listing, labels, .. } = self;
        let count = listing.blocks.len();
        let block_at = |label: &str| labels.get(label).copied().filter(|&block| block < count);
        for (index, block) in listing.blocks.iter_mut().enumerate() {
            let last = &listing.code[block.code.end - 1];
            let mut targets = last.targets().into_iter().filter_map(block_at);
            if last.is_jump() && !last.is_taken_if_divergent() {
                block.next.extend(targets);
            } else if last.name() == "CALL" {
                block.calls = targets.next();
            }
            if last.may_fall_through() && index + 1 < count {
                block.next.push(index + 1);
            }
        }
        listing.bypass_slow_paths();
        listing.entry = block_at(kernel).unwrap_or(0);
        listing.flow = Flow::new(&listing.blocks);
        listing
    }
}
