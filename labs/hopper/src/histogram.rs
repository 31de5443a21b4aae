//! How often each token of a large vocabulary occurs.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Param, Problem, Random, Signature, Work,
};

pub static PROBLEM: &dyn Problem = &Histogram;

const LLAMA_3_VOCABULARY: usize = 128_256;
const LARGEST_VOCABULARY: usize = 131_072;
/// A prime, which scatters the common tokens over the vocabulary.
const SCATTER: usize = 7919;

struct Histogram;

struct Text {
    n: usize,
    vocabulary: usize,
    tokens: Random<i32>,
}

/// By Zipf's law, a token's frequency is inversely proportional to its rank. The last token of the
/// vocabulary is the commonest.
fn case([n, vocabulary]: [usize; 2], seed: u64) -> Box<dyn Case> {
    let token = move |_, value: f32| {
        let rank = (vocabulary as f32 + 1.0).powf(f32::midpoint(value, 1.0)) as usize - 1;
        (vocabulary - 1 - rank * SCATTER % vocabulary) as i32
    };
    Box::new(Text { n, vocabulary, tokens: Random::shaped("tokens", n, seed, token) })
}

impl Problem for Histogram {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "n"),
            Param::new("int", "vocabulary"),
            Param::new("const int*", "tokens"),
            Param::new("unsigned*", "counts"),
        ];
        &[Signature { name: "count_tokens", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..20_000), random.usize(2..50_000)];
        // The last overflows a counter of 16 bits.
        let sizes =
            [[1, 1], [7, 5], [4099, 1031], unforeseen, [40_001, LARGEST_VOCABULARY], [150_001, 2]];
        sizes.map(|size| case(size, seed)).into()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        vec![case([4_000_000, LLAMA_3_VOCABULARY], seed)]
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("n"), Dimension::new("vocabulary").within(1..=LARGEST_VOCABULARY)]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1]], seed))
    }

    fn needs_solve(&self) -> bool {
        true
    }

    /// Its time is that of atomics, however it is solved.
    fn is_irregular(&self) -> bool {
        true
    }
}

impl Case for Text {
    fn size(&self) -> String {
        format!("n = {}, vocabulary = {}", self.n, self.vocabulary)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.n, self.vocabulary]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.tokens.input(), HostBuffer::total("counts", self.vocabulary)]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        warpcamp_lab_llm::data::args(&self.size_values(), &[], 2)
    }

    fn work(&self) -> Work {
        Work::fp32(4.0 * (self.n + self.vocabulary) as f64, 0.0)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let mut counts = vec![0u32; self.vocabulary];
        self.tokens.values().iter().for_each(|&token| counts[token as usize] += 1);
        let count = |&token: &usize| Expected { value: counts[token].into(), tolerance: 0.0 };
        indices.iter().map(count).collect()
    }

    fn is_integer(&self, _: usize) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_token_is_about_six_tenths_as_common_as_the_first() {
        let case = case([100_000, 1000], 1);
        let counts = case.expected(1, &Vec::from_iter(0..1000));
        assert_eq!(counts.iter().map(|count| count.value).sum::<f64>(), 100_000.0);
        // The shares are ln 2 and ln 1.5, over ln 1001.
        assert!((counts[999].value - 10_033.0).abs() < 400.0);
        assert!((counts[80].value - 5869.0).abs() < 400.0);
    }
}
