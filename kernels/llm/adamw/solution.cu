// The elements are shared out evenly, whatever tensors they belong to. A thread finds its first
// tensor by binary search, and from there only steps forward.
#include <cuda_bf16.h>

#include <warpcamp.cuh>

using bf16 = __nv_bfloat16;

constexpr int THREADS = 256;
constexpr int WIDTH = 4;                    // elements in one load
constexpr int CHUNK = 4 * THREADS * WIDTH;  // elements of a block

template <class Element>
struct alignas(WIDTH * sizeof(Element)) Pack {
  Element at[WIDTH];
};

// Only the last pack of an array can have fewer than WIDTH elements `left`.
template <class Element>
__device__ Pack<Element> load(const Element* from, int left) {
  if (left >= WIDTH) return *reinterpret_cast<const Pack<Element>*>(from);
  Pack<Element> pack = {};
  for (int i = 0; i < WIDTH; ++i) {
    if (i < left) pack.at[i] = from[i];
  }
  return pack;
}

template <class Element>
__device__ void store(Element* to, int left, Pack<Element> pack) {
  if (left >= WIDTH) {
    *reinterpret_cast<Pack<Element>*>(to) = pack;
    return;
  }
  for (int i = 0; i < WIDTH; ++i) {
    if (i < left) to[i] = pack.at[i];
  }
}

// The last tensor that starts at or before this element.
__device__ int tensor_of(int element, const int* offsets, int tensors) {
  int low = 0, high = tensors;
  while (high - low > 1) {
    int middle = (low + high) / 2;
    if (offsets[middle] <= element) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// Tensor t has the elements from offsets[t] up to offsets[t + 1], of `count` in all.
extern "C" __global__ void adamw(int tensors, int count, int step, float lr, float beta1,
                                 float beta2, float eps, const int* __restrict__ offsets,
                                 const float* __restrict__ decays,
                                 const bf16* __restrict__ gradients, float* __restrict__ master,
                                 float* __restrict__ m, float* __restrict__ v,
                                 bf16* __restrict__ weights) {
  int start = blockIdx.x * CHUNK, end = min(start + CHUNK, count);
  int tensor = tensor_of(start, offsets, tensors), tensor_end = offsets[tensor + 1];
  float decay = decays[tensor];
  float unbias1 = 1 / (1 - powf(beta1, step)), unbias2 = 1 / (1 - powf(beta2, step));

  for (int first = start + threadIdx.x * WIDTH; first < end; first += THREADS * WIDTH) {
    int left = end - first;
    Pack<bf16> gradient = load(gradients + first, left);
    Pack<float> weight = load(master + first, left);
    Pack<float> mean = load(m + first, left), square = load(v + first, left);

    Pack<bf16> rounded;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      // A tensor may end anywhere, even inside a pack.
      while (i < left && first + i >= tensor_end) {
        ++tensor;
        tensor_end = offsets[tensor + 1];
        decay = decays[tensor];
      }
      float g = gradient.at[i];
      mean.at[i] = beta1 * mean.at[i] + (1 - beta1) * g;
      square.at[i] = beta2 * square.at[i] + (1 - beta2) * g * g;
      float direction = mean.at[i] * unbias1 / (sqrtf(square.at[i] * unbias2) + eps);
      weight.at[i] -= lr * (direction + decay * weight.at[i]);
      rounded.at[i] = weight.at[i];
    }

    store(master + first, left, weight);
    store(m + first, left, mean);
    store(v + first, left, square);
    store(weights + first, left, rounded);
  }
}

__device__ Launch adamw_launch(int tensors, int count, int step, float lr, float beta1, float beta2,
                               float eps) {
  return {dim3(ceil_div(count, CHUNK)), dim3(THREADS)};
}
