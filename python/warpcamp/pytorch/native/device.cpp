// What PyTorch's core asks of a kind of device: the current one, streams, events and generators.

#include <ATen/EmptyTensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "runtime.h"

namespace {

constexpr int MAX_DEVICES = 16;
constexpr int NOT_READY = 600;
constexpr unsigned STREAM_NON_BLOCKING = 1, EVENT_DISABLE_TIMING = 2;

thread_local c10::DeviceIndex own_device = 0;
thread_local std::array<Handle, MAX_DEVICES> own_streams = {};
const pid_t first_process = getpid();

c10::DeviceIndex device_count() {
  static const int count = [] {
    int count = 0;
    cudaGetDeviceCount(&count);
    return count;
  }();
  return count;
}

c10::DeviceIndex index_of(c10::Device device) {
  const c10::DeviceIndex index = device.has_index() ? device.index() : own_device;
  TORCH_CHECK(index < device_count(),
              "CUDA error: invalid device ordinal. There is no cuda:", int(index),
              "; `warpcamp run --gpus N` emulates more GPUs");
  return index;
}

// A stream's id is its handle, so that PyTorch can pass on any stream of CUDA's.
c10::Stream stream_of(c10::DeviceIndex device, Handle handle) {
  return c10::Stream(c10::Stream::UNSAFE, c10::Device(c10::kCUDA, device), handle);
}

bool is_ready(int status) {
  if (status != NOT_READY) check(status);
  return status != NOT_READY;
}

// Makes a device the current one for its lifetime.
class On {
 public:
  explicit On(c10::DeviceIndex device) : before(own_device) { choose(device); }
  ~On() { choose(before); }

  static void choose(c10::DeviceIndex device) {
    if (device < 0 || device == own_device) return;
    cudaSetDevice(device);
    own_device = device;
  }

 private:
  const c10::DeviceIndex before;
};

struct Guard final : c10::impl::DeviceGuardImplInterface {
  using Device = c10::Device;
  using Stream = c10::Stream;

  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count(); }
  Device getDevice() const override { return current_device(); }
  void setDevice(Device device) const override { On::choose(index_of(device)); }
  void uncheckedSetDevice(Device device) const noexcept override { On::choose(device.index()); }

  Device exchangeDevice(Device device) const override {
    const Device before = getDevice();
    setDevice(device);
    return before;
  }

  void synchronizeDevice(c10::DeviceIndex device) const override {
    const On on(device);
    check(cudaDeviceSynchronize());
  }

  Stream getDefaultStream(Device device) const override { return stream_of(index_of(device), 0); }
  void* getStreamNativeHandle(Stream stream) const override { return (void*)stream.id(); }

  Stream getStream(Device device) const override {
    return stream_of(index_of(device), own_streams[index_of(device)]);
  }

  Stream getNewStream(Device device, int priority) const override {
    const On on(index_of(device));
    Handle handle;
    check(cudaStreamCreateWithPriority(&handle, STREAM_NON_BLOCKING, priority));
    return stream_of(own_device, handle);
  }

  Stream getStreamFromGlobalPool(Device device, bool is_urgent) const override {
    return getNewStream(device, is_urgent ? -1 : 0);
  }

  Stream exchangeStream(Stream stream) const override {
    const c10::DeviceIndex device = index_of(stream.device());
    return stream_of(device, std::exchange(own_streams[device], stream.id()));
  }

  bool queryStream(const Stream& stream) const override {
    const On on(stream.device_index());
    return is_ready(cudaStreamQuery(stream.id()));
  }

  void synchronizeStream(const Stream& stream) const override {
    const On on(stream.device_index());
    check(cudaStreamSynchronize(stream.id()));
  }

  bool isStreamCapturing(const Stream& stream) const override {
    int status = 0;
    if (stream.id() != 0) check(cudaStreamIsCapturing(stream.id(), &status));
    return status != 0;
  }

  void record(void** event, const Stream& stream, c10::DeviceIndex,
              c10::EventFlag flag) const override {
    const On on(stream.device_index());
    const bool is_timed = flag == c10::EventFlag::BACKEND_DEFAULT;
    if (!*event) check(cudaEventCreateWithFlags(event, is_timed ? 0 : EVENT_DISABLE_TIMING));
    check(cudaEventRecord(*event, stream.id()));
  }

  void block(void* event, const Stream& stream) const override {
    const On on(stream.device_index());
    if (event) check(cudaStreamWaitEvent(stream.id(), event, 0));
  }

  bool queryEvent(void* event) const override { return !event || is_ready(cudaEventQuery(event)); }

  void synchronizeEvent(void* event) const override {
    if (event) check(cudaEventSynchronize(event));
  }

  double elapsedTime(void* start, void* end, c10::DeviceIndex) const override {
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    return milliseconds;
  }

  void destroyEvent(void* event, c10::DeviceIndex) const noexcept override {
    // A forked process has a copy of the object, but not the event.
    if (event && getpid() == first_process) cudaEventDestroy(event);
  }

  void recordDataPtrOnStream(const c10::DataPtr& data, const Stream&) const override {
    share_with_other_streams(data.get());
  }
};

// As on a GPU, its state is a seed and how much has been drawn. operators.py draws the numbers.
struct Generator final : c10::GeneratorImpl {
  struct State {
    std::uint64_t seed = c10::default_rng_seed_val;
    std::uint64_t offset = 0;
  } state;

  explicit Generator(c10::DeviceIndex device)
      : GeneratorImpl({c10::kCUDA, device}, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

  std::uint64_t current_seed() const override { return state.seed; }
  void set_current_seed(std::uint64_t seed) override { state = {seed, 0}; }
  std::uint64_t get_offset() const override { return state.offset; }
  void set_offset(std::uint64_t offset) override { state.offset = offset; }

  std::uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state.seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof state}, c10::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state, sizeof state);
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state, "RNG state is wrong size");
    std::memcpy(&state, bytes.data(), sizeof state);
  }

  Generator* clone_impl() const override {
    auto* copy = new Generator(device_.index());
    copy->state = state;
    return copy;
  }
};

}  // namespace

c10::Device current_device() { return c10::Device(c10::kCUDA, own_device); }
Handle current_stream(c10::DeviceIndex device) { return own_streams[device]; }

EXPORT int warpcamp_current_device() { return own_device; }
EXPORT Handle warpcamp_current_stream(int device) { return own_streams[device]; }
EXPORT void warpcamp_set_stream(int device, Handle stream) { own_streams[device] = stream; }

C10_REGISTER_GUARD_IMPL(CUDA, Guard)

namespace at {

struct CUDAHooks final : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs) {}

  void init() const override {}
  bool hasCUDA() const override { return true; }
  bool hasCUDART() const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  std::string showConfig() const override { return "  - CUDA: warpcamp's emulator\n"; }

  DeviceIndex deviceCount() const override { return device_count(); }
  int getNumGPUs() const override { return device_count(); }
  DeviceIndex getCurrentDevice() const override { return own_device; }
  DeviceIndex current_device() const override { return own_device; }
  Device getDeviceFromPtr(void*) const override { return ::current_device(); }
  void deviceSynchronize(DeviceIndex device) const override { Guard().synchronizeDevice(device); }

  bool isPinnedPtr(const void* address) const override { return is_pinned(address); }
  Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  Allocator* getCUDADeviceAllocator() const override { return device_allocator(); }

  at::Generator getNewGenerator(DeviceIndex device) const override {
    return make_generator<::Generator>(device);
  }
};

REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
