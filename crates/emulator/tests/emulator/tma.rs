//! The TMA alone. A kernel copies one box, and the host works out each element's place by the manual.

use std::sync::{Arc, LazyLock};

use bytemuck::Zeroable;
use warpcamp_emulator::tensor_map::TensorMap;
use warpcamp_emulator::{Buffer, Ending, Launch, Memory, Module, Options};
use warpcamp_model::Shape;

use crate::harness::compile;
use crate::swizzles::{SPANS, place_of};

const SHARED_BYTES: usize = 16 << 10;
/// Values of `tensormap.replace.elemtype`, with their bytes.
const U8: (u32, usize) = (0, 1);
const U32: (u32, usize) = (2, 4);
const F16: (u32, usize) = (6, 2);
const F64: (u32, usize) = (9, 8);

static KERNELS: LazyLock<Module> =
    LazyLock::new(|| compile(include_str!("../programs/tma.cu"), 90));

/// A tensor whose rows are padded, and a box of it.
#[derive(Clone, Debug)]
struct Window {
    element: (u32, usize),
    sizes: Vec<usize>,
    box_sizes: Vec<usize>,
    steps: Vec<usize>,
    corner: Vec<i32>,
    span: usize,
    fills_with_nan: bool,
}

impl Window {
    /// The box hangs over the tensor's far edges, and if it `may_start_outside` over the near ones.
    fn random(
        rank: usize,
        span: usize,
        may_start_outside: bool,
        random: &mut fastrand::Rng,
    ) -> Self {
        let element = [U8, F16, U32, F64][random.usize(..4)];
        let per_chunk = 16 / element.1;
        let row = if span == 16 { 3 * per_chunk } else { span / element.1 };
        let lowest = if may_start_outside { -1 } else { 0 };
        let mut window = Self {
            element,
            sizes: vec![row + random.usize(..per_chunk)],
            box_sizes: vec![row],
            steps: vec![1],
            corner: vec![per_chunk as i32 * random.i32(lowest..2)],
            span,
            fills_with_nan: [F16, F64].contains(&element) && random.bool(),
        };
        for dimension in 1..rank {
            let most = if dimension == 1 { 11 } else { 2 };
            window.sizes.push(random.usize(most..most + 3));
            window.box_sizes.push(random.usize(most - 1..=most));
            window.steps.push(random.usize(1..=2));
            window.corner.push(random.i32(lowest..2));
        }
        window
    }

    /// In bytes, for each dimension, and last that of the whole tensor.
    fn strides(&self) -> Vec<usize> {
        let mut strides = vec![self.element.1];
        for size in &self.sizes {
            strides.push((strides[strides.len() - 1] * size + 16).next_multiple_of(16));
        }
        strides
    }

    /// For each byte of the box: its place in shared memory, and in the tensor if it has one.
    fn bytes(&self) -> Vec<(usize, Option<usize>)> {
        let counts: Vec<_> = self
            .box_sizes
            .iter()
            .zip(&self.steps)
            .map(|(size, &step)| size.div_ceil(step))
            .collect();
        let strides = self.strides();
        let of_byte = |offset: usize| {
            let mut rest = offset / self.element.1;
            let mut address = Some(offset % self.element.1);
            for (dimension, count) in counts.iter().enumerate() {
                let index = self.corner[dimension] + (rest % count * self.steps[dimension]) as i32;
                let index =
                    usize::try_from(index).ok().filter(|&index| index < self.sizes[dimension]);
                address = address.zip(index).map(|(sum, index)| sum + index * strides[dimension]);
                rest /= count;
            }
            (place_of(offset, self.span), address)
        };
        (0..counts.iter().product::<usize>() * self.element.1).map(of_byte).collect()
    }

    fn map(&self, address: u64) -> TensorMap {
        let mut map = TensorMap {
            address,
            last_dimension: self.sizes.len() as u32 - 1,
            element_type: self.element.0,
            swizzle: SPANS.iter().position(|&span| span == self.span).unwrap() as u32,
            fills_with_nan: self.fills_with_nan.into(),
            ..TensorMap::zeroed()
        };
        for dimension in 0..self.sizes.len() {
            map.sizes[dimension] = self.sizes[dimension] as u32;
            map.box_sizes[dimension] = self.box_sizes[dimension] as u32;
            map.steps[dimension] = self.steps[dimension] as u32;
            if dimension > 0 {
                map.strides[dimension - 1] = self.strides()[dimension] as u64;
            }
        }
        map
    }

