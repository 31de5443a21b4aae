// One layer of a network, by cuDNN: 32 images of 56 × 56, with 64 channels in and out, in FP16.
#include <cuda_fp16.h>
#include <cudnn.h>

#include <string>

#include "tools.h"

constexpr int IMAGES = 32, CHANNELS = 64, SIDE = 56;
constexpr int ALGORITHMS = CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
const char* const NAMES[ALGORITHMS] = {
    "IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "GEMM", "DIRECT", "FFT", "FFT_TILING",
    "WINOGRAD",      "WINOGRAD_NONFUSED"};

struct Layer {
  cudnnHandle_t cudnn;
  // The input and the output have the same shape, so one descriptor serves both.
  cudnnTensorDescriptor_t images;
  cudnnFilterDescriptor_t filters;
  cudnnConvolutionDescriptor_t convolution;

  explicit Layer(cudnnTensorFormat_t format) {
    CHECK(cudnnCreate(&cudnn));
    CHECK(cudnnCreateTensorDescriptor(&images));
    CHECK(cudnnCreateFilterDescriptor(&filters));
    CHECK(cudnnCreateConvolutionDescriptor(&convolution));
    // ANCHOR: describe
    // Sizes are always in the order N, C, H, W. Only the format says how the data lie.
    CHECK(
        cudnnSetTensor4dDescriptor(images, format, CUDNN_DATA_HALF, IMAGES, CHANNELS, SIDE, SIDE));
    CHECK(cudnnSetFilter4dDescriptor(filters, CUDNN_DATA_HALF, format, CHANNELS, CHANNELS, 3, 3));
    // The padding, the stride and the dilation, each down and across. The sums are in FP32.
    CHECK(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
    CHECK(cudnnSetConvolutionMathType(convolution, CUDNN_TENSOR_OP_MATH));
    // ANCHOR_END: describe
  }

  ~Layer() {
    cudnnDestroyConvolutionDescriptor(convolution);
    cudnnDestroyFilterDescriptor(filters);
    cudnnDestroyTensorDescriptor(images);
    cudnnDestroy(cudnn);
  }

  // ANCHOR: search
  // Runs each algorithm, with the tensor cores and without, and lists the fastest first.
  std::vector<cudnnConvolutionFwdAlgoPerf_t> search() const {
    std::vector<cudnnConvolutionFwdAlgoPerf_t> results(2 * ALGORITHMS);
    int count;
    CHECK(cudnnFindConvolutionForwardAlgorithm(cudnn, images, filters, convolution, images,
                                               results.size(), &count, results.data()));
    results.resize(count);
    return results;
  }
  // ANCHOR_END: search
};

void convolve_ones() {
  const Layer layer(CUDNN_TENSOR_NHWC);
  const auto& [cudnn, images, filters, convolution] = layer;
  DeviceArray<half> x(std::vector<half>(IMAGES * SIDE * SIDE * CHANNELS, 1.0f)), y(x.size);
  DeviceArray<half> w(std::vector<half>(CHANNELS * 3 * 3 * CHANNELS, 1.0f));
  // ANCHOR: convolve
  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  size_t bytes;
  CHECK(cudnnGetConvolutionForwardWorkspaceSize(cudnn, images, filters, convolution, images,
                                                algorithm, &bytes));
  DeviceArray<char> workspace(bytes);
  const float one = 1, zero = 0;  // y = 1 · (x ⋆ w) + 0 · y
  CHECK(cudnnConvolutionForward(cudnn, &one, images, x.data, filters, w.data, convolution,
                                algorithm, workspace.data, bytes, &zero, images, y.data));
  // ANCHOR_END: convolve
  const std::vector<half> result = y.fetch();
  printf("corner %g, edge %g, inside %g\n", float(result[0]), float(result[CHANNELS]),
         float(result[(SIDE + 1) * CHANNELS]));
}

void show(const char* name, const cudnnConvolutionFwdAlgoPerf_t& result) {
  const char* cores = result.mathType == CUDNN_TENSOR_OP_MATH ? "tensor cores" : "";
  if (result.status != CUDNN_STATUS_SUCCESS) {
    printf("%-22s %s\n", name, cudnnGetErrorString(result.status));
    return;
  }
  printf("%-22s %5.0f us %6.1f MB  %s\n", name, 1e3 * result.time, result.memory / 1e6, cores);
}

int main(int count, char** arguments) {
  const std::string mode = count > 1 ? arguments[1] : "";
  if (mode == "algorithms") {
    for (const auto& result : Layer(CUDNN_TENSOR_NCHW).search()) show(NAMES[result.algo], result);
  } else if (mode == "layouts") {
    show("NCHW", Layer(CUDNN_TENSOR_NCHW).search()[0]);
    show("NHWC", Layer(CUDNN_TENSOR_NHWC).search()[0]);
  } else {
    convolve_ones();
  }
}
