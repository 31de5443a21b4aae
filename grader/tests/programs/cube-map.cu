// A cube map made through the driver, whose texels hold their own numbers.
#include <cuda.h>

#include "expect.h"

__global__ void look(cudaTextureObject_t cube, const float3* directions, int* texels) {
  const float3 to = directions[threadIdx.x];
  texels[threadIdx.x] = texCubemap<unsigned char>(cube, to.x, to.y, to.z);
}

int main() {
  OK(cudaFree(nullptr));
  unsigned char numbers[24];
  for (int index = 0; index < 24; index++) numbers[index] = index;
  CUarray array;
  const CUDA_ARRAY3D_DESCRIPTOR shape = {
      2, 2, 6, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_CUBEMAP};
  OK(cuArray3DCreate(&array, &shape));
  const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                              .srcHost = numbers,
                              .srcPitch = 2,
                              .srcHeight = 2,
                              .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                              .dstArray = array,
                              .WidthInBytes = 2,
                              .Height = 2,
                              .Depth = 6};
  OK(cuMemcpy3D(&copy));
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray = array;
  const CUDA_TEXTURE_DESC how = {.flags = CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES};
  CUtexObject cube;
  OK(cuTexObjectCreate(&cube, &resource, &how, nullptr));

  // By the programming guide's table, each meets its face in the second texel: s > 0 and t < 0.
  float3 directions[] = {{4, 1, -1}, {-4, 1, 1}, {1, 4, -1}, {1, -4, 1}, {1, 1, 4}, {-1, 1, -4}};
  int texels[6] = {}, *gpu_texels = to_gpu(texels, 6);
  float3* gpu_directions = to_gpu(directions, 6);
  look<<<1, 6>>>(cube, gpu_directions, gpu_texels);
  from_gpu(texels, gpu_texels, 6);
  for (int face = 0; face < 6; face++) EXPECT(texels[face] == 4 * face + 1);
  OK(cuTexObjectDestroy(cube) || cuArrayDestroy(array) || cudaFree(gpu_directions));
  puts("PASSED");
}
