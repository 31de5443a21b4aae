// A block for each row. It adds the residual as it loads, 16 bytes at a time, and keeps the row in
// registers while the squares are summed. So every byte crosses the bus once.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int WIDTH = 8;  // elements in one load
constexpr int KEPT = 2;   // loads of each array by a thread: 1024 threads cover 16,384 columns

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

// Every thread gets the sum of the block's values.
__device__ float block_sum(float value) {
  __shared__ float of_warp[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  value = warp_sum(value);
  if (lane == 0) of_warp[warp] = value;
  __syncthreads();  // every warp's sum is there
  return warp_sum(lane < blockDim.x / 32 ? of_warp[lane] : 0.0f);
}

// x, residual, sum and y are rows×cols, and weight has cols elements.
extern "C" __global__ void __launch_bounds__(1024)
    rmsnorm(int rows, int cols, float eps, const bf16* __restrict__ x,
            const bf16* __restrict__ residual, const bf16* __restrict__ weight,
            bf16* __restrict__ sum, bf16* __restrict__ y) {
  size_t start = size_t(blockIdx.x) * cols;

  Pack kept[KEPT];
  float squares = 0;
#pragma unroll
  for (int load = 0; load < KEPT; ++load) {
    int col = (load * blockDim.x + threadIdx.x) * WIDTH;
    if (col >= cols) break;
    Pack update = *reinterpret_cast<const Pack*>(x + start + col);
    Pack stream = *reinterpret_cast<const Pack*>(residual + start + col);
    for (int i = 0; i < WIDTH; ++i) {
      kept[load].at[i] = float(update.at[i]) + float(stream.at[i]);
      float value = kept[load].at[i];
      squares += value * value;
    }
    *reinterpret_cast<Pack*>(sum + start + col) = kept[load];
  }
  float scale = rsqrtf(block_sum(squares) / cols + eps);

#pragma unroll
  for (int load = 0; load < KEPT; ++load) {
    int col = (load * blockDim.x + threadIdx.x) * WIDTH;
    if (col >= cols) break;
    Pack gain = *reinterpret_cast<const Pack*>(weight + col);
    Pack result;
    for (int i = 0; i < WIDTH; ++i) {
      result.at[i] = float(kept[load].at[i]) * scale * float(gain.at[i]);
    }
    *reinterpret_cast<Pack*>(y + start + col) = result;
  }
}

__device__ Launch rmsnorm_launch(int rows, int cols, float eps) {
  return {dim3(rows), dim3(32 * ceil_div(cols, 32 * KEPT * WIDTH))};
}
