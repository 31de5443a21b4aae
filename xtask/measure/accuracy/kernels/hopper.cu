// The rungs of a published GEMM ladder for the H100, written to its descriptions. Both factors are
// n×n, in BF16, and stored along k. The result is column-major. Every map has boxes of 64×64.
#include <hopper.cuh>

using bf16 = __nv_bfloat16;
using Map = const CUtensorMap&;

constexpr int BOX = 64;

template <int M, int N>
struct alignas(1024) Stage {
  bf16 a[M][BOX];
  bf16 b[N][BOX];
};

template <int ROWS>
__device__ void load(bf16 (&tile)[ROWS][BOX], Map map, int row, int along, Mbarrier& full) {
#pragma unroll
  for (int box = 0; box < ROWS; box += BOX) tma_load(tile[box], map, row + box, along, full);
}

// One warpgroup's sums, for so many boxes of rows.
template <int BOXES, int N>
struct Sums {
  float of[BOXES][N / 2] = {};

  template <int M>
  __device__ void add(const Stage<M, N>& stage, int own_row) {
    wgmma_fence();
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
#pragma unroll
      for (int along = 0; along < BOX; along += 16) {
        wgmma(of[box], &stage.a[own_row + BOX * box][along], &stage.b[0][along]);
      }
    }
    wgmma_commit();
#pragma unroll
    for (auto& sums : of) wgmma_wait<0>(sums);
  }

  // `corner` is the first element of a column-major matrix with this stride.
  __device__ void store(bf16* corner, int stride) const {
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
#pragma unroll
      for (int at = 0; at < N / 2; ++at) {
        corner[column_of_sum(at) * stride + BOX * box + row_of_sum(at)] = of[box][at];
      }
    }
  }
};

// One warpgroup fetches and multiplies by turns.
template <int SIDE>
__device__ void by_turns(int n, Map a, Map b, bf16* c) {
  __shared__ Stage<SIDE, SIDE> stage;
  __shared__ Mbarrier full;
  int row = blockIdx.y * SIDE;
  int col = blockIdx.x * SIDE;
  if (threadIdx.x == 0) full.init(WARPGROUP);
  Sums<SIDE / BOX, SIDE> sums;
  for (int step = 0; step < n / BOX; ++step) {
    __syncthreads();
    if (threadIdx.x == 0) {
      load(stage.a, a, row, step * BOX, full);
      load(stage.b, b, col, step * BOX, full);
      full.arrive_expecting(sizeof(stage));
    } else {
      full.arrive();
    }
    full.wait(step % 2);
    sums.add(stage, 0);
  }
  sums.store(c + col * n + row, n);
}

struct Specialised {
  static constexpr int N = 128;
  static constexpr int CONSUMERS = 1;
  static constexpr int STAGES = 5;
  static constexpr int CLUSTER = 1;
  static constexpr bool ALL_ARRIVE = true;
  static constexpr bool STORES_BY_TMA = false;
};

struct Wide : Specialised {
  static constexpr int N = 256;
  static constexpr int CONSUMERS = 2;
  static constexpr int STAGES = 3;
};

struct FewArrivals : Wide {
  static constexpr bool ALL_ARRIVE = false;
};

struct Clustered : FewArrivals {
  static constexpr int CLUSTER = 2;
};

struct BulkStores : Clustered {
  static constexpr bool STORES_BY_TMA = true;
};

// A producer and its consumers. A block takes every gridDim.x-th tile, in patches of 16×8.
template <class Rung>
struct Pipeline {
  static constexpr int M = 128;
  static constexpr int OWN_ROWS = M / Rung::CONSUMERS;

  Stage<M, Rung::N> stages[Rung::STAGES];
  bf16 results[Rung::CONSUMERS][Rung::STORES_BY_TMA ? Rung::N : 8][BOX];
  Mbarrier full[Rung::STAGES];
  Mbarrier empty[Rung::STAGES];

  template <class Work>
  static __device__ void for_each_tile(int n, Work work) {
    int patches_across = n / Rung::N / 8;
    int step = 0;
    for (int tile = blockIdx.x; tile < n / M * (n / Rung::N); tile += gridDim.x) {
      int patch = tile / 128;
      work((patch / patches_across * 16 + tile % 16) * M,
           (patch % patches_across * 8 + tile % 128 / 16) * Rung::N, step);
      step += n / BOX;
    }
  }

