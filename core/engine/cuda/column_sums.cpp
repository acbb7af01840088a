#include "core/engine/cuda/column_sums.hpp"

#include <algorithm>
#include <bit>

namespace core::gpu {
namespace {

// The reference is weak, so that it keeps no memory. Autograd may add to a gradient in place, which counts its version
// up.
struct OfferedSums {
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> gradient;
  int64_t version;
  Tensor sums;
};

std::optional<OfferedSums>& offered_sums() {
  thread_local std::optional<OfferedSums> last;
  return last;
}

}  // namespace

bool fits(const Tensor& tensor, int64_t dimension) {
  return has_gpu_kernels(tensor.device()) && tensor.numel() > 0 && tensor.size(dimension) % 8 == 0;
}

Tensor dense(const Tensor& tensor, at::MemoryFormat format) {
  if (!tensor.defined()) return tensor;
  const Tensor result = tensor.detach().contiguous(format);
  return reinterpret_cast<uintptr_t>(result.data_ptr()) % 16 == 0 ? result : result.clone(format);
}

KernelLaunch sweeping(const char* kernel, at::ScalarType type, int64_t groups, int64_t rows, int64_t width,
                      int64_t blocks) {
  const auto vectors = static_cast<uint64_t>(width / 8);
  // A width that divides the row leaves no thread idle, but it must fill whole cache lines.
  const auto across = static_cast<int64_t>(
      std::min<uint64_t>(32, vectors % 8 == 0 ? uint64_t{1} << std::countr_zero(vectors) : std::bit_ceil(vectors)));
  const int64_t down = kColumnThreads / across;
  const int64_t slabs = divide_up(width / 8, across);
  const int64_t parts =
      std::clamp<int64_t>(blocks * accelerator().processors / (slabs * groups), 1, divide_up(rows, 4 * down));
  return {kernel, type, {slabs, parts, groups}, {across, down}};
}

Tensor sum_parts(const Tensor& parts, const Tensor& rounded) {
  Shape shape = parts.sizes().vec();
  shape.erase(shape.end() - 2);
  const Tensor sums = parts.new_empty(shape);
  const int64_t width = shape.back();
  launch(
      {"sum_parts", rounded.defined() ? rounded.scalar_type() : at::kFloat, {width / 8, sums.numel() / width}, {8, 32}},
      PartsArguments{address<float>(parts), address<float>(sums), address(rounded), static_cast<int>(parts.size(-2)),
                     static_cast<int>(width)});
  return sums;
}

Tensor column_sums(const Tensor& gradient) {
  if (const std::optional<OfferedSums> offered = std::exchange(offered_sums(), std::nullopt);
      offered && offered->gradient._unsafe_get_target() == gradient.unsafeGetTensorImpl() &&
      offered->version == gradient._version())
    return offered->sums;
  const Tensor x = dense(gradient);
  const int64_t width = x.size(-1);
  const KernelLaunch kernel = sweeping("column_sums", x.scalar_type(), 1, x.numel() / width, width, 2);
  const Tensor parts = x.new_empty({kernel.grid.y, width}, at::kFloat);
  launch(kernel, ColumnArguments{address(x), nullptr, nullptr, address<float>(parts), x.numel() / width,
                                 static_cast<int>(width)});
  const Tensor sums = x.new_empty({width});
  sum_parts(parts, sums);
  return sums;
}

void offer_column_sums(const Tensor& gradient, const Tensor& sums) {
  offered_sums() = {decltype(OfferedSums::gradient)(gradient.getIntrusivePtr()), gradient._version(), sums};
}

}  // namespace core::gpu
