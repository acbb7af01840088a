#include "core/base/memory.hpp"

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

void Memory::lerp(const TensorView& to, const TensorView& towards, double weight) const {
  is_on_host(to) && is_on_host(towards) ? core::lerp(to, towards, weight) : device->lerp(to, towards, weight);
}

void Memory::scale(const TensorView& tensor, double factor) const {
  is_on_host(tensor) ? core::scale(tensor, factor) : device->scale(tensor, factor);
}

}  // namespace core
