//! The kernels that the benchmarks run, and running one on the emulator.

use std::sync::{Arc, LazyLock};

use warpcamp_emulator::{
    Budget, Buffer, Detail, DevicePtr, Ending, Instance, Kernel, Launch, Memory, Module, Options,
    Run,
};
use warpcamp_model::Shape;
use warpcamp_toolchain::{Bundle, Source, Store, Toolchain};

pub const SOURCE: &str = include_str!("kernels.cu");
pub const KERNELS: [&str; 4] = ["tiled_matmul", "stencil", "scan", "divergent"];

static MODULE: LazyLock<Module> = LazyLock::new(|| {
    let toolchain = Toolchain::acquire(&Store::locate().unwrap(), Bundle::Nvrtc).unwrap();
    let source = Source::new("kernels.cu", [SOURCE, include_str!("cuda_only.cu")].concat());
    let compilation = toolchain.compile(&source, 80).unwrap();
    let binary = compilation.binary.unwrap_or_else(|| panic!("{:?}", compilation.diagnostics));
    Module::parse(&binary.ptx, |_| None).unwrap()
});

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// As `warpcamp run --profile` has it: with the counters, and noting which bytes are touched.
    Profiling,
    /// With those too.
    Sanitizing,
}

/// For squares of side `n`.
pub fn shape(kernel: &str, n: u32) -> Shape {
    let square = |side: u32, block: u32| Shape {
        grid: [n / side, n / side, 1],
        block: [block, block, 1],
        shared_bytes: 0,
        cluster: None,
    };
    match kernel {
        "tiled_matmul" | "stencil" => square(16, 16),
        "register_matmul" => square(128, 16),
        "wmma_gemm" | "mma_gemm" => Shape { block: [128, 1, 1], ..square(64, 1) },
        _ => Shape::linear(n * n / 256, 256),
    }
}

/// What each of the three arrays starts with.
pub fn data(n: u32) -> Vec<f32> {
    (0..n * n).map(|index| (index % 97) as f32 / 97.0).collect()
}

pub struct Workload {
    kernel: Kernel,
    memory: Memory,
    instance: Instance,
    launch: Launch,
    output: DevicePtr,
}

impl Workload {
    pub fn new(name: &str, n: u32) -> Self {
        let kernel = MODULE.kernel(name).unwrap();
        let mut memory = Memory::default();
        let instance = MODULE.instantiate(&mut memory);
        let words = Arc::new(data(n).into_iter().map(f32::to_bits).collect::<Vec<_>>());
        let pointers =
            ["a", "b", "c"].map(|name| memory.allocate(Buffer::new(name, words.clone())));
        let [a, b, c] = pointers.map(|pointer| pointer.0.to_le_bytes());
        let params = kernel.pack_params(&[&n.to_le_bytes()[..], &a, &b, &c]).unwrap();
        let launch = Launch { shape: shape(name, n), params, cooperative: false };

        Self { kernel, memory, instance, launch, output: pointers[2] }
    }

    pub fn run(&mut self, mode: Mode) -> Run {
        let options = Options {
            counts: true,
            touches: Some(Detail::Bytes),
            sanitize: matches!(mode, Mode::Sanitizing),
            budget: Budget { per_block: u64::MAX / 2, total: u64::MAX / 2 },
            ..Options::default()
        };
        let Self { kernel, memory, instance, launch, .. } = self;
        let run = instance.launch(memory, kernel, launch, &options);
        assert_eq!((&run.ending, &run.hazards[..]), (&Ending::Finished, &[][..]));
        run
    }

    pub fn output(&self) -> &[f32] {
        bytemuck::cast_slice(self.memory.buffer(self.output).unwrap().as_bytes())
    }
}
