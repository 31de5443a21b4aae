//! Seeded inputs.

use warpcamp_exercise::{Floats, Random};

/// From `-scale` to `scale`.
pub fn floats(name: &'static str, count: usize, seed: u64, scale: f32) -> Vec<f32> {
    Floats::shaped(name, count, seed, move |_, value| scale * value).values().into()
}

/// From 0 to `end`, which is left out.
pub fn integers(name: &'static str, count: usize, seed: u64, end: u32) -> Vec<u32> {
    let shape = move |_, value: f32| ((value.abs() * end as f32) as u32).min(end - 1);
    Random::shaped(name, count, seed, shape).values().into()
}
