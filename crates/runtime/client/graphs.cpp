// The nodes of a graph that are added, or changed, one by one.

#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

namespace {

// A node is captured from a stream that exists only for it.
template <class Add>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                     size_t count, Add add) {
  cudaStream_t stream;
  TRY(forward(Call::warpcampBeginNode, &stream, graph, after, count));
  const cudaError_t added = add(stream);
  const cudaError_t ended = forward(Call::warpcampEndNode, stream, node);
  return added ? added : ended;
}

// A node is changed by making another like it in a spare graph. `executable` may be null.
template <class Add, class... Parameters>
cudaError_t replace(cudaGraphExec_t executable, cudaGraphNode_t node, Add add,
                    Parameters... parameters) {
  cudaGraph_t spare;
  cudaGraphNode_t replacement;
  TRY(cudaGraphCreate(&spare, 0));
  cudaError_t error = add(&replacement, spare, nullptr, 0, parameters...);
  if (!error) error = forward(Call::warpcampReplaceNode, executable, node, replacement);
  cudaGraphDestroy(spare);
  return error;
}

}  // namespace

#define NEW_NODE \
  cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define ADD(...)                             \
  return add_node(node, graph, after, count, \
                  [=]([[maybe_unused]] cudaStream_t stream) { return __VA_ARGS__; })

EXPORT cudaError_t cudaGraphAddEmptyNode(NEW_NODE) { ADD(cudaSuccess); }

EXPORT cudaError_t cudaGraphAddKernelNode(NEW_NODE, const cudaKernelNodeParams* how) {
  ADD(cudaLaunchKernel(how->func, how->gridDim, how->blockDim, how->kernelParams,
                       how->sharedMemBytes, stream));
}

EXPORT cudaError_t cudaGraphAddMemcpyNode(NEW_NODE, const cudaMemcpy3DParms* how) {
  ADD(cudaMemcpy3DAsync(how, stream));
}

EXPORT cudaError_t cudaGraphAddMemcpyNode1D(NEW_NODE, void* to, const void* from, size_t bytes,
                                            cudaMemcpyKind kind) {
  ADD(cudaMemcpyAsync(to, from, bytes, kind, stream));
}

EXPORT cudaError_t cudaGraphAddMemcpyNodeToSymbol(NEW_NODE, const void* to, const void* from,
                                                  size_t bytes, size_t offset,
                                                  cudaMemcpyKind kind) {
  ADD(cudaMemcpyToSymbolAsync(to, from, bytes, offset, kind, stream));
}

EXPORT cudaError_t cudaGraphAddMemcpyNodeFromSymbol(NEW_NODE, void* to, const void* from,
                                                    size_t bytes, size_t offset,
                                                    cudaMemcpyKind kind) {
  ADD(cudaMemcpyFromSymbolAsync(to, from, bytes, offset, kind, stream));
}

EXPORT cudaError_t cudaGraphAddMemsetNode(NEW_NODE, const cudaMemsetParams* how) {
  ADD(forward(Call::warpcampMemsetNode, how->dst, how->pitch, how->value, how->elementSize,
              how->width, how->height, stream));
}

EXPORT cudaError_t cudaGraphAddHostNode(NEW_NODE, const cudaHostNodeParams* how) {
  ADD(cudaLaunchHostFunc(stream, how->fn, how->userData));
}

EXPORT cudaError_t cudaGraphAddChildGraphNode(NEW_NODE, cudaGraph_t child) {
  ADD(forward(Call::warpcampChildGraph, stream, child));
}

EXPORT cudaError_t cudaGraphAddMemAllocNode(NEW_NODE, cudaMemAllocNodeParams* how) {
  cudaMemPool_t pool;
  TRY(cudaDeviceGetDefaultMemPool(&pool, how->poolProps.location.id));
  ADD(cudaMallocFromPoolAsync(&how->dptr, how->bytesize, pool, stream));
}

EXPORT cudaError_t cudaGraphAddMemFreeNode(NEW_NODE, void* memory) {
  ADD(cudaFreeAsync(memory, stream));
}

