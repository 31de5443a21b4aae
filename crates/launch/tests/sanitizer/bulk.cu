// Bulk copies, which need sm_90.
#include "case.cuh"

#define COPY_BULK(to, from, barrier)                                                        \
  asm volatile(                                                                             \
      "mbarrier.arrive.expect_tx.shared.b64 _, [%2], 128;"                                  \
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, " \
      "[%2];" ::"l"(__cvta_generic_to_shared(to)),                                          \
      "l"(from), "l"(barrier.at())                                                          \
      : "memory")

CASE(bulk_copy_not_waited_for, 1, 64) {
  __shared__ __align__(16) int tile[32];
  __shared__ Mbarrier full;
  full.start(1);
  if (T == 0) COPY_BULK(tile, in, full);  // Race
  if (T < 32) full.wait(0);
  out[T] = tile[T % 32];  // Race
}

CASE(bulk_copy_over_a_tile_in_use, 1, 64) {
  __shared__ __align__(16) int tile[32];
  __shared__ Mbarrier full;
  if (T < 32) tile[T] = T;
  full.start(1);
  out[T] = tile[T % 32];                   // Race
  if (T == 32) COPY_BULK(tile, in, full);  // Race
  full.wait(0);
}

CASE(a_barrier_for_the_wait, 1, 32) {
  __shared__ __align__(16) int tile[32];
  __shared__ Mbarrier full;
  full.start(1);
  if (T == 0) COPY_BULK(tile, in, full);  // Race
  __syncthreads();
  out[T] = tile[T];  // Race
}

CASE(only_one_warp_waits_after_the_barrier, 1, 64) {
  __shared__ __align__(16) int tile[32];
  __shared__ Mbarrier full;
  full.start(1);
  if (T == 0) COPY_BULK(tile, in, full);  // Race
  __syncthreads();
  if (T < 32) full.wait(0);
  out[T] = tile[T % 32];  // Race
}
