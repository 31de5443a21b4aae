// Counts the steps of Collatz's sequence in one graph: an IF with an ELSE, within a WHILE. A SWITCH
// follows.
#include <initializer_list>

#include "expect.h"

struct State {
  int value, steps, chosen;
};

__global__ void test_parity(State* state, cudaGraphConditionalHandle is_odd) {
  cudaGraphSetConditional(is_odd, state->value % 2);
}

__global__ void climb(State* state) { state->value = 3 * state->value + 1; }

__global__ void fall(State* state) { state->value /= 2; }

__global__ void count(State* state, cudaGraphConditionalHandle goes_on,
                      cudaGraphConditionalHandle which) {
  state->steps++;
  cudaGraphSetConditional(goes_on, state->value != 1);
  cudaGraphSetConditional(which, state->steps % 4);
}

__global__ void choose(State* state, int number) { state->chosen = number; }

// Adds the node to the capture that `stream` is in, and gives its bodies.
cudaGraph_t* add(cudaStream_t stream, cudaGraphConditionalHandle handle,
                 cudaGraphConditionalNodeType type, unsigned size) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  const cudaGraphNode_t* last;
  size_t count;
  OK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, nullptr, &count));
  cudaGraphNodeParams how = {cudaGraphNodeTypeConditional};
  how.conditional.handle = handle;
  how.conditional.type = type;
  how.conditional.size = size;
  cudaGraphNode_t node;
  OK(cudaGraphAddNode(&node, graph, last, nullptr, count, &how));
  OK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                         cudaStreamSetCaptureDependencies));
  return how.conditional.phGraph_out;
}

template <class Work>
void fill(cudaGraph_t graph, cudaStream_t stream, Work work) {
  OK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0,
                                   cudaStreamCaptureModeGlobal));
  work();
  OK(cudaStreamEndCapture(stream, nullptr));
}

int main() {
  State* state;
  cudaStream_t stream;
  cudaGraph_t graph, *loop, *branches, *cases;
  OK(cudaMallocManaged(&state, sizeof *state) || cudaStreamCreate(&stream));
  OK(cudaGraphCreate(&graph, 0));
  cudaGraphConditionalHandle goes_on, is_odd, which;
  OK(cudaGraphConditionalHandleCreate(&goes_on, graph, 1, cudaGraphCondAssignDefault));
  OK(cudaGraphConditionalHandleCreate(&is_odd, graph));
  OK(cudaGraphConditionalHandleCreate(&which, graph));
  fill(graph, stream, [&] {
    loop = add(stream, goes_on, cudaGraphCondTypeWhile, 1);
    cases = add(stream, which, cudaGraphCondTypeSwitch, 3);
  });
  fill(loop[0], stream, [&] {
    test_parity<<<1, 1, 0, stream>>>(state, is_odd);
    branches = add(stream, is_odd, cudaGraphCondTypeIf, 2);
    count<<<1, 1, 0, stream>>>(state, goes_on, which);
  });
  fill(branches[0], stream, [&] { climb<<<1, 1, 0, stream>>>(state); });
  fill(branches[1], stream, [&] { fall<<<1, 1, 0, stream>>>(state); });
  for (int index = 0; index < 3; index++) {
    fill(cases[index], stream, [&] { choose<<<1, 1, 0, stream>>>(state, index); });
  }

  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  for (State right : {State{6, 8, 0}, State{3, 7, -1}, State{12, 9, 1}}) {
    *state = {right.value, 0, -1};
    OK(cudaGraphLaunch(executable, stream) || cudaStreamSynchronize(stream));
    EXPECT(state->value == 1 && state->steps == right.steps && state->chosen == right.chosen);
  }
  OK(cudaFree(state));
  puts("PASSED");
}
