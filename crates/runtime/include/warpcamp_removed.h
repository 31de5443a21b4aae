// Names that textbooks use and CUDA 13 removed, in terms of those that it kept.
#pragma once
#pragma GCC system_header

// Volta took the warp intrinsics without a mask away. They meant the lanes that were active.
// They are renamed, not expanded, since cuda_fp16.h declares overloads of them.
#ifdef __CUDACC__
#define WARPCAMP_WITHOUT_MASK(name)                             \
  template <class Value, class... Rest>                         \
  __device__ Value warpcamp_##name(Value value, Rest... rest) { \
    return __##name##_sync(__activemask(), value, rest...);     \
  }
WARPCAMP_WITHOUT_MASK(shfl)
WARPCAMP_WITHOUT_MASK(shfl_up)
WARPCAMP_WITHOUT_MASK(shfl_down)
WARPCAMP_WITHOUT_MASK(shfl_xor)
#undef WARPCAMP_WITHOUT_MASK
#define __shfl warpcamp_shfl
#define __shfl_up warpcamp_shfl_up
#define __shfl_down warpcamp_shfl_down
#define __shfl_xor warpcamp_shfl_xor
#endif

#if CUDART_VERSION >= 13000
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadGetCacheConfig cudaDeviceGetCacheConfig
#define cudaMemAdvise_v2 cudaMemAdvise
#define cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync
#define cudaDevAttrCooperativeMultiDeviceLaunch cudaDevAttrReserved96

#ifdef __cplusplus
extern "C++" {

struct cudaDevicePropWithOldFields : cudaDeviceProp {
  int clockRate, memoryClockRate, deviceOverlap, computeMode, kernelExecTimeoutEnabled;
  int maxTexture1DLinear, singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;
};

inline cudaError_t cudaGetDeviceProperties(cudaDevicePropWithOldFields* properties, int device) {
  const cudaError_t error =
      cudaGetDeviceProperties(static_cast<cudaDeviceProp*>(properties), device);
  if (error != cudaSuccess) return error;
  cudaDeviceGetAttribute(&properties->clockRate, cudaDevAttrClockRate, device);
  cudaDeviceGetAttribute(&properties->memoryClockRate, cudaDevAttrMemoryClockRate, device);
  cudaDeviceGetAttribute(&properties->deviceOverlap, cudaDevAttrGpuOverlap, device);
  cudaDeviceGetAttribute(&properties->computeMode, cudaDevAttrComputeMode, device);
  cudaDeviceGetAttribute(&properties->kernelExecTimeoutEnabled, cudaDevAttrKernelExecTimeout,
                         device);
  cudaDeviceGetAttribute(&properties->maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth,
                         device);
  properties->cooperativeMultiDeviceLaunch = 0;
  return cudaDeviceGetAttribute(&properties->singleToDoublePrecisionPerfRatio,
                                cudaDevAttrSingleToDoublePrecisionPerfRatio, device);
}
#define cudaDeviceProp cudaDevicePropWithOldFields

inline cudaMemLocation warpcamp_location_of(int device) {
  cudaMemLocation location = {};
  location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  location.id = device;
  return location;
}

inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device,
                                        cudaStream_t stream = 0) {
  return cudaMemPrefetchAsync(pointer, bytes, warpcamp_location_of(device), 0, stream);
}

inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                                 int device) {
  return cudaMemAdvise(pointer, bytes, advice, warpcamp_location_of(device));
}

inline cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                            const cudaGraphNode_t* to, size_t count) {
  return cudaGraphAddDependencies(graph, from, to, nullptr, count);
}

inline cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* after, size_t count,
                                    cudaGraphNodeParams* how) {
  return cudaGraphAddNode(node, graph, after, nullptr, count, how);
}

inline cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                                     size_t* count) {
  return cudaGraphGetEdges(graph, from, to, nullptr, count);
}

inline cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                               unsigned long long* id = 0, cudaGraph_t* graph = 0,
                                               const cudaGraphNode_t** after = 0,
                                               size_t* count = 0) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, after, nullptr, count);
}

inline cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                            unsigned long long* id, cudaGraph_t* graph,
                                            const cudaGraphNode_t** after, size_t* count) {
  return cudaStreamGetCaptureInfo_v2(stream, status, id, graph, after, count);
}

inline cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* after,
                                                       size_t count, unsigned flags = 0) {
  return cudaStreamUpdateCaptureDependencies(stream, after, nullptr, count, flags);
}
}
#endif
#endif
