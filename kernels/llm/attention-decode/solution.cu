// Flash-Decoding. The tokens are split among blocks, so that one sequence fills the GPU, and a
// block serves the queries that share its keys. A second kernel merges the splits.
#include <cuda_bf16.h>

#include <cfloat>
#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int DIM = 64;             // of a head
constexpr int WIDTH = 8;            // elements in one load
constexpr int LANES = DIM / WIDTH;  // of a team, which loads one key at a time
constexpr int TEAMS = 16;           // in a block
constexpr int THREADS = TEAMS * LANES;
constexpr int TOKENS = 4;       // that a team has in flight
constexpr int QUERIES = 4;      // that a block serves from one reading of the cache
constexpr int MAX_SPLITS = 40;  // with 8 KV heads, about three blocks for each SM of an A100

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

// The tokens of a split: whole rounds of a block.
__device__ int split_length(int length) {
  return ceil_div(length, MAX_SPLITS * TEAMS * TOKENS) * TEAMS * TOKENS;
}

// q and out are [heads][DIM], and each cache is [length][kv_heads][DIM].
extern "C" __global__ void __launch_bounds__(THREADS)
    attention_decode(int heads, int kv_heads, int length, const bf16* __restrict__ q,
                     const bf16* __restrict__ k_cache, const bf16* __restrict__ v_cache,
                     float* __restrict__ scratch, bf16* __restrict__ out) {
  __shared__ Partial of_team[QUERIES][TEAMS];
  int team = threadIdx.x / LANES, dim = threadIdx.x % LANES * WIDTH;
  int kv_head = blockIdx.y, split = blockIdx.z;
  int group = heads / kv_heads;
  int first_head = kv_head * group + blockIdx.x * QUERIES;
  int own_heads = min(QUERIES, (kv_head + 1) * group - first_head);
  int start = split * split_length(length), end = min(start + split_length(length), length);

  Pack queries[QUERIES];
  for (int query = 0; query < QUERIES; ++query) {
    // Spare queries repeat the last, and are not stored.
    queries[query] = load(q + (first_head + min(query, own_heads - 1)) * DIM + dim);
  }

  Running running[QUERIES];
  for (int first = start; first < end; first += TEAMS * TOKENS) {
    Pack keys[TOKENS], values[TOKENS];
    for (int i = 0; i < TOKENS; ++i) {
      // A token past the end repeats the last, and gets no weight.
      int token = min(first + team * TOKENS + i, end - 1);
      size_t at = (size_t(token) * kv_heads + kv_head) * DIM + dim;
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

__device__ Launch attention_decode_launch(int heads, int kv_heads, int length) {
  int splits = ceil_div(length, split_length(length));
  return {dim3(ceil_div(heads / kv_heads, QUERIES), kv_heads, splits), dim3(THREADS)};
}

constexpr int MERGE_THREADS = 256;
constexpr int PARTIAL_LOADS = sizeof(Partial) / sizeof(float4);

extern "C" __global__ void merge_splits(int heads, int kv_heads, int length, const bf16* q,
                                        const bf16* k_cache, const bf16* v_cache, float* scratch,
                                        bf16* out) {
  __shared__ Partial parts[MAX_SPLITS];
  int head = blockIdx.x;
  int splits = ceil_div(length, split_length(length));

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

__device__ Launch merge_splits_launch(int heads, int kv_heads, int length) {
  return {dim3(heads), dim3(MERGE_THREADS)};
}
