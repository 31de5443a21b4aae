//! A fetch from a cube map is one from a layered texture, with six layers for each cube. The faces
//! and their axes are those of the table "Cubemap Fetch" in the CUDA C++ Programming Guide.

use super::{Expansion, int};
use crate::syntax::{Instruction, Number, Operand, Statement};
use crate::types::Ty;

pub fn expand(instruction: &Instruction) -> Option<Statement> {
    let (geometry, types) = instruction.opcode.strip_prefix("tex.")?.split_once('.')?;
    let [channels, Operand::Texel(handle, place)] = &instruction.operands[..] else { return None };
    let Operand::Vector(place) = &**place else { return None };
    let (cube, x, y, z) = match (geometry, &place[..]) {
        ("cube", [x, y, z, _]) => (&int(0), x, y, z),
        ("acube", [cube, x, y, z]) => (cube, x, y, z),
        _ => return None,
    };

    let mut code = Expansion::of(instruction);
    let mut face = int(0);
    let mut sizes = Vec::new();
    let mut signs = Vec::new();
    for (axis, coordinate) in (0..).zip([x, y, z]) {
        let size = code.compute(Ty::F32, "abs.f32", &[coordinate]);
        let is_negative = code.compute(Ty::PRED, "setp.lt.f32", &[coordinate, &int(0)]);
        let faces = [&int(2 * axis + 1), &int(2 * axis), &is_negative];
        let own_face = code.compute(Ty::B32, "selp.b32", &faces);
        sizes.push((size, own_face));
        signs.push(code.compute(Ty::F32, "selp.f32", &[&int(-1), &int(1), &is_negative]));
    }
    let mut product = |a, b| code.compute(Ty::F32, "mul.f32", &[a, b]);
    let minus_one = int(-1);
    let minus_y = product(y, &minus_one);
    let minus_z = product(z, &minus_one);
    // Where the direction meets the faces of each axis, before it is scaled.
    let points = [
        [product(&minus_z, &signs[0]), minus_y.clone()],
        [x.clone(), product(z, &signs[1])],
        [product(x, &signs[2]), minus_y],
    ];

    let mut largest = int(0);
    let mut point = [int(0), int(0)];
    for ((size, own_face), own_point) in sizes.iter().zip(&points) {
        let is_major = code.compute(Ty::PRED, "setp.ge.f32", &[size, &largest]);
        let mut choose = |new, old: &mut Operand| {
            *old = code.compute(Ty::B32, "selp.b32", &[new, old, &is_major]);
        };
        choose(size, &mut largest);
        choose(own_face, &mut face);
        choose(&own_point[0], &mut point[0]);
        choose(&own_point[1], &mut point[1]);
    }
    let half = Operand::Number(Number::F32(0.5f32.to_bits()));
    let [s, t] = point.map(|coordinate| {
        let scaled = code.compute(Ty::F32, "div.rn.f32", &[&coordinate, &largest]);
        code.compute(Ty::F32, "fma.rn.f32", &[&scaled, &half, &half])
    });
    let layer = code.compute(Ty::B32, "mad.lo.u32", &[cube, &int(6), &face]);
    let place = Operand::Vector(vec![layer, s, t.clone(), t]);
    let texel = Operand::Texel(handle.clone(), Box::new(place));
    code.push(&format!("tex.a2d.{types}"), vec![channels.clone(), texel]);
    Some(code.finish())
}
