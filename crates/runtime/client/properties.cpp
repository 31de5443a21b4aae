// A device's properties, put together from its attributes.

#include "runtime.h"

namespace {

// As `Description` in src/api/devices.rs.
struct Description {
  char name[256];
  cudaUUID_t uuid;
  size_t memory_bytes;
  int attributes[channel::DEVICE_ATTRIBUTES];
};

}  // namespace

EXPORT cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  REQUIRE(properties, "the result's pointer is null");
  Description gpu;
  TRY(forward(Call::warpcampDescribe, &gpu, device));
  cudaDeviceProp& p = *properties;
  p = {};
  __builtin_memcpy(p.name, gpu.name, sizeof p.name);
  p.uuid = gpu.uuid;
  p.totalGlobalMem = gpu.memory_bytes;
#define TAKE(field, attribute) p.field = gpu.attributes[cudaDevAttr##attribute]
  TAKE(sharedMemPerBlock, MaxSharedMemoryPerBlock);
  TAKE(regsPerBlock, MaxRegistersPerBlock);
  TAKE(warpSize, WarpSize);
  TAKE(memPitch, MaxPitch);
  TAKE(maxThreadsPerBlock, MaxThreadsPerBlock);
  for (int axis = 0; axis < 3; axis++) {
    TAKE(maxThreadsDim[axis], MaxBlockDimX + axis);
    TAKE(maxGridSize[axis], MaxGridDimX + axis);
    TAKE(maxTexture3D[axis], MaxTexture3DWidth + axis);
    TAKE(maxTexture2DLayered[axis], MaxTexture2DLayeredWidth + axis);
    TAKE(maxTexture2DLinear[axis], MaxTexture2DLinearWidth + axis);
    TAKE(maxSurface3D[axis], MaxSurface3DWidth + axis);
  }
  for (int axis = 0; axis < 2; axis++) {
    TAKE(maxTexture2D[axis], MaxTexture2DWidth + axis);
    TAKE(maxTexture1DLayered[axis], MaxTexture1DLayeredWidth + axis);
    TAKE(maxSurface2D[axis], MaxSurface2DWidth + axis);
  }
  TAKE(maxTexture1D, MaxTexture1DWidth);
  TAKE(maxTextureCubemap, MaxTextureCubemapWidth);
  TAKE(maxSurface1D, MaxSurface1DWidth);
  TAKE(totalConstMem, TotalConstantMemory);
  TAKE(major, ComputeCapabilityMajor);
  TAKE(minor, ComputeCapabilityMinor);
  TAKE(textureAlignment, TextureAlignment);
  TAKE(texturePitchAlignment, TexturePitchAlignment);
  TAKE(surfaceAlignment, SurfaceAlignment);
  TAKE(multiProcessorCount, MultiProcessorCount);
  TAKE(canMapHostMemory, CanMapHostMemory);
  TAKE(concurrentKernels, ConcurrentKernels);
  TAKE(pciBusID, PciBusId);
  TAKE(asyncEngineCount, AsyncEngineCount);
  TAKE(unifiedAddressing, UnifiedAddressing);
  TAKE(memoryBusWidth, GlobalMemoryBusWidth);
  TAKE(l2CacheSize, L2CacheSize);
  TAKE(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
  TAKE(streamPrioritiesSupported, StreamPrioritiesSupported);
  TAKE(globalL1CacheSupported, GlobalL1CacheSupported);
  TAKE(localL1CacheSupported, LocalL1CacheSupported);
  TAKE(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
  TAKE(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
  TAKE(managedMemory, ManagedMemory);
  TAKE(concurrentManagedAccess, ConcurrentManagedAccess);
  TAKE(computePreemptionSupported, ComputePreemptionSupported);
  TAKE(cooperativeLaunch, CooperativeLaunch);
  TAKE(clusterLaunch, ClusterLaunch);
  TAKE(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
  TAKE(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
  TAKE(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
  TAKE(hostRegisterSupported, HostRegisterSupported);
  TAKE(memoryPoolsSupported, MemoryPoolsSupported);
  TAKE(persistingL2CacheMaxSize, MaxPersistingL2CacheSize);
  TAKE(accessPolicyMaxWindowSize, MaxAccessPolicyWindowSize);
#undef TAKE
  return cudaSuccess;
}

// The emulated GPUs are all alike.
EXPORT cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  REQUIRE(device && wanted, "a pointer is null");
  *device = 0;
  return cudaSuccess;
}
