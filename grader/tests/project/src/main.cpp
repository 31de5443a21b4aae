// Its argument is how many of its three values to raise.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "powers.h"

int main(int, char** arguments) {
  int values[] = {2, 3, 5};
  int* powers;
  cudaMalloc(&powers, sizeof values);
  cudaMemcpy(powers, values, sizeof values, cudaMemcpyHostToDevice);
  raise_all(powers, atoi(arguments[1]));
  cudaMemcpy(values, powers, sizeof values, cudaMemcpyDeviceToHost);
  printf("%d %d %d\n", values[0], values[1], values[2]);
  return cudaFree(powers);
}
