//! Emits a region for the four quarters of a warp, and allocates its vector registers.
//!
//! When they run out, the value whose next use is furthest off makes room (Belady, 1966).

use std::mem::offset_of;

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::assembler::{
    Address, Assembler, CONSTANTS, POINTERS, QUARTER_BYTES, REGISTERS, ROW_BYTES, SPILLS,
    WINDOW_START, WINDOWS, x86,
};
use super::graph::{Binary, Node, NodeId, Unary};
use super::schedule::{Schedule, Task};
use super::window::Layout;
use super::{Context, Window};

/// One of the host's vector registers.
type Ymm = u8;

const YMMS: usize = 16;

#[derive(Clone, Copy)]
enum Source {
    Register(Ymm),
    Memory(Address),
}

#[derive(Clone, Default)]
struct Place {
    register: Option<Ymm>,
    /// Where it is in memory too.
    home: Option<Address>,
    /// The tasks that have yet to read it, the next one last.
    uses: Vec<usize>,
}

struct Emitter<'a> {
    asm: &'a mut Assembler,
    nodes: &'a [(Node, usize)],
    first_window: usize,
    /// The group and the quarter of the window whose start is in [`WINDOW_START`].
    window: Option<(usize, usize)>,
    places: Vec<Place>,
    holders: [Option<NodeId>; YMMS],
    /// One bit for each register that the current task needs.
    pinned: u16,
    /// The rows for spills that have been taken, and those of them that are free again.
    spills: usize,
    free_spills: Vec<Address>,
}

/// Emits `$instruction $operands, $source`, and perhaps one more operand after that.
macro_rules! with_source {
    ($asm:expr, $instruction:ident [$($operands:tt)*], $source:expr $(, $($last:tt)*)?) => {
        match $source {
            Source::Register(b) => x86!($asm; $instruction $($operands)*, Ry(b) $(, $($last)*)?),
            Source::Memory(Address { base, offset }) => {
                x86!($asm; $instruction $($operands)*, [Rq(base) + rcx + offset] $(, $($last)*)?)
            }
        }
    };
}

/// Its loads go through the windows from `first_window` on.
pub fn emit(asm: &mut Assembler, schedule: &Schedule, first_window: usize) {
    let Schedule { quarters, nodes, tasks } = schedule;
    if tasks.is_empty() {
        return;
    }
    let mut places = vec![Place::default(); nodes.len()];
    for (position, task) in tasks.iter().enumerate().rev() {
        task.operands(|id| nodes[id].0).for_each(|operand| places[operand].uses.push(position));
    }
    for (place, &(node, quarter)) in places.iter_mut().zip(nodes) {
        let row = match node {
            _ if place.uses.is_empty() => continue,
            Node::Register(slot) => Address::of_register(slot),
            Node::Constant(value) => asm.constant(value),
            Node::Picks(window) => Address::in_window(window, offset_of!(Window, picks)),
            _ => continue,
        };
        place.home = Some(row.in_quarter(quarter));
    }

    let constants = asm.constants_label;
    let pass = asm.label();
    x86!(asm
        ; lea Rq(CONSTANTS), [=>constants]
        ; mov Rq(SPILLS), [rbx + offset_of!(Context, spills) as i32]
        ; xor ecx, ecx
        ; =>pass
    );
    let mut emitter = Emitter {
        asm,
        nodes,
        first_window,
        window: None,
        places,
        holders: [None; YMMS],
        pinned: 0,
        spills: 0,
        free_spills: Vec::new(),
    };
    for &task in tasks {
        emitter.pinned = 0;
        match task {
            Task::Compute(id) => emitter.compute(id),
            Task::Store(id, slot, quarter) => {
                emitter.store(id, Address::of_register(slot).in_quarter(quarter))
            }
        }
    }
    let spills = emitter.spills;
    asm.spills = asm.spills.max(spills);
    let pass_bytes = *quarters as i32 * QUARTER_BYTES;
    if pass_bytes < ROW_BYTES {
        x86!(asm
            ; add ecx, pass_bytes
            ; cmp ecx, ROW_BYTES
            ; jb =>pass
        );
    }
}

