// Flash-Decoding through a block table. Every split has the same length, so a long sequence gets
// many blocks and a short one few. The grid suits the longest, and spare blocks leave at once.
#include <cuda_bf16.h>

#include <cfloat>
#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int DIM = 64;             // of a head
constexpr int PAGE = 16;            // tokens
constexpr int WIDTH = 8;            // elements in one load
constexpr int LANES = DIM / WIDTH;  // of a team, which loads one key at a time
constexpr int TEAMS = 16;           // in a block
constexpr int THREADS = TEAMS * LANES;
constexpr int TOKENS = 4;   // that a team has in flight
constexpr int QUERIES = 4;  // that a block serves from one reading of the cache
constexpr int SPLIT = 512;  // tokens
constexpr int MAX_SPLITS = 32;
static_assert(PAGE % TOKENS == 0, "a team's tokens lie in one page");

struct alignas(16) Pack {
  bf16 at[WIDTH];
};

// Attention over some of the tokens. A token's weight is 2^(score - top).
struct alignas(16) Partial {
  float mix[DIM];  // the sum of weight × value
  float top;
  float total;  // of the weights
};

// One lane's share of a Partial.
struct Running {
  float mix[WIDTH] = {};
  float top = -FLT_MAX;  // finite, so that a difference of two is never NaN
  float total = 0;

  // Makes the weights relative to `score`, if that is above the top.
  __device__ void raise_top(float score) {
    float raised = fmaxf(top, score), shrink = exp2f(top - raised);
    top = raised;
    total *= shrink;
    for (float& sum : mix) sum *= shrink;
  }

  __device__ void add(float score, Pack value) {
    float weight = exp2f(score - top);
    total += weight;
    for (int i = 0; i < WIDTH; ++i) mix[i] += weight * float(value.at[i]);
  }
};

// One dimension of several Partials together: the log-sum-exp merge.
struct Merged {
  float mix = 0, top = -FLT_MAX, total = 0;

  __device__ Merged(const Partial* parts, int count, int dim) {
    for (int i = 0; i < count; ++i) top = fmaxf(top, parts[i].top);
    for (int i = 0; i < count; ++i) {
      float shrink = exp2f(parts[i].top - top);
      mix += shrink * parts[i].mix[dim];
      total += shrink * parts[i].total;
    }
  }
};

__device__ Pack load(const bf16* from) { return *reinterpret_cast<const Pack*>(from); }

// Every lane of the team gets q·k / √DIM, times log2(e) so that exp2f can stand for expf.
__device__ float score_of(Pack query, Pack key) {
  float dot = 0;
  for (int i = 0; i < WIDTH; ++i) dot += float(query.at[i]) * float(key.at[i]);
  for (int distance = LANES / 2; distance > 0; distance /= 2) {
    dot += __shfl_xor_sync(0xffffffff, dot, distance);
  }
  return dot * (1.44269504f / 8);
}

