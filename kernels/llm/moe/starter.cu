// Nothing is sorted: each token reads all the weights of each of its experts, for itself.
// A pair is a token and one of its choices, and is numbered token × top + choice.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 128;

// A thread for each token. An expert's place is the number of experts that beat it.
extern "C" __global__ void moe_route(int tokens, int experts, int top, int n, int k,
                                     const bf16* logits, int* choices, float* gates) {
  int token = blockIdx.x * THREADS + threadIdx.x;
  if (token >= tokens) return;
  auto logit = [&](int expert) { return __bfloat162float(logits[token * experts + expert]); };
  int* chosen = choices + token * top;
  for (int expert = 0; expert < experts; ++expert) {
    int place = 0;
    for (int other = 0; other < experts; ++other) {
      place += logit(other) > logit(expert) || (logit(other) == logit(expert) && other < expert);
    }
    if (place < top) chosen[place] = expert;
  }
  auto weight = [&](int choice) { return expf(logit(chosen[choice]) - logit(chosen[0])); };
  float total = 0;
  for (int choice = 0; choice < top; ++choice) total += weight(choice);
  for (int choice = 0; choice < top; ++choice) gates[token * top + choice] = weight(choice) / total;
}

__device__ Launch moe_route_launch(int tokens, int experts, int top, int n, int k) {
  return {dim3(ceil_div(tokens, THREADS)), dim3(THREADS)};
}

// A block for each pair, and a warp for each of its outputs in turn.
extern "C" __global__ void moe_experts(int tokens, int experts, int top, int n, int k,
                                       const bf16* x, const bf16* w, const int* choices,
                                       const int* starts, const int* order, bf16* partial) {
  int pair = blockIdx.x;
  int lane = threadIdx.x % 32;
  const bf16* input = x + pair / top * k;
  for (int col = threadIdx.x / 32; col < n; col += THREADS / 32) {
    const bf16* weights = w + (choices[pair] * n + col) * k;
    float sum = 0;
    for (int i = lane; i < k; i += 32)
      sum += __bfloat162float(input[i]) * __bfloat162float(weights[i]);
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
    if (lane == 0) partial[pair * n + col] = __float2bfloat16(sum);
  }
}

__device__ Launch moe_experts_launch(int tokens, int experts, int top, int n, int k) {
  return {dim3(tokens * top), dim3(THREADS)};
}

// A thread for each output.
extern "C" __global__ void moe_combine(int tokens, int experts, int top, int n, int k,
                                       const float* gates, const bf16* partial, bf16* y) {
  int at = blockIdx.x * THREADS + threadIdx.x;
  if (at >= tokens * n) return;
  float sum = 0;
  for (int choice = 0; choice < top; ++choice) {
    int pair = at / n * top + choice;
    sum += gates[pair] * __bfloat162float(partial[pair * n + at % n]);
  }
  y[at] = __float2bfloat16(sum);
}

__device__ Launch moe_combine_launch(int tokens, int experts, int top, int n, int k) {
  return {dim3(ceil_div(tokens * n, THREADS)), dim3(THREADS)};
}