impl Emitter<'_> {
    fn compute(&mut self, id: NodeId) {
        let (node, quarter) = self.nodes[id];
        node.operands().for_each(|operand| self.pin(operand));
        match node {
            Node::Register(_) | Node::Constant(_) | Node::Picks(_) => {
                unreachable!("these are read where they are used")
            }
            Node::Load { group, offset, layout, picks } => {
                let picks = picks.map(|picks| self.in_register(picks));
                let d = self.destination(id);
                self.find_window(group, quarter);
                let start = WINDOW_START;
                match picks {
                    Some(picks) => x86!(self.asm; vpermd Ry(d), Ry(picks), [Rq(start) + offset]),
                    None if layout == Layout::Broadcast => {
                        x86!(self.asm; vpbroadcastd Ry(d), DWORD [Rq(start) + offset])
                    }
                    None => x86!(self.asm; vmovups Ry(d), [Rq(start) + offset]),
                }
            }
            Node::Unary(operation, a) => {
                let a = self.in_register(a);
                let d = self.destination(id);
                unary(self.asm, operation, d, a);
            }
            Node::Binary(operation, a, b) => {
                let [a, b] = if operation.commutes() { self.register_first(a, b) } else { [a, b] };
                let a = self.in_register(a);
                let b = self.source(b);
                let d = self.destination(id);
                binary(self.asm, operation, d, a, b);
            }
            Node::Fma([a, b, c]) => self.fma(id, self.register_first(a, b), c),
            Node::Blend([no, yes, condition]) => {
                let no = self.in_register(no);
                let condition = self.in_register(condition);
                let yes = self.source(yes);
                let d = self.destination(id);
                with_source!(self.asm, vblendvps [Ry(d), Ry(no)], yes, Ry(condition));
            }
        }
    }

    /// Leaves the start of a group's window for this quarter in [`WINDOW_START`].
    fn find_window(&mut self, group: usize, quarter: usize) {
        if self.window.replace((group, quarter)) == Some((group, quarter)) {
            return;
        }
        let field = |offset| Address::in_window(self.first_window + group, offset);
        let start = field(offset_of!(Window, starts)).in_quarter(quarter).offset;
        let pointer = field(offset_of!(Window, pointer)).offset;
        x86!(self.asm; mov Rq(WINDOW_START), [Rq(WINDOWS) + rcx + start]);
        match POINTERS.get(group) {
            Some(&register) => x86!(self.asm; add Rq(WINDOW_START), Rq(register)),
            None => x86!(self.asm; add Rq(WINDOW_START), [Rq(WINDOWS) + pointer]),
        }
    }

    /// The host's instruction overwrites its term.
    fn fma(&mut self, id: NodeId, [a, b]: [NodeId; 2], c: NodeId) {
        let a = self.in_register(a);
        let b = self.source(b);
        let d = match self.places[c].register {
            Some(register) if self.places[c].uses.len() == 1 => register,
            _ => {
                let term = self.place_of(c);
                let d = self.free_register();
                with_source!(self.asm, vmovaps[Ry(d)], term);
                d
            }
        };
        with_source!(self.asm, vfmadd231ps [Ry(d), Ry(a)], b);
        self.nodes[id].0.operands().for_each(|operand| self.release(operand));
        self.hold(d, id);
    }

    fn store(&mut self, id: NodeId, to: Address) {
        self.pin(id);
        let value = self.in_register(id);
        // What the register held may still be needed.
        let is_there = |place: &Place| place.home == Some(to) && !place.uses.is_empty();
        if let Some(old) = self.places.iter().position(is_there) {
            self.in_register(old);
            self.places[old].home = None;
        }
        x86!(self.asm; vmovaps [Rq(REGISTERS) + rcx + to.offset], Ry(value));
        self.places[id].home.get_or_insert(to);
        self.release(id);
    }

    /// Only an instruction's last operand can be in memory.
    fn register_first(&self, a: NodeId, b: NodeId) -> [NodeId; 2] {
        if self.places[a].register.is_none() { [b, a] } else { [a, b] }
    }

    fn pin(&mut self, id: NodeId) {
        self.pinned |= self.places[id].register.map_or(0, |register| 1 << register);
    }

    fn hold(&mut self, register: Ymm, id: NodeId) {
        self.holders[usize::from(register)] = Some(id);
        self.places[id].register = Some(register);
    }

    fn place_of(&self, id: NodeId) -> Source {
        match self.places[id] {
            Place { register: Some(register), .. } => Source::Register(register),
            Place { home, .. } => Source::Memory(home.expect("an evicted value has a home")),
        }
    }

    /// An operand that may be in memory. It is loaded if it is needed again and there is room.
    fn source(&mut self, id: NodeId) -> Source {
        if self.places[id].uses.len() > 1 && self.holders.contains(&None) {
            self.in_register(id);
        }
        self.place_of(id)
    }

    fn in_register(&mut self, id: NodeId) -> Ymm {
        match self.place_of(id) {
            Source::Register(register) => register,
            from => {
                let register = self.free_register();
                with_source!(self.asm, vmovaps[Ry(register)], from);
                self.hold(register, id);
                self.pin(id);
                register
            }
        }
    }

    /// The register for a node's result, once its operands have been found. It may be one of theirs.
    fn destination(&mut self, id: NodeId) -> Ymm {
        let (node, _) = self.nodes[id];
        let is_last_use = |operand| {
            let uses = node.operands().filter(|&other| other == operand).count();
            self.places[operand].uses.len() == uses
        };
        let mut dying = node.operands().filter(|&operand| is_last_use(operand));
        let reused = dying.find_map(|operand| self.places[operand].register);
        // Before the operands are released, so that no spill overwrites one that is in memory.
        let register = reused.unwrap_or_else(|| self.free_register());
        node.operands().for_each(|operand| self.release(operand));
        self.hold(register, id);
        register
    }

    /// One of the value's uses is over.
    fn release(&mut self, id: NodeId) {
        let place = &mut self.places[id];
        place.uses.pop();
        if !place.uses.is_empty() {
            return;
        }
        if let Some(register) = place.register.take() {
            self.holders[usize::from(register)] = None;
        }
        self.free_spills.extend(place.home.take().filter(|home| home.base == SPILLS));
    }

    fn free_register(&mut self) -> Ymm {
        let next_use = |register: &usize| match self.holders[*register] {
            Some(id) => self.places[id].uses.last().copied().unwrap_or(usize::MAX),
            None => usize::MAX,
        };
        let unpinned = (0..YMMS).filter(|register| self.pinned >> register & 1 == 0);
        let register = unpinned.max_by_key(next_use).expect("a task pins only a few") as Ymm;
        if let Some(evicted) = self.holders[usize::from(register)].take() {
            self.places[evicted].register = None;
            if self.places[evicted].home.is_none() {
                let home = self.free_spills.pop().unwrap_or_else(|| {
                    self.spills += 1;
                    Address { base: SPILLS, offset: (self.spills as i32 - 1) * ROW_BYTES }
                });
                x86!(self.asm; vmovaps [Rq(SPILLS) + rcx + home.offset], Ry(register));
                self.places[evicted].home = Some(home);
            }
        }
        register
    }
}

