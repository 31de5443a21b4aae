// A block for each query head. Its warps take the tokens in turn, each with an online softmax,
// and are merged at the end. It uses no scratch memory, and needs no second kernel.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int DIM = 64;  // of a head
constexpr int WARPS = 16;

// Every lane gets the sum of the warp's values.
__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffff, value, distance);
  }
  return value;
}

// q and out are [heads][DIM], and each cache is [length][kv_heads][DIM].
extern "C" __global__ void attention_decode(int heads, int kv_heads, int length, const bf16* q,
                                            const bf16* k_cache, const bf16* v_cache,
                                            float* scratch, bf16* out) {
  __shared__ float tops[WARPS], totals[WARPS], mixes[WARPS][DIM];
  int lane = threadIdx.x, warp = threadIdx.y, head = blockIdx.x;
  int kv_head = head / (heads / kv_heads);
  q += head * DIM;
  out += head * DIM;

  // A lane has two dimensions, 32 apart.
  float query[2] = {q[lane], q[lane + 32]};
  float top = -1e30f, total = 0, mix[2] = {};
  for (int token = warp; token < length; token += WARPS) {
    size_t at = (size_t(token) * kv_heads + kv_head) * DIM + lane;
    float score = warp_sum(query[0] * float(k_cache[at]) + query[1] * float(k_cache[at + 32])) / 8;
    float new_top = fmaxf(top, score);
    float shrink = expf(top - new_top), weight = expf(score - new_top);
    top = new_top;
    total = total * shrink + weight;
    for (int i = 0; i < 2; ++i) mix[i] = mix[i] * shrink + weight * float(v_cache[at + 32 * i]);
  }
  if (lane == 0) {
    tops[warp] = top;
    totals[warp] = total;
  }
  for (int i = 0; i < 2; ++i) mixes[warp][lane + 32 * i] = mix[i];
  __syncthreads();  // every warp's result is there

  int dim = 32 * warp + lane;
  if (dim >= DIM) return;
  for (float other : tops) top = fmaxf(top, other);
  float numerator = 0, denominator = 0;
  for (int other = 0; other < WARPS; ++other) {
    float shrink = expf(tops[other] - top);
    numerator += shrink * mixes[other][dim];
    denominator += shrink * totals[other];
  }
  out[dim] = numerator / denominator;
}

__device__ Launch attention_decode_launch(int heads, int kv_heads, int length) {
  return {dim3(heads), dim3(32, WARPS)};
}
