// Mistakes with cuBLAS and cuSPARSE. The argument chooses one.
#include <cublas_v2.h>
#include <cusparse.h>

#include <string>

#include "../programs/expect.h"

constexpr int N = 4;
const float one = 1, zero = 0;
cublasHandle_t blas;

void multiply(const float* a, const float* b, float* c, const float* beta = &zero, int ld = N) {
  cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, a, ld, b, N, beta, c, N);  // gemm
}

void multiply(cusparseSpMatDescr_t a, float* x, float* y, size_t missing_bytes = 0) {
  cusparseHandle_t h;
  cusparseDnVecDescr_t in, out;
  OK(cusparseCreate(&h) || cusparseCreateDnVec(&in, 2, x, CUDA_R_32F) ||
     cusparseCreateDnVec(&out, 2, y, CUDA_R_32F));
  const auto op = CUSPARSE_OPERATION_NON_TRANSPOSE;
  const auto any = CUSPARSE_SPMV_ALG_DEFAULT;
  size_t bytes;
  void* d_workspace;
  OK(cusparseSpMV_bufferSize(h, op, &one, a, in, &zero, out, CUDA_R_32F, any, &bytes));
  OK(cudaMalloc(&d_workspace, bytes - missing_bytes));
  cusparseSpMV(h, op, &one, a, in, &zero, out, CUDA_R_32F, any, d_workspace);  // spmv
}

template <class Index>
cusparseSpMatDescr_t csr(std::initializer_list<Index> offsets, std::initializer_list<Index> columns,
                         float* values) {
  cusparseSpMatDescr_t a;
  OK(cusparseCreateCsr(&a, 2, 2, 2, to_gpu(offsets.begin(), 3), to_gpu(columns.begin(), 2), values,
                       CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                       CUDA_R_32F));
  return a;
}

int main(int, char** arguments) {
  const std::string mistake = arguments[1];
  float values[N * N] = {1, 2, 3}, *d_a, *d_c;
  OK(cudaMalloc(&d_a, sizeof values));
  OK(cudaMalloc(&d_c, sizeof values));
  OK(cudaMemcpy(d_a, values, sizeof values, cudaMemcpyHostToDevice) || cublasCreate(&blas));

  if (mistake == "overrun") multiply(d_a, d_a, d_c, &zero, N + 1);
  if (mistake == "host-pointer") multiply(d_a, values, d_c);
  if (mistake == "in-place") multiply(d_a, d_a, d_a);
  if (mistake == "unwritten") multiply(d_a, d_a, d_c, &one);
  if (mistake == "freed") {
    OK(cudaFree(d_c));
    multiply(d_a, d_a, d_c);
  }
  if (mistake == "pointer-mode") {
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    multiply(d_a, d_a, d_c);
  }
  if (mistake == "other-gpu") {
    OK(cudaSetDevice(1) || cublasCreate(&blas));
    multiply(d_a, d_a, d_c);
  }
  if (mistake == "two-streams") {
    for (int round = 0; round < 2; round++) {
      cudaStream_t stream;
      OK(cudaStreamCreate(&stream) || cublasSetStream(blas, stream));
      multiply(d_a, d_a, d_c);
    }
  }
  if (mistake == "no-stride") {
    const auto op = CUBLAS_OP_N;
    const auto batched = cublasSgemmStridedBatched;
    batched(blas, op, op, 2, 2, 2, &one, d_a, 2, 4, d_a, 2, 4, &zero, d_c, 2, 0, 2);  // batch
  }

  if (mistake == "column") multiply(csr({0, 1, 2}, {1, 2}, d_a), d_a, d_c);
  if (mistake == "wide-indices") multiply(csr({0l, 1l, 2l}, {0l, 1l}, d_a), d_a, d_c);
  if (mistake == "workspace") multiply(csr({0, 1, 2}, {0, 1}, d_a), d_a, d_c, 1);
  if (mistake == "unsorted") {
    const int indices[] = {1, 0};
    int* d_indices = to_gpu(indices, 2);
    cusparseSpMatDescr_t a;
    OK(cusparseCreateCoo(&a, 2, 2, 2, d_indices, d_indices, d_a, CUSPARSE_INDEX_32I,
                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    multiply(a, d_a, d_c);
  }
  cudaDeviceSynchronize();
}
