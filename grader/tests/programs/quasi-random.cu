// Sobol's sequence, from the host's interface and the device's.
#include <curand_kernel.h>

#include "expect.h"

constexpr int DIMENSIONS = 40, POINTS = 64;

__global__ void last_dimension(unsigned* directions, float* values) {
  curandStateSobol32 state;
  curand_init(directions, threadIdx.x, &state);
  values[threadIdx.x] = curand_uniform(&state);
}

int main() {
  static float all[DIMENSIONS][POINTS], last[POINTS];
  curandGenerator_t generator;
  OK(curandCreateGeneratorHost(&generator, CURAND_RNG_QUASI_SOBOL32));
  OK(curandSetQuasiRandomGeneratorDimensions(generator, DIMENSIONS));
  EXPECT(curandGenerateUniform(generator, all[0], 41) == CURAND_STATUS_LENGTH_NOT_MULTIPLE);
  OK(curandGenerateUniform(generator, all[0], DIMENSIONS * POINTS));
  // The sequence starts like this whatever its other direction numbers.
  const float eighths[2][8] = {{0, 4, 6, 2, 3, 7, 5, 1}, {0, 4, 2, 6, 3, 7, 1, 5}};
  for (int index = 0; index < 16; index++) {
    EXPECT(fabsf(8 * all[index / 8][index % 8] - eighths[index / 8][index % 8]) < 1e-6f);
  }
  for (const auto& dimension : all) {
    unsigned long long cells = 0;
    for (float value : dimension) cells |= 1ull << int(value * POINTS);
    EXPECT(cells == ~0ull);
  }

  curandDirectionVectors32_t* vectors;
  OK(curandGetDirectionVectors32(&vectors, CURAND_DIRECTION_VECTORS_32_JOEKUO6));
  unsigned* directions = to_gpu(vectors[DIMENSIONS - 1], 32);
  float* gpu_last = to_gpu(last, POINTS);
  last_dimension<<<1, POINTS>>>(directions, gpu_last);
  from_gpu(last, gpu_last, POINTS);
  for (int index = 0; index < POINTS; index++) EXPECT(last[index] == all[DIMENSIONS - 1][index]);

  // The quantiles of 1/2, 3/4 and 1/4.
  OK(curandSetQuasiRandomGeneratorDimensions(generator, 1) ||
     curandSetGeneratorOffset(generator, 1));
  OK(curandGenerateNormal(generator, last, 3, 10.0f, 1.0f));
  EXPECT(fabsf(last[0] - 10) < 1e-5f && fabsf(last[1] - 10.67449f) < 1e-5f && last[2] < 9.33f);
  OK(curandDestroyGenerator(generator) || cudaFree(directions));
  puts("PASSED");
}
