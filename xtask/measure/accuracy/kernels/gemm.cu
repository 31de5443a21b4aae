// c = a · b in 16 bits, with `mma.sync`. All are in FP16, which a GPU multiplies as fast as BF16.
#include "fragments.cuh"

// How tiles reach shared memory.
enum Schedule {
  BY_ELEMENTS,   // a half at a time, through registers
  BY_CHUNKS,     // 16 bytes at a time, through registers
  ASYNC,         // with `cp.async`, waited for at once
  TWO_BARRIERS,  // STAGES - 1 steps ahead, with a barrier before and after each step
  ONE_BARRIER,   // the same, but the copies start after the barrier that frees their stage
  PREFETCHED,    // the same, and the fragments are loaded one product ahead
};

enum Output {
  HALVES,      // summed in floats, and stored from registers
  FLOATS,      // the same
  STAGED_SUMS  // summed in halves, and stored through shared memory
};

// The kernels below each change some of these.
struct Plan {
  static constexpr int TILE = 128, DEPTH = 64, WARPS_DOWN = 2, WARPS_ACROSS = 2, STAGES = 1;
  static constexpr Layout LAYOUT = PLAIN;
  static constexpr Schedule SCHEDULE = ASYNC;
  static constexpr Output OUTPUT = HALVES;
  static constexpr bool B_ALONG_K = true;  // b is stored transposed
  static constexpr int B_MATRICES = 2;     // in one `ldmatrix`; 0 if elements are loaded singly
  static constexpr bool RELOADS_A = false, RELOADS_B = false;  // for each product
};

template <class P>
struct Product {
  static constexpr int THREADS = 32 * P::WARPS_DOWN * P::WARPS_ACROSS;
  static constexpr int DOWN = P::TILE / P::WARPS_DOWN / 16, ACROSS = P::TILE / P::WARPS_ACROSS / 8;
  using TileA = Tile<P::TILE, P::DEPTH, P::LAYOUT>;
  using TileB = Tile<P::B_ALONG_K ? P::TILE : P::DEPTH, P::B_ALONG_K ? P::DEPTH : P::TILE,  //
                     P::LAYOUT>;
  struct Factors {
    unsigned a[DOWN][4], b[ACROSS][2];
  };

  int n;
  const half *a, *b;
  int top = threadIdx.x / 32 / P::WARPS_ACROSS * DOWN * 16;
  int left = threadIdx.x / 32 % P::WARPS_ACROSS * ACROSS * 8;
  int lane_row = threadIdx.x % 32 / 4;
  int lane_col = threadIdx.x % 4 * 2;
  float sums[DOWN][ACROSS][4] = {};
  unsigned half_sums[DOWN][ACROSS][2] = {};

  __device__ static TileA a_tile(unsigned step) {
    return {step % P::STAGES * (TileA::BYTES + TileB::BYTES)};
  }
  __device__ static TileB b_tile(unsigned step) { return {a_tile(step).start + TileA::BYTES}; }

  __device__ void fetch(int step) const {
    const half* from_a = a + blockIdx.y * P::TILE * n + step * P::DEPTH;
    const half* from_b = P::B_ALONG_K ? b + blockIdx.x * P::TILE * n + step * P::DEPTH
                                      : b + step * P::DEPTH * n + blockIdx.x * P::TILE;
    if constexpr (P::SCHEDULE == BY_ELEMENTS) {
      int row = threadIdx.x / 16;
      int col = threadIdx.x % 16;
#pragma unroll
      for (int first = 0; first < P::TILE; first += 16) {
        a_tile(step).template at<half>(first + row, col) = from_a[(first + row) * n + col];
        b_tile(step).template at<half>(row, first + col) = from_b[row * n + first + col];
      }
    } else {
      a_tile(step).template fill<THREADS, P::SCHEDULE != BY_CHUNKS>(from_a, n);
      b_tile(step).template fill<THREADS, P::SCHEDULE != BY_CHUNKS>(from_b, n);
    }
  }

