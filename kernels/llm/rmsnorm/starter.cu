// Two kernels, as a framework would launch them. Each thread loads one element at a time.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 256;

// x, residual, sum and y are rows×cols, and weight has cols elements.
// This kernel runs first, if the file has it.
extern "C" __global__ void add_residual(int rows, int cols, float eps, const bf16* x,
                                        const bf16* residual, const bf16* weight, bf16* sum,
                                        bf16* y) {
  int index = blockIdx.x * THREADS + threadIdx.x;
  if (index < rows * cols) sum[index] = float(x[index]) + float(residual[index]);
}

__device__ Launch add_residual_launch(int rows, int cols, float eps) {
  return {dim3(ceil_div(rows * cols, THREADS)), dim3(THREADS)};
}

extern "C" __global__ void rmsnorm(int rows, int cols, float eps, const bf16* x,
                                   const bf16* residual, const bf16* weight, bf16* sum, bf16* y) {
  __shared__ float squares[THREADS];
  int thread = threadIdx.x, start = blockIdx.x * cols;

  float own = 0;
  for (int col = thread; col < cols; col += THREADS) {
    float value = sum[start + col];
    own += value * value;
  }
  squares[thread] = own;
  __syncthreads();  // every thread's sum is there
  for (int distance = THREADS / 2; distance > 0; distance /= 2) {
    if (thread < distance) squares[thread] += squares[thread + distance];
    __syncthreads();  // this level of the tree is complete
  }

  float scale = rsqrtf(squares[0] / cols + eps);
  for (int col = thread; col < cols; col += THREADS) {
    y[start + col] = float(sum[start + col]) * scale * float(weight[col]);
  }
}

__device__ Launch rmsnorm_launch(int rows, int cols, float eps) {
  return {dim3(rows), dim3(THREADS)};
}
