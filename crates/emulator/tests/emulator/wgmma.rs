//! `wgmma` alone. The host lays its factors out by the PTX manual's tables, with no TMA.

use warpcamp_emulator::{Ending, Isa, Module, Options};
use warpcamp_model::Shape;

use crate::harness::launch;
use crate::swizzles::{SPANS, place_of};

const M: usize = 64;
/// Each factor has half of shared memory.
const SHARED_BYTES: usize = 64 << 10;
const B_START: usize = SHARED_BYTES / 2;

/// A type's name, its bytes, and the bits of -2, -1, 0, 0.5, 1 and 3, or of whole numbers near those.
#[derive(Clone, Copy)]
struct Type(&'static str, usize, [(f64, u32); 6]);

const fn floats(name: &'static str, bytes: usize, bits: [u32; 6]) -> Type {
    let [a, b, c, d, e, f] = bits;
    Type(name, bytes, [(-2.0, a), (-1.0, b), (0.0, c), (0.5, d), (1.0, e), (3.0, f)])
}

const F16: Type = floats("f16", 2, [0xc000, 0xbc00, 0, 0x3800, 0x3c00, 0x4200]);
const BF16: Type = floats("bf16", 2, [0xc000, 0xbf80, 0, 0x3f00, 0x3f80, 0x4040]);
const E4M3: Type = floats("e4m3", 1, [0xc0, 0xb8, 0, 0x30, 0x38, 0x44]);
const E5M2: Type = floats("e5m2", 1, [0xc0, 0xbc, 0, 0x38, 0x3c, 0x42]);
/// Their last 13 bits are set, and must be dropped.
const TF32: Type =
    floats("tf32", 4, [0xc000_1fff, 0xbf80_1fff, 0, 0x3f00_1fff, 0x3f80_1fff, 0x4040_1fff]);
const S8: Type =
    Type("s8", 1, [(-128.0, 0x80), (-1.0, 0xff), (0.0, 0), (1.0, 1), (7.0, 7), (127.0, 127)]);
const U8: Type =
    Type("u8", 1, [(255.0, 255), (128.0, 128), (0.0, 0), (1.0, 1), (7.0, 7), (127.0, 127)]);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Registers,
    KMajor(usize),
    MnMajor(usize),
}

#[derive(Clone, Copy)]
struct Product {
    n: usize,
    types: [Type; 2],
    sums: &'static str,
    places: [Place; 2],
    negates_a: bool,
    keeps_sums: bool,
}

/// A CuTe mode: sizes with their strides, the fastest first. The last size is unbounded.
fn offset_in(mode: &[(usize, usize)], mut coordinate: usize) -> usize {
    let mut offset = 0;
    for (index, &(size, stride)) in mode.iter().enumerate() {
        offset += stride * if index + 1 == mode.len() { coordinate } else { coordinate % size };
        coordinate /= size;
    }
    offset
}

/// Writes a factor of `lines` rows along k, by the table of "Canonical Layouts". Gives its descriptor.
/// The strides have gaps, so that none can be taken for another.
fn lay_out(image: &mut [u8], start: usize, place: Place, bytes: usize, bits: &[Vec<u32>]) -> u64 {
    let t = 16 / bytes;
    let (span, leading, stride) = match place {
        Place::KMajor(16) | Place::MnMajor(16) => (16, 144, 304),
        Place::KMajor(span) => (span, 16, 1024),
        Place::MnMajor(span) => (span, 40 * span, 16 * span),
        Place::Registers => return 0,
    };
    let [lbo, sbo] = [leading / bytes, stride / bytes];
    let wide = span / 16;
    let (mn, k) = match place {
        Place::MnMajor(16) => (vec![(t, 1), (1, t), (1, sbo)], vec![(8, t), (1, lbo)]),
        Place::MnMajor(_) => (vec![(t, 1), (wide, t), (1, lbo)], vec![(8, wide * t), (1, sbo)]),
        Place::KMajor(16) => (vec![(8, t), (1, sbo)], vec![(t, 1), (1, lbo)]),
        _ => (vec![(8, wide * t), (1, sbo)], vec![(t, 1), (1, t)]),
    };
    for (line, row) in bits.iter().enumerate() {
        for (along, element) in row.iter().enumerate() {
            let offset = bytes * (offset_in(&mn, line) + offset_in(&k, along));
            image[start + place_of(offset, span)..][..bytes]
                .copy_from_slice(&element.to_le_bytes()[..bytes]);
        }
    }
    let mode = [16, 128, 64, 32].iter().position(|&known| known == span).unwrap();
    (start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | mode << 62) as u64
}

