#include "core/base/memory.hpp"

#include <set>
#include <utility>

namespace core {
namespace {

std::shared_ptr<void> allocate(size_t bytes) {
  return {::operator new(bytes + 1), [](void* memory) { ::operator delete(memory); }};
}

OwnedTensor own(TensorView view, std::shared_ptr<void> memory) {
  view.data = memory.get();
  view.owner = memory;
  return {std::move(view), std::move(memory)};
}

}  // namespace

OwnedTensor make_tensor(Element element, Shape shape) {
  const TensorView view = TensorView::row_major(nullptr, element, std::move(shape));
  return own(view, allocate(view.bytes()));
}

OwnedTensor Memory::make_like(const TensorView& tensor) const {
  return own(tensor, is_on_host(tensor) ? allocate(tensor.bytes()) : device->allocate(tensor.bytes()));
}

OwnedTensor Memory::on_host(const TensorView& tensor) const {
  if (is_on_host(tensor)) return {tensor};
  OwnedTensor result = make_tensor(tensor.element, tensor.shape);
  device->copy(result.view, tensor);
  return result;
}

void Memory::copy(const TensorView& to, const TensorView& from) const {
  is_on_host(to) && is_on_host(from) ? core::copy(to, from) : device->copy(to, from);
}

void Memory::lerp(std::span<const TensorView> to, std::span<const TensorView> towards, double weight) const {
  std::vector<TensorView> targets;
  std::vector<TensorView> sources;
  std::set<const void*> used;
  for (size_t i = 0; i < to.size(); ++i) {
    if (is_on_host(to[i]) && is_on_host(towards[i])) {
      core::lerp(to[i], towards[i], weight);
      continue;
    }
    if (used.contains(to[i].data) || used.contains(towards[i].data)) {
      device->lerp(std::exchange(targets, {}), std::exchange(sources, {}), weight);
      used.clear();
    }
    used.insert({to[i].data, towards[i].data});
    targets.push_back(to[i]);
    sources.push_back(towards[i]);
  }
  if (!targets.empty()) device->lerp(targets, sources, weight);
}

void Memory::scale(std::span<const TensorView> tensors, double factor) const {
  std::vector<TensorView> on_device;
  for (const TensorView& tensor : tensors)
    is_on_host(tensor) ? core::scale(tensor, factor) : on_device.push_back(tensor);
  if (!on_device.empty()) device->scale(on_device, factor);
}

}  // namespace core
