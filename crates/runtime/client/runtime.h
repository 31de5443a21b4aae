// For the calls that take structures. They unpack them, since only the header knows their layout.
#pragma once

#include <cuda_runtime_api.h>

#include "channel.h"

using channel::Call;

template <class... Arguments>
static cudaError_t forward(Call call, Arguments... arguments) {
  return cudaError_t(channel::request(call, arguments...));
}

// Fails a call here, in such a way that warpcamp reports it and cudaGetLastError sees it.
static inline cudaError_t fail(const char* call, cudaError_t error, const char* why) {
  return forward(Call::warpcampFail, call, error, why);
}

// An array is pitched memory.
__attribute__((visibility("hidden"))) cudaPitchedPtr memory_of(cudaArray_const_t array);

#define REQUIRE(condition, why) \
  if (!(condition)) return fail(__func__, cudaErrorInvalidValue, why)

#define TRY(call) \
  if (const cudaError_t error = (call)) return error
