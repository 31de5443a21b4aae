// Each kernel fills shared memory from `image`, makes one copy, and writes shared memory back.

struct alignas(64) Map {
  unsigned long long opaque[16];
};

struct Box {
  int corner[5], rank, bytes;
};

constexpr int WORDS = 4096;
__shared__ __align__(1024) int tile[WORDS];
__shared__ long long arrived;

#define KERNEL(name) \
  extern "C" __global__ void name(const __grid_constant__ Map map, Box box, int* image)

__device__ unsigned at(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ void start(const int* image) {
  for (int i = threadIdx.x; i < WORDS; i += 32) tile[i] = image[blockIdx.x * WORDS + i];
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(at(&arrived)));
  asm volatile("fence.proxy.async;" ::: "memory");
  sync_cluster();
}

__device__ void finish(int* image, int bytes) {
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at(&arrived)), "r"(bytes)
                 : "memory");
  }
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::
          "r"(at(&arrived))
      : "memory");
  for (int i = threadIdx.x; i < WORDS; i += 32) image[blockIdx.x * WORDS + i] = tile[i];
}

// In `text`, %0 is the tile, %1 the map, %2 the mbarrier, and the rest the coordinates.
#define COPY(map, text)                                                                       \
  asm volatile(text::"r"(at(tile)), "l"(map), "r"(at(&arrived)), "r"(box.corner[0]),          \
               "r"(box.corner[1]), "r"(box.corner[2]), "r"(box.corner[3]), "r"(box.corner[4]) \
               : "memory")
#define LOAD(map, dimensions, corner)                                                   \
  COPY(map, "cp.async.bulk.tensor." #dimensions                                         \
            "d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {" corner \
            "}], "                                                                      \
            "[%2];")
#define STORE(map, dimensions, corner)                                                          \
  COPY(map, "cp.async.bulk.tensor." #dimensions "d.global.shared::cta.bulk_group [%1, {" corner \
            "}], [%0];")
#define BY_RANK(FORM)                              \
  if (box.rank == 1) FORM(&map, 1, "%3");          \
  if (box.rank == 2) FORM(&map, 2, "%3,%4");       \
  if (box.rank == 3) FORM(&map, 3, "%3,%4,%5");    \
  if (box.rank == 4) FORM(&map, 4, "%3,%4,%5,%6"); \
  if (box.rank == 5) FORM(&map, 5, "%3,%4,%5,%6,%7")

__device__ void wait_for_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

KERNEL(load) {
  start(image);
  if (threadIdx.x == 0) {
    BY_RANK(LOAD);
  }
  finish(image, box.bytes);
}

KERNEL(store) {
  start(image);
  if (threadIdx.x == 0) {
    BY_RANK(STORE);
  }
  wait_for_stores();
}

KERNEL(add) {
  start(image);
  if (threadIdx.x == 0) {
    COPY(&map,
         "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%1, {%3,%4}], [%0];");
  }
  wait_for_stores();
}

// From the block of rank 2, to all the others.
KERNEL(multicast) {
  start(image);
  if (threadIdx.x == 0 && blockIdx.x == 2) {
    COPY(&map,
         "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
         ".multicast::cluster [%0], [%1, {%3,%4}], [%2], 11;");
  }
  finish(image, blockIdx.x == 2 ? 0 : box.bytes);
  sync_cluster();
}

#define REPLACE(field, operands)                                                         \
  asm volatile("tensormap.replace.tile." field " [%0], " operands ";" ::"r"(at(&draft)), \
               "l"(tensor))

__device__ Map own_map;

// Of the host's map it takes only the address, which the emulator keeps first.
KERNEL(load_by_own_map) {
  __shared__ __align__(128) Map draft;
  reinterpret_cast<int*>(&draft)[threadIdx.x] = 0;
  start(image);
  unsigned long long tensor = map.opaque[0];
  if (threadIdx.x == 0) {
    REPLACE("global_address.shared::cta.b1024.b64", "%1");
    REPLACE("rank.shared::cta.b1024.b32", "1");
    REPLACE("elemtype.shared::cta.b1024.b32", "6");
    REPLACE("swizzle_mode.shared::cta.b1024.b32", "2");
    REPLACE("global_dim.shared::cta.b1024.b32", "0, 43");
    REPLACE("global_dim.shared::cta.b1024.b32", "1, 9");
    REPLACE("global_stride.shared::cta.b1024.b64", "0, 112");
    REPLACE("box_dim.shared::cta.b1024.b32", "0, 32");
    REPLACE("box_dim.shared::cta.b1024.b32", "1, 8");
    REPLACE("element_stride.shared::cta.b1024.b32", "0, 1");
    REPLACE("element_stride.shared::cta.b1024.b32", "1, 1");
  }
  asm volatile(
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
      " [%0], [%1], 128;"
      "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(&own_map),
      "r"(at(&draft))
      : "memory");
  if (threadIdx.x == 0) LOAD(&own_map, 2, "%3,%4");
  finish(image, box.bytes);
}
