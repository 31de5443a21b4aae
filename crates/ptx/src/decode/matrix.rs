//! Tensor-core instructions.
//!
//! Only the multiplication is an operation of its own. Fragment loads and stores become ordinary
//! accesses and moves between lanes, so they are checked and counted like any other.

use warpcamp_model::{Class, MatrixProduct};

use super::operands::{Value, items};
use super::{Decoder, Lowered, Modifiers};

use crate::fragment::{Fragment, Role};
use crate::ir::{
    Access, AlignedOperand, Collective, Exit, Fixed, Mma, MmaShape, Op, Reg, Special, TileMove,
};
use crate::opcode::{Arithmetic, Operation};
use crate::syntax::Operand;
use crate::types::{Space, Ty};

pub(super) fn shape(word: &str) -> Option<MmaShape> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let [m, n, k] = [m, n, k]
        .map(|digits| digits.parse::<u16>().ok().filter(|&size| size <= 256).map(usize::from));
    Some(MmaShape { m: m?, n: n?, k: k? })
}

fn product(mma: Mma) -> MatrixProduct {
    let MmaShape { m, n, k } = mma.shape;
    MatrixProduct {
        multiply_adds: (m * n * k) as u32,
        operand_bits: mma.a.bits,
        has_fp32_sums: mma.c == Ty::F32 || mma.d == Ty::F32,
    }
}

impl<'a> Decoder<'a> {
    pub(super) fn mma(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        modifiers.require("row")?;
        modifiers.require("col")?;
        let types = [modifiers.ty()?, modifiers.ty()?, modifiers.ty()?, modifiers.ty()?];
        self.multiply_matrices(modifiers, operands, types).map(Class::Mma)
    }

