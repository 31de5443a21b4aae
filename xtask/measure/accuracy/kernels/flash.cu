// FlashAttention-2's forward pass in FP16: c = softmax(a · bᵀ) · d, for m heads of n tokens.
#include "fragments.cuh"

constexpr int THREADS = 128;
constexpr float LOG2_E = 1.442695f;

// The kernels below each change some of these.
struct Plan {
  static constexpr int DIM = 128, QUERIES = 64, KEYS = 64;
  static constexpr Layout LAYOUT = SWIZZLED;
  static constexpr bool EAGER = true;        // a tile is fetched while the other one is multiplied
  static constexpr bool FUSED_SCALE = true;  // into the exponent's multiply-add
  static constexpr bool HOLDS_Q = true;      // in registers
  static constexpr bool CAUSAL = false;
};

__device__ inline float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

template <class P>
struct Attention {
  static constexpr int DOWN = P::QUERIES / 64, KEYS = P::KEYS, DIM = P::DIM;
  static constexpr float SCALE = DIM == 64 ? 0.125f : 0.088388f;
  using Queries = Tile<P::QUERIES, DIM, P::LAYOUT>;
  using Keys = Tile<KEYS, DIM, P::LAYOUT>;

  Queries q_tile{0};
  Keys k_tile{Queries::BYTES};
  Keys v_tile{Queries::BYTES + Keys::BYTES};
  int top = threadIdx.x / 32 * DOWN * 16;
  int lane_row = threadIdx.x % 32 / 4;
  int lane_col = threadIdx.x % 4 * 2;
  unsigned queries[DOWN][DIM / 16][4];
  float scores[DOWN][KEYS / 8][4];
  float out[DOWN][DIM / 8][4] = {};
  float maxima[DOWN][2];
  float totals[DOWN][2] = {};

  __device__ void load_queries(int depth) {
#pragma unroll
    for (int i = 0; i < DOWN; ++i) q_tile.load_a(queries[i][depth / 16], top + 16 * i, depth);
  }

  __device__ void score() {
#pragma unroll
    for (int at = 0; at < DOWN * KEYS / 2; ++at) (&scores[0][0][0])[at] = 0;
#pragma unroll
    for (int depth = 0; depth < DIM; depth += 16) {
      if (!P::HOLDS_Q) load_queries(depth);
#pragma unroll
      for (int j = 0; j < KEYS / 8; j += 2) {
        unsigned keys[4];
        k_tile.template load_b<4, true>(keys, 8 * j, depth);
#pragma unroll
        for (int at = 0; at < 2 * DOWN; ++at) {
          multiply(scores[at / 2][j + at % 2], queries[at / 2][depth / 16], keys + at % 2 * 2);
        }
      }
    }
  }

  // `lead` is how far the block's first query is past the tile's first key.
  template <bool MASKED>
  __device__ void weigh(int i, int half_row, int lead) {
    auto score = [&](int at) -> float& { return scores[i][at / 2][2 * half_row + at % 2]; };
    float most = maxima[i][half_row];
#pragma unroll
    for (int at = 0; at < KEYS / 4; ++at) {
      int key = at / 2 * 8 + at % 2 + lane_col;
      if (MASKED && key > lead + top + 16 * i + 8 * half_row + lane_row) score(at) = -1e30f;
      if (!P::FUSED_SCALE) score(at) *= SCALE;
      most = fmaxf(most, score(at));
    }
    most = fmaxf(most, __shfl_xor_sync(~0u, most, 1));
    most = fmaxf(most, __shfl_xor_sync(~0u, most, 2));
    auto weight = [&](float value) {
      return power_of_two(P::FUSED_SCALE ? value * (SCALE * LOG2_E) - most * (SCALE * LOG2_E)
                                         : (value - most) * LOG2_E);
    };
    float shrink = weight(maxima[i][half_row]);
    maxima[i][half_row] = most;
    totals[i][half_row] *= shrink;
#pragma unroll
    for (int at = 0; at < DIM / 4; ++at) out[i][at / 2][2 * half_row + at % 2] *= shrink;
#pragma unroll
    for (int at = 0; at < KEYS / 4; ++at) {
      score(at) = weight(score(at));
      totals[i][half_row] += score(at);
    }
  }

  __device__ void mix() {
#pragma unroll
    for (int key = 0; key < KEYS; key += 16) {
      unsigned weights[DOWN][4];
#pragma unroll
      for (int at = 0; at < 4 * DOWN; ++at) {
        const float* pair = &scores[at / 4][key / 8 + at / 2 % 2][at % 2 * 2];
        weights[at / 4][at % 4] = pack(pair[0], pair[1]);
      }
#pragma unroll
      for (int j = 0; j < DIM / 8; j += 2) {
        unsigned values[4];
        v_tile.template load_b<4, false>(values, 8 * j, key);
#pragma unroll
        for (int at = 0; at < 2 * DOWN; ++at) {
          multiply(out[at / 2][j + at % 2], weights[at / 2], values + at % 2 * 2);
        }
      }
    }
  }