EXPORT cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* after, const cudaGraphEdgeData*,
                                    size_t count, cudaGraphNodeParams* how) {
  REQUIRE(how, "the parameters are null");
  // Each of the union's members starts with the fields of the older structure for its type.
  switch (how->type) {
    case cudaGraphNodeTypeKernel:
      return cudaGraphAddKernelNode(node, graph, after, count,
                                    reinterpret_cast<cudaKernelNodeParams*>(&how->kernel));
    case cudaGraphNodeTypeMemcpy:
      return cudaGraphAddMemcpyNode(node, graph, after, count, &how->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      return cudaGraphAddMemsetNode(node, graph, after, count,
                                    reinterpret_cast<cudaMemsetParams*>(&how->memset));
    case cudaGraphNodeTypeHost:
      ADD(cudaLaunchHostFunc(stream, how->host.fn, how->host.userData));
    case cudaGraphNodeTypeGraph:
      return cudaGraphAddChildGraphNode(node, graph, after, count, how->graph.graph);
    case cudaGraphNodeTypeEmpty:
      return cudaGraphAddEmptyNode(node, graph, after, count);
    case cudaGraphNodeTypeMemAlloc:
      return cudaGraphAddMemAllocNode(node, graph, after, count,
                                      reinterpret_cast<cudaMemAllocNodeParams*>(&how->alloc));
    case cudaGraphNodeTypeMemFree:
      return cudaGraphAddMemFreeNode(node, graph, after, count, how->free.dptr);
    case cudaGraphNodeTypeConditional: {
      cudaConditionalNodeParams* const branch = &how->conditional;
      // The program may keep this list for as long as the graph.
      branch->phGraph_out = static_cast<cudaGraph_t*>(calloc(branch->size, sizeof(cudaGraph_t)));
      ADD(forward(Call::warpcampConditional, stream, branch->handle, branch->type, branch->size,
                  branch->phGraph_out));
    }
    default:
      return fail(__func__, cudaErrorNotSupported, "a node for an event or a semaphore");
  }
}

#undef ADD
#undef NEW_NODE

EXPORT cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                                const cudaKernelNodeParams* how) {
  return replace(nullptr, node, cudaGraphAddKernelNode, how);
}

EXPORT cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
                                                const cudaMemcpy3DParms* how) {
  return replace(nullptr, node, cudaGraphAddMemcpyNode, how);
}

EXPORT cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const cudaMemsetParams* how) {
  return replace(nullptr, node, cudaGraphAddMemsetNode, how);
}

EXPORT cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable,
                                                    cudaGraphNode_t node,
                                                    const cudaKernelNodeParams* how) {
  return replace(executable, node, cudaGraphAddKernelNode, how);
}

EXPORT cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable,
                                                    cudaGraphNode_t node,
                                                    const cudaMemcpy3DParms* how) {
  return replace(executable, node, cudaGraphAddMemcpyNode, how);
}

EXPORT cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable,
                                                      cudaGraphNode_t node, void* to,
                                                      const void* from, size_t bytes,
                                                      cudaMemcpyKind kind) {
  return replace(executable, node, cudaGraphAddMemcpyNode1D, to, from, bytes, kind);
}

EXPORT cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable,
                                                    cudaGraphNode_t node,
                                                    const cudaMemsetParams* how) {
  return replace(executable, node, cudaGraphAddMemsetNode, how);
}

EXPORT cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                  const cudaHostNodeParams* how) {
  return replace(executable, node, cudaGraphAddHostNode, how);
}

EXPORT cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                            unsigned long long* id, cudaGraph_t* graph,
                                            const cudaGraphNode_t** after,
                                            const cudaGraphEdgeData** edges, size_t* count) {
  REQUIRE(status, "the status's pointer is null");
  cudaGraph_t captured;
  size_t length;
  // The list has to last only until the next call on the stream.
  static thread_local cudaGraphNode_t* list;
  TRY(forward(Call::warpcampCaptureInfo, stream, status, &captured, &length, nullptr));
  list = static_cast<cudaGraphNode_t*>(realloc(list, (length + 1) * sizeof *list));
  TRY(forward(Call::warpcampCaptureInfo, stream, status, &captured, &length, list));
  if (id) *id = reinterpret_cast<size_t>(captured);
  if (graph) *graph = captured;
  if (after) *after = list;
  if (edges) *edges = nullptr;
  if (count) *count = length;
  return cudaSuccess;
}

EXPORT int cuStreamGetCaptureInfo_v3(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** after, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, after, edges, count);
}

// The program writes the file, so that warpcamp writes none on its word.
EXPORT cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char* path, unsigned) {
  size_t nodes;
  TRY(cudaGraphGetNodes(graph, nullptr, &nodes));
  FILE* file = fopen(path, "w");
  if (!file) return fail(__func__, cudaErrorOperatingSystem, "the file cannot be written");
  const auto text = reinterpret_cast<char*>(channel::request(Call::warpcampGraphAsDot, graph));
  fputs(text, file);
  free(text);
  return fclose(file) ? cudaErrorOperatingSystem : cudaSuccess;
}