  __device__ void load_a(unsigned* to, int step, int i, int depth) const {
    if constexpr (P::B_MATRICES == 0) {
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        int row = top + 16 * i + word % 2 * 8 + lane_row;
        to[word] = a_tile(step).template at<unsigned>(row, depth + word / 2 * 8 + lane_col);
      }
    } else {
      a_tile(step).load_a(to, top + 16 * i, depth);
    }
  }

  __device__ void load_b(unsigned* to, int step, int j, int depth) const {
    if constexpr (P::B_MATRICES == 0) {
      auto element = [&](int row) -> unsigned {
        int col = left + 8 * j + lane_row;
        return b_tile(step).template at<unsigned short>(depth + lane_col + row, col);
      };
      to[0] = element(0) | element(1) << 16;
      to[1] = element(8) | element(9) << 16;
    } else if (j % (P::B_MATRICES / 2) == 0) {
      b_tile(step).template load_b<P::B_MATRICES, P::B_ALONG_K>(to, left + 8 * j, depth);
    }
  }

  __device__ void load(Factors& factors, int step, int depth) const {
#pragma unroll
    for (int i = 0; i < DOWN; ++i) load_a(factors.a[i], step, i, depth);
#pragma unroll
    for (int j = 0; j < ACROSS; ++j) load_b(factors.b[j], step, j, depth);
  }

  __device__ void add(const Factors& factors, int i, int j) {
    if constexpr (P::OUTPUT == STAGED_SUMS) {
      multiply(half_sums[i][j], factors.a[i], factors.b[j]);
    } else {
      multiply(sums[i][j], factors.a[i], factors.b[j]);
    }
  }

  __device__ void add(const Factors& factors) {
#pragma unroll
    for (int at = 0; at < DOWN * ACROSS; ++at) add(factors, at / ACROSS, at % ACROSS);
  }

  __device__ void add_step(int step) {
#pragma unroll
    for (int depth = 0; depth < P::DEPTH; depth += 16) {
      Factors factors;
#pragma unroll
      for (int at = 0; at < DOWN * ACROSS; ++at) {
        int i = at / ACROSS;
        int j = at % ACROSS;
        if (j == 0 || P::RELOADS_A) load_a(factors.a[i], step, i, depth);
        if (i == 0 || P::RELOADS_B) load_b(factors.b[j], step, j, depth);
        add(factors, i, j);
      }
    }
  }

  __device__ void fetch_ahead(int step) const {
    if (step < n / P::DEPTH) fetch(step);
    if constexpr (P::SCHEDULE >= ASYNC) commit();
  }

  __device__ void add_prefetched() {
    constexpr int PRODUCTS = P::DEPTH / 16;
    Factors factors[2];
    wait<0>();
    __syncthreads();
    load(factors[0], 0, 0);
    for (int step = 0; step < n / P::DEPTH; ++step) {
#pragma unroll
      for (int next = 1; next < PRODUCTS; ++next) {
        load(factors[next % 2], step, 16 * next);
        add(factors[1 - next % 2]);
        if (next == PRODUCTS / 2) fetch_ahead(step + P::STAGES - 1);
      }
      wait<P::STAGES - 2>();
      __syncthreads();
      if (step + 1 < n / P::DEPTH) load(factors[0], step + 1, 0);
      add(factors[1]);
    }
    __syncthreads();
  }

  __device__ void store(half* c) const {
    Tile<P::TILE, P::TILE, P::LAYOUT> staged{0};
    int first = blockIdx.y * P::TILE * n + blockIdx.x * P::TILE;
#pragma unroll
    for (int at = 0; at < 2 * DOWN * ACROSS; ++at) {
      int i = at / 2 / ACROSS;
      int j = at / 2 % ACROSS;
      int row = top + 16 * i + at % 2 * 8 + lane_row;
      int col = left + 8 * j + lane_col;
      const float* pair = &sums[i][j][at % 2 * 2];
      if constexpr (P::OUTPUT == STAGED_SUMS) {
        staged.template at<unsigned>(row, col) = half_sums[i][j][at % 2];
      } else if constexpr (P::OUTPUT == FLOATS) {
        reinterpret_cast<float2*>(c)[(first + row * n + col) / 2] = {pair[0], pair[1]};
      } else {
        *reinterpret_cast<unsigned*>(c + first + row * n + col) = pack(pair[0], pair[1]);
      }
    }
    if constexpr (P::OUTPUT == STAGED_SUMS) {
      __syncthreads();
#pragma unroll
      for (int start = 0; start < P::TILE * P::TILE; start += 8 * THREADS) {
        unsigned row = (start + 8 * threadIdx.x) / P::TILE;
        unsigned col = (start + 8 * threadIdx.x) % P::TILE;
        *reinterpret_cast<uint4*>(c + first + row * n + col) = staged.template at<uint4>(row, col);
      }
    }
  }

  __device__ void run(half* c) {
#pragma unroll
    for (int step = 0; step < P::STAGES - 1; ++step) fetch_ahead(step);
    if constexpr (P::SCHEDULE == PREFETCHED) {
      add_prefetched();
    } else {
      for (int step = 0; step < n / P::DEPTH; ++step) {
        if constexpr (P::SCHEDULE == ONE_BARRIER) {
          wait<P::STAGES - 2>();
          __syncthreads();
          fetch_ahead(step + P::STAGES - 1);
          add_step(step);
        } else {
          fetch_ahead(step + P::STAGES - 1);
          if constexpr (P::SCHEDULE >= ASYNC) wait<P::STAGES - 1>();
          __syncthreads();
          add_step(step);
          __syncthreads();
        }
      }
    }
    store(c);
  }
};

