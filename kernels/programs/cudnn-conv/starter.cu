#include <cudnn.h>
#include <warpcamp_check.h>
#include <warpcamp_io.h>

// The sizes are always given in this order. Only the format says how the data lie.
cudnnTensorDescriptor_t describe(cudnnTensorFormat_t format, int n, int c, int height, int width) {
  cudnnTensorDescriptor_t tensor;
  CHECK(cudnnCreateTensorDescriptor(&tensor));
  CHECK(cudnnSetTensor4dDescriptor(tensor, format, CUDNN_DATA_FLOAT, n, c, height, width));
  return tensor;
}

float* allocate(size_t count) {
  float* buffer;
  CHECK(cudaMalloc(&buffer, count * sizeof(float)));
  return buffer;
}

int main() {
  const int n = warpcamp::size("n"), c = warpcamp::size("c"), k = warpcamp::size("k");
  const int height = warpcamp::size("height"), width = warpcamp::size("width");
  const int size = warpcamp::size("size"), stride = warpcamp::size("stride");
  const int pad = size / 2;
  const int rows = (height + 2 * pad - size) / stride + 1;
  const int columns = (width + 2 * pad - size) / stride + 1;
  const size_t x_count = n * height * width * c, y_count = n * rows * columns * k;
  const size_t w_count = k * c * size * size;
  const float one = 1.0f, zero = 0.0f;

  cudnnHandle_t cudnn;
  CHECK(cudnnCreate(&cudnn));
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetConvolution2dDescriptor(convolution, pad, pad, stride, stride, 1, 1,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  cudnnFilterDescriptor_t filters;
  CHECK(cudnnCreateFilterDescriptor(&filters));
  CHECK(cudnnSetFilter4dDescriptor(filters, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, k, c, size, size));
  const auto x_nhwc = describe(CUDNN_TENSOR_NHWC, n, c, height, width);
  const auto y_nhwc = describe(CUDNN_TENSOR_NHWC, n, k, rows, columns);
  const auto x_nchw = describe(CUDNN_TENSOR_NCHW, n, c, height, width);
  const auto y_nchw = describe(CUDNN_TENSOR_NCHW, n, k, rows, columns);
  float *x = allocate(x_count), *y = allocate(y_count), *w = allocate(w_count);
  float *x_planes = allocate(x_count), *y_planes = allocate(y_count);
  warpcamp::input("w", w, w_count);

  warpcamp::input("x", x, x_count);
  // TODO: two of these calls only move data, and the third is the slowest way to convolve.
  CHECK(cudnnTransformTensor(cudnn, &one, x_nhwc, x, &zero, x_nchw, x_planes));
  CHECK(cudnnConvolutionForward(cudnn, &one, x_nchw, x_planes, filters, w, convolution,
                                CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &zero, y_nchw,
                                y_planes));
  CHECK(cudnnTransformTensor(cudnn, &one, y_nchw, y_planes, &zero, y_nhwc, y));
  warpcamp::output("y", y, y_count);

  for (float* buffer : {x, y, w, x_planes, y_planes}) CHECK(cudaFree(buffer));
  for (auto tensor : {x_nhwc, y_nhwc, x_nchw, y_nchw}) CHECK(cudnnDestroyTensorDescriptor(tensor));
  CHECK(cudnnDestroyFilterDescriptor(filters));
  CHECK(cudnnDestroyConvolutionDescriptor(convolution));
  CHECK(cudnnDestroy(cudnn));
}
