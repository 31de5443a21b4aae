// A kernel queues fills and copies, in order with a kernel of its own.
#include <string.h>

#include "expect.h"

__global__ void mark(char* letters) { letters[threadIdx.x] += threadIdx.x; }

__global__ void parent(char* letters, cudaError_t* refused) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaMemsetAsync(letters, 'a', 16, stream);
  mark<<<1, 4, 0, stream>>>(letters);
  cudaMemcpyAsync(letters + 4, letters + 2, 2, cudaMemcpyDeviceToDevice, stream);
  cudaMemcpy2DAsync(letters + 8, 3, letters + 1, 2, 1, 2, cudaMemcpyDeviceToDevice, stream);
  cudaMemset2DAsync(letters + 12, 2, 'z', 1, 2, stream);
  *refused = cudaMemcpyAsync(letters, letters + 1, 1, cudaMemcpyHostToDevice, stream);
  cudaStreamDestroy(stream);
}

int main() {
  char letters[17] = {}, *gpu_letters = to_gpu(letters, 17);
  cudaError_t refused = cudaSuccess, *gpu_refused = to_gpu(&refused, 1);
  parent<<<1, 1>>>(gpu_letters, gpu_refused);
  from_gpu(letters, gpu_letters, 17);
  from_gpu(&refused, gpu_refused, 1);
  EXPECT(strcmp(letters, "abcdcdaabaadzaza") == 0 && refused == cudaErrorInvalidMemcpyDirection);
  puts("PASSED");
}
