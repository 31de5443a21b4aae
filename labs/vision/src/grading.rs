//! Makes a [`Graded`] stage into a [`Problem`], and pictures what a kernel gets wrong.

use std::marker::PhantomData;
use std::ops::{Deref, RangeInclusive};
use std::sync::LazyLock;

use bytemuck::Pod;
use fastrand::Rng;
use warpcamp_exercise::{
    Arg, Attachment, Case, Dimension, HostBuffer, Mismatch, Output, Problem, Role, Signature, Work,
    WrongElements,
};
use warpcamp_vision::canvas::{Canvas, Colour};
use warpcamp_vision::reference::matching::Point;
use warpcamp_vision::reference::scale_space::Octave;
use warpcamp_vision::stages::{Stage, values};
use warpcamp_vision::{Grid, Image};

const RED: Colour = [255, 40, 40];
const PICTURE_SIDES: [usize; 2] = [512, 2048];
/// So few wrong pixels are easy to miss, so each is ringed.
const MAX_RINGS: usize = 2000;
/// The place of a fault that has none on the backdrop.
pub const NOWHERE: Point = [f32::NAN; 2];

/// A stage, with the cases that check its kernels.
pub trait Graded: Stage + Sized + Send + Sync + 'static {
    /// See [`Problem::is_irregular`].
    const IS_IRREGULAR: bool = false;

    /// See [`Problem::dimensions`].
    const DIMENSIONS: &[(&str, RangeInclusive<usize>)];
    /// A value for each of those.
    const TIMED_SIZE: &[usize];

    fn small_cases(random: &mut Rng) -> Vec<Self>;

    /// See [`Problem::case_with`].
    fn case_with(values: &[usize], random: &mut Rng) -> Result<Self, String>;

    fn timed_case(random: &mut Rng) -> Self {
        Self::case_with(Self::TIMED_SIZE, random).expect("the timed size is allowed")
    }

    /// See [`Problem::crowded_cases`].
    fn crowded_case(random: &mut Rng) -> Self {
        Self::timed_case(random)
    }

    /// See [`Case::size_values`].
    fn size_values(&self) -> Vec<usize>;

    /// See [`Case::extents`].
    fn extents(&self, buffer: usize) -> Option<Vec<usize>>;

    /// See [`Case::reference`].
    fn right_output(&self, buffer: usize) -> Vec<u8>;

    fn work(&self) -> Work;

    /// Notes what is wrong with the words that were written.
    fn judge(&self, outputs: &[Output], faults: &mut Faults);

    /// The name of an output's word, and where it belongs on the backdrop.
    fn locate(&self, buffer: usize, word: usize) -> (Element, Point);

    /// The image on which the faults are drawn.
    fn backdrop(&self) -> Image;
}

pub struct AsProblem<S>(PhantomData<fn() -> S>);

impl<S> AsProblem<S> {
    pub const NEW: Self = Self(PhantomData);
}

/// Holds a pointer to a stage, so that a large one can be made on first use.
struct AsCase<D>(D);

/// Such as `out[2][3]`.
pub struct Element {
    array: &'static str,
    indices: [Option<usize>; 4],
}

impl Element {
    pub fn new<const N: usize>(array: &'static str, indices: [usize; N]) -> Self {
        Self { array, indices: std::array::from_fn(|at| indices.get(at).copied()) }
    }

    pub fn of_pixel(array: &'static str, width: usize, at: usize) -> (Self, Point) {
        let x = at % width;
        let y = at / width;
        (Self::new(array, [y, x]), [x as f32, y as f32])
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str(self.array)?;
        self.indices.iter().flatten().try_for_each(|index| write!(to, "[{index}]"))
    }
}

/// What a kernel got wrong.
#[derive(Default)]
pub struct Faults {
    first: Option<String>,
    places: Vec<Point>,
    /// Each a buffer and one of its words.
    words: Vec<(usize, usize)>,
}

impl Faults {
    pub fn note(&mut self, place: Point, describe: impl FnOnce() -> String) {
        self.first.get_or_insert_with(describe);
        self.places.push(place);
    }

    /// For a word of an output. `is` tells its value and the right one.
    pub fn word(
        &mut self,
        stage: &impl Graded,
        buffer: usize,
        word: usize,
        is: impl FnOnce() -> String,
    ) {
        self.part_of_word(stage.locate(buffer, word), buffer, word, is);
    }

    /// The same for an element that is smaller than its word.
    pub fn part_of_word(
        &mut self,
        (element, place): (Element, Point),
        buffer: usize,
        word: usize,
        is: impl FnOnce() -> String,
    ) {
        self.note(place, || format!("{element} is {}", is()));
        self.words.push((buffer, word));
    }
}

