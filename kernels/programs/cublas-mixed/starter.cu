#include <cublas_v2.h>
#include <cuda_fp16.h>
#include <warpcamp_check.h>
#include <warpcamp_io.h>

int main() {
  const int experts = warpcamp::size("experts");
  const int m = warpcamp::size("m"), n = warpcamp::size("n"), k = warpcamp::size("k");
  float *x, *w, *y;
  CHECK(cudaMalloc(&x, experts * m * k * sizeof(float)));
  CHECK(cudaMalloc(&w, experts * n * k * sizeof(float)));
  CHECK(cudaMalloc(&y, experts * m * n * sizeof(float)));
  cublasHandle_t cublas;
  CHECK(cublasCreate(&cublas));
  warpcamp::input("w", w, experts * n * k);

  warpcamp::input("x", x, experts * m * k);  // The clock starts here.
  const float one = 1.0f, zero = 0.0f;
  // TODO: these products are right, but none of them reaches the tensor cores.
  for (int e = 0; e < experts; e++) {
    CHECK(cublasSgemm(cublas, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, w + e * n * k, k,
                      x + e * m * k, k, &zero, y + e * m * n, n));
  }
  CHECK(cudaDeviceSynchronize());
  warpcamp::output("y", y, experts * m * n);

  CHECK(cublasDestroy(cublas));
  for (float* buffer : {x, w, y}) CHECK(cudaFree(buffer));
}
