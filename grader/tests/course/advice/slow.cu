// Right, but slow in the way that its argument names.
#include <cstring>

constexpr int THREADS = 256;

__constant__ int codes[1024];

__global__ void decode(int* out) {
  int thread = blockIdx.x * THREADS + threadIdx.x, sum = 0;
  for (int round = 0; round < 48; ++round) sum += codes[(7 * thread + round) % 1024];  // constant
  out[thread] = sum;
}

__global__ void scale(int n, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 3.0f * x[i] + 1.0f;
}

// A few more values are alive in it than fit in 128 registers.
__global__ void __launch_bounds__(THREADS) mix(const float* x, float* y) {
  constexpr int ALIVE = 124;
  float values[ALIVE];
#pragma unroll
  for (int i = 0; i < ALIVE; ++i) values[i] = i;
#pragma unroll 1
  for (int round = 0; round < 8; ++round) {
    float next = x[(round * gridDim.x + blockIdx.x) * THREADS + threadIdx.x];
#pragma unroll
    for (float& value : values) value = value * next + next;
  }
  float product = 1.0f;
#pragma unroll
  for (float value : values) product *= value;
  y[blockIdx.x * THREADS + threadIdx.x] = product;
}

// One block, for long enough that several could overlap.
__global__ void iterate(float* x) {
  float value = x[threadIdx.x];
  for (int step = 0; step < 30000; ++step) value = 0.5f * value + 1.0f;
  x[threadIdx.x] = value;
}

int main(int, char** arguments) {
  auto is = [&](const char* name) { return std::strcmp(arguments[1], name) == 0; };
  const int n = 1 << 20;
  float *x, *y;
  cudaMalloc(&x, n * sizeof(float));
  cudaMalloc(&y, n * sizeof(float));
  cudaMemset(x, 0, n * sizeof(float));

  if (is("constant")) decode<<<512, THREADS>>>(reinterpret_cast<int*>(y));
  if (is("registers")) mix<<<432, THREADS>>>(x, y);
  if (is("lanes")) scale<<<n / 32, 8>>>(n / 4, x, y);

  if (is("managed") || is("prefetched")) {
    float* managed;
    cudaMallocManaged(&managed, n * sizeof(float));
    for (int i = 0; i < n; ++i) managed[i] = i;
    cudaMemLocation gpu{cudaMemLocationTypeDevice, 0};
    if (is("prefetched")) cudaMemPrefetchAsync(managed, n * sizeof(float), gpu, 0);
    scale<<<n / THREADS, THREADS>>>(n, managed, y);  // managed
  }

  if (is("default") || is("streams")) {
    for (int piece = 0; piece < 4; ++piece) {
      cudaStream_t stream;
      cudaStreamCreate(&stream);
      iterate<<<1, 32, 0, stream>>>(x + 32 * piece);
      cudaStream_t second = is("default") ? 0 : stream;
      scale<<<1, 32, 0, second>>>(32, x + 32 * piece, y + 32 * piece);  // default
    }
  }

  if (is("warm") || is("flushed")) {
    const size_t more_than_the_l2 = 48 << 20;
    void* other;
    cudaMalloc(&other, more_than_the_l2);
    scale<<<n / THREADS, THREADS>>>(n, x, y);
    if (is("flushed")) cudaMemset(other, 0, more_than_the_l2);
    scale<<<n / THREADS, THREADS>>>(n, y, x);
  }
  cudaDeviceSynchronize();
}
