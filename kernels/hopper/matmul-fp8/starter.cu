// One stage, and a wait after every product.
#include <hopper.cuh>

using bf16 = __nv_bfloat16;
using fp8 = __nv_fp8_e4m3;

constexpr int GROUP = 128;  // the elements along k that share a scale, and the swizzle's span
constexpr int TILE_M = 128;
constexpr int TILE_N = 128;
constexpr int THREADS = TILE_M / 64 * WARPGROUP;

__global__ __launch_bounds__(THREADS) void matmul(int m, int n, int k,
                                                  const __grid_constant__ CUtensorMap x,
                                                  const float* x_scales,
                                                  const __grid_constant__ CUtensorMap w,
                                                  const float* w_scales, bf16* y) {
  __shared__ alignas(1024) fp8 x_tile[TILE_M][GROUP];
  __shared__ alignas(1024) fp8 w_tile[TILE_N][GROUP];
  __shared__ Mbarrier arrived;
  int first_row = blockIdx.y * TILE_M;
  int first_col = blockIdx.x * TILE_N;
  int own_row = threadIdx.x / WARPGROUP * 64;
  int groups = ceil_div(k, GROUP);
  if (threadIdx.x == 0) arrived.init(1);

  float sums[TILE_N / 2] = {};
  for (int group = 0; group < groups; ++group) {
    __syncthreads();  // the mbarrier exists, and the last tiles are no longer in use
    if (threadIdx.x == 0) {
      arrived.arrive_expecting(sizeof(x_tile) + sizeof(w_tile));
      tma_load(x_tile, x, first_row, group * GROUP, arrived);
      tma_load(w_tile, w, first_col, group * GROUP, arrived);
    }
    arrived.wait(group % 2);

    // A thread's sums are in two rows.
    float scales[2];
    for (int half = 0; half < 2; ++half) {
      int row = min(first_row + own_row + row_of_sum(2 * half), m - 1);
      scales[half] = x_scales[row * groups + group] * w_scales[blockIdx.x * groups + group];
    }
    for (int along = 0; along < GROUP; along += 32) {
      float partial[TILE_N / 2];
      wgmma_fence();
      wgmma(partial, &x_tile[own_row][along], &w_tile[0][along], false);
      wgmma_commit();
      wgmma_wait<0>(partial);
#pragma unroll
      for (int at = 0; at < TILE_N / 2; ++at) sums[at] += scales[at / 2 % 2] * partial[at];
    }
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

extern "C" void solve(int m, int n, int k, const fp8* x, const float* x_scales, const fp8* w,
                      const float* w_scales, bf16* y) {
  CUtensorMap x_map = make_tensor_map(x, m, k, TILE_M, GROUP, CU_TENSOR_MAP_SWIZZLE_128B);
  CUtensorMap w_map = make_tensor_map(w, n, k, TILE_N, GROUP, CU_TENSOR_MAP_SWIZZLE_128B);
  dim3 grid(ceil_div(n, TILE_N), ceil_div(m, TILE_M));
  matmul<<<grid, THREADS>>>(m, n, k, x_map, x_scales, w_map, w_scales, y);
}
