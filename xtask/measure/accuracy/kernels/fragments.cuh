// Tiles of 16-bit numbers in shared memory, and the instructions that move and multiply them.
#pragma once

#include <cuda_fp16.h>

#include "common.cuh"

extern __shared__ __align__(128) char shared_memory[];

// How a row's 16-byte chunks lie. A swizzle's XOR is either worked out for each `ldmatrix`, or
// hoisted: worked out once for a lane, so that each `ldmatrix` only adds and flips constants.
enum Layout { PLAIN, PADDED, SWIZZLED, HOISTED };

template <int ROWS, int COLS, Layout LAYOUT>
struct Tile {
  static constexpr int STRIDE = 2 * COLS + (LAYOUT == PADDED ? 16 : 0);
  static constexpr int BYTES = ROWS * STRIDE;
  unsigned start;  // in bytes, from `shared_memory`

  __device__ static unsigned offset(unsigned row, unsigned col) {
    unsigned flip = LAYOUT < SWIZZLED ? 0 : (COLS == 32 ? row / 2 % 4 : row % 8) * 16;
    return row * STRIDE + (2 * col ^ flip);
  }

  template <class T>
  __device__ T& at(unsigned row, unsigned col) const {
    return *reinterpret_cast<T*>(shared_memory + start + offset(row, col));
  }

  // `top` is a multiple of 8, and `left` has no bit in common with the lane's own `col`.
  __device__ unsigned address(unsigned top, unsigned left, unsigned row, unsigned col) const {
    unsigned base = __cvta_generic_to_shared(shared_memory) + start;
    if (LAYOUT == HOISTED) return base + top * STRIDE + (offset(row, col) ^ 2 * left);
    return base + offset(top + row, left + col);
  }

  // From a matrix whose rows are `stride` apart, by the whole block.
  template <int THREADS, bool ASYNC = true>
  __device__ void fill(const half* from, int stride) const {
    unsigned row = threadIdx.x / (COLS / 8);
    unsigned col = threadIdx.x % (COLS / 8) * 8;
#pragma unroll
    for (int top = 0; top < ROWS; top += THREADS / (COLS / 8)) {
      const half* source = from + (top + row) * stride + col;
      if constexpr (ASYNC) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(top, 0, row, col)),
                     "l"(source));
      } else {
        at<uint4>(top + row, col) = *reinterpret_cast<const uint4*>(source);
      }
    }
  }

  // COUNT matrices of 8×8. Each lane gives the row and the column of one of their rows.
  template <int COUNT, bool TRANSPOSED>
  __device__ void load(unsigned* to, int top, int left, unsigned row, unsigned col) const {
    unsigned from = address(top, left, row, col);
    if constexpr (COUNT == 4 && TRANSPOSED) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "r"(from));
    } else if constexpr (COUNT == 4) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                   : "r"(from));
    } else if constexpr (TRANSPOSED) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                   : "=r"(to[0]), "=r"(to[1])
                   : "r"(from));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                   : "=r"(to[0]), "=r"(to[1])
                   : "r"(from));
    }
  }

  // The left factor of one product.
  __device__ void load_a(unsigned* to, int row, int depth) const {
    load<4, false>(to, row, depth, threadIdx.x % 16, threadIdx.x % 32 / 16 * 8);
  }

  // The right factors of COUNT / 2 products. The tile's rows run along k, or else along n.
  template <int COUNT, bool ALONG_K>
  __device__ void load_b(unsigned* to, int col, int depth) const {
    unsigned lane = threadIdx.x % (8 * COUNT);
    if constexpr (ALONG_K) {
      load<COUNT, false>(to, col, depth, lane % 8 + lane / 16 * 8, lane / 8 % 2 * 8);
    } else {
      load<COUNT, true>(to, depth, col, lane % 16, lane / 16 * 8);
    }
  }
};

__device__ inline void commit() { asm volatile("cp.async.commit_group;"); }

template <int PENDING>
__device__ void wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// 16×8×16, with sums in floats.
__device__ inline void multiply(float (&sums)[4], const unsigned* a, const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// The same, with sums in pairs of halves.
__device__ inline void multiply(unsigned (&sums)[2], const unsigned* a, const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, "
      "{%0, %1};"
      : "+r"(sums[0]), "+r"(sums[1])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

__device__ inline unsigned pack(float low, float high) {
  half2 pair = __floats2half2_rn(low, high);
  return reinterpret_cast<unsigned&>(pair);
}
