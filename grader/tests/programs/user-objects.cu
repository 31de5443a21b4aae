// A user object lives until the program, every graph and every executable graph have let it go.
#include "expect.h"

__global__ void nothing() {}

int destroyed[3];

// A graph of one launch, which alone refers to a new object.
cudaGraph_t graph_owning(int* count) {
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  nothing<<<1, 1, 0, cudaStreamPerThread>>>();
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  cudaUserObject_t object;
  cudaHostFn_t destroy = [](void* count) { ++*static_cast<int*>(count); };
  OK(cudaUserObjectCreate(&object, count, destroy, 2, cudaUserObjectNoDestructorSync));
  OK(cudaUserObjectRetain(object));
  OK(cudaGraphRetainUserObject(graph, object, 2, cudaGraphUserObjectMove));
  OK(cudaGraphRetainUserObject(graph, object));
  OK(cudaGraphReleaseUserObject(graph, object, 2));
  OK(cudaUserObjectRelease(object));
  return graph;
}

int main() {
  cudaGraph_t first = graph_owning(&destroyed[0]);
  cudaGraph_t second = graph_owning(&destroyed[1]);
  cudaGraph_t copy;
  cudaGraphExec_t replay;
  OK(cudaGraphClone(&copy, first));
  OK(cudaGraphDestroy(first));
  OK(cudaGraphInstantiate(&replay, copy));
  OK(cudaGraphDestroy(copy));
  EXPECT(destroyed[0] == 0);

  // An update replaces the references.
  cudaGraphExecUpdateResultInfo update;
  OK(cudaGraphExecUpdate(replay, second, &update));
  OK(cudaGraphDestroy(second));
  EXPECT(destroyed[0] == 1 && destroyed[1] == 0);
  OK(cudaGraphExecDestroy(replay));
  EXPECT(destroyed[0] == 1 && destroyed[1] == 1);

  cudaGraph_t child = graph_owning(&destroyed[2]);
  cudaGraph_t parent;
  cudaGraphNode_t node;
  OK(cudaGraphCreate(&parent, 0));
  OK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
  OK(cudaGraphDestroy(child));
  EXPECT(destroyed[2] == 0);
  OK(cudaGraphDestroy(parent));
  EXPECT(destroyed[2] == 1);
  puts("PASSED");
}
