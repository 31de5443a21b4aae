// The swizzle spreads a column over the banks, as padding would.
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

  // Eight lanes read at a time, from eight rows, whose chunks the swizzle has put in different
  // banks.
  int lane = threadIdx.x % 32;
  for (int first = threadIdx.x / 32 * 4; first < TILE; first += 4 * WARPS) {
    float4 chunk = *reinterpret_cast<float4*>(tile + swizzled(lane, 4 * first) / 4);
    turned[swizzled(first, 4 * lane) / 4] = chunk.x;
    turned[swizzled(first + 1, 4 * lane) / 4] = chunk.y;
    turned[swizzled(first + 2, 4 * lane) / 4] = chunk.z;
    turned[swizzled(first + 3, 4 * lane) / 4] = chunk.w;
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
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
  dim3 grid(ceil_div(cols, TILE), ceil_div(rows, TILE));
  transpose<<<grid, 32 * WARPS>>>(make_tensor_map(in, rows, cols, TILE, TILE, swizzle),
                                  make_tensor_map(out, cols, rows, TILE, TILE, swizzle));
}
