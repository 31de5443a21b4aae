//! The luma of an RGBA image whose rows are padded.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Param, Problem, Random, Signature, Work,
};

use crate::UNIT_ROUNDOFF;

pub static PROBLEM: &dyn Problem = &Grayscale;

/// Of red, green and blue, as in ITU-R BT.601.
const WEIGHTS: [f64; 3] = [0.299, 0.587, 0.114];
/// `[width, height, pitch]`
const SMALL_SIZES: [[usize; 3]; 7] = [
    [1, 1, 1],
    [3, 2, 4],
    [32, 32, 32],
    [33, 65, 64],
    [257, 9, 259],
    [2, 1031, 8],
    [1030, 3, 1056],
];

struct Grayscale;

struct Image {
    size: [usize; 3],
    /// Four for each pixel.
    bytes: Random<u8>,
}

fn case(size @ [_, height, pitch]: [usize; 3], seed: u64) -> Box<dyn Case> {
    let byte = |_, value: f32| (128.0 * (value + 1.0)) as u8;
    Box::new(Image { size, bytes: Random::shaped("rgba", 4 * pitch * height, seed, byte) })
}

impl Problem for Grayscale {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "width"),
            Param::new("int", "height"),
            Param::new("int", "pitch"),
            Param::new("const uchar4*", "rgba"),
            Param::new("float*", "gray"),
        ];
        &[Signature { name: "grayscale", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let [width, height, padding] = [300, 100, 20].map(|limit| random.usize(2..limit));
        let unforeseen = [width, height, width + padding];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [[1920, 1080, 2048], [3840, 2160, 4096]].map(|size| case(size, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["width", "height", "pitch"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let size @ [width, _, pitch] = [values[0], values[1], values[2]];
        if pitch < width {
            return Err("`pitch` must be at least `width`".into());
        }
        Ok(case(size, seed))
    }
}

impl Case for Image {
    fn size(&self) -> String {
        let [width, height, pitch] = self.size;
        format!("width = {width}, height = {height}, pitch = {pitch}")
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.into()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.bytes.input(), HostBuffer::output("gray", self.size[0] * self.size[1])]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let [width, height, pitch] = self.size;
        Some(vec![height, if buffer == 0 { pitch } else { width }])
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let sizes = self.size.map(|size| Arg::Int(size as i32));
        sizes.into_iter().chain([0, 1].map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let pixels = (self.size[0] * self.size[1]) as f64;
        Work::fp32(8.0 * pixels, 5.0 * pixels)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let [width, _, pitch] = self.size;
        let bytes = self.bytes.values();
        let luma = |&index: &usize| {
            let pixel = &bytes[4 * (index / width * pitch + index % width)..];
            let terms = WEIGHTS.iter().zip(pixel).map(|(weight, &byte)| weight * f64::from(byte));
            let value = terms.sum::<f64>() / 255.0;
            // No term is negative, and none is rounded more than eight times in any formula.
            Expected { value, tolerance: 16.0 * UNIT_ROUNDOFF * value }
        };
        indices.iter().map(luma).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::values;

    /// The figures are from `cv2.cvtColor(rgba[:, :2] / 255, cv2.COLOR_RGBA2GRAY)`, in OpenCV 5.1.
    #[test]
    fn the_reference_is_opencvs_grey_and_skips_the_padding() {
        let bytes = Random::shaped("", 24, 0, |index, _| (index * 37) as u8);
        let ours = values(&Image { size: [2, 2, 3], bytes }, 0..4);
        let known = [0.1182549, 0.6986471, 0.7410627, 0.4319804];
        assert!(ours.iter().zip(known).all(|(a, b)| (a - b).abs() < 2e-7), "{ours:?}");
    }
}
