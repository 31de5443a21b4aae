#include "powers.h"

static __global__ void again(int* value) { *value = square(*value); }

static __global__ void first(int* values) {
  values[threadIdx.x] = square(values[threadIdx.x]);
  again<<<1, 1>>>(values + threadIdx.x);
}

void raise_all(int* values, int count) { first<<<1, count>>>(values); }
