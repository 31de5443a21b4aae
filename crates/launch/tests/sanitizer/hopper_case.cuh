// `in` and `out` are 128×64 matrices of BF16, in boxes of 64×64 with the 128-byte swizzle. `sums`
// has 1024 unwritten floats.
#pragma once

#include <hopper.cuh>

#define PARAMETERS \
  const __grid_constant__ CUtensorMap in, const __grid_constant__ CUtensorMap out, float *sums
#define KERNEL(name, blocks, threads) name##_##blocks##_##threads
#define CASE(name, blocks, threads)                   \
  extern "C" __global__ __launch_bounds__(threads, 1) \
      __cluster_dims__(blocks) void KERNEL(name, blocks, threads)(PARAMETERS)

#define T int(threadIdx.x)
#define B int(blockIdx.x)

using bf16 = __nv_bfloat16;
constexpr int BOX = 64 * 64;
constexpr int BYTES = 2 * BOX;

__shared__ __align__(1024) bf16 tile[BOX];
__shared__ __align__(1024) bf16 spare[BOX + 64];
__shared__ Mbarrier full, empty;
__shared__ int counts[32];

__device__ void start(int arrivals_when_empty = 1) {
  if (T == 0) {
    full.init(1);
    empty.init(arrivals_when_empty);
  }
  cluster_sync();
}

// Fills the tile by the TMA, for the whole block.
__device__ void load(const CUtensorMap& in) {
  start();
  if (T == 0) {
    full.arrive_expecting(BYTES);
    tma_load(tile, in, 0, 0, full);
  }
  full.wait(0);
}

__device__ void fill_by_hand() {
  for (int i = T; i < BOX; i += blockDim.x) tile[i] = float(i % 3);
}
