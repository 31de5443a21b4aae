// The activation between the two halves of a Llama MLP. No exercise asks for it.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

constexpr int THREADS = 256;

// gate_up has n gates, and then the n values that they scale.
extern "C" __global__ void swiglu(int n, const __nv_bfloat16* gate_up, __nv_bfloat16* y) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i >= n) return;
  float gate = gate_up[i];
  y[i] = gate / (1 + expf(-gate)) * float(gate_up[n + i]);
}

__device__ Launch swiglu_launch(int n) { return {dim3(ceil_div(n, THREADS)), dim3(THREADS)}; }