// q and out are [sequences][heads][DIM], block_tables is [sequences][max_pages], and each cache is
// [page][PAGE][kv_heads][DIM].
extern "C" __global__ void __launch_bounds__(THREADS)
    attention_paged(int sequences, int heads, int kv_heads, int max_pages,
                    const int* __restrict__ lengths, const int* __restrict__ block_tables,
                    const bf16* __restrict__ q, const bf16* __restrict__ k_cache,
                    const bf16* __restrict__ v_cache, float* __restrict__ scratch,
                    bf16* __restrict__ out) {
  __shared__ Partial of_team[QUERIES][TEAMS];
  int sequence = blockIdx.y, split = blockIdx.z;
  int start = split * SPLIT, end = min(start + SPLIT, lengths[sequence]);
  if (start >= end) return;
  const int* pages = block_tables + sequence * max_pages;

  int team = threadIdx.x / LANES, dim = threadIdx.x % LANES * WIDTH;
  int group = heads / kv_heads;
  int kv_head = blockIdx.x % kv_heads, first_in_group = blockIdx.x / kv_heads * QUERIES;
  int first_head = sequence * heads + kv_head * group + first_in_group;
  int own_heads = min(QUERIES, group - first_in_group);

  Pack queries[QUERIES];
  for (int query = 0; query < QUERIES; ++query) {
    // Spare queries repeat the last, and are not stored.
    queries[query] = load(q + (first_head + min(query, own_heads - 1)) * DIM + dim);
  }

  Running running[QUERIES];
  for (int first = start; first < end; first += TEAMS * TOKENS) {
    // A token past the end repeats the last, and gets no weight. Its own slot may hold NaN, which
    // even a weight of zero would not hide.
    size_t page = pages[min(first + team * TOKENS, end - 1) / PAGE];
    Pack keys[TOKENS], values[TOKENS];
    for (int i = 0; i < TOKENS; ++i) {
      size_t slot = page * PAGE + min(first + team * TOKENS + i, end - 1) % PAGE;
      size_t at = (slot * kv_heads + kv_head) * DIM + dim;
      keys[i] = load(k_cache + at);
      values[i] = load(v_cache + at);
    }
#pragma unroll
    for (int query = 0; query < QUERIES; ++query) {
      float scores[TOKENS], top = -INFINITY;
      for (int i = 0; i < TOKENS; ++i) {
        float score = score_of(queries[query], keys[i]);
        scores[i] = first + team * TOKENS + i < end ? score : -INFINITY;
        top = fmaxf(top, scores[i]);
      }
      running[query].raise_top(top);
      for (int i = 0; i < TOKENS; ++i) running[query].add(scores[i], values[i]);
    }
  }

  for (int query = 0; query < QUERIES; ++query) {
    Partial& own = of_team[query][team];
    for (int i = 0; i < WIDTH; ++i) own.mix[dim + i] = running[query].mix[i];
    if (dim == 0) {
      own.top = running[query].top;
      own.total = running[query].total;
    }
  }
  __syncthreads();  // every team's results are there

  for (int index = threadIdx.x; index < own_heads * DIM; index += THREADS) {
    int query = index / DIM;
    Merged merged(of_team[query], TEAMS, index % DIM);
    Partial& result =
        reinterpret_cast<Partial*>(scratch)[(first_head + query) * MAX_SPLITS + split];
    result.mix[index % DIM] = merged.mix;
    if (index % DIM == 0) {
      result.top = merged.top;
      result.total = merged.total;
    }
  }
}

__device__ Launch attention_paged_launch(int sequences, int heads, int kv_heads, int max_pages) {
  int across_heads = ceil_div(heads / kv_heads, QUERIES) * kv_heads;
  return {dim3(across_heads, sequences, ceil_div(max_pages * PAGE, SPLIT)), dim3(THREADS)};
}

constexpr int MERGE_THREADS = 256;
constexpr int PARTIAL_LOADS = sizeof(Partial) / sizeof(float4);

extern "C" __global__ void merge_splits(int sequences, int heads, int kv_heads, int max_pages,
                                        const int* lengths, const int* block_tables, const bf16* q,
                                        const bf16* k_cache, const bf16* v_cache, float* scratch,
                                        bf16* out) {
  __shared__ Partial parts[MAX_SPLITS];
  int sequence = blockIdx.y, head = sequence * heads + blockIdx.x;
  int splits = ceil_div(lengths[sequence], SPLIT);

  // All the threads fetch the splits at once. One after another, each would cost a trip to memory.
  auto from = reinterpret_cast<const float4*>(scratch) + head * MAX_SPLITS * PARTIAL_LOADS;
  for (int i = threadIdx.x; i < splits * PARTIAL_LOADS; i += MERGE_THREADS) {
    reinterpret_cast<float4*>(parts)[i] = from[i];
  }
  __syncthreads();  // they are all there

  int dim = threadIdx.x;
  if (dim >= DIM) return;
  Merged merged(parts, splits, dim);
  out[head * DIM + dim] = merged.mix / merged.total;
}

__device__ Launch merge_splits_launch(int sequences, int heads, int kv_heads, int max_pages) {
  return {dim3(heads, sequences), dim3(MERGE_THREADS)};
}
