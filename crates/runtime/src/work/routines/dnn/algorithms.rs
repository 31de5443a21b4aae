//! A convolution's algorithms: what each accepts, its workspace and its time.
//!
//! What each accepts is from the tables in cuDNN's manual. The workspaces and the times are estimates,
//! from the data that the method must keep and move. All give the results of [`super::patches`].

use warpcamp_diagnostics::{Finding, Kind};

use super::convolution::{Math, Pass, Problem};
use super::tensor::{Format, Tensor};
use crate::figures::{Nanos, micros, transfer};
use crate::session::Setup;
use crate::work::operators::{OperatorWork, Pipe};
use crate::work::routines::{Array, Cost, DataType, Fault, Operands, Product, Routine};

/// The tensor cores load a pixel's channels so many bytes at a time.
const CHANNEL_ALIGNMENT: u64 = 16;
const LARGEST_FFT_SIDE: u64 = 256;
const FFT_TILE_SIDE: u64 = 32;
/// The side of the tile of outputs that Winograd's method computes at once: fused, and not.
const FUSED_WINOGRAD_SIDE: u64 = 2;
const WINOGRAD_SIDE: u64 = 4;
/// A choice that makes a convolution so many times slower is worth advice.
const NOTABLE_SLOWDOWN: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    /// An implicit GEMM that works its addresses out as it goes.
    Implicit,
    /// The same with a table of them. Only this one uses the tensor cores.
    Precomputed,
    /// im2col, and then a GEMM.
    Explicit,
    Fft,
    FftTiling,
    FusedWinograd,
    Winograd,
    /// cuDNN has a name for it, and no kernel.
    Unimplemented,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Algorithm {
    method: Method,
    pub is_deterministic: bool,
}

impl Pass {
    /// In the order of cuDNN's numbers.
    pub fn algorithms(self) -> Vec<Algorithm> {
        use Method::*;
        let (methods, with_atomics): (&[_], &[usize]) = match self {
            Self::Forward => (
                &[
                    Implicit,
                    Precomputed,
                    Explicit,
                    Unimplemented,
                    Fft,
                    FftTiling,
                    FusedWinograd,
                    Winograd,
                ],
                &[],
            ),
            Self::BackwardData => {
                (&[Implicit, Precomputed, Fft, FftTiling, FusedWinograd, Winograd], &[0])
            }
            Self::BackwardFilter => (
                &[Implicit, Precomputed, Fft, Precomputed, Unimplemented, Winograd, FftTiling],
                &[0, 3],
            ),
        };
        let algorithm = |(number, &method)| Algorithm {
            method,
            is_deterministic: !with_atomics.contains(&number),
        };
        methods.iter().enumerate().map(algorithm).collect()
    }
}

/// The kernels that run an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Engine {
    method: Method,
    pub pipe: Pipe,
}

impl Engine {
    fn uses_tensor_cores(self) -> bool {
        matches!(self.pipe, Pipe::Tf32 | Pipe::Half)
    }
}

/// x, w and y after a transform, in which the convolution is a batch of small products.
struct Transformed {
    /// Of one tile, each of which is a member of that batch.
    points: u64,
    /// Of all the images.
    tiles: u64,
    is_complex: bool,
}