impl<S: Graded> Problem for AsProblem<S> {
    fn kernels(&self) -> &'static [Signature] {
        S::KERNELS
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let cases = S::small_cases(&mut Rng::with_seed(seed)).into_iter();
        cases.map(|stage| Box::new(AsCase(Box::new(stage))) as _).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        vec![Box::new(AsCase(LazyLock::new(move || S::timed_case(&mut Rng::with_seed(seed)))))]
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        vec![Box::new(AsCase(LazyLock::new(move || S::crowded_case(&mut Rng::with_seed(seed)))))]
    }

    fn timed_size(&self) -> Option<String> {
        let pairs = S::DIMENSIONS.iter().zip(S::TIMED_SIZE);
        Some(
            pairs
                .map(|((name, _), value)| format!("{name} = {value}"))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }

    fn dimensions(&self) -> Vec<Dimension> {
        S::DIMENSIONS
            .iter()
            .map(|(name, range)| Dimension::new(name).within(range.clone()))
            .collect()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let random = &mut Rng::with_seed(seed);
        let stage = match values == S::TIMED_SIZE {
            true => S::timed_case(random),
            false => S::case_with(values, random)?,
        };
        Ok(Box::new(AsCase(Box::new(stage))))
    }

    fn is_irregular(&self) -> bool {
        S::IS_IRREGULAR
    }
}

impl<S: Graded, D: Deref<Target = S> + Sync> Case for AsCase<D> {
    fn size(&self) -> String {
        self.0.size()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        self.0.buffers()
    }

    fn size_values(&self) -> Vec<usize> {
        self.0.size_values()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        self.0.extents(buffer)
    }

    fn reference(&self, buffer: usize) -> Option<Vec<u8>> {
        Some(self.0.right_output(buffer))
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        self.0.args(kernel)
    }

    fn work(&self) -> Work {
        self.0.work()
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        let mut faults = Faults::default();
        self.0.judge(outputs, &mut faults);
        let Some(mut message) = faults.first else {
            let verified = |output: &Output| match output.role {
                Role::List => output.words.len(),
                _ => output.written().count(),
            };
            return Ok(outputs.iter().map(verified).sum::<usize>() as u64);
        };
        if faults.places.len() > 1 {
            message += &format!("; {} more differ", faults.places.len() - 1);
        }
        let mut wrong = None;
        for (buffer, word) in faults.words {
            // A list's entries have no places of their own.
            let is_its = |output: &&Output| output.buffer == buffer && output.role == Role::Output;
            outputs
                .iter()
                .filter(is_its)
                .for_each(|output| WrongElements::note(&mut wrong, output, word));
        }
        Err(Mismatch {
            message,
            help: None,
            picture: Some(picture(&*self.0, &faults.places)),
            wrong,
        })
    }

    fn picture(&self, buffer: usize, words: &mut dyn Iterator<Item = usize>) -> Option<Attachment> {
        let mut places: Vec<_> = words.map(|word| self.0.locate(buffer, word).1).collect();
        places.dedup();
        Some(picture(&*self.0, &places))
    }

    fn element(&self, buffer: usize, index: usize) -> String {
        self.0.locate(buffer, index).0.to_string()
    }
}

fn picture<S: Graded>(stage: &S, places: &[Point]) -> Attachment {
    let backdrop = stage.backdrop();
    let longer = backdrop.width.max(backdrop.height);
    let side = longer.clamp(PICTURE_SIDES[0], PICTURE_SIDES[1]);
    let mut canvas = Canvas::new(&[&backdrop], side);
    for &place in places {
        canvas.pixel(place, RED);
        if places.len() <= MAX_RINGS {
            canvas.circle(place, 7.0 * longer as f32 / side as f32, RED);
        }
    }
    Attachment { file_name: format!("{}-differences.png", S::NAME), bytes: canvas.png() }
}

/// The values that were written whole, with their indices. A sampled launch writes only some.
pub fn written<T: Pod>(output: &Output) -> impl Iterator<Item = (usize, T)> {
    let words = size_of::<T>() / 4;
    let all = values::<T>(output);
    let firsts = output.written().filter(move |word| word % words == 0);
    firsts
        .filter(move |first| (first + 1..first + words).all(|word| output.is_written(word)))
        .map(move |first| (first / words, all[first / words]))
}

/// Never true of NaN.
pub fn is_near(actual: f32, expected: impl Into<f64>, tolerance: f64) -> bool {
    (f64::from(actual) - expected.into()).abs() <= tolerance
}

/// Of the buffer that holds its layers.
pub fn extents_of(Octave { width, height, words }: &Octave) -> Vec<usize> {
    vec![words.len() / (width * height), *height, *width]
}

pub fn first_layer(octave: &Octave) -> Image {
    Grid { width: octave.width, height: octave.height, values: octave.layer(0).to_vec() }
}

pub fn bytes_of<T: Pod>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).into()
}

/// For a stage whose reference compares each of `n` features with each of `m`.
pub fn require_few_pairs(n: usize, m: usize) -> Result<(), String> {
    const MAX_PAIRS: usize = 1 << 27;
    if n * m <= MAX_PAIRS { Ok(()) } else { Err(format!("n × m may be {MAX_PAIRS} at most")) }
}
