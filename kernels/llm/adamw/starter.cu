// One launch, with a block for each tensor.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 1024;

// Tensor t has the elements from offsets[t] up to offsets[t + 1], of `count` in all.
extern "C" __global__ void adamw(int tensors, int count, int step, float lr, float beta1,
                                 float beta2, float eps, const int* offsets, const float* decays,
                                 const bf16* gradients, float* master, float* m, float* v,
                                 bf16* weights) {
  int tensor = blockIdx.x;
  float correction1 = 1 - powf(beta1, step), correction2 = 1 - powf(beta2, step);
  for (int i = offsets[tensor] + threadIdx.x; i < offsets[tensor + 1]; i += THREADS) {
    float gradient = gradients[i];
    m[i] = beta1 * m[i] + (1 - beta1) * gradient;
    v[i] = beta2 * v[i] + (1 - beta2) * gradient * gradient;
    float direction = (m[i] / correction1) / (sqrtf(v[i] / correction2) + eps);
    master[i] -= lr * (direction + decays[tensor] * master[i]);
    weights[i] = master[i];
  }
}

__device__ Launch adamw_launch(int tensors, int count, int step, float lr, float beta1, float beta2,
                               float eps) {
  return {dim3(tensors), dim3(THREADS)};
}
