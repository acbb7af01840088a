#include "core/engine/cuda/prefetcher.hpp"

#include <ATen/ops/empty_like.h>
#include <c10/core/StreamGuard.h>

namespace core {
namespace {

// [1, channels or 1, 1, 1]
Tensor by_channel(std::vector<float> values, at::Device device) {
  return at::from_blob(values.data(), {1, std::ssize(values), 1, 1}).clone().to(device, at::kFloat, true);
}

}  // namespace

DevicePrefetcher::Sent DevicePrefetcher::send(const std::vector<TensorView>& views) const {
  Sent sent{views.at(0).data};
  for (const TensorView& view : views) sent.views.push_back(tensor_of(view));
  if (device_.is_cpu()) return sent;
  const c10::impl::VirtualGuardImpl streams(device_.type());
  const c10::Stream model = streams.getStream(device_);
  // Always the same one, since the allocator keeps memory apart by stream.
  static const c10::Stream side = streams.getStreamFromGlobalPool(device_);
  const c10::StreamGuard on_the_side(side);
  for (Tensor& view : sent.views) {
    const Tensor pinned = at::empty_like(view, view.options().pinned_memory(true)).copy_(view);
    view = pinned.to(device_, pinned.scalar_type(), /*non_blocking=*/true);
    view.record_stream(model);
  }
  sent.arrival = std::make_shared<c10::Event>(device_.type());
  sent.arrival->record(side);
  return sent;
}

void DevicePrefetcher::prefetch(const std::vector<TensorView>& views) { ahead_ = views.empty() ? Sent{} : send(views); }

void DevicePrefetcher::begin(const StepInput& input) {
  input_ = input;
  present_ = std::exchange(ahead_, {});
  if (present_.source != input.views.at(0).data) present_ = {};
}

Tensors DevicePrefetcher::rows(int64_t first, int64_t count) {
  if (present_.views.empty()) present_ = send(input_.views);
  if (const auto arrival = std::exchange(present_.arrival, nullptr))
    arrival->block(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  Tensors views;
  for (size_t i = 0; i < present_.views.size(); ++i) {
    Tensor& view = views.emplace_back(present_.views[i].narrow(0, first, count));
    if (view.scalar_type() != at::kByte) continue;
    const InputScaling& scalings = input_.scalings.at(i);
    view = view.to(at::kFloat).sub_(by_channel(scalings.mean, device_)).div_(by_channel(scalings.deviation, device_));
  }
  return views;
}

}  // namespace core
