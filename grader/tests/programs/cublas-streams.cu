// cuBLAS in streams, graphs and timing loops, and what its shapes cost on an A100.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "expect.h"

const float one = 1, zero = 0;
cublasHandle_t blas;
cudaStream_t stream;

template <class Work>
float microseconds(Work work) {
  cudaEvent_t start, stop;
  float milliseconds;
  OK(cudaEventCreate(&start) || cudaEventCreate(&stop) || cudaEventRecord(start, stream));
  work();
  OK(cudaEventRecord(stop, stream) || cudaEventSynchronize(stop) ||
     cudaEventElapsedTime(&milliseconds, start, stop));
  return 1000 * milliseconds;
}

// A graph reads a factor on the GPU at each launch, and one on the host when it is captured.
void graphs() {
  const float start[] = {1, 2};
  float *x = to_gpu(start, 2), *sum = to_gpu(start, 1), three = 3, result[2];
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  OK(cudaDeviceSynchronize() || cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cublasSscal(blas, 2, &three, x, 1) || cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasSasum(blas, 2, x, 1, sum) || cublasSscal(blas, 2, sum, x, 1));
  OK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&instance, graph));
  three = 0;
  OK(cudaGraphLaunch(instance, stream) || cudaGraphLaunch(instance, stream));
  from_gpu(result, x, 2);
  EXPECT(result[0] == 81 * 243 && result[1] == 162 * 243);

  OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(cublasSasum(blas, 1, sum, 1, result) == CUBLAS_STATUS_EXECUTION_FAILED);
  EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
  cudaGetLastError();
  OK(cudaFree(sum));
}

// The same call again, with and without a change to its arrays in between.
void repeats() {
  const float first[] = {2, 3}, second = 5;
  float *a = to_gpu(first, 2), *c = to_gpu(first, 1), result;
  const auto product = [&](const float* beta) {
    OK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, a + 1, 1, beta, c, 1));
    OK(cudaMemcpy(&result, c, sizeof result, cudaMemcpyDeviceToHost));
    return result;
  };
  EXPECT(product(&zero) == 6 && product(&zero) == 6);
  EXPECT(product(&one) == 12 && product(&one) == 18 && product(&zero) == 6);
  OK(cudaMemcpy(a, &second, sizeof second, cudaMemcpyHostToDevice));
  EXPECT(product(&zero) == 15);
  OK(cudaFree(a) || cudaFree(c));
}

// Descriptors on the stack, with cuBLAS's own handle, on memory that the host shares.
void light() {
  float* values;
  OK(cudaMallocManaged(&values, 2 * sizeof(float)));
  cublasLtMatmulDescOpaque_t matmul;
  cublasLtMatrixLayoutOpaque_t single;
  OK(cublasLtMatmulDescInit(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F) ||
     cublasLtMatrixLayoutInit(&single, CUDA_R_32F, 1, 1, 1));
  for (float factor : {3, 4}) {
    values[0] = factor;
    OK(cublasLtMatmul(cublasLtHandle_t(blas), &matmul, &one, values, &single, values, &single,
                      &zero, nullptr, &single, values + 1, &single, nullptr, nullptr, 0, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(values[1] == factor * factor);
  }
  OK(cudaFree(values));
}

void shapes() {
  constexpr size_t BYTES = 8 << 20;
  char *in, *out;
  OK(cudaMalloc(&in, BYTES) || cudaMalloc(&out, BYTES) || cudaMemset(in, 0, BYTES));
  const auto time = [&](int m, int ld, cudaDataType type) {
    return microseconds([&] {
      OK(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, m, 1536, 1024, &one, in, type, ld, in, type,
                      1024, &zero, out, type, ld, CUDA_R_32F, CUBLAS_GEMM_DEFAULT));
    });
  };
  // These are 108 tiles, which is one for each SM.
  const float single = time(1152, 1152, CUDA_R_32F);
  const float teraflops = 2e-6f * 1152 * 1536 * 1024 / single;
  EXPECT(teraflops > 18 && teraflops < 19.5);
  EXPECT(time(1160, 1160, CUDA_R_32F) > 1.3 * single);
  const float half = time(1152, 1152, CUDA_R_16F);
  EXPECT(half < single / 8 && time(1152, 1153, CUDA_R_16F) > 2 * half);
  OK(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
  const float tf32 = time(1152, 1152, CUDA_R_32F);
  EXPECT(tf32 > 1.4 * half && tf32 < single / 4);
  OK(cudaFree(in) || cudaFree(out));
}

int main() {
  OK(cublasCreate(&blas) || cudaStreamCreate(&stream) || cublasSetStream(blas, stream));
  graphs();
  repeats();
  light();
  shapes();
  OK(cublasDestroy(blas));
  puts("PASSED");
}
