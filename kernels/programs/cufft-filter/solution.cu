#include <cufft.h>
#include <warpcamp_check.h>
#include <warpcamp_io.h>

__global__ void multiply(int bins, float scale, const cufftComplex* response,
                         cufftComplex* spectrum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= bins) return;
  const cufftComplex product = cuCmulf(spectrum[i], response[i]);
  spectrum[i] = {scale * product.x, scale * product.y};
}

int main() {
  const int n = warpcamp::size("n"), taps = warpcamp::size("taps");
  const int clips = warpcamp::size("clips");
  // Room for the last sample's echo, which would otherwise wrap round to the start.
  int length = 2;
  while (length < n + taps - 1) length *= 2;
  const int bins = length / 2 + 1;

  // The result has its own buffer, so the zeros after `x` last from clip to clip.
  float *h, *x, *y;
  cufftComplex *response, *spectrum;
  for (float** buffer : {&h, &x, &y}) CHECK(cudaMalloc(buffer, length * sizeof(float)));
  CHECK(cudaMalloc(&response, bins * sizeof(cufftComplex)));
  CHECK(cudaMalloc(&spectrum, bins * sizeof(cufftComplex)));
  CHECK(cudaMemset(h, 0, length * sizeof(float)));
  CHECK(cudaMemset(x, 0, length * sizeof(float)));

  cufftHandle forward, inverse;
  CHECK(cufftPlan1d(&forward, length, CUFFT_R2C, 1));
  CHECK(cufftPlan1d(&inverse, length, CUFFT_C2R, 1));
  warpcamp::input("h", h, taps);
  CHECK(cufftExecR2C(forward, h, response));

  for (int clip = 0; clip < clips; clip++) {
    warpcamp::input("x", x, n, clip * n);
    CHECK(cufftExecR2C(forward, x, spectrum));
    // A transform and its inverse multiply by the length.
    multiply<<<(bins + 255) / 256, 256>>>(bins, 1.0f / length, response, spectrum);
    CHECK(cufftExecC2R(inverse, spectrum, y));
    warpcamp::output("y", y, n, clip * n);
  }

  CHECK(cufftDestroy(forward));
  CHECK(cufftDestroy(inverse));
  for (float* buffer : {h, x, y}) CHECK(cudaFree(buffer));
  for (cufftComplex* buffer : {response, spectrum}) CHECK(cudaFree(buffer));
}
