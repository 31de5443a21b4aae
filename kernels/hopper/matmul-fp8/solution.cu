// The tensor cores sum one group of 128, and the FP32 pipe scales that and adds it to the total.
#include <hopper.cuh>

using bf16 = __nv_bfloat16;
using fp8 = __nv_fp8_e4m3;

constexpr int GROUP = 128;  // the elements along k that share a scale, and the swizzle's span
constexpr int CONSUMERS = 2;
constexpr int TILE_M = 64 * CONSUMERS;
constexpr int TILE_N = 256;
constexpr int BLOCKS_OF_W = TILE_N / GROUP;  // each has its own scale
constexpr int STAGES = 4;
constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP;

struct alignas(1024) Stage {
  fp8 x[TILE_M][GROUP];
  fp8 w[TILE_N][GROUP];
};

struct Ring {
  Stage stages[STAGES];
  Mbarrier full[STAGES];   // its tiles have arrived
  Mbarrier empty[STAGES];  // every consumer has finished with them
};

// What one thread needs for one group.
struct Scales {
  float of_rows[2];
  float of_w[BLOCKS_OF_W];
};

__device__ void produce(Ring& ring, int groups, const CUtensorMap& x, const CUtensorMap& w,
                        int first_row, int first_col) {
  for (int group = 0; group < groups; ++group) {
    int stage = group % STAGES;
    // The first time round, this passes at once.
    ring.empty[stage].wait(1 - group / STAGES % 2);
    ring.full[stage].arrive_expecting(sizeof(Stage));
    tma_load(ring.stages[stage].x, x, first_row, group * GROUP, ring.full[stage]);
    tma_load(ring.stages[stage].w, w, first_col, group * GROUP, ring.full[stage]);
  }
}

// 64 rows of x by 128 of w, along one group.
__device__ void multiply(float (&partial)[GROUP / 2], const fp8* x, const fp8* w) {
  wgmma_fence();
#pragma unroll
  for (int along = 0; along < GROUP; along += 32) wgmma(partial, x + along, w + along, along > 0);
  wgmma_commit();
  wgmma_wait<0>(partial);
}

__device__ unsigned packed(float low, float high) {
  __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
  return pair.x | unsigned(pair.y) << 16;
}

// Neighbouring lanes swap sums of neighbouring squares, so that four lanes fill a sector of 32
// bytes.
__device__ void store(const float (&sums)[TILE_N / 2], int m, int n, bf16* y, int first_row,
                      int first_col) {
  bool is_odd = threadIdx.x % 2;
#pragma unroll
  for (int pair = 0; pair < TILE_N / 8; ++pair) {
    int at = pair / 2 * 8 + pair % 2 * 2;
    unsigned left = packed(sums[at], sums[at + 1]);
    unsigned right = packed(sums[at + 4], sums[at + 5]);
    unsigned given = __shfl_xor_sync(~0u, is_odd ? left : right, 1);
    int row = first_row + row_of_sum(at);
    int col = first_col + column_of_sum(at) + (is_odd ? 6 : 0);
    if (row < m && col < n) {
      *reinterpret_cast<uint2*>(&y[size_t(row) * n + col]) =
          make_uint2(is_odd ? given : left, is_odd ? right : given);
    }
  }
}

__global__ __launch_bounds__(THREADS, 1) void matmul(int m, int n, int k,
                                                     const __grid_constant__ CUtensorMap x,
                                                     const float* __restrict__ x_scales,
                                                     const __grid_constant__ CUtensorMap w,
                                                     const float* __restrict__ w_scales, bf16* y) {
  extern __shared__ Ring rings[];
  Ring& ring = rings[0];
  int first_row = blockIdx.y * TILE_M;
  int first_col = blockIdx.x * TILE_N;
  int groups = ceil_div(k, GROUP);
  if (threadIdx.x < STAGES) {
    ring.full[threadIdx.x].init(1);
    ring.empty[threadIdx.x].init(CONSUMERS);
  }
  __syncthreads();  // the mbarriers exist before anyone uses them

  if (threadIdx.x < WARPGROUP) {
    give_up_registers<24>();
    if (threadIdx.x == 0) produce(ring, groups, x, w, first_row, first_col);
    return;
  }
  take_registers<240>();
  int own_row = (threadIdx.x / WARPGROUP - 1) * 64;
  // A thread's sums are in two rows. Those past the edge are not stored, so any scale will do.
  int upper_row = min(first_row + own_row + row_of_sum(0), m - 1);
  int lower_row = min(upper_row + 8, m - 1);

  auto load_scales = [&](int group) {
    Scales scales = {{x_scales[upper_row * groups + group], x_scales[lower_row * groups + group]}};
#pragma unroll
    for (int block = 0; block < BLOCKS_OF_W; ++block) {
      scales.of_w[block] = w_scales[min(first_col + block * GROUP, n - 1) / GROUP * groups + group];
    }
    return scales;
  };

  float sums[TILE_N / 2] = {};
  Scales next = load_scales(0);
  for (int group = 0; group < groups; ++group) {
    int stage = group % STAGES;
    // A group ahead, since a load takes longer than a product.
    Scales scales = next;
    next = load_scales(min(group + 1, groups - 1));
    ring.full[stage].wait(group / STAGES % 2);
#pragma unroll
    for (int block = 0; block < BLOCKS_OF_W; ++block) {
      float partial[GROUP / 2];
      multiply(partial, ring.stages[stage].x[own_row], ring.stages[stage].w[block * GROUP]);
      // Meanwhile the other consumer has the tensor cores.
#pragma unroll
      for (int at = 0; at < GROUP / 2; ++at) {
        float scale = scales.of_rows[at / 2 % 2] * scales.of_w[block];
        sums[block * GROUP / 2 + at] += scale * partial[at];
      }
    }
    if (threadIdx.x % WARPGROUP == 0) ring.empty[stage].arrive();
  }

  store(sums, m, n, y, first_row + own_row, first_col);
}

extern "C" void solve(int m, int n, int k, const fp8* x, const float* x_scales, const fp8* w,
                      const float* w_scales, bf16* y) {
  CUtensorMap x_map = make_tensor_map(x, m, k, TILE_M, GROUP, CU_TENSOR_MAP_SWIZZLE_128B);
  CUtensorMap w_map = make_tensor_map(w, n, k, TILE_N, GROUP, CU_TENSOR_MAP_SWIZZLE_128B);
  cudaFuncSetAttribute(matmul, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Ring));
  dim3 grid(ceil_div(n, TILE_N), ceil_div(m, TILE_M));
  matmul<<<grid, THREADS, sizeof(Ring)>>>(m, n, k, x_map, x_scales, w_map, w_scales, y);
}
