// The calls of warpcamp's library that the device is built on. Declaring them here spares the build
// CUDA's headers. The package has loaded that library before this one.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Device.h>
#include <c10/core/Stream.h>
#include <c10/util/Exception.h>

#include <cstdint>

// For the package, which calls these through ctypes.
#define EXPORT extern "C" __attribute__((visibility("default")))

using Handle = std::uint64_t;

extern "C" {
const char* cudaGetErrorString(int status);
int cudaGetDeviceCount(int* count);
int cudaSetDevice(int device);
int cudaDeviceSynchronize();
int cudaMemGetInfo(std::size_t* free, std::size_t* total);
int cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, int kind, Handle stream);

int cudaStreamCreateWithPriority(Handle* stream, unsigned flags, int priority);
int cudaStreamQuery(Handle stream);
int cudaStreamSynchronize(Handle stream);
int cudaStreamWaitEvent(Handle stream, void* event, unsigned flags);
int cudaStreamIsCapturing(Handle stream, int* status);

int cudaEventCreateWithFlags(void** event, unsigned flags);
int cudaEventDestroy(void* event);
int cudaEventRecord(void* event, Handle stream);
int cudaEventQuery(void* event);
int cudaEventSynchronize(void* event);
int cudaEventElapsedTime(float* milliseconds, void* start, void* end);
}

inline void check(int status) {
  if (status == 0) return;
  throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, status,
                              c10::str("CUDA error: ", cudaGetErrorString(status)));
}

c10::Device current_device();
Handle current_stream(c10::DeviceIndex device);

// In memory.cpp.
c10::Allocator* device_allocator();
c10::Allocator* pinned_allocator();
bool is_pinned(const void* address);
// Where the host can reach a byte of a tensor on a GPU. Null if the memory is not PyTorch's own,
// or if warpcamp keeps it from the host, as it does when it grades kernels.
void* on_host(const void* address);
void share_with_other_streams(const void* address);
