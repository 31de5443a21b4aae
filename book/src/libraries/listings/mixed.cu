// cuBLAS beyond one FP32 product. The argument chooses a part: types, shapes, heads or epilogue.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <string>

#include "tools.h"

using Bf16 = __nv_bfloat16;
cublasHandle_t blas;

// ANCHOR: bf16
void product(int m, int n, int k, const Bf16* a, const Bf16* b, Bf16* c) {
  const float one = 1.0f, zero = 0.0f;
  CHECK(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, CUDA_R_16BF, n, a,
                     CUDA_R_16BF, k, &zero, c, CUDA_R_16BF, n, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT));
}
// ANCHOR_END: bf16

void product(int m, int n, int k, const float* a, const float* b, float* c) {
  const float one = 1.0f, zero = 0.0f;
  CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n));
}

// Each output is the sum of k products of 1.0007 and 1.
template <class T>
void time_product(const char* name, int m, int n, int k) {
  DeviceArray<T> a(std::vector<T>(m * k, 1.0007f)), b(std::vector<T>(k * n, 1.0f)), c(m * n);
  const float time = microseconds([&] { product(m, n, k, a.data, b.data, c.data); });
  printf("%s %d x %d x %d: %3.0f us, and a sum is %.2f\n", name, m, n, k, time,
         float(c.fetch()[0]));
}

void heads() {
  const int heads = 96, m = 128, n = 128, k = 64;
  DeviceArray<float> queries(heads * m * k), keys(heads * k * n), scores(heads * m * n);
  float *a = queries.data, *b = keys.data, *c = scores.data;
  const float one = 1.0f, zero = 0.0f;
  const float in_a_loop = microseconds([&] {
    for (int head = 0; head < heads; ++head) {
      product(m, n, k, a + head * m * k, b + head * k * n, c + head * m * n);
    }
  });
  const float in_a_batch = microseconds([&] {
    // ANCHOR: batch
    CHECK(cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one,  //
                                    b, n, k * n,         // Strides are in elements.
                                    a, k, m * k, &zero,  //
                                    c, n, m * n, heads));
    // ANCHOR_END: batch
  });
  printf("cuBLAS in a loop: %.0f us, in a batch: %.0f us\n", in_a_loop, in_a_batch);
}

void layer(int m, int n, int k, const __half* a, const __half* b, const __half* bias, __half* c) {
  const float one = 1.0f, zero = 0.0f;
  const size_t bytes = 4 << 20;
  DeviceArray<char> workspace(bytes);
  const cudaStream_t stream = 0;
  cublasLtHandle_t lt;
  CHECK(cublasLtCreate(&lt));

  // ANCHOR: light
  cublasLtMatmulDesc_t op;
  CHECK(cublasLtMatmulDescCreate(&op, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const cublasLtEpilogue_t gelu = CUBLASLT_EPILOGUE_GELU_BIAS;
  CHECK(cublasLtMatmulDescSetAttribute(op, CUBLASLT_MATMUL_DESC_EPILOGUE, &gelu, sizeof gelu));
  CHECK(cublasLtMatmulDescSetAttribute(op, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));

  cublasLtMatrixLayout_t la, lb, lc;
  CHECK(cublasLtMatrixLayoutCreate(&lb, CUDA_R_16F, n, k, n));
  CHECK(cublasLtMatrixLayoutCreate(&la, CUDA_R_16F, k, m, k));
  CHECK(cublasLtMatrixLayoutCreate(&lc, CUDA_R_16F, n, m, n));

  cublasLtMatmulPreference_t wishes;
  CHECK(cublasLtMatmulPreferenceCreate(&wishes));
  CHECK(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                             &bytes, sizeof bytes));
  cublasLtMatmulHeuristicResult_t best;
  int found = 0;  // It stays 0 if no kernel can do all this.
  CHECK(cublasLtMatmulAlgoGetHeuristic(lt, op, lb, la, lc, lc, wishes, 1, &best, &found));
  if (found == 0) exit(EXIT_FAILURE);

  // Only this is needed for each batch.
  CHECK(cublasLtMatmul(lt, op, &one, b, lb, a, la, &zero, c, lc, c, lc, &best.algo, workspace.data,
                       bytes, stream));
  // ANCHOR_END: light

  CHECK(cublasLtMatmulPreferenceDestroy(wishes));
  for (auto layout : {la, lb, lc}) CHECK(cublasLtMatrixLayoutDestroy(layout));
  CHECK(cublasLtMatmulDescDestroy(op));
  CHECK(cublasLtDestroy(lt));
}

void epilogue() {
  const int size = 8;
  DeviceArray<__half> a(std::vector<__half>(size * size, 0.25f)), c(size * size);
  DeviceArray<__half> b(std::vector<__half>(size * size, 0.5f));
  DeviceArray<__half> bias({-4.0f, -3.0f, -2.0f, -1.0f, 0.0f, 1.0f, 2.0f, 3.0f});
  layer(size, size, size, a.data, b.data, bias.data, c.data);
  const std::vector<__half> result = c.fetch();
  printf("gelu(1 + [-4 ... 3]):");
  for (int column = 0; column < size; ++column) printf(" %.2f", float(result[column]));
  printf("\n");
}

int main(int count, char** arguments) {
  const std::string part = count > 1 ? arguments[1] : "types";
  CHECK(cublasCreate(&blas));
  if (part == "types") {
    time_product<float>("FP32", 1152, 1536, 1024);
    CHECK(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    time_product<float>("TF32", 1152, 1536, 1024);
    time_product<Bf16>("BF16", 1152, 1536, 1024);
  }
  if (part == "shapes") {
    time_product<Bf16>("one wave:  ", 1152, 1536, 1024);
    time_product<Bf16>("a row more:", 1153, 1536, 1024);
    time_product<Bf16>("odd rows:  ", 1152, 1535, 1024);
  }
  if (part == "heads") heads();
  if (part == "epilogue") epilogue();
  CHECK(cublasDestroy(blas));
}
