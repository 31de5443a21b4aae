#include <cufft.h>
#include <warpcamp_check.h>
#include <warpcamp_io.h>

__global__ void multiply(int bins, const cufftComplex* response, cufftComplex* spectrum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < bins) spectrum[i] = cuCmulf(spectrum[i], response[i]);
}

int main() {
  const int n = warpcamp::size("n"), taps = warpcamp::size("taps");
  const int clips = warpcamp::size("clips");
  // TODO: is this long enough?
  const int length = n;
  const int bins = length / 2 + 1;

  float *h, *signal;
  cufftComplex *response, *spectrum;
  CHECK(cudaMalloc(&h, length * sizeof(float)));
  CHECK(cudaMalloc(&signal, length * sizeof(float)));
  CHECK(cudaMalloc(&response, bins * sizeof(cufftComplex)));
  CHECK(cudaMalloc(&spectrum, bins * sizeof(cufftComplex)));
  CHECK(cudaMemset(h, 0, length * sizeof(float)));
  warpcamp::input("h", h, taps);

  for (int clip = 0; clip < clips; clip++) {
    warpcamp::input("x", signal, n, clip * n);
    // TODO: which of these steps are the same for every clip?
    cufftHandle forward, inverse;
    CHECK(cufftPlan1d(&forward, length, CUFFT_R2C, 1));
    CHECK(cufftPlan1d(&inverse, length, CUFFT_C2R, 1));
    CHECK(cufftExecR2C(forward, h, response));
    CHECK(cufftExecR2C(forward, signal, spectrum));
    multiply<<<(bins + 255) / 256, 256>>>(bins, response, spectrum);
    CHECK(cufftExecC2R(inverse, spectrum, signal));
    warpcamp::output("y", signal, n, clip * n);
    CHECK(cufftDestroy(forward));
    CHECK(cufftDestroy(inverse));
  }

  for (float* buffer : {h, signal}) CHECK(cudaFree(buffer));
  for (cufftComplex* buffer : {response, spectrum}) CHECK(cudaFree(buffer));
}
