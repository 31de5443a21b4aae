#include <stdio.h>

#include <hopper.cuh>

// ANCHOR: kernel
__global__ void show(const __grid_constant__ CUtensorMap map) {
  __shared__ alignas(1024) int tile[8][32];
  __shared__ Mbarrier arrived;
  arrived.init(1);
  arrived.arrive_expecting(sizeof(tile));
  tma_load(tile, map, 0, 0, arrived);
  arrived.wait(0);

  for (int row = 0; row < 8; ++row) {
    const int* at = tile[row];
    printf("row %d: %2d %2d %2d %2d %2d %2d %2d %2d\n", row, at[0], at[4], at[8], at[12], at[16],
           at[20], at[24], at[28]);
  }
}
// ANCHOR_END: kernel

int main() {
  // ANCHOR: host
  int* matrix;
  cudaMallocManaged(&matrix, 100 * 64 * sizeof(int));
  for (int i = 0; i < 100 * 64; ++i) matrix[i] = i % 64;  // each element is its column
  CUtensorMap map = make_tensor_map(matrix, 100, 64, 8, 32, CU_TENSOR_MAP_SWIZZLE_128B);
  show<<<1, 1>>>(map);
  // ANCHOR_END: host
  cudaDeviceSynchronize();
  cudaFree(matrix);
}
