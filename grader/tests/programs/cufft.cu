// cuFFT in streams and graphs, and what its plans and lengths cost.
#include <cufft.h>

#include <vector>

#include "expect.h"

float milliseconds(int length) {
  cufftComplex* x;
  cufftHandle plan;
  cudaEvent_t start, stop;
  float time;
  OK(cudaMalloc(&x, length * sizeof *x) || cudaMemset(x, 0, length * sizeof *x));
  OK(cufftPlan1d(&plan, length, CUFFT_C2C, 1) || cudaEventCreate(&start) || cudaEventCreate(&stop));
  OK(cudaEventRecord(start) || cufftExecC2C(plan, x, x, CUFFT_FORWARD) || cudaEventRecord(stop));
  OK(cudaEventSynchronize(stop) || cudaEventElapsedTime(&time, start, stop));
  OK(cufftDestroy(plan) || cudaFree(x));
  return time;
}

int main() {
  int version;
  OK(cufftGetVersion(&version));
  EXPECT(version == CUFFT_VERSION);

  cufftComplex* x;
  OK(cudaMallocManaged(&x, 4 * sizeof *x));
  for (int i = 0; i < 4; i++) x[i] = {float(i), 0};
  cudaStream_t stream;
  cufftHandle plan;
  OK(cudaStreamCreate(&stream) || cufftPlan1d(&plan, 4, CUFFT_C2C, 1) ||
     cufftSetStream(plan, stream));

  // Each replay multiplies by the length, and capturing does not.
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cufftExecC2C(plan, x, x, CUFFT_FORWARD) || cufftExecC2C(plan, x, x, CUFFT_INVERSE));
  OK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph));
  EXPECT(x[3].x == 3);
  OK(cudaGraphLaunch(replay, stream) || cudaGraphLaunch(replay, stream) ||
     cudaStreamSynchronize(stream));
  EXPECT(x[3].x == 48 && x[3].y == 0);
  OK(cufftDestroy(plan) || cufftDestroy(CUFFT_PLAN_NULL) || cudaFree(x));

  // A long plan takes memory, and gives it back.
  size_t before, during, after, total;
  OK(cudaMemGetInfo(&before, &total) || cufftPlan1d(&plan, 1 << 24, CUFFT_C2C, 1));
  OK(cudaMemGetInfo(&during, &total) || cufftDestroy(plan) || cudaMemGetInfo(&after, &total));
  EXPECT(before - during >= sizeof(cufftComplex) << 24 && after == before);
  EXPECT(cufftPlan1d(&plan, 1 << 24, CUFFT_C2C, 1000) == CUFFT_ALLOC_FAILED);

  EXPECT(milliseconds(131071) > 2 * milliseconds(131072));
  puts("PASSED");
}
