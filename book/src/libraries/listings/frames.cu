// The spectra of many frames of sound, by cuFFT.
#include <cufft.h>

#include <cmath>

#include "tools.h"

constexpr int FRAMES = 3000, SAMPLES = 512, BINS = SAMPLES / 2 + 1;

int main() {
  // A tone that goes round 40 times in each frame.
  std::vector<float> sound(FRAMES * SAMPLES);
  for (size_t i = 0; i < sound.size(); ++i) sound[i] = cos(2 * M_PI * 40 * i / SAMPLES);
  DeviceArray<float> frames(sound);
  DeviceArray<cufftComplex> spectra(FRAMES * BINS);

  // ANCHOR: batch
  cufftHandle plan;
  CHECK(cufftPlan1d(&plan, SAMPLES, CUFFT_R2C, FRAMES));  // real to complex, in a batch
  // 3,000 × 512 floats in, and 3,000 × 257 complex numbers out.
  auto transform = [&] { CHECK(cufftExecR2C(plan, frames.data, spectra.data)); };
  // ANCHOR_END: batch
  const float batched = microseconds(transform);
  const std::vector<cufftComplex> result = spectra.fetch();
  printf("bin 39: %.0f, bin 40: %.0f\n", cuCabsf(result[39]), cuCabsf(result[40]));

  cufftHandle single;
  CHECK(cufftPlan1d(&single, SAMPLES, CUFFT_R2C, 1));
  const float alone = microseconds([&] { CHECK(cufftExecR2C(single, frames.data, spectra.data)); });
  printf("one frame: %.0f us; all %d: %.0f us\n", alone, FRAMES, batched);
  CHECK(cufftDestroy(single));
  CHECK(cufftDestroy(plan));
}
