// cuBLAS with transposes, leading dimensions and increments, at its rate.
#include <cublas_v2.h>

#include "expect.h"

int main() {
  // Column-major, with a row of padding.
  const float a[] = {1, 2, -9, 3, 4, -9, 5, 6, -9}, two = 2, one = 1, zero = 0;
  float c[] = {1, 1, 1, 1}, dot, milliseconds, *gpu_a = to_gpu(a, 9), *gpu_c, *big;
  cublasHandle_t cublas;
  OK(cublasCreate(&cublas) || cudaMalloc(&gpu_c, sizeof c));
  OK(cublasSetMatrix(2, 2, sizeof(float), c, 2, gpu_c, 2));
  OK(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 3, &two, gpu_a, 3, gpu_a, 3, &one, gpu_c,
                 2));
  OK(cublasSaxpy(cublas, 2, &two, gpu_a, -3, gpu_c, 2));
  OK(cublasSscal(cublas, 1, &two, gpu_c + 3, 1));
  OK(cublasGetVector(4, sizeof(float), gpu_c, 1, c, 1));
  EXPECT(c[0] == 77 && c[1] == 89 && c[2] == 91 && c[3] == 226);
  OK(cublasSgemv(cublas, CUBLAS_OP_T, 2, 3, &one, gpu_a, 3, gpu_a, 1, &zero, gpu_c, 1));
  OK(cublasSdot(cublas, 3, gpu_a + 1, 3, gpu_c, 1, &dot));
  EXPECT(dot == 2 * 5 + 4 * 11 + 6 * 17);
  EXPECT(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, gpu_a, 1, gpu_a, 3, &zero,
                     gpu_c, 2) == CUBLAS_STATUS_INVALID_VALUE);

  // Its tiles do not fill the GPU evenly, so it stays under the 19 TFLOP/s of a large product.
  constexpr int N = 768;
  cudaEvent_t start, stop;
  OK(cudaMalloc(&big, 2 * N * N * sizeof(float)) || cudaEventCreate(&start) ||
     cudaEventCreate(&stop));
  OK(cudaEventRecord(start));
  OK(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &one, big, N, big, N, &zero,
                 big + N * N, N));
  OK(cudaEventRecord(stop) || cudaEventSynchronize(stop) ||
     cudaEventElapsedTime(&milliseconds, start, stop));
  const double teraflops = 2.0 * N * N * N / milliseconds / 1e9;
  EXPECT(teraflops > 14 && teraflops < 18);
  OK(cublasDestroy(cublas) || cudaFree(gpu_a) || cudaFree(gpu_c) || cudaFree(big));
  puts("PASSED");
}