  __device__ void produce(int n, Map a, Map b, int row, int col, int step) {
    for (int along = 0; along < n; along += BOX, ++step) {
      int at = step % Rung::STAGES;
      empty[at].wait(1 - step / Rung::STAGES % 2);
      full[at].arrive_expecting(sizeof(stages[at]));
      load(stages[at].a, a, row, along, full[at]);
      if (Rung::CLUSTER == 1) {
        load(stages[at].b, b, col, along, full[at]);
      } else if (cluster_rank() == 0) {
        for (int box = 0; box < Rung::N; box += BOX) {
          tma_multicast(stages[at].b[box], b, col + box, along, full[at], 3);
        }
      }
    }
  }

  __device__ void consume(int n, bf16* c, Map c_map, int row, int col, int step) {
    int consumer = threadIdx.x / WARPGROUP - 1;
    int thread = threadIdx.x % WARPGROUP;
    Sums<OWN_ROWS / BOX, Rung::N> sums;
    for (int along = 0; along < n; along += BOX, ++step) {
      int at = step % Rung::STAGES;
      full[at].wait(step / Rung::STAGES % 2);
      sums.add(stages[at], consumer * OWN_ROWS);
      if (Rung::CLUSTER > 1) {
        if (thread < Rung::CLUSTER) empty[at].arrive_in_block(thread);
      } else if (Rung::ALL_ARRIVE || thread == 0) {
        empty[at].arrive();
      }
    }
    row += consumer * OWN_ROWS;
    if (!Rung::STORES_BY_TMA) return sums.store(c + col * n + row, n);

    // The time is all that matters here, so the results are not laid out for the map's swizzle.
    tma_wait<0>();
    warpgroup_sync(1 + consumer);
    sums.store(results[consumer][0], BOX);
    fence_proxy_async();
    warpgroup_sync(1 + consumer);
    if (thread == 0) {
      for (int box = 0; box < Rung::N; box += BOX) {
        tma_store(c_map, col + box, row, results[consumer][box]);
      }
      tma_commit();
    }
  }

  __device__ void run(int n, Map a, Map b, Map c_map, bf16* c) {
    if (threadIdx.x < Rung::STAGES) {
      full[threadIdx.x].init(1);
      empty[threadIdx.x].init(Rung::CONSUMERS * (Rung::ALL_ARRIVE ? WARPGROUP : Rung::CLUSTER));
    }
    synchronise();
    if (threadIdx.x < WARPGROUP) {
      if (Rung::CONSUMERS > 1) give_up_registers<24>();
      if (threadIdx.x == 0) {
        for_each_tile(n, [&](int row, int col, int step) { produce(n, a, b, row, col, step); });
      }
    } else {
      if (Rung::CONSUMERS > 1) take_registers<240>();
      for_each_tile(n, [&](int row, int col, int step) { consume(n, c, c_map, row, col, step); });
      if (Rung::STORES_BY_TMA) tma_wait<0>();
    }
    if (Rung::CLUSTER > 1) cluster_sync();
  }

  static __device__ void synchronise() { Rung::CLUSTER > 1 ? cluster_sync() : __syncthreads(); }
};

#define PARAMETERS                                                                          \
  int n, int, const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, \
      const __grid_constant__ CUtensorMap c_map, bf16 *c

extern "C" __global__ __launch_bounds__(WARPGROUP) void hopper_small_tiles(PARAMETERS) {
  by_turns<64>(n, a, b, c);
}

extern "C" __global__ __launch_bounds__(WARPGROUP) void hopper_large_tiles(PARAMETERS) {
  by_turns<128>(n, a, b, c);
}

extern __shared__ __align__(1024) char dynamic[];

#define PIPELINE(name, Rung, ...)                                               \
  extern "C" __global__ __launch_bounds__((1 + Rung::CONSUMERS) * WARPGROUP, 1) \
      __VA_ARGS__ void name(PARAMETERS) {                                       \
    reinterpret_cast<Pipeline<Rung>*>(dynamic)->run(n, a, b, c_map, c);         \
  }

PIPELINE(hopper_specialised, Specialised)
PIPELINE(hopper_wide, Wide)
PIPELINE(hopper_few_arrivals, FewArrivals)
PIPELINE(hopper_clustered, Clustered, __cluster_dims__(2))
PIPELINE(hopper_bulk_stores, BulkStores, __cluster_dims__(2))
