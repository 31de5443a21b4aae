// A warp for each row. Each lane asks for 16 bytes of weights at a time, and for four such packs
// before it uses any, so that a warp has 2 KB in flight.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int WARPS = 4;
constexpr int WIDTH = 8;      // elements in one load
constexpr int IN_FLIGHT = 4;  // loads of weights by a lane

struct alignas(16) Pack {
  bf16 at[WIDTH];
};

// Every lane gets the sum of the warp's values.
__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffff, value, distance);
  }
  return value;
}

__device__ float dot(Pack a, Pack b) {
  float sum = 0;
  for (int i = 0; i < WIDTH; ++i) sum += float(a.at[i]) * float(b.at[i]);
  return sum;
}

// y (rows) = weights (rows×cols) · x (cols)
// The 1 tells the compiler not to save registers for more blocks, which it would do by putting each
// load just before its use.
extern "C" __global__ void __launch_bounds__(32 * WARPS, 1)
    gemv(int rows, int cols, const bf16* __restrict__ weights, const bf16* __restrict__ x,
         bf16* __restrict__ y) {
  int lane = threadIdx.x, row = blockIdx.x * WARPS + threadIdx.y;
  if (row >= rows) return;
  const Pack* weight_packs = reinterpret_cast<const Pack*>(weights + size_t(row) * cols);
  const Pack* x_packs = reinterpret_cast<const Pack*>(x);
  int packs = cols / WIDTH;

  float sum = 0;
  int pack = lane;
  // Whole rounds need no guards, so nothing stands between their loads.
  for (int round = 0; round < packs / (32 * IN_FLIGHT); ++round, pack += 32 * IN_FLIGHT) {
    Pack loaded[IN_FLIGHT];
    for (int i = 0; i < IN_FLIGHT; ++i) loaded[i] = weight_packs[pack + 32 * i];
    // Every warp reads x, so the L1 has it.
    for (int i = 0; i < IN_FLIGHT; ++i) sum += dot(loaded[i], x_packs[pack + 32 * i]);
  }
  for (; pack < packs; pack += 32) sum += dot(weight_packs[pack], x_packs[pack]);

  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

__device__ Launch gemv_launch(int rows, int cols) {
  return {dim3(ceil_div(rows, WARPS)), dim3(32, WARPS)};
}
