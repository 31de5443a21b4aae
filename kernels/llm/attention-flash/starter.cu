// An online softmax on the FP32 pipe. Each thread has one query, and a block shares tiles of keys
// and values.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int DIM = 64;
constexpr int QUERIES = 64;  // of a block
constexpr int KEYS = 32;     // in a tile

// q and out are [n][heads][DIM], and k and v are [n][kv_heads][DIM].
extern "C" __global__ void attention_flash(int n, int heads, int kv_heads, const bf16* q,
                                           const bf16* k, const bf16* v, bf16* out) {
  __shared__ float keys[KEYS][DIM];
  __shared__ float values[KEYS][DIM];
  int head = blockIdx.x;
  int kv_head = head / (heads / kv_heads);
  int token = blockIdx.y * QUERIES + threadIdx.x;
  int end = min(n, (blockIdx.y + 1) * QUERIES);

  float query[DIM];
  for (int dim = 0; dim < DIM; ++dim) {
    query[dim] = token < n ? __bfloat162float(q[(token * heads + head) * DIM + dim]) / 8 : 0;
  }
  float most = -INFINITY;
  float total = 0;
  float mix[DIM] = {};
  for (int first = 0; first < end; first += KEYS) {
    for (int key = 0; key < min(KEYS, end - first); ++key) {
      int at = ((first + key) * kv_heads + kv_head) * DIM + threadIdx.x;
      keys[key][threadIdx.x] = __bfloat162float(k[at]);
      values[key][threadIdx.x] = __bfloat162float(v[at]);
    }
    __syncthreads();  // the tiles are complete
    for (int key = 0; key < min(KEYS, min(token + 1, n) - first); ++key) {
      float score = 0;
      for (int dim = 0; dim < DIM; ++dim) score += query[dim] * keys[key][dim];
      float new_most = fmaxf(most, score);
      float shrink = __expf(most - new_most);
      float weight = __expf(score - new_most);
      most = new_most;
      total = total * shrink + weight;
      for (int dim = 0; dim < DIM; ++dim) mix[dim] = mix[dim] * shrink + weight * values[key][dim];
    }
    __syncthreads();  // everyone has finished with them
  }

  if (token >= n) return;
  for (int dim = 0; dim < DIM; ++dim) {
    out[(token * heads + head) * DIM + dim] = __float2bfloat16(mix[dim] / total);
  }
}

__device__ Launch attention_flash_launch(int n, int heads, int kv_heads) {
  return {dim3(heads, ceil_div(n, QUERIES)), dim3(QUERIES)};
}
