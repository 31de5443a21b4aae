// Warp specialisation: one thread keeps a ring of stages full, and two warpgroups only multiply.
#include <hopper.cuh>

using bf16 = __nv_bfloat16;

constexpr int CONSUMERS = 2;
constexpr int TILE_M = 64 * CONSUMERS;
constexpr int TILE_N = 256;
constexpr int TILE_K = 64;  // 128 bytes, which is the swizzle's span
constexpr int STAGES = 4;
constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP;

struct alignas(1024) Stage {
  bf16 x[TILE_M][TILE_K];
  bf16 w[TILE_N][TILE_K];
};

struct Ring {
  Stage stages[STAGES];
  Mbarrier full[STAGES];   // its tiles have arrived
  Mbarrier empty[STAGES];  // every consumer has finished with them
};

__device__ void produce(Ring& ring, int steps, const CUtensorMap& x, const CUtensorMap& w,
                        int first_row, int first_col) {
  for (int step = 0; step < steps; ++step) {
    int stage = step % STAGES;
    // The first time round, this passes at once.
    ring.empty[stage].wait(1 - step / STAGES % 2);
    ring.full[stage].arrive_expecting(sizeof(Stage));
    tma_load(ring.stages[stage].x, x, first_row, step * TILE_K, ring.full[stage]);
    tma_load(ring.stages[stage].w, w, first_col, step * TILE_K, ring.full[stage]);
  }
}

__device__ void consume(Ring& ring, int steps, int own_row, float (&sums)[TILE_N / 2]) {
  for (int step = 0; step < steps; ++step) {
    int stage = step % STAGES;
    ring.full[stage].wait(step / STAGES % 2);
    wgmma_fence();
#pragma unroll
    for (int along = 0; along < TILE_K; along += 16) {
      wgmma(sums, &ring.stages[stage].x[own_row][along], &ring.stages[stage].w[0][along]);
    }
    wgmma_commit();
    // While this consumer waits, the other has the tensor cores.
    wgmma_wait<0>(sums);
    if (threadIdx.x % WARPGROUP == 0) ring.empty[stage].arrive();
  }
}

__global__ __launch_bounds__(THREADS, 1) void matmul(int m, int n, int k,
                                                     const __grid_constant__ CUtensorMap x,
                                                     const __grid_constant__ CUtensorMap w,
                                                     bf16* y) {
  extern __shared__ Ring rings[];
  Ring& ring = rings[0];
  int first_row = blockIdx.y * TILE_M;
  int first_col = blockIdx.x * TILE_N;
  int steps = ceil_div(k, TILE_K);
  if (threadIdx.x < STAGES) {
    ring.full[threadIdx.x].init(1);
    ring.empty[threadIdx.x].init(CONSUMERS);
  }
  __syncthreads();  // the mbarriers exist before anyone uses them

  if (threadIdx.x < WARPGROUP) {
    give_up_registers<40>();
    if (threadIdx.x == 0) produce(ring, steps, x, w, first_row, first_col);
    return;
  }
  take_registers<232>();
  int own_row = (threadIdx.x / WARPGROUP - 1) * 64;
  float sums[TILE_N / 2] = {};
  consume(ring, steps, own_row, sums);

#pragma unroll
  for (int at = 0; at < TILE_N / 2; at += 2) {
    int row = first_row + own_row + row_of_sum(at);
    int col = first_col + column_of_sum(at);
    if (row < m && col < n) {
      *reinterpret_cast<__nv_bfloat162*>(&y[size_t(row) * n + col]) =
          __floats2bfloat162_rn(sums[at], sums[at + 1]);
    }
  }
}

extern "C" void solve(int m, int n, int k, const bf16* x, const bf16* w, bf16* y) {
  CUtensorMap x_map = make_tensor_map(x, m, k, TILE_M, TILE_K, CU_TENSOR_MAP_SWIZZLE_128B);
  CUtensorMap w_map = make_tensor_map(w, n, k, TILE_N, TILE_K, CU_TENSOR_MAP_SWIZZLE_128B);
  cudaFuncSetAttribute(matmul, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Ring));
  dim3 grid(ceil_div(n, TILE_N), ceil_div(m, TILE_M));
  matmul<<<grid, THREADS, sizeof(Ring)>>>(m, n, k, x_map, w_map, y);
}
