//! Machine code agrees with the plain interpreter on what the random kernels lack.

use warpcamp_emulator::{Budget, Detail, Extent, Isa, Options};
use warpcamp_model::Shape;

use crate::harness::{compile, launch};

const SOURCE: &str = r#"
#define KERNEL(name) extern "C" __global__ void name(const int* in, int* out)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// It outlasts a turn with no loop.
__device__ __noinline__ int descend(int depth, const int* in, int* out) {
  if (depth == 0) return in[threadIdx.x];
  if (threadIdx.x % 2) out[INDEX] += depth;
  return descend(depth - 1, in + 32, out) + 3 * descend(depth - 1, in, out) + in[threadIdx.x];
}
KERNEL(recursion) { out[INDEX] ^= descend(9, in, out); }

KERNEL(local_and_generic) {
  __shared__ int tile[128];
  int own[8] = {};
  tile[threadIdx.x] = in[INDEX];
  __syncthreads();
  for (int i = 0; i < 40; ++i) {
    const int* volatile from = i % 3 == 0 ? tile : i % 3 == 1 ? own : in;
    own[in[i] & 7] += from[i % 8];
  }
  out[INDEX] = own[threadIdx.x % 8];
}

KERNEL(lock) {
  for (int i = 0; i < 4; ++i) {
    while (atomicCAS(out, 0, 1) != 0) {}
    __threadfence();
    *(volatile int*)&out[1] = *(volatile int*)&out[1] * 3 + in[INDEX];
    __threadfence();
    atomicExch(out, 0);
  }
}

KERNEL(late_overrun) {
  int sum = 0;
  for (int i = 0; i < 100; ++i) sum += in[INDEX + i] + out[threadIdx.x + 45 * i] + in[INDEX + 900];
  out[INDEX] = sum;
}

KERNEL(endless) {
  __shared__ int tile[128];
  for (int i = 0; i != -1; i += 2) {
    tile[threadIdx.x] = in[i & 255];
    __syncthreads();
    if (threadIdx.x < 5) out[INDEX] = tile[threadIdx.x + 1];
    __syncthreads();
  }
}

KERNEL(narrow_integers) {
  for (int i = 0; i < 20; ++i) {
    const short a = ((const short*)in)[INDEX + i];
    const unsigned char b = ((const unsigned char*)in)[INDEX + 3 * i];
    out[INDEX] += short(a * b) >> (b & 7) < a ? (signed char)b : (unsigned short)a / (b | 1);
  }
}
"#;

#[test]
fn calls_locks_faults_and_slices_come_out_the_same() {
    let module = compile(SOURCE, 80);
    let mut random = fastrand::Rng::with_seed(1);
    let buffers = [(0..4096).map(|_| random.u32(..)).collect(), vec![0; 4096]];
    let some = [2, 0];
    let extents = [
        Extent::Whole,
        Extent::Sample(&some),
        Extent::Paths(&some, 1),
        Extent::Loads(&some),
        Extent::Stores,
    ];
    for name in module.kernel_names() {
        let plain = module.literal_kernel(name).unwrap();
        let compiled = module.compiled_kernel(name).unwrap();
        // The second size leaves a warp with only some lanes.
        for (extent, threads) in extents.into_iter().flat_map(|it| [(it, 64), (it, 77)]) {
            let options = Options {
                extent,
                counts: true,
                touches: Some(Detail::Extents),
                budget: Budget { per_block: 2_000_000, total: 20_000_000 },
                ..Options::default()
            };
            let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
            let [plain, fast] = [&plain, &compiled].map(|kernel| {
                let shape = Shape::linear(3, threads);
                one_thread.install(|| launch(&module, kernel, shape, &buffers, &options))
            });
            assert!(plain.0 == fast.0, "{name}, {extent:?}, {threads} threads");
            let has_results = matches!(extent, Extent::Whole | Extent::Sample(_));
            assert!(!has_results || plain.1 == fast.1, "{name}, {extent:?}, {threads} threads");
        }
        assert_eq!(compiled.has_machine_code(), Isa::best().has_avx2(), "{name}");
    }
}
