#include "core/engine/base/registry.hpp"

#include <algorithm>

namespace core {
namespace {

constexpr std::string_view kTeacher = "teacher.";

Tensor own_copy(const Tensor& value, at::Device device) {
  return value.detach().to(device, value.scalar_type(), false, true, at::MemoryFormat::Contiguous);
}

template <class Named>
size_t namesake_in(const std::vector<Named>& list, const std::string& name) {
  const auto found = std::ranges::find(list, name.substr(kTeacher.size()), &Named::name);
  if (found == list.end()) throw std::logic_error(name + " is made before its namesake");
  return found - list.begin();
}

}  // namespace

Scope Scope::child(const std::string& leaf) const { return registry.add_module(name + "." + leaf); }

void Scope::note_output() const { registry.with_output_.insert(id); }

size_t Scope::add_probe(const std::string& leaf) const {
  registry.probes_.push_back(name + "." + leaf);
  return Registry::kFirstProbe + registry.probes_.size() - 1;
}

Scope Registry::add_module(const std::string& name) {
  modules_.push_back(name);
  return {*this, name, modules_.size() - 1};
}

Weight Registry::add_parameter(const Scope& owner, const std::string& leaf, const Tensor& value) {
  StoredWeight weight{owner.name + "." + leaf, value.sizes().vec(), value};
  if (weight.name.starts_with(kTeacher)) {
    const size_t namesake = namesake_in(weights_, weight.name);
    const StoredWeight& model = weights_[namesake];
    weight = {weight.name, model.shape, model.tensor, model.rows_per_rank, model.first_row, namesake};
  } else {
    weight.is_parameter = !weight.name.starts_with("frozen_teacher.");
    if (weight.is_parameter) parameters_.push_back(weights_.size());
    if (placement_.ranks > 1 && value.dim() > 0 && placement_.is_sharded(weight.name)) {
      const int64_t rows = value.size(0);
      weight.rows_per_rank = (rows + placement_.ranks - 1) / placement_.ranks;
      weight.first_row = std::min(rows, placement_.rank * weight.rows_per_rank);
      weight.tensor = value.slice(0, weight.first_row, weight.first_row + weight.rows_per_rank);
    }
  }
  weight.tensor = own_copy(weight.tensor, device());
  weights_.push_back(std::move(weight));
  return {weights_.size() - 1};
}

Tensor Registry::add_buffer(const Scope& owner, const std::string& leaf, const Tensor& value, Changes changes) {
  const std::string name = owner.name + "." + leaf;
  Tensor buffer = own_copy(name.starts_with(kTeacher) ? buffers_[namesake_in(buffers_, name)].tensor : value, device());
  buffers_.push_back({name, buffer});
  if (changes == Changes::kInForward) changed_in_forward_.push_back(buffer);
  return buffer;
}

void Registry::note_mixing(const Scope& module, Mixing how) {
  for (size_t dot = 0; dot != std::string::npos;) {
    Mixing& known = mixing_[module.name.substr(0, dot = module.name.find('.', dot + 1))];
    known = std::max(known, how);
  }
}

void Registry::assign(const std::string& name, const Tensor& value) const {
  const std::string teachers = std::string(kTeacher) + name;
  bool is_known = false;
  for (const StoredWeight& weight : weights_) {
    if (weight.name != name && weight.name != teachers) continue;
    weight.tensor.copy_(weight.is_sharded() ? value.narrow(0, weight.first_row, weight.tensor.size(0)) : value);
    is_known = true;
  }
  for (const NamedTensor& buffer : buffers_) {
    if (buffer.name != name && buffer.name != teachers) continue;
    buffer.tensor.copy_(value);
    is_known = true;
  }
  if (!is_known) throw std::out_of_range("the model has no tensor " + name);
}

}  // namespace core
