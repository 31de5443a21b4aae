//! Estimates of a library's time. docs/libraries.md has the method.

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_model::Gpu;

use crate::figures::{Nanos, Tile, micros, transfer};
use crate::session::Setup;
use crate::work::operators::{OperatorWork, Pipe};

/// The side of the square product on which the catalogue's rates were measured.
const MEASURED_SIDE: u64 = 4096;
/// The widest load, in bytes.
const FULL_ALIGNMENT: u64 = 16;
/// No part of a sum is made shorter than this.
const LEAST_SPLIT_DEPTH: u64 = 64;
/// A kernel's main loop takes this many terms at a time.
const STEP_DEPTH: u64 = 8;
/// Misalignment that makes a product so many times slower is worth advice.
const NOTABLE_SLOWDOWN: f64 = 1.2;
/// A bandwidth-bound kernel gives one SM about this much at a time.
const BYTES_FOR_EACH_SM: u64 = 16 << 10;

#[derive(Clone)]
pub struct Cost {
    /// Without its first launch.
    pub nanos: Nanos,
    /// Of the GPU, which work in other streams cannot have meanwhile.
    pub share: f64,
    /// The routine's name is put before its message.
    pub advice: Option<Finding>,
}

/// A batch of products of an `m` × `k` and a `k` × `n` matrix.
#[derive(Clone, Copy)]
pub struct Product {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub batch: u64,
    pub pipe: Pipe,
    /// Over the pipe's usual rate, as for sums in FP16 or products of bytes.
    pub speedup: f64,
    /// The largest power of two that divides the addresses and lengths of its rows, in bytes.
    pub alignment: u64,
}

impl Cost {
    /// The larger of the times for its bytes and for its operations.
    pub fn roofline(gpu: &Gpu, work: OperatorWork) -> Self {
        let share = work.bytes.div_ceil(BYTES_FOR_EACH_SM) as f64 / f64::from(gpu.sms);
        Self { nanos: work.nanos(gpu), share: share.min(1.0), advice: None }
    }

    /// With further kernels, each of which waits for the last.
    pub fn with_more_kernels(self, setup: &Setup, count: u64) -> Self {
        Self { nanos: self.nanos + count * micros(setup.figures.graph_node_us), ..self }
    }

    /// How many times as long as `other` it takes, each with its launch.
    pub fn slowdown(&self, other: &Self, gpu: &Gpu) -> f64 {
        let launch = micros(gpu.launch_us);
        (launch + self.nanos) as f64 / (launch + other.nanos) as f64
    }

    /// `bytes` are those that it reads and writes.
    pub fn of_product(setup: &Setup, product: &Product, bytes: u64) -> Self {
        let cost = product.fastest(setup, bytes);
        let aligned = Product { alignment: FULL_ALIGNMENT, ..*product }.fastest(setup, bytes);
        let launch = micros(setup.gpu.launch_us);
        let slowdown = cost.slowdown(&aligned, &setup.gpu);
        if slowdown < NOTABLE_SLOWDOWN || cost.nanos < aligned.nanos + launch {
            return cost;
        }
        let message = format!(
            "its matrices are aligned to only {} bytes, which makes it an estimated {slowdown:.1} \
             times slower",
            product.alignment
        );
        let advice = Finding::advice(Kind::Limiter, message)
            .help("pad the sizes, leading dimensions and strides to multiples of 16 bytes");
        let book = Some("libraries/shapes.html".into());
        Self { advice: Some(Finding { book, ..advice }), ..cost }
    }
}

impl Product {
    /// The library picks a size of tile, and whether to cut each sum into parts for the idle SMs.
    fn fastest(&self, setup: &Setup, bytes: u64) -> Cost {
        let costs = setup.figures.tiles.iter().flat_map(|tile| {
            let room = f64::from(setup.gpu.sms) / (tile.count(self.m, self.n) * self.batch as f64);
            let parts = (room as u64).min(self.k / LEAST_SPLIT_DEPTH).max(1);
            [1, parts].map(|parts| self.tiled(setup, tile, parts, bytes))
        });
        costs.min_by_key(|cost| cost.nanos).expect("there is a tile")
    }

    fn tiled(&self, setup: &Setup, tile: &Tile, parts: u64, bytes: u64) -> Cost {
        let Setup { gpu, figures, .. } = setup;
        let sms = f64::from(gpu.sms);
        // The catalogue's rate has the tail wave of its own product in it.
        let largest = &figures.tiles[0];
        let measured_waves = largest.count(MEASURED_SIDE, MEASURED_SIDE) / sms;
        let full_rate = self.rate(setup) * measured_waves.ceil() / measured_waves;

        let blocks = tile.count(self.m, self.n) * self.batch as f64 * parts as f64;
        let depth = self.k.div_ceil(parts).next_multiple_of(STEP_DEPTH);
        let wave_operations = sms * 2.0 * f64::from(tile.rows * tile.columns) * depth as f64;
        let is_on_tensor_cores = matches!(self.pipe, Pipe::Half | Pipe::Tf32);
        let speed = if is_on_tensor_cores { tile.tensor_speed } else { tile.speed };
        let in_waves = (blocks / sms).ceil() * wave_operations / (full_rate * speed);
        let outputs = self.m as f64 * self.n as f64 * self.batch as f64;
        let at_peak = 2.0 * outputs * self.k as f64 / (self.speedup * self.pipe.peak(gpu));
        let moving = transfer(bytes, gpu.copy_gbs) as f64;
        let mut nanos = in_waves.max(at_peak).max(moving);
        if parts > 1 {
            // A second kernel adds the parts up, which go through the L2 in FP32.
            let l2_gbs = sms * gpu.l2_bytes_per_cycle * gpu.cycles_per_second() / 1e9;
            nanos += 2.0 * 4.0 * outputs * parts as f64 / l2_gbs;
            nanos += micros(figures.graph_node_us) as f64;
        }
        let share = (blocks / sms).max(moving / nanos.max(1.0)).min(1.0);
        Cost { nanos: (nanos.round() as Nanos).min(1 << 55), share, advice: None }
    }

    /// In operations a nanosecond.
    fn rate(&self, Setup { gpu, figures, .. }: &Setup) -> f64 {
        let rate = self.speedup * self.pipe.rate(gpu);
        let slowdown = figures.misaligned.iter().find(|it| self.alignment <= it.bytes);
        match (self.pipe, slowdown) {
            (Pipe::Half | Pipe::Tf32, Some(it)) => (rate / it.slowdown).max(Pipe::Fp32.rate(gpu)),
            _ => rate,
        }
    }
}

impl Tile {
    fn count(&self, m: u64, n: u64) -> f64 {
        m.div_ceil(self.rows.into()) as f64 * n.div_ceil(self.columns.into()) as f64
    }
}
