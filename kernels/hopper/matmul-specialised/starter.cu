// The TMA brings a pair of tiles, and each warpgroup multiplies them with wgmma.
#include <hopper.cuh>

using bf16 = __nv_bfloat16;

constexpr int TILE_M = 128;  // 64 rows for each warpgroup
constexpr int TILE_N = 128;
constexpr int TILE_K = 64;  // 128 bytes, which is the swizzle's span
constexpr int THREADS = TILE_M / 64 * WARPGROUP;

__global__ __launch_bounds__(THREADS) void matmul(int m, int n, int k,
                                                  const __grid_constant__ CUtensorMap x,
                                                  const __grid_constant__ CUtensorMap w, bf16* y) {
  __shared__ alignas(1024) bf16 x_tile[TILE_M][TILE_K];
  __shared__ alignas(1024) bf16 w_tile[TILE_N][TILE_K];
  __shared__ Mbarrier arrived;
  int first_row = blockIdx.y * TILE_M;
  int first_col = blockIdx.x * TILE_N;
  int own_row = threadIdx.x / WARPGROUP * 64;
  if (threadIdx.x == 0) arrived.init(1);

  float sums[TILE_N / 2] = {};
  for (int step = 0; step * TILE_K < k; ++step) {
    __syncthreads();  // the mbarrier exists, and the last tiles are no longer in use
    if (threadIdx.x == 0) {
      arrived.arrive_expecting(sizeof(x_tile) + sizeof(w_tile));
      tma_load(x_tile, x, first_row, step * TILE_K, arrived);
      tma_load(w_tile, w, first_col, step * TILE_K, arrived);
    }
    arrived.wait(step % 2);

    wgmma_fence();
#pragma unroll
    for (int along = 0; along < TILE_K; along += 16) {
      wgmma(sums, &x_tile[own_row][along], &w_tile[0][along]);
    }
    wgmma_commit();
    wgmma_wait<0>(sums);
  }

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
  matmul<<<dim3(ceil_div(n, TILE_N), ceil_div(m, TILE_M)), THREADS>>>(m, n, k, x_map, w_map, y);
}
