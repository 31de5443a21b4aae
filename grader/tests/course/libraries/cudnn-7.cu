// Chooses an algorithm as cuDNN 7 did: the fastest, and then the fastest with no workspace.
#include <cudnn.h>
#include <stdio.h>

int main() {
  cudnnHandle_t cudnn;
  cudnnTensorDescriptor_t image;
  cudnnFilterDescriptor_t filters;
  cudnnConvolutionDescriptor_t convolution;
  cudnnCreate(&cudnn);
  cudnnCreateTensorDescriptor(&image);
  cudnnCreateFilterDescriptor(&filters);
  cudnnCreateConvolutionDescriptor(&convolution);
  cudnnSetTensor4dDescriptor(image, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 4, 32, 20, 20);
  cudnnSetFilter4dDescriptor(filters, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 32, 32, 3, 3);
  cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CONVOLUTION,
                                  CUDNN_DATA_FLOAT);
  cudnnConvolutionFwdAlgo_t fastest, smallest;
  cudnnGetConvolutionForwardAlgorithm(cudnn, image, filters, convolution, image,
                                      CUDNN_CONVOLUTION_FWD_PREFER_FASTEST, 0, &fastest);
  cudnnGetConvolutionForwardAlgorithm(cudnn, image, filters, convolution, image,
                                      CUDNN_CONVOLUTION_FWD_NO_WORKSPACE, 0, &smallest);
  printf("%d %d\n", fastest, smallest);
}