impl Problem {
    /// The fastest that the descriptor's math type allows, or why there is none.
    pub fn engine(&self, setup: &Setup, algorithm: Algorithm) -> Result<Engine, &'static str> {
        let method = algorithm.method;
        self.check(method)?;
        let mut pipes = vec![if self.x.ty == DataType::F64 { Pipe::Fp64 } else { Pipe::Fp32 }];
        let math = self.settings.math;
        if method == Method::Precomputed && algorithm.is_deterministic && math != Math::Fma {
            if self.x.ty == DataType::F32 && setup.allows_tf32() {
                pipes.push(Pipe::Tf32);
            }
            let is_narrow = self.x.ty.bytes() == 2 && math != Math::Default;
            if is_narrow || self.x.ty == DataType::F32 && math == Math::AllowConversion {
                pipes.push(Pipe::Half);
            }
        }
        let engines = pipes.into_iter().map(|pipe| Engine { method, pipe });
        Ok(engines.min_by_key(|&engine| self.nanos(setup, engine)).expect("there is a pipe"))
    }

    fn check(&self, method: Method) -> Result<(), &'static str> {
        let require = |condition: bool, why| if condition { Ok(()) } else { Err(why) };
        let slides = &self.settings.slides;
        let taps = self.w.spatial();
        let is_true_half = self.settings.compute_type == DataType::F16;
        require(method != Method::Unimplemented, "cuDNN does not implement this algorithm")?;
        if !self.w.has_format(Format::Nchw) {
            require(self.x.has_format(Format::Nhwc), "NHWC filters need an NHWC input")?;
        }
        if method == Method::Precomputed {
            return Ok(());
        }
        let is_half_winograd = method == Method::Winograd && taps == [3, 3];
        require(!is_true_half || is_half_winograd, "this algorithm cannot compute in FP16")?;
        if method == Method::Implicit {
            return Ok(());
        }
        require(self.filter_format == Format::Nchw, "this algorithm needs NCHW filters")?;
        require(taps.len() == 2, "this algorithm needs two spatial dimensions")?;
        if method == Method::Explicit {
            return Ok(());
        }
        let is_dense = slides.iter().all(|slide| slide.stride == 1 && slide.dilation == 1);
        require(is_dense, "this algorithm needs strides and dilations of 1")?;
        require(self.x.ty != DataType::F64, "this algorithm has no kernel for FP64")?;
        if method == Method::FusedWinograd {
            return require(taps == [3, 3], "this algorithm needs 3 × 3 filters");
        }
        if method == Method::Winograd {
            return require(
                taps == [3, 3] || taps == [5, 5],
                "this algorithm needs 3 × 3 or 5 × 5 filters",
            );
        }
        let is_planar = self.x.has_format(Format::Nchw) && self.y.has_format(Format::Nchw);
        require(is_planar, "this algorithm needs NCHW tensors")?;
        let covers_padding = slides.iter().zip(taps).all(|(slide, &taps)| taps > slide.padding);
        require(covers_padding, "this algorithm needs filters that are larger than the padding")?;
        if method == Method::Fft {
            let fits = self.padded_sides().all(|side| side <= LARGEST_FFT_SIDE);
            return require(fits, "this algorithm needs padded images of at most 256 × 256");
        }
        let is_line = taps.contains(&1);
        require(
            is_line || self.pass != Pass::BackwardFilter,
            "this algorithm needs a filter of one row or column",
        )?;
        let limit = if is_line { LARGEST_FFT_SIDE } else { FFT_TILE_SIDE };
        require(taps.iter().all(|&taps| taps <= limit), "this algorithm needs smaller filters")
    }

    fn padded_sides(&self) -> impl Iterator<Item = u64> {
        let sides = self.x.spatial().iter().zip(&self.settings.slides);
        sides.map(|(side, slide)| side + 2 * slide.padding)
    }

    fn transformed(&self, method: Method) -> Option<Transformed> {
        let taps = self.w.spatial();
        let tile_side = |axis: usize| match method {
            Method::Fft => self.padded_sides().nth(axis).map(u64::next_power_of_two),
            Method::FftTiling => Some(taps[axis].next_power_of_two().max(FFT_TILE_SIDE)),
            Method::FusedWinograd => Some(FUSED_WINOGRAD_SIDE + taps[axis] - 1),
            Method::Winograd => Some(WINOGRAD_SIDE + taps[axis] - 1),
            _ => None,
        };
        let sides = [tile_side(0)?, tile_side(1)?];
        let tiles_along =
            |axis: usize| self.y.spatial()[axis].div_ceil(sides[axis] - taps[axis] + 1);
        let is_complex = matches!(method, Method::Fft | Method::FftTiling);
        Some(Transformed {
            points: sides[0] * if is_complex { sides[1] / 2 + 1 } else { sides[1] },
            tiles: self.x.sizes[0] * tiles_along(0) * tiles_along(1),
            is_complex,
        })
    }

    /// Each tensor that the tensor cores cannot use as it is, with the bytes of the copy that they
    /// can: in NHWC, in their type, and with its channels padded.
    fn copies(&self, engine: Engine) -> Vec<(&Tensor, u64)> {
        let element_bytes = if engine.pipe == Pipe::Half { 2 } else { 4 };
        let copy_bytes = |tensor: &Tensor| {
            let pixel_bytes = (tensor.sizes[1] * element_bytes).next_multiple_of(CHANNEL_ALIGNMENT);
            tensor.sizes[0] * tensor.pixels() * pixel_bytes
        };
        let needs_copy = |(tensor, bytes): &(&Tensor, u64)| {
            engine.uses_tensor_cores()
                && (!tensor.has_format(Format::Nhwc) || *bytes != tensor.bytes())
        };
        let copies = [&self.x, &self.w, &self.y].map(|tensor| (tensor, copy_bytes(tensor)));
        copies.into_iter().filter(needs_copy).collect()
    }

    pub fn workspace_bytes(&self, engine: Engine) -> u64 {
        let channels = self.x.sizes[1];
        let filters = self.w.sizes[0];
        if let Some(Transformed { points, tiles, is_complex }) = self.transformed(engine.method) {
            let weights = filters * self.w.sizes[1];
            // The fused method transforms the images as it loads them.
            let is_fused = engine.method == Method::FusedWinograd;
            let images = if is_fused { 0 } else { tiles * (channels + filters) };
            return points * (weights + images) * if is_complex { 8 } else { 4 };
        }
        match engine.method {
            Method::Precomputed => {
                let table = 4 * self.w.sizes[1] * self.w.pixels();
                table + self.copies(engine).iter().map(|(_, bytes)| bytes).sum::<u64>()
            }
            Method::Explicit => {
                let rows = self.y.sizes[0] * self.y.pixels();
                rows.saturating_mul(channels * self.w.pixels() * self.x.ty.bytes())
            }
            _ => 0,
        }
    }

    /// The matrix product at the heart of the method.
    fn product(&self, setup: &Setup, engine: Engine) -> Product {
        let groups = self.settings.groups;
        let padded = |channels: u64| match engine.pipe {
            Pipe::Half => channels.next_multiple_of(CHANNEL_ALIGNMENT / 2),
            Pipe::Tf32 => channels.next_multiple_of(CHANNEL_ALIGNMENT / 4),
            Pipe::Fp32 | Pipe::Fp64 => channels,
        };
        let channels = padded(self.w.sizes[1]);
        let filters = padded(self.w.sizes[0] / groups);
        let mut rows = self.y.sizes[0] * self.y.pixels();
        let mut depth = channels * self.w.pixels();
        let mut batch = groups;
        if let Some(Transformed { points, tiles, is_complex }) = self.transformed(engine.method) {
            rows = tiles;
            depth = channels;
            // A complex product is four real ones.
            batch *= points * if is_complex { 4 } else { 1 };
        }
        let [m, n, k] = match self.pass {
            Pass::Forward => [rows, filters, depth],
            Pass::BackwardData => [rows, depth, filters],
            Pass::BackwardFilter => [depth, filters, rows],
        };
        let shares = &setup.figures.convolution_shares;
        let speedup = match engine.method {
            Method::Implicit => shares.implicit,
            Method::Precomputed => shares.precomputed,
            Method::FusedWinograd => shares.fused_winograd,
            _ => 1.0,
        };
        Product { m, n, k, batch, pipe: engine.pipe, speedup, alignment: CHANNEL_ALIGNMENT }
    }

    /// `bytes` are those of the tensors that it reads and writes.
    fn cost(&self, setup: &Setup, engine: Engine, bytes: u64) -> Cost {
        let product = self.product(setup, engine);
        // The other kernels of the method: how many, and the bytes that they move in all.
        let workspace = self.workspace_bytes(engine);
        let (kernels, moved, product_bytes) = match engine.method {
            Method::Precomputed => {
                let copies = self.copies(engine);
                let moved = copies.iter().map(|(tensor, copy)| tensor.bytes() + copy).sum();
                (copies.len() as u64, moved, bytes)
            }
            Method::Explicit => {
                let rest = bytes.saturating_sub(self.x.bytes());
                (1, workspace.saturating_add(self.x.bytes()), workspace.saturating_add(rest))
            }
            Method::FusedWinograd => (1, self.w.bytes() + workspace, bytes),
            Method::Fft | Method::FftTiling | Method::Winograd => (3, bytes + workspace, workspace),
            Method::Implicit | Method::Unimplemented => (0, 0, bytes),
        };
        // With one channel in a group there is no product to tile, and cuDNN has direct kernels.
        let cost = if self.settings.groups > 1 && self.w.sizes[1] == 1 {
            let Product { m, n, k, batch, speedup, pipe, .. } = product;
            let operations = (2.0 * (m * n) as f64 * (k * batch) as f64 / speedup) as u64;
            Cost::roofline(&setup.gpu, OperatorWork { bytes: product_bytes, operations, pipe })
        } else {
            Cost::of_product(setup, &product, product_bytes)
        };
        let nanos = cost.nanos + transfer(moved, setup.gpu.copy_gbs).min(1 << 55);
        Cost { nanos, ..cost }.with_more_kernels(setup, kernels)
    }

    fn bytes(&self) -> u64 {
        self.x.bytes() + self.w.bytes() + self.y.bytes()
    }

    /// With its first launch.
    pub fn nanos(&self, setup: &Setup, engine: Engine) -> Nanos {
        micros(setup.gpu.launch_us) + self.cost(setup, engine, self.bytes()).nanos
    }

    pub(super) fn cost_with_advice(&self, setup: &Setup, engine: Engine, bytes: u64) -> Cost {
        Cost { advice: self.advice(setup, engine), ..self.cost(setup, engine, bytes) }
    }

    /// The fastest algorithm's number and time.
    fn fastest(&self, setup: &Setup) -> Option<(usize, Nanos)> {
        let algorithms = self.pass.algorithms().into_iter().enumerate();
        let timed = algorithms.filter_map(|(number, algorithm)| {
            Some((number, self.nanos(setup, self.engine(setup, algorithm).ok()?)))
        });
        timed.min_by_key(|&(_, nanos)| nanos)
    }

    fn in_nhwc(&self) -> Self {
        let convert = |it: &Tensor| Tensor::packed(it.ty, Format::Nhwc, it.sizes.clone());
        Self {
            x: convert(&self.x),
            w: convert(&self.w),
            y: convert(&self.y),
            filter_format: Format::Nhwc,
            ..self.clone()
        }
    }

    fn advice(&self, setup: &Setup, engine: Engine) -> Option<Finding> {
        let gain = |nanos: Nanos| self.nanos(setup, engine) as f64 / nanos as f64;
        let advise = |change: String, gain: f64, help: &str, page: &str| {
            let message = format!("{change} would be an estimated {gain:.1} times faster");
            let advice = Finding::advice(Kind::Limiter, message).help(help);
            Some(Finding { book: Some(format!("libraries/{page}.html")), ..advice })
        };
        let (number, nanos) = self.fastest(setup)?;
        if gain(nanos) >= NOTABLE_SLOWDOWN {
            let help =
                "have cuDNN rank its algorithms, and give the first the workspace that it asks for";
            return advise(format!("algorithm {number}"), gain(nanos), help, "autotuning");
        }
        let (_, nanos) = self.in_nhwc().fastest(setup)?;
        if gain(nanos) >= NOTABLE_SLOWDOWN {
            let help = "the tensor cores need NHWC, so cuDNN transposes other tensors at each call";
            return advise("NHWC".into(), gain(nanos), help, "layouts");
        }
        None
    }
}

/// A search, which runs each algorithm to time it.
#[derive(PartialEq)]
pub struct Trials {
    pub nanos: Nanos,
    /// Where it is given the program's own buffers: its result, which it leaves as garbage.
    pub output: Option<Array>,
    /// The address and the bytes that it uses.
    pub workspace: (u64, u64),
}

impl Routine for Trials {
    const HELP: &'static str = super::HELP;

    fn run(&self, operands: &mut Operands, _: &Setup) -> Result<Cost, Fault> {
        if let Some(output) = &self.output {
            operands.spoil(output)?;
        }
        operands.workspace("the workspace", self.workspace.0, self.workspace.1)?;
        Ok(Cost { nanos: self.nanos, share: 1.0, advice: None })
    }
}
