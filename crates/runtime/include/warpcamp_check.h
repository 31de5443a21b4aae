// CHECK(call) ends the program if a call of CUDA or of its libraries fails. In all, 0 is success.
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#include <initializer_list>

#define CHECK(...) warpcamp::check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

namespace warpcamp {

inline void check(int status, const char* call, const char* file, int line, const char* why = "") {
  if (status == 0) return;
  fprintf(stderr, "%s:%d: %s gave status %d %s\n", file, line, call, status, why);
  exit(EXIT_FAILURE);
}

inline void check(cudaError_t status, const char* call, const char* file, int line) {
  if (status != cudaSuccess) check(status, call, file, line, cudaGetErrorName(status));
}

}  // namespace warpcamp
