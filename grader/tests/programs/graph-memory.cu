// A GPU holds a graph's memory from its first launch until it is trimmed.
#include "expect.h"

size_t attribute(cudaGraphMemAttributeType which) {
  size_t bytes;
  OK(cudaDeviceGetGraphMemAttribute(0, which, &bytes));
  return bytes;
}

int main() {
  constexpr size_t BYTES = 32 << 20;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  char *scratch, *kept, value;
  OK(cudaStreamCreate(&stream) || cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&scratch, 2 * BYTES, stream) || cudaMallocAsync(&kept, BYTES, stream));
  OK(cudaMemsetAsync(kept, 7, 1, stream) || cudaFreeAsync(scratch, stream));
  OK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph, 0));
  EXPECT(attribute(cudaGraphMemAttrUsedMemCurrent) == 0);

  for (int round = 0; round < 2; round++) {
    OK(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
    EXPECT(attribute(cudaGraphMemAttrReservedMemCurrent) == 3 * BYTES);
    OK(cudaMemcpy(&value, kept, 1, cudaMemcpyDeviceToHost) || cudaDeviceGraphMemTrim(0));
    EXPECT(value == 7 && attribute(cudaGraphMemAttrUsedMemCurrent) == BYTES);
    OK(cudaFree(kept));
  }
  // Another graph may free it too, and be made while it is not allocated.
  cudaGraph_t freeing;
  cudaGraphNode_t node;
  cudaGraphExec_t frees;
  OK(cudaGraphCreate(&freeing, 0) || cudaGraphAddMemFreeNode(&node, freeing, nullptr, 0, kept));
  OK(cudaGraphInstantiate(&frees, freeing, 0) || cudaGraphLaunch(executable, stream));
  OK(cudaGraphLaunch(frees, stream) || cudaStreamSynchronize(stream));
  OK(cudaDeviceGraphMemTrim(0));
  EXPECT(attribute(cudaGraphMemAttrUsedMemCurrent) == 0);
  EXPECT(attribute(cudaGraphMemAttrUsedMemHigh) == 3 * BYTES);
  size_t zero = 0;
  OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &zero));
  EXPECT(attribute(cudaGraphMemAttrUsedMemHigh) == 0);
  puts("PASSED");
}
