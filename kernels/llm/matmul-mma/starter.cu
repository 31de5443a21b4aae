// On the tensor cores, but each lane fetches its parts of the fragments from global memory.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 128;
constexpr int TILE = 64;   // a block has TILE × TILE outputs
constexpr int PATCH = 32;  // and a warp PATCH × PATCH

// sums (16×8) += a (16×16) · b (16×8), by a whole warp.
__device__ void mma(float (&sums)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Two neighbours of a row, or zeros past the matrix's edges.
__device__ unsigned load_pair(const bf16* matrix, int rows, int k, int row, int col) {
  return row < rows && col < k ? *reinterpret_cast<const unsigned*>(matrix + row * k + col) : 0;
}

// y (m×n) = x (m×k) · wᵀ, where w is n×k
extern "C" __global__ void matmul_mma(int m, int n, int k, const bf16* x, const bf16* w, bf16* y) {
  int warp = threadIdx.x / 32;
  int top = blockIdx.y * TILE + warp / 2 * PATCH;
  int left = blockIdx.x * TILE + warp % 2 * PATCH;
  // Of every 8×8 matrix, a lane holds two neighbours: in row `quad`, from column `pair` on.
  int quad = threadIdx.x % 32 / 4;
  int pair = threadIdx.x % 4 * 2;

  float sums[PATCH / 16][PATCH / 8][4] = {};
  for (int start = 0; start < k; start += 16) {
    for (int i = 0; i < PATCH / 16; ++i) {
      // Top left, bottom left, top right, bottom right.
      unsigned a[4];
      for (int part = 0; part < 4; ++part) {
        a[part] =
            load_pair(x, m, k, top + 16 * i + part % 2 * 8 + quad, start + part / 2 * 8 + pair);
      }
      for (int j = 0; j < PATCH / 8; ++j) {
        unsigned b[2];
        for (int part = 0; part < 2; ++part) {
          b[part] = load_pair(w, n, k, left + 8 * j + quad, start + part * 8 + pair);
        }
        mma(sums[i][j], a, b);
      }
    }
  }

  for (int i = 0; i < PATCH / 16; ++i) {
    for (int j = 0; j < PATCH / 8; ++j) {
      for (int part = 0; part < 4; ++part) {
        int row = top + 16 * i + part / 2 * 8 + quad;
        int col = left + 8 * j + pair + part % 2;
        if (row < m && col < n) y[row * n + col] = __float2bfloat16(sums[i][j][part]);
      }
    }
  }
}

__device__ Launch matmul_mma_launch(int m, int n, int k) {
  return {dim3(ceil_div(n, TILE), ceil_div(m, TILE)), dim3(THREADS)};
}
