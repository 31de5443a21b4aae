//! The data flow of a region, in operations that the host has for eight lanes at once.
//!
//! Equal nodes are made only once, and operations on constants are simplified as they are added.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use rustc_hash::FxHashMap;

use super::window::Layout;
use crate::alu::Slot;

/// An index into a graph's nodes, each of which comes after its operands.
pub type NodeId = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// What it holds when the region starts.
    Register(Slot),
    Constant(u32),
    /// The [`Window::picks`](super::Window::picks) of the window with this index.
    Picks(usize),
    /// Through the window of the region's group with this number. Only a permuted one has `picks`.
    Load {
        group: usize,
        offset: i32,
        layout: Layout,
        picks: Option<NodeId>,
    },
    Unary(Unary, NodeId),
    Binary(Binary, NodeId, NodeId),
    /// `a × b + c`
    Fma([NodeId; 3]),
    /// The second where the third has its top bit set, and elsewhere the first.
    Blend([NodeId; 3]),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unary {
    ShiftLeft(u8),
    ShiftRight(u8),
    ShiftRightSigned(u8),
    Abs,
    Sqrt,
    /// To a whole number, in the mode that `vroundps` takes.
    Round(u8),
    IntegerToFloat,
    /// Towards zero. Whatever does not fit gives `i32::MIN`.
    FloatToInteger,
    /// A *packed* value has eight f16 side by side. This one packs lanes that are below 2^16.
    Pack,
    Unpack,
    PackedToFloat,
    FloatToPacked,
    /// Both lanes of each pair get what the odd one has.
    OddLanes,
    /// The odd lane of each pair gets what the even one has, and that gets zero.
    EvenToOdd,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// These two make 64 bits of each even lane.
    MulEven,
    MulEvenSigned,
    Min,
    Max,
    MinSigned,
    MaxSigned,
    And,
    /// `!a & b`
    AndNot,
    Or,
    Xor,
    /// As in PTX, a shift by 32 or more leaves none of the old bits.
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    GreaterSigned,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    /// These two give the second if either is a NaN.
    FloatMin,
    FloatMax,
    /// All but the last are false if either is a NaN.
    FloatLess,
    FloatLessOrEqual,
    FloatEqual,
    FloatDiffers,
    FloatUnordered,
}

#[derive(Default)]
pub struct Graph(RefCell<Nodes>);

#[derive(Default)]
struct Nodes {
    list: Vec<Node>,
    ids: FxHashMap<Node, NodeId>,
}

/// A node, with operators that add others.
#[derive(Clone, Copy)]
pub struct Value<'g> {
    graph: &'g Graph,
    pub id: NodeId,
}

/// A value, or a constant.
pub trait Operand<'g> {
    fn within(self, graph: &'g Graph) -> Value<'g>;
}

impl<'g> Operand<'g> for Value<'g> {
    fn within(self, _: &'g Graph) -> Self {
        self
    }
}

impl<'g> Operand<'g> for u32 {
    fn within(self, graph: &'g Graph) -> Value<'g> {
        graph.add(Node::Constant(self))
    }
}

impl<'g> Operand<'g> for f32 {
    fn within(self, graph: &'g Graph) -> Value<'g> {
        self.to_bits().within(graph)
    }
}

impl Node {
    /// Otherwise it is in memory from the start, and is read where it is used.
    pub fn is_computed(&self) -> bool {
        !matches!(self, Self::Register(_) | Self::Constant(_) | Self::Picks(_))
    }

    pub fn operands(&self) -> impl Iterator<Item = NodeId> + use<> {
        let (operands, count) = match *self {
            Self::Register(_) | Self::Constant(_) | Self::Picks(_) => ([0; 3], 0),
            Self::Load { picks: None, .. } => ([0; 3], 0),
            Self::Load { picks: Some(a), .. } | Self::Unary(_, a) => ([a, 0, 0], 1),
            Self::Binary(_, a, b) => ([a, b, 0], 2),
            Self::Fma(operands) | Self::Blend(operands) => (operands, 3),
        };
        operands.into_iter().take(count)
    }

