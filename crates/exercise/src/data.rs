//! Seeded inputs.

use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use rayon::prelude::*;
use warpcamp_launch::{HostBuffer, prefer_huge_pages};

const CHUNK: usize = 1 << 16;

type Fill<T> = dyn Fn(usize, &mut [T], &mut fastrand::Rng) + Send + Sync;

/// An array of random elements, each of 4 bytes at most. They are made on first use.
pub struct Random<T> {
    name: &'static str,
    count: usize,
    seed: u64,
    fill: Box<Fill<T>>,
    words: OnceLock<Arc<Vec<u32>>>,
}

pub type Floats = Random<f32>;

impl Floats {
    /// From -1 to 1, using every bit of their precision.
    pub fn new(name: &'static str, count: usize, seed: u64) -> Self {
        Self::shaped(name, count, seed, |_, value| value)
    }
}

impl<T: Pod + Send> Random<T> {
    /// `shape` makes an element from its index and a random float from -1 to 1. The name and the
    /// count go into the seed, so that no two arrays are alike.
    pub fn shaped(
        name: &'static str,
        count: usize,
        seed: u64,
        shape: impl Fn(usize, f32) -> T + Send + Sync + 'static,
    ) -> Self {
        let mix = |seed: u64, part: u64| fastrand::Rng::with_seed(seed ^ part).u64(..);
        let seed = name.bytes().map(u64::from).chain([count as u64]).fold(mix(seed, 0), mix);
        let fill = move |first: usize, chunk: &mut [T], random: &mut fastrand::Rng| {
            for (index, element) in (first..).zip(chunk) {
                *element = shape(index, random.i32(..) as f32 / i32::MAX as f32);
            }
        };
        Self { name, count, seed, fill: Box::new(fill), words: OnceLock::new() }
    }

    fn words(&self) -> &Arc<Vec<u32>> {
        self.words.get_or_init(|| {
            let mut words = vec![0; (self.count * size_of::<T>()).div_ceil(4)];
            prefer_huge_pages(&mut words);
            let mut seeds = fastrand::Rng::with_seed(self.seed);
            let elements = &mut bytemuck::cast_slice_mut(&mut words)[..self.count];
            let chunks: Vec<_> =
                elements.chunks_mut(CHUNK).map(|chunk| (chunk, seeds.fork())).collect();
            chunks.into_par_iter().enumerate().for_each(|(index, (chunk, mut random))| {
                (self.fill)(index * CHUNK, chunk, &mut random);
            });
            Arc::new(words)
        })
    }

    pub fn values(&self) -> &[T] {
        &bytemuck::cast_slice(self.words())[..self.count]
    }

    pub fn input(&self) -> HostBuffer {
        HostBuffer::input(self.name, self.words().clone())
    }
}
