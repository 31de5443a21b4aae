// A block for each row. One pass with an online softmax gives the loss. The gradients need the row
// again, so the block keeps as much of it as fits in its registers.
#include <cuda_bf16.h>

#include <cfloat>
#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 1024;
constexpr int WIDTH = 8;               // elements in one load
constexpr int KEPT = 6;                // packs in a thread's registers: 49,152 logits in a block's
constexpr int STEP = THREADS * WIDTH;  // between a thread's packs
constexpr int IGNORED = -100;

struct alignas(16) Pack {
  bf16 at[WIDTH];
};

// Of some logits: the largest, and the sum of exp(logit - top).
struct Softmax {
  float top;
  float total;
};

__device__ Softmax merge(Softmax a, Softmax b) {
  float top = fmaxf(a.top, b.top);
  return {top, a.total * __expf(a.top - top) + b.total * __expf(b.top - top)};
}

// Every lane gets the merge of the warp's.
__device__ Softmax warp_merge(Softmax own) {
  for (int distance = 16; distance > 0; distance /= 2) {
    own = merge(own, {__shfl_xor_sync(0xffffffff, own.top, distance),
                      __shfl_xor_sync(0xffffffff, own.total, distance)});
  }
  return own;
}

// Every thread gets the merge of the block's, which has 32 warps.
__device__ Softmax block_merge(Softmax own) {
  __shared__ Softmax of_warp[32];
  own = warp_merge(own);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = own;
  __syncthreads();  // every warp's is there
  return warp_merge(of_warp[threadIdx.x % 32]);
}

// The logits from `col` on. Padding reads as -∞, which has no weight.
__device__ Pack load(const bf16* row, int col, int vocab) {
  if (col + WIDTH <= vocab) return *reinterpret_cast<const Pack*>(row + col);
  Pack pack;
  for (int i = 0; i < WIDTH; ++i) pack.at[i] = col + i < vocab ? row[col + i] : bf16(-INFINITY);
  return pack;
}

// The total is rescaled once for the whole pack.
__device__ Softmax add(Softmax softmax, Pack pack) {
  float top = softmax.top;
  for (float logit : pack.at) top = fmaxf(top, logit);
  float total = softmax.total * __expf(softmax.top - top);
  for (float logit : pack.at) total += __expf(logit - top);
  return {top, total};
}

// logits and gradients are rows×stride, and targets and losses have rows elements.
extern "C" __global__ void __launch_bounds__(THREADS)
    cross_entropy(int rows, int vocab, int stride, float scale, const bf16* __restrict__ logits,
                  const int* __restrict__ targets, float* __restrict__ losses,
                  bf16* __restrict__ gradients) {
  int row = blockIdx.x, target = targets[row];
  logits += size_t(row) * stride;
  gradients += size_t(row) * stride;
  int first = threadIdx.x * WIDTH;
  int rest = first + KEPT * STEP;  // a longer row's columns from here on are loaded twice

  Pack kept[KEPT];
#pragma unroll
  for (int i = 0; i < KEPT; ++i) kept[i] = load(logits, first + i * STEP, vocab);
  // The top starts finite, so that a masked logit less the top is -∞, and not NaN.
  Softmax softmax = {-FLT_MAX, 0.0f};
#pragma unroll
  for (int i = 0; i < KEPT; ++i) softmax = add(softmax, kept[i]);
  for (int col = rest; col < vocab; col += STEP) softmax = add(softmax, load(logits, col, vocab));
  softmax = block_merge(softmax);

  if (threadIdx.x == 0) {
    losses[row] =
        target == IGNORED ? 0 : logf(softmax.total) + (softmax.top - float(logits[target]));
  }

  if (target == IGNORED) scale = 0;
  float share = scale / softmax.total;
  auto store_gradients = [&](int col, Pack pack) {
    for (int i = 0; i < WIDTH; ++i) {
      float weight = __expf(float(pack.at[i]) - softmax.top);
      pack.at[i] = weight * share - (col + i == target ? scale : 0.0f);
    }
    *reinterpret_cast<Pack*>(gradients + col) = pack;
  };
#pragma unroll
  for (int i = 0; i < KEPT; ++i) {
    if (first + i * STEP < stride) store_gradients(first + i * STEP, kept[i]);
  }
  for (int col = rest; col < stride; col += STEP) store_gradients(col, load(logits, col, vocab));
}

__device__ Launch cross_entropy_launch(int rows, int vocab, int stride, float scale) {
  return {dim3(rows), dim3(THREADS)};
}
