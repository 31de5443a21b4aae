//! What calls cost, from `figures.toml`, and the GPU's links, from the catalogue.

use serde::Deserialize;
use toml::Table;
use warpcamp_model::Gpu;

/// Time on the virtual clock. Whole numbers keep it the same on every machine.
pub type Nanos = u64;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figures {
    /// The host's time in a call that only records or asks something.
    pub call_us: f64,
    /// The host's time to queue one of these.
    pub submit_copy_us: f64,
    pub submit_kernel_us: f64,
    pub submit_graph_us: f64,
    /// The same for an operator of PyTorch's, with the time of Python and of the dispatcher.
    pub submit_operator_us: f64,
    /// What a kernel in a graph takes to start, in place of the catalogue's `launch_us`.
    pub graph_node_us: f64,
    pub instantiate_node_us: f64,
    /// From the end of some work until a host that waits for it goes on.
    pub wake_us: f64,
    /// To allocate or free device memory.
    pub allocate_us: f64,
    /// To pin host memory: a fixed part, and a rate.
    pub pin_us: f64,
    pub pin_gbs: f64,

    pub copy_latency_us: f64,
    pub pinned_gbs: f64,
    pub pageable_gbs: f64,
    /// Managed memory that a kernel brings over by faulting on it.
    pub migrate_gbs: f64,
    /// One way, between two GPUs with peer access.
    pub peer_gbs: f64,
    pub collective_latency_us: f64,
    /// NCCL's bus bandwidth.
    pub collective_gbs: f64,
    pub memory_bus_bits: u32,

    /// The host's time to make a math library's handle.
    pub create_handle_us: f64,
    /// Those that a library's products choose among. The first has the catalogue's rates.
    pub tiles: Vec<Tile>,
    /// From the least aligned on.
    pub misaligned: Vec<Misaligned>,
    pub convolution_shares: ConvolutionShares,
    /// The host's time to make a plan of cuFFT's, without allocating its work area.
    pub plan_fft_us: f64,
    /// The rate of an FFT's arithmetic, as a share of a large product's.
    pub fft_rate_share: f64,
    /// A sparse product's time over its floor, and what each of two things multiplies that by.
    pub sparse_slowdown: f64,
    pub sparse_transposed_slowdown: f64,
    pub sparse_column_major_slowdown: f64,
}

/// The rates of cuDNN's algorithms, as shares of a plain product's.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConvolutionShares {
    pub implicit: f64,
    pub precomputed: f64,
    pub fused_winograd: f64,
}

/// The outputs that one block of a product computes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tile {
    pub rows: u32,
    pub columns: u32,
    /// As a share of the first tile's rate, off the tensor cores and on them.
    pub speed: f64,
    pub tensor_speed: f64,
}

/// What the tensor cores lose on matrices that are aligned to only so many bytes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Misaligned {
    pub bytes: u64,
    pub slowdown: f64,
}

#[derive(Deserialize)]
struct File {
    entry: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "source")]
    _source: String,
    #[serde(flatten)]
    values: Table,
}

impl Figures {
    pub fn of(gpu: &Gpu) -> Self {
        let file: File = toml::from_str(include_str!("../figures.toml")).expect("it is valid");
        let mut values = Table::try_from(gpu.links).expect("the links are a table");
        values.extend(file.entry.into_iter().flat_map(|entry| entry.values));
        values.try_into().expect("the two have every figure")
    }
}

pub fn micros(count: f64) -> Nanos {
    (1e3 * count).round() as Nanos
}

/// The time that these bytes take at this many GB/s.
pub fn transfer(bytes: u64, gbs: f64) -> Nanos {
    (bytes as f64 / gbs).round() as Nanos
}
