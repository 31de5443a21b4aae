#pragma once

// Raises each of the values to the fourth power.
void raise_all(int* values, int count);

#ifdef __CUDACC__
__device__ int square(int value);
#endif
