// The driver's calls as a library gets them, from cuGetProcAddress, and features that it probes.
#include <cuda.h>
#include <cudaTypedefs.h>

#include "expect.h"

__global__ void nothing() {}

void* look_up(const char* name, int version, CUdriverProcAddressQueryResult expected,
              cuuint64_t flags = CU_GET_PROC_ADDRESS_DEFAULT) {
  void* call = &call;
  CUdriverProcAddressQueryResult result;
  OK(cuGetProcAddress(name, &call, version, flags, &result));
  EXPECT(result == expected && (call != nullptr) == (expected == CU_GET_PROC_ADDRESS_SUCCESS));
  return call;
}

int main() {
  const auto FOUND = CU_GET_PROC_ADDRESS_SUCCESS;
  EXPECT(look_up("cuMemAlloc", CUDA_VERSION, FOUND) == cuMemAlloc_v2);
  EXPECT(look_up("cuGetErrorName", 6000, FOUND) == cuGetErrorName);
  EXPECT(look_up("cuCtxGetDevice", 12000, FOUND) == cuCtxGetDevice);
  EXPECT(look_up("cuCtxGetDevice", 13000, FOUND) == cuCtxGetDevice_v2);
  look_up("cuMemAllocAsync", 11000, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  look_up("cuMulticastCreate", CUDA_VERSION, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);

  void* call;
  EXPECT(cuGetProcAddress("cuInit", &call, 99000, 0, nullptr) == CUDA_ERROR_INVALID_VALUE);
  const auto first_form = (PFN_cuGetProcAddress_v11030)look_up("cuGetProcAddress", 11030, FOUND);
  OK(first_form("cuInit", &call, 2000, 0) || ((PFN_cuInit_v2000)call)(0));
  EXPECT(first_form("cuMulticastCreate", &call, 11030, 0) == CUDA_ERROR_NOT_FOUND && !call);

  // Only the thread's own default stream can be captured, and not the legacy one.
  const auto begin_capture = [=](cuuint64_t flags) {
    void* begin = look_up("cuStreamBeginCapture", CUDA_VERSION, FOUND, flags);
    return ((PFN_cuStreamBeginCapture_v10010)begin)(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL);
  };
  CUgraph graph;
  EXPECT(begin_capture(CU_GET_PROC_ADDRESS_LEGACY_STREAM) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  OK(begin_capture(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
  OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph) || cuGraphDestroy(graph));

  const void* table = &table;
  const CUuuid id = {};
  EXPECT(cuGetExportTable(&table, &id) == CUDA_ERROR_NOT_FOUND && !table);
  EXPECT(cudaFuncSetAttribute(nothing, cudaFuncAttribute(77), 1) == cudaErrorInvalidValue);
  EXPECT(cudaFuncSetAttribute(nothing, cudaFuncAttributeRequiredClusterWidth, 1) ==
         cudaErrorNotSupported);
  EXPECT(cudaGetLastError() == cudaErrorNotSupported);

  nothing<<<1, 1>>>();
  OK(cuCtxSynchronize_v2(nullptr));
  puts("PASSED");
}
