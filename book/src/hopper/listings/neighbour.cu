#include <stdio.h>

#include <hopper.cuh>

// ANCHOR: kernel
__global__ __cluster_dims__(4) void pass_round(int* out) {
  __shared__ int own;
  own = 100 + cluster_rank();
  cluster_sync();  // every block has started, and has written its number
  out[blockIdx.x] = *in_block(&own, (cluster_rank() + 1) % 4);
  cluster_sync();  // nobody exits while its number may still be read
}
// ANCHOR_END: kernel

int main() {
  int* out;
  cudaMallocManaged(&out, 4 * sizeof(int));
  pass_round<<<4, 1>>>(out);
  cudaDeviceSynchronize();
  for (int block = 0; block < 4; ++block) printf("block %d read %d\n", block, out[block]);
  cudaFree(out);
}
