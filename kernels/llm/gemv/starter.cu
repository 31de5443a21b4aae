// A warp for each row. Its loads are coalesced, and each lane asks for one weight at a time.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int WARPS = 4;

// Every lane gets the sum of the warp's values.
__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffff, value, distance);
  }
  return value;
}

// y (rows) = weights (rows×cols) · x (cols)
extern "C" __global__ void gemv(int rows, int cols, const bf16* weights, const bf16* x, bf16* y) {
  int lane = threadIdx.x, row = blockIdx.x * WARPS + threadIdx.y;
  if (row >= rows) return;
  weights += size_t(row) * cols;

  float sum = 0;
  for (int col = lane; col < cols; col += 32) sum += float(weights[col]) * float(x[col]);
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

__device__ Launch gemv_launch(int rows, int cols) {
  return {dim3(ceil_div(rows, WARPS)), dim3(32, WARPS)};
}
