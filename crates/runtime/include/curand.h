// cuRAND's host interface on the generators in curand_kernel.h. From a .cu file, a kernel fills
// device memory with pseudo-random numbers. Otherwise the host works the numbers out, and copies
// them.
#pragma once
#pragma GCC system_header
#include <cuda_runtime.h>

// Helpers such as those of NVIDIA's samples test for this.
#define CURAND_H_

typedef enum curandStatus {
  CURAND_STATUS_SUCCESS = 0,
  CURAND_STATUS_VERSION_MISMATCH = 100,
  CURAND_STATUS_NOT_INITIALIZED = 101,
  CURAND_STATUS_ALLOCATION_FAILED = 102,
  CURAND_STATUS_TYPE_ERROR = 103,
  CURAND_STATUS_OUT_OF_RANGE = 104,
  CURAND_STATUS_LENGTH_NOT_MULTIPLE = 105,
  CURAND_STATUS_DOUBLE_PRECISION_REQUIRED = 106,
  CURAND_STATUS_LAUNCH_FAILURE = 201,
  CURAND_STATUS_PREEXISTING_FAILURE = 202,
  CURAND_STATUS_INITIALIZATION_FAILED = 203,
  CURAND_STATUS_ARCH_MISMATCH = 204,
  CURAND_STATUS_INTERNAL_ERROR = 999
} curandStatus_t;

// The scrambled ones are left out, so that a program that wants one is told.
typedef enum curandRngType {
  CURAND_RNG_PSEUDO_DEFAULT = 100,
  CURAND_RNG_PSEUDO_XORWOW = 101,
  CURAND_RNG_PSEUDO_MRG32K3A = 121,
  CURAND_RNG_PSEUDO_MTGP32 = 141,
  CURAND_RNG_PSEUDO_MT19937 = 142,
  CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161,
  CURAND_RNG_QUASI_DEFAULT = 200,
  CURAND_RNG_QUASI_SOBOL32 = 201,
  CURAND_RNG_QUASI_SOBOL64 = 203
} curandRngType_t;

typedef enum curandOrdering {
  CURAND_ORDERING_PSEUDO_BEST = 100,
  CURAND_ORDERING_PSEUDO_DEFAULT = 101,
  CURAND_ORDERING_PSEUDO_SEEDED = 102,
  CURAND_ORDERING_PSEUDO_LEGACY = 103,
  CURAND_ORDERING_PSEUDO_DYNAMIC = 104,
  CURAND_ORDERING_QUASI_DEFAULT = 201
} curandOrdering_t;

typedef enum curandDirectionVectorSet {
  CURAND_DIRECTION_VECTORS_32_JOEKUO6 = 101,
  CURAND_DIRECTION_VECTORS_64_JOEKUO6 = 103
} curandDirectionVectorSet_t;

#ifdef __cplusplus
#include <warpcamp/random.h>
#include <warpcamp/sobol.h>

struct curandGenerator_st {
  unsigned long long seed, offset;
  cudaStream_t stream;
  bool is_on_host;
  curandRngType_t type;
  unsigned dimensions;
};
typedef curandGenerator_st* curandGenerator_t;

namespace warpcamp_random {

enum Kind { BITS, UNIFORM, NORMAL, LOG_NORMAL };

// The numbers of one call.
template <class T>
struct Series {
  Kind kind;
  T mean, deviation;
  unsigned long long seed, offset;

  __host__ __device__ T operator[](size_t index) const {
    curandState state;
    curand_init(seed, offset + index, 0, &state);
    if (kind == BITS) return curand(&state);
    if (kind == UNIFORM)
      return sizeof(T) == 4 ? curand_uniform(&state) : curand_uniform_double(&state);
    const T normal = sizeof(T) == 4 ? curand_normal(&state) : curand_normal_double(&state);
    return kind == NORMAL ? mean + deviation * normal : exp(double(mean + deviation * normal));
  }
};

#ifdef __CUDACC__
template <class T>
__global__ void curand_generate(Series<T> series, T* values, size_t count) {
  const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count) values[index] = series[index];
}
#endif

