// A vector that grows in place, and memory that keeps its bytes when it moves to other addresses.
#include <cuda.h>

#include "expect.h"

__global__ void number(unsigned* values, size_t stride) {
  values[threadIdx.x * stride] += 10 + threadIdx.x;
}

int main() {
  CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t page, free_before, free_now, total;
  OK(cudaMemGetInfo(&free_before, &total));
  OK(cuMemGetAllocationGranularity(&page, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));

  // Far more addresses than the GPU has memory.
  CUdeviceptr start;
  const size_t reserved = size_t(100) << 30;
  OK(cuMemAddressReserve(&start, reserved, 0, 0, 0));
  CUmemGenericAllocationHandle parts[3];
  EXPECT(cuMemCreate(parts, page + 4, &kind, 0) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuMemCreate(parts, reserved, &kind, 0) == CUDA_ERROR_OUT_OF_MEMORY);
  for (int index = 0; index < 3; index++) {
    const CUdeviceptr at = start + index * page;
    OK(cuMemCreate(&parts[index], page, &kind, 0) || cuMemMap(at, page, 0, parts[index], 0));
    EXPECT(cuMemsetD32(at, 0, 1) == CUDA_ERROR_INVALID_VALUE);
    OK(cuMemSetAccess(at, page, &access, 1) || cuMemsetD32(at, 100 * (index + 1), 1));
  }
  OK(cudaMemGetInfo(&free_now, &total));
  EXPECT(free_before - free_now == 3 * page);
  number<<<1, 3>>>(reinterpret_cast<unsigned*>(start), page / 4);

  unsigned value;
  OK(cuMemcpyDtoH(&value, start, 4));
  EXPECT(value == 110);
  OK(cuMemUnmap(start + page, page));
  EXPECT(cuMemcpyDtoH(&value, start + page, 4) == CUDA_ERROR_INVALID_VALUE);
  const CUdeviceptr moved = start + 8 * page;
  OK(cuMemMap(moved, page, 0, parts[1], 0) || cuMemSetAccess(moved, page, &access, 1));
  for (auto part : parts) OK(cuMemRelease(part));
  OK(cuMemcpyDtoH(&value, moved, 4));
  EXPECT(value == 211);

  EXPECT(cuMemAddressFree(start, reserved) == CUDA_ERROR_INVALID_VALUE);
  OK(cuMemUnmap(start, page) || cuMemUnmap(start + 2 * page, page) || cuMemUnmap(moved, page));
  OK(cuMemAddressFree(start, reserved) || cudaMemGetInfo(&free_now, &total));
  EXPECT(free_now == free_before);
  puts("PASSED");
}
