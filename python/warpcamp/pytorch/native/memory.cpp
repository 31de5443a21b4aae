// The device's allocators. The caching is done by warpcamp, which knows each tensor's true extent;
// this side remembers where the host can reach each tensor's bytes.

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "runtime.h"

namespace {

using c10::CachingAllocator::format_size;
using c10::CachingAllocator::StatArray;

// These three are as in the runtime's api/tensors.rs.
constexpr std::size_t RELEASES_IN_A_CALL = 4;

struct Placed {
  char* address;
  char* on_host;
  std::uint64_t block_bytes, allocated_bytes, reserved_bytes;
};

struct Statistics {
  StatArray blocks, block_bytes, requested_bytes, segments, segment_bytes, splits, split_bytes;
  std::int64_t retries, failures;
};

}  // namespace

extern "C" {
int warpcampTensorAllocate(Placed*, std::size_t bytes, Handle stream, void*, void*, void*, void*);
int warpcampTensorRelease(void*, void*, void*, void*);
int warpcampTensorShare(const void* address);
int warpcampTensorEmptyCache();
int warpcampTensorStatistics(Statistics*, int device);
int warpcampTensorResetStatistics(int device, int only_peaks);
int warpcampPinnedAllocate(char** address, std::size_t bytes);
}

namespace {

struct Block {
  std::size_t bytes;
  Placed placed;
  c10::Device device;
};

// Tensors outlive static objects, so this is never destroyed.
struct Books {
  std::mutex lock;
  std::map<const char*, Block> blocks;
  // A tensor may die where no call can be made: in a graph's replay, or in a forked process. So
  // warpcamp hears of it with the next allocation, which also saves a trip.
  std::vector<void*> released;
  std::size_t allocated_bytes = 0, reserved_bytes = 0;
}& books = *new Books;

void report_to_profiler(const Block& block, std::int64_t change) {
  if (!block.device.is_cuda() || !c10::memoryProfilingEnabled()) return;
  c10::reportMemoryUsageToProfiler(block.placed.address, change, books.allocated_bytes,
                                   books.reserved_bytes, block.device);
}

void release(void* address) {
  if (!address) return;
  const std::lock_guard held(books.lock);
  const Block block = books.blocks.extract(static_cast<char*>(address)).mapped();
  books.released.push_back(address);
  books.allocated_bytes -= block.placed.block_bytes;
  report_to_profiler(block, -block.placed.block_bytes);
}

c10::DataPtr keep(const Block& block) {
  const std::lock_guard held(books.lock);
  books.blocks.emplace(block.placed.address, block);
  if (block.device.is_cuda()) {
    books.allocated_bytes = block.placed.allocated_bytes;
    books.reserved_bytes = block.placed.reserved_bytes;
  }
  report_to_profiler(block, block.placed.block_bytes);
  return {block.placed.address, block.placed.address, release, block.device};
}

// Tells warpcamp of the tensors that have died, except the last few, which it gives.
std::array<void*, RELEASES_IN_A_CALL> take_released() {
  std::vector<void*> all;
  {
    const std::lock_guard held(books.lock);
    all.swap(books.released);
  }
  std::size_t at = 0;
  for (; at + RELEASES_IN_A_CALL < all.size(); at += RELEASES_IN_A_CALL) {
    warpcampTensorRelease(all[at], all[at + 1], all[at + 2], all[at + 3]);
  }
  std::array<void*, RELEASES_IN_A_CALL> rest = {};
  std::copy(all.begin() + at, all.end(), rest.begin());
  return rest;
}

void send_released() {
  const auto [a, b, c, d] = take_released();
  if (a) warpcampTensorRelease(a, b, c, d);
}

std::optional<Block> block_at(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  const std::lock_guard held(books.lock);
  auto found = books.blocks.upper_bound(byte);
  if (found == books.blocks.begin()) return std::nullopt;
  const auto& [start, block] = *--found;
  return std::size_t(byte - start) < block.bytes ? std::optional(block) : std::nullopt;
}

struct DeviceAllocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    const c10::Device device = current_device();
    if (bytes == 0) return {nullptr, nullptr, release, device};
    const auto [a, b, c, d] = take_released();
    Placed placed;
    check(warpcampTensorAllocate(&placed, bytes, current_stream(device.index()), a, b, c, d));
    if (!placed.address) {
      const auto [free, total] = getMemoryInfo(device.index());
      TORCH_CHECK_WITH(OutOfMemoryError, false, "CUDA out of memory. Tried to allocate ",
                       format_size(placed.block_bytes), ". GPU ", int(device.index()),
                       " has a total capacity of ", format_size(total), " of which ",
                       format_size(free), " is free. Of the allocated memory ",
                       format_size(placed.allocated_bytes), " is allocated by PyTorch, and ",
                       format_size(placed.reserved_bytes - placed.allocated_bytes),
                       " is reserved by PyTorch but unallocated.");
    }
    return keep({bytes, placed, device});
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    constexpr int DEVICE_TO_DEVICE = 3;
    const Handle stream = current_stream(current_device().index());
    check(cudaMemcpyAsync(to, from, bytes, DEVICE_TO_DEVICE, stream));
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }
  bool initialized() override { return true; }

  void emptyCache(c10::MempoolId_t) override {
    send_released();
    check(warpcampTensorEmptyCache());
  }

  void recordStream(const c10::DataPtr& data, c10::Stream) override {
    share_with_other_streams(data.get());
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    send_released();
    Statistics ours;
    check(warpcampTensorStatistics(&ours, device));
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocation = stats.active = ours.blocks;
    stats.allocated_bytes = stats.active_bytes = ours.block_bytes;
    stats.requested_bytes = ours.requested_bytes;
    stats.segment = ours.segments;
    stats.reserved_bytes = ours.segment_bytes;
    stats.inactive_split = ours.splits;
    stats.inactive_split_bytes = ours.split_bytes;
    stats.num_alloc_retries = ours.retries;
    stats.num_ooms = ours.failures;
    stats.num_device_alloc = ours.segments[0].allocated;
    stats.num_device_free = ours.segments[0].freed;
    stats.max_split_size = -1;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex device) override {
    send_released();
    check(warpcampTensorResetStatistics(device, false));
  }

  void resetPeakStats(c10::DeviceIndex device) override {
    send_released();
    check(warpcampTensorResetStatistics(device, true));
  }

  std::pair<std::size_t, std::size_t> getMemoryInfo(c10::DeviceIndex device) override {
    const c10::DeviceGuard on(c10::Device(c10::kCUDA, device));
    std::size_t free, total;
    check(cudaMemGetInfo(&free, &total));
    return {free, total};
  }
};

struct PinnedAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    if (bytes == 0) return {nullptr, nullptr, release, c10::kCPU};
    send_released();
    Placed placed = {};
    check(warpcampPinnedAllocate(&placed.address, bytes));
    return keep({bytes, placed, c10::kCPU});
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

const bool is_registered = (c10::SetAllocator(c10::kCUDA, device_allocator()), true);

}  // namespace

c10::Allocator* device_allocator() {
  static auto* allocator = new DeviceAllocator;
  return allocator;
}

c10::Allocator* pinned_allocator() {
  static auto* allocator = new PinnedAllocator;
  return allocator;
}

bool is_pinned(const void* address) {
  const auto block = block_at(address);
  return block && block->device.is_cpu();
}

void* on_host(const void* address) {
  const auto block = block_at(address);
  if (!block || !block->placed.on_host) return nullptr;
  return block->placed.on_host + (static_cast<const char*>(address) - block->placed.address);
}

void share_with_other_streams(const void* address) {
  if (on_host(address)) check(warpcampTensorShare(address));
}
