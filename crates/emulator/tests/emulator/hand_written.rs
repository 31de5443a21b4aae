//! Forms of PTX that people write and the compiler does not. The right values are worked out by hand,
//! from the manual's semantics.

use warpcamp_emulator::Module;
use warpcamp_model::Shape;

use crate::harness::run;

/// What `body` leaves in `r`. It starts with `a`, `b` and `c`, and with 5 and 7 at `[out]`.
fn result(functions: &str, body: &str) -> u32 {
    let text = format!(
        "{functions}
         .entry k(.param .u64 pointer) {{
           .reg .u64 out; .reg .b32 r, a, b, c; .reg .pred p;
           ld.param.u64 out, [pointer];
           mov.b32 a, 0x80f27f05; mov.b32 b, 0x0304fe24; mov.b32 c, 0x11223344; mov.b32 r, 0;
           {body}
           st.u32 [out], r;
         }}"
    );
    let module = Module::parse(&text, |_| None).unwrap();
    run(&module, "k", Shape::linear(1, 1), &[vec![5, 7]])[0][0]
}

#[test]
fn video_instructions_select_saturate_and_merge() {
    let cases = [
        ("vadd.s32.s32.u32 r, a.b2, b.b0;", 22),
        ("vadd.u32.u32.u32.sat r, a, a;", u32::MAX),
        ("vsub.u32.u32.u32.sat r, a.b0, b.b0;", 0),
        ("vsub.s32.s32.s32.sat r.b1, a.h1, b.h1, c;", 0x1122_8044),
        ("vabsdiff.u32.s32.s32.add r, a.b3, b.b1, c;", 0x1122_3344 + 126),
        ("vmin.s32.s32.u32 r, a, b;", 0x80f2_7f05),
        ("vmax.u32.u32.u32.min r, a, b, c;", 0x1122_3344),
        ("vshl.u32.u32.u32.wrap r, a.h0, b.b0;", 0x7f050),
        ("vshl.u32.u32.u32.clamp r, a, b.b0;", 0),
        ("vshr.s32.s32.u32.clamp r, a, b.b0;", u32::MAX),
        ("vshr.u32.u32.u32.wrap r.h1, a, b.b2, c;", 0x27f0_3344),
        ("vset.s32.u32.lt.add r, a, b, c;", 0x1122_3345),
        ("vset.u32.u32.lt r, a, b;", 0),
        ("vmad.u32.u32.u32.po r, a.b0, b.b3, c;", 0x1122_3344 + 16),
        ("vmad.s32.u32.u32 r, -a.b0, b.b3, c;", 0x1122_3344 - 15),
        ("vmad.s32.u32.u32.sat r, -a, a, c;", 0x8000_0000),
        ("vmad.u32.u32.u32.shr7 r, a.b1, b.b2, 4;", 4),
        ("vadd4.u32.u32.u32.sat r.b20, a.b0123, b.b4444, c;", 0x11a3_33a4),
        ("vmax2.s32.s32.s32.add r.h0, a.h01, b.h23, c;", 0x1122_3344 + 0x304),
        ("vset4.u32.u32.eq.add r.b10, a.b0000, b.b0010, c;", 0x1122_3345),
        ("setp.eq.u32 p, a, b; @p vadd.u32.u32.u32 r, a, b;", 0),
    ];
    for (body, right) in cases {
        assert_eq!(result("", body), right, "{body}");
    }
}

#[test]
fn a_vector_register_is_used_whole_or_by_its_elements() {
    let swap = ".reg .v2 .u32 v<2>;
                ld.v2.u32 v1, [out];
                mov.v2.u32 v1, {v1.y, v1.r};
                mov.v2.u32 v0, v1;
                { .reg .u32 v0; mov.u32 v0, 10; mad.lo.u32 r, v1.x, v0, v1.g; }
                add.u32 r, r, v0.x;";
    assert_eq!(result("", swap), 82);
}

#[test]
fn functions_take_and_give_registers() {
    let factorial = ".func (.reg .u64 product) factorial(.reg .u32 n) {
                       .reg .pred is_small; .reg .u32 less; .reg .u64 wide;
                       mov.u64 product, 1;
                       setp.lt.u32 is_small, n, 2;
                       @is_small ret;
                       sub.u32 less, n, 1;
                       call (product), factorial, (less);
                       cvt.u64.u32 wide, n;
                       mul.lo.u64 product, product, wide;
                     }";
    let body = ".reg .u64 all; call.uni (all), factorial, (6); cvt.u32.u64 r, all;";
    assert_eq!(result(factorial, body), 720);
}

#[test]
fn each_function_has_its_own_global_variables() {
    let other = ".func (.reg .u32 value) other() {
                   .const .u32 table[2] = {30, 40};
                   ld.const.u32 value, [table+4];
                 }";
    let body = ".global .u32 table[2] = {1, 2};
                ld.global.u32 a, [table+4]; call (b), other; add.u32 r, a, b;";
    assert_eq!(result(other, body), 42);
}

#[test]
fn operands_may_be_constant_expressions() {
    assert_eq!(result("", "mov.u32 r, (1 << 4) + 2 * -3 - 8 / 4 | 0x100;"), 0x108);
    assert_eq!(result("", "ld.u32 r, [out + 3 * 4 - (2 << 2)]; and.b32 r, r, ~1;"), 6);
}
