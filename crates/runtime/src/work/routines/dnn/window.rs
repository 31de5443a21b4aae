//! The window that a convolution or a pooling slides over its input.

/// Along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    pub padding: u64,
    pub stride: u64,
    pub dilation: u64,
}

impl Slide {
    /// How many places a window of `taps` has in an input of this `length`, if it fits at all.
    pub fn places(self, length: u64, taps: u64) -> Option<u64> {
        let reach = (taps - 1) * self.dilation + 1;
        Some((length + 2 * self.padding).checked_sub(reach)? / self.stride + 1)
    }
}

/// Each of these has one entry for each spatial axis.
pub struct Window<'a> {
    pub input: &'a [u64],
    pub output: &'a [u64],
    pub taps: &'a [u64],
    pub slides: &'a [Slide],
}

impl Window<'_> {
    /// The input's pixel under each tap, for this pixel of the output. `None` is padding.
    pub fn sources(&self, pixel: usize) -> Vec<Option<usize>> {
        let mut sources = vec![Some(0)];
        for (axis, slide) in self.slides.iter().enumerate() {
            let inner: u64 = self.output[axis + 1..].iter().product();
            let start = pixel as u64 / inner % self.output[axis] * slide.stride;
            let length = self.input[axis];
            let source = |outer: Option<usize>, tap: u64| {
                let at = (start + tap * slide.dilation).checked_sub(slide.padding)?;
                Some(outer.filter(|_| at < length)? * length as usize + at as usize)
            };
            let taps = |outer| (0..self.taps[axis]).map(move |tap| source(outer, tap));
            sources = sources.into_iter().flat_map(taps).collect();
        }
        sources
    }
}
