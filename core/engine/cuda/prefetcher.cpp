#include "core/engine/cuda/prefetcher.hpp"

#include <c10/core/StreamGuard.h>

#include "core/engine/cuda/backend.hpp"
#include "core/engine/cuda/fused.hpp"

namespace core {
namespace {

// [1, channels or 1, 1, 1]
Tensor by_channel(std::span<const float> values, at::Device device) {
  return tensor_from(values, {1, std::ssize(values), 1, 1}, device);
}

Tensor normalized(const Tensor& bytes, const InputScaling& scaling, at::ScalarType type) {
  if (gpu::fits_bytes(bytes)) return gpu::from_bytes(bytes, scaling.mean, scaling.deviation, type);
  const at::Device device = bytes.device();
  return bytes.to(at::kFloat)
      .sub_(by_channel(scaling.mean, device))
      .div_(by_channel(scaling.deviation, device))
      .to(type);
}

}  // namespace

DevicePrefetcher::Sent DevicePrefetcher::send(const std::vector<TensorView>& views) {
  Sent sent{views.at(0).data};
  for (const TensorView& view : views) sent.views.push_back(tensor_of(view));
  if (device_.is_cpu()) return sent;
  const c10::impl::VirtualGuardImpl streams(device_.type());
  const c10::Stream model = streams.getStream(device_);
  // Always the same one, since the allocator keeps memory apart by stream.
  static const c10::Stream side = streams.getStreamFromGlobalPool(device_);
  const c10::StreamGuard on_the_side(side);
  for (const TensorView& view : views) {
    if (view.owner && !pinned_.contains(view.data))
      pinned_[view.data] = pin_for_gpu(view.data, view.bytes(), view.owner);
  }
  // The loader gets a batch's memory back only after its loss has been read, and so after this copy.
  for (Tensor& view : sent.views) {
    view = view.to(device_, view.scalar_type(), /*non_blocking=*/true);
    view.record_stream(model);
  }
  sent.arrival = std::make_shared<c10::Event>(device_.type());
  sent.arrival->record(side);
  return sent;
}

void DevicePrefetcher::prefetch(const std::vector<TensorView>& views) {
  if (ahead_.arrival) ahead_.arrival->synchronize();
  ahead_ = views.empty() ? Sent{} : send(views);
  if (views.empty()) pinned_.clear();
}

void DevicePrefetcher::begin(const StepInput& input) {
  input_ = input;
  present_ = std::exchange(ahead_, {});
  if (present_.source != input.views.at(0).data) present_ = {};
}

Tensors DevicePrefetcher::rows(int64_t first, int64_t count, at::ScalarType type) {
  if (present_.views.empty()) {
    present_ = send(input_.views);
    // A hook may change them again in on_forward.
    if (present_.arrival) present_.arrival->synchronize();
  }
  if (const auto arrival = std::exchange(present_.arrival, nullptr))
    arrival->block(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  Tensors views;
  for (size_t i = 0; i < present_.views.size(); ++i) {
    Tensor& view = views.emplace_back(present_.views[i].narrow(0, first, count));
    if (view.scalar_type() == at::kByte) view = normalized(view, input_.scalings.at(i), type);
  }
  return views;
}

}  // namespace core
