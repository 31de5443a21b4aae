// The operators that only make tensors or change their shapes. The package registers all others.

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/SDPBackend.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/resize_native.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "runtime.h"

// From libtorch_python, whose header would bring all of Python's and pybind11's.
PyObject* THPVariable_Wrap(const at::TensorBase& tensor);

namespace {

using at::Tensor;
using std::optional;

constexpr c10::DispatchKeySet ON_GPU(c10::DispatchKey::CUDA), ON_HOST(c10::DispatchKey::CPU);

Tensor empty(at::IntArrayRef sizes, optional<at::ScalarType> type, optional<at::Layout>,
             optional<at::Device> device, optional<bool> is_pinned,
             optional<at::MemoryFormat> format) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  at::globalContext().lazyInitDevice(c10::kCUDA);
  const c10::DeviceGuard on(device.value_or(current_device()));
  return at::detail::empty_generic(sizes, device_allocator(), ON_GPU, c10::dtype_or_default(type),
                                   format);
}

Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, optional<at::ScalarType> type,
                     optional<at::Layout>, optional<at::Device> device, optional<bool> is_pinned) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  at::globalContext().lazyInitDevice(c10::kCUDA);
  const c10::DeviceGuard on(device.value_or(current_device()));
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(), ON_GPU,
                                           c10::dtype_or_default(type));
}

void grow(const c10::Storage& storage, std::size_t bytes) {
  if (bytes <= storage.nbytes()) return;
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard on(storage.device());
  c10::DataPtr larger = device_allocator()->allocate(bytes);
  if (storage.data()) device_allocator()->copy_data(larger.get(), storage.data(), storage.nbytes());
  storage.set_data_ptr_noswap(std::move(larger));
  storage.set_nbytes(bytes);
}

// The CPU's kernels would copy the bytes themselves, so the storage is made large enough first.
const Tensor& resize(const Tensor& self, at::IntArrayRef sizes, optional<at::MemoryFormat> format) {
  at::detail::check_size_nonnegative(sizes);
  if (self.sizes() != sizes && c10::multiply_integers(sizes) > 0) {
    grow(self.storage(),
         at::detail::computeStorageNbytesContiguous(sizes, self.itemsize(), self.storage_offset()));
  }
  return at::native::resize_(self, sizes, format);
}

// For an operator that never touches the elements.
void as_on_host(const c10::OperatorHandle& op, c10::Stack* stack) {
  op.redispatchBoxed(ON_HOST, stack);
}

// The main conditions on which a GPU takes a fused kernel for scaled_dot_product_attention.
std::int64_t choose_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                              const optional<Tensor>& mask, double, bool is_causal,
                              optional<double>, bool shares_heads) {
  const auto is_plain = [&](const Tensor& tensor) {
    return !tensor.is_nested() && tensor.dim() == 4 && tensor.sym_numel() != 0 &&
           tensor.sym_stride(3) == 1 && tensor.sym_size(0) == query.sym_size(0);
  };
  const at::Context& context = at::globalContext();
  const bool has_mask = mask && mask->defined();
  const bool is_half = query.dtype() == at::kHalf || query.dtype() == at::kBFloat16;
  at::SDPBackend choice = at::SDPBackend::math;
  if (is_plain(query) && is_plain(key) && is_plain(value) && key.sym_size(1) == value.sym_size(1)) {
    const bool has_same_heads = query.sym_size(1) == key.sym_size(1);
    if (context.userEnabledFlashSDP() && is_half && !has_mask && (has_same_heads || shares_heads) &&
        query.sym_size(3) == value.sym_size(3) && query.sym_size(3) <= 256 &&
        (!is_causal || query.sym_size(2) == key.sym_size(2))) {
      choice = at::SDPBackend::flash_attention;
    } else if (context.userEnabledMemEfficientSDP() && (is_half || query.dtype() == at::kFloat) &&
               has_same_heads && !(has_mask && mask->requires_grad())) {
      choice = at::SDPBackend::efficient_attention;
    }
  }
  return std::int64_t(choice);
}

// A tensor of the same shape on other bytes, which it does not own.
at::TensorBase alias(const c10::TensorImpl& like, void* bytes, c10::Device device) {
  // An operator may resize its `out`, which the package then sees.
  c10::Storage storage(c10::Storage::use_byte_size_t(), like.storage().sym_nbytes(),
                       {bytes, device}, device.is_cpu() ? c10::GetCPUAllocator() : nullptr,
                       device.is_cpu());
  at::TensorBase tensor = at::detail::make_tensor_base<c10::TensorImpl>(
      std::move(storage), device.is_cpu() ? ON_HOST : ON_GPU, like.dtype());
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  impl._set_conj(like.is_conj());
  impl._set_neg(like.is_neg());
  return tensor;
}

}  // namespace

// None if the host cannot reach it.
EXPORT PyObject* warpcamp_host_view(const c10::TensorImpl* tensor) {
  void* const bytes = on_host(tensor->storage().data());
  const bool is_foreign = !bytes && tensor->numel() > 0;
  return THPVariable_Wrap(is_foreign ? at::TensorBase() : alias(*tensor, bytes, c10::kCPU));
}

// On the host if `device` is negative.
EXPORT PyObject* warpcamp_alias(const c10::TensorImpl* like, void* bytes, int device) {
  const c10::Device place = device < 0 ? c10::kCPU : c10::Device(c10::kCUDA, device);
  return THPVariable_Wrap(alias(*like, bytes, place));
}

// It then counts as a number of Python's when types are promoted.
EXPORT void warpcamp_mark_as_number(c10::TensorImpl* tensor) { tensor->set_wrapped_number(true); }

EXPORT void warpcamp_share(const void* address) { share_with_other_streams(address); }

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize);
  library.impl("_fused_sdp_choice", choose_attention);
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(choose_attention);
  for (const char* name : {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real",
                           "view_as_complex", "is_set_to", "set_.source_Storage",
                           "set_.source_Storage_storage_offset", "set_.source_Tensor"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<as_on_host>());
  }
}
