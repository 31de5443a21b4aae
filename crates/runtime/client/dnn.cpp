// cuDNN's calls that take a double, which C passes apart from integers and pointers.

#include <string.h>

#include "channel.h"

using channel::Call;
using channel::request;
using channel::Word;

static Word bits(double value) {
  Word word;
  memcpy(&word, &value, sizeof word);
  return word;
}

EXPORT int cudnnSetActivationDescriptor(Word desc, int mode, int nans, double coefficient) {
  return request(Call::warpcampSetActivation, desc, mode, nans, bits(coefficient));
}

EXPORT int cudnnSetActivationDescriptorSwishBeta(Word desc, double beta) {
  return request(Call::warpcampSetSwishBeta, desc, bits(beta));
}

EXPORT int cudnnSetLRNDescriptor(Word desc, unsigned window, double alpha, double beta, double k) {
  return request(Call::warpcampSetLocalResponse, desc, window, bits(alpha), bits(beta), bits(k));
}

EXPORT int cudnnBatchNormalizationForwardInference(Word handle, int mode, Word alpha, Word beta,
                                                   Word x_desc, Word x, Word y_desc, Word y,
                                                   Word scale_desc, Word scale, Word bias,
                                                   Word mean, Word variance, double epsilon) {
  return request(Call::warpcampBatchNormInference, handle, mode, alpha, beta, x_desc, x, y_desc, y,
                 scale_desc, scale, bias, mean, variance, bits(epsilon));
}

EXPORT int cudnnBatchNormalizationForwardTraining(Word handle, int mode, Word alpha, Word beta,
                                                  Word x_desc, Word x, Word y_desc, Word y,
                                                  Word scale_desc, Word scale, Word bias,
                                                  double momentum, Word running_mean,
                                                  Word running_variance, double epsilon,
                                                  Word saved_mean, Word saved_inverse_deviation) {
  return request(Call::warpcampBatchNormTraining, handle, mode, alpha, beta, x_desc, x, y_desc, y,
                 scale_desc, scale, bias, bits(momentum), running_mean, running_variance,
                 bits(epsilon), saved_mean, saved_inverse_deviation);
}

EXPORT int cudnnBatchNormalizationBackward(Word handle, int mode, Word alpha_data, Word beta_data,
                                           Word alpha_parameters, Word beta_parameters, Word x_desc,
                                           Word x, Word dy_desc, Word dy, Word dx_desc, Word dx,
                                           Word scale_desc, Word scale, Word dscale, Word dbias,
                                           double epsilon, Word saved_mean,
                                           Word saved_inverse_deviation) {
  return request(Call::warpcampBatchNormBackward, handle, mode, alpha_data, beta_data,
                 alpha_parameters, beta_parameters, x_desc, x, dy_desc, dy, dx_desc, dx, scale_desc,
                 scale, dscale, dbias, bits(epsilon), saved_mean, saved_inverse_deviation);
}
