// Mistakes with cuFFT and cuDNN. The argument chooses one.
#include <cudnn.h>
#include <cufft.h>

#include <string>

#include "../programs/expect.h"

constexpr int N = 8, LONG = 1 << 15;
const float one = 1, zero = 0;

__global__ void copy_first(const cufftComplex* from, float* to) {
  *to = from->x;  // kernel
}

void transform(const std::string& mistake, float* x, float* y) {
  cufftHandle forward, inverse;
  OK(cufftPlan1d(&forward, N, CUFFT_R2C, 1) || cufftPlan1d(&inverse, N, CUFFT_C2R, 1));
  cufftComplex* d_spectrum;
  OK(cudaMalloc(&d_spectrum,
                (mistake == "half-spectrum" ? N / 2 : N / 2 + 1) * sizeof(cufftComplex)));
  cufftComplex* out = d_spectrum;
  if (mistake == "unpadded") out = reinterpret_cast<cufftComplex*>(x);
  cufftExecR2C(forward, x, out);  // forward
  if (mistake != "spoiled") return;
  OK(cufftExecC2R(inverse, d_spectrum, y));
  copy_first<<<1, 1>>>(d_spectrum, y);
}

void share_a_plan() {
  cufftHandle plan;
  cufftComplex* signals[2];
  cudaStream_t streams[2];
  OK(cufftPlan1d(&plan, LONG, CUFFT_C2C, 1));
  for (int i = 0; i < 2; i++) {
    OK(cudaMalloc(&signals[i], LONG * 8) || cudaMemset(signals[i], 0, LONG * 8) ||
       cudaStreamCreate(&streams[i]));
  }
  for (int i = 0; i < 2; i++) {
    OK(cufftSetStream(plan, streams[i]));
    cufftExecC2C(plan, signals[i], signals[i], CUFFT_FORWARD);  // shared
  }
}

void convolve(const std::string& mistake, float* x, float* y) {
  cudnnHandle_t h;
  cudnnTensorDescriptor_t image, nhwc;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t how;
  OK(cudnnCreate(&h) || cudnnCreateTensorDescriptor(&image) || cudnnCreateTensorDescriptor(&nhwc) ||
     cudnnCreateFilterDescriptor(&filter) || cudnnCreateConvolutionDescriptor(&how));
  const auto type = CUDNN_DATA_FLOAT;
  OK(cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NCHW, type, mistake == "batch" ? 2 : 1, 2, 2,
                                2));
  OK(cudnnSetTensor4dDescriptor(nhwc, CUDNN_TENSOR_NHWC, type, 1, 2, 2, 2));
  OK(cudnnSetFilter4dDescriptor(filter, type, CUDNN_TENSOR_NCHW, 2, 2, 1, 1));
  OK(cudnnSetConvolution2dDescriptor(how, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, type));
  if (mistake == "transposed-in-place") {
    cudnnTransformTensor(h, &one, image, x, &zero, nhwc, x);  // transform
    return;
  }
  const auto gemm = CUDNN_CONVOLUTION_FWD_ALGO_GEMM;
  size_t bytes;
  void* d_workspace;
  OK(cudnnGetConvolutionForwardWorkspaceSize(h, image, filter, how, image, gemm, &bytes));
  OK(cudaMalloc(&d_workspace, mistake == "workspace" ? bytes / 2 : bytes));
  void* room = mistake == "workspace-is-x" ? x : d_workspace;
  const float* beta = mistake == "beta" ? &one : &zero;
  if (mistake == "in-place") y = x;
  const auto forward = cudnnConvolutionForward;
  forward(h, &one, image, x, filter, x, how, gemm, room, bytes, beta, image, y);  // convolve
}

int main(int, char** arguments) {
  const std::string library = arguments[1];
  if (library == "none") return 0;
  float values[N] = {1, 2, 3}, *d_x, *d_y;
  OK(cudaMalloc(&d_x, sizeof values));
  OK(cudaMalloc(&d_y, sizeof values));
  OK(cudaMemcpy(d_x, values, sizeof values, cudaMemcpyHostToDevice));
  if (library == "plan") share_a_plan();
  if (library == "cufft") transform(arguments[2], d_x, d_y);
  if (library == "cudnn") convolve(arguments[2], d_x, d_y);
  cudaMemcpy(values, d_y, 4, cudaMemcpyDeviceToHost);
}
