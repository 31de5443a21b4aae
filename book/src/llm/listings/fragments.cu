// Shows which elements of a 16×16 matrix `ldmatrix` gives to each lane.
#include <cstdio>

// ANCHOR: kernel
__global__ void show() {
  __shared__ __align__(16) unsigned short tile[16][16];
  int lane = threadIdx.x;
  for (int at = lane; at < 256; at += 32) tile[at / 16][at % 16] = at;
  __syncwarp();

  unsigned a[4];
  unsigned row = __cvta_generic_to_shared(&tile[lane % 16][lane / 16 * 8]);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(row)
               : "memory");
  // ANCHOR_END: kernel

  if (lane != 6) return;
  for (int i = 0; i < 4; ++i) {
    unsigned low = a[i] & 0xffff;
    unsigned high = a[i] >> 16;
    printf("lane 6, a[%d]: row %u, columns %u and %u\n", i, low / 16, low % 16, high % 16);
  }
}

int main() {
  show<<<1, 32>>>();
  return cudaDeviceSynchronize() != cudaSuccess;
}
