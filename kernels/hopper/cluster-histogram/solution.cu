// Each cluster keeps one private histogram, of which each of its blocks holds a quarter.
#include <hopper.cuh>

constexpr int THREADS = 1024;
constexpr int CLUSTER = 4;
constexpr int TOKENS_PER_CLUSTER = 1 << 16;  // fewer are not worth zeroing a histogram for

__global__ __cluster_dims__(CLUSTER) void count_tokens(int n, int vocabulary, const int* tokens,
                                                       unsigned* counts) {
  extern __shared__ unsigned own[];
  // Neighbouring tokens go to different blocks, so that the common ones are shared out.
  int first = CLUSTER * threadIdx.x + cluster_rank();
  for (int token = first; token < vocabulary; token += CLUSTER * THREADS) own[token / CLUSTER] = 0;
  cluster_sync();  // every block has started, and has zeroed its counters

  for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS) {
    unsigned token = tokens[i];
    atomicAdd(in_block(own + token / CLUSTER, token % CLUSTER), 1);
  }
  cluster_sync();  // nobody adds to this block's counters any more, so it may also exit

  for (int token = first; token < vocabulary; token += CLUSTER * THREADS) {
    unsigned count = own[token / CLUSTER];
    if (count > 0) atomicAdd(&counts[token], count);
  }
}

extern "C" void solve(int n, int vocabulary, const int* tokens, unsigned* counts) {
  int sms;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  int clusters = min(ceil_div(n, TOKENS_PER_CLUSTER), sms / CLUSTER);
  int shared_bytes = ceil_div(vocabulary, CLUSTER) * sizeof(unsigned);
  cudaFuncSetAttribute(count_tokens, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  count_tokens<<<clusters * CLUSTER, THREADS, shared_bytes>>>(n, vocabulary, tokens, counts);
}