    pub(super) fn wmma(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Option<Class> {
        if modifiers.one_of(&["load", "store", "mma"])? != "mma" {
            return self.move_fragment(modifiers, operands).map(|()| Class::Other);
        }
        // A fragment is laid out alike whichever way it lay in memory.
        modifiers.ignore(&["row", "col"]);
        let types = match (modifiers.ty()?, modifiers.ty()?, modifiers.ty(), modifiers.ty()) {
            (d, a, Some(b), Some(c)) => [d, a, b, c],
            (d, c, ..) => [d, Ty::F16, Ty::F16, c],
        };
        self.multiply_matrices(modifiers, operands, types).map(Class::Wmma)
    }

    fn multiply_matrices(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
        [d, a, b, c]: [Ty; 4],
    ) -> Option<MatrixProduct> {
        modifiers.ignore(&["sync", "aligned", "rn", "popc", "and"]);
        let shape = modifiers.take_with(shape)?;
        let mma = Mma {
            shape,
            a,
            b,
            c,
            d,
            saturates: modifiers.take("satfinite"),
            xor: modifiers.take("xor"),
        };
        let [result, _, _, _] = operands else { return None };

        let mut uses = vec![self.constant(!0)];
        for (operand, fragment) in operands[1..].iter().zip(mma.operands()) {
            let words = self.fragment_source(operand, fragment)?;
            uses.extend(&words[..fragment.words()]);
        }
        let defs = self.fragment_target(result, mma.result())?;
        self.pause(Exit::Collective(Collective::Mma(mma)), defs, uses);
        Some(product(mma))
    }

    fn fragment_source(&mut self, operand: &'a Operand, fragment: Fragment) -> Option<Value> {
        let ty = if fragment.ty.bits < 32 { Ty::B32 } else { fragment.ty };
        let words = self.sources(items(operand), &vec![ty; items(operand).len()])?.concat();
        (fragment.is_valid() && words.len() >= fragment.words()).then_some(words)
    }

    fn fragment_target(&mut self, operand: &'a Operand, fragment: Fragment) -> Option<Value> {
        let each = items(operand).iter().map(|item| self.target(item, fragment.ty.words()));
        let words = each.collect::<Option<Vec<_>>>()?.concat();
        (fragment.is_valid() && words.len() >= fragment.words()).then_some(words)
    }

    /// `wmma.load` and `wmma.store`.
    fn move_fragment(&mut self, modifiers: &mut Modifiers, operands: &'a [Operand]) -> Lowered {
        modifiers.ignore(&["sync", "aligned"]);
        let matrix = modifiers.one_of(&["a", "b", "c", "d"])?;
        let role = match matrix {
            "a" => Role::A,
            "b" => Role::B,
            _ => Role::Accumulator,
        };
        let fragment = Fragment { role, shape: modifiers.take_with(shape)?, ty: modifiers.ty()? };
        let row_major = modifiers.one_of(&["row", "col"])? == "row";
        let stores = matrix == "d";
        let [first, second, ..] = operands else { return None };
        let [registers, address] = if stores { [second, first] } else { [first, second] };
        let words = if stores {
            self.fragment_source(registers, fragment)?
        } else {
            self.fragment_target(registers, fragment)?
        };

        let (space, base) = self.whole_address(address, modifiers.space())?;
        let stride = match operands.get(2) {
            Some(stride) => self.word(stride)?,
            None => {
                self.constant(if row_major { fragment.size().1 } else { fragment.size().0 } as u32)
            }
        };
        let stride_bytes =
            self.compute(Arithmetic::new(Operation::StrideBytes, fragment.ty), &[stride])?;
        // The manual asks for 32 bytes; the hardware's loads need no more than this.
        self.push(
            Op::RequireAligned { bytes: 4, operand: AlignedOperand::MatrixStride },
            Vec::new(),
            stride_bytes.clone(),
        );
        self.sync_warp();

        // Neighbours in the fragment that are neighbours in memory move in one access.
        let is_contiguous = row_major != (role == Role::B);
        let together = if is_contiguous { fragment.run() } else { 1 };
        let piece = Ty { bits: fragment.ty.bits * together as u32, ..Ty::B32 };
        if piece.bits < 8 {
            return None;
        }
        let lane = self.fixed(Fixed::Special(Special::Lane));
        let mut pieces = Vec::new();
        for (index, element) in (0..fragment.elements()).step_by(together).enumerate() {
            let (row, column) = fragment.position(0, element);
            let [major, minor] = if row_major { [row, column] } else { [column, row] };
            let constants = [major, minor, fragment.run(), is_contiguous.into()];
            let locate = Arithmetic::new(Operation::ElementAddress, fragment.ty)
                .with_constants(&constants.map(|number| number as u32));
            let address = self.compute(locate, &[base[0], base[1], stride_bytes[0], lane])?;
            let access = Access::plain(space, 0, piece.bytes());
            let value = self.temporaries(piece.words());
            if stores {
                self.unpack(&value, &words, index, piece)?;
                self.push(Op::Store(access), Vec::new(), [address, value].concat());
            } else {
                self.push(Op::Load(access), value.clone(), address);
                pieces.push(value);
            }
        }
        if !stores {
            // A half-precision operand has more registers than elements, and repeats them.
            let loaded: Value =
                self.pack(&pieces, piece.bits)?.into_iter().cycle().take(words.len()).collect();
            self.copy(&words, &loaded)?;
        }
        self.sync_warp();
        Some(())
    }

    /// `ldmatrix`, `stmatrix` and `movmatrix`, on 8×8 tiles of 16-bit elements.
    pub(super) fn move_matrix(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &'a [Operand],
    ) -> Lowered {
        modifiers.ignore(&["sync", "aligned"]);
        modifiers.require("m8n8")?;
        modifiers.require("b16")?;
        let transposes = modifiers.take("trans");
        let (registers, address) = match (name, operands) {
            ("movmatrix", [to, from]) => {
                let to = self.target(to, 1)?;
                let from = self.word(from)?;
                self.sync_warp();
                let transposed = self.move_tile(TileMove::Transpose, from);
                return self.copy(&to, &[transposed]);
            }
            ("ldmatrix", [registers, address]) | ("stmatrix", [address, registers]) => {
                (items(registers), address)
            }
            _ => return None,
        };
        if modifiers.choose(&[("x1", 1), ("x2", 2), ("x4", 4)])? != registers.len() {
            return None;
        }
        modifiers.space();
        let (_, address) = self.whole_address(address, Space::Shared)?;
        let lane = self.fixed(Fixed::Special(Special::Lane));
        let zero = self.constant(0);
        self.sync_warp();
        for (tile, register) in (0..).zip(registers) {
            let row = self.move_tile(TileMove::RowAddresses { tile }, address[0]);
            self.push(
                Op::RequireAligned { bytes: 16, operand: AlignedOperand::MatrixRowAddress },
                Vec::new(),
                vec![row],
            );
            let own =
                self.compute(Arithmetic::new(Operation::WordInRow, Ty::U32), &[row, lane])?[0];
            let access = Access::plain(Space::Shared, 0, 4);
            let mut value =
                if name == "stmatrix" { self.word(register)? } else { self.temporary() };
            if name == "ldmatrix" {
                self.push(Op::Load(access), vec![value], vec![own, zero]);
            }
            if transposes {
                value = self.move_tile(TileMove::Transpose, value);
            }
            match name {
                "stmatrix" => self.push(Op::Store(access), Vec::new(), vec![own, zero, value]),
                _ => self.target(register, 1).and_then(|target| self.copy(&target, &[value]))?,
            }
        }
        Some(())
    }

    fn move_tile(&mut self, tile_move: TileMove, from: Reg) -> Reg {
        let to = self.temporary();
        self.push(Op::MoveTile(tile_move), vec![to], vec![from]);
        to
    }

    /// The whole warp must be here.
    pub(super) fn sync_warp(&mut self) {
        let everyone = self.constant(!0);
        self.pause(Exit::Collective(Collective::Sync), Vec::new(), vec![everyone]);
    }
}
