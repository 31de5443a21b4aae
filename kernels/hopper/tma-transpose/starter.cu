// One thread copies a tile in, the block turns it, and one thread copies it out.
#include <hopper.cuh>

constexpr int TILE = 32;  // a row of floats is 128 bytes
constexpr int WARPS = 4;

__global__ void transpose(const __grid_constant__ CUtensorMap in,
                          const __grid_constant__ CUtensorMap out) {
  __shared__ alignas(1024) float tile[TILE * TILE];
  __shared__ alignas(1024) float turned[TILE * TILE];
  __shared__ Mbarrier arrived;
  int row = blockIdx.y * TILE;
  int col = blockIdx.x * TILE;

  if (threadIdx.x == 0) {
    arrived.init(1);
    arrived.arrive_expecting(sizeof(tile));
    tma_load(tile, in, row, col, arrived);
  }
  __syncthreads();  // the mbarrier exists before anyone waits at it
  arrived.wait(0);

  int lane = threadIdx.x % 32;
  for (int at = threadIdx.x / 32; at < TILE; at += WARPS) {
    turned[at * TILE + lane] = tile[lane * TILE + at];
  }
  fence_proxy_async();
  __syncthreads();  // every element is in place before the TMA reads any

  if (threadIdx.x == 0) {
    tma_store(out, col, row, turned);
    tma_commit();
    tma_wait<0>();  // the block must outlive the copy
  }
}

extern "C" void solve(int rows, int cols, const float* in, float* out) {
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  dim3 grid(ceil_div(cols, TILE), ceil_div(rows, TILE));
  transpose<<<grid, 32 * WARPS>>>(make_tensor_map(in, rows, cols, TILE, TILE, swizzle),
                                  make_tensor_map(out, cols, rows, TILE, TILE, swizzle));
}