fn unary(asm: &mut Assembler, operation: Unary, d: Ymm, a: Ymm) {
    /// For `vpermq`, the first and the third quadword; for `vpshufd`, words 1, 1, 3 and 3.
    const EVEN_QUADWORDS: i8 = 0b1000;
    const ODD_WORDS: i8 = 0b1111_0101_u8 as i8;
    const TO_NEAREST: i8 = 0;
    match operation {
        Unary::ShiftLeft(by) => x86!(asm; vpslld Ry(d), Ry(a), by as i8),
        Unary::ShiftRight(by) => x86!(asm; vpsrld Ry(d), Ry(a), by as i8),
        Unary::ShiftRightSigned(by) => x86!(asm; vpsrad Ry(d), Ry(a), by as i8),
        Unary::Abs => x86!(asm; vpabsd Ry(d), Ry(a)),
        Unary::Sqrt => x86!(asm; vsqrtps Ry(d), Ry(a)),
        Unary::Round(mode) => x86!(asm; vroundps Ry(d), Ry(a), mode as i8),
        Unary::IntegerToFloat => x86!(asm; vcvtdq2ps Ry(d), Ry(a)),
        Unary::FloatToInteger => x86!(asm; vcvttps2dq Ry(d), Ry(a)),
        Unary::Pack => x86!(asm
            ; vpackusdw Ry(d), Ry(a), Ry(a)
            ; vpermq Ry(d), Ry(d), EVEN_QUADWORDS
        ),
        Unary::Unpack => x86!(asm; vpmovzxwd Ry(d), Rx(a)),
        Unary::PackedToFloat => x86!(asm; vcvtph2ps Ry(d), Rx(a)),
        Unary::FloatToPacked => x86!(asm; vcvtps2ph Rx(d), Ry(a), TO_NEAREST),
        Unary::OddLanes => x86!(asm; vpshufd Ry(d), Ry(a), ODD_WORDS),
        Unary::EvenToOdd => x86!(asm; vpsllq Ry(d), Ry(a), 32),
    }
}

fn binary(asm: &mut Assembler, operation: Binary, d: Ymm, a: Ymm, b: Source) {
    macro_rules! instructions {
        ($($operation:ident: $instruction:ident,)*) => {
            match operation {
                $(Binary::$operation => with_source!(asm, $instruction [Ry(d), Ry(a)], b),)*
            }
        };
    }
    instructions! {
        Add: vpaddd,
        Sub: vpsubd,
        Mul: vpmulld,
        MulEven: vpmuludq,
        MulEvenSigned: vpmuldq,
        Min: vpminud,
        Max: vpmaxud,
        MinSigned: vpminsd,
        MaxSigned: vpmaxsd,
        And: vpand,
        AndNot: vpandn,
        Or: vpor,
        Xor: vpxor,
        ShiftLeft: vpsllvd,
        ShiftRight: vpsrlvd,
        ShiftRightSigned: vpsravd,
        Equal: vpcmpeqd,
        GreaterSigned: vpcmpgtd,
        FloatAdd: vaddps,
        FloatSub: vsubps,
        FloatMul: vmulps,
        FloatDiv: vdivps,
        FloatMin: vminps,
        FloatMax: vmaxps,
        FloatLess: vcmplt_oqps,
        FloatLessOrEqual: vcmple_oqps,
        FloatEqual: vcmpeqps,
        FloatDiffers: vcmpneq_oqps,
        FloatUnordered: vcmpunordps,
    }
}
