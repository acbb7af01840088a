#include "core/hooks/runtime/tensor_exporter.hpp"

#include <algorithm>
#include <stdexcept>

namespace core {
namespace {

// Extents are copied into place, so that a tensor exposed earlier in this handler keeps its pointers. Even one without
// dimensions has pointers that are not null.
int64_t* put(Shape& place, const Shape& extents) {
  place.reserve(std::max<size_t>(1, extents.size()));
  place = extents;
  return place.data();
}

void release(void* token) { delete static_cast<std::shared_ptr<void>*>(token); }

}  // namespace

void* TensorExporter::retain(const sslrun_tensor* tensor) {
  const std::shared_ptr<void>& owner = static_cast<const Exposed*>(tensor)->view.owner;
  return owner ? new (std::nothrow) std::shared_ptr<void>(owner) : nullptr;
}

void TensorExporter::end_event() {
  write_back();
  for (Exposed* exposed : owning_) exposed->view.owner.reset();
  owning_.clear();
  wholes_.clear();
  host_copies_.clear();
  exposed_writable_.clear();
  measured_.clear();
  if (!asked_.empty()) asked_last_time_[event_] = std::exchange(asked_, {});
  event_ = -1;
}

const sslrun_tensor* TensorExporter::describe(Exposed& exposed, const std::string& name, const TensorView& view,
                                              const Sharding& sharding, bool writable) {
  uint32_t flags = 0;
  if (writable) flags |= SSLRUN_TENSOR_WRITABLE;
  if (view.is_row_major()) flags |= SSLRUN_TENSOR_ROW_MAJOR;
  const DLDataType type = view.element == Element::kFloat32 ? DLDataType{kDLFloat, 32, 1} : DLDataType{kDLInt, 64, 1};
  const DLDevice device = is_on_host(view) ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, view.device};
  // An empty shard has no memory, and a null pointer is no slice in every language.
  void* data = view.data == nullptr && is_on_host(view) ? &exposed : view.data;
  if (view.owner && !exposed.view.owner) owning_.push_back(&exposed);
  exposed.view.owner = view.owner;
  static_cast<sslrun_tensor&>(exposed) = {
      .size = sizeof(sslrun_tensor),
      .flags = flags,
      .name = name.c_str(),
      .count = view.count(),
      .dl = {data, device, static_cast<int32_t>(view.shape.size()), type, put(exposed.view.shape, view.shape),
             put(exposed.view.strides, view.strides), 0},
      .stream = is_on_host(view) ? nullptr : tensors_.memory.device->stream(),
      .whole_shape = put(exposed.whole, sharding.kind == Sharding::kShard ? sharding.whole : view.shape),
      .shard_offset = sharding.offset,
      .retain = retain,
      .release = release};
  return &exposed;
}

const sslrun_tensor* TensorExporter::expose(size_t id, bool writable, bool may_be_on_device) {
  std::optional<TensorView> view = tensors_.view(id);
  if (!view) return nullptr;
  if (!is_on_host(*view)) {
    const auto earlier = host_copies_.find(id);
    // Hooks of the two kinds may take turns at one tensor.
    if (earlier != host_copies_.end() && may_be_on_device && std::exchange(earlier->second.is_writable, false))
      tensors_.memory.copy(*view, earlier->second.tensor.view);
    if (earlier != host_copies_.end() && !earlier->second.is_writable && exposed_writable_.contains(id))
      note_change(id);
    if (writable) exposed_writable_.insert(id);
    if (!may_be_on_device) {
      HostCopy& copy =
          earlier != host_copies_.end() ? earlier->second : host_copies_[id] = {tensors_.memory.on_host(*view)};
      copy.is_writable = copy.is_writable || writable;
      view = copy.tensor.view;
    }
  }
  return describe(exposed_[{id, writable, may_be_on_device}], tensors_.name(id), *view, tensors_.sharding(id),
                  writable);
}

const sslrun_tensor* TensorExporter::expose_full(const std::string& name, OwnedTensor tensor) {
  auto& [owned, exposed] = wholes_.emplace_back(std::move(tensor), Exposed());
  return describe(exposed, exposed.own_name = name, owned.view, {}, false);
}

size_t TensorExporter::id_of(const sslrun_tensor* tensor) const {
  for (const auto& [key, exposed] : exposed_) {
    if (tensor == &exposed) return std::get<0>(key);
  }
  throw std::runtime_error("the tensor does not come from a selection");
}

void TensorExporter::write_back() const {
  for (const auto& [id, copy] : host_copies_) {
    if (copy.is_writable) tensors_.memory.copy(tensors_.state(id), copy.tensor.view);
  }
}

void TensorExporter::note_change(size_t id) {
  measured_.erase(id);
  if (host_copies_.contains(id)) tensors_.memory.copy(host_copies_.at(id).tensor.view, tensors_.state(id));
}

std::vector<double> TensorExporter::sums_of_squares(const std::vector<size_t>& ids) {
  for (const size_t id : exposed_writable_) measured_.erase(id);
  std::set<size_t> wanted;
  for (const size_t id : ids) {
    if (is_on_host(tensors_.state(id))) continue;
    asked_.insert(id);
    if (!measured_.contains(id)) wanted.insert(id);
  }
  if (!wanted.empty()) {
    wanted.insert(asked_last_time_[event_].begin(), asked_last_time_[event_].end());
    std::erase_if(wanted, [&](size_t id) { return measured_.contains(id) || !tensors_.view(id); });
    std::vector<TensorView> views;
    views.reserve(wanted.size());
    for (const size_t id : wanted) views.push_back(tensors_.state(id));
    const std::vector<double> sums = tensors_.memory.device->sums_of_squares(views);
    auto next = sums.begin();
    for (const size_t id : wanted) measured_[id] = *next++;
  }
  std::vector<double> sums;
  sums.reserve(ids.size());
  for (const size_t id : ids)
    sums.push_back(measured_.contains(id) ? measured_.at(id) : sum_of_squares(tensors_.state(id)));
  return sums;
}

}  // namespace core