#define GEMM(name, P) \
  KERNEL(name, half) { Product<P>{n, a, b}.run(c); }

// gau-nernst/learn-cuda, 02b_matmul_sm80: v1 to v6.
struct Plain : Plan {
  static constexpr Schedule SCHEDULE = BY_CHUNKS;
};
struct Padded : Plan {
  static constexpr Layout LAYOUT = PADDED;
};
struct Swizzled : Plan {
  static constexpr Layout LAYOUT = SWIZZLED;
};
struct Hoisted : Plan {
  static constexpr Layout LAYOUT = HOISTED;
  static constexpr int B_MATRICES = 4;
};
struct TwoStages : Hoisted {
  static constexpr int STAGES = 2;
  static constexpr Schedule SCHEDULE = TWO_BARRIERS;
};
GEMM(gemm_plain, Plain)
GEMM(gemm_async, Plan)
GEMM(gemm_padded, Padded)
GEMM(gemm_swizzled, Swizzled)
GEMM(gemm_hoisted, Hoisted)
GEMM(gemm_two_stages, TwoStages)

// yencal/cuda-hgemm-mma: 01a to 04, with the tiles that it profiles.
struct Half : Plan {
  static constexpr Output OUTPUT = STAGED_SUMS;
  static constexpr bool B_ALONG_K = false;
};
struct HalfElements : Half {
  static constexpr int B_MATRICES = 0;
};
struct HalfSwizzled : Half {
  static constexpr Layout LAYOUT = SWIZZLED;
};
struct HalfTwoStages : HalfSwizzled {
  static constexpr int STAGES = 2;
  static constexpr Schedule SCHEDULE = TWO_BARRIERS;
};
struct HalfPrefetched : HalfSwizzled {
  static constexpr int STAGES = 3;
  static constexpr Schedule SCHEDULE = PREFETCHED;
};
GEMM(gemm_half_elements, HalfElements)
GEMM(gemm_half_plain, Half)
GEMM(gemm_half_swizzled, HalfSwizzled)
GEMM(gemm_half_two_stages, HalfTwoStages)
GEMM(gemm_half_prefetched, HalfPrefetched)

// spatters/mma-matmul: 1.0 to 3.1.
struct Small : Plan {
  static constexpr int WARPS_ACROSS = 4;
  static constexpr Output OUTPUT = FLOATS;
};
template <int SIDE>
struct SmallElements : Small {
  static constexpr int TILE = SIDE, DEPTH = 16, B_MATRICES = 0;
  static constexpr Schedule SCHEDULE = BY_ELEMENTS;
  static constexpr bool B_ALONG_K = false;
};
struct SmallSwizzled : Small {
  static constexpr int TILE = 64, DEPTH = 32;
  static constexpr Layout LAYOUT = HOISTED;
  static constexpr Schedule SCHEDULE = BY_CHUNKS;
  static constexpr bool RELOADS_B = true;
};
struct SmallReloading : SmallSwizzled {
  static constexpr bool RELOADS_A = true;
};
template <int SIDE>
struct SmallStages : Small {
  static constexpr int TILE = SIDE, DEPTH = 32, STAGES = 3;
  static constexpr Layout LAYOUT = HOISTED;
  static constexpr Schedule SCHEDULE = ONE_BARRIER;
};
GEMM(gemm_elements_32, SmallElements<32>)
GEMM(gemm_elements_64, SmallElements<64>)
GEMM(gemm_reloading_64, SmallReloading)
GEMM(gemm_swizzled_64, SmallSwizzled)
GEMM(gemm_three_stages_64, SmallStages<64>)
GEMM(gemm_three_stages_128, SmallStages<128>)
