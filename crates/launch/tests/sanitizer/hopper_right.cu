// Right uses of the TMA, wgmma and clusters, and those that work without a promise.
#include "hopper_case.cuh"

CASE(one_thread_releases_for_its_warpgroup, 1, 160) {
  start();
  float d[32] = {};
  for (int step = 0; step < 4; ++step) {
    if (T < 128) {
      full.wait(step % 2);
      wgmma_fence();
      wgmma(d, tile, tile);
      wgmma_commit();
      wgmma_wait<0>(d);
      if (T == 0) empty.arrive();
    } else if (T == 128) {
      empty.wait(1 - step % 2);
      full.arrive_expecting(BYTES);
      tma_load(tile, in, step % 2 * 64, 0, full);
    }
  }
  if (T < 128) sums[T] = d[7];
}

CASE(one_thread_waits_before_a_barrier, 1, 64) {
  start();
  if (T == 0) {
    tma_load(tile, in, 100, 0, full);
    full.arrive_expecting(BYTES);
    full.wait(0);
  }
  __syncthreads();
  sums[T] = tile[BOX - 1 - T];
}

CASE(an_earlier_group_is_used_while_a_later_runs, 1, 128) {
  float first[32], second[32];
  load(in);
  wgmma_fence();
  wgmma(first, tile, tile, false);
  wgmma_commit();
  wgmma(second, tile + 16, tile + 16, false);
  wgmma_commit();
  wgmma_wait<1>(first);
  sums[T] = first[0];
  wgmma_wait<0>(second);
  sums[128 + T] = second[0];
}

CASE(writers_fence_before_the_barrier, 1, 64) {
  fill_by_hand();
  fence_proxy_async();
  __syncthreads();
  if (T == 0) {
    tma_store(out, 0, 0, tile);
    tma_commit();
    tma_wait<0>();
  }
}

CASE(the_copying_thread_fences_after_the_barrier, 1, 64) {
  for (int round = 0; round < 2; ++round) {
    fill_by_hand();
    __syncthreads();
    if (T == 0) {
      fence_proxy_async();
      tma_store(out, 64 * round, 0, tile);
      tma_commit();
      tma_wait<0>();
    }
    __syncthreads();
  }
}

CASE(unwritten_rows_reach_only_their_own_sums, 1, 128) {
  float d[32];
  for (int i = T; i < BOX / 2; i += 128) tile[i] = 1.0f;
  fence_proxy_async();
  __syncthreads();
  wgmma_fence();
  wgmma(d, tile, tile, false);
  wgmma_commit();
  wgmma_wait<0>(d);
  if (row_of_sum(15) < 32) sums[T] = d[15];
}

CASE(blocks_add_into_each_other, 4, 32) {
  counts[T] = 0;
  cluster_sync();
  atomicAdd(in_block(counts, T % 4) + B, 1);
  cluster_sync();
  assert(counts[T] == (T < 4 ? 8 : 0));
}

CASE(registers_are_traded, 1, 384) {
  if (T < 128) {
    give_up_registers<24>();
  } else {
    take_registers<240>();
  }
  __syncthreads();
}

CASE(arrival_that_nobody_waits_for, 2, 32) {
  start();
  if (T == 0) empty.arrive_in_block(1 - B);  // Race advice
}

CASE(no_fence_before_the_first_product, 1, 128) {
  float d[32];
  load(in);
  wgmma(d, tile, tile, false);  // Race advice
  wgmma_commit();
  wgmma_wait<0>(d);
}

CASE(product_of_its_own_warpgroups_copies, 1, 128) {
  float d[32];
  for (int i = T; i < 1024; i += 128) sums[i] = 0;
  __syncthreads();
  for (int i = T; i < BYTES / 16; i += 128) {
    unsigned to = shared_address(tile + 8 * i);
    float* from = sums + i % 256 * 4;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));  // Race advice
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
  wgmma_fence();
  wgmma(d, tile, tile, false);  // Race advice
  wgmma_commit();
  wgmma_wait<0>(d);
  sums[T] = d[31];
}

CASE(tile_off_its_swizzles_pattern, 1, 32) {
  start();
  if (T == 0) full.arrive_expecting(BYTES);
  if (T == 0) tma_load(spare + 64, in, 0, 0, full);  // Misaligned advice
  full.wait(0);
}
