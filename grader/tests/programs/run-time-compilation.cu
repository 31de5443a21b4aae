// NVRTC's cubin and its PTX, the driver's linker, and the three ways to pass a kernel's arguments.
#include <cuda.h>
#include <nvrtc.h>

#include <string>

#include "expect.h"

std::string compile(const char* source, const char* option, bool wants_cubin) {
  nvrtcProgram program;
  OK(nvrtcCreateProgram(&program, source, "made.cu", 0, nullptr, nullptr));
  const char* options[] = {"-arch=sm_80", option};
  OK(nvrtcCompileProgram(program, 2, options));
  size_t bytes;
  OK((wants_cubin ? nvrtcGetCUBINSize : nvrtcGetPTXSize)(program, &bytes));
  std::string code(bytes, 0);
  OK((wants_cubin ? nvrtcGetCUBIN : nvrtcGetPTX)(program, code.data()));
  OK(nvrtcDestroyProgram(&program));
  return code;
}

CUfunction load(const void* image) {
  CUmodule module;
  CUfunction kernel;
  OK(cuModuleLoadData(&module, image) || cuModuleGetFunction(&kernel, module, "step"));
  return kernel;
}

int main() {
  int value = 1;
  struct {
    char amount;
    int* value;
  } packed = {2, to_gpu(&value, 1)};
  size_t bytes = sizeof packed;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  const char* whole = R"(extern "C" __global__ void step(char a, int* x) { *x = *x * SCALE + a; })";
  CUfunction kernel = load(compile(whole, "-DSCALE=10", true).data());
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  bytes = 4;
  EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra) ==
         CUDA_ERROR_INVALID_VALUE);

  OK(cuFuncSetBlockShape(kernel, 1, 1, 1) || cuParamSeti(kernel, 0, 3));
  OK(cuParamSetv(kernel, 8, &packed.value, 8) || cuParamSetSize(kernel, 16) || cuLaunch(kernel));

  const char* units[] = {
      R"(__device__ int shifted(int); extern __device__ int digit;
         extern "C" __global__ void step(int* x) { *x = shifted(*x) + digit; })",
      "__device__ int digit = 4; __device__ int shifted(int x) { return 10 * x; }"};
  CUlinkState link;
  OK(cuLinkCreate(0, nullptr, nullptr, &link));
  for (const char* unit : units) {
    std::string ptx = compile(unit, "-rdc=true", false);
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size(), "", 0, nullptr, nullptr));
  }
  void* linked;
  OK(cuLinkComplete(link, &linked, &bytes));
  void* each[] = {&packed.value};
  OK(cuLaunchKernel(load(linked), 1, 1, 1, 1, 1, 1, 0, nullptr, each, nullptr));
  OK(cuLinkDestroy(link));

  from_gpu(&value, packed.value, 1);
  EXPECT(value == 1234);
  CUdevprop old;
  OK(cuDeviceGetProperties(&old, 0));
  EXPECT(old.SIMDWidth == 32 && old.maxThreadsDim[2] == 64 && old.regsPerBlock == 65536);
  puts("PASSED");
}