  __device__ static void fetch(Keys tile, const half* from) {
    tile.template fill<THREADS>(from, DIM);
    commit();
  }

  __device__ static void await() {
    wait<0>();
    __syncthreads();
  }

  // The tiles of keys go from the last to the first.
  template <bool MASKED>
  __device__ void step(const half* k, const half* v, int key, int first_query) {
    if (!P::EAGER) fetch(k_tile, k + key * DIM);
    await();
    if (P::EAGER) fetch(v_tile, v + key * DIM);
    score();
    await();
    if (P::EAGER && key > 0) fetch(k_tile, k + (key - KEYS) * DIM);
#pragma unroll
    for (int at = 0; at < 2 * DOWN; ++at) weigh<MASKED>(at / 2, at % 2, first_query - key);
    if (!P::EAGER) {
      fetch(v_tile, v + key * DIM);
      await();
    }
    mix();
  }

  // Each warp stores its rows through its own part of the queries' tile.
  __device__ void store(half* to) {
#pragma unroll
    for (int at = 0; at < 2 * DOWN; ++at) {
      float total = totals[at / 2][at % 2];
      total += __shfl_xor_sync(~0u, total, 1);
      total += __shfl_xor_sync(~0u, total, 2);
      float share = __fdividef(1, total);
#pragma unroll
      for (int j = 0; j < DIM / 8; ++j) {
        const float* pair = &out[at / 2][j][at % 2 * 2];
        q_tile.template at<unsigned>(top + 8 * at + lane_row, 8 * j + lane_col) =
            pack(share * pair[0], share * pair[1]);
      }
    }
    __syncwarp();
#pragma unroll
    for (int start = 0; start < DOWN * 16 * DIM; start += 32 * 8) {
      unsigned row = top + (start + threadIdx.x % 32 * 8) / DIM;
      unsigned col = threadIdx.x * 8 % DIM;
      *reinterpret_cast<uint4*>(to + row * DIM + col) = q_tile.template at<uint4>(row, col);
    }
  }

  __device__ void run(int n, const half* q, const half* k, const half* v, half* c) {
    int first_query = blockIdx.x * P::QUERIES % n;
    int head_start = (blockIdx.x * P::QUERIES - first_query) * DIM;
    k += head_start;
    v += head_start;
    int key = (P::CAUSAL ? first_query + P::QUERIES : n) - KEYS;
    q_tile.template fill<THREADS>(q + head_start + first_query * DIM, DIM);
    commit();
    if (P::EAGER) fetch(k_tile, k + key * DIM);
#pragma unroll
    for (int at = 0; at < 2 * DOWN; ++at) maxima[at / 2][at % 2] = -1e20f;
    if (P::HOLDS_Q) {
      wait<P::EAGER>();
      __syncthreads();
#pragma unroll
      for (int depth = 0; depth < DIM; depth += 16) load_queries(depth);
    }
    if constexpr (P::CAUSAL) {
#pragma unroll
      for (int i = 0; i < P::QUERIES / KEYS; ++i, key -= KEYS) step<true>(k, v, key, first_query);
    }
    for (; key >= 0; key -= KEYS) step<false>(k, v, key, first_query);
    store(c + head_start + first_query * DIM);
  }
};

#define FLASH(name, ...) \
  KERNEL(name, half) { Attention<__VA_ARGS__>().run(n, a, b, d, c); }

// sonnyli/flash_attention_from_scratch: kernels 1, 2, 3 and 6.
struct Eager : Plan {
  static constexpr bool FUSED_SCALE = false;
};
struct Swizzled : Eager {
  static constexpr bool EAGER = false;
};
struct Plain : Swizzled {
  static constexpr Layout LAYOUT = PLAIN;
};
FLASH(flash_plain, Plain)
FLASH(flash_swizzled, Swizzled)
FLASH(flash_eager, Eager)
FLASH(flash_fused_scale, Plan)

// Dao-AILab/flash-attention 2, with the tiles that flash_fwd_launch_template.h picks for each GPU.
template <int WIDTH, int ROWS, int COLS, bool MASKED>
struct Official : Plan {
  static constexpr int DIM = WIDTH, QUERIES = ROWS, KEYS = COLS;
  static constexpr Layout LAYOUT = HOISTED;
  static constexpr bool HOLDS_Q = false, CAUSAL = MASKED;
};
FLASH(flash_d64_128x128, Official<64, 128, 128, false>)
FLASH(flash_d64_128x128_causal, Official<64, 128, 128, true>)
FLASH(flash_d128_128x64, Official<128, 128, 64, false>)
FLASH(flash_d128_128x64_causal, Official<128, 128, 64, true>)
FLASH(flash_d128_128x32, Official<128, 128, 32, false>)
FLASH(flash_d128_64x64_causal, Official<128, 64, 64, true>)
