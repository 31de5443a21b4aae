// A block for each token. A thread takes 8 neighbouring pairs of one head: 16 bytes from each of
// its halves. All of a token's heads turn by the same angles, so those stay in registers.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int DIM = 64;  // of a head
constexpr int HALF = DIM / 2;
constexpr int WIDTH = 8;           // elements in one load
constexpr int HEADS_AT_ONCE = 16;  // in a block

template <class Element>
struct alignas(16) Pack {
  Element at[WIDTH];
};

template <class Element>
__device__ Pack<Element> load(const Element* from) {
  return *reinterpret_cast<const Pack<Element>*>(from);
}

__device__ void store(bf16* to, Pack<bf16> pack) { *reinterpret_cast<Pack<bf16>*>(to) = pack; }

// qkv is [tokens][heads + 2 * kv_heads][DIM]: a token's queries, then its keys, then its values.
// q is [tokens][heads][DIM], and each cache is [slot][kv_heads][DIM]. A row of cos_sin has HALF
// cosines, and then HALF sines.
extern "C" __global__ void rope(int tokens, int heads, int kv_heads,
                                const int* __restrict__ positions, const int* __restrict__ slots,
                                const float* __restrict__ cos_sin, const bf16* __restrict__ qkv,
                                bf16* __restrict__ q, bf16* __restrict__ k_cache,
                                bf16* __restrict__ v_cache) {
  size_t token = blockIdx.x;
  int dim = threadIdx.x * WIDTH;
  int first_value = heads + kv_heads, all_heads = first_value + kv_heads;
  int slot = slots[token];
  const float* angles = cos_sin + size_t(positions[token]) * DIM + dim;
  Pack<float> cosines = load(angles), sines = load(angles + HALF);

  int end = slot < 0 ? heads : all_heads;  // padding has no place in the cache
  for (int head = threadIdx.y; head < end; head += HEADS_AT_ONCE) {
    const bf16* from = qkv + (token * all_heads + head) * DIM + dim;
    Pack<bf16> low = load(from), high = load(from + HALF);
    if (head < first_value) {
      for (int i = 0; i < WIDTH; ++i) {
        float x = low.at[i], y = high.at[i];
        low.at[i] = x * cosines.at[i] - y * sines.at[i];
        high.at[i] = y * cosines.at[i] + x * sines.at[i];
      }
    }

    bf16* to;
    if (head < heads) {
      to = q + (token * heads + head) * DIM;
    } else if (head < first_value) {
      to = k_cache + (size_t(slot) * kv_heads + head - heads) * DIM;
    } else {
      to = v_cache + (size_t(slot) * kv_heads + head - first_value) * DIM;
    }
    store(to + dim, low);
    store(to + dim + HALF, high);
  }
}

__device__ Launch rope_launch(int tokens, int heads, int kv_heads) {
  return {dim3(tokens), dim3(HALF / WIDTH, HEADS_AT_ONCE)};
}
