// The product of sparse.cu's small matrix, by cuSPARSE. Any argument gives it 64-bit indices.
#include <cusparse.h>

#include "tools.h"

void multiply(int rows, int cols, int nonzeros, void* starts, void* columns, float* values,
              float* device_x, float* device_y) {
  const float one = 1.0f, zero = 0.0f;
  cusparseHandle_t handle;
  CHECK(cusparseCreate(&handle));

  // ANCHOR: spmv
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t x, y;
  CHECK(cusparseCreateCsr(&a, rows, cols, nonzeros, starts, columns, values, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&x, cols, device_x, CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&y, rows, device_y, CUDA_R_32F));

  size_t bytes;
  void* workspace;
  CHECK(cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, x, &zero, y,
                                CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
  CHECK(cudaMalloc(&workspace, bytes));
  CHECK(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, x, &zero, y, CUDA_R_32F,
                     CUSPARSE_SPMV_ALG_DEFAULT, workspace));
  // ANCHOR_END: spmv

  CHECK(cudaFree(workspace));
  CHECK(cusparseDestroySpMat(a));
  for (auto vector : {x, y}) CHECK(cusparseDestroyDnVec(vector));
  CHECK(cusparseDestroy(handle));
}

template <class Index>
void example() {
  DeviceArray<Index> starts({0, 2, 3, 3, 6}), columns({0, 3, 1, 0, 2, 3});
  DeviceArray<float> values({5, 1, 8, 2, 4, 7}), x({1, 10, 100, 1000}), y(4);
  multiply(4, 4, 6, starts.data, columns.data, values.data, x.data, y.data);
  const std::vector<float> result = y.fetch();
  printf("times [1 10 100 1000]: %g %g %g %g\n", result[0], result[1], result[2], result[3]);
}

int main(int count, char**) { count > 1 ? example<int64_t>() : example<int>(); }