// All the numbers of the first dimension come first.
template <class Word, class T>
void fill_evenly(const Series<T>& series, unsigned dimensions, T* values, size_t each) {
  Word* const directions = new Word[dimensions * Sobol<Word>::BITS];
  make_directions(directions, dimensions);
  for (unsigned dimension = 0; dimension < dimensions; dimension++) {
    Sobol<Word> state;
    __builtin_memcpy(state.directions, directions + dimension * state.BITS,
                     sizeof state.directions);
    state.go_to(series.offset);
    for (size_t index = 0; index < each; index++) {
      if (series.kind < NORMAL) {
        *values++ = series.kind == BITS ? T(state.next()) : T(state.next_uniform());
        continue;
      }
      const double normal = series.mean + series.deviation * state.next_normal();
      *values++ = series.kind == NORMAL ? normal : exp(normal);
    }
  }
  delete[] directions;
}

template <class T>
curandStatus_t generate_evenly(curandGenerator_t from, const Series<T>& series, T* values,
                               size_t count) {
  const bool is_wide = from->type == CURAND_RNG_QUASI_SOBOL64;
  if (is_wide && series.kind == BITS) return CURAND_STATUS_TYPE_ERROR;
  if (count % from->dimensions) return CURAND_STATUS_LENGTH_NOT_MULTIPLE;
  const size_t each = count / from->dimensions;
  from->offset += each;
  T* const staged = from->is_on_host ? values : new T[count];
  if (is_wide) {
    fill_evenly<unsigned long long>(series, from->dimensions, staged, each);
  } else {
    fill_evenly<unsigned>(series, from->dimensions, staged, each);
  }
  if (from->is_on_host) return CURAND_STATUS_SUCCESS;
  const cudaError_t error =
      cudaMemcpyAsync(values, staged, count * sizeof(T), cudaMemcpyDefault, from->stream);
  delete[] staged;
  return error ? CURAND_STATUS_LAUNCH_FAILURE : CURAND_STATUS_SUCCESS;
}

template <class Word>
Word* all_directions() {
  static Word* const directions = [] {
    Word* const all = new Word[MAX_DIMENSIONS * Sobol<Word>::BITS];
    make_directions(all, MAX_DIMENSIONS);
    return all;
  }();
  return directions;
}

template <class T>
static curandStatus_t generate(curandGenerator_t from, T* values, size_t count, Kind kind,
                               T mean = 0, T deviation = 1) {
  if (!from) return CURAND_STATUS_NOT_INITIALIZED;
  const Series<T> series = {kind, mean, deviation, from->seed, from->offset};
  if (from->type >= CURAND_RNG_QUASI_DEFAULT) return generate_evenly(from, series, values, count);
  if (kind >= NORMAL && count % 2) return CURAND_STATUS_LENGTH_NOT_MULTIPLE;
  from->offset += count;
  if (from->is_on_host || count == 0) {
    for (size_t index = 0; index < count; index++) values[index] = series[index];
    return CURAND_STATUS_SUCCESS;
  }
#ifdef __CUDACC__
  curand_generate<<<(count + 255) / 256, 256, 0, from->stream>>>(series, values, count);
  const cudaError_t error = cudaPeekAtLastError();
#else
  T* const staged = new T[count];
  for (size_t index = 0; index < count; index++) staged[index] = series[index];
  const cudaError_t error =
      cudaMemcpyAsync(values, staged, count * sizeof(T), cudaMemcpyDefault, from->stream);
  delete[] staged;
#endif
  return error ? CURAND_STATUS_LAUNCH_FAILURE : CURAND_STATUS_SUCCESS;
}

template <class T>
curandStatus_t set(curandGenerator_t generator, T curandGenerator_st::* field, T value) {
  if (generator) generator->*field = value;
  return generator ? CURAND_STATUS_SUCCESS : CURAND_STATUS_NOT_INITIALIZED;
}

}  // namespace warpcamp_random

