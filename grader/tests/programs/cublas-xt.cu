// A product of the host's matrices, with uneven shares. It needs --gpus 2 or more.
#include <cublasXt.h>

#include "expect.h"

int main() {
  // B is transposed, and each matrix has a row to spare.
  const double a[] = {1, 2, -1, 3, 4, -1}, b[] = {1, 2, 3, -1, 10, 20, 30, -1}, alpha = 1, beta = 2;
  double c[] = {1, 1, -1, 2, 2, -1, 3, 3, -1};
  const double right[] = {33, 44, -1, 66, 88, -1, 99, 132, -1};
  cublasXtHandle_t handle;
  int devices[] = {1, 0};
  OK(cublasXtCreate(&handle) || cublasXtDeviceSelect(handle, 2, devices));
  OK(cublasXtDgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, 2, 3, 2, &alpha, a, 3, b, 4, &beta, c, 3));
  for (int index = 0; index < 9; index++) EXPECT(c[index] == right[index]);
  OK(cublasXtDestroy(handle));
  puts("PASSED");
}