/// The row and the column of a thread's sum, by the manual's figure for D.
fn place_of_sum(thread: usize, index: usize) -> (usize, usize) {
    let row = 16 * (thread / 32) + thread % 32 / 4 + if index % 4 >= 2 { 8 } else { 0 };
    (row, 8 * (index / 4) + 2 * (thread % 4) + index % 2)
}

/// A thread's register of A, by the manual's figures.
fn register_of_a(bits: &[Vec<u32>], bytes: usize, thread: usize, register: usize) -> u32 {
    let each = 4 / bytes;
    let row = 16 * (thread / 32) + thread % 32 / 4 + 8 * (register % 2);
    let first = each * (thread % 4) + 4 * each * (register / 2);
    (0..each).map(|index| bits[row][first + index] << (8 * bytes * index)).sum()
}

impl Product {
    fn words(&self) -> usize {
        if self.sums == "f16" { self.n / 4 } else { self.n / 2 }
    }

    /// Its parameters point to the image of shared memory, and to each thread's registers: four of A,
    /// and then the sums.
    fn ptx(&self, [a_descriptor, b_descriptor]: [u64; 2]) -> String {
        let [Type(a, bytes, _), Type(b, ..)] = self.types;
        let words = 4 + self.words();
        let each =
            |form: &dyn Fn(usize) -> String, first| (first..words).map(form).collect::<Vec<_>>();
        let loads =
            each(&|word| format!("ld.global.b32 %w{word}, [%own+{}];", 4 * word), 0).concat();
        let stores =
            each(&|word| format!("st.global.b32 [%own+{}], %w{word};", 4 * word), 4).concat();
        let sums = each(&|word| format!("%w{word}"), 4).join(",");
        let mut immediates = String::new();
        if self.sums != "s32" {
            immediates += if self.negates_a { ", -1, 1" } else { ", 1, 1" };
        }
        for place in self.places.iter().filter(|&&place| bytes == 2 && place != Place::Registers) {
            immediates += if matches!(place, Place::MnMajor(_)) { ", 1" } else { ", 0" };
        }
        let a_operand = if self.places[0] == Place::Registers { "{%w0,%w1,%w2,%w3}" } else { "%a" };
        format!(
            ".extern .shared .align 1024 .b8 tiles[];
            .entry k(.param .u64 image, .param .u64 registers) {{
              .reg .b32 %w<{words}>, %t, %at, %to, %word; .reg .b64 %own, %from, %a, %b; .reg .pred %p;
              mov.u32 %t, %tid.x; shl.b32 %at, %t, 2;
            copy:
              ld.param.u64 %from, [image]; mad.wide.u32 %from, %at, 1, %from;
              ld.global.b32 %word, [%from]; mov.u32 %to, tiles; add.u32 %to, %to, %at;
              st.shared.b32 [%to], %word;
              add.u32 %at, %at, 512; setp.lt.u32 %p, %at, {SHARED_BYTES}; @%p bra copy;
              fence.proxy.async; bar.sync 0;
              ld.param.u64 %own, [registers]; mad.wide.u32 %own, %t, {}, %own; {loads}
              mov.b64 %a, {}; mov.b64 %b, {};
              wgmma.fence.sync.aligned;
              wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{a}.{b} {{{sums}}}, {a_operand}, %b, {}{immediates};
              wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
              {stores} ret;
            }}",
            4 * words,
            a_descriptor as i64,
            b_descriptor as i64,
            self.n,
            32 / bytes,
            self.sums,
            u8::from(self.keeps_sums),
        )
    }

    /// Every sum starts as these bits. Gives each thread's registers of sums.
    fn run(&self, factors: &[Vec<Vec<u32>>; 2], start: u32, isa: Isa) -> Vec<Vec<u32>> {
        let bytes = self.types[0].1;
        let mut image = vec![0xff; SHARED_BYTES];
        let descriptors = [0, 1]
            .map(|at| lay_out(&mut image, at * B_START, self.places[at], bytes, &factors[at]));
        let registers = (0..128).flat_map(|thread| {
            let a = (0..4).map(move |register| register_of_a(&factors[0], bytes, thread, register));
            a.chain(vec![start; self.words()])
        });
        let buffers = [bytemuck::pod_collect_to_vec(&image), registers.collect()];
        let module = Module::parse(&self.ptx(descriptors), |_| None).unwrap();
        let shape = Shape { shared_bytes: SHARED_BYTES as u32, ..Shape::linear(1, 128) };
        let options = Options { isa, sanitize: isa == Isa::best(), ..Options::default() };
        let (run, buffers) =
            launch(&module, &module.kernel("k").unwrap(), shape, &buffers, &options);
        assert_eq!((run.ending, run.hazards), (Ending::Finished, Vec::new()));
        buffers[1].chunks(4 + self.words()).map(|registers| registers[4..].to_vec()).collect()
    }

