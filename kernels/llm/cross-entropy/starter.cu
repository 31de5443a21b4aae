// A block for each row, which it reads three times, one element at a time.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 256;
constexpr int IGNORED = -100;

// Every thread gets all the block's values, combined.
template <class Combine>
__device__ float block_reduce(float value, Combine combine) {
  __shared__ float values[THREADS];
  values[threadIdx.x] = value;
  __syncthreads();  // every thread's value is there
  for (int distance = THREADS / 2; distance > 0; distance /= 2) {
    if (threadIdx.x < distance) {
      values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + distance]);
    }
    __syncthreads();  // this level of the tree is complete
  }
  value = values[0];
  __syncthreads();  // everyone has read it, so the next call may overwrite it
  return value;
}

// logits and gradients are rows×stride, and targets and losses have rows elements.
extern "C" __global__ void cross_entropy(int rows, int vocab, int stride, float scale,
                                         const bf16* logits, const int* targets, float* losses,
                                         bf16* gradients) {
  int row = blockIdx.x, target = targets[row];
  logits += size_t(row) * stride;
  gradients += size_t(row) * stride;

  float top = -INFINITY;
  for (int col = threadIdx.x; col < vocab; col += THREADS) top = fmaxf(top, logits[col]);
  top = block_reduce(top, [](float a, float b) { return fmaxf(a, b); });

  float total = 0;
  for (int col = threadIdx.x; col < vocab; col += THREADS) total += expf(float(logits[col]) - top);
  total = block_reduce(total, [](float a, float b) { return a + b; });

  if (threadIdx.x == 0) {
    losses[row] = target == IGNORED ? 0 : logf(total) + (top - float(logits[target]));
  }
  for (int col = threadIdx.x; col < stride; col += THREADS) {
    float gradient = 0;
    if (col < vocab && target != IGNORED) {
      gradient = (expf(float(logits[col]) - top) / total - (col == target)) * scale;
    }
    gradients[col] = gradient;
  }
}

__device__ Launch cross_entropy_launch(int rows, int vocab, int stride, float scale) {
  return {dim3(rows), dim3(THREADS)};
}
