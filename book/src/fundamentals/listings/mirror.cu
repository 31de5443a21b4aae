#include <warpcamp.cuh>

constexpr int TILE = 16;

// ANCHOR: kernel
extern "C" __global__ void transpose(int rows, int cols, const float* in, float* out) {
  const int row = blockIdx.y * TILE + threadIdx.y;
  const int col = blockIdx.x * TILE + threadIdx.x;
  const bool is_corner = blockIdx.x == 1 && blockIdx.y == 1;  // the mistake is planted here
  if (row < rows && col < cols) out[col * rows + row] = in[row * cols + col] * (is_corner ? 2 : 1);
}
// ANCHOR_END: kernel

__device__ Launch transpose_launch(int rows, int cols) {
  return {dim3(ceil_div(cols, TILE), ceil_div(rows, TILE)), dim3(TILE, TILE)};
}
