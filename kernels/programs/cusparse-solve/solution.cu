#include <cublas_v2.h>
#include <cusparse.h>
#include <warpcamp_check.h>
#include <warpcamp_io.h>

#include <utility>

// The host can no longer stop at a residual of zero, so from then on every step is zero.
__device__ float ratio(float above, float below) { return below > 0.0f ? above / below : 0.0f; }

__global__ void advance(int n, const float* rr, const float* pq, const float* p, const float* q,
                        float* x, float* r) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float alpha = ratio(*rr, *pq);
  x[i] += alpha * p[i];
  r[i] -= alpha * q[i];
}

__global__ void turn(int n, const float* next_rr, const float* rr, const float* r, float* p) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = r[i] + ratio(*next_rr, *rr) * p[i];
}

int main() {
  const int n = warpcamp::size("n"), nonzeros = warpcamp::size("nonzeros");
  const int iterations = warpcamp::size("iterations");
  int *starts, *columns;
  float* values;
  CHECK(cudaMalloc(&starts, (n + 1) * sizeof(int)));
  CHECK(cudaMalloc(&columns, nonzeros * sizeof(int)));
  CHECK(cudaMalloc(&values, nonzeros * sizeof(float)));
  warpcamp::input("starts", starts, n + 1);
  warpcamp::input("columns", columns, nonzeros);
  warpcamp::input("values", values, nonzeros);
  // The solution, the residual b - A·x, the direction of the next step, and A times that.
  float *x, *r, *p, *q;
  CHECK(cudaMalloc(&x, n * sizeof(float)));
  CHECK(cudaMalloc(&r, n * sizeof(float)));
  CHECK(cudaMalloc(&p, n * sizeof(float)));
  CHECK(cudaMalloc(&q, n * sizeof(float)));
  float *rr, *next_rr, *pq;
  CHECK(cudaMalloc(&rr, sizeof(float)));
  CHECK(cudaMalloc(&next_rr, sizeof(float)));
  CHECK(cudaMalloc(&pq, sizeof(float)));

  cublasHandle_t cublas;
  cusparseHandle_t cusparse;
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t vector_p, vector_q;
  CHECK(cublasCreate(&cublas));
  CHECK(cublasSetPointerMode(cublas, CUBLAS_POINTER_MODE_DEVICE));
  CHECK(cusparseCreate(&cusparse));
  CHECK(cusparseCreateCsr(&a, n, n, nonzeros, starts, columns, values, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&vector_p, n, p, CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&vector_q, n, q, CUDA_R_32F));
  const float one = 1.0f, zero = 0.0f;
  size_t bytes;
  CHECK(cusparseSpMV_bufferSize(cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, vector_p,
                                &zero, vector_q, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
  void* workspace;
  CHECK(cudaMalloc(&workspace, bytes));

  warpcamp::input("b", r, n);  // The clock starts here.
  CHECK(cudaMemset(x, 0, n * sizeof(float)));
  CHECK(cublasScopy(cublas, n, r, 1, p, 1));
  CHECK(cublasSdot(cublas, n, r, 1, r, 1, rr));
  const int blocks = (n + 255) / 256;
  for (int iteration = 0; iteration < iterations; iteration++) {
    CHECK(cusparseSpMV(cusparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, vector_p, &zero,
                       vector_q, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, workspace));
    CHECK(cublasSdot(cublas, n, p, 1, q, 1, pq));
    advance<<<blocks, 256>>>(n, rr, pq, p, q, x, r);
    CHECK(cublasSdot(cublas, n, r, 1, r, 1, next_rr));
    turn<<<blocks, 256>>>(n, next_rr, rr, r, p);
    std::swap(rr, next_rr);
  }
  CHECK(cudaDeviceSynchronize());
  warpcamp::output("x", x, n);

  CHECK(cusparseDestroyDnVec(vector_p));
  CHECK(cusparseDestroyDnVec(vector_q));
  CHECK(cusparseDestroySpMat(a));
  CHECK(cusparseDestroy(cusparse));
  CHECK(cublasDestroy(cublas));
  for (void* buffer : std::initializer_list<void*>{starts, columns, values, x, r, p, q, workspace,
                                                   rr, next_rr, pq}) {
    CHECK(cudaFree(buffer));
  }
}