    /// Runs `kernel` in one cluster, on seeded bytes. Gives the tensor and the images of the blocks'
    /// shared memory, as they were before and as they are after.
    fn run(&self, kernel: &str, blocks: u32) -> [[Vec<u8>; 2]; 2] {
        let mut random = fastrand::Rng::with_seed(1);
        let sizes = [self.strides()[self.sizes.len()], blocks as usize * SHARED_BYTES];
        let before = sizes.map(|bytes| (0..bytes).map(|_| random.u8(..)).collect::<Vec<_>>());
        let mut memory = Memory::default();
        let instance = KERNELS.instantiate(&mut memory);
        let [tensor, image] = before.each_ref().map(|bytes| {
            memory.allocate(Buffer::new("buffer", Arc::new(bytemuck::pod_collect_to_vec(bytes))))
        });
        let mut words = self.corner.clone();
        words.resize(5, 0);
        words.extend([self.sizes.len(), self.bytes().len()].map(|count| count as i32));
        let map = self.map(tensor.0);
        let arguments =
            [bytemuck::bytes_of(&map), bytemuck::cast_slice(&words), &image.0.to_le_bytes()];
        let kernel = KERNELS.kernel(kernel).unwrap();
        let launch = Launch {
            shape: Shape { cluster: Some([blocks, 1, 1]), ..Shape::linear(blocks, 32) },
            params: kernel.pack_params(&arguments).unwrap(),
            cooperative: false,
        };
        let options = Options { sanitize: true, ..Options::default() };
        let run = instance.launch(&mut memory, &kernel, &launch, &options);
        assert_eq!((run.ending, run.hazards), (Ending::Finished, Vec::new()), "{self:?}");
        [before, [tensor, image].map(|pointer| memory.buffer(pointer).unwrap().as_bytes().to_vec())]
    }

    /// What shared memory should hold after a load.
    fn loaded(&self, tensor: &[u8], image: &[u8]) -> Vec<u8> {
        let mut expected = image.to_vec();
        for (place, address) in self.bytes() {
            let fill = if self.fills_with_nan { [0xf7, 0x7f][place % 2] } else { 0 };
            expected[place] = address.map_or(fill, |address| tensor[address]);
        }
        expected
    }
}

fn windows(may_start_outside: bool) -> impl Iterator<Item = Window> {
    let mut random = fastrand::Rng::with_seed(0);
    let kinds = (1..=5).flat_map(|rank| SPANS.map(|span| [(rank, span); 4])).flatten();
    kinds.map(move |(rank, span)| Window::random(rank, span, may_start_outside, &mut random))
}

#[test]
fn a_load_swizzles_its_box_and_fills_what_lies_outside() {
    for window in windows(true) {
        let [[tensor, image], [_, after]] = window.run("load", 1);
        assert!(after == window.loaded(&tensor, &image), "{window:?}");
    }
}

#[test]
fn a_store_undoes_the_swizzle_and_drops_what_lies_outside() {
    for window in windows(false) {
        let [[mut expected, image], [after, _]] = window.run("store", 1);
        for (place, address) in window.bytes() {
            address.into_iter().for_each(|address| expected[address] = image[place]);
        }
        assert!(after == expected, "{window:?}");
    }
}

#[test]
fn a_reduction_combines_each_element_with_the_tensors() {
    let chosen: Vec<_> =
        windows(false).filter(|it| it.element == U32 && it.sizes.len() == 2).collect();
    assert!(!chosen.is_empty());
    for window in chosen {
        let [[mut expected, image], [after, _]] = window.run("add", 1);
        let word = |bytes: &[u8], at: usize| bytemuck::pod_read_unaligned::<u32>(&bytes[at..][..4]);
        for (place, address) in window.bytes().into_iter().step_by(4) {
            if let Some(address) = address {
                let sum = word(&expected, address).wrapping_add(word(&image, place));
                expected[address..][..4].copy_from_slice(&sum.to_le_bytes());
            }
        }
        assert!(after == expected, "{window:?}");
    }
}

#[test]
fn a_multicast_reaches_the_blocks_of_its_mask_alone() {
    for window in windows(true).filter(|window| window.sizes.len() == 2) {
        let [[tensor, images], [_, after]] = window.run("multicast", 4);
        for (rank, (image, after)) in
            images.chunks(SHARED_BYTES).zip(after.chunks(SHARED_BYTES)).enumerate()
        {
            let expected = if rank == 2 { image.to_vec() } else { window.loaded(&tensor, image) };
            assert!(after == expected, "rank {rank} of {window:?}");
        }
    }
}

#[test]
fn a_map_that_the_kernel_makes_works_as_the_hosts_does() {
    let window = Window {
        element: F16,
        sizes: vec![43, 9],
        box_sizes: vec![32, 8],
        steps: vec![1, 1],
        corner: vec![16, 3],
        span: 64,
        fills_with_nan: false,
    };
    let [[tensor, image], [_, after]] = window.run("load_by_own_map", 1);
    assert!(after == window.loaded(&tensor, &image));
}
