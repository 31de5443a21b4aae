// What extensions commonly use of PyTorch's CUDA libraries, which its CPU build lacks. It is
// written on the part of c10 that serves every kind of device.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <cuda_runtime_api.h>

#include <map>

#define C10_CUDA_CHECK(call)                                                          \
  do {                                                                                \
    const cudaError_t status_ = (call);                                               \
    TORCH_CHECK(status_ == cudaSuccess, "CUDA error: ", cudaGetErrorString(status_)); \
  } while (0)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define AT_CUDA_CHECK(call) C10_CUDA_CHECK(call)

namespace c10::cuda {

inline DeviceIndex device_count() { return c10::impl::VirtualGuardImpl(kCUDA).deviceCount(); }
inline DeviceIndex current_device() {
  return c10::impl::VirtualGuardImpl(kCUDA).getDevice().index();
}
inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }

class CUDAStream {
 public:
  explicit CUDAStream(Stream stream) : stream_(stream) {}

  Stream unwrap() const { return stream_; }
  operator Stream() const { return stream_; }
  cudaStream_t stream() const { return reinterpret_cast<cudaStream_t>(stream_.id()); }
  operator cudaStream_t() const { return stream(); }

  Device device() const { return stream_.device(); }
  DeviceIndex device_index() const { return stream_.device_index(); }
  bool query() const { return stream_.query(); }
  void synchronize() const { stream_.synchronize(); }

 private:
  Stream stream_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(c10::impl::VirtualGuardImpl(kCUDA).getStream({kCUDA, device}));
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(c10::impl::VirtualGuardImpl(kCUDA).getDefaultStream({kCUDA, device}));
}

inline CUDAStream getStreamFromPool(bool is_urgent = false, DeviceIndex device = -1) {
  const c10::impl::VirtualGuardImpl devices(kCUDA);
  return CUDAStream(devices.getStreamFromGlobalPool({kCUDA, device}, is_urgent));
}

inline void setCurrentCUDAStream(CUDAStream stream) {
  c10::impl::VirtualGuardImpl(kCUDA).exchangeStream(stream);
}

struct CUDAGuard : DeviceGuard {
  explicit CUDAGuard(Device device) : DeviceGuard(device) {}
  explicit CUDAGuard(DeviceIndex device) : DeviceGuard(Device(kCUDA, device)) {}
};

struct OptionalCUDAGuard : OptionalDeviceGuard {
  using OptionalDeviceGuard::OptionalDeviceGuard;
  explicit OptionalCUDAGuard(DeviceIndex device) : OptionalDeviceGuard(Device(kCUDA, device)) {}
};

using CUDAStreamGuard = StreamGuard;

}  // namespace c10::cuda

namespace at::cuda {

using namespace c10::cuda;

inline cudaDeviceProp* getDeviceProperties(c10::DeviceIndex device) {
  thread_local std::map<c10::DeviceIndex, cudaDeviceProp> known;
  const auto [entry, is_new] = known.try_emplace(device);
  if (is_new) C10_CUDA_CHECK(cudaGetDeviceProperties(&entry->second, device));
  return &entry->second;
}

inline cudaDeviceProp* getCurrentDeviceProperties() {
  return getDeviceProperties(current_device());
}
inline int warp_size() { return getCurrentDeviceProperties()->warpSize; }

}  // namespace at::cuda
