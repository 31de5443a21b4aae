//! PTX as text: its syntax tree, and the parser that builds it.
//!
//! The parser knows no instruction. It keeps each opcode as written, so that one which we do not
//! implement is reported with its line instead of failing the whole module.

mod debug_info;
mod expand;
mod lexer;
mod parser;

use std::collections::BTreeMap;

pub use parser::parse;

use crate::types::{Kind, Space, Ty};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} of the PTX: {message}")]
pub struct ParseError {
    pub line: u32,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Unit {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub files: BTreeMap<u32, String>,
    pub origins: Vec<Origin>,
    /// Only a debug build declares them.
    pub local_arrays: Vec<LocalArray>,
}

/// An array or a structure of the source, among the bytes of a function's `.local` variable.
#[derive(Debug)]
pub struct LocalArray {
    pub name: String,
    /// A key of [`Unit::files`].
    pub file: u32,
    /// The name of that variable.
    pub depot: String,
    pub offset: u32,
    pub bytes: u32,
}

/// A `.loc` directive.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub file: u32,
    pub line: u32,
    /// An earlier entry of [`Unit::origins`].
    pub inlined_at: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub ty: Ty,
    pub align: u32,
    /// Zero for an array of unstated size: dynamic shared memory.
    pub bytes: u64,
    pub initial: Vec<Initial>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Initial {
    Number(Number),
    /// A symbol's address, or just one byte of it.
    Address {
        symbol: String,
        offset: i64,
        byte: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    F32(u32),
    F64(u64),
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub params: Vec<Variable>,
    pub results: Vec<Variable>,
    /// The names of those of them that the text declares as registers.
    pub registers: Vec<String>,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u32>,
    /// From `__cluster_dims__`.
    pub cluster: Option<[u32; 3]>,
    /// Whether its directives set its number of registers, without which `setmaxnreg` does nothing.
    pub has_register_limit: bool,
    /// `None` for a declaration.
    pub body: Option<Vec<Statement>>,
}

#[derive(Debug)]
pub enum Statement {
    Scope(Vec<Statement>),
    /// One register, or with `numbered` the family `name0`, `name1`, …
    Registers {
        ty: Ty,
        name: String,
        numbered: bool,
    },
    /// It follows the registers of its elements: `name.x`, `name.y`, …
    VectorRegister {
        name: String,
        elements: usize,
    },
    Variable(Variable),
    Label(String),
    BranchTargets {
        name: String,
        labels: Vec<String>,
    },
    Instruction(Instruction),
}

#[derive(Debug)]
pub struct Instruction {
    pub guard: Option<Operand>,
    /// With its modifiers: `ld.global.v4.f32`.
    pub opcode: String,
    pub operands: Vec<Operand>,
    pub origin: Option<usize>,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Name(String),
    /// `symbol+8`
    Offset(String, i64),
    /// `!p`
    Not(String),
    /// `-a`
    Negated(String),
    /// `d|p`
    Pair(String, String),
    Number(Number),
    /// `[base+8]`
    Address(Option<String>, i64),
    /// `{a, b}`
    Vector(Vec<Operand>),
    /// `(a, b)`
    List(Vec<Operand>),
    /// `[handle, {x, y}]`
    Texel(String, Box<Operand>),
    /// Syntax that only instructions which we lack use.
    Unread,
}

impl Number {
    /// The bits of this constant as an operand of type `ty`.
    pub fn bits(self, ty: Ty) -> u64 {
        match (self, ty) {
            (Self::Int(value), Ty::F32) => (value as f32).to_bits().into(),
            (Self::Int(value), Ty::F64) => (value as f64).to_bits(),
            (Self::Int(value), _) if ty.kind == Kind::Predicate => -i64::from(value != 0) as u64,
            (Self::Int(value), _) => value as u64,
            (Self::F32(bits), Ty::F64) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::F32(bits), _) => bits.into(),
            (Self::F64(bits), _) if ty.bits == 32 => (f64::from_bits(bits) as f32).to_bits().into(),
            (Self::F64(bits), _) => bits,
        }
    }
}

impl Unit {
    /// The index of the function with this name and a body.
    pub fn definition_of(&self, name: &str) -> Option<usize> {
        self.functions.iter().position(|function| function.name == name && function.body.is_some())
    }
}

impl Variable {
    /// Its name in the source: `tile` for `_ZZ6matmulE4tile`.
    pub fn source_name(&self) -> String {
        // A plain name such as `i` would be read as a mangled type.
        if !self.name.starts_with("_Z") {
            return self.name.clone();
        }
        let Ok(symbol) = cpp_demangle::Symbol::new(self.name.as_str()) else {
            return self.name.clone();
        };
        let full = symbol.demangle().unwrap_or_else(|_| self.name.clone());
        full.rsplit("::").next().unwrap_or(&full).into()
    }
}
