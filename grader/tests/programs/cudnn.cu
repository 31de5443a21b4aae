// cuDNN's descriptors, a convolution in a graph, and what layouts and math types cost.
#include <cudnn.h>
#include <string.h>

#include <initializer_list>

#include "expect.h"

struct Layer {
  cudnnTensorDescriptor_t image;
  cudnnFilterDescriptor_t filters;
  cudnnConvolutionDescriptor_t convolution;

  Layer(cudnnTensorFormat_t format, cudnnDataType_t type, int n, int channels, int side) {
    OK(cudnnCreateTensorDescriptor(&image) || cudnnCreateFilterDescriptor(&filters) ||
       cudnnCreateConvolutionDescriptor(&convolution));
    OK(cudnnSetTensor4dDescriptor(image, format, type, n, channels, side, side));
    OK(cudnnSetFilter4dDescriptor(filters, type, format, channels, channels, 3, 3));
    OK(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                       CUDNN_DATA_FLOAT));
  }
};

// The statuses and the values here are those that NVIDIA's library gives.
void check_descriptors() {
  EXPECT(cudnnGetVersion() == CUDNN_VERSION);
  EXPECT(strcmp(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM), "CUDNN_STATUS_BAD_PARAM") == 0);
  const Layer layer(CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 2, 3, 4);
  const auto image = layer.image;
  const auto real = CUDNN_DATA_FLOAT;
  cudnnDataType_t type;
  cudnnTensorFormat_t format;
  int v[8];
  size_t bytes;
  OK(cudnnGetTensor4dDescriptor(image, &type, v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7));
  EXPECT(type == CUDNN_DATA_HALF && v[1] == 3 && v[4] == 48 && v[5] == 1 && v[6] == 12 &&
         v[7] == 3);
  OK(cudnnGetFilter4dDescriptor(layer.filters, &type, &format, v, v + 1, v + 2, v + 3));
  OK(cudnnGetFilterSizeInBytes(layer.filters, &bytes));
  EXPECT(format == CUDNN_TENSOR_NHWC && v[0] == 3 && bytes == 162);
  OK(cudnnSetTensor4dDescriptorEx(image, real, 2, 3, 4, 5, 100, 30, 6, 1));
  OK(cudnnGetTensorSizeInBytes(image, &bytes) ||
     cudnnGetTensorNdDescriptor(image, 2, &type, v, v + 1, v + 3));
  EXPECT(bytes == 732 && v[0] == 4 && v[2] == 3 && v[4] == 30);

  cudnnConvolutionMode_t mode;
  OK(cudnnSetConvolution2dDescriptor(layer.convolution, 0, 1, 2, 3, 1, 2, CUDNN_CONVOLUTION, real));
  OK(cudnnGetConvolution2dDescriptor(layer.convolution, v, v + 1, v + 2, v + 3, v + 4, v + 5, &mode,
                                     &type));
  EXPECT(v[1] == 1 && v[2] == 2 && v[5] == 2 && mode == CUDNN_CONVOLUTION && type == real);
  const auto output = [&] {
    return cudnnGetConvolution2dForwardOutputDim(layer.convolution, image, layer.filters, v, v + 1,
                                                 v + 2, v + 3);
  };
  EXPECT(output() == 0 && v[0] == 2 && v[1] == 3 && v[2] == 1 && v[3] == 1);
  OK(cudnnSetConvolutionGroupCount(layer.convolution, 2));
  EXPECT(output() == CUDNN_STATUS_BAD_PARAM);

  EXPECT(cudnnSetTensor4dDescriptor(image, format, real, 0, 3, 4, 5) == CUDNN_STATUS_BAD_PARAM);
  EXPECT(cudnnSetTensor4dDescriptor(image, format, real, 65536, 65536, 1, 1) ==
         CUDNN_STATUS_NOT_SUPPORTED);
  EXPECT(cudnnSetTensor4dDescriptorEx(image, real, 2, 3, 4, 5, 0, 20, 5, 1) ==
         CUDNN_STATUS_BAD_PARAM);
  EXPECT(cudnnSetConvolutionGroupCount(layer.convolution, 0) == CUDNN_STATUS_BAD_PARAM);
  OK(cudnnDestroyTensorDescriptor(image) || cudnnDestroyTensorDescriptor(nullptr));
}

void check_graph(cudnnHandle_t cudnn) {
  const Layer layer(CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 2);
  const float one = 1, ones[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  float values[4] = {1, 2, 3, 4};
  float *x = to_gpu(values, 4), *w = to_gpu(ones, 9), *y = to_gpu(values, 4);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  OK(cudaStreamCreate(&stream) || cudnnSetStream(cudnn, stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudnnConvolutionForward(cudnn, &one, layer.image, x, layer.filters, w, layer.convolution,
                             CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &one,
                             layer.image, y));
  OK(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph));
  OK(cudaGraphLaunch(replay, stream) || cudaGraphLaunch(replay, stream));
  from_gpu(values, y, 4);
  EXPECT(values[0] == 21 && values[3] == 24);

  // With no workspace, a search passes over the algorithms that need one.
  cudnnConvolutionFwdAlgoPerf_t results[2];
  int count;
  y = to_gpu(values, 4);
  OK(cudnnFindConvolutionForwardAlgorithmEx(cudnn, layer.image, x, layer.filters, w,
                                            layer.convolution, layer.image, y, 2, &count, results,
                                            nullptr, 0));
  EXPECT(count == 2 && results[0].algo == 0 && results[1].status == CUDNN_STATUS_ALLOC_FAILED);
  for (float* buffer : {x, w, y}) OK(cudaFree(buffer));
}

cudnnConvolutionFwdAlgoPerf_t fastest(cudnnHandle_t cudnn, cudnnTensorFormat_t format,
                                      cudnnMathType_t math) {
  const Layer layer(format, CUDNN_DATA_HALF, 32, 64, 56);
  cudnnConvolutionFwdAlgoPerf_t best;
  int count;
  OK(cudnnSetConvolutionMathType(layer.convolution, math));
  OK(cudnnFindConvolutionForwardAlgorithm(cudnn, layer.image, layer.filters, layer.convolution,
                                          layer.image, 1, &count, &best));
  return best;
}

int main() {
  check_descriptors();
  cudnnHandle_t cudnn;
  OK(cudnnCreate(&cudnn));
  check_graph(cudnn);
  const auto nhwc = fastest(cudnn, CUDNN_TENSOR_NHWC, CUDNN_TENSOR_OP_MATH);
  const auto nchw = fastest(cudnn, CUDNN_TENSOR_NCHW, CUDNN_TENSOR_OP_MATH);
  EXPECT(nhwc.mathType == CUDNN_TENSOR_OP_MATH && nhwc.time > 0.024f);
  EXPECT(nchw.time > 1.5f * nhwc.time && nchw.memory > 100 * nhwc.memory);
  EXPECT(fastest(cudnn, CUDNN_TENSOR_NHWC, CUDNN_DEFAULT_MATH).time > 4 * nhwc.time);
  OK(cudnnDestroy(cudnn));
  puts("PASSED");
}
