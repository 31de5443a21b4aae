// Every thread adds straight to the result.
#include <hopper.cuh>

constexpr int THREADS = 256;

__global__ void count_tokens(int n, const int* tokens, unsigned* counts) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < n) atomicAdd(&counts[tokens[i]], 1);
}

extern "C" void solve(int n, int vocabulary, const int* tokens, unsigned* counts) {
  count_tokens<<<ceil_div(n, THREADS), THREADS>>>(n, tokens, counts);
}