    pub fn renamed(self, new: impl Fn(NodeId) -> NodeId) -> Self {
        match self {
            Self::Register(_) | Self::Constant(_) | Self::Picks(_) => self,
            Self::Load { group, offset, layout, picks } => {
                Self::Load { group, offset, layout, picks: picks.map(new) }
            }
            Self::Unary(operation, a) => Self::Unary(operation, new(a)),
            Self::Binary(operation, a, b) => Self::Binary(operation, new(a), new(b)),
            Self::Fma(operands) => Self::Fma(operands.map(new)),
            Self::Blend(operands) => Self::Blend(operands.map(new)),
        }
    }
}

impl Binary {
    /// Which NaN a float operation passes on does not matter: see [`super::liveness`].
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Add | Mul
                | MulEven
                | MulEvenSigned
                | Min
                | Max
                | MinSigned
                | MaxSigned
                | And
                | Or
                | Xor
                | Equal
                | FloatAdd
                | FloatMul
        )
    }
}

impl Graph {
    pub fn add(&self, node: Node) -> Value<'_> {
        let Nodes { list, ids } = &mut *self.0.borrow_mut();
        let id = *ids.entry(node).or_insert_with(|| {
            list.push(node);
            list.len() - 1
        });
        Value { graph: self, id }
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.0.borrow().list.clone()
    }
}

impl<'g> Value<'g> {
    pub fn node(self) -> Node {
        self.graph.0.borrow().list[self.id]
    }

    pub fn as_constant(self) -> Option<u32> {
        match self.node() {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// A value in the same graph.
    pub fn beside(self, other: impl Operand<'g>) -> Self {
        other.within(self.graph)
    }

    pub fn unary(self, operation: Unary) -> Self {
        self.graph.add(Node::Unary(operation, self.id))
    }

    pub fn binary(self, operation: Binary, other: impl Operand<'g>) -> Self {
        let other = self.beside(other);
        let simplified = match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) if operation == Binary::Sub => Some(self.beside(a.wrapping_sub(b))),
            (_, Some(constant)) => self.with_constant(operation, constant),
            (Some(constant), _) if operation.commutes() => other.with_constant(operation, constant),
            (Some(0), _) if matches!(operation, Binary::ShiftLeft | Binary::ShiftRight) => {
                Some(self)
            }
            _ => None,
        };
        simplified.unwrap_or_else(|| self.graph.add(Node::Binary(operation, self.id, other.id)))
    }

    /// A cheaper form of `self operation constant`, if there is one.
    fn with_constant(self, operation: Binary, constant: u32) -> Option<Self> {
        use Binary::{Add, And, Mul, Or, ShiftLeft, ShiftRight, ShiftRightSigned, Sub, Xor};
        Some(match (operation, constant) {
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, 0) => self,
            (And, u32::MAX) => self,
            (And | Mul, 0) | (ShiftLeft | ShiftRight, 32..) => self.beside(0),
            (Mul, _) if constant.is_power_of_two() => self << constant.ilog2(),
            (ShiftLeft, _) => self.unary(Unary::ShiftLeft(constant as u8)),
            (ShiftRight, _) => self.unary(Unary::ShiftRight(constant as u8)),
            (ShiftRightSigned, _) => self.unary(Unary::ShiftRightSigned(constant.min(31) as u8)),
            _ => return None,
        })
    }

    pub fn shift_right_signed(self, by: impl Operand<'g>) -> Self {
        self.binary(Binary::ShiftRightSigned, by)
    }

    /// `yes` in the lanes where this has its top bit set, and `no` in the others.
    pub fn select(self, yes: impl Operand<'g>, no: impl Operand<'g>) -> Self {
        self.graph.add(Node::Blend([self.beside(no).id, self.beside(yes).id, self.id]))
    }

    pub fn mul_add(self, factor: impl Operand<'g>, term: impl Operand<'g>) -> Self {
        self.graph.add(Node::Fma([self.id, self.beside(factor).id, self.beside(term).id]))
    }
}

macro_rules! operators {
    ($($name:ident::$method:ident is $operation:ident;)*) => {$(
        impl<'g, O: Operand<'g>> $name<O> for Value<'g> {
            type Output = Self;
            fn $method(self, other: O) -> Self {
                self.binary(Binary::$operation, other)
            }
        }
    )*};
}

// Those of unsigned integers that wrap.
operators! {
    Add::add is Add;
    Sub::sub is Sub;
    Mul::mul is Mul;
    BitAnd::bitand is And;
    BitOr::bitor is Or;
    BitXor::bitxor is Xor;
    Shl::shl is ShiftLeft;
    Shr::shr is ShiftRight;
}

impl Not for Value<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self ^ u32::MAX
    }
}
