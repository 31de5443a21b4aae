// The way to choose an algorithm that cuDNN 8 removed, which most tutorials still use.
#pragma once
#include <cudnn.h>

#define WARPCAMP_CHOOSE_ALGORITHM(Pass, Short, SHORT, First, Second, Result)                       \
  enum cudnnConvolution##Short##Preference_t{CUDNN_CONVOLUTION_##SHORT##_NO_WORKSPACE,             \
                                             CUDNN_CONVOLUTION_##SHORT##_PREFER_FASTEST,           \
                                             CUDNN_CONVOLUTION_##SHORT##_SPECIFY_WORKSPACE_LIMIT}; \
  inline cudnnStatus_t cudnnGetConvolution##Pass##Algorithm(                                       \
      cudnnHandle_t handle, First first, Second second, cudnnConvolutionDescriptor_t convolution,  \
      Result result, cudnnConvolution##Short##Preference_t preference, size_t limit,               \
      cudnnConvolution##Short##Algo_t* algorithm) {                                                \
    if (preference == CUDNN_CONVOLUTION_##SHORT##_NO_WORKSPACE) limit = 0;                         \
    if (preference == CUDNN_CONVOLUTION_##SHORT##_PREFER_FASTEST) limit = SIZE_MAX;                \
    constexpr int ROOM = 2 * CUDNN_CONVOLUTION_##SHORT##_ALGO_COUNT;                               \
    cudnnConvolution##Short##AlgoPerf_t ranked[ROOM];                                              \
    int count = 0;                                                                                 \
    const cudnnStatus_t status = cudnnGetConvolution##Pass##Algorithm_v7(                          \
        handle, first, second, convolution, result, ROOM, &count, ranked);                         \
    if (status != CUDNN_STATUS_SUCCESS) return status;                                             \
    for (int i = 0; i < count; i++) {                                                              \
      if (ranked[i].status != CUDNN_STATUS_SUCCESS || ranked[i].memory > limit) continue;          \
      *algorithm = ranked[i].algo;                                                                 \
      return CUDNN_STATUS_SUCCESS;                                                                 \
    }                                                                                              \
    return CUDNN_STATUS_NOT_SUPPORTED;                                                             \
  }
WARPCAMP_CHOOSE_ALGORITHM(Forward, Fwd, FWD, cudnnTensorDescriptor_t, cudnnFilterDescriptor_t,
                          cudnnTensorDescriptor_t)
WARPCAMP_CHOOSE_ALGORITHM(BackwardData, BwdData, BWD_DATA, cudnnFilterDescriptor_t,
                          cudnnTensorDescriptor_t, cudnnTensorDescriptor_t)
WARPCAMP_CHOOSE_ALGORITHM(BackwardFilter, BwdFilter, BWD_FILTER, cudnnTensorDescriptor_t,
                          cudnnTensorDescriptor_t, cudnnFilterDescriptor_t)
#undef WARPCAMP_CHOOSE_ALGORITHM
