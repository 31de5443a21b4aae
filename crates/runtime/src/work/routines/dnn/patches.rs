//! A convolution's three passes, as matrix products with the patches of its input (im2col).

use super::convolution::{Pass, Problem};
use super::window::Window;
use crate::work::routines::multiply::{Real, View, multiply};

/// The matrix of patches is made for so many values at a time.
const BLOCK_VALUES: usize = 1 << 18;
/// As an index, this is outside every image.
const PADDING: usize = usize::MAX;

/// One group's channels of one image, over some of the output's pixels.
struct Block<'a> {
    /// For each of those pixels, the input's pixel under each tap.
    sources: &'a [usize],
    taps: usize,
    x_pixels: usize,
}

impl Block<'_> {
    /// A column for each pixel, in the order of a filter's values.
    fn gather<T: Real>(&self, x: &[T], patches: &mut Vec<T>) {
        patches.clear();
        for sources in self.sources.chunks(self.taps) {
            for plane in x.chunks(self.x_pixels) {
                patches
                    .extend(sources.iter().map(|&at| plane.get(at).copied().unwrap_or_default()));
            }
        }
    }

    /// Adds each value of the patches to the element that [`Self::gather`] would take it from.
    fn scatter<T: Real>(&self, patches: &[T], dx: &mut [T]) {
        let mut terms = patches.iter();
        for sources in self.sources.chunks(self.taps) {
            for plane in dx.chunks_mut(self.x_pixels) {
                for (&at, &term) in sources.iter().zip(&mut terms) {
                    if let Some(sum) = plane.get_mut(at) {
                        *sum = *sum + term;
                    }
                }
            }
        }
    }
}

/// The tensors are x, w and y, or their gradients. The one that the pass computes starts as zeros.
pub fn convolve<T: Real>(problem: &Problem, [x, w, y]: &mut [Vec<T>; 3]) {
    let settings = &problem.settings;
    let window = Window {
        input: problem.x.spatial(),
        output: problem.y.spatial(),
        taps: problem.w.spatial(),
        slides: &settings.slides,
    };
    let groups = settings.groups as usize;
    let taps = problem.w.pixels() as usize;
    let x_pixels = problem.x.pixels() as usize;
    let y_pixels = problem.y.pixels() as usize;
    // These are for one group.
    let channels = problem.w.sizes[1] as usize;
    let filters = problem.w.sizes[0] as usize / groups;
    let depth = channels * taps;

    let block_pixels = BLOCK_VALUES.div_ceil(depth);
    let mut patches = Vec::new();
    for first in (0..y_pixels).step_by(block_pixels) {
        let pixels = block_pixels.min(y_pixels - first);
        let mut sources = Vec::with_capacity(pixels * taps);
        for pixel in first..first + pixels {
            let mut own = window.sources(pixel);
            if settings.flips_filter {
                own.reverse();
            }
            sources.extend(own.iter().map(|source| source.unwrap_or(PADDING)));
        }
        let block = Block { sources: &sources, taps, x_pixels };

        let parts = x.chunks_mut(channels * x_pixels).zip(y.chunks_mut(filters * y_pixels));
        for (index, (x, y)) in parts.enumerate() {
            let w = &mut w[index % groups * filters * depth..][..filters * depth];
            let weights = View::column_major(w, depth, filters);
            let dy = View {
                column_stride: y_pixels,
                ..View::column_major(&y[first..], pixels, filters)
            };
            match problem.pass {
                Pass::Forward => {
                    block.gather(x, &mut patches);
                    let mut sums = vec![T::default(); pixels * filters];
                    let rows = View::column_major(&patches, depth, pixels).transposed();
                    multiply(rows, weights, &mut sums);
                    for (plane, sums) in y.chunks_mut(y_pixels).zip(sums.chunks(pixels)) {
                        plane[first..first + pixels].copy_from_slice(sums);
                    }
                }
                Pass::BackwardData => {
                    patches.clear();
                    patches.resize(depth * pixels, T::default());
                    multiply(weights, dy.transposed(), &mut patches);
                    block.scatter(&patches, x);
                }
                Pass::BackwardFilter => {
                    block.gather(x, &mut patches);
                    multiply(View::column_major(&patches, depth, pixels), dy, w);
                }
            }
        }
    }
}
