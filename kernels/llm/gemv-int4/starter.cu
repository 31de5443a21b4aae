// A warp for each row. Each lane takes one word at a time, and converts and scales each of its
// weights.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int WARPS = 4;
constexpr int GROUP = 32;  // weights that share a scale

// Every lane gets the sum of the warp's values.
__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffff, value, distance);
  }
  return value;
}

// packed is rows×(cols / 8), and scales is rows×(cols / GROUP). x has cols elements, and y has
// rows.
extern "C" __global__ void gemv_int4(int rows, int cols, const unsigned* packed, const bf16* scales,
                                     const bf16* x, bf16* y) {
  int lane = threadIdx.x, row = blockIdx.x * WARPS + threadIdx.y;
  if (row >= rows) return;
  packed += size_t(row) * (cols / 8);
  scales += size_t(row) * (cols / GROUP);

  float sum = 0;
  for (int col = 8 * lane; col < cols; col += 8 * 32) {
    unsigned word = packed[col / 8];
    float scale = scales[col / GROUP];
    for (int i = 0; i < 8; ++i) {
      int code = (word >> 4 * i) & 0xf;
      sum += (code - 8) * scale * float(x[col + i]);
    }
  }
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

__device__ Launch gemv_int4_launch(int rows, int cols) {
  return {dim3(ceil_div(rows, WARPS)), dim3(32, WARPS)};
}
