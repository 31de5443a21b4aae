// cuBLASXt's products, in terms of cuBLAS. The matrices may be in the host's memory or a GPU's.
// Each of the chosen GPUs gets all of A and a share of the columns, where NVIDIA's library deals
// out tiles.
#pragma once
#pragma GCC system_header
#include <cublas_v2.h>

#include <algorithm>
#include <vector>

struct cublasXtContext {
  std::vector<int> devices;
  int block_dim = 1024;
};
typedef cublasXtContext* cublasXtHandle_t;

namespace warpcamp_xt {

// A dense copy of a matrix on the current GPU.
template <class T>
struct Matrix {
  T* values = nullptr;
  size_t rows = 0, columns = 0;

  bool allocate(size_t new_rows, size_t new_columns) {
    rows = new_rows;
    columns = new_columns;
    return cudaMalloc((void**)&values, rows * columns * sizeof(T)) == cudaSuccess;
  }

  bool copy(T* to, size_t to_stride, const T* from, size_t from_stride) const {
    return cudaMemcpy2D(to, to_stride * sizeof(T), from, from_stride * sizeof(T), rows * sizeof(T),
                        columns, cudaMemcpyDefault) == cudaSuccess;
  }

  bool load(const T* from, size_t stride) { return copy(values, rows, from, stride); }
};

// One GPU's part of a product.
template <class T>
struct Share {
  cublasHandle_t handle = nullptr;
  Matrix<T> a, b, c;
};

template <class T, class Gemm>
cublasStatus_t gemm(Gemm multiply, cublasXtHandle_t xt, cublasOperation_t op_a,
                    cublasOperation_t op_b, size_t m, size_t n, size_t k, const T* alpha,
                    const T* a, size_t lda, const T* b, size_t ldb, const T* beta, T* c,
                    size_t ldc) {
  if (!xt || xt->devices.empty()) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  const bool is_a_plain = op_a == CUBLAS_OP_N, is_b_plain = op_b == CUBLAS_OP_N;
  if (lda < (is_a_plain ? m : k) || ldb < (is_b_plain ? k : n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const size_t width = (n + xt->devices.size() - 1) / xt->devices.size();
  std::vector<Share<T>> shares((n + width - 1) / width);
  int current = 0;
  cudaGetDevice(&current);

  const auto start = [&](Share<T>& share, size_t first) {
    const size_t count = std::min(width, n - first);
    const bool has_room = share.a.allocate(is_a_plain ? m : k, is_a_plain ? k : m) &&
                          share.b.allocate(is_b_plain ? k : count, is_b_plain ? count : k) &&
                          share.c.allocate(m, count);
    if (!has_room) return CUBLAS_STATUS_ALLOC_FAILED;
    if (!share.a.load(a, lda) || !share.b.load(b + first * (is_b_plain ? ldb : 1), ldb) ||
        (*beta != 0 && !share.c.load(c + first * ldc, ldc))) {
      return CUBLAS_STATUS_MAPPING_ERROR;
    }
    if (const cublasStatus_t failure = cublasCreate(&share.handle)) return failure;
    return multiply(share.handle, op_a, op_b, m, count, k, alpha, share.a.values,
                    std::max<size_t>(share.a.rows, 1), share.b.values,
                    std::max<size_t>(share.b.rows, 1), beta, share.c.values, m);
  };
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (size_t index = 0; index < shares.size() && !status; index++) {
    cudaSetDevice(xt->devices[index]);
    status = start(shares[index], index * width);
  }
  for (size_t index = 0; index < shares.size(); index++) {
    Share<T>& share = shares[index];
    cudaSetDevice(xt->devices[index]);
    if (!status && !share.c.copy(c + index * width * ldc, ldc, share.c.values, m)) {
      status = CUBLAS_STATUS_MAPPING_ERROR;
    }
    for (T* values : {share.a.values, share.b.values, share.c.values}) cudaFree(values);
    if (share.handle) cublasDestroy(share.handle);
  }
  cudaSetDevice(current);
  return status;
}

}  // namespace warpcamp_xt

inline cublasStatus_t cublasXtCreate(cublasXtHandle_t* handle) {
  *handle = new cublasXtContext;
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasXtDestroy(cublasXtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasXtDeviceSelect(cublasXtHandle_t handle, int count, int devices[]) {
  int installed = 0;
  cudaGetDeviceCount(&installed);
  const auto exists = [=](int device) { return 0 <= device && device < installed; };
  if (count < 1 || !std::all_of(devices, devices + count, exists)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  handle->devices.assign(devices, devices + count);
  return CUBLAS_STATUS_SUCCESS;
}

// The size of a tile is only kept.
inline cublasStatus_t cublasXtSetBlockDim(cublasXtHandle_t handle, int size) {
  if (size < 1) return CUBLAS_STATUS_INVALID_VALUE;
  handle->block_dim = size;
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasXtGetBlockDim(cublasXtHandle_t handle, int* size) {
  *size = handle->block_dim;
  return CUBLAS_STATUS_SUCCESS;
}

#define WARPCAMP_XT_GEMM(letter, T)                                                                \
  inline cublasStatus_t cublasXt##letter##gemm(                                                    \
      cublasXtHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, size_t m, size_t n, \
      size_t k, const T* alpha, const T* a, size_t lda, const T* b, size_t ldb, const T* beta,     \
      T* c, size_t ldc) {                                                                          \
    return warpcamp_xt::gemm(cublas##letter##gemm, handle, op_a, op_b, m, n, k, alpha, a, lda, b,  \
                             ldb, beta, c, ldc);                                                   \
  }
WARPCAMP_XT_GEMM(S, float)
WARPCAMP_XT_GEMM(D, double)
#undef WARPCAMP_XT_GEMM
