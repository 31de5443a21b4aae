// Two kernels: one rotates the queries and the keys, and one copies the values. A thread for each
// element.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int DIM = 64;  // of a head
constexpr int HALF = DIM / 2;

// qkv is [tokens][heads + 2 * kv_heads][DIM]: a token's queries, then its keys, then its values.
// q is [tokens][heads][DIM], and each cache is [slot][kv_heads][DIM]. A row of cos_sin has HALF
// cosines, and then HALF sines.
extern "C" __global__ void rope(int tokens, int heads, int kv_heads, const int* positions,
                                const int* slots, const float* cos_sin, const bf16* qkv, bf16* q,
                                bf16* k_cache, bf16* v_cache) {
  int token = blockIdx.x, head = blockIdx.y, dim = threadIdx.x;
  const bf16* from = qkv + (token * (heads + 2 * kv_heads) + head) * DIM;
  const float* angle = cos_sin + positions[token] * DIM + dim % HALF;
  float partner = dim < HALF ? -float(from[dim + HALF]) : float(from[dim - HALF]);
  float rotated = float(from[dim]) * angle[0] + partner * angle[HALF];

  if (head < heads) {
    q[(token * heads + head) * DIM + dim] = rotated;
  } else if (slots[token] >= 0) {
    k_cache[(slots[token] * kv_heads + head - heads) * DIM + dim] = rotated;
  }
}

__device__ Launch rope_launch(int tokens, int heads, int kv_heads) {
  return {dim3(tokens, heads + kv_heads), dim3(DIM)};
}

// This kernel runs afterwards, if the file has it.
extern "C" __global__ void append_values(int tokens, int heads, int kv_heads, const int* positions,
                                         const int* slots, const float* cos_sin, const bf16* qkv,
                                         bf16* q, bf16* k_cache, bf16* v_cache) {
  int token = blockIdx.x, head = blockIdx.y, dim = threadIdx.x;
  if (slots[token] < 0) return;
  const bf16* from = qkv + (token * (heads + 2 * kv_heads) + heads + kv_heads + head) * DIM;
  v_cache[(slots[token] * kv_heads + head) * DIM + dim] = from[dim];
}

__device__ Launch append_values_launch(int tokens, int heads, int kv_heads) {
  return {dim3(tokens, kv_heads), dim3(DIM)};
}