    /// On factors whose sums are exact in every format.
    fn check(&self) {
        let mut random = fastrand::Rng::with_seed(self.n as u64);
        let [a, b] = [(M, self.types[0]), (self.n, self.types[1])].map(|(lines, ty)| {
            let row = |_| (0..32 / ty.1).map(|_| ty.2[random.usize(..6)]).collect::<Vec<_>>();
            (0..lines).map(row).collect::<Vec<_>>()
        });
        let bits = [&a, &b]
            .map(|rows| rows.iter().map(|row| row.iter().map(|it| it.1).collect()).collect());
        let two = match self.sums {
            "f32" => 2f32.to_bits(),
            "f16" => 0x4000_4000,
            _ => 2,
        };
        for isa in Isa::available() {
            for (thread, registers) in self.run(&bits, two, isa).iter().enumerate() {
                for index in 0..self.n / 2 {
                    let (row, column) = place_of_sum(thread, index);
                    let product: f64 = a[row].iter().zip(&b[column]).map(|(a, b)| a.0 * b.0).sum();
                    let expected = if self.negates_a { -product } else { product }
                        + if self.keeps_sums { 2.0 } else { 0.0 };
                    let actual = match self.sums {
                        "f32" => f32::from_bits(registers[index]).into(),
                        "f16" => widen(registers[index / 2] >> (16 * (index % 2)) & 0xffff),
                        _ => f64::from(registers[index] as i32),
                    };
                    let [a, b] = self.types.map(|ty| ty.0);
                    assert_eq!(actual, expected, "{a}×{b} {:?} at ({row}, {column})", self.places);
                }
            }
        }
    }
}

/// A normal f16, or zero.
fn widen(bits: u32) -> f64 {
    let size = (1.0 + f64::from(bits & 0x3ff) / 1024.0) * 2f64.powi((bits >> 10 & 31) as i32 - 15);
    [1.0, -1.0][bits as usize >> 15] * if bits & 0x7fff == 0 { 0.0 } else { size }
}

const PLAIN: Product = Product {
    n: 72,
    types: [BF16; 2],
    sums: "f32",
    places: [Place::KMajor(128); 2],
    negates_a: false,
    keeps_sums: true,
};

#[test]
fn sixteen_bit_factors_may_have_either_major_order_and_any_swizzle() {
    let shared = || SPANS.into_iter().flat_map(|span| [Place::KMajor(span), Place::MnMajor(span)]);
    for place in shared() {
        Product { places: [Place::Registers, place], ..PLAIN }.check();
        Product { types: [F16; 2], places: [place, Place::KMajor(64)], ..PLAIN }.check();
    }
}

#[test]
fn every_type_is_right_from_registers_and_from_shared_memory() {
    let kinds = [
        ([F16; 2], "f16"),
        ([TF32; 2], "f32"),
        ([E4M3, E5M2], "f32"),
        ([E5M2, E4M3], "f16"),
        ([S8, U8], "s32"),
        ([U8, S8], "s32"),
    ];
    for (types, sums) in kinds {
        for span in SPANS {
            let a = if span == 32 { Place::Registers } else { Place::KMajor(span) };
            Product { n: 32, types, sums, places: [a, Place::KMajor(span)], ..PLAIN }.check();
        }
    }
}

#[test]
fn the_narrowest_and_the_widest_may_be_negated_or_start_afresh() {
    Product { n: 8, negates_a: true, ..PLAIN }.check();
    Product { n: 256, keeps_sums: false, ..PLAIN }.check();
}

#[test]
fn fp8_sums_keep_13_bits_of_their_fraction_and_others_all() {
    let sum_with = |ty: Type, one: u32| {
        let first_only = |lines| vec![[vec![one], vec![0; 32 / ty.1 - 1]].concat(); lines];
        let product = Product { n: 8, types: [ty; 2], ..PLAIN };
        let run =
            |start: f32| product.run(&[first_only(M), first_only(8)], start.to_bits(), Isa::best());
        [8192.0, 16384.0].map(|start| f32::from_bits(run(start)[0][0]))
    };
    assert_eq!(sum_with(E4M3, 0x38), [8193.0, 16384.0]);
    assert_eq!(sum_with(BF16, 0x3f80), [8193.0, 16385.0]);
}