inline curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t type) {
  *generator = new curandGenerator_st{0, 0, nullptr, false, type, 1};
  return CURAND_STATUS_SUCCESS;
}

inline curandStatus_t curandCreateGeneratorHost(curandGenerator_t* generator,
                                                curandRngType_t type) {
  *generator = new curandGenerator_st{0, 0, nullptr, true, type, 1};
  return CURAND_STATUS_SUCCESS;
}

inline curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  delete generator;
  return CURAND_STATUS_SUCCESS;
}

inline curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                         unsigned long long seed) {
  return warpcamp_random::set(generator, &curandGenerator_st::seed, seed);
}

inline curandStatus_t curandSetGeneratorOffset(curandGenerator_t generator,
                                               unsigned long long offset) {
  return warpcamp_random::set(generator, &curandGenerator_st::offset, offset);
}

inline curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return warpcamp_random::set(generator, &curandGenerator_st::stream, stream);
}

inline curandStatus_t curandSetQuasiRandomGeneratorDimensions(curandGenerator_t generator,
                                                              unsigned dimensions) {
  if (generator && generator->type < CURAND_RNG_QUASI_DEFAULT) return CURAND_STATUS_TYPE_ERROR;
  if (dimensions < 1 || dimensions > warpcamp_random::MAX_DIMENSIONS)
    return CURAND_STATUS_OUT_OF_RANGE;
  return warpcamp_random::set(generator, &curandGenerator_st::dimensions, dimensions);
}

// Each of our generators has one order.
inline curandStatus_t curandSetGeneratorOrdering(curandGenerator_t generator,
                                                 curandOrdering_t order) {
  if (!generator) return CURAND_STATUS_NOT_INITIALIZED;
  const bool is_quasi = generator->type >= CURAND_RNG_QUASI_DEFAULT;
  return is_quasi == (order == CURAND_ORDERING_QUASI_DEFAULT) ? CURAND_STATUS_SUCCESS
                                                              : CURAND_STATUS_OUT_OF_RANGE;
}

inline curandStatus_t curandGetDirectionVectors32(curandDirectionVectors32_t** vectors,
                                                  curandDirectionVectorSet_t set) {
  if (set != CURAND_DIRECTION_VECTORS_32_JOEKUO6) return CURAND_STATUS_OUT_OF_RANGE;
  *vectors =
      reinterpret_cast<curandDirectionVectors32_t*>(warpcamp_random::all_directions<unsigned>());
  return CURAND_STATUS_SUCCESS;
}

inline curandStatus_t curandGetDirectionVectors64(curandDirectionVectors64_t** vectors,
                                                  curandDirectionVectorSet_t set) {
  if (set != CURAND_DIRECTION_VECTORS_64_JOEKUO6) return CURAND_STATUS_OUT_OF_RANGE;
  *vectors = reinterpret_cast<curandDirectionVectors64_t*>(
      warpcamp_random::all_directions<unsigned long long>());
  return CURAND_STATUS_SUCCESS;
}

// They are templates so that a program gets only the kernels that it uses.
#define WARPCAMP_GENERATE(name, T, kind)                                                        \
  template <class... Shape>                                                                     \
  static curandStatus_t name(curandGenerator_t from, T* values, size_t count, Shape... shape) { \
    return warpcamp_random::generate<T>(from, values, count, warpcamp_random::kind, shape...);  \
  }
WARPCAMP_GENERATE(curandGenerate, unsigned, BITS)
WARPCAMP_GENERATE(curandGenerateUniform, float, UNIFORM)
WARPCAMP_GENERATE(curandGenerateUniformDouble, double, UNIFORM)
WARPCAMP_GENERATE(curandGenerateNormal, float, NORMAL)
WARPCAMP_GENERATE(curandGenerateNormalDouble, double, NORMAL)
WARPCAMP_GENERATE(curandGenerateLogNormal, float, LOG_NORMAL)
WARPCAMP_GENERATE(curandGenerateLogNormalDouble, double, LOG_NORMAL)
#undef WARPCAMP_GENERATE
#endif
