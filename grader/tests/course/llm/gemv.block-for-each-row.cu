#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

struct alignas(16) Pack {
  bf16 at[8];
};

extern "C" __global__ void gemv(int rows, int cols, const bf16* weights, const bf16* x, bf16* y) {
  __shared__ float of_warp[4];
  float sum = 0;
  for (int col = 8 * threadIdx.x; col < cols; col += 8 * 128) {
    Pack a = *reinterpret_cast<const Pack*>(weights + size_t(blockIdx.x) * cols + col);
    Pack b = *reinterpret_cast<const Pack*>(x + col);
    for (int i = 0; i < 8; ++i) sum += float(a.at[i]) * float(b.at[i]);
  }
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = of_warp[0] + of_warp[1] + of_warp[2] + of_warp[3];
}

__device__ Launch gemv_launch(int rows, int cols) { return {dim3(rows), dim3(128)}; }
